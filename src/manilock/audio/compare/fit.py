"""The best way to lay B over A at a given speed, and the verdict that follows from it."""

from functools import cached_property

import numpy as np

from manilock.audio.compare import timing
from manilock.audio.compare.align import correlation, shift_fraction
from manilock.audio.compare.causes import CauseModels
from manilock.audio.compare.clip import MIN_RATE, Waveform
from manilock.audio.compare.interpolation import interpolated
from manilock.audio.compare.noise import PARTIAL_CHANGE
from manilock.audio.compare.residual import Residual, step
from manilock.audio.compare.resynthesis import is_resynthesis
from manilock.audio.compare.timing import Alignment, Clips
from manilock.audio.verdict import AudioVerdict, Causes, Timing

_DRIFT_STEPS, _SLIGHT_SPEED = 6, 0.001
_MIN_CORRELATION_IN_NOISE = 0.6
# A codec at a very low rate keeps more of the waveform than this, and a vocoder less.
_MAX_RESYNTHESIS_COHERENCE = 0.65


class Fit:
    """One way to lay B over A, and the models that account for what is left."""

    def __init__(self, a: Waveform, b: Waveform, aligned: Alignment) -> None:
        self.a, self.b, self.aligned = a, b, aligned

    @cached_property
    def residual(self) -> Residual:
        a, b, aligned = self.a, self.b, self.aligned
        declared = a.format.bits, b.format.bits
        return Residual(aligned.overlay, (a.bits(), b.bits()), declared, aligned.is_filtered)

    @cached_property
    def models(self) -> CauseModels:
        return CauseModels(self.residual, self.a.format, self.b.format, self.aligned.timing)

    @property
    def may_match(self) -> bool:
        similarity = self.aligned.similarity
        return similarity.same is not False or similarity.plain > _MIN_CORRELATION_IN_NOISE

    @cached_property
    def is_match(self) -> bool:
        """Whether the two are one recording."""
        similarity = self.aligned.similarity
        if not self.may_match or not self.aligned.shares_enough:
            return False
        # Eight bits can bury a quiet clip in noise, but only in noise of a known size.
        return bool(
            similarity.same
            or (similarity.plain > 0.85 and self.residual.is_only_8_bit_rounding())
            or self.models.is_proof
        )

    @cached_property
    def is_throughout(self) -> bool:
        """Whether the alignment holds from one end of the shared part to the other."""
        if self.residual.is_small or not self.aligned.overlay.has_unrelated_frames():
            return True
        # Noise that fills a pause is unrelated too.
        return self.is_match and self.models.is_proof

    @property
    def is_explained(self) -> bool:
        return self.is_match and self.is_throughout and not self.models.note

    @property
    def is_rounded_to_length(self) -> bool:
        """Whether B has kept A's pace, but for a resampler's rounding of its length."""
        is_resampled = self.a.format.rate != self.b.format.rate
        return is_resampled and not self.aligned.clips.is_rate_fitted

    @cached_property
    def is_resynthesis(self) -> bool:
        similarity = self.aligned.similarity
        is_unlike = similarity.coherence < _MAX_RESYNTHESIS_COHERENCE
        # In a lossy file, the codec may be what made a partly alike waveform.
        if self.a.format.lossy or self.b.format.lossy:
            is_unlike = similarity.same is False
        return is_unlike and is_resynthesis(*self.aligned.clips.mixes, self.aligned.overlay.rate)

    def verdict(self) -> AudioVerdict:
        aligned, models = self.aligned, self.models
        if aligned.is_stretched:
            return self.as_other("a change of tempo")
        rounded = self._after_8_bits() if models.may_be_8_bit else None
        models = rounded.models if rounded else models
        causes, note = models.causes(), models.note
        # Lost samples or a wobble also make so slight a drift, and then its replay explains little.
        is_slight = abs(causes.sizes.get("speed", 0) - 1) < _SLIGHT_SPEED
        if is_slight and note and self.residual.share > 0.01:
            return self.as_other(note)
        if rounded:
            causes.add("requantized", bits=self.a.format.bits and (self.a.format.bits, 8))
        channels = self.a.format.channels, self.b.format.channels
        if channels[0] == channels[1] > 1 and _is_remixed(aligned):
            causes.add("channels", channels=channels)
        residual = self.residual
        bias = aligned.means[1] - residual.gain * aligned.means[0]
        if residual.is_small and abs(bias) > 2 * max(map(step, (*residual.bits, 16))):
            note = f"a constant offset of {bias:+.2g}"
        if sum(aligned.timing.cuts) < 0:
            note = "stretches added inside the clip"
        if not (note or causes.names or residual.is_even):
            note = PARTIAL_CHANGE
        if note:
            causes.add("other")
        if not causes.names:
            causes.add("requantized")  # Nothing is left but rounding or dither.
        return causes.verdict("audio", aligned.similarity.coherence, note)

    def as_other(self, note: str) -> AudioVerdict:
        """Return an `altered` verdict with no cause but `other` and those that the formats show."""
        causes = Causes(self.a.format, self.b.format, None)
        causes.add("other")
        if self.b.format.lossy:
            causes.add("lossy", codec=(self.a.format.codec, self.b.format.codec))
        return causes.verdict("audio", self.aligned.similarity.coherence, note)

    def _after_8_bits(self) -> "Fit | None":
        """Return the fit of A rounded or truncated to 8 bits, if that leaves next to nothing."""
        for rounding in (np.rint, np.floor):
            a = self.a._replace(samples=rounding(self.a.samples / step(8)) * step(8))
            fit = shifted_fit(a, self.b, self.aligned.clips.b_rate)
            if fit and fit.residual.power < 0.1 * self.residual.power:
                fit.aligned.timing = self.aligned.timing
                return fit
        return None


