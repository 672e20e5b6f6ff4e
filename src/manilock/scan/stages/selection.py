"""The stages that mark the files that a selection takes, and then drop the others."""

import hashlib
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from manilock.errors import InputError, SourceError, UsageError
from manilock.model.digest import hash_ids
from manilock.model.manifest import CLIP, SIDECAR, UNLISTED
from manilock.model.selection import IdList, Sample, Selection, allowed_values, check_conditions
from manilock.scan.file_table import (
    FileTable,
    Mask,
    count_true,
    distinct,
    has_text,
    is_in,
    matches,
)
from manilock.scan.plan import NameList, Plan
from manilock.scan.summary import Summary
from manilock.tables.cells import Cells
from manilock.tables.hints import leading_zero_hints
from manilock.tables.match import match_rows
from manilock.tables.protocol import ProtocolTable
from manilock.text import pluralize, truncated_list


def select_files(files: FileTable, plan: Plan, summary: Summary) -> FileTable:
    """Add `selected`. Absent clips take part, so that a partial copy draws the same sample."""
    ids = _resolve_ids(files, plan.ids, plan.partial)
    exclude_ids = _resolve_ids(files, plan.exclude_ids, plan.partial)
    summary.id_lists = (ids, exclude_ids)
    summary.selection = replace(
        plan.selection, ids=_id_list(ids), exclude_ids=_id_list(exclude_ids)
    )
    if plan.lenient:
        selected = _select_like_pin(files, plan)
    else:
        selected = _select(files, plan.selection, ids, exclude_ids)

    is_absent = pc.and_(selected, files["absent_from"].is_valid())
    summary.absent = count_true(is_absent)
    if summary.absent and not (plan.partial or plan.lenient):
        raise _absent_error(files, is_absent, plan.root)
    selected = pc.and_not(selected, is_absent)
    if plan.left_out:
        selected = pc.and_not(selected, is_in(files["path"], plan.left_out))
    selected, summary.left_out = _leave_out_unused_containers(files, selected)
    if not plan.lenient:
        _require_files(files, selected, plan)
    return files.with_columns(selected=selected)


def keep_selected(files: FileTable, summary: Summary) -> FileTable:
    """Drop the rows that are not selected, and add one with `outside` for each outside protocol.

    Only clips keep their ids and fields, apart from `media`. A field with no value is dropped.
    """
    files = files.filter(files["selected"])
    is_clip = files.has_role(CLIP)
    names = [name for name in files.field_names if name != "media"]
    fields = {name: pc.if_else(is_clip, files.field(name), None) for name in names}
    files = files.with_fields(fields).without_fields(n for n in names if not has_text(fields[n]))
    files = files.with_columns(id=pc.if_else(is_clip, files["id"], None))
    outside = FileTable.from_refs([file.ref for file in summary.protocols if file.outside])
    return FileTable.concat([files, outside.with_columns(role=SIDECAR, outside=True)])


def _resolve_ids(files: FileTable, lists: Sequence[NameList], partial: bool) -> set[str] | None:
    """Return the ids that the user's lists name, or None if there are no lists."""
    if not lists:
        return None
    paths, ids = files.values("path"), files.values("id")
    resolved = set()
    for name_list in lists:
        names = list(dict.fromkeys(name_list.names))
        table = ProtocolTable(name_list.origin, Cells(names), range(1, len(names) + 1), {})
        matched = [
            ids[indices[0]] if indices else None for indices in match_rows(table, paths, ids)
        ]
        unknown = [name for name, id in zip(names, matched, strict=True) if not id]
        if unknown and not partial:
            hints = "".join(f" {hint}" for hint in leading_zero_hints(unknown, paths))
            raise InputError(
                f"{name_list.origin} names {pluralize(len(unknown), 'clip')} that the source does "
                f"not have: {truncated_list(unknown)}.{hints} Correct the list, or pass --partial "
                "to go on without them."
            )
        resolved |= {id for id in matched if id}
    return resolved


def _id_list(ids: set[str] | None) -> IdList | None:
    return None if ids is None else IdList(count=len(ids), sha256=hash_ids(ids))


def _select(
    files: FileTable, selection: Selection, ids: set[str] | None, exclude_ids: set[str] | None
) -> Mask:
    """Return the selected clips, the unlisted media that the conditions allow, and all sidecars."""
    _check_conditions(files, selection.where)
    clips = _where(files, files.has_role(CLIP), selection.where)
    if ids is not None:
        clips = pc.and_(clips, is_in(files["id"], ids))
    if exclude_ids:
        clips = pc.and_not(clips, is_in(files["id"], exclude_ids))
    if selection.exclude_samples:
        clips = pc.and_not(clips, _draw_samples(files, clips, selection.exclude_samples))
    if selection.samples:
        clips = pc.and_(clips, _draw_samples(files, clips, selection.samples))
    if selection and not count_true(clips):
        raise UsageError(f"No clip meets the whole selection ({selection}). Loosen it.")

    selected = pc.or_(clips, files.has_role(SIDECAR))
    if ids is None and not selection.samples:
        selected = pc.or_(selected, _where(files, files.has_role(UNLISTED), selection.where))
    return selected


