"""The verdict on a pair that a resampler reproduces, which then needs no aligning or fitting."""

import math

import numpy as np

from manilock.audio.compare.clip import Waveform
from manilock.audio.compare.residual import decibels
from manilock.audio.compare.timing import MIN_FRAMES
from manilock.audio.verdict import AudioVerdict, Causes, Timing
from manilock.commands.diff.conversions.replay import STEP, Chain, Replay, dot
from manilock.model.steps import Channel, Mono, Requantize, Resample, Truncate

# Below this RMS level, in 16-bit steps, a match to within one step says too little.
_MIN_LEVEL = 10
_ROUNDINGS = Requantize(16), Requantize(24), Truncate(32_768, "down"), Truncate(32_768)


def verdict_if_resampled(
    replay: Replay, chain: Chain, a: Waveform, b: Waveform
) -> AudioVerdict | None:
    """Return the verdict if the chain that reproduces the pair only resamples and rounds."""
    unrounded = chain[:-1] if chain and chain[-1] in _ROUNDINGS else chain
    kinds = [type(step) for step in unrounded if not isinstance(step, Mono | Channel)]
    if kinds != [Resample] or a.format.rate == b.format.rate or b.format.lossy:
        return None
    values, target = replay.values(unrounded), b.samples.ravel()
    level = math.sqrt(replay.target_energy / len(target))
    if values is None or level < _MIN_LEVEL * STEP or b.format.frames < MIN_FRAMES:
        return None
    # Truncation leaves an offset, which a comparison of waveforms does not count either.
    left = np.subtract(target, values)
    residual = math.sqrt(max(dot(left, left) / len(left) - float(left.mean()) ** 2, 0))
    if residual > STEP:  # Rounding has also clipped.
        return None
    causes = Causes(a.format, b.format, Timing(b.format.rate))
    if all(bits := (a.bits(), b.bits())) and bits[0] != bits[1]:
        causes.add("requantized", bits=bits)
    causes.sizes["residual_db"] = round(decibels(residual / level), 1)
    causes.sizes["residual_steps"] = round(residual / STEP, 2)
    return causes.verdict("audio", 1.0)
