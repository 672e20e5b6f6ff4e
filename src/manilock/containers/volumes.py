"""Bytes that can be read at any offset: an archive's file, or the parts of a split one."""

import hashlib
import io
import os
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import accumulate
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_READS_AHEAD = 8

#: Takes an offset and a length. It returns fewer bytes only at the end.
ReadAt = Callable[[int, int], bytes]


class Volumes:
    """One or more files, read as if they were joined end to end."""

    def __init__(self, files: Sequence[str], sizes: Sequence[int]) -> None:
        self.files, self.starts = files, [0, *accumulate(sizes)]

    @contextmanager
    def opened(self) -> Iterator[ReadAt]:
        """Yield a function that reads at any offset. The files are closed afterwards."""
        with ExitStack() as stack:
            streams: dict[int, io.FileIO] = {}

            def read_part(part: int, offset: int, length: int) -> bytes:
                if part not in streams:
                    streams[part] = stack.enter_context(io.FileIO(self.files[part]))
                streams[part].seek(offset)
                return streams[part].read(length)

            yield self._join_parts(read_part)

    def read_at(self, offset: int, length: int) -> bytes:
        """Read once, and leave no file open."""
        with self.opened() as read_at:
            return read_at(offset, length)

    def _join_parts(self, read_part: Callable[[int, int, int], bytes]) -> ReadAt:
        starts = self.starts

        def read_at(offset: int, length: int) -> bytes:
            pieces, end = [], min(offset + length, starts[-1])
            while 0 <= offset < end:
                part = bisect_right(starts, offset) - 1
                piece = read_part(part, offset - starts[part], min(end, starts[part + 1]) - offset)
                if not piece:
                    break
                pieces.append(piece)
                offset += len(piece)
            return b"".join(pieces)

        return read_at


class HashingReader:
    """Hashes each of the files while they are read from front to back.

    A thread of its own does that, so that whoever decompresses them need not wait.
    """

    def __init__(self, volumes: Volumes, read_at: ReadAt, thread: "Executor") -> None:
        self._volumes, self._read_at, self._done = volumes, read_at, 0
        self._hashers = [hashlib.sha256() for _ in volumes.files]
        self._thread, self._running = thread, deque["Future[None]"]()

    def read_at(self, offset: int, length: int) -> bytes:
        data = self._read_at(offset, length)
        self._running.append(self._thread.submit(self._hash, offset, data))
        if len(self._running) > _READS_AHEAD:
            self._running.popleft().result()
        return data

    def hashes(self) -> dict[str, str]:
        """Return each file's SHA-256, or nothing unless every byte has been read."""
        while self._running:
            self._running.popleft().result()
        pairs = zip(self._volumes.files, self._hashers, strict=True)
        is_whole = self._done == self._volumes.starts[-1]
        return {file: hasher.hexdigest() for file, hasher in pairs} if is_whole else {}

    def _hash(self, offset: int, data: bytes) -> None:
        starts = self._volumes.starts
        while offset <= self._done < offset + len(data):
            part = bisect_right(starts, self._done) - 1
            end = min(offset + len(data), starts[part + 1])
            self._hashers[part].update(memoryview(data)[self._done - offset : end - offset])
            self._done = end


class Window(io.RawIOBase):
    """A range of bytes, as a seekable file of its own."""

    def __init__(self, read_at: ReadAt, start: int, size: int) -> None:
        self._read_at, self._start, self._size, self._position = read_at, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def read_at(self, offset: int, length: int) -> bytes:
        return self._read_at(self._start + offset, min(length, self._size - offset))

    def readinto(self, buffer: Any) -> int:
        wanted = max(0, min(len(buffer), self._size - self._position))
        data = self._read_at(self._start + self._position, wanted)
        if len(data) < wanted:
            raise OSError("its archive is cut short")
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
