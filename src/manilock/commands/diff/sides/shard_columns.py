"""Compare the columns of shards that are not in a manifest, such as lists or more audio."""

import hashlib
from collections.abc import Collection
from typing import NamedTuple

import pyarrow as pa

from manilock.commands.shared.rendition import OpenRendition
from manilock.containers.shard_reader import Shard, open_shard
from manilock.containers.shard_rows import is_scalar
from manilock.text import truncated_list

#: For each shard, the id of the clip in each of its rows.
_ShardRows = dict[Shard, dict[int, str]]


class ShardColumns(NamedTuple):
    """The result of `compare_shards`."""

    #: Each column that was compared, and how many clips differ in it.
    changed: dict[str, int]
    unchecked: list[str]


def compare_shards(a: OpenRendition, b: OpenRendition, read_data: bool) -> ShardColumns:
    """Compare the unpinned columns of two sides whose shards are different files."""
    hashes = [set(side.manifest.shards.values()) for side in (a, b)]
    if not all(hashes) or hashes[0] == hashes[1]:
        return ShardColumns({}, [])
    shards = [_available_shards(side) if read_data else None for side in (a, b)]
    columns = [
        rows and {name for shard in rows for name in _unpinned_columns(shard)} for rows in shards
    ]
    # Both manifests may hold the hashes of a column already.
    hashed = {name.removesuffix("_sha256") for name in a.fields if name in b.fields}
    columns = [names and names - hashed for names in columns]
    if set() in columns:
        return ShardColumns({}, [])
    (rows_a, rows_b), (names_a, names_b) = shards, columns
    if not (rows_a and rows_b and names_a and names_b):
        absent = " and ".join(
            side.name for side, rows in zip((a, b), shards, strict=True) if not rows
        )
        advice = f"Fetch or link the data of {absent}" if read_data else "Leave out --no-audio"
        message = (
            "The shards are different files, and may differ in a column that is not pinned, such "
            f"as a second audio column. {advice}, so that they can be read."
        )
        return ShardColumns({}, [message])

    shared = sorted(names_a & names_b)
    old, new = _hash_cells(rows_a, shared), _hash_cells(rows_b, shared)
    changed = {
        name: len({id for id, _ in old[name].items() ^ new[name].items()}) for name in shared
    }
    if names_a <= names_b or names_b <= names_a:
        return ShardColumns(changed, [])
    message = (
        f"The shards of {a.name} have {truncated_list(sorted(names_a - names_b))}, and those of "
        f"{b.name} have {truncated_list(sorted(names_b - names_a))}. Give the columns equal names "
        "to compare them."
    )
    return ShardColumns(changed, [message])


def _available_shards(side: OpenRendition) -> _ShardRows | None:
    """Return the shards' rows, or None if any shard is missing or has changed."""
    shards: _ShardRows = {}
    for id, ref in side.audio().items():
        if isinstance(ref.container, Shard):
            shards.setdefault(ref.container, {})[ref.key] = id
    clips = side.manifest.clips
    if sum(map(len, shards.values())) < len(clips) - clips["row"].null_count:
        return None
    for shard in shards if side.pin else ():
        try:
            with open(shard.file, "rb") as stream:
                sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
        except OSError:
            return None
        if sha256 not in side.manifest.shards.values():
            return None
    return shards or None


def _unpinned_columns(shard: Shard) -> list[str]:
    with open_shard(shard.file) as file:
        names = [column.name for column in file.schema_arrow if not is_scalar(column.type)]
    return [name for name in names if not f"{shard.column}.".startswith(f"{name}.")]


def _hash_cells(shards: _ShardRows, names: Collection[str]) -> dict[str, dict[str, bytes]]:
    hashes: dict[str, dict[str, bytes]] = {name: {} for name in names}
    for shard, ids in shards.items():
        with open_shard(shard.file) as file:
            for name in hashes.keys() & _unpinned_columns(shard):
                batches = file.iter_batches(32, columns=[name], use_threads=False)
                cells = (cell for batch in batches for cell in batch.column(0))
                hashes[name] |= {
                    ids[row]: _hash_cell(cell) for row, cell in enumerate(cells) if row in ids
                }
    return hashes


def _hash_cell(cell: pa.Scalar) -> bytes:
    value = cell.as_py()
    if isinstance(value, dict) and value.get("bytes"):
        value = value["bytes"]  # An embedded file's path is that of the machine that packed it.
    return hashlib.sha256(value if isinstance(value, bytes) else repr(value).encode()).digest()
