"""The metrics of one score file, overall and by subgroup."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from manilock.commands.score.bootstrap import metric_intervals
from manilock.commands.score.costs import Costs, cost_metrics, detection_costs
from manilock.commands.score.eer import Ints, eer_range
from manilock.commands.score.trials import NO_CLASS, Trials
from manilock.commands.score.verifier import Conditions, Verifier
from manilock.model.asv import AsvErrors
from manilock.model.labels import is_placeholder
from manilock.model.scores import Decisions, ScoreSettings, Subgroup

_CALIBRATION_BINS = 10
_PARTIAL = 2


class Scorer:
    """Computes metrics. The thresholds are chosen on all trials, and used for every subgroup."""

    def __init__(
        self,
        trials: Trials,
        settings: ScoreSettings,
        verifier: Verifier | None,
        conditions: Conditions,
    ) -> None:
        """`conditions` are those that chose the trials, and choose the verifier's too."""
        self.trials, self.settings = trials, settings
        self._verifier, self._conditions = verifier, conditions
        #: Multiplying by this gives the scores as they are written in the file.
        self.sign = 1 if settings.higher == "bonafide" else -1
        written = self.sign * trials.scores[trials.scored]
        self.are_probabilities = bool(written.min() >= 0 and written.max() <= 1)
        self._classes = 3 if (trials.predicted == _PARTIAL).any() else 2
        self._has_predictions = bool((trials.predicted != NO_CLASS).any())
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
            tuned = self.sign * trials.ranking.threshold()
            self._tuned = tuned, "on these same scores"

    def asv_errors(self, field: str = "", value: str | None = None) -> AsvErrors | None:
        """Return the verifier's errors on all trials, or on those with one value of a field."""
        conditions = [*self._conditions, (field, (value or "").__eq__)]
        return self._verifier.errors(conditions) if self._verifier else None

    def costs(self, field: str = "", value: str | None = None) -> Costs:
        return detection_costs(self.asv_errors(field, value))

    def measure(self, trials: Trials, costs: Costs) -> dict[str, Any]:
        """Return the fields of `Metrics`, and `eer`, for all trials or for a subgroup of them."""
        rule, unscored = self.settings.rule, int(trials.unscored.sum())
        classes = trials.scores[trials.is_bonafide], trials.scores[trials.is_spoof]
        fields: dict[str, Any] = {
            "trials": len(trials),
            "bonafide": len(classes[0]),
            "spoof": len(classes[1]),
            "unscored": unscored,
            "eer": None,
            "default": self._decide(trials, *self._default),
            "tuned": self._decide(trials, *self._tuned),
        }
        if trials.ranking.totals.all():
            intervals = metric_intervals(trials, costs, self.settings)
            fields.update(cost_metrics(trials.ranking, costs).items(), eer=trials.ranking.eer(rule))
            fields |= {"interval": intervals.get("eer"), "intervals": intervals}
        if unscored and all(map(len, classes)):
            fields["eer_range"] = eer_range(*classes, rule)
        if self._has_predictions:
            predicted = np.where(trials.scored, trials.predicted, NO_CLASS)
            fields["predicted"] = _decisions(trials, predicted, self._classes, None, "by the file")
        if self.are_probabilities and trials.scored.any():
            fields["calibration_error"] = _calibration_error(trials, self.sign)
        return fields

    def subgroups(self, field: str) -> Iterator[Subgroup]:
        """Yield the metrics for each value of a field."""
        shares_bonafide, groups = self.partition(field)
        for value, rows in groups:
            metrics = self.measure(self.trials.take(rows, "speaker"), self.costs(field, value))
            yield Subgroup(field=field, value=value, shares_bonafide=shares_bonafide, **metrics)

    def partition(self, field: str) -> tuple[bool, Iterator[tuple[str | None, Ints]]]:
        """Return whether all bona fide clips are shared, and the rows for each value of a field.

        They are shared if only spoofs have the field, as with attacks.
        """
        trials = self.trials
        names, codes = trials.codes(field)
        bonafide_values = (names[code] for code in np.unique(codes[trials.is_bonafide]))
        shares_bonafide = field == "attack" or (
            field != "label" and all(map(_is_blank, bonafide_values))
        )
        common = np.flatnonzero(trials.is_bonafide & shares_bonafide)
        own = np.flatnonzero(~(trials.is_bonafide & shares_bonafide))
        own = own[np.argsort(codes[own], kind="stable")]
        groups = np.split(own, np.flatnonzero(np.diff(codes[own])) + 1)
        return shares_bonafide, (
            (names[codes[rows[0]]] or None, np.append(common, rows)) for rows in groups
        )

    def _decide(self, trials: Trials, threshold: float, basis: str) -> Decisions:
        """Classify at a threshold. A score equal to it counts as a higher one."""
        is_higher = self.sign * trials.scores >= threshold
        predicted = np.where(trials.scored, is_higher != (self.sign > 0), NO_CLASS)
        return _decisions(trials, predicted, 2, threshold, basis)


def _is_blank(value: str) -> bool:
    return is_placeholder(value) or value.lower() in ("n/a", "na", "nan", "null", "original")


def _decisions(
    trials: Trials, predicted: Ints, classes: int, threshold: float | None, basis: str
) -> Decisions:
    truth, decided = np.minimum(trials.classes, classes - 1), predicted != NO_CLASS
    cells = np.bincount(truth[decided] * classes + predicted[decided], minlength=classes**2)
    confusion = cells.reshape(classes, classes)
    correct = np.array([confusion[0, 0], confusion[1:, 1:].sum()])
    classified = np.array([confusion[0].sum(), confusion[1:].sum()])
    totals = np.array([trials.is_bonafide.sum(), trials.is_spoof.sum()])
    errors = [
        float(100 * (n - k) / n) if n else None for k, n in zip(correct, classified, strict=True)
    ]
    involved = confusion.sum(axis=0) + confusion.sum(axis=1)
    f1 = 2 * confusion.diagonal()[involved > 0] / involved[involved > 0]
    return Decisions(
        threshold=threshold,
        basis=basis,
        balanced_accuracy=float(100 * (correct / classified).mean()) if classified.all() else None,
        worst_balanced_accuracy=float(100 * (correct / totals).mean()) if totals.all() else None,
        false_positive_rate=errors[0],
        false_negative_rate=errors[1],
        macro_f1=float(100 * f1.mean()) if classified.all() else None,
        classes=len(f1) if classified.all() else classes,
    )


def _calibration_error(trials: Trials, sign: int) -> float:
    probabilities = sign * trials.scores[trials.scored]
    outcomes = (trials.is_bonafide if sign > 0 else trials.is_spoof)[trials.scored]
    bins = np.minimum(probabilities * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.int64)
    excess = np.bincount(bins, weights=probabilities - outcomes)
    return float(100 * np.abs(excess).sum() / len(probabilities))
