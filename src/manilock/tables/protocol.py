"""Protocols and id lists: which clips they name, and what they say about each."""

import re
from collections.abc import Sequence

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from manilock.errors import InputError
from manilock.model.labels import normalise_label
from manilock.model.paths import media_type, without_media_extension
from manilock.model.rules import FIELDS, NEWEST_READING, ReadingVersion
from manilock.model.segments import Span
from manilock.tables.cells import Cells
from manilock.tables.clip_ids import segment_ids, stated_ids
from manilock.tables.columns import are_valid_names
from manilock.tables.csv_escape import EXPORT_COLUMNS, unescape_cell
from manilock.tables.header import (
    NAMING,
    column_names,
    field_name,
    find_header,
    has_unknown_header,
    naming_column,
    normalize_header,
    without_title,
)
from manilock.tables.label_columns import add_label
from manilock.tables.layouts import (
    Columns,
    fairseq_columns,
    id_and_path_columns,
    inferred_columns,
    named_columns,
)
from manilock.tables.record_table import RecordTable
from manilock.tables.spans import take_spans
from manilock.tables.table_file import read_table
from manilock.tables.text_table import TextTable
from manilock.text import truncated_list

__all__ = ["ProtocolTable", "field_name", "read_ids", "read_protocol"]

_PHASE = re.compile(r"eval|progress|hidden\w*")


class ProtocolTable(msgspec.Struct, frozen=True):
    """A protocol by columns, with an entry in each for every row."""

    #: The file's name, for messages.
    origin: str
    #: What each row calls its clip: NFC, with "/" for a backslash, otherwise as written.
    names: Cells[str]
    #: Each row's line number in the file.
    lines: Sequence[int]
    #: The other columns. An empty value is None, and so is "-" in a known field or in a file
    #: without a header.
    fields: dict[str, Cells[str | None]]
    #: Whether `export` wrote it, so that its `id` and `sha256` fields are those of a pin.
    is_export: bool = False
    #: Each row's own id, where the protocol gives one beside the file. Segments always have one.
    ids: Cells[str] | None = None
    #: Each row's part of its file, if any row is a segment.
    spans: Sequence[Span] | None = None


def read_protocol(
    data: bytes,
    origin: str,
    columns: Sequence[str] = (),
    reading: ReadingVersion = NEWEST_READING,
    *,
    from_recipe: bool = False,
) -> ProtocolTable:
    """Read a protocol in any known layout.

    `columns` names the columns: "name" names the clip, and "-" skips a column. The user's names
    replace a header, whereas a header wins over those of a recipe.
    """
    if columns and not are_valid_names(columns):
        whose, remedy = ("recipe's ", "the recipe") if from_recipe else ("", "--columns")
        raise InputError(
            f"{origin}: the {whose}columns ({', '.join(columns)}) must include 'name', and "
            f"none but '-' may be empty or repeated. Correct {remedy}."
        )
    rows = read_table(data, origin, reading)
    header = _find_header(rows, required=not columns)
    if columns and not from_recipe:
        table, body = _read_as_named(rows, header, columns)
        return _with_ids_and_spans(table, body) if reading > 2 else table
    if reading > 2 and (listed := fairseq_columns(rows)):
        return _build_table(rows.after(0), listed)
    if header is not None:
        table = _read_below_header(rows, header)
        if reading == 1:
            return table
        if not table.is_export:
            _refuse_row_numbers(table)
            add_label(table.fields, origin)
            _add_phase(table.fields)
        if reading == 2:
            return table
        _add_common_voice_speaker(table.fields)
        return _with_ids_and_spans(table, rows.after(header))
    rows = without_title(rows)
    if reading > 2 and not columns and (listed := id_and_path_columns(rows)):
        return _with_ids_and_spans(_build_table(rows, listed), rows)
    table = _build_table(
        rows, named_columns(rows, columns) if columns else inferred_columns(rows, reading)
    )
    if reading > 1:
        _add_phase(table.fields)
    return table


def _find_header(rows: TextTable, required: bool) -> int | None:
    """Return the header's row. That of JSON or Parquet is known, whatever its words are."""
    if not isinstance(rows, RecordTable) or rows.lines[0]:
        return find_header(rows)
    if required and not any(field_name(cell) in NAMING for cell in rows.cells[0]):
        raise rows.error(
            0,
            f"cannot tell which of {truncated_list(rows.cells[0], 8)} names the clips. Name them "
            "all in that order with --columns, or call that one 'file'.",
        )
    return 0


def _with_ids_and_spans(table: ProtocolTable, rows: TextTable) -> ProtocolTable:
    spans = take_spans(table.names, table.fields, rows)
    if table.is_export:
        ids = Cells[str](table.fields["id"].array.fill_null("")) if spans else None
    else:
        ids = stated_ids(table.fields, rows, bool(spans))
    if spans and not ids:
        ids = segment_ids(table.names, spans)
    return msgspec.structs.replace(table, ids=ids, spans=spans)


def _build_table(rows: TextTable, columns: Columns) -> ProtocolTable:
    names = clip_names(rows, columns.pop("name"))
    fields = {
        field: _field_values(field, cells, dash_is_empty=True) for field, cells in columns.items()
    }
    return ProtocolTable(rows.origin, names, rows.lines, fields)


