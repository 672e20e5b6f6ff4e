"""The equal error rate, in percent, of scores where higher means bona fide.

As the threshold rises, the counts of rejected bona fide clips and rejected spoofs walk a staircase.
Both rules depend only on the step at which the two error rates cross. So an EER is a bisection
over the distinct scores, and a thousand resamplings can be bisected side by side.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from manilock.model.scores import EerRule

Floats = npt.NDArray[np.float64]
Ints = npt.NDArray[np.int64]
Mask = npt.NDArray[np.bool_]
#: Given the cuts `low`, `middle` and `high`, and the clips of each class (2 by draws) that lie
#: below `low` and below `high`, returns those below `middle`.
RankCounter = Callable[[Ints, Ints, Ints, Ints, Ints], Ints]


class Ranking:
    """The sorted scores of both classes. Cut k rejects the k lowest distinct scores."""

    def __init__(self, bonafide: Floats, spoof: Floats) -> None:
        #: Each class's scores, from the lowest.
        self.scores = np.sort(bonafide), np.sort(spoof)
        merged = np.sort(np.concatenate(self.scores))
        ends = np.flatnonzero(np.append(merged[1:] != merged[:-1], len(merged) > 0))
        self.values = merged[ends]
        #: For each class, the clips below each cut.
        self.below: Ints = np.zeros((2, len(ends) + 1), np.int64)
        ranks = np.searchsorted(self.values, self.scores[0])
        np.cumsum(np.bincount(ranks, minlength=len(ends)), out=self.below[0, 1:])
        self.below[1, 1:] = ends + 1 - self.below[0, 1:]
        self.totals: Ints = self.below[:, -1:]

    def eer(self, rule: EerRule) -> float:
        return float(self.eers(rule, self.totals, self._count)[0])

    def eers(self, rule: EerRule, totals: Ints, count: RankCounter) -> Floats:
        """Return an EER for each resampling: a column of `totals`, whose clips `count` counts."""
        before, after = self._crossing(totals, count)
        if rule == "asvspoof":
            return _mean_rate(_asvspoof_cut(before, after, totals), totals)
        return _interpolated_eer(before, after, totals)

    def last_rejected(self) -> float:
        """Return ASVspoof's EER threshold: the score of the last clip that its rule rejects."""
        rejected = _asvspoof_cut(*self._crossing(self.totals, self._count), self.totals).sum()
        cut = int(np.searchsorted(self.below.sum(axis=0), rejected))
        return float(self.values[max(cut - 1, 0)])

    def _count(self, _: Ints, cut: Ints, *__: Ints) -> Ints:
        return self.below[:, cut]

    def _crossing(self, totals: Ints, count: RankCounter) -> tuple[Ints, Ints]:
        """Return the clips that are rejected just before and just after the rates cross."""
        low = np.zeros(totals.shape[1], np.int64)
        high = low + len(self.values)
        before, after = np.zeros_like(totals), totals
        while (high - low > 1).any():
            middle = (low + high) // 2
            below_middle = count(low, middle, high, before, after)
            crossed = _rate_difference(below_middle[0], below_middle[1], totals) >= 0
            low, before = np.where(crossed, low, middle), np.where(crossed, before, below_middle)
            high, after = np.where(crossed, middle, high), np.where(crossed, below_middle, after)
        return before, after

    def error_rates(self) -> tuple[Floats, Floats]:
        """Return the shares of bona fide clips rejected and of spoofs accepted, at each cut."""
        return _rates(self.below[0], self.below[1], self.totals)

    def threshold(self) -> float:
        """Return the threshold, between two scores, that brings the error rates closest."""
        if len(self.values) == 1:
            return float(np.nan_to_num(self.values[0]))
        before, _ = self._crossing(self.totals, self._count)
        first = np.searchsorted(self.below.sum(axis=0), before.sum())
        cuts = np.clip([first, first + 1], 1, len(self.values) - 1)
        rejected, accepted = _rates(self.below[0, cuts], self.below[1, cuts], self.totals)
        cut = cuts[np.abs(rejected - accepted).argmin()]
        low, high = np.nan_to_num(self.values[cut - 1 : cut + 1]).tolist()
        middle = low / 2 + high / 2
        # A short number can be printed and given back as an option, with the same result.
        shortened = (float(f"{middle:.{digits}g}") for digits in range(4, 18))
        return next((short for short in shortened if low < short < high), float(high))

    def tie_range(self) -> tuple[float, float]:
        """Return the EERs if ties between the classes are all ranked right, and all wrong."""
        worst, (before, after) = self.eer("asvspoof"), self._crossing(self.totals, self._count)
        if not (after - before).all():  # Only a tie where the rates cross can matter.
            return worst, worst
        ranks = np.arange(len(self.values), dtype=np.float64)
        bonafide, spoof = (np.repeat(ranks, counts) for counts in np.diff(self.below))
        return Ranking(bonafide + 0.5, spoof).eer("asvspoof"), worst


