"""Find the clips that are undecodable, empty, silent, clipped or without rights."""

from collections.abc import Iterator

import numpy as np

from manilock.commands.audit.pool import AuditInput, Pool
from manilock.commands.score.eer import Mask
from manilock.results.audit import AuditFinding, FindingKind
from manilock.text import pluralize

_CLIPPED_SHARE = 0.001


def find_bad_clips(pool: Pool) -> Iterator[AuditFinding]:
    """Yield one finding for each kind of problem in each input."""
    samples = pool.numbers("frames") * pool.numbers("channels")
    clipped = (pool.numbers("clipped") >= _CLIPPED_SHARE * samples) & ~pool.empty
    checks: list[tuple[FindingKind, Mask, str]] = [
        ("undecodable", pool.has("decode_error") & ~pool.empty, "cannot be decoded in full"),
        (
            "readers-disagree",
            pool.has("readers_disagree"),
            "with a FLAC sample out of range, decoded as FFmpeg does",
        ),
        ("empty", pool.empty, "with no samples"),
        ("silent", pool.silent, "with nothing above -70 dB"),
        ("clipped", clipped, "with 0.1% or more of the samples stuck at full scale"),
        ("missing-rights", ~pool.has("rights"), "with no licence or consent"),
    ]
    for kind, mask, phrase in checks:
        for index, audit_input in enumerate(pool.inputs):
            if len(rows := np.flatnonzero(mask & (pool.input_index == index))):
                is_stated = kind == "missing-rights"
                advice = _advice_on_rights(audit_input) if is_stated else ""
                clips = pluralize(len(rows), "clip")
                yield AuditFinding(
                    kind=kind,
                    severity="warning",
                    basis="stated" if is_stated else "measured",
                    summary=f"{clips} of {audit_input.name} {phrase}{advice}",
                    ids=pool.ids(rows),
                    pins=(audit_input.name,),
                    parts=tuple(pool.parts[part].name for part in np.unique(pool.part_index[rows])),
                )


def _advice_on_rights(audit_input: AuditInput) -> str:
    is_disputed = (
        audit_input.recipe and audit_input.recipe.licence and not audit_input.recipe.settled_licence
    )
    return "; its recipe's licence is in doubt" if is_disputed else "; see `pin --licence`"
