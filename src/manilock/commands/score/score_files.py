"""Reading a score file's rows, from the file or from the project's stored copy of it."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from manilock.commands.score.eer import Floats, Ints
from manilock.commands.score.row_matches import read_score_rows
from manilock.commands.score.trials import NO_CLASS, class_codes
from manilock.commands.shared.arguments import read_table_file
from manilock.commands.shared.rendition import OpenRendition
from manilock.errors import InputError, ProjectError
from manilock.model.id_columns import find_ids
from manilock.model.parquet import write_parquet
from manilock.model.records import KeptScores
from manilock.model.scores import ScoreFile, ScoreSettings
from manilock.project.project import Project
from manilock.tables.cells import Cells
from manilock.tables.hints import leading_zero_hints
from manilock.text import truncated_list

#: `label` and `predicted` are the file's own, as indices of classes.
_STORED_SCHEMA = pa.schema(
    {"name": pa.string(), "score": pa.float64(), "label": pa.int64(), "predicted": pa.int64()}
)


class ScoreRows(msgspec.Struct, frozen=True, kw_only=True):
    """The rows of a score file that name a clip of a pin, manifest or protocol."""

    #: The file's path, for messages.
    origin: str
    file: ScoreFile
    #: Each row's name as it is written, and the index of its clip.
    names: Cells[str]
    clips: Ints
    #: As written, with NaN for a failure.
    scores: Floats
    labels: Ints
    predicted: Ints
    #: How many rows name no clip, and their names where those are known.
    unmatched: int
    unmatched_names: list[str]
    #: How many rows were left out as exact repeats.
    repeats: int = 0

    @property
    def scored(self) -> Ints:
        """The clips that have a score."""
        return np.asarray(self.clips[~np.isnan(self.scores)])


def read_score_file(side: OpenRendition, file: str, settings: ScoreSettings) -> ScoreRows:
    """Read a score file, and match its rows to the clips of `side`."""
    data = read_table_file(file)
    table, clips = read_score_rows(side, data, file, settings)
    source = ScoreFile(name=os.path.basename(file), sha256=hashlib.sha256(data).hexdigest())
    labels, predicted = (
        class_codes(values.array) if values else np.full(len(clips), NO_CLASS)
        for values in map(table.rows.fields.get, ("label", "predicted"))
    )
    columns = table.scores, labels, predicted
    rows = _matching_rows(side, file, source, table.rows.names, clips, columns, 0)
    return msgspec.structs.replace(rows, repeats=table.repeats)


def with_folders(files: Sequence[ScoreRows]) -> list[ScoreRows]:
    """Give files of one name the folders that tell them apart, as in SYSTEM/CORPUS.txt."""
    paths = [Path(os.path.abspath(rows.origin)).parts for rows in files]
    named = []
    for rows, path in zip(files, paths, strict=True):
        length = 1
        while any(other != path and other[-length:] == path[-length:] for other in paths):
            length += 1
        file = msgspec.structs.replace(rows.file, folder="/".join(path[1:][-length:-1]))
        named.append(msgspec.structs.replace(rows, file=file))
    return named


def store_scores(project: Project, side: OpenRendition, rows: ScoreRows) -> KeptScores:
    """Store the scores under the clips' ids, so that no path of this machine is committed."""
    order = np.argsort(rows.clips)
    ids = side.manifest.clips["id"].take(rows.clips[order])
    columns = [ids, *(column[order] for column in (rows.scores, rows.labels, rows.predicted))]
    table = project.store(write_parquet(pa.table(columns, schema=_STORED_SCHEMA)))
    return KeptScores(sha256=rows.file.sha256, table=table, unmatched=rows.unmatched)


def open_stored_scores(project: Project, stored: KeptScores) -> pa.Table:
    """Open the stored copy of a score file, and check its columns."""
    table = project.tables.table(stored.table)
    if table.schema != _STORED_SCHEMA or any(column.null_count for column in table.columns):
        raise ProjectError(
            f"{stored.table} is not a table of scores. Restore runs/ and manifests/."
        )
    return table


def read_stored_scores(
    project: Project, side: OpenRendition, stored: KeptScores, path: str
) -> ScoreRows:
    """Read the stored copy of a score file. `path` is where the file was recorded."""
    table = open_stored_scores(project, stored)
    names = Cells[str](table["name"].combine_chunks())
    clips = find_ids(names.array, side.manifest.clips["id"])
    scores, labels, predicted = (column.to_numpy() for column in table.columns[1:])
    source = ScoreFile(name=path.rpartition("/")[2], sha256=stored.sha256)
    return _matching_rows(
        side, path, source, names, clips, (scores, labels, predicted), stored.unmatched
    )


def _matching_rows(
    side: OpenRendition,
    origin: str,
    file: ScoreFile,
    names: Cells[str],
    clips: Ints,
    columns: tuple[Floats, Ints, Ints],
    dropped: int,
) -> ScoreRows:
    """Keep the rows that name a clip. `dropped` counts those that were removed when storing."""
    is_matched = clips >= 0
    unmatched_names = list(names.take(np.flatnonzero(~is_matched)))
    if not is_matched.any():
        hints = leading_zero_hints(unmatched_names, side.manifest.values("path"))
        raise InputError(
            f"No row of {origin} names a clip of '{side.name}': it has {truncated_list(names, 2)}, "
            f"and the clips are {truncated_list(side.manifest.clips['id'].to_pylist(), 2)}. "
            + (hints[0] if hints else "Check that the two belong together.")
        )
    return ScoreRows(
        origin=origin,
        file=file,
        names=names.take(np.flatnonzero(is_matched)) if unmatched_names else names,
        clips=clips[is_matched],
        scores=columns[0][is_matched],
        labels=columns[1][is_matched],
        predicted=columns[2][is_matched],
        unmatched=len(unmatched_names) + dropped,
        unmatched_names=unmatched_names,
    )
