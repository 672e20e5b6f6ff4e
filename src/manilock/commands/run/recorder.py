"""A run's record, from the check before the run to the check after it."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from msgspec.structs import asdict, replace

from manilock.commands.run.handover import Access, Handover, Normalizer
from manilock.commands.run.mentions import configurations_in
from manilock.commands.run.monitor import DataMonitor
from manilock.commands.run.outputs import Outputs, watch_path
from manilock.commands.run.provenance import checkout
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
from manilock.project.gitattributes import keep_line_ends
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
    """Inside `live`, call `check`, then `begin` if that passed, then `end`. Paths are absolute."""

    def __init__(
        self,
        project: Project,
        names: tuple[str, ...],
        inputs: Sequence[str],
        outputs: Sequence[str],
        own_transform: bool,
    ) -> None:
        self._project, self._own_transform = project, own_transform
        self.guards = {
            name: DataMonitor(project, name, pin) for name, pin in project.pins(names).items()
        }
        self.places = {name: guard.location.root for name, guard in self.guards.items()}
        for name, guard in self.guards.items():
            for output in filter(guard.covers, outputs):
                raise UsageError(
                    f"{output} lies in the data of {name}, which must not change during a run. "
                    "Write it elsewhere, or pin with --exclude for it."
                )
        self.redactor = Redactor(project.root, self.places)
        self._records, self._inputs, self._outputs = Records(project), inputs, outputs
        self._output_files = Outputs(outputs, self.redactor)
        self._handover = Handover(self.places)
        #: For each pin whose transformed clips were written: the folder, and its watch.
        self._audio: dict[str, tuple[str, FileWatch]] = {}

    @contextmanager
    def live(self, details: Mapping[str, Any]) -> Iterator[LiveRun]:
        """Hold the outputs against other runs, and a folder for what this one needs meanwhile."""
        try:
            self._live = self._take_outputs()
        except OutputInUseError as error:
            # In a job array nobody reads this error, and the table would lack a system in silence.
            if details["detector"]:
                self._record_blocked(str(error), details)
            raise
        try:
            yield self._live
        finally:
            self._live.close()

    def hand_over(self, name: str) -> str:
        """Return a pin's location, which the run is then known to have been given."""
        self._handover.paths[name].add(self.places[name])
        log_read(self._project.local, self.guards[name].pin.version, "location")
        return self.places[name]

    def audio_folder(self, name: str, workers: Workers) -> str:
        """Write a pin's clips as they are after its transform, for as long as the run lasts."""
        from manilock.scan.locate import locate_clips
        from manilock.scan.transformed_audio import write_clips

        if name not in self._audio:
            guard, folder = self.guards[name], str(self._live.folder / "audio" / name)
            manifest = self._project.manifest(guard.pin)
            items = locate_clips(guard.pin, manifest, guard.location)
            files = write_clips(guard.pin, manifest, items, folder, workers).values()
            self._audio[name] = folder, FileWatch(os.path.join(folder, file) for file in files)
        return self._audio[name][0]

    def check(self, quick: bool, workers: Workers) -> VerifyResult:
        # A checkpoint that the run goes on training is both an input and an output.
        self._steady = {p: watch_path(p) for p in self._inputs if p not in self._outputs}
        self._hashed = tuple(self._hash(path, workers) for path in self._inputs)
        checks = tuple(guard.check(quick, workers) for guard in self.guards.values())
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
        keep_line_ends(self._project, files)
        self._handover.ignored = set(files)
        self._handover.add_command(words)
        self._handover.add_inputs(self._inputs)
        self._output_files.note_start()
        named = Normalizer(self.places, self._inputs, self._outputs, details["seed"], self.redactor)
        normalized = {"command": named.command(words)} | {
            f"setting {self.redactor.text(name)}": named.setting(name, value)
            for name, value in setting_texts.items()
        }
        details |= {
            "manilock": version("manilock"),
            "pins": {c.name: self._used(c, self._access(c.name, {})) for c in self.verify.pins},
            "folder": self.redactor.path(os.getcwd()),
            "git": checkout(self._all_outputs),
            "scripts": tuple(self._hash(path, Workers(1)) for path in scripts),
            "configurations": tuple(
                replace(self._hash(path, Workers(1)), without_seed=named.configuration_hash(path))
                for path in configurations
            ),
            "normalized": normalized,
            "inputs": tuple(
                replace(file, without_seed=named.configuration_hash(path))
                for path, file in zip(self._inputs, self._hashed, strict=True)
            ),
            "outputs": self._output_files.unwritten(),
        }
        self._keep(RunRecord(**new_record("run"), status="running", verified=False, **details))
        self._cpu_before = _cpu_seconds()

    def end(
        self,
        status: RunStatus,
        failure: str,
        workers: Workers,
        **details: Any,
    ) -> RunResult:
        failures = [failure] if failure else []
        details |= {"ended": datetime.now(UTC), "status": status}
        details["cpu_seconds"] = round(_cpu_seconds() - self._cpu_before, 2)
        # A scheduler that has ended the command may not wait for the check.
        self._keep(replace(self.record, failures=self._told([*failures, _UNFINISHED]), **details))

        # The outputs come first, since nothing but a live run keeps others from writing them.
        outputs = self._output_files.hashed(workers)
        reads = self._live.reads()
        accesses = {name: self._access(name, reads) for name in self.guards}
        pins, doubts = {}, list(self._changed_inputs())
        for check in self.verify.pins:
            try:
                moved = list(self.guards[check.name].moved(workers))
            except ManilockError as error:
                moved = []
                doubts.append(f"{check.name} could not be checked after the run: {error}")
            if moved:
                files = pluralize(len(moved), "file")
                doubts.append(
                    f"{files} of {check.name} changed during the run: {truncated_list(moved, 5)}."
                )
            pins[check.name] = replace(self._used(check, accesses[check.name]), moved=len(moved))
        scores: tuple[RunScores, ...] = ()
        if status == "succeeded" and (written := self._output_files.new_text_files()):
            from manilock.commands.run.attribution import attribute_scores

            found = attribute_scores(
                self._project,
                [*accesses.values()],
                self._rivals(reads),
                {file: self._doubt_about(file) for file in written},
            )
            scores = tuple(replace(s, doubt=self.redactor.text(s.doubt)) for s in found.scores)
            # A score file in an output folder is an output in its own right.
            inside = (self._hash(file, workers) for file in written if file not in self._outputs)
            outputs += tuple(f for f in inside if any(f.sha256 == kept.sha256 for kept in scores))
            for name, used in pins.items():
                use = found.transform_use[name]
                pins[name] = replace(used, in_part=name in found.in_part, transform_use=use)
        absent = [f"The output {o.path} is absent or unreadable." for o in outputs if not o.sha256]
        self._keep(
            replace(
                self.record,
                status="failed" if absent and status == "succeeded" else status,
                verified=not doubts,
                failures=self._told(failures + doubts + absent),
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
            warnings=tuple(_warnings(self.record)),
        )

    def _take_outputs(self) -> LiveRun:
        try:
            return LiveRun(self._project.local, self._outputs)
        except ProjectError:
            # `.manilock/` is another user's, so this user's runs meet in their own cache.
            return LiveRun(LocalState(cache_folder("runs", str(self._project.root))), self._outputs)

    def _record_blocked(self, reason: str, details: Mapping[str, Any]) -> None:
        unchecked: dict[str, Any] = {
            "check": "quick",
            "read": 0,
            "skipped": 0,
            "location": "assumed",
        }
        start = new_record("run")
        self._keep(
            RunRecord(
                **start,
                **details,
                manilock=version("manilock"),
                status="failed",
                verified=False,
                ended=start["date"],
                failures=self._told([reason]),
                blocked=True,
                pins={
                    name: UsedPin(**asdict(guard.pin.pin_version) | unchecked)
                    for name, guard in self.guards.items()
                },
                folder=self.redactor.path(os.getcwd()),
                outputs=self._output_files.unwritten(),
            )
        )

    def _keep(self, record: RunRecord) -> None:
        written = self._records.write(record)
        assert isinstance(written, RunRecord)
        self.record = written

    def _told(self, texts: Collection[str]) -> tuple[str, ...]:
        return tuple(map(self.redactor.text, texts))

    def _all_outputs(self) -> list[str]:
        """Return the outputs of every run, since committing one seed's scores changes no code."""
        earlier = (file.path for run in Records(self._project, []).runs() for file in run.outputs)
        inside = (str(self._project.root / p) for p in earlier if not p.startswith(LOCAL_PREFIX))
        return list(dict.fromkeys([*self._outputs, *inside]))

    def _access(self, name: str, reads: Reads) -> Access:
        pin, paths = self.guards[name].pin, self._handover.paths[name]
        return Access(
            name=name,
            pin=pin,
            paths={*paths, self.places[name]} if (pin.version, "location") in reads else paths,
            explicit=name in self._handover.explicit,
            other_folders=self._handover.other_folders,
            audio=self._audio[name][0] if name in self._audio else None,
            raw=reads.get((pin.version, "raw"), set()),
            transformed=reads.get((pin.version, "transformed"), set()),
            own_transform=self._own_transform,
        )

    def _doubt_about(self, file: str) -> str:
        """Rows that a run only added to are its own only if it resumes a run of the same system."""
        if not (earlier := self._output_files.kept_start(file)):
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

    def _rivals(self, reads: Reads) -> list[Access]:
        """Return the project's other pins that the run loaded clips of."""
        ours = {guard.pin.version for guard in self.guards.values()}
        loaded = {version for version, _ in reads} - ours
        return [
            Access(
                name=name,
                pin=pin,
                raw=reads.get((pin.version, "raw"), set()),
                transformed=reads.get((pin.version, "transformed"), set()),
            )
            for name, pin in (self._project.lock().pins if loaded else {}).items()
            if pin.version in loaded
        ]

    def _used(self, check: PinCheck, access: Access) -> UsedPin:
        guard = self.guards[check.name]
        return UsedPin(
            **asdict(guard.pin.pin_version),
            check="quick" if self.verify.quick else "full",
            read=check.read,
            skipped=check.skipped,
            location="handed" if access.is_read else "assumed",
            transform_use=access.transform_use(),
            notes=self._told(guard.notes),
        )

    def _changed_inputs(self) -> Iterator[str]:
        for path, watch in self._steady.items():
            if watch.touched():
                yield f"The input {self.redactor.path(path)} changed during the run."
        for name, (_, watch) in self._audio.items():
            if watch.touched():
                yield f"The transformed clips of {name} changed during the run."

    def _hash(self, path: str, workers: Workers) -> RecordedFile:
        return hash_path(path, self.redactor.path(path), workers)


def _cpu_seconds() -> float:
    """Of this process and of the children that it has waited for."""
    return sum(os.times()[:4])


def _warnings(record: RunRecord) -> Iterator[str]:
    read = {name: pin for name, pin in record.corpora.items() if pin.location == "handed"}
    if record.corpora and not read:
        names = truncated_list(list(record.corpora))
        name = next(iter(record.corpora)) if len(record.corpora) == 1 else "NAME"
        way = f"Put {{data:{name}}} in the command" if record.command else "Use run.data()"
        yield (
            f"Nothing shows that the run read {names}, so its scores count as no result. {way}, "
            "or read the clips with manilock.load."
        )
    for output in record.outputs if read else ():
        for name, kept in record.scores_in(output.sha256).items():
            if kept.doubt and name in read:
                yield f"{output.path} counts as no result on {name}, since {kept.doubt}."
    for name, pin in read.items():
        if pin.transform and pin.transform_use == "not applied":
            way = f"{{audio:{name}}}" if record.command else "run.audio()"
            yield (
                f"The transform of {name} was not applied. Read the clips with manilock.load or "
                f"from {way}, or add --own-transform if your own loader applies it."
            )
    for output in record.outputs:
        if output.stale:
            yield f"{output.path} was there before the run, which did not write it."
        elif output.sha256 and output.path.startswith(LOCAL_PREFIX):
            yield f"{output.path} lies outside the project, so it cannot be checked later."
