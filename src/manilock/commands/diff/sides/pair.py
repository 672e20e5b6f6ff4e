"""Open the two sides of a diff, so that their fields can be compared."""

import os
from collections.abc import Mapping, Sequence

import pyarrow as pa
from msgspec.structs import replace

from manilock.commands.diff.sides.segments import align_bounds
from manilock.commands.diff.sides.source import ReadOptions, open_source
from manilock.commands.shared.rendition import OpenRendition, is_table, open_stored, open_table
from manilock.containers.archive import is_archive
from manilock.errors import UsageError
from manilock.model.labels import attack_classes, bonafide_classes
from manilock.model.manifest import Manifest, value_counts
from manilock.model.paths import glob_pattern, media_type
from manilock.model.private_values import redact_column
from manilock.project.project import Project
from manilock.scan.workers import Workers


def open_sides(
    names: Sequence[str], read_options: ReadOptions, project: Project, workers: Workers
) -> list[OpenRendition]:
    """Open both sides. A source or list is read with the other side's rules, so pins go first."""
    sides = [open_stored(name, project) for name in names]
    for side in filter(None, sides):
        side.protocols = _protocol_hashes(side)
    sources = [i for i, name in enumerate(names) if not sides[i] and _is_source(name)]
    if len(read_options.protocols) > len(sources) or (read_options.recipe and all(sides)):
        raise UsageError(
            "--protocol says how to read a source, and --recipe a source or a protocol. Give at "
            "most one protocol for each side that is a folder, archive, shard or address."
        )
    if (
        read_options.columns
        and not read_options.protocols
        and all(sides[i] or i in sources for i in (0, 1))
    ):
        raise UsageError(
            "--columns names the columns of a protocol. Give one as a side, or with --protocol."
        )
    for position, index in enumerate(sources):
        side_options = replace(
            read_options,
            protocols=read_options.protocols[position : position + 1] or read_options.protocols,
        )
        sides[index] = open_source(names[index], sides[1 - index], side_options, workers)
    for index, name in enumerate(names):
        sides[index] = sides[index] or open_table(
            name, sides[1 - index], read_options.columns, read_options.recipe
        )
    a, b = filter(None, sides)
    for side, other in ((a, b), (b, a)):
        if side.clips_only:
            align_bounds(side, other)
            side.manifest = redact_manifest(side.manifest, other)
        # A pin keeps the labels that it has, unless the user says what they mean.
        reference = None if side.pin else other
        side.manifest = with_classes(side.manifest, side.name, read_options.bonafide, reference)
    if (
        len(sources) == 2
        and len(read_options.protocols) == 1
        and os.path.exists(read_options.protocols[0])
    ):
        # A protocol that was read for both sides belongs only to a side that contains it.
        for side in (a, b) if a.protocols == b.protocols else ():
            if not side.protocols <= side.sidecars(inside=True).keys():
                side.borrowed = side.fields
    return [a, b]


def _is_source(name: str) -> bool:
    """Tell a source from a table. A toolkit's folder is a source if the audio is in it too."""
    files = (file for _, _, files in os.walk(name) for file in files)
    return not is_table(name) or any(
        media_type(file) or is_archive(file) or file.endswith((".parquet", ".arrow"))
        for file in files
    )


def _protocol_hashes(side: OpenRendition) -> set[str]:
    """Return the hashes of the files that a pin or a manifest read as protocols."""
    hashes = side.sidecars().keys() - side.sidecars(inside=True).keys()
    if side.pin:
        given = [rule for rule in side.pin.options.protocols if not rule.outside]
        globs = [rule.path for rule in side.pin.rules.protocols]
        hashes |= {
            sha256
            for sha256, path in side.sidecars().items()
            if any(rule.is_given_for(path) for rule in given)
            or (globs and glob_pattern(globs).fullmatch(path))
        }
    return hashes


def with_classes(
    manifest: Manifest, name: str, bonafide: str | None, reference: OpenRendition | None
) -> Manifest:
    """Turn labels such as 0 and 1 into classes, by `bonafide` or else as `reference` does."""
    labels = set(value_counts(manifest.clips["label"]))
    value = bonafide or (reference.pin.options.bonafide if reference and reference.pin else "")
    if not labels and (by_attack := attack_classes(value_counts(manifest.clips["attack"]), value)):
        return _replace_values(manifest, "label", by_attack, source="attack")
    try:
        classes = bonafide_classes(labels, value, name) if value and labels else {}
    except UsageError:
        if bonafide:
            raise
        return manifest  # The pin's value does not fit this side's labels.
    return _replace_values(manifest, "label", classes) if classes else manifest


def redact_manifest(manifest: Manifest, reference: OpenRendition) -> Manifest:
    """Redact a protocol's private paths and secrets, as they are redacted in `reference`."""
    for field in (
        manifest.stated_fields if reference.reading > 1 and not reference.clips_only else ()
    ):
        if redacted := redact_column(field, manifest.clips[field].unique().to_pylist()):
            manifest = _replace_values(manifest, field, redacted)
    return manifest


def _replace_values(
    manifest: Manifest, column: str, replacements: Mapping[str, str], source: str = ""
) -> Manifest:
    values = pa.array(
        [replacements.get(value, value) for value in manifest.values(source or column)], pa.string()
    )
    table = manifest.table
    return Manifest(table.set_column(table.column_names.index(column), column, values))
