"""What an unfinished pin has decoded, so that the next attempt need not decode it again.

The results are stored by SHA-256, and every byte is still read, so a stale entry can do no harm.
"""

import hashlib
import shutil
from contextlib import suppress
from pathlib import Path
from time import monotonic

import pyarrow as pa

from manilock.errors import ProjectError
from manilock.model.parquet import read_parquet, write_parquet
from manilock.model.runtime import library_versions
from manilock.project.local_state import LocalState, read_regular_file

_SECONDS_BETWEEN_WRITES = 0.5


class Journal:
    """The decoding results for the source at `root`, saved as they arrive."""

    def __init__(self, local: LocalState, root: str) -> None:
        self._local, self._folder = local, local.cache_path("journal", root)
        self._pending: list[pa.Table] = []
        self._last_write = monotonic()

    def read(self) -> list[pa.Table]:
        """Return what earlier attempts saved."""
        tables = []
        with suppress(OSError, ProjectError):
            for file in self._folder.glob("*"):
                if file == self._file_for(data := read_regular_file(file)):
                    tables.append(read_parquet([data], file.name))
        return tables

    def add(self, audio_info: pa.Table) -> None:
        self._pending.append(audio_info)
        if monotonic() - self._last_write > _SECONDS_BETWEEN_WRITES:
            self.flush()

    def flush(self) -> None:
        if self._pending:
            for data in write_parquet(pa.concat_tables(self._pending)):
                self._local.write_cache(self._file_for(data), data)
        self._pending, self._last_write = [], monotonic()

    def clear(self) -> None:
        with suppress(ProjectError):
            shutil.rmtree(self._local.safe_path(self._folder), ignore_errors=True)

    def _file_for(self, data: bytes) -> Path:
        """Name an entry so that neither a damaged one nor another decoder's is ever used."""
        return self._folder / hashlib.sha256(ascii(library_versions()).encode() + data).hexdigest()
