"""Helpers for reading and converting Arrow columns."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_TEXT = pa.string()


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
