"""CSV cells that a spreadsheet neither runs nor changes, and reading them back exactly."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from manilock.model.paths import nfc

#: A table with these columns is treated as an export, whose cells are escaped.
EXPORT_COLUMNS = ("id", "path", "sha256")

# Spreadsheets skip leading blanks, and some take the full-width signs for the plain ones.
FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_REWRITTEN = re.compile(
    rf"""(?! (?: 0 | [1-9][0-9]{{0,10}} ) \Z )  # A short whole number is shown and saved as it is.
    (?: [$€£(]? [.,]? \d [\d.,]*+ (?: e[+-]?\d+ )? \ ? [$€£%)]?
      | \d{{1,4}} [-/:] \d\d? (?: [-/:.] \d{{1,4}} )? (?: [ t] [\d:.]+ )? (?: \ ?[ap]m )?
      | \d\d? [-/] \d{{4}}
      | {_MONTH} [- ]? \d{{1,4}}
      | \d\d? [- ]? {_MONTH} (?: [- ]? \d{{2,4}} )?
      | true | false
    ) \Z""",
    re.IGNORECASE | re.VERBOSE,
)


def escape_cell(text: str) -> str:
    """Put an apostrophe before what would be run, or turned into a number or a date."""
    if text != nfc(text.strip()) or "\r" in text or "\0" in text:
        return "'" + json.dumps(text)
    if text.startswith("'") or FORMULA.match(text) or _REWRITTEN.match(text):
        return "'" + text
    return text


def unescape_cell(cell: str) -> str:
    """Undo `escape_cell`."""
    if cell.startswith("'\""):
        with suppress(ValueError):  # Someone has edited it, so it is taken as it stands.
            return str(json.loads(cell[1:])).encode().decode()
    return cell.removeprefix("'")


def text_cell(text: str) -> str:
    """Put an apostrophe before text that would be taken for a formula."""
    return f"'{text}" if FORMULA.match(text) else text


def as_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """Return UTF-8 CSV. Numbers stay numbers, and None is an empty cell."""
    return quoted_csv(
        map(text_cell, header),
        ([text_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows),
    )


def quoted_csv(header: Iterable[str], rows: Iterable[Iterable[object]]) -> bytes:
    """Return UTF-8 CSV of cells that are safe already."""
    sink = io.StringIO()
    # Quoted, so that a spreadsheet that splits at semicolons or tabs does not start a new cell.
    writer = csv.writer(sink, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(header)
    writer.writerows(rows)
    return sink.getvalue().encode()
