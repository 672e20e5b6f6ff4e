"""Finding the sketches that may be of one recording, without comparing every pair.

The spacing of three crests survives trimming, gain, resampling and most codecs. Each triple of a
sketch's chief crests makes a key, and sketches that share keys are candidates. Among very many
sketches most triples are shared by chance, so a key also holds the place of a fourth crest.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import comb
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from manilock.audio.sketch import format as sketch

_CHIEF_CRESTS = 10
#: Each first and second crest that leaves room for a third.
_OPENINGS = list(combinations(range(_CHIEF_CRESTS - 1), 2))
_TICKS_A_STEP, _TONES_A_STEP = 8, 24
_SKETCHES_AT_ONCE = 4096
# All keys would take 960 bytes a sketch, so they are made and sorted a share at a time.
_SHARE_BITS = 5
_FOURTH_BITS, _VOTE_BITS = 12, 9
_MAX_VOTES = 2**_VOTE_BITS - 1
# A triple that many sketches share says little, and following it to all of them is quadratic.
_MAX_FOR_A_TRIPLE, _MAX_PAIRS_BY_TRIPLES = 16, 2**22
_MAX_CANDIDATES = 4
# Keys are rough. Where there are many pairs, those with few votes must bear a closer look.
_FEW_PAIRS, _FEW_VOTES, _CLOSE_TICKS, _CLOSE_TONES = 2**14, 16, 4, 4
_INVERTED, _UNLIKE = 2**26, 2**28
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)

Sketches: TypeAlias = Sequence[bytes | None] | pa.ChunkedArray
Ints = NDArray[np.int64]
_Words = NDArray[np.uint64]


def candidates_between(known: Sketches, wanted: Sketches) -> Iterator[tuple[int, int]]:
    """Yield indices into both: for each of `wanted` in turn, its few likeliest, the best first."""
    (rows_a, a), (rows_b, b) = _chief_crests(known), _chief_crests(wanted)
    answer, asking = _search(np.concatenate([a, b]), len(a), len(a))
    return zip(rows_a[answer].tolist(), rows_b[asking - len(a)].tolist(), strict=True)


def candidates_among(sketches: Sketches, chosen: NDArray[np.bool_] | None = None) -> Ints:
    """Return rows of two indices, each pair once with the lower first.

    Many copies of one recording are linked through some of them, not each with each.
    """
    rows, crests = _chief_crests(sketches)
    if chosen is not None:
        rows, crests = rows[chosen[rows]], crests[chosen[rows]]
    return rows[np.stack(_search(crests, len(rows), 0), axis=1)]


def unpack_crests(sketches: pa.Array) -> sketch.Crests:
    """Unpack an array of usable sketches, with no Python object for each."""
    records = sketches.cast(pa.binary(sketch.SIZE))
    start = records.offset * sketch.SIZE
    return sketch.unpack([records.buffers()[1][start : start + len(records) * sketch.SIZE]])


def _chief_crests(sketches: Sketches) -> tuple[Ints, NDArray[np.uint32]]:
    """Return the usable sketches' indices, and their crests in order: time, tone and sign."""
    rows, found = [np.empty(0, np.int64)], [np.empty((0, _CHIEF_CRESTS), np.uint32)]
    for start in range(0, len(sketches), _SKETCHES_AT_ONCE):
        some = pa.array(sketches[start : start + _SKETCHES_AT_ONCE], pa.binary())
        whole = pc.equal(pc.binary_length(some), sketch.SIZE)
        usable = pc.indices_nonzero(pc.and_(whole, pc.starts_with(some, sketch.SCHEME)))
        if len(usable):
            crests = unpack_crests(some.take(usable))
            words = (crests.ticks << 8 | crests.tone << 1 | crests.negative).view(np.uint32)
            rows.append(usable.to_numpy().astype(np.int64) + start)
            found.append(np.sort(words[:, :_CHIEF_CRESTS]))
    return np.concatenate(rows), np.concatenate(found)


