"""Decoding FLAC with miniaudio, at twice libsndfile's speed.

It skips whatever it cannot read, without a word. So it gets only files whose structure is sound,
and its samples count only if they match the header's MD5. The other decoders judge the rest.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

# The package's own wrappers decode a whole file at once, however long, and are slow to import.
from _miniaudio import ffi, lib  # type: ignore[import-not-found, unused-ignore]

from manilock.audio.decode.content import ByteRange
from manilock.audio.decode.headers import Header, flac
from manilock.audio.decode.stream import AudioFormat, DecodeError, RawBlock, Stream, read_blocks

DECODER = f"miniaudio {ffi.string(lib.ma_version_string()).decode()}"


def can_decode(content: ByteRange, header: Header) -> bool:
    return (
        header.container == "FLAC"
        and header.bits in (16, 24)
        and all((header.md5, header.frames, header.rate, content.in_memory))
        and flac.is_plain_and_intact(content.at(0, content.size))
    )


@contextmanager
def reader(data: bytes, wide: bool) -> Iterator[tuple[int, Callable[[RawBlock], int]]]:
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


@contextmanager
def open_stream(content: ByteRange, header: Header) -> Iterator[Stream]:
    wide = header.bits != 16
    with reader(content.at(0, content.size), wide) as (channels, read_into):
        yield Stream(
            AudioFormat(header.rate, channels, f"FLAC/{header.codec}", DECODER),
            read_blocks(read_into, header.frames or 0, channels, "int32" if wide else "int16"),
        )
