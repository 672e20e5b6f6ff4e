"""Laying one clip over another, after undoing any change of speed, tiling or cuts."""

from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from manilock.audio.compare import align
from manilock.audio.compare.align import Overlay, correlation, dot, remove_mean
from manilock.audio.compare.edits import Piece, find_period, find_pieces
from manilock.audio.compare.similarity import Similarity, measure_similarity
from manilock.audio.sketch.compute import Mono, mix_to_mono
from manilock.audio.verdict import Timing

MIN_FRAMES = 256
_MAX_CHANNELS_TRIED = 8
_MIN_SHARED_ENERGY = 0.3
# A crossfade, a filter or a resampler smears a joint over about this long on each side.
_JOINT_SECONDS = 0.005
_MIN_ZEROS_SECONDS = 0.005
_LONG_SECONDS = 1.5
_REPEAT_RATE, _MIN_CLOSE_REPEAT = 4000, 0.9
_MAX_TEMPO_PIECE_SECONDS, _MAX_TEMPO_JUMP_SECONDS = 0.12, 0.03


class Clips:
    """Two clips at the lower of their rates, with all their channels and mixed to one."""

    def __init__(
        self, a: Mono, a_rate: float, b: Mono, b_rate: float, is_rate_fitted: bool = False
    ) -> None:
        """`b_rate` is the rate at which B is played, which need not be its file's."""
        self.is_rate_fitted = is_rate_fitted
        self.rate, self.b_rate = min(a_rate, b_rate), b_rate
        self.is_resampled = a_rate != b_rate
        self.channels = (
            align.resample_to(a, a_rate, self.rate),
            align.resample_to(b, b_rate, self.rate),
        )
        self.is_too_short = min(map(len, self.channels)) < MIN_FRAMES

    @cached_property
    def mixes(self) -> tuple[Mono, Mono]:
        return remove_mean(mix(self.channels[0])), remove_mean(mix(self.channels[1]))


