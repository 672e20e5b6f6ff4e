"""Finding the sketches that may be of one recording, without comparing every pair.

The spacing of three crests survives trimming, gain, resampling and most codecs. Each triple of a
sketch's top crests makes a key, and sketches that share keys are candidates. Among very many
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

_TOP_CRESTS = 10
#: Each first and second crest that leaves room for a third.
_FIRST_PAIRS = list(combinations(range(_TOP_CRESTS - 1), 2))
_TICKS_PER_STEP, _TONES_PER_STEP = 8, 24
_SKETCHES_PER_BATCH = 4096
# All keys would take 960 bytes a sketch, so they are made and sorted in partitions.
_PARTITION_BITS = 5
_FOURTH_BITS, _VOTE_BITS = 12, 9
_MAX_VOTES = 2**_VOTE_BITS - 1
# A triple that many sketches share says little, and following it to all of them is quadratic.
_MAX_SKETCHES_PER_TRIPLE, _MAX_PAIRS_BY_TRIPLES = 16, 2**22
_MAX_CANDIDATES = 4
# Keys are coarse. With many pairs, those with few votes must also pass a filter on their crests.
_FEW_PAIRS, _FEW_VOTES, _CLOSE_TICKS, _CLOSE_TONES = 2**14, 16, 4, 4
_INVERTED, _UNLIKE = 2**26, 2**28
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

Sketches: TypeAlias = Sequence[bytes | None] | pa.ChunkedArray
Ints = NDArray[np.int64]
_Words = NDArray[np.uint64]


def candidates_between(known: Sketches, wanted: Sketches) -> Iterator[tuple[int, int]]:
    """Yield pairs of indices: for each of `wanted` in turn, its likeliest matches in `known`."""
    (rows_a, a), (rows_b, b) = _top_crests(known), _top_crests(wanted)
    candidate, query = _search(np.concatenate([a, b]), len(a), len(a))
    return zip(rows_a[candidate].tolist(), rows_b[query - len(a)].tolist(), strict=True)


def candidates_among(sketches: Sketches, chosen: NDArray[np.bool_] | None = None) -> Ints:
    """Return rows of two indices, each pair once with the lower first.

    Many copies of one recording are linked through some of them, not each with each.
    """
    rows, crests = _top_crests(sketches)
    if chosen is not None:
        rows, crests = rows[chosen[rows]], crests[chosen[rows]]
    return rows[np.stack(_search(crests, len(rows), 0), axis=1)]


def unpack_crests(sketches: pa.Array) -> sketch.Crests:
    """Unpack an array of usable sketches, with no Python object for each."""
    records = sketches.cast(pa.binary(sketch.SIZE))
    start = records.offset * sketch.SIZE
    return sketch.unpack([records.buffers()[1][start : start + len(records) * sketch.SIZE]])


def _top_crests(sketches: Sketches) -> tuple[Ints, NDArray[np.uint32]]:
    """Return the usable sketches' indices, and their crests in order: time, tone and sign."""
    rows, batches = [np.empty(0, np.int64)], [np.empty((0, _TOP_CRESTS), np.uint32)]
    for start in range(0, len(sketches), _SKETCHES_PER_BATCH):
        batch = pa.array(sketches[start : start + _SKETCHES_PER_BATCH], pa.binary())
        has_full_size = pc.equal(pc.binary_length(batch), sketch.SIZE)
        usable = pc.indices_nonzero(pc.and_(has_full_size, pc.starts_with(batch, sketch.SCHEME)))
        if len(usable):
            crests = unpack_crests(batch.take(usable))
            words = (crests.ticks << 8 | crests.tone << 1 | crests.negative).view(np.uint32)
            rows.append(usable.to_numpy().astype(np.int64) + start)
            batches.append(np.sort(words[:, :_TOP_CRESTS]))
    return np.concatenate(rows), np.concatenate(batches)


