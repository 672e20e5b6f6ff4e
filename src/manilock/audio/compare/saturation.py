"""Fitting and replaying a curve that maps each sample of x to one of y, as clipping does."""

from typing import NamedTuple

import numpy as np

from manilock.audio.compare.align import TINY, dot, remove_mean
from manilock.audio.compare.residual import Residual
from manilock.audio.sketch.compute import Mono

_KNOTS, _MAX_FITTED_SAMPLES = 41, 8000


class Saturation(NamedTuple):
    """A replay of saturation."""

    #: x after the curve, at x's own level.
    samples: Mono
    #: The level in y at which it saturates. None for a curve that bends gradually.
    level: float | None
    #: The share of the residual that is left.
    left: float


def hard_clipping(x: Mono, y: Mono, gain: float) -> Saturation | None:
    """Fit a gain and two limits. Return None if no sample would reach a limit."""
    peak = float(np.abs(y).max())
    is_quiet = np.abs(x) < 0.5 * peak / (abs(gain) + TINY)
    fitted = _gain(x * is_quiet, y) or gain
    loud = np.flatnonzero(~is_quiet)
    old, new = x[loud] * np.float32(fitted), y[loud]
    low, high = -_limit(-old, -new), _limit(old, new)
    if min(-low, high) == np.inf or not fitted:
        return None
    limits = low / fitted, high / fitted
    replayed = remove_mean(np.clip(x, min(limits), max(limits)))
    # The mean was removed from y, which moved the two limits alike.
    level = (high - low) / 2 if 0.9 < -low / high < 1.1 else min(-low, high)
    return Saturation(replayed, level, _error(replayed, y) / _error(x, y))


def _limit(old: Mono, new: Mono) -> float:
    """Return the level at which `new` stays while `old` goes higher, or infinity."""
    level = 0.9 * float(new.max(initial=0))
    for _ in range(6):
        if level <= 0 or not (above := old > level).any():
            return np.inf
        level = float(new[above].mean())
    return level if old.max() > 1.005 * level > 0 else np.inf


def soft_clipping(x: Mono, y: Mono) -> Saturation | None:
    """Fit a smooth curve. Return None unless it is flatter at its ends than in the middle."""
    step = len(x) // _MAX_FITTED_SAMPLES + 1
    # The few loudest samples decide the ends of the curve.
    chosen = np.abs(x) > 0.5 * np.abs(x).max()
    chosen[::step] = True
    old, new = x[chosen], y[chosen]
    knots = np.linspace(-1, 1, _KNOTS)
    knots *= np.abs(knots) ** 0.5 * np.abs(old).max() + TINY
    position = np.interp(old, knots, np.arange(_KNOTS))
    cell = np.minimum(position.astype(np.intp), _KNOTS - 2)
    right = position - cell
    # The normal equations of a line with a corner at each knot.
    sums = [np.bincount(cell, w, _KNOTS) for w in ((1 - right) ** 2, right**2, right * (1 - right))]
    bend = np.diff(np.eye(_KNOTS), 2, axis=0)
    matrix = np.diag(sums[0] + np.roll(sums[1], 1)) + 1e-4 * bend.T @ bend
    matrix += np.diag(sums[2][:-1], 1) + np.diag(sums[2][:-1], -1) + 1e-9 * np.eye(_KNOTS)
    target = np.bincount(cell, (1 - right) * new, _KNOTS) + np.bincount(
        cell + 1, right * new, _KNOTS
    )
    curve = np.linalg.solve(matrix, target)
    inner = slice(_KNOTS // 2 - 2, _KNOTS // 2 + 3)
    slope = float(np.ptp(curve[inner]) / np.ptp(knots[inner]))
    if np.ptp(y) >= 0.99 * slope * np.ptp(x):
        return None
    slope *= np.sign(curve[inner][-1] - curve[inner][0]) or 1
    left = _error(remove_mean(np.interp(old, knots, curve)), remove_mean(new)) / _error(old, new)
    if left > 0.8:
        return None
    replayed = remove_mean(np.interp(x, knots, curve / slope).astype(np.float32))
    return Saturation(replayed, None, _error(replayed, y) / _error(x, y))


def _gain(x: Mono, y: Mono) -> float:
    return dot(x, y) / (dot(x, x) + TINY)


def _error(x: Mono, y: Mono) -> float:
    residual = y - x * np.float32(_gain(x, y))
    return dot(residual, residual) + TINY


def has_lower_peak(residual: Residual) -> bool:
    """Return whether y falls short of x's highest or lowest sample by an unusual amount."""
    x = residual.overlay.x
    high, low = residual.samples[[x.argmax(), x.argmin()]] * np.sign(residual.gain)
    return bool(max(-high, low) > 3 * residual.power**0.5)


def has_plateau(samples: Mono) -> bool:
    """Return whether several samples stop at the highest or the lowest value."""
    for side in (samples, -samples):
        top = side[side > 0.98 * side.max()]
        # A coarse step also puts many samples at one value, but none just below it.
        values, counts = np.unique(top, return_counts=True)
        if len(values) > 1 and counts[-1] > 2 + 2 * counts[:-1].max():
            return True
    return False
