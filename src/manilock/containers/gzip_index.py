"""An index of the places from which a gzip file can be decompressed without starting over.

indexed_gzip writes it. It is read here, a place at a time, because that library would hold all of
it in every process: 6% of the archive.
"""

import os
import struct
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from manilock.containers.compression import decompress, decompress_stream
from manilock.containers.volumes import ReadAt, Volumes, Window

_HEADER, _POINT = struct.Struct("=5sBx16x4xII"), struct.Struct("=QQB?")
_MIN_SPACING, _MAX_POINTS = 1 << 19, 1 << 15
_TRAILER_SIZE = 8
# A small step decompresses little beyond the one member that is wanted.
_STEP = 1 << 15
# Deflate blocks that hold no data, as a number and its length in bits: one even, and one odd.
_EMPTY_FIXED_BLOCK, _EMPTY_DYNAMIC_BLOCK = (0b10, 10), (0x4D5FF10000000000081C004, 91)


class Point(NamedTuple):
    """The start of a deflate block."""

    #: Its offset in the uncompressed data, and that of its first whole byte in the gzip file.
    position: int
    offset: int
    #: How many bits of the byte before belong to it.
    bits: int
    #: The offset and size, in the index, of the earlier data that it may refer to.
    window: tuple[int, int]


def write_index(volumes: Volumes, file: str) -> None:
    """Read a gzip file through, and write its index. Raise `OSError` if that fails."""
    from indexed_gzip import IndexedGzipFile

    size = volumes.starts[-1]
    with (
        volumes.opened() as read_at,
        IndexedGzipFile(
            fileobj=Window(read_at, 0, size), spacing=max(_MIN_SPACING, size // _MAX_POINTS)
        ) as gzip,
    ):
        gzip.build_full_index()
        gzip.export_index(file)


def point_before(index: str, position: int) -> Point | None:
    """Return the last point that is not past `position`."""
    points = _read_points(index)
    found = bisect_right(points, position, key=lambda point: point.position)
    return points[found - 1] if found else None


def decompress_from(read_at: ReadAt, index: str, point: Point) -> Iterator[bytes]:
    """Yield a gzip file's data from a point on."""
    from isal import igzip_lib

    with open(index, "rb") as stream:
        stream.seek(point.window[0])
        window = stream.read(point.window[1])
    decompressor = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE, zdict=window)
    if point.bits:
        last_bits = read_at(point.offset - 1, 1)[0] >> (8 - point.bits)
        if data := decompressor.decompress(_after_empty_blocks(last_bits, point.bits)):
            yield data
    end = yield from decompress_stream(read_at, decompressor, point.offset, _STEP)
    yield from decompress(read_at, "gzip", end + _TRAILER_SIZE)


def _after_empty_blocks(value: int, bits: int) -> bytes:
    """Put empty blocks before a few bits, since a decompressor takes only whole bytes."""
    while bits % 8:
        block, length = _EMPTY_DYNAMIC_BLOCK if bits % 2 else _EMPTY_FIXED_BLOCK
        value, bits = value << length | block, bits + length
    return value.to_bytes(bits // 8, "little")


@lru_cache(64)
def _read_points(index: str) -> list[Point]:
    """Return an index's points, or none if the file is not a whole index of the known version."""
    with open(index, "rb") as stream:
        try:
            mark, version, window_size, count = _HEADER.unpack(stream.read(_HEADER.size))
            rows = list(_POINT.iter_unpack(stream.read(min(count, 1 << 24) * _POINT.size)))
        except struct.error:
            return []
        points, window = [], stream.tell()
    for offset, position, bits, has_window in rows:
        points.append(Point(position, offset, bits, (window, window_size * has_window)))
        window += window_size * has_window
    return points if (mark, version, window) == (b"GZIDX", 1, os.path.getsize(index)) else []
