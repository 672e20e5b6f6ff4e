"""The facts behind an explanation's leading sentence, for the terminal and the page."""

from collections.abc import Iterator

from manilock.commands.explain.sentences import (
    MIN_POINTS,
    capitalize,
    describe_missing,
    describe_tolerance,
    describe_where,
    pattern_clause,
)
from manilock.model.score_pattern import ScorePattern
from manilock.results.explain import ClaimedFigure, Explanation, GroupRange, RunEvidence
from manilock.text import join_with_and, pluralize, truncated_list

_MAX_DETAILS = 2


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
            "the rescaling" if result.verdict == "rescaled" else "the scores that moved": moved,
            "the clips that only one file has": coverage,
            "noise": result.gap - moved - coverage,
        }
        notable = {name: points for name, points in parts.items() if abs(points) >= MIN_POINTS}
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
        yield "A against B", capitalize(f"{pattern_clause(pattern)}.")
    if pattern.verdict == "subset":
        others = pattern.shared - pattern.moved_clips
        agree = "1 other score agrees" if others == 1 else f"{others:,} other scores agree"
        yield "the rest", f"{agree} {describe_tolerance(pattern)}"
    if (pattern.only_a or pattern.only_b) and pattern.verdict != "coverage":
        yield "coverage", describe_missing(pattern)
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
    distance = f"within {experiment.residual:g}" if experiment.residual else "exact"
    fit = f"{distance} on {len(experiment.searched) + held_out} clips"
    if result.chain is None:
        yield "experiment", f"no chain found, after {effort}"
        if experiment.nearest is not None:
            yield "nearest", f"{experiment.nearest or 'the audio as it is'}, which comes only {fit}"
        return
    yield "chain", result.chain or "none: the audio as it is"
    yield "fit", f"{fit}, of which {held_out} were kept out of the search; {effort}"
    for number, chain in enumerate(result.equivalent[:3]):
        yield "" if number else "as good", chain or "the audio as it is"
    if result.equivalent[3:]:
        yield "", f"and {len(result.equivalent) - 3} more, which --json lists"
    if experiment.command:
        yield "to lock it", experiment.command
