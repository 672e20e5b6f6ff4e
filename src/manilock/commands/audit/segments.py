"""Find clips that share frames of one file, in parts that are meant to be kept apart."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from manilock.commands.audit.pool import Pool
from manilock.commands.score.eer import Ints
from manilock.model.segments import split_content


def overlapping_rows(pool: Pool, groups: Ints) -> Iterator[tuple[int, int]]:
    """Yield each clip that overlaps one of another part, with one such clip from each part.

    Clips that have the same value in `groups` are known to be copies, and are passed over.
    """
    if not pool.apart.any() or not pc.any(pc.match_substring(pool.table["sha256"], ":")).as_py():
        return
    rows = np.flatnonzero(pool.has("sha256") & ~pool.silent)
    files: dict[str, list[tuple[int, float, int]]] = {}
    for row, content in zip(rows.tolist(), pool.take(rows, "sha256")[0].to_pylist(), strict=True):
        sha256, bounds = split_content(content)
        start, stop = bounds or (0, np.inf)
        files.setdefault(sha256, []).append((start, stop, row))
    for clips in files.values():
        # For each part, the end of its clip that reaches furthest so far, and that clip's row.
        furthest: dict[int, tuple[float, int]] = {}
        for start, stop, row in sorted(clips):
            part = pool.part_index[row]
            for other_part, (end, other) in furthest.items():
                if start < end and pool.apart[part, other_part] and groups[row] != groups[other]:
                    yield other, row
            furthest[part] = max(furthest.get(part, (0, row)), (stop, row))
