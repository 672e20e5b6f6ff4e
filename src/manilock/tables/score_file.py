"""Score files: which clips they name, and each one's score. An unclear file is refused."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec
import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from manilock.errors import InputError, UsageError
from manilock.model.labels import BONAFIDE, known_class
from manilock.model.paths import media_type
from manilock.tables.cells import Cells, Row
from manilock.tables.header import (
    MAX_TITLE_ROWS,
    NAMING,
    PREDICTION,
    field_name,
    is_numbered_header,
    without_title,
)
from manilock.tables.protocol import ProtocolTable, clip_names
from manilock.tables.record_table import RecordTable
from manilock.tables.score_cells import FAILURE, NUMBER, has_decimal, is_score, unwrap_number
from manilock.tables.score_columns import SCORE_HEADER, ClipTest, ScoreColumns
from manilock.tables.table_file import read_table
from manilock.tables.text_table import TextTable
from manilock.text import truncated_list

_SPACED_DECIMAL_COMMA = re.compile(r"[^,]*[^,\s] +[-+]?\d+,\d+(?:e[-+]?\d+)?", re.I)
_SCORE_ADVICE = ", or nan for a clip that failed. If the scores are elsewhere, give --columns"


class ScoreTable(msgspec.Struct, frozen=True):
    """A score file's rows, and the score in each."""

    #: Its fields are `label` and `predicted`, as classes, where the file has them.
    rows: ProtocolTable
    #: NaN for a failure.
    scores: npt.NDArray[np.float64]
    #: How many rows were left out, since they repeat an earlier row's name and score.
    repeats: int = 0


def read_scores(
    data: bytes,
    origin: str,
    column: str | None = None,
    columns: Sequence[str] = (),
    names_clips: ClipTest | None = None,
) -> ScoreTable:
    """Read a score file.

    `column` names the scores' column, by its header or number from 1. `columns` names them all,
    and replaces any header. `names_clips` decides between columns that could name the clips.
    """
    if column and columns:
        raise UsageError("--column and --columns both name the scores. Give one of them.")
    written = read_score_cells(data, origin)
    rows = _without_repeated_rows(written)
    header, body = _split_header(rows, columns)
    if columns or any(header[1:]):
        header = tuple(columns) or header
        cells = _below_header(body, header)
    else:
        cells = _without_header(body, bool(column), names_clips)
        header += ("",) * (len(cells) - len(header))
    if columns:
        naming, scoring = columns.index("name"), columns.index("score")
    else:
        table = ScoreColumns(body, header, cells)
        chosen = _named_column(body, header, column) if column else None
        naming = table.find_names(chosen, names_clips)
        scoring = table.find_scores(naming) if chosen is None else chosen

    scores, classes = cells[scoring], {}
    for number, (title, values) in enumerate(zip(header, cells, strict=True)):
        if number in (naming, scoring):
            continue
        if field_name(title) == "label":
            classes["label"] = values
        elif PREDICTION.fullmatch(title) and any(map(known_class, values.distinct)):
            classes["predicted"] = values
        elif title.lower() == "status":
            # A harness may write a stand-in, such as 0, beside its report of a failure.
            failed = np.array([bool(cell and FAILURE.fullmatch(cell)) for cell in values.distinct])
            scores = Cells(pc.if_else(failed[values.codes], "", scores.array))
    if not any(header[1:]):
        labels = [c for c in cells if known_class(c[0]) and all(map(known_class, c.distinct))]
        classes = {"label": labels[0]} if len(labels) == 1 else {}
    fields = {field: values.map(known_class) for field, values in classes.items()}
    named = ProtocolTable(origin, clip_names(body, cells[naming]), body.lines, fields)
    numbers = parse_scores(body, scores)
    # In AASIST's layout the class is the true one. Elsewhere a `label` may be a decision.
    is_true_label = len(header) > 3 and not any(header[1:])
    decisions = fields.get("predicted") or (None if is_true_label else fields.get("label"))
    if decisions and not (column or columns) and _are_confidences(numbers, decisions):
        raise InputError(
            f"{origin} seems to give the confidence in each row's class, and not a score for one "
            "class: no value is below 0.5, whichever the class. Write the probability of bona "
            f"fide. If these are the scores, say so with --column {scoring + 1}."
        )
    return _without_repeated_scores(
        ScoreTable(named, numbers, len(written.cells) - len(rows.cells))
    )


