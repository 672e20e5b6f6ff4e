"""Naming what was done to a recording, by fitting a model of each cause and replaying it.

To add a cause, add its name to `Cause` in results/diff.py, and fit its model in `CauseModels`.
Reports show a cause by its name, in the order of `Cause`.
"""

import math
from typing import Any

import numpy as np

from manilock.audio.compare import saturation
from manilock.audio.compare.align import Overlay
from manilock.audio.compare.filters import Filter, is_lost_in_y, rate_passed_through
from manilock.audio.compare.noise import CODEC_FLOOR, Noise
from manilock.audio.compare.residual import Residual, decibels, step
from manilock.audio.verdict import Causes, ClipFormat, Timing
from manilock.results.diff import Cause

TOP_LOST = "a loss of the highest frequencies"
_MIN_GAIN_DB, _MIN_GAIN_DB_IF_FILTERED, _MIN_GAIN_DB_IF_NOISY = 0.005, 0.1, 0.75
_MIN_FRAMES = 8
# The share of the band that every resampler keeps, and that a good one keeps.
_ALWAYS_KEPT, _USUALLY_KEPT = 0.82, 0.915


class CauseModels:
    """The models that account for the difference between two aligned waveforms."""

    def __init__(self, residual: Residual, a: ClipFormat, b: ClipFormat, timing: Timing) -> None:
        self._a, self._b, self._timing = a, b, timing
        self._is_plain = residual.is_small and not residual.bandwidth
        # The residual after any clipping was replayed, and the power that all the models leave.
        self._residual, self._left = residual, residual.power
        self._found: dict[Cause, dict[str, Any]] = {}
        self._filter: Filter | None = None
        self._lower_rate: int | None = None
        #: What the cause `other` is, if something is left that no model accounts for.
        self.note = ""
        #: Whether the models account for so much that the two must be one recording.
        self.is_proof = False
        #: Whether a filter accounts for all of the difference.
        self.is_exact = False
        #: Whether the noise has the size of A's rounding to 8 bits, which resampling then hid.
        self.may_be_8_bit = False
        if b.lossy:
            self._add_lossy()
        if not residual.is_small:
            self._fit_clipping()
        if not self._residual.is_small:
            self._fit_filter_and_noise(is_replayed=self._left < 0.05 * residual.power)
        if residual.bandwidth and not (self.note or self._filter or "lossy" in self._found):
            self._name_lost_band(residual.bandwidth)

    def _fit_clipping(self) -> None:
        overlay = self._residual.overlay
        has_plateau = saturation.has_plateau(overlay.y) and not saturation.has_plateau(overlay.x)
        if not has_plateau and not saturation.has_lower_peak(self._residual):
            return
        hard = saturation.hard_clipping(overlay.x, overlay.y, self._residual.gain)
        after = hard and self._after_hard_clipping(hard, has_plateau)
        if hard and hard.level and after:
            self._found["clipped"] = {"clip_level": round(hard.level, 4)}
        elif (soft := saturation.soft_clipping(overlay.x, overlay.y)) and soft.left < 0.05:
            self._found["clipped"], after = {}, self._replaying(soft)
        if after:
            self._residual, self._left = after, after.power

    def _after_hard_clipping(
        self, hard: saturation.Saturation, has_plateau: bool
    ) -> Residual | None:
        """Return what is left besides this clipping, or None if it did not happen."""
        residual, overlay = self._residual, self._residual.overlay
        if hard.left > 0.7 and not has_plateau:
            return None
        if (after := self._replaying(hard)).is_small:
            return after
        # Resampling or a filter makes the replay inexact, but only near the clipped samples.
        peaks = np.flatnonzero(np.abs(overlay.y) > 0.8 * (hard.level or 0)).tolist()
        if len(overlay.starts_without(peaks)) >= _MIN_FRAMES:
            joints = sorted([*overlay.joints, *peaks])
            rest = residual.of(Overlay(overlay.x, overlay.y, overlay.rate, joints))
            if rest.is_small and hard.left < 0.4:
                return rest
            after = rest if has_plateau else after
        # A limiter also lowers the peaks, but a gain for each frame describes it better.
        level_share = Noise.after_gain(residual).level_share
        if has_plateau and level_share < 0.4 and not after.is_small:
            return after
        if hard.left > min(0.6 * (1 - level_share), 0.5):
            return None
        soft = saturation.soft_clipping(overlay.x, overlay.y)
        return after if not soft or hard.left < 2 * soft.left else None

    def _replaying(self, curve: saturation.Saturation) -> Residual:
        overlay = self._residual.overlay
        return self._residual.of(Overlay(curve.samples, overlay.y, overlay.rate, overlay.joints))

    def _fit_filter_and_noise(self, is_replayed: bool) -> None:
        """`is_replayed` says that what is left may be only the error of an earlier model."""
        residual, is_lossy = self._residual, self._a.lossy or self._b.lossy
        fitted = Filter(residual)
        noise = Noise(residual, fitted.replayed, fitted.left)
        self.may_be_8_bit = residual.filtered and noise.is_near(
            step(8) ** 2 / 12 * residual.overlay.rate / self._a.rate
        )
        # A denoiser acts almost as a filter on a clip that is quiet throughout.
        if fitted.is_exact and (fitted.power < 0.003 * residual.power or not noise.is_suppression):
            self._filter = None if fitted.is_a_resampler() else fitted
            self.is_exact = bool(self._filter)
            is_long = len(residual.overlay.starts) >= 2 * _MIN_FRAMES
            is_close = fitted.power < (0.01 if is_long else 0.001) * residual.signal
            self.is_proof = is_close or noise.leaves_the_sound(after_filter=True)
        elif not is_lossy and residual.is_coarse_rounding(fitted.power):
            self._found["requantized"] = {}
            self._filter = fitted if fitted.stands_out_from_codec() else None
        elif noise.is_added() and not (is_lossy and fitted.power < CODEC_FLOOR):
            snr = max(residual.signal / fitted.power - 1, 1e-3)
            self._found["noise"] = {"snr_db": round(10 * math.log10(snr), 1)}
            is_filtered = fitted.stands_out_from_codec if is_lossy else fitted.stands_out_from_noise
            self._filter = fitted if is_filtered() else None
            noise = noise if self._filter else Noise.after_gain(residual)
            self.is_proof = noise.leaves_the_sound(after_filter=bool(self._filter))
        elif is_lossy or not is_replayed:
            self.note = "" if is_lossy else noise.unlike_a_codec()
            if not self.note:
                self._add_lossy()
                self._filter = fitted if fitted.stands_out_from_codec() else None
        if self._filter:
            self._left = fitted.power

    def _add_lossy(self) -> None:
        a, b = self._a, self._b
        self._found["lossy"] = {"codec": (a.codec, b.codec) if a.lossy or b.lossy else None}

    def _name_lost_band(self, bandwidth: float) -> None:
        residual, a, rate = self._residual, self._a, self._timing.rate
        # At a high bit rate a codec leaves as little as a resampler does, but it leaves noise.
        if residual.is_small and residual.exceeds_rounding:
            fitted = Filter(residual)
            if not Noise(residual, fitted.replayed, fitted.left).unlike_a_codec(at_any_level=True):
                self._add_lossy()
                return
        kept = 2 * bandwidth / min(a.rate, rate, a.rate * rate / self._b.rate)
        if rate != a.rate and kept > _ALWAYS_KEPT:
            return
        if kept > _USUALLY_KEPT:
            self.note = TOP_LOST
        else:
            self._lower_rate = rate_passed_through(residual.overlay, bandwidth)
            self._found["resampled" if self._lower_rate else "filtered"] = {}

    def causes(self) -> Causes:
        """Return all the causes: those of the models, the formats and the timing."""
        residual = self._residual
        causes = Causes(self._a, self._b, self._timing, self._slack())
        causes.sizes["residual_db"] = round(decibels(math.sqrt(self._left / residual.signal)), 1)
        causes.sizes["residual_steps"] = round(math.sqrt(self._left) / step(16), 2)
        bandwidth = residual.bandwidth if self.note in ("", TOP_LOST) else None
        # Beside a filter that lifts the treble, it is A that seems to have lost a band.
        if bandwidth and (not self._filter or is_lost_in_y(residual.overlay, bandwidth)):
            causes.sizes["bandwidth_hz"] = int(round(bandwidth, -1))
        for cause, sizes in self._found.items():
            causes.add(cause, **sizes)
        if "lossy" not in self._found and all(residual.bits) and len(set(residual.bits)) == 2:
            causes.add("requantized", bits=residual.bits)
        if self._filter:
            causes.add("filtered", filter_db=self._filter.range_db)
        # A filter may turn the strongest harmonic upside down, or weaken it.
        elif residual.gain < 0 and (
            residual.share < 0.1 or self._found.keys() & {"noise", "lossy"}
        ):
            causes.add("polarity")
        if gain_db := self._filter.passband_db if self._filter else self._gain_db():
            causes.add("gain", gain_db=gain_db)
        return causes

    def _slack(self) -> float:
        """Return the seconds by which the processing itself may have moved the sound."""
        a, b, rate = self._a, self._b, self._timing.rate
        if self._is_plain:
            return 0
        if self._lower_rate:
            return 1.5 / self._lower_rate
        is_inexact = self.note or self._filter or "filtered" in self._found
        return self._timing.slack(
            a, b, is_filtered=bool(is_inexact) or rate not in (a.rate, b.rate)
        )

    def _gain_db(self) -> float | None:
        """Return the gain, but only if it is significant whichever side holds the noise."""
        residual = self._residual
        # Whatever else was done may have changed the level too.
        if self.note and not residual.is_small:
            return None
        threshold = _MIN_GAIN_DB_IF_FILTERED if residual.filtered else _MIN_GAIN_DB
        # Rounding a quiet clip, above all towards zero, makes a gain that is not there.
        threshold += 10 * math.sqrt(residual.share)
        if not residual.is_small or "lossy" in self._found:
            threshold = _MIN_GAIN_DB_IF_NOISY
        low, high = decibels(residual.gain), decibels(residual.max_gain)
        if low > threshold or high < -threshold:
            return round(high if residual.bits[0] == 8 else low, 2)
        return None
