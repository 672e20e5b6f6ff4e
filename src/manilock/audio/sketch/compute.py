"""Making a sketch from blocks of samples, in memory that does not grow with a clip's length."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from manilock.audio.sketch import format as sketch

Mono = NDArray[np.float32]

_MIN_SECONDS = 0.2
_MIN_HEIGHT, _MAX_HEIGHT = 1e-4, 1e12
_MIN_CRESTS = 10
_RATES = range(4_000, 768_001)
# Around the first formant, which is where codecs and telephones keep the waveform best.
_CENTRE_HZ, _KERNEL_SECONDS = 700, 0.003
_CELLS_PER_BATCH = 8192
# BLAS starts threads for a larger product, and they would compete with the other workers.
_CELLS_PER_PRODUCT = 32
_REACHES = (1, 2, 4, 8, 16, 32)


class _Filter(NamedTuple):
    """A band-pass filter that keeps every `step`th sample, as two matrices over cells of 3 ms."""

    step: int
    this_cell: Mono
    next_cell: Mono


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
    return _Filter(step, kernel[:cell], kernel[cell:])


def mix_to_mono(samples: Mono) -> Mono:
    """Return the mean of the channels. NumPy's own is slow along so short an axis."""
    first, *others = samples.T
    return np.asarray(sum(others, first) / np.float32(samples.shape[1]) if others else first)


class Sketcher:
    """Computes a sketch block by block. The result does not depend on the blocks' lengths."""

    def __init__(self, rate: int) -> None:
        self._rate, self._frames, self._done = rate, 0, 0
        self._pending: list[Mono] = []
        #: Prominence, time, height and frequency of the best crests so far.
        self._best = np.empty((4, 0))

    def update(self, block: Mono) -> None:
        if self._rate not in _RATES or self._frames > self._last_frame:
            return
        self._pending.append(block)
        self._frames += len(block)
        cell = len(_filter(self._rate).this_cell)
        length = cell * _CELLS_PER_BATCH
        while self._frames - self._done >= length + cell:
            samples = np.concatenate(self._pending)
            self._add_crests([samples[: length + cell]], length + cell)
            self._pending, self._done = [samples[length:]], self._done + length

    def value(self) -> bytes:
        """Return the sketch: only the scheme's name if the clip is too short or too quiet."""
        if self._frames < _MIN_SECONDS * self._rate or not self._frames:
            return sketch.SCHEME
        self._add_crests(self._pending, self._frames - self._done)
        _, seconds, height, hertz = self._best
        if len(height) < _MIN_CRESTS or not _MIN_HEIGHT < np.abs(height).max() < _MAX_HEIGHT:
            return sketch.SCHEME
        return sketch.pack(seconds, height, hertz)

    @property
    def _last_frame(self) -> int:
        return (sketch.MAX_TICKS - 1) * self._rate // sketch.TICKS_A_SECOND

    def _add_crests(self, blocks: list[Mono], frames: int) -> None:
        step, this_cell, next_cell = _filter(self._rate)
        cell, outputs = this_cell.shape
        cells = min(frames, self._last_frame - self._done) // cell - 1
        if cells < 1:
            return
        padding = np.zeros(_CELLS_PER_PRODUCT * cell, np.float32)
        samples = np.concatenate([*blocks, padding])
        length = math.ceil(cells / _CELLS_PER_PRODUCT) * len(padding)
        shape = (-1, _CELLS_PER_PRODUCT, cell)
        band = samples[:length].reshape(shape) @ this_cell
        band += samples[cell : length + cell].reshape(shape) @ next_cell
        crests = _find_crests(band.reshape(-1, outputs)[:cells])
        crests[1] = (crests[1] * step + (self._done + cell / 2)) / self._rate
        crests[3] *= self._rate / step
        if self._best.size:
            crests = np.concatenate([self._best, crests], axis=1)
            crests = crests[:, np.argsort(-crests[0], kind="stable")[: sketch.CRESTS]]
        self._best = crests


def _find_crests(band: Mono) -> NDArray[np.float64]:
    """Return the best crests' prominence, position, height and frequency in cycles a sample.

    `band` is the filtered signal, with one row for each cell.
    """
    flat = band.ravel()
    peaks = np.abs(band).argmax(axis=1) + np.arange(0, flat.size, band.shape[1])
    before, middle, after = (
        flat.take(peaks - 1),
        flat.take(peaks),
        flat.take(peaks + 1, mode="clip"),
    )
    # A parabola through three samples, so that a crest's height does not depend on the rate.
    slope, bend = after - before, 2 * middle - before - after
    is_crest = np.abs(slope) < np.abs(bend)
    is_crest[0] = is_crest[-1] = False
    shift = np.divide(slope, 2 * bend, out=np.zeros_like(slope), where=is_crest)
    height = middle + slope * shift / 4
    prominence = _prominence(np.abs(height) * is_crest)
    best = np.flatnonzero(prominence > 0)
    best = best[np.argsort(-prominence[best], kind="stable")[: sketch.CRESTS]]
    cycles = np.arcsin(np.sqrt(np.abs(bend[best] / middle[best])) / 2) / np.pi
    return np.array([prominence[best], peaks[best] + shift[best], height[best], cycles])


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
