"""Recording why two results differ, so that they are no longer an open conflict."""

from collections.abc import Callable, Sequence

from manilock.errors import UsageError
from manilock.model.records import ExplanationRecord, new_record
from manilock.model.scores import ScoreFile
from manilock.project.records import Records
from manilock.project.redact import Redactor
from manilock.results.records import ConflictGroup, ListedClaim
from manilock.text import truncated_list

ClaimTest = Callable[[ListedClaim], bool]


def record_explanation(
    records: Records,
    groups: Sequence[ConflictGroup],
    sides: dict[str, ClaimTest],
    reason: str,
    scores: Sequence[ScoreFile] = (),
) -> ExplanationRecord:
    """Record a reason against the open conflict between two sides.

    `sides` has each side's name, and a test for the claims that belong to it. `scores` are the
    files that `explain` computed the reason from.
    """
    (name_a, is_a), (name_b, is_b) = sides.items()
    matches = []
    for group in groups:
        ordered = (pair for p in group.pairs for pair in ((p.a, p.b), (p.b, p.a)))
        if pairs := [(a.id, b.id) for a, b in ordered if is_a(a) and is_b(b)]:
            matches.append((group, pairs))
    if not matches:
        raise UsageError(
            f"No open conflict is between {name_a} and {name_b}, so nothing was recorded. "
            "`manilock conflicts` lists the open ones, and `manilock claim` records a result."
        )
    if len(matches) > 1:
        subjects = [f"{group.system} on {group.corpus}" for group, _ in matches]
        raise UsageError(
            f"{name_a} and {name_b} fit several conflicts ({truncated_list(subjects)}). Name the "
            'two claims by their ids: manilock conflicts --explain ID ID --reason "TEXT"'
        )
    a, b = (tuple(dict.fromkeys(ids)) for ids in zip(*matches[0][1], strict=True))
    record = ExplanationRecord(
        **new_record("claim"),
        a=a,
        b=b,
        reason=Redactor(records.project.root).text(reason).strip(),
        scores=tuple(scores),
    )
    records.write(record)
    return record
