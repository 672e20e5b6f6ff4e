"""Choosing the few rows of a score file whose matches settle those of all the others.

In most corpora a clip's file is named by its id. A row that ends in that name can mean no other
clip, and whether it means this one depends only on the folders, the extensions and the split.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from manilock.commands.score.eer import Ints
from manilock.model.id_columns import find_ids
from manilock.model.manifest import REPEAT, Manifest
from manilock.tables.cells import Cells, Indices, Rows


class RowSample(NamedTuple):
    """Each row's only candidate, and a smaller problem that has a row and a file of each kind."""

    clips: Ints
    rows: Ints
    #: Indices in the manifest, in order.
    files: Ints


def are_one_each(clips: Ints) -> bool:
    """Tell whether every row has a clip, and no two have the same."""
    return bool(clips.min() >= 0 and np.bincount(clips).max() == 1)


def sample_rows(
    names: Cells[str], manifest: Manifest, left_out: Callable[[], Sequence[str]]
) -> RowSample | None:
    """Return a sample, or None unless each name and each clip's path ends in the clip's id."""
    stems, name_forms = _stems_and_forms(names.array)
    ids = manifest.clips["id"]
    if not are_one_each(clips := find_ids(stems, ids)) or pc.any(manifest.has_role(REPEAT)).as_py():
        return None
    file_stems, file_forms = _stems_and_forms(manifest.table["path"].combine_chunks())
    if not file_stems[: len(ids)].equals(ids.combine_chunks()):
        return None
    namesakes = pc.is_in(stems, _stems_and_forms(Cells(left_out()).array)[0])
    if namesakes.true_count:
        return None
    roles, splits = (
        Cells[str](manifest.table[c].combine_chunks()).codes for c in ("role", "split")
    )
    file_kinds = _combine(file_forms, _combine(roles, splits))
    rows = np.sort(np.unique(_combine(name_forms, file_kinds[clips]), return_index=True)[1])
    return RowSample(
        clips, rows, np.union1d(clips[rows], np.unique(file_kinds, return_index=True)[1])
    )


def _stems_and_forms(paths: pa.Array) -> tuple[pa.Array, Ints]:
    """Return each path's name without its extension, and a code for its folders and extension."""
    by_slash = _split_last(paths, "/")
    by_dot = _split_last(by_slash.column(-1).array, ".")
    folders, extensions = (
        Cells[str](pc.if_else(parts.widths > 1, parts.column(number).array, None)).codes
        for parts, number in ((by_slash, 0), (by_dot, -1))
    )
    return by_dot.column(0).array, _combine(folders, extensions)


def _split_last(texts: pa.Array, mark: str) -> Rows:
    return Rows.of(pc.split_pattern(texts, mark, max_splits=1, reverse=True))


def _combine(first: Indices, second: Indices) -> Ints:
    """Return a code for each pair of codes."""
    pairs = first.astype(np.int64) * (second.max(initial=0) + 1) + second
    return np.array(pa.array(pairs).dictionary_encode().indices, np.int64)
