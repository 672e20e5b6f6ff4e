"""`run`: verify the data, run a program, check that the data did not change, and record it."""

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
from manilock.commands.run.recorder import RunRecorder
from manilock.commands.run.scripts import hash_entered_code, scripts_in
from manilock.commands.run.software import library_versions, program_versions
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

_MAX_FAILED_EXAMPLES, _MAX_REASON_LENGTH = 20, 300
_CANNOT_START = 126


class RunOptions(TypedDict, total=False):
    """The keywords of `run`, which describes each of them."""

    quick: bool
    input: Paths | None
    output: Paths | None
    detector: str | None
    detector_version: str | None
    threshold: float | None
    seed: int | None
    settings: Mapping[str, object] | None
    cost: str | None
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
    """Verify the data, and record a `command` or the body of `with manilock.run(...) as run:`.

    The pins are verified before the run, and checked for changes after it.

    Args:
        *names: The pins that the run reads. By default these are all pins.
        command: The program and its arguments. In these, `{data:NAME}` stands for a pin's verified
            location, and `{audio:NAME}` for a folder of its transformed clips.
        quick: Skip the files that have not changed since they were last read.
        input: Files or folders to hash before the run, such as a checkpoint.
        output: Files or folders to hash after the run, such as a score file.
        detector: The name of the system under test.
        detector_version: The version of that system.
        threshold: Its decision threshold, fixed before the run.
        seed: The seed that the program uses.
        settings: Anything else to record, by name.
        cost: What the run costs, such as "2 GPU hours".
        own_transform: State that the program's own loader applies the pins' transforms.
        project: The project's folder. By default it is found from the working folder.
        jobs: The number of worker processes that read the data.
        executor: An executor to read the data on, in place of those processes.
        progress: A function that is called with a stage, the work done and the total.

    Returns:
        With a `command`, its result. That is false if the command failed or the data was not as
        pinned; if the check before it fails, the command is not started. With no `command`, a `Run`
        to use as a context manager.

    Raises:
        UsageError: An argument is not valid, or the program does not exist.
        UnverifiedError: In a `with` block, the data is not as pinned, or the run ends with changed
            data or a missing output.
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
            list(dict.fromkeys(map(absolute, as_tuple(paths))))
            for paths in (options.get("input"), options.get("output"))
        )
        self._recorder = RunRecorder(
            Project.find(options.get("project")),
            names,
            inputs,
            outputs,
            bool(options.get("own_transform")),
        )
        self._details = _details(options, self._recorder.redactor)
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
        """The id of the run's record."""
        return self._recorder.record.id

    @property
    def digests(self) -> dict[str, str]:
        """The digest of each pin, by name."""
        return {name: monitor.pin.digest for name, monitor in self._recorder.monitors.items()}

    @property
    def versions(self) -> dict[str, str]:
        """The version of each pin, by name."""
        return {name: monitor.pin.version for name, monitor in self._recorder.monitors.items()}

    def data(self, name: str | None = None) -> str:
        """Return the location of a pin's verified copy. The only pin need not be named."""
        return self._recorder.hand_over(self._resolve_pin(name))

    def audio(self, name: str | None = None) -> str:
        """Return a folder of a pin's clips after its transform, as `ID.wav`, until the run ends."""
        with self._workers() as workers:
            return self._recorder.audio_folder(self._resolve_pin(name), workers)

    def failed(self, id: str, reason: object) -> None:
        """Record that the clip with this id could not be scored, and why."""
        self._failed[str(id)] = str(reason)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            live = stack.enter_context(self._recorder.live(self._details))
            if not self._check():
                drift = [
                    f"{check.name}: {summarize_problems(check)}. See `{check.explain}`."
                    for check in self._recorder.verify.pins
                    if not check.ok
                ]
                raise UnverifiedError(f"The data is not as pinned. {' '.join(drift)}")
            caller = sys._getframe(1)
            cells = hash_entered_code(caller)
            # A notebook's arguments are those of its kernel.
            in_kernel = "ipykernel" in sys.modules
            self._recorder.begin(
                () if in_kernel else sys.argv[1:],
                [] if in_kernel else scripts_in([*sys.argv[:1], caller.f_code.co_filename]),
                self._settings,
                cells=cells,
                software=library_versions(sys.version.split()[0], sys.path),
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
                self._end(status, self._redact(reason))
            elif not self._end("succeeded"):
                failures = " ".join(self._recorder.record.failures)
                raise UnverifiedError(f"{failures} See `manilock show {self.id}`.")

    def execute(
        self,
        command: Sequence[PathLike],
        environment: Mapping[str, str] | None = None,
        stdout: int | None = None,
        on_verified: Callable[[VerifyResult], object] = bool,
    ) -> RunResult:
        """Verify the data, run `command`, and record it.

        `environment` and `stdout` (a file descriptor) are the command's. `on_verified` is called
        with the check that passed, just before the command starts.
        """
        if isinstance(command, str) or not command:
            raise UsageError("Give the command as a list of words, as in ['python', 'eval.py'].")
        template = as_tuple(command)
        for match in (match for word in template for match in PLACEHOLDER.finditer(word)):
            self._resolve_pin(match[2])
        environment = {**(os.environ if environment is None else environment), **self._variables()}
        # {audio:NAME} is written only once the data is verified, and is recorded as it stands.
        words = [PLACEHOLDER.sub(self._location, word) for word in template]
        if not (program := shutil.which(words[0], path=environment.get("PATH"))):
            raise UsageError(
                f"Cannot run '{words[0]}': there is no such program, or it is not executable. "
                "Check its name. Shell syntax needs: -- sh -c 'COMMAND'."
            )
        with self._recorder.live(self._details) as live:
            if not self._check():
                return RunResult(ok=False, exit_status=1, verify=self._recorder.verify)
            arguments = [PLACEHOLDER.sub(lambda m: self.audio(m[2]), word) for word in words]
            on_verified(self._recorder.verify)
            self._recorder.begin(
                template,
                scripts_in(words),
                self._settings,
                command=self._recorder.redactor.words(words),
                software=program_versions(program, environment),
                **self._details,
            )
            environment = {**environment, RUN_VARIABLE: live.variable_value(environment)}
            return self._launch(arguments, environment, stdout)

    def _location(self, placeholder: re.Match[str]) -> str:
        kind, name = placeholder.groups()
        return self._recorder.roots[name] if kind == "data" else placeholder[0]

    def _resolve_pin(self, name: str | None) -> str:
        roots = self._recorder.roots
        name = next(iter(roots)) if name is None and len(roots) == 1 else name
        if name is None or name not in roots:
            raise UsageError(
                f"'{name or ''}' is not a pin of this run. Use one of: "
                f"{truncated_list(list(roots), 12)}."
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
        for name, root in self._recorder.roots.items():
            if variables.setdefault(data_variable(name), root) != root:
                raise UsageError(
                    f"Pin '{name}' and another pin would both be {data_variable(name)}. Run with "
                    "one of them, or pin one under another name."
                )
        return variables

    def _check(self) -> bool:
        with self._workers() as workers:
            return self._recorder.check(self._quick, workers).ok

    def _redact(self, text: str) -> str:
        return self._recorder.redactor.text(text)[:_MAX_REASON_LENGTH]

    def _end(
        self, status: RunStatus, failure: str = "", exit_status: int | None = None
    ) -> RunResult:
        examples = list(self._failed.items())[:_MAX_FAILED_EXAMPLES]
        with self._workers() as workers:
            self.result = self._recorder.end(
                status,
                failure,
                workers,
                exit_status=exit_status,
                cost=self._redact(str(self.cost)),
                failed_clips=len(self._failed),
                failed_examples={self._redact(id): self._redact(why) for id, why in examples},
            )
        return self.result


def _details(options: RunOptions, redactor: Redactor) -> dict[str, Any]:
    """Return the options that describe the run, redacted for its record."""
    threshold, seed = options.get("threshold"), options.get("seed")
    if threshold is not None and not math.isfinite(threshold):
        raise UsageError(f"The threshold is {threshold}. Give a finite number.")
    return {
        "detector": redactor.text(options.get("detector") or ""),
        "detector_version": redactor.text(str(options.get("detector_version") or "")),
        "threshold": None if threshold is None else float(threshold),
        "seed": None if seed is None else int(seed),
        "settings": {
            redactor.text(str(name)): _setting_value(str(name), value, redactor)
            for name, value in (options.get("settings") or {}).items()
        },
        "cost": redactor.text(str(options.get("cost") or "")),
    }


def _setting_value(name: str, value: Any, redactor: Redactor) -> Scalar:
    """Keep a number, a boolean or None as it is, and anything else as redacted text."""
    text = redactor.value(name, str(value))
    plain = (
        value is None
        or type(value) in (bool, int)
        or (type(value) is float and math.isfinite(value))
    )
    return value if plain and text == str(value) else text
