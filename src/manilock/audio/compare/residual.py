"""The residual: what is left when one copy of a recording is subtracted from the other."""

import math
from functools import cached_property

import numpy as np

from manilock.audio.compare.align import TINY, Overlay, dot, power
from manilock.audio.sketch.compute import Mono

# Resamplers differ in what they do above this share of the highest frequency.
PASSBAND = 0.8
# What float32 arithmetic leaves, and what a resampler's ripple leaves.
_EXACT, _NEARLY_EXACT = 10 ** (-110 / 10), 10 ** (-52 / 10)
# Rounding leaves a power of 1/12 of a step squared, and dither of one step either way leaves 2/3.
_DITHER_POWER = 1.5
_BLOCK = 256

Bits = tuple[int | None, int | None]


class Residual:
    """The difference between two aligned waveforms, after matching their levels."""

    def __init__(self, overlay: Overlay, used: Bits, declared: Bits, filtered: bool) -> None:
        """Subtract x from y.

        `used` and `declared` are the bit depths that each side's samples use and its file states.
        `filtered` says that a side was resampled or shifted to make the overlay.
        """
        self.overlay, self._arguments = overlay, (used, declared, filtered)
        self.bandwidth = _bandwidth(overlay)
        self.filtered = filtered or bool(self.bandwidth)
        top = (self.bandwidth or overlay.rate / 2) * (PASSBAND if self.filtered else 1)
        # The first two bins hold the offset that truncation leaves, and a filter smears the ends.
        frames = slice(1, -1) if self.filtered and len(overlay.starts) > 3 else slice(None)
        #: The frames and bins in which the two are compared.
        self.part = part = (frames, slice(2, max(overlay.bins(0, top).stop, 4)))
        x, y = float(overlay.power_x[part].sum()), float(overlay.power_y[part].sum())
        cross = float(overlay.cross[part].real.sum())
        #: By least squares. Noise in x biases the first down, and noise in y the second up.
        self.gain, self.max_gain = cross / (x + TINY), y / (abs(cross) + TINY)
        self.spectra = overlay.spectra_y[part] - overlay.spectra_x[part] * np.float32(self.gain)
        self._power = power(self.spectra)
        if self.filtered or overlay.joints:
            self.power, signal = float(self._power.mean()), y / self._power.size
        else:  # Every sample counts, even one between two frames.
            self.power, signal = (dot(side, side) / len(side) for side in (self.samples, overlay.y))
        self.signal = signal + TINY
        # A depth that left no rounding noise was there in the original of both copies.
        old, new = (
            bits if self.power > (step(bits) * scale) ** 2 / 48 else stated
            for bits, stated, scale in zip(used, declared, (self.gain, 1), strict=True)
        )
        # A's coarse steps explain nothing in a B that was made from A, only in one that A is from.
        if old != declared[0] and used[0] != used[1]:
            size = step(old) * abs(self.gain)
            is_rounded = self.power > size**2 / 16 and np.ptp(self.samples) < 1.1 * size
            old = old if is_rounded else declared[0]
        self.bits: Bits = used if used[0] == used[1] else (old, new)
        self.rounding = _DITHER_POWER * ((step(old) * self.gain) ** 2 + step(new) ** 2)

    def of(self, overlay: Overlay) -> "Residual":
        """Return the residual of the same two clips, after some processing was replayed."""
        return Residual(overlay, *self._arguments)

    @cached_property
    def samples(self) -> Mono:
        return self.overlay.y - self.overlay.x * np.float32(self.gain)

    @property
    def share(self) -> float:
        """The residual's power over the signal's."""
        return self.power / self.signal

    @cached_property
    def is_small(self) -> bool:
        """Whether rounding, or a resampler's ripple, accounts for all that is left."""
        floor = _NEARLY_EXACT if self.filtered else _EXACT
        # A resampler overshoots, and a clip that was at full scale then loses a few peaks.
        if self.filtered and abs(decibels(self.gain)) < 0.1 and np.abs(self.overlay.y).max() > 0.97:
            frames = np.sort(self._power.mean(axis=1))
            usual = frames[: len(frames) * 9 // 10 + 1].mean()
            return bool(self.share < 1e-3 and usual <= self.rounding + floor * self.signal)
        return self.power <= self.rounding + floor * self.signal

    @property
    def is_even(self) -> bool:
        """Whether what is left is spread over the clip, as rounding and dither spread it."""
        if self.filtered or not self.power:
            return True
        squares = np.square(self.samples, dtype=np.float64)
        blocks = np.add.reduceat(squares, np.arange(0, len(squares), _BLOCK)) / _BLOCK
        return bool(blocks.max() <= 2 * self.rounding + 100 * _EXACT * self.signal)

    @property
    def exceeds_rounding(self) -> bool:
        """Whether more is left than rounding and dither can explain."""
        return self.power > self.rounding + _EXACT * self.signal

    def is_coarse_rounding(self, left: float) -> bool:
        """Return whether y lies on evenly spaced levels, and rounding to them leaves this power."""
        gaps = np.diff(np.unique(self.overlay.y[: 2**14]))
        if len(gaps) < 3 or (spacing := float(np.median(gaps))) < 3 * step(16):
            return False
        return bool(gaps.min() > 0.7 * spacing and spacing**2 / 48 < left < spacing**2 / 3)

    def is_only_8_bit_rounding(self) -> bool:
        """Return whether one side is the other, rounded to 8 bits."""
        if self.bits.count(8) != 1:
            return False
        fine, coarse = (self.overlay.x, self.overlay.y)[:: 1 if self.bits[1] == 8 else -1]
        error = coarse - fine * np.float32(dot(fine, coarse) / (dot(fine, fine) + TINY))
        return bool(np.abs(error).max() < 2 * step(8))


def step(bits: int | None) -> float:
    """Return the quantisation step at a bit depth, or 0 if it is unknown or negligible."""
    return 2.0 ** (1 - bits) if bits and bits <= 24 else 0.0


def decibels(amplitude: float) -> float:
    return 20 * math.log10(max(abs(amplitude), 1e-7))


def _bandwidth(overlay: Overlay) -> float | None:
    """Return the frequency above which one side has lost what the other has, if there is one."""
    x, y, cross = (np.abs(total[2:]).astype(np.float64) + TINY for total in overlay.totals)
    coherence = cross**2 / (x * y)
    for kept, other in ((x, y), (y, x)):
        # Half the amplitude, compared with where most of the sound is.
        passes = (cross / kept > 0.5 * cross.sum() / kept.sum()) & (coherence > 0.5)
        edge = int(np.flatnonzero(passes).max(initial=0)) + 1
        if not 8 < edge < len(x) - 1:
            continue
        level = other[:edge].sum() / kept[:edge].sum()
        # Noise that drowns the high frequencies is not a loss of them.
        below = slice(edge // 2, int(edge * PASSBAND))
        noise = np.median((kept * (1 - coherence))[below])
        above = kept[edge:].mean()
        lost = other[edge:].mean() < 0.5 * level * above and above > 3 * noise
        # A slope, such as pre-emphasis, weakens one side's high frequencies but keeps them.
        is_slope = edge < PASSBAND * len(x) and np.quantile(coherence[edge:], 0.3) > 0.8
        if lost and not is_slope and np.median(coherence[below]) > 0.8:
            return float(overlay.hertz[2 + edge])
    return None