def eer(bonafide: Floats, spoof: Floats, rule: EerRule) -> float | None:
    """Return the EER, or None if a class has no clip."""
    return Ranking(bonafide, spoof).eer(rule) if len(bonafide) and len(spoof) else None


def eer_range(bonafide: Floats, spoof: Floats, rule: EerRule) -> tuple[float, float]:
    """Return the lowest and highest EER that any scores in place of the NaNs can give."""
    free = [int(np.isnan(scores).sum()) for scores in (bonafide, spoof)]
    fixed = [np.sort(scores[~np.isnan(scores)]) for scores in (bonafide, spoof)]
    if rule == "asvspoof":
        return _asvspoof_range(fixed, free)
    # Ranks leave room beyond scores that are infinite already.
    values = np.unique(np.concatenate(fixed))
    ranks = [np.searchsorted(values, scores) for scores in fixed]
    low, high = (
        Ranking(np.append(ranks[0], [end] * free[0]), np.append(ranks[1], [-end] * free[1]))
        for end in (np.inf, -np.inf)
    )
    return low.eer(rule), high.eer(rule)


def _asvspoof_range(fixed: list[Floats], free: list[int]) -> tuple[float, float]:
    """Return the range of the ASVspoof EER, by trying every step at which the rates can cross.

    `free` counts the unscored clips of each class. Giving them the best and the worst scores is not
    enough: this rule takes the nearer end of a step, so a slightly worse ranking can have a
    slightly lower EER.
    """
    totals = np.array([[len(scores) + more] for scores, more in zip(fixed, free, strict=True)])
    is_spoof = np.argsort(np.concatenate(fixed), kind="stable") >= len(fixed[0])
    rejected = [np.append(0, np.cumsum(steps)) for steps in (~is_spoof, is_spoof)]

    def possible(corner: Ints) -> Mask:
        first = [np.searchsorted(rejected[c], corner[c] - free[c], "left") for c in (0, 1)]
        last = [np.searchsorted(rejected[c], corner[c], "right") for c in (0, 1)]
        return np.asarray(np.maximum(*first) < np.minimum(*last))

    candidates = []
    for moving, still in ((0, 1), (1, 0)):
        after = np.empty((2, totals[still, 0]), np.int64)
        after[still] = np.arange(totals[still, 0])
        after[moving] = _first_crossed(after[still], totals[still], totals[moving])
        before = after.copy()
        before[moving] -= 1
        rates = _mean_rate(_nearer_end(before, after, totals), totals)
        candidates.append(rates[possible(before) & possible(after)])
    rates = np.concatenate(candidates)
    return float(rates.min()), float(rates.max())


def _rate_difference(bonafide: Ints, spoof: Ints, totals: Ints) -> Any:
    """Return the false rejection rate minus the false acceptance rate, scaled to an integer."""
    return bonafide * totals[1] - (totals[1] - spoof) * totals[0]


def _first_crossed(rejected: Ints, total: Ints, other_total: Ints) -> Any:
    """Return how many of the other class must be rejected for the rates to cross."""
    return -((rejected - total) * other_total // total)


def _rates(bonafide: Ints, spoof: Ints, totals: Ints) -> tuple[Floats, Floats]:
    return bonafide / totals[0], (totals[1] - spoof) / totals[1]


def _mean_rate(rejected: Ints, totals: Ints) -> Floats:
    missed, accepted = _rates(rejected[0], rejected[1], totals)
    return 50 * (missed + accepted)


def _asvspoof_cut(before: Ints, after: Ints, totals: Ints) -> Ints:
    """Return what ASVspoof's rule rejects. It passes equal scores singly, bona fide ones first."""
    early = _rate_difference(after[0], before[1], totals) >= 0
    end = np.where(
        early,
        [_first_crossed(before[1], totals[1], totals[0]), before[1]],
        [after[0], _first_crossed(after[0], totals[0], totals[1])],
    )
    return _nearer_end(end - np.array([early, ~early]), end, totals)


def _nearer_end(before: Ints, after: Ints, totals: Ints) -> Ints:
    # Compared as floats, as published figures were: if both ends are as near, rounding decides.
    first, second = _rates(before[0], before[1], totals), _rates(after[0], after[1], totals)
    keep_first = np.abs(first[0] - first[1]) <= np.abs(second[0] - second[1])
    return np.where(keep_first, before, after)


def _interpolated_eer(before: Ints, after: Ints, totals: Ints) -> Floats:
    start, end = (
        _rate_difference(before[0], before[1], totals),
        _rate_difference(after[0], after[1], totals),
    )
    rejected = before[0] + (after[0] - before[0]) * start / (start - end)
    return np.asarray(100 * rejected / totals[0])