def best_fit(a: Waveform, b: Waveform, rate: float) -> Fit | None:
    """Return the best way to lay B over A, if B is played at about this rate."""
    if rate < MIN_RATE or not (fit := shifted_fit(a, b, rate)):
        return None
    drifted = _without_drift(fit)
    # A filter, a cut or a wobble can pass for a drift, but another model then does better.
    if rate not in (a.format.rate, b.format.rate):
        fit = drifted
    elif drifted is not fit and not (fit.is_match and fit.models.is_exact):
        fit = drifted if drifted.is_explained or drifted.is_rounded_to_length else fit
    if fit.aligned.similarity.same is False and fit.is_resynthesis:
        return fit
    fit = _with_edits(fit)
    is_inexact = fit.aligned.clips.is_resampled and fit.may_match and not fit.residual.is_small
    return _with_interpolation(fit) if is_inexact and len(fit.aligned.pieces) == 1 else fit


def _with_edits(fit: Fit) -> Fit:
    """Undo any tiling, cuts or zeroed ends that make the two more alike."""
    if not fit.is_explained and (aligned := timing.without_zeros(fit.aligned)):
        inner = Fit(fit.a, fit.b, aligned)
        fit = inner if inner.is_explained else fit
    for aligned in timing.edited(fit.aligned, is_doubtful=not fit.is_explained):
        edited = Fit(fit.a, fit.b, aligned)
        # Where nothing else blurs the copy, a true repeat is as exact as the rest.
        if aligned.repeats_loosely and edited.residual.is_small:
            continue
        if edited.is_match and (not fit.is_match or _is_better(edited, fit)):
            fit = edited
            if fit.is_throughout:
                break
    return fit


def _is_better(edited: Fit, plain: Fit) -> bool:
    if len(edited.aligned.pieces) == 1:
        return edited.is_throughout or not plain.is_throughout
    return edited.aligned.overlay.mismatch < 0.8 * plain.aligned.overlay.mismatch


def shifted_fit(a: Waveform, b: Waveform, rate: float) -> Fit | None:
    """Lay B over A by one delay, if B is played at this rate."""
    is_fitted = Timing(rate).changes_speed(a.format, b.format)
    aligned = timing.shifted(Clips(a.samples, a.format.rate, b.samples, rate, is_fitted))
    return Fit(a, b, aligned) if aligned else None


def _without_drift(fit: Fit) -> Fit:
    """Correct the rate at which B is played, for as long as that makes the two more alike."""
    for _ in range(_DRIFT_STEPS):
        if not fit.may_match or fit.residual.is_small:
            break
        slope, benefit = fit.aligned.overlay.drift()
        if benefit < 0.02 + 0.5 / len(fit.aligned.overlay.starts) or abs(slope) > 0.01:
            break
        other = shifted_fit(fit.a, fit.b, fit.aligned.clips.b_rate * (1 + slope))
        # The mismatch allows for a filter, and the residual is the finer measure.
        if not other or (
            other.aligned.overlay.mismatch > 0.98 * fit.aligned.overlay.mismatch
            and other.residual.share > 0.7 * fit.residual.share
        ):
            break
        fit = other
    return fit


def _with_interpolation(fit: Fit) -> Fit:
    """Resample A without a proper filter instead, if that is how B was made."""
    a, b, found = fit.a, fit.b, fit.aligned.timing
    overlay, rate = fit.aligned.overlay, a.format.rate
    error = 1 - correlation(overlay.x, overlay.y) ** 2
    x, y = timing.mix(a.samples), timing.mix(b.samples[: found.period])
    replay = interpolated(x, y, rate, found, error)
    if not replay:
        return fit
    samples, found = replay
    aligned = timing.shifted(Clips(samples[:, None], found.rate, y[:, None], found.rate))
    if not aligned:
        return fit
    aligned.timing = found
    return Fit(a, b, aligned)


def _is_remixed(aligned: Alignment) -> bool:
    """Whether the channels, one by one, differ far more than their mixes do."""
    piece = max(range(len(aligned.pieces)), key=lambda index: len(aligned.channels[index][0]))
    (x, y), delay = aligned.channels[piece], aligned.delays[piece]
    if delay:
        y = np.stack([shift_fraction(channel, delay) for channel in y.T], axis=1)
    mismatch = 1 - correlation(x - x.mean(axis=0), y - y.mean(axis=0)) ** 2
    return mismatch > 10 * (1 - correlation(aligned.overlay.x, aligned.overlay.y) ** 2) + 1e-4
