"""A verdict from two waveforms."""

from typing import NamedTuple

import numpy as np

from manilock.audio.compare import align as alignment
from manilock.audio.compare.align import Overlay, correlation, dot
from manilock.audio.compare.causes import name_causes
from manilock.audio.compare.residual import Residual, step
from manilock.audio.compare.similarity import measure_similarity
from manilock.audio.compare.verdict import AudioVerdict, ClipFormat
from manilock.audio.decode import DecodedAudio
from manilock.audio.sketch.compute import Mono, mix_to_mono

#: Frames times channels. Comparing takes about 100 bytes of memory for each.
MAX_SAMPLES = 2**24
_FEWEST_FRAMES, _LOWEST_RATE = 256, 2_000
_LOUDEST = 1e6
_MAX_CHANNELS_TRIED = 8
_LEAST_SHARED = 0.3


class Waveform(NamedTuple):
    samples: Mono
    form: ClipFormat

    @classmethod
    def of(cls, audio: DecodedAudio) -> "Waveform":
        frames, channels = audio.samples.shape
        with np.errstate(all="ignore"):
            samples = audio.samples.astype(np.float32)
        return cls(samples, ClipFormat(audio.rate, channels, frames, audio.encoding))

    def fault(self) -> str | None:
        if self.form.frames < _FEWEST_FRAMES:
            return "is too short to compare"
        if self.form.rate < _LOWEST_RATE:
            return "has too low a rate to compare"
        low, high = float(self.samples.min()), float(self.samples.max())
        if not -_LOUDEST < low <= high < _LOUDEST:
            return "holds samples that are not numbers, or far beyond full scale"
        return "is silent" if high - low < 1e-7 else None

    def bits(self) -> int | None:
        """The depth that the samples use, which may be less than their file's."""
        for bits in (8, 16, 24):
            if not self.form.bits or bits >= self.form.bits:
                break
            steps = self.samples * np.float32(2 ** (bits - 1))
            if np.array_equal(steps, np.rint(steps)):
                return bits
        return self.form.bits


def compare_waveforms(a: Waveform, b: Waveform) -> AudioVerdict:
    for name, one in (("A", a), ("B", b)):
        if fault := one.fault():
            return AudioVerdict("unknown", remark=f"{name} {fault}")
    if not (aligned := _align(a, b)):
        return AudioVerdict("unknown", remark="too little to compare")
    overlay, likeness = aligned.overlay, measure_similarity(aligned.overlay)
    if likeness.same is False:
        return AudioVerdict(
            "replaced", remark=f"another waveform (coherence {likeness.coherence:.2f})"
        )
    filtered = bool(aligned.delay) or a.form.rate != b.form.rate
    residual = Residual(overlay, (a.bits(), b.bits()), (a.form.bits, b.form.bits), filtered)
    # Eight bits can bury a quiet clip in noise, but only in noise of a known size.
    if not likeness.same and not (residual.is_only_8_bit_rounding() and likeness.plain > 0.85):
        partly = f"partly alike (coherence {likeness.coherence:.2f})"
        return AudioVerdict(
            "unknown", remark=f"{partly}: edited, heavily processed or resynthesised"
        )
    if aligned.covered < _LEAST_SHARED:
        seconds = len(overlay.x) / overlay.rate
        return AudioVerdict("unknown", remark=f"the two share only {seconds:.2f} s")

    offset_seconds = (aligned.lag + aligned.delay) / overlay.rate
    causes, remark = name_causes(a.form, b.form, offset_seconds, residual)
    if a.form.channels == b.form.channels > 1 and _is_remixed(aligned):
        causes.add("channels", channels=(a.form.channels, b.form.channels))
    bias = aligned.means[1] - residual.gain * aligned.means[0]
    if residual.is_small and abs(bias) > 2 * max(map(step, (*residual.bits, 16))):
        causes.add("other")
        remark = remark or f"a constant offset of {bias:+.2g}"
    if not causes.found:
        causes.add("requantized")  # Nothing is left but rounding or dither.
    return causes.verdict("audio", likeness.coherence, remark)


class _Aligned(NamedTuple):
    overlay: Overlay
    #: The shared stretch with all its channels, and the means that the overlay is without.
    channels: tuple[Mono, Mono]
    means: tuple[float, float]
    #: How much later B is, in whole samples and a fraction.
    lag: int
    delay: float
    #: The greater of the shares of each clip's energy that lie in the shared stretch.
    covered: float


def _align(a: Waveform, b: Waveform) -> _Aligned | None:
    rate = min(a.form.rate, b.form.rate)
    all_x, all_y = (alignment.resample_to(one.samples, one.form.rate, rate) for one in (a, b))
    if min(len(all_x), len(all_y)) < _FEWEST_FRAMES:
        return None
    whole = _centred(_mix(all_x)), _centred(_mix(all_y))
    lag = alignment.find_lag(*whole, rate)
    all_x, all_y = alignment.common_part(all_x, all_y, lag)
    if len(all_x) < _FEWEST_FRAMES:
        return None
    parts = zip(alignment.common_part(*whole, lag), whole, strict=True)
    covered = max(dot(part, part) / (dot(one, one) + alignment.TINY) for part, one in parts)
    x, y = _mix(all_x), _mix(all_y)
    if a.form.channels > b.form.channels:
        x = _likest_channel(all_x, y)
    elif a.form.channels < b.form.channels:
        y = _likest_channel(all_y, x)

    overlay = Overlay(_centred(x), _centred(y), rate)
    delay, benefit = overlay.delay()
    if benefit > 0.2 and abs(delay) > 0.002:
        overlay = Overlay(overlay.x, alignment.shift_fraction(overlay.y, delay), rate)
    else:
        delay = 0.0
    means = float(x.mean()), float(y.mean())
    return _Aligned(overlay, (all_x, all_y), means, lag, delay, covered)


def _centred(samples: Mono) -> Mono:
    return np.asarray(samples - samples.mean())


def _mix(samples: Mono) -> Mono:
    """Return the mean of the channels, or the first channel if they cancel each other."""
    mean, first = mix_to_mono(samples), samples[:, 0]
    return first if samples.shape[1] > 1 and dot(mean, mean) < dot(first, first) / 100 else mean


def _likest_channel(samples: Mono, other: Mono) -> Mono:
    """Fewer channels may be a mix of the others, or just one of them."""
    choices = [_mix(samples), *samples.T[:_MAX_CHANNELS_TRIED]]
    return max(choices, key=lambda one: abs(correlation(_centred(one), other)))


def _is_remixed(aligned: _Aligned) -> bool:
    """Whether the channels, one by one, differ far more than their mixes do."""
    x, y = aligned.channels
    if aligned.delay:
        y = np.stack([alignment.shift_fraction(channel, aligned.delay) for channel in y.T], axis=1)
    apart = 1 - correlation(x - x.mean(axis=0), y - y.mean(axis=0)) ** 2
    return apart > 10 * (1 - correlation(aligned.overlay.x, aligned.overlay.y) ** 2) + 1e-4
