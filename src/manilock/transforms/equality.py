"""Telling whether two clips are equal once each has been transformed."""

from collections.abc import Sequence

import numpy as np

from manilock.model import steps as kinds
from manilock.model.steps import Step
from manilock.transforms.apply import apply_chain
from manilock.transforms.sound import Sound, StepError

#: The steps of A's transform, and of B's.
Chains = tuple[Sequence[Step], Sequence[Step]]

# As a share of the peak. Resampling by FFT lets a change reach back and move the last bit.
_TOLERANCE = 1e-6
# How much is compared first, and how many samples of the lower rate a resampler's filter reaches.
_START_SECONDS, _REACH = 0.01, 256
# No resampler raises the peak by this much.
_MAX_OVERSHOOT = 4


def are_equal_after(chains: Chains, a: Sound, b: Sound) -> bool:
    """Compare two clips after their transforms. One that a step cannot take equals nothing."""
    try:
        if _starts_differ(chains, a, b):
            return False
        (samples_a, rate_a), (samples_b, rate_b) = map(apply_chain, chains, (a, b))
    except StepError:
        return False
    if (rate_a, samples_a.shape) != (rate_b, samples_b.shape) or not np.isfinite(samples_a).all():
        return False
    peak = np.abs(samples_a).max(initial=0)
    return np.allclose(samples_a, samples_b, rtol=0, atol=_TOLERANCE * peak)


@np.errstate(all="ignore")
def _starts_differ(chains: Chains, a: Sound, b: Sound) -> bool:
    """Tell whether the first sound already differs, which spares most pairs the whole transform."""
    if not a.samples.size:
        return False
    seconds = int((a.samples != 0).argmax()) // a.samples.shape[1] / a.rate + _START_SECONDS
    old, new = (_start(steps, sound, seconds) for steps, sound in zip(chains, (a, b), strict=True))
    if not old or not new:
        return False
    if (old.rate, old.samples.shape[1]) != (new.rate, new.samples.shape[1]):
        return True
    difference = np.abs(old.samples[: len(new.samples)] - new.samples[: len(old.samples)])
    peak = max(a.samples.max(), -a.samples.min())
    return bool(difference.max(initial=0) > _MAX_OVERSHOOT * _TOLERANCE * peak)


def _start(steps: Sequence[Step], sound: Sound, seconds: float) -> Sound | None:
    """Return at most the first seconds of the output, or None if the rest may decide them."""
    kept, rate, frames = list[Step](), sound.rate, None
    for step in steps:
        match step:
            case kinds.Mono() | kinds.Channel():
                kept.append(step)
            case kinds.Resample() if step.method != "fft" and rate == sound.rate and not frames:
                kept.append(step)
                rate = step.rate
            case kinds.Crop(start=0) | kinds.Repeat() | kinds.Pad():
                frames = min(frames or step.length, step.length)
            case _:
                return None
    needed = round((seconds + _REACH / min(rate, sound.rate)) * sound.rate)
    start = apply_chain(kept, Sound(sound.samples[:needed], sound.rate))
    return Sound(start.samples[: int(seconds * rate)][:frames], rate)
