"""The stage that decides which files are clips, which are unlisted media, and which sidecars."""

import pyarrow.compute as pc

from manilock.containers.archive import is_archive
from manilock.containers.parts import joined_name
from manilock.containers.unopened import find_unopened, require_opened
from manilock.model.manifest import CLIP, SIDECAR, UNLISTED
from manilock.model.paths import without_extension, without_media_extension
from manilock.scan.file_table import FileTable, Mask, count_true, distinct
from manilock.scan.plan import Plan
from manilock.scan.stages.clip_ids import top_folders
from manilock.scan.summary import Summary
from manilock.text import truncated_list


def assign_roles(files: FileTable, plan: Plan, summary: Summary) -> FileTable:
    """Add `role`. Now that the clips are known, their ids are made final."""
    is_media = files["media_type"].is_valid()
    is_clip = _narrowed_clips(files, summary)
    if is_clip is None:
        is_clip = is_media
    elif plan.options.reading > 1:
        files = _rename_clips(files, is_clip, plan, summary)
    other_roles = pc.if_else(is_media, UNLISTED, pc.if_else(files["ignored"], None, SIDECAR))
    is_clip = pc.or_(is_clip, files["absent_from"].is_valid())
    files = files.with_columns(role=pc.if_else(is_clip, CLIP, other_roles))
    summary.ignored += files["role"].null_count
    if plan.options.reading > 1 and not plan.lenient:
        _check_unopened(files, summary)
    return files


def _narrowed_clips(files: FileTable, summary: Summary) -> Mask | None:
    """Return which files are clips, or None if nothing rules out any media file."""
    if summary.has_list:
        return files["listed"]
    is_stray = pc.and_not(files["stray"], files["listed"])
    if not count_true(is_stray):
        return None
    summary.notes.append(
        f"Hashed, but not taken for clips: {truncated_list(sorted(files.values('path', is_stray)))}"
        ". To make clips of such images or videos, list all clips with --protocol."
    )
    return pc.and_not(files["media_type"].is_valid(), is_stray)


def _rename_clips(files: FileTable, is_clip: Mask, plan: Plan, summary: Summary) -> FileTable:
    """Cut from ids the folders that the clips share, whatever other files there are."""
    top = top_folders(files, is_clip, plan)
    if top != summary.top_folders:
        summary.top_folders = top
        by_path = pc.and_not(is_clip, files["id_given"])
        paths, rows = files.values("path", by_path), files.values("row", by_path)
        # A shard's row is audio whatever its name ends in, so a dot may be part of that name.
        stems = (
            without_extension(path) if row is None else without_media_extension(path)
            for path, row in zip(paths, rows, strict=True)
        )
        files = files.with_values("id", by_path, [stem.removeprefix(top) for stem in stems])
    # A list of ids that names another file must not select a clip by it.
    is_unlisted = pc.and_not(files["media_type"].is_valid(), is_clip)
    if not count_true(is_unlisted):
        return files
    has_clip_id = pc.is_in(files["id"], files["id"].filter(is_clip))
    return files.with_columns(id=pc.if_else(pc.and_(is_unlisted, has_clip_id), None, files["id"]))


def _check_unopened(files: FileTable, summary: Summary) -> None:
    """Refuse a source whose clips may be in archives or shards that were not opened, or warn."""
    is_clip = pc.and_(files.has_role(CLIP), files["absent_from"].is_null())
    if summary.has_list and count_true(is_clip):
        return
    containers = files.container_names()
    opened = set(distinct(containers.filter(pc.invert(files["ignored"]))))
    sidecars = files.only().filter(files.has_role(SIDECAR)).refs()
    # A tar that gave clips was read as it should be, and so was a shard that gave rows.
    unopened = find_unopened(
        [ref for ref in sidecars if joined_name(ref.path) not in opened],
        set(distinct(containers.filter(is_clip))),
    )
    if not unopened:
        return
    require_opened(unopened, files.only().filter(is_clip).refs())
    # `list_files` has a note of its own on archives.
    if paths := [ref.path for ref, *_ in unopened if not is_archive(ref.path)]:
        summary.warnings.append(
            f"Not opened, so any clips in them are not in the digest: {truncated_list(paths)}."
        )