def _without_repeated_rows(rows: TextTable) -> TextTable:
    """Keep the first of equal rows, as where a scorer has appended to its earlier output."""
    first = rows.cells.column(0)
    # Without a header among them, numbered ids are quick to count.
    if (rest := first[1:]).distinct_count == len(rest) and first[0] not in rest:
        return rows
    if rows.cells.all_have(width := int(rows.cells.widths[0])):
        columns = rows.columns(width)
        if any(cells.distinct_count == len(cells) for cells in columns[1:]):
            return rows
        keys = Cells[str](pc.binary_join_element_wise(*(cells.array for cells in columns), "\0"))
    else:
        keys = Cells(map("\0".join, rows.cells))
    if len(kept := _first_of_each(keys)) == len(keys):
        return rows
    lines = np.array(rows.lines)[kept].tolist()
    return msgspec.structs.replace(rows, cells=rows.cells[kept], lines=lines)


def _without_repeated_scores(table: ScoreTable) -> ScoreTable:
    """Keep the first of rows that differ only in other columns, or in how a number is written."""
    rows = table.rows
    if rows.names.distinct_count == len(rows.names):
        return table
    parts = [rows.names.array, pa.array(table.scores).cast(pa.string())]
    parts += [cells.array.fill_null("") for cells in rows.fields.values()]
    kept = _first_of_each(Cells(pc.binary_join_element_wise(*parts, "\0")))
    fields = {name: cells.take(kept) for name, cells in rows.fields.items()}
    lines = np.array(rows.lines)[kept].tolist()
    return ScoreTable(
        ProtocolTable(rows.origin, rows.names.take(kept), lines, fields),
        table.scores[kept],
        table.repeats + len(rows.names) - len(kept),
    )


def _first_of_each(keys: Cells[str]) -> npt.NDArray[np.intp]:
    return np.unique(keys.codes, return_index=True)[1]


def _are_confidences(scores: npt.NDArray[np.float64], classes: Cells[str | None]) -> bool:
    """Tell whether the scores are the winning class's probability, which no threshold separates."""
    if ((scores < 0.5) | (scores > 1)).any():
        return False
    rows = [(s, c) for s, c in zip(scores, classes, strict=True) if c and not math.isnan(s)]
    real = [score for score, name in rows if name == BONAFIDE]
    fake = [score for score, name in rows if name != BONAFIDE]
    return bool(real and fake) and min(real) < max(fake) and min(fake) < max(real)


def read_score_cells(data: bytes, origin: str) -> TextTable:
    """Split a score file. In `clip 0,5` the space divides the cells, although there is a comma."""
    rows = read_table(data, origin)
    if rows.delimiter != "," or isinstance(rows, RecordTable):
        return rows
    sample = [rows.text(index) for index, row in enumerate(rows.cells[:100]) if len(row) > 1]
    if not all(map(_SPACED_DECIMAL_COMMA.fullmatch, sample)):
        return rows
    cells = (tuple(rows.text(index).split()) for index in range(len(rows.cells)))
    return msgspec.structs.replace(rows.with_cells(cells), delimiter=None)


def _find_header(rows: TextTable) -> int | None:
    """Return the last row, before the scores begin, that has a column for the clips' names."""
    header = None
    for index, row in enumerate(rows.cells[: MAX_TITLE_ROWS + 1]):
        has_number = any(map(NUMBER.fullmatch, row[1:]))
        if header is not None and (has_number or any(map(media_type, row))):
            break
        # Whatever stands above a header is a title, and no clip may be dropped as one.
        below_clips = any(
            len(above) == len(row) and NUMBER.fullmatch(above[-1]) for above in rows.cells[:index]
        )
        names_clips = any(row[1:]) and any(field_name(cell) in NAMING for cell in row)
        if names_clips and not has_number and not below_clips:
            header = index
    return header


def _split_header(rows: TextTable, columns: Sequence[str]) -> tuple[Row, TextTable]:
    """Return the header, which is empty if there is none, and the rows of scores."""
    index = _find_header(rows)
    if index is None:
        rows = without_title(rows)
        if is_numbered_header(rows):
            return () if rows.cells[0][0] else ("index",), rows.after(0)
        if not _has_own_header(rows, columns):
            return (), rows
        index = 0
    header, body = rows.cells[index], rows.after(index)
    if not body.cells:
        raise rows.error(index, "no scores follow this header. Check that the file is complete.")
    while not header[-1]:
        header = header[:-1]
    return header, body


def _has_own_header(rows: TextTable, columns: Sequence[str]) -> bool:
    """Tell whether the first row is a header that calls the clips by an unknown word."""
    first = rows.cells[0]
    if len(first) < 2 or any(media_type(cell) or has_decimal(cell) for cell in first):
        return False
    if any(map(NUMBER.fullmatch, first)):
        # As in `file,0,1`, above the logits of two classes.
        return len(columns) > 2 and any(field_name(cell) in NAMING for cell in first)
    if columns:
        return len(first) != len(columns) or not is_score(first[columns.index("score")])
    return any(map(SCORE_HEADER.search, first[1:])) or "score" in first


