"""Aligning two waveforms in time, and computing the spectra of the part that they share."""

import math
from functools import cached_property, lru_cache

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy import fft

from manilock.audio.sketch.compute import Mono, mix_to_mono

Spectra = NDArray[np.complex64]
TINY = 1e-30
_FRAME_SECONDS = 0.032
_SEARCH_RATE = 8_000


class Overlay:
    """Two aligned waveforms of equal length, and their short-time spectra."""

    def __init__(self, x: Mono, y: Mono, rate: int) -> None:
        self.x, self.y, self.rate = x, y, rate
        self.size = min(2 ** round(math.log2(rate * _FRAME_SECONDS)), len(x) // 8 * 2)
        # Frames overlap only in a short clip, which has too few to spare any.
        self.hop = self.size if len(x) > 48 * self.size else self.size // 2
        self.hertz = np.arange(self.size // 2 + 1) * (rate / self.size)
        self.spectra_x, self.spectra_y = self._spectra(x), self._spectra(y)
        self.power_x, self.power_y = power(self.spectra_x), power(self.spectra_y)
        self.cross: Spectra = self.spectra_y * self.spectra_x.conj()

    def _spectra(self, samples: Mono) -> Spectra:
        frames = np.lib.stride_tricks.sliding_window_view(samples, self.size)[:: self.hop]
        spectra: Spectra = fft.rfft(frames * _window(self.size))
        return spectra

    @cached_property
    def totals(self) -> tuple[Mono, Mono, Spectra]:
        """Each bin's power in x, power in y and cross power, over all frames."""
        return self.power_x.sum(axis=0), self.power_y.sum(axis=0), self.cross.sum(axis=0)

    def bins(self, low_hz: float, high_hz: float) -> slice:
        """Return the slice of frequency bins between two frequencies."""
        return slice(*self.hertz.searchsorted([low_hz, high_hz]).tolist())

    def delay(self) -> tuple[float, float]:
        """Return y's delay as a fraction of a sample, and the share of the residual it causes."""
        power_x, power_y, cross = (total[2:].astype(np.complex128) for total in self.totals)
        cross *= np.sign(cross.real.sum())
        phase_step, delay = 2 * np.pi * self.hertz[2:] / self.rate, 0.0
        for _ in range(3):
            shifted = cross * np.exp(1j * phase_step * delay)
            delay -= (phase_step * shifted.imag).sum() / max(
                (phase_step**2 * shifted.real).sum(), TINY
            )
            delay = min(max(delay, -1.5), 1.5)
        total_power = math.sqrt(power_x.real.sum() * power_y.real.sum())
        before, after = cross.real.sum(), (cross * np.exp(1j * phase_step * delay)).real.sum()
        return delay, (after - before) / max(total_power - before, 1e-6 * total_power, TINY)


def power(spectra: Spectra) -> Mono:
    return np.square(spectra.real) + np.square(spectra.imag)


def resample_to(samples: Mono, rate: int, new_rate: int) -> Mono:
    return samples if rate == new_rate else soxr.resample(samples, rate, new_rate, "HQ")


def common_part(x: Mono, y: Mono, lag: int) -> tuple[Mono, Mono]:
    """Return the parts of x and y that overlap, given that y is `lag` samples late."""
    x, y = x[max(-lag, 0) :], y[max(lag, 0) :]
    return x[: len(y)], y[: len(x)]


def shift_fraction(samples: Mono, delay: float) -> Mono:
    """Return the samples moved earlier by a fraction of a sample."""
    size = fft.next_fast_len(len(samples) + 256, real=True)
    phase_step = np.arange(size // 2 + 1, dtype=np.float32) * np.float32(2 * np.pi * delay / size)
    moved: Mono = fft.irfft(
        fft.rfft(samples, size) * (np.cos(phase_step) + 1j * np.sin(phase_step)), size
    )
    return moved[: len(samples)]


def correlation(x: Mono, y: Mono) -> float:
    return dot(x, y) / math.sqrt(dot(x, x) * dot(y, y) + TINY)


def dot(x: Mono, y: Mono) -> float:
    # Not BLAS, whose threads would compete with the other workers.
    return float((x * y).sum())


def find_lag(x: Mono, y: Mono, rate: int) -> int:
    """Return by how many whole samples y is later than x."""
    # Differences, since a hum or an offset correlates at any lag.
    diff_x, diff_y = np.diff(x), np.diff(y)
    if len(x) == len(y) and abs(correlation(diff_x, diff_y)) > 0.9:
        return 0
    step = max(rate // _SEARCH_RATE, 1)
    coarse_x, coarse_y = (
        mix_to_mono(samples[: len(samples) // step * step].reshape(-1, step)) for samples in (x, y)
    )
    lag = step * _best_lag(coarse_x, coarse_y)
    nearby = sorted(range(lag - step + 1, lag + step), key=lambda other: abs(other - lag))
    return max(nearby, key=lambda other: abs(dot(*common_part(x, y, other))))


def _best_lag(x: Mono, y: Mono) -> int:
    strength = np.abs(cross_correlation(x, y, len(x) + len(y), whitening=0.5))
    best = int(strength.argmax())
    return best if best < len(y) else best - len(strength)


def cross_correlation(x: Mono, y: Mono, min_size: int, whitening: float) -> Mono:
    """Return the cross-correlation at each lag, with the negative lags last.

    `whitening`, from 0 to 1, sharpens its peaks.
    """
    size = fft.next_fast_len(min_size, real=True)
    cross = fft.rfft(y, size) * fft.rfft(x, size).conj()
    cross *= (np.abs(cross) + np.float32(1e-12)) ** np.float32(-whitening)
    result: Mono = fft.irfft(cross, size)
    return result


@lru_cache(maxsize=16)
def _window(size: int) -> Mono:
    """A Hann window, scaled so that white noise of power 1 has that power in each bin."""
    window = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2
    return np.asarray(window / np.sqrt((window**2).sum()), np.float32)