def _search(crests: NDArray[np.uint32], known: int, first_wanted: int) -> tuple[Ints, Ints]:
    """Return pairs of indices, as an array of candidates and an array of queries.

    The queries are the sketches from `first_wanted` on. A query's candidates come before it, and
    are among the first `known`.
    """
    if not known or first_wanted == len(crests):
        return np.empty(0, np.int64), np.empty(0, np.int64)
    bits = len(crests).bit_length()
    partitions = np.empty((len(_FIRST_PAIRS), len(crests)), np.uint8)
    partition_bits = _PARTITION_BITS if len(crests) > _SKETCHES_PER_BATCH else 1
    for row, (first, second) in zip(partitions, _FIRST_PAIRS, strict=True):
        row[:] = (
            _pair_feature(crests[:, first], crests[:, second]) * _HASH_MULTIPLIER
            >> 64 - partition_bits
        )
    # A tally is the later sketch, the earlier one and their votes, in one word.
    tallies = np.empty(0, np.int64)
    for partition in range(2**partition_bits):
        entries = np.concatenate([*_entries(crests, partitions == partition, bits)])
        entries.sort()
        new_tallies = [tallies]
        for earlier, later, weight in _pairs_with_same_key(
            entries, bits, _MAX_PAIRS_BY_TRIPLES >> partition_bits
        ):
            candidate, query = (entries.view(np.int64)[at] & 2**bits - 1 for at in (earlier, later))
            candidate, query = np.minimum(candidate, query), np.maximum(candidate, query)
            fits = (candidate < known) & (query >= first_wanted) & (candidate != query)
            new_tallies.append(np.sort(((query << bits | candidate) << _VOTE_BITS | weight)[fits]))
        tallies = _sum_votes(np.concatenate(new_tallies))
    if len(tallies) > _FEW_PAIRS:
        batches = np.array_split(tallies, len(tallies) // _SKETCHES_PER_BATCH + 1)
        tallies = np.concatenate([_filter_by_crests(batch, bits, crests) for batch in batches])
    candidate, query, votes = _unpack_tallies(tallies, bits)
    ranked = np.sort((query << _VOTE_BITS | _MAX_VOTES - votes) << bits | candidate)
    best = _positions_in_runs(np.bincount(query)) < _MAX_CANDIDATES
    return ranked[best] & 2**bits - 1, query[best]


def _pair_feature(a: NDArray[np.uint32], b: NDArray[np.uint32]) -> _Words:
    """Encode two crests' distance, whether their signs differ, and their approximate tone."""
    steps = ((b >> 8) - (a >> 8)) // _TICKS_PER_STEP
    tone = ((a >> 1 & 127) + (b >> 1 & 127)) // (2 * _TONES_PER_STEP)
    return np.asarray(steps << 4 | ((a ^ b) & 1) << 3 | tone, np.uint64)


def _entries(crests: NDArray[np.uint32], wanted: NDArray[np.bool_], bits: int) -> Iterator[_Words]:
    """Yield index entries. From the high bits down: a triple, a fourth crest, a sketch's index."""
    for (first, second), mask in zip(_FIRST_PAIRS, wanted, strict=True):
        rows = np.flatnonzero(mask)
        batch = np.ascontiguousarray(crests.take(rows, axis=0).T)
        features = _pair_feature(batch[second], batch)
        # The fourth is the next crest in time, or after the last one the earliest that is free.
        spare = min({0, 1, 2} - {first, second})
        fourth = (
            features[[*range(second + 2, _TOP_CRESTS), spare]] * _HASH_MULTIPLIER
            >> 64 - _FOURTH_BITS
        )
        triple = (
            _pair_feature(batch[first], batch[second]) << 26 | features[second + 1 :]
        ) * _HASH_MULTIPLIER
        keys = triple & 2**64 - 2 ** (bits + _FOURTH_BITS) | fourth << bits
        yield (keys | rows.view(np.uint64)).ravel()


def _pairs_with_same_key(
    entries: _Words, bits: int, max_pairs: int
) -> Iterator[tuple[Ints, Ints, int]]:
    """Yield the positions of entries that share a key, and the votes that this is worth."""
    changes = entries[1:] ^ entries[:-1]
    starts, sizes = _runs(changes < 2 ** (bits + _FOURTH_BITS))
    # The rarest triples are followed first, for as long as the pairs stay few.
    counts = np.bincount(sizes)[: _MAX_SKETCHES_PER_TRIPLE + 1]
    pairs = np.cumsum([count * comb(size, 2) for size, count in enumerate(counts)])
    for size in range(2, np.count_nonzero(pairs <= max_pairs)):
        earlier, later = (
            (starts[sizes == size, None] + positions).ravel()
            for positions in np.triu_indices(size, 1)
        )
        yield earlier, later, 1
    starts, sizes = _runs(changes < 2**bits)
    firsts = np.repeat(starts, sizes - 1)
    later = firsts + 1 + _positions_in_runs(sizes - 1)
    for _ in range(_MAX_CANDIDATES):
        yield firsts, later, 2
        more = firsts + 1 < later
        firsts, later = firsts[more] + 1, later[more]


def _runs(equals_next: NDArray[np.bool_]) -> tuple[Ints, Ints]:
    """Return the start and size of each run of two or more equal things."""
    edges = np.flatnonzero(np.diff(equals_next, prepend=False, append=False))
    return edges[::2], edges[1::2] - edges[::2] + 1


def _positions_in_runs(sizes: Ints) -> Ints:
    return np.asarray(np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes))


