"""The terminal view of the gap between two sides' EERs."""

from collections.abc import Iterator, Sequence

from click import style
from msgspec.structs import asdict

from manilock.commands.score.view import describe_draws, describe_missing_scores, format_percent
from manilock.commands.shared.terminal import format_notes, format_table, heading
from manilock.model.scores import AudioShare, ScoreGap
from manilock.reports.score_plots import OTHER_SETUP
from manilock.text import escape_controls, pluralize, truncated_list

_MAX_SHARES, _MAX_MOVED = 4, 3
_PART_PHRASES = {
    "membership": "scored on one side only",
    "labels": "with another label",
    "audio": "with changed audio and another score",
    "unknown": "with another score, and audio that cannot be compared",
    "unexplained": "with the same samples and another score",
}
_VERDICT_COLOURS = {"impossible": "red", "possible": "green", "uninformative": "yellow"}


def format_gap(gap: ScoreGap) -> Iterator[str]:
    """Yield the lines. They end with the conclusion, so print them after the rest of a diff."""
    yield ""
    yield from _format_parts(gap) if gap.parts else _format_range(gap)
    if gap.verdict:
        verdict = style(gap.verdict, fg=_VERDICT_COLOURS[gap.verdict], bold=True)
        basis = " with B's scores" if gap.parts else ""
        yield f"  The claimed {gap.claimed:g}% is {verdict}{basis}."
    yield from format_notes(gap.notes, gap.warnings)
    yield ""
    yield style(escape_controls(gap.conclusion), bold=True)


def _format_range(gap: ScoreGap) -> Iterator[str]:
    assert gap.reachable and gap.free is not None and gap.assumption
    low, high = gap.reachable
    yield heading(f"EER {gap.eer_a:.2f}%", f"on A, by the {gap.rule} rule", "cyan")
    free = f"{low:.2f} to {high:.2f} on B, with any scores for {pluralize(gap.free, 'clip')}"
    yield from format_table(
        [
            ("reachable", free if gap.free else f"only {low:.2f} on B"),
            ("assumption", gap.assumption),
            ("A scored", describe_missing_scores(gap.coverage_a)),
        ]
    )


def _format_parts(gap: ScoreGap) -> Iterator[str]:
    assert gap.parts and gap.gap is not None
    details = f"points: EER {gap.eer_a:.2f}% on A, {gap.eer_b:.2f}% on B, by the {gap.rule} rule"
    yield heading(f"Gap {gap.gap:+.2f}", details, "cyan")
    rows = []
    for part, points in asdict(gap.parts).items():
        clips = gap.part_clips[part]
        phrase = OTHER_SETUP if gap.setup and part == "unexplained" else _PART_PHRASES[part]
        description = f"{pluralize(clips, 'clip')} {phrase}" if clips else ""
        rows.append((part, f"{points:+6.2f}  {description}" if clips or points else "     0"))
        if part == "audio" and clips:
            rows.append(("  by attack", " " * 8 + _format_shares(gap.audio_by_attack)))
            rows.append(("  by cause", " " * 8 + _format_shares(gap.audio_by_cause)))
    if interval := gap.interval:
        ends = f"{interval.low:+6.2f} to {interval.high:+.2f}"
        rows.append(("95% interval", f"{ends} for the gap (paired, {describe_draws(interval)})"))
    if gap.part_clips["membership"]:
        both = (
            f"EER {format_percent(gap.shared_eer_a)} on A, {format_percent(gap.shared_eer_b)} on B"
        )
        rows.append(("both scored", f"{pluralize(gap.shared or 0, 'clip')}: {both}"))
    rows += [
        ("A scored", describe_missing_scores(gap.coverage_a)),
        ("B scored", describe_missing_scores(gap.coverage_b)),
    ]
    rows += [
        (
            "" if n else "moved most",
            f"{clip.b}: {clip.score_a:.5g} to {clip.score_b:.5g} ({clip.audio})",
        )
        for n, clip in enumerate(gap.moved[:_MAX_MOVED])
    ]
    yield from format_table(rows)


def _format_shares(shares: Sequence[AudioShare]) -> str:
    largest = sorted(shares, key=lambda share: -abs(share.points))
    return truncated_list([f"{share.name} {share.points:+.2f}" for share in largest], _MAX_SHARES)
