"""Which clips with different samples are one recording.

Sketches propose pairs, and waveforms decide where they are at hand. `diff` calls a reverberant or
partly faked copy `altered`. Here such a copy is no duplicate: similarity is not identity.
docs/audit.md has the measurements behind the limits.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from manilock.audio.compare.residual import FILTER
from manilock.audio.compare.verdict import AudioVerdict, ClipFormat
from manilock.audio.sketch.index import candidates_among
from manilock.audio.sketch.match import compare_sketches
from manilock.commands.audit.crests import count_crests
from manilock.commands.audit.pool import Pool
from manilock.commands.diff.pair_by_audio import CompareWaveforms
from manilock.commands.score.eer import Ints
from manilock.model.labels import PARTIAL

_IN_STEP_BY_CHANCE = 5
# An echo changes the crests' levels more than a codec does.
_STEADY_IF_LOSSLESS, _STEADY_IF_LOSSY = 22, 15
# In a short or lossy file, comparing waveforms may take an echo for a codec's noise or rounding.
# So the fewer crests are steady, the higher the coherence must be.
_STEADY, _LEAST_COHERENCE = (6, 7, 14, 15), (0.98, 0.965, 0.965, 0.92)
# It may also take a codec's noise for one of these, which would not leave so many crests steady.
_MISTAKEN, _STEADY_IF_MISTAKEN = ("clipping", "an echo or reverberation"), 28
_STILL_A_COPY = ("a low-pass filter", "a constant offset")
# Whatever the rest is, a detector has met a waveform if it has met 97% of its power.
_MAX_RESIDUAL_DB = -15
# Hearing a pair costs as much as pinning several clips.
_FEWEST_HEARD, _CLIPS_FOR_A_HEARING = 2000, 25


class NearDuplicate(NamedTuple):
    """Two rows of the pool that hold one recording, or one that is made from the other."""

    a: int
    b: int
    heard: bool
    #: Why they are not taken for copies of each other, if they are not.
    doubt: str
    #: Whether they are so close that they would be a leak even if they are not copies.
    close: bool


class _Pair(NamedTuple):
    rows: tuple[int, int]
    labels: frozenset[str]
    lossy: bool
    eight_bit: bool
    #: Whether a match would be a leak; and whether it would be that or a label conflict.
    apart: bool
    grave: bool
    #: By sketch: whether they match, and how many crests keep both their place and their level.
    alike: bool
    steady: int

    @property
    def sure(self) -> bool:
        """Whether the sketches agree as closely as those of a copy."""
        return self.steady >= (_STEADY_IF_LOSSY if self.lossy else _STEADY_IF_LOSSLESS)

    @property
    def urgent(self) -> bool:
        """Whether the sketches leave a leak open, or a likely conflict."""
        return not (self.alike and self.sure) and (self.apart or (self.grave and self.alike))


def find_near_duplicates(
    pool: Pool, by_samples: Ints, listen: CompareWaveforms
) -> Iterator[NearDuplicate]:
    """`by_samples` gives each row the first that has the same samples. Only those are linked."""
    pairs = sorted(
        _pairs(pool, by_samples), key=lambda p: (not p.urgent, not p.grave, not p.alike, p.sure)
    )
    most = sum(p.urgent for p in pairs) + max(_FEWEST_HEARD, len(pool) // _CLIPS_FOR_A_HEARING)
    verdicts = iter(listen([pair.rows for pair in pairs[:most]]))
    for pair in pairs:
        heard = next(verdicts, None)
        if heard.audio == "altered" if heard else pair.alike or pair.apart:
            yield NearDuplicate(
                *pair.rows, bool(heard), _doubt(pair, heard), _are_close(pair, heard)
            )
        elif heard and heard.audio == "unknown" and pair.alike and pair.apart:
            yield NearDuplicate(
                *pair.rows, True, "their sketches agree, and their waveforms in part", False
            )


def _pairs(pool: Pool, by_samples: Ints) -> Iterator[_Pair]:
    distinct = (by_samples == np.arange(len(pool))) & ~pool.empty & ~pool.silent
    rows = pool.places.argsort()
    found = np.sort(rows[candidates_among(pool.stored["sketch"], distinct[rows])])
    found = found[np.lexsort(found.T[::-1])]
    # One clip in two renditions is for `diff` to compare.
    a, b = found.T
    ids, labels = pool.codes("id"), pool.codes("label")
    apart = pool.groups_apart(by_samples, a, b)
    wanted = (ids[a] != ids[b]) | (labels[a] != labels[b]) | apart
    found, apart = found[wanted], apart[wanted]
    rows, places = np.unique(found, return_inverse=True)
    sketches = pool.take(rows, "sketch")["sketch"].combine_chunks()
    in_step, steady = count_crests(sketches, places.reshape(-1, 2))
    likely = in_step > _IN_STEP_BY_CHANCE
    pairs = found[likely]
    for (i, j), leak, crests, (form_a, sketch_a, label_a), (form_b, sketch_b, label_b) in zip(
        pairs.tolist(),
        apart[likely].tolist(),
        steady[likely].tolist(),
        *(_facts(pool, s) for s in pairs.T),
        strict=True,
    ):
        # A partly faked copy is no duplicate, but is worth a warning.
        verdict = compare_sketches(form_a, sketch_a, form_b, sketch_b, throughout=False)
        if verdict.audio != "replaced":
            said, lossy = frozenset({label_a, label_b} - {""}), form_a.lossy or form_b.lossy
            grave = leak or len(said) > 1
            eight_bit, alike = 8 in (form_a.bits, form_b.bits), verdict.audio == "altered"
            yield _Pair((i, j), said, lossy, eight_bit, leak, grave, alike, crests)


def _facts(pool: Pool, rows: Ints) -> Iterator[tuple[ClipFormat, bytes, str]]:
    columns = pool.take(rows, *ClipFormat._fields, "sketch", "label").to_pydict().values()
    return (
        (ClipFormat(*form), sketch, label or "")
        for *form, sketch, label in zip(*columns, strict=True)
    )


def _are_close(pair: _Pair, heard: AudioVerdict | None) -> bool:
    # Under two labels, the small difference may be just what a detector is meant to find.
    if not heard or not heard.sizes or len(pair.labels) > 1:
        return False
    return heard.remark == FILTER or (heard.sizes.residual_db or 0) <= _MAX_RESIDUAL_DB


def _doubt(pair: _Pair, heard: AudioVerdict | None) -> str:
    if len(pair.labels) > 1 and PARTIAL in pair.labels:
        return "a partial fake keeps much of its original"
    if not heard:
        return "" if pair.alike and pair.sure else "their sketches agree only roughly"
    mistaken = heard.remark in _MISTAKEN and pair.steady >= _STEADY_IF_MISTAKEN
    if heard.remark and not mistaken and not heard.remark.startswith(_STILL_A_COPY):
        return f"they differ by {heard.remark}"
    coded = mistaken or "lossy" in heard.causes
    if not pair.eight_bit and heard.likeness < np.interp(pair.steady, _STEADY, _LEAST_COHERENCE):
        return "they differ by more than a usual codec"
    if coded and not pair.lossy and len(pair.labels) > 1:
        return "a generator that keeps the waveform cannot be told from a codec"
    return ""
