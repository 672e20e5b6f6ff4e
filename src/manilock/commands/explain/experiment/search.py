"""Searching the candidate chains for the one that gives the other side's scores."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from manilock.commands.explain.experiment.candidates import Candidates, Chain, with_resampler_of
from manilock.commands.explain.experiment.clip_choice import TestClip, take_separating
from manilock.commands.explain.experiment.effects import EffectTable
from manilock.commands.explain.experiment.prediction import Observations, ScoreModel, choose_trials
from manilock.commands.explain.noise import root_mean_square
from manilock.commands.score.eer import Floats, Ints, Mask
from manilock.model.steps import Crop, Step
from manilock.transforms.apply import apply_step
from manilock.transforms.sound import Sound, StepError

#: The sizes that the noise between two machines may have, as shares of its limit.
_NOISE_LEVELS = np.array([0.001, 0.01, 0.05, 0.2, 0.67])
_CONFIRMATION_SHARE, _MAX_FINALISTS = 0.24, 30
#: How many of the likeliest chains are varied in each way, and weighed when trials are chosen.
_VARY_RESAMPLER, _VARY_ORDER, _VARY_STEP, _MAX_WEIGHED = 40, 60, 6, 500
#: A chain whose scores are this much less likely, in natural logarithms, fits worse than another.
_CLEARLY_WORSE = 5
_MAX_PEAK = 3
_CACHED_SOUNDS = 128


class Trial(NamedTuple):
    """Audio for the detector to score, and the id of the clip that it was made from."""

    id: str
    sound: Sound


class Fit(NamedTuple):
    """How closely a chain gave the target's scores, on all the clips."""

    chain: Chain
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

    It searches on `clips`, and confirms on `held_out`, and on any of the `spare` clips that tell
    the last candidates apart. `limit` is the largest root mean square
    difference that counts as noise, and `spread` the SD of the target's scores.
    """

    def __init__(
        self,
        clips: Sequence[TestClip],
        held_out: Sequence[TestClip],
        spare: Sequence[TestClip],
        candidates: Candidates,
        detector: Callable[[Sequence[Trial]], Floats],
        limit: float,
        spread: float,
    ) -> None:
        self._spare = list(spare)
        # Some steps, such as two thresholds for silence, do the same to most clips.
        clips = [*clips, *take_separating(candidates.single_steps(), clips, self._spare)]
        self._clips, self._searched = [*clips, *held_out], range(len(clips))
        self._candidates, self._detector = candidates, detector
        self._limit, self._spread, self._jitter = limit, spread, limit * _NOISE_LEVELS[0] / 2
        self._initial, self._chains = candidates.initial(), list[Chain]()
        self._index: dict[Chain, int] = {}
        self._costs: list[float] = []
        self._tables = [EffectTable(clip.sound) for clip in clips]
        #: The score of each audio by its hash, and of each clip by the chains tried on it.
        self._scores: dict[bytes, float] = {}
        self._tried: list[dict[int, float]] = [{} for _ in self._clips]
        # Chains share their first steps, and resampling is slow.
        self._apply = lru_cache(_CACHED_SOUNDS)(self._apply_uncached)
        self.evaluations = self.launches = 0

    def run(self, max_evaluations: int, max_launches: int) -> Outcome:
        """Narrow the candidates over all launches but the last, which confirms the best."""
        self._add(self._initial)
        pairs = self._first_pairs()
        reserved = max(round(_CONFIRMATION_SHARE * max_evaluations), len(self._clips))
        for launches_left in range(max_launches - 1, 0, -1):
            budget = (max_evaluations - reserved - self.evaluations) // launches_left
            pairs += self._choose_pairs(budget - len(pairs) - self._repeats)
            if not self._launch(pairs, budget):
                break
            pairs = []
        return self._confirm(max_evaluations - self.evaluations)

    @property
    def searched(self) -> list[str]:
        """The ids of the clips that are searched on."""
        return [self._clips[clip].id for clip in self._searched]

    @property
    def held_out(self) -> list[str]:
        """The ids of the clips that only serve to confirm."""
        return [clip.id for clip in self._clips[len(self._searched) :]]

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
        pairs += [(clip, chain) for chain in others for clip in self._searched[:2]]
        return pairs + list(self._length_pairs().values())

    def _length_pairs(self) -> dict[Step, tuple[int, int]]:
        """Return a trial of each usual crop on the longest clip, and each fill on the shortest."""
        by_length = sorted(self._searched, key=lambda clip: self._clips[clip].seconds)
        steps = self._candidates.length_steps()
        chains = self._add((*self._candidates.plain, step) for step in steps)
        return {
            step: (by_length[-1 if isinstance(step, Crop) else 0], chain)
            for step, chain in zip(steps, chains, strict=True)
        }

    def _redundant(self) -> Mask:
        """Mark the chains that end in a crop or a fill which the detector applies anyway."""
        plain, own_steps = self._index[self._candidates.plain], set()
        for step, (clip, chain) in self._length_pairs().items():
            tried, effects = self._tried[clip], self._tables[clip].effects(self._chains)
            change = abs(tried.get(chain, math.nan) - tried.get(plain, math.nan))
            if change <= 4 * self._jitter and (effects.codes[chain] != effects.codes[plain]).any():
                own_steps.add(step)
        return np.array([bool(chain) and chain[-1] in own_steps for chain in self._chains])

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

        if self.launches:
            self._vary(log_odds)
        return model, *log_odds()

    def _vary(self, log_odds: Callable[[], tuple[Floats, Floats]]) -> None:
        """Add variations of the likeliest chains, and then of the likeliest among those."""
        candidates = self._candidates

        def likeliest(count: int, loosely: bool = False) -> list[Chain]:
            return [self._chains[chain] for chain in _largest(log_odds()[loosely], count)]

        for chain in likeliest(_VARY_RESAMPLER, loosely=True):
            self._add(candidates.with_each_resampler(chain))
        # A resampler that stands out changes which of the other steps fit.
        for chain in likeliest(1):
            self._add(with_resampler_of(chain, other) for other in self._initial)
        for loosely in (True, False, False):
            for chain in likeliest(_VARY_STEP, loosely):
                self._add(candidates.neighbours(chain))
            for chain in likeliest(_VARY_ORDER, loosely):
                self._add(candidates.reorderings(chain))
            for chain in likeliest(_VARY_RESAMPLER, loosely):
                self._add(candidates.with_each_resampler(chain))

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
        odds[self._redundant()] = np.nan
        for tried in self._tried:
            odds[[chain for chain, score in tried.items() if not math.isfinite(score)]] = np.nan
        return np.where(np.isnan(odds), -np.inf, odds)

    def _choose_pairs(self, count: int) -> list[tuple[int, int]]:
        model, own, loose = self._rank()
        if not np.isfinite(own).any():
            return []
        # Flattened, since the model is only roughly right.
        own_weights, loose_weights = (np.exp((odds - odds.max()) / 2) for odds in (own, loose))
        # Once one chain fits closely, those that only might come near are not worth a trial.
        doubt = math.exp(min(0, loose.max() - own.max() + _CLEARLY_WORSE))
        weights = own_weights / own_weights.sum() + doubt * loose_weights / loose_weights.sum()
        # Chains that do the same to all these clips are weighed as one.
        effects = [table.effects(self._chains) for table in self._tables]
        columns = [column for e in effects for column in (*e.codes.T, e.gains.round(3))]
        _, firsts, groups = np.unique(
            np.nan_to_num(columns), axis=1, return_index=True, return_inverse=True
        )
        totals = np.bincount(groups, weights).astype(float)
        likeliest = _largest(np.where(totals > 0, totals, -np.inf), _MAX_WEIGHED)
        rows = firsts[likeliest]
        covariances = [model.covariance(clip, e.take(rows)) for clip, e in enumerate(effects)]
        noise = max(self._limit * _NOISE_LEVELS[1], 2 * self._jitter)
        trials = choose_trials(covariances, totals[likeliest], noise, count)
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
            sound = self._apply(clip, self._chains[chain])
            layout = repr((sound.rate, sound.samples.shape)).encode()
            key = hashlib.sha256(layout + sound.samples.tobytes()).digest()
            return key, Trial(self._clips[clip].id, sound)
        return None

    def _apply_uncached(self, clip: int, chain: Chain) -> Sound:
        if not chain:
            return self._clips[clip].sound
        return apply_step(chain[-1], self._apply(clip, chain[:-1]))

    def _check_steady(self, repeats: dict[bytes, Trial], scores: Sequence[float]) -> None:
        for (key, trial), score in zip(repeats.items(), scores, strict=True):
            earlier = self._scores.get(key, score)
            if abs(score - earlier) > 1.5 * self._limit or math.isnan(score) != math.isnan(earlier):
                raise UnsteadyScoresError(trial.id, earlier, score)
            if math.isfinite(score - earlier):
                self._jitter = max(self._jitter, abs(score - earlier) / 2)

    def _confirm(self, budget: int) -> Outcome:
        """Try the likeliest chains on the held-out clips, and return those that fit."""
        finalists = self._without_idle_steps(_largest(self._rank()[1], 4 * _MAX_FINALISTS))
        rivals = [self._chains[chain] for chain in finalists]
        rivals += [other for chain in rivals[:3] for other in self._candidates.neighbours(chain)]
        for spare in take_separating(rivals, self._clips, self._spare):
            self._clips.append(spare)
            self._tried.append({})
        clips = range(len(self._clips))
        self._launch([(clip, chain) for chain in finalists for clip in clips], budget)
        fits = {c: self._fit(c) for c in finalists if all(c in tried for tried in self._tried)}
        likelihoods = {
            chain: -len(clips) * math.log(math.hypot(fit.rms, 2 * self._jitter))
            for chain, fit in fits.items()
            if fit.rms <= self._limit and fit.peak <= _MAX_PEAK * self._limit
        }
        if not likelihoods:
            finite = (fit for fit in fits.values() if math.isfinite(fit.rms))
            return Outcome([], min(finite, key=lambda fit: fit.rms, default=None))
        best = max(likelihoods.values())
        matches = [chain for chain, value in likelihoods.items() if value > best - _CLEARLY_WORSE]
        matches.sort(key=lambda chain: self._costs[chain] - likelihoods[chain])
        return Outcome([fits[chain] for chain in matches])

    def _without_idle_steps(self, indices: Ints) -> list[int]:
        """Return the first chains, without any that only add to another a step with no effect."""
        chains = [self._chains[index] for index in indices]
        effects = [EffectTable(clip.sound).effects(chains) for clip in (*self._clips, *self._spare)]
        rows = np.column_stack([part for clip_effects in effects for part in clip_effects])
        key_of = {chain: row.tobytes() for chain, row in zip(chains, rows, strict=True)}
        return [
            self._index[chain]
            for chain, key in key_of.items()
            if all(key_of.get(chain[:n] + chain[n + 1 :]) != key for n in range(len(chain)))
        ][:_MAX_FINALISTS]

    def _fit(self, chain: int) -> Fit:
        pairs = zip(self._tried, self._clips, strict=True)
        errors = np.array([tried[chain] - clip.target for tried, clip in pairs])
        errors = np.where(np.isfinite(errors), np.abs(errors), np.inf)
        return Fit(self._chains[chain], root_mean_square(errors), float(errors.max()))


def _largest(log_odds: Floats, count: int) -> Ints:
    """Return the indices of the likeliest chains, the likeliest first, without impossible ones."""
    order = np.argsort(-log_odds, kind="stable")[:count]
    return order[np.isfinite(log_odds[order])]
