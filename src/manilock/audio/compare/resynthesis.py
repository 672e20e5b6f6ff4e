"""Telling a resynthesis of an utterance from another recording, by their spectrograms.

A vocoder makes up the phase, but keeps each harmonic's place and level from moment to moment. A
second take of the same words keeps neither so closely.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from manilock.audio.compare.align import (
    TINY,
    coarsen,
    common_part,
    correlation,
    power,
    remove_mean,
    running_energy,
)
from manilock.audio.sketch.compute import Mono

_RATE, _FRAME_SECONDS, _HOP_SECONDS = 8000, 0.04, 0.01
_BAND_HZ = (75, 3600)
_MAX_SECONDS, _MAX_FRAMES = 30, 150
# The floor of the spectrograms, and the level above which a frame has sound.
_RANGE, _ACTIVE = 10 ** (-45 / 10), np.log(10 ** (-30 / 10))
_MIN_LOUDNESS = 0.9
# For each length of sound, in seconds: how well the spectrograms' detail must correlate.
_SECONDS, _MIN_DETAIL = (0.1, 0.3, 1.0), (0.95, 0.8, 0.65)


def is_resynthesis(x: Mono, y: Mono, rate: int, stretched: bool = False) -> bool:
    """Return whether two different waveforms hold the same utterance, with the same timing.

    With `stretched`, y's timing is first scaled to make it as long as x.
    """
    if not 0.5 < len(x) / len(y) < 2:
        return False
    step, pace = max(rate // _RATE, 1), len(y) / len(x) if stretched else 1
    x, y = (coarsen(samples[: _MAX_SECONDS * rate], step) for samples in (x, y))
    hop, size = _HOP_SECONDS * rate / step, round(_FRAME_SECONDS * rate / step)
    if min(len(x), len(y)) < 3 * size:
        return False
    starts = [
        np.arange(0, len(side) - size, each).astype(np.intp)
        for side, each in ((x, hop), (y, hop * pace))
    ]
    old, new = _loudness(x, starts[0], size), _loudness(y, starts[1], size)
    lag = int(np.correlate(remove_mean(new), remove_mean(old), "full").argmax()) - len(old) + 1
    old, new = common_part(old, new, lag)
    if len(old) < 8 or correlation(remove_mean(old), remove_mean(new)) < _MIN_LOUDNESS:
        return False
    every = max(len(old) // _MAX_FRAMES + 1, 2)
    old, new = (
        _levels(side, first[max(shift, 0) :][: len(old) : every], size)
        for side, first, shift in zip((x, y), starts, (-lag, lag), strict=True)
    )
    active = np.maximum(old, new).max(axis=1) > _ACTIVE
    detail = correlation(_detail(old[active]), _detail(new[active]))
    return bool(detail > np.interp(active.sum() * every * _HOP_SECONDS, _SECONDS, _MIN_DETAIL))


def _loudness(samples: Mono, starts: NDArray[np.intp], size: int) -> Mono:
    running = running_energy(samples)
    energy = running[starts + size] - running[starts]
    return np.asarray((energy / (energy.max() + TINY)) ** 0.25, np.float32)


def _levels(samples: Mono, starts: NDArray[np.intp], size: int) -> Mono:
    """Return the logarithm of each cell's power, from the loudest cell down to a floor."""
    frames = np.lib.stride_tricks.sliding_window_view(samples, size)[starts]
    bins = slice(*(round(hertz * _FRAME_SECONDS) for hertz in _BAND_HZ))
    cells = power(fft.rfft(frames * np.hanning(size).astype(np.float32))[:, bins])
    return np.asarray(np.log(cells / (cells.max() + TINY) + np.float32(_RANGE)))


def _detail(levels: Mono) -> Mono:
    """Remove what any take by the same voice shares: the loudness, and the mean spectrum."""
    levels = levels - levels.mean(axis=0)
    slopes = levels[:, 2:] - levels[:, :-2]
    return np.asarray(slopes - slopes.mean(axis=1, keepdims=True))
