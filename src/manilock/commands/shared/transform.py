"""Resolve, check and compare a pin's transform.

`verify` imports this module, so the audio code is imported only where it is needed.
"""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from manilock.commands.shared.arguments import read_table_file
from manilock.errors import ManilockError, UsageError
from manilock.model.base import parse_toml
from manilock.model.lock import LOCK_NAME
from manilock.model.steps import Step
from manilock.model.transform import Probe, Transform, computed_by
from manilock.project.local_state import mark_probes_passed, probes_passed
from manilock.project.project import Project
from manilock.results.pins import Problem

if TYPE_CHECKING:
    from manilock.model.manifest import Manifest


_MAX_FILE_BYTES = 64 << 10


def resolve_transform(text: str) -> Transform | None:
    """Turn a preset, an inline chain or a .toml file into what the lock holds; "none" into None."""
    from manilock.transforms.libraries import versions_for
    from manilock.transforms.parse import PRESETS, inline_steps
    from manilock.transforms.probes import run_probe
    from manilock.transforms.sound import StepError

    if text == "none":
        return None
    steps = _file_steps(text) if text.lower().endswith(".toml") else inline_steps(text)
    probes = []
    for number, step in enumerate(steps, 1):
        try:
            probes += [run_probe(steps, number)] if step.tolerance else []
        except StepError as error:
            raise UsageError(f"Step {number} ({step}) cannot work: {error}. Change it.") from None
    preset = text if text in PRESETS else None
    return Transform(
        preset=preset, steps=steps, probes=tuple(probes), libraries=versions_for(steps)
    )


def _file_steps(file: str) -> tuple[Step, ...]:
    from manilock.transforms.parse import document_steps

    document = parse_toml(read_table_file(file), file, _MAX_FILE_BYTES, UsageError)
    return document_steps(document, file)


def transform_problems(transform: Transform | None, project: Project) -> list[Problem]:
    """Return a problem for each step whose libraries no longer give the output that was locked."""
    if not transform or not transform.probes:
        return []
    from manilock.transforms.libraries import versions_for

    versions = versions_for(transform.steps)
    if versions == transform.libraries or probes_passed(project.local, transform, versions):
        return []
    problems = []
    for locked in transform.probes:
        step = transform.steps[locked.step - 1]
        locked_with, installed = computed_by(step, transform.libraries), computed_by(step, versions)
        if locked_with != installed and (failure := _probe_failure(transform.steps, locked)):
            detail = (
                f"step {locked.step} ({step}) was locked with {locked_with}, and with {installed} "
                f"it {failure}; "
                "install the locked versions, or pin again with --transform and --update"
            )
            problems.append(
                Problem(
                    path=LOCK_NAME,
                    kind="transform",
                    detail=detail,
                    expected=locked_with,
                    found=installed,
                )
            )
    if not problems:
        mark_probes_passed(project.local, transform, versions)
    return problems


def _probe_failure(steps: Sequence[Step], locked: Probe) -> str | None:
    """Run a step on its test signals again, and say how it fails to give the locked output."""
    from manilock.transforms.probes import run_probe

    try:
        mismatch = locked.mismatch(run_probe(steps, locked.step))
    except ManilockError as error:
        return f"does not run ({error})"
    except Exception as error:  # A release that breaks the call is a finding, not a bug of ours.
        return f"does not run ({error!r})"
    return mismatch and f"gives different output ({mismatch})"


def transform_warnings(transform: Transform | None, manifest: "Manifest") -> list[str]:
    """Return a warning for each step that does not suit the clips' rates and channels."""
    if not transform:
        return []
    from manilock.transforms.describe import format_warnings

    columns = (manifest.clips[name].to_pylist() for name in ("rate", "channels"))
    formats = Counter(zip(*columns, strict=True))
    known = {
        (rate, channels): count for (rate, channels), count in formats.items() if rate and channels
    }
    return format_warnings(transform.steps, known, formats.total() - sum(known.values()))


def transform_differences(a: Transform | None, b: Transform | None) -> tuple[str, ...]:
    """Return a line for each step that differs in its settings, or in its output on the probes."""
    from manilock.transforms.describe import step_differences

    return tuple(step_differences(a, b))
