"""Matching a manifest's rows to the files that are on disk now. Nothing is hashed here."""

import os
from collections.abc import Collection, Sequence
from itertools import compress, count
from pathlib import Path

import msgspec

from manilock.containers.archive import Purpose, with_members
from manilock.containers.base import FileRef
from manilock.containers.contents import Scope, apply_prefix_map, archives_to_open, list_members
from manilock.containers.folder import Listing, list_folder
from manilock.containers.parts import is_part_of
from manilock.errors import ManilockError, SourceError
from manilock.model.location import Location
from manilock.model.lock import Pin
from manilock.model.manifest import CLIP, REPEAT, Manifest, value_counts
from manilock.model.paths import is_ignored
from manilock.model.selection import excludes
from manilock.scan.path_parser import PathParser
from manilock.scan.protocol_files import linked_protocol
from manilock.sources.base import cache_folder


class Located(msgspec.Struct):
    """Which files on disk belong to which rows of a manifest, and what is left over."""

    #: The files that were matched, and the row of each. Rows of shards are not listed.
    items: list[FileRef] = []
    rows: list[int] = []
    #: Files that the pin's filters include, but its manifest does not list.
    new: list[FileRef] = []
    #: Folders and archives that could not be listed, and why.
    unreadable: dict[str, str] = {}
    #: Rows of outside protocols that are not linked here.
    unlinked: list[int] = []
    prefix_map: tuple[str, str] = ("", "")


def locate(
    pin: Pin,
    manifest: Manifest,
    left_out: Collection[str],
    location: Location,
    listing: Listing | None = None,
    cache: Path | None = None,
) -> Located:
    """Match the files at `location` to the manifest's rows. Paths in `left_out` are not new.

    The files are then all to be hashed, or with a `cache` for indexes, to be read in any order.
    """
    listing, scope = listing or list_folder(location.root), Scope(pin.rules, pin.options)
    paths, outside = manifest.values("path"), manifest.values("outside")
    if not (listing.files or listing.unreadable) and outside.count(None) > 1:
        raise SourceError(f"{location.root} is empty. Check that its disk is mounted.")

    located = Located()
    located.unreadable = {
        folder: reason
        for folder, reason in listing.unreadable.items()
        if not scope.excludes(folder)
    }
    # A file that lies in the source itself takes priority over a shard's row of the same name.
    shard_rows = manifest.values("row")
    file_rows = {
        p: row for row, p in enumerate(paths) if shard_rows[row] is None and not outside[row]
    }
    row_of = {p: row for row, p in enumerate(paths) if shard_rows[row] is not None} | file_rows

    one_file, archives = os.path.isfile(location.root), pinned_archives(manifest)
    unpinned = archives_to_open(listing.files, scope, one_file)
    to_open = {
        file.path: file
        for file in unpinned
        if file.path not in file_rows and file.path not in left_out
    }
    to_open |= {file.path: file for file in listing.files if archives and file.path in archives}
    purpose = Purpose(pin.options.reading, hashes=not cache, cache=cache)
    opened = {path: _try_list_members(file, purpose, located) for path, file in to_open.items()}
    present = with_members(listing.files, opened) if opened else listing.files
    located.prefix_map = location.prefix_map or _infer_prefix_map(file_rows, present)
    apply_prefix_map(present, located.prefix_map)
    if one_file and not opened and len(file_rows) == 1:
        present[0].path = next(iter(file_rows))  # A checkpoint or a shard under another name.

    # Two archives may each hold a file of one name.
    members: dict[tuple[str | None, str], int] = {}
    if len(archives) > 1:
        members = {
            key: row
            for row, key in enumerate(zip(manifest.values("container"), paths, strict=True))
        }
    others = []
    for file in present:
        if file.container.name:
            row = members.get((file.container.name, file.path), file_rows.get(file.path))
        else:
            # Taking the row out makes a second spelling of one name count as new.
            row = row_of.pop(file.path, None)
        if row is None:
            others.append(file)
        else:
            located.items.append(file)
            located.rows.append(row)

    linked = set(location.protocols.values())
    scope.note_missing_containers({*archives, *manifest.shards}, listing.files)
    located.new = [
        file
        for file in others
        if not is_part_of(file.path, left_out)
        and not is_ignored(file.path)
        and file.file not in linked
        and scope.includes_file(file)
    ]
    if pin.selection.where and pin.rules.patterns:
        parse_path = PathParser(pin.rules.patterns)
        located.new = [
            file for file in located.new if not excludes(pin.selection.where, parse_path(file.path))
        ]

    for row in (row for row, is_outside in enumerate(outside) if is_outside):
        if protocol := location.protocols.get(paths[row]):
            located.items.append(linked_protocol(protocol, paths[row], pin.rules))
            located.rows.append(row)
        else:
            located.unlinked.append(row)
    return located


