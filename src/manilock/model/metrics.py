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

#: Papers often give a "min t-DCF" without its form. Such a figure compares with neither.
TDCF_WITHOUT_FORM = "min t-DCF (form not stated)"

_SPELLINGS = {
    **{metric.label: name for name, metric in METRICS.items()},
    **dict.fromkeys(["min t-DCF 2019", "legacy min t-DCF"], "min_tdcf_legacy"),
    **dict.fromkeys(["min t-DCF 2021", "revised min t-DCF"], "min_tdcf"),
    **dict.fromkeys(["min t-DCF", "t-DCF", TDCF_WITHOUT_FORM], TDCF_WITHOUT_FORM),
}


def metric_key(text: str) -> str:
    """Return the key of the metric that a name spells. Another name comes back in lower case."""
    text = text.strip().lower()
    keys = (key for spelling, key in _SPELLINGS.items() if _letters(spelling) == _letters(text))
    return text if text in METRICS else next(keys, text)


def known_metric(text: str) -> MetricName | None:
    """Return the key of the metric that a name spells, if `score` computes it."""
    key = metric_key(text)
    return next((name for name in METRICS if name == key), None)


def metric_label(text: str) -> str:
    """Return a metric's name as it is printed."""
    return METRICS[name].label if (name := known_metric(text)) else metric_key(text)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))
