"""Choosing how to name the rows of shards, where the names that they have are not unique.

`datasets` cuts each file's path to its base name, so real/1.wav and fake/1.wav both become 1.wav.
"""

import posixpath
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations

from manilock.containers.base import FileRef, ReadError
from manilock.containers.shard_rows import ROW_NUMBER, ShardRows
from manilock.model.paths import is_contained, without_media_extension
from manilock.scan.read import hash_content, make_batches

_FOLDER = "shard's folder"
#: What may stand before a name as a folder, in the order in which corpora nest them.
_QUALIFIERS = (_FOLDER, "split", "label", "attack", "speaker")


def rename_rows(shards: Mapping[str, ShardRows], pinned: Collection[str] = ()) -> str | None:
    """Give each row a path of its own. Return how they were named, unless that is as usual.

    If any of the paths are `pinned`, the naming that gave them is kept, whatever rows have changed.
    """
    refs = [ref for rows in shards.values() for ref in rows.items]
    fields = {name: _joined_field(shards, name) for name in _QUALIFIERS}
    usual = [ref.path for ref in refs]
    if sum(path in pinned for path in usual) > len(usual) / 2:
        return None
    known = (n for n in _namings(shards, usual, fields) if any(path in pinned for path in n[1]))
    naming = next(known, None) if pinned and not any(p in pinned for p in usual) else None
    if not naming and not _has_namesakes(refs, fields):
        return None
    unique = (n for n in _namings(shards, usual, fields) if not _repeated(n[1]))
    description, paths = naming or next(unique)
    for ref, path in zip(refs, paths, strict=True):
        ref.path = path
    for rows in shards.values():
        rows.names = [ref.path for ref in rows.items]
        rows.fields |= rows.naming_column
    return description


def _namings(
    shards: Mapping[str, ShardRows], usual: list[str], fields: Mapping[str, list[str | None]]
) -> Iterator[tuple[str, list[str]]]:
    """Yield a description and the paths of each other way to name the rows, the best first."""
    bases = {"": usual}
    for column in next(iter(shards.values())).other_paths:
        if all(column in rows.other_paths for rows in shards.values()):
            bases[column] = [
                path for rows in shards.values() for path in rows.other_paths[column]()
            ]
            if column != ROW_NUMBER:
                yield f"their {column}", bases[column]
    numbered = bases.pop(ROW_NUMBER)
    useful = [name for name, values in fields.items() if any(values)]
    # A shard's folder is often its split, and the split's own name is the better description.
    chosen = (names for size in (1, 2, 3) for names in combinations(useful, size))
    for names in sorted(chosen, key=lambda names: (len(names), _FOLDER in names)):
        for column, base in reversed(bases.items()):
            parts = zip(*map(fields.__getitem__, names), base, strict=True)
            paths = ["/".join(filter(None, values)) for values in parts]
            if all(map(is_contained, paths)):
                yield f"their {', '.join(names)} and {column or 'name'}", paths
    yield "their shard and their number in it", numbered


def _joined_field(shards: Mapping[str, ShardRows], name: str) -> list[str | None]:
    values: list[str | None] = []
    for path, rows in shards.items():
        default = posixpath.dirname(path) if name == _FOLDER else None
        values += rows.fields.get(name) or [default] * len(rows.items)
    return values


def _repeated(paths: Sequence[str]) -> set[str]:
    counts = Counter(map(without_media_extension, paths))
    return {stem for stem, count in counts.items() if count > 1}


def _has_namesakes(refs: Sequence[FileRef], fields: Mapping[str, list[str | None]]) -> bool:
    """Tell whether two rows share a name without being copies of one clip."""
    if not (repeated := _repeated([ref.path for ref in refs])):
        return False
    stems = [without_media_extension(ref.path) for ref in refs]
    indices = [index for index, stem in enumerate(stems) if stem in repeated]
    columns = [values for name, values in fields.items() if name != _FOLDER]
    if len({(stems[i], *(values[i] for values in columns)) for i in indices}) > len(repeated):
        return True
    hashes: dict[str, str] = {}
    suspects = [refs[index] for index in indices]
    for batch in make_batches(suspects, jobs=1):
        results = suspects[batch[0]].container.read([suspects[n].key for n in batch])
        for n, opened in zip(batch, results, strict=True):
            if not isinstance(opened, ReadError):
                sha256 = hash_content(opened[0])[0]
                if hashes.setdefault(stems[indices[n]], sha256) != sha256:
                    return True
    return False
