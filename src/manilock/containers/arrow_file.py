"""Arrow files, as `datasets` writes them with `save_to_disk`, read like Parquet files."""

import os
from collections.abc import Iterator, Sequence
from typing import Self

import pyarrow as pa

_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


class ArrowFile:
    """The part of `ParquetFile`'s interface that shards need. The file is mapped, not read."""

    def __init__(self, file: str) -> None:
        with pa.memory_map(os.fsencode(file)) as mapped:
            data = mapped.read_buffer()
        if data[:6].to_pybytes() == b"ARROW1":
            self.table = pa.ipc.open_file(data).read_all()
        else:
            self.table = pa.ipc.open_stream(data).read_all()
            # Arrow takes a stream that was cut between two batches for a whole one.
            if data[-len(_END_OF_STREAM) :].to_pybytes() != _END_OF_STREAM:
                raise OSError("it has no end marker")
        self.table.validate(full=True)  # A damaged offset would crash the process.
        self.schema_arrow = self.table.schema

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        del self.table

    def read(self, columns: Sequence[str], use_threads: bool) -> pa.Table:
        """Return these columns. A struct's field is named as in `audio.path`."""
        return pa.table({name: self.column(name) for name in columns})

    def column(self, name: str) -> pa.ChunkedArray:
        return (self.table if name in self.schema_arrow.names else self.table.flatten())[name]

    def iter_batches(
        self, batch_size: int, columns: Sequence[str], use_threads: bool
    ) -> Iterator[pa.RecordBatch]:
        yield from self.table.select(columns).to_batches(batch_size)
