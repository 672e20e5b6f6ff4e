"""Let the bounds that a protocol states be compared with those of the other side's clips."""

import pyarrow as pa

from manilock.commands.shared.rendition import OpenRendition
from manilock.model.manifest import SEGMENT_COLUMNS, Manifest
from manilock.model.segments import Span
from manilock.scan.manifest_from_table import STATED_BOUNDS, describe_segment, short_names


def align_bounds(table: OpenRendition, other: OpenRendition) -> None:
    """Give `other` the protocol's field of bounds, or drop it where both are from one protocol."""
    if (
        STATED_BOUNDS not in table.manifest.other_columns
        or other.manifest.table["sha256"].null_count
    ):
        return
    if table.protocols <= other.protocols:
        table.manifest = Manifest(table.manifest.table.drop_columns([STATED_BOUNDS]))
        return
    column = pa.array(_bounds(other.manifest), pa.string())
    other.manifest = Manifest(other.manifest.table.append_column(STATED_BOUNDS, column))
    for side in (table, other):
        if side.known_fields is not None:
            side.known_fields = [*side.known_fields, STATED_BOUNDS]


def bounds_agree(table: Manifest, other: Manifest) -> bool:
    """Tell whether a protocol that has segments gives each clip of `other` its own bounds."""
    if not (table.has_segments or STATED_BOUNDS in table.other_columns):
        return True
    known = dict(zip(other.values("id"), _bounds(other), strict=True))
    stated = zip(table.values("id"), _bounds(table), strict=True)
    return all(known.get(id, bounds) == bounds for id, bounds in stated)


def _bounds(manifest: Manifest) -> list[str | None]:
    if STATED_BOUNDS in manifest.other_columns:
        return manifest.values(STATED_BOUNDS)
    paths = manifest.clips["path"].to_pylist()
    names = dict(zip(paths, short_names(paths), strict=True))
    rows = zip(*map(manifest.values, ("path", *SEGMENT_COLUMNS)), strict=True)
    return [
        stop and describe_segment(names.get(path, path), Span(start, stop, False))
        for path, start, stop in rows
    ]
