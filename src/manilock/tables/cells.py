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
    """Rows of any widths. Row i has the `widths[i]` cells from `starts[i]` on."""

    def __init__(self, cells: pa.Array, starts: Indices, widths: Indices) -> None:
        self._cells, self._starts, self.widths = cells, starts, widths

    @classmethod
    def of(cls, rows: "Iterable[Sequence[str]] | pa.ListArray", *, strip: bool = False) -> "Rows":
        lists = rows if isinstance(rows, pa.Array) else pa.array(rows, pa.list_(pa.string()))
        cells = pc.utf8_trim_whitespace(lists.values) if strip else lists.values
        offsets = lists.offsets.to_numpy()
        return cls(cells, offsets[:-1], np.diff(offsets))

    def __len__(self) -> int:
        return len(self.widths)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice | Indices) -> "Rows": ...
    def __getitem__(self, index: int | slice | Indices) -> "Row | Rows":
        if isinstance(index, int):
            return tuple(self._cells.slice(self._starts[index], self.widths[index]).to_pylist())
        return Rows(self._cells, self._starts[index], self.widths[index])

    def __iter__(self) -> Iterator[Row]:
        for part in _batches(len(self)):
            first, starts = self._starts[part.start], self._starts[part]
            ends = starts + self.widths[part]
            cells = tuple(to_list(self._cells[first : ends[-1]]))
            for start, end in zip((starts - first).tolist(), (ends - first).tolist(), strict=True):
                yield cells[start:end]

    def count_widths(self) -> Counter[int]:
        """Count the rows of each width."""
        widths, counts = pc.value_counts(self.widths).flatten()
        return Counter(dict(zip(widths.to_pylist(), counts.to_pylist(), strict=True)))

    def all_have(self, width: int) -> bool:
        return bool((self.widths == width).all())

    def filled_widths(self) -> Indices:
        """Return each row's width without the empty cells at its end."""
        offsets = np.frombuffer(self._cells.buffers()[1], np.int32, len(self._cells) + 1)
        ends = self._starts + self.widths
        padded = np.flatnonzero(offsets[ends] == offsets[ends - 1])
        # Empty cells start where the next cell does.
        ends[padded] = np.searchsorted(offsets, offsets[ends[padded]])
        return np.maximum(ends - self._starts, 0)

    def column(self, number: int) -> Cells[str]:
        """Return a column that every row has. A negative number counts from each row's end."""
        return Cells(self._cells.take(self._starts + (self.widths if number < 0 else 0) + number))

    def find(self, row: Row) -> int | None:
        """Return the index of the first row that equals this one."""
        begins = pc.equal(self._cells, row[0]).to_numpy(zero_copy_only=False)[self._starts]
        return next(
            (index for index in np.flatnonzero(begins).tolist() if self[index] == row), None
        )


def _batches(length: int) -> Iterator[slice]:
    bounds = [0, *range(_FIRST_BATCH, length, _BATCH), length] if length else []
    return (slice(*pair) for pair in pairwise(bounds))
