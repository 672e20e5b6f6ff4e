"""An audit in the terminal: one screen, whatever the size of the corpus."""

from collections import Counter
from collections.abc import Iterator, Sequence
from textwrap import wrap
from typing import NamedTuple

from click import style

from manilock.commands.audit.duplicates import MATCH_PHRASES
from manilock.commands.gates.view import format_gates
from manilock.commands.shared.terminal import format_counts, heading
from manilock.results.audit import Audit, AuditedClip, AuditFinding
from manilock.results.gates import Gates
from manilock.text import escape_controls, join_with_and, pluralize, truncated_list

_HEIGHT, _WIDTH, _KIND_WIDTH = 23, 100, 20
_TEXT_WIDTH = _WIDTH - _KIND_WIDTH - 4
_MAX_ROWS, _LONGEST_NAMES = 3, 44
_SECTIONS = {
    "invalid": ("Makes an evaluation invalid", "red"),
    "warning": ("Worth a look", "yellow"),
    "note": ("Shared ancestry, not a measured overlap", "cyan"),
}


class _Row(NamedTuple):
    text: str
    example: str = ""

    @property
    def lines(self) -> list[str]:
        return wrap(escape_controls(self.text), _TEXT_WIDTH, max_lines=2, placeholder=" ...")


def format_audit(result: Audit) -> Iterator[str]:
    if not result.policy:
        yield from _findings_shown(result)
        return
    # The gates take the screen, so the findings get one line.
    kinds = Counter[str](finding.kind for finding in result.findings)
    invalid = any(finding.severity == "invalid" for finding in result.findings)
    found = f"{format_counts(kinds, 4)}. Run without --publish to see them." if kinds else "none."
    yield heading("Findings:", found, "red" if invalid else "yellow" if kinds else "green")
    yield from format_gates(
        Gates(
            ok=all(gate.status != "fail" for gate in result.gates),
            pins=result.gated,
            policy=result.policy,
            policy_sha256=result.policy_sha256,
            gates=result.gates,
            notes=result.notes,
        )
    )


def _findings_shown(result: Audit) -> Iterator[str]:
    clips = pluralize(sum(pin.clips for pin in result.pins), "clip")
    names = join_with_and([pin.name for pin in result.pins], 3)
    names = names if len(names) <= _LONGEST_NAMES else pluralize(len(result.pins), "set")
    if any(finding.severity == "invalid" for finding in result.findings):
        yield heading("Invalid:", f"{names} ({clips})", "red")
    elif not result.leak_free:
        yield heading("Incomplete:", f"{names} ({clips}): leaks are not ruled out", "yellow")
    else:
        yield heading("OK", f"{names} ({clips}): no finding makes it invalid", "green")

    sections = _sections(result.findings)
    kinds = [rows for section in sections.values() for rows in section.values()]
    # Room goes to a line for each kind, then to notes, further rows, and last to examples.
    room = _HEIGHT - 2 - len(sections) - len(kinds)
    notes = [line for note in result.notes for line in wrap(escape_controls(note), _WIDTH)]
    notes = (
        notes if len(notes) <= room else [f"{pluralize(len(result.notes), 'note')}: see --json."]
    )
    room -= len(notes)

    def further(most: int) -> int:
        return sum(len(row.lines) for rows in kinds for row in rows[:most]) - len(kinds)

    most = max((most for most in range(1, _MAX_ROWS + 1) if further(most) <= room), default=0)
    room -= further(most) if most else room
    for severity, section in sections.items():
        title, colour = _SECTIONS[severity]
        yield style(title, fg=colour, bold=True)
        for kind, rows in section.items():
            shown = rows[: most or 1]
            for row in shown:
                first, *others = row.lines if most else [row.text]
                more = f" (+{len(rows) - len(shown):,})" if len(rows) > len(shown) else ""
                yield _line(kind + more if row is rows[0] else "", first)
                yield from (_line("", line) for line in others)
                if row.example and room > 0:
                    room -= 1
                    yield style(_line("", row.example), dim=True)
    yield from notes
    if result.findings:
        yield style("Add --json for every finding in full, with its clips.", dim=True)


def _sections(findings: Sequence[AuditFinding]) -> dict[str, dict[str, list[_Row]]]:
    # A leak or a conflict is a duplicate too, which need not be said twice.
    graver = {f.clips[0] for f in findings if f.kind in ("leak", "label-conflict")}
    alike: dict[tuple[object, ...], list[AuditFinding]] = {}
    for index, finding in enumerate(findings):
        if finding.kind != "duplicate" or finding.clips[0] not in graver:
            key = (finding.severity, finding.kind, finding.parts if finding.clips else index)
            alike.setdefault(key, []).append(finding)
    sections: dict[str, dict[str, list[_Row]]] = {}
    for group in alike.values():
        first = group[0]
        sections.setdefault(first.severity, {}).setdefault(first.kind, []).append(_row(group))
    return sections


def _row(group: Sequence[AuditFinding]) -> _Row:
    first = group[0]
    if not first.clips:
        listed = first.basis == "measured" and first.ids
        return _Row(first.summary, truncated_list(first.ids) if listed else "")
    where = join_with_and(first.parts, 3)
    if first.kind == "related":
        text = f"{pluralize(len(group), 'pair')} in {where}: alike, but not shown to be copies"
        return _Row(text, " ~ ".join(first.ids))
    matches = Counter(finding.by for finding in group)
    how = ", ".join(f"{number:,} by {by}" for by, number in matches.most_common())
    what = {"leak": "in", "duplicate": "repeated in", "label-conflict": "under two labels in"}
    text = f"{pluralize(len(group), 'recording')} {what[first.kind]} {where}"
    text += f" ({how if len(matches) > 1 else MATCH_PHRASES[first.by]})"
    said = "label" if first.kind == "label-conflict" else "split"
    examples = [
        f"{clip.id} ({_told(clip, said, len(first.pins) > 1)})"
        for clip in _unlike(first.clips, said)
    ]
    rest = f" and {len(first.clips) - 2:,} more" if len(first.clips) > 2 else ""
    return _Row(text, " = ".join(examples) + rest)


def _unlike(clips: Sequence[AuditedClip], field: str) -> list[AuditedClip]:
    """Return two clips that show the finding: they differ in `field`, or else in their pin."""
    first, *others = clips
    second = max(
        others,
        key=lambda c: (getattr(c, field) != getattr(first, field), c.pin != first.pin),
    )
    return [first, second]


def _told(clip: AuditedClip, field: str, with_pin: bool) -> str:
    return (
        " ".join(filter(None, [clip.pin if with_pin else None, getattr(clip, field)])) or clip.pin
    )


def _line(kind: str, text: str) -> str:
    text = escape_controls(text)
    text = text if len(text) <= _TEXT_WIDTH else text[: _TEXT_WIDTH - 3] + "..."
    return f"  {kind:{_KIND_WIDTH}}  {text}"
