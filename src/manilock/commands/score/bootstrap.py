"""Seeded bootstrap intervals for an EER, and for the gap between two EERs."""

from collections.abc import Iterator

import numpy as np

from manilock.commands.score.eer import Floats, Ints, Ranking
from manilock.commands.score.trials import Trials
from manilock.model.scores import EerRule, Interval, ScoreSettings

# Draws are taken in batches of about this many weights, which stay in the processor's cache.
_BATCH_SIZE = 2**19


def eer_interval(trials: Trials, ranking: Ranking, settings: ScoreSettings) -> Interval | None:
    """Return the 95% interval of the EER, or None if there are no draws or too few speakers."""
    if not settings.bootstrap:
        return None
    rng = np.random.default_rng(settings.seed)
    if settings.resample == "clip":
        return _percentile_interval(_resample_clips(ranking, settings, rng), settings)
    names, speakers = trials.codes("speaker")
    if len(names) < 2:
        return None
    weighted_eers = _WeightedEer(trials, speakers, settings.rule)
    batches = _draw_weights([len(names)], len(trials), settings.bootstrap, rng)
    return _percentile_interval(
        np.concatenate([weighted_eers(weights) for weights in batches]), settings
    )


def gap_interval(a: Trials, b: Trials, partner: Ints, settings: ScoreSettings) -> Interval | None:
    """Return the 95% interval of B's EER minus A's, drawing each clip for both sides at once.

    `partner` gives the row in A for each of B's rows, or -1 if A does not have the clip.
    """
    if not settings.bootstrap:
        return None
    units_b = np.where(partner >= 0, partner, len(a) + np.cumsum(partner < 0) - 1)
    # Drawing within each pair of roles keeps the size of both classes on both sides.
    roles = np.zeros(len(a) + int((partner < 0).sum()), np.int64)
    roles[: len(a)] += a.scored * (a.is_bonafide + 2 * a.is_spoof)
    roles[units_b] += 3 * b.scored * (b.is_bonafide + 2 * b.is_spoof)
    position = np.argsort(np.argsort(roles, kind="stable"))
    eers_a = _WeightedEer(a, position[: len(a)], settings.rule)
    eers_b = _WeightedEer(b, position[units_b], settings.rule)
    strata = np.unique(roles, return_counts=True)[1].tolist()
    batches = _draw_weights(
        strata, len(roles), settings.bootstrap, np.random.default_rng(settings.seed)
    )
    return _percentile_interval(
        np.concatenate([eers_b(weights) - eers_a(weights) for weights in batches]), settings
    )


def _resample_clips(ranking: Ranking, settings: ScoreSettings, rng: np.random.Generator) -> Floats:
    """Resample each class with replacement, drawing only the counts that the bisection asks for.

    Of the drawn clips that lie between two cuts, the number below a cut between them is binomial.
    """
    below = ranking.below

    def count(low: Ints, middle: Ints, high: Ints, before: Ints, after: Ints) -> Ints:
        share = (below[:, middle] - below[:, low]) / np.maximum(below[:, high] - below[:, low], 1)
        return before + rng.binomial(after - before, share)

    return ranking.eers(settings.rule, ranking.totals.repeat(settings.bootstrap, axis=1), count)


class _WeightedEer:
    """Computes the EER when each clip is weighted by how often its clip or speaker was drawn."""

    def __init__(self, trials: Trials, units: Ints, rule: EerRule) -> None:
        self._ranking, self._rule = Ranking(*trials.by_class()), rule
        self._units = [
            units[mask][np.argsort(trials.scores[mask], kind="stable")]
            for mask in (trials.is_bonafide & trials.scored, trials.is_spoof & trials.scored)
        ]

    def __call__(self, weights: Ints) -> Floats:
        sums = [np.zeros((len(weights), len(units) + 1), np.int64) for units in self._units]
        for running, units in zip(sums, self._units, strict=True):
            np.cumsum(weights.take(units, axis=1), axis=1, out=running[:, 1:])
        totals = np.array([running[:, -1] for running in sums])
        # A draw of speakers may miss a class, and then has no EER.
        draws = np.flatnonzero(totals.all(axis=0))

        def count(_: Ints, cut: Ints, *__: Ints) -> Ints:
            return np.array([sums[c][draws, self._ranking.below[c, cut]] for c in (0, 1)])

        return self._ranking.eers(self._rule, totals[:, draws], count)


def _draw_weights(
    strata: list[int], clips: int, draws: int, rng: np.random.Generator
) -> Iterator[Ints]:
    """Yield how often each unit is drawn, with a row for each draw."""
    batch = max(1, _BATCH_SIZE // clips)
    for start in range(0, draws, batch):
        rows = np.arange(min(batch, draws - start))[:, None]
        blocks = []
        for size in strata:
            drawn = rng.integers(size, size=(len(rows), size)) + rows * size
            blocks.append(np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape))
        yield np.hstack(blocks)


def _percentile_interval(values: Floats, settings: ScoreSettings) -> Interval | None:
    if not len(values):
        return None
    low, high = np.percentile(values, [2.5, 97.5]).tolist()
    return Interval(
        low=low, high=high, draws=len(values), resample=settings.resample, seed=settings.seed
    )
