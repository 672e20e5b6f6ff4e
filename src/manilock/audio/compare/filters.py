"""Fitting and replaying a fixed linear filter."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from manilock.audio.compare.align import TINY, Overlay, Spectra, power
from manilock.audio.compare.residual import PASSBAND, Residual, decibels

_USUAL_RATES = (8_000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
# Resamplers halve the amplitude between these shares of the lower rate's highest frequency.
_RESAMPLER_EDGE = (0.915, 1.02)
# Below this share of it, they are all flat.
_RESAMPLER_FLAT = 0.5
_MIN_FRAMES = 7
# A codec has filters of its own outside this band.
_CODEC_HZ, _MIN_SPREAD_DB_IF_LOSSY = (150, 3400), 4
_FLAT_DB = 0.1

Floats = NDArray[np.float64]


class Filter:
    """The filter that best turns x into y, and what it leaves."""

    def __init__(self, residual: Residual) -> None:
        self._residual = residual
        overlay, part = residual.overlay, residual.part
        self._hertz = overlay.hertz[part[1]]
        x, y = overlay.spectra_x[part], overlay.spectra_y[part]
        self._x, self._y = (
            side[part].mean(axis=0, dtype=np.float64) + TINY
            for side in (overlay.power_x, overlay.power_y)
        )
        response = overlay.cross[part].mean(axis=0) / self._x
        self._gains: Floats = np.abs(response) + TINY
        self._frames = frames = len(x)
        #: x after the filter, and what is left of y.
        self.replayed: Spectra = x * response.astype(np.complex64)
        self.left: Spectra = y - self.replayed
        self._before = power(residual.spectra).mean(axis=0, dtype=np.float64)
        self._after = power(self.left).sum(axis=0, dtype=np.float64) / max(frames - 1, 1)
        if frames >= _MIN_FRAMES and self._after.sum() < 0.6 * self._before.sum():
            self.left = _without_delays(self.left, x, residual)
            self._after = power(self.left).sum(axis=0, dtype=np.float64) / (frames - 3)

    @property
    def power(self) -> float:
        """The power that is left."""
        return float(self._after.mean())

    @property
    def is_exact(self) -> bool:
        """Whether the filter accounts for the difference, up to rounding and its own error."""
        rounding, before = self._residual.rounding, self._before.mean()
        allowed = rounding + 1e-5 * self._y + 0.01 * np.minimum(self._before, self._y)
        passed = self._y > 3 * rounding
        return bool(
            self._frames >= _MIN_FRAMES
            and self.power < min(rounding + 0.1 * before, 0.7 * before)
            and before > 0.3 * self._residual.power
            and (self._after <= allowed)[passed].sum() > 0.6 * passed.sum()
        )

    @cached_property
    def _measured(self) -> NDArray[np.bool_]:
        """The bins whose gain is known to about 0.3 dB."""
        return np.asarray(self._after < 0.002 * self._frames * self._gains**2 * self._x)

    def is_a_resampler(self) -> bool:
        """Return whether the filter does no more than that of a resampler, which was used."""
        low = self._flat_if_resampled()
        removed = (self._before - self._after)[low].sum()
        return self._residual.filtered and bool(removed < 3e-4 * self._y[low].sum())

    def _flat_if_resampled(self) -> NDArray[np.bool_]:
        residual = self._residual
        top = residual.bandwidth or residual.overlay.rate / 2
        return np.asarray(self._hertz < (_RESAMPLER_FLAT * top if residual.filtered else top))

    def stands_out_from_noise(self) -> bool:
        """Return whether the gains differ by more than added noise would make them seem to."""
        low = self._flat_if_resampled()
        gains, x = self._gains[low], self._x[low]
        if not len(x):
            return False
        explained = (gains - np.average(gains, weights=x)) ** 2 * x
        is_significant = (explained / (self._after[low] + TINY)).mean() * self._frames > 3
        is_large = explained.sum() > 3e-4 * self._y[low].sum()
        return bool((is_significant and is_large) or self._after.sum() < 0.3 * self._before.sum())

    def stands_out_from_codec(self) -> bool:
        """Return whether the gains differ by more than a codec would make them."""
        inside = (self._hertz >= _CODEC_HZ[0]) & (self._hertz <= _CODEC_HZ[1])
        x, y, gains = self._x[inside], self._y[inside], self._gains[inside]
        if len(x) < 6:
            return False
        if self._after[inside].sum() < 0.01 * self._before[inside].sum():
            return True
        edges = np.arange(0, len(x) - 1, 3)
        x, y, kept = (np.add.reduceat(values, edges) for values in (x, y, gains**2 * x))
        # A codec drops weak bands and fills others with noise, so only the rest count.
        trusted = (kept > 0.9 * y) & (x > x.max() / 1e4)
        levels = 10 * np.log10(y / x)[trusted]
        return bool(len(levels) > 2 and np.ptp(levels) > _MIN_SPREAD_DB_IF_LOSSY)

    @property
    def range_db(self) -> tuple[float, float] | None:
        """The least and the greatest gain that was measured."""
        gains = self._gains[self._measured]
        if not len(gains):
            return None
        return round(decibels(gains.min()), 1) + 0.0, round(decibels(gains.max()), 1) + 0.0

    @property
    def passband_db(self) -> float | None:
        """The gain of a wide, flat passband, which a change of level must have made."""
        levels = 20 * np.log10(self._gains[self._measured])
        if len(levels) < 16:
            return None
        top = np.quantile(levels, 0.8)
        is_flat = (np.abs(levels - top) < _FLAT_DB).mean() > 0.5 and levels.max() < top + 1
        # A shelf that boosts most of the band is as flat, but passes the rest unchanged.
        is_shelf = top > 0 and levels.min() > -3
        return round(float(top), 1) if is_flat and abs(top) > 0.75 and not is_shelf else None


def _without_delays(left: Spectra, x: Spectra, residual: Residual) -> Spectra:
    """Remove what one gain for each bin misses, because a filter moves sound within the frame.

    A short delay of the window is a sum of the window and its first two derivatives.
    """
    overlay = residual.overlay
    angle = (np.arange(overlay.size, dtype=np.float32) + 0.5) * np.float32(2 * np.pi / overlay.size)
    basis = [x]
    for window in (np.sin(angle), np.cos(angle)):
        term = overlay.spectra(overlay.x, window)[residual.part]
        for other in basis:
            term = _without(term, other)
        basis.append(term)
        left = _without(left, term)
    return left


def _without(spectra: Spectra, other: Spectra) -> Spectra:
    share = (spectra * other.conj()).sum(axis=0) / (power(other).sum(axis=0) + np.float32(TINY))
    return np.asarray(spectra - other * share)


def is_lost_in_y(overlay: Overlay, bandwidth: float) -> bool:
    """Return whether y is the side that has less above this frequency, for what it has below."""
    x, y, _ = (np.abs(total).astype(np.float64) + TINY for total in overlay.totals)
    above, below = overlay.hertz >= bandwidth, overlay.bins(bandwidth / 2, PASSBAND * bandwidth)
    return bool(y[above].sum() / x[above].sum() < 0.5 * y[below].sum() / x[below].sum())


def rate_passed_through(overlay: Overlay, bandwidth: float) -> int | None:
    """Return the lower rate that explains a lost band, or None if a low-pass filter does."""
    x, y, cross = (np.abs(total).astype(np.float64) + TINY for total in overlay.totals)
    for rate in _USUAL_RATES:
        if _RESAMPLER_EDGE[0] < 2 * bandwidth / rate < _RESAMPLER_EDGE[1] and rate < overlay.rate:
            above, below = overlay.bins(0.5 * rate, rate), overlay.bins(0, 0.4 * rate)
            wide = max(x, y, key=lambda side: side[above].sum() / side[below].sum())
            gains = cross / wide / (cross[below].sum() / wide[below].sum())
            # A filter that was set to this frequency lets half the amplitude through just there.
            return rate if np.interp(rate / 2 + 15, overlay.hertz, gains) < 0.34 else None
    return None
