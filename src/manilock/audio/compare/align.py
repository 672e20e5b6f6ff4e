"""Aligning two waveforms in time, and computing the spectra of the part that they share."""

import math
from collections.abc import Sequence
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
#: A frame of y that has this likeness may well come from x.
RELATED = 0.7
_DRIFT_HZ = (100, 1500)
# Even after a codec, no more than this share of a copy's power is in frames that are less close.
_MIN_IN_STEP, _CLOSE, _MAX_UNLIKE = 16, 0.85, 0.2


class Overlay:
    """Two aligned waveforms of equal length, and their short-time spectra."""

    def __init__(self, x: Mono, y: Mono, rate: int, joints: Sequence[int] = ()) -> None:
        """`joints` are the positions where pieces were put together. No frame spans one."""
        self.x, self.y, self.rate, self.joints = x, y, rate, joints
        self.size = min(2 ** round(math.log2(rate * _FRAME_SECONDS)), len(x) // 8 * 2)
        # Frames overlap only in a short clip, which has too few to spare any.
        self.hop = self.size if len(x) > 48 * self.size else self.size // 2
        self.hertz = np.arange(self.size // 2 + 1) * (rate / self.size)
        self.starts = np.arange(0, len(x) - self.size + 1, self.hop)
        if joints:
            self.starts = self.starts_without(joints)
        self.spectra_x, self.spectra_y = self.spectra(x), self.spectra(y)
        self.power_x, self.power_y = power(self.spectra_x), power(self.spectra_y)
        self.cross: Spectra = self.spectra_y * self.spectra_x.conj()

    def starts_without(self, positions: Sequence[int]) -> NDArray[np.intp]:
        """Return the starts of the frames that span none of these sorted positions."""
        first, last = (np.searchsorted(positions, self.starts + n) for n in (1, self.size))
        return np.asarray(self.starts[first == last])

    def frames(self, samples: Mono) -> Mono:
        """Return a row for each frame of a waveform that is aligned with these two."""
        every = np.lib.stride_tricks.sliding_window_view(samples, self.size)
        return every[self.starts] if self.joints else every[:: self.hop]

    def spectra(self, samples: Mono, window: Mono | None = None) -> Spectra:
        """Return each frame's spectrum, by default under a Hann window."""
        spectra: Spectra = fft.rfft(
            self.frames(samples) * (_window(self.size) if window is None else window)
        )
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

    @cached_property
    def unfiltered_cross(self) -> Spectra:
        """The cross power, without the phase that a fixed filter gives to each bin."""
        total = self.totals[2]
        return np.asarray(self.cross * (total.conj() / (np.abs(total) + np.float32(TINY))))

    def drift(self) -> tuple[float, float]:
        """Return the samples that y falls behind per sample, and their share of the residual."""
        bins = self.bins(*_DRIFT_HZ)
        cross = self.unfiltered_cross[:, bins]
        phase_step = (2 * np.pi / self.rate * self.hertz[bins]).astype(np.float32)
        pull = -(cross.imag * phase_step).sum(axis=1).astype(np.float64)
        weight = (np.abs(cross) * phase_step**2).sum(axis=1).astype(np.float64) + TINY
        time = self.starts - (self.starts * weight).sum() / weight.sum()
        slope = (pull * time).sum() / ((weight * time**2).sum() + TINY)
        left = 2 * self.mismatch * np.abs(self.totals[2][bins]).sum(dtype=np.float64)
        return float(slope), float(slope * (pull * time).sum() / (left + TINY))

    @cached_property
    def mismatch(self) -> float:
        """One minus the correlation in the low band, where each bin may have a phase of its own."""
        x, y, both = (
            np.abs(total[self.bins(*_DRIFT_HZ)]).astype(np.float64) for total in self.totals
        )
        return float(max(1 - both.sum() / (np.sqrt(x * y).sum() + TINY), 1e-6))

    @cached_property
    def likeness(self) -> Mono:
        """Each frame's correlation, with the magnitude and the phase of a fixed filter undone."""
        x, y = (np.sqrt(total + np.float32(TINY)) for total in self.totals[:2])
        weight = 1 / (x * y + (x * y).max() / 100)
        both = (self.unfiltered_cross.real * weight).sum(axis=1)
        old, new = (self.power_x * (weight * y / x), self.power_y * (weight * x / y))
        return np.asarray(both / (np.sqrt(old.sum(axis=1)) * np.sqrt(new.sum(axis=1)) + TINY))

    def has_unrelated_frames(self) -> bool:
        """Return whether y has sound in a stretch where it does not resemble x."""
        x, y = self.power_x.sum(axis=1), self.power_y.sum(axis=1)
        alike = self.unfiltered_cross.real.sum(axis=1) > 0.5 * np.sqrt(x) * np.sqrt(y)
        unrelated = ~alike & (y > y.max() / 1000)
        return bool((unrelated[1:] & unrelated[:-1]).any())

    @cached_property
    def is_interrupted(self) -> bool:
        """Whether much of a long stretch that is in step is unlike x, which no cut explains."""
        related, loudness = np.flatnonzero(self.likeness > RELATED), self.power_y.sum(axis=1)
        if len(related) < max(_MIN_IN_STEP, len(loudness) // 4):
            return False
        # A few frames on either side of the stretch may be alike by chance.
        inner = slice(related[len(related) // 5], related[-len(related) // 5])
        unlike = loudness[inner][self.likeness[inner] < _CLOSE]
        return bool(unlike.sum() > _MAX_UNLIKE * loudness[inner].sum())

    def filter_like_y(self, samples: Mono) -> Mono | None:
        """Apply the filter that turns x into y where they agree. Return None if they never do."""
        agree = self.likeness > RELATED
        if agree.sum() < 4:
            return None
        x = self.power_x[agree].sum(axis=0)
        taps = fft.fftshift(fft.irfft(self.cross[agree].sum(axis=0) / (x + x.max() / 1e6)))
        size = fft.next_fast_len(len(samples) + self.size, real=True)
        filtered: Mono = fft.irfft(fft.rfft(samples, size) * fft.rfft(taps, size), size)
        return filtered[self.size // 2 :][: len(samples)]


def power(spectra: Spectra) -> Mono:
    squares = np.square(np.ascontiguousarray(spectra).view(spectra.real.dtype))
    return np.asarray(squares[..., ::2] + squares[..., 1::2])


def resample_to(samples: Mono, rate: float, new_rate: float) -> Mono:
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


def remove_mean(samples: Mono) -> Mono:
    return np.asarray(samples - samples.mean())


def running_energy(samples: Mono) -> NDArray[np.float64]:
    """Return the energy before each sample, and then that of all."""
    return np.concatenate([[0], np.square(samples).cumsum(dtype=np.float64)])


def coarsen(samples: Mono, step: int) -> Mono:
    """Return the mean of each `step` samples, which is a cheap way to a lower rate."""
    return mix_to_mono(samples[: len(samples) // step * step].reshape(-1, step))


def find_lag(x: Mono, y: Mono, rate: int, slack: int = 0) -> int:
    """Return by how many whole samples y is later than x.

    Lengths that differ by at most `slack` samples are taken as a sign that nothing has moved.
    """
    # Differences, since a hum or an offset correlates at any lag.
    if (
        abs(len(x) - len(y)) <= slack
        and abs(correlation(*map(np.diff, common_part(x, y, 0)))) > 0.9
    ):
        return 0
    step = max(rate // _SEARCH_RATE, 1)
    lag = step * _best_lag(coarsen(x, step), coarsen(y, step))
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
