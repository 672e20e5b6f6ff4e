"""Comparing two systems on the trials that both scored."""

import math

import numpy as np
from msgspec.structs import replace

from manilock.commands.score.bootstrap import paired_intervals
from manilock.commands.score.costs import Costs, cost_metrics
from manilock.commands.score.eer import Ints
from manilock.commands.score.metrics import Scorer
from manilock.commands.score.significance import (
    compare_by_clip,
    compare_by_speaker,
    compare_unpaired,
    count_disagreements,
    extra_errors,
    holm,
)
from manilock.commands.score.speakers import comparison_warnings
from manilock.commands.score.trials import Trials
from manilock.errors import InputError
from manilock.model.metrics import METRICS, MetricName
from manilock.model.scores import MetricGap, PairedComparison, ScoreResult, ScoreSettings
from manilock.text import pluralize


def add_comparison(
    result: ScoreResult, scorer: Scorer, other: ScoreResult, other_trials: Trials
) -> ScoreResult:
    """Return `result`, whose trials `scorer` has, with its comparison against the `other` file."""
    settings, shared = result.settings, scorer.trials.scored & other_trials.scored
    names = result.files[0].label, other.files[0].label

    def pair(rows: Ints, *columns: str) -> tuple[Trials, Trials]:
        rows = rows[shared[rows]]
        return scorer.trials.take(rows, *columns), other_trials.take(rows, *columns)

    a, b = pair(np.arange(len(shared)), "speaker")
    if not (overall := _compare(a, b, scorer.costs(), settings)):
        raise InputError(
            f"{names[0]} and {names[1]} do not both score a bona fide clip and a spoof, so they "
            "cannot be compared. Check that both files are complete."
        )
    groups = []
    for field in settings.by:
        found = [
            replace(comparison, field=field, value=value)
            for value, rows in scorer.partition(field)[1]
            if (
                comparison := _compare(*pair(rows, "speaker"), scorer.costs(field, value), settings)
            )
        ]
        adjusted = iter(holm([group.p for group in found if group.p is not None]).tolist())
        groups += [g if g.p is None else replace(g, holm_p=next(adjusted)) for g in found]

    warnings = [*result.warnings, *other.warnings, *comparison_warnings(a, b, names, settings.rule)]
    if lacking := int((~shared).sum()):
        warnings.append(
            f"The comparison leaves out {pluralize(lacking, 'clip')} that one file or both did not "
            "score."
        )
    if result.files[0].sha256 == other.files[0].sha256:
        warnings.append("The two score files are identical.")
    against = replace(overall, other=other, groups=tuple(groups))
    return replace(result, against=against, warnings=tuple(dict.fromkeys(warnings)))


def _compare(
    a: Trials, b: Trials, costs: Costs, settings: ScoreSettings
) -> PairedComparison | None:
    if not (a.is_bonafide.any() and a.is_spoof.any()):
        return None

    def measure(trials: Trials) -> dict[MetricName, float]:
        return {"eer": trials.ranking.eer(settings.rule), **cost_metrics(trials.ranking, costs)}

    ours, theirs, intervals = measure(a), measure(b), paired_intervals(a, b, costs, settings)
    gaps = {
        name: MetricGap(
            a=ours[name],
            b=theirs[name],
            gap=theirs[name] - ours[name],
            interval=intervals.get(name),
        )
        for name in METRICS
        if math.isfinite(ours.get(name, math.nan) - theirs.get(name, math.nan))
    }
    extra = extra_errors(a, b)
    test = compare_by_clip if settings.resample == "clip" else compare_by_speaker
    z, p = test(a, extra) or (None, None)
    unpaired = compare_unpaired(ours["eer"], theirs["eer"], *a.ranking.totals[:, 0].tolist())
    unpaired_z, unpaired_p = unpaired or (None, None)
    return PairedComparison(
        trials=len(a),
        gap=gaps["eer"].gap,
        interval=intervals.get("eer"),
        z=z,
        p=p,
        unpaired_z=unpaired_z,
        unpaired_p=unpaired_p,
        disagreements=count_disagreements(a, extra),
        metrics=gaps,
    )
