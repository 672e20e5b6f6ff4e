"""Checking Ogg's pages (RFC 3533), since decoders silently skip bad or missing ones."""

import struct
import zlib

from manilock.audio.decode.content import ByteRange
from manilock.audio.decode.headers import flac
from manilock.audio.decode.headers.header import TRUNCATED, Header

_PAGE = struct.Struct("<4sxB8xIIIB")
_LARGEST_PAGE = _PAGE.size + 255 + 255 * 255
_FIRST_PAGE, _LAST_PAGE = 2, 4
_BITS_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_FLAC_PACKET, _STREAMINFO_OFFSET = 28, 37


def read(content: ByteRange) -> Header:
    """Return the header of an Ogg file, after checking every page."""
    streams, damage = _walk_pages(content)
    if streams == 1 and content.at(_FLAC_PACKET, 5) == b"\x7fFLAC":
        header = flac.read(content.part(_STREAMINFO_OFFSET, content.size))
        return header._replace(
            container="OGG", codec="FLAC", audio_end=None, damage=damage, needs_ffmpeg=True
        )
    # libsndfile reads only the first of several chained streams.
    return Header("OGG", damage=damage, needs_ffmpeg=streams > 1)


def _walk_pages(content: ByteRange) -> tuple[int, str | None]:
    """Return the number of streams and the first damage found, if any."""
    next_page: dict[int, int] = {}
    streams = offset = 0
    while len(start := content.at(offset, _PAGE.size)) == _PAGE.size and start[:4] == b"OggS":
        _, flags, serial, number, checksum, segments = _PAGE.unpack(start)
        size = _PAGE.size + segments + sum(content.at(offset + _PAGE.size, segments))
        page = content.at(offset, size)
        if len(page) < size:
            return streams, TRUNCATED
        if _checksum(page) != checksum:
            return streams, "an Ogg page fails its checksum"
        if flags & _FIRST_PAGE:
            streams += 1
        elif next_page.get(serial) != number:
            return streams, "an Ogg page is missing"
        next_page[serial] = number + 1
        if flags & _LAST_PAGE:
            del next_page[serial]
        offset += size
    rest = content.at(offset, _LARGEST_PAGE + 4)
    if b"OggS" in rest[1:]:
        return streams, "an Ogg page is missing"
    is_cut = bool(next_page) or (rest != b"" and b"OggS".startswith(rest[:4]))
    return streams, TRUNCATED if is_cut else None


def _checksum(page: bytes) -> int:
    # Ogg's CRC is zlib's with the bits in the other order and no inversion before or after.
    mirrored = (page[:22] + bytes(4) + page[26:]).translate(_BITS_REVERSED)
    crc = zlib.crc32(mirrored, 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int.from_bytes(crc.to_bytes(4, "little").translate(_BITS_REVERSED))
