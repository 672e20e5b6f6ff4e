"""The start of a clip in mono, to look at or listen to."""

import io
from typing import BinaryIO, NamedTuple

import numpy as np
import soundfile
import soxr

from manilock.audio.decode import DecodeError, decode_blocks
from manilock.audio.decode.stream import RawBlock, Samples, to_float

__all__ = ["MAX_SECONDS", "DecodeError", "Excerpt", "read_excerpt"]

MAX_SECONDS = 30
_RATES = range(1_000, 384_001)
_LOUDEST = 1e6


class Excerpt(NamedTuple):
    #: One dimension: the mean of the channels.
    samples: Samples
    rate: int
    #: Of the whole clip.
    seconds: float
    channels: int
    encoding: str

    def at(self, rate: int) -> Samples:
        same = rate == self.rate
        return self.samples if same else np.asarray(soxr.resample(self.samples, self.rate, rate))

    def as_flac(self) -> bytes:
        """Encode anew, which every browser can play, and which leaves the file's tags behind."""
        sink, rate = io.BytesIO(), min(self.rate, 48_000)
        soundfile.write(sink, self.at(rate).clip(-1, 1), rate, format="FLAC")
        return sink.getvalue()


def read_excerpt(content: bytes | BinaryIO) -> Excerpt:
    """Raise `DecodeError` if there is no whole audio to show."""
    decoded = decode_blocks(content, _Start)
    if decoded.error or not (decoded.format and decoded.consumer and decoded.frames):
        raise DecodeError(decoded.error or "no samples")
    rate, channels, encoding, _ = decoded.format
    if rate not in _RATES:
        raise DecodeError(f"a rate of {rate:,} Hz")
    samples = np.concatenate(decoded.consumer.blocks)
    return Excerpt(samples, rate, decoded.frames / rate, channels, encoding)


class _Start:
    def __init__(self, rate: int, channels: int) -> None:
        self.blocks: list[Samples] = []
        self.room = MAX_SECONDS * min(rate, _RATES[-1])

    def update(self, block: RawBlock) -> None:
        if self.room:
            start = to_float(block[: self.room], np.float64)
            self.blocks.append(np.nan_to_num(start).clip(-_LOUDEST, _LOUDEST).mean(1))
            self.room -= len(self.blocks[-1])
