"""Downloading one file: by several ranges at once if it is large, and resuming an earlier try.

The staged file always holds the download's first bytes. Each later range waits in a file of its
own until its turn comes, so the sizes of those files are all that resuming needs.
"""

import glob
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import BinaryIO

from manilock.errors import SourceError
from manilock.sources.base import RemoteFile, has_checksum, start_hash
from manilock.sources.http_client import FileChangedError, NoRangesError

#: Yields a file's bytes from a start up to an end, or to the file's end.
ReadRange = Callable[[int, int | None], Iterator[bytes]]

RANGES_AT_ONCE = 4
# Services count requests, so the ranges are few and long.
_MIN_SPLIT_BYTES, _MAX_RANGE_BYTES = 8 << 20, 256 << 20
_BLOCK_SIZE = 1 << 20


class Transfers:
    """What the threads of one download share: a count of bytes, and a limit on ranges."""

    def __init__(self, sizes: Iterable[int]) -> None:
        self.done, self.stopped, self._lock = 0, False, threading.Lock()
        self.range_slots = threading.Semaphore(RANGES_AT_ONCE)
        #: Many large files use enough connections as they are.
        self.may_split = sum(size >= _MIN_SPLIT_BYTES for size in sizes) < RANGES_AT_ONCE

    def add(self, size: int) -> None:
        """Count bytes. Once the download is `stopped`, this interrupts the calling thread."""
        if self.stopped:
            raise KeyboardInterrupt
        with self._lock:
            self.done += size


def download_file(
    read: ReadRange, name: str, expected: RemoteFile, staged: Path, file: Path, transfers: Transfers
) -> str:
    """Complete `staged`, check it, and move it to `file`. The caller holds a lock on `staged`.

    Return its hash by `expected`'s scheme, or its SHA-256 if no checksum is listed.
    """
    with open(staged, "a+b") as stream:
        download = _Download(read, expected, stream, transfers)
        download.complete()
        stream.flush()
        os.fsync(stream.fileno())
        size, digest = stream.tell(), download.hasher.hexdigest()
    download.remove_parts()
    if expected.size not in (None, size) or (has_checksum(expected) and digest != expected.value):
        staged.unlink()
        raise SourceError(
            f"The download of {name} does not match the size or checksum that its source "
            "lists, and was thrown away. Try again; if it happens again, tell the publisher."
        )
    staged.replace(file)
    return str(digest)


def download_afresh(
    read: ReadRange, name: str, expected: RemoteFile, staged: Path, file: Path, transfers: Transfers
) -> str:
    """Do as `download_file` does for a file whose version is unknown, so that no part is kept."""

    def discard() -> None:
        staged.unlink(missing_ok=True)
        _remove_parts(staged)

    discard()
    try:
        return download_file(read, name, expected, staged, file, transfers)
    finally:
        discard()


def _remove_parts(staged: Path) -> None:
    for part in staged.parent.glob(f"{glob.escape(staged.stem)}.from-*"):
        part.unlink(missing_ok=True)


class _Download:
    """Appends to a staged file, and hashes what it holds."""

    def __init__(
        self, read: ReadRange, expected: RemoteFile, stream: BinaryIO, transfers: Transfers
    ) -> None:
        self._read, self._expected, self._stream = read, expected, stream
        self._transfers, self._staged, self._is_over = transfers, Path(stream.name), False
        self.hasher, self._size = start_hash(expected, expected.size or 0), expected.size
        self._is_split = transfers.may_split and (self._size or 0) >= _MIN_SPLIT_BYTES
        stream.seek(0)
        for block in _blocks(stream):
            self.hasher.update(block)
            transfers.add(len(block))

    def complete(self) -> None:
        try:
            if self._size and self._is_split:
                self._append_ranges(self._size)
        except NoRangesError:
            pass
        except FileChangedError:
            # Mirrors behind one address may each have their own ETag. One stream cannot be mixed.
            self._stream.truncate(self._stream.seek(0))
            self.hasher = start_hash(self._expected, self._size or 0)
            self.remove_parts()
        if self._size is None or self._stream.tell() < self._size:
            self._append(self._counted(self._read(self._stream.tell(), None)))

    def remove_parts(self) -> None:
        if (self._size or 0) >= _MIN_SPLIT_BYTES:
            _remove_parts(self._staged)

    def _append_ranges(self, size: int) -> None:
        count = RANGES_AT_ONCE * -(-size // (RANGES_AT_ONCE * _MAX_RANGE_BYTES))
        ranges = list(pairwise(size * n // count for n in range(count + 1)))
        ahead: dict[int, Future[None]] = {}
        pool = ThreadPoolExecutor(RANGES_AT_ONCE)
        try:
            for index, (start, end) in enumerate(ranges):
                if start in ahead and (error := ahead[start].exception()):
                    if not isinstance(error, SourceError):
                        raise error
                    # The server may allow fewer connections, so this one goes on when it is alone.
                    wait(ahead.values())
                self._append_part(start, is_counted=start in ahead)
                if self._stream.tell() >= end:
                    continue
                with self._transfers.range_slots:
                    chunks = self._counted(self._read(self._stream.tell(), end))
                    first = next(chunks, b"")  # Only now is it known that ranges work.
                    ahead = ahead or {
                        later[0]: pool.submit(self._download_part, *later)
                        for later in ranges[index + 1 :]
                    }
                    self._append(chain([first], chunks))
                if self._stream.tell() != end:
                    raise NoRangesError("The server sent another range than was asked for.")
        finally:
            self._is_over = True
            pool.shutdown(cancel_futures=True)

    def _download_part(self, start: int, end: int) -> None:
        with self._transfers.range_slots, open(self._part(start), "ab") as part:
            self._transfers.add(part.tell())
            if start + part.tell() < end and not self._is_over:
                for chunk in self._counted(self._read(start + part.tell(), end)):
                    part.write(chunk)
                    if self._is_over:
                        break

    def _append_part(self, start: int, is_counted: bool) -> None:
        with suppress(FileNotFoundError):
            with open(self._part(start), "rb") as part:
                part.seek(self._stream.tell() - start)
                self._append(_blocks(part) if is_counted else self._counted(_blocks(part)))
            self._stream.flush()
            self._part(start).unlink()

    def _append(self, chunks: Iterable[bytes]) -> None:
        for chunk in chunks:
            self._stream.write(chunk)
            self.hasher.update(chunk)
            if self._size is not None and self._stream.tell() > self._size:
                break

    def _counted(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._transfers.add(len(chunk))
            yield chunk

    def _part(self, start: int) -> Path:
        return self._staged.with_suffix(f".from-{start}{self._staged.suffix}")


def read_local(file: Path, start: int, end: int | None) -> Iterator[bytes]:
    """Yield the rest of a file on this machine, as a server without ranges would."""
    if end:
        raise NoRangesError(f"{file} is read in one piece.")
    with open(file, "rb") as stream:
        stream.seek(start)
        yield from _blocks(stream)


def _blocks(stream: BinaryIO) -> Iterator[bytes]:
    return iter(partial(stream.read, _BLOCK_SIZE), b"")
