"""Refuse a table from someone else that would fill the memory, or that no pin could have made."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from manilock.errors import ProjectError
from manilock.model.manifest import CLIP, SEGMENT_COLUMNS, parquet_error

# A manifest is about ten times its file's size. Lists of numbered names shrink far more.
MAX_EXPANSION, FREE_BYTES, MAX_COLUMNS = 100, 1 << 30, 10_000
_BYTES_PER_CELL, _MAX_BATCH_ROWS = 8, 1 << 16
_ADVICE = "Do not trust it; pin the corpus yourself."


def check_expansion(data: bytes, origin: str) -> None:
    """Refuse a Parquet file that unpacks to too much, measuring it a little at a time."""
    try:
        file = pq.ParquetFile(pa.BufferReader(data), pre_buffer=False)
        fits = _fits(file, FREE_BYTES + MAX_EXPANSION * len(data))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise parquet_error(origin, error) from None
    if not fits:
        raise ProjectError(
            f"{origin} is past the limit of {FREE_BYTES >> 30} GiB and {MAX_EXPANSION} times its "
            f"own size when unpacked, or is not a plain table. {_ADVICE}"
        )


def _fits(file: pq.ParquetFile, budget: int) -> bool:
    """Tell whether the file is a flat table that unpacks to at most `budget` bytes."""
    names, columns = file.schema_arrow.names, list(file.schema)
    if not len(set(names)) == len(names) == len(columns) <= MAX_COLUMNS or any(
        column.path != name or column.max_repetition_level or column.length > 0
        for name, column in zip(names, columns, strict=True)
    ):
        return False
    groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
    budget -= sum(abs(group.num_rows) for group in groups) * len(columns) * _BYTES_PER_CELL
    for number, group in enumerate(groups):
        for index, name in enumerate(names):
            chunk = group.column(index)
            if not 0 <= chunk.total_uncompressed_size < budget:
                return False
            if chunk.physical_type != "BYTE_ARRAY":
                continue
            # Each row may repeat one value that is as long as the whole chunk.
            rows = min(_MAX_BATCH_ROWS, budget // 4 // (chunk.total_uncompressed_size + 1) + 1)
            for batch in file.reader.iter_batches(rows, [number], [index], use_threads=False):
                batch.validate(full=True)
                if (budget := budget - batch[name].nbytes) < 0:
                    return False
    return budget >= 0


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
