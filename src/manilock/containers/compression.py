"""Decompressing gzip, bzip2, xz, zstd and Deflate64 data, a chunk at a time."""

import sys
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any

from manilock.containers.base import UnsupportedError
from manilock.containers.volumes import ReadAt

_MARKS: dict[str, bytes | tuple[bytes, ...]] = {
    "gzip": b"\x1f\x8b",
    "bzip2": b"BZh",
    "xz": b"\xfd7zXZ\0",
    "zstd": (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"),  # pzstd begins with a skippable frame.
}
_INPUT_SIZE, _OUTPUT_SIZE = 1 << 19, 1 << 20
# Its library has no limit on the output, which can be 30,000 times the input.
_DEFLATE64_INPUT_SIZE = 1 << 12


class CutShortError(OSError):
    """The data ends too early."""


def codec_of(start: bytes) -> str | None:
    """Return the compression that data with this start has."""
    return next((codec for codec, mark in _MARKS.items() if start.startswith(mark)), None)


def decompress(read_at: ReadAt, codec: str, position: int = 0) -> Iterator[bytes]:
    """Yield the data of the streams from `position` on. Damage raises `OSError`.

    Zeros may follow any stream, since tar programs pad what they write to a pipe or a tape.
    """
    while data := read_at(position, _INPUT_SIZE):
        if position and codec == "gzip" and data[0] and codec_of(data) != codec:
            raise UnsupportedError("other data follows its compressed data")
        position += (padding := len(data) - len(data.lstrip(b"\0")))
        if padding < len(data):
            position = yield from decompress_stream(read_at, _decompressor(codec), position)


def decompress_stream(
    read_at: ReadAt, decompressor: Any, position: int, step: int = _INPUT_SIZE
) -> Generator[bytes, None, int]:
    """Yield the data of one stream, and return the position after it."""
    while not decompressor.eof:
        data = read_at(position, step) if decompressor.needs_input else b""
        position, is_starved = position + len(data), decompressor.needs_input and not data
        try:
            output = decompressor.decompress(data, _OUTPUT_SIZE)
        except Exception as error:  # Each codec has its own kind.
            raise OSError(str(error)) from None
        if output:
            yield output
        elif is_starved:
            raise CutShortError("its compressed data ends early")
    return position - len(decompressor.unused_data)


def decompressed_start(start: bytes, length: int) -> bytes:
    """Return up to `length` of the bytes that compressed data begins with."""
    with suppress(OSError, UnsupportedError):
        for chunk in decompress(lambda at, size: start[at : at + size], codec_of(start) or ""):
            return chunk[:length]
    return b""


def inflate64(read_at: ReadAt) -> Iterator[bytes]:
    """Yield the data of a Deflate64 stream, which Windows writes into large zips."""
    from inflate64 import Inflater

    inflater, position = Inflater(), 0
    while not inflater.eof and (data := read_at(position, _DEFLATE64_INPUT_SIZE)):
        position += len(data)
        try:
            yield inflater.inflate(data)
        except ValueError as error:
            raise OSError(str(error)) from None


def _decompressor(codec: str) -> Any:
    if codec == "gzip":
        from isal import igzip_lib  # About three times as fast as zlib.

        return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
    if codec == "bzip2":
        import bz2

        return bz2.BZ2Decompressor()
    if codec == "xz":
        import lzma

        return lzma.LZMADecompressor()
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    # `zstd --long=31` needs the largest window, which is refused by default.
    return zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: 31})
