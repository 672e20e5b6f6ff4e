"""Tar archives, read in place: plain, or compressed with gzip, bzip2, xz or zstd."""

import hashlib
import os
import posixpath
import tarfile
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from manilock.containers.base import (
    MAX_BYTES_IN_MEMORY,
    Archive,
    Content,
    ReadError,
    UnsupportedError,
    damage_error,
    spooled,
)
from manilock.containers.compression import CutShortError, codec_of, decompress
from manilock.containers.file_kind import TAR
from manilock.containers.file_stat import all_settled
from manilock.containers.gzip_index import decompress_from, point_before
from manilock.containers.links import NO_FILE, NO_FILE_ERROR, Links
from manilock.containers.pointers import POINTER_STARTS
from manilock.containers.read_ahead import prefetched
from manilock.containers.tar_cache import TarCache
from manilock.containers.volumes import HashingReader, ReadAt, Volumes, Window

_CHUNK_SIZE, _MIN_CACHED_SIZE = 1 << 20, 4 << 20
_POINTER_START_SIZE = max(map(len, POINTER_STARTS))
_open_streams = threading.local()


class Tar(Archive):
    """A tar archive. A key is a member's offset in the uncompressed stream, and its size."""

    kind = TAR

    def __init__(self, name: str, volumes: Volumes, signatures: dict[str, bytes]) -> None:
        super().__init__(name, volumes, signatures)
        self.file, self.signature = volumes.files[0], b"".join(signatures.values())
        start = volumes.read_at(0, 512)
        self.codec = None if start[257:262] == b"ustar" else codec_of(start)
        #: Set if members are to be read in any order.
        self.cache: TarCache | None = None

    def read(self, keys: Sequence[Any]) -> Iterator[tuple[Content, bytes] | ReadError]:
        with self.volumes.opened() as read_at:
            for key in keys:
                with ExitStack() as stack:
                    try:
                        yield (
                            NO_FILE_ERROR
                            if key == NO_FILE
                            else (self._read(read_at, key, stack), b"")
                        )
                    except OSError as error:
                        yield damage_error(error)

    def _read(self, read_at: ReadAt, key: Any, stack: ExitStack) -> Content:
        offset, size = key
        if not self.codec:
            window: Any = Window(read_at, offset, size)
            return window.read(size) if size <= MAX_BYTES_IN_MEMORY else window  # type: ignore[no-any-return]
        # Decompressing only works forwards, so each thread keeps its stream.
        owner, state = (os.getpid(), self.file, self.signature), _open_streams.__dict__
        stream = state.pop("stream", None)
        stream = self._stream_before(offset, stream if stream and state["owner"] == owner else None)
        stream.seek(offset)
        content = spooled(stream.chunks(size), size, stack)
        state.update(owner=owner, stream=stream)
        return content

    def _stream_before(self, offset: int, current: "_Decompressed | None") -> "_Decompressed":
        """Return the stream from which `offset` is reached soonest."""
        position, read_at = current.position if current else 0, self.volumes.read_at
        if self.cache and self.codec == "gzip" and not 0 <= offset - position < _CHUNK_SIZE:
            # Reading in the archive's own order needs no index, so going back is what builds one.
            index = self.cache.index(self.volumes if offset < position else None)
            point = point_before(index, offset) if index else None
            if index and point and not point.position <= position <= offset:
                return _Decompressed(decompress_from(read_at, index, point), point.position)
        if current and position <= offset:
            return current
        return _Decompressed(decompress(read_at, self.codec or ""))


class _Plain:
    """A tar's bytes. It keeps the last read, since `tarfile` stops silently at a bad block."""

    def __init__(self, read_at: ReadAt) -> None:
        self._read_at, self.position, self.last = read_at, 0, b""

    def tell(self) -> int:
        return self.position

    def seek(self, offset: int) -> None:
        self.position = offset

    def read(self, length: int) -> bytes:
        self.last = self._read_at(self.position, length)
        self.position += len(self.last)
        return self.last


