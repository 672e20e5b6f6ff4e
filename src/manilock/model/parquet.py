"""The Parquet form of the tables that a project stores."""

import io
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from manilock.errors import ProjectError

#: GitHub warns of a file above 50 MiB, and refuses one above 100.
MAX_FILE_BYTES = 48_000_000
_ROWS_IN_GROUP = 32_768
# A changed value changes its whole compressed page, and git stores what changed.
_PAGE_BYTES = 1 << 16
# Columns with no repeats gain nothing from a dictionary.
_UNIQUE = {
    *("id", "path", "size", "sha256", "frames", "samples_hash", "sketch", "row", "base_row"),
    *("segment_start_frame", "segment_stop_frame"),
}

#: Tells by a column's name whether the caller has a use for it.
ColumnTest = Callable[[str], bool]


def all_columns(name: str) -> bool:
    return True


def read_parquet(parts: list[bytes], origin: str, needs: ColumnTest = all_columns) -> pa.Table:
    """Read a table from its files. Columns that fail the test `needs` are left null.

    `parts` is emptied, so that each can be freed as soon as it has been read.
    """
    schemas, batches = [], list[pa.RecordBatch]()
    try:
        while parts:
            # Not `read_table`, which imports pandas, nor threads, which do not mix with fork.
            file = pq.ParquetFile(pa.BufferReader(parts.pop(0)), pre_buffer=False)
            schemas.append(schema := file.schema_arrow)
            wanted = None if all(map(needs, schema.names)) else list(filter(needs, schema.names))
            # Reading a whole column at once needs about twice its size.
            batches += file.iter_batches(_ROWS_IN_GROUP, columns=wanted, use_threads=False)
        if any(other != schema for other in schemas):
            raise pa.ArrowInvalid("its parts have different columns")
        needed = pa.schema([field for field in schema if needs(field.name)], schema.metadata)
        table = pa.Table.from_batches(batches, needed)
    except (pa.ArrowException, OSError) as error:
        raise parquet_error(origin, error) from None
    nulls = cache(partial(pa.nulls, len(table)))
    for number, field in enumerate(schema):
        if not needs(field.name):
            table = table.add_column(number, field, nulls(field.type))
        elif table.column(number).null_count == len(table):
            table = table.set_column(number, field, nulls(field.type))  # They share one buffer.
    return table


def read_schema(data: bytes, origin: str) -> pa.Schema:
    try:
        return pq.ParquetFile(pa.BufferReader(data)).schema_arrow
    except (pa.ArrowException, OSError) as error:
        raise parquet_error(origin, error) from None


def parquet_error(origin: str, error: Exception) -> ProjectError:
    """Return the error for a stored table that Arrow cannot read."""
    return ProjectError(f"{origin} is not a complete Parquet file ({error}). Restore it.")


def write_parquet(table: pa.Table) -> list[bytes]:
    """Return a table as one Parquet file, or as several if one could exceed `MAX_FILE_BYTES`.

    Equal tables give equal bytes.
    """
    parts, groups = list[bytes](), _row_groups(table, _ROWS_IN_GROUP)
    group = next(groups, None)
    while group is not None or not parts:
        sink = io.BytesIO()
        with pq.ParquetWriter(sink, table.schema, **_options(table.schema)) as writer:
            # Written, a group is no larger than it is in memory.
            while group is not None:
                writer.write_table(group)
                group = next(groups, None)
                if group is not None and sink.tell() + group.nbytes > MAX_FILE_BYTES:
                    break
        parts.append(sink.getvalue())
    return parts


def write_compact(table: pa.Table) -> bytes:
    """Return a table that is mostly null as one Parquet file, with the least overhead."""
    sink, options = io.BytesIO(), _options(table.schema) | {"use_dictionary": False}
    with pq.ParquetWriter(sink, table.schema, store_schema=False, **options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(table.schema.metadata)
    return sink.getvalue()


def _row_groups(table: pa.Table, rows: int) -> Iterator[pa.Table]:
    for start in range(0, len(table), rows):
        # Equal tables in other chunks would give other bytes.
        group = table.slice(start, rows).combine_chunks()
        if group.nbytes > MAX_FILE_BYTES // 2 and len(group) > 1:
            yield from _row_groups(group, -(-len(group) // 2))
        else:
            yield group


def _options(schema: pa.Schema) -> dict[str, Any]:
    encodings = {
        field.name: "DELTA_BINARY_PACKED" if pa.types.is_integer(field.type) else "DELTA_BYTE_ARRAY"
        for field in schema
        if field.name in _UNIQUE
    }
    return {
        "compression": "zstd",
        "use_dictionary": [name for name in schema.names if name not in encodings],
        "column_encoding": encodings,
        "data_page_size": _PAGE_BYTES,
        "write_statistics": False,
    }


def write_name_list(values: Sequence[str]) -> list[bytes]:
    """Return a sorted list of paths or ids as Parquet, with one column."""
    return write_parquet(pa.table({"name": pa.array(sorted(values), pa.string())}))


def read_name_list(table: pa.Table, origin: str) -> list[str]:
    """Return the paths or ids in a table that `write_name_list` wrote."""
    if table.schema != pa.schema({"name": pa.string()}):
        raise ProjectError(f"{origin} is not a list of names. Restore the lock and manifests/.")
    return list(table["name"].to_pylist())
