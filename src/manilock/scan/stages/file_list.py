"""The first stage: list a source's files, with its archives and shards opened."""

import os
import posixpath
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter

from manilock.containers.archive import (
    ARCHIVE_ENDINGS,
    Purpose,
    is_archive,
    is_checkpoint,
    kind_by_name,
    with_members,
)
from manilock.containers.base import Archive, FileRef
from manilock.containers.contents import (
    Scope,
    apply_prefix_map,
    archives_to_open,
    list_members,
    read_bytes,
    rule_names,
)
from manilock.containers.folder import Listing
from manilock.containers.parts import split_zip_name
from manilock.containers.shard_layout import (
    SHARD_ENDINGS,
    is_map_cache,
    missing_siblings,
    numbered_split,
    shard_split,
)
from manilock.containers.shard_rows import ShardRows, hash_other_audio, read_shard
from manilock.errors import InputError, SourceError
from manilock.model.paths import glob_pattern, is_ignored, media_type
from manilock.model.rules import ProtocolRule
from manilock.model.selection import Condition, excludes
from manilock.scan.fields import overlay_fields
from manilock.scan.file_table import FileTable, is_utf8
from manilock.scan.locate import pinned_archives
from manilock.scan.path_parser import PathParser
from manilock.scan.plan import Plan
from manilock.scan.row_names import rename_rows
from manilock.scan.summary import Summary
from manilock.tables.file_sets import has_parts, parts_of
from manilock.text import truncated_list


def list_files(listing: Listing, plan: Plan, summary: Summary) -> FileTable:
    """Return the files and archives' members by path, then shards' rows, then ignored files."""
    refs, ignored = _list_in_scope(listing, plan, summary)
    _check_names(refs)
    shard_files = _shard_files(refs, plan, summary)
    shards = _read_shards(shard_files, plan, summary)
    _add_splits([ref for ref in shard_files if ref.path in shards], shards, plan)
    _make_names_unique(shards, plan, summary)
    return FileTable.concat(
        [
            FileTable.from_refs(refs).with_columns(
                row_name=None, media_type=[media_type(ref.path) for ref in refs]
            ),
            *_shard_tables(shards, plan),
            FileTable.from_refs(ignored).with_columns(ignored=True),
        ]
    )


def _list_in_scope(
    listing: Listing, plan: Plan, summary: Summary
) -> tuple[list[FileRef], list[FileRef]]:
    """Return the files that the plan includes, sorted by path, with the ignored ones apart."""
    scope = Scope(plan.rules, plan.options)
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
    refs = _open_archives(listing, scope, plan, summary)
    apply_prefix_map(refs, plan.prefix_map)
    refs = sorted(refs, key=attrgetter("path"))
    paths = [ref.path for ref in refs]
    if unused := _unused_globs(plan.options.exclude, paths, listing.keys, listing.unreadable):
        summary.warnings.append(f"--exclude {truncated_list(unused)} matches no file.")
    # One search of all the names together spares most sources a test of each.
    names = "/".join(paths)
    if scope.is_narrow or "manilock" in names or "manifests/" in names or "runs/" in names:
        included = list(filter(scope.includes_file, refs))
        protocols = _filtered_protocols(refs, included, scope, plan) if scope.is_narrow else []
        refs = sorted(included + protocols, key=attrgetter("path")) if protocols else included
    if not is_ignored(names):
        return refs, []
    return [r for r in refs if not is_ignored(r.path)], [r for r in refs if is_ignored(r.path)]


def _filtered_protocols(
    refs: Sequence[FileRef], included: Sequence[FileRef], scope: Scope, plan: Plan
) -> list[FileRef]:
    """Return the files of each protocol that is needed, and of which the globs left no copy."""
    rules = list(plan.options.protocols)
    if plan.options.reading > 2 and plan.options.include and not rules:
        rules = [rule for rule in plan.rules.protocols if _lists_any(rule, included, plan)]
    kept, others = ([r for r in files if not media_type(r.path)] for files in (included, refs))
    lost = [rule for rule in rules if not any(rule_names(rule, ref.path) for ref in kept)]
    wanted = {ref.path for ref in others if any(rule_names(rule, ref.path) for rule in lost)}
    # A Kaldi folder's labels, for one, are in files beside the one that is named.
    present = {ref.path for ref in kept}
    allowed = {ref.path for ref in others if not scope.excludes(ref.path)}
    for path in filter(has_parts, wanted | present):
        if any(rule_names(rule, path) for rule in rules):
            wanted.update(parts_of(path, allowed))
    return [ref for ref in others if ref.path in wanted and ref.path not in present]


def _lists_any(rule: ProtocolRule, refs: Sequence[FileRef], plan: Plan) -> bool:
    """Tell whether a recipe's protocol, which may be that of one split, is for any of the files."""
    parse, where = PathParser(plan.rules.patterns), [f"{f}={v}" for f, v in rule.set.items()]
    return any(media_type(ref.path) and not excludes(where, parse(ref.path)) for ref in refs)


