"""ASVspoof's metrics: minDCF, actDCF, Cllr, and the min t-DCF in both its forms."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from manilock.commands.score.eer import Floats, Ints, Ranking
from manilock.model.asv import AsvErrors
from manilock.model.metrics import MetricName

_SPOOF_PRIOR, _TARGET_PRIOR, _NONTARGET_PRIOR = 0.05, 0.9405, 0.0095
#: A false rejection costs 1.
_ACCEPTANCE_COST = 10


class Cost(NamedTuple):
    """A detection cost: `floor + scale * (miss_weight * miss rate + false acceptance rate)`."""

    miss_weight: float
    scale: float = 1
    floor: float = 0

    def errors(self, rejected: Ints, totals: Ints) -> Any:
        """Return the weighted error rates, given how many clips of each class are rejected."""
        return self.miss_weight * rejected[0] / totals[0] + (totals[1] - rejected[1]) / totals[1]

    def of(self, errors: Any) -> Any:
        return self.floor + self.scale * errors


#: The costs of which the lowest over all thresholds is a metric.
Costs = Mapping[MetricName, Cost]

#: ASVspoof 5's. It is 1 for accepting every clip, the better of the two fixed decisions.
DCF = Cost((1 - _SPOOF_PRIOR) / (_SPOOF_PRIOR * _ACCEPTANCE_COST))


def detection_costs(asv: AsvErrors | None) -> Costs:
    """Return the DCF, and both forms of the t-DCF if a detector can change this verifier's cost."""
    if not asv:
        return {"min_dcf": DCF}
    missed, nontargets, spoofs = asv.rates
    c0 = _TARGET_PRIOR * missed + _NONTARGET_PRIOR * _ACCEPTANCE_COST * nontargets
    c1, c2 = _TARGET_PRIOR - c0, _SPOOF_PRIOR * _ACCEPTANCE_COST * spoofs
    if (default := min(c1, c2)) <= 0:
        return {"min_dcf": DCF}
    return {
        "min_dcf": DCF,
        "min_tdcf": Cost(c1 / c2, c2 / (c0 + default), c0 / (c0 + default)),
        "min_tdcf_legacy": Cost(c1 / c2, c2 / default),
    }


def cost_metrics(ranking: Ranking, costs: Costs) -> dict[MetricName, float]:
    """Return the lowest of each cost, the actDCF and the Cllr."""
    totals, rejected = ranking.totals, ranking.below[:, candidate_cuts(ranking)]
    values = {name: cost.of(cost.errors(rejected, totals).min()) for name, cost in costs.items()}
    values["act_dcf"] = DCF.errors(ranking.below[:, bayes_cut(ranking)], totals[:, 0])
    values["cllr"] = sum(losses.sum() for losses in cllr_shares(ranking))
    return {name: float(value) for name, value in values.items()}


def candidate_cuts(ranking: Ranking) -> Ints:
    """Return the cuts at which a cost can be lowest, however the clips are weighted.

    Those are both ends, and the cuts just above a spoof and just below a bona fide clip.
    """
    has_bonafide, has_spoof = np.diff(ranking.below) > 0
    return np.flatnonzero(np.concatenate([[True], has_spoof[:-1] & has_bonafide[1:], [True]]))


def bayes_cut(ranking: Ranking) -> int:
    """Return the cut that is best for true log-likelihood ratios. An equal score is accepted."""
    return int(np.searchsorted(ranking.values, -math.log(DCF.miss_weight)))


def cllr_shares(ranking: Ranking) -> tuple[Floats, Floats]:
    """Return the bits that each clip adds to the Cllr, in the order of `ranking.scores`."""
    bonafide, spoof = ranking.scores
    return (
        np.logaddexp(0, -bonafide) / (2 * math.log(2) * len(bonafide)),
        np.logaddexp(0, spoof) / (2 * math.log(2) * len(spoof)),
    )
