"""Clips with their classes and scores, by column."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from manilock.commands.score.eer import Floats, Ints, Mask, Ranking, eer
from manilock.model.columns import to_list
from manilock.model.labels import BONAFIDE, PARTIAL, SPOOF
from manilock.model.scores import Coverage, EerRule

#: A class is stored as its index here, and any other label as `NO_CLASS`.
CLASSES = (BONAFIDE, SPOOF, PARTIAL)
NO_CLASS = -1


class Trials:
    """Clips with their classes and scores.

    A higher score means bona fide, and NaN means no score. A partial spoof counts as a spoof.
    """

    def __init__(self, clips: pa.Table, classes: Ints, scores: Floats, predicted: Ints) -> None:
        self.clips, self.classes, self.scores, self.predicted = clips, classes, scores, predicted
        self.is_bonafide: Mask = classes == 0
        self.is_spoof: Mask = classes > 0
        self.scored: Mask = ~np.isnan(scores)
        self.unscored: Mask = ~self.scored & (classes != NO_CLASS)

    def __len__(self) -> int:
        return len(self.classes)

    def take(self, rows: Ints, *columns: str) -> "Trials":
        """Return some of the trials, with the named columns or all."""
        clips = self.clips.select(columns) if columns else self.clips
        if len(rows) != len(self) or (rows != np.arange(len(self))).any():
            indices = pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)])
            clips = clips.take(indices)
        return Trials(clips, self.classes[rows], self.scores[rows], self.predicted[rows])

    def by_class(self) -> tuple[Floats, Floats]:
        """Return the scores of the bona fide clips and of the spoofs, where they have one."""
        return self.scores[self.is_bonafide & self.scored], self.scores[self.is_spoof & self.scored]

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(*self.by_class())

    def eer(self, rule: EerRule) -> float | None:
        return eer(*self.by_class(), rule)

    def codes(self, field: str) -> tuple[list[str], Ints]:
        """Return a field's distinct values, and each clip's index among them. Null is ""."""
        return encode(self.clips[field])

    @cached_property
    def attacks(self) -> list[str]:
        """Each spoof's attack. Bona fide clips, and spoofs with no attack, have their class."""
        return to_list(self._attacks())

    def _attacks(self) -> pa.ChunkedArray:
        attacks, classes = self.clips["attack"], pa.array([*CLASSES, "unlabelled"])
        has_attack = pc.and_(pc.not_equal(attacks, "").fill_null(False), self.is_spoof)
        return pc.if_else(has_attack, attacks, classes.take(self.classes % len(classes)))

    def coverage(self) -> tuple[Coverage, ...]:
        """Count the clips of each attack, and those of them that have a score."""
        names, codes = encode(self._attacks())
        labelled = self.classes != NO_CLASS
        clips, scored = (
            np.bincount(codes[mask], minlength=len(names)).tolist()
            for mask in (labelled, labelled & self.scored)
        )
        rows = zip(names, clips, scored, strict=True)
        return tuple(Coverage(attack=name, clips=n, scored=k) for name, n, k in rows if n)


def encode(values: Sequence[str] | pa.ChunkedArray) -> tuple[list[str], Ints]:
    """Return the distinct values in order, and each value's index among them. Null is ""."""
    column = values if isinstance(values, pa.ChunkedArray) else pa.array(values, pa.string())
    if len(column) and column.null_count == len(column):
        return [""], np.zeros(len(column), np.int64)
    column = column.fill_null("")
    names = column.unique().sort()
    return names.to_pylist(), np.array(pc.index_in(column, names), np.int64)


def class_codes(labels: pa.Array | pa.ChunkedArray) -> Ints:
    """Return each label's index in `CLASSES`, or `NO_CLASS`."""
    return np.array(pc.index_in(labels, pa.array(CLASSES)).fill_null(NO_CLASS), np.int64)
