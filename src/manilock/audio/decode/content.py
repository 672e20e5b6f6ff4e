"""A file's bytes, whether in memory or in a stream, in the form that decoders can read."""

import os
from typing import BinaryIO


class ByteRange:
    """The bytes from `start` to `end`, for random access and as a nameless file object.

    Without a name, no decoder can guess a format from an extension. The file methods are called
    from C, where an exception would be printed and lost, so they never raise: a failed read looks
    like the end of the file until `raise_read_failure` is called.
    """

    def __init__(self, source: bytes | BinaryIO, start: int = 0, end: int | None = None) -> None:
        if end is None:
            end = len(source) if isinstance(source, bytes) else source.seek(0, os.SEEK_END)
        self._source = source
        self._start = start
        self._position = 0
        self._read_failure: BaseException | None = None
        self.size = max(end - start, 0)

    @property
    def in_memory(self) -> bool:
        return isinstance(self._source, bytes)

    def part(self, start: int, end: int) -> "ByteRange":
        """Return the range from `start` to `end` within this one."""
        return ByteRange(self._source, self._start + start, self._start + end)

    def at(self, offset: int, length: int) -> bytes:
        """Return `length` bytes from `offset`, or as many as there are."""
        length = min(length, self.size - offset)
        if length <= 0:
            return b""
        offset += self._start
        if isinstance(self._source, bytes):
            return self._source[offset : offset + length]
        self._source.seek(offset)
        return self._source.read(length)

    def read(self, length: int) -> bytes:
        try:
            data = self.at(self._position, length)
        except BaseException as failure:
            self._read_failure = failure
            return b""
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if 0 <= position < 2**63:
            self._position = position
        return self._position

    def tell(self) -> int:
        return self._position

    def raise_read_failure(self) -> None:
        """Raise what the stream raised, so that a failing disk is not taken for damaged audio."""
        if self._read_failure is not None:
            raise self._read_failure
