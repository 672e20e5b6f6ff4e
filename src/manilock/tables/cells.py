"""A table's columns and rows, held by Arrow and read like lists.

Most questions about a table are settled by its first cells or its distinct values. Making a Python
string of every cell would take longer than scoring does, so only those that are read become one.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, TypeVar, overload

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from manilock.model.columns import to_list
from manilock.model.id_columns import count_distinct

Row = tuple[str, ...]
Indices = npt.NDArray[np.integer[Any]]

T = TypeVar("T", bound=str | None, covariant=True)
U = TypeVar("U", bound=str | None)

_FIRST_BATCH, _BATCH = 128, 8192
_FIRST_CHARACTERS = 1 << 16


class Cells(Sequence[T]):
    """One column of text. It equals a list of the same values."""

    def __init__(self, values: "Iterable[T] | pa.Array") -> None:
        self.array = values if isinstance(values, pa.Array) else pa.array(values, pa.string())

    def __len__(self) -> int:
        return len(self.array)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> "Cells[T]": ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Cells(self.array[index])
        return self.array[index].as_py() if index < _FIRST_BATCH else self._list[index]

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(to_list(self.array[part]) for part in _batches(len(self)))

    def __contains__(self, value: object) -> bool:
        found = self.array.is_null() if value is None else pc.equal(self.array, value)
        return bool(found.true_count)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cells | list) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))

    @cached_property
    def _list(self) -> list[T]:
        if self[:_FIRST_BATCH].distinct_count == _FIRST_BATCH:
            return to_list(self.array)
        # Equal values share their memory.
        return list(np.array(self.distinct, object)[self._encoded.indices])

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        return self.array.dictionary_encode("encode")

    @cached_property
    def distinct(self) -> list[T]:
        """Each value once, in the order of first appearance."""
        return to_list(self._encoded.dictionary)

    @property
    def codes(self) -> Indices:
        """Each cell's index in `distinct`."""
        return np.asarray(self._encoded.indices)

    @cached_property
    def distinct_count(self) -> int:
        """The number of distinct values."""
        return count_distinct(self.array)

    def map(self, function: Callable[[T], U]) -> "Cells[U]":
        """Apply a function, calling it once for each distinct value."""
        return Cells(map(function, self.distinct)).take(self.codes)

    def take(self, rows: Indices) -> "Cells[T]":
        return Cells(self.array.take(rows))

    def containing(self, text: str) -> "Cells[T]":
        return Cells(self.array.filter(pc.match_substring(self.array, text)))


class Rows(Sequence[Row]):
    """Rows of any widths. Row i has `widths[i]` cells, from `starts[i]` on and `step` apart."""

    def __init__(self, cells: pa.Array, starts: Indices, widths: Indices, step: int = 1) -> None:
        self._cells, self._starts, self.widths, self._step = cells, starts, widths, step

    @classmethod
    def of(cls, rows: "Iterable[Sequence[str]] | pa.ListArray") -> "Rows":
        lists = rows if isinstance(rows, pa.Array) else pa.array(rows, pa.list_(pa.string()))
        offsets = lists.offsets.to_numpy()
        return cls(lists.values, offsets[:-1], np.diff(offsets))

    @classmethod
    def of_table(cls, table: pa.Table) -> "Rows":
        cells = pa.concat_arrays([chunk for column in table.columns for chunk in column.chunks])
        return cls(cells, np.arange(len(table)), np.full(len(table), table.num_columns), len(table))

    def stripped(self) -> "Rows":
        return Rows(pc.utf8_trim_whitespace(self._cells), self._starts, self.widths, self._step)

    def __len__(self) -> int:
        return len(self.widths)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice | Indices) -> "Rows": ...
    def __getitem__(self, index: int | slice | Indices) -> "Row | Rows":
        if isinstance(index, int):
            start = int(self._starts[index])
            places = range(start, start + self.widths[index] * self._step, self._step)
            return tuple(self._cells[place].as_py() for place in places)
        return Rows(self._cells, self._starts[index], self.widths[index], self._step)

    def __iter__(self) -> Iterator[Row]:
        for rows in map(self.__getitem__, _batches(len(self))):
            cells = tuple(to_list(self._cells.take(rows._places()[0])))
            for start, end in pairwise([0, *np.cumsum(rows.widths).tolist()]):
                yield cells[start:end]

    def _places(self) -> tuple[Indices, Indices]:
        """Return for every cell, row by row, its index in the array and its column."""
        ends = np.cumsum(self.widths)
        columns = np.arange(self.widths.sum()) - np.repeat(ends - self.widths, self.widths)
        return np.repeat(self._starts, self.widths) + columns * self._step, columns

    def count_widths(self) -> Counter[int]:
        """Count the rows of each width."""
        if self and self.all_have(width := int(self.widths[0])):
            return Counter({width: len(self)})
        widths, counts = pc.value_counts(self.widths).flatten()
        return Counter(dict(zip(widths.to_pylist(), counts.to_pylist(), strict=True)))

    def all_have(self, width: int) -> bool:
        return bool((self.widths == width).all())

    @cached_property
    def _is_filled(self) -> npt.NDArray[np.bool_]:
        return np.asarray(pc.not_equal(self._cells, ""))

    def has_empty_cells(self) -> bool:
        return not self._is_filled.all()

    def filled_widths(self) -> Indices:
        """Return each row's width without the empty cells at its end."""
        if not self.has_empty_cells():
            return self.widths
        rows = np.flatnonzero(self.widths)
        rows = rows[~self._is_filled[self._starts[rows] + (self.widths[rows] - 1) * self._step]]
        places, columns = self[rows]._places()
        widths = self.widths.copy()
        widths[rows] = np.maximum.reduceat(
            (columns + 1) * self._is_filled[places], np.flatnonzero(columns == 0)
        )
        return widths

    def column(self, number: int) -> Cells[str]:
        """Return a column that every row has. A negative number counts from each row's end."""
        places = self._starts + (self.widths + number if number < 0 else number) * self._step
        if len(places) and (np.diff(places) == 1).all():
            return Cells(self._cells.slice(places[0], len(places)))
        return Cells(self._cells.take(places))

    def find(self, row: Row) -> int | None:
        """Return the index of the first row that equals this one."""
        begins = np.asarray(pc.equal(self.column(0).array, row[0]))
        return next(
            (index for index in np.flatnonzero(begins).tolist() if self[index] == row), None
        )


class Lines:
    """The lines of a text. It is split only if more than the first few are read."""

    def __init__(self, text: str) -> None:
        self._text, self._first = text, text[:_FIRST_CHARACTERS].split("\n")[:-1]

    @cached_property
    def cells(self) -> Cells[str]:
        return Cells(pc.split_pattern(pa.array([self._text]), "\n").values)

    def __getitem__(self, index: int) -> str:
        return self._first[index] if index < len(self._first) else self.cells[index]

    def __iter__(self) -> Iterator[str]:
        yield from self._first
        yield from self.cells[len(self._first) :]


def _batches(length: int) -> Iterator[slice]:
    bounds = [0, *range(_FIRST_BATCH, length, _BATCH), length] if length else []
    return (slice(*pair) for pair in pairwise(bounds))
