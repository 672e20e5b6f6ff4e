"""Find the outline of a conversion: its channel, rate, cuts and pre-emphasis, in their order.

An outline has a stand-in for the resampler and the pre-emphasis, and no change of level. It is
judged by its misfit: the share of B's energy that is left after the best gain.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from manilock.commands.diff.conversions.replay import Chain, Replay, dot
from manilock.model.steps import (
    MAX_LENGTH,
    MAX_RATE,
    MIN_RATE,
    AssumeRate,
    Crop,
    CropCenter,
    CropLast,
    Pad,
    Preemphasis,
    Repeat,
    Resample,
    Step,
    Trim,
    rate_after,
)
from manilock.transforms import catalogue

_RATES = (8_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
_MAX_CHANNELS = 8
# Resamplers differ in how they round a length.
_LENGTH_SLACK = 2
_WINDOW, _MIN_WINDOW, _WINDOWS, _TAPS = 1024, 64, 3, 5
_SMOOTHING = np.array([1, 4, 6, 4, 1]) / 16
# The misfit below which a stretch is the same sound, and above which an outline is not refined.
_ALIKE, _UNLIKE = 3e-3, 0.7
# Below these misfits no rare kind of cut is tried, and no other cut at all.
_ROUGHLY_ALIKE, _SAME = 0.1, 3e-5
_OUTLINES_PER_TIER = 4
_COEFFICIENTS = (0, 0.97, 0.95, 0.9)
# Locating windows takes about as long as this many steps.
_LOCATING_WORK = 50
_RARE_TRIMS = (
    *(Trim(float(top_db)) for top_db in range(5, 81)),
    *(
        Trim(trim.top_db, *frames)
        for frames in ((1024, 256), (512, 128))
        for trim in catalogue.TRIMS
    ),
)


class _Sized(NamedTuple):
    """A step whose length follows from B's clip, once it is known at which rate the step works."""

    kind: type[Crop | CropCenter | CropLast | Repeat | Pad]
    #: Where a crop starts, in seconds.
    start: float = 0
    to_end: bool = False


_Edits = tuple[Step | _Sized, ...]
_SIZED: _Edits = _Sized(Crop), _Sized(Repeat), _Sized(Pad), _Sized(CropCenter), _Sized(CropLast)


class _Base(NamedTuple):
    """The steps that give B's channels and rate."""

    channel: Chain
    rate: Chain
    #: The pre-emphasis to try, besides none.
    emphasis: Chain
    #: How far into the result B's clip seems to start, in seconds.
    start: float


class Outliner:
    """Tries outlines on one pair, in sets of falling likelihood."""

    def __init__(self, replay: Replay, max_work: int, try_rare: bool) -> None:
        self._replay, self._max_work, self._try_rare = replay, max_work, try_rare
        self._least, self._tried = math.inf, set[Chain]()
        #: Set this once an outline has led to a chain. Other ways to the same samples are then
        #: tried too, since they may fit more clips.
        self.is_exhaustive = False

    def __iter__(self) -> Iterator[list[Chain]]:
        """Yield the best outlines of each set. There are none for another waveform."""
        if not (base := _find_base(self._replay)):
            return
        for (is_rare, tier), emphasis in product(self._tiers(base), ((), base.emphasis)):
            is_close = self._least < (_ROUGHLY_ALIKE if is_rare else _SAME)
            if (is_rare and not self._try_rare) or (is_close and not self.is_exhaustive):
                break
            yield self._best([base], tier, emphasis)
        old, new = self._replay.source.rate, self._replay.target.rate
        if self._least < _UNLIKE and not any(isinstance(step, AssumeRate) for step in base.rate):
            trips = ((Resample(rate), Resample(new)) for rate in _RATES if rate not in (old, new))
            bases, direct = [base._replace(rate=trip) for trip in trips], self._least
            best = self._best(bases, [(), *product(_SIZED)])
            yield best if self._least < direct / 2 else []

    def _tiers(self, base: _Base) -> Iterator[tuple[bool, list[_Edits]]]:
        """Yield the ways to cut and fill a clip, and whether they are rare."""
        yield False, [()]
        yield False, list(product(catalogue.TRIMS + _SIZED))
        yield False, list(product(catalogue.TRIMS, _SIZED))
        if base.start > 0:
            starts = dict.fromkeys((round(base.start, 3), base.start))
            # Of two crops with one output the first is kept, and only an open end fits any clip.
            yield True, [(_Sized(Crop, start, end),) for start in starts for end in (True, False)]
        yield True, list(product(_RARE_TRIMS))
        rates = self._replay.target.rate, self._replay.source.rate
        seconds = [rate * number for number in (4, 3, 2, 5) for rate in rates]
        for length in dict.fromkeys((*catalogue.LENGTHS[:2], *seconds, *catalogue.LENGTHS)):
            first = (*catalogue.crops(length), *catalogue.fills(length))
            yield True, list(product(first, catalogue.TRIMS[:6] + _SIZED))

    def _best(self, bases: list[_Base], tier: list[_Edits], emphasis: Chain = ()) -> list[Chain]:
        replay, by_misfit = self._replay, dict[float, Chain]()
        for base, edits in product(bases, tier):
            if replay.work > self._max_work:
                break
            for chain in map(
                replay.without_idle_steps, _arrangements(replay, base, edits, emphasis)
            ):
                if chain not in self._tried:
                    self._tried.add(chain)
                    # An equal misfit means an equal output.
                    by_misfit.setdefault(_misfit(replay, chain), chain)
        earlier, self._least = self._least, min([self._least, *by_misfit])
        bound = min(_UNLIKE, 2 * self._least + _ALIKE, math.inf if self.is_exhaustive else earlier)
        best = sorted(by_misfit)[:_OUTLINES_PER_TIER]
        return [by_misfit[misfit] for misfit in best if misfit < bound]


