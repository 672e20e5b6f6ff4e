"""What an audit could see of each pin, and whether that is enough to rule out a leak."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from manilock.commands.audit.pool import Pool
from manilock.commands.gates.leaks import is_possible_leak
from manilock.results.audit import AuditedPart, AuditedPin, AuditFinding


def audited_parts(pool: Pool) -> list[AuditedPart]:
    """Return one for each of the pool's parts."""
    visual = pc.is_in(pool.stored["media"], pa.array(["image", "video"])).to_numpy()[pool.places]
    failed = pool.has("decode_error")
    masks = (~pool.has("decoder") & ~failed & ~visual & ~pool.empty, failed & ~pool.empty, visual)
    undecoded, undecodable, visuals = (
        np.bincount(pool.part[mask], minlength=len(pool.parts)).tolist() for mask in masks
    )
    return [
        AuditedPart(
            name=part.full_name,
            split=part.split,
            use=part.use,
            clips=part.size,
            undecoded=undecoded[index],
            undecodable=undecodable[index],
            visual=visuals[index],
            includes=_included_training(pool, index),
        )
        for index, part in enumerate(pool.parts)
    ]


def _included_training(pool: Pool, index: int) -> tuple[str, ...]:
    part = pool.parts[index]
    # Two renditions may each have a train split that nobody trained on.
    mixed = {other.subject.name for other in pool.parts if other.use not in ("train", "dev")}
    return tuple(
        other.full_name
        for other, apart in zip(pool.parts, pool.apart[index], strict=True)
        if other.use == "train"
        and not apart
        and other.subject is not part.subject
        and not (part.split and other.subject.name in mixed)
    )


def rules_out_leaks(pins: Sequence[AuditedPin], findings: Sequence[AuditFinding]) -> bool:
    parts = [part for pin in pins for part in pin.parts]
    # A whole corpus was not held apart from the training data that is taken from it.
    uses = {part.use for part in parts if part.use == "train" or not part.includes}
    return (
        "train" in uses
        and len(uses) > 1
        and not any(pin.absent for pin in pins)
        and not any(part.undecoded or part.undecodable or part.visual for part in parts)
        and not any(finding.kind == "leak" or is_possible_leak(finding) for finding in findings)
    )
