"""`run`: verify, run, confirm that nothing moved meanwhile, and record it."""

import math
import os
import re
import shutil
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack, overload

from manilock.commands.run.child_process import launch
from manilock.commands.run.handover import PLACEHOLDER
from manilock.commands.run.provenance import entered_code, scripts_in, software, software_of
from manilock.commands.run.recorder import RunRecorder
from manilock.commands.shared.arguments import PathLike, Paths, absolute, as_tuple
from manilock.commands.shared.locations import data_variable
from manilock.commands.verify.api import summarize_problems
from manilock.errors import UnverifiedError, UsageError
from manilock.model.records import RunStatus, Scalar
from manilock.model.runtime import Progress
from manilock.project.live_runs import RUN_VARIABLE
from manilock.project.project import Project
from manilock.project.redact import Redactor
from manilock.results.pins import VerifyResult
from manilock.results.records import RunResult
from manilock.scan.workers import Workers
from manilock.text import truncated_list

if TYPE_CHECKING:
    from concurrent.futures import Executor

_MAX_FAILED_EXAMPLES, _MAX_REASON = 20, 300
_CANNOT_START = 126


class RunOptions(TypedDict, total=False):
    quick: bool
    #: Files or folders to hash: before the run, such as a checkpoint, and after it.
    input: Paths | None
    output: Paths | None
    detector: str | None
    detector_version: str | None
    threshold: float | None
    seed: int | None
    settings: Mapping[str, object] | None
    cost: str | None
    #: States that the program's own loader applies the pins' transforms.
    own_transform: bool
    project: PathLike | None
    jobs: int | None
    executor: "Executor | None"
    progress: Progress | None


@overload
def run(*names: str, **options: Unpack[RunOptions]) -> "Run": ...
@overload
def run(*names: str, command: Sequence[PathLike], **options: Unpack[RunOptions]) -> RunResult: ...
def run(
    *names: str, command: Sequence[PathLike] | None = None, **options: Unpack[RunOptions]
) -> "Run | RunResult":
    """Gate and record a `command`, or the body of `with manilock.run(...) as run:`.

    The named pins, or all, are verified before and after. On drift a command is not started and
    the result is false; a `with` block raises `UnverifiedError`.
    """
    prepared = Run(names, options)
    return prepared if command is None else prepared.execute(command)


