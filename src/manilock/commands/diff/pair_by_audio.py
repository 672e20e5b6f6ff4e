"""Pair clips by their audio, once equal bytes and samples have paired all that they can.

Sketches propose pairs. Waveforms decide where they are available, and sketches elsewhere.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from manilock.audio.sketch.index import candidates_between
from manilock.audio.sketch.match import compare_sketches
from manilock.audio.verdict import AudioVerdict, ClipFormat
from manilock.commands.diff.clips import ClipColumns
from manilock.commands.diff.pair import Pair, Pairing, RowPair, add_pairs

#: Compares these rows' waveforms. It gives None for a pair whose audio is not available.
CompareWaveforms = Callable[[Sequence[RowPair]], Sequence[AudioVerdict | None]]

_SAME_LENGTH_SECONDS = 0.0002
_MAX_WITH_SAME_LENGTH = 3


def pair_recordings(
    a: ClipColumns, b: ClipColumns, pairing: Pairing, compare_waveforms: CompareWaveforms
) -> None:
    """Decide the `unknown` pairs, and find altered clips that were also renamed or misplaced."""
    pairs = [
        pair
        for pair in pairing.undecided
        if a["samples_hash"][pair.a] and b["samples_hash"][pair.b]
    ]
    rows = [(pair.a, pair.b) for pair in pairs]
    for pair, by_waveform in zip(pairs, compare_waveforms(rows), strict=True):
        _apply_verdict(pair, by_waveform or verdict_by_sketch(a, pair.a, b, pair.b))

    if pairing.removed and pairing.added:
        renamed, taken_a, taken_b = [], set(), set()
        candidates = _candidates(a, pairing.removed, b, pairing.added)
        for (i, j), verdict in _matches(a, b, candidates, compare_waveforms):
            if i not in taken_a and j not in taken_b:
                taken_a.add(i)
                taken_b.add(j)
                renamed.append(_apply_verdict(Pair(i, j, None), verdict))
        add_pairs(pairing, renamed)
    _find_misplaced(a, b, pairing, compare_waveforms)


def verdict_by_sketch(a: ClipColumns, i: int, b: ClipColumns, j: int) -> AudioVerdict:
    """Compare two decoded clips by their manifests' rows alone."""
    return compare_sketches(_clip_format(a, i), a["sketch"][i], _clip_format(b, j), b["sketch"][j])


def _clip_format(clips: ClipColumns, row: int) -> ClipFormat:
    return ClipFormat(*[clips[column][row] for column in ClipFormat._fields])


def _apply_verdict(pair: Pair, verdict: AudioVerdict) -> Pair:
    pair.audio, pair.causes = verdict.audio, verdict.causes
    pair.sizes, pair.note = verdict.sizes, verdict.note
    return pair


def _find_misplaced(
    a: ClipColumns, b: ClipColumns, pairing: Pairing, compare_waveforms: CompareWaveforms
) -> None:
    """Mark each unmatched clip of B that is an altered copy of another clip of A."""
    unmatched = {pair.b: pair for pair in pairing.pairs if pair.audio in ("replaced", "unknown")}
    if not (rows_b := _decoded_rows(b, unmatched)):
        return
    displaced = {*pairing.removed, *(pair.a for pair in pairing.pairs if pair.audio == "misplaced")}
    displaced.update(pair.a for pair in unmatched.values())
    # Indexing all of A would cost more than the rest of a small diff. So a recording that is also
    # still under its own id is found only if its copy has the same length.
    rows_a = sorted(
        displaced.union(_rows_with_length(a, [_clip_format(b, row).seconds for row in rows_b]))
    )
    candidates = [(i, j) for i, j in _candidates(a, rows_a, b, rows_b) if unmatched[j].a != i]
    matches = _matches(a, b, candidates, compare_waveforms)
    for (i, j), verdict in sorted(matches, key=lambda match: match[0][0] not in displaced):
        pair = unmatched.pop(j, None)
        # Where A had one recording under both ids, the pair itself stays `unknown`.
        if pair and not (pair.audio == "unknown" and i not in displaced):
            _apply_verdict(pair, verdict)
            pair.audio, pair.holds = "misplaced", i


def _decoded_rows(clips: ClipColumns, rows: Iterable[int]) -> list[int]:
    return [row for row in rows if clips["samples_hash"][row]]


def _rows_with_length(clips: ClipColumns, seconds: Sequence[float]) -> list[int]:
    frames = clips["frames"].array.cast("float64", safe=False)
    lengths = pc.divide(frames, clips["rate"].array).fill_null(-1).to_numpy()
    targets = np.sort(seconds)
    before = targets.searchsorted(lengths - _SAME_LENGTH_SECONDS)
    rows = np.flatnonzero(targets.searchsorted(lengths + _SAME_LENGTH_SECONDS) > before)
    return list(rows.tolist())


def _candidates(
    a: ClipColumns, rows_a: Iterable[int], b: ClipColumns, rows_b: Iterable[int]
) -> list[RowPair]:
    decoded_a, decoded_b = _decoded_rows(a, rows_a), _decoded_rows(b, rows_b)
    sketches = [a["sketch"][row] for row in decoded_a], [b["sketch"][row] for row in decoded_b]
    by_sketch = [(decoded_a[i], decoded_b[j]) for i, j in candidates_between(*sketches)]
    return list(dict.fromkeys([*by_sketch, *_candidates_by_length(a, decoded_a, b, decoded_b)]))


def _candidates_by_length(
    a: ClipColumns, rows_a: list[int], b: ClipColumns, rows_b: list[int]
) -> Iterator[RowPair]:
    """Propose pairs that share a rare length, for clips with no sketch or a degraded one."""
    by_length = sorted((a["frames"][row] / a["rate"][row], row) for row in rows_a)
    lengths = [seconds for seconds, _ in by_length]
    for j in rows_b:
        seconds = b["frames"][j] / b["rate"][j]
        start = bisect_left(lengths, seconds - _SAME_LENGTH_SECONDS)
        end = bisect_right(lengths, seconds + _SAME_LENGTH_SECONDS)
        if end - start <= _MAX_WITH_SAME_LENGTH:
            yield from ((i, j) for _, i in by_length[start:end])


def _matches(
    a: ClipColumns,
    b: ClipColumns,
    candidates: Sequence[RowPair],
    compare_waveforms: CompareWaveforms,
) -> list[tuple[RowPair, AudioVerdict]]:
    """Return the candidates that are one recording, the likeliest first."""
    verdicts = {(i, j): verdict_by_sketch(a, i, b, j) for i, j in candidates}
    # A clip that has a match by sketch is not compared with its uncertain candidates too.
    matched = {j for (_, j), verdict in verdicts.items() if verdict.audio == "altered"}
    to_compare = [
        rows
        for rows, verdict in verdicts.items()
        if verdict.audio == ("altered" if rows[1] in matched else "unknown")
    ]
    for rows, by_waveform in zip(to_compare, compare_waveforms(to_compare), strict=True):
        verdicts[rows] = by_waveform or verdicts[rows]
    same = [(rows, verdict) for rows, verdict in verdicts.items() if verdict.audio == "altered"]
    return sorted(same, key=lambda match: (-match[1].similarity, match[0]))
