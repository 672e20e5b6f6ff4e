"""Cut a segment from its file, which is decoded whole, since MP3 decoders cannot seek exactly."""

import io
from typing import NamedTuple

import numpy as np
import soundfile

from manilock.audio.decode import MAX_SAMPLES_IN_MEMORY, DecodeError, decode_blocks
from manilock.audio.decode.stream import RawBlock, to_float
from manilock.containers.base import Content
from manilock.model.segments import Bounds
from manilock.transforms.sound import Sound


class Recording(NamedTuple):
    """A decoded file. Its samples keep the decoder's own type, which is the smallest."""

    samples: RawBlock
    rate: int

    def sound(self, bounds: Bounds) -> Sound:
        with np.errstate(over="ignore", invalid="ignore"):
            return Sound(to_float(self._cut(bounds), np.float64).astype(np.float32), self.rate)

    def wav(self, bounds: Bounds) -> bytes:
        """Return a segment as a file of its own, with exactly its samples."""
        sink, samples = io.BytesIO(), to_float(self._cut(bounds), np.float64)
        soundfile.write(sink, samples, self.rate, "DOUBLE", format="WAV")
        return sink.getvalue()

    def _cut(self, bounds: Bounds) -> RawBlock:
        if bounds[1] > len(self.samples):
            raise DecodeError(
                f"its file decodes to {len(self.samples):,} frames, and it ends at {bounds[1]:,}. "
                "Install the decoder that it was pinned with."
            )
        return self.samples[slice(*bounds)]


class _Blocks(list[RawBlock]):
    update = list.append


def decode_recording(content: Content) -> Recording:
    # Twice the limit for a clip, since that is held as 64-bit floats.
    decoded = decode_blocks(content, lambda rate, channels: _Blocks(), 2 * MAX_SAMPLES_IN_MEMORY)
    if decoded.error or not (decoded.format and decoded.consumer):
        raise DecodeError(f"its file does not decode ({decoded.error or 'no samples'}).")
    return Recording(np.concatenate(decoded.consumer), decoded.format.rate)
