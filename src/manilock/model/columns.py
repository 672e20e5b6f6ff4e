"""Helpers for reading and converting Arrow columns."""

from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_TEXT = pa.string()
_LARGE_BYTES, _MIN_RUN = 20 << 20, 20_000


def to_list(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Return a column's values, several times faster than `to_pylist` does."""
    if column.null_count == len(column):
        return [None] * len(column)
    if column.null_count and pa.types.is_integer(column.type):  # NumPy would make them floats.
        return list(column.to_pylist())
    values: list[Any] = column.to_numpy(zero_copy_only=False).tolist()
    return values


def map_values(
    column: pa.ChunkedArray, function: Callable[[Any], Any], type: pa.DataType = _TEXT
) -> pa.ChunkedArray:
    """Apply a function to a column, calling it once for each distinct value, null included."""
    values = column.unique()
    return pa.array(map(function, to_list(values)), type).take(pc.index_in(column, values))


def mask_of(indices: Iterable[int], rows: int) -> pa.Array:
    """Return a mask that is true at these indices."""
    flags = bytearray(rows)
    for index in indices:
        flags[index] = 1
    return pa.Array.from_buffers(pa.uint8(), rows, [None, pa.py_buffer(flags)]).cast(pa.bool_())


def take_columns(columns: dict[str, Any], rows: Any) -> dict[str, Any]:
    """Take these rows from each column. `columns` is emptied, so that only one is held twice."""
    taken, runs = {}, _long_runs(rows)
    for name in list(columns):
        values = columns.pop(name)
        values = values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])
        if runs:  # Slices copy nothing.
            chunks = [chunk for run in runs for chunk in values[run].chunks]
            taken[name] = pa.chunked_array(chunks, values.type)
            continue
        if values.nbytes > _LARGE_BYTES:
            release_memory()
            # `take` would join the chunks too, but keep them until it had made a third copy.
            values = pa.table([values], [name]).combine_chunks()[name]
            release_memory()
        taken[name] = values.take(rows)
    return taken


def _long_runs(rows: Any) -> list[slice]:
    """Return the rows as slices, or nothing unless those are long."""
    if len(rows) < _MIN_RUN or rows.null_count:
        return []
    numbers = rows.to_numpy(zero_copy_only=False)
    (ends,) = (numbers[1:] != numbers[:-1] + 1).nonzero()
    if len(ends) * _MIN_RUN > len(rows):
        return []
    firsts, lasts = numbers[[0, *ends + 1]].tolist(), numbers[[*ends, -1]].tolist()
    return [slice(first, last + 1) for first, last in zip(firsts, lasts, strict=True)]


def release_memory() -> None:
    """Return the memory of freed columns to the system, which the heap does not do unasked."""
    pa.default_memory_pool().release_unused()