def _below_header(rows: TextTable, header: Row) -> list[Cells[str]]:
    if len(header) == 2 and not rows.delimiter and field_name(header[0]) in NAMING:
        return _names_and_scores(rows)
    return _with_empty_scores(rows, len(header)).columns(len(header))


def _without_header(
    rows: TextTable, column_given: bool, names_clips: ClipTest | None
) -> list[Cells[str]]:
    width = int(rows.cells.widths.max())
    if rows.delimiter:
        # Spreadsheets pad every row to the width of the sheet.
        width = max(min(width, 2), int(rows.cells.filled_widths().max()))
    if width == 1:
        raise rows.error(0, "this row has one column. Give each clip's name, then its score.")
    if rows.delimiter:
        return rows.columns(width)
    if width == 2:
        return _names_and_scores(rows)
    if not column_given and _has_spaced_names(rows):
        joined = _names_and_scores(rows)
        if not _words_are_columns(rows, joined[0], names_clips):
            return joined
    return _with_empty_scores(rows, width).columns(width)


def _words_are_columns(rows: TextTable, joined: Cells[str], names_clips: ClipTest | None) -> bool:
    """Tell `0 a.wav 0.5`, which has a row number, from `take 1.wav 0.5`."""
    if len(rows.cells.count_widths()) > 1:
        return False
    words = rows.columns(len(rows.cells[0]))[:-1]
    # A number in front of a path would pass for part of its folder.
    numeric = any(all(is_score(c) or has_decimal(c) for c in cells) for cells in words)
    if names_clips is None:
        return numeric
    return (numeric or not names_clips(joined)) and any(map(names_clips, words))


def _has_spaced_names(rows: TextTable) -> bool:
    """Tell whether rows of three words or more are only a name and a score."""
    long = rows.cells[np.flatnonzero(rows.cells.widths > 2)]
    first, before_score = long.column(0), long.column(-2).distinct
    if any(map(media_type, before_score)):
        return True
    if any(known_class(word) or is_score(word) for word in before_score):
        return False
    return not any(map(media_type, first.distinct)) and first.distinct_count < len(rows.cells)


def _with_empty_scores(rows: TextTable, width: int) -> TextTable:
    """Where spaces divide the cells, an empty score leaves a row that ends in its label."""
    if rows.delimiter or rows.cells.all_have(width):
        return rows
    cells = [(*row, "") if len(row) < width and known_class(row[-1]) else row for row in rows.cells]
    return rows.with_cells(cells)


def _names_and_scores(rows: TextTable) -> list[Cells[str]]:
    if not rows.cells.all_have(2):
        cells = [
            (rows.text(index), "")
            if len(row) == 1 or media_type(row[-1])
            else rows.name_and_value(index, row)
            for index, row in enumerate(rows.cells)
        ]
        rows = rows.with_cells(cells)
    return rows.columns(2)


def _named_column(rows: TextTable, header: Row, column: str) -> int:
    if column in header:
        return header.index(column)
    if column.isdecimal() and 1 <= int(column) <= len(header):
        return int(column) - 1
    titles = f"one of {truncated_list(header, 8)}, or " if any(header) else ""
    raise InputError(
        f"{rows.origin} has no column {column!r}. Give {titles}a number from 1 to {len(header)}."
    )


def parse_scores(
    rows: TextTable, column: Cells[str], advice: str = _SCORE_ADVICE
) -> npt.NDArray[np.float64]:
    """Return a column's numbers, with NaN for a failure. Any other cell is an error."""
    with suppress(pa.ArrowInvalid):
        return np.asarray(column.array.cast(pa.float64()))
    cells = list(map(unwrap_number, column))
    has_points = any("." in cell and NUMBER.fullmatch(cell) for cell in cells)
    numbers = []
    for index, cell in enumerate(cells):
        if NUMBER.fullmatch(cell) and not (has_points and "," in cell):
            numbers.append(float(cell.replace(",", ".").replace("\u2212", "-")))
        elif FAILURE.fullmatch(cell):
            numbers.append(math.nan)
        elif index == 0 and not re.search(r"\d", cell):
            raise rows.error(
                index,
                f"{rows.text(0)[:80]!r} is neither a clip with its score nor a known header. "
                "Name the columns with --columns, give them the headers 'file' and 'score', or "
                "start the line with '# ' to skip it.",
            )
        else:
            raise rows.error(
                index,
                f"{cell[:40]!r} is not a score. Write a plain number such as -1234.5{advice}.",
            )
    return np.array(numbers)