def _select_like_pin(files: FileTable, plan: Plan) -> Mask:
    """Return the files to compare with a pin: its own paths, and all that it could have taken."""
    selected = files["role"].is_valid()
    for field, allows in allowed_values(plan.selection.where).items():
        column = _column(files, field)
        possible = pc.or_(is_in(column, ["", None]), matches(column, allows))
        if plan.known:
            possible = pc.or_(possible, pc.is_in(files["path"], plan.known.table["path"]))
        selected = pc.and_(selected, possible)
    return selected


def _column(files: FileTable, field: str) -> pa.ChunkedArray:
    return files["id"] if field == "id" else files.field(field)


def _where(files: FileTable, candidates: Mask, where: Sequence[str]) -> Mask:
    """Return the candidates that satisfy all the conditions."""
    for field, allows in allowed_values(where).items():
        candidates = pc.and_(candidates, matches(_column(files, field), allows))
    return candidates


def _check_conditions(files: FileTable, where: Sequence[str]) -> None:
    if where:
        fields = {"id", *(name for name in files.field_names if has_text(files.field(name)))}
        check_conditions(where, fields, lambda field: distinct(_column(files, field)))


def _draw_samples(files: FileTable, clips: Mask, samples: Sequence[Sample]) -> Mask:
    """Return the rows whose ids are in any of these samples of `clips`."""
    drawn: set[str | None] = set()
    for sample in samples:
        _check_conditions(files, sample.where)
        ids = set(files.values("id", _where(files, clips, sample.where)))
        if len(ids) < sample.count:
            raise UsageError(
                f"Cannot draw {sample}: there are only {len(ids):,} such clips. Ask for fewer."
            )
        ranks = sorted((hashlib.sha256(f"{sample.seed}:{id}".encode()).digest(), id) for id in ids)
        drawn.update(id for _, id in ranks[: sample.count])
    return is_in(files["id"], drawn)


def _leave_out_unused_containers(files: FileTable, selected: Mask) -> tuple[Mask, list[str]]:
    """Return the selection without the shards that it takes nothing from, and the paths left out.

    An archive or shard with nothing selected in it is left out as a whole, and need not be there.
    """
    could_be_selected = pc.and_(files["role"].is_valid(), files["absent_from"].is_null())
    if count_true(selected) == count_true(could_be_selected):
        return selected, []
    containers = files.container_names()
    unused = set(distinct(containers.drop_null())) - set(distinct(containers.filter(selected)))
    selected = pc.and_not(selected, pc.and_(containers.is_null(), is_in(files["path"], unused)))
    is_kept = pc.is_in(files["path"], files["path"].filter(selected))
    return selected, sorted(
        {*files.values("path", pc.and_not(could_be_selected, is_kept)), *unused}
    )


def _require_files(files: FileTable, selected: Mask, plan: Plan) -> None:
    """Refuse a pin of no files, or of no clips where a recipe or protocol should give some."""
    if not count_true(selected):
        raise SourceError(
            f"{plan.root} holds no file to pin. Check the path, its mount, and any --include or "
            "--exclude."
        )
    expects_clips = plan.rules.patterns or plan.rules.protocols or plan.options.protocols
    if expects_clips and not count_true(pc.and_(selected, files.has_role(CLIP))):
        media = files.values("path", pc.and_not(selected, files.has_role(SIDECAR)))
        raise InputError(
            f"No file in {plan.root} is a clip by this recipe or protocol; it holds "
            f"{truncated_list(media or files.values('path', selected))}. Check the path, or pin "
            "the files as they are with --no-recipe."
        )


def _absent_error(files: FileTable, is_absent: Mask, root: str) -> InputError:
    absent = files.filter(is_absent)
    names, origins = absent.values("path"), sorted(distinct(absent["absent_from"]))
    in_common = [
        f"{field} {truncated_list(sorted(values))}"
        for field in ("split", "speaker", "attack", "label")
        if None not in (values := distinct(absent.field(field)))
        and len(values) <= 3
        and len(values) < len(distinct(files.field(field).drop_null()))
    ]
    hints = f" All of them have {' and '.join(in_common)}." if in_common else ""
    hints += "".join(f" {hint}" for hint in leading_zero_hints(names, files.values("path")))
    if len(names) == count_true(files.has_role(CLIP)) and all(" " in name for name in names):
        hints += " If their first word is a column of its own, name the columns with --columns."
    listed = pluralize(count_true(files.has_role(CLIP)), "clip")
    return InputError(
        f"{len(names):,} of the {listed} listed in {truncated_list(origins)} cannot be found in "
        f"{root}: {truncated_list(names)}.{hints} Complete the copy, select what you have with "
        "--split or --where, or pin it as it is with --partial."
    )