def _search(crests: NDArray[np.uint32], known: int, first_wanted: int) -> tuple[Ints, Ints]:
    """Give each sketch from `first_wanted` on its candidates: earlier ones of the first `known`."""
    if not known or first_wanted == len(crests):
        return np.empty(0, np.int64), np.empty(0, np.int64)
    bits = len(crests).bit_length()
    shares = np.empty((len(_OPENINGS), len(crests)), np.uint8)
    share_bits = _SHARE_BITS if len(crests) > _SKETCHES_AT_ONCE else 1
    for row, (first, second) in zip(shares, _OPENINGS, strict=True):
        row[:] = _link(crests[:, first], crests[:, second]) * _SCRAMBLE >> 64 - share_bits
    # A tally is the later sketch, the earlier one and their votes, in one word.
    tallies = np.empty(0, np.int64)
    for share in range(2**share_bits):
        entries = np.concatenate([*_entries(crests, shares == share, bits)])
        entries.sort()
        cast = [tallies]
        for earlier, later, worth in _sharers(entries, bits, _MAX_PAIRS_BY_TRIPLES >> share_bits):
            answer, asking = (entries.view(np.int64)[at] & 2**bits - 1 for at in (earlier, later))
            answer, asking = np.minimum(answer, asking), np.maximum(answer, asking)
            fits = (answer < known) & (asking >= first_wanted) & (answer != asking)
            cast.append(np.sort(((asking << bits | answer) << _VOTE_BITS | worth)[fits]))
        tallies = _summed(np.concatenate(cast))
    if len(tallies) > _FEW_PAIRS:
        batches = np.array_split(tallies, len(tallies) // _SKETCHES_AT_ONCE + 1)
        tallies = np.concatenate([_borne_out(batch, bits, crests) for batch in batches])
    answer, asking, votes = _untallied(tallies, bits)
    ranked = np.sort((asking << _VOTE_BITS | _MAX_VOTES - votes) << bits | answer)
    best = _places_in_runs(np.bincount(asking)) < _MAX_CANDIDATES
    return ranked[best] & 2**bits - 1, asking[best]


def _link(a: NDArray[np.uint32], b: NDArray[np.uint32]) -> _Words:
    """Return what two crests give: their distance, whether their signs differ, and a rough tone."""
    steps = ((b >> 8) - (a >> 8)) // _TICKS_A_STEP
    tone = ((a >> 1 & 127) + (b >> 1 & 127)) // (2 * _TONES_A_STEP)
    return np.asarray(steps << 4 | ((a ^ b) & 1) << 3 | tone, np.uint64)


def _entries(crests: NDArray[np.uint32], wanted: NDArray[np.bool_], bits: int) -> Iterator[_Words]:
    """An entry holds, from its high bits down, a triple, a fourth crest and a sketch's index."""
    for (first, second), mask in zip(_OPENINGS, wanted, strict=True):
        rows = np.flatnonzero(mask)
        some = np.ascontiguousarray(crests.take(rows, axis=0).T)
        links = _link(some[second], some)
        # The fourth is the next crest in time, or after the last one the earliest that is free.
        spare = min({0, 1, 2} - {first, second})
        fourth = links[[*range(second + 2, _CHIEF_CRESTS), spare]] * _SCRAMBLE >> 64 - _FOURTH_BITS
        triple = (_link(some[first], some[second]) << 26 | links[second + 1 :]) * _SCRAMBLE
        keys = triple & 2**64 - 2 ** (bits + _FOURTH_BITS) | fourth << bits
        yield (keys | rows.view(np.uint64)).ravel()


def _sharers(entries: _Words, bits: int, most: int) -> Iterator[tuple[Ints, Ints, int]]:
    """Yield the places of entries that share a key, and the votes that this is worth."""
    changes = entries[1:] ^ entries[:-1]
    starts, sizes = _runs(changes < 2 ** (bits + _FOURTH_BITS))
    # The rarest triples are followed first, for as long as the pairs stay few.
    counts = np.bincount(sizes)[: _MAX_FOR_A_TRIPLE + 1]
    pairs = np.cumsum([count * comb(size, 2) for size, count in enumerate(counts)])
    for size in range(2, np.count_nonzero(pairs <= most)):
        earlier, later = (
            (starts[sizes == size, None] + places).ravel() for places in np.triu_indices(size, 1)
        )
        yield earlier, later, 1
    starts, sizes = _runs(changes < 2**bits)
    firsts = np.repeat(starts, sizes - 1)
    later = firsts + 1 + _places_in_runs(sizes - 1)
    for _ in range(_MAX_CANDIDATES):
        yield firsts, later, 2
        more = firsts + 1 < later
        firsts, later = firsts[more] + 1, later[more]


def _runs(as_next: NDArray[np.bool_]) -> tuple[Ints, Ints]:
    """Return the start and size of each run of two or more equal things."""
    edges = np.flatnonzero(np.diff(as_next, prepend=False, append=False))
    return edges[::2], edges[1::2] - edges[::2] + 1


def _places_in_runs(sizes: Ints) -> Ints:
    return np.asarray(np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes))


def _summed(tallies: Ints) -> Ints:
    """Add up the votes of each pair."""
    tallies.sort(kind="stable")  # It merges stretches that are already sorted.
    again = np.flatnonzero((tallies[1:] ^ tallies[:-1]) <= _MAX_VOTES) + 1
    starts = np.flatnonzero(np.diff(again, prepend=-1) > 1)
    firsts = again[starts] - 1
    votes = np.add.reduceat(tallies[again] & _MAX_VOTES, starts) + (tallies[firsts] & _MAX_VOTES)
    tallies[firsts] = tallies[firsts] & ~_MAX_VOTES | np.minimum(votes, _MAX_VOTES)
    return np.delete(tallies, again)


def _untallied(tallies: Ints, bits: int) -> tuple[Ints, Ints, Ints]:
    pairs = tallies >> _VOTE_BITS
    return pairs & 2**bits - 1, pairs >> bits, tallies & _MAX_VOTES


def _borne_out(tallies: Ints, bits: int, crests: NDArray[np.uint32]) -> Ints:
    """Keep the pairs in which as many crests are closely in step as their keys have promised."""
    answer, asking, votes = _untallied(tallies, bits)
    a, b = (np.ascontiguousarray(crests.take(rows, axis=0).T) for rows in (answer, asking))
    time_a, time_b = ((one >> 8).view(np.int32) for one in (a, b))
    byte_a, byte_b = a.astype(np.uint8), b.astype(np.uint8)[:, None]
    offsets = time_b[:, None] - time_a
    offsets += ((byte_a ^ byte_b) & 1) * np.int32(_INVERTED)
    unlike = np.abs((byte_a >> 1).view(np.int8) - (byte_b >> 1).view(np.int8)) > _CLOSE_TONES
    offsets += unlike * np.int32(_UNLIKE)
    ordered = offsets.reshape(_CHIEF_CRESTS**2, -1).T.copy()
    ordered.sort()

    def in_step(number: int) -> NDArray[np.bool_]:
        """Tell for each pair whether this many like crests have nearly the same offset."""
        lowest, highest = ordered[:, : 1 - number], ordered[:, number - 1 :]
        return np.asarray(((highest - lowest <= _CLOSE_TICKS) & (highest < _UNLIKE // 2)).any(1))

    return np.asarray(tallies[in_step(4) | (in_step(3) & (votes == 1)) | (votes > _FEW_VOTES)])
