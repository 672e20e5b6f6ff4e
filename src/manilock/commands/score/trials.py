"""Clips with their classes and scores, by column."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from manilock.commands.score.eer import Floats, Ints, Mask, eer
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
        indices = pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)])
        clips = (self.clips.select(columns) if columns else self.clips).take(indices)
        return Trials(clips, self.classes[rows], self.scores[rows], self.predicted[rows])

    def by_class(self) -> tuple[Floats, Floats]:
        """Return the scores of the bona fide clips and of the spoofs, where they have one."""
        return self.scores[self.is_bonafide & self.scored], self.scores[self.is_spoof & self.scored]

    def eer(self, rule: EerRule) -> float | None:
        return eer(*self.by_class(), rule)

    def codes(self, field: str) -> tuple[list[str], Ints]:
        """Return a field's distinct values, and each clip's index among them. Null is ""."""
        return encode([value or "" for value in self.clips[field].to_pylist()])

    @cached_property
    def attacks(self) -> list[str]:
        """Each spoof's attack. Bona fide clips, and spoofs with no attack, have their class."""
        pairs = zip(self.clips["attack"].to_pylist(), self.classes.tolist(), strict=True)
        names = (*CLASSES, "unlabelled")
        return [attack if attack and code > 0 else names[code] for attack, code in pairs]

    def coverage(self) -> tuple[Coverage, ...]:
        """Count the clips of each attack, and those of them that have a score."""
        names, codes = encode(self.attacks)
        labelled = self.classes != NO_CLASS
        clips, scored = (
            np.bincount(codes[mask], minlength=len(names)).tolist()
            for mask in (labelled, labelled & self.scored)
        )
        rows = zip(names, clips, scored, strict=True)
        return tuple(Coverage(attack=name, clips=n, scored=k) for name, n, k in rows if n)


def encode(values: list[str]) -> tuple[list[str], Ints]:
    """Return the distinct values in order, and each value's index among them."""
    names = sorted(set(values))
    index = {name: code for code, name in enumerate(names)}
    return names, np.fromiter(map(index.__getitem__, values), np.int64, len(values))


def class_codes(labels: list[str | None]) -> Ints:
    """Return each label's index in `CLASSES`, or `NO_CLASS`."""
    codes = {label: CLASSES.index(label) if label in CLASSES else NO_CLASS for label in set(labels)}
    return np.fromiter(map(codes.__getitem__, labels), np.int64, len(labels))
