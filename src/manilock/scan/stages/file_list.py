"""The first stage: list a source's files, with its archives and shards opened."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter

from manilock.containers.archive import (
    ARCHIVE_ENDINGS,
    is_archive,
    is_checkpoint,
    with_members,
)
from manilock.containers.base import FileRef
from manilock.containers.contents import (
    Scope,
    apply_prefix_map,
    archives_to_open,
    list_members,
    read_bytes,
)
from manilock.containers.folder import Listing, list_folder
from manilock.containers.parquet import ShardRows, hash_other_audio, read_shard
from manilock.containers.parts import joined_name, split_zip_name
from manilock.errors import InputError, SourceError
from manilock.model.manifest import value_counts
from manilock.model.paths import glob_pattern, is_ignored, media_type
from manilock.model.selection import Condition
from manilock.scan.fields import overlay_fields
from manilock.scan.file_table import FileTable, is_utf8
from manilock.scan.path_parser import PathParser
from manilock.scan.plan import Plan
from manilock.scan.summary import Summary
from manilock.text import truncated_list

_SHARD_SPLIT = re.compile(r"(?:^|/)([^/]+?)-\d+-of-\d+[^/]*$")


def list_files(plan: Plan, summary: Summary) -> FileTable:
    """Return the files and archives' members by path, then shards' rows, then ignored files."""
    refs, ignored = _list_in_scope(plan, summary)
    _check_names(refs)
    shards = _read_shards(_parquet_files(refs, plan, summary), plan, summary)
    return FileTable.concat(
        [
            FileTable.from_refs(refs).with_columns(
                row_name=None, media_type=[media_type(ref.path) for ref in refs]
            ),
            *_shard_tables(shards, plan),
            FileTable.from_refs(ignored).with_columns(ignored=True),
        ]
    )


def _list_in_scope(plan: Plan, summary: Summary) -> tuple[list[FileRef], list[FileRef]]:
    """Return the files that the plan includes, sorted by path, with the ignored ones apart."""
    listing, scope = list_folder(plan.root), Scope(plan.rules, plan.options)
    for folder, reason in listing.unreadable.items():
        if not scope.excludes(folder):
            raise SourceError(
                f"Cannot list {folder} in {plan.root}: {reason}. Make it readable, or leave it out "
                "with --exclude."
            )
    summary.listing, summary.ignored = listing.fingerprint(), listing.metadata
    if listing.cycles:
        summary.warnings.append(
            f"Links that lead in a circle were skipped: {truncated_list(listing.cycles)}"
        )
    refs = _open_archives(listing, scope, plan)
    apply_prefix_map(refs, plan.prefix_map)
    refs = sorted(refs, key=attrgetter("path"))
    paths = [ref.path for ref in refs]
    if unused := _unused_globs(plan.options.exclude, paths, listing.keys, listing.unreadable):
        summary.warnings.append(f"--exclude {truncated_list(unused)} matches no file.")
    # One search of all the names together spares most sources a test of each.
    names = "/".join(paths)
    if scope.is_narrow or "manilock" in names or "manifests/" in names or "runs/" in names:
        refs = list(filter(scope.includes_file, refs))
    if not is_ignored(names):
        return refs, []
    return [r for r in refs if not is_ignored(r.path)], [r for r in refs if is_ignored(r.path)]


def _open_archives(listing: Listing, scope: Scope, plan: Plan) -> list[FileRef]:
    """Return a folder's files, with each archive that is to be opened replaced by its members."""
    # For a comparison with a pin, the pin's archives are opened whatever lies beside them now.
    pinned = value_counts(plan.known.table["container"]) if plan.known and plan.lenient else {}
    scope.note_missing_containers(pinned, listing.files)
    archives = archives_to_open(listing.files, scope, os.path.isfile(plan.root))
    if plan.options.reading == 1:  # It took the pieces of an archive for plain files.
        archives = [ref for ref in archives if is_archive(ref.path)]
    archives += [
        ref
        for ref in (listing.files if pinned else ())
        if ref.path in pinned and is_archive(joined_name(ref.path)) and ref not in archives
    ]
    members = {archive.path: list_members(archive) for archive in archives}
    return with_members(listing.files, members) if members else listing.files


