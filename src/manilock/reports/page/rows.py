"""The data behind the page's table of clips, in the form that page.js reads.

A column stores each distinct value once, in sorted order, and each row as an index into those. The
script can then sort by any column without comparing text.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
from markupsafe import Markup

from manilock.model.private_values import redact_column
from manilock.reports.clip_lines import KINDS, change_kind, clip_row
from manilock.reports.clip_table import field_values
from manilock.reports.outline import value_sanitizer
from manilock.results.diff import ClipDiff, Comparison
from manilock.text import natural_order

MAX_ROWS = 250_000
# Stands for the clip's id in its path. Text that has been made safe to share has no tab.
_ID = "\t"

#: Each field's value in A and in B, for each clip that differs.
SideFields = Mapping[str, tuple[pa.ChunkedArray, pa.ChunkedArray]]


class _Column(NamedTuple):
    values: list[str]
    #: Null if there is only one value.
    rows: list[int] | None


def rows_as_json(
    result: Comparison,
    table: pa.Table,
    fields: SideFields,
    drawn: Sequence[ClipDiff],
    command: str | None,
) -> Markup:
    """Return the most serious rows. `drawn` are the examples' clips, in the page's order."""
    sanitize, rank = value_sanitizer(result), {kind: index for index, kind in enumerate(KINDS)}
    ranks = [rank[change_kind(clip)] for clip in result.clips]
    order = sorted(range(len(ranks)), key=ranks.__getitem__)[:MAX_ROWS]
    kept = pa.array(order, pa.int64())
    clips, table = [result.clips[row] for row in order], table.take(kept)

    def column(
        texts: Iterable[str | None], key: Callable[[str], Any] | None = natural_order
    ) -> _Column:
        return _encode(texts, sanitize, key)

    kinds, names, details = zip(*map(clip_row, clips), strict=True)
    ids = [clip.b or clip.a or "" for clip in clips]
    grouped = dict.fromkeys([*(group.field for group in result.breakdown), "speaker"])
    shown = {
        "change": column(kinds, rank.get),
        "clip": column(names),
        **{field: column(field_values(table, field)) for field in grouped},
        "causes": column(", ".join(clip.causes) for clip in clips),
        "detail": column(details),
    }
    numbers = {(clip.pin, clip.a, clip.b): str(n) for n, clip in enumerate(drawn, 1)}
    hidden = {
        "id": column((id * (id != name) for id, name in zip(ids, names, strict=True)), None),
        "renamed": column(((clip.b and clip.a != clip.b and clip.a) or "" for clip in clips), None),
        "fields": column(("yes" * bool(clip.fields) for clip in clips), None),
        "example": column((numbers.get((clip.pin, clip.a, clip.b)) for clip in clips), None),
    }
    sides = []
    for name, pair in fields.items():
        a, b = (_side_column(name, side.take(kept).to_pylist(), ids, sanitize) for side in pair)
        sides.append((sanitize(name), a, None if a == b else b))
    if "score_a" in table.column_names:
        old, new = (table[name].to_pylist() for name in ("score_a", "score_b"))
        shown["moved"] = column(map(_score_change, old, new), _by_size)
        scores = (["" if s is None else f"{s:.5g}" for s in side] for side in (old, new))
        hidden["scoreA"], hidden["scoreB"] = (column(side, None) for side in scores)
    data: dict[str, Any] = {"shown": shown, "hidden": hidden, "sides": sides}
    data |= {"command": command, "total": len(clips)}
    # With every "<" escaped, no value can close the script element around this JSON.
    return Markup(msgspec.json.encode(data).decode().replace("<", "\\u003c"))


def _encode(
    texts: Iterable[str | None], clean: Callable[[str], str], key: Callable[[str], Any] | None
) -> _Column:
    """Return a column. Its values are sorted by `key`, if there is one."""
    cells = [text or "" for text in texts]
    distinct = list(dict.fromkeys(cells))
    if key:
        distinct.sort(key=key)
    codes = {text: code for code, text in enumerate(distinct)}
    return _Column(
        list(map(clean, distinct)), [codes[text] for text in cells] if len(codes) > 1 else None
    )


def _side_column(
    name: str, texts: list[str | None], ids: Sequence[str], sanitize: Callable[[str], str]
) -> _Column:
    if name == "path":
        paths = (
            path and sanitize(path).replace(id, _ID) for path, id in zip(texts, ids, strict=True)
        )
        return _encode(paths, str, None)
    values, rows = _encode(texts, sanitize, None)
    # A protocol that is compared without being pinned still holds its secrets.
    redacted = redact_column(name, values)
    return _Column([redacted.get(value, value) for value in values], rows)


def _score_change(old: float | None, new: float | None) -> str:
    if old is None or new is None:
        return ""
    return "0" if old == new else f"{new - old:+.3g}"


def _by_size(change: str) -> float:
    return abs(float(change)) if change else -1
