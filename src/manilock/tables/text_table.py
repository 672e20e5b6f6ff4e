"""Split the bytes of a text table into rows of cells, whatever the cells mean."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, dropwhile, islice
from operator import itemgetter

import msgspec

from manilock.errors import InputError
from manilock.model.paths import nfc
from manilock.model.rules import NEWEST_READING, ReadingVersion
from manilock.text import pluralize

#: Ten times the largest protocols in use, which have some 700,000 rows.
MAX_BYTES = 512 * 2**20

Row = tuple[str, ...]

# The comma comes last and so loses a tie, since in `clip;0,5` it is a decimal mark.
_DELIMITERS = "\t;|,"
_SAMPLE_LINES = 100
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)
# Without the space, "#1.wav" and a column headed "#" would vanish.
_COMMENT = re.compile(r"#+(?: |$)")
_QUOTED = re.compile(rf'(?<![^\n {_DELIMITERS}])"(?:[^"]|"")*+"(?![^\n {_DELIMITERS}])')
_ALL_QUOTED = re.compile(rf'(?:"(?:[^"]|"")*+"[{_DELIMITERS}]?){{2,}}')
_WORD = re.compile(r'"([^"]*)"(?!\S)|(\S+)')


class TextTable(msgspec.Struct, frozen=True):
    """The rows that are not empty, with their cells stripped. They may differ in width."""

    #: The file's name, for messages.
    origin: str
    cells: list[Row]
    #: Each row's line number, from 1.
    lines: Sequence[int]
    #: None where runs of white space divide the cells.
    delimiter: str | None
    #: Every line of the file, since a name with spaces spans several cells.
    source: list[str]

    def error(self, index: int, problem: str) -> InputError:
        """Return an error that names the file, and the line of row `index`."""
        return InputError(f"{self.origin}, line {self.lines[index]}: {problem}")

    def after(self, index: int) -> "TextTable":
        """Return the rows below row `index`."""
        rest = slice(index + 1, None)
        return msgspec.structs.replace(self, cells=self.cells[rest], lines=self.lines[rest])

    def text(self, index: int) -> str:
        """Return a row's line as it was written."""
        return self.source[self.lines[index] - 1].strip()

    def whole_line(self, index: int) -> str:
        """Return a row as one value, spaces and commas included."""
        row = self.cells[index]
        return row[0] if not any(row[1:]) else self.text(index)

    def name_and_value(self, index: int) -> Row:
        """Return all but the last word of a row as one cell, then the last word."""
        row = self.cells[index]
        return row if len(row) <= 2 else (self.text(index).rsplit(None, 1)[0], row[-1])

    def columns(self, width: int) -> list[list[str]]:
        """Return the first `width` columns. Every row must have them, and nothing after them."""
        if set(map(len, self.cells)) - {width}:
            for index, row in enumerate(self.cells):
                if len(row) < width or any(row[width:]):
                    raise self.width_error(index, width)
        return [list(map(itemgetter(column), self.cells)) for column in range(width)]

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
    text = _decode(data, origin)
    source = text.split("\n")
    if declared := _DECLARED_DELIMITER.fullmatch(source[0]):
        source[0] = ""
    delimiter = declared[1] if declared else _find_delimiter(source)

    # The garbage collector stops tracking tuples, unlike lists, which halves the time at scale.
    cells: list[Row]
    # A writer that quotes every cell leaves no stray quote.
    check_quotes = reading > 1 and '"' in text and not _ALL_QUOTED.fullmatch(source[0])
    if delimiter and ('"' not in text or (check_quotes and _is_unquoted(source, delimiter))):
        cells = [tuple(map(str.strip, line.split(delimiter))) for line in source]
    elif '"' not in text:
        cells = list(map(tuple, map(str.split, source)))
    elif delimiter:
        cells = list(_quoted_rows(source, delimiter, origin, check_quotes))
    else:
        cells = [tuple(map("".join, _WORD.findall(line))) for line in source]

    kept = list(map(any, cells))
    if "#" in text:
        kept = [
            filled and not _COMMENT.match(line.lstrip())
            for filled, line in zip(kept, source, strict=True)
        ]
    if not any(kept):
        raise InputError(f"{origin} has no rows. Check that it is the right file, and complete.")
    lines = list(compress(range(1, len(source) + 1), kept))
    return TextTable(origin, list(compress(cells, kept)), lines, delimiter, source)


def _decode(data: bytes, origin: str) -> str:
    if len(data) > MAX_BYTES:
        raise InputError(
            f"{origin} is larger than {MAX_BYTES >> 20} MiB, the limit for a table. "
            "Check that it is the right file, or drop the columns that you do not need."
        )
    remedy = "Save it as plain text or CSV, in UTF-8."
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{origin}, line {line}: this is not UTF-8 text. {remedy}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{origin}, line {line}: this is binary data or UTF-16. {remedy}")
    # Files that were joined end to end each have their own byte-order mark.
    return nfc(text).replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")


def _find_delimiter(source: list[str]) -> str | None:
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


def _is_unquoted(source: list[str], delimiter: str) -> bool:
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
            yield (row := tuple(map(str.strip, next(reader))))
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
