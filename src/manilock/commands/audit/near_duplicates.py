"""Find the clips that have different samples but are one recording.

Sketches propose pairs, and waveforms decide where they are available. `diff` calls a reverberant or
partly faked copy `altered`. Here such a copy is no duplicate: similarity is not identity.
docs/audit.md has the measurements behind the limits.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, Protocol

import numpy as np

from manilock.audio.compare.causes import TOP_LOST
from manilock.audio.compare.noise import ECHO, UNEXPLAINED
from manilock.audio.sketch.index import candidates_among
from manilock.audio.sketch.match import compare_sketches, share_only_a_part
from manilock.audio.verdict import AudioVerdict, ClipFormat
from manilock.commands.audit.crests import count_crests
from manilock.commands.audit.pool import Pool
from manilock.commands.score.eer import Ints
from manilock.model.labels import PARTIAL

# Unrelated clips have up to this many crests that align in time.
_MAX_ALIGNED_BY_CHANCE = 5
# A crest is steady if it keeps both its time and its level relative to the others.
# An echo changes the crests' levels more than a codec does.
_STEADY_IF_LOSSLESS, _STEADY_IF_LOSSY = 22, 15
# Without a codec, at least this share of the crests that two copies could have in common is steady.
_MIN_STEADY_SHARE = 0.7
# In a short or lossy file, comparing waveforms may take an echo for a codec's noise or rounding.
# So the fewer crests are steady, the higher the coherence must be.
_STEADY_COUNTS, _MIN_COHERENCE = (6, 7, 14, 15), (0.98, 0.965, 0.965, 0.92)
# It may also take a codec's noise for one of these, which would not leave so many crests steady.
_CODEC_LOOKALIKES, _STEADY_IF_LOOKALIKE = (ECHO, UNEXPLAINED), 28
_STILL_A_COPY = (TOP_LOST, "a constant offset")
_NO_COPY = {"filtered": "a filter", "clipped": "clipping", "noise": "added noise"}
# Whatever the residual is, a detector has seen a waveform if it has seen 97% of its power.
_MAX_RESIDUAL_DB = -15
# Comparing a pair's waveforms costs as much as pinning several clips.
_MIN_COMPARISONS, _CLIPS_PER_COMPARISON = 2000, 25
# Once so many comparisons in a row find no copy, less likely pairs are left to their sketches.
_MIN_FAILURES, _CLIPS_PER_FAILURE = 64, 200
_PAIRS_IN_BATCH = 500


class CompareWaveforms(Protocol):
    def __call__(
        self, pairs: Sequence[tuple[int, int]], copies_only: bool = False
    ) -> Sequence[AudioVerdict | None]:
        """Compare pairs of the pool's rows, giving None where audio is not available.

        With `copies_only`, a pair that is plainly no copy may give None too.
        """


#: Like `map`, but it may use other processes.
Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
#: A clip's format, sketch and label.
_Sketched = tuple[ClipFormat, bytes, str]


class NearDuplicate(NamedTuple):
    """Two rows of the pool that hold one recording, or one that is made from the other."""

    a: int
    b: int
    #: Whether their waveforms were compared, and not only their sketches.
    by_waveform: bool
    #: Why they are not taken for copies of each other, if they are not.
    caveat: str
    #: Whether they are so close that they would be a leak even if they are not copies.
    close: bool


class _Candidate(NamedTuple):
    """Two rows whose sketches may match."""

    rows: tuple[int, int]
    labels: frozenset[str]
    lossy: bool
    eight_bit: bool
    #: Whether a match would be a leak.
    apart: bool
    #: Whether a match would be a leak or a label conflict.
    serious: bool
    sketches_match: bool
    #: The number of steady crests.
    steady: int
    #: Their share of the crests in the stretch that the sketches have in common.
    steady_share: float
    #: Whether the sketches show that they share an excerpt, and have other sound beside it.
    in_part: bool = False

    @property
    def is_strong_match(self) -> bool:
        """Whether the sketches agree as closely as those of a copy."""
        return self.steady >= (_STEADY_IF_LOSSY if self.lossy else _STEADY_IF_LOSSLESS)

    @property
    def is_copy_by_sketch(self) -> bool:
        return self.sketches_match and self.is_strong_match

    @property
    def needs_waveforms(self) -> bool:
        """Whether the sketches leave a leak open, or a likely conflict."""
        if self.is_copy_by_sketch or self.apart:
            return not self.is_copy_by_sketch
        # Lossless files under two labels conflict only if no codec came between them.
        may_conflict = self.lossy or self.eight_bit or self.steady_share >= _MIN_STEADY_SHARE
        return self.serious and self.sketches_match and may_conflict and not self.in_part


def find_near_duplicates(
    pool: Pool, by_samples: Ints, compare_waveforms: CompareWaveforms, map_batches: Map
) -> Iterator[NearDuplicate]:
    """Yield the pairs of rows that are, or may be, one recording.

    `by_samples` gives each row the first row that has the same samples. Only those first rows are
    paired.
    """
    pairs = _candidate_pairs(pool, by_samples, map_batches)
    verdicts = _waveform_verdicts(pairs, len(pool), compare_waveforms)
    for pair in pairs:
        verdict = verdicts.get(pair.rows)
        is_related = verdict.audio == "altered" if verdict else pair.sketches_match or pair.apart
        if is_related:
            yield NearDuplicate(
                *pair.rows, bool(verdict), _caveat(pair, verdict), _are_close(pair, verdict)
            )
        elif verdict and verdict.audio == "unknown" and pair.sketches_match and pair.apart:
            yield NearDuplicate(
                *pair.rows, True, "their sketches agree, and their waveforms in part", False
            )


def _waveform_verdicts(
    pairs: Sequence[_Candidate], clips: int, compare_waveforms: CompareWaveforms
) -> dict[tuple[int, int], AudioVerdict | None]:
    """Compare every pair that needs it, and a limited number of others, the likeliest first."""
    verdicts: dict[tuple[int, int], AudioVerdict | None] = {}

    def compare(chosen: Sequence[_Candidate], copies_only: bool) -> None:
        if rows := [pair.rows for pair in chosen]:
            verdicts.update(zip(rows, compare_waveforms(rows, copies_only), strict=True))

    compare([pair for pair in pairs if pair.needs_waveforms and pair.apart], False)
    # Within one part, only a copy is a finding.
    compare([pair for pair in pairs if pair.needs_waveforms and not pair.apart], True)
    others = [pair for pair in pairs if not pair.needs_waveforms and not pair.in_part]
    others.sort(
        key=lambda pair: (not pair.is_copy_by_sketch, -pair.steady_share * pair.steady**0.25)
    )
    others = others[: max(_MIN_COMPARISONS, clips // _CLIPS_PER_COMPARISON)]
    compare([pair for pair in others if pair.is_copy_by_sketch], False)
    weak = [pair for pair in others if not pair.is_copy_by_sketch]
    size = max(_MIN_FAILURES, clips // _CLIPS_PER_FAILURE)
    while weak:
        chosen, weak = weak[:size], weak[size:]
        compare(chosen, True)
        if not any(_is_copy(pair, verdicts[pair.rows]) for pair in chosen):
            break
    return verdicts


def _is_copy(pair: _Candidate, verdict: AudioVerdict | None) -> bool:
    return bool(verdict and verdict.audio == "altered" and not _caveat(pair, verdict))


def _candidate_pairs(pool: Pool, by_samples: Ints, map_batches: Map) -> list[_Candidate]:
    distinct = (by_samples == np.arange(len(pool))) & ~pool.empty & ~pool.silent
    rows = pool.table_rows.argsort()
    candidates = np.sort(rows[candidates_among(pool.table["sketch"], distinct[rows])])
    candidates = candidates[np.lexsort(candidates.T[::-1])]
    # One clip in two renditions is for `diff` to compare.
    a, b = candidates.T
    ids, labels = pool.codes("id"), pool.codes("label")
    apart = pool.groups_apart(by_samples, a, b)
    is_relevant = (ids[a] != ids[b]) | (labels[a] != labels[b]) | apart
    candidates, apart = candidates[is_relevant], apart[is_relevant]
    rows, positions = np.unique(candidates, return_inverse=True)
    sketches = pool.take(rows, "sketch")["sketch"].combine_chunks()
    aligned, steady, spanned = count_crests(sketches, positions.reshape(-1, 2))
    likely = aligned > _MAX_ALIGNED_BY_CHANCE
    pairs = candidates[likely]
    columns = pairs, apart[likely], steady[likely], steady[likely] / spanned[likely]
    facts = list(
        zip(
            *(column.tolist() for column in columns),
            *(_read_sketches(pool, side) for side in pairs.T),
            strict=True,
        )
    )
    batches = [facts[i : i + _PAIRS_IN_BATCH] for i in range(0, len(facts), _PAIRS_IN_BATCH)]
    return list(chain.from_iterable(map_batches(_compare_batch, batches)))


def _compare_batch(batch: Sequence[tuple[Any, ...]]) -> list[_Candidate]:
    return [pair for facts in batch if (pair := _compare_pair(*facts))]


def _compare_pair(
    rows: list[int], is_leak: bool, crests: int, share: float, a: _Sketched, b: _Sketched
) -> _Candidate | None:
    """Compare two rows' sketches, and return None if they are of different recordings."""
    (format_a, sketch_a, label_a), (format_b, sketch_b, label_b) = a, b
    # A partly faked copy is no duplicate, but is worth a warning.
    verdict = compare_sketches(format_a, sketch_a, format_b, sketch_b, throughout=False)
    if verdict.audio == "replaced":
        return None
    labels = frozenset({label_a, label_b} - {""})
    pair = _Candidate(
        rows=(rows[0], rows[1]),
        labels=labels,
        lossy=format_a.lossy or format_b.lossy,
        eight_bit=8 in (format_a.bits, format_b.bits),
        apart=is_leak,
        serious=is_leak or len(labels) > 1,
        sketches_match=verdict.audio == "altered",
        steady=crests,
        steady_share=share,
    )
    is_exact = share >= _MIN_STEADY_SHARE and not (pair.lossy or pair.eight_bit)
    if pair.sketches_match and is_exact and not (is_leak or pair.is_strong_match):
        return pair._replace(in_part=share_only_a_part(format_a, sketch_a, format_b, sketch_b))
    return pair


