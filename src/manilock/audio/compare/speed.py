"""Finding by how much a recording was sped up, whatever else was done to its timing.

A change of speed scales the spectrum, which is a shift on a logarithmic axis of frequency. The
magnitudes of one long transform are as individual as the waveform, and a delay does not move them.
"""

import math

import numpy as np
from scipy import fft

from manilock.audio.compare.align import TINY, coarsen, cross_correlation, dot
from manilock.audio.sketch.compute import Mono

_MAX_FACTOR = 3.2
_MAX_SECONDS = 12
_LOW_HZ = 100
# The top of the band is lower for a longer clip, whose spectrum has more detail in each hertz.
_BINS, _TOP_HZ = 2000, (600, 1900)
_MIN_SCORE = 6


def find_speed(x: Mono, x_rate: int, y: Mono, y_rate: int) -> float | None:
    """Return how many times faster y plays than x, or None if no factor stands out."""
    seconds = min(max(len(x) / x_rate, len(y) / y_rate), _MAX_SECONDS)
    top = float(np.clip(_BINS / seconds, *_TOP_HZ))
    step = 1 / (2 * seconds * top)
    hertz = np.exp(np.arange(math.log(_LOW_HZ), math.log(top), step))
    old, new = _detail(x, x_rate, hertz), _detail(y, y_rate, hertz)
    reach = min(round(math.log(_MAX_FACTOR) / step), len(hertz) - 1)
    scores = cross_correlation(old, new, len(hertz) + reach, whitening=0)
    scores = np.concatenate([scores[-reach:], scores[: reach + 1]])
    best = int(scores[1:-1].argmax()) + 1
    if scores[best] ** 2 <= _MIN_SCORE**2 * dot(scores, scores) / len(scores):
        return None
    before, peak, after = scores[best - 1 : best + 2].tolist()
    fraction = (before - after) / (2 * min(before - 2 * peak + after, -TINY))
    return math.exp((best - reach + min(max(fraction, -0.5), 0.5)) * step)


def _detail(samples: Mono, rate: int, hertz: np.ndarray) -> Mono:
    """Return the slope of the spectrum's magnitude at these frequencies, relative to its level."""
    step = max(rate // 4000, 1)
    samples = coarsen(samples[: _MAX_SECONDS * rate], step)
    size = fft.next_fast_len(3 * len(samples), real=True)
    bins = hertz * (size * step / rate)
    magnitude = np.abs(fft.rfft(samples, size)[: int(bins[-1]) + 64])
    level = np.convolve(magnitude, np.ones(31, np.float32))[15:-15] + np.float32(TINY)
    slope = np.diff(magnitude) / level[1:]
    return np.asarray(np.interp(bins - 0.5, np.arange(len(slope)), slope, right=0), np.float32)
