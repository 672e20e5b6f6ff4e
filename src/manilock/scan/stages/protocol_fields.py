"""The stage that matches the protocols' rows with files, and gives the files their fields."""

from collections.abc import Iterable, Sequence
from itertools import chain

import pyarrow.compute as pc

from manilock.errors import InputError
from manilock.model.columns import mask_of, to_list
from manilock.model.paths import without_extension, without_media_extension
from manilock.scan.fields import (
    Column,
    group_field,
    overlay_fields,
    parse_names,
    without_absolute_folders,
)
from manilock.scan.file_table import FileTable, count_true
from manilock.scan.plan import Plan
from manilock.scan.protocols import LoadedProtocol
from manilock.scan.stages.stated_clips import state_clips
from manilock.scan.strays import find_namesakes
from manilock.scan.summary import Summary
from manilock.tables.hints import path_hints, spelling_hints
from manilock.tables.match import FileIndex, match_indexed
from manilock.tables.protocol import ProtocolTable


def apply_protocols(
    files: FileTable, protocols: Sequence[LoadedProtocol], plan: Plan, summary: Summary
) -> FileTable:
    """Add the protocols' fields, `listed`, and a row with `absent_from` for each absent clip."""
    files = files.with_columns(listed=False, absent_from=None, span=None)
    has_full_list = not all(protocol.rule.optional for protocol in protocols)
    if protocols:
        if plan.options.reading > 1:
            files = _without_namesake_ids(files, protocols)
        files, stated = state_clips(files, protocols, summary)
        files = _join(files, protocols, stated, has_full_list, plan, summary)
        files = _name_listed_files(files, summary.top_folders)
    listed = files["listed"]
    if summary.has_list and not has_full_list:  # The recipe's patterns say what the clips are.
        listed = pc.or_(listed, files["id_given"])
    return files.with_columns(listed=pc.and_(listed, files["absent_from"].is_null()))


def _without_namesake_ids(files: FileTable, protocols: Sequence[LoadedProtocol]) -> FileTable:
    """Take the id from each image or video that a row could name in an audio file's place."""
    if not count_true(pc.not_equal(files["media_type"], "audio")):
        return files
    names = (name for protocol in protocols for name in protocol.table.names)
    namesakes = find_namesakes(files.values("path"), files.values("media_type"), names)
    loses_id = pc.and_not(mask_of(namesakes, len(files)), files["id_given"])
    return files.with_columns(id=pc.if_else(loses_id, None, files["id"]))


def _join(
    files: FileTable,
    protocols: Sequence[LoadedProtocol],
    stated: dict[int, list[tuple[int, ...]]],
    has_full_list: bool,
    plan: Plan,
    summary: Summary,
) -> FileTable:
    """Apply the recipe's protocols, and then the user's over them.

    `stated` has the matches of the protocols that gave ids, by which the others may name clips.
    """
    # Every protocol is matched with the files as they were before the first.
    paths, ids = files.values("path"), files.values("id")
    index, absent = FileIndex(paths, ids), dict[str, int]()
    for by_user in (False, True):
        fields: dict[str, Column] = {}
        numbers = (n for n, protocol in enumerate(protocols) if protocol.by_user == by_user)
        for number in sorted(numbers, key=lambda n: n not in stated):
            protocol, table = protocols[number], protocols[number].table
            if protocol.rule.key:
                matches = _match_by_key(files, table, protocol.rule.key)
            else:
                matches = stated.get(number) or match_indexed(table, index)
                if by_user:
                    summary.notes += path_hints(table, matches, paths, ids)
                    summary.warnings += spelling_hints(table)
                if protocol.binding:
                    files = _add_absent(files, table, matches, absent, number in stated, plan)
            if table.is_export:
                files = _with_exported_ids(files, table, matches)
            _collect_fields(fields, protocol, matches, len(files))
            # Beside a full list of the clips, an optional protocol only adds fields.
            if not (has_full_list and protocol.rule.optional):
                named = mask_of(chain.from_iterable(matches), len(files))
                files = files.with_columns(listed=pc.or_(files["listed"], named))
        files = overlay_fields(files, fields, plan.options.reading)
    return files


def _match_by_key(files: FileTable, table: ProtocolTable, key: str) -> list[tuple[int, ...]]:
    """Return for each row the files whose field or pattern group `key` has the row's name."""
    groups: dict[str | None, list[int]] = {}
    for index, value in enumerate(to_list(files.field(group_field(key)))):
        groups.setdefault(value, []).append(index)
    return [tuple(groups.get(without_media_extension(name), ())) for name in table.names]


def _add_absent(
    files: FileTable,
    table: ProtocolTable,
    matches: list[tuple[int, ...]],
    absent: dict[str, int],
    has_ids: bool,
    plan: Plan,
) -> FileTable:
    """Match each row that names no file with an absent clip, which is added if it is new.

    `absent` has the index of each absent clip by id or name. It and `matches` are updated.
    """
    keys, rows = (has_ids and table.ids) or table.names, list[int]()
    for row in (row for row, matched in enumerate(matches) if not matched):
        if keys[row] not in absent:
            absent[keys[row]] = len(files) + len(rows)
            rows.append(row)
        matches[row] = (absent[keys[row]],)
    if not rows:
        return files
    names = [table.names[row] for row in rows]
    ids, fields = parse_names(names, plan.rules)
    ids = [
        (not table.spans and id) or without_media_extension(without_absolute_folders(keys[row]))
        for id, row in zip(ids, rows, strict=True)
    ]
    added = FileTable.from_paths(names).with_columns(id=ids, absent_from=table.origin)
    return FileTable.concat([files, added.with_fields(fields)])


def _with_exported_ids(
    files: FileTable, table: ProtocolTable, matches: Iterable[Sequence[int]]
) -> FileTable:
    """Use an exported table's ids, which hold without the recipe or folders that gave them."""
    ids, is_given = files.values("id"), files.values("id_given")
    for id, indices in zip(table.fields["id"], matches, strict=True):
        for index in indices if id else ():
            ids[index], is_given[index] = id, True
    return files.with_columns(id=ids, id_given=is_given)


def _collect_fields(
    fields: dict[str, Column],
    protocol: LoadedProtocol,
    matches: Sequence[Sequence[int]],
    length: int,
) -> None:
    """Add a protocol's values to `fields`, refusing any that contradict what is there."""
    table = protocol.table
    indices = list(chain.from_iterable(matches))
    rows = [row for row, matched in enumerate(matches) for _ in matched]
    fixed = {field: [value] * len(table.names) for field, value in protocol.rule.set.items()}
    for field, values in {**fixed, **table.fields}.items():
        column = fields.setdefault(field, [])
        column += [None] * (length - len(column))
        for index, row in zip(indices, rows, strict=True):
            if not (value := values[row]):
                continue
            if (earlier := column[index]) and earlier != value:
                raise InputError(
                    f"{table.origin}, line {table.lines[row]}: {table.names[row]!r} has {field} "
                    f"{value!r}, but another protocol gives it {earlier!r}. Correct one of them."
                )
            column[index] = value


def _name_listed_files(files: FileTable, top_folders: str) -> FileTable:
    """Give every listed file an id, and take it for audio if its extension says nothing."""
    is_listed = pc.and_(files["listed"], files["absent_from"].is_null())
    needs_id = pc.and_(is_listed, files["id"].is_null())
    ids = [without_extension(p).removeprefix(top_folders) for p in files.values("path", needs_id)]
    media = pc.if_else(is_listed, files["media_type"].fill_null("audio"), files["media_type"])
    return files.with_values("id", needs_id, ids).with_columns(media_type=media)
