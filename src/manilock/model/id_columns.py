"""Counting, sorting and looking up a column of ids.

The largest corpora number their clips, as in E_0009538969. Such ids fit in integers, which sort
ten times as fast as text.
"""

from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

Integers = npt.NDArray[np.int64]
TextColumn: TypeAlias = pa.Array | pa.ChunkedArray


def count_distinct(ids: TextColumn) -> int:
    """Count the distinct values, null included."""
    if (numbers := _as_numbers(ids)) is None:
        return len(ids.unique())
    return 1 + int(np.count_nonzero(np.diff(np.sort(numbers))))


def numbered_order(ids: TextColumn) -> Integers | None:
    """Return the indices that sort ids, if they are numbered and all differ."""
    if (numbers := _as_numbers(ids)) is None:
        return None
    order = np.argsort(numbers)
    return order if np.diff(numbers[order]).all() else None


def find_ids(names: pa.Array, ids: pa.ChunkedArray) -> Integers:
    """Return each name's index among ids that all differ, or -1."""
    numbers = _as_numbers(pa.chunked_array([names, *ids.chunks]))
    if numbers is None or not len(ids):
        return np.array(pc.index_in(names, ids).fill_null(-1), np.int64)
    wanted, known = np.split(numbers, [len(names)])
    # A search in sorted order stays in the processor's cache.
    asked, order, found = np.argsort(wanted), np.argsort(known), np.empty(len(names), np.int64)
    found[asked] = order.take(np.searchsorted(known[order], wanted[asked]), mode="clip")
    return np.where(known[found] == wanted, found, -1)


def _as_numbers(ids: TextColumn) -> Integers | None:
    """Return integers in the order of ids that have one length, or None if they do not fit."""
    shortest, longest = pc.min_max(pc.binary_length(ids)).as_py().values()
    if ids.null_count or not longest or shortest != longest:
        return None
    chunks = ids.chunks if isinstance(ids, pa.ChunkedArray) else [ids]
    positions = np.hstack([_bytes_by_position(chunk, longest) for chunk in chunks if len(chunk)])
    numbers, capacity = np.zeros(len(ids), np.int64), 1
    for digits in positions:
        lowest = digits.min()
        if (base := int(digits.max() - lowest) + 1) > 1:
            if (capacity := capacity * base) >= 2**63:
                return None
            numbers *= base
            numbers += digits - lowest
    return numbers


def _bytes_by_position(ids: pa.Array, length: int) -> npt.NDArray[np.uint8]:
    _, offsets, data = ids.buffers()
    start = np.frombuffer(offsets, np.int32)[ids.offset]
    rows = np.frombuffer(data, np.uint8, len(ids) * length, start).reshape(-1, length)
    return np.ascontiguousarray(rows.T)
