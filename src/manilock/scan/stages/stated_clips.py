"""The stage that gives clips the ids that protocols state, and adds a row for each segment."""

from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from manilock.errors import InputError
from manilock.model.columns import mask_of
from manilock.model.segments import Span
from manilock.scan.file_table import FileTable, count_true
from manilock.scan.protocols import LoadedProtocol
from manilock.scan.summary import Summary
from manilock.tables.match import FileIndex, FileIndices, match_indexed
from manilock.tables.protocol import ProtocolTable
from manilock.tables.spans import SKIP_ADVICE
from manilock.text import truncated_list


def state_clips(
    files: FileTable, protocols: Sequence[LoadedProtocol], summary: Summary
) -> tuple[FileTable, dict[int, list[FileIndices]]]:
    """Set `id` and `span` where a protocol has them. A recipe's ids stay, but for segments.

    Also return, by the index of each protocol whose ids were taken, the files that its rows name.
    """
    tables = {n: p.table for n, p in enumerate(protocols) if p.table.ids and not p.rule.key}
    if not tables:
        return files, {}
    index = FileIndex(files.values("path"), files.values("id"))
    matches = {number: _match_files(table, index) for number, table in tables.items()}
    if any(table.spans for table in tables.values()):
        return _with_segments(files, tables, matches), matches

    ids, is_given = files.values("id"), files.values("id_given")
    stated: dict[int, str] = {}
    for number, table in tables.items():
        for id, indices in zip(table.ids or (), matches[number], strict=True):
            for file in indices:
                if not is_given[file]:
                    stated.setdefault(file, id)
    pairs = {(id, ids[file]) for file, id in stated.items()}
    if shared := [id for id, count in Counter(id for id, _ in pairs).items() if count > 1]:
        summary.notes.append(
            f"The clips are named by their paths, since the protocols give {truncated_list(shared)}"
            " to several files."
        )
        return files, {}
    for file, id in stated.items():
        ids[file], is_given[file] = id, True
    return files.with_columns(id=ids, id_given=is_given), matches


def _match_files(table: ProtocolTable, index: FileIndex) -> list[FileIndices]:
    if not table.spans:
        return match_indexed(table, index)
    rows = np.unique(table.names.codes, return_index=True)[1]
    lines = [table.lines[row] for row in rows]
    found = match_indexed(ProtocolTable(table.origin, table.names.take(rows), lines, {}), index)
    return [found[code] for code in table.names.codes.tolist()]


def _with_segments(
    files: FileTable, tables: dict[int, ProtocolTable], matches: dict[int, list[FileIndices]]
) -> FileTable:
    """Replace each file that the tables name with a row for each clip in it. Update `matches`."""
    named = {file for found in matches.values() for indices in found for file in indices}
    cut = {f for n, found in matches.items() if tables[n].spans for fs in found for f in fs}
    others = files.filter(pc.invert(mask_of(named, len(files))))
    not_audio = pc.and_(mask_of(cut, len(files)), pc.not_equal(files["media_type"], "audio"))
    if count_true(not_audio):
        raise InputError(
            f"The protocol gives a start and an end in {files.values('path', not_audio)[0]}, but "
            f"only audio files can be cut into segments. {SKIP_ADVICE}"
        )
    # Each clip's row in the new table and its span, by its id and file.
    clips: dict[tuple[str, int], tuple[int, Span | None]] = {}
    for number, table in tables.items():
        for row, (id, indices) in enumerate(zip(table.ids or (), matches[number], strict=True)):
            for file in indices:
                span = table.spans[row] if table.spans else Span() if file in cut else None
                if clips.setdefault((id, file), (len(others) + len(clips), span))[1] != span:
                    raise InputError(
                        f"{table.origin}, line {table.lines[row]}: another protocol gives {id!r} "
                        "other bounds. Correct one of them."
                    )
            matches[number][row] = tuple(clips[id, file][0] for file in indices)
    rows = files.take(pa.array([file for _, file in clips], pa.int64())).with_columns(
        id=[id for id, _ in clips],
        id_given=True,
        span=[span and msgspec.msgpack.encode(span) for _, span in clips.values()],
    )
    return FileTable(pa.concat_tables([others.table, rows.table]), files.containers)
