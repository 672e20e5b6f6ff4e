"""Searching the candidate chains for the one that gives the other side's scores."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from manilock.commands.explain.experiment.candidates import Candidates, Chain
from manilock.commands.explain.experiment.effects import EffectTable
from manilock.commands.explain.experiment.prediction import Observations, ScoreModel, choose_trials
from manilock.commands.explain.noise import root_mean_square
from manilock.commands.score.eer import Floats, Ints
from manilock.transforms.apply import apply_chain
from manilock.transforms.sound import Sound, StepError

#: The sizes that the noise between two machines may have, as shares of its limit.
_NOISE_LEVELS = np.array([0.001, 0.01, 0.05, 0.2, 0.67])
_CONFIRMATION_SHARE, _MAX_FINALISTS = 0.2, 24
#: How many of the likeliest chains are varied in each way, and weighed when trials are chosen.
_VARY_RESAMPLER, _VARY_ORDER, _VARY_STEP, _MAX_WEIGHED = 60, 120, 8, 500
#: A chain whose scores are this much less likely, in natural logarithms, fits worse than another.
_CLEARLY_WORSE = 5
_MAX_PEAK = 3


class TestClip(NamedTuple):
    """A clip's audio, and the score that the other side gave it."""

    id: str
    sound: Sound
    target: float


class Trial(NamedTuple):
    """Audio for the detector to score, and the id of the clip that it was made from."""

    id: str
    sound: Sound


class Fit(NamedTuple):
    """How closely a chain gave the target's scores, on the clips that it was tried on."""

    chain: Chain
    clips: int
    rms: float
    peak: float


class Outcome(NamedTuple):
    """The chains that give the target's scores, the best first, or else the nearest one."""

    matches: list[Fit]
    nearest: Fit | None = None


class UnsteadyScoresError(Exception):
    """The detector gave the same audio two scores. The arguments are a clip's id and the scores."""


