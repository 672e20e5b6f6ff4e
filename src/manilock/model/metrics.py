"""The metrics that a result can be stated in, with their names and printed precision."""

from typing import Literal, NamedTuple

#: Each is a key in the JSON of `score`, and the `metric` of a claim. Lower is better for all.
MetricName = Literal["eer", "min_dcf", "act_dcf", "cllr", "min_tdcf", "min_tdcf_legacy"]


class Metric(NamedTuple):
    """How a metric is written."""

    label: str
    #: The highest value that it can have. The lowest is 0.
    worst: float
    decimals: int = 4
    unit: str = ""
    #: Whether it reads scores as log-likelihood ratios, and so means nothing for probabilities.
    needs_ratios: bool = False

    def format(self, value: float) -> str:
        """Return a value to the usual precision, without its unit."""
        return f"{value:.{self.decimals}f}"


METRICS: dict[MetricName, Metric] = {
    "eer": Metric("EER", 100, decimals=2, unit="%"),
    "min_dcf": Metric("minDCF", 1),
    "act_dcf": Metric("actDCF", 2.9, needs_ratios=True),
    "cllr": Metric("Cllr", float("inf"), needs_ratios=True),
    "min_tdcf": Metric("min t-DCF (revised)", 1),
    "min_tdcf_legacy": Metric("min t-DCF (legacy)", 1),
}
