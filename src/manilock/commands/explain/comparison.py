"""What two score files, and the runs that wrote them, show about the gap between their EERs."""

import numpy as np
from msgspec.structs import replace

from manilock.commands.explain.joined_files import JoinedFile
from manilock.commands.explain.pattern import Finding
from manilock.commands.explain.run_records import compare_writers
from manilock.commands.score.eer import Mask, eer
from manilock.project.project import Project
from manilock.results.explain import Explanation, MovedScore

_MAX_MOVED = 10
#: Noise that moves an EER by more points than this is worth a warning.
_NOTABLE_GAP = 0.25


def with_comparison(
    result: Explanation, a: JoinedFile, b: JoinedFile, finding: Finding, project: Project
) -> Explanation:
    """Add what two files, and the runs that wrote them, show."""
    ids, pattern = a.trials.clips["id"], finding.pattern
    shared, rows = a.trials.scored & b.trials.scored, np.flatnonzero(finding.moved)
    # Halves, so that the difference of two huge scores does not overflow.
    distances = np.abs(b.scores[rows] / 2 - a.scores[rows] / 2)
    largest = rows[np.argsort(-distances, kind="stable")[:_MAX_MOVED]].tolist()
    runs = compare_writers(project, [a.writers, b.writers], ids, shared, finding.moved)
    result = replace(
        result,
        verdict=pattern.verdict,
        pattern=pattern,
        where=pattern.where,
        moved=tuple(ids.take(rows).to_pylist()),
        moved_most=tuple(
            MovedScore(id=ids[row].as_py(), a=float(a.scores[row]), b=float(b.scores[row]))
            for row in largest
        ),
        eer_b=b.eer,
        runs=runs,
        setup=tuple(runs.differences) if runs else (),
    )
    return _with_gap(result, a, b, finding)


def _with_gap(result: Explanation, a: JoinedFile, b: JoinedFile, finding: Finding) -> Explanation:
    """Add the gap, and the parts of it that come from coverage and from the scores that moved."""
    if a.eer is None or b.eer is None:
        return result
    pattern, shared = finding.pattern, a.trials.scored & b.trials.scored

    def shared_eer(from_b: Mask) -> float | None:
        scores, trials = np.where(from_b, b.official.scores, a.official.scores), a.official
        return eer(
            scores[shared & trials.is_bonafide], scores[shared & trials.is_spoof], result.rule
        )

    gap = b.eer - a.eer
    start = shared_eer(~shared) if pattern.only_a else a.eer
    end = shared_eer(shared) if pattern.only_b else b.eer
    if start is None or end is None or pattern.verdict == "undecided":
        return replace(result, gap=gap)
    result = replace(result, gap=gap, gap_from_coverage=(start - a.eer) + (b.eer - end))
    if pattern.verdict != "subset":
        after_moves = end if pattern.moved_clips else start
    elif pattern.relation or (mixed := shared_eer(finding.moved)) is None:
        return result  # On another scale, A's scores cannot be mixed with B's.
    else:
        after_moves = mixed
    warnings = result.warnings
    if abs(end - after_moves) > _NOTABLE_GAP:
        warnings += (
            f"Noise alone moves the EER by {end - after_moves:+.2f} points, since many scores "
            "lie that close to the threshold. Write log-odds, with more digits.",
        )
    return replace(result, gap_from_moved=after_moves - start, warnings=warnings)
