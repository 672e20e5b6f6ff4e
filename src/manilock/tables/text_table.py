"""Split the bytes of a text table into rows of cells, whatever the cells mean."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, islice

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from manilock.errors import InputError
from manilock.model.paths import nfc
from manilock.model.rules import NEWEST_READING, ReadingVersion
from manilock.tables.cells import Cells, Lines, Row, Rows
from manilock.text import pluralize

#: Ten times the largest protocols in use, which have some 700,000 rows.
MAX_BYTES = 512 * 2**20

# The comma comes last and so loses a tie, since in `clip;0,5` it is a decimal mark.
_DELIMITERS = "\t;|,"
_ASCII_SPACES = " \t\v\f\x1c\x1d\x1e\x1f"
_SAMPLE_LINES = 100
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)
# Without the space, "#1.wav" and a column headed "#" would vanish.
_COMMENT = re.compile(r"^#+(?: |$)")
_QUOTED = re.compile(rf'(?<![^\n {_DELIMITERS}])"(?:[^"]|"")*+"(?![^\n {_DELIMITERS}])')
_ALL_QUOTED = re.compile(rf'(?:"(?:[^"]|"")*+"[{_DELIMITERS}]?){{2,}}')
_WORD = re.compile(r'"([^"]*)"(?!\S)|(\S+)')


class TextTable(msgspec.Struct, frozen=True):
    """The rows that are not empty, with their cells stripped. They may differ in width."""

    #: The file's name, for messages.
    origin: str
    cells: Rows
    #: Each row's line number, from 1.
    lines: Sequence[int]
    #: None where runs of white space divide the cells.
    delimiter: str | None
    #: Every line of the file, since a name with spaces spans several cells.
    source: Lines

    def error(self, index: int, problem: str) -> InputError:
        """Return an error that names the file, and the line of row `index`."""
        return InputError(f"{self.origin}, line {self.lines[index]}: {problem}")

    def after(self, index: int) -> "TextTable":
        """Return the rows below row `index`."""
        rest = slice(index + 1, None)
        return msgspec.structs.replace(self, cells=self.cells[rest], lines=self.lines[rest])

    def with_cells(self, cells: Iterable[Row]) -> "TextTable":
        """Return the same rows, divided in another way."""
        return msgspec.structs.replace(self, cells=Rows.of(cells))

    def text(self, index: int) -> str:
        """Return a row's line as it was written."""
        return self.source[self.lines[index] - 1].strip()

    def whole_lines(self) -> Cells[str]:
        """Return each row as one value, spaces and commas included."""
        written = pc.utf8_trim_whitespace(self.source.cells.take(np.array(self.lines) - 1).array)
        is_divided = self.cells.filled_widths() > 1
        return Cells(pc.if_else(is_divided, written, self.cells.column(0).array))

    def name_and_value(self, index: int, row: Row) -> Row:
        """Return all but the last word of row `index` as one cell, then the last word."""
        return row if len(row) <= 2 else (self.text(index).rsplit(None, 1)[0], row[-1])

    def columns(self, width: int) -> list[Cells[str]]:
        """Return the first `width` columns. Every row must have them, and nothing after them."""
        if not self.cells.all_have(width):
            is_ragged = (self.cells.widths < width) | (self.cells.filled_widths() > width)
            if is_ragged.any():
                raise self.width_error(int(is_ragged.argmax()), width)
        return list(map(self.cells.column, range(width)))

    def width_error(self, index: int, width: int) -> InputError:
        """Return the error for a row that does not have `width` cells."""
        actual = len(self.cells[index])
        divider = repr(self.delimiter) if self.delimiter else "a space"
        advice = "Fill in the row" if actual < width else f"Quote any value that holds {divider}"
        return self.error(
            index,
            f"expected {pluralize(width, 'column')} but found {actual} in "
            f"{self.text(index)[:80]!r}. {advice}, or start the line with '# ' to skip it.",
        )


def read_rows(data: bytes, origin: str, reading: ReadingVersion = NEWEST_READING) -> TextTable:
    """Split UTF-8 text into at least one row, in NFC, leaving out empty rows and comments."""
    text = decode_text(data, origin)
    source = Lines(text)
    if declared := _DECLARED_DELIMITER.fullmatch(source[0]):
        source = Lines(text := text[declared.end() :])
    delimiter = declared[1] if declared else _find_delimiter(source)

    # A writer that quotes every cell leaves no stray quote.
    check_quotes = reading > 1 and '"' in text and not _ALL_QUOTED.fullmatch(source[0])
    if '"' not in text or (delimiter and check_quotes and _is_unquoted(source, delimiter)):
        cells = _split_regular(text, source[0], delimiter) or _split_ragged(source, delimiter)
    elif delimiter:
        cells = Rows.of(_quoted_rows(list(source), delimiter, origin, check_quotes)).stripped()
    else:
        cells = Rows.of(tuple(map("".join, _WORD.findall(line))) for line in source)

    is_kept = cells.filled_widths() > 0
    if "#" in text:
        lines = pc.utf8_ltrim_whitespace(source.cells.array[: len(cells)])
        is_kept &= ~np.asarray(pc.match_substring_regex(lines, _COMMENT.pattern))
    if not is_kept.any():
        raise no_rows_error(origin)
    kept = np.flatnonzero(is_kept)
    has_gaps = kept[-1] >= len(kept)
    numbers = (kept + 1).tolist() if has_gaps else range(1, len(kept) + 1)
    return TextTable(origin, cells[kept], numbers, delimiter, source)


