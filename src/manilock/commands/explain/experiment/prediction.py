"""Predicting the score that a chain would give a clip, from the scores of other chains.

There are thousands of chains and a few hundred evaluations, so most are ruled out without being
tried. The model is a Gaussian process for each clip: every factor of a chain's effect adds its own
amount to the score, and that amount holds in part when the other factors change. It only steers the
search. A chain is reported on real scores alone.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import product, starmap
from typing import NamedTuple

import numpy as np

from manilock.commands.explain.experiment.effects import FACTORS, SMALL_FACTORS, Effects
from manilock.commands.score.eer import Floats

#: A first guess at how far each factor, and then the level, moves a score, in SDs of the scores.
_INITIAL_SCALES = np.array([1, 0.5, 0.2, 0.4, 0.8, 0.05, 0.02, 0.002, 0.7])
_SCALE_STEPS, _SCALE_PRIOR_SD = (1 / 8, 1 / 3, 1 / 1.5, 1, 1.5, 3, 8), 2.0
#: The values that are tried for the two fields of `_Shape`. The first of each is the first guess.
_CARRY_OVERS, _GAIN_RANGES_DB = (0.8, 0.5, 0.93, 0.98), (15.0, 7.0, 35.0)
#: The weight, in evaluations, of the belief that a clip is as sensitive as the others.
_PRIOR_WEIGHT = 4
#: One score never rules a chain out for good, so a likely chain is tried on several clips.
_MIN_SURVIVAL = 0.1
_LARGE = (*range(len(FACTORS) - SMALL_FACTORS), len(FACTORS))


class Observations(NamedTuple):
    """The chains that were tried on one clip, and their scores."""

    effects: Effects
    scores: Floats


class _Shape(NamedTuple):
    #: How much of one factor's amount is left when another factor changes.
    carry_over: float
    #: The change of level over which scores become unrelated.
    gain_range_db: float


def _terms(a: Effects, b: Effects, shape: _Shape) -> Floats:
    """Return each factor's part of the covariance between two lists of chains, at scale 1."""
    similar = [np.equal.outer(a.codes[:, f], b.codes[:, f]) * 1.0 for f in range(len(FACTORS))]
    distance = np.abs(np.subtract.outer(a.gains, b.gains)) * math.sqrt(5) / shape.gain_range_db
    similar.append((1 + distance + distance**2 / 3) * np.exp(-distance))
    carried = {f: shape.carry_over + (1 - shape.carry_over) * similar[f] for f in _LARGE}
    joint = math.prod(carried.values())
    return np.array([same * joint / carried.get(f, 1) for f, same in enumerate(similar)])


class ScoreModel:
    """The model, fitted to all clips' observations. `spread` is the SD of the detector's scores."""

    def __init__(self, clips: Sequence[Observations], spread: float, jitter: float) -> None:
        self._clips, self._jitter = clips, jitter
        self._offset = (2 * spread) ** 2
        self._initial = self.scales = spread * _INITIAL_SCALES
        self._shape = _Shape(_CARRY_OVERS[0], _GAIN_RANGES_DB[0])
        self._own_terms = cache(lambda n, shape: _terms(clips[n].effects, clips[n].effects, shape))
        self._fit_scales()
        shapes = starmap(_Shape, product(_CARRY_OVERS, _GAIN_RANGES_DB))
        self._shape = max(shapes, key=lambda shape: self._log_probability(self.scales, shape))
        self._fit_scales()

    def _fit_scales(self) -> None:
        for is_factor in np.eye(len(self.scales), dtype=bool):
            trials = (np.where(is_factor, self.scales * step, self.scales) for step in _SCALE_STEPS)
            self.scales = max(trials, key=lambda scales: self._log_probability(scales, self._shape))

    @property
    def resampler_scale(self) -> float:
        """About how far another resampler moves a score."""
        return float(self.scales[FACTORS.index("resampler")])

    def _covariance(self, terms: Floats, scales: Floats) -> Floats:
        return np.asarray(np.tensordot(scales**2, terms, 1) + self._offset)

    def _fit(self, clip: int, scales: Floats, shape: _Shape) -> tuple[Floats, Floats, float]:
        """Return a clip's Cholesky factor, its whitened scores and its own variance factor."""
        scores = self._clips[clip].scores
        covariance = self._covariance(self._own_terms(clip, shape), scales)
        nugget = self._jitter**2 + 1e-11 * (self._offset + scales @ scales)
        root = np.asarray(np.linalg.cholesky(covariance + nugget * np.eye(len(scores))), float)
        whitened = np.linalg.solve(root, scores - scores[:1])
        return root, whitened, (_PRIOR_WEIGHT + whitened @ whitened) / (_PRIOR_WEIGHT + len(scores))

    def _log_probability(self, scales: Floats, shape: _Shape) -> float:
        total = -np.square(np.log(scales / self._initial) / _SCALE_PRIOR_SD).sum() / 2
        for clip in range(len(self._clips)):
            root, whitened, variance = self._fit(clip, scales, shape)
            total -= np.log(root.diagonal()).sum()
            total -= (_PRIOR_WEIGHT + len(whitened)) / 2 * math.log(variance)
        return float(total)

    def _condition(self, clip: int, effects: Effects) -> tuple[Floats, Floats, float]:
        root, whitened, variance = self._fit(clip, self.scales, self._shape)
        observed = self._clips[clip]
        cross = np.linalg.solve(
            root, self._covariance(_terms(observed.effects, effects, self._shape), self.scales)
        )
        return observed.scores[:1].sum() + whitened @ cross, np.asarray(cross, float), variance

    def predict(self, clip: int, effects: Effects) -> tuple[Floats, Floats]:
        """Return the mean and the variance of the score that each chain would give a clip."""
        mean, cross, variance = self._condition(clip, effects)
        left = self._offset + self.scales @ self.scales - np.square(cross).sum(axis=0)
        return mean, variance * np.maximum(left, 0)

    def covariance(self, clip: int, effects: Effects) -> Floats:
        """Return how the errors of those predictions go together."""
        _, cross, variance = self._condition(clip, effects)
        return variance * (
            self._covariance(_terms(effects, effects, self._shape), self.scales) - cross.T @ cross
        )


def choose_trials(
    covariances: list[Floats], weights: Floats, noise: float, count: int
) -> list[tuple[int, int]]:
    """Return up to `count` pairs of a clip and a chain whose scores would rule out most.

    A wrong chain survives a new score about as often as that score leaves its prediction's error
    unchanged. So each pair is the one that most reduces the weight of the likely survivors.
    """

    def survival(covariance: Floats) -> Floats:
        variances = np.maximum(covariance.diagonal(), 0) + noise**2
        explained = np.square(covariance) / np.outer(variances, variances)
        return np.asarray(np.sqrt(np.maximum(1 - explained, _MIN_SURVIVAL**2)))

    weights, trials = weights / weights.sum(), list[tuple[int, int]]()
    survivals = list(map(survival, covariances))
    while len(trials) < count:
        gains = np.array([weights.sum() - rates @ weights for rates in survivals])
        clip, chain = divmod(int(gains.argmax()), len(weights))
        if gains[clip, chain] < 1e-3 * weights.sum() or weights.sum() < 1e-9:
            break
        trials.append((clip, chain))
        weights = weights * survivals[clip][chain]
        column = covariances[clip][chain].copy()
        covariances[clip] -= np.outer(column, column / (max(column[chain], 0) + noise**2 / 100))
        survivals[clip] = survival(covariances[clip])
    return trials
