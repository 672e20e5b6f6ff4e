"""The mean and spread of the results of several runs that differ in their seed."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from manilock.model.metrics import METRICS
from manilock.model.scores import Metrics, ScoreResult, Seeds, Subgroup


def summarize_seeds(runs: Sequence[ScoreResult]) -> ScoreResult:
    """Average the metrics. Intervals and decisions at a threshold stay in `runs`."""
    if len(runs) == 1:
        return runs[0]
    unscored = tuple(sorted({id for run in runs for id in run.unscored_ids}))
    files = tuple(run.files[0] for run in runs)
    warnings = list(dict.fromkeys(warning for run in runs for warning in run.warnings))
    if len({file.sha256 for file in files}) < len(files):
        warnings.append("Some of the score files are identical, so the SD is too small.")
    return replace(
        runs[0],
        **_averaged(runs),
        files=files,
        probabilities=any(run.probabilities for run in runs),
        unscored=len(unscored),
        unscored_ids=unscored,
        failed=max(run.failed for run in runs),
        unmatched=max(run.unmatched for run in runs),
        reversed_eer=None,
        coverage=(),
        groups=tuple(map(_summarize_subgroup, zip(*(run.groups for run in runs), strict=True))),
        runs=tuple(runs),
        notes=tuple(dict.fromkeys(note for run in runs for note in run.notes)),
        warnings=tuple(warnings),
    )


def _summarize_subgroup(groups: Sequence[Subgroup]) -> Subgroup:
    return replace(groups[0], **_averaged(groups), unscored=max(g.unscored for g in groups))


def _averaged(runs: Sequence[Metrics]) -> dict[str, Any]:
    """Return the means and spreads, and None for each field that is only one run's."""
    fields: dict[str, Any] = dict.fromkeys(
        ("eer_range", "interval", "default", "tuned", "predicted", "calibration_error")
    )
    spreads = {}
    for name in METRICS:
        values = [value for run in runs if (value := run.value_of(name)) is not None]
        fields[name] = mean = statistics.fmean(values) if len(values) == len(runs) else None
        if mean is not None and math.isfinite(mean):
            spreads[name] = Seeds(mean=mean, sd=statistics.stdev(values), n=len(values))
    return fields | {"seeds": spreads.get("eer"), "spreads": spreads, "intervals": {}}
