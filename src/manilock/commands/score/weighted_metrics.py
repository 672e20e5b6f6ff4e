"""The metrics of trials that are each counted as often as their clip or speaker was drawn."""

import numpy as np

from manilock.commands.score.costs import DCF, Costs, bayes_cut, candidate_cuts, cllr_shares
from manilock.commands.score.eer import Floats, Ints
from manilock.commands.score.trials import Trials
from manilock.model.metrics import MetricName
from manilock.model.scores import EerRule

#: Each metric's value in each draw.
Draws = dict[MetricName, Floats]


class WeightedMetrics:
    """Computes the metrics for rows of weights. Without `costs`, it computes only the EER."""

    def __init__(self, trials: Trials, units: Ints, rule: EerRule, costs: Costs) -> None:
        """`units` gives each trial's column in the weights."""
        self._ranking, self._rule, self._costs = trials.ranking, rule, costs
        self._units = [
            units[mask][np.argsort(trials.scores[mask], kind="stable")]
            for mask in (trials.is_bonafide & trials.scored, trials.is_spoof & trials.scored)
        ]
        self._cuts = np.append(candidate_cuts(self._ranking), bayes_cut(self._ranking))
        classes = zip(self._units, cllr_shares(self._ranking), strict=True)
        shares = np.array([np.bincount(*pair, minlength=units.max() + 1) for pair in classes])
        self._cllr_shares = shares if np.isfinite(shares).all() else None

    def __call__(self, weights: Ints) -> Draws:
        """Return the metrics of the draws that have both classes. One of speakers may lack one."""
        below = self._ranking.below
        sums = [np.zeros((len(weights), len(units) + 1), np.int64) for units in self._units]
        for running, units in zip(sums, self._units, strict=True):
            np.cumsum(weights.take(units, axis=1), axis=1, out=running[:, 1:])
        totals = np.array([running[:, -1] for running in sums])
        draws = np.flatnonzero(totals.all(axis=0))
        totals = totals[:, draws]

        def count(_: Ints, cut: Ints, *__: Ints) -> Ints:
            return np.array([sums[c][draws, below[c, cut]] for c in (0, 1)])

        values: Draws = {"eer": self._ranking.eers(self._rule, totals, count)}
        if not self._costs:
            return values
        rejected = np.array([sums[c].take(below[c, self._cuts], axis=1)[draws] for c in (0, 1)])
        for name, cost in self._costs.items():
            values[name] = cost.of(cost.errors(rejected, totals[:, :, None]).min(axis=1))
        values["act_dcf"] = DCF.errors(rejected[:, :, -1], totals)
        if self._cllr_shares is not None:
            bits = (self._cllr_shares @ weights.T.astype(np.float64))[:, draws]
            values["cllr"] = (bits * (self._ranking.totals / totals)).sum(axis=0)
        return values
