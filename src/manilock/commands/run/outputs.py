"""A run's outputs: what was there before it started, and what it wrote."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from manilock.commands.run.watch import FileWatch
from manilock.containers.folder import read_at_most
from manilock.errors import ManilockError
from manilock.model.records import RecordedFile
from manilock.project.redact import Redactor
from manilock.scan.file_hashes import hash_path, list_files
from manilock.scan.workers import Workers

#: In an output folder, only so many files with these endings are tried as score files.
TABLE_ENDINGS, _MAX_TABLES = (".txt", ".csv", ".tsv", ".score", ".scores"), 50
_MAX_TEXT_BYTES = 512 << 20


class Outputs:
    """Tells what a run wrote to its outputs from what was there before."""

    def __init__(self, paths: Sequence[str], redactor: Redactor) -> None:
        self._paths, self._redactor = paths, redactor

    def snapshot(self) -> None:
        """Remember what the outputs hold before the run starts."""
        existing = [path for path in self._paths if os.path.exists(path)]
        self._watches = {path: watch_path(path) for path in existing}
        #: The size and hash of each text file of several lines that was there already.
        self._earlier: dict[str, tuple[int, str]] = {}
        self._old_files = set(files := [file for path in existing for file in _text_files(path)])
        for file in files:
            with suppress(OSError):
                if (data := read_at_most(file, _MAX_TEXT_BYTES)).count(b"\n") > 1:
                    self._earlier[file] = len(data), hashlib.sha256(data).hexdigest()

    def without_hashes(self) -> tuple[RecordedFile, ...]:
        """Return the outputs as they are recorded before the run, with no hashes."""
        return tuple(RecordedFile(path=self._redactor.path(p), sha256=None) for p in self._paths)

    def with_hashes(self, workers: Workers) -> tuple[RecordedFile, ...]:
        """Hash the outputs, and mark as stale those that the run did not write to."""
        outputs = list(self.without_hashes())
        for index, path in enumerate(self._paths):
            with suppress(ManilockError):
                output, watch = (
                    hash_path(path, outputs[index].path, workers),
                    self._watches.get(path),
                )
                stale = (
                    watch is not None
                    and len(watch) == len(list_files(path))
                    and not watch.touched()
                )
                outputs[index] = replace(output, stale=stale)
        return tuple(outputs)

    def new_text_files(self) -> list[str]:
        """Return the files that the run wrote and that may hold scores."""
        touched = {file for watch in self._watches.values() for file in watch.touched()}
        files = (file for path in self._paths for file in _text_files(path))
        return [
            file for file in dict.fromkeys(files) if file in touched or file not in self._old_files
        ]

    def hash_before_append(self, file: str) -> str | None:
        """Return the hash that a file had before the run, if the run may only have added to it."""
        size, sha256 = self._earlier.get(file, (0, ""))
        with suppress(OSError):
            grew = size and os.path.getsize(file) > size
            if grew and hashlib.sha256(read_at_most(file, size)).hexdigest() == sha256:
                return sha256
        return None


def watch_path(path: str) -> FileWatch:
    return FileWatch(entry.file for entry in list_files(path))


def _text_files(path: str) -> list[str]:
    """Return the text files at a path. A checkpoint or other binary file is not read again."""
    try:
        files = [entry.file for entry in list_files(path)]
        if os.path.isdir(path):
            files = [file for file in files if file.lower().endswith(TABLE_ENDINGS)][:_MAX_TABLES]
        return [f for f in files if os.path.isfile(f) and b"\0" not in read_at_most(f, 8192)]
    except (OSError, ManilockError):
        return []
