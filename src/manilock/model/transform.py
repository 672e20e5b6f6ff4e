"""The chain of steps from a clip's samples to a model's input, and its output when pinned."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta

from manilock.model.base import Value
from manilock.model.steps import Mel, Step

MAX_STEPS = 32
_Word = Annotated[str, Meta(pattern=r"^[!-~]{1,64}$(?!\n)")]


class Probe(Value, frozen=True, kw_only=True):
    """One step's output for the test signals, which transforms/probes.py defines."""

    #: The step's position in the chain, from 1.
    step: Annotated[int, Meta(ge=1, le=MAX_STEPS)]
    tolerance: Annotated[float, Meta(ge=0, le=1e-3)]
    #: How many values came out, then four sums of them. As text, it takes one line of the lock.
    output: Annotated[str, Meta(pattern=r"^[0-9]{1,10}( -?[0-9]{1,6}\.[0-9]{7}){4}$")]

    def mismatch(self, other: "Probe") -> str | None:
        """Say how far `other` is from this output, or return None if it is within the tolerance."""
        ours, theirs = (list(map(float, probe.output.split())) for probe in (self, other))
        if ours[0] != theirs[0]:
            return f"{theirs[0]:,.0f} values in place of {ours[0]:,.0f}"
        gap = max(abs(a - b) for a, b in zip(ours, theirs, strict=True))
        return (
            f"by {gap:.1e}, where {self.tolerance:.0e} is allowed" if gap > self.tolerance else None
        )


class Transform(Value, frozen=True, kw_only=True):
    """A pin's chain of steps, with what is needed to check that it still gives the same output."""

    #: The preset that the steps came from. It is only for people to read.
    preset: _Word | None = None
    #: The steps, with every default written out. Only they enter a pin's version.
    steps: Annotated[tuple[Step, ...], Meta(min_length=1, max_length=MAX_STEPS)]
    #: One for each step that does arithmetic.
    probes: tuple[Probe, ...] = ()
    #: The versions of the libraries that made the probes.
    libraries: dict[_Word, _Word] = {}

    def __post_init__(self) -> None:
        if any(isinstance(step, Mel) for step in self.steps[:-1]):
            raise ValueError("`mel` can only be the last step")
        computing = [number for number, step in enumerate(self.steps, 1) if step.tolerance]
        if [probe.step for probe in self.probes] != computing:
            raise ValueError(f"`probes` must be those of steps {computing}")

    def __str__(self) -> str:
        chain = ", ".join(map(str, self.steps))
        return f"{self.preset} ({chain})" if self.preset else chain


def computed_by(step: Step, versions: Mapping[str, str]) -> str:
    """Name the libraries that compute a step, as in "resampy 0.4.3, numba 0.61.0"."""
    return ", ".join(f"{name} {versions.get(name, 'unknown')}" for name in step.libraries)
