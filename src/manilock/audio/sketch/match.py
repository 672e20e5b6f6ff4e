"""Comparing two clips by their sketches. docs/audio-comparison.md has the measurements."""

from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from manilock.audio.sketch import format as sketch
from manilock.audio.verdict import AudioVerdict, Causes, ClipFormat, Timing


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
# What a plain change of level keeps, and for how many of the crests that agree.
_EVEN, _EVEN_IF_NOISY, _MIN_EVEN = _Tolerance(1, 1, 0.25), _Tolerance(1, 3, 0.6), 0.8
# The crests at other offsets that put a match in doubt, and that put `replaced` in doubt.
_ENOUGH_IN_ONE_PIECE, _ENOUGH_IN_PIECES = 2, 5
_IN_PIECES = "the sketches agree in several pieces, as where pauses were cut out"
_PACE_TICKS, _ENOUGH_AT_OTHER_PACE = 6, 4
_SAME_LENGTH_SECONDS, _EDGE_SECONDS = 0.002, 0.01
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
    every = _all_votes(crests)
    votes = _agreeing_votes(every)
    if len(votes.offset) >= _ENOUGH_APART:
        match = _Match(votes)
        close = match.within(_CLOSE)
        if _count_apart(votes.ticks_in_a[close]) >= _ENOUGH_APART or (
            match.within(_EXACT).sum() >= _ENOUGH_EXACT
        ):
            if throughout and _differs_in_part(crests, votes, match.offset, (a, b)):
                return AudioVerdict("unknown", note="the sketches agree in only part of the clip")
            is_cut = throughout and b.seconds < a.seconds - _SAME_LENGTH_SECONDS
            if is_cut and _count_in_other_pieces(every, match) >= _ENOUGH_IN_ONE_PIECE:
                return AudioVerdict("unknown", note=_IN_PIECES)
            causes, note = _name_causes(a, b, crests, match)
            return causes.verdict("sketch", int(close.sum()) / sketch.CRESTS, note)
    verdict = _verdict_without_match(a, b, len(votes.offset))
    if not throughout or abs(a.seconds - b.seconds) < _SAME_LENGTH_SECONDS:
        return verdict
    is_open = verdict.audio == "replaced" and len(votes.offset) > 1
    if is_open and _count_in_other_pieces(every, _Match(votes)) >= _ENOUGH_IN_PIECES:
        return AudioVerdict("unknown", note=_IN_PIECES)
    return _verdict_at_other_pace(a, b, crests) or verdict


def share_only_a_part(a: ClipFormat, sketch_a: bytes, b: ClipFormat, sketch_b: bytes) -> bool:
    """Tell whether two sketches that match hold a stretch that the other has nowhere."""
    crests = sketch.unpack([sketch_a, sketch_b])
    every = _all_votes(crests)
    match = _Match(_agreeing_votes(every))
    return (
        _differs_in_part(crests, match.votes, match.offset, (a, b))
        and _count_in_other_pieces(every, match) < _ENOUGH_IN_ONE_PIECE
    )


class _Match:
    """The votes that agree, and the offset and gain that they agree on."""

    def __init__(self, votes: _Votes) -> None:
        self.votes = votes
        self.offset = _interquartile_mean(votes.offset)
        self.gain_db = _interquartile_mean(votes.gain_db)

    def within(self, tolerance: _Tolerance) -> NDArray[np.bool_]:
        in_time = np.abs(self.votes.offset - round(self.offset)) <= tolerance.ticks
        return np.asarray(in_time & self.has_gain(self.votes, tolerance))

    def has_gain(self, votes: _Votes, tolerance: _Tolerance) -> NDArray[np.bool_]:
        """Return which of these votes have this match's gain and polarity, at any offset."""
        in_level = np.abs(votes.gain_db - self.gain_db) <= tolerance.level_db
        is_alike = (votes.tone <= tolerance.tone) & (votes.inverted == self.votes.inverted[0])
        return np.asarray(in_level & is_alike)


def _name_causes(
    a: ClipFormat, b: ClipFormat, crests: sketch.Crests, match: _Match
) -> tuple[Causes, str]:
    """Return the causes that the crests bear out, and a note on the cause `other`."""
    is_noisy = a.lossy or b.lossy or 8 in (a.bits, b.bits)
    # A filter, clipping or a compressor changes the crests too, but not all by one gain.
    is_uniform = match.within(_EVEN_IF_NOISY if is_noisy else _EVEN).mean() >= _MIN_EVEN
    is_fine = match.within(_Tolerance(1, 1, 0.1)).mean() >= 0.9 and not is_noisy
    has_gain = abs(match.gain_db) >= (_MIN_GAIN_DB if is_fine else _MIN_GAIN_DB_IF_LOSSY)
    is_inverted = bool(match.votes.inverted[0])
    note = (
        "a change that sketches cannot name" if (has_gain or is_inverted) and not is_uniform else ""
    )
    # An offset of a tick or so is within the sketch's error.
    offset = match.offset / sketch.TICKS_A_SECOND if abs(match.offset) > 1 else 0
    timing = Timing(b.rate, offset)
    beyond = _crests_beyond(a, crests, match)
    if beyond.any() and _repeats(a, crests, match, beyond):
        # The crests that agreed may be those of any of the copies.
        offset -= round(offset / a.seconds) * a.seconds
        offset *= abs(offset) * sketch.TICKS_A_SECOND > 2 * _LOOSE.ticks
        timing = Timing(b.rate, offset, period=round(a.seconds * b.rate))
    elif beyond.any():
        note = "sound that A lacks"
    slack = timing.slack(a, b, is_filtered=not is_uniform and not is_noisy)
    causes = Causes(a, b, None if beyond.any() and not timing.period else timing, slack)
    if 0 < abs(offset) <= slack and not is_noisy:
        note = note or f"a delay of {offset * 1000:.2g} ms"
    # A lossy A may only have been decoded, which its sketch would not show.
    if b.lossy or (a.lossy and match.within(_Tolerance(0, 0, 0.1)).mean() < 0.9):
        causes.add("lossy", codec=(a.codec, b.codec))
    elif a.bits and b.bits and a.bits != b.bits:
        causes.add("requantized", bits=(a.bits, b.bits))
    if has_gain and is_uniform:
        causes.add("gain", gain_db=round(match.gain_db, 1))
    if is_inverted and is_uniform:
        causes.add("polarity")
    if note:
        causes.add("other")
    return causes, note


