"""MP4 and Matroska, which declare their size in bytes but no exact count of frames."""

import struct

from manilock.audio.decode.content import ByteRange
from manilock.audio.decode.headers.header import TRUNCATED, Header

_ESSENTIAL_BOXES = (b"moov", b"moof", b"mdat")


def read_mp4(content: ByteRange) -> Header:
    offset = 0
    while offset + 8 <= content.size:
        size, name = struct.unpack(">I4s", content.at(offset, 8))
        if size == 1:
            (size,) = struct.unpack(">Q", content.at(offset + 8, 8))
        if size < 8:  # Zero means that the box runs to the end of the file.
            break
        offset += size
        if offset > content.size and name in _ESSENTIAL_BOXES:
            return Header("MP4", damage=TRUNCATED)
    return Header("MP4")


def read_matroska(content: ByteRange) -> Header:
    segment = _element_end(content, 0) or content.size
    is_cut = (_element_end(content, segment) or 0) > content.size
    container = "WEBM" if b"webm" in content.at(0, min(segment, 64)) else "MATROSKA"
    return Header(container, damage=TRUNCATED if is_cut else None)


def _element_end(content: ByteRange, offset: int) -> int | None:
    """Return where a top-level element ends, or None if it was written without a size."""
    (first,) = struct.unpack("B", content.at(offset + 4, 1))
    width = 9 - first.bit_length()
    unknown = 2 ** (7 * width) - 1
    size = int.from_bytes(content.at(offset + 4, width)) & unknown
    return None if size == unknown else offset + 4 + width + size