def _read_as_named(
    rows: TextTable, header: int | None, names: Sequence[str]
) -> tuple[ProtocolTable, TextTable]:
    """Return the table by the user's names for its columns, and its rows below any header."""
    if header is None:
        rows = without_title(rows)
        header = 0 if has_unknown_header(rows, names.index("name")) else None
    is_escaped = header is not None and set(rows.cells[header]).issuperset(EXPORT_COLUMNS)
    body = rows if header is None else _rows_below(rows, header)
    columns = named_columns(body, names)
    for name in list(columns):
        if (field := field_name(name)) in FIELDS and field not in columns:
            columns[field] = columns.pop(name)
    if is_escaped:
        columns = {name: cells.map(unescape_cell) for name, cells in columns.items()}
    table = _build_table(body, columns)
    _add_phase(table.fields)
    return table, body


def _add_phase(fields: dict[str, Cells[str | None]]) -> None:
    """Take the phases of ASVspoof 2021 as splits, since its official figures are for `eval`."""
    for name, values in list(fields.items()):
        if name.lower() in ("subset", "phase") and all(
            _PHASE.fullmatch(v or "") for v in values.distinct
        ):
            fields.setdefault("split", values)


def _add_common_voice_speaker(fields: dict[str, Cells[str | None]]) -> None:
    columns = {normalize_header(name): values for name, values in fields.items()}
    if columns.keys() >= {"clientid", "sentence"}:
        fields.setdefault("speaker", columns["clientid"])


def _refuse_row_numbers(table: ProtocolTable) -> None:
    if not all(map(str.isdecimal, table.names)):
        return
    for field, values in table.fields.items():
        stems = (without_media_extension(value or "").rpartition("/")[2] for value in values)
        if all(media_type(value or "") for value in values) and table.names != list(stems):
            raise InputError(
                f"{table.origin}: cannot tell whether the clips are named by numbers, such as "
                f"{table.names[0]}, or by the column {field!r}. Name the columns with --columns, "
                "or give the clips' column the header 'file'."
            )


def read_ids(data: bytes, origin: str) -> list[str]:
    """Read a list with one id on each line, or the ids of a table with a header."""
    rows = read_table(data, origin)
    if (header := _find_header(rows, required=True)) is None:
        rows = without_title(rows)
        return list(clip_names(rows, rows.whole_lines()))
    table = _read_below_header(rows, header)
    for column, values in table.fields.items():
        if field_name(column) == "id":
            return list(clip_names(rows.after(header), Cells(values.array.fill_null(""))))
    return list(table.names)


def _rows_below(rows: TextTable, index: int) -> TextTable:
    header, body = rows.cells[index], rows.after(index)
    if not body.cells:
        raise rows.error(index, "no rows follow this header. Check that the file is complete.")
    if (repeat := body.cells.find(header)) is not None:
        raise body.error(repeat, "the header is repeated. Remove this line.")
    return body


def _read_below_header(rows: TextTable, index: int) -> ProtocolTable:
    header, body = rows.cells[index], _rows_below(rows, index)
    while not header[-1] and body.cells.filled_widths().max() < len(header):
        header = header[:-1]

    title = rows.text(index) if any(header[1:]) else header[0]
    if field_name(title) in NAMING and not rows.delimiter:
        header, columns = (title,), [body.whole_lines()]
    elif list(map(field_name, header)) in (["name", "label"], ["id", "label"]):
        columns = list(named_columns(body, ["name", "label"]).values())
    else:
        columns = body.columns(len(header))
    naming = naming_column(header, tuple(cells[0] for cells in columns))
    named = zip(header, column_names(header, naming, rows, index), columns, strict=True)
    fields = {
        field: _field_values(field, cells, dash_is_empty=field_name(field) == field)
        for written, field, cells in named
        if field and (written or any(cells))
    }
    names = clip_names(body, columns[naming])
    is_export = header[: len(EXPORT_COLUMNS) + len(FIELDS)] == (*EXPORT_COLUMNS, *FIELDS)
    if set(header).issuperset(EXPORT_COLUMNS):
        # An export divides folders by "/", so a backslash in it is part of a name.
        names = (columns[naming] if is_export else names).map(unescape_cell)
        fields = {
            unescape_cell(field): values.map(lambda value: value and unescape_cell(value))
            for field, values in fields.items()
        }
    return ProtocolTable(rows.origin, names, body.lines, fields, is_export)


def clip_names(rows: TextTable, cells: Cells[str]) -> Cells[str]:
    """Return a column of names with "/" for each backslash. An empty name is an error."""
    if "" in cells:
        raise rows.error(cells.index(""), "this row names no clip. Add the name or remove the row.")
    if not cells.containing("\\"):
        return cells  # It keeps what was counted of it.
    return Cells(pc.replace_substring(cells.array, "\\", "/"))


def _field_values(field: str, cells: Cells[str], *, dash_is_empty: bool) -> Cells[str | None]:
    blanks = ["", "-"] if dash_is_empty else [""]
    if field == "label":
        return cells.map(lambda cell: None if cell in blanks else normalise_label(cell))
    is_blank = pc.is_in(cells.array, pa.array(blanks))
    return Cells(pc.if_else(is_blank, None, cells.array)) if is_blank.true_count else cells
