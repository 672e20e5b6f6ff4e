"""Unpacking WAV with samples 5 to 7 bytes wide, which neither libsndfile nor FFmpeg reads."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from manilock.audio.decode.content import ByteRange
from manilock.audio.decode.headers import Header
from manilock.audio.decode.stream import AudioFormat, RawBlock, Stream, read_blocks


@contextmanager
def open_stream(content: ByteRange, header: Header) -> Iterator[Stream]:
    """Open a WAV whose header has `wide_samples_at`, and widen its samples to 64 bits."""
    width = header.bits // 8
    content.seek(header.wide_samples_at or 0)

    def read_into(block: RawBlock) -> int:
        data = content.read(block.size * width)
        frames = len(data) // (header.channels * width)
        packed = np.frombuffer(data, np.uint8, frames * header.channels * width).reshape(-1, width)
        block.view(np.uint8).reshape(-1, 8)[: len(packed)] = np.pad(
            packed, [(0, 0), (8 - width, 0)]
        )
        return frames

    yield Stream(
        AudioFormat(
            header.rate,
            header.channels,
            f"{header.container}/PCM_{header.bits}",
            "NumPy " + np.__version__,
        ),
        read_blocks(read_into, header.frames or 0, header.channels, "<i8"),
    )
