"""Pairing clips by how they sound, once bytes and samples have paired all that they can.

Sketches propose pairs. Waveforms decide where they are at hand, and sketches elsewhere.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from manilock.audio.compare.verdict import AudioVerdict, ClipFormat
from manilock.audio.sketch.index import candidates_between
from manilock.audio.sketch.match import compare_sketches
from manilock.commands.diff.clips import ClipColumns
from manilock.commands.diff.pair import Pair, Pairing, add_pairs

#: A row of A and a row of B.
RowPairs = tuple[int, int]
#: Compares these rows' waveforms. None stands for a pair whose audio is not at hand.
CompareWaveforms = Callable[[Sequence[RowPairs]], Sequence[AudioVerdict | None]]

_SAME_LENGTH_SECONDS = 0.0002
_MAX_OF_ONE_LENGTH = 3


def pair_recordings(
    a: ClipColumns, b: ClipColumns, pairing: Pairing, listen: CompareWaveforms
) -> None:
    """Settle the `unknown` pairs, and find the clips that were altered and renamed or misplaced."""
    pairs = [p for p in pairing.undecided if a["samples_hash"][p.a] and b["samples_hash"][p.b]]
    rows = [(pair.a, pair.b) for pair in pairs]
    for pair, heard in zip(pairs, listen(rows), strict=True):
        _record(pair, heard or verdict_by_sketch(a, pair.a, b, pair.b))

    if pairing.removed and pairing.added:
        renamed, taken_a, taken_b = [], set(), set()
        candidates = _candidates(a, pairing.removed, b, pairing.added)
        for (i, j), verdict in _matches(a, b, candidates, listen):
            if i not in taken_a and j not in taken_b:
                taken_a.add(i)
                taken_b.add(j)
                renamed.append(_record(Pair(i, j, None), verdict))
        add_pairs(pairing, renamed)
    _find_misplaced(a, b, pairing, listen)


def verdict_by_sketch(a: ClipColumns, i: int, b: ClipColumns, j: int) -> AudioVerdict:
    """Compare two decoded clips by their manifests' rows alone."""
    return compare_sketches(_form(a, i), a["sketch"][i], _form(b, j), b["sketch"][j])


def _form(clips: ClipColumns, row: int) -> ClipFormat:
    return ClipFormat(*[clips[column][row] for column in ClipFormat._fields])


def _record(pair: Pair, verdict: AudioVerdict) -> Pair:
    pair.audio, pair.causes = verdict.audio, verdict.causes
    pair.sizes, pair.remark = verdict.sizes, verdict.remark
    return pair


def _find_misplaced(
    a: ClipColumns, b: ClipColumns, pairing: Pairing, listen: CompareWaveforms
) -> None:
    strange = {p.b: p for p in pairing.pairs if p.audio in ("replaced", "unknown")}
    if not (rows_b := _decoded(b, strange)):
        return
    lost = {*pairing.removed, *(p.a for p in pairing.pairs if p.audio == "misplaced")}
    lost.update(pair.a for pair in strange.values())
    # Keys for all of A would cost more than the rest of a small diff. A recording that is also
    # still in its place is found only if its copy is as long.
    rows_a = sorted(lost.union(_rows_as_long(a, [_form(b, row).seconds for row in rows_b])))
    candidates = [(i, j) for i, j in _candidates(a, rows_a, b, rows_b) if strange[j].a != i]
    matches = _matches(a, b, candidates, listen)
    for (i, j), verdict in sorted(matches, key=lambda match: match[0][0] not in lost):
        pair = strange.pop(j, None)
        # Where A had one recording under both ids, the doubt about the pair itself remains.
        if pair and not (pair.audio == "unknown" and i not in lost):
            _record(pair, verdict)
            pair.audio, pair.holds = "misplaced", i


def _decoded(clips: ClipColumns, rows: Iterable[int]) -> list[int]:
    return [row for row in rows if clips["samples_hash"][row]]


def _rows_as_long(clips: ClipColumns, seconds: Sequence[float]) -> list[int]:
    frames = clips["frames"].array.cast("float64", safe=False)
    lengths = pc.divide(frames, clips["rate"].array).fill_null(-1).to_numpy()
    wanted = np.sort(seconds)
    before = wanted.searchsorted(lengths - _SAME_LENGTH_SECONDS)
    rows = np.flatnonzero(wanted.searchsorted(lengths + _SAME_LENGTH_SECONDS) > before)
    return list(rows.tolist())


def _candidates(
    a: ClipColumns, rows_a: Iterable[int], b: ClipColumns, rows_b: Iterable[int]
) -> list[RowPairs]:
    known, wanted = _decoded(a, rows_a), _decoded(b, rows_b)
    sketches = [a["sketch"][row] for row in known], [b["sketch"][row] for row in wanted]
    by_sketch = [(known[i], wanted[j]) for i, j in candidates_between(*sketches)]
    return list(dict.fromkeys([*by_sketch, *_of_a_rare_length(a, known, b, wanted)]))


def _of_a_rare_length(
    a: ClipColumns, rows_a: list[int], b: ClipColumns, rows_b: list[int]
) -> Iterator[RowPairs]:
    """Propose clips that are too short to sketch, or whose sketch has suffered."""
    by_length = sorted((a["frames"][row] / a["rate"][row], row) for row in rows_a)
    lengths = [seconds for seconds, _ in by_length]
    for j in rows_b:
        seconds = b["frames"][j] / b["rate"][j]
        start = bisect_left(lengths, seconds - _SAME_LENGTH_SECONDS)
        end = bisect_right(lengths, seconds + _SAME_LENGTH_SECONDS)
        if end - start <= _MAX_OF_ONE_LENGTH:
            yield from ((i, j) for _, i in by_length[start:end])


def _matches(
    a: ClipColumns, b: ClipColumns, candidates: Sequence[RowPairs], listen: CompareWaveforms
) -> list[tuple[RowPairs, AudioVerdict]]:
    """Return the candidates that are one recording, the likeliest first."""
    verdicts = {(i, j): verdict_by_sketch(a, i, b, j) for i, j in candidates}
    # A clip that has a match by sketch is not worth comparing with its doubtful candidates too.
    matched = {j for (_, j), verdict in verdicts.items() if verdict.audio == "altered"}
    worth_hearing = [
        rows
        for rows, verdict in verdicts.items()
        if verdict.audio == ("altered" if rows[1] in matched else "unknown")
    ]
    for rows, heard in zip(worth_hearing, listen(worth_hearing), strict=True):
        verdicts[rows] = heard or verdicts[rows]
    same = [(rows, verdict) for rows, verdict in verdicts.items() if verdict.audio == "altered"]
    return sorted(same, key=lambda match: (-match[1].likeness, match[0]))
