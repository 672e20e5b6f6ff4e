"""Comparing two clips by their sketches. docs/audio-comparison.md has the measurements."""

from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from manilock.audio.sketch import format as sketch
from manilock.audio.verdict import AudioVerdict, Causes, ClipFormat


class _Tolerance(NamedTuple):
    ticks: int
    tone: int
    level_db: float


_EXACT, _CLOSE, _LOOSE = _Tolerance(1, 2, 0.5), _Tolerance(2, 4, 1), _Tolerance(3, 6, 2)
# A vocoder that follows the pitch can stay in step for a whole vowel by chance. So crests count as
# separate evidence only if they are this far apart; or else many must agree almost exactly.
_APART_TICKS = 0.06 * sketch.TICKS_A_SECOND
_ENOUGH_APART, _ENOUGH_EXACT = 9, 15
_MIN_REPLACED_SECONDS = 0.32
_MIN_CHANCE = 5e-4
_INVERTED = 2**26
_MIN_GAIN_DB, _MIN_GAIN_DB_IF_LOSSY = 0.25, 1.0


class _Votes(NamedTuple):
    """For each crest of A and crest of B that could be one crest, the change between them."""

    ticks_in_a: NDArray[np.int32]
    offset: NDArray[np.int32]
    inverted: NDArray[np.bool_]
    gain_db: NDArray[np.float32]
    tone: NDArray[np.int32]


def compare_sketches(
    a: ClipFormat, sketch_a: bytes, b: ClipFormat, sketch_b: bytes, throughout: bool = True
) -> AudioVerdict:
    """Decide from their sketches whether B is A altered or another recording.

    Without `throughout`, two clips that agree in only one part count as `altered` too.
    """
    for name, data in (("A", sketch_a), ("B", sketch_b)):
        if not sketch.is_usable(data):
            short = f"{name} is too short or too quiet to sketch"
            return AudioVerdict(
                "unknown", note=short if data == sketch.SCHEME else _unreadable_note(name)
            )
    crests = sketch.unpack([sketch_a, sketch_b])
    votes = _agreeing_votes(crests)
    if len(votes.offset) < min(_ENOUGH_APART, _ENOUGH_EXACT):
        return _verdict_without_match(a, b, len(votes.offset))
    offset, gain_db = _interquartile_mean(votes.offset), _interquartile_mean(votes.gain_db)

    def within(tolerance: _Tolerance) -> NDArray[np.bool_]:
        in_time = np.abs(votes.offset - round(offset)) <= tolerance.ticks
        in_level = np.abs(votes.gain_db - gain_db) <= tolerance.level_db
        return np.asarray(in_time & in_level & (votes.tone <= tolerance.tone))

    close = np.sort(votes.ticks_in_a[within(_CLOSE)]).tolist()
    if _count_apart(close) < _ENOUGH_APART and within(_EXACT).sum() < _ENOUGH_EXACT:
        return _verdict_without_match(a, b, len(votes.offset))

    if throughout and _differs_in_part(crests, votes, offset, (a, b)):
        return AudioVerdict("unknown", note="the sketches agree in only part of the clip")

    # An offset of a tick or so is within the sketch's error.
    causes = Causes(a, b, offset / sketch.TICKS_A_SECOND if abs(offset) > 1 else 0)
    # A lossy A may only have been decoded, which its sketch would not show.
    if b.lossy or (a.lossy and within(_Tolerance(0, 0, 0.1)).mean() < 0.9):
        causes.add("lossy", codec=(a.codec, b.codec))
    elif a.bits and b.bits and a.bits != b.bits:
        causes.add("requantized", bits=(a.bits, b.bits))
    is_noisy = a.lossy or b.lossy or 8 in (a.bits, b.bits)
    if abs(gain_db) >= (_MIN_GAIN_DB_IF_LOSSY if is_noisy else _MIN_GAIN_DB):
        causes.add("gain", gain_db=round(gain_db, 1))
    if votes.inverted[0]:
        causes.add("polarity")
    return causes.verdict("sketch", len(close) / sketch.CRESTS)


def _unreadable_note(name: str) -> str:
    return f"{name} has a sketch that this version of manilock cannot read"


