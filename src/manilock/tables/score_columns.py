"""Which column of a score file names the clips, and which holds the scores.

Exactly one reading must fit the headers, the values and the clips. Otherwise the file is refused.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from manilock.errors import InputError
from manilock.model.labels import known_class
from manilock.tables.header import NAMING, are_row_numbers, field_name, naming_column
from manilock.tables.match import base_name
from manilock.tables.score_cells import FAILURE, NUMBER, holds_decimal, unwrapped
from manilock.tables.text_table import Row, TextTable
from manilock.text import truncated_list

#: Tells whether any of a column's cells names a clip.
ClipTest = Callable[[Sequence[str]], bool]

SCORE_HEADER = re.compile(
    r"score|logit|llr|prob(?!lem)|^p[-_ (]|^output$|^pred(?:iction)?s?$", re.I
)
_INDEX_HEADER = re.compile(
    r"|#|n|i|nr|no\.?|index|idx|unnamed: \d+|level_0|(?:row|line)[-_ .]?(?:id|no|number)?", re.I
)
_MEASURE_HEADER = re.compile(
    r"dur|length|time|elapsed|latency|seconds|samples|frames|size|bytes|thresh|loss"
    r"|(?:^|[-_ (])(?:s|ms|secs?|len|rate|sr|snr|db|rms|mos|start|end|offset|epoch|fold|seed)\)?$",
    re.I,
)
_SAMPLE_ROWS, _MAX_CLASSES = 100, 3


class _Column:
    def __init__(self, number: int, title: str, cells: list[str]) -> None:
        self.number, self.title, self.cells = number, title, cells
        self.field = field_name(title)

    @cached_property
    def values(self) -> set[str]:
        return set(self.cells)

    def _distinct(self) -> Iterator[str]:
        """Yield the first cell, which mostly settles a question, before collecting the values."""
        yield self.cells[0]
        yield from self.values

    @cached_property
    def is_whole(self) -> bool:
        """Whether it holds bare whole numbers, as row numbers and some clips' names are."""
        return all(map(str.isdecimal, self.cells))

    @cached_property
    def could_be_names(self) -> bool:
        sample = self.cells[:_SAMPLE_ROWS]
        others = sum(
            bool(holds_decimal(c) or known_class(c) or FAILURE.fullmatch(c)) for c in sample
        )
        if 2 * others > len(sample):
            return False
        return len(set(sample)) == len(sample) or 2 * len(self.values) > len(self.cells)

    @cached_property
    def has_decimals(self) -> bool:
        return any(map(holds_decimal, self._distinct()))

    @cached_property
    def is_numeric(self) -> bool:
        return self.has_decimals or any(NUMBER.fullmatch(unwrapped(v)) for v in self.values)

    @cached_property
    def holds_codes(self) -> bool:
        """Whether its numbers stand for classes, as labels and decisions of 0 and 1 do."""
        codes = set()
        for cell in map(unwrapped, self._distinct()):
            if FAILURE.fullmatch(cell):
                continue
            if not NUMBER.fullmatch(cell):
                return False
            codes.add(code := float(cell.replace(",", ".").replace("\u2212", "-")))
            if not code.is_integer() or len(codes) > _MAX_CLASSES:
                return False
        return len(codes) > 1 and (codes <= {-1, 0, 1} or len(self.cells) > 2 * len(codes))


