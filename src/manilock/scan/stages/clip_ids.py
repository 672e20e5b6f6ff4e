"""The stage that gives each media file an id, and the fields that a recipe reads from its path."""

import pyarrow as pa
import pyarrow.compute as pc

from manilock.model.columns import mask_of, to_list
from manilock.model.manifest import UNLISTED
from manilock.model.paths import shared_folders, without_media_extension
from manilock.scan.fields import Column, parse_names
from manilock.scan.file_table import FileTable, Mask
from manilock.scan.plan import Plan
from manilock.scan.strays import find_strays
from manilock.scan.summary import Summary


def name_clips(files: FileTable, plan: Plan, summary: Summary) -> FileTable:
    """Add `id`, `id_given` and `stray`.

    An id comes from the recipe's patterns, or else it is the path without its extension and the
    top folders. Ids are given before anything is selected, so a selection never changes one.
    """
    paths, media = files.values("path"), files.values("media_type")
    is_media = files["media_type"].is_valid()
    is_stray = mask_of(_strays(paths, media, plan, summary), len(files))
    top = summary.top_folders = top_folders(files, pc.and_not(is_media, is_stray), plan)
    files = files.with_columns(id=None, stray=is_stray)
    if plan.rules.patterns:
        files = _apply_patterns(files, plan)
    by_path = [
        media_type and without_media_extension(path).removeprefix(top)
        for path, media_type in zip(paths, media, strict=True)
    ]
    ids = pc.coalesce(files["id"], pa.array(by_path, pa.string()))
    return files.with_columns(id=ids, id_given=files["id"].is_valid())


def top_folders(files: FileTable, where: Mask, plan: Plan) -> str:
    """Return the folders to cut from ids: the plan's, or else those that these files share."""
    if plan.top_folders is not None:
        return plan.top_folders
    first_and_last = pc.min_max(files["path"].filter(where)).as_py().values()
    return shared_folders([path for path in first_and_last if path is not None])


def _strays(paths: list[str], media: Column, plan: Plan, summary: Summary) -> set[int]:
    if plan.options.reading == 1:
        return set()
    strays, pinned = find_strays(paths, media), plan.known if plan.lenient else None
    if pinned and not summary.has_list and not {"image", "video"}.isdisjoint(media):
        # A pinned file keeps its role, whatever files have come or gone.
        roles = dict(zip(pinned.values("path"), pinned.values("role"), strict=True))
        for index, media_type in enumerate(media):
            if media_type in ("image", "video") and (role := roles.get(paths[index])):
                (strays.add if role == UNLISTED else strays.discard)(index)
    return strays


def _apply_patterns(files: FileTable, plan: Plan) -> FileTable:
    names = pc.coalesce(files["row_name"], files["path"])
    names = pc.if_else(files["media_type"].is_valid(), names, None)
    ids, parsed = parse_names(to_list(names), plan.rules)
    # What a shard's own columns say overrides the patterns.
    fields = {name: pa.array(values, pa.string()) for name, values in parsed.items()}
    for name in files.field_names:
        column = files.field(name)
        fields[name] = pc.coalesce(column, fields[name]) if name in fields else column
    return files.without_fields(files.field_names).with_fields(fields).with_columns(id=ids)
