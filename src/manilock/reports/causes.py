"""Describe in words how a clip's audio was altered. A cause with no wording goes by its name."""

from collections.abc import Sequence

from manilock.results.diff import Cause, Sizes
from manilock.text import pluralize

_CODECS = {
    "MPEG_LAYER_III": "MP3",
    "MPEG_LAYER_II": "MP2",
    "VORBIS": "Vorbis",
    "OPUS": "Opus",
    "ULAW": "mu-law",
    "ALAW": "A-law",
}
_LAYOUTS = {1: "mono", 2: "stereo"}
_MAX_DITHER_STEPS = 2


def describe_cause(cause: Cause, sizes: Sizes, note: str) -> str:
    """Describe a cause, with only those measurements that many clips may have in common."""
    if cause in ("resampled", "rate_header") and sizes.rate:
        old_rate, new_rate = (f"{rate / 1000:g}" for rate in sizes.rate)
        if cause == "rate_header":
            return f"the same samples saved as {new_rate} kHz instead of {old_rate}"
        return f"resampled from {old_rate} to {new_rate} kHz"
    if cause == "speed" and sizes.speed:
        speed = round(sizes.speed, 3)
        return f"played at {sizes.speed if speed == 1 else speed:g} times the speed"
    if cause == "requantized" and sizes.bits:
        return f"requantized from {sizes.bits[0]} to {sizes.bits[1]} bits"
    if cause == "channels" and sizes.channels:
        old, new = (_LAYOUTS.get(number, f"{number} channels") for number in sizes.channels)
        return "channels remixed" if old == new else f"{old} to {new}"
    if cause == "lossy" and sizes.codec:
        old, new = (_CODECS.get(codec, codec) for codec in sizes.codec)
        return f"lossy ({new} again)" if old == new else f"lossy ({old} to {new})"
    return {
        "resampled": "resampled down and up again",
        "lossy": "lossy (a codec's noise in a lossless file)",
        "polarity": "polarity inverted",
        "repeated": "repeated to a longer length",
        "cut": "stretches cut out",
        "noise": "noise added",
        "other": note or "other changes",
    }.get(cause, cause)


def describe_alteration(causes: Sequence[Cause], sizes: Sizes, note: str) -> str:
    """Describe one clip's causes, with all of their measurements."""
    parts = [_describe_with_size(cause, sizes, note) for cause in causes]
    if sizes.bandwidth_hz:
        parts.append(f"cut off above {sizes.bandwidth_hz / 1000:.1f} kHz")
    if sizes.evidence == "sketch":
        return f"{', '.join(parts) or 'a change too fine to name'}; judged by sketch"
    if sizes.residual_steps and sizes.residual_steps <= _MAX_DITHER_STEPS and "other" not in causes:
        size = f"{sizes.residual_steps:g} of a 16-bit step"
        parts.append(f"residual {sizes.residual_db:.0f} dB ({size}: rounding or dither)")
    elif sizes.residual_steps:
        parts.append(f"residual {sizes.residual_db:.0f} dB")
    return ", ".join(parts)


def _describe_with_size(cause: Cause, sizes: Sizes, note: str) -> str:
    if cause == "gain":
        return f"gain {sizes.gain_db:+g} dB"
    if cause in ("trimmed", "padded"):
        ends = [
            (abs(samples), end)
            for end, samples in (("start", sizes.start), ("end", sizes.end))
            if samples and (samples > 0) == (cause == "padded")
        ]
        if not ends:
            return cause
        (samples, end), *others = ends
        rest = "".join(f" and {samples:,} at the {end}" for samples, end in others)
        return f"{cause} by {pluralize(samples, 'sample')} at the {end}{rest}"
    if cause == "repeated" and sizes.repeats:
        return f"repeated to {sizes.repeats:g} times its length"
    if cause == "cut" and sizes.cuts:
        return f"{sizes.cut_samples:,} samples cut out in {pluralize(sizes.cuts, 'place')}"
    if cause == "filtered" and sizes.filter_db:
        low, high = sizes.filter_db
        return f"filtered ({'in phase only' if high - low < 0.3 else f'{low:+g} to {high:+g} dB'})"
    if cause == "clipped":
        if not sizes.clip_level:
            return "clipped softly"
        level = f"{sizes.clip_level:.2g}"
        return "clipped at full scale" if level == "1" else f"clipped at {level} of full scale"
    if cause == "noise" and sizes.snr_db is not None:
        return f"noise added at {sizes.snr_db:.0f} dB SNR"
    return describe_cause(cause, sizes, note)
