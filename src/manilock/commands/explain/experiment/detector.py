"""Running the user's detector, a command or a function, on the audio of an experiment."""

import csv
import io
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np
import psutil

from manilock.commands.explain.experiment.search import Trial
from manilock.commands.score.eer import Floats
from manilock.commands.shared.arguments import read_table_file
from manilock.errors import InputError, UsageError
from manilock.tables.match import base_name
from manilock.tables.score_file import read_scores
from manilock.text import escape_controls, pluralize, quote_command
from manilock.transforms.sound import Floats as Samples
from manilock.transforms.wav import wav_bytes

#: Takes a clip's samples, shaped as `manilock.load` gives them, and their rate. Returns its score.
ScoreFunction = Callable[[Samples, int], float]

_LAST_LINES, _LAST_BYTES = 12, 4096
_LISTS = {
    "{protocol}": "files.txt",
    "{protocol:csv}": "files.csv",
    "{protocol:asvspoof}": "key.txt",
}


class FunctionDetector:
    """A detector that is a Python function."""

    def __init__(self, function: ScoreFunction) -> None:
        self._function = function

    def __call__(self, trials: Sequence[Trial]) -> Floats:
        scores = []
        for id, (samples, rate) in trials:
            audio = np.array(samples[:, 0] if samples.shape[1] == 1 else samples)
            try:
                scores.append(np.asarray(self._function(audio, rate), float).item())
            except Exception as error:
                raise self.error(f"failed on a copy of the clip {id!r}: {error!r}") from error
        return _require_scores(np.array(scores), self.error)

    def error(self, problem: str) -> InputError:
        return InputError(f"The detector {problem}.")


class CommandDetector:
    """A detector that is a command. Each launch gets a new folder, which is removed afterwards.

    `labels` has each clip's class, for the lists that give one.
    """

    def __init__(
        self,
        command: Sequence[str],
        labels: Mapping[str, str],
        timeout: float,
        environment: Mapping[str, str] | None,
    ) -> None:
        _check_placeholders(command)
        self._command, self._labels = command, labels
        self._timeout, self._environment, self._last_lines = timeout, environment, list[str]()

    def __call__(self, trials: Sequence[Trial]) -> Floats:
        names = [f"clip{number:04}" for number in range(1, len(trials) + 1)]
        with (
            _clean_up_before_termination(),
            tempfile.TemporaryDirectory(prefix="manilock-", ignore_cleanup_errors=True) as folder,
        ):
            paths = {"{audio}": Path(folder, "audio"), "{scores}": Path(folder, "scores.txt")}
            paths["{audio}"].mkdir()
            files = [paths["{audio}"] / f"{name}.wav" for name in names]
            for file, trial in zip(files, trials, strict=True):
                file.write_bytes(wav_bytes(trial.sound, as_integers=False))
            labels = [self._labels.get(trial.id) or "spoof" for trial in trials]
            for (placeholder, name), text in zip(
                _LISTS.items(), _lists(files, labels), strict=True
            ):
                paths[placeholder] = Path(folder, name)
                paths[placeholder].write_text(text, "utf-8")
            words = list(self._command)
            for placeholder, path in paths.items():
                words = [word.replace(placeholder, str(path)) for word in words]
            with open(Path(folder, "output.txt"), "w+b") as output:
                self._launch(words, output)
            return _require_scores(self._read(paths["{scores}"], names), self.error)

    def _launch(self, words: Sequence[str], output: IO[bytes]) -> None:
        child, status, others = None, None, psutil.Process().children()
        try:
            child = psutil.Popen(
                words, env=self._environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            with suppress(psutil.TimeoutExpired):
                status = child.wait(self._timeout)
        except OSError as error:
            raise UsageError(
                f"Cannot start {words[0]}: {error.strerror}. Check the command."
            ) from None
        except (KeyboardInterrupt, SystemExit):
            # A signal can arrive when the command has started and `Popen` has not yet returned.
            for started in () if child else set(psutil.Process().children()).difference(others):
                _kill_family(started)
            raise
        finally:
            if child and status is None:
                _kill_family(child)
        output.seek(max(0, output.seek(0, 2) - _LAST_BYTES))
        lines = output.read().decode(errors="replace").splitlines()
        self._last_lines = [line for line in lines if line.strip()][-_LAST_LINES:]
        if status is None:
            raise self.error(
                f"was stopped at the time limit of {self._timeout:g} seconds for a launch. If it "
                "needs longer, raise --timeout"
            )
        if status:
            raise self.error(
                f"failed with exit status {status}. If it takes only mono audio at one rate, say "
                "so with --rate"
            )

    def _read(self, file: Path, names: Sequence[str]) -> Floats:
        if not file.is_file() or not file.stat().st_size:
            raise self.error(
                "wrote no scores. It must write a name and a score for each file to {scores}"
            )
        known = set(names)
        try:
            table = read_scores(
                read_table_file(str(file)),
                "{scores}",
                names_clips=lambda cells: not known.isdisjoint(map(base_name, cells)),
            )
        except InputError as error:
            raise self.error(
                f"wrote scores that cannot be read. {str(error).rstrip('.')}"
            ) from None
        scores = dict(zip(map(base_name, table.rows.names), table.scores, strict=True))
        if missing := [name for name in names if name not in scores]:
            raise self.error(
                f"wrote no score for {pluralize(len(missing), 'file')} of the {len(names)} in "
                f"{{audio}}, such as {missing[0]}.wav. It must score each, under its name"
            )
        return np.array([scores[name] for name in names])

    def error(self, problem: str) -> InputError:
        """Return an error that ends with the last lines of the latest launch."""
        lines = "".join(f"\n  {escape_controls(line)}" for line in self._last_lines)
        printed = f"Its last lines were:{lines}" if lines else "It printed nothing."
        return InputError(f"The detector ({quote_command(self._command)}) {problem}. {printed}")


def _check_placeholders(command: Sequence[str]) -> None:
    """Refuse a command that could not be handed the audio, or hand back its scores."""
    text = " ".join(command)
    if "{scores}" not in text or not any(word in text for word in ("{audio}", *_LISTS)):
        raise UsageError(
            "The detector must read {audio} or {protocol} and write {scores}, as in: "
            "manilock explain NAME FILE -- python eval.py {audio} {scores}"
        )


def _lists(files: Sequence[Path], labels: Sequence[str]) -> tuple[str, str, str]:
    """Return the text of each of `_LISTS`."""
    rows, table = list(zip(files, labels, strict=True)), io.StringIO()
    csv.writer(table, lineterminator="\n").writerows([("file_name", "label"), *rows])
    return (
        "".join(f"{file}\n" for file in files),
        table.getvalue(),
        "".join(f"- {file.stem} - - {label}\n" for file, label in rows),
    )


def _require_scores(scores: Floats, error: Callable[[str], InputError]) -> Floats:
    if (failed := int(np.isnan(scores).sum())) > len(scores) / 2:
        raise error(f"gave no score for {failed} of {pluralize(len(scores), 'clip')}")
    return scores


@contextmanager
def _clean_up_before_termination() -> Iterator[None]:
    """Let a signal that would end the process, as from a scheduler, leave the block first."""
    received: list[int] = []

    def leave(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # A second must not stop the clean-up.
            raise SystemExit(128 + number)

    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    fatal = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, leave)
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


def _kill_family(child: psutil.Process) -> None:
    family: list[psutil.Process] = [child]
    with suppress(psutil.Error):
        family += child.children(recursive=True)
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    child.wait()
