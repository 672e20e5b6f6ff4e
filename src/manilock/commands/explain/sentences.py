"""An explanation's leading sentence and its parts, for the terminal, the page and `diff`."""

from collections.abc import Sequence

from manilock.commands.explain.pattern import MIN_SHARED
from manilock.model.score_pattern import ScorePattern, Where
from manilock.results.explain import ClaimedFigure, Explanation
from manilock.text import join_with_and, join_with_or, pluralize

#: Fewer points than this print as 0.00.
MIN_POINTS = 0.005
_MAX_VALUES = 5


def write_headline(result: Explanation) -> str:
    """Return the one sentence that leads with the strongest evidence."""
    pattern, runs, target = result.pattern, result.runs, result.files[-1].name
    if pattern and runs and result.setup:
        aspects = join_with_and(result.setup, 5)
        if pattern.verdict in ("same", "coverage"):
            return f"The two runs differ in {aspects}, and yet {pattern_clause(pattern)}."
        return f"The two runs differ in {aspects}, and {pattern_clause(pattern)}{_share(result)}."
    if result.chain is not None:
        audio = f"through {result.chain}" if result.chain else "on the audio as it is"
        return f"Your detector gives the scores of {target} {audio}."
    if pattern:
        return capitalize(f"{pattern_clause(pattern)}{_share(result)}.")
    if result.claimed and result.eer_a is not None:
        return _claim_sentence(result.claimed, result.eer_a)
    assert result.experiment
    if result.experiment.reason:
        return f"Their loader is not established: {result.experiment.reason}."
    return f"No loader was found through which your detector gives the scores of {target}."


def capitalize(text: str) -> str:
    return text[:1].upper() + text[1:]


def pattern_clause(pattern: ScorePattern) -> str:
    """Return what the scores alone show, as a part of a sentence."""
    shared, within = f"{pattern.shared:,}", describe_tolerance(pattern)
    match pattern.verdict:
        case "undecided":
            return (
                f"it is not established how the files differ, since they share "
                f"{pluralize(pattern.shared, 'scored clip')} and {MIN_SHARED} are needed"
            )
        case "same" if not pattern.tolerance:
            return (
                f"all {shared} scores are equal, with a tolerance of 0; a change that is too small "
                "to show in them is not ruled out"
            )
        case "same":
            return (
                f"all {shared} scores agree {within}, which is numerical noise; a "
                "smaller change, such as another resampler, is not ruled out"
            )
        case "coverage":
            return f"the {shared} shared scores agree {within}, but {describe_missing(pattern)}"
        case "rescaled":
            return f"the files have the same scores on another scale: {pattern.relation}"
        case "misaligned":
            return f"B holds the scores of A under other ids: {pattern.relation}"
        case "everywhere":
            count = (
                "all" if pattern.moved_clips == pattern.shared else f"{pattern.moved_clips:,} of"
            )
            return f"{count} {shared} scores moved, as with another model or a change to all audio"
    start = f"{pattern.relation}, and apart from that " if pattern.relation else ""
    if not (group := pattern.group):
        moved = f"{start}{pattern.moved_clips:,} of {shared} scores moved"
        is_single = pattern.moved_clips == 1
        return moved if is_single else f"{moved}, for clips that no simple description fits"
    clips = f"{pluralize(group.clips, 'clip')} with {describe_where(pattern.where)}"
    clips = (
        f"the {clips}" if group.affected == group.clips else f"{group.affected:,} of the {clips}"
    )
    if others := pattern.moved_clips - group.affected:
        return f"{start}the scores of {clips} moved, and those of only {pluralize(others, 'other')}"
    return f"{start}only the scores of {clips} moved"


def describe_tolerance(pattern: ScorePattern) -> str:
    """Return how closely the scores agree that did not move."""
    return f"within {pattern.tolerance:g}" if pattern.tolerance else "exactly"


def describe_missing(pattern: ScorePattern) -> str:
    """Return which clips only one file has."""
    counts = {"B": pattern.only_a, "A": pattern.only_b}
    text = " and ".join(f"{side} lacks {pluralize(n, 'clip')}" for side, n in counts.items() if n)
    return text + (
        f" with {describe_where(pattern.missing_where)}" if pattern.missing_where else ""
    )


def _share(result: Explanation) -> str:
    """Return the clause on how much of the gap a subset's scores carry."""
    gap, part = result.gap, result.gap_from_moved
    if result.verdict != "subset" or gap is None or part is None or abs(gap) < MIN_POINTS:
        return ""
    carry = "it carries" if len(result.moved) == 1 else "they carry"
    if abs(gap - part) < MIN_POINTS:
        return f"; {carry} the whole gap of {gap:+.2f} points"
    return f"; {carry} {part:+.2f} points of the gap of {gap:+.2f}"


def describe_where(where: Sequence[Where]) -> str:
    """Return conditions in words that follow "the clips with"."""
    return " and ".join(map(_describe_condition, where))


def _describe_condition(condition: Where) -> str:
    if condition.values:
        names = ["(none)" if value is None else str(value) for value in condition.values]
        return f"{condition.field} {join_with_or(names, _MAX_VALUES)}"
    is_upper = condition.below is not None
    bound = f"{condition.below if is_upper else condition.above:,}"
    if condition.field in ("frames", "seconds"):
        unit = "samples" if condition.field == "frames" else "seconds"
        return f"a length {'under' if is_upper else 'over'} {bound} {unit}"
    if condition.field == "line":
        return f"a row {'before' if is_upper else 'after'} row {bound} of B"
    return f"{condition.field} {'below' if is_upper else 'above'} {bound}"


def _claim_sentence(claimed: ClaimedFigure, eer: float) -> str:
    figure = next((f for f in claimed.tried if f.name in claimed.rules), None)
    if figure and figure.kind == "rule":
        return f"These scores give {claimed.value} by {figure.name}."
    if figure:
        return (
            f"These scores give {claimed.value} on {figure.name}, but with "
            f"{len(claimed.tried)} rules and subsets tried, that may be chance."
        )
    sentence = f"These scores give {eer:.2f}, and no EER rule or usual subset gives {claimed.value}"
    attacks = [group for group in claimed.groups if group.field == "attack"]
    if attacks and not any(group.reaches for group in attacks):
        return f"{sentence}, nor could other audio for any one attack."
    if names := [group.value for group in attacks if group.reaches]:
        which = "any one attack" if len(names) == len(attacks) else join_with_or(names, _MAX_VALUES)
        return f"{sentence}; other audio for {which} alone could, but nothing shows that it did."
    return f"{sentence}."