def _open_archives(listing: Listing, scope: Scope, plan: Plan, summary: Summary) -> list[FileRef]:
    """Return a folder's files, with each archive that is to be opened replaced by its members."""
    # For a comparison with a pin, the pin's archives are opened whatever lies beside them now.
    known = plan.known if plan.lenient else None
    pinned = pinned_archives(known) if known else set()
    scope.note_missing_containers({*pinned, *(known.shards if known else ())}, listing.files)
    archives = archives_to_open(listing.files, scope, os.path.isfile(plan.root))
    if plan.options.reading < 3:  # It took the pieces of an archive for plain files.
        archives = [ref for ref in archives if is_archive(ref.path)]
    by_path = {ref.path: ref for ref in archives}
    by_path |= {ref.path: ref for ref in (listing.files if pinned else ()) if ref.path in pinned}
    purpose = Purpose(plan.options.reading, hashes=not plan.lenient or plan.options.bytes_only)
    members = {path: list_members(ref, purpose) for path, ref in by_path.items()}
    misnamed = [
        f"{archive.name} is {archive.kind}"
        for archive in (refs[0].container for refs in members.values() if refs)
        if isinstance(archive, Archive) and kind_by_name(archive.name) not in (None, archive.kind)
    ]
    if misnamed:
        summary.notes.append(f"Read by content, and not by name: {truncated_list(misnamed)}.")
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
            archive = ref.container.name
            place, unpack = (
                (f" in {archive}", "Unpack it and rename") if archive else ("", "Rename")
            )
            raise InputError(
                f"The name {ref.path!a}{place} is not UTF-8. {unpack} the file, or leave it out "
                "with --exclude."
            )
        if previous and previous.path == ref.path and previous.container is ref.container:
            raise InputError(
                f"{previous.key!a} and {ref.key!a} are one name in two Unicode forms, which other "
                "systems cannot keep apart. Rename or delete one of them."
            )
        previous = ref


def _shard_files(refs: Sequence[FileRef], plan: Plan, summary: Summary) -> list[FileRef]:
    """Return the shards that can be opened, and note the containers that stay closed."""
    endings = (*SHARD_ENDINGS[: 1 if plan.options.reading < 3 else None], *ARCHIVE_ENDINGS)
    packed = [ref for ref in refs if ref.path.lower().endswith(endings)]
    packed = [ref for ref in packed if not is_map_cache(ref.path)]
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
    return [ref for ref in packed if not (ref.container.name or is_archive(ref.path))]


def _read_shards(refs: Sequence[FileRef], plan: Plan, summary: Summary) -> dict[str, ShardRows]:
    """Return the rows of each shard that embeds audio, by the file's path."""
    shards, other_audio = {}, dict[str, None]()
    for ref in refs:
        read_bytes(ref, 0)  # A pointer file must not be taken for a damaged shard.
        if rows := read_shard(ref, plan.rules, plan.options):
            if plan.options.reading > 1:
                hashes = hash_other_audio(ref, rows, plan.options.audio_column)
                rows.fields |= {f"{name}_sha256": values for name, values in hashes.items()}
                other_audio |= dict.fromkeys(hashes)
            shards[ref.path] = rows
    is_narrowed = plan.left_out or plan.options.include or plan.options.exclude
    if not (plan.lenient or plan.partial or is_narrowed):
        _require_saved_shards([ref for ref in refs if ref.path in shards])
    if other_audio:
        summary.notes.append(
            f"The audio in {truncated_list(list(other_audio))} is not among the clips, nor in the "
            "digest. Its hashes are kept as a column, which the version covers."
        )
    return shards


def _require_saved_shards(refs: Sequence[FileRef]) -> None:
    """Refuse a saved dataset that has lost a shard, since its clips would silently be absent."""
    for folder, ref in {posixpath.dirname(ref.path): ref for ref in refs}.items():
        if missing := [posixpath.join(folder, name) for name in missing_siblings(ref)]:
            raise InputError(
                f"The dataset's state.json lists {truncated_list(missing)}, which the source does "
                "not have. Get the whole dataset, or pass --partial to go on without those clips."
            )


def _add_splits(refs: Sequence[FileRef], shards: dict[str, ShardRows], plan: Plan) -> None:
    """Give rows the split of their shard, if that tells clips apart or is selected by."""
    is_new = plan.options.reading > 2
    splits = {ref.path: shard_split(ref) if is_new else numbered_split(ref.path) for ref in refs}
    by_split = any(Condition.parse(rule).field == "split" for rule in plan.selection.where)
    if not by_split and len(set(filter(None, splits.values()))) < 2:
        return
    parse = PathParser(plan.rules.patterns)
    for path, rows in shards.items():
        # A recipe knows better: the shards of ASVspoof's eval are called "test".
        by_recipe = (is_new and "split" in parse(f"{path}/{name}") for name in rows.names)
        if splits[path] and not all(by_recipe):
            rows.fields.setdefault("split", [splits[path]] * len(rows.items))


def _make_names_unique(shards: dict[str, ShardRows], plan: Plan, summary: Summary) -> None:
    is_chosen = plan.options.name_column or plan.rules.columns or plan.rules.patterns
    if not shards or is_chosen or plan.options.reading < 3:
        return
    keeps_ids = plan.known and (plan.lenient or plan.selection)
    pinned = set(plan.known.values("path")) if plan.known and keeps_ids else ()
    if naming := rename_rows(shards, pinned):
        summary.notes.append(
            f"Different rows have the same name, so the rows are named by {naming}. To choose "
            "another column, give --name-column."
        )


def _shard_tables(shards: dict[str, ShardRows], plan: Plan) -> Iterator[FileTable]:
    """Yield each shard's rows, with its columns as their fields."""
    field_names = dict[str, None]()
    for path, rows in shards.items():
        row_names = [f"{path}/{name}" for name in rows.names]
        files = FileTable.from_refs(rows.items).with_columns(
            row_name=row_names,
            media_type=[media_type(ref.path) or "audio" for ref in rows.items],
        )
        files = overlay_fields(files, rows.fields, plan.options.reading, field_names)
        field_names |= dict.fromkeys(files.field_names)
        yield files
