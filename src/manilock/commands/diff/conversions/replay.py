"""Replay chains on one clip of A, and measure how far each lands from its clip in B."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from manilock.model.steps import (
    Crop,
    CropCenter,
    CropLast,
    Pad,
    Repeat,
    Resample,
    Step,
    Trim,
    rate_after,
)
from manilock.transforms.apply import apply_step
from manilock.transforms.sound import Sound, StepError

Chain = tuple[Step, ...]
#: One step of 16-bit audio. A chain reproduces a clip if its RMS error is no greater.
STEP = 2.0**-15
#: The steps that set a length, and all those that may change it.
SIZED_STEPS = Crop, CropCenter, CropLast, Repeat, Pad
LENGTH_STEPS = Trim, *SIZED_STEPS
_MAX_CACHED_SAMPLES = 2**23
# How many times longer than comparing a sample it takes to put one through these steps.
_WORK = {Resample: 10, Trim: 3, Repeat: 1, Pad: 1}
_WORK_PER_CALL = 10_000


class Match(NamedTuple):
    """The chain that reproduces a clip, and whether it does so bit for bit."""

    chain: Chain
    exact: bool


class Replay:
    """A pair of clips. Chains that begin alike, or that cut alike, share their work."""

    def __init__(self, source: Sound, target: Sound) -> None:
        self.source, self.target = source, target
        #: How many samples have been computed or compared, as a measure of time that is repeatable.
        self.work = 0
        self._errors: dict[Chain, float] = {}
        self._outputs: dict[tuple[object, ...], Sound | None] = {}
        self._cached_samples = 0

    def forget(self) -> None:
        """Free the outputs that were kept."""
        self._outputs.clear()
        self._cached_samples = 0

    def output(self, chain: Chain) -> Sound | None:
        """Return what the chain makes of A's clip, or None if a step fails."""
        if self._cached_samples > _MAX_CACHED_SAMPLES + 4 * self.source.samples.size:
            self.forget()
        sound = self.source
        self.work += _WORK_PER_CALL
        for step in chain:
            # Every array here is the source, is kept in `_outputs`, or is a view of one of those.
            samples = sound.samples
            key = samples.ctypes.data, samples.shape, samples.strides, sound.rate, step
            if key not in self._outputs:
                self._outputs[key] = self._apply(step, sound)
            if (following := self._outputs[key]) is None:
                return None
            sound = following
        return sound

    def _apply(self, step: Step, sound: Sound) -> Sound | None:
        try:
            with np.errstate(all="ignore"):
                output = apply_step(step, sound)
        except StepError:
            return None
        if not np.may_share_memory(output.samples, sound.samples):
            self._cached_samples += output.samples.size
        self.work += sound.samples.size * _WORK.get(type(step), 0 if step.tolerance is None else 2)
        return output

    def without_idle_steps(self, chain: Chain) -> Chain:
        """Drop the crops, fills and trims that do nothing to this clip."""
        kept: Chain = ()
        for step in chain:
            if isinstance(step, LENGTH_STEPS):
                before, after = self.output(kept), self.output((*kept, step))
                if before and after and len(before.samples) == len(after.samples):
                    continue
            kept += (step,)
        return kept

    def values(self, chain: Chain, slack: int = 0) -> NDArray[np.float32] | None:
        """Return the output as one row, if it has B's format and length, to `slack` frames."""
        if (rate_after(chain) or self.source.rate) != self.target.rate:
            return None
        sound, (frames, channels) = self.output(chain), self.target.samples.shape
        if (
            not sound
            or sound.samples.shape[1] != channels
            or abs(len(sound.samples) - frames) > slack
        ):
            return None
        self.work += sound.samples.size
        return sound.samples[:frames].ravel()

    def error(self, chain: Chain) -> float:
        """Return the RMS difference from B's clip in 16-bit steps, or infinity."""
        if chain not in self._errors:
            error = math.inf
            if (values := self.values(chain)) is not None and len(values):
                with np.errstate(over="ignore", invalid="ignore"):
                    difference = np.subtract(values, self.target.samples.ravel(), dtype=np.float64)
                    error = math.sqrt(dot(difference, difference) / len(values)) / STEP
            self._errors[chain] = math.inf if math.isnan(error) else error
        return self._errors[chain]

    def reproduces(self, chain: Chain) -> bool:
        return self.error(chain) <= 1

    def first_match(self, chains: Sequence[Chain]) -> Match | None:
        """Return the first of the chains that reproduces B's clip."""
        return next((Match(c, not self.error(c)) for c in chains if self.reproduces(c)), None)

    @cached_property
    def target_energy(self) -> float:
        return dot(self.target.samples.ravel(), self.target.samples.ravel())

    @cached_property
    def unclipped(self) -> NDArray[np.bool_] | slice:
        """Selects the values of B's clip that cannot have been clipped or wrapped."""
        size = np.abs(self.target.samples.ravel())
        at_limit = (size >= 1 - 2 * STEP) & (size <= 1)
        return ~at_limit if at_limit.any() else slice(None)


def dot(x: NDArray[np.floating], y: NDArray[np.floating]) -> float:
    """Return the dot product. BLAS would start threads that compete with the other workers."""
    return float(np.einsum("i,i", x, y))
