"""Statistical models of what cannot be replayed: added noise, and a codec's noise."""

from functools import cached_property

import numpy as np
from scipy import fft

from manilock.audio.compare.align import TINY, Spectra, coarsen, cross_correlation, dot, power
from manilock.audio.compare.residual import Residual, step
from manilock.audio.sketch.compute import Mono

ECHO = "an echo or reverberation"
PARTIAL_CHANGE = "a change to part of the clip"
UNEXPLAINED = "processing that no model accounts for"
_BANDS, _TOP_HZ = 8, 4000
_EPSILON = np.float32(TINY)
#: Mu-law and its kin leave up to this much steady noise in a pause.
CODEC_FLOOR = (16 * step(16)) ** 2
_MIN_CODEC_NOISE = 10 ** (-50 / 10)
# A codec's noise has any phase, so half of it is in phase with the sound.
_IN_PHASE = (0.44, 0.63)
_MAX_ALIKE_IN_TIME, _MAX_ALIKE_IN_FREQUENCY = 0.22, 0.34
_MAX_SAMPLES, _ECHO_RATE = 2**16, 8000
# A vocoder can stay in step for one vowel, with an error that loud noise would hide.
_PROOF_SECONDS, _PROOF_CELLS = 0.15, 60


class Noise:
    """What is left of y, set against the sound that it comes with. A cell is a bin of a frame."""

    def __init__(self, residual: Residual, sound: Spectra, left: Spectra) -> None:
        self._residual = residual
        top = max(residual.overlay.bins(0, _TOP_HZ).stop - residual.part[1].start, 2)
        self._sound, self._left = power(sound[:, :top]), power(left[:, :top])
        self._cross: Spectra = left[:, :top] * sound[:, :top].conj()
        self._floor = self._left.mean(axis=0) + _EPSILON
        edges = np.linspace(0, 1, _BANDS, endpoint=False) ** 1.5 * self._sound.shape[1]
        edges = np.unique(edges.astype(int))
        widths = np.diff(edges, append=self._sound.shape[1]).astype(np.float32)
        bands = [
            np.add.reduceat(side, edges, axis=1) / widths for side in (self._sound, self._left)
        ]
        order, quarter = bands[0].argsort(axis=0), max(len(sound) // 4, 1)
        ranked = np.stack([np.take_along_axis(side, order, 0) for side in bands]) + _EPSILON
        self._band_noise = bands[1]
        # Each band's mean power, in its quietest and its loudest quarter of the frames.
        self._quiet_sound, self._quiet_noise = ranked[:, :quarter].mean(axis=1, dtype=np.float64)
        self._loud_sound, self._loud_noise = ranked[:, -quarter:].mean(axis=1, dtype=np.float64)

    @classmethod
    def after_gain(cls, residual: Residual) -> "Noise":
        """Return what is left if no filter is fitted."""
        sound = residual.overlay.spectra_x[residual.part] * np.float32(residual.gain)
        return cls(residual, sound, residual.spectra)

    def is_added(self) -> bool:
        """Return whether the noise is there whatever the sound does."""
        if _typical(self._loud_sound / self._quiet_sound) < 4 or not 1 / 3 < self._rise < 3:
            return False
        if abs(self._quiet_correlation) > 0.2:
            return False
        # Voices and music come and go, but unlike a codec's noise they fill the pauses.
        return self._is_steady or (
            self._fills_pauses and float(np.median(self._levels)) > 0.1 and not self._has_echo
        )

    @cached_property
    def _rise(self) -> float:
        """How many times stronger the noise is where the sound is loud than where it is quiet."""
        return _typical(self._loud_noise / self._quiet_noise)

    @cached_property
    def _levels(self) -> Mono:
        """Each frame's noise, relative to the mean."""
        relative = self._band_noise / (self._band_noise.mean(axis=0) + _EPSILON)
        return np.asarray(relative.mean(axis=1))

    @property
    def _is_steady(self) -> bool:
        allowed = 0.2 + len(self._levels) ** -0.5
        return bool(self._levels.std() < 0.35 and abs(np.log(self._rise)) < allowed)

    def leaves_the_sound(self, after_filter: bool) -> bool:
        """Return whether much of the sound stands above the noise, and has no more error there."""
        floor = np.pad(self._usual / np.log(2) + _EPSILON, 3, "edge")
        floor = np.convolve(floor, np.ones(7) / 7, "valid")
        error, clear = self._left / floor, self._sound > 5 * floor
        if after_filter:
            # Each cell is judged as if the filter had been fitted without it.
            error /= np.maximum(1 - self._sound / (self._sound.sum(axis=0) + _EPSILON), 0.01) ** 2
        overlay = self._residual.overlay
        seconds = np.count_nonzero(clear.sum(axis=1) > 1) * overlay.hop / overlay.rate
        is_enough = seconds >= _PROOF_SECONDS and clear.sum() >= _PROOF_CELLS
        return bool(is_enough and error[clear].mean() < (1.5 if after_filter else 1.25))

    def is_near(self, level: float) -> bool:
        """Return whether the noise has about this power in each band where the sound is loud."""
        ratios = self._loud_noise / level
        return bool(ratios.min() > 0.2 and ratios.max() < 3)

    def unlike_a_codec(self, at_any_level: bool = False) -> str:
        """Describe the noise, or return an empty string if it is such as a codec leaves.

        A codec's noise rises and falls with the sound, and is otherwise unrelated to it.
        """
        if self.level_share > 0.7:
            return "a level that changes over time"
        if self._is_partial():
            return PARTIAL_CHANGE
        if self._is_steady and self._quiet_correlation < -0.2 and self._in_phase < 0.56:
            return "noise that only A has"
        if self.is_suppression:
            return "a level that changes with time and frequency, as from a denoiser"
        if self._has_echo:
            return ECHO
        phases, clear = self._phases
        apart = self._residual.overlay.size // self._residual.overlay.hop
        fits = (
            _IN_PHASE[0] < self._in_phase < _IN_PHASE[1]
            and _alike(phases, clear, apart) < _MAX_ALIKE_IN_TIME
            and _alike(phases.T, clear.T, 4) + self._in_phase - 0.5 < _MAX_ALIKE_IN_FREQUENCY
            and (at_any_level or _typical(self._loud_noise / self._loud_sound) > _MIN_CODEC_NOISE)
            and self._rise > 1.5
            and not self._fills_pauses
            and not self._has_sample_pattern()
        )
        return "" if fits else UNEXPLAINED

    @property
    def level_share(self) -> float:
        """The share of the noise that a gain for each frame would remove."""
        explained = self._cross.real.sum(axis=1) ** 2 / (self._sound.sum(axis=1) + _EPSILON)
        return float(explained.sum() / (self._left.sum() + _EPSILON))

    @property
    def is_suppression(self) -> bool:
        """Whether the noise is mostly the quiet cells' own sound, taken away."""
        limit = np.interp(self._in_phase, (0.56, _IN_PHASE[1]), (-0.25, -0.15), left=-1)
        return bool(self._quiet_correlation < limit)

    @property
    def _fills_pauses(self) -> bool:
        return _typical(self._quiet_noise / (self._quiet_sound + CODEC_FLOOR)) > 3

    @cached_property
    def _usual(self) -> Mono:
        return np.asarray(np.median(self._left, axis=0))

    @cached_property
    def _quiet_correlation(self) -> float:
        quiet = self._sound < self._floor
        both, sound, left = (
            (values * quiet).sum(axis=0, dtype=np.float64)
            for values in (self._cross.real, self._sound, self._left)
        )
        return float((both / (np.sqrt(sound * left) + TINY)).mean())

    @cached_property
    def _phases(self) -> tuple[Spectra, np.ndarray]:
        """The noise's phase against the sound's, and the cells in which both can be measured."""
        usual = np.minimum(self._floor, self._usual)
        clear = (self._sound > 3 * usual) & (self._left > 2 * self._residual.rounding)
        return self._cross * (clear / (np.abs(self._cross) + _EPSILON)), clear

    @cached_property
    def _in_phase(self) -> float:
        phases, clear = self._phases
        return float(np.square(phases.real).sum() / (np.count_nonzero(clear) + 1))

    def _is_partial(self) -> bool:
        """Return whether many frames are untouched, once the gain is fitted to those alone."""
        residual = self._residual
        overlay, part = residual.overlay, residual.part
        x = overlay.power_x[part].mean(axis=1)
        active = x > x.mean() / 100
        if not active.any():
            return False
        gain = np.median(overlay.cross[part].real.mean(axis=1)[active] / x[active])
        left = power(overlay.spectra_y[part][active] - overlay.spectra_x[part][active] * gain)
        return bool((left.mean(axis=1) <= residual.rounding + residual.signal * 1e-7).mean() > 0.3)

    @cached_property
    def _has_echo(self) -> bool:
        """Whether the residual correlates with the signal on one side in time only.

        An echo follows its sound, whereas a codec's noise is spread evenly before and after it.
        """
        overlay = self._residual.overlay
        every = max(overlay.rate // _ECHO_RATE, 1)
        x, left = (
            coarsen(side[: every * _MAX_SAMPLES], every)
            for side in (overlay.x, self._residual.samples)
        )
        rate, length = overlay.rate // every, len(x)
        near, room, far = rate // 200 + 1, min(rate // 4, length // 2), min(rate, length // 2)
        lags = cross_correlation(x, left, length + far, whitening=1)
        sides = lags[near:far], lags[: -far - 1 : -1][near:]
        weak, strong = sorted(dot(side[: room - near], side[: room - near]) for side in sides)
        low, high = sorted(float(np.abs(side).max(initial=0)) for side in sides)
        return strong > (2 + rate / length) * weak or high > 4 * low

    def _has_sample_pattern(self) -> bool:
        """Return whether some samples were kept, or treated by their position, as no codec does."""
        overlay = self._residual.overlay
        x, y, left = (
            side[: _MAX_SAMPLES // 2] for side in (overlay.x, overlay.y, self._residual.samples)
        )
        change = (y - x)[np.abs(x) > x.std()]
        kept = np.abs(change - np.median(change)) < step(16) / 2 if len(change) else change
        if kept.sum() > 0.3 * len(change) and self._residual.power > CODEC_FLOOR:
            return True
        # An alias is the sound moved in frequency, so its product with the sound holds a tone.
        product = np.sign(np.diff(x)) * np.sign(np.diff(left))
        tones = power(fft.rfft(product, 2 * fft.next_fast_len(len(product) // 2 + 1, real=True)))
        tones = tones[len(tones) // 8 :]
        return bool(tones.max() > 300 * tones.mean())


def _typical(ratios: Mono) -> float:
    return float(np.exp(np.log(ratios).mean()))


def _alike(phases: Spectra, clear: np.ndarray, apart: int) -> float:
    """Return how well the phases agree between rows that are this far apart."""
    pairs = np.count_nonzero(clear[apart:] & clear[:-apart])
    return float((phases[apart:] * phases[:-apart].conj()).real.sum() / (pairs + 30))
