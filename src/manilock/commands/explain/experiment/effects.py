"""What a chain does to one clip, in the terms by which scores are predicted.

Many chains do the same to a clip: a crop leaves a short clip alone, and every normalisation is
just a gain. Describing the effect, and not the steps, lets one score speak for all of them.
"""

import math
from collections.abc import Hashable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from manilock.commands.explain.experiment.candidates import CROPS, FILLS, Chain
from manilock.commands.explain.features import USUAL_RATE
from manilock.commands.score.eer import Floats, Ints
from manilock.model import steps as kinds
from manilock.transforms.apply import apply_step
from manilock.transforms.catalogue import LENGTHS
from manilock.transforms.sound import Sound, StepError

#: The ways in which a chain changes a clip, besides its level. The last three may change it
#: little: `tail` is the end of a long clip, which most detectors never hear.
FACTORS = ("rate", "channel", "trim", "length", "other", "tail", "resampler", "bits")
SMALL_FACTORS = 3
_CACHED_SOUNDS = 64


class Effects(NamedTuple):
    """The effects of some chains on one clip, with a row for each chain."""

    #: For each of `FACTORS`, a number that is equal for chains with the same effect.
    codes: Ints
    #: The change of level in decibels. NaN if the chain cannot take the clip.
    gains: Floats

    def take(self, rows: Ints | Sequence[int]) -> "Effects":
        return Effects(self.codes[rows], self.gains[rows])


class _Summary(NamedTuple):
    frames: int
    channels: int
    rate: int
    levels: dict[str, float]
    #: The first samples, which tell apart two cuts of the same length.
    start: bytes


class EffectTable:
    """Works out and remembers the effects of a growing list of chains on one clip."""

    def __init__(self, sound: Sound) -> None:
        self._sound = sound
        self._codes: dict[Hashable, int] = {}
        self._table = np.empty((0, len(FACTORS) + 1))
        self._apply = lru_cache(_CACHED_SOUNDS)(self._apply_uncached)
        self._summary = cache(self._summary_uncached)

    def effects(self, chains: Sequence[Chain]) -> Effects:
        """Return the effects of `chains`, which must begin with those of the last call."""
        if rows := list(map(self._row, chains[len(self._table) :])):
            self._table = np.concatenate([self._table, rows])
        return Effects(self._table[:, :-1].astype(np.int64), self._table[:, -1])

    def _row(self, chain: Chain) -> tuple[float, ...]:
        try:
            keys, gain = self._trace(chain)
        except StepError:
            return *[-1] * len(FACTORS), math.nan
        return *(self._codes.setdefault(keys[name], len(self._codes)) for name in FACTORS), gain

    def _trace(self, chain: Chain) -> tuple[dict[str, tuple[Hashable, ...]], float]:
        keys: dict[str, tuple[Hashable, ...]] = dict.fromkeys(FACTORS, ())
        # The steps that matter to the later ones. Level, rounding and the resampler's kind do not.
        applied: Chain = ()
        gain, before = 0.0, self._summary(())
        for step in chain:
            match step:
                case kinds.Gain():
                    gain += step.db
                case kinds.Normalize():
                    gain = step.db - before.levels[step.level]
                case kinds.Requantize() | kinds.Truncate():
                    keys["bits"] += (step, applied, round(gain, 2))
                    if before.levels["peak"] + gain > 0:
                        keys["other"] += ("clipped", step, round(gain, 2))
                case _:
                    plain = kinds.Resample(step.rate) if isinstance(step, kinds.Resample) else step
                    after = self._summary((*applied, plain))
                    if after != before:
                        _add_key(keys, step, before, after)
                        applied, before = (*applied, plain), after
        return keys, gain

    def _apply_uncached(self, chain: Chain) -> Sound:
        return apply_step(chain[-1], self._apply(chain[:-1])) if chain else self._sound

    def _summary_uncached(self, chain: Chain) -> _Summary:
        samples, rate = self._apply(chain)
        if not samples.any():
            raise StepError("nothing but silence is left")
        flat = samples.ravel()
        peak, power = float(np.abs(flat).max()), float(flat @ flat) / len(flat)
        levels = {"peak": 20 * math.log10(peak), "rms": 10 * math.log10(power or 1e-40)}
        return _Summary(len(samples), samples.shape[1], rate, levels, samples[:8].tobytes())


def _add_key(
    keys: dict[str, tuple[Hashable, ...]], step: kinds.Step, before: _Summary, after: _Summary
) -> None:
    match step:
        case kinds.Resample():
            keys["rate"] += (step.rate,)
            keys["resampler"] += (step.method,)
        case kinds.AssumeRate():
            keys["other"] += (step,)
        case kinds.Mono() | kinds.Channel():
            keys["channel"] += (step,)
        case kinds.Trim():
            usual_length = LENGTHS[0] * after.rate // USUAL_RATE
            if after.start != before.start or after.frames < usual_length:
                keys["trim"] += (after.start, min(after.frames, usual_length))
            if after.frames > usual_length:
                keys["tail"] += (after.frames,)
        case kinds.CropCenter() | kinds.CropLast():
            keys["length"] += (step, before.rate, before.frames)
        case _:
            keys["length" if isinstance(step, CROPS | FILLS) else "other"] += (step, before.rate)