def _crests_beyond(a: ClipFormat, crests: sketch.Crests, match: _Match) -> NDArray[np.bool_]:
    """Return which of B's crests lie before or after all that it can have from A."""
    in_a = (crests.ticks[1] - match.offset) / sketch.TICKS_A_SECOND
    is_outside = (in_a < -_EDGE_SECONDS) | (in_a > a.seconds + _EDGE_SECONDS)
    return np.asarray(is_outside & (crests.tone[1] > 0))


def _repeats(
    a: ClipFormat, crests: sketch.Crests, match: _Match, beyond: NDArray[np.bool_]
) -> bool:
    """Return whether B's crests beyond it are A's own again."""
    period = a.seconds * sketch.TICKS_A_SECOND
    again = (crests.ticks[1][beyond] - match.offset) % period
    errors = np.abs(again[:, None] - crests.ticks[0]).min(axis=1)
    return bool((errors <= 2 * _LOOSE.ticks).mean() > 0.5)


def _count_in_other_pieces(every: _Votes, match: _Match) -> int:
    """Return how many more crests agree, two or more at a time, at offsets of their own."""
    is_free = ~np.isin(every.ticks_in_a, match.votes.ticks_in_a) & ~np.isin(
        every.ticks_in_a + every.offset, match.votes.ticks_in_a + match.votes.offset
    )
    chosen = is_free & match.has_gain(every, _EVEN)
    order = every.offset[chosen].argsort()
    offset, ticks = every.offset[chosen][order], every.ticks_in_a[chosen][order]
    # The neighbouring cycles of a vowel are alike in any case.
    pairs = (np.diff(offset) <= _EVEN.ticks) & (np.abs(np.diff(ticks)) > _APART_TICKS / 2)
    return len({*ticks[1:][pairs].tolist(), *ticks[:-1][pairs].tolist()})


def _verdict_at_other_pace(
    a: ClipFormat, b: ClipFormat, crests: sketch.Crests
) -> AudioVerdict | None:
    """Compare the crests' times as if B were A, played faster or slower from end to end."""
    (old, new), (has_old, has_new) = crests.ticks, crests.tone > 0
    is_near = np.abs(old[has_old, None] - new[has_new] * (a.seconds / b.seconds)) <= _PACE_TICKS
    is_near &= crests.negative[0][has_old, None] == crests.negative[1][has_new]
    agreeing = old[has_old][is_near.any(axis=1)]
    if _count_apart(agreeing) >= _ENOUGH_APART:
        rate = a.rate if a.frames == b.frames else b.frames / a.seconds
        causes = Causes(a, b, Timing(rate))
        if b.lossy:
            causes.add("lossy", codec=(a.codec, b.codec))
        return causes.verdict("sketch", len(agreeing) / sketch.CRESTS)
    if a.frames == b.frames:
        return AudioVerdict(
            "unknown", note="as many samples at another rate, perhaps the same ones"
        )
    if len(agreeing) >= _ENOUGH_AT_OTHER_PACE:
        return AudioVerdict("unknown", note="the sketches agree in part at another speed")
    return None


def _unreadable_note(name: str) -> str:
    return f"{name} has a sketch that this version of manilock cannot read"


def _all_votes(crests: sketch.Crests) -> _Votes:
    ticks, level_db, tone, negative = crests
    apart = np.abs(tone[0][:, None] - tone[1])
    i, j = np.nonzero((apart <= _LOOSE.tone) & (tone[0][:, None] > 0) & (tone[1] > 0))
    return _Votes(
        ticks[0][i],
        ticks[1][j] - ticks[0][i],
        negative[0][i] != negative[1][j],
        level_db[1][j] - level_db[0][i],
        apart[i, j],
    )


def _agreeing_votes(votes: _Votes) -> _Votes:
    """Return the largest set of votes for one offset, polarity and gain."""
    if not len(votes.offset):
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


def _count_apart(ticks: NDArray[np.int32]) -> int:
    """Return how many of these times are at least `_APART_TICKS` apart."""
    count, last = 0, -_APART_TICKS
    for tick in sorted(ticks.tolist()):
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
