"""Replaying the resamplers that have no proper filter, such as keeping every second sample.

Their aliases rise and fall with the sound, and would otherwise pass for a codec's noise.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.typing import NDArray

from manilock.audio.compare.align import correlation, remove_mean
from manilock.audio.sketch.compute import Mono
from manilock.audio.verdict import Timing

Positions = NDArray[np.float64]
_TRIAL_SAMPLES = 1000


def _previous(x: Mono, positions: Positions, step: float) -> Mono:
    return x.take((positions + 1e-6).astype(np.intp), mode="clip")


def _nearest(x: Mono, positions: Positions, step: float) -> Mono:
    return _previous(x, np.rint(positions), step)


def _linear(x: Mono, positions: Positions, step: float) -> Mono:
    whole = np.floor(positions)
    left, right = _previous(x, whole, step), _previous(x, whole + 1, step)
    return np.asarray(left + (right - left) * (positions - whole), np.float32)


def _mean(x: Mono, positions: Positions, step: float) -> Mono:
    parts = [_previous(x, positions + n, step) for n in range(max(round(step), 1))]
    return np.asarray(np.mean(parts, axis=0), np.float32)


_METHODS: tuple[Callable[[Mono, Positions, float], Mono], ...] = (
    _previous,
    _nearest,
    _linear,
    _mean,
)


def interpolated(
    x: Mono, y: Mono, rate: int, timing: Timing, error: float
) -> tuple[Mono, Timing] | None:
    """Return x on y's samples, if one of these resamplers leaves clearly less than `error`.

    `rate` is x's, and `error` is the share of y's power that a good resampler leaves. The timing
    is returned too, as the replay makes it exact.
    """
    step, offset = rate / timing.rate, timing.offset * rate
    # Programs differ in whether the first samples, the last ones or both coincide.
    fitted = (len(x) - 1) / (len(y) - 1), len(x) / len(y)
    grids = {(0.0, other) for other in fitted if abs(other - step) * len(y) < 4 * max(step, 1)}
    step = round(step) if abs(step - round(step)) < 1e-4 else step
    starts = {round(-offset / step) * step, *(round(-offset) + n for n in (-1, 0, 1))}
    grids |= {(start, step) for start in starts}
    first, last = max(offset / step, 0), min((len(x) + offset) / step, len(y)) - 1
    trial = np.linspace(first, last, _TRIAL_SAMPLES).astype(np.intp)
    wanted = remove_mean(y[trial])
    choices = list(product(_METHODS, sorted(grids)))
    errors = [
        1 - correlation(remove_mean(method(x, start + trial * step, step)), wanted) ** 2
        for method, (start, step) in choices
    ]
    if min(errors) > error / 3:
        return None
    method, (start, step) = choices[int(np.argmin(errors))]
    positions = start + np.arange(len(y)) * step
    inside = positions[(positions >= 0) & (positions < len(x))]
    return method(x, inside, step), timing._replace(rate=rate / step, offset=-start / rate)