def _agreeing_votes(crests: sketch.Crests) -> _Votes:
    """Return the largest set of votes for one offset, polarity and gain."""
    ticks, level_db, tone, negative = crests
    apart = np.abs(tone[0][:, None] - tone[1])
    i, j = np.nonzero((apart <= _LOOSE.tone) & (tone[0][:, None] > 0) & (tone[1] > 0))
    votes = _Votes(
        ticks[0][i],
        ticks[1][j] - ticks[0][i],
        negative[0][i] != negative[1][j],
        level_db[1][j] - level_db[0][i],
        apart[i, j],
    )
    if not len(i):
        return votes
    chosen = _densest(votes.offset + votes.inverted * _INVERTED, _LOOSE.ticks)
    chosen = chosen[_densest(votes.gain_db[chosen], _LOOSE.level_db)]
    return _Votes(*(column[chosen] for column in votes))  # type: ignore[arg-type]


def _differs_in_part(
    crests: sketch.Crests, votes: _Votes, offset: float, formats: tuple[ClipFormat, ClipFormat]
) -> bool:
    """Return whether the unmatched crests lie together, as where part of a clip was faked.

    A codec, by contrast, moves scattered crests. The longer clip's crests are used, since those in
    the overlap are the more prominent, and so should all be in the other's sketch.
    """
    side = int(formats[1].seconds > formats[0].seconds)
    ticks = np.sort(crests.ticks[side][crests.tone[side] > 0])
    in_other = ticks + (-offset if side else offset)
    ticks = ticks[(in_other >= 0) & (in_other <= formats[1 - side].seconds * sketch.TICKS_A_SECOND)]
    agreeing = set((votes.ticks_in_a + side * votes.offset).tolist())
    pattern = "".join("+" if tick in agreeing else "-" for tick in ticks.tolist())
    run, missed = max(map(len, pattern.split("+"))), pattern.count("-")
    # The chance of such a run, if the misses were spread at random.
    places = len(pattern) - missed + 1
    chance = places * comb(len(pattern) - run, missed - run) / comb(len(pattern), missed)
    return chance < _MIN_CHANCE


def _densest(values: NDArray[np.number], tolerance: float) -> NDArray[np.intp]:
    """Return the indices of the most values that lie within `tolerance` of one point."""
    order = values.argsort(kind="stable")
    ordered = values[order]
    ends = ordered.searchsorted(ordered + 2 * tolerance, "right")
    first = (ends - np.arange(len(ends))).argmax()
    return order[first : ends[first]]


def _interquartile_mean(values: NDArray[np.number]) -> float:
    quarter = len(values) // 4
    middle = sorted(values.tolist())[quarter : len(values) - quarter]
    return float(sum(middle) / len(middle))


def _count_apart(ticks: list[int]) -> int:
    """Return how many of these sorted times are at least `_APART_TICKS` apart."""
    count, last = 0, -_APART_TICKS
    for tick in ticks:
        if tick - last >= _APART_TICKS:
            count, last = count + 1, tick
    return count


def _verdict_without_match(a: ClipFormat, b: ClipFormat, agreeing: int) -> AudioVerdict:
    """Call a clip replaced only where the same recording would have shown many more crests."""
    shorter, longer = sorted((a.seconds, b.seconds))
    if shorter < _MIN_REPLACED_SECONDS:
        return AudioVerdict("unknown", note="too short for the sketches to settle")
    # A short excerpt holds few of the whole clip's crests.
    by_chance = 4 if shorter >= 0.5 * longer else 2 if shorter >= 0.3 * longer else -1
    # A codec at a low rate moves most crests, and eight bits can bury all of a quiet clip's.
    by_chance -= 2 * (a.lossy or b.lossy) + 5 * ((a.bits == 8) != (b.bits == 8))
    # A sketch is of the channels' mean, which one channel need not resemble.
    comparable = a.channels == b.channels and longer * sketch.TICKS_A_SECOND <= sketch.MAX_TICKS
    if agreeing > by_chance or not comparable:
        return AudioVerdict("unknown", note="the sketches do not settle it")
    return AudioVerdict("replaced", note="another waveform by sketch")