def _unused_globs(globs: Sequence[str], *paths: Collection[str]) -> list[str]:
    return [glob for glob in globs if not any(map(glob_pattern([glob]).match, chain(*paths)))]


def _check_names(refs: Iterable[FileRef]) -> None:
    """Refuse names that a manifest cannot store or tell apart. `refs` are sorted by path."""
    previous = None
    for ref in refs:
        if (
            ref.path.endswith(".z01")
            and not ref.container.name
            and not os.path.exists(split_zip_name(ref.file) or "")
        ):
            raise InputError(f"{ref.path} is one part of a split zip. Put the .zip beside it.")
        if not is_utf8(ref.path):
            raise InputError(
                f"The name {ref.path!a} is not UTF-8. Rename the file, or leave it out with "
                "--exclude."
            )
        if previous and previous.path == ref.path and previous.container is ref.container:
            raise InputError(
                f"{previous.key!a} and {ref.key!a} are one name in two Unicode forms, which other "
                "systems cannot keep apart. Rename or delete one of them."
            )
        previous = ref


def _parquet_files(refs: Sequence[FileRef], plan: Plan, summary: Summary) -> list[FileRef]:
    """Return the Parquet files that can be opened, and note the containers that stay closed."""
    endings = (".parquet", *ARCHIVE_ENDINGS)
    packed = [ref for ref in refs if ref.path.lower().endswith(endings)]
    packed = [ref for ref in packed if not (is_archive(ref.path) and is_checkpoint(ref))]
    closed = [ref.path for ref in packed if ref.container.name or is_archive(ref.path)]
    # The archives that hold protocols are opened later, for those alone.
    rules = (*plan.rules.protocols, *plan.options.protocols)
    with_protocols = tuple(f"/{name}" for rule in rules for name in rule.archives)
    if unread := [path for path in closed if not f"/{path}".endswith(with_protocols)]:
        summary.notes.append(
            f"Pinned as plain files, not opened: {truncated_list(unread)}. An archive is opened "
            "where no audio lies beside it, and nothing is opened inside one."
        )
    return [ref for ref in packed if ref.path not in closed]


def _read_shards(refs: Sequence[FileRef], plan: Plan, summary: Summary) -> dict[str, ShardRows]:
    """Return the rows of each Parquet file that embeds audio, by the file's path."""
    shards, other_audio = {}, dict[str, None]()
    for ref in refs:
        read_bytes(ref, 0)  # A pointer file must not be taken for a damaged shard.
        if rows := read_shard(ref, plan.rules, plan.options):
            if plan.options.reading > 1:
                hashes = hash_other_audio(ref, rows, plan.options.audio_column)
                rows.fields |= {f"{name}_sha256": values for name, values in hashes.items()}
                other_audio |= dict.fromkeys(hashes)
            shards[ref.path] = rows
    if other_audio:
        summary.notes.append(
            f"The audio in {truncated_list(list(other_audio))} is not among the clips, nor in the "
            "digest. Its hashes are kept as a column, which the version covers."
        )
    return shards


def _shard_tables(shards: dict[str, ShardRows], plan: Plan) -> Iterator[FileTable]:
    """Yield each shard's rows, with its columns as their fields."""
    # A name such as test-00000-of-00002 gives a split, if that tells clips apart or is selected by.
    splits = {path: match[1] for path in shards if (match := _SHARD_SPLIT.search(path))}
    by_split = any(Condition.parse(rule).field == "split" for rule in plan.selection.where)
    use_splits = by_split or len(set(splits.values())) > 1
    parse, field_names = PathParser(plan.rules.patterns), dict[str, None]()
    for path, rows in shards.items():
        row_names = [f"{path}/{name}" for name in rows.names]
        # A recipe knows better: the shards of ASVspoof's eval are called "test".
        by_recipe = (plan.options.reading > 1 and "split" in parse(name) for name in row_names)
        if use_splits and path in splits and not all(by_recipe):
            rows.fields.setdefault("split", [splits[path]] * len(rows.items))
        files = FileTable.from_refs(rows.items).with_columns(
            row_name=row_names,
            media_type=[media_type(ref.path) or "audio" for ref in rows.items],
        )
        files = overlay_fields(files, rows.fields, plan.options.reading, field_names)
        field_names |= dict.fromkeys(files.field_names)
        yield files
