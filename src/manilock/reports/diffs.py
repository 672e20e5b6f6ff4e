"""The terminal view of a diff: the finding first, and one screen at any size."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from click import style

from manilock.errors import count, some
from manilock.model.differences import ClipDiff, Diff
from manilock.reports.text import heading, remarks, safe, table

_MOST_FINDINGS, _MOST_EXAMPLES, _MOST_OF_A_KIND = 9, 8, 3
_KINDS = (
    *("replaced", "misplaced", "altered", "unknown"),
    *("fields", "removed", "added", "renamed", "repacked"),
)


def compared(diff: Diff) -> Iterator[str]:
    sides = " and ".join(f"{side.name} ({count(side.clips, 'clip')})" for side in (diff.a, diff.b))
    if diff.same:
        yield heading("Same", f"{sides}: no clip differs. {what_was_compared(diff)}.", "green")
    elif diff.status == "not established":
        yield heading("Not established", f"{sides}. {what_was_compared(diff)} only.", "yellow")
    else:
        yield heading("Different", sides, "red")
    for finding in diff.findings[:_MOST_FINDINGS]:
        yield f"  {style(safe(finding.text), bold=True)}."
    if len(diff.findings) > _MOST_FINDINGS:
        yield f"  And {count(len(diff.findings) - _MOST_FINDINGS, 'more finding')}."
    yield from (f"  {safe(text)}" for text in diff.unchecked)
    if diff.counts.unchanged and diff.status == "different" and (diff.clips or not diff.findings):
        rest = count(diff.counts.unchanged, "other clip" if diff.clips else "clip")
        yield f"  {rest} {'is' if diff.counts.unchanged == 1 else 'are'} unchanged."
    yield from (f"  {style('Transform:', bold=True)} {safe(text)}." for text in diff.transform)
    for change in ("changed", "added", "removed"):
        if paths := [in_pin(f.pin, f.path) for f in diff.files if f.change == change]:
            yield f"  Other files {change}: {safe(some(paths))}."
    yield from remarks((), diff.warnings)

    if examples := _examples(diff.clips):
        rest = f" (--json lists all {len(diff.clips):,})" if len(diff.clips) > len(examples) else ""
        yield ""
        yield style(f"{'Examples' if rest else 'Clips'}{rest}", dim=True)
        yield from table(map(clip_row, examples))
    yield from remarks(diff.notes)


def what_was_compared(diff: Diff) -> str:
    *first, last = [re.sub(r"^label(?=$| \()", "labels", w) for w in diff.compared] or ["nothing"]
    return f"Compared {', '.join(first)}{' and ' * bool(first)}{last}"


def clip_row(clip: ClipDiff) -> tuple[str, str, str]:
    """Return what happened, to which clip, and the particulars."""
    name = f"{clip.a} -> {clip.b}" if clip.a and clip.b and clip.a != clip.b else clip.a or clip.b
    details = [f"holds {clip.holds}" if clip.holds else "", clip.detail]
    for field, (old, new) in (clip.values or {}).items():
        details.append(f"{field} {(old or 'none')[:40]} to {(new or 'none')[:40]}")
    return kind_of(clip), in_pin(clip.pin, name or ""), "; ".join(filter(None, details))


def kind_of(clip: ClipDiff) -> str:
    if not clip.a or not clip.b:
        return "removed" if clip.a else "added"
    if clip.audio not in (None, "identical"):
        return str(clip.audio)
    return "renamed" if clip.a != clip.b else "fields"


def _examples(clips: tuple[ClipDiff, ...]) -> list[ClipDiff]:
    """Choose some of each kind, the gravest kind first, and unlike ones before like ones."""
    by_kind: dict[str, dict[tuple[str, ...], list[ClipDiff]]] = {kind: {} for kind in _KINDS}
    for clip in clips:
        alike = by_kind[kind_of(clip)].setdefault(clip.causes, [])
        if len(alike) < _MOST_EXAMPLES:
            alike.append(clip)
    most = _MOST_EXAMPLES if len(clips) <= _MOST_EXAMPLES else _MOST_OF_A_KIND
    chosen = in_turn(in_turn(groups.values())[:most] for groups in by_kind.values())
    return sorted(chosen[:_MOST_EXAMPLES], key=lambda clip: _KINDS.index(kind_of(clip)))


def in_turn(groups: Iterable[list[ClipDiff]]) -> list[ClipDiff]:
    return [clip for turn in zip_longest(*groups) for clip in turn if clip]


def in_pin(pin: str | None, name: str) -> str:
    return f"{pin}: {name}" if pin else name
