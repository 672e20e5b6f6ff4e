"""What passes from step to step, and how a step fails."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from manilock.audio.decode import MAX_SAMPLES_IN_MEMORY
from manilock.errors import InputError

Floats = NDArray[np.float32]


class Sound(NamedTuple):
    #: Frames by channels. After `mel`: bands by frames by channels.
    samples: Floats
    rate: int


class StepError(InputError):
    """A step cannot take this audio. The caller knows the clip's name and adds it."""


def check_size(values: int) -> None:
    if values > MAX_SAMPLES_IN_MEMORY:
        raise StepError(f"it would need {values:,} values, over {MAX_SAMPLES_IN_MEMORY:,}")


def with_length(samples: Floats, frames: int) -> Floats:
    """Cut the end, or add zeros to it."""
    if len(samples) >= frames:
        return samples[:frames]
    check_size(frames * samples.shape[1])
    padded = np.zeros((frames, samples.shape[1]), np.float32)
    padded[: len(samples)] = samples
    return padded