class _Decompressed(_Plain):
    """The bytes of a compressed tar from `position` on, which can only be read forwards."""

    def __init__(self, source: Iterator[bytes], position: int = 0) -> None:
        self._source, self._buffer, self.position, self.last = (
            source,
            memoryview(b""),
            position,
            b"",
        )

    def seek(self, offset: int) -> None:
        while self.position < offset and self._take(offset - self.position):
            pass

    def read(self, length: int) -> bytes:
        chunks = []
        while length and (chunk := self._take(length)):
            chunks.append(chunk)
            length -= len(chunk)
        self.last = b"".join(chunks)
        return self.last

    def chunks(self, length: int) -> Iterator[memoryview]:
        """Yield exactly `length` bytes, without copying them."""
        while length:
            if not (chunk := self._take(length)):
                raise CutShortError("it ends inside a file")
            length -= len(chunk)
            yield chunk

    def _take(self, at_most: int) -> memoryview:
        buffer = self._buffer or memoryview(next(self._source, b""))
        chunk, self._buffer = buffer[:at_most], buffer[at_most:]
        self.position += len(chunk)
        return chunk


def cached_tar_members(tar: Tar, cache_root: Path) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Do as `tar_members` does, and prepare a large tar for being read in any order."""
    if tar.volumes.starts[-1] < _MIN_CACHED_SIZE or not all_settled([*tar.signatures().values()]):
        return tar_members(tar)
    tar.cache = TarCache(cache_root, tar.signatures())
    return iter(tar.cache.members(lambda: list(tar_members(tar))))


def tar_members(tar: Tar, with_hashes: bool = False) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Yield each file's name and key. Raise `OSError` unless the whole archive can be read.

    Listing a compressed tar reads all of it, so `with_hashes` fills its `hashes` on the way.
    """
    files: dict[str, tuple[int, ...]] = {}
    links: dict[str, str] = {}
    folders: set[str] = set()
    with tar.volumes.opened() as read_at, ExitStack() as stack:
        thread = stack.enter_context(ThreadPoolExecutor(1))
        stream, reader = _Plain(read_at), HashingReader(tar.volumes, read_at, thread)
        if tar.codec:
            chunks = prefetched(decompress(reader.read_at if with_hashes else read_at, tar.codec))
            stream = _Decompressed(stack.enter_context(closing(chunks)))
        hashes = {}
        for entry in _entries(stream):
            name = posixpath.normpath(entry.name)
            if entry.issparse():
                raise UnsupportedError(f"its member {name} is a sparse file")
            if entry.issym():
                links[name] = entry.linkname
            elif entry.islnk():
                # A file that tar is given twice is stored again as a hard link to itself.
                if (target := posixpath.normpath(entry.linkname)) != name:
                    links[name] = "../" * name.count("/") + target
            elif entry.isdir():
                folders.add(name)
            else:
                files[name] = (entry.offset_data, entry.size) if entry.isreg() else NO_FILE
                yield entry.name, files[name]
                if with_hashes and entry.isreg() and isinstance(stream, _Decompressed):
                    hashes[files[name]] = _hash(stream.chunks(entry.size))
    if not (files or links or folders or tar.codec) and stream.position > tarfile.RECORDSIZE:
        raise OSError("it holds only zeros")
    tar.hashes, tar.part_hashes = hashes, reader.hashes()
    yield from Links(files, links, folders).members()


def _entries(stream: _Plain) -> Iterator[tarfile.TarInfo]:
    """Yield each header, with the stream at the start of its file. Then check the end."""
    try:
        with tarfile.TarFile(fileobj=stream, encoding="utf-8") as archive:  # type: ignore[arg-type]
            while entry := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # It would keep them all.
                yield entry
    except (tarfile.TarError, ValueError) as error:
        if stream.read(1):
            raise OSError(str(error)) from None
        raise CutShortError(str(error)) from None
    if stream.last != bytes(tarfile.BLOCKSIZE):
        is_cut = len(stream.last) < tarfile.BLOCKSIZE
        raise CutShortError("it has no end marker") if is_cut else OSError("a header is invalid")
    while chunk := stream.read(_CHUNK_SIZE):
        if chunk.strip(b"\0"):
            raise UnsupportedError(
                "more data follows its end marker, as if several tars were joined",
                "Give them as separate files, or unpack it with `tar --ignore-zeros`",
            )


def _hash(chunks: Iterator[memoryview]) -> str | None:
    """Return a file's SHA-256, or None if it may be a pointer file, which needs a closer look."""
    sha256, start = hashlib.sha256(), b""
    for chunk in chunks:
        sha256.update(chunk)
        start += chunk[: _POINTER_START_SIZE - len(start)]
    return None if start.startswith(POINTER_STARTS) else sha256.hexdigest()
