"""Which columns of a Parquet or Arrow file hold audio, in whatever form."""

import hashlib
import re
from collections.abc import Iterator

import msgspec
import pyarrow as pa

from manilock.containers.file_kind import AUDIO_START
from manilock.containers.shard_reader import ShardFile

_IMAGE_START = re.compile(rb"(?s)\x89PNG|\xff\xd8\xff|GIF8|RIFF....WEBP")
_AUDIO_NAME = re.compile(r"(?i)(?:^|[._])(?:audios?|array|wav|waveform|speech|samples|signal|pcm)$")
_ROWS_PER_BATCH = 32


def columns_with_audio(shard: ShardFile, skip: str = "") -> list[str]:
    """Return the columns, other than `skip`, that hold encoded files or arrays of samples."""
    columns = []
    for column in shard.schema_arrow:
        if column.name != skip and may_hold_audio(column):
            first = next(
                (cell for cell in _read_cells(shard, column.name) if _has_data(cell)), None
            )
            data = next(_bytes_in(first), None)
            if data is None:
                is_audio = first is not None
            else:
                expected = pa.types.is_nested(column.type) or _AUDIO_NAME.search(column.name)
                is_audio = bool(
                    AUDIO_START.match(data) or (expected and not _IMAGE_START.match(data))
                )
            if is_audio:
                columns.append(column.name)
    return columns


def may_hold_audio(column: pa.Field) -> bool:
    """Return whether a column's type is bytes, or lists of numbers under an audio-like name."""
    kind = getattr(column.type, "storage_type", column.type)
    if pa.types.is_struct(kind):
        return any(map(may_hold_audio, kind))
    if hasattr(kind, "value_field"):
        inner = kind.value_type
        if pa.types.is_floating(inner) or pa.types.is_integer(inner):
            return bool(_AUDIO_NAME.search(column.name))
        return may_hold_audio(kind.value_field.with_name(column.name))
    return "binary" in str(kind)


def cell_hashes(shard: ShardFile, column: str) -> list[str | None]:
    """Return a SHA-256 for each row: of the file in its cell, or else of the cell's values."""
    return [
        hashlib.sha256(b"".join(_bytes_in(cell)) or msgspec.msgpack.encode(cell)).hexdigest()
        if _has_data(cell)
        else None
        for cell in _read_cells(shard, column)
    ]


def _read_cells(shard: ShardFile, column: str) -> Iterator[object]:
    for batch in shard.iter_batches(_ROWS_PER_BATCH, columns=[column], use_threads=False):
        yield from (cell.as_py() for cell in batch.column(0))


def _has_data(cell: object) -> bool:
    """Return whether a cell holds bytes or numbers. One that only names a file does not."""
    if isinstance(cell, dict):
        return any(map(_has_data, cell.values()))
    if isinstance(cell, list):
        return any(isinstance(value, int | float) or _has_data(value) for value in cell)
    return isinstance(cell, bytes) and bool(cell)


def _bytes_in(cell: object) -> Iterator[bytes]:
    if isinstance(cell, bytes):
        yield cell
    elif isinstance(cell, dict | list):
        for value in cell.values() if isinstance(cell, dict) else cell:
            yield from _bytes_in(value)
