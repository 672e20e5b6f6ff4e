"""Making a sketch from blocks of samples, in memory that does not grow with a clip's length."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from manilock.audio.sketch import format as sketch

Mono = NDArray[np.float32]
Crests = NDArray[np.float64]

_MIN_SECONDS = 0.2
_MIN_HEIGHT, _MAX_HEIGHT = 1e-4, 1e12
_MIN_CRESTS = 10
_RATES = range(4_000, 768_001)
# Around the first formant, which is where codecs and telephones keep the waveform best.
_CENTRE_HZ, _KERNEL_SECONDS = 700, 0.003
_CELLS_PER_STRETCH = 8192
# BLAS starts threads for a larger product, and they would compete with the other workers.
_MAX_PRODUCT = 2**18
_REACHES = (1, 2, 4, 8, 16, 32)
_NEIGHBOURS = np.arange(3)[:, None]


class _Filter(NamedTuple):
    """A band-pass filter that keeps every `step`th sample, as a matrix over cells of 3 ms."""

    step: int
    #: The frames in a cell, and the samples that are kept of them.
    cell: int
    outputs: int
    #: What a cell adds to each of its own outputs, and then to each of the previous cell's.
    matrix: Mono


@lru_cache(maxsize=8)
def _filter(rate: int) -> _Filter:
    step = max(rate // 8_000, 1)
    outputs = math.ceil(rate * _KERNEL_SECONDS / step)
    cell = outputs * step
    seconds = (np.arange(2 * cell)[:, None] - step * np.arange(outputs) - cell / 2) / rate
    window = np.cos(np.pi * seconds / _KERNEL_SECONDS) ** 2 * (abs(seconds) < _KERNEL_SECONDS / 2)
    window /= window.sum(axis=0)
    kernel = 2 * window * np.cos(2 * np.pi * _CENTRE_HZ * seconds)
    kernel = (kernel - window * kernel.sum(axis=0)).astype(np.float32)
    return _Filter(step, cell, outputs, np.hstack([kernel[:cell], kernel[cell:]]).T.copy())


def _band_pass(blocks: list[Mono], cells: int, rate: int) -> Mono:
    """Return a column of filtered samples for each cell, with one more above and below it.

    NumPy finds the highest of each column several times faster than that of each row.
    """
    _, cell, outputs, matrix = _filter(rate)
    width = max(_MAX_PRODUCT // matrix.size // 8 * 8, 8)
    products = cells // width + 1
    samples = np.concatenate([*blocks, np.zeros(width * cell, np.float32)])
    columns = samples[: products * width * cell].reshape(products, width, cell).transpose(0, 2, 1)
    halves = np.empty((2 * outputs, products * width), np.float32)
    np.matmul(matrix, columns, out=halves.reshape(-1, products, width).transpose(1, 0, 2))
    band = np.empty((outputs + 2, cells), np.float32)
    np.add(halves[:outputs, :cells], halves[outputs:, 1 : cells + 1], out=band[1:-1])
    band[0, 1:], band[-1, :-1] = band[-2, :-1], band[1, 1:]
    band[0, 0] = band[-1, -1] = 0
    return band


def mix_to_mono(samples: Mono) -> Mono:
    """Return the mean of the channels. NumPy's own is slow along so short an axis."""
    first, *others = samples.T
    return np.asarray(sum(others, first) / np.float32(samples.shape[1]) if others else first)


class _Stretch(NamedTuple):
    """The highest filtered sample in each cell of a stretch of audio."""

    #: Its index among the stretch's filtered samples, and its value between its neighbours'.
    positions: NDArray[np.intp]
    values: Mono
    #: The frame that the first filtered sample is centred on, and the frames to the next.
    start: float
    step: int
    rate: int


class Sketcher:
    """Computes a sketch block by block. The result does not depend on the blocks' lengths."""

    def __init__(self, rate: int) -> None:
        self._rate, self._frames, self._done = rate, 0, 0
        self._pending: list[Mono] = []
        #: The best crests before the last stretch, as one row of what `_find_crests` returns.
        self._earlier: Crests | None = None

    def update(self, block: Mono) -> None:
        if self._rate not in _RATES or self._frames > self._last_frame:
            return
        self._pending.append(block)
        self._frames += len(block)
        cell = _filter(self._rate).cell
        length = cell * _CELLS_PER_STRETCH
        while self._frames - self._done >= length + cell:
            samples = np.concatenate(self._pending)
            stretch = self._stretch([samples[: length + cell]], length + cell)
            self._earlier = _best_of(self._earlier, _find_crests([stretch])[0])
            self._pending, self._done = [samples[length:]], self._done + length

    def finish(self) -> "UnfinishedSketch":
        """Return what is left to do for the sketch, which holds none of the samples."""
        is_long_enough = self._frames and self._frames >= _MIN_SECONDS * self._rate
        last = self._stretch(self._pending, self._frames - self._done) if is_long_enough else _EMPTY
        return UnfinishedSketch(self._earlier, last)

    def value(self) -> bytes:
        """Return the sketch: only the scheme's name if the clip is too short or too quiet."""
        return finish_sketches([self.finish()])[0]

    @property
    def _last_frame(self) -> int:
        return (sketch.MAX_TICKS - 1) * self._rate // sketch.TICKS_A_SECOND

    def _stretch(self, blocks: list[Mono], frames: int) -> _Stretch:
        step, cell, outputs, _ = _filter(self._rate)
        cells = min(frames, self._last_frame - self._done) // cell - 1
        if cells < 1:
            return _EMPTY
        band = _band_pass(blocks, cells, self._rate)
        sizes, countdown = np.abs(band[1:-1]), np.arange(outputs, 0, -1, dtype=np.uint8)[:, None]
        first = ((sizes == sizes.max(axis=0)).view(np.uint8) * countdown).max(axis=0)
        rows, columns = outputs - first.astype(np.intp), np.arange(cells)
        positions = columns * outputs + rows
        values = band.take(rows * cells + columns + _NEIGHBOURS * cells, mode="clip")
        return _Stretch(positions, values, self._done + cell / 2, step, self._rate)


