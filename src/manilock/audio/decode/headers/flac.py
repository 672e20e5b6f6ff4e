"""FLAC's STREAMINFO block (RFC 9639, section 8.2)."""

import struct

from manilock.audio.decode.content import ByteRange
from manilock.audio.decode.headers.header import Header

_STREAMINFO = struct.Struct(">18xQ16s")
_ID3V1_SIZE = 128
_LAST_BLOCK, _MAX_BLOCKS = 0x80, 8
_FIRST_BLOCK, _PADDING, _SEEK_TABLE, _COMMENTS = 0, 1, 3, 4
_FRAME_STARTS = (b"\xff\xf8", b"\xff\xf9")


def read(content: ByteRange) -> Header:
    """Return the header of content that starts with `fLaC`."""
    packed, md5 = _STREAMINFO.unpack(content.at(0, _STREAMINFO.size))
    bits = (packed >> 36 & 0x1F) + 1
    # Zero means unknown: an encoder that writes to a pipe cannot go back to fill these in.
    frames = packed & (2**36 - 1) or None
    md5 = md5 if any(md5) else None
    # With no declared length to stop at, the decoder would run on into a trailing tag.
    audio_end = tag_offset(content) if frames is None else None
    return Header(
        container="FLAC",
        codec="PCM_S8" if bits == 8 else f"PCM_{bits}",
        frames=frames,
        md5=md5,
        bits=bits,
        rate=packed >> 44,
        audio_end=audio_end,
        # libsndfile stops at the declared length, so only an MD5 would show that it is too low.
        needs_ffmpeg=frames is not None and md5 is None,
    )


def first_frame_offset(data: bytes) -> int | None:
    """Return where the frames start, or None unless only the usual metadata precedes them."""
    offset, expected = 4, {_FIRST_BLOCK}
    for _ in range(_MAX_BLOCKS):
        block = data[offset : offset + 4]
        if len(block) < 4 or block[0] & ~_LAST_BLOCK not in expected:
            return None
        offset += 4 + int.from_bytes(block[1:])
        expected = {_PADDING, _SEEK_TABLE, _COMMENTS}
        if block[0] & _LAST_BLOCK:
            return offset if data.startswith(_FRAME_STARTS, offset) else None
    return None


def frames_offset(content: ByteRange) -> int:
    """Return where the metadata ends, whatever blocks it has."""
    offset = 4
    while block := content.at(offset, 4):
        offset += 4 + int.from_bytes(block[1:])
        if block[0] & _LAST_BLOCK:
            break
    return offset


def frame_number(frame: bytes) -> tuple[int | None, bool]:
    """Return the number in a frame's header, and whether it counts samples rather than frames."""
    if len(frame) < 5 or not frame.startswith(_FRAME_STARTS):
        return None, False
    # It is coded as in UTF-8, but may have 36 bits (RFC 9639, section 9.1.5).
    leading_ones = 8 - (frame[4] ^ 0xFF).bit_length()
    number = frame[4] & (0xFF >> leading_ones)
    for byte in frame[5 : 4 + leading_ones]:
        number = number << 6 | byte & 0x3F
    return number, bool(frame[1] & 1)


def tag_offset(content: ByteRange) -> int | None:
    """Return where the ID3v1 tag at the end of a file starts, if it has one."""
    start = max(content.size - _ID3V1_SIZE, 0)
    return start if content.at(start, 3) == b"TAG" else None


def without_tag(data: bytes) -> bytes:
    """Remove an ID3v1 tag from the end of `data`, if it has one."""
    return data[:-_ID3V1_SIZE] if data[-_ID3V1_SIZE:].startswith(b"TAG") else data