def _arrangements(replay: Replay, base: _Base, edits: _Edits, emphasis: Chain) -> Iterator[Chain]:
    """Yield the parts in each order that keeps the edits in theirs. Only the last three move."""
    parts: list[_Edits] = [base.channel, base.rate, *((edit,) for edit in edits), emphasis]
    parts = [part for part in parts if part]
    fixed, free = parts[: -catalogue.MAX_CHAIN_STEPS], parts[-catalogue.MAX_CHAIN_STEPS :]
    for order in permutations(free):
        steps = [step for part in (*fixed, *order) for step in part]
        if [step for step in steps if any(step is edit for edit in edits)] == list(edits):
            yield from product(*(_with_size(replay, steps, i) for i in range(len(steps))))


def _with_size(replay: Replay, steps: Sequence[Step | _Sized], index: int) -> list[Step]:
    """Return the step at `index`, with each length that may lead to that of B's clip."""
    if not isinstance(sized := steps[index], _Sized):
        return [sized]
    before = [step for step in steps[:index] if not isinstance(step, _Sized)]
    rate = current = rate_after(before) or replay.source.rate
    frames = float(len(replay.target.samples))
    for step in steps[index:]:
        if isinstance(step, Resample):
            frames *= current / step.rate
        if isinstance(step, Resample | AssumeRate):
            current = step.rate
    length, slack = round(frames), frames / len(replay.target.samples)
    # A resampler rounds the length, so a round number close by is likelier.
    if slack != 1 and abs(round(frames, -1) - frames) < slack:
        length = int(round(frames, -1))
    if not 1 <= length <= MAX_LENGTH:
        return []
    if sized.start:
        return [Crop(MAX_LENGTH if sized.to_end else length, round(sized.start * rate))]
    return [sized.kind(length)]


def _misfit(replay: Replay, chain: Chain) -> float:
    slack = _LENGTH_SLACK * any(isinstance(step, Resample) for step in chain)
    if (values := replay.values(chain, slack)) is None:
        return math.inf
    target = replay.target.samples.ravel()[: len(values)]
    energy = replay.target_energy
    if not isinstance(unclipped := replay.unclipped, slice):
        values, target = values[unclipped[: len(values)]], target[unclipped[: len(values)]]
        energy = dot(target, target)
    energies = dot(values, values) * energy
    return 1 - max(dot(values, target), 0) ** 2 / energies if energies > 0 else math.inf


