"""What a source holds, once litter is set aside and its archives and shards are opened."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING

import msgspec

from manilock.containers.archive import (
    ARCHIVE_ENDINGS,
    is_archive,
    is_checkpoint,
    main_part,
    open_archive,
    with_members,
)
from manilock.containers.base import FileRef, ReadError
from manilock.containers.folder import list_folder
from manilock.containers.pointers import pointer_error
from manilock.errors import InputError, SourceError
from manilock.model.paths import OWN_FILES, glob_pattern, is_ignored, media_type
from manilock.model.rules import Options, Rules
from manilock.text import pluralize, truncated_list

if TYPE_CHECKING:
    from manilock.containers.parquet import ShardRows

_SHARD_SPLIT = re.compile(r"(?:^|/)([^/]+?)-\d+-of-\d+[^/]*$")


class Scope:
    """Which paths of a source a pin speaks of at all."""

    def __init__(self, rules: Rules, options: Options) -> None:
        self._includes = [glob_pattern(g) for g in (rules.include, options.include) if g]
        excluded = rules.exclude + options.exclude
        self._exclude = glob_pattern(excluded) if excluded else None
        self.is_narrow = bool(self._includes or excluded)
        self._unpacked: Collection[str] = ()

    def __call__(self, path: str) -> bool:
        return not self.excludes(path) and all(globs.match(path) for globs in self._includes)

    def expect(self, containers: Collection[str], present: Iterable[FileRef]) -> None:
        """Where a pin's archives or shards are gone, loose files may have come out of them."""
        if containers and self._includes:
            self._unpacked = set(containers).difference(item.path for item in present)

    def holds(self, item: FileRef) -> bool:
        """A glob that names an archive takes in its members."""
        if item.pack.name:
            return self(f"{item.pack.name}/{item.path}")
        return self(item.path) or any(self(f"{name}/{item.path}") for name in self._unpacked)

    def excludes(self, path: str) -> bool:
        return bool(OWN_FILES.search(path) or (self._exclude and self._exclude.match(path)))


class Contents(msgspec.Struct):
    #: Loose files and archives' members in order of path, and then the shards' rows.
    items: list[FileRef] = []
    #: For the index of each shard row in `items`, what its shard calls it.
    names: dict[int, str] = {}
    #: What shards say of their rows: the index of the first row, and the columns.
    fields: list[tuple[int, dict[str, list[str | None]]]] = []
    #: Each item's medium, as far as its name or its shard tells.
    media: list[str | None] = []
    ignored_files: list[FileRef] = []
    listing: str = ""
    metadata: int = 0
    notes: list[str] = []
    warnings: list[str] = []


def list_contents(
    root: str,
    rules: Rules,
    options: Options,
    split_wanted: bool,
    prefix_map: tuple[str, str],
    containers: Collection[str],
) -> Contents:
    listing, scope = list_folder(root), Scope(rules, options)
    for folder, reason in listing.unreadable.items():
        if not scope.excludes(folder):
            raise SourceError(
                f"Cannot list {folder} in {root}: {reason}. Make it readable, or leave it out with "
                "--exclude."
            )
    contents = Contents(metadata=listing.metadata, listing=listing.fingerprint())
    if listing.cycles:
        contents.warnings.append(
            f"Links that lead in a circle were skipped: {truncated_list(listing.cycles)}"
        )
    scope.expect(containers, listing.files)
    archives = archives_to_open(listing.files, scope, os.path.isfile(root))
    archives += [
        i
        for i in listing.files
        if containers and i.path in containers and is_archive(i.path) and i not in archives
    ]
    opened = {archive.path: list_members(archive) for archive in archives}
    files = with_members(listing.files, opened) if opened else listing.files
    apply_prefix_map(files, prefix_map)
    files = sorted(files, key=attrgetter("path"))
    paths = [item.path for item in files]
    # One search of all the names together spares most sources a test of each.
    names = "/".join(paths)
    if scope.is_narrow or "manilock" in names or "manifests/" in names or "runs/" in names:
        files = list(filter(scope.holds, files))
    if idle := _idle_globs(options.exclude, paths, listing.keys, listing.unreadable):
        contents.warnings.append(f"--exclude {truncated_list(idle)} matches no file.")
    if is_ignored(names):
        contents.ignored_files = [item for item in files if is_ignored(item.path)]
        files = [item for item in files if not is_ignored(item.path)]
    contents.items = files
    _check_names(contents.items)
    packed = [i for i in contents.items if i.path.lower().endswith((".parquet", *ARCHIVE_ENDINGS))]
    packed = [item for item in packed if not (is_archive(item.path) and is_checkpoint(item))]
    if closed := [item.path for item in packed if item.pack.name or is_archive(item.path)]:
        contents.notes.append(
            f"Pinned as plain files, not opened: {truncated_list(closed)}. An archive is "
            "opened where no "
            "audio lies beside it, and nothing is opened inside one."
        )

    shards, unused = [], dict[str, None]()
    for file in (item for item in packed if item.path not in closed):
        from manilock.containers.parquet import hash_other_audio, read_shard

        read_bytes(file, 0)  # A pointer file must not be taken for a damaged shard.
        if rows := read_shard(file, rules, options):
            if options.reading > 1:
                hashes = hash_other_audio(file, rows, options.audio_column)
                rows.fields |= {f"{name}_sha256": values for name, values in hashes.items()}
                unused |= dict.fromkeys(hashes)
            contents.names |= dict(enumerate(rows.names, len(contents.items)))
            contents.fields.append((len(contents.items), rows.fields))
            contents.items += rows.items
            shards.append((file.path, rows))
    if unused:
        contents.notes.append(
            f"The audio in {truncated_list(list(unused))} is not among the clips, nor in the "
            "digest. Its "
            "hashes are kept as a column, which the version covers."
        )
    _add_splits(shards, split_wanted)
    contents.media = [media_type(item.path) for item in contents.items]
    for index in contents.names:
        contents.media[index] = contents.media[index] or "audio"
    return contents