class Search:
    """One experiment.

    It searches on `clips`, and confirms on `held_out`. `limit` is the largest root mean square
    difference that counts as noise, and `spread` the SD of the target's scores.
    """

    def __init__(
        self,
        clips: Sequence[TestClip],
        held_out: Sequence[TestClip],
        candidates: Candidates,
        detector: Callable[[Sequence[Trial]], Floats],
        limit: float,
        spread: float,
    ) -> None:
        self._clips, self._searched = [*clips, *held_out], range(len(clips))
        self._candidates, self._detector = candidates, detector
        self._limit, self._spread, self._jitter = limit, spread, limit * _NOISE_LEVELS[0] / 2
        self._chains: list[Chain] = []
        self._index: dict[Chain, int] = {}
        self._costs: list[float] = []
        self._tables = [EffectTable(clip.sound) for clip in clips]
        #: The score of each audio by its hash, and of each clip by the chains tried on it.
        self._scores: dict[bytes, float] = {}
        self._tried: list[dict[int, float]] = [{} for _ in self._clips]
        self.evaluations = self.launches = 0

    def run(self, max_evaluations: int, max_launches: int) -> Outcome:
        """Narrow the candidates over all launches but the last, which confirms the best."""
        self._add(self._candidates.initial())
        reserved = max(round(_CONFIRMATION_SHARE * max_evaluations), len(self._clips))
        for launches_left in range(max_launches - 1, 0, -1):
            budget = (max_evaluations - reserved - self.evaluations) // launches_left
            pairs = [] if self.launches else self._first_pairs()
            pairs += self._choose_pairs(budget - len(pairs) - self._repeats)
            if not self._launch(pairs, budget):
                break
        return self._confirm(max_evaluations - self.evaluations)

    @property
    def _repeats(self) -> int:
        """How many clips the next launch scores again, to see whether the detector is steady."""
        return 1 if self.launches else len(self._searched)

    def _add(self, chains: Iterable[Chain]) -> list[int]:
        """Add any of the chains that are new, and return the index of each."""
        indices = []
        for chain in chains:
            if chain not in self._index:
                self._index[chain] = len(self._chains)
                self._chains.append(chain)
                self._costs.append(self._candidates.cost(chain))
            indices.append(self._index[chain])
        return indices

    def _first_pairs(self) -> list[tuple[int, int]]:
        plain, *others = self._add([self._candidates.plain, *self._candidates.first_trials()])
        pairs = [(clip, plain) for clip in self._searched]
        return pairs + [(clip, chain) for chain in others for clip in self._searched[:2]]

    def _rank(self) -> tuple[ScoreModel, Floats, Floats]:
        """Fit the model, add variations of the likeliest chains, and return two sets of odds.

        The first are each chain's own, and the second those of it or a chain very like it.
        """
        observations = []
        for table, tried in zip(self._tables, self._tried, strict=False):
            scored = {chain: score for chain, score in tried.items() if math.isfinite(score)}
            effects = table.effects(self._chains).take(list(scored))
            observations.append(Observations(effects, np.array(list(scored.values()))))
        model = ScoreModel(observations, self._spread, self._jitter)
        predictions = np.empty((2, len(self._tables), 0))

        def log_odds() -> tuple[Floats, Floats]:
            nonlocal predictions
            new = range(predictions.shape[2], len(self._chains))
            added = [
                model.predict(clip, table.effects(self._chains).take(new))
                for clip, table in enumerate(self._tables)
            ]
            predictions = np.concatenate([predictions, np.swapaxes(added, 0, 1)], axis=2)
            loose = math.hypot(2 * model.resampler_scale, self._spread / 50)
            return self._log_odds(predictions, self._limit * _NOISE_LEVELS), self._log_odds(
                predictions, np.array([loose])
            )

        for vary, count, by_own_odds in (
            (self._candidates.neighbours, _VARY_STEP, False),
            (self._candidates.reorderings, _VARY_ORDER, False),
            (self._candidates.with_each_resampler, _VARY_RESAMPLER, False),
            (self._candidates.neighbours, _VARY_STEP, True),
            (self._candidates.reorderings, _VARY_ORDER, True),
        ) * bool(self.launches):
            for chain in _largest(log_odds()[not by_own_odds], count):
                self._add(vary(self._chains[chain]))
        return model, *log_odds()

    def _log_odds(self, predictions: Floats, noise_levels: Floats) -> Floats:
        means, variances = predictions
        targets = np.array([[self._clips[clip].target] for clip in self._searched])
        errors = np.square(means - targets)
        # Student's t, so that one bad prediction does not rule a chain out.
        likelihoods = [
            -(np.log(variances + noise**2) / 2 + 3 * np.log1p(errors / (variances + noise**2) / 5))
            for noise in noise_levels
        ]
        odds = np.logaddexp.reduce(np.sum(likelihoods, axis=1)) - self._costs
        for tried in self._tried:
            odds[[chain for chain, score in tried.items() if not math.isfinite(score)]] = np.nan
        return np.where(np.isnan(odds), -np.inf, odds - np.nanmax(odds, initial=-1e300))

    def _choose_pairs(self, count: int) -> list[tuple[int, int]]:
        model, own, loose = self._rank()
        # Flattened, since the model is only roughly right.
        weights = np.exp(np.array([own, loose]) / 2)
        weights = (weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)).sum(axis=0)
        if not len(rows := _largest(np.where(weights > 0, weights, -np.inf), _MAX_WEIGHED)):
            return []
        covariances = [
            model.covariance(clip, table.effects(self._chains).take(rows))
            for clip, table in enumerate(self._tables)
        ]
        noise = max(self._limit * _NOISE_LEVELS[1], 2 * self._jitter)
        trials = choose_trials(covariances, weights[rows], noise, count)
        return [(clip, int(rows[chain])) for clip, chain in trials]

    def _launch(self, pairs: Iterable[tuple[int, int]], budget: int) -> bool:
        """Score the audio of as many pairs as the budget allows. Return whether any was new."""
        hashes: dict[tuple[int, int], bytes] = {}
        new: dict[bytes, Trial] = {}
        plain = self._index[self._candidates.plain]
        repeats = dict(
            filter(None, (self._trial(c, plain) for c in self._searched[: self._repeats]))
        )
        for pair in pairs:
            if not (made := self._trial(*pair)):
                self._tried[pair[0]][pair[1]] = math.nan
                continue
            if made[0] not in self._scores and made[0] not in new:
                if len(new) + len(repeats) >= budget:
                    break
                new[made[0]] = made[1]
            hashes[pair] = made[0]
        if new:
            scores = self._detector([*new.values(), *repeats.values()]).tolist()
            self.evaluations, self.launches = self.evaluations + len(scores), self.launches + 1
            self._scores |= zip(new, scores, strict=False)
            self._check_steady(repeats, scores[len(new) :])
        for (clip, chain), key in hashes.items():
            self._tried[clip][chain] = self._scores[key]
        return bool(new)

    def _trial(self, clip: int, chain: int) -> tuple[bytes, Trial] | None:
        """Return a clip's audio under a chain, with its hash, or None if the chain fails."""
        with suppress(StepError):
            sound = apply_chain(self._chains[chain], self._clips[clip].sound)
            layout = repr((sound.rate, sound.samples.shape)).encode()
            key = hashlib.sha256(layout + sound.samples.tobytes()).digest()
            return key, Trial(self._clips[clip].id, sound)
        return None

    def _check_steady(self, repeats: dict[bytes, Trial], scores: Sequence[float]) -> None:
        for (key, trial), score in zip(repeats.items(), scores, strict=True):
            earlier = self._scores.get(key, score)
            if abs(score - earlier) > 1.5 * self._limit or math.isnan(score) != math.isnan(earlier):
                raise UnsteadyScoresError(trial.id, earlier, score)
            if math.isfinite(score - earlier):
                self._jitter = max(self._jitter, abs(score - earlier) / 2)

    def _confirm(self, budget: int) -> Outcome:
        """Try the likeliest chains on the held-out clips, and return those that fit."""
        finalists = _largest(self._rank()[1], _MAX_FINALISTS).tolist()
        held_out = range(len(self._searched), len(self._clips))
        self._launch([(clip, chain) for chain in finalists for clip in held_out], budget)
        finalists = [c for c in finalists if all(c in self._tried[clip] for clip in held_out)]
        fits = {chain: self._fit(chain, range(len(self._clips))) for chain in finalists}
        # Only the held-out clips were scored for all of them, and played no part in the choice.
        errors = {chain: self._fit(chain, held_out).rms for chain in finalists}
        likelihoods = {
            chain: -len(held_out) * math.log(math.hypot(errors[chain], 2 * self._jitter))
            for chain, fit in fits.items()
            if max(fit.rms, errors[chain]) <= self._limit and fit.peak <= _MAX_PEAK * self._limit
        }
        if not likelihoods:
            finite = (fit for fit in fits.values() if math.isfinite(fit.rms))
            return Outcome([], min(finite, key=lambda fit: fit.rms, default=None))
        best = max(likelihoods.values())
        matches = [chain for chain, value in likelihoods.items() if value > best - _CLEARLY_WORSE]
        matches.sort(key=lambda chain: self._costs[chain] - likelihoods[chain])
        return Outcome([fits[chain] for chain in matches])

    def _fit(self, chain: int, clips: Iterable[int]) -> Fit:
        tried = [clip for clip in clips if chain in self._tried[clip]]
        errors = np.array([self._tried[clip][chain] - self._clips[clip].target for clip in tried])
        errors = np.where(np.isfinite(errors), np.abs(errors), np.inf)
        return Fit(self._chains[chain], len(tried), root_mean_square(errors), float(errors.max()))


def _largest(log_odds: Floats, count: int) -> Ints:
    """Return the indices of the likeliest chains, the likeliest first, without impossible ones."""
    order = np.argsort(-log_odds, kind="stable")[:count]
    return order[np.isfinite(log_odds[order])]
