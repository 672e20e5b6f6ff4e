"""The metrics of one score file, overall and by subgroup.

To add a metric, give it a field in `manilock.model.scores.Metrics` and an entry in `METRICS`.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from manilock.commands.score.bootstrap import eer_interval
from manilock.commands.score.eer import Ints, Ranking, eer_range
from manilock.commands.score.trials import NO_CLASS, Trials
from manilock.model.labels import is_placeholder
from manilock.model.scores import Decisions, ScoreSettings, Subgroup

_CALIBRATION_BINS = 10
_PARTIAL = 2


class Scorer:
    """Thresholds are settled once, on all trials, so that every subgroup meets the same ones."""

    def __init__(self, trials: Trials, settings: ScoreSettings) -> None:
        self._trials, self.settings = trials, settings
        #: Multiplying by this gives the scores as they are written in the file.
        self.sign = 1 if settings.higher == "bonafide" else -1
        written = self.sign * trials.scores[trials.scored]
        self.are_probabilities = bool(written.min() >= 0 and written.max() <= 1)
        self._classes = 3 if (trials.predicted == _PARTIAL).any() else 2
        self._predicts = bool((trials.predicted != NO_CLASS).any())
        self._default = (
            (0.5, "assuming probabilities")
            if self.are_probabilities
            else (0.0, "assuming log-odds")
        )
        if settings.threshold is not None:
            self._default = settings.threshold, "as given"
        if settings.tuned_threshold is not None:
            self._tuned = settings.tuned_threshold, "as given"
        else:
            tuned = self.sign * Ranking(*trials.by_class()).threshold()
            self._tuned = tuned, "on these same scores"

    def measure(self, trials: Trials) -> dict[str, Any]:
        """Return the fields of `Metrics`, and `eer`."""
        rule, unscored = self.settings.rule, int(trials.unscored.sum())
        classes = trials.scores[trials.is_bonafide], trials.scores[trials.is_spoof]
        found: dict[str, Any] = {
            "trials": len(trials),
            "bonafide": len(classes[0]),
            "spoof": len(classes[1]),
            "unscored": unscored,
            "eer": None,
            "default": self._at(trials, *self._default),
            "tuned": self._at(trials, *self._tuned),
        }
        if all(map(len, scored := trials.by_class())):
            ranking = Ranking(*scored)
            found["eer"] = ranking.eer(rule)
            found["interval"] = eer_interval(trials, ranking, self.settings)
        if unscored and all(map(len, classes)):
            found["eer_range"] = eer_range(*classes, rule)
        if self._predicts:
            said = np.where(trials.scored, trials.predicted, NO_CLASS)
            found["predicted"] = _decisions(trials, said, self._classes, None, "by the file")
        return found | {name: metric.compute(self, trials) for name, metric in METRICS.items()}

    def subgroups(self, field: str) -> Iterator[Subgroup]:
        """Where only spoofs have the field, as with attacks, each value meets all bona fide."""
        trials = self._trials
        names, codes = trials.codes(field)
        of_bonafide = (names[code] for code in np.unique(codes[trials.is_bonafide]))
        shares = field == "attack" or (field != "label" and all(map(_is_blank, of_bonafide)))
        common = np.flatnonzero(trials.is_bonafide & shares)
        own = np.flatnonzero(~(trials.is_bonafide & shares))
        own = own[np.argsort(codes[own], kind="stable")]
        for rows in np.split(own, np.flatnonzero(np.diff(codes[own])) + 1):
            yield Subgroup(
                field=field,
                value=names[codes[rows[0]]] or None,
                shares_bonafide=shares,
                **self.measure(trials.take(np.append(common, rows), "speaker")),
            )

    def _at(self, trials: Trials, threshold: float, basis: str) -> Decisions:
        """A score at the threshold gets the class that higher scores stand for."""
        is_higher = self.sign * trials.scores >= threshold
        said = np.where(trials.scored, is_higher != (self.sign > 0), NO_CLASS)
        return _decisions(trials, said, 2, threshold, basis)


def _is_blank(value: str) -> bool:
    return is_placeholder(value) or value.lower() in ("n/a", "na", "nan", "null", "original")


def _decisions(
    trials: Trials, said: Ints, classes: int, threshold: float | None, basis: str
) -> Decisions:
    truth, decided = np.minimum(trials.classes, classes - 1), said != NO_CLASS
    cells = np.bincount(truth[decided] * classes + said[decided], minlength=classes**2)
    confusion = cells.reshape(classes, classes)
    right = np.array([confusion[0, 0], confusion[1:, 1:].sum()])
    judged = np.array([confusion[0].sum(), confusion[1:].sum()])
    totals = np.array([trials.is_bonafide.sum(), trials.is_spoof.sum()])
    errors = [float(100 * (n - k) / n) if n else None for k, n in zip(right, judged, strict=True)]
    involved = confusion.sum(axis=0) + confusion.sum(axis=1)
    f1 = 2 * confusion.diagonal()[involved > 0] / involved[involved > 0]
    return Decisions(
        threshold=threshold,
        basis=basis,
        balanced_accuracy=float(100 * (right / judged).mean()) if judged.all() else None,
        worst_balanced_accuracy=float(100 * (right / totals).mean()) if totals.all() else None,
        false_positive_rate=errors[0],
        false_negative_rate=errors[1],
        macro_f1=float(100 * f1.mean()) if judged.all() else None,
        classes=len(f1) if judged.all() else classes,
    )


def _calibration_error(scorer: Scorer, trials: Trials) -> float | None:
    if not scorer.are_probabilities or not trials.scored.any():
        return None
    probabilities = scorer.sign * trials.scores[trials.scored]
    outcomes = (trials.is_bonafide if scorer.sign > 0 else trials.is_spoof)[trials.scored]
    bins = np.minimum(probabilities * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.int64)
    excess = np.bincount(bins, weights=probabilities - outcomes)
    return float(100 * np.abs(excess).sum() / len(probabilities))


class Metric(NamedTuple):
    """A metric that is a single number, and its row in the output of `score`."""

    label: str
    #: Formats the value, as in "{:.2f}%".
    template: str
    #: Is called with all trials, and with each subgroup's, which may have no scores in one class
    #: or in both. Returns None where the metric is not defined.
    compute: Callable[[Scorer, Trials], float | None]


#: The single-number metrics, by the name of their field in `manilock.model.scores.Metrics`.
METRICS = {
    "calibration_error": Metric(
        "calibration", "error {:.2f}%, taking them as probabilities", _calibration_error
    ),
}
