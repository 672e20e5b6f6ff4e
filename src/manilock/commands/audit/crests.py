"""Filter many pairs of sketches at once by their crests, which are their waveforms' peaks.

Most candidate pairs share an index key only by chance.
"""

import numpy as np
import pyarrow as pa

from manilock.audio.sketch import format as sketch
from manilock.audio.sketch.index import unpack_crests
from manilock.commands.score.eer import Ints

_BATCH_SIZE = 512
_TONE_TOLERANCE, _TICK_TOLERANCE = 4, 2
# A hundredth of a decibel is the unit. Two steps of the sketch's level allow for its rounding.
_LEVEL_SPAN = round(200 * sketch.LEVEL_STEP_DB) + 2
_INVERTED, _PAIR_SHIFT = 2**26, 28


def count_crests(sketches: pa.Array, pairs: Ints) -> tuple[Ints, Ints, Ints]:
    """For each pair, count the crests that align in time, and those that also share one gain.

    The third count is of those that could have aligned: the crests between the first and the last
    that do, on the side that has fewer there.
    """
    aligned, same_gain, spanned = np.zeros((3, len(pairs)), np.int64)
    for start in range(0, len(pairs), _BATCH_SIZE):
        batch = pairs[start : start + _BATCH_SIZE]
        a, b = (unpack_crests(sketches.take(side)) for side in batch.T)
        # An empty slot must be far in tone from every crest, and from another empty slot.
        tone_a = np.where(a.tone > 0, a.tone, -500).astype(np.int16)
        tone_b = np.where(b.tone > 0, b.tone, 500).astype(np.int16)
        near = np.flatnonzero(np.abs(tone_a[:, :, None] - tone_b[:, None, :]) <= _TONE_TOLERANCE)
        i = near // sketch.CRESTS
        pair = i // sketch.CRESTS
        j = pair * sketch.CRESTS + near % sketch.CRESTS
        offset = b.ticks.take(j) - a.ticks.take(i)
        offset += (a.negative.take(i) != b.negative.take(j)) * np.int32(_INVERTED)
        chosen = _densest(pair, offset, 2 * _TICK_TOLERANCE)
        pair, i, j = pair[chosen], i[chosen], j[chosen]
        gain = np.rint(100 * (b.level_db.take(j) - a.level_db.take(i))).astype(np.int64)
        for counts, matches in (
            (aligned, pair),
            (same_gain, pair[_densest(pair, gain, _LEVEL_SPAN)]),
        ):
            counts[start : start + len(batch)] = np.bincount(matches, minlength=len(batch))
        sides = _spanned(a, pair, i), _spanned(b, pair, j)
        spanned[start : start + len(batch)] = np.minimum(*sides)
    return aligned, same_gain, spanned


def _spanned(crests: sketch.Crests, pair: Ints, chosen: Ints) -> Ints:
    """Count each sketch's crests from the first of its chosen ones to the last."""
    first, last = (
        np.full(len(crests.ticks), sketch.MAX_TICKS, np.int32),
        np.zeros(len(crests.ticks), np.int32),
    )
    np.minimum.at(first, pair, crests.ticks.take(chosen))
    np.maximum.at(last, pair, crests.ticks.take(chosen))
    inside = (crests.ticks >= first[:, None]) & (crests.ticks <= last[:, None])
    return np.asarray((inside & (crests.tone > 0)).sum(axis=1))


def _densest(pair: Ints, values: Ints, span: int) -> Ints:
    """Return the indices of the most values of each pair that lie within `span` of each other."""
    if not len(pair):
        return pair
    keys = (pair << _PAIR_SHIFT) + values
    ordered = np.sort(keys)
    sizes = ordered.searchsorted(ordered + span, "right") - np.arange(len(ordered))
    # Sorting moves no value out of its pair's range of indices.
    starts = np.flatnonzero(np.diff(pair, prepend=-1))
    best = np.maximum.reduceat(sizes * len(sizes) + np.arange(len(sizes)), starts) % len(sizes)
    lowest = np.repeat(ordered[best], np.diff(starts, append=len(pair)))
    return np.flatnonzero((keys >= lowest) & (keys <= lowest + span))
