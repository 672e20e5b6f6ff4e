"""Tar archives, read in place: plain, or compressed with gzip, bzip2, xz or zstd."""

import io
import lzma
import os
import posixpath
import tarfile
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any, BinaryIO

from manilock.containers.base import MAX_BYTES_IN_MEMORY, Container, Content, ReadError
from manilock.containers.volumes import Volumes, Window

_CODECS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ\0": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
_CHUNK_SIZE, _PIECE_BUFFER = 1 << 20, 1 << 17
_open_streams = threading.local()


class Tar(Container):
    """A tar archive. A key is a member's offset in the uncompressed stream, and its size."""

    def __init__(self, name: str, volumes: Volumes, signatures: dict[str, bytes]) -> None:
        self.name, self.volumes, self._signatures = name, volumes, signatures
        self.file, self.signature = volumes.files[0], b"".join(signatures.values())
        start = volumes.read_at(0, 512)
        magic = (codec for mark, codec in _CODECS.items() if start.startswith(mark))
        self.codec = None if start[257:262] == b"ustar" else next(magic, None)

    def signatures(self) -> dict[str, bytes]:
        return self._signatures

    def read(self, keys: Sequence[tuple[int, int]]) -> Iterator[tuple[Content, bytes] | ReadError]:
        with self.volumes.opened() as read_at:
            for offset, size in keys:
                with ExitStack() as stack:
                    try:
                        window: Any = Window(
                            self._unpack_at if self.codec else read_at, offset, size
                        )
                        if size <= MAX_BYTES_IN_MEMORY:
                            yield window.read(size), b""
                        else:
                            yield _copy_to_disk(window, stack) if self.codec else window, b""
                    except (OSError, EOFError, lzma.LZMAError) as error:
                        yield ReadError(
                            "unreadable", f"its archive is damaged ({error}); get it again"
                        )

    def _unpack_at(self, offset: int, length: int) -> bytes:
        """Read uncompressed bytes. That only works forwards, so each thread keeps its stream."""
        key, state = (os.getpid(), self.file, self.signature), _open_streams.__dict__
        stream = state.pop("stream", None)
        if not stream or state["key"] != key or stream.position > offset:
            stream = _ForwardStream(self.volumes, self.codec)
        stream.seek(offset)
        data: bytes = stream.read(length)
        state.update(key=key, stream=stream)
        return data


class _ForwardStream:
    """A tar's uncompressed bytes, which can only be read forwards if it is compressed.

    It remembers the last block that was read, since `tarfile` stops silently at a bad one.
    """

    def __init__(self, volumes: Volumes, codec: str | None) -> None:
        import pyarrow as pa

        self._size = volumes.starts[-1]
        if len(volumes.files) == 1:
            self._raw: Any = pa.OSFile(os.fsencode(volumes.files[0]))
        else:
            self._raw = io.BufferedReader(Window(volumes.read_at, 0, self._size), _PIECE_BUFFER)
        self._codec, self.position = codec, 0
        self.last: bytes = b""
        if codec == "xz":
            self._stream: Any = lzma.LZMAFile(self._raw)  # noqa: SIM115
        else:
            self._stream = pa.CompressedInputStream(self._raw, codec) if codec else self._raw

    def tell(self) -> int:
        return self.position

    def read(self, length: int) -> bytes:
        self.last = bytes(self._stream.read(length))
        self.position += len(self.last)
        return self.last

    def seek(self, offset: int) -> None:
        if not self._codec:
            self.position = self._raw.seek(min(offset, self._size))
        while self.position < offset and self.read(min(_CHUNK_SIZE, offset - self.position)):
            pass


def _copy_to_disk(window: BinaryIO, stack: ExitStack) -> BinaryIO:
    """Copy a large member to disk, since a decoder must be able to seek in it."""
    spool = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    while chunk := window.read(_CHUNK_SIZE):
        spool.write(chunk)
    spool.seek(0)
    return spool


def tar_members(tar: Tar) -> Iterator[tuple[str, tuple[int, int]]]:
    """Yield each file's name and key. Raise `ValueError` unless the whole archive can be read."""
    stream = _ForwardStream(tar.volumes, tar.codec)
    keys: dict[str, tuple[int, int]] = {}
    links: dict[str, str] = {}
    try:
        with tarfile.TarFile(fileobj=stream, encoding="utf-8") as archive:  # type: ignore[arg-type]
            while entry := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # It would keep them all.
                name = posixpath.normpath(entry.name)
                if entry.isreg() and not entry.issparse():
                    keys[name] = entry.offset_data, entry.size
                    yield entry.name, keys[name]
                elif entry.issym() or entry.islnk():
                    folder = posixpath.dirname(name) if entry.issym() else ""
                    links[name] = posixpath.normpath(posixpath.join(folder, entry.linkname))
                elif not entry.isdir():
                    raise ValueError(
                        f"{name} is not an ordinary file, so it must be unpacked first"
                    )
        if stream.last != bytes(tarfile.BLOCKSIZE):
            raise ValueError("it has no end marker, so it is cut short or damaged")
        while chunk := stream.read(_CHUNK_SIZE):
            if chunk.strip(b"\0"):
                raise ValueError("more data follows its end marker")
    except (tarfile.TarError, EOFError, lzma.LZMAError) as error:
        raise ValueError(f"it is cut short or damaged ({error})") from None
    for name, target in links.items():
        if (key := keys.get(links.get(target, target))) is None:
            raise ValueError(f"{name} is a link to no file in it, so it must be unpacked first")
        yield name, key
