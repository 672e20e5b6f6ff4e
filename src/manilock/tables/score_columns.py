"""Which column of a score file names the clips, and which holds the scores.

Exactly one choice must agree with the headers, the values and the clips, or the file is refused.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from manilock.errors import InputError
from manilock.model.labels import known_class
from manilock.tables.cells import Cells, Row
from manilock.tables.header import NAMING, are_row_numbers, field_name, naming_column
from manilock.tables.match import base_name
from manilock.tables.score_cells import FAILURE, NUMBER, has_decimal, unwrap_number
from manilock.tables.text_table import TextTable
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
    def __init__(self, number: int, title: str, cells: Cells[str]) -> None:
        self.number, self.title, self.cells = number, title, cells
        self.field = field_name(title)

    def _distinct(self) -> Iterator[str]:
        """Yield the first cell, which mostly settles a question, before collecting the values."""
        yield self.cells[0]
        yield from self.cells.distinct

    @cached_property
    def has_only_digits(self) -> bool:
        """Whether every cell is only digits, as row numbers and some clips' names are."""
        return all(map(str.isdecimal, self.cells))

    @cached_property
    def could_be_names(self) -> bool:
        sample = self.cells[:_SAMPLE_ROWS]
        others = sum(bool(has_decimal(c) or known_class(c) or FAILURE.fullmatch(c)) for c in sample)
        if 2 * others > len(sample):
            return False
        return sample.distinct_count == len(sample) or 2 * self.cells.distinct_count > len(
            self.cells
        )

    @cached_property
    def has_decimals(self) -> bool:
        return any(map(has_decimal, self._distinct()))

    @cached_property
    def is_numeric(self) -> bool:
        return self.has_decimals or any(map(NUMBER.fullmatch, map(unwrap_number, self._distinct())))

    @cached_property
    def has_class_codes(self) -> bool:
        """Whether its numbers stand for classes, as labels and decisions of 0 and 1 do."""
        codes = set()
        for cell in map(unwrap_number, self._distinct()):
            if FAILURE.fullmatch(cell):
                continue
            if not NUMBER.fullmatch(cell):
                return False
            codes.add(code := float(cell.replace(",", ".").replace("\u2212", "-")))
            if not code.is_integer() or len(codes) > _MAX_CLASSES:
                return False
        return len(codes) > 1 and (codes <= {-1, 0, 1} or len(self.cells) > 2 * len(codes))


