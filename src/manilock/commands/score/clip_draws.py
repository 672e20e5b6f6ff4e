"""The metrics of clips that are drawn with replacement within each class.

No clip is drawn one by one. Of the drawn clips that lie between two cuts, the number below a cut
between them is binomial, so only the counts that a search asks for are drawn.
"""

import numpy as np

from manilock.commands.score.costs import DCF, Cost, Costs, bayes_cut, candidate_cuts, cllr_shares
from manilock.commands.score.eer import Floats, Ints, RankCounter, Ranking
from manilock.commands.score.weighted_metrics import Draws
from manilock.model.scores import ScoreSettings

_BATCH_DRAWS = 250
_CLLR_BINS = 32


def draw_clips(ranking: Ranking, costs: Costs, settings: ScoreSettings) -> Draws:
    """Return each metric's values in `settings.bootstrap` draws."""
    rng, draws = np.random.default_rng(settings.seed), settings.bootstrap
    totals = ranking.totals.repeat(draws, axis=1)
    values: Draws = {"eer": ranking.eers(settings.rule, totals, _counter(ranking.below, rng))}
    rejected = rng.binomial(totals, ranking.below[:, [bayes_cut(ranking)]] / ranking.totals)
    values["act_dcf"] = DCF.errors(rejected, totals)
    classes = cllr_shares(ranking)
    if all(np.isfinite(shares).all() for shares in classes):
        values["cllr"] = np.sum([_draw_sums(shares, draws, rng) for shares in classes], axis=0)

    below, lowest = ranking.below[:, candidate_cuts(ranking)], dict[float, Floats]()
    batches = [min(_BATCH_DRAWS, draws - start) for start in range(0, draws, _BATCH_DRAWS)]
    for name, cost in costs.items():
        if cost.miss_weight not in lowest:  # Both forms of the t-DCF are lowest at the same cut.
            parts = [_draw_lowest_errors(below, cost, size, rng) for size in batches]
            lowest[cost.miss_weight] = np.concatenate(parts)
        values[name] = cost.of(lowest[cost.miss_weight])
    return values


def _counter(below: Ints, rng: np.random.Generator) -> RankCounter:
    def count(low: Ints, middle: Ints, high: Ints, before: Ints, after: Ints) -> Ints:
        start, inside, end = (below.take(cut, axis=1) for cut in (low, middle, high))
        return before + rng.binomial(after - before, (inside - start) / np.maximum(end - start, 1))

    return count


def _draw_lowest_errors(below: Ints, cost: Cost, draws: int, rng: np.random.Generator) -> Floats:
    """Halve the spans of cuts, and drop those in which no cut can beat the best so far."""
    count, totals = _counter(below, rng), below[:, -1:]
    best = np.full(draws, min(cost.miss_weight, 1.0))
    # A column for each span: its draw, then the cut and the clips below it at each of its ends.
    spans = np.zeros((7, draws), np.int64)
    spans[0], spans[4], spans[5:] = np.arange(draws), below.shape[1] - 1, totals
    while spans.size:
        draw, low, before, high, after = spans[0], spans[1], spans[2:4], spans[4], spans[5:]
        middle = (low + high) // 2
        rejected = count(low, middle, high, before, after)
        np.minimum.at(best, draw, cost.errors(rejected, totals))
        spans = np.hstack([spans, spans])
        spans[4:, : len(draw)] = spans[1:4, len(draw) :] = np.vstack([middle, rejected])
        bound = cost.errors(spans[[2, 6]], totals)
        spans = spans.compress((spans[4] - spans[1] > 1) & (bound < best[spans[0]]), axis=1)
    return best


def _draw_sums(values: Floats, draws: int, rng: np.random.Generator) -> Floats:
    """Return the sums of resamplings of values that are in order, rising or falling.

    The counts in bins are drawn exactly, and the sum within a bin from a normal distribution. The
    largest values, which make a sum skewed, each have a bin of their own.
    """
    falling = values if values[0] > values[-1] else values[::-1]
    # Squares of huge values would overflow.
    scale = falling[0] or 1.0
    ends = sorted(set(np.geomspace(1, len(values), _CLLR_BINS).round().astype(int).tolist()))
    bins = np.split(falling / scale, ends[:-1])
    sizes, means, variances = np.array([(len(b), b.mean(), b.var()) for b in bins]).T
    counts = rng.multinomial(len(values), sizes / len(values), draws)
    sums = rng.normal(counts @ means, np.sqrt(counts @ variances))
    return np.asarray(scale * np.maximum(sums, 0))
