"""Decoding FLAC with miniaudio, at twice libsndfile's speed.

miniaudio silently skips whatever it cannot read. So it gets only files whose structure is valid,
and its samples count only if they match the header's MD5. The other decoders judge the rest.

It is reached through a private module, which any release may change. If that module is absent or
fails a self-test, `DECODER` is None and libsndfile decodes every FLAC, to the same samples.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from manilock.audio.decode.content import ByteRange
from manilock.audio.decode.headers import Header, flac
from manilock.audio.decode.stream import AudioFormat, DecodeError, RawBlock, Stream, read_blocks

# A complete FLAC file of two 16-bit stereo frames, and its samples.
_TEST_FILE = bytes.fromhex(
    "664c6143800000221000100000001300001301f402f000000002846a3f0d0df2d21a4ffd4f5f85f055da"
    "fff86418000146020001012c03fffffe707a2f"
)
_TEST_SAMPLES = [[1, -2], [300, -400]]


def can_decode(content: ByteRange, header: Header) -> bool:
    """Return whether miniaudio works, and `content` is an ordinary, undamaged FLAC in memory."""
    return (
        DECODER is not None
        and header.container == "FLAC"
        and header.bits in (16, 24)
        and all((header.md5, header.frames, header.rate, content.in_memory))
        and _is_plain_and_intact(content.at(0, content.size))
    )


@contextmanager
def open_stream(content: ByteRange, header: Header) -> Iterator[Stream]:
    """Open a file that `can_decode` accepts."""
    assert DECODER
    wide = header.bits != 16
    with open_reader(content.at(0, content.size), wide) as (channels, read_into):
        yield Stream(
            AudioFormat(header.rate, channels, f"FLAC/{header.codec}", DECODER),
            read_blocks(read_into, header.frames or 0, channels, "int32" if wide else "int16"),
        )


@contextmanager
def open_reader(data: bytes, wide: bool) -> Iterator[tuple[int, Callable[[RawBlock], int]]]:
    """Yield the channels, and a function that fills a block of 16-bit or `wide` 32-bit frames."""
    decoder = lib.ma_dr_flac_open_memory(data, len(data), ffi.NULL)
    if not decoder:
        raise DecodeError("unreadable FLAC")
    c_type, read = (
        ("int[]", lib.ma_dr_flac_read_pcm_frames_s32)
        if wide
        else ("short[]", lib.ma_dr_flac_read_pcm_frames_s16)
    )

    def read_into(block: RawBlock) -> int:
        return int(read(decoder, len(block), ffi.from_buffer(c_type, block)))

    try:
        yield decoder.channels, read_into
    finally:
        lib.ma_dr_flac_close(decoder)


def _is_plain_and_intact(data: bytes) -> bool:
    """Return whether the usual metadata blocks are followed by undamaged frames and no more."""
    offset = flac.first_frame_offset(data)
    # Each frame ends in its own CRC, which brings the CRC of a run of them back to zero.
    return offset is not None and not crc16.umts(data[offset:])


def _passes_self_test() -> bool:
    """Return whether every call that this module makes to the two libraries works as expected."""
    for dtype, shift in (("int16", 0), ("int32", 16)):
        block = np.zeros((2, 2), dtype)
        with open_reader(_TEST_FILE, wide=bool(shift)) as (channels, read_into):
            if (channels, read_into(block), (block >> shift).tolist()) != (2, 2, _TEST_SAMPLES):
                return False
    return _is_plain_and_intact(_TEST_FILE) and not _is_plain_and_intact(_TEST_FILE + b"\1")


#: The name that manifests record for this decoder, or None if it cannot be used.
DECODER: str | None
try:
    # The package's own wrappers decode a whole file at once, however long, and are slow to import.
    from _miniaudio import ffi, lib  # type: ignore[import-not-found, unused-ignore]
    from fastcrc import crc16

    _version = ffi.string(lib.ma_version_string()).decode()
    DECODER = f"miniaudio {_version}" if _passes_self_test() else None
except Exception:  # A changed module may fail in any way.
    DECODER = None