class UnfinishedSketch(NamedTuple):
    earlier: Crests | None
    last: _Stretch


_EMPTY = _Stretch(np.empty(0, np.intp), np.empty((3, 0), np.float32), 0, 1, 1)


def finish_sketches(unfinished: Sequence[UnfinishedSketch]) -> list[bytes]:
    """Return the sketches. For one short clip alone, NumPy's calls cost more than their work."""
    crests = _find_crests([entry.last for entry in unfinished])
    for row, entry in zip(crests, unfinished, strict=True):
        if entry.earlier is not None:
            row[:] = _best_of(entry.earlier, row)
    prominence, seconds, height, hertz = crests.transpose(1, 0, 2)
    top = np.abs(height).max(axis=1)
    usable = (prominence[:, _MIN_CRESTS - 1] > 0) & (top > _MIN_HEIGHT) & (top < _MAX_HEIGHT)
    packed = iter(sketch.pack(seconds[usable], height[usable], hertz[usable]))
    return [next(packed) if is_usable else sketch.SCHEME for is_usable in usable.tolist()]


def _best_of(earlier: Crests | None, later: Crests) -> Crests:
    if earlier is None:
        return later
    crests = np.concatenate([earlier, later], axis=1)
    return crests[:, np.argsort(-crests[0], kind="stable")[: sketch.CRESTS]]


def _find_crests(stretches: Sequence[_Stretch]) -> Crests:
    """Return for each stretch its best crests' prominence, time, height and frequency.

    The most prominent come first, and the places that are left over hold zeros.
    """
    # The stretches are laid end to end, too far apart for one to hide another's crests.
    gap = np.zeros((3, _REACHES[-1]), np.float32)
    before, middle, after = np.concatenate([x for s in stretches for x in (s.values, gap)], axis=1)
    cells = np.array([len(stretch.positions) for stretch in stretches])
    ends = np.cumsum(cells + gap.shape[1]) - gap.shape[1]
    # A parabola through three samples, so that a crest's height does not depend on the rate.
    slope, bend = after - before, 2 * middle - before - after
    is_crest = np.abs(slope) < np.abs(bend)
    is_crest[ends - cells] = is_crest[ends - 1] = False
    shift = np.where(is_crest, slope, 0) / np.where(is_crest, 2 * bend, 1)
    height = middle + slope * shift / 4
    prominence = _prominence(np.abs(height) * is_crest)

    best, owner, rank = _most_prominent(prominence, ends - cells)
    positions = np.concatenate([stretch.positions for stretch in stretches])
    start, step, rate = np.array([stretch[2:] for stretch in stretches]).T[:, owner]
    seconds = ((positions[best - owner * gap.shape[1]] + shift[best]) * step + start) / rate
    cycles = np.arcsin(np.sqrt(np.abs(bend[best] / middle[best])) / 2) / np.pi
    crests = np.zeros((len(stretches), 4, sketch.CRESTS))
    crests[owner, :, rank] = np.stack(
        [prominence[best], seconds, height[best], cycles * (rate / step)], axis=1
    )
    return crests


def _most_prominent(prominence: Mono, starts: NDArray[np.intp]) -> tuple[NDArray[np.intp], ...]:
    """Return the best cells of the stretches that begin at `starts`, their stretch and rank."""
    cells = np.flatnonzero(prominence > 0)
    firsts = cells.searchsorted(starts)
    owner = np.repeat(np.arange(len(starts)), np.diff(firsts, append=len(cells)))
    # Positive floats sort as their bits do, so one sort orders by stretch, prominence and time.
    falling = ~prominence[cells].view(np.uint32)
    keys = np.sort(owner << 48 | falling.astype(np.int64) << 16 | cells - starts[owner])
    rank = np.arange(len(keys)) - firsts[owner]
    kept = np.flatnonzero(rank < sketch.CRESTS)
    return (keys[kept] & 0xFFFF) + starts[owner[kept]], owner[kept], rank[kept]


def _prominence(size: Mono) -> Mono:
    """Weight each cell by how wide a span it is the highest in, to spread the crests out."""
    margin = np.zeros(_REACHES[-1], np.float32)
    highest = np.concatenate([margin, size, margin])
    highest = np.maximum(np.maximum(highest[:-2], highest[2:]), highest[1:-1])
    is_highest = size >= highest[len(margin) - 1 :][: len(size)]
    doublings = np.zeros(len(size), np.uint8)
    for reach in _REACHES[1:]:
        highest = np.maximum(highest[:-reach], highest[reach:])
        doublings += (size >= highest[len(margin) - reach :][: len(size)]).view(np.uint8)
    prominence: Mono = size * (is_highest.view(np.uint8) << doublings)
    return prominence
