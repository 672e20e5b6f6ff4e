"""Finding a manifest's rows among the files that are there now. Nothing is hashed here."""

import os
from collections.abc import Collection, Sequence
from itertools import compress, count

import msgspec

from manilock.containers.archive import main_part, with_members
from manilock.containers.base import FileRef
from manilock.containers.contents import Scope, apply_prefix_map, archives_to_open, list_members
from manilock.containers.folder import Listing, list_folder, single_file
from manilock.errors import ManilockError, SourceError
from manilock.model.location import Location
from manilock.model.lock import Pin
from manilock.model.manifest import CLIP, REPEAT, Manifest, value_counts
from manilock.model.paths import is_ignored
from manilock.model.selection import excludes
from manilock.scan.path_parser import PathParser


class Located(msgspec.Struct):
    #: Files that stand for pinned rows, and those rows. Rows of shards are not listed.
    items: list[FileRef] = []
    rows: list[int] = []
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
) -> Located:
    listing, scope = listing or list_folder(location.root), Scope(pin.rules, pin.options)
    paths, outside = manifest.values("path"), manifest.values("outside")
    if not (listing.files or listing.unreadable) and outside.count(None) > 1:
        raise SourceError(f"{location.root} is empty. Check that its disk is mounted.")

    found = Located()
    found.unreadable = {f: why for f, why in listing.unreadable.items() if not scope.excludes(f)}
    # A file that lies in the source itself goes before a shard's row of the same name.
    shard_rows = manifest.values("row")
    files = {p: row for row, p in enumerate(paths) if shard_rows[row] is None and not outside[row]}
    row_of = {p: row for row, p in enumerate(paths) if shard_rows[row] is not None} | files

    one_file, archives = os.path.isfile(location.root), archives_in(manifest)
    unpinned = archives_to_open(listing.files, scope, one_file)
    to_open = [i for i in unpinned if i.path not in files and i.path not in left_out]
    to_open += [i for i in listing.files if archives and i.path in archives and i not in to_open]
    opened = {item.path: _members(item, found) for item in to_open}
    present = with_members(listing.files, opened) if opened else listing.files
    found.prefix_map = location.prefix_map or _tops(files, present)
    apply_prefix_map(present, found.prefix_map)
    if one_file and not opened and len(files) == 1:
        present[0].path = next(iter(files))  # A checkpoint or a shard under another name.

    # Two archives may each hold a file of one name.
    members: dict[tuple[str | None, str], int] = {}
    if len(archives) > 1:
        members = {
            key: row
            for row, key in enumerate(zip(manifest.values("container"), paths, strict=True))
        }
    others = []
    for item in present:
        if item.pack.name:
            row = members.get((item.pack.name, item.path), files.get(item.path))
        else:
            # Taking the row out makes a second spelling of one name count as new.
            row = row_of.pop(item.path, None)
        if row is None:
            others.append(item)
        else:
            found.items.append(item)
            found.rows.append(row)

    linked = set(location.protocols.values())
    scope.expect({*archives, *manifest.shards}, listing.files)
    found.new = [
        item
        for item in others
        if item.path not in left_out
        and main_part(item.path) not in left_out
        and not is_ignored(item.path)
        and item.file not in linked
        and scope.holds(item)
    ]
    if pin.selection.where and pin.rules.patterns:
        named = PathParser(pin.rules.patterns)
        found.new = [i for i in found.new if not excludes(pin.selection.where, named(i.path))]

    for row in (row for row, is_outside in enumerate(outside) if is_outside):
        if file := location.protocols.get(paths[row]):
            found.items.append(single_file(file, paths[row]))
            found.rows.append(row)
        else:
            found.unlinked.append(row)
    return found


def archives_in(manifest: Manifest) -> set[str]:
    return set(value_counts(manifest.table["container"])) - manifest.shards.keys()


def outside_rows(manifest: Manifest) -> dict[str, int]:
    """Return the row of each protocol that lies outside the source, by its name."""
    rows = compress(count(), manifest.values("outside"))
    return {manifest.table["path"][row].as_py(): row for row in rows}


def source_files(manifest: Manifest) -> set[str]:
    """Return the files of its source that a manifest's rows lie in."""
    columns = map(manifest.values, ("path", "container", "outside"))
    return {container or path for path, container, out in zip(*columns, strict=True) if not out}


def _members(archive: FileRef, found: Located) -> list[FileRef]:
    try:
        members = list_members(archive)
    except ManilockError as error:
        found.unreadable[archive.path] = str(error).removeprefix(f"Cannot read {archive.path}: ")
        return []
    for member in members[:1]:
        member.pack.checks_itself = False
    return members


def locate_rows(pin: Pin, manifest: Manifest, location: Location) -> dict[int, FileRef]:
    """Return where each row's bytes should be. Whoever reads them checks their hash."""
    from manilock.containers.parquet import read_shard

    found = locate(pin, manifest, (), location)
    at = dict(zip(found.rows, found.items, strict=True))
    shards = {}
    for item in found.items:
        if item.path in manifest.shards and (rows := read_shard(item, pin.rules, pin.options)):
            shards[item.path] = rows.items
    columns = map(manifest.values, ("container", "row"))
    for index, (container, row) in enumerate(zip(*columns, strict=True) if shards else ()):
        if row is not None and row < len(shards.get(container, ())):
            at.setdefault(index, shards[container][row])
    return at


def locate_clips(pin: Pin, manifest: Manifest, location: Location) -> dict[str, FileRef]:
    """Return where each clip's bytes should be, by id."""
    ids, roles = manifest.values("id"), manifest.values("role")
    at = locate_rows(pin, manifest, location)
    # An unpacked copy may have one file where archives had the clip and a repeat of it.
    return {ids[row]: at[row] for role in (REPEAT, CLIP) for row in at if roles[row] == role}


def _tops(pinned: Collection[str], present: Sequence[FileRef]) -> tuple[str, str]:
    """Work out which top folders a copy has more or less of, as after unpacking an archive."""
    if not pinned or any(item.path in pinned for item in present if not is_ignored(item.path)):
        return "", ""
    wanted = next(iter(pinned)).split("/")

    def ends(path: str) -> tuple[str, str]:
        parts = path.split("/")
        shared = len(os.path.commonprefix([wanted[::-1], parts[::-1]]))
        return "/".join([*wanted[:-shared], ""]), "/".join([*parts[:-shared], ""])

    named = [i.path for i in present if i.path.endswith(wanted[-1]) and not is_ignored(i.path)]
    candidates = [ends(path) for path in named if path.rpartition("/")[2] == wanted[-1]]
    best = min(
        candidates, key=lambda prefix_map: (len(prefix_map[0]), prefix_map[1]), default=("", "")
    )
    return best if all(path.startswith(best[0]) for path in pinned) else ("", "")
