"""A system's average and pooled EER over several corpora."""

import statistics
from collections.abc import Sequence
from typing import get_args

import numpy as np

from manilock.commands.report.measurement import Measurement, SeedScores
from manilock.commands.score.eer import Ranking
from manilock.model.metrics import METRICS
from manilock.model.records import Evidence
from manilock.results.table import Figure


def average_eer(measurements: Sequence[Measurement], figures: Sequence[Figure]) -> Figure:
    """Return the plain mean. Its SD is that of each seed's own mean, if the seeds pair up."""
    if find_pooling_obstacle(measurements):
        return _summary([statistics.fmean(f.value or 0 for f in figures)], figures)
    eers = [
        [(m.score.runs or [m.score])[index].eer for index in order]
        for m, order in zip(measurements, _seed_orders(measurements), strict=True)
        if m.score
    ]
    return _summary([statistics.fmean(seed) for seed in zip(*eers, strict=True)], figures)


def pooled_eer(measurements: Sequence[Measurement], figures: Sequence[Figure]) -> Figure:
    """Return the EER of all the corpora's scores in one list, for each seed by itself."""
    (rule,) = {m.score.rule for m in measurements if m.score}
    corpora = [
        [m.seeds[index] for index in order]
        for m, order in zip(measurements, _seed_orders(measurements), strict=True)
    ]
    return _summary([_pool(seed).eer(rule) for seed in zip(*corpora, strict=True)], figures)


def find_pooling_obstacle(measurements: Sequence[Measurement]) -> str:
    """Return why the scores cannot be put in one list for each seed, or ""."""
    if not all(m.seeds for m in measurements):
        return "the scores of some figures are not at hand"
    named = {frozenset(s.seed for s in m.seeds) for m in measurements if _names_seeds(m)}
    if len({len(m.seeds) for m in measurements}) > 1 or len(named) > 1:
        return "the corpora were scored with different seeds"
    if len({(m.score.rule, m.score.settings.higher) for m in measurements if m.score}) > 1:
        return "the corpora were scored with different rules or signs"
    return ""


def _names_seeds(measurement: Measurement) -> bool:
    return len({scores.seed for scores in measurement.seeds} - {None}) == len(measurement.seeds)


def _seed_orders(measurements: Sequence[Measurement]) -> list[list[int]]:
    """Return each corpus's files in the order of their seeds, or else as they were given."""
    by_name = all(map(_names_seeds, measurements))
    return [
        np.argsort([scores.seed or 0 for scores in m.seeds]).tolist()
        if by_name
        else list(range(len(m.seeds)))
        for m in measurements
    ]


def _pool(corpora: Sequence[SeedScores]) -> Ranking:
    return Ranking(
        np.concatenate([scores.bonafide for scores in corpora]),
        np.concatenate([scores.spoof for scores in corpora]),
    )


def _summary(seeds: Sequence[float], parts: Sequence[Figure]) -> Figure:
    mean, sd = statistics.fmean(seeds), statistics.stdev(seeds) if len(seeds) > 1 else None
    return Figure(
        value=mean,
        text=METRICS["eer"].format(mean),
        sd=sd,
        sd_text="" if sd is None else METRICS["eer"].format(sd),
        n=len(seeds),
        evidence=min((part.evidence for part in parts), key=get_args(Evidence).index),
    )
