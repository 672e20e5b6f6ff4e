"""Downloading a source's files into manilock's own cache, several at a time."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path

import msgspec

from manilock.errors import SourceError
from manilock.model.paths import is_contained, nfc
from manilock.model.runtime import Progress
from manilock.sources.base import (
    LocalCopy,
    Origin,
    PathFilter,
    RemoteFile,
    cache_folder,
    has_checksum,
    short_digest,
)
from manilock.sources.transfer import (
    ReadRange,
    Transfers,
    download_afresh,
    download_file,
    read_local,
)
from manilock.text import pluralize

_THREADS = 8


class _Downloaded(msgspec.Struct, array_like=True):
    """A file in the cache: how its source listed it, and a checksum of the bytes that came."""

    listed: RemoteFile
    checked: RemoteFile


def download_all(
    sizes: Mapping[str, int],
    download: Callable[[str, Transfers], None],
    progress: Progress,
    verb: str = "Downloading",
) -> None:
    """Call `download` for each path. Progress is reported from this thread only."""
    if not sizes:
        return
    stage, total = f"{verb} {pluralize(len(sizes), 'file')}", sum(sizes.values())
    transfers = Transfers(sizes.values())
    progress(stage, 0, total)
    pool, waiting = ThreadPoolExecutor(_THREADS), iter(sizes)
    try:
        running = {pool.submit(download, path, transfers) for path in islice(waiting, _THREADS)}
        while running:
            finished, running = wait(running, timeout=0.1, return_when="FIRST_COMPLETED")
            for future in finished:
                future.result()
            running |= {
                pool.submit(download, path, transfers) for path in islice(waiting, len(finished))
            }
            progress(stage, min(transfers.done, total), total)
        pool.shutdown()
    finally:
        transfers.stopped = True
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
        needed = {p: remote_files[p].size or 0 for p in remote_files if not (folder / p).is_file()}
        if needed:
            with cache_errors(folder):
                self._fill(folder, revision, remote_files, needed, progress)
        root = folder / next(iter(remote_files)) if self.is_one_file else folder
        checked, warnings = remote_files.keys() == needed.keys(), sorted(self.warnings())
        return LocalCopy(str(root), remote_files, checked, warnings=tuple(warnings))

    def warnings(self) -> Iterable[str]:
        """Return what the user should know about the downloads so far."""
        return ()

    def discard(self, copy: LocalCopy, paths: Iterable[str]) -> None:
        for path in paths:
            Path(copy.root, "" if self.is_one_file else path).unlink(missing_ok=True)

    def _fill(
        self,
        folder: Path,
        revision: str,
        listed: Mapping[str, RemoteFile],
        needed: Mapping[str, int],
        progress: Progress,
    ) -> None:
        """Copy the files that an earlier download of this source has, and download the others."""
        index = cache_folder("listings", self.address) / folder.name
        earlier = {file.name: _read_index(file) for file in index.parent.glob("*")}
        copies = {
            path: (folder.with_name(name) / path, entry.checked)
            for name, entries in earlier.items()
            for path, entry in entries.items()
            if path in needed and entry.listed == listed[path] and entry.listed.value
            if (folder.with_name(name) / path).is_file()
        }
        stored: dict[str, _Downloaded] = {}

        def store(path: str, read: ReadRange, expected: RemoteFile, transfers: Transfers) -> None:
            # A file with no checksum or tag gets a new folder each time, but stages in one place.
            key = str(folder / path) if listed[path].scheme else f"{self.address} {path}"
            staged = cache_folder("staging", short_digest(key))
            if checked := _store(read, path, expected, staged, folder / path, transfers):
                stored[path] = _Downloaded(listed[path], checked)

        def copy(path: str, transfers: Transfers) -> None:
            # A hard link would change the old copy's ctime, which a run takes for an edit.
            with suppress(SourceError, FileNotFoundError):  # It was edited or deleted here.
                store(path, partial(read_local, copies[path][0]), copies[path][1], transfers)

        def download(path: str, transfers: Transfers) -> None:
            store(path, partial(self.chunks, revision, path), listed[path], transfers)

        try:
            download_all({path: needed[path] for path in copies}, copy, progress, "Copying")
            download_all({p: needed[p] for p in needed if p not in stored}, download, progress)
        finally:
            with suppress(OSError):  # Without it, a later download only takes longer.
                index.parent.mkdir(parents=True, exist_ok=True)
                index.write_bytes(msgspec.json.encode(_read_index(index) | stored))


@contextmanager
def cache_errors(folder: Path) -> Iterator[None]:
    """Turn a failure to write a download into a `SourceError`."""
    try:
        yield
    except OSError as error:
        raise SourceError(
            f"Cannot write the download to {folder}: {error.strerror or error}. Make room there, "
            "or set MANILOCK_CACHE to another folder, and try again."
        ) from None


def _read_index(file: Path) -> dict[str, _Downloaded]:
    try:
        return msgspec.json.decode(file.read_bytes(), type=dict[str, _Downloaded])
    except (OSError, ValueError, msgspec.DecodeError):
        return {}


def _store(
    read: ReadRange, path: str, expected: RemoteFile, staged: Path, file: Path, transfers: Transfers
) -> RemoteFile | None:
    """Download a file and return its checksum, or None if another process was quicker."""
    from filelock import FileLock  # Only a download should wait for this import.

    for folder in (staged.parent, file.parent):
        folder.mkdir(parents=True, exist_ok=True)
    with FileLock(staged.with_suffix(".lock")):
        if file.is_file():
            return None
        download = download_file if expected.scheme else download_afresh
        digest = download(read, path, expected, staged, file, transfers)
    return expected if has_checksum(expected) else RemoteFile(expected.size, "sha256", digest)
