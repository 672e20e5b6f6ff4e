"""Every score behind the plots of a gap, before they are reduced for a report."""

import msgspec
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Curve(msgspec.Struct, frozen=True):
    """A DET curve: both error rates at every threshold, as shares of 1."""

    bonafide_rejected: Floats
    spoof_accepted: Floats


class GapPlots(msgspec.Struct, frozen=True, kw_only=True):
    """A curve for each score file, and with two files an entry for each clip that both scored."""

    curves: tuple[Curve, ...]
    ids: list[str] = []
    #: As written, so perhaps infinite.
    scores_a: Floats = msgspec.field(default_factory=lambda: np.empty(0))
    scores_b: Floats = msgspec.field(default_factory=lambda: np.empty(0))
    labels: list[str] = []
    attacks: list[str] = []
    #: What became of each clip's audio; see `AudioChange` in results/diff.py.
    audio: list[str] = []
