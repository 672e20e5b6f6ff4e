"""Complete an outline: choose its resampler, and fit its pre-emphasis, level and rounding."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import Literal, get_args

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from manilock.commands.diff.conversions.outline import Outliner
from manilock.commands.diff.conversions.replay import STEP, Chain, Replay, dot
from manilock.model.steps import (
    G711,
    AssumeRate,
    Channel,
    Crop,
    CropCenter,
    CropLast,
    Gain,
    Mono,
    Normalize,
    Pad,
    Preemphasis,
    Repeat,
    Requantize,
    Resample,
    ResampleMethod,
    Step,
    Trim,
    Truncate,
)
from manilock.transforms import catalogue

# These take a second to import, so they are tried only if no other resampler is exact.
_SLOW_METHODS = ("kaiser_best", "polyphase", "kaiser_fast", "fft")
_METHOD_SETS = [m for m in get_args(ResampleMethod) if m not in _SLOW_METHODS], _SLOW_METHODS
_METHODS_COMPLETED = 3
# An error in 16-bit steps that only the order of floating-point operations can account for.
_NEARLY_EXACT = 0.1
_MIN_GAIN_DB, _MAX_GAIN_DB, _MAX_SNAP_DB = 0.001, 100, 0.02
# How many of the best chains are tried with another rounding or threshold.
_VARIED = 6
_FIRST_SAMPLES: tuple[Literal["keep", "librosa"], ...] = "keep", "librosa"
# These differ only in how they round the length.
_SAME_FILTER: tuple[ResampleMethod, ...] = "soxr_hq", "sox"
_USUAL_LEVELS = {*catalogue.GAINS, *catalogue.NORMALIZERS}
_ORDER = (
    Mono | Channel,
    Resample | AssumeRate,
    Trim,
    Crop | CropCenter | CropLast,
    Repeat | Pad,
    Preemphasis,
    Gain | Normalize,
    object,
)
_ARITHMETIC = (Mono, Resample, Preemphasis, Gain, Normalize)


def fit_chains(replay: Replay, max_work: int, try_rare: bool) -> Iterator[list[Chain]]:
    """Yield sets of chains that reproduce this pair, the likeliest set first.

    One clip cannot tell a gain from a normalisation, or one threshold of silence from the next, so
    a set has all of them, the best first. `try_rare` allows the slow search for rare cuts.
    """
    outliner, fitter = Outliner(replay, max_work, try_rare), None
    for outlines in outliner:
        found: list[Chain] = []
        for outline in outlines:
            fitter = fitter or _Fitter(replay)
            if replay.work <= max_work and not fitter.is_settled(found):
                found += filter(fitter.explains, fitter.complete(outline))
        if found:
            found.sort(key=partial(cost, replay))
            found += filter(replay.reproduces, [v for c in found[:_VARIED] for v in variants(c)])
            outliner.is_exhaustive = True
            yield sorted(dict.fromkeys(found), key=partial(cost, replay))


def cost(replay: Replay, chain: Chain) -> float:
    """Rank a chain. A step must cut the error by 30% to earn its place.

    Among equals, round levels win, and then the order in which steps are usually written.
    """
    unusual = (s for s in chain if isinstance(s, Gain | Normalize) and s not in _USUAL_LEVELS)
    digits = sum(2 + len(step.setting_text("db")) for step in unusual)
    places = [next(n for n, kind in enumerate(_ORDER) if isinstance(s, kind)) for s in chain]
    swaps = sum(1 / (first - second) for first, second in combinations(places, 2) if first > second)
    return math.log2(replay.error(chain) + 1e-3) + len(chain) / 2 + digits / 40 + swaps / 50


def variants(chain: Chain) -> Iterator[Chain]:
    """Yield the chain with other settings that one clip may not show, the usual ones first."""
    for index, step in enumerate(chain):
        if isinstance(step, Trim):
            usual = [trim.top_db for trim in catalogue.TRIMS]
            nearby = (step.top_db + change for change in (-1, 1, -2, 2, -3, 3))
            for top_db in (*usual, *nearby):
                yield _put(chain, index, replace(step, top_db=top_db))
        elif isinstance(step, Preemphasis):
            yield from (_put(chain, index, replace(step, first=first)) for first in _FIRST_SAMPLES)
        elif isinstance(step, Resample) and step.method in _SAME_FILTER:
            yield from (_put(chain, index, replace(step, method=method)) for method in _SAME_FILTER)
        elif isinstance(step, Truncate) and step.towards == "zero":
            yield _put(chain, index, replace(step, overflow="wrap"))
            yield _put(chain, index, replace(step, overflow="wrap_peaks"))


def _put(chain: Chain, index: int, step: Step) -> Chain:
    return (*chain[:index], step, *chain[index + 1 :])


def _insert(chain: Chain, index: int, step: Step) -> Chain:
    return (*chain[:index], step, *chain[index:])


class _Fitter:
    def __init__(self, replay: Replay) -> None:
        self.replay = replay
        self.target = replay.target.samples.ravel()[replay.unclipped].astype(np.float64)
        self.roundings, self.grain = _roundings(replay.target.samples)

    def is_settled(self, chains: Sequence[Chain]) -> bool:
        return any(self.replay.error(chain) < _NEARLY_EXACT for chain in chains)

    def explains(self, chain: Chain) -> bool:
        """Whether the chain reproduces the pair, and not just because B is nearly A already."""
        replay = self.replay
        if not replay.reproduces(chain):
            return False
        if not replay.reproduces(()):
            return True
        is_first_rounding = len(chain) == 1 and chain[0] in self.roundings[:1]
        changes = not np.array_equal(replay.values(chain), replay.values(()))  # type: ignore[arg-type]
        return changes and (is_first_rounding or replay.error(chain) < replay.error(()) / 2)

    def complete(self, outline: Chain) -> list[Chain]:
        """Return the chains of this outline that reproduce the pair."""
        found: list[Chain] = []
        for methods in _METHOD_SETS:
            options = dict.fromkeys(
                tuple(replace(s, method=method) if isinstance(s, Resample) else s for s in outline)
                for method in methods
            )
            chains = [self._fit_emphasis(self._choose_channel(chain)) for chain in options]
            for chain in sorted(chains, key=self._error_at_best_gain)[:_METHODS_COMPLETED]:
                found += self._add_level_and_rounding(chain)
                if self.is_settled(found):
                    return found
            if len(options) == 1:
                break
        return found

    def _values(self, chain: Chain) -> NDArray[np.float64] | None:
        values = self.replay.values(chain)
        return None if values is None else values[self.replay.unclipped].astype(np.float64)

    def _regress(self, *columns: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the weights with which the columns best add up to B's clip."""
        self.replay.work += len(columns) * len(self.target)
        products = np.array([[dot(x, y) for y in (*columns, self.target)] for x in columns])
        return np.asarray(
            np.linalg.lstsq(products[:, :-1], products[:, -1], rcond=None)[0], np.float64
        )

    def _error_where_unclipped(self, chain: Chain, at_best_gain: bool = False) -> float:
        if (values := self._values(chain)) is None or not len(values):
            return math.inf
        residual = self.target - (self._regress(values)[0] * values if at_best_gain else values)
        return math.sqrt(dot(residual, residual) / len(values)) / STEP

    def _error_at_best_gain(self, chain: Chain) -> float:
        return self._error_where_unclipped(chain, at_best_gain=True)

    def _choose_channel(self, chain: Chain) -> Chain:
        for index, step in enumerate(chain):
            if isinstance(step, Mono | Channel):
                choices = catalogue.channel_choices(min(self.replay.source.samples.shape[1], 2))
                options = (_put(chain, index, c) for c in dict.fromkeys((*choices, step)))
                return min(options, key=self._error_at_best_gain)
        return chain

    def _fit_emphasis(self, chain: Chain) -> Chain:
        for index, step in enumerate(chain):
            if isinstance(step, Preemphasis):
                # The output is linear in the coefficient, so two outputs give all the others.
                tried = step.coefficient, step.coefficient - 0.02
                first, second = (self._values(_put(chain, index, Preemphasis(c))) for c in tried)
                coefficients = [emphasis.coefficient for emphasis in catalogue.PREEMPHASES]
                if first is not None and second is not None:
                    weights = self._regress(first, second)
                    fitted = float(weights @ tried / (weights.sum() or 1))
                    coefficients += [round(fitted, 2), round(fitted, 3)]
                options = (
                    _put(chain, index, Preemphasis(coefficient, start))
                    for coefficient in dict.fromkeys(coefficients)
                    for start in _FIRST_SAMPLES
                    if 0 < coefficient <= 1
                )
                return min(options, key=self._error_at_best_gain)
        return chain

    def _add_level_and_rounding(self, chain: Chain) -> list[Chain]:
        if (values := self._values(chain)) is None or not values.any():
            return []
        # Truncation would bias the gain, were it not fitted too.
        gain = float(self._regress(values, np.sign(values), np.ones_like(values))[0])
        # A gain also raises the noise of any rounding before it.
        allowed = 2 * max(gain, 1) + self.grain
        if gain <= 0 or self._error_at_best_gain(chain) > allowed:
            return []
        levels = [chain, *self._levels(chain, _decibels(gain))]
        if chain and isinstance(chain[0], Mono | Channel):
            # The level may have been measured on all the channels, after the other steps.
            levels += self._levels((*chain[1:], chain[0]), _decibels(gain)) if chain[1:] else ()
        levels.sort(key=lambda level: cost(self.replay, self._rounded(level)[0]))
        close = (level for level in levels if self._error_where_unclipped(level) <= allowed)
        found = [rounded for level in close for rounded in self._rounded(level)]
        if not self.is_settled(found):
            for level in levels[:_VARIED]:
                found += [c for inner in _inner_roundings(level) for c in self._rounded(inner)]
        return list(filter(self.replay.reproduces, found))

    def _rounded(self, chain: Chain) -> list[Chain]:
        """Return the chain with each last rounding that B's samples allow, and with none."""
        return [*((*chain, step) for step in self.roundings), *[chain] * bool(chain)] or [chain]

    def _levels(self, chain: Chain, gain_db: float) -> Iterator[Chain]:
        """Yield the chain with each gain or normalisation, at each place, that gives this gain."""
        if not _MIN_GAIN_DB < abs(gain_db) < _MAX_GAIN_DB:
            return
        # Only with more digits does a gain give the same bits as multiplying by a round factor.
        factor = round(10 ** (gain_db / 20), 2)
        precise = [round(_decibels(float(kind(factor))), 10) for kind in (float, np.float32)]
        for db in _round_levels(gain_db, [*(gain.db for gain in catalogue.GAINS), *precise]):
            yield from dict.fromkeys(((*chain, Gain(db)), (Gain(db), *chain))) if db else ()
        for index in range(len(chain), -1, -1):
            sound = self.replay.output(chain[:index])
            if not sound or not sound.samples.size:
                continue
            values = sound.samples.ravel().astype(np.float64)
            sizes = float(np.abs(values).max()), math.sqrt(dot(values, values) / len(values))
            for level, size in zip(("peak", "rms"), sizes, strict=True):
                usual = [step.db for step in catalogue.NORMALIZERS if step.level == level]
                for db in _round_levels(gain_db + _decibels(size), usual):
                    yield _insert(chain, index, Normalize(level, db))  # type: ignore[arg-type]