def _read_sketches(pool: Pool, rows: Ints) -> Iterator[_Sketched]:
    columns = pool.take(rows, *ClipFormat._fields, "sketch", "label").to_pydict().values()
    return (
        (ClipFormat(*values), sketch, label or "")
        for *values, sketch, label in zip(*columns, strict=True)
    )


def _are_close(pair: _Candidate, verdict: AudioVerdict | None) -> bool:
    # Under two labels, the small difference may be just what a detector is meant to find.
    if not verdict or not verdict.sizes or len(pair.labels) > 1:
        return False
    return (verdict.sizes.residual_db or 0) <= _MAX_RESIDUAL_DB


def _caveat(pair: _Candidate, verdict: AudioVerdict | None) -> str:
    """Return why a pair is not taken for two copies of one recording, or "" if it is."""
    if len(pair.labels) > 1 and PARTIAL in pair.labels:
        return "a partial fake keeps much of its original"
    if not verdict:
        return "" if pair.is_copy_by_sketch else "their sketches agree only roughly"
    is_lookalike = verdict.note in _CODEC_LOOKALIKES and pair.steady >= _STEADY_IF_LOOKALIKE
    if verdict.note and not is_lookalike and not verdict.note.startswith(_STILL_A_COPY):
        return f"they differ by {verdict.note}"
    # A filter that only removes the top of the band does no more than resampling.
    is_low_pass = verdict.sizes and verdict.sizes.bandwidth_hz and not verdict.sizes.filter_db
    for cause in verdict.causes:
        if cause in _NO_COPY and not (cause == "filtered" and is_low_pass):
            return f"they differ by {_NO_COPY[cause]}"
    has_codec_noise = is_lookalike or "lossy" in verdict.causes
    if not pair.eight_bit and verdict.similarity < np.interp(
        pair.steady, _STEADY_COUNTS, _MIN_COHERENCE
    ):
        return "they differ by more than a usual codec"
    if has_codec_noise and not pair.lossy and len(pair.labels) > 1:
        return "a generator that keeps the waveform cannot be told from a codec"
    return ""
