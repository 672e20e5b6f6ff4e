"""An explanation in words, for the terminal, the page and `diff`."""

from collections.abc import Iterator, Sequence

from manilock.commands.explain.pattern import MIN_SHARED
from manilock.model.score_pattern import ScorePattern, Where
from manilock.results.explain import ClaimedFigure, Explanation, GroupRange, RunEvidence
from manilock.text import join_with_and, pluralize, truncated_list

#: Fewer points than this print as 0.00.
_MIN_POINTS = 0.005
_MAX_VALUES, _MAX_DETAILS = 5, 2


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
        return _capitalize(f"{pattern_clause(pattern)}{_share(result)}.")
    if result.claimed and result.eer_a is not None:
        return _claim_sentence(result.claimed, result.eer_a)
    assert result.experiment
    if result.experiment.reason:
        return f"Their loader is not established: {result.experiment.reason}."
    return f"No loader was found through which your detector gives the scores of {target}."


def _capitalize(text: str) -> str:
    return text[:1].upper() + text[1:]


def pattern_clause(pattern: ScorePattern) -> str:
    """Return what the scores alone show, as a part of a sentence."""
    shared = f"{pattern.shared:,}"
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
                f"all {shared} scores agree {_within(pattern)}, which is numerical noise; a "
                "smaller change, such as another resampler, is not ruled out"
            )
        case "coverage":
            return f"the {shared} shared scores agree {_within(pattern)}, but {_missing(pattern)}"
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
        return (
            f"{start}{pattern.moved_clips:,} of {shared} scores moved, and no simple description "
            "fits their clips"
        )
    clips = f"{pluralize(group.clips, 'clip')} with {describe_where(pattern.where)}"
    clips = (
        f"the {clips}" if group.affected == group.clips else f"{group.affected:,} of the {clips}"
    )
    if others := pattern.moved_clips - group.affected:
        return f"{start}the scores of {clips} moved, and those of only {pluralize(others, 'other')}"
    return f"{start}only the scores of {clips} moved"


def _within(pattern: ScorePattern) -> str:
    return f"within {pattern.tolerance:g}" if pattern.tolerance else "exactly"


def _missing(pattern: ScorePattern) -> str:
    counts = {"B": pattern.only_a, "A": pattern.only_b}
    text = " and ".join(f"{side} lacks {pluralize(n, 'clip')}" for side, n in counts.items() if n)
    return text + (
        f" with {describe_where(pattern.missing_where)}" if pattern.missing_where else ""
    )


def _share(result: Explanation) -> str:
    """Return the clause on how much of the gap a subset's scores carry."""
    gap, part = result.gap, result.gap_from_moved
    if result.verdict != "subset" or gap is None or part is None or abs(gap) < _MIN_POINTS:
        return ""
    if result.pattern and result.pattern.relation:
        return ""
    if abs(gap - part) < _MIN_POINTS:
        return f"; they carry the whole gap of {gap:+.2f} points"
    return f"; they carry {part:+.2f} points of the gap of {gap:+.2f}"


def describe_where(where: Sequence[Where]) -> str:
    """Return conditions in words that follow "the clips with"."""
    return " and ".join(map(_describe_condition, where))


def _alternatives(names: Sequence[str]) -> str:
    """Return "a, b or c", with a count in place of the last names of many."""
    listed = list(names)
    if len(names) > _MAX_VALUES:
        listed[_MAX_VALUES - 1 :] = [f"{len(names) - _MAX_VALUES + 1:,} others"]
    return " or ".join(filter(None, [", ".join(listed[:-1]), listed[-1]]))


def _describe_condition(condition: Where) -> str:
    if condition.values:
        names = ["(none)" if value is None else str(value) for value in condition.values]
        return f"{condition.field} {_alternatives(names)}"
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
        which = "any one attack" if len(names) == len(attacks) else _alternatives(names)
        return f"{sentence}; other audio for {which} alone could, but nothing shows that it did."
    return f"{sentence}."


def detail_rows(result: Explanation) -> Iterator[tuple[str, str]]:
    """Yield the facts behind the headline, each with a label. A label of "" continues a row."""
    figures = (result.eer_a, result.eer_b)
    for letter, file, eer in zip("AB", result.files, figures, strict=False):
        figure = "no EER" if eer is None else f"EER {eer:.2f}%"
        yield letter if result.pattern else "scores", f"{file.name}: {figure}"
    yield from _gap_rows(result)
    if result.runs:
        yield from _run_rows(result.runs, len(result.moved))
    if result.pattern:
        yield from _pattern_rows(result, result.pattern)
    if result.claimed:
        yield from _claim_rows(result.claimed)
    yield from _experiment_rows(result)
    if result.record:
        yield "recorded", result.record


