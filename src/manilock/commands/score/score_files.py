"""A score file's rows with their clips, read from the file or from the project's copy of it."""

import hashlib
import os

import msgspec
import numpy as np
import pyarrow as pa

from manilock.commands.score.eer import Floats, Ints
from manilock.commands.score.row_matches import read_score_rows
from manilock.commands.score.trials import NO_CLASS, class_codes
from manilock.commands.shared.arguments import read_table_file
from manilock.commands.shared.rendition import OpenRendition
from manilock.errors import InputError, ProjectError
from manilock.model.manifest import write_parquet
from manilock.model.records import KeptScores
from manilock.model.scores import ScoreFile, ScoreSettings
from manilock.project.project import Project
from manilock.tables.hints import leading_zero_hints
from manilock.text import truncated_list

#: `label` and `predicted` are the file's own, as indices of classes.
_KEPT = pa.schema(
    {"name": pa.string(), "score": pa.float64(), "label": pa.int64(), "predicted": pa.int64()}
)


class ScoreRows(msgspec.Struct, frozen=True, kw_only=True):
    """The rows of one score file that name a clip of one side."""

    #: The file's path, for messages.
    origin: str
    file: ScoreFile
    #: Each row's name as it is written, and its clip's place in the side.
    names: list[str]
    clips: Ints
    #: As written, with NaN for a failure.
    scores: Floats
    labels: Ints
    predicted: Ints
    #: How many rows name no clip, and their names where those are known.
    unmatched: int
    strays: list[str]

    @property
    def scored(self) -> Ints:
        """The clips that have a score."""
        return np.asarray(self.clips[~np.isnan(self.scores)])


def read_score_file(side: OpenRendition, file: str, settings: ScoreSettings) -> ScoreRows:
    data = read_table_file(file)
    table, clips = read_score_rows(side, data, file, settings)
    source = ScoreFile(name=os.path.basename(file), sha256=hashlib.sha256(data).hexdigest())
    labels, predicted = (
        class_codes(values) if values else np.full(len(clips), NO_CLASS)
        for values in map(table.rows.fields.get, ("label", "predicted"))
    )
    columns = np.array(table.scores), labels, predicted
    return _matched(side, file, source, table.rows.names, clips, columns, 0)


def store_scores(project: Project, side: OpenRendition, rows: ScoreRows) -> KeptScores:
    """Store the scores under the clips' ids, so that no path of this machine is committed."""
    order = np.argsort(rows.clips)
    ids = side.manifest.clips["id"].take(rows.clips[order])
    columns = [ids, *(column[order] for column in (rows.scores, rows.labels, rows.predicted))]
    table = project.store(write_parquet(pa.table(columns, schema=_KEPT)))
    return KeptScores(sha256=rows.file.sha256, table=table, unmatched=rows.unmatched)


def open_kept_table(project: Project, kept: KeptScores) -> pa.Table:
    table = project.table(kept.table)
    if table.schema != _KEPT or any(column.null_count for column in table.columns):
        raise ProjectError(f"{kept.table} is not a table of scores. Restore runs/ and manifests/.")
    return table


def read_kept_scores(
    project: Project, side: OpenRendition, kept: KeptScores, path: str
) -> ScoreRows:
    """`path` is where the score file was recorded."""
    table = open_kept_table(project, kept)
    places = {id: place for place, id in enumerate(side.manifest.clips["id"].to_pylist())}
    names = table["name"].to_pylist()
    clips = np.array([places.get(name, -1) for name in names], np.int64)
    scores, labels, predicted = (column.to_numpy() for column in table.columns[1:])
    source = ScoreFile(name=path.rpartition("/")[2], sha256=kept.sha256)
    return _matched(side, path, source, names, clips, (scores, labels, predicted), kept.unmatched)


def _matched(
    side: OpenRendition,
    origin: str,
    file: ScoreFile,
    names: list[str],
    clips: Ints,
    columns: tuple[Floats, Ints, Ints],
    dropped: int,
) -> ScoreRows:
    found = clips >= 0
    strays = [names[row] for row in np.flatnonzero(~found)]
    if not found.any():
        hints = leading_zero_hints(strays, side.manifest.values("path"))
        raise InputError(
            f"No row of {origin} names a clip of {side.name}: it has "
            f"{truncated_list(names, 2)}, and the "
            f"clips are {truncated_list(side.manifest.clips['id'].to_pylist(), 2)}. "
            + (hints[0] if hints else "Check that the two belong together.")
        )
    return ScoreRows(
        origin=origin,
        file=file,
        names=[names[row] for row in np.flatnonzero(found)] if strays else names,
        clips=clips[found],
        scores=columns[0][found],
        labels=columns[1][found],
        predicted=columns[2][found],
        unmatched=len(strays) + dropped,
        strays=strays,
    )
