"""Applying steps to decoded audio, in 32-bit floats, as the loaders that they describe do."""

import math
import warnings
from collections.abc import Sequence
from typing import assert_never

import numpy as np

from manilock.errors import ManilockError
from manilock.model import steps as kinds
from manilock.model.steps import Step
from manilock.text import pluralize
from manilock.transforms import codecs
from manilock.transforms.sound import Floats, Sound, StepError, check_size, with_length

# A polyphase filter's length grows with the rate, which a file's header may state as it likes.
_MAX_RATE = 768_000


def apply_chain(steps: Sequence[Step], sound: Sound) -> Sound:
    """Apply the steps in order. A `StepError` names the step that failed."""
    for number, step in enumerate(steps, 1):
        try:
            sound = apply_step(step, sound)
        except StepError as error:
            raise StepError(f"step {number} ({step}) fails: {error}") from None
    return sound


def frames_needed(steps: Sequence[Step], rate: int) -> int | None:
    """Return how many of a clip's first frames decide the output, or None if all may."""
    for step in steps:
        match step:
            case kinds.Crop():
                return step.start + step.length
            case kinds.AssumeRate():
                rate = step.rate
            case kinds.Resample() if step.rate == rate:
                pass
            case kinds.Mono() | kinds.Channel():
                pass
            case _:
                break
    return None


def apply_step(step: Step, sound: Sound) -> Sound:
    """Apply one step. Raise `StepError` if it cannot take this audio."""
    try:
        samples = _transform_samples(step, *sound)
    except ImportError as error:
        raise ManilockError(
            f"The step {step} needs a library that does not load ({error}). "
            f"Install it with: pip install {step.libraries[0]}"
        ) from None
    return Sound(samples, kinds.rate_after([step]) or sound.rate)


def _transform_samples(step: Step, samples: Floats, rate: int) -> Floats:
    frames, channels = samples.shape
    match step:
        case kinds.Mono():
            return samples if channels == 1 else samples.mean(axis=1, keepdims=True)
        case kinds.Channel():
            if step.index >= channels:
                raise StepError(f"the clip has {pluralize(channels, 'channel')}, counted from 0")
            return samples[:, step.index : step.index + 1]
        case kinds.Resample():
            return samples if rate == step.rate or not frames else _resample(step, samples, rate)
        case kinds.AssumeRate():
            return samples
        case kinds.Crop():
            return samples[step.start : step.start + step.length]
        case kinds.Repeat():
            return samples if frames >= step.length else _repeat(samples, step.length)
        case kinds.Pad():
            return with_length(samples, max(frames, step.length))
        case kinds.Trim():
            return _trim(step, samples) if frames else samples
        case kinds.Gain():
            return _scale(samples, 10 ** (step.db / 20))
        case kinds.Normalize():
            return _normalize(step, samples)
        case kinds.Requantize():
            return _requantize(_require_finite(samples), step.bits)
        case kinds.Codec():
            return codecs.round_trip(step, _require_finite(samples), rate) if frames else samples
        case kinds.G711():
            return codecs.compand(step, _requantize(_require_finite(samples), 16))
        case kinds.Mel():
            return _mel(step, _require_finite(samples), rate)
        case _:
            assert_never(step)


def _resample(step: kinds.Resample, samples: Floats, rate: int) -> Floats:
    """Give what `librosa.resample` gives, without the seconds that importing it takes."""
    if rate > _MAX_RATE:
        raise StepError(f"the clip's rate of {rate:,} Hz is over {_MAX_RATE:,}")
    # Dividing first, in floating point, is how librosa computes the length.
    frames = math.ceil(len(samples) * (step.rate / rate))
    check_size(frames * samples.shape[1])
    samples = np.ascontiguousarray(_require_finite(samples))
    if step.method == "polyphase":
        from scipy.signal import resample_poly

        output = resample_poly(samples, step.rate, rate)
    elif step.method.startswith("soxr"):
        import soxr

        output = soxr.resample(samples, rate, step.rate, step.method)
    elif len(samples) * step.rate < rate:
        raise StepError("the clip is shorter than one sample at the new rate")
    else:
        import resampy  # type: ignore[import-untyped]

        columns = [resampy.resample(c, rate, step.rate, filter=step.method) for c in samples.T]
        output = np.stack(columns, axis=1)
    return with_length(output.astype(np.float32, copy=False), frames)


def _repeat(samples: Floats, frames: int) -> Floats:
    if not len(samples):
        raise StepError("there are no samples to repeat")
    check_size(frames * samples.shape[1])
    return np.resize(samples, (frames, samples.shape[1]))


def _trim(step: kinds.Trim, samples: Floats) -> Floats:
    import librosa

    check_size(samples.size // step.hop_length * step.frame_length)
    _, (start, end) = librosa.effects.trim(
        _require_finite(samples).T,
        top_db=step.top_db,
        frame_length=step.frame_length,
        hop_length=step.hop_length,
    )
    return samples[start:end]


def _normalize(step: kinds.Normalize, samples: Floats) -> Floats:
    if not _require_finite(samples).any():
        return samples
    if step.level == "peak":
        level = float(np.abs(samples).max())
    else:
        level = math.sqrt(np.square(samples, dtype=np.float64).mean())
    return _scale(samples, 10 ** (step.db / 20) / level)


def _scale(samples: Floats, factor: float) -> Floats:
    with np.errstate(over="ignore"):
        return _require_finite(np.multiply(samples, factor, dtype=np.float64).astype(np.float32))


def _requantize(samples: Floats, bits: int) -> Floats:
    top = 2.0 ** (bits - 1)
    # Adding zero turns -0.0 into 0.0, as storing an integer would.
    rounded: Floats = np.rint(np.clip(samples, -1, 1 - 1 / top) * top) / top + 0.0
    return rounded


def _mel(step: kinds.Mel, samples: Floats, rate: int) -> Floats:
    import librosa

    if len(samples) < (1 if step.center else step.n_fft):
        raise StepError(f"{pluralize(len(samples), 'sample')} cannot fill a frame; pad first")
    check_size((samples.size // step.hop_length + 1) * max(step.n_fft, step.n_mels))
    with warnings.catch_warnings():
        # It would say for each clip what `pin` and `show` say once, or that a clip is short.
        warnings.filterwarnings("ignore", "Empty filters|n_fft=", UserWarning)
        bands = librosa.feature.melspectrogram(
            y=np.ascontiguousarray(samples.T),
            sr=rate,
            n_mels=step.n_mels,
            n_fft=step.n_fft,
            hop_length=step.hop_length,
            win_length=step.win_length,
            fmin=step.fmin,
            fmax=step.fmax,
            window=step.window,
            center=step.center,
            pad_mode=step.pad_mode,
            power=step.power,
            htk=step.htk,
            norm=None if step.norm == "none" else step.norm,
        )
    if step.scale != "linear":
        bands = np.maximum(bands, step.floor)
        bands = np.log(bands) if step.scale == "log" else 20 / step.power * np.log10(bands)
    return np.moveaxis(bands, 0, -1).astype(np.float32, copy=False)


def _require_finite(samples: Floats) -> Floats:
    if not np.isfinite(samples).all():
        raise StepError("some samples are NaN or infinite")
    return samples
