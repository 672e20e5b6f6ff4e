"""Seeded bootstrap intervals for the metrics, and for the gaps between two sides' metrics."""

from collections.abc import Iterator, Sequence

import numpy as np

from manilock.commands.score.clip_draws import draw_clips
from manilock.commands.score.costs import Costs
from manilock.commands.score.eer import Ints
from manilock.commands.score.trials import Trials
from manilock.commands.score.weighted_metrics import Draws, WeightedMetrics
from manilock.model.metrics import METRICS, MetricName
from manilock.model.scores import Interval, ScoreSettings

Intervals = dict[MetricName, Interval]

# Draws are taken in batches of about this many weights, which stay in the processor's cache.
_BATCH_SIZE = 2**19


def metric_intervals(trials: Trials, costs: Costs, settings: ScoreSettings) -> Intervals:
    """Return the 95% intervals. There are none without draws, or with only one speaker to draw."""
    if not settings.bootstrap:
        return {}
    if settings.resample == "clip":
        return _percentile_intervals([draw_clips(trials.ranking, costs, settings)], settings)
    names, speakers = trials.codes("speaker")
    if len(names) < 2:
        return {}
    metrics = WeightedMetrics(trials, speakers, settings.rule, costs)
    batches = _draw_weights([len(names)], len(trials), settings)
    return _percentile_intervals(list(map(metrics, batches)), settings)


def paired_intervals(a: Trials, b: Trials, costs: Costs, settings: ScoreSettings) -> Intervals:
    """Return the 95% intervals of B's metrics minus A's, where both scored all the same trials."""
    if settings.resample == "clip":
        units, strata = _by_stratum(a.is_spoof.astype(np.int64))
    else:
        names, units = a.codes("speaker")
        strata = [len(names)]
    return (
        _gap_intervals((a, b), (units, units), strata, costs, settings) if sum(strata) > 1 else {}
    )


def gap_interval(a: Trials, b: Trials, partner: Ints, settings: ScoreSettings) -> Interval | None:
    """Return the 95% interval of B's EER minus A's, drawing each clip for both sides at once.

    `partner` gives the row in A for each of B's rows, or -1 if A does not have the clip.
    """
    units_b = np.where(partner >= 0, partner, len(a) + np.cumsum(partner < 0) - 1)
    # Drawing within each pair of roles keeps the size of both classes on both sides.
    roles = np.zeros(len(a) + int((partner < 0).sum()), np.int64)
    roles[: len(a)] += a.scored * (a.is_bonafide + 2 * a.is_spoof)
    roles[units_b] += 3 * b.scored * (b.is_bonafide + 2 * b.is_spoof)
    position, strata = _by_stratum(roles)
    units = position[: len(a)], position[units_b]
    return _gap_intervals((a, b), units, strata, {}, settings).get("eer")


def _by_stratum(strata: Ints) -> tuple[Ints, list[int]]:
    """Return each clip's position if they are put in order of stratum, and the strata's sizes."""
    position = np.argsort(np.argsort(strata, kind="stable"))
    return position, np.unique(strata, return_counts=True)[1].tolist()


def _gap_intervals(
    sides: tuple[Trials, Trials],
    units: tuple[Ints, Ints],
    strata: list[int],
    costs: Costs,
    settings: ScoreSettings,
) -> Intervals:
    if not settings.bootstrap:
        return {}
    of_a, of_b = (
        WeightedMetrics(*side, settings.rule, costs) for side in zip(sides, units, strict=True)
    )
    batches = _draw_weights(strata, max(sum(strata), *map(len, sides)), settings)
    gaps = [
        {name: b[name] - a[name] for name in a.keys() & b.keys()}
        for a, b in ((of_a(weights), of_b(weights)) for weights in batches)
    ]
    return _percentile_intervals(gaps, settings)


def _draw_weights(strata: list[int], clips: int, settings: ScoreSettings) -> Iterator[Ints]:
    """Yield how often each unit is drawn, with a row for each draw."""
    rng, batch = np.random.default_rng(settings.seed), max(1, _BATCH_SIZE // clips)
    for start in range(0, settings.bootstrap, batch):
        rows = np.arange(min(batch, settings.bootstrap - start))[:, None]
        blocks = []
        for size in strata:
            drawn = rng.integers(size, size=(len(rows), size)) + rows * size
            blocks.append(np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape))
        yield np.hstack(blocks)


def _percentile_intervals(batches: Sequence[Draws], settings: ScoreSettings) -> Intervals:
    intervals = {}
    for name in filter(batches[0].__contains__, METRICS):
        values = np.concatenate([batch[name] for batch in batches])
        if len(values) and np.isfinite(values).all():
            low, high = np.percentile(values, [2.5, 97.5]).tolist()
            intervals[name] = Interval(
                low=low,
                high=high,
                draws=len(values),
                resample=settings.resample,
                seed=settings.seed,
            )
    return intervals
