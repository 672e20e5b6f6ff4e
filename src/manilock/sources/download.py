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

_AT_ONCE = 8


class ByteCounter:
    """Counts bytes across threads, and stops them when the job is given up."""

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
    meter: ByteCounter,
    progress: Progress,
) -> None:
    """Call `download` for each path. Progress is reported from this thread only."""
    if not sizes:
        return
    stage, total = f"Downloading {pluralize(len(sizes), 'file')}", sum(sizes.values())
    progress(stage, 0, total)
    pool, waiting = ThreadPoolExecutor(_AT_ONCE), iter(sizes)
    try:
        running = {pool.submit(download, path) for path in islice(waiting, _AT_ONCE)}
        while running:
            finished, running = wait(running, timeout=0.1, return_when="FIRST_COMPLETED")
            for future in finished:
                future.result()
            running |= {pool.submit(download, path) for path in islice(waiting, len(finished))}
            progress(stage, meter.done, total)
        pool.shutdown()
    finally:
        meter.stopped = True
        pool.shutdown(wait=False)


class DownloadedOrigin(Origin):
    #: Whether the address names one file, which is then the whole source.
    is_one_file = False
    _listings: dict[str, dict[str, RemoteFile]] | None = None

    @abstractmethod
    def listing(self, revision: str) -> dict[str, RemoteFile]:
        """Ask the service for all its files."""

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
        folder, meter = (
            cache_folder("downloads", self.address, revision, remote_files),
            ByteCounter(),
        )
        needed = {p: remote_files[p].size or 0 for p in remote_files if not (folder / p).is_file()}

        def download(path: str) -> None:
            self._download(revision, path, remote_files[path], folder / path, meter)

        download_all(needed, download, meter, progress)
        root = folder / next(iter(remote_files)) if self.is_one_file else folder
        return LocalCopy(str(root), remote_files, checked=remote_files.keys() == needed.keys())

    def discard(self, copy: LocalCopy, paths: Iterable[str]) -> None:
        for path in paths:
            Path(copy.root, "" if self.is_one_file else path).unlink(missing_ok=True)

    def _download(
        self, revision: str, path: str, promise: RemoteFile, file: Path, meter: ByteCounter
    ) -> None:
        from filelock import FileLock

        staged = cache_folder("staging", short_digest(str(file)))
        for folder in (staged.parent, file.parent):
            folder.mkdir(parents=True, exist_ok=True)
        with FileLock(staged.with_suffix(".lock")):
            if file.is_file():
                return  # Another process was quicker.
            with open(staged, "ab") as stream:
                meter.add(stream.tell())
                if promise.size is None or stream.tell() < promise.size:
                    for chunk in self.chunks(revision, path, stream.tell(), None):
                        meter.add(stream.write(chunk))
                        if promise.size is not None and stream.tell() > promise.size:
                            break
                stream.flush()
                os.fsync(stream.fileno())
            if not matches_checksum(promise, str(staged)):
                staged.unlink()
                raise SourceError(
                    f"The download of {path} has not the size or checksum that {self.address} "
                    "lists, and was thrown away. Try again; if it recurs, tell the publisher."
                )
            staged.replace(file)
