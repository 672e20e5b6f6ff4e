"""What a manifest records of an audio file: its format, length, levels and hashes."""

import math
from collections.abc import Sequence
from typing import Any, BinaryIO

import msgspec
import numpy as np
from msgspec.structs import replace

from manilock.audio.decode import decode_blocks
from manilock.audio.decode.stream import RawBlock, to_float
from manilock.audio.samples_hash import SamplesHash
from manilock.audio.sketch.compute import (
    Mono,
    Sketcher,
    UnfinishedSketch,
    finish_sketches,
    mix_to_mono,
)
from manilock.containers.file_kind import WEB_PAGE, file_kind

# 8-bit audio ends at 127/128.
_FULL_SCALE = 0.99
_SILENCE = 10 ** (-30 / 20)
_MAX_BUFFERED_SAMPLES = 2**22


class Levels:
    """Measures a clip's peak, clipped samples and leading silence, block by block."""

    def __init__(self, rate: int, channels: int) -> None:
        self.peak, self.clipped = 0.0, 0
        self._rate, self._channels, self._samples = rate, channels, 0
        self._last_frame: Mono = np.zeros((1, channels), np.float32)
        #: The offset, peak and samples of each block in which the leading silence may yet end.
        self._candidates: list[tuple[int, float, Mono]] = []

    def update(self, block: Mono) -> None:
        peak = max(float(block.max()), -float(block.min()))
        if not math.isfinite(peak):
            block = np.where(np.isfinite(block), block, np.float32(0))
            peak = float(np.abs(block).max())
        if peak >= _FULL_SCALE:
            repeats = block == np.concatenate([self._last_frame, block[:-1]])
            self.clipped += int(np.count_nonzero(repeats & (np.abs(block) >= _FULL_SCALE)))
        if peak > self.peak:
            self.peak = peak
            self._candidates = [
                candidate for candidate in self._candidates if candidate[1] >= peak * _SILENCE
            ]
            # In a very long crescendo a later block stands in for those before it.
            if sum(candidate[2].size for candidate in self._candidates) > _MAX_BUFFERED_SAMPLES:
                self._candidates.pop()
            self._candidates.append((self._samples, peak, block))
        self._last_frame, self._samples = block[-1:], self._samples + block.size

    def leading_silence_ms(self) -> int:
        """Return the time before the first sample within 30 dB of the peak."""
        samples = self._samples
        if self._candidates:
            start, _, block = self._candidates[0]
            samples = start + int((np.abs(block) >= self.peak * _SILENCE).argmax())
        return samples // self._channels * 1000 // self._rate


class AudioInfo(msgspec.Struct, frozen=True, gc=False):
    """The manifest's audio columns. Exactly one of `samples_hash` and `decode_error` is set."""

    rate: int | None = None
    channels: int | None = None
    frames: int | None = None
    declared_frames: int | None = None
    encoding: str | None = None
    samples_hash: str | None = None
    decoder: str | None = None
    decode_error: str | None = None
    sketch: bytes | None = None
    peak: float | None = None
    clipped: int | None = None
    leading_silence_ms: int | None = None
    readers_disagree: bool | None = None


class Measurements:
    """Everything that one pass over the samples gives."""

    def __init__(self, rate: int, channels: int) -> None:
        self.hash, self.sketcher = SamplesHash(rate, channels), Sketcher(rate)
        self.levels = Levels(rate, channels)

    def update(self, block: RawBlock) -> None:
        self.hash.update(block)
        floats = to_float(block, np.float32)
        self.levels.update(floats)
        self.sketcher.update(mix_to_mono(floats))

    def columns(self) -> dict[str, Any]:
        """Return all but the sketch."""
        return {
            "samples_hash": self.hash.value(),
            "peak": self.levels.peak,
            "clipped": self.levels.clipped,
            "leading_silence_ms": self.levels.leading_silence_ms(),
        }


#: A clip's columns without the sketch, and what is left to do for that.
Measured = tuple[AudioInfo, UnfinishedSketch | None]


def read_audio_info(content: bytes | BinaryIO) -> AudioInfo:
    """Decode `content` and describe it.

    Bad content gives a `decode_error`. Only a stream that fails to read raises, with its own error.
    """
    return with_sketches([measure_audio(content)])[0]


# A float file may hold huge values, infinities or NaNs.
@np.errstate(all="ignore")
def measure_audio(content: bytes | BinaryIO) -> Measured:
    """Do the part of `read_audio_info` that gains nothing from a batch of clips."""
    decoded = decode_blocks(content, Measurements)
    if decoded.format is None or decoded.consumer is None:
        is_page = isinstance(content, bytes) and file_kind(content) == WEB_PAGE
        error = f"it is {WEB_PAGE}, and not audio" if is_page else decoded.error
        return AudioInfo(declared_frames=decoded.declared_frames, decode_error=error), None
    rate, channels, encoding, decoder = decoded.format
    known = rate, channels, decoded.frames, decoded.declared_frames, encoding
    if decoded.error:
        return AudioInfo(*known, decoder=decoder, decode_error=decoded.error), None
    columns = decoded.consumer.columns()
    disagree = decoded.readers_disagree or None
    info = AudioInfo(*known, decoder=decoder, readers_disagree=disagree, **columns)
    return info, decoded.consumer.sketcher.finish()


@np.errstate(all="ignore")
def with_sketches(clips: Sequence[Measured]) -> list[AudioInfo]:
    unfinished = [sketch for _, sketch in clips if sketch]
    sketches = iter(finish_sketches(unfinished) if unfinished else ())
    return [replace(info, sketch=next(sketches)) if sketch else info for info, sketch in clips]
