"""A table whose cells come already divided, as from JSON, Parquet or a workbook."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from manilock.errors import InputError
from manilock.model.paths import media_type, nfc
from manilock.tables.cells import Cells, Lines, Rows
from manilock.tables.header import field_name
from manilock.tables.text_table import TextTable, no_rows_error

Record = dict[str, Any]

#: The header that toolkits' readers give to a clip's id.
UTTERANCE_ID = "utterance_id"


class RecordTable(TextTable, frozen=True):
    """Its `lines` are the numbers of its records, where those are not lines of text."""

    #: What messages call a row.
    row_word: str = "row"

    def error(self, index: int, problem: str) -> InputError:
        place = f", {self.row_word} {self.lines[index]}" if self.lines[index] else ""
        return InputError(f"{self.origin}{place}: {problem}")

    def text(self, index: int) -> str:
        return ",".join(self.cells[index]).rstrip(",")

    def whole_lines(self) -> Cells[str]:
        return self.cells.column(0)


def table_of_rows(rows: Sequence[Sequence[Any]], origin: str) -> RecordTable:
    """Return rows of any values as a table, which may have a title and a header among them."""
    cells = {number: list(map(to_text, row)) for number, row in enumerate(rows, 1)}
    kept = {n: row for n, row in cells.items() if any(row) and not row[0].startswith("# ")}
    if not kept:
        raise no_rows_error(origin)
    width = max(map(len, kept.values()))
    padded = [row + [""] * (width - len(row)) for row in kept.values()]
    return RecordTable(origin, Rows.of(padded), list(kept), ",", Lines(""))


def table_of_records(
    records: Sequence[Record], origin: str, lines: Sequence[int] = ()
) -> RecordTable:
    """Return objects as a table, with a column for each key that any of them has."""
    keys = dict.fromkeys(key for keys in dict.fromkeys(map(tuple, records)) for key in keys)
    columns: dict[str, pa.Array] = {}
    for key in keys:
        columns |= _text_columns(key, [record.get(key) for record in records], keys)
    return table_of_columns(columns, origin, lines)


def _text_columns(key: str, values: list[Any], taken: Mapping[str, None]) -> dict[str, pa.Array]:
    """Return a key's values as text. Objects give a column for each of their own keys."""
    kinds = set(map(type, values))
    if kinds <= {str, type(None)}:
        return {key: pa.array(values, pa.string())}
    if dict not in kinds:
        return {key: pa.array(map(to_text, values), pa.string())}
    # SpeechBrain gives a file as a path, or as an object with the path and its bounds.
    is_file = any(media_type(str(v.get("file"))) for v in values if isinstance(v, dict))
    objects = [v if isinstance(v, dict) else {"file" if is_file else "": v} for v in values]
    columns = {}
    for inner in dict.fromkeys(inner for value in objects for inner in value):
        name = inner if is_file and inner not in taken else f"{key}.{inner}".rstrip(".")
        columns[name] = pa.array((to_text(value.get(inner)) for value in objects), pa.string())
    if is_file and "start" in columns and "stop" not in taken:
        columns.setdefault("stop", columns["start"])
    elif is_file and "stop" in columns and "start" not in taken:
        columns.setdefault("start", pa.nulls(len(values), pa.string()))
    return columns


def table_of_columns(
    columns: Mapping[str, pa.Array], origin: str, lines: Sequence[int] = ()
) -> RecordTable:
    """Return columns of text as a table whose first row is their names.

    `lines` are the rows' lines, if the file is text with a row on each.
    """
    if not columns or not (size := len(next(iter(columns.values())))):
        raise no_rows_error(origin)
    files = [name for name, values in columns.items() if media_type(values[0].as_py() or "")]
    # Each toolkit has its own word for the file, and some let the user choose it.
    renamed = {files[0]: "file"} if len(files) == 1 and not field_name(files[0]) else {}
    renamed = {} if "file" in columns else renamed
    arrays = [
        _normalized(pa.concat_arrays([pa.array([renamed.get(name, name)]), values.fill_null("")]))
        for name, values in columns.items()
    ]
    cells = Rows.of_table(pa.table(arrays, list(columns)))
    numbers = [0, *lines] if lines else range(size + 1)
    return RecordTable(origin, cells, numbers, ",", Lines(""), "line" if lines else "row")


def _normalized(texts: pa.Array) -> pa.Array:
    is_ascii = pc.all(pc.string_is_ascii(texts)).as_py()
    return pc.utf8_trim_whitespace(texts if is_ascii else Cells[str](texts).map(nfc).array)


def to_text(value: object) -> str:
    """Return a value as a CSV file would have it."""
    if value is None or isinstance(value, str):
        return nfc(value or "").strip()
    if isinstance(value, float) and value.is_integer():  # A workbook has no integers.
        return str(int(value))
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
