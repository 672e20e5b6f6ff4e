"""Comparing two clips by their decoded waveforms."""

from typing import NamedTuple

import numpy as np

from manilock.audio.compare import align as alignment
from manilock.audio.compare.align import Overlay, correlation, dot
from manilock.audio.compare.causes import name_causes
from manilock.audio.compare.residual import Residual, step
from manilock.audio.compare.similarity import measure_similarity
from manilock.audio.decode import DecodedAudio
from manilock.audio.sketch.compute import Mono, mix_to_mono
from manilock.audio.verdict import AudioVerdict, ClipFormat

#: Frames times channels. Comparing takes about 100 bytes of memory for each.
MAX_SAMPLES = 2**24
_MIN_FRAMES, _MIN_RATE = 256, 2_000
_MAX_AMPLITUDE = 1e6
_MAX_CHANNELS_TRIED = 8
_MIN_SHARED_ENERGY = 0.3


class Waveform(NamedTuple):
    """A clip's samples as 32-bit floats, frames by channels, and its format."""

    samples: Mono
    format: ClipFormat

    @classmethod
    def from_decoded(cls, audio: DecodedAudio) -> "Waveform":
        frames, channels = audio.samples.shape
        with np.errstate(all="ignore"):
            samples = audio.samples.astype(np.float32)
        return cls(samples, ClipFormat(audio.rate, channels, frames, audio.encoding))

    def unusable_reason(self) -> str | None:
        """Return why this clip cannot be compared, or None if it can."""
        if self.format.frames < _MIN_FRAMES:
            return "is too short to compare"
        if self.format.rate < _MIN_RATE:
            return "has too low a rate to compare"
        low, high = float(self.samples.min()), float(self.samples.max())
        if not -_MAX_AMPLITUDE < low <= high < _MAX_AMPLITUDE:
            return "holds samples that are not numbers, or far beyond full scale"
        return "is silent" if high - low < 1e-7 else None

    def bits(self) -> int | None:
        """Return the bit depth that the samples use, which may be less than their file's."""
        for bits in (8, 16, 24):
            if not self.format.bits or bits >= self.format.bits:
                break
            steps = self.samples * np.float32(2 ** (bits - 1))
            if np.array_equal(steps, np.rint(steps)):
                return bits
        return self.format.bits


def compare_waveforms(a: Waveform, b: Waveform) -> AudioVerdict:
    """Decide whether B is A altered or another recording, and name the alterations."""
    for name, waveform in (("A", a), ("B", b)):
        if reason := waveform.unusable_reason():
            return AudioVerdict("unknown", note=f"{name} {reason}")
    if not (aligned := _align(a, b)):
        return AudioVerdict("unknown", note="too little to compare")
    overlay, similarity = aligned.overlay, measure_similarity(aligned.overlay)
    if similarity.same is False:
        return AudioVerdict(
            "replaced", note=f"another waveform (coherence {similarity.coherence:.2f})"
        )
    filtered = bool(aligned.delay) or a.format.rate != b.format.rate
    residual = Residual(overlay, (a.bits(), b.bits()), (a.format.bits, b.format.bits), filtered)
    # Eight bits can bury a quiet clip in noise, but only in noise of a known size.
    if not similarity.same and not (residual.is_only_8_bit_rounding() and similarity.plain > 0.85):
        partly = f"partly alike (coherence {similarity.coherence:.2f})"
        return AudioVerdict("unknown", note=f"{partly}: edited, heavily processed or resynthesised")
    if aligned.covered < _MIN_SHARED_ENERGY:
        seconds = len(overlay.x) / overlay.rate
        return AudioVerdict("unknown", note=f"the two share only {seconds:.2f} s")

    offset_seconds = (aligned.lag + aligned.delay) / overlay.rate
    causes, note = name_causes(a.format, b.format, offset_seconds, residual)
    if a.format.channels == b.format.channels > 1 and _is_remixed(aligned):
        causes.add("channels", channels=(a.format.channels, b.format.channels))
    bias = aligned.means[1] - residual.gain * aligned.means[0]
    if residual.is_small and abs(bias) > 2 * max(map(step, (*residual.bits, 16))):
        causes.add("other")
        note = note or f"a constant offset of {bias:+.2g}"
    if not causes.names:
        causes.add("requantized")  # Nothing is left but rounding or dither.
    return causes.verdict("audio", similarity.coherence, note)


class _Alignment(NamedTuple):
    overlay: Overlay
    #: The shared part with all its channels, and the means that were removed from the overlay.
    channels: tuple[Mono, Mono]
    means: tuple[float, float]
    #: How much later B is, in whole samples and a fraction.
    lag: int
    delay: float
    #: The greater of the shares of each clip's energy that lie in the shared stretch.
    covered: float


def _align(a: Waveform, b: Waveform) -> _Alignment | None:
    rate = min(a.format.rate, b.format.rate)
    all_x, all_y = (
        alignment.resample_to(waveform.samples, waveform.format.rate, rate) for waveform in (a, b)
    )
    if min(len(all_x), len(all_y)) < _MIN_FRAMES:
        return None
    mixes = _remove_mean(_mix(all_x)), _remove_mean(_mix(all_y))
    lag = alignment.find_lag(*mixes, rate)
    all_x, all_y = alignment.common_part(all_x, all_y, lag)
    if len(all_x) < _MIN_FRAMES:
        return None
    parts = zip(alignment.common_part(*mixes, lag), mixes, strict=True)
    covered = max(dot(part, part) / (dot(full, full) + alignment.TINY) for part, full in parts)
    x, y = _mix(all_x), _mix(all_y)
    if a.format.channels > b.format.channels:
        x = _closest_channel(all_x, y)
    elif a.format.channels < b.format.channels:
        y = _closest_channel(all_y, x)

    overlay = Overlay(_remove_mean(x), _remove_mean(y), rate)
    delay, benefit = overlay.delay()
    if benefit > 0.2 and abs(delay) > 0.002:
        overlay = Overlay(overlay.x, alignment.shift_fraction(overlay.y, delay), rate)
    else:
        delay = 0.0
    means = float(x.mean()), float(y.mean())
    return _Alignment(overlay, (all_x, all_y), means, lag, delay, covered)


def _remove_mean(samples: Mono) -> Mono:
    return np.asarray(samples - samples.mean())


def _mix(samples: Mono) -> Mono:
    """Return the mean of the channels, or the first channel if they cancel each other."""
    mean, first = mix_to_mono(samples), samples[:, 0]
    return first if samples.shape[1] > 1 and dot(mean, mean) < dot(first, first) / 100 else mean


def _closest_channel(samples: Mono, other: Mono) -> Mono:
    """Return the mix or the single channel that is most like `other`, which has fewer channels."""
    choices = [_mix(samples), *samples.T[:_MAX_CHANNELS_TRIED]]
    return max(choices, key=lambda channel: abs(correlation(_remove_mean(channel), other)))


def _is_remixed(aligned: _Alignment) -> bool:
    """Whether the channels, one by one, differ far more than their mixes do."""
    x, y = aligned.channels
    if aligned.delay:
        y = np.stack([alignment.shift_fraction(channel, aligned.delay) for channel in y.T], axis=1)
    mismatch = 1 - correlation(x - x.mean(axis=0), y - y.mean(axis=0)) ** 2
    return mismatch > 10 * (1 - correlation(aligned.overlay.x, aligned.overlay.y) ** 2) + 1e-4
