"""Telling numerical noise, such as a GPU's or a rounding's, from scores that really moved."""

import math
from typing import NamedTuple

import numpy as np

from manilock.commands.score.eer import Floats

# One checkpoint's log-odds differ by about 0.003 between machines, and by more in half precision.
_MAX_NOISE = 0.015
# Scores that are bunched together allow less noise, and scores on a large scale more.
_SHARE_OF_SD, _SHARE_OF_RANGE = 0.05, 0.002
#: Noise is looked for among the differences below this many times the limit.
_WINDOW = 8
#: The least noise that is assumed, as a share of the limit.
_MIN_NOISE = 1 / 64
_MIN_LOG_LIKELIHOOD_GAIN = 5
_SAMPLE_SIZE = 50_000


class Noise(NamedTuple):
    """The noise in a set of differences."""

    #: The bound that normal noise of the estimated size stays within.
    tolerance: float
    #: The bound that holds if the noise has a heavier tail, as real noise often does.
    wide_tolerance: float


def noise_limit(scores: Floats) -> float:
    """Return the largest root mean square difference that can count as noise for these scores."""
    sample = thin(scores)
    low, high = np.quantile(sample, [0.25, 0.75])
    return float(max(min(_MAX_NOISE, _SHARE_OF_SD * sample.std()), _SHARE_OF_RANGE * (high - low)))


def thin(values: Floats) -> Floats:
    """Return evenly spaced values, few enough to take quantiles of quickly."""
    return values[:: len(values) // _SAMPLE_SIZE + 1]


def root_mean_square(values: Floats) -> float:
    return math.sqrt(np.square(values).mean())


def beyond_rounding(a: Floats, b: Floats, limit: float) -> Floats:
    """Return how far each pair of scores is apart, less what writing them down may have lost."""
    step_a, step_b = _rounding_step(a), _rounding_step(b)
    step = np.maximum(step_a, step_b)
    # Where both have the same few digits, a difference of one step is no rounding of the other.
    if np.array_equal(step_a, step_b) and np.max(step) > limit:
        return np.abs(a - b)
    return np.asarray(np.maximum(np.abs(a - b) - step, 0))


def _rounding_step(scores: Floats) -> Floats | float:
    sample = thin(scores)
    for decimals in range(4):
        if np.array_equal(np.round(sample, decimals), sample):
            step = 10.0**-decimals
            return step if step <= sample.std() / 5 else 0.0
    # bfloat16 keeps 8 bits of a number.
    if not (np.frexp(sample)[0] * 2**8 % 1).any():
        return np.abs(scores) / 2**8
    return 0.0


def estimate_noise(distances: Floats, limit: float) -> Noise | None:
    """Estimate the noise from the pairs that agree, or return None if no pairs stand out as such.

    The pairs that agree may be a minority, so the smallest distances are fitted as a mixture of
    normal noise and a flat background of scores that moved a little.
    """
    near = distances[distances <= _WINDOW * limit]
    if not len(near):
        return None
    if not limit:
        return Noise(0, 0)
    edges = np.append(0, np.geomspace(_MIN_NOISE, _WINDOW, 48))
    counts = np.histogram(near / limit, edges)[0]
    sigmas, weights = np.geomspace(_MIN_NOISE, _WINDOW / 2, 96), np.linspace(0, 0.9999, 41)
    normal = np.diff(np.vectorize(math.erf)(edges / sigmas[:, None] / math.sqrt(2)))
    flat = np.diff(edges) / _WINDOW
    mixtures = flat + weights[:, None, None] * (normal / normal.sum(1, keepdims=True) - flat)
    fits = np.log(mixtures / flat) @ counts
    sigma = limit * sigmas[fits.max(axis=0).argmax()]
    if fits.max() < _MIN_LOG_LIKELIHOOD_GAIN or sigma > limit:
        return None
    # Normal noise stays within this many deviations in all but one file of some hundreds.
    tolerance = sigma * math.sqrt(2 * math.log(100 * len(distances)))
    return Noise(tolerance, max(tolerance, _exponential_bound(near, limit)))


def _exponential_bound(near: Floats, limit: float) -> float:
    """Return the bound of a tail that goes on falling as it does between two high quantiles."""
    if root_mean_square(near) > limit:
        return 0  # So many scores moved a little that they hide the noise's own tail.
    low, high = np.quantile(thin(near), [0.9, 0.99])
    bound = high + (high - low) * math.log10(100 * len(near))
    return float(np.clip(bound, limit, 1.5 * _WINDOW * limit))