def _split_regular(text: str, first: str, delimiter: str | None) -> Rows | None:
    """Split ASCII lines by Arrow's faster reader, if all have as many cells as the first."""
    divider = delimiter or " "
    if not text.isascii() or not first:
        return None
    has_padding = any(space in text for space in _ASCII_SPACES if space != divider)
    if has_padding and not delimiter:
        return None
    names = list(map(str, range(first.count(divider) + 1)))
    try:
        table = pa.csv.read_csv(
            pa.py_buffer(text.encode()),
            # Threads do not mix with fork.
            pa.csv.ReadOptions(use_threads=False, column_names=names),
            pa.csv.ParseOptions(delimiter=divider, quote_char=False, ignore_empty_lines=False),
            pa.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
    except ValueError:
        return None
    rows = Rows.of_table(table)
    if not delimiter and rows.has_empty_cells():
        return None  # A run of spaces is one divider.
    return rows.stripped() if has_padding else rows


def _split_ragged(source: Lines, delimiter: str | None) -> Rows:
    if delimiter:
        return Rows.of(pc.split_pattern(source.cells.array, delimiter)).stripped()
    return Rows.of(pc.utf8_split_whitespace(pc.utf8_trim_whitespace(source.cells.array)))


def no_rows_error(origin: str) -> InputError:
    return InputError(f"{origin} has no rows. Check that it is the right file, and complete.")


def size_error(origin: str) -> InputError:
    return InputError(
        f"{origin} is larger than {MAX_BYTES >> 20} MiB, the limit for a table. "
        "Check that it is the right file, or drop the columns that you do not need."
    )


def decode_text(data: bytes, origin: str) -> str:
    """Return UTF-8 text in NFC, with one kind of line ending and no byte-order mark."""
    if len(data) > MAX_BYTES:
        raise size_error(origin)
    remedy = "Save it as plain text or CSV, in UTF-8."
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{origin}, line {line}: this is not UTF-8 text. {remedy}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{origin}, line {line}: this is binary data or UTF-16. {remedy}")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    # Files that were joined end to end each have their own byte-order mark.
    return nfc(text).replace("\n\ufeff", "\n")


def _find_delimiter(source: Lines) -> str | None:
    """Return the delimiter that divides the first lines most evenly, if any divides most."""
    if source[0].startswith('"id","path",'):
        return ","  # An export, in which one cell may be longer than the sample.
    filled = (line for line in map(str.strip, source) if line and not _COMMENT.match(line))
    sample = _QUOTED.sub("_", "\n".join(islice(filled, _SAMPLE_LINES))).split("\n")

    def evenness(delimiter: str) -> int:
        divided = [line for line in sample if delimiter in line]
        # Where just half are divided, a line without spaces shows that spaces are not the divider.
        if 2 * len(divided) + any(" " not in line for line in divided) <= len(sample):
            return 0
        return max(Counter(line.count(delimiter) for line in divided).values())

    best = max(_DELIMITERS, key=evenness)
    return best if evenness(best) else None


def _is_unquoted(source: Lines, delimiter: str) -> bool:
    """Tell whether quotes are only text, as in the lists of Common Voice and LJSpeech.

    They are if every line below the title is a whole row, and a cell leaves its quote open.
    """
    if delimiter not in "\t|":
        return False
    lines = [line for line in source if line.strip() and not _COMMENT.match(line.lstrip())]
    widths = dropwhile(lambda width: width == 0, (line.count(delimiter) for line in lines))
    if len(set(widths)) != 1:
        return False
    unclosed = (_QUOTED.sub("", line) for line in lines if '"' in line)
    return any(cell.lstrip().startswith('"') for line in unclosed for cell in line.split(delimiter))


def _quoted_rows(
    source: list[str], delimiter: str, origin: str, check_quotes: bool
) -> Iterator[Row]:
    """Yield a row for each line: an empty one where a line continues a quoted cell."""
    # The added line lets a quote that the last line leaves open run over, like any other.
    lines = [line + "\n" for line in [*source, ""]]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        while start < len(source):
            yield (row := tuple(next(reader)))
            if (end := reader.line_num) > start + 1:
                # Only here can a stray quote swallow rows, so only here is the syntax strict.
                next(csv.reader(lines[start:end], reader.dialect, strict=True))
                widths = {source[line].count(delimiter) + 1 for line in (start, end - 1)}
                if check_quotes and widths == {len(row)}:
                    raise InputError(
                        f"{origin}, lines {start + 1} to {end}: these are either several rows with "
                        "stray quotes, or one row with a quoted value. Remove the quotes, or save "
                        "the file with every value quoted."
                    )
                yield from [()] * (end - start - 1)
            start = end
    except csv.Error:
        raise InputError(
            f"{origin}, line {start + 1}: a quote opens here and is not closed. "
            'Close it, or write a quote inside a quoted value as "".'
        ) from None
