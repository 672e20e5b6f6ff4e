"""Refuse a table from someone else that would fill the memory, or that no pin could have made."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from manilock.errors import ProjectError
from manilock.model.manifest import CLIP, SCHEMA, SEGMENT_COLUMNS
from manilock.model.parquet import parquet_error

# A manifest is about ten times its file's size. Lists of numbered names shrink far more.
MAX_EXPANSION, FREE_BYTES, MAX_COLUMNS = 100, 1 << 30, 10_000
_BYTES_PER_CELL, _MAX_BATCH_ROWS = 8, 1 << 16
_ADVICE = "Do not trust it; pin the corpus yourself."


def check_expansion(parts: Sequence[bytes], origin: str) -> None:
    """Refuse Parquet files that unpack to too much, measuring them a little at a time."""
    budget = _budget(sum(map(len, parts)))
    for data in parts:
        try:
            budget = _budget_left(pq.ParquetFile(pa.BufferReader(data), pre_buffer=False), budget)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise parquet_error(origin, error) from None
        if budget < 0:
            raise _too_large_error(origin)


def check_delta_size(
    base: pa.Table, rows: int, other_columns: int, stored_bytes: int, origin: str
) -> None:
    """Refuse to apply a delta if that would take more than the files read so far allow."""
    cells = rows * (len(SCHEMA) + other_columns)
    size = max(base.nbytes, cells * _BYTES_PER_CELL)
    if other_columns > MAX_COLUMNS or size > _budget(stored_bytes):
        raise _too_large_error(origin)


def _budget(stored_bytes: int) -> int:
    return FREE_BYTES + MAX_EXPANSION * stored_bytes


def _too_large_error(origin: str) -> ProjectError:
    return ProjectError(
        f"{origin} is past the limit of {FREE_BYTES >> 30} GiB and {MAX_EXPANSION} times its "
        f"own size when unpacked, or is not a plain table. {_ADVICE}"
    )


def _budget_left(file: pq.ParquetFile, budget: int) -> int:
    """Take the unpacked size from `budget`. The result is negative unless a flat table fits."""
    names, columns = file.schema_arrow.names, list(file.schema)
    if not len(set(names)) == len(names) == len(columns) <= MAX_COLUMNS or any(
        column.path != name or column.max_repetition_level or column.length > 0
        for name, column in zip(names, columns, strict=True)
    ):
        return -1
    groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
    budget -= sum(abs(group.num_rows) for group in groups) * len(columns) * _BYTES_PER_CELL
    for number, group in enumerate(groups):
        for index, name in enumerate(names):
            chunk = group.column(index)
            if not 0 <= chunk.total_uncompressed_size < budget:
                return -1
            if chunk.physical_type != "BYTE_ARRAY":
                continue
            # Each row may repeat one value that is as long as the whole chunk.
            rows = min(_MAX_BATCH_ROWS, budget // 4 // (chunk.total_uncompressed_size + 1) + 1)
            for batch in file.reader.iter_batches(rows, [number], [index], use_threads=False):
                batch.validate(full=True)
                if (budget := budget - batch[name].nbytes) < 0:
                    return -1
    return budget


def check_rows(table: pa.Table, other_columns: list[str], origin: str) -> None:
    """Refuse a manifest that breaks what its readers assume, such as that ids are unique."""
    is_clip = pc.equal(table["role"], CLIP)
    ids = table["id"].filter(is_clip)
    start, stop = table.select(SEGMENT_COLUMNS).columns
    if (
        any(table[name].null_count for name in ("path", "role", "size", "sha256"))
        or any(table[name].type != pa.string() for name in other_columns)
        or pc.count_distinct(ids).as_py() != len(ids)
        or pc.any(pc.invert(pc.match_substring_regex(table["sha256"], "^[0-9a-f]{64}$"))).as_py()
        or any((pc.min(table[name]).as_py() or 0) < 0 for name in ("size", "row", *SEGMENT_COLUMNS))
        or not start.is_null().equals(stop.is_null())
        or pc.any(pc.greater_equal(start, stop)).as_py()
    ):
        raise ProjectError(f"{origin} has rows that manilock never writes. {_ADVICE}")
