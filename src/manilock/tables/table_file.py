"""Read a table in whatever form its file has, going by the content and not the name."""

import gzip
import io
import warnings
import zipfile
import zlib

import pyarrow as pa
import pyarrow.compute as pc

from manilock.errors import InputError
from manilock.model.rules import NEWEST_READING, ReadingVersion
from manilock.tables.header import find_header
from manilock.tables.hub_features import hub_features
from manilock.tables.json_table import is_json, read_json_table
from manilock.tables.record_table import RecordTable, table_of_columns, table_of_rows, to_text
from manilock.tables.text_table import MAX_BYTES, TextTable, no_rows_error, read_rows, size_error
from manilock.text import truncated_list

_GZIP, _PARQUET, _ZIP, _OLD_EXCEL = b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_table(data: bytes, origin: str, reading: ReadingVersion = NEWEST_READING) -> TextTable:
    """Read text, JSON, Parquet or a workbook, any of which may be compressed with gzip."""
    data = decompress(data, origin)
    if len(data) > MAX_BYTES:
        raise size_error(origin)
    if data.startswith(_PARQUET) and b"\0" in data:
        return _read_parquet(data, origin)
    if data.startswith((_ZIP, _OLD_EXCEL)):
        return _read_workbook(data, origin)
    if reading > 2 and is_json(data):
        return read_json_table(data, origin)
    return read_rows(data, origin, reading)


def decompress(data: bytes, origin: str) -> bytes:
    """Undo any gzip, stopping just past the limit for a table."""
    if not data.startswith(_GZIP):
        return data
    try:
        with gzip.open(io.BytesIO(data)) as stream:
            return stream.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{origin} is not a complete gzip file ({error}). Get it again.") from None


def is_plain_parquet(file: str) -> bool:
    """Tell whether a Parquet file has only text and single numbers, and so holds no audio."""
    import pyarrow.parquet as pq

    try:
        columns = list(pq.ParquetFile(file).schema)
    except (pa.ArrowException, OSError):
        return False
    return all(
        column.logical_type.type == "STRING"
        or not (column.physical_type == "BYTE_ARRAY" or column.max_repetition_level)
        for column in columns
    )


def _read_parquet(data: bytes, origin: str) -> RecordTable:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data), pre_buffer=False)
        batches, size = [], 0
        # Threads do not mix with fork.
        for batch in file.iter_batches(use_threads=False):
            batches.append(batch)
            if (size := size + batch.nbytes) > MAX_BYTES:
                raise size_error(origin)
        table = pa.Table.from_batches(batches, file.schema_arrow).flatten()
        features, columns = hub_features(file.schema_arrow), {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            values = column.combine_chunks()
            if (classes := features.get(name, {}).get("names")) and pa.types.is_integer(
                values.type
            ):
                numbers = pc.index_in(values, pa.array(range(len(classes)), values.type))
                columns[name] = pa.array(classes, pa.string()).take(numbers)
            elif pa.types.is_nested(values.type):
                columns[name] = pa.array(map(to_text, values.to_pylist()), pa.string())
            elif pa.types.is_floating(values.type):
                columns[name] = pc.if_else(pc.is_nan(values), None, values).cast(pa.string())
            elif not (name.endswith(".bytes") or _is_row_index(name, values)):
                columns[name] = values.cast(pa.string())
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"Cannot read {origin} as a Parquet table of text and numbers ({error}). Check that "
            "it is the right file, and complete."
        ) from None
    return table_of_columns(columns, origin)


def _is_row_index(name: str, values: pa.Array) -> bool:
    return name.startswith("__index_level_") and pa.types.is_integer(values.type)


def _read_workbook(data: bytes, origin: str) -> RecordTable:
    import openpyxl

    sheets = {}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise size_error(origin)
        # It warns of styles and extensions, which say nothing of the values.
        with warnings.catch_warnings(action="ignore"):
            workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            for sheet in workbook.worksheets:
                sheet.reset_dimensions()  # Some writers state a wrong size.
                if any(map(any, rows := list(sheet.values))):
                    sheets[sheet.title] = table_of_rows(rows, origin)
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file.
        raise InputError(
            f"Cannot read {origin} as an xlsx workbook ({error}). If it is an archive, give the "
            "table that is in it. Otherwise save it as xlsx, or as CSV in UTF-8."
        ) from None
    if not sheets:
        raise no_rows_error(origin)
    # A sheet of notes has no header that names clips.
    tables = {name: t for name, t in sheets.items() if find_header(t) is not None} or sheets
    if len(tables) > 1:
        raise InputError(
            f"{origin} has several sheets: {truncated_list(list(tables))}. Save the one that you "
            "mean as a file of its own."
        )
    return next(iter(tables.values()))