class ScoreColumns:
    """The columns of a score file. `header` holds an empty title for each where there is none."""

    def __init__(self, rows: TextTable, header: Row, cells: list[list[str]]) -> None:
        self._rows, self._header, self._has_header = rows, header, any(header[1:])
        self._columns = [_Column(n, title, cells[n]) for n, title in enumerate(header)]

    def find_names(self, scores: int | None, names_clips: ClipTest | None) -> int:
        """Return the column that names the clips. `scores` is the scores' column, if known."""
        columns = [c for c in self._columns if c.number != scores]
        usable = [c for c in columns if not self._is_index(c)]
        if headed := [c for c in usable if c.field in NAMING]:
            # A header such as `id` may stand above row numbers.
            headed = [c for c in headed if not c.is_whole] or headed
            titles, first = zip(*((c.title, c.cells[0]) for c in headed), strict=True)
            best = headed[naming_column(titles, first)]
            if not best.is_whole or (best.field == "name" and not are_row_numbers(best.cells)):
                return best.number
        usable = [c for c in usable if c.field in NAMING or not self._says_other(c)]
        found = [c for c in usable if c.could_be_names]
        if len(found) > 1:
            found = self._narrow(found, names_clips)
        elif not found:
            # The clips are listed twice or named oddly. Matching them will say so.
            found = (headed or usable)[:1] if headed or not self._is_index(columns[0]) else []
        if len(found) != 1:
            raise self._error("names the clips")
        return found[0].number

    def find_scores(self, naming: int) -> int:
        others = [c for c in self._columns if c.number != naming]
        found = self._by_header(others) if self._has_header else self._by_values(others, naming)
        if len(found) == 1:
            return found[0].number
        if not found and any(c.holds_codes or known_class(c.cells[0]) for c in others):
            raise self._rows.error(
                0,
                f"{self._rows.text(0)[:80]!r} seems to have a label and no score. Check that it is "
                f"a score file. If it is, {self._remedy()}",
            )
        raise self._error("holds the scores")

    def _is_index(self, column: _Column) -> bool:
        titled = self._has_header or column.title
        return bool(titled and _INDEX_HEADER.fullmatch(column.title)) and column.is_whole

    def _says_other(self, column: _Column) -> bool:
        """Tell whether the header says that a column of numbers is something else than names."""
        title = column.title
        measured = SCORE_HEADER.search(title) or _MEASURE_HEADER.search(title)
        return bool(column.field or (measured and column.is_numeric))

    def _narrow(self, found: list[_Column], names_clips: ClipTest | None) -> list[_Column]:
        most = max(len(c.values) for c in found)
        texts = [c for c in found if not c.is_whole]
        if names_clips is None:
            return [c for c in texts if len(c.values) == most][:1] or found
        fitting = [c for c in texts if names_clips(c.cells)]
        if not fitting:
            # Whole numbers fit numbered clips by chance, so they must be the only candidate.
            numbers = [c for c in found if c.is_whole and names_clips(c.cells)]
            if not numbers:
                return (texts or found)[:1]
            rivals = [c for c in found if len(c.values) == most or c is numbers[0]]
            if numbers[0].field == "name":
                rivals = [c for c in rivals if c in numbers]
            return numbers[:1] if self._agree(rivals) else []
        fitting = [c for c in fitting if len(c.values) == most] or fitting
        # Of a name and its path, the path says more.
        return [max(fitting, key=lambda c: len(c.cells[0]))] if self._agree(fitting) else []

    @staticmethod
    def _agree(columns: list[_Column]) -> bool:
        rows = zip(*(c.cells for c in columns), strict=True)
        return len(columns) == 1 or all(len(set(map(base_name, row))) == 1 for row in rows)

    def _by_header(self, others: list[_Column]) -> list[_Column]:
        others = [c for c in others if c.title and not c.field and not self._is_index(c)]
        exact = [c for c in others if c.title.lower() == "score"]
        if exact and not any(c.holds_codes for c in exact):
            return exact
        others = [c for c in others if not c.holds_codes and not known_class(c.cells[0])]
        likely = [c for c in others if SCORE_HEADER.search(c.title)]
        unknown = [c for c in others if c not in likely and not _MEASURE_HEADER.search(c.title)]
        if exact or likely:
            return exact + likely + [c for c in unknown if c.has_decimals]
        return unknown if len(self._columns) == 2 else []

    def _by_values(self, others: list[_Column], naming: int) -> list[_Column]:
        if len(others) > 3 and naming == 1 and others[0].is_whole:
            others = others[1:]  # The speaker, in ASVspoof's layout.
        if len(self._columns) > 2 or naming:
            others = [c for c in others if not (self._is_index(c) or are_row_numbers(c.cells))]
        numeric = [c for c in others if c.is_numeric]
        if failed := [c for c in others if all(cell.lower() == "nan" for cell in c.cells)]:
            return [] if numeric else failed  # These may be the scores, of a run that failed.
        if not numeric:
            return [c for c in others[-1:] if c.number > naming and not known_class(c.cells[0])]
        found = [c for c in numeric if not c.holds_codes]
        if any(c.has_decimals for c in found):
            return [c for c in found if c.has_decimals or len(c.values) > 1]
        # Whole numbers beside other numbers may be the digits after a decimal comma.
        after = [c for c in self._columns[naming + 1 :] if c.is_numeric]
        return found if numeric == after == found else []

    def _error(self, role: str) -> InputError:
        if self._has_header:
            titles = truncated_list([title or "''" for title in self._header], 8)
            problem = f"{self._rows.origin}: cannot tell which of {titles} {role}."
            return InputError(f"{problem} To say so, {self._remedy()}")
        problem = f"cannot tell which column of {self._rows.text(0)[:80]!r} {role}."
        return self._rows.error(0, f"{problem} To say so, {self._remedy()}")

    def _remedy(self) -> str:
        example = ",".join(["name", *"-" * (len(self._columns) - 2), "score"])
        return f"name the columns in their order with --columns, as in {example}."
