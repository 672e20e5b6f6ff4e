"""Applying steps to decoded audio, in 32-bit floats, as the loaders that they describe do."""

import math
import warnings
from collections.abc import Sequence
from typing import assert_never

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from manilock.errors import ManilockError
from manilock.model import steps as kinds
from manilock.model.steps import Step
from manilock.text import pluralize
from manilock.transforms import codecs
from manilock.transforms.resample import resample
from manilock.transforms.sound import Floats, Sound, StepError, check_size, with_length

# The least power that librosa tells from silence.
_TRIM_FLOOR = 1e-10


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
            if channels == 2:  # This gives the same bits as `mean`, many times faster.
                return (samples[:, :1] + samples[:, 1:]) / 2
            return samples if channels == 1 else samples.mean(axis=1, keepdims=True)
        case kinds.Channel():
            if step.index >= channels:
                raise StepError(f"the clip has {pluralize(channels, 'channel')}, counted from 0")
            return samples[:, step.index : step.index + 1]
        case kinds.Resample():
            unchanged = rate == step.rate or not frames
            return samples if unchanged else resample(step, _require_finite(samples), rate)
        case kinds.AssumeRate():
            return samples
        case kinds.Crop():
            return samples[step.start : step.start + step.length]
        case kinds.CropCenter():
            return samples[max(frames - step.length, 0) // 2 :][: step.length]
        case kinds.CropLast():
            return samples[-step.length :]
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
        case kinds.Preemphasis():
            return _preemphasize(step, samples)
        case kinds.Truncate():
            return _truncate(step, _require_finite(samples))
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


def _repeat(samples: Floats, frames: int) -> Floats:
    if not len(samples):
        raise StepError("there are no samples to repeat")
    check_size(frames * samples.shape[1])
    return np.resize(samples, (frames, samples.shape[1]))


def _trim(step: kinds.Trim, samples: Floats) -> Floats:
    """Give what `librosa.effects.trim` gives, without the seconds that importing it takes."""
    check_size(samples.size // step.hop_length * step.frame_length)
    margin = step.frame_length // 2
    with np.errstate(over="ignore", invalid="ignore"):
        squares = np.pad(np.square(_require_finite(samples).T), ((0, 0), (margin, margin)))
        frames = sliding_window_view(squares, step.frame_length, axis=1)[:, :: step.hop_length]
        decibels = 10 * np.log10(np.maximum(frames.mean(axis=2).max(axis=0), _TRIM_FLOOR))
        loud = np.flatnonzero(decibels - decibels.max() > -step.top_db) * step.hop_length
    return samples[loud[0] : loud[-1] + step.hop_length] if len(loud) else samples[:0]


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


def _truncate(step: kinds.Truncate, samples: Floats) -> Floats:
    # The bound keeps the product finite. In 32-bit floats, it rounds as it does in a user's script.
    scaled = np.clip(samples, -(2**15), 2**15) * np.float32(step.scale)
    # libsndfile rounds to 32 bits, and then drops the lower 16.
    whole = (
        np.trunc(scaled) if step.towards == "zero" else np.floor(np.rint(scaled * 2**16) / 2**16)
    )
    if step.overflow != "wrap":
        whole = np.clip(whole, -(2**15), 2**15 - 1 if step.overflow == "clip" else 2**15)
    return whole.astype(np.int32).astype(np.int16) * np.float32(2**-15)


def _preemphasize(step: kinds.Preemphasis, samples: Floats) -> Floats:
    output = samples.copy()
    with np.errstate(over="ignore", invalid="ignore"):
        output[1:] -= np.float32(step.coefficient) * samples[:-1]
        if step.first == "librosa" and len(samples) > 1:
            output[0] += 2 * samples[0] - samples[1]
    return _require_finite(output)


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
