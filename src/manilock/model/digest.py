"""The digest, which identifies the data, and the version, which identifies the whole pin.

Both are defined in docs/formats.md and never change: a new encoding needs a new scheme name.
Neither depends on Parquet's bytes, a decoder, a clock or the order of rows.
"""

import hashlib
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from manilock.model.base import canonical_json
from manilock.model.manifest import Manifest
from manilock.model.paths import shared_folders
from manilock.model.selection import Selection
from manilock.model.transform import Transform

DIGEST_SCHEME, VERSION_SCHEME = "clips1-sha256", "pin1-sha256"
DIGEST_FIELDS = ("id", "sha256", "label", "split", "speaker", "attack")
_VERSION_FIELDS = ("path", "sha256", "role", "id", "media", "condition", "licence", "consent")
_BATCH_ROWS = 8_192


def compute_digest(manifest: Manifest) -> str:
    """Hash each clip's id, bytes, any bounds, label, split, speaker and attack."""
    return f"{DIGEST_SCHEME}:{_hash_rows(manifest.clips_by_content.select(DIGEST_FIELDS), ['id'])}"


def compute_version(
    manifest: Manifest,
    digest: str,
    revision: str,
    selection: Selection,
    transform: Transform | None = None,
) -> str:
    """Hash the digest together with the paths, other files, revision, selection and transform."""
    table = manifest.table
    if manifest.shards:
        table = table.filter(pc.invert(pc.is_in(table["path"], pa.array(manifest.shards))))
    others = [name for name in sorted(manifest.other_columns) if _has_text(table[name])]
    paths = pc.if_else(
        pc.is_valid(table["outside"]),
        table["path"],
        pc.utf8_slice_codeunits(table["path"], len(common_prefix(manifest))),
    )
    rows = table.select([*_VERSION_FIELDS, *others]).set_column(0, "path", paths)
    parts = {
        "columns": others,
        "digest": digest,
        "revision": revision,
        "rows": _hash_rows(rows, _VERSION_FIELDS[:4]),
        "selection": selection.without_files(),
        "transform": transform and transform.steps,
    }
    # Empty parts are left out, so that a part added later keeps the version of pins without it.
    encoded = canonical_json({key: value for key, value in parts.items() if value})
    return f"{VERSION_SCHEME}:{hashlib.sha256(encoded).hexdigest()}"


def common_prefix(manifest: Manifest) -> str:
    """Return the top folders that all files in the source share."""
    table = manifest.table
    inside = pc.is_null(table["outside"])
    if manifest.shards:
        inside = pc.and_not(inside, pc.is_in(table["path"], pa.array(manifest.shards)))
    ends = pc.min_max(table["path"].filter(inside)).as_py()
    return shared_folders([path for path in ends.values() if path])


def hash_ids(ids: Iterable[str]) -> str:
    """Hash a set of ids, whatever their order."""
    return _hash_rows(pa.table({"id": pa.array(set(ids), pa.string())}), ["id"])


def _has_text(column: pa.ChunkedArray) -> bool:
    return bool(pc.max(pc.binary_length(column)).as_py())


def _hash_rows(table: pa.Table, order: Sequence[str]) -> str:
    """Hash each value as `LENGTH:TEXT`, row after row, with null as empty text."""
    table = pa.table([column.fill_null("") for column in table.columns], table.column_names)
    indices = pc.sort_indices(table, [(name, "ascending") for name in order])
    table, hasher = table.combine_chunks(), hashlib.sha256()
    for start in range(0, len(table), _BATCH_ROWS):
        (batch,) = table.take(indices[start : start + _BATCH_ROWS]).to_batches()
        pieces = [
            piece
            for column in batch.columns
            for piece in (pc.binary_length(column).cast(pa.string()), ":", column)
        ]
        lines = pc.binary_join_element_wise(*pieces, "")
        hasher.update(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py() or 0])
    return hasher.hexdigest()
