"""Reduce the plots of scores to a size that does not grow with the corpus."""

from collections import Counter

import numpy as np

from manilock.results.diff import GRID, ScatterCell, ScorePlots
from manilock.results.plot_data import Curve, GapPlots

# Log odds are close enough to a DET plot's scale to say which points can be told apart.
_STEPS_IN_LOG_ODDS = 30


def downsample_plots(plots: GapPlots) -> ScorePlots:
    """Drop indistinguishable points from the curves, and bin the scatter plot on a grid."""
    curves = tuple(map(_downsample_curve, plots.curves))
    scores = np.stack([plots.scores_a, plots.scores_b])
    finite = np.isfinite(scores)
    if not finite.any():
        return ScorePlots(curves=curves)
    low, high = float(scores[finite].min()), float(scores[finite].max())
    # Halves, so that the difference of two huge scores does not overflow.
    positions = (scores.clip(low, high) / 2 - low / 2) / (high / 2 - low / 2 or 1)
    a, b = np.round(positions * GRID).astype(int).tolist()
    cells = Counter(zip(a, b, plots.labels, plots.audio, strict=True))
    return ScorePlots(
        curves=curves,
        span=(low, high),
        infinite=int((~finite).any(axis=0).sum()),
        cells=tuple(ScatterCell(*cell, clips) for cell, clips in cells.most_common()),
    )


def _downsample_curve(curve: Curve) -> tuple[tuple[float, float], ...]:
    rates = np.stack([curve.spoof_accepted, curve.bonafide_rejected], axis=1)
    steps = np.round(np.log((rates + 1e-6) / (1 - rates + 1e-6)) * _STEPS_IN_LOG_ODDS)
    is_distinct = np.append(True, np.diff(steps, axis=0).any(axis=1))
    return tuple(map(tuple, np.round(100 * rates[is_distinct], 4).tolist()))
