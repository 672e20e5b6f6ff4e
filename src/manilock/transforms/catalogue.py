"""The steps that loaders and conversion scripts commonly apply, with the most usual first.

`explain` and `diff` build their candidate chains from these.
"""

from typing import get_args

from manilock.model.steps import (
    AssumeRate,
    Channel,
    Crop,
    CropCenter,
    CropLast,
    Gain,
    Mono,
    Normalize,
    Pad,
    Preemphasis,
    Repeat,
    Requantize,
    Resample,
    ResampleMethod,
    Step,
    Trim,
    Truncate,
)

MAX_CHAIN_STEPS = 3

REQUANTIZERS: tuple[Step, ...] = (
    Requantize(16),
    Truncate(32_768, "down"),
    Truncate(32_767),
    Truncate(32_768),
    Truncate(32_768, overflow="wrap"),
    Truncate(32_767, overflow="wrap"),
    Truncate(32_768, overflow="wrap_peaks"),
)
#: The peaks below zero are -1, -3, -6 and -0.1 dB, and 0.95, 0.9, 0.99 and 0.999 of full scale.
NORMALIZERS: tuple[Normalize, ...] = (
    *(Normalize("peak", db) for db in (0.0, -1.0, -3.0, -0.445528, -0.91515, -0.087296)),
    *(Normalize("rms", db) for db in (-20.0, -23.0, -25.0, -26.0)),
    *(Normalize("peak", db) for db in (-6.0, -0.1, -0.00869)),
    *(Normalize("rms", db) for db in (-27.0, -24.0, -30.0, -16.0, 0.0)),
)
#: The first two halve and double the samples.
GAINS = tuple(Gain(db) for db in (-6.0206, 6.0206, -3.0, 3.0, -6.0, 6.0, -10.0, 10.0, -20.0))
TRIMS = tuple(
    Trim(top_db) for top_db in (60.0, 30.0, 40.0, 20.0, 25.0, 35.0, 50.0, 45.0, 15.0, 10.0)
)
PREEMPHASES = (Preemphasis(0.97), Preemphasis(0.95), Preemphasis(0.97, "librosa"))
#: Numbers of samples that detectors take.
LENGTHS = (64_600, 64_000, 48_000, 32_000, 80_000, 96_000, 66_800, 160_000, 16_000)


def channel_choices(channels: int) -> tuple[Step, ...]:
    """Return the ways to make one channel of this many. There are none for one."""
    return (Mono(), *map(Channel, range(channels))) if channels > 1 else ()


def resamplers(rate: int) -> tuple[Step, ...]:
    """Return the ways to reach this rate. The last changes no sample."""
    return *(Resample(rate, method) for method in get_args(ResampleMethod)), AssumeRate(rate)


def crops(length: int) -> tuple[Step, ...]:
    """Return the ways to shorten a clip to this many samples."""
    return Crop(length), CropCenter(length), CropLast(length)


def fills(length: int) -> tuple[Step, ...]:
    """Return the ways to lengthen a clip to this many samples."""
    return Repeat(length), Pad(length)
