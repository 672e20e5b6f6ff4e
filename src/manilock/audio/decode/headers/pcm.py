"""Headers of WAV and the other PCM formats, whose declared sizes libsndfile does not check."""

import re
import struct
from collections.abc import Iterator

from manilock.audio.decode.content import ByteRange
from manilock.audio.decode.headers.header import TRUNCATED, Header

_EXCESS_AUDIO = "audio continues past the size that the header declares"
_MAX_CHUNKS = 10_000
_CHUNK_NAME = re.compile(rb"[A-Za-z0-9_][ -~]{3}")

# WAV's format tags for PCM, float, A-law and mu-law, whose frames have a fixed size.
_FIXED_SIZE_FORMATS = (1, 3, 6, 7)
_INTEGER_FORMAT, _WIDE_BITS = 1, (40, 48, 56)
_MPEG_FORMATS = (0x50, 0x55)
_EXTENSIBLE_FORMAT = 0xFFFE


def read_wav(content: ByteRange) -> Header:
    magic, form = struct.unpack("4s4x4s", content.at(0, 12))
    if form != b"WAVE":
        return Header()
    order = ">" if magic == b"RIFX" else "<"
    (form_size,) = struct.unpack(f"{order}I", content.at(4, 4))
    header = Header("RF64" if magic == b"RF64" else "WAV")
    frame_size = 0
    long_size = None
    for name, offset, size in _chunks(content, 12, f"{order}4sI", alignment=2):
        if name == b"ds64":
            form_size, long_size = struct.unpack("<QQ", content.at(offset, 16))
        elif name == b"fmt ":
            tag, channels, rate, frame_size = _wav_format(content.at(offset, 28), order)
            bits = 8 * frame_size // max(channels, 1)
            header = header._replace(needs_ffmpeg=tag in _MPEG_FORMATS)
            if tag == _INTEGER_FORMAT and order == "<" and 0 < rate < 2**31 and bits in _WIDE_BITS:
                header = header._replace(bits=bits, rate=rate, channels=channels)
        elif name == b"data":
            if long_size is not None:
                size = long_size
            elif _is_placeholder(content, offset, size):
                return header
            return header._replace(
                frames=size // frame_size if frame_size else None,
                damage=_size_error(content, offset, size, form_size + 8, order),
                wide_samples_at=offset if header.bits else None,
            )
    return header


def read_w64(content: ByteRange) -> Header:
    # Chunks are named by GUIDs that start with WAV's names, and sizes include the chunk's header.
    for name, offset, size in _chunks(content, 40, "<4s12xQ", alignment=8, overcount=24):
        if name == b"data" and size < 2**62:
            return Header("W64", damage=_truncation(content, offset + size))
    return Header("W64")


def read_aiff(content: ByteRange) -> Header:
    form_size, form = struct.unpack(">4xI4s", content.at(0, 12))
    if form not in (b"AIFF", b"AIFC"):
        return Header()
    frames = damage = None
    for name, offset, size in _chunks(content, 12, ">4sI", alignment=2):
        # An AIFC with IMA ADPCM counts packets here, not frames.
        if name == b"COMM" and content.at(offset + 18, 4) != b"ima4":
            (frames,) = struct.unpack(">2xI", content.at(offset, 6))
        elif name == b"SSND":
            if size == 0 or _is_placeholder(content, offset, size):
                return Header("AIFF")
            damage = _size_error(content, offset, size, form_size + 8, ">")
    return Header("AIFF", frames=frames, damage=damage)


def read_caf(content: ByteRange) -> Header:
    for name, offset, size in _chunks(content, 8, ">4sq", alignment=1):
        if name == b"data":
            return Header("CAF", damage=_truncation(content, offset + size))
    return Header("CAF")


def read_au(content: ByteRange) -> Header:
    offset, size = struct.unpack(">4xII", content.at(0, 12))
    is_unknown = _is_placeholder(content, offset, size)
    return Header("AU", damage=None if is_unknown else _truncation(content, offset + size))


def read_nist(content: ByteRange) -> Header:
    count = re.search(rb"\nsample_count -i (\d{1,18})", content.at(0, 1024))
    return Header("NIST", frames=int(count[1]) if count else None)


def _chunks(
    content: ByteRange, offset: int, layout: str, alignment: int, overcount: int = 0
) -> Iterator[tuple[bytes, int, int]]:
    """Yield each chunk's name and the offset and size of its body."""
    header_size = struct.calcsize(layout)
    for _ in range(_MAX_CHUNKS):
        if offset + header_size > content.size:
            return
        name, size = struct.unpack(layout, content.at(offset, header_size))
        size -= overcount
        if size < 0:
            return
        yield name, offset + header_size, size
        offset += header_size + size + -size % alignment


def _wav_format(chunk: bytes, order: str) -> tuple[int, int, int, int]:
    """Return the format tag, channels, rate and bytes in a frame (0 unless fixed and certain)."""
    tag, channels, rate, block_size, bits = struct.unpack_from(f"{order}HHI4xHH", chunk)
    if tag == _EXTENSIBLE_FORMAT:
        (tag,) = struct.unpack_from(f"{order}24xI", chunk)
    is_certain = tag in _FIXED_SIZE_FORMATS and block_size == channels * ((bits + 7) // 8)
    return tag, channels, rate, block_size if is_certain else 0


def _is_placeholder(content: ByteRange, offset: int, size: int) -> bool:
    """Whether `size` is what a program writes to a pipe: at or just below 2 or 4 GiB."""
    is_near_limit = 0x7EFF0000 <= size <= 0x80000000 or size >= 0xFFFF0000
    return is_near_limit and offset + size > content.size


def _truncation(content: ByteRange, end: int) -> str | None:
    return TRUNCATED if end > content.size else None


def _size_error(
    content: ByteRange, offset: int, size: int, form_end: int, order: str
) -> str | None:
    """Return how the declared size of the samples disagrees with the file, if it does."""
    end = offset + size
    # Bytes after the outermost chunk are not audio, unless the writer never filled in the sizes.
    limit = min(form_end, content.size) if size else content.size
    # Writers differ on padding an odd size.
    if limit - end > 8 and not any(_is_metadata(content, at, order) for at in (end, end + 1)):
        return _EXCESS_AUDIO
    return _truncation(content, end)


def _is_metadata(content: ByteRange, offset: int, order: str) -> bool:
    name, size = struct.unpack(f"{order}4sI", content.at(offset, 8))
    if name.startswith((b"ID3", b"TAG", b"LIST")):
        return True
    return _CHUNK_NAME.match(name) is not None and offset + 8 + size <= content.size
