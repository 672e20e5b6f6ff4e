"""What an unfinished pin has decoded, so that the next attempt need not decode it again.

Facts are kept by SHA-256, and every byte is still read, so a stale entry can do no harm.
"""

import hashlib
import shutil
from contextlib import suppress
from pathlib import Path
from time import monotonic

import pyarrow as pa

from manilock.errors import ProjectError
from manilock.model.manifest import read_parquet, write_parquet
from manilock.project.local_state import LocalState, read_regular_file

_SECONDS_BETWEEN_WRITES = 0.5


class Journal:
    def __init__(self, local: LocalState, root: str) -> None:
        self._local, self._folder = local, local.cached("journal", root)
        self._waiting: list[pa.Table] = []
        self._written = monotonic()

    def read(self) -> list[pa.Table]:
        tables = []
        with suppress(OSError, ProjectError):
            for file in self._folder.glob("*"):
                if file == self._file_for(data := read_regular_file(file)):
                    tables.append(read_parquet(data, file.name))
        return tables

    def add(self, facts: pa.Table) -> None:
        self._waiting.append(facts)
        if monotonic() - self._written > _SECONDS_BETWEEN_WRITES:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            data = write_parquet(pa.concat_tables(self._waiting))
            self._local.cache(self._file_for(data), data)
        self._waiting, self._written = [], monotonic()

    def clear(self) -> None:
        with suppress(ProjectError):
            shutil.rmtree(self._local.own(self._folder), ignore_errors=True)

    def _file_for(self, data: bytes) -> Path:
        """Name an entry so that neither a damaged one nor another decoder's is ever used."""
        from manilock.model.runtime import library_versions

        return self._folder / hashlib.sha256(ascii(library_versions()).encode() + data).hexdigest()