def _gap_rows(result: Explanation) -> Iterator[tuple[str, str]]:
    if result.gap is None:
        return
    text = f"{result.gap:+.2f} points, by the {result.rule} rule"
    coverage, moved = result.gap_from_coverage, result.gap_from_moved
    if coverage is not None and moved is not None:
        parts = {
            "the scores that moved": moved,
            "the clips that only one file has": coverage,
            "noise": result.gap - moved - coverage,
        }
        notable = {name: points for name, points in parts.items() if abs(points) >= _MIN_POINTS}
        if len(notable) > 1:
            text += ": " + ", ".join(
                f"{points:+.2f} from {name}" for name, points in notable.items()
            )
        elif notable:
            text += f", all from {next(iter(notable))}"
    yield "gap", text


def _run_rows(runs: RunEvidence, moved: int) -> Iterator[tuple[str, str]]:
    yield "runs", f"{runs.a} and {runs.b}"
    for aspect, details in runs.differences.items():
        yield aspect, truncated_list(details, _MAX_DETAILS)
    if not runs.differences:
        yield "", "Their records show no difference."
    if runs.unknown:
        yield "not recorded", f"whether they have the same {join_with_and(runs.unknown)}"
    if runs.changed_audio is not None:
        text = f"{pluralize(runs.changed_audio, 'clip')} with other samples"
        if moved:
            count = "all" if runs.moved_with_audio == moved else f"{runs.moved_with_audio:,} of the"
            text += f", to which {count} {moved:,} moved scores belong"
        yield "audio", text
    if runs.command:
        yield "to see how", runs.command


def _pattern_rows(result: Explanation, pattern: ScorePattern) -> Iterator[tuple[str, str]]:
    if result.chain is not None and not result.setup:
        yield "scores", _capitalize(f"{pattern_clause(pattern)}.")
    if pattern.verdict == "subset":
        others = pluralize(pattern.shared - pattern.moved_clips, "other score")
        yield "the rest", f"{others} agree {_within(pattern)}"
    if (pattern.only_a or pattern.only_b) and pattern.verdict != "coverage":
        yield "coverage", _missing(pattern)
    if pattern.correlation is not None:
        yield "correlation", f"{pattern.correlation:.4f} between the two rankings"
    if (group := pattern.group) and group.alternatives:
        yield "same clips", "; ".join(describe_where([where]) for where in group.alternatives[:3])
    if group and group.lead:
        yield "usually", f"This pattern points to {group.lead}."
    if pattern.verdict in ("subset", "everywhere") and not pattern.relation:
        for number, clip in enumerate(result.moved_most[:3]):
            yield "" if number else "moved most", f"{clip.id}: {clip.a:.5g} to {clip.b:.5g}"


def _claim_rows(claimed: ClaimedFigure) -> Iterator[tuple[str, str]]:
    matching = [figure for figure in claimed.tried if figure.name in claimed.rules]
    if matching:
        yield "exactly", f"{matching[0].eer:.6f}"
    for number, figure in enumerate(matching[1:4]):
        yield "" if number else "also by", f"{figure.name}: {figure.eer:.6f}"
    if not matching:
        nearest = min(claimed.tried, key=lambda figure: abs(figure.eer - float(claimed.value)))
        tried = (
            f"{len(claimed.tried)} rules and subsets, of which the nearest gives {nearest.eer:.2f}"
        )
        yield "tried", f"{tried} ({nearest.name})"


def listed_groups(claimed: ClaimedFigure, limit: int) -> list[GroupRange]:
    """Return the groups to show. If they are too many, the smallest that reach the figure stay."""
    by_interest = sorted(
        claimed.groups, key=lambda g: (g.field == "speaker", not g.reaches, g.field, g.clips)
    )
    kept = set(by_interest[:limit])
    return [group for group in claimed.groups if group in kept]


def _experiment_rows(result: Explanation) -> Iterator[tuple[str, str]]:
    if not (experiment := result.experiment):
        return
    if experiment.reason:
        yield "experiment", f"not established: {experiment.reason}"
        return
    launches = f"{experiment.launches} {'launch' if experiment.launches == 1 else 'launches'}"
    effort = f"{pluralize(result.evaluations, 'evaluation')} in {launches}"
    held_out = len(experiment.held_out)
    fit = f"within {experiment.residual or 0:g} on {len(experiment.searched) + held_out} clips"
    if result.chain is None:
        yield "experiment", f"no chain found, after {effort}"
        if experiment.nearest is not None:
            yield "nearest", f"{experiment.nearest or 'the audio as it is'}, which comes only {fit}"
        return
    yield "chain", result.chain or "none: the audio as it is"
    yield "fit", f"{fit}, {held_out} of them not searched on; {effort}"
    for number, chain in enumerate(result.equivalent[:3]):
        yield "" if number else "as good", chain or "the audio as it is"
    if result.equivalent[3:]:
        yield "", f"and {len(result.equivalent) - 3} more, which --json lists"
    if experiment.command:
        yield "to lock it", experiment.command
