"""The residual: what is left when one copy of a recording is subtracted from the other."""

import math

import numpy as np

from manilock.audio.compare.align import TINY, Overlay, cross_correlation, dot, power

# Resamplers differ in what they do above this share of the highest frequency.
_PASSBAND = 0.8
# What float32 arithmetic leaves, and what a resampler's ripple leaves.
_EXACT, _NEARLY_EXACT = 10 ** (-110 / 10), 10 ** (-52 / 10)
# Rounding leaves a power of 1/12 of a step squared, and dither of one step either way leaves 2/3.
_DITHER_POWER = 1.5
FILTER = "a filter"

Bits = tuple[int | None, int | None]


class Residual:
    """The difference between two aligned waveforms, after matching their levels."""

    def __init__(self, overlay: Overlay, used: Bits, declared: Bits, filtered: bool) -> None:
        """Subtract x from y.

        `used` and `declared` are the bit depths that each side's samples use and its file states.
        `filtered` says that a side was resampled or shifted to make the overlay.
        """
        self.overlay = overlay
        self.bandwidth = _bandwidth(overlay)
        self.filtered = filtered or bool(self.bandwidth)
        top = (self.bandwidth or overlay.rate / 2) * (_PASSBAND if self.filtered else 1)
        # The first two bins hold the offset that truncation leaves, and a filter smears the ends.
        frames = slice(1, -1) if self.filtered else slice(None)
        self._part = part = (frames, slice(2, max(overlay.bins(0, top).stop, 4)))
        x, y = float(overlay.power_x[part].sum()), float(overlay.power_y[part].sum())
        cross = float(overlay.cross[part].real.sum())
        #: By least squares. Noise in x biases the first down, and noise in y the second up.
        self.gain, self.max_gain = cross / (x + TINY), y / (abs(cross) + TINY)
        self._spectra = overlay.spectra_y[part] - overlay.spectra_x[part] * np.float32(self.gain)
        self._power = power(self._spectra)
        self._samples = overlay.y - overlay.x * np.float32(self.gain)
        if self.filtered:
            self.power, signal = float(self._power.mean()), y / self._power.size
        else:  # Every sample counts, even one between two frames.
            self.power, signal = (
                dot(side, side) / len(side) for side in (self._samples, overlay.y)
            )
        self._signal = signal + TINY
        # A depth that left no rounding noise was there in the original of both copies.
        old, new = (
            bits if self.power > (step(bits) * scale) ** 2 / 48 else stated
            for bits, stated, scale in zip(used, declared, (self.gain, 1), strict=True)
        )
        self.bits: Bits = used if used[0] == used[1] else (old, new)
        self._rounding = _DITHER_POWER * ((step(old) * self.gain) ** 2 + step(new) ** 2)

    @property
    def share(self) -> float:
        """The residual's power over the signal's."""
        return self.power / self._signal

    @property
    def is_small(self) -> bool:
        """Whether rounding, or a resampler's ripple, accounts for all that is left."""
        floor = _NEARLY_EXACT if self.filtered else _EXACT
        # A resampler overshoots, and a clip that was at full scale then loses a few peaks.
        if self.filtered and abs(decibels(self.gain)) < 0.1 and np.abs(self.overlay.y).max() > 0.97:
            frames = np.sort(self._power.mean(axis=1))
            usual = frames[: len(frames) * 9 // 10 + 1].mean()
            return bool(self.share < 1e-3 and usual <= self._rounding + floor * self._signal)
        return self.power <= self._rounding + floor * self._signal

    @property
    def exceeds_rounding(self) -> bool:
        """Whether more is left than rounding and dither can explain."""
        return self.power > self._rounding + _EXACT * self._signal

    def is_only_8_bit_rounding(self) -> bool:
        """Return whether one side is the other, rounded to 8 bits."""
        if self.bits.count(8) != 1:
            return False
        fine, coarse = (self.overlay.x, self.overlay.y)[:: 1 if self.bits[1] == 8 else -1]
        error = coarse - fine * np.float32(dot(fine, coarse) / (dot(fine, fine) + TINY))
        return bool(np.abs(error).max() < 2 * step(8))

    def non_codec_cause(self) -> str:
        """Describe the residual, or return an empty string if it looks like a codec's noise.

        A codec's noise follows the signal: it is loud where the signal is loud.
        """
        overlay, residual_power = self.overlay, self._power
        x = overlay.power_x[self._part]
        cross = self._spectra * overlay.spectra_x[self._part].conj()
        total = float(residual_power.sum()) + TINY
        if self._is_clipped():
            return "clipping"
        if (power(cross.sum(axis=0)) / (x.sum(axis=0) + TINY)).sum() > 0.8 * total:
            return FILTER
        if (cross.real.sum(axis=1) ** 2 / (x.sum(axis=1) + TINY)).sum() > 0.7 * total:
            return "a level that changes over time"
        active_frames = x.mean(axis=1) > x.mean() / 100
        if self._is_partial(active_frames):
            return "a change to part of the clip"
        if self._has_echo():
            return "an echo or reverberation"
        # The quietest and the loudest third of all frames and bins.
        thirds = np.array_split(residual_power.ravel()[x.ravel().argsort()], 3)
        return "added noise" if np.median(thirds[2]) < 1.5 * np.median(thirds[0]) else ""

    def _is_partial(self, active_frames: np.ndarray) -> bool:
        """Whether many frames are untouched, once the gain is fitted to those alone."""
        x, y = (
            side[self._part][active_frames]
            for side in (self.overlay.spectra_x, self.overlay.spectra_y)
        )
        if not len(x):
            return False
        gain = np.median((y * x.conj()).real.sum(axis=1) / power(x).sum(axis=1))
        residual_power = power(y - x * gain).mean(axis=1)
        return bool(
            (residual_power <= self._rounding + self._signal * _NEARLY_EXACT / 100).mean() > 0.3
        )

    def _is_clipped(self) -> bool:
        """Return whether one side stays at a peak that the other exceeds."""
        magnitudes = np.abs(self.overlay.x) * abs(self.gain), np.abs(self.overlay.y)
        lower, higher = sorted(magnitudes, key=np.max)
        at_peak = [np.count_nonzero(side > 0.98 * side.max()) for side in (lower, higher)]
        return bool(at_peak[0] > 5 + 4 * at_peak[1] and higher.max() > 1.02 * lower.max())

    def _has_echo(self) -> bool:
        """Return whether the residual correlates with the signal on one side in time only.

        An echo follows its sound, whereas a codec's noise is spread evenly before and after it.
        """
        overlay = self.overlay
        near, far = overlay.rate // 200 + 1, min(overlay.rate // 4, len(overlay.x) // 2)
        correlation = cross_correlation(overlay.x, self._samples, len(overlay.x) + far, whitening=1)
        later, earlier = (
            dot(part, part) for part in (correlation[near:far], correlation[-far:-near])
        )
        return max(later, earlier) > (2 + overlay.rate / len(overlay.x)) * min(later, earlier)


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
        below = slice(edge // 2, int(edge * _PASSBAND))
        noise = np.median((kept * (1 - coherence))[below])
        above = kept[edge:].mean()
        lost = other[edge:].mean() < 0.5 * level * above and above > 3 * noise
        if lost and np.median(coherence[below]) > 0.8:
            return float(overlay.hertz[2 + edge])
    return None
