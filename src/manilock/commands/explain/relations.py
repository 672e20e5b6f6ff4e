"""Recognising that one set of scores is the other on another scale, or in another order."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from manilock.commands.explain.noise import noise_limit, root_mean_square, thin
from manilock.commands.score.eer import Floats, Ints, Mask
from manilock.text import pluralize

#: No single difference that is noise lies beyond this many times the limit of its root mean square.
_MAX_PEAK = 8
_MAX_SHIFT, _SHIFT_SAMPLE = 256, 64


class Rescaling(NamedTuple):
    """A formula that takes one side's scores to the other's scale."""

    text: str
    #: Both sides' scores, on one scale.
    a: Floats
    b: Floats

    @property
    def limit(self) -> float:
        return min(noise_limit(self.a), noise_limit(self.b))


def formulas(a: Floats, b: Floats) -> Iterator[Rescaling]:
    """Yield the usual rescalings, simplest first."""
    yield Rescaling("B is A with the opposite sign", -a, b)
    yield Rescaling("B is 1 minus A", 1 - a, b)
    for x, y, (source, result) in ((a, b, "AB"), (b, a, "BA")):
        if np.abs(y - 0.5).max() < 0.6:
            for text, values in (
                (f"the sigmoid of {source}", _sigmoid(x)),
                (f"1 minus the sigmoid of {source}", _sigmoid(-x)),
                (f"the exponential of {source}", np.exp(np.minimum(x, 1))),
            ):
                yield Rescaling(f"{result} is {text}", *((values, y) if y is b else (y, values)))
    if line := _fit_line(a, b):
        slope, offset = line
        sign = "-" if offset < 0 else "+"
        text = f"B is {slope:.3g} * A {sign} {abs(offset):.3g}"
        text = text.replace("1 * A", "A", 1) if f"{slope:.3g}" == "1" else text
        if abs(offset) < noise_limit(b) / 4 and abs(slope - 1) > 0.005:
            text = text.rpartition(f" {sign} ")[0]
        # Noise may have come before or after the scaling, so it is judged on the smaller scale.
        yield (
            Rescaling(text, a, (b - offset) / slope)
            if abs(slope) > 1
            else Rescaling(text, slope * a + offset, b)
        )


def _sigmoid(scores: Floats) -> Floats:
    return np.asarray(0.5 + np.tanh(scores / 2) / 2)


def _fit_line(a: Floats, b: Floats) -> tuple[float, float] | None:
    """Return the slope and offset of B on A, by medians, which ignore a minority that moved."""
    order = np.argsort(thin(a))
    x, y = thin(a)[order], thin(b)[order]
    # Pairs of a low and a high score. Those that are far apart say most about the slope.
    run, rise = x[::-1] - x, y[::-1] - y
    is_far = run >= np.quantile(run, 0.99) / 3
    if run[is_far].min() <= 0 or not (slope := float(np.median(rise[is_far] / run[is_far]))):
        return None
    return slope, float(np.median(y - slope * x))


def is_noise(differences: Floats, limit: float) -> bool:
    """Tell whether differences are all small enough to be numerical noise."""
    peak = np.abs(differences).max()
    return bool(peak <= _MAX_PEAK * limit and root_mean_square(differences) <= limit)


def fitting_formula(a: Floats, b: Floats) -> str:
    """Describe the formula that gives every score of B from that of A, or return ""."""
    distance = root_mean_square(a - b)
    for rescaling in formulas(a, b):
        residual = rescaling.a - rescaling.b
        if root_mean_square(residual) < distance / 2 and is_noise(residual, rescaling.limit):
            return rescaling.text
    return ""


def monotone_relation(a: Floats, b: Floats) -> str:
    """Describe B as a rising or falling function of A, or return "" if it is neither."""
    limit_a, limit_b = noise_limit(a), noise_limit(b)
    if not all((limit_a, limit_b, np.ptp(a), np.ptp(b))):
        return ""
    rises = rank_correlation(a, b) > 0
    distance, b = root_mean_square(a - b), b if rises else -b
    order_a, order_b = np.argsort(a), np.argsort(b)
    # A monotone function pairs the scores of equal rank. Each clip must be near that curve along
    # one of the axes, since the noise may have come before or after the function.
    off_a, off_b = np.empty_like(a), np.empty_like(b)
    off_a[order_b], off_b[order_a] = a[order_b] - a[order_a], b[order_a] - b[order_b]
    off_curve = np.minimum(np.abs(off_a) / limit_a, np.abs(off_b) / limit_b)
    if not is_noise(off_curve, 1) or root_mean_square(off_curve) * limit_a > distance / 4:
        return ""
    # Scores that lie far apart keep their order whatever moves them, so the curve must be smooth.
    x, y = a[order_a], b[order_b]
    bends_a = np.abs(np.interp(y[1::2], y[::2], x[::2]) - x[1::2]) / limit_a
    bends_b = np.abs(np.interp(x[1::2], x[::2], y[::2]) - y[1::2]) / limit_b
    if np.quantile(np.minimum(bends_a, bends_b), 0.75) > 0.5:
        return ""
    return f"B is a {'rising' if rises else 'falling'} function of A"


def rank_correlation(a: Floats, b: Floats) -> float:
    """Return Spearman's correlation, or 0 if one side has a single value."""
    ranks = []
    for scores in (thin(a), thin(b)):
        _, codes, counts = np.unique(scores, return_inverse=True, return_counts=True)
        ranks.append((np.cumsum(counts) - counts / 2)[codes])
    return float(np.corrcoef(ranks[0], ranks[1])[0, 1]) if all(map(np.ptp, ranks)) else 0.0


def misalignment(a: Floats, b: Floats, moved: Mask, orders: Sequence[Ints], limit: float) -> str:
    """Describe how B holds A's scores under other ids, or return "".

    `orders` are the orders in which the clips may have been listed.
    """
    for order in orders:
        if text := _shift(a[order], b[order], moved[order], limit):
            return text
    if moved.mean() < 0.5:
        a, b = a[moved], b[moved]
    differences = np.sort(a) - np.sort(b)
    # Noise that is added to many scores hardly changes their distribution either, but it leaves
    # the two sides correlated.
    share = 0.05 if rank_correlation(a, b) < 0.5 else 0.01
    is_small = root_mean_square(differences) <= share * root_mean_square(a - b)
    if is_small and is_noise(differences, limit):
        return "they are in another order, as after a loader that shuffles"
    return ""


def _shift(a: Floats, b: Floats, moved: Mask, limit: float) -> str:
    rows = np.flatnonzero(moved)
    reach = min(_MAX_SHIFT, len(rows) // 8)
    if not reach:
        return ""
    shifts = np.array(sorted(range(-reach, reach + 1), key=abs)[1:])
    sample = rows[:: len(rows) // _SHIFT_SAMPLE + 1]
    distances = np.abs(a.take(sample + shifts[:, None], mode="wrap") - b[sample])
    shift = int(shifts[np.median(distances, axis=1).argmin()])
    # Among tied scores a few rows match by chance, so those between them must match too.
    stretch = np.arange(rows[0], rows[-1] + 1)
    matches = np.abs(a.take(stretch + shift, mode="wrap") - b[stretch]) <= 4 * limit
    # The rows at the end of a shifted stretch have no partner.
    if (~matches).sum() > abs(shift) + len(rows) // 50:
        return ""
    start = f"from the clip in row {rows[0] + 1:,} on, " if rows[0] > 0.01 * len(a) + 8 else ""
    place = f"{pluralize(abs(shift), 'row')} {'below' if shift > 0 else 'above'}"
    return f"{start}each clip has the score that A gives the clip {place} it"
