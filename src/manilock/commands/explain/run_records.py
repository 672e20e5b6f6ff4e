"""What the records of two runs show about why their scores differ."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from manilock.commands.run.compare import data_diff_command
from manilock.commands.score.eer import Mask
from manilock.commands.shared.run_comparison import compare_records, paired_pins, setup_aspects
from manilock.model.records import RunRecord, UsedPin
from manilock.project.project import Project
from manilock.results.explain import RunEvidence


def compare_writers(
    project: Project,
    writers: Sequence[Sequence[RunRecord]],
    ids: pa.ChunkedArray,
    shared: Mask,
    moved: Mask,
) -> RunEvidence | None:
    """Compare the runs that wrote each file, or return None unless both files have one.

    Where several runs wrote the same bytes, the two that differ least are taken.
    """
    pairs = [(a, b, _differences(a, b)) for a in writers[0] for b in writers[1]]
    if not pairs:
        return None
    a, b, differences = min(pairs, key=lambda pair: len(pair[2]))
    comparison, changed = compare_records(a, b), None
    for (_, ours), (_, theirs) in paired_pins(a, b)[0]:
        if "data" in differences and ours.location == theirs.location == "handed":
            in_pair = _changed_audio(project, ours, theirs, ids) & shared
            changed = in_pair if changed is None else changed | in_pair
    return RunEvidence(
        a=a.id,
        b=b.id,
        differences=differences,
        unknown=tuple(
            aspect
            for aspect in ("data", "checkpoint", "code", "settings")
            if getattr(comparison, aspect).verdict == "unknown" and aspect not in differences
        ),
        changed_audio=None if changed is None else int(changed.sum()),
        moved_with_audio=None if changed is None else int((changed & moved).sum()),
        command=data_diff_command(a, b, project.lock().pins),
    )


def _differences(a: RunRecord, b: RunRecord) -> dict[str, tuple[str, ...]]:
    comparison = compare_records(a, b)
    inputs = {"data": comparison.data, "transform": comparison.transform}
    return setup_aspects(a, b) | {
        name: aspect.details for name, aspect in inputs.items() if aspect.verdict == "different"
    }


def _changed_audio(project: Project, a: UsedPin, b: UsedPin, ids: pa.ChunkedArray) -> Mask:
    """Mark the clips that both pins have, with other bytes that are not known to decode alike."""
    ours, theirs = (
        clips.select(["sha256", "samples_hash"]).take(pc.index_in(ids, clips["id"]))
        for clips in (project.manifest(pin).clips_by_content for pin in (a, b))
    )
    same_samples = pc.equal(ours["samples_hash"], theirs["samples_hash"]).fill_null(False)
    other_bytes = pc.not_equal(ours["sha256"], theirs["sha256"]).fill_null(False)
    return np.asarray(pc.and_not(other_bytes, same_samples))