class Run:
    """One run. Enter it as a context manager, or let it `execute` a command."""

    #: Set once the run has ended.
    result: RunResult | None = None

    def __init__(self, names: tuple[str, ...], options: RunOptions) -> None:
        if unknown := sorted(options.keys() - RunOptions.__annotations__.keys()):
            raise TypeError(f"run() got an unexpected keyword argument '{unknown[0]}'")
        inputs, outputs = (
            list(dict.fromkeys(map(absolute, as_tuple(given))))
            for given in (options.get("input"), options.get("output"))
        )
        self._recording = RunRecorder(
            Project.find(options.get("project")),
            names,
            inputs,
            outputs,
            bool(options.get("own_transform")),
        )
        self._details = _details(options, self._recording.redactor)
        self._quick = bool(options.get("quick"))
        self._workers: Callable[[], Workers] = partial(
            Workers, options.get("jobs"), options.get("executor"), options.get("progress")
        )
        self._settings = {str(k): str(v) for k, v in (options.get("settings") or {}).items()}
        self._cleanup = ExitStack()
        self._failed: dict[str, str] = {}
        #: What the run cost, in your own words. It may be set until the run ends.
        self.cost = options.get("cost") or ""

    @property
    def id(self) -> str:
        return self._recording.record.id

    @property
    def digests(self) -> dict[str, str]:
        return {name: guard.pin.digest for name, guard in self._recording.guards.items()}

    @property
    def versions(self) -> dict[str, str]:
        return {name: guard.pin.version for name, guard in self._recording.guards.items()}

    def data(self, name: str | None = None) -> str:
        """Return where a pin's checked copy lies. The only pin need not be named."""
        return self._recording.hand_over(self._pin_named(name))

    def audio(self, name: str | None = None) -> str:
        """Return a folder of a pin's clips after its transform, as `ID.wav`, until the run ends."""
        with self._workers() as workers:
            return self._recording.audio_folder(self._pin_named(name), workers)

    def failed(self, id: str, reason: object) -> None:
        """Note a clip that could not be scored."""
        self._failed[str(id)] = str(reason)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            live = stack.enter_context(self._recording.live(self._details))
            if not self._check():
                drift = [
                    f"{check.name}: {summarize_problems(check)}. See `{check.explain}`."
                    for check in self._recording.verify.pins
                    if not check.ok
                ]
                raise UnverifiedError(f"The data is not as pinned. {' '.join(drift)}")
            caller = sys._getframe(1)
            cells = entered_code(caller)
            # A notebook's arguments are those of its kernel.
            in_kernel = "ipykernel" in sys.modules
            self._recording.begin(
                () if in_kernel else sys.argv[1:],
                [] if in_kernel else scripts_in([*sys.argv[:1], caller.f_code.co_filename]),
                self._settings,
                cells=cells,
                software=software(sys.version.split()[0], sys.path),
                **self._details,
            )
            live.include_this_process()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._cleanup:
            if error and not (isinstance(error, SystemExit) and not error.code):
                status: RunStatus = (
                    "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
                )
                reason = f"{type(error).__name__}: {error}".removesuffix(": ")
                self._end(status, self._reason(reason))
            elif not self._end("succeeded"):
                failures = " ".join(self._recording.record.failures)
                raise UnverifiedError(f"{failures} See `manilock show {self.id}`.")

    def execute(
        self,
        command: Sequence[PathLike],
        environment: Mapping[str, str] | None = None,
        stdout: int | None = None,
        checked: Callable[[VerifyResult], object] = bool,
    ) -> RunResult:
        """Run `command`. `checked` is given the passed check just before the command starts."""
        if isinstance(command, str) or not command:
            raise UsageError("Give the command as a list of words, as in ['python', 'eval.py'].")
        given = as_tuple(command)
        for match in (match for word in given for match in PLACEHOLDER.finditer(word)):
            self._pin_named(match[2])
        environment = {**(os.environ if environment is None else environment), **self._variables()}
        # {audio:NAME} is written only once the data is verified, and is recorded as it stands.
        words = [PLACEHOLDER.sub(self._location, word) for word in given]
        if not (program := shutil.which(words[0], path=environment.get("PATH"))):
            raise UsageError(
                f"Cannot run '{words[0]}': there is no such program, or it is not executable. "
                "Check its name. Shell syntax needs: -- sh -c 'COMMAND'."
            )
        with self._recording.live(self._details) as live:
            if not self._check():
                return RunResult(ok=False, exit_status=1, verify=self._recording.verify)
            complete = [PLACEHOLDER.sub(lambda m: self.audio(m[2]), word) for word in words]
            checked(self._recording.verify)
            self._recording.begin(
                given,
                scripts_in(words),
                self._settings,
                command=self._recording.redactor.words(words),
                software=software_of(program, environment),
                **self._details,
            )
            environment = {**environment, RUN_VARIABLE: live.announce(environment)}
            return self._launch(complete, environment, stdout)

    def _location(self, placeholder: re.Match[str]) -> str:
        kind, name = placeholder.groups()
        return self._recording.places[name] if kind == "data" else placeholder[0]

    def _pin_named(self, name: str | None) -> str:
        places = self._recording.places
        name = next(iter(places)) if name is None and len(places) == 1 else name
        if name is None or name not in places:
            raise UsageError(
                f"'{name or ''}' is not a pin of this run. Use one of: "
                f"{truncated_list(list(places), 12)}."
            )
        return name

    def _launch(
        self, words: Sequence[str], environment: Mapping[str, str], stdout: int | None
    ) -> RunResult:
        try:
            code = launch(words, environment, stdout)
        except OSError as error:
            failure = f"The command could not be started: {error.strerror}."
            return self._end("failed", failure, _CANNOT_START)
        if code < 0:
            failure = f"The command was ended by signal {-code} ({signal.strsignal(-code)})."
            stopped = -code in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
            return self._end("interrupted" if stopped else "failed", failure, 128 - code)
        if code:
            return self._end("failed", f"The command exited with status {code}.", code)
        return self._end("succeeded", "", code)

    def _variables(self) -> dict[str, str]:
        variables: dict[str, str] = {}
        for name, place in self._recording.places.items():
            if variables.setdefault(data_variable(name), place) != place:
                raise UsageError(
                    f"{name} and another pin would both be {data_variable(name)}. Run with one of "
                    "them, or pin one under another name."
                )
        return variables

    def _check(self) -> bool:
        with self._workers() as workers:
            return self._recording.check(self._quick, workers).ok

    def _reason(self, text: str) -> str:
        return self._recording.redactor.text(text)[:_MAX_REASON]

    def _end(
        self, status: RunStatus, failure: str = "", exit_status: int | None = None
    ) -> RunResult:
        examples = list(self._failed.items())[:_MAX_FAILED_EXAMPLES]
        with self._workers() as workers:
            self.result = self._recording.end(
                status,
                failure,
                workers,
                exit_status=exit_status,
                cost=self._reason(str(self.cost)),
                failed_clips=len(self._failed),
                failed_examples={self._reason(id): self._reason(why) for id, why in examples},
            )
        return self.result


def _details(options: RunOptions, redactor: Redactor) -> dict[str, Any]:
    """Return what the user says of the run, fit for a record."""
    threshold, seed = options.get("threshold"), options.get("seed")
    if threshold is not None and not math.isfinite(threshold):
        raise UsageError(f"The threshold is {threshold}. Give a finite number.")
    return {
        "detector": redactor.text(options.get("detector") or ""),
        "detector_version": redactor.text(str(options.get("detector_version") or "")),
        "threshold": None if threshold is None else float(threshold),
        "seed": None if seed is None else int(seed),
        "settings": {
            redactor.text(str(name)): _setting(str(name), value, redactor)
            for name, value in (options.get("settings") or {}).items()
        },
        "cost": redactor.text(str(options.get("cost") or "")),
    }


def _setting(name: str, value: Any, redactor: Redactor) -> Scalar:
    """Keep a plain number, truth value or None as it is, and anything else as its text."""
    text = redactor.value(name, str(value))
    plain = (
        value is None
        or type(value) in (bool, int)
        or (type(value) is float and math.isfinite(value))
    )
    return value if plain and text == str(value) else text