def pinned_archives(manifest: Manifest) -> set[str]:
    """Return the paths of the archives whose members a manifest lists."""
    return set(value_counts(manifest.table["container"])) - manifest.shards.keys()


def outside_rows(manifest: Manifest) -> dict[str, int]:
    """Return the row of each protocol that lies outside the source, by its name."""
    rows = compress(count(), manifest.values("outside"))
    return {manifest.table["path"][row].as_py(): row for row in rows}


def source_files(manifest: Manifest) -> set[str]:
    """Return the source's files that hold a manifest's rows: loose files, archives and shards."""
    columns = map(manifest.values, ("path", "container", "outside"))
    return {container or path for path, container, out in zip(*columns, strict=True) if not out}


def _try_list_members(archive: FileRef, purpose: Purpose, located: Located) -> list[FileRef]:
    """Return an archive's members, or none after recording why it cannot be read."""
    try:
        members = list_members(archive, purpose)
    except ManilockError as error:
        located.unreadable[archive.path] = str(error).removeprefix(f"Cannot read {archive.path}: ")
        return []
    for member in members[:1]:
        member.container.verify_crc = False
    return members


def locate_rows(pin: Pin, manifest: Manifest, location: Location) -> dict[int, FileRef]:
    """Return where each row's bytes should be. Whoever reads them checks their hash."""
    from manilock.containers.shard_rows import read_shard

    located = locate(pin, manifest, (), location, cache=cache_folder("indexes"))
    files = dict(zip(located.rows, located.items, strict=True))
    shards = {}
    for file in located.items:
        if file.path in manifest.shards and (rows := read_shard(file, pin.rules, pin.options)):
            shards[file.path] = rows.items
    columns = map(manifest.values, ("container", "row"))
    for index, (container, row) in enumerate(zip(*columns, strict=True) if shards else ()):
        if row is not None and row < len(shards.get(container, ())):
            files.setdefault(index, shards[container][row])
    if manifest.has_segments:  # Only one row of each file has been matched.
        places = list(zip(*map(manifest.values, ("path", "sha256")), strict=True))
        found = {places[index]: file for index, file in files.items()}
        files = {i: found[place] for i, place in enumerate(places) if place in found} | files
    return files


def locate_clips(pin: Pin, manifest: Manifest, location: Location) -> dict[str, FileRef]:
    """Return where each clip's bytes should be, by id."""
    ids, roles = manifest.values("id"), manifest.values("role")
    files = locate_rows(pin, manifest, location)
    # An unpacked copy may have one file where archives had the clip and a repeat of it.
    return {ids[row]: files[row] for role in (REPEAT, CLIP) for row in files if roles[row] == role}


def _infer_prefix_map(pinned: Collection[str], present: Sequence[FileRef]) -> tuple[str, str]:
    """Return the pinned and the local top folders where they differ, as after unpacking."""
    if not pinned or any(file.path in pinned for file in present if not is_ignored(file.path)):
        return "", ""
    first_pinned = next(iter(pinned)).split("/")

    def prefixes(path: str) -> tuple[str, str]:
        parts = path.split("/")
        shared = len(os.path.commonprefix([first_pinned[::-1], parts[::-1]]))
        return "/".join([*first_pinned[:-shared], ""]), "/".join([*parts[:-shared], ""])

    similar = [
        file.path
        for file in present
        if file.path.endswith(first_pinned[-1]) and not is_ignored(file.path)
    ]
    candidates = [prefixes(path) for path in similar if path.rpartition("/")[2] == first_pinned[-1]]
    best = min(
        candidates, key=lambda prefix_map: (len(prefix_map[0]), prefix_map[1]), default=("", "")
    )
    return best if all(path.startswith(best[0]) for path in pinned) else ("", "")
