"""Reading the bytes of a Parquet shard's rows: many in order, or one alone."""

import io
import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, groupby
from threading import get_ident
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from manilock.containers.base import Container, Content, ReadError
from manilock.containers.cells import CellIndex
from manilock.containers.file_stat import stat_signature

_ROWS_AT_ONCE = 32
# An index is small. A cursor holds an open file and a page, which may be a whole row group.
_MAX_INDEXES, _MAX_CURSORS = 1 << 16, 2
_FEWER_ROWS = "it has fewer rows than it says"


class Shard(Container):
    """A key is a row's number. A shard holds no open file, and a few rows in memory at a time."""

    def __init__(self, name: str, file: str, stamp: bytes, column: str, groups: list[int]) -> None:
        self.name, self.file, self.stamp, self.column = name, file, stamp, column
        self.starts = [0, *accumulate(groups)]
        self.largest_group = max(groups, default=0)

    def batch_size(self, files: int, jobs: int) -> int:
        # Reaching a row means reading the rows before it in its group.
        return max(super().batch_size(files, jobs), self.largest_group // jobs + 1)

    def read(self, keys: Sequence[int]) -> Iterator[tuple[Content, bytes] | ReadError]:
        done = 0
        try:
            for data in self._cells(keys):
                yield (
                    ReadError("missing", "its row has no audio")
                    if data is None
                    else (data, self.stamp)
                )
                done += 1
        except (pa.ArrowException, OSError, IndexError) as error:
            yield from [ReadError("unreadable", f"its shard is damaged ({error})")] * (
                len(keys) - done
            )

    def _cells(self, rows: Sequence[int]) -> Iterator[bytes | None]:
        for group, wanted in groupby(rows, lambda row: bisect_right(self.starts, row) - 1):
            start = self.starts[group]
            if len(rows) == 1:
                yield _single_cell(self.file, self.column, group, rows[0] - start)
            else:
                cursor = _Cursor(self.file, self.column, group)
                yield from (cursor.cell(row - start) for row in wanted)


class _Cursor:
    """Reads a row group forwards. To go back, it starts again."""

    _batches: Iterator[pa.RecordBatch]
    #: The batch in hand, and its first row.
    _cells: pa.Array
    _start: int

    def __init__(self, file: str, column: str, group: int) -> None:
        self._shard, self._column, self._group = open_parquet(file), column, group
        if group >= self._shard.num_row_groups:
            raise OSError(_FEWER_ROWS)
        self._rewind()

    def cell(self, row: int) -> bytes | None:
        if row < self._start:
            self._rewind()
        while row >= self._start + len(self._cells):
            if (batch := next(self._batches, None)) is None:
                raise OSError(_FEWER_ROWS)
            self._start, cells = self._start + len(self._cells), batch.column(0)
            self._cells = cells.flatten()[0] if pa.types.is_struct(cells.type) else cells
        cell: bytes | None = self._cells[row - self._start].as_py()
        return cell

    def index(self, stream: BinaryIO) -> CellIndex | None:
        group = self._shard.metadata.row_group(self._group)
        for chunk in map(group.column, range(group.num_columns)):
            if chunk.path_in_schema == self._column:
                return CellIndex.of(stream, chunk, map(self.cell, range(group.num_rows)))
        raise OSError(f"it has no column {self._column}")

    def _rewind(self) -> None:
        self._start, self._cells = 0, pa.nulls(0)
        self._batches = self._shard.iter_batches(
            _ROWS_AT_ONCE, [self._group], [self._column], use_threads=False
        )


def _single_cell(file: str, column: str, group: int, row: int) -> bytes | None:
    """What is remembered between calls goes by the file's stamp, so that an edit is seen."""
    with open(file, "rb") as stream:
        stamp = stat_signature(os.fstat(stream.fileno()))
        if index := _index(file, column, group, stamp):
            return index.cell(stream, row)
    return _kept_cursor(file, column, group, stamp, os.getpid(), get_ident()).cell(row)


@lru_cache(_MAX_INDEXES)
def _index(file: str, column: str, group: int, stamp: bytes) -> CellIndex | None:
    with open(file, "rb") as stream:
        return _Cursor(file, column, group).index(stream)


@lru_cache(_MAX_CURSORS)
def _kept_cursor(
    file: str, column: str, group: int, stamp: bytes, process: int, thread: int
) -> _Cursor:
    return _Cursor(file, column, group)


def open_parquet(file: str) -> pq.ParquetFile:
    return pq.ParquetFile(
        pa.OSFile(os.fsencode(file)), buffer_size=io.DEFAULT_BUFFER_SIZE * 128, pre_buffer=False
    )
