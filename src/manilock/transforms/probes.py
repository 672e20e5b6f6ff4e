"""Checking that a step still does what it did, although its output may vary in the last bits.

Each step is run alone on fixed test signals. Its output is summed four times, each time with
different fixed random signs, and divided by the square root of its length. Any change then moves
each sum by about the change's RMS level: rounding stays far below the tolerance, and another filter
goes far above it. The signals and sums are part of the lock's format, and never change.
"""

import hashlib
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from manilock.model.steps import Codec, Mel, Mono, Resample, Step, Trim, rate_after
from manilock.model.transform import Probe
from manilock.transforms.apply import apply_step
from manilock.transforms.sound import Floats, Sound, StepError

_FRAMES, _SUMS = 12_001, 4


def run_probe(steps: Sequence[Step], number: int) -> Probe:
    """Run step `number`, counted from 1, on test signals at the rate that earlier steps give."""
    step = steps[number - 1]
    signal = _signal(step)
    rates = [known] if (known := rate_after(steps[: number - 1])) else _usual_rates(step)
    outputs = [apply_step(step, Sound(signal, rate)).samples.ravel() for rate in rates]
    # This leaves samples much as they are, and makes the tolerance relative for large mel bands.
    values = np.arcsinh(np.concatenate(outputs), dtype=np.float64)
    if not np.isfinite(values).all():
        raise StepError("its output is NaN or infinite")
    signs = np.where(_noise(b"signs", _SUMS * len(values)) < 0, -1, 1).astype(np.int8)
    sums = (signs.reshape(_SUMS, -1) * values).sum(axis=1) / math.sqrt(len(values) or 1)
    output = " ".join([str(len(values)), *(f"{total:.7f}" for total in sums)])
    return Probe(step=number, tolerance=step.tolerance or 0, output=output)


def _usual_rates(step: Step) -> list[int]:
    match step:
        case Resample():
            return [8_000, 16_000, 22_050, 44_100, 48_000]
        case Codec():
            supported = (rate for rate in (16_000, 48_000) if not step.unsupported_reason(rate, 1))
            return [next(supported, 16_000)]
        case Mel():
            return [max(16_000, math.ceil(2 * step.fmax))]
        case _:
            return [16_000]


def _signal(step: Step) -> Floats:
    """Return white noise, made with operations that give the same bits on every processor."""
    channels = 2 if isinstance(step, Mono) else 1
    noise = _noise(b"signal", _FRAMES * channels).reshape(_FRAMES, channels) / 2**16
    if isinstance(step, Trim):  # It fades in and out, so that both ends are cut.
        envelope = 1 - np.abs(np.arange(_FRAMES) / (_FRAMES // 2) - 1)
        noise *= np.square(np.square(np.square(np.square(envelope))))[:, np.newaxis]
    return noise.astype(np.float32)


def _noise(seed: bytes, length: int) -> NDArray[np.int16]:
    # Not NumPy's generators, whose streams may change between releases.
    return np.frombuffer(hashlib.shake_128(b"manilock probe " + seed).digest(2 * length), "<i2")
