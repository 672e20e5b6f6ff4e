"""A crop for training, whose start depends only on a seed, an epoch and the clip's id."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from manilock.model import steps as kinds
from manilock.model.steps import Step
from manilock.transforms.parse import format_chain

_LENGTH_STEPS = (kinds.Crop, kinds.CropCenter, kinds.CropLast, kinds.Repeat, kinds.Pad)


class RandomCrop(NamedTuple):
    """A chain in which a random crop has taken the place of the steps that set the length."""

    before: tuple[Step, ...]
    length: int
    after: tuple[Step, ...]
    seed: int
    epoch: int

    @classmethod
    def within(cls, steps: Sequence[Step], length: int, seed: int, epoch: int) -> "RandomCrop":
        """Put the crop where `steps` first set the length, or else last, but before `mel`."""
        place = next(
            (n for n, step in enumerate(steps) if isinstance(step, (*_LENGTH_STEPS, kinds.Mel))),
            len(steps),
        )
        # After one of these, the clips would no longer have the length that was asked for.
        for n, step in enumerate(steps, 1):
            if isinstance(step, kinds.Resample | kinds.Trim):
                place = max(place, n)
        before, after = (
            tuple(step for step in part if not isinstance(step, _LENGTH_STEPS))
            for part in (steps[:place], steps[place:])
        )
        fill = kinds.Pad if any(isinstance(step, kinds.Pad) for step in steps) else kinds.Repeat
        return cls(before, length, (fill(length), *after), seed, epoch)

    def remaining_steps(self, id: str, frames: int) -> tuple[Step, ...]:
        """Return the steps that follow `before`, which has left the clip with `frames`."""
        draw = int.from_bytes(hashlib.sha256(f"{self.seed}:{self.epoch}:{id}".encode()).digest())
        return kinds.Crop(self.length, draw % (max(frames - self.length, 0) + 1)), *self.after

    def __str__(self) -> str:
        parts = format_chain(self.before), f"random_crop:{self.length}", format_chain(self.after)
        return ", ".join(filter(None, parts))
