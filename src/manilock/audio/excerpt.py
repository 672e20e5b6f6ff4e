"""The start of a clip in mono, for a report's spectrograms and players."""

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
_MAX_AMPLITUDE = 1e6


class Excerpt(NamedTuple):
    """Up to `MAX_SECONDS` of a clip, with the whole clip's format."""

    #: One dimension: the mean of the channels.
    samples: Samples
    rate: int
    #: The length of the whole clip.
    seconds: float
    channels: int
    encoding: str

    def at(self, rate: int) -> Samples:
        """Return the samples at another rate."""
        same = rate == self.rate
        return self.samples if same else np.asarray(soxr.resample(self.samples, self.rate, rate))

    def as_flac(self) -> bytes:
        """Encode the samples as FLAC, which every browser plays, without the file's own tags."""
        sink, rate = io.BytesIO(), min(self.rate, 48_000)
        soundfile.write(sink, self.at(rate).clip(-1, 1), rate, format="FLAC")
        return sink.getvalue()


def read_excerpt(content: bytes | BinaryIO) -> Excerpt:
    """Decode a clip's start. Raise `DecodeError` if the clip is damaged, empty or not audio."""
    decoded = decode_blocks(content, _StartCollector)
    if decoded.error or not (decoded.format and decoded.consumer and decoded.frames):
        raise DecodeError(decoded.error or "no samples")
    rate, channels, encoding, _ = decoded.format
    if rate not in _RATES:
        raise DecodeError(f"a rate of {rate:,} Hz")
    samples = np.concatenate(decoded.consumer.blocks)
    return Excerpt(samples, rate, decoded.frames / rate, channels, encoding)


class _StartCollector:
    def __init__(self, rate: int, channels: int) -> None:
        self.blocks: list[Samples] = []
        self.frames_left = MAX_SECONDS * min(rate, _RATES[-1])

    def update(self, block: RawBlock) -> None:
        if self.frames_left:
            start = to_float(block[: self.frames_left], np.float64)
            self.blocks.append(np.nan_to_num(start).clip(-_MAX_AMPLITUDE, _MAX_AMPLITUDE).mean(1))
            self.frames_left -= len(self.blocks[-1])
