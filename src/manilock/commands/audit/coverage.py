"""What an audit could see of each pin, and whether that is enough to rule out a leak."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from manilock.commands.audit.pool import Pool
from manilock.commands.gates.leaks import is_possible_leak
from manilock.results.audit import AuditedPart, AuditedPin, AuditFinding


def audited_parts(pool: Pool) -> list[AuditedPart]:
    """Describe each of the pool's parts, with the numbers of its clips that were not decoded."""
    visual = pc.is_in(pool.table["media"], pa.array(["image", "video"])).to_numpy()[pool.table_rows]
    failed = pool.has("decode_error")
    masks = (~pool.has("decoder") & ~failed & ~visual & ~pool.empty, failed & ~pool.empty, visual)
    undecoded, undecodable, visual_counts = (
        np.bincount(pool.part_index[mask], minlength=len(pool.parts)).tolist() for mask in masks
    )
    return [
        AuditedPart(
            name=part.full_name,
            split=part.split,
            use=part.use,
            clips=part.size,
            undecoded=undecoded[index],
            undecodable=undecodable[index],
            visual=visual_counts[index],
            includes=_included_training(pool, index),
        )
        for index, part in enumerate(pool.parts)
    ]


def _included_training(pool: Pool, index: int) -> tuple[str, ...]:
    """Return the training parts of other inputs that this part is allowed to overlap."""
    part = pool.parts[index]
    # Two renditions may each have a train split that nobody trained on.
    mixed = {other.input.name for other in pool.parts if other.use not in ("train", "dev")}
    return tuple(
        other.full_name
        for other, apart in zip(pool.parts, pool.apart[index], strict=True)
        if other.use == "train"
        and not apart
        and other.input is not part.input
        and not (part.split and other.input.name in mixed)
    )


def rules_out_leaks(pins: Sequence[AuditedPin], findings: Sequence[AuditFinding]) -> bool:
    """Return whether training and other data were compared in full, and no leak was found."""
    parts = [part for pin in pins for part in pin.parts]
    # A whole corpus was not checked for leaks against the training data that is taken from it.
    uses = {part.use for part in parts if part.use == "train" or not part.includes}
    return (
        "train" in uses
        and len(uses) > 1
        and not any(pin.absent for pin in pins)
        and not any(part.undecoded or part.undecodable or part.visual for part in parts)
        and not any(finding.kind == "leak" or is_possible_leak(finding) for finding in findings)
    )
