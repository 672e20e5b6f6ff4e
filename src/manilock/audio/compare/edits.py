"""Finding the edits along a clip: the period at which it was tiled, and the stretches cut out."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from manilock.audio.compare.align import (
    TINY,
    coarsen,
    common_part,
    correlation,
    cross_correlation,
    dot,
    running_energy,
)
from manilock.audio.sketch.compute import Mono

_SEARCH_RATE = 4000
_MIN_PERIOD_SECONDS = 0.1
# For each length that is repeated, in seconds: how well it must correlate with its first time.
_REPEAT_SECONDS, _MIN_REPEAT = (0.002, 0.02, 0.1), (0.999, 0.9, 0.75)
_BLOCK_SECONDS, _PROBE_BLOCKS, _PROBES, _PEAKS = 0.008, (8, 2), 3, 8
_MIN_PROBE, _MIN_BLOCK, _EXACT = 0.85, 0.7, 0.998


def find_period(y: Mono, rate: int, expected: int, search: bool) -> int | None:
    """Return the samples after which y repeats itself to its end, if it does.

    `expected` is the likeliest period. Others are tried only with `search`.
    """
    if len(y) - expected > _REPEAT_SECONDS[0] * rate and (
        period := _checked_period(y, rate, expected, 1)
    ):
        return period
    step = max(rate // _SEARCH_RATE, 1)
    coarse, least = coarsen(y, step), round(_MIN_PERIOD_SECONDS * rate / step)
    if not search or len(coarse) <= 2 * least:
        return None
    periods = np.arange(least, len(coarse) - least)
    energy = running_energy(coarse)
    both = energy[len(coarse) - periods] * (energy[-1] - energy[periods])
    products = cross_correlation(coarse, coarse, 2 * len(coarse), whitening=0)[periods]
    scores = products / (np.sqrt(both) + 1e-6 * energy[-1] + TINY)
    if scores.max() < _MIN_REPEAT[-1]:
        return None
    # Each multiple of the period scores as well, and may lie nearer to a whole sample.
    best = int(periods[scores.argmax()]) * step
    if (copies := round(best / expected)) > 1 and abs(best - copies * expected) <= copies + step:
        return expected if _checked_period(y, rate, best, step) else None
    for parts in range(best // (least * step), 0, -1):
        is_likely = scores[max(round(best / parts / step) - least, 0)] > 0.5
        if is_likely and (period := _checked_period(y, rate, round(best / parts), step)):
            return period
    return None


def _checked_period(y: Mono, rate: int, period: int, reach: int) -> int | None:
    nearby = sorted(
        range(period - reach, period + reach + 1), key=lambda other: abs(other - period)
    )
    period = max(nearby, key=lambda other: _sameness(*common_part(y, y, other)))
    step = max(rate // _SEARCH_RATE, 1)
    first, again = (coarsen(side, step) for side in common_part(y, y, period))
    needed = np.interp(len(first) * step / rate, _REPEAT_SECONDS, _MIN_REPEAT)
    # The slopes must agree too, since a hum correlates at any multiple of its own period.
    is_repeat = _sameness(first, again) > needed and _sameness(np.diff(first), np.diff(again)) > 0.5
    return period if is_repeat else None


def _sameness(x: Mono, y: Mono) -> float:
    """Return a correlation that a difference in level lowers too."""
    return 2 * dot(x, y) / (dot(x, x) + dot(y, y) + TINY)


class Piece(NamedTuple):
    """A stretch of y, and by how many samples it is later than in x."""

    start: int
    end: int
    lag: int

    def of(self, x: Mono, y: Mono) -> tuple[Mono, Mono]:
        return x[self.start - self.lag : self.end - self.lag], y[self.start : self.end]


def find_pieces(x: Mono, y: Mono, rate: int) -> list[Piece]:
    """Return the stretches of x that y is made of, in order, from its start to its end.

    The loudest moment of y is looked up in x and followed both ways. What lies before and after it
    can then only come from what lies before and after it in x.
    """
    block = round(_BLOCK_SECONDS * rate)
    found: list[Piece] = []
    spans, needed = [(0, len(y), 0, len(x))], _MIN_PROBE
    while spans:
        start, end, low, high = spans.pop()
        old, new = x[low:high], y[start:end]
        for blocks in _PROBE_BLOCKS[: None if found else 1]:
            # A shorter probe fits between two cuts that are close, but must match more exactly.
            least = 1 - (1 - needed) * blocks / _PROBE_BLOCKS[0]
            alike, at, lag = _best_probe(old, new, block, blocks, rate)
            if abs(alike) < least:
                continue
            piece = _followed(old, new, at, lag, alike, block)
            # Any vowel resembles another for a few cycles.
            if piece.end - piece.start < blocks * block * (
                0.5 if found or abs(alike) > _EXACT else 2
            ):
                continue
            if not found:
                needed = max(_allowing_for(alike), needed)
            piece = Piece(piece.start + start, piece.end + start, piece.lag + start - low)
            found.append(piece)
            # A piece may have been followed a little too far.
            spans.append((start, piece.start, low, piece.start - piece.lag + 2 * block))
            spans.append((piece.end, end, max(piece.end - piece.lag - 2 * block, 0), high))
            break
    return _joined(x, y, _merged(x, y, sorted(found)))


def _best_probe(x: Mono, y: Mono, block: int, blocks: int, rate: int) -> tuple[float, int, int]:
    """Look up a few loud moments of y in x. Return the best one's correlation, start and lag."""
    size, step, best = blocks * block, max(rate // _SEARCH_RATE, 1), (0.0, 0, 0)
    if min(len(x), len(y)) < size:
        return best
    coarse = coarsen(x, step)
    energy = running_energy(coarse)
    energy = energy[size // step :] - energy[: -(size // step)]
    scale = np.sqrt(energy + energy.max() / 1e7 + TINY)
    loudness = np.convolve(_block_products(y, y, block), np.ones(blocks), "valid")
    for _ in range(_PROBES):
        at = int(loudness.argmax())
        if loudness[at] <= 0 or abs(best[0]) > _EXACT:
            break
        loudness[max(at - blocks + 1, 0) : at + blocks] = 0
        at *= block
        probe = y[at : at + size]
        scores = cross_correlation(coarsen(probe, step), coarse, len(coarse), whitening=0)
        scores = np.abs(scores[: len(scale)]) / scale
        # At the coarse rate, a neighbouring cycle of a vowel may score best.
        peaks = np.argpartition(-scores, min(_PEAKS, len(scores) - 1))[:_PEAKS] * step
        nearby = np.unique(np.clip(peaks[:, None] + np.arange(1 - step, step), 0, len(x) - size))
        rows = np.lib.stride_tricks.sliding_window_view(x, size)[nearby]
        alike = (rows * probe).sum(axis=1) / np.sqrt(
            np.square(rows).sum(axis=1).astype(np.float64) * dot(probe, probe) + TINY
        )
        row = int(np.abs(alike).argmax())
        if abs(alike[row]) > abs(best[0]):
            best = float(alike[row]), at, at - int(nearby[row])
    return best


def _allowing_for(alike: float) -> float:
    """Return how well a quiet moment may still correlate, if a loud one does so well."""
    return 1 - 30 * (1 - abs(alike)) - 0.02


def _followed(x: Mono, y: Mono, at: int, lag: int, alike: float, block: int) -> Piece:
    """Return the stretch around y[at] in which y goes on resembling x at this lag."""
    old, new = common_part(x, y, lag)
    both, old_energy, new_energy = (
        _block_products(*sides, block) for sides in ((old, new), (old, old), (new, new))
    )
    needed = max(_allowing_for(alike), _MIN_BLOCK)
    agrees = np.sign(alike) * both > needed * np.sqrt(old_energy * new_energy)
    # Go on past a few blocks that disagree, but not on the strength of a few that agree by chance.
    score = np.concatenate([[0], np.where(agrees, 1, -2).cumsum()])
    centre = min((at - max(lag, 0)) // block + 1, len(agrees))
    first, last = int(score[: centre + 1].argmin()), centre + int(score[centre:].argmax())
    return Piece(max(lag, 0) + first * block, max(lag, 0) + last * block, lag)


def _merged(x: Mono, y: Mono, pieces: list[Piece]) -> list[Piece]:
    """Join the neighbours that one lag explains, and drop a piece that goes back in x."""
    merged: list[Piece] = []
    for piece in pieces:
        while merged:
            last = merged[-1]
            short, long = sorted((last, piece), key=lambda other: other.end - other.start)
            # A cut makes the lag smaller, by more than the sample that resampling may.
            if last.lag - piece.lag > 2 and _likeness(x, y, short) > _likeness(
                x, y, short._replace(lag=long.lag)
            ):
                break
            merged.pop()
            piece = long
            if abs(short.lag - long.lag) <= 2:
                end = min(max(short.end, long.end), len(x) + long.lag)
                piece = Piece(max(last.start, long.lag), end, long.lag)
        merged.append(piece)
    return merged


def _likeness(x: Mono, y: Mono, piece: Piece) -> float:
    inside = piece.start >= piece.lag and piece.end - piece.lag <= len(x)
    return abs(correlation(*piece.of(x, y))) if inside else 0


def _joined(x: Mono, y: Mono, pieces: list[Piece]) -> list[Piece]:
    """Make the pieces meet, each pair at the sample that leaves the least error."""
    if not pieces:
        return []
    old, new = max(pieces, key=lambda piece: piece.end - piece.start).of(x, y)
    gain = dot(old, new) / (dot(old, old) + TINY)
    edges = [max(pieces[0].lag, 0)]
    for left, right in pairwise(pieces):
        start = max((left.start + left.end) // 2, edges[-1])
        end = max(min((right.start + right.end) // 2, len(x) + right.lag), start)
        sides = (Piece(start, end, piece.lag).of(x, y) for piece in (left, right))
        before, after = (running_energy(new - old * np.float32(gain)) for old, new in sides)
        edges.append(start + int((before - after).argmin()))
    edges.append(min(len(y), len(x) + pieces[-1].lag))
    return [Piece(*span, piece.lag) for span, piece in zip(pairwise(edges), pieces, strict=True)]


def _block_products(x: Mono, y: Mono, block: int) -> NDArray[np.float64]:
    return np.asarray((x * y)[: len(x) // block * block].reshape(-1, block).sum(axis=1), np.float64)
