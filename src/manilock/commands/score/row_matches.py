"""Reading a score file for one pin, manifest or protocol, and finding each row's clip."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from manilock.commands.score.eer import Ints
from manilock.commands.score.row_samples import are_one_each, sample_rows
from manilock.commands.shared.rendition import OpenRendition
from manilock.errors import InputError
from manilock.model.id_columns import count_distinct, find_ids
from manilock.model.labels import BONAFIDE, known_class
from manilock.model.manifest import Manifest
from manilock.model.paths import media_type
from manilock.model.scores import ScoreSettings
from manilock.scan.path_parser import PathParser
from manilock.tables.cells import Cells
from manilock.tables.columns import parse_columns
from manilock.tables.header import are_row_numbers, field_name
from manilock.tables.match import base_name, match_rows
from manilock.tables.namesakes import in_other_split, rows_left_out
from manilock.tables.protocol import ProtocolTable
from manilock.tables.score_columns import ClipTest
from manilock.tables.score_file import ScoreTable, read_scores


def read_score_rows(
    side: OpenRendition, data: bytes, origin: str, settings: ScoreSettings
) -> tuple[ScoreTable, Ints]:
    """Return the file's rows, and for each the index of its clip in `side`, or -1."""
    columns = parse_columns(settings.columns).scores
    table = read_scores(data, origin, settings.column, columns, _clip_test(side))
    clips = match_clips(side, table.rows)
    if not columns and are_row_numbers(table.rows.names):
        _check_numbered_rows(side, table.rows, clips)
    return table, clips


def _clip_test(side: OpenRendition) -> ClipTest:
    """Return a function that tells whether any of some cells names a clip."""
    parse_path = PathParser(side.rules.patterns) if side.rules.patterns else None

    @cache
    def known_names() -> set[str]:
        clips = side.manifest.clips
        ids, paths = clips["id"].to_pylist(), clips["path"].to_pylist()
        others = (id for column in _id_columns(side) for id in column.to_pylist())
        return {*ids, *others, *(base_name(name).lower() for name in {*ids, *paths})}

    def names_a_clip(cell: str) -> bool:
        if cell in known_names() or base_name(cell).lower() in known_names():
            return True
        return parse_path is not None and parse_path(cell).get("id") in known_names()

    ids = side.manifest.clips["id"]
    return lambda cells: pc.index(ids, cells[0]).as_py() >= 0 or any(map(names_a_clip, cells))


def _check_numbered_rows(side: OpenRendition, table: ProtocolTable, clips: Ints) -> None:
    """Refuse names that count up if the clips' ids or labels show them to be row numbers."""
    ids, labels = (side.manifest.clips[field].to_pylist() for field in ("id", "label"))
    shifted = table.names[0] == "1" and clips[-1] < 0 and "0" in map(base_name, ids)
    mismatches = [
        (label == BONAFIDE) != (labels[clip] == BONAFIDE)
        for label, clip in zip(table.fields.get("label", ()), clips, strict=False)
        if label and clip >= 0 and known_class(labels[clip] or "")
    ]
    if shifted or any(mismatches):
        raise InputError(
            f"{table.origin} seems to give row numbers, and not the names of the clips of "
            f"'{side.name}'. Add each clip's name. If the numbers are names, say so with --columns."
        )


def match_clips(side: OpenRendition, table: ProtocolTable) -> Ints:
    """Return the clip that each row names, or -1."""
    if are_one_each(clips := find_ids(table.names.array, side.manifest.clips["id"])):
        return clips
    if (by_protocol := _match_by_protocol_ids(side, table, clips)) is not None:
        return by_protocol
    if sample := sample_rows(table.names, side.manifest, side.left_out):
        few_files = replace(
            side, manifest=Manifest(side.manifest.table.take(sample.files)), left_out=list
        )
        lines = [table.lines[row] for row in sample.rows]
        few_rows = ProtocolTable(table.origin, table.names.take(sample.rows), lines, {})
        found = match_each_row(few_files, few_rows)
        if found.min() >= 0 and (sample.files[found] == sample.clips[sample.rows]).all():
            return sample.clips
    return match_each_row(side, table)


def is_id_column(name: str) -> bool:
    """Tell whether a protocol's other column holds ids, which a score file may use."""
    return field_name(name.removeprefix("protocol_")) == "id"


def _id_columns(side: OpenRendition) -> list[pa.ChunkedArray]:
    """Return the protocol's own columns of ids, where those did not become the clips' ids."""
    clips = side.manifest.clips
    names = filter(is_id_column, side.manifest.other_columns)
    columns = (clips[name] for name in names if not clips[name].equals(clips["id"]))
    return [ids for ids in columns if not ids.null_count and count_distinct(ids) == len(ids)]


def _match_by_protocol_ids(side: OpenRendition, table: ProtocolTable, by_id: Ints) -> Ints | None:
    """Return the clips by a protocol's column of ids, if the rows name none in any other way."""
    for ids in _id_columns(side) if by_id.max() < 0 else ():
        clips = find_ids(table.names.array, ids)
        # Rows that are counted from 0 would be one off ids that are counted from 1.
        is_shifted = are_row_numbers(table.names) and not are_one_each(clips)
        if clips.max() >= 0 and not is_shifted and match_each_row(side, table).max() < 0:
            return clips
    return None


def match_each_row(side: OpenRendition, table: ProtocolTable) -> Ints:
    """Do what `match_clips` does, one row at a time."""
    index = {id: row for row, id in enumerate(side.manifest.clips["id"].to_pylist())}
    ids, paths = side.manifest.values("id"), side.manifest.values("path")
    has_folders = any("/" in name and name not in index for name in table.names)
    names, lines, excluded = list(table.names), table.lines, set[int]()
    if has_folders and (left_out := list(filter(media_type, side.left_out()))):
        excluded = {row for row in rows_left_out(names, paths, left_out) if names[row] not in index}
    if side.rules.patterns:
        names, other_splits = _recipe_ids(side, PathParser(side.rules.patterns), names, index)
        excluded |= other_splits
    rows: Sequence[int] = range(len(names))
    if excluded:
        rows = [row for row in rows if row not in excluded]
        names, lines = [names[row] for row in rows], [lines[row] for row in rows]

    matches = match_rows(ProtocolTable(table.origin, Cells(names), lines, {}), paths, ids)
    matched_clips = [index.get(ids[files[0]], -1) if files else -1 for files in matches]
    clips = np.full(len(table.names), -1)
    clips[rows if excluded else slice(None)] = matched_clips
    if has_folders:
        root = f"{side.location.root}/" if side.location else ""
        for row, files in zip(rows, matches, strict=True):
            if files and (name := table.names[row]) not in index:
                actual = root + paths[files[0]]
                if in_other_split(name.rpartition("/")[0], actual.rpartition("/")[0]):
                    clips[row] = -1
    return clips


def _recipe_ids(
    side: OpenRendition, parse_path: PathParser, names: list[str], index: dict[str, int]
) -> tuple[list[str], set[int]]:
    """Turn other renditions' file names into ids. Also return the rows of another split."""
    splits, paths = (side.manifest.clips[field].to_pylist() for field in ("split", "path"))
    ids, other_splits = list(names), set()
    for row, name in enumerate(names):
        if name not in index and (id := (fields := parse_path(name)).get("id", "")) in index:
            ids[row], clip, split = id, index[id], fields.get("split")
            # A protocol may have moved the clip to another split than its path says.
            if (
                split
                and splits[clip] not in (None, split)
                and parse_path(paths[clip]).get("split") != split
            ):
                other_splits.add(row)
    return ids, other_splits
