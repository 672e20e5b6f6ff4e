"""Clips that are a part of a file: their bounds as a protocol states them, and in frames."""

import math
from typing import NamedTuple

#: A segment's first frame, and the frame after its last.
Bounds = tuple[int, int]

#: How far past the end of its file a segment may reach, which is what Kaldi allows.
MAX_OVERSHOOT_SECONDS = 0.5


class Span(NamedTuple):
    """A part of a file as a protocol states it, before the file's rate is known."""

    start: float = 0
    #: None for the end of the file.
    end: float | None = None
    in_seconds: bool = True
    #: Whether `end` is a duration, and so counts from `start`.
    is_duration: bool = False

    def frames(self, rate: int) -> tuple[int, int | None]:
        """Return the nearest frames."""
        scale = rate if self.in_seconds else 1
        start = _nearest(self.start * scale)
        if self.end is None:
            return start, None
        return start, _nearest(self.end * scale) + start * self.is_duration

    def __str__(self) -> str:
        start, stop = self.frames(10**6)
        scale, unit = (10**6, "s") if self.in_seconds else (1, "samples")
        if stop is None:
            return f"{start / scale:.15g} {unit} onwards"
        return f"{start / scale:.15g}-{stop / scale:.15g} {unit}"


def _nearest(frames: float) -> int:
    """Round half up as Lhotse does, without the error of a product such as 0.57 * 100."""
    return math.floor(round(frames, 6) + 0.5)


def split_content(content: str) -> tuple[str, Bounds | None]:
    """Return the file's SHA-256 and any bounds, from a value of `Manifest.contents`."""
    sha256, _, bounds = content.partition(":")
    start, _, stop = bounds.partition("-")
    return sha256, (int(start), int(stop)) if bounds else None
