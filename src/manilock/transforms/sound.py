"""The audio that passes from step to step, and the error of a step that fails."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from manilock.audio.decode import MAX_SAMPLES_IN_MEMORY
from manilock.errors import InputError

Floats = NDArray[np.float32]


class Sound(NamedTuple):
    """Samples as 32-bit floats, and their rate."""

    #: Frames by channels. After `mel`: bands by frames by channels.
    samples: Floats
    rate: int


class StepError(InputError):
    """A step cannot take this audio. The caller knows the clip's name and adds it."""


def check_size(values: int) -> None:
    """Raise `StepError` if an array of this many values would be too large for memory."""
    if values > MAX_SAMPLES_IN_MEMORY:
        raise StepError(f"it would need {values:,} values, over {MAX_SAMPLES_IN_MEMORY:,}")


def with_length(samples: Floats, frames: int) -> Floats:
    """Return exactly `frames` frames, by cutting the end or adding zeros to it."""
    if len(samples) >= frames:
        return samples[:frames]
    check_size(frames * samples.shape[1])
    padded = np.zeros((frames, samples.shape[1]), np.float32)
    padded[: len(samples)] = samples
    return padded
