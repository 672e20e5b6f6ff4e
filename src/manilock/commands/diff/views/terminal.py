"""The terminal view of a diff: the finding first, and one screen at any size."""

from collections.abc import Iterator

from click import style

from manilock.commands.shared.terminal import format_notes, format_table, heading
from manilock.reports.clip_lines import change_kind, clip_row, what_was_compared, with_pin_name
from manilock.reports.examples import interleave
from manilock.results.diff import ClipDiff, Diff
from manilock.text import escape_controls, pluralize, truncated_list

_MAX_FINDINGS, _MAX_EXAMPLES, _MAX_OF_A_KIND = 9, 8, 3
_KINDS = (
    *("replaced", "misplaced", "altered", "unknown"),
    *("fields", "removed", "added", "renamed", "repacked"),
)


def format_diff(diff: Diff) -> Iterator[str]:
    sides = " and ".join(
        f"{side.name} ({pluralize(side.clips, 'clip')})" for side in (diff.a, diff.b)
    )
    if diff.same:
        yield heading("Same", f"{sides}: no clip differs. {what_was_compared(diff)}.", "green")
    elif diff.status == "not established":
        yield heading("Not established", f"{sides}. {what_was_compared(diff)} only.", "yellow")
    else:
        yield heading("Different", sides, "red")
    for finding in diff.findings[:_MAX_FINDINGS]:
        yield f"  {style(escape_controls(finding.text), bold=True)}."
    if len(diff.findings) > _MAX_FINDINGS:
        yield f"  And {pluralize(len(diff.findings) - _MAX_FINDINGS, 'more finding')}."
    yield from (f"  {escape_controls(text)}" for text in diff.unchecked)
    if diff.counts.unchanged and diff.status == "different" and (diff.clips or not diff.findings):
        rest = pluralize(diff.counts.unchanged, "other clip" if diff.clips else "clip")
        yield f"  {rest} {'is' if diff.counts.unchanged == 1 else 'are'} unchanged."
    yield from (
        f"  {style('Transform:', bold=True)} {escape_controls(text)}." for text in diff.transform
    )
    for change in ("changed", "added", "removed"):
        if paths := [with_pin_name(f.pin, f.path) for f in diff.files if f.change == change]:
            yield f"  Other files {change}: {escape_controls(truncated_list(paths))}."
    yield from format_notes((), diff.warnings)

    if examples := _examples(diff.clips):
        rest = f" (--json lists all {len(diff.clips):,})" if len(diff.clips) > len(examples) else ""
        yield ""
        yield style(f"{'Examples' if rest else 'Clips'}{rest}", dim=True)
        yield from format_table(map(clip_row, examples))
    yield from format_notes(diff.notes)


def _examples(clips: tuple[ClipDiff, ...]) -> list[ClipDiff]:
    """Choose some of each kind, the gravest kind first, and unlike ones before like ones."""
    by_kind: dict[str, dict[tuple[str, ...], list[ClipDiff]]] = {kind: {} for kind in _KINDS}
    for clip in clips:
        alike = by_kind[change_kind(clip)].setdefault(clip.causes, [])
        if len(alike) < _MAX_EXAMPLES:
            alike.append(clip)
    most = _MAX_EXAMPLES if len(clips) <= _MAX_EXAMPLES else _MAX_OF_A_KIND
    chosen = interleave(interleave(groups.values())[:most] for groups in by_kind.values())
    return sorted(chosen[:_MAX_EXAMPLES], key=lambda clip: _KINDS.index(change_kind(clip)))