def _find_base(replay: Replay) -> _Base | None:
    """Return the channel and rate under which some stretch of B's clip is found in A's."""
    source, target = replay.source, replay.target
    channels = source.samples.shape[1]
    choices: list[Chain] = [()]
    if channels != target.samples.shape[1]:
        one = catalogue.channel_choices(min(channels, _MAX_CHANNELS))
        choices = [(step,) for step in one] if target.samples.shape[1] == 1 else []
    windows = _voiced_windows(target.samples[:, 0])
    for rate in _rate_changes(replay) if windows else ():
        found = []
        for channel in choices:
            if sound := replay.output((*channel, *rate)):
                replay.work += _LOCATING_WORK * len(sound.samples)
                found += [(*place, channel) for place in _locate(windows, sound.samples[:, 0])]
        if any(filtered < _ALIKE for _, filtered, *_ in found):
            found.sort(key=lambda entry: entry[0])
            _, _, start, _, channel = found[0]
            coefficient = next(entry[3] for entry in found if entry[3])
            return _Base(channel, rate, (Preemphasis(coefficient),), start / target.rate)
    return None


def _rate_changes(replay: Replay) -> Iterator[Chain]:
    old, new = replay.source.rate, replay.target.rate
    yield (Resample(new),) if old != new else ()
    if old != new:
        yield (AssumeRate(new),)
    # The samples were resampled for one rate, and stored under another, which changes their speed.
    frames, new_frames = len(replay.source.samples), len(replay.target.samples)
    faster = round(old * round(frames * new / (new_frames * old), 2))
    for rate in dict.fromkeys((*_RATES, faster)):
        if rate in (old, new) or not MIN_RATE <= rate <= MAX_RATE:
            continue
        if abs(frames * rate / old - new_frames) < _LENGTH_SLACK:
            yield Resample(rate), AssumeRate(new)
        elif abs(frames * new / rate - new_frames) < _LENGTH_SLACK:
            yield AssumeRate(rate), Resample(new)


def _voiced_windows(samples: NDArray[np.float32]) -> list[tuple[int, NDArray[np.float64]]]:
    """Return the position and low band of a few loud stretches, on which all resamplers agree."""
    size = min(_WINDOW, len(samples) // 3)
    if size < _MIN_WINDOW:
        return []
    blocks = samples[: len(samples) // size * size].reshape(-1, size)
    loudness = np.einsum("ij,ij->i", blocks[:, 1:], blocks[:, :-1], dtype=np.float64)
    clipped = np.abs(blocks).max(axis=1) > 0.999
    chosen = np.lexsort((-loudness, clipped | ~blocks.any(axis=1)))[:_WINDOWS]
    windows = ((int(row) * size, np.convolve(blocks[row], _SMOOTHING, "valid")) for row in chosen)
    return [(position, window) for position, window in windows if window.any()]


def _locate(
    windows: Sequence[tuple[int, NDArray[np.float64]]], samples: NDArray[np.float32]
) -> Iterator[tuple[float, float, int, float]]:
    """Find where each window fits best, under each pre-emphasis.

    Yield its misfit there, the same after a short filter, how much later it comes in `samples`,
    and the coefficient.
    """
    width, margin = len(windows[0][1]), _TAPS // 2
    if len(samples) < width + len(_SMOOTHING):
        return
    smooth = np.pad(np.convolve(samples, _SMOOTHING, "valid"), (1, 0))
    size = fft.next_fast_len(len(smooth), real=True)
    spectrum = fft.rfft(smooth, size)
    correlations = [
        fft.irfft(spectrum * fft.rfft(window, size).conj(), size)[: len(smooth) - width + 1]
        for _, window in windows
    ]
    for coefficient in _COEFFICIENTS:
        signal = smooth[1:] - coefficient * smooth[:-1]
        running = np.concatenate([[0], np.cumsum(signal * signal)])
        norms = np.sqrt(running[width:] - running[:-width] + 1e-9 * running[-1] + 1e-30)
        shifts = sliding_window_view(np.pad(signal, margin), _TAPS)
        for (position, window), products in zip(windows, correlations, strict=True):
            fits, energy = (products[1:] - coefficient * products[:-1]) / norms, dot(window, window)
            best = int(np.argmax(fits))
            near = shifts[best : best + width]
            residual = window - near @ np.linalg.lstsq(near, window, rcond=None)[0]
            misfits = 1 - fits[best] ** 2 / energy, dot(residual, residual) / energy
            yield *misfits, best - position, coefficient
