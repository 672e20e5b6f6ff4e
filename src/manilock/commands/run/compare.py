"""Comparing two recorded runs."""

import os
from collections.abc import Mapping
from typing import Literal

from msgspec.structs import replace

from manilock.commands.shared.arguments import PathLike
from manilock.commands.shared.run_comparison import compare_records, paired_pins
from manilock.model.lock import Pin, short_hash
from manilock.model.records import RunRecord, UsedPin
from manilock.project.project import Project
from manilock.project.records import Records, matching_ids, steps_back
from manilock.results.records import RunDiff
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
    command = data_diff_command(old, new, current_project.lock().pins)
    return replace(compare_records(old, new), explain=command)


def data_diff_command(a: RunRecord, b: RunRecord, pins: Mapping[str, Pin]) -> str | None:
    """Return the command that says how two runs' data differs, if it does."""
    for x, y in paired_pins(a, b)[0]:
        if x[1].digest != y[1].digest:
            return manilock_command("diff", _pin_argument(*x, pins), _pin_argument(*y, pins))
    return None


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
