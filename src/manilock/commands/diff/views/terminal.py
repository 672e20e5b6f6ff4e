"""The terminal view of a diff, which starts with the findings and always fits one screen."""

from collections.abc import Iterator

from click import style

from manilock.commands.shared.terminal import format_notes, format_table, heading
from manilock.reports.clip_lines import clip_row, describe_compared, with_pin_name
from manilock.reports.examples import pick_examples
from manilock.results.diff import Diff
from manilock.text import escape_controls, pluralize, truncated_list

_MAX_CONVERSIONS, _MAX_FINDINGS, _MAX_EXAMPLES, _MAX_PER_KIND = 3, 9, 8, 3


def format_diff(diff: Diff) -> Iterator[str]:
    """Yield the lines: the verdict, conversions, findings, a few example clips, and notes."""
    sides = " and ".join(
        f"{side.name} ({pluralize(side.clips, 'clip')})" for side in (diff.a, diff.b)
    )
    if diff.same:
        yield heading("Same", f"{sides}: no clip differs. {describe_compared(diff)}.", "green")
    elif diff.status == "not established":
        yield heading("Not established", f"{sides}. {describe_compared(diff)} only.", "yellow")
    else:
        yield heading("Different", sides, "red")
    for lines, limit, noun in (
        (diff.conversions, _MAX_CONVERSIONS, "more conversion"),
        (
            diff.findings,
            _MAX_FINDINGS - min(len(diff.conversions), _MAX_CONVERSIONS),
            "more finding",
        ),
    ):
        yield from (f"  {style(escape_controls(line.text), bold=True)}." for line in lines[:limit])
        if len(lines) > limit:
            yield f"  And {pluralize(len(lines) - limit, noun)}."
    yield from (f"  {escape_controls(text)}" for text in diff.unchecked)
    if diff.counts.unchanged and diff.status == "different" and (diff.clips or not diff.findings):
        rest = pluralize(diff.counts.unchanged, "other clip" if diff.clips else "clip")
        yield f"  {rest} {'is' if diff.counts.unchanged == 1 else 'are'} unchanged."
    yield from (
        f"  {style('Transform:', bold=True)} {escape_controls(text)}." for text in diff.transform
    )
    for change in ("changed", "added", "removed"):
        if paths := [
            with_pin_name(file.pin, file.path) for file in diff.files if file.change == change
        ]:
            yield f"  Other files {change}: {escape_controls(truncated_list(paths))}."
    yield from format_notes((), diff.warnings)

    if examples := pick_examples(diff.clips, _MAX_EXAMPLES, per_kind=_MAX_PER_KIND):
        rest = f" (--json lists all {len(diff.clips):,})" if len(diff.clips) > len(examples) else ""
        yield ""
        yield style(f"{'Examples' if rest else 'Clips'}{rest}", dim=True)
        yield from format_table(map(clip_row, examples))
    yield from format_notes(diff.notes)
