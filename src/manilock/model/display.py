"""How a returned value is shown: on one line at a prompt, and as a table in a notebook."""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import islice
from typing import Any, ClassVar

import msgspec

from manilock.text import escape_controls

#: How many rows of a list a notebook shows.
MAX_ROWS = 20
_MAX_LINE, _MAX_WORD, _MAX_CELL, _MAX_COLUMNS, _MAX_DEPTH = 160, 40, 300, 8, 3
#: These are shown even where the line is full, since they qualify the rest.
_CAVEATS = ("problems", "unscored", "unchecked", "warnings")
_HASH = re.compile(r"(?:\w+-sha256:)?([0-9a-f]{12})[0-9a-f]{52}")


class Displayed(msgspec.Struct, frozen=True):
    """A value whose `repr` stays short however much it holds."""

    #: The fields to show first.
    _leading_fields: ClassVar[tuple[str, ...]] = ()

    def __repr__(self) -> str:
        return _one_line(self)

    def _repr_html_(self) -> str:
        return self._as_html(0)

    def _as_html(self, depth: int) -> str:
        return _struct_html(self, depth)


def html_table(header: Sequence[str], rows: Iterable[Iterable[object]], total: int) -> str:
    """Return the first rows of a table that has `total` of them. Every value stays text."""
    lines = [[_cell("td", value) for value in row] for row in islice(rows, MAX_ROWS)]
    if total > len(lines):
        lines.append([f'<td colspan="{len(header)}">and {total - len(lines):,} more</td>'])
    return _table([[_cell("th", name) for name in header], *lines] if any(header) else lines)


def _cell(tag: str, value: object, depth: int = _MAX_DEPTH) -> str:
    return f'<{tag} style="text-align: left">{_html(value, depth)}</{tag}>'


def _table(rows: Iterable[list[str]]) -> str:
    # The classes keep a notebook from typesetting what stands between two dollar signs.
    body = "".join(f"<tr>{''.join(row)}</tr>" for row in rows)
    return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'


def _stated_fields(value: msgspec.Struct) -> dict[str, object]:
    names = [*getattr(value, "_leading_fields", ()), *value.__struct_fields__]
    fields = {name: getattr(value, name) for name in names}
    return {name: field for name, field in fields.items() if field not in (None, "", (), {})}


def _one_line(value: msgspec.Struct) -> str:
    fields, shown, length = _stated_fields(value), [], len(type(value).__name__)
    for name, field in fields.items():
        length += len(word := f"{name}={_brief(field)}") + 2
        if length <= _MAX_LINE or (name in _CAVEATS and field):
            shown.append(word)
    return f"{type(value).__name__}({', '.join(shown + ['...'] * (len(shown) < len(fields)))})"


def _brief(value: object) -> str:
    if isinstance(value, msgspec.Struct):
        return f"<{type(value).__name__}>"
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, str):
        return repr(_shorten(value, _MAX_WORD))
    if isinstance(value, tuple | list | dict):
        text = repr(value) if len(value) <= 3 else ""
        return text if 0 < len(text) <= _MAX_WORD else f"<{len(value):,}>"
    return repr(value)


def _shorten(text: str, limit: int) -> str:
    text = f"{digest[1]}..." if (digest := _HASH.fullmatch(text)) else text
    return text if len(text) <= limit else text[: limit - 3] + "..."


def _html(value: object, depth: int) -> str:
    """Return a value as a table or, at the greatest depth, as text."""
    if depth < _MAX_DEPTH:
        match value:
            case Displayed():
                return value._as_html(depth)
            case msgspec.Struct():
                return _struct_html(value, depth)
            case [msgspec.Struct(), *_]:
                return _list_html(value)
            case [str() as first, *_] if len(first) > _MAX_WORD:
                return html_table([""], zip(value), len(value))
    return escape(escape_controls(_shorten(", ".join(_words(value)), _MAX_CELL)))


def _struct_html(value: msgspec.Struct, depth: int) -> str:
    fields = _stated_fields(value)
    is_flat = not any(isinstance(field, tuple | msgspec.Struct) for field in fields.values())
    if depth and is_flat and 0 < len(fields) <= _MAX_COLUMNS:
        return _list_html([value])
    return _table([_cell("th", name), _cell("td", fields[name], depth + 1)] for name in fields)


def _list_html(values: Sequence[Any]) -> str:
    items = [_stated_fields(item) for item in values[:MAX_ROWS]]
    names = list(dict.fromkeys(name for item in items for name in item))
    names = names[:_MAX_COLUMNS] + [name for name in names[_MAX_COLUMNS:] if name in _CAVEATS]
    return html_table(names, (map(item.get, names) for item in items), len(values))


def _words(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = [f"{key}: {_brief(item)}" for key, item in islice(value.items(), _MAX_CELL)]
    for item in value[:_MAX_CELL] if isinstance(value, tuple | list) else [value]:
        if isinstance(item, msgspec.Struct):
            yield _one_line(item)
        elif item is not None:
            yield _brief(item) if isinstance(item, float) else str(item)
