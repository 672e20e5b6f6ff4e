"""Telling numerical noise, such as a GPU's or a rounding's, from scores that really moved."""

import math
from typing import NamedTuple

import numpy as np

from manilock.commands.score.eer import Floats

# One checkpoint's log-odds differ by about 0.003 between machines, and by more in half precision.
_MAX_NOISE = 0.015
# Log-odds that give saturated probabilities are large, and so is their noise.
MAX_LOG_ODDS_NOISE = 0.05
# Scores that are bunched together allow less noise, and scores on a large scale more.
_SHARE_OF_SD, _SHARE_OF_RANGE = 0.05, 0.002
#: Noise is looked for among the differences below this many times the limit.
_WINDOW = 8
#: The least noise that is assumed, as a share of the limit.
_MIN_NOISE = 1 / 64
_MIN_LOG_LIKELIHOOD_GAIN = 5
_SAMPLE_SIZE = 50_000
#: Even noise with a heavy tail stays within this many times the lower quartile of its sizes.
_PEAK_TO_QUARTILE = 100
#: A softmax in low precision is off by a few of its last steps.
_LOST_STEPS = 4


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


def as_log_odds(a: Floats, b: Floats) -> tuple[Floats, Floats] | None:
    """Return probabilities, or their logarithms, as log-odds. Return None for other scores.

    Near 0 and 1, a probability hides a move of any size. But log-odds would magnify the digits that
    were lost there, and noise that was added to the probabilities, so B is first freed of those.
    """
    if _are_log_probabilities(a) and _are_log_probabilities(b):
        a, b = np.exp(a), np.exp(b)
    if not (_are_probabilities(a) and _are_probabilities(b)):
        return None
    # Noise may have been cut off at the ends.
    differences = np.abs(a - b)[(np.minimum(a, b) > 0) & (np.maximum(a, b) < 1)]
    if not len(differences):
        return None
    added = _PEAK_TO_QUARTILE * np.quantile(thin(differences), 0.25)
    at_0, at_1 = (
        max(added, *(_LOST_STEPS * _finest_step(scores, end) for scores in (a, b)))
        for end in (0, 1)
    )
    slack = np.where(a < 0.5, at_0, at_1)
    x, y = (np.log(p + at_0) - np.log(1 - p + at_1) for p in (a, np.clip(a, b - slack, b + slack)))
    return x, y


def _are_probabilities(scores: Floats) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1)


def _are_log_probabilities(scores: Floats) -> bool:
    """Tell whether scores pile up just below 0, with enough digits to be read as log-odds."""
    is_saturated = scores.max() <= 0 and (scores > -0.01).mean() > 0.02
    return bool(is_saturated and np.max(_rounding_step(scores)) <= MAX_LOG_ODDS_NOISE)


def noise_limit_among(some: Floats, scores: Floats) -> float:
    """Return the noise limit for some of the scores, which is less for saturated probabilities."""
    limit = noise_limit(scores)
    if not _are_probabilities(scores):
        return limit
    rounding = max(_finest_step(scores, 0), _finest_step(scores, 1))
    return min(limit, max(MAX_LOG_ODDS_NOISE * root_mean_square(some * (1 - some)), rounding))


def _finest_step(probabilities: Floats, end: int) -> float:
    """Return the least step between the probabilities on the side of `end`, which is 0 or 1."""
    distances = np.abs(thin(probabilities) - end)
    return float(np.diff(np.unique(np.append(distances[distances < 0.5], [0, 0.5]))).min())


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
    if np.count_nonzero(near) <= 1:
        return limit  # Among a few clips, one move would pass for a tail of its own.
    low, high = np.quantile(thin(near), [0.9, 0.99])
    bound = high + (high - low) * math.log10(100 * len(near))
    return float(np.clip(bound, limit, 1.5 * _WINDOW * limit))
