"""Reading the audio bytes of a Parquet shard's rows, in order or shuffled.

Arrow cannot seek within a row group, so reaching a row means reading the rows before it.
"""

import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, groupby
from threading import get_ident

import pyarrow as pa
import pyarrow.parquet as pq

from manilock.containers.base import Container, Content, ReadError
from manilock.containers.file_stat import stat_signature

# Arrow copies every row of a batch, so a larger one slows shuffled reads.
_ROWS_PER_BATCH = 8
_BUFFER_SIZE = 1 << 20
# A cursor holds an open file and a page, which may be a whole row group. A footer is small.
_MAX_CURSORS, _MAX_FOOTERS = 2, 64
_TOO_FEW_ROWS = "it has fewer rows than it says"


class Shard(Container):
    """A Parquet file with embedded audio. A key is a row's number.

    The object holds no open file, so it can be pickled.
    """

    has_rows = True

    def __init__(
        self, name: str, file: str, signature: bytes, column: str, groups: list[int]
    ) -> None:
        self.name, self.file, self.signature, self.column = name, file, signature, column
        #: The first row of each row group, and then the number of rows.
        self.starts = [0, *accumulate(groups)]
        self.largest_group = max(groups, default=0)

    def batch_size(self, files: int, jobs: int) -> int:
        # Each batch reads its row group from the start, so a group is split into few batches.
        return max(super().batch_size(files, jobs), self.largest_group // jobs + 1)

    def read(self, keys: Sequence[int]) -> Iterator[tuple[Content, bytes] | ReadError]:
        done = 0
        try:
            for data in self._read_cells(keys):
                if data is None:
                    yield ReadError("missing", "its row has no audio")
                else:
                    yield data, self.signature
                done += 1
        except (pa.ArrowException, OSError, IndexError) as error:
            failure = ReadError("unreadable", f"its shard is damaged ({error})")
            yield from [failure] * (len(keys) - done)

    def _read_cells(self, rows: Sequence[int]) -> Iterator[bytes | None]:
        for group, group_rows in groupby(rows, lambda row: bisect_right(self.starts, row) - 1):
            if len(rows) == 1:
                # `load` asks for one row at a time, and the next is often the one after it.
                signature = stat_signature(os.stat(self.file))
                owner = os.getpid(), get_ident()
                cursor = _cached_cursor(self.file, signature, self.column, group, owner)
            else:
                cursor = _Cursor(open_parquet(self.file), self.column, group)
            yield from (cursor.cell(row - self.starts[group]) for row in group_rows)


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

    def cell(self, row: int) -> bytes | None:
        if row < self._start:
            self._rewind()
        try:
            while row >= self._start + len(self._cells):
                self._advance()
        except BaseException:
            # After Ctrl-C a batch may have been read and not counted, which would shift every row.
            self._rewind()
            raise
        cell: bytes | None = self._cells[row - self._start].as_py()
        return cell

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


def open_parquet(file: str, footer: pq.FileMetaData | None = None) -> pq.ParquetFile:
    """Open a Parquet file so that it is read a page at a time, not a row group at a time."""
    return pq.ParquetFile(
        pa.OSFile(os.fsencode(file)), metadata=footer, buffer_size=_BUFFER_SIZE, pre_buffer=False
    )
