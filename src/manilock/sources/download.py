"""Downloading a source's files into manilock's own cache, several at a time."""

import os
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import islice
from pathlib import Path

from manilock.errors import SourceError
from manilock.model.paths import is_contained, nfc
from manilock.model.runtime import Progress
from manilock.sources.base import (
    LocalCopy,
    Origin,
    PathFilter,
    RemoteFile,
    cache_folder,
    matches_checksum,
    short_digest,
)
from manilock.text import pluralize

_THREADS = 8


class ByteCounter:
    """Counts downloaded bytes across threads, and interrupts them once `stopped` is set."""

    def __init__(self) -> None:
        self.done, self.stopped, self._lock = 0, False, threading.Lock()

    def add(self, size: int) -> None:
        if self.stopped:
            raise KeyboardInterrupt
        with self._lock:
            self.done += size


def download_all(
    sizes: Mapping[str, int],
    download: Callable[[str], None],
    counter: ByteCounter,
    progress: Progress,
) -> None:
    """Call `download` for each path. Progress is reported from this thread only."""
    if not sizes:
        return
    stage, total = f"Downloading {pluralize(len(sizes), 'file')}", sum(sizes.values())
    progress(stage, 0, total)
    pool, waiting = ThreadPoolExecutor(_THREADS), iter(sizes)
    try:
        running = {pool.submit(download, path) for path in islice(waiting, _THREADS)}
        while running:
            finished, running = wait(running, timeout=0.1, return_when="FIRST_COMPLETED")
            for future in finished:
                future.result()
            running |= {pool.submit(download, path) for path in islice(waiting, len(finished))}
            progress(stage, counter.done, total)
        pool.shutdown()
    finally:
        counter.stopped = True
        pool.shutdown(wait=False)


class DownloadedOrigin(Origin):
    """An origin whose files go into manilock's cache. A subclass has `listing` and `chunks`."""

    #: Whether the address names one file, which is then the whole source.
    is_one_file = False
    _listings: dict[str, dict[str, RemoteFile]] | None = None

    @abstractmethod
    def listing(self, revision: str) -> dict[str, RemoteFile]:
        """Ask the service for the size and checksum of every file, by path."""

    def remote_files(self, revision: str, wanted: PathFilter) -> dict[str, RemoteFile]:
        self._listings = self._listings or {}
        if revision not in self._listings:
            self._listings[revision] = self.listing(revision)
        listed = self._listings[revision]
        if unsafe := next((path for path in listed if not is_contained(path)), None):
            raise SourceError(f"{self.address} lists {unsafe}, which would lie outside its folder.")
        return {path: listed[path] for path in listed if self.is_one_file or wanted(nfc(path))}

    def download(self, revision: str, wanted: PathFilter, progress: Progress) -> LocalCopy:
        remote_files = self.remote_files(revision, wanted)
        if not remote_files:
            raise SourceError(
                f"{self.address} has none of the wanted files. Check the address and any --include."
            )
        folder = cache_folder("downloads", self.address, revision, remote_files)
        counter = ByteCounter()
        needed = {p: remote_files[p].size or 0 for p in remote_files if not (folder / p).is_file()}

        def download(path: str) -> None:
            self._download_file(revision, path, remote_files[path], folder / path, counter)

        download_all(needed, download, counter, progress)
        root = folder / next(iter(remote_files)) if self.is_one_file else folder
        return LocalCopy(str(root), remote_files, checked=remote_files.keys() == needed.keys())

    def discard(self, copy: LocalCopy, paths: Iterable[str]) -> None:
        for path in paths:
            Path(copy.root, "" if self.is_one_file else path).unlink(missing_ok=True)

    def _download_file(
        self, revision: str, path: str, expected: RemoteFile, file: Path, counter: ByteCounter
    ) -> None:
        """Download one file, resuming an earlier attempt, and move it into place if it is valid."""
        from filelock import FileLock  # Only a download should wait for this import.

        staged = cache_folder("staging", short_digest(str(file)))
        for folder in (staged.parent, file.parent):
            folder.mkdir(parents=True, exist_ok=True)
        with FileLock(staged.with_suffix(".lock")):
            if file.is_file():
                return  # Another process was quicker.
            with open(staged, "ab") as stream:
                counter.add(stream.tell())
                if expected.size is None or stream.tell() < expected.size:
                    for chunk in self.chunks(revision, path, stream.tell(), None):
                        counter.add(stream.write(chunk))
                        if expected.size is not None and stream.tell() > expected.size:
                            break
                stream.flush()
                os.fsync(stream.fileno())
            if not matches_checksum(expected, str(staged)):
                staged.unlink()
                raise SourceError(
                    f"The download of {path} does not match the size or checksum that "
                    f"{self.address} lists, and was thrown away. Try again; if it happens again, "
                    "tell the publisher."
                )
            staged.replace(file)