def _sum_votes(tallies: Ints) -> Ints:
    """Add up the votes of each pair."""
    tallies.sort(kind="stable")  # It merges stretches that are already sorted.
    repeats = np.flatnonzero((tallies[1:] ^ tallies[:-1]) <= _MAX_VOTES) + 1
    starts = np.flatnonzero(np.diff(repeats, prepend=-1) > 1)
    firsts = repeats[starts] - 1
    votes = np.add.reduceat(tallies[repeats] & _MAX_VOTES, starts) + (tallies[firsts] & _MAX_VOTES)
    tallies[firsts] = tallies[firsts] & ~_MAX_VOTES | np.minimum(votes, _MAX_VOTES)
    return np.delete(tallies, repeats)


def _unpack_tallies(tallies: Ints, bits: int) -> tuple[Ints, Ints, Ints]:
    pairs = tallies >> _VOTE_BITS
    return pairs & 2**bits - 1, pairs >> bits, tallies & _MAX_VOTES


def _filter_by_crests(tallies: Ints, bits: int, crests: NDArray[np.uint32]) -> Ints:
    """Keep the pairs in which as many crests agree closely as their shared keys suggest."""
    candidate, query, votes = _unpack_tallies(tallies, bits)
    a, b = (np.ascontiguousarray(crests.take(rows, axis=0).T) for rows in (candidate, query))
    time_a, time_b = ((words >> 8).view(np.int32) for words in (a, b))
    byte_a, byte_b = a.astype(np.uint8), b.astype(np.uint8)[:, None]
    offsets = time_b[:, None] - time_a
    offsets += ((byte_a ^ byte_b) & 1) * np.int32(_INVERTED)
    unlike = np.abs((byte_a >> 1).view(np.int8) - (byte_b >> 1).view(np.int8)) > _CLOSE_TONES
    offsets += unlike * np.int32(_UNLIKE)
    ordered = offsets.reshape(_TOP_CRESTS**2, -1).T.copy()
    ordered.sort()

    def agree(number: int) -> NDArray[np.bool_]:
        """Return for each pair whether this many similar crests have nearly the same offset."""
        lowest, highest = ordered[:, : 1 - number], ordered[:, number - 1 :]
        return np.asarray(((highest - lowest <= _CLOSE_TICKS) & (highest < _UNLIKE // 2)).any(1))

    return np.asarray(tallies[agree(4) | (agree(3) & (votes == 1)) | (votes > _FEW_VOTES)])