class ScoreColumns:
    """The columns of a score file. Without a header, `header` has an empty title for each."""

    def __init__(self, rows: TextTable, header: Row, cells: list[Cells[str]]) -> None:
        self._rows, self._header, self._has_header = rows, header, any(header[1:])
        self._columns = [_Column(n, title, cells[n]) for n, title in enumerate(header)]

    def find_names(self, scores: int | None, names_clips: ClipTest | None) -> int:
        """Return the column that names the clips. `scores` is the scores' column, if known."""
        columns = [c for c in self._columns if c.number != scores]
        usable = [c for c in columns if not self._is_index(c)]
        if titled_as_names := [c for c in usable if c.field in NAMING]:
            # A header such as `id` may stand above row numbers.
            titled_as_names = [
                c for c in titled_as_names if not c.has_only_digits
            ] or titled_as_names
            titles, first = zip(*((c.title, c.cells[0]) for c in titled_as_names), strict=True)
            best = titled_as_names[naming_column(titles, first)]
            if not best.has_only_digits or (
                best.field == "name" and not are_row_numbers(best.cells)
            ):
                return best.number
        usable = [c for c in usable if c.field in NAMING or not self._is_titled_otherwise(c)]
        candidates = [c for c in usable if c.could_be_names]
        if len(candidates) > 1:
            candidates = self._narrow(candidates, names_clips)
        elif not candidates:
            # The clips are listed twice or named oddly. Matching them will say so.
            candidates = (
                (titled_as_names or usable)[:1]
                if titled_as_names or not self._is_index(columns[0])
                else []
            )
        if len(candidates) != 1:
            raise self._error("names the clips")
        return candidates[0].number

    def find_scores(self, naming: int) -> int:
        """Return the column of the scores, given the one that names the clips."""
        others = [c for c in self._columns if c.number != naming]
        candidates = (
            self._by_header(others) if self._has_header else self._by_values(others, naming)
        )
        if len(candidates) == 1:
            return candidates[0].number
        if not candidates and any(c.has_class_codes or known_class(c.cells[0]) for c in others):
            raise self._rows.error(
                0,
                f"{self._rows.text(0)[:80]!r} seems to have a label and no score. Check that it is "
                f"a score file. If it is, {self._advice()}",
            )
        raise self._error("holds the scores")

    def _is_index(self, column: _Column) -> bool:
        titled = self._has_header or column.title
        return bool(titled and _INDEX_HEADER.fullmatch(column.title)) and column.has_only_digits

    def _is_titled_otherwise(self, column: _Column) -> bool:
        """Tell whether a column's header says that it is something other than names."""
        title = column.title
        measured = SCORE_HEADER.search(title) or _MEASURE_HEADER.search(title)
        return bool(column.field or (measured and column.is_numeric))

    def _narrow(self, candidates: list[_Column], names_clips: ClipTest | None) -> list[_Column]:
        """Choose among several columns that could name the clips."""
        max_distinct = max(c.cells.distinct_count for c in candidates)
        texts = [c for c in candidates if not c.has_only_digits]
        if names_clips is None:
            return [c for c in texts if c.cells.distinct_count == max_distinct][:1] or candidates
        matching = [c for c in texts if names_clips(c.cells)]
        if not matching:
            # Whole numbers match numbered clips by chance, so they must be the only candidate.
            numbers = [c for c in candidates if c.has_only_digits and names_clips(c.cells)]
            if not numbers:
                return (texts or candidates)[:1]
            rivals = [
                c for c in candidates if c.cells.distinct_count == max_distinct or c is numbers[0]
            ]
            if numbers[0].field == "name":
                rivals = [c for c in rivals if c in numbers]
            return numbers[:1] if self._agree(rivals) else []
        matching = [c for c in matching if c.cells.distinct_count == max_distinct] or matching
        # Of a name and its path, the path says more.
        return [max(matching, key=lambda c: len(c.cells[0]))] if self._agree(matching) else []

    @staticmethod
    def _agree(columns: list[_Column]) -> bool:
        """Tell whether the columns name the same clip in every row."""
        rows = zip(*(c.cells for c in columns), strict=True)
        return len(columns) == 1 or all(len(set(map(base_name, row))) == 1 for row in rows)

    def _by_header(self, others: list[_Column]) -> list[_Column]:
        others = [c for c in others if c.title and not c.field and not self._is_index(c)]
        exact = [c for c in others if c.title.lower() == "score"]
        if exact and not any(c.has_class_codes for c in exact):
            return exact
        others = [c for c in others if not c.has_class_codes and not known_class(c.cells[0])]
        likely = [c for c in others if SCORE_HEADER.search(c.title)]
        unknown = [c for c in others if c not in likely and not _MEASURE_HEADER.search(c.title)]
        if exact or likely:
            return exact + likely + [c for c in unknown if c.has_decimals]
        return unknown if len(self._columns) == 2 else []

    def _by_values(self, others: list[_Column], naming: int) -> list[_Column]:
        if len(others) > 3 and naming == 1 and others[0].has_only_digits:
            others = others[1:]  # The speaker, in ASVspoof's layout.
        if len(self._columns) > 2 or naming:
            others = [c for c in others if not (self._is_index(c) or are_row_numbers(c.cells))]
        numeric = [c for c in others if c.is_numeric]
        if failed := [c for c in others if all(cell.lower() == "nan" for cell in c.cells)]:
            return [] if numeric else failed  # These may be the scores, of a run that failed.
        if not numeric:
            return [c for c in others[-1:] if c.number > naming and not known_class(c.cells[0])]
        candidates = [c for c in numeric if not c.has_class_codes]
        if any(c.has_decimals for c in candidates):
            return [c for c in candidates if c.has_decimals or c.cells.distinct_count > 1]
        # Whole numbers beside other numbers may be the digits after a decimal comma.
        after = [c for c in self._columns[naming + 1 :] if c.is_numeric]
        return candidates if numeric == after == candidates else []

    def _error(self, role: str) -> InputError:
        if self._has_header:
            titles = truncated_list([title or "''" for title in self._header], 8)
            problem = f"{self._rows.origin}: cannot tell which of {titles} {role}."
            return InputError(f"{problem} To say so, {self._advice()}")
        problem = f"cannot tell which column of {self._rows.text(0)[:80]!r} {role}."
        return self._rows.error(0, f"{problem} To say so, {self._advice()}")

    def _advice(self) -> str:
        example = ",".join(["name", *"-" * (len(self._columns) - 2), "score"])
        return f"name the columns in their order with --columns, as in {example}."
