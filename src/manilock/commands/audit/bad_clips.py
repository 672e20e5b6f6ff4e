"""What is wrong with clips one by one."""

from collections.abc import Iterator

import numpy as np

from manilock.commands.audit.pool import AuditInput, Pool
from manilock.commands.score.eer import Mask
from manilock.results.audit import AuditFinding, FindingKind
from manilock.text import pluralize

_CLIPPED_SHARE = 0.001


def find_bad_clips(pool: Pool) -> Iterator[AuditFinding]:
    samples = pool.numbers("frames") * pool.numbers("channels")
    clipped = (pool.numbers("clipped") >= _CLIPPED_SHARE * samples) & ~pool.empty
    faults: list[tuple[FindingKind, Mask, str]] = [
        ("undecodable", pool.has("decode_error") & ~pool.empty, "cannot be decoded whole"),
        ("empty", pool.empty, "with no samples"),
        ("silent", pool.silent, "with nothing above -70 dB"),
        ("clipped", clipped, "with 0.1% or more of the samples stuck at full scale"),
        ("missing-rights", ~pool.has("rights"), "with no licence or consent"),
    ]
    for kind, mask, what in faults:
        for index, subject in enumerate(pool.subjects):
            if len(rows := np.flatnonzero(mask & (pool.subject == index))):
                stated = kind == "missing-rights"
                advice = _advice_on_rights(subject) if stated else ""
                yield AuditFinding(
                    kind=kind,
                    severity="warning",
                    basis="stated" if stated else "measured",
                    summary=f"{pluralize(len(rows), 'clip')} of {subject.name} {what}{advice}",
                    ids=pool.ids(rows),
                    pins=(subject.name,),
                    parts=tuple(pool.parts[part].name for part in np.unique(pool.part[rows])),
                )


def _advice_on_rights(subject: AuditInput) -> str:
    doubted = subject.recipe and subject.recipe.licence and not subject.recipe.settled_licence
    return "; its recipe's licence is in doubt" if doubted else "; see `pin --licence`"
