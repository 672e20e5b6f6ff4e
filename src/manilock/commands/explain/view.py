"""The terminal view of `explain`."""

from collections.abc import Iterator, Sequence

from click import style

from manilock.commands.explain.details import detail_rows, listed_groups
from manilock.commands.shared.terminal import format_notes, format_table, more_line
from manilock.results.explain import ClaimedFigure, Explanation
from manilock.text import escape_controls

_MAX_GROUPS = 12


def format_explanation(result: Explanation, written_files: Sequence[str] = ()) -> Iterator[str]:
    """Yield the lines that `explain` prints."""
    colour = {"same": "green", "undecided": "yellow"}.get(result.verdict or "")
    yield style(escape_controls(result.headline), fg=colour, bold=True)
    verdict = [("verdict", result.verdict or "")]
    yield from format_table(
        [*verdict, *detail_rows(result), *(("wrote", f) for f in written_files)]
    )
    if result.claimed and not result.claimed.rules:
        yield from _format_groups(result.claimed)
    if result.notes or result.warnings:
        yield ""
        yield from format_notes(result.notes, result.warnings)


def _format_groups(claimed: ClaimedFigure) -> Iterator[str]:
    groups = listed_groups(claimed, _MAX_GROUPS)
    rows = [
        (
            f"{group.field} {group.value}",
            f"{group.clips:>7,}",
            f"{group.low:6.2f} to {group.high:6.2f}",
            "within reach" if group.reaches else "out of reach",
        )
        for group in groups
    ]
    yield ""
    yield from format_table(
        [("If only these differ", "  clips", "reachable EER", claimed.value), *rows]
    )
    yield from more_line(len(claimed.groups), len(groups))
