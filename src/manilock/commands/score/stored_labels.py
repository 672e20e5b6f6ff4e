"""The project's copy of labels that no pin holds, from which a claim is computed again."""

import hashlib

import pyarrow as pa

from manilock.commands.shared.rendition import OpenRendition
from manilock.errors import ProjectError
from manilock.model.manifest import CLIP, Manifest
from manilock.model.parquet import write_parquet
from manilock.model.recipe import Recipe
from manilock.model.scores import ScoreSettings
from manilock.model.selection import Condition
from manilock.project.project import Project


def without_folders(side: OpenRendition) -> OpenRendition:
    """Return the clips in their order, with a hash for each id that may be someone's path."""
    clips = side.manifest.clips
    ids = [
        hashlib.sha256(id.encode()).hexdigest()[:20] if "/" in id or "\\" in id else id
        for id in clips["id"].to_pylist()
    ]
    table = clips.set_column(clips.column_names.index("id"), "id", pa.array(ids, pa.string()))
    return OpenRendition(name=side.name, manifest=Manifest(table))


def labels_hash(side: OpenRendition) -> str:
    """Return a hash of the ids and labels of a side that went through `without_folders`."""
    ids, labels = side.manifest.clips.select(["id", "label"]).sort_by("id").to_pydict().values()
    text = "".join(f"{id}\t{label or ''}\n" for id, label in zip(ids, labels, strict=True))
    return hashlib.sha256(text.encode()).hexdigest()


def store_labels(project: Project, side: OpenRendition, settings: ScoreSettings) -> str:
    """Store the ids, and the fields that scoring with these settings reads."""
    conditions = (Condition.parse(text).field for text in settings.where)
    fields = list(dict.fromkeys(["id", "label", "split", "attack", *conditions]))
    clips = side.manifest.clips.select(fields)
    return project.store(write_parquet(clips.cast(_schema(fields))))


def open_stored_labels(
    project: Project, table: str, name: str, recipe: Recipe | None = None
) -> OpenRendition:
    """Open the labels that a claim on the corpus `name` stored."""
    clips = project.tables.table(table)
    fields = clips.column_names
    if fields[:2] != ["id", "label"] or clips.schema != _schema(fields) or clips["id"].null_count:
        raise ProjectError(f"{table} is not a table of labels. Restore runs/ and manifests/.")
    columns = clips.to_pydict()
    manifest = Manifest.from_columns(columns | {"path": columns["id"], "role": [CLIP] * len(clips)})
    return OpenRendition(name=name, manifest=manifest, recipe=recipe, clips_only=True)


def _schema(fields: list[str]) -> pa.Schema:
    return pa.schema(dict.fromkeys(fields, pa.string()))
