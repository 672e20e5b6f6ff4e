"""Reading the audio bytes of a shard's rows, in order or shuffled.

Arrow cannot seek within a Parquet row group, so reaching a row means reading the rows before it.
"""

import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, groupby
from threading import get_ident
from typing import TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from manilock.containers.arrow_file import ArrowFile
from manilock.containers.base import Container, Content, ReadError
from manilock.containers.file_kind import ARROW, file_kind
from manilock.containers.file_stat import stat_signature
from manilock.containers.folder import read_at_most

# Arrow copies every row of a batch, so a larger one slows shuffled reads.
_ROWS_PER_BATCH = 8
_BUFFER_SIZE = 1 << 20
# A cursor holds an open file and a page, which may be a whole row group. A footer is small.
_MAX_CURSORS, _MAX_FOOTERS, _MAX_MAPPED_FILES = 2, 64, 1024
_TOO_FEW_ROWS = "it has fewer rows than it says"

ShardFile: TypeAlias = pq.ParquetFile | ArrowFile


class Shard(Container):
    """A Parquet or Arrow file with embedded audio. A key is a row's number.

    The object holds no open file, so it can be pickled.
    """

    has_rows = True

    def __init__(
        self,
        name: str,
        file: str,
        signature: bytes,
        column: str,
        groups: list[int],
        rates: Sequence[int] | None = None,
    ) -> None:
        self.name, self.file, self.signature, self.column = name, file, signature, column
        #: Each row's sample rate, if the cells are arrays of samples and not encoded files.
        self.rates = rates
        #: The first row of each row group, and then the number of rows.
        self.starts = [0, *accumulate(groups)]
        self.largest_group = max(groups, default=0)

    def batch_size(self, files: int, jobs: int) -> int:
        # Each batch reads its row group from the start, so a group is split into few batches.
        return max(super().batch_size(files, jobs), self.largest_group // jobs + 1)

    def read(self, keys: Sequence[int]) -> Iterator[tuple[Content, bytes] | ReadError]:
        done = 0
        try:
            for row, cell in zip(keys, self._read_cells(keys), strict=True):
                yield self._content(row, cell)
                done += 1
        except (pa.ArrowException, OSError, LookupError) as error:
            failure = ReadError("unreadable", f"its shard is damaged ({error})")
            yield from [failure] * (len(keys) - done)

    def _content(self, row: int, cell: pa.Scalar) -> tuple[Content, bytes] | ReadError:
        if not cell.is_valid:
            return ReadError("missing", "its row has no audio")
        if self.rates is None:
            return cell.as_py(), self.signature
        from manilock.containers.sample_arrays import wav_bytes

        try:
            return wav_bytes(cell, self.rates[row]), self.signature
        except ValueError as error:
            return ReadError("unreadable", str(error))

    def _read_cells(self, rows: Sequence[int]) -> Iterator[pa.Scalar]:
        for group, group_rows in groupby(rows, lambda row: bisect_right(self.starts, row) - 1):
            if len(rows) == 1:
                # `load` asks for one row at a time, and the next is often the one after it.
                signature = stat_signature(os.stat(self.file))
                owner = os.getpid(), get_ident()
                cursor = _cached_cursor(self.file, signature, self.column, group, owner)
            else:
                cursor = _Cursor(open_parquet(self.file), self.column, group)
            yield from (cursor.cell(row - self.starts[group]) for row in group_rows)


class ArrowShard(Shard):
    """An Arrow file with embedded audio, in which any row can be reached at once."""

    def _read_cells(self, rows: Sequence[int]) -> Iterator[pa.Scalar]:
        cells = _cached_arrow_column(self.file, stat_signature(os.stat(self.file)), self.column)
        return map(cells.__getitem__, rows)


class _Cursor:
    """Reads one column of one row group forwards. To go back, it starts again."""

    _batches: Iterator[pa.RecordBatch]
    #: The cells of the current batch, and the number of its first row.
    _cells: pa.Array
    _start: int

    def __init__(self, shard: pq.ParquetFile, column: str, group: int) -> None:
        if group >= shard.num_row_groups:
            raise OSError(_TOO_FEW_ROWS)
        self._shard, self._column, self._group = shard, column, group
        self._rewind()

    def cell(self, row: int) -> pa.Scalar:
        if row < self._start:
            self._rewind()
        try:
            while row >= self._start + len(self._cells):
                self._advance()
        except BaseException:
            # After Ctrl-C a batch may have been read and not counted, which would shift every row.
            self._rewind()
            raise
        return self._cells[row - self._start]

    def _advance(self) -> None:
        if (batch := next(self._batches, None)) is None:
            raise OSError(_TOO_FEW_ROWS)
        self._start, cells = self._start + len(self._cells), batch.column(0)
        self._cells = cells.flatten()[0] if pa.types.is_struct(cells.type) else cells

    def _rewind(self) -> None:
        self._start, self._cells = 0, pa.nulls(0)
        self._batches = self._shard.iter_batches(
            _ROWS_PER_BATCH, [self._group], [self._column], use_threads=False
        )


@lru_cache(_MAX_CURSORS)
def _cached_cursor(
    file: str, signature: bytes, column: str, group: int, owner: tuple[int, int]
) -> _Cursor:
    """Return a cursor that one thread of one process, its `owner`, reuses between calls.

    The file's stat signature is part of the cache's key, so that an edit is seen.
    """
    return _Cursor(open_parquet(file, _cached_footer(file, signature)), column, group)


@lru_cache(_MAX_FOOTERS)
def _cached_footer(file: str, signature: bytes) -> pq.FileMetaData:
    with open_parquet(file) as shard:
        return shard.metadata


@lru_cache(_MAX_MAPPED_FILES)
def _cached_arrow_column(file: str, signature: bytes, column: str) -> pa.ChunkedArray:
    return ArrowFile(file).column(column)


def open_shard(file: str) -> ShardFile:
    """Open a Parquet or an Arrow file, whichever its first bytes say that it is."""
    is_arrow = file_kind(read_at_most(file, 8)) == ARROW
    return ArrowFile(file) if is_arrow else open_parquet(file)


def open_parquet(file: str, footer: pq.FileMetaData | None = None) -> pq.ParquetFile:
    """Open a Parquet file so that it is read a page at a time, not a row group at a time."""
    return pq.ParquetFile(
        pa.OSFile(os.fsencode(file)), metadata=footer, buffer_size=_BUFFER_SIZE, pre_buffer=False
    )
