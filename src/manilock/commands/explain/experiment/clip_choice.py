"""Choosing the few clips on which loaders differ most."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from manilock.commands.explain.experiment.candidates import Chain
from manilock.commands.explain.experiment.effects import SMALL_FACTORS, EffectTable
from manilock.commands.explain.features import as_floats, categories
from manilock.commands.score.eer import Floats, Ints, Mask
from manilock.transforms.sound import Sound

MIN_CLIPS, MAX_CLIPS, _SPARE_CLIPS = 8, 12, 24
_MIN_SECONDS, _MAX_SECONDS = 0.5, 30
_MAX_CONSIDERED, _MAX_SEPARATING = 20_000, 2


class TestClip(NamedTuple):
    """A clip's audio, and the score that the other side gave it."""

    id: str
    sound: Sound
    target: float

    @property
    def seconds(self) -> float:
        return len(self.sound.samples) / self.sound.rate


def choose_clips(clips: pa.Table, target: Floats, moved: Mask) -> tuple[Ints, Ints]:
    """Return up to `MAX_CLIPS` rows that are as unlike each other as can be, and some spare.

    Crops need long clips, padding short ones, and trimming silent starts. `moved` marks the clips
    whose scores are known to differ, of which any chain must account for some.
    """
    seconds = as_floats(clips["frames"]) / as_floats(clips["rate"])
    usable = np.isfinite(target) & clips["decode_error"].is_null().to_numpy()
    usable &= as_floats(clips["peak"]) != 0
    if not usable.any():
        return np.flatnonzero(usable), np.flatnonzero(usable)
    # A score at the end of the detector's range hardly responds to anything.
    low, high = np.quantile(target[usable], [0.02, 0.98])
    margin = (high - low) / 100
    is_responsive = (target > low + margin) & (target < high - margin)
    for preferred in (~(seconds < _MIN_SECONDS) & ~(seconds > _MAX_SECONDS), is_responsive):
        narrowed = usable & preferred
        if narrowed.sum() >= 2 * MAX_CLIPS and (narrowed & moved).sum() >= min(moved.sum(), 4):
            usable = narrowed
    groups = [np.flatnonzero(usable & (moved == value)) for value in (True, False)]
    rows = np.concatenate([group[:: len(group) // _MAX_CONSIDERED + 1] for group in groups])

    chosen = clips.take(rows)
    quantities = (
        seconds[rows],
        *(as_floats(chosen[name]) for name in ("leading_silence_ms", "peak")),
    )
    ranks = np.array([np.argsort(np.argsort(v, kind="stable")) / len(rows) for v in quantities])
    ranks[0] *= 2
    kinds = np.array([moved[rows], *(categories(n, chosen[n]).codes for n in ("rate", "channels"))])
    order, nearest = [int(ranks[0].argmin())], np.full(len(rows), np.inf)
    while len(order) < min(MAX_CLIPS + _SPARE_CLIPS, len(rows)):
        last = [order[-1]]
        distances = np.abs(ranks - ranks[:, last]).sum(0) + 4 * (kinds != kinds[:, last]).sum(0)
        nearest = np.minimum(nearest, distances)
        order.append(int(nearest.argmax()))
    # Alternate clips go to the search and to the confirmation, so each gets some of every kind.
    first = sorted(order[:MAX_CLIPS], key=lambda row: (*kinds[:, row], ranks[0, row]))
    return rows[first], rows[order[MAX_CLIPS:]]


def take_separating(
    chains: Sequence[Chain], clips: Sequence[TestClip], spare: list[TestClip]
) -> list[TestClip]:
    """Take from `spare` a few clips that tell apart chains which do the same to all `clips`."""

    def classes(clip: TestClip) -> list[tuple[float, ...]]:
        codes, gains = EffectTable(clip.sound).effects(chains)
        is_changed = np.nan_to_num(gains).round(1) != 0
        return list(map(tuple, np.column_stack([codes[:, :-SMALL_FACTORS], is_changed])))

    known, others, taken = list(map(classes, clips)), list(map(classes, spare)), list[TestClip]()
    while spare and len(taken) < _MAX_SEPARATING:
        counts = [len(set(zip(*known, other, strict=True))) for other in others]
        if max(counts) == len(set(zip(*known, strict=True))):
            break
        best = int(np.argmax(counts))
        taken.append(spare.pop(best))
        known.append(others.pop(best))
    return taken
