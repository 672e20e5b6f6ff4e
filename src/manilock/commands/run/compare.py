"""Comparing a recorded run with another, or with the files that the project has now."""

import os
from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec.structs import replace

from manilock.commands.score.score_files import open_kept_table
from manilock.commands.shared.arguments import PathLike
from manilock.commands.shared.run_comparison import compare_records, paired_pins
from manilock.errors import ManilockError
from manilock.model.lock import Pin, short_hash
from manilock.model.paths import is_contained
from manilock.model.records import (
    LOCAL_PREFIX,
    RecordedFile,
    RunRecord,
    UsedPin,
    record_path,
)
from manilock.project.project import Project
from manilock.project.records import Records, matching_ids, steps_back
from manilock.results.records import FileState, RunDiff, RunReport
from manilock.scan.file_hashes import hash_path
from manilock.scan.line_ends import line_end_advice
from manilock.scan.workers import Workers
from manilock.text import manilock_command


def is_run_name(text: str, project: PathLike | None = None) -> bool:
    """Tell whether `text` names a run. A pin or a source of the same name takes precedence."""
    current_project = Project.find(project)
    if os.path.exists(text) and not text.endswith(".json"):
        return False
    matches = steps_back(text) is not None or matching_ids(
        text, Records(current_project).ids("run")
    )
    return bool(matches) and text.partition("~")[0] not in current_project.lock().pins


def compare_runs(a: str, b: str, project: PathLike | None = None) -> RunDiff:
    """Say which of data, transform, checkpoint, code, settings and outputs differ."""
    current_project = Project.find(project)
    old, new = map(Records(current_project).run, (a, b))
    result, pins = compare_records(old, new), current_project.lock().pins
    for x, y in paired_pins(old, new)[0]:
        if x[1].digest != y[1].digest:
            return replace(
                result,
                explain=manilock_command("diff", _pin_argument(*x, pins), _pin_argument(*y, pins)),
            )
    return result


def check_run(project: Project, record: RunRecord) -> RunReport:
    """Check that the manifests and the outputs that a run recorded are unchanged."""
    problems = []
    for name, used in record.pins.items():
        try:
            project.manifest(used)
        except ManilockError as error:
            problems.append(f"{name}: {error}")
    outputs = {output.path: file_state(project, output) for output in record.outputs}
    for output in (output for output in record.outputs if record.scores_in(output.sha256)):
        try:
            for stored in record.scores_in(output.sha256).values():
                open_kept_table(project, stored)
        except ManilockError as error:
            problems.append(str(error))
        else:
            if outputs[output.path] in ("missing", "unchecked"):
                outputs[output.path] = "kept"
    problems += [
        f"The output {output.path} is {outputs[output.path]}. "
        + (explain_line_ends(project, output) or "Restore the file that the run left.")
        for output in record.outputs
        if outputs[output.path] in ("changed", "missing")
    ]
    pins = project.lock().pins
    return RunReport(
        ok=not problems,
        file=record_path(record.id),
        record=record,
        pins={name: pin_state(name, used, pins) for name, used in record.pins.items()},
        outputs=outputs,
        problems=tuple(problems),
    )


def file_state(project: Project, file: RecordedFile) -> FileState:
    """Tell whether a recorded file still has its bytes."""
    if not file.sha256 or file.path.startswith(LOCAL_PREFIX) or not is_contained(file.path):
        return "unchecked"
    try:
        now = hash_path(str(project.root / file.path), file.path, Workers(1))
    except ManilockError:
        return "missing"
    return "intact" if now.sha256 == file.sha256 else "changed"


def explain_line_ends(project: Project, file: RecordedFile) -> str:
    """Return advice if only the line ends of a recorded file have changed, or else ""."""
    path = project.root / file.path
    similar = path.is_file() and file.size / 2 <= path.stat().st_size <= 2 * file.size
    advice = similar and file.sha256 and line_end_advice(str(path), file.sha256)
    return f"{advice[0].upper()}{advice[1:]}." if advice else ""


def pin_state(
    name: str, used: UsedPin, pins: Mapping[str, Pin]
) -> Literal["current", "earlier", "gone"]:
    """Tell whether the version that a run used is current, earlier, or not in the lock."""
    versions = [pin_version.version for pin_version in pins[name].versions] if name in pins else []
    if used.version not in versions:
        return "gone"
    return "current" if used.version == versions[-1] else "earlier"


def _pin_argument(name: str, used: UsedPin, pins: Mapping[str, Pin]) -> str:
    spellings = {
        "current": name,
        "earlier": f"{name}~{short_hash(used.version)}",
        "gone": used.manifest,
    }
    return spellings[pin_state(name, used, pins)]


def changed_protocols(project: Project, pins: Mapping[str, Pin]) -> Iterator[str]:
    """Yield a message for each protocol file in the project that differs from its pin.

    Such a file is committed with the lock, so the two must match.
    """
    for name, pin in pins.items():
        if not pin.protocol_paths:
            continue
        table = project.manifest(pin).table
        for row in table.filter(table["outside"]).select(["path", "sha256", "size"]).to_pylist():
            file = RecordedFile(**row | {"path": pin.protocol_paths.get(row["path"], "")})
            if file.path and file_state(project, file) == "changed":
                update = manilock_command("pin", name, "--update", "--reason", "REASON")
                advice = f"Restore it, or accept it with `{update}`."
                yield (
                    f"The protocol {file.path} is not as pin '{name}' records it. "
                    + (explain_line_ends(project, file) or advice)
                )
