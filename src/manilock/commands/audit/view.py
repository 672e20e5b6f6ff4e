"""The terminal view of an audit, which fits one screen whatever the size of the corpus."""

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
_MAX_ROWS, _MAX_NAMES_LENGTH = 3, 44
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
    """Yield the lines: the findings, or with `--publish` a count of them and then the gates."""
    if not result.policy:
        yield from _format_findings(result)
        return
    # The gates take the screen, so the findings get one line.
    kinds = Counter[str](finding.kind for finding in result.findings)
    invalid = any(finding.severity == "invalid" for finding in result.findings)
    summary = f"{format_counts(kinds, 4)}. Run without --publish to see them." if kinds else "none."
    yield heading("Findings:", summary, "red" if invalid else "yellow" if kinds else "green")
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


def _format_findings(result: Audit) -> Iterator[str]:
    clips = pluralize(sum(pin.clips for pin in result.pins), "clip")
    names = join_with_and([pin.name for pin in result.pins], 3)
    names = names if len(names) <= _MAX_NAMES_LENGTH else pluralize(len(result.pins), "set")
    if any(finding.severity == "invalid" for finding in result.findings):
        yield heading("Invalid:", f"{names} ({clips})", "red")
    elif not result.leak_free:
        yield heading("Incomplete:", f"{names} ({clips}): leaks are not ruled out", "yellow")
    else:
        yield heading("OK", f"{names} ({clips}): no finding makes it invalid", "green")

    sections = _group_into_sections(result.findings)
    kinds = [rows for section in sections.values() for rows in section.values()]
    # Room goes to a line for each kind, then to notes, further rows, and last to examples.
    room = _HEIGHT - 2 - len(sections) - len(kinds)
    notes = [line for note in result.notes for line in wrap(escape_controls(note), _WIDTH)]
    notes = (
        notes if len(notes) <= room else [f"{pluralize(len(result.notes), 'note')}: see --json."]
    )
    room -= len(notes)

    def extra_lines(rows_per_kind: int) -> int:
        return sum(len(row.lines) for rows in kinds for row in rows[:rows_per_kind]) - len(kinds)

    rows_per_kind = max(
        (
            rows_per_kind
            for rows_per_kind in range(1, _MAX_ROWS + 1)
            if extra_lines(rows_per_kind) <= room
        ),
        default=0,
    )
    room -= extra_lines(rows_per_kind) if rows_per_kind else room
    for severity, section in sections.items():
        title, colour = _SECTIONS[severity]
        yield style(title, fg=colour, bold=True)
        for kind, rows in section.items():
            visible = rows[: rows_per_kind or 1]
            for row in visible:
                first, *others = row.lines if rows_per_kind else [row.text]
                more = f" (+{len(rows) - len(visible):,})" if len(rows) > len(visible) else ""
                yield _format_line(kind + more if row is rows[0] else "", first)
                yield from (_format_line("", line) for line in others)
                if row.example and room > 0:
                    room -= 1
                    yield style(_format_line("", row.example), dim=True)
    yield from notes
    if result.findings:
        yield style("Add --json for every finding in full, with its clips.", dim=True)


def _group_into_sections(findings: Sequence[AuditFinding]) -> dict[str, dict[str, list[_Row]]]:
    # A leak or a conflict is a duplicate too, which need not be said twice.
    already_reported = {
        finding.clips[0] for finding in findings if finding.kind in ("leak", "label-conflict")
    }
    groups: dict[tuple[object, ...], list[AuditFinding]] = {}
    for index, finding in enumerate(findings):
        if finding.kind != "duplicate" or finding.clips[0] not in already_reported:
            key = (finding.severity, finding.kind, finding.parts if finding.clips else index)
            groups.setdefault(key, []).append(finding)
    sections: dict[str, dict[str, list[_Row]]] = {}
    for group in groups.values():
        first = group[0]
        sections.setdefault(first.severity, {}).setdefault(first.kind, []).append(
            _summarize_group(group)
        )
    return sections


def _summarize_group(group: Sequence[AuditFinding]) -> _Row:
    first = group[0]
    if not first.clips:
        has_ids = first.basis == "measured" and first.ids
        return _Row(first.summary, truncated_list(first.ids) if has_ids else "")
    where = join_with_and(first.parts, 3)
    if first.kind == "related":
        text = f"{pluralize(len(group), 'pair')} in {where}: alike, but not shown to be copies"
        return _Row(text, " ~ ".join(first.ids))
    matches = Counter(finding.by for finding in group)
    evidence = ", ".join(f"{number:,} by {by}" for by, number in matches.most_common())
    prepositions = {
        "leak": "in",
        "duplicate": "repeated in",
        "label-conflict": "under two labels in",
    }
    text = f"{pluralize(len(group), 'recording')} {prepositions[first.kind]} {where}"
    text += f" ({evidence if len(matches) > 1 else MATCH_PHRASES[first.by]})"
    field = "label" if first.kind == "label-conflict" else "split"
    examples = [
        f"{clip.id} ({_describe_clip(clip, field, len(first.pins) > 1)})"
        for clip in _contrasting_clips(first.clips, field)
    ]
    rest = f" and {len(first.clips) - 2:,} more" if len(first.clips) > 2 else ""
    return _Row(text, " = ".join(examples) + rest)


def _contrasting_clips(clips: Sequence[AuditedClip], field: str) -> list[AuditedClip]:
    """Return two clips that show the finding: they differ in `field`, or else in their pin."""
    first, *others = clips
    second = max(
        others,
        key=lambda clip: (getattr(clip, field) != getattr(first, field), clip.pin != first.pin),
    )
    return [first, second]


def _describe_clip(clip: AuditedClip, field: str, with_pin: bool) -> str:
    return (
        " ".join(filter(None, [clip.pin if with_pin else None, getattr(clip, field)])) or clip.pin
    )


def _format_line(kind: str, text: str) -> str:
    text = escape_controls(text)
    text = text if len(text) <= _TEXT_WIDTH else text[: _TEXT_WIDTH - 3] + "..."
    return f"  {kind:{_KIND_WIDTH}}  {text}"
