"""Pair the clips of two sides on exact evidence: by id, then by bytes, then by samples.

Each step takes rows in order of id, so the result does not depend on the order of files.
"""

from collections.abc import Iterable, Sequence

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from manilock.commands.diff.clips import ClipColumns, rows_where
from manilock.model.columns import release_memory
from manilock.results.diff import AudioChange, Cause, Sizes

#: A row of A and a row of B.
RowPair = tuple[int, int]

_EVIDENCE: tuple[tuple[str, AudioChange], ...] = (
    ("sha256", "identical"),
    ("samples_hash", "repacked"),
)


class Pair(msgspec.Struct, gc=False):
    """A row of A and a row of B, and what is known of their audio."""

    a: int
    b: int
    audio: AudioChange | None
    #: For `misplaced`, the row of A whose recording B's row holds.
    holds: int | None = None
    causes: tuple[Cause, ...] = ()
    sizes: Sizes | None = None
    #: What the comparison of the audio noted, in words.
    note: str = ""


class Pairing(msgspec.Struct):
    """The clips that differ. `unchanged` counts those with the same id, bytes and fields."""

    pairs: list[Pair]
    removed: list[int]
    added: list[int]
    unchanged: int

    @property
    def undecided(self) -> list[Pair]:
        """The pairs whose change of audio is still `unknown`."""
        return [pair for pair in self.pairs if pair.audio == "unknown"]


def pair_clips(a: ClipColumns, b: ClipColumns, fields: Sequence[str]) -> Pairing:
    """Pair the rows of A and B, and keep the pairs that differ in id, bytes or `fields`."""
    partners = pc.index_in(b.table["id"], a.table["id"])
    # A side with no bytes, such as a protocol alone, has null hashes, which differ from nothing.
    differs = pc.not_equal(a.table["sha256"].take(partners), b.table["sha256"]).fill_null(False)
    for field in fields:
        old, new = a.table[field].take(partners), b.table[field]
        differs = pc.or_(differs, pc.not_equal(old.fill_null(""), new.fill_null("")))
    rows_b = rows_where(pc.and_(differs, pc.is_valid(partners)))
    rows_a = partners.take(pa.array(rows_b, pa.int64())).to_pylist()
    added = rows_where(pc.is_null(partners))
    common = len(b) - len(added)
    removed = (
        [] if common == len(a) else rows_where(pc.invert(pc.is_in(a.table["id"], b.table["id"])))
    )

    release_memory()
    pairs = [Pair(i, j, _compare_hashes(a, i, b, j)) for i, j in zip(rows_a, rows_b, strict=True)]
    pairing = Pairing(pairs, removed, added, common - len(pairs))
    for column, audio in _EVIDENCE:
        _pair_renamed(pairing, a, b, column, audio)
    for column, _ in _EVIDENCE:
        _find_misplaced(pairing, a, b, column)
    return pairing


def unchanged_rows(a: ClipColumns, b: ClipColumns) -> list[RowPair]:
    """Return the rows that have the same id and bytes on both sides."""
    partners = pc.index_in(b.table["id"], a.table["id"])
    equal = pc.equal(a.table["sha256"].take(partners), b.table["sha256"]).fill_null(False)
    return list(zip(partners.filter(equal).to_pylist(), rows_where(equal), strict=True))


def undecided_rows(pairing: Pairing) -> tuple[list[int], list[int]]:
    """Return the rows of A and of B that are worth decoding, since their bytes did not decide."""
    pairs = [pair for pair in pairing.pairs if pair.audio in ("unknown", "misplaced")]
    # A removed clip may have been renamed and repacked, or put under another clip's id.
    removed = pairing.removed if pairing.added or pairs else []
    added = pairing.added if pairing.removed else []
    return [*removed, *(pair.a for pair in pairs)], [*added, *(pair.b for pair in pairs)]


def _compare_hashes(a: ClipColumns, i: int, b: ClipColumns, j: int) -> AudioChange | None:
    if not a["sha256"][i] or not b["sha256"][j]:
        return None
    equal = (audio for column, audio in _EVIDENCE if a[column][i] and a[column][i] == b[column][j])
    return next(equal, "unknown")


def _pair_renamed(
    pairing: Pairing, a: ClipColumns, b: ClipColumns, column: str, audio: AudioChange
) -> None:
    """Pair each added clip with a removed clip that has the same hash in `column`."""
    if not pairing.removed or not pairing.added:
        return
    removed_by_hash: dict[str, list[int]] = {}
    for row in reversed(pairing.removed):
        removed_by_hash.setdefault(a[column][row], []).append(row)
    renamed = [
        Pair(rows.pop(), row, audio)
        for row in pairing.added
        if b[column][row] and (rows := removed_by_hash.get(b[column][row]))
    ]
    add_pairs(pairing, renamed)


def add_pairs(pairing: Pairing, renamed: Sequence[Pair]) -> None:
    """Turn removed and added clips into pairs."""
    pairing.pairs += renamed
    pairing.removed = _without(pairing.removed, (pair.a for pair in renamed))
    pairing.added = _without(pairing.added, (pair.b for pair in renamed))


def _without(rows: list[int], taken: Iterable[int]) -> list[int]:
    return sorted(set(rows).difference(taken))


def _find_misplaced(pairing: Pairing, a: ClipColumns, b: ClipColumns, column: str) -> None:
    """Mark each undecided pair whose clip in B has the hash of another clip of A."""
    if not (undecided := pairing.undecided):
        return
    # If several ids had this content, the likeliest source is one that no longer has it.
    rows = a[column].rows_with([value for pair in undecided if (value := b[column][pair.b])])
    original_rows = {a[column][row]: row for row in reversed(rows)}
    displaced = [pair.a for pair in pairing.pairs if pair.audio in ("unknown", "misplaced")]
    original_rows |= {
        a[column][row]: row for row in sorted(displaced + pairing.removed, reverse=True)
    }
    original_rows.pop(None, None)
    for pair in undecided:
        if (original := original_rows.get(b[column][pair.b])) is not None:
            pair.audio, pair.holds = "misplaced", original
