"""Opening the two sides of a diff, so that their fields can be compared."""

import os
from collections.abc import Mapping, Sequence

import pyarrow as pa
from msgspec.structs import replace

from manilock.commands.diff.sides.source import ReadOptions, open_source
from manilock.commands.shared.rendition import OpenRendition, is_table, open_stored, open_table
from manilock.errors import UsageError
from manilock.model.labels import bonafide_classes
from manilock.model.manifest import Manifest, value_counts
from manilock.model.paths import glob_pattern
from manilock.model.private_values import redact_column
from manilock.project.project import Project
from manilock.scan.workers import Workers


def open_sides(
    texts: Sequence[str], given: ReadOptions, project: Project, workers: Workers
) -> list[OpenRendition]:
    """Open pins first, then sources, then lists: each later kind is read like the side before."""
    sides = [open_stored(text, project) for text in texts]
    for side in filter(None, sides):
        side.protocols = _protocol_hashes(side)
    sources = [i for i, text in enumerate(texts) if not sides[i] and not is_table(text)]
    if len(given.protocols) > len(sources) or (given.rules and not sources):
        raise UsageError(
            "--protocol and --recipe say how to read a source. Give at most one protocol for each "
            "side that is a folder, archive, shard or address."
        )
    if given.columns and not given.protocols and all(sides[i] or i in sources for i in (0, 1)):
        raise UsageError(
            "--columns names the columns of a protocol. Give one as a side, or with --protocol."
        )
    for turn, index in enumerate(sources):
        own = replace(given, protocols=given.protocols[turn : turn + 1] or given.protocols)
        sides[index] = open_source(texts[index], sides[1 - index], own, workers)
    for index, text in enumerate(texts):
        sides[index] = sides[index] or open_table(text, sides[1 - index], given.columns)
    a, b = filter(None, sides)
    for side, other in ((a, b), (b, a)):
        if side.clips_only:
            side.manifest = redact_manifest(side.manifest, other)
        # A pin keeps the labels that it has, unless the user says what they mean.
        like = None if side.pin else other
        side.manifest = with_classes(side.manifest, side.name, given.bonafide, like)
    if len(sources) == 2 and len(given.protocols) == 1 and os.path.isfile(given.protocols[0]):
        # One file that was read for both sides is the protocol of a side only if that holds it.
        for side in (a, b) if a.protocols == b.protocols else ():
            if not side.protocols <= side.sidecars(inside=True).keys():
                side.borrowed = side.fields
    return [a, b]


def _protocol_hashes(side: OpenRendition) -> set[str]:
    """Return the hashes of the files that a pin or a manifest read as protocols."""
    hashes = side.sidecars().keys() - side.sidecars(inside=True).keys()
    if side.pin:
        given = tuple(f"/{rule.path}" for rule in side.pin.options.protocols if not rule.outside)
        globs = [rule.path for rule in side.pin.rules.protocols]
        hashes |= {
            sha256
            for sha256, path in side.sidecars().items()
            if f"/{path}".endswith(given) or (globs and glob_pattern(globs).fullmatch(path))
        }
    return hashes


def with_classes(
    manifest: Manifest, name: str, bonafide: str | None, like: OpenRendition | None
) -> Manifest:
    """Turn bare labels into classes, by --bonafide or else as the pin `like` did."""
    written = set(value_counts(manifest.clips["label"]))
    value = bonafide or (like.pin.options.bonafide if like and like.pin else "")
    try:
        classes = bonafide_classes(written, value, name) if value and written else {}
    except UsageError:
        if bonafide:
            raise
        return manifest  # The pin's value does not fit this side's labels.
    return _replaced(manifest, "label", classes) if classes else manifest


def redact_manifest(manifest: Manifest, like: OpenRendition) -> Manifest:
    """Hide a protocol's private paths and secrets, as they are hidden on the other side."""
    for field in manifest.stated_fields if like.reading > 1 and not like.clips_only else ():
        if hidden := redact_column(field, manifest.clips[field].unique().to_pylist()):
            manifest = _replaced(manifest, field, hidden)
    return manifest


def _replaced(manifest: Manifest, column: str, new: Mapping[str, str]) -> Manifest:
    values = pa.array([new.get(value, value) for value in manifest.values(column)], pa.string())
    table = manifest.table
    return Manifest(table.set_column(table.column_names.index(column), column, values))