class Alignment:
    """The parts of two clips that correspond, laid over each other."""

    def __init__(self, clips: Clips, pieces: list[Piece], period: int | None = None) -> None:
        self.clips, self.pieces, self._period = clips, pieces, period
        #: The shared part with all its channels.
        self.channels = [piece.of(*clips.channels) for piece in pieces]
        parts = [_as_mono(*sides) for sides in self.channels]
        #: The means that were removed from the overlay.
        self.means = [
            float((np.concatenate(side) if side[1:] else side[0]).mean())
            for side in zip(*parts, strict=True)
        ]
        overlays, self.delays = zip(*(self._overlay(*part) for part in parts), strict=True)
        self._longest: Overlay = max(overlays, key=lambda overlay: len(overlay.x))
        self.overlay: Overlay = self._longest
        if len(pieces) > 1:
            x, y = (np.concatenate([getattr(part, side) for part in overlays]) for side in "xy")
            joints = list(accumulate(len(part.x) for part in overlays[:-1]))
            self.overlay = Overlay(x, y, self._longest.rate, joints)

    def _overlay(self, x: Mono, y: Mono) -> tuple[Overlay, float]:
        """Align two waveforms to a fraction of a sample, by moving x so that y stays as it is."""
        x, y = x - np.float32(self.means[0]), y - np.float32(self.means[1])
        overlay = Overlay(x, y, round(self.clips.rate))
        delay, benefit = overlay.delay()
        if benefit > 0.2 and abs(delay) > 0.002:
            return Overlay(align.shift_fraction(x, -delay), y, overlay.rate), delay
        return overlay, 0.0

    @property
    def is_filtered(self) -> bool:
        """Whether a side was resampled or shifted to make the overlay."""
        return self.clips.is_resampled or any(self.delays)

    @cached_property
    def similarity(self) -> Similarity:
        whole = measure_similarity(self.overlay, self.clips.is_rate_fitted)
        if len(self.pieces) == 1 or not whole.same:
            return whole
        # Each piece had a lag of its own to choose, which makes chance agreement likelier.
        is_sure = whole.plain > 0.99 or measure_similarity(self._longest).same
        return whole._replace(same=is_sure or None)

    @cached_property
    def shares_enough(self) -> bool:
        """Whether much of the energy of one clip or the other lies in the shared part."""
        parts = zip(*(piece.of(*self.clips.mixes) for piece in self.pieces), strict=True)
        return any(
            sum(dot(part, part) for part in side) >= _MIN_SHARED_ENERGY * dot(whole, whole)
            for side, whole in zip(parts, self.clips.mixes, strict=True)
        )

    @cached_property
    def timing(self) -> Timing:
        rate = self.clips.rate
        lags = [piece.lag + delay for piece, delay in zip(self.pieces, self.delays, strict=True)]
        return Timing(
            self.clips.b_rate,
            lags[0] / rate,
            self._period and round(self._period * self.clips.b_rate / rate),
            tuple((before - after) / rate for before, after in pairwise(lags)),
        )

    @property
    def is_stretched(self) -> bool:
        """Whether the joints are such as a change of tempo makes: frequent, or all short."""
        if len(self.pieces) < 3:
            return False
        length = np.median([piece.end - piece.start for piece in self.pieces]) / self.clips.rate
        jumps = np.abs(self.timing.cuts)
        jump = np.quantile(jumps, 0.9)
        # Lost packets are as short, but they are multiples of one length.
        unit = max(jumps.min(), _JOINT_SECONDS)
        is_framed = np.abs(jumps - unit * np.rint(jumps / unit)).max() < 2e-4
        if len(jumps) > 2 and jump < _MAX_TEMPO_JUMP_SECONDS and not is_framed:
            return True
        return bool(length < _MAX_TEMPO_PIECE_SECONDS and jump < length / 2)

    @property
    def repeats_loosely(self) -> bool:
        """Whether B is taken to be tiled, but its repeat only resembles its start."""
        if not self._period:
            return False
        y, every = self.clips.mixes[1], max(self.overlay.rate // _REPEAT_RATE, 1)
        sides = (align.coarsen(side, every) for side in align.common_part(y, y, self._period))
        return correlation(*sides) < _MIN_CLOSE_REPEAT

    def sound_outside(self, side: int) -> int:
        """Return how many samples of A (0) or B (1) lie outside the shared part, unless silent."""
        whole = self.clips.mixes[side]
        start = self.pieces[0].start - (0 if side else self.pieces[0].lag)
        end = self.pieces[-1].end - (0 if side else self.pieces[-1].lag)
        return sum(
            len(part) for part in (whole[:start], whole[end:]) if len(part) and np.ptp(part) > 1e-4
        )


def shifted(clips: Clips, period: int | None = None) -> Alignment | None:
    """Align two clips by one delay. With `period`, only that much of B is used."""
    if clips.is_too_short:
        return None
    x, y = clips.mixes[0], clips.mixes[1][:period]
    lag = align.find_lag(x, y, round(clips.rate), slack=int(clips.is_resampled))
    piece = Piece(max(lag, 0), min(len(y), len(x) + lag), lag)
    return Alignment(clips, [piece], period) if piece.end - piece.start >= MIN_FRAMES else None


def without_zeros(plain: Alignment) -> Alignment | None:
    """Leave out the ends where B has digital silence in place of A's sound, if there are any."""
    (piece,), y = plain.pieces, plain.clips.mixes[1]
    least = round(_MIN_ZEROS_SECONDS * plain.clips.rate)
    lead, tail = (int((np.abs(side - side[0]) > 1e-5).argmax()) for side in (y, y[::-1]))
    start = lead if lead > piece.start + least else piece.start
    end = len(y) - tail if len(y) - tail < piece.end - least else piece.end
    if (start, end) == piece[:2] or end - start < MIN_FRAMES:
        return None
    aligned = Alignment(plain.clips, [Piece(start, end, piece.lag)])
    aligned.timing = aligned.timing._replace(has_zeroed_end=True)
    return aligned


def edited(plain: Alignment, is_doubtful: bool) -> Iterator[Alignment]:
    """Yield the alignments in which B is A tiled, cut or with stretches added.

    Without `is_doubtful`, the plain alignment holds, and only what lies outside it is in question.
    """
    clips, rate = plain.clips, plain.overlay.rate
    x, y = clips.mixes
    # The plain alignment finds one of the pieces, if the clip is long enough to tell.
    is_long = min(len(x), len(y)) > _LONG_SECONDS * rate
    if is_doubtful and is_long and np.count_nonzero(plain.overlay.likeness > align.RELATED) < 3:
        return
    outside = plain.sound_outside(1)
    period = None
    if is_doubtful or outside:
        period = find_period(y, rate, len(x), search=is_doubtful or outside > rate // 10)
        if period and _is_in_both(plain, period):
            period = None
        if period and (tiled := shifted(clips, period)):
            yield tiled
    if is_doubtful and (outside or plain.sound_outside(0)) and not plain.overlay.is_interrupted:
        yield from filter(None, (_cut(plain, length) for length in dict.fromkeys((period, None))))


def _cut(plain: Alignment, period: int | None) -> Alignment | None:
    """Align two clips piece by piece. With `period`, only that much of B is used."""
    clips, rate = plain.clips, plain.overlay.rate
    x, y = clips.mixes[0], clips.mixes[1][:period]
    pieces = _pieces(x, y, rate)
    # A filter changes the waveform too much for the search, but one stretch in step shows which.
    if not pieces and (filtered := plain.overlay.filter_like_y(x)) is not None:
        pieces = _pieces(filtered, y, rate)
    margin = round(_JOINT_SECONDS * rate)
    pieces = [
        piece._replace(start=piece.start + margin, end=piece.end - margin) for piece in pieces
    ]
    pieces = [piece for piece in pieces if piece.end - piece.start >= 2 * margin]
    if len(pieces) > 1 and max(piece.end - piece.start for piece in pieces) >= rate // 16:
        return Alignment(clips, pieces, period)
    return None


def _is_in_both(plain: Alignment, period: int) -> bool:
    """Return whether A too ends as it starts, as where an editor has pasted in its silence."""
    (x, y), rate, (piece,) = plain.clips.mixes, plain.overlay.rate, plain.pieces
    if len(y) > len(x) + rate // 10:
        return False
    tail = piece._replace(start=max(period, piece.start))
    if tail.end - period > 0.8 * (len(y) - period) and abs(correlation(*tail.of(x, y))) > 0.6:
        return True
    return bool(find_period(x, rate, period, search=True))


def _pieces(x: Mono, y: Mono, rate: int) -> list[Piece]:
    """Return the pieces that the shorter clip takes from the longer."""
    if len(y) <= len(x):
        return find_pieces(x, y, rate)
    return [Piece(start - lag, end - lag, -lag) for start, end, lag in find_pieces(y, x, rate)]


def mix(samples: Mono) -> Mono:
    """Return the mean of the channels, or the first channel if they cancel each other."""
    mean, first = mix_to_mono(samples), samples[:, 0]
    return first if samples.shape[1] > 1 and dot(mean, mean) < dot(first, first) / 100 else mean


def _as_mono(a: Mono, b: Mono) -> tuple[Mono, Mono]:
    x, y = mix(a), mix(b)
    if a.shape[1] > b.shape[1]:
        return _closest_channel(a, y), y
    return x, _closest_channel(b, x) if a.shape[1] < b.shape[1] else y


def _closest_channel(samples: Mono, other: Mono) -> Mono:
    """Return the mix or the single channel that is most like `other`, which has fewer channels."""
    choices = [mix(samples), *samples.T[:_MAX_CHANNELS_TRIED]]
    return max(choices, key=lambda channel: abs(correlation(remove_mean(channel), other)))