def _idle_globs(globs: Sequence[str], *paths: Collection[str]) -> list[str]:
    return [glob for glob in globs if not any(map(glob_pattern([glob]).match, chain(*paths)))]


def archives_to_open(files: Sequence[FileRef], scope: Scope, one_file: bool) -> list[FileRef]:
    """Beside loose audio, an archive is most likely what that audio was unpacked from."""
    wanted = (
        item for item in files if (one_file or scope(item.path)) and not is_ignored(item.path)
    )
    archives = []
    for item in wanted:
        if media_type(item.path) == "audio":
            return []
        if is_archive(item.path):
            archives.append(item)
    return [item for item in archives if not is_checkpoint(item)]


def list_members(archive: FileRef) -> list[FileRef]:
    read_bytes(archive, 0)  # A pointer file must not be taken for a damaged archive.
    return open_archive(archive)


def _add_splits(shards: Sequence[tuple[str, "ShardRows"]], wanted: bool) -> None:
    """Take splits from names such as test-00000-of-00002, where they tell clips apart."""
    found = [_SHARD_SPLIT.search(path) for path, _ in shards]
    if wanted or len({match[1] for match in found if match}) > 1:
        for match, (_, rows) in zip(found, shards, strict=True):
            if match:
                rows.fields.setdefault("split", [match[1]] * len(rows.items))


def apply_prefix_map(items: Iterable[FileRef], prefix_map: tuple[str, str]) -> None:
    """Give files the paths that they were pinned under, where a copy has other top folders."""
    pinned, local = prefix_map
    if pinned != local:
        for item in items:
            if item.path.startswith(local):
                item.path = pinned + item.path[len(local) :]


def read_bytes(item: FileRef, most: int) -> bytes:
    """Return a file's bytes, or the first `most` of a large one. A pointer file is refused."""
    for opened in item.pack.read([item.key]):
        if isinstance(opened, ReadError):
            raise unreadable_error([(item, opened)])
        data = opened[0] if isinstance(opened[0], bytes) else opened[0].read(most)
    if fault := pointer_error(data):
        raise unreadable_error([(item, fault)])
    return data


def unreadable_error(faults: Sequence[tuple[FileRef, ReadError]]) -> SourceError:
    first, fault = faults[0]
    more = (
        f" {pluralize(len(faults) - 1, 'more file')} cannot be read either." if faults[1:] else ""
    )
    advice = "" if ";" in fault.detail else " Mend it, or leave it out with --exclude."
    return SourceError(f"Cannot read {first}: {fault.detail}.{more}{advice}")


def _check_names(items: Iterable[FileRef]) -> None:
    """Refuse names that a manifest cannot hold or tell apart. `items` are sorted by path."""
    previous = None
    for item in items:
        if (
            item.path.endswith(".z01")
            and not item.pack.name
            and not os.path.exists(main_part(item.file))
        ):
            raise InputError(f"{item.path} is one part of a split zip. Put the .zip beside it.")
        if not item.path.isascii() and re.search("[\ud800-\udfff]", item.path):
            raise InputError(
                f"The name {item.path!a} is not UTF-8. Rename the file, or leave it out with "
                "--exclude."
            )
        if previous and (previous.path, previous.pack) == (item.path, item.pack):
            raise InputError(
                f"{previous.key!a} and {item.key!a} are one name in two Unicode forms, which other "
                "systems cannot keep apart. Rename or delete one of them."
            )
        previous = item
