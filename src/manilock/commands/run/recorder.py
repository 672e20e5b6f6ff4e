"""Recording a run, from the check before it to the check after it."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from msgspec.structs import asdict, replace

from manilock.commands.run.access import Access, access_to_other_pins, access_to_pin
from manilock.commands.run.git_state import read_git_state
from manilock.commands.run.handover import Handover
from manilock.commands.run.mentions import configurations_in
from manilock.commands.run.monitor import DataMonitor
from manilock.commands.run.normalizer import Normalizer
from manilock.commands.run.outputs import Outputs, watch_path
from manilock.commands.run.run_warnings import run_warnings
from manilock.commands.run.watch import FileWatch
from manilock.errors import ManilockError, ProjectError, UsageError
from manilock.model.records import (
    LOCAL_PREFIX,
    RecordedFile,
    RunRecord,
    RunScores,
    RunStatus,
    UsedPin,
    new_record,
    record_path,
)
from manilock.project.gitattributes import preserve_line_ends
from manilock.project.live_runs import LiveRun, OutputInUseError, Reads, log_read
from manilock.project.local_state import LocalState
from manilock.project.project import Project
from manilock.project.records import Records
from manilock.project.redact import Redactor
from manilock.results.pins import PinCheck, VerifyResult
from manilock.results.records import RunResult
from manilock.scan.file_hashes import hash_path
from manilock.scan.workers import Workers
from manilock.sources.base import cache_folder
from manilock.text import pluralize, truncated_list

_UNFINISHED = "The check after the run did not finish."


class RunRecorder:
    """Writes a run's record. All paths are absolute.

    Inside `live`, call `check`, then `begin` if the check passed, and then `end`.
    """

    def __init__(
        self,
        project: Project,
        names: tuple[str, ...],
        inputs: Sequence[str],
        outputs: Sequence[str],
        own_transform: bool,
    ) -> None:
        self._project, self._own_transform = project, own_transform
        self.monitors = {
            name: DataMonitor(project, name, pin) for name, pin in project.pins(names).items()
        }
        self.roots = {name: monitor.location.root for name, monitor in self.monitors.items()}
        for name, monitor in self.monitors.items():
            for output in filter(monitor.covers, outputs):
                raise UsageError(
                    f"{output} lies in the data of pin '{name}', which must not change during a "
                    "run. Write it elsewhere, or pin with --exclude for it."
                )
        self.redactor = Redactor(project.root, self.roots)
        self._records, self._inputs, self._outputs = Records(project), inputs, outputs
        self._output_files = Outputs(outputs, self.redactor)
        self._handover = Handover(self.roots)
        #: For each pin whose transformed clips were written: the folder, and its watch.
        self._audio: dict[str, tuple[str, FileWatch]] = {}

    @contextmanager
    def live(self, details: Mapping[str, Any]) -> Iterator[LiveRun]:
        """Lock the outputs against other runs, and provide a temporary folder for this one."""
        try:
            self._live = self._lock_outputs()
        except OutputInUseError as error:
            # In a job array nobody reads this error, and a system would silently be left out.
            if details["detector"]:
                self._record_blocked(str(error), details)
            raise
        try:
            yield self._live
        finally:
            self._live.close()

    def hand_over(self, name: str) -> str:
        """Return a pin's location, and note that the run was handed it."""
        self._handover.paths[name].add(self.roots[name])
        log_read(self._project.local, self.monitors[name].pin.version, "location")
        return self.roots[name]

    def audio_folder(self, name: str, workers: Workers) -> str:
        """Write a pin's transformed clips to a folder that lasts until the run ends."""
        # These load Arrow, which a quick run does without.
        from manilock.scan.locate import locate_clips
        from manilock.scan.transformed_audio import write_clips

        if name not in self._audio:
            monitor, folder = self.monitors[name], str(self._live.folder / "audio" / name)
            manifest = self._project.manifest(monitor.pin)
            refs = locate_clips(monitor.pin, manifest, monitor.location)
            files = write_clips(monitor.pin, manifest, refs, folder, workers).values()
            self._audio[name] = folder, FileWatch(os.path.join(folder, file) for file in files)
        return self._audio[name][0]

    def check(self, quick: bool, workers: Workers) -> VerifyResult:
        """Hash the inputs, and verify the pins."""
        # A checkpoint that the run goes on training is both an input and an output.
        self._input_watches = {p: watch_path(p) for p in self._inputs if p not in self._outputs}
        self._input_hashes = tuple(self._hash(path, workers) for path in self._inputs)
        checks = tuple(monitor.check(quick, workers) for monitor in self.monitors.values())
        self.verify = VerifyResult(ok=all(check.ok for check in checks), quick=quick, pins=checks)
        return self.verify

    def begin(
        self,
        words: Sequence[str],
        scripts: Sequence[str],
        setting_texts: Mapping[str, str],
        **details: Any,
    ) -> None:
        """Write the record, so that a run which is killed has left one.

        `words` are the command, or the arguments of the Python program, with their placeholders.
        """
        scripts = [path for path in scripts if path not in self._outputs]
        configurations = [
            p for p in configurations_in(words) if p not in (*self._inputs, *self._outputs)
        ]
        files = [*scripts, *configurations, *self._inputs, *self._outputs]
        preserve_line_ends(self._project, files)
        self._handover.ignored = set(files)
        self._handover.add_command(words)
        self._handover.add_inputs(self._inputs)
        self._output_files.snapshot()
        normalizer = Normalizer(
            self.roots, self._inputs, self._outputs, details["seed"], self.redactor
        )
        normalized = {"command": normalizer.command(words)} | {
            f"setting {self.redactor.text(name)}": normalizer.setting(name, value)
            for name, value in setting_texts.items()
        }
        details |= {
            "manilock": version("manilock"),
            "pins": {c.name: self._used_pin(c, self._access(c.name, {})) for c in self.verify.pins},
            "folder": self.redactor.path(os.getcwd()),
            "git": read_git_state(self._all_outputs),
            "scripts": tuple(self._hash(path, Workers(1)) for path in scripts),
            "configurations": tuple(
                replace(
                    self._hash(path, Workers(1)), without_seed=normalizer.configuration_hash(path)
                )
                for path in configurations
            ),
            "normalized": normalized,
            "inputs": tuple(
                replace(file, without_seed=normalizer.configuration_hash(path))
                for path, file in zip(self._inputs, self._input_hashes, strict=True)
            ),
            "outputs": self._output_files.without_hashes(),
        }
        self._save_record(
            RunRecord(**new_record("run"), status="running", verified=False, **details)
        )
        self._cpu_before = _cpu_seconds()

    def end(
        self,
        status: RunStatus,
        failure: str,
        workers: Workers,
        **details: Any,
    ) -> RunResult:
        """Check the data again, hash the outputs, store their scores, and complete the record."""
        failures = [failure] if failure else []
        details |= {"ended": datetime.now(UTC), "status": status}
        details["cpu_seconds"] = round(_cpu_seconds() - self._cpu_before, 2)
        # A scheduler that has ended the command may not wait for the check.
        self._save_record(
            replace(self.record, failures=self._redact([*failures, _UNFINISHED]), **details)
        )

        # The outputs come first, since nothing but a live run keeps others from writing them.
        outputs = self._output_files.with_hashes(workers)
        reads = self._live.reads()
        accesses = {name: self._access(name, reads) for name in self.monitors}
        pins, problems = {}, list(self._changed_inputs())
        for check in self.verify.pins:
            try:
                changed = list(self.monitors[check.name].changed_files(workers))
            except ManilockError as error:
                changed = []
                problems.append(f"Pin '{check.name}' could not be checked after the run: {error}")
            if changed:
                files = pluralize(len(changed), "file")
                problems.append(
                    f"{files} of pin '{check.name}' changed during the run: "
                    f"{truncated_list(changed, 5)}."
                )
            pins[check.name] = replace(
                self._used_pin(check, accesses[check.name]), moved=len(changed)
            )
        scores: tuple[RunScores, ...] = ()
        if status == "succeeded" and (written := self._output_files.new_text_files()):
            # This loads Arrow, which a run with no score file does without.
            from manilock.commands.run.attribution import attribute_scores

            attribution = attribute_scores(
                self._project,
                [*accesses.values()],
                access_to_other_pins(self._project, accesses.values(), reads),
                {file: self._find_append_doubt(file) for file in written},
            )
            scores = tuple(
                replace(s, doubt=self.redactor.text(s.doubt)) for s in attribution.scores
            )
            # A score file in an output folder is an output in its own right.
            inside = (self._hash(file, workers) for file in written if file not in self._outputs)
            outputs += tuple(
                f for f in inside if any(f.sha256 == stored.sha256 for stored in scores)
            )
            for name, used in pins.items():
                use = attribution.transform_use[name]
                pins[name] = replace(used, in_part=name in attribution.in_part, transform_use=use)
        absent = [f"The output {o.path} is absent or unreadable." for o in outputs if not o.sha256]
        self._save_record(
            replace(
                self.record,
                status="failed" if absent and status == "succeeded" else status,
                verified=not problems,
                failures=self._redact(failures + problems + absent),
                pins=pins,
                outputs=outputs,
                scores=scores,
            )
        )
        ok = self.record.status == "succeeded" and self.record.verified
        return RunResult(
            ok=ok,
            exit_status=self.record.exit_status or int(not ok),
            verify=self.verify,
            file=record_path(self.record.id),
            record=self.record,
            warnings=tuple(run_warnings(self.record)),
        )

    def _lock_outputs(self) -> LiveRun:
        try:
            return LiveRun(self._project.local, self._outputs)
        except ProjectError:
            # `.manilock/` is another user's, so this user's runs lock in their own cache.
            return LiveRun(LocalState(cache_folder("runs", str(self._project.root))), self._outputs)

    def _record_blocked(self, reason: str, details: Mapping[str, Any]) -> None:
        unchecked: dict[str, Any] = {
            "check": "quick",
            "read": 0,
            "skipped": 0,
            "location": "assumed",
        }
        start = new_record("run")
        self._save_record(
            RunRecord(
                **start,
                **details,
                manilock=version("manilock"),
                status="failed",
                verified=False,
                ended=start["date"],
                failures=self._redact([reason]),
                blocked=True,
                pins={
                    name: UsedPin(**asdict(monitor.pin.pin_version) | unchecked)
                    for name, monitor in self.monitors.items()
                },
                folder=self.redactor.path(os.getcwd()),
                outputs=self._output_files.without_hashes(),
            )
        )

    def _save_record(self, record: RunRecord) -> None:
        written = self._records.write(record)
        assert isinstance(written, RunRecord)
        self.record = written

    def _redact(self, texts: Collection[str]) -> tuple[str, ...]:
        return tuple(map(self.redactor.text, texts))

    def _all_outputs(self) -> list[str]:
        """Return the outputs of every run, since committing one seed's scores changes no code."""
        earlier = (file.path for run in Records(self._project, []).runs() for file in run.outputs)
        inside = (str(self._project.root / p) for p in earlier if not p.startswith(LOCAL_PREFIX))
        return list(dict.fromkeys([*self._outputs, *inside]))

    def _access(self, name: str, reads: Reads) -> Access:
        pin, audio = self.monitors[name].pin, self._audio[name][0] if name in self._audio else None
        return access_to_pin(name, pin, self._handover, reads, audio, self._own_transform)

    def _find_append_doubt(self, file: str) -> str:
        """Return a doubt if the run appended to a file, unless it resumed the same system."""
        if not (earlier := self._output_files.hash_before_append(file)):
            return ""
        pins = {pin.digest for pin in self.record.corpora.values()}
        for run in Records(self._project, []).writers(earlier):
            same = (run.system, run.seed, run.normalized) == (
                self.record.system,
                self.record.seed,
                self.record.normalized,
            )
            if same and run.read_pinned_data and {p.digest for p in run.corpora.values()} == pins:
                return ""
        return "its score file begins with rows from before the run. Delete it, and run again"

    def _used_pin(self, check: PinCheck, access: Access) -> UsedPin:
        monitor = self.monitors[check.name]
        return UsedPin(
            **asdict(monitor.pin.pin_version),
            check="quick" if self.verify.quick else "full",
            read=check.read,
            skipped=check.skipped,
            location="handed" if access.is_read else "assumed",
            transform_use=access.transform_use(),
            other_transforms=tuple(sorted(access.other_transforms)),
            notes=self._redact(monitor.notes),
        )

    def _changed_inputs(self) -> Iterator[str]:
        for path, watch in self._input_watches.items():
            if watch.touched():
                yield f"The input {self.redactor.path(path)} changed during the run."
        for name, (_, watch) in self._audio.items():
            if watch.touched():
                yield f"The transformed clips of pin '{name}' changed during the run."

    def _hash(self, path: str, workers: Workers) -> RecordedFile:
        return hash_path(path, self.redactor.path(path), workers)


def _cpu_seconds() -> float:
    """Return the CPU time of this process and of the children that it has waited for."""
    return sum(os.times()[:4])
