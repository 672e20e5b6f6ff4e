"""One of the two clips that are compared."""

from typing import NamedTuple

import numpy as np

from manilock.audio.compare.timing import MIN_FRAMES
from manilock.audio.decode import DecodedAudio
from manilock.audio.sketch.compute import Mono
from manilock.audio.verdict import ClipFormat

MIN_RATE = 2_000
_MAX_AMPLITUDE = 1e6


class Waveform(NamedTuple):
    """A clip's samples as 32-bit floats, frames by channels, and its format."""

    samples: Mono
    format: ClipFormat

    @classmethod
    def from_decoded(cls, audio: DecodedAudio) -> "Waveform":
        frames, channels = audio.samples.shape
        with np.errstate(all="ignore"):
            samples = audio.samples.astype(np.float32)
        return cls(samples, ClipFormat(audio.rate, channels, frames, audio.encoding))

    def unusable_reason(self) -> str | None:
        """Return why this clip cannot be compared, or None if it can."""
        if self.format.frames < MIN_FRAMES:
            return "is too short to compare"
        if self.format.rate < MIN_RATE:
            return "has too low a rate to compare"
        low, high = float(self.samples.min()), float(self.samples.max())
        if not -_MAX_AMPLITUDE < low <= high < _MAX_AMPLITUDE:
            return "holds samples that are not numbers, or far beyond full scale"
        return "is silent" if high - low < 1e-7 else None

    def bits(self) -> int | None:
        """Return the bit depth that the samples use, which may be less than their file's."""
        for bits in (8, 16, 24):
            if not self.format.bits or bits >= self.format.bits:
                break
            # A few samples are enough to rule most depths out.
            parts = self.samples[:: len(self.samples) // 64 + 1], self.samples
            scaled = (part * np.float32(2 ** (bits - 1)) for part in parts)
            if all(np.array_equal(steps, np.rint(steps)) for steps in scaled):
                return bits
        return self.format.bits