def _decibels(factor: float) -> float:
    return 20 * math.log10(max(factor, 1e-30))


def _round_levels(db: float, usual: Sequence[float]) -> list[float]:
    """Return the levels near `db` that someone may have asked for, in decibels or as a factor."""
    factors = [round(10 ** (db / 20), digits) for digits in (2, 3)]
    as_factors = (round(_decibels(factor), 6) for factor in factors)
    levels = dict.fromkeys((*usual, round(db, 1), *as_factors, round(db, 2), round(db, 4)))
    close = (level for level in levels if abs(level - db) < _MAX_SNAP_DB)
    return [level + 0.0 for level in close if abs(level) < _MAX_GAIN_DB]


def _inner_roundings(chain: Chain) -> Iterator[Chain]:
    """Yield the chain with a 16-bit file between two of its computations."""
    computing = [index for index, step in enumerate(chain) if isinstance(step, _ARITHMETIC)]
    for index in computing[:-1]:
        yield from (_insert(chain, index + 1, step) for step in catalogue.REQUANTIZERS[:4])


def _roundings(samples: NDArray[np.float32]) -> tuple[Sequence[Step], float]:
    """Return the steps that could have left these values, and their noise in 16-bit steps."""
    values = np.unique(samples).astype(np.float64)
    scaled = values * 2**23
    if not np.array_equal(scaled, np.rint(scaled)) or np.abs(values).max() > 1:
        return (), 0
    used = int(np.bitwise_or.reduce(scaled.astype(np.int32)))
    bits = max(25 - (used & -used).bit_length(), 2)
    if bits >= 16:
        return catalogue.REQUANTIZERS if bits == 16 else (Requantize(24),), 0
    # G.711's steps grow with the level, up to a sixteenth of it.
    companded = (G711("ulaw"), G711("alaw")) if len(values) <= 256 else ()
    noise = float(samples.std()) / 16 / STEP if companded else 0
    return (Requantize(bits), *companded), max(2.0 ** (16 - bits), noise)
