"""Croissant 1.0 metadata, in one file that holds a record for each clip."""

import mimetypes
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

import msgspec

from manilock.commands.export.files import write_file
from manilock.commands.export.job import ExportJob
from manilock.commands.shared.terminal import format_counts, format_source
from manilock.model.manifest import SEGMENT_COLUMNS, SIDECAR
from manilock.model.recipe import Recipe
from manilock.model.rules import FIELDS
from manilock.project.recipes import pin_recipe
from manilock.tables.csv_escape import EXPORT_COLUMNS
from manilock.text import pluralize

_TERMS = (
    "citeAs column equivalentProperty extract field fileObject fileProperty fileSet format "
    "includes isLiveDataset jsonPath key md5 parentField path recordSet references regex repeated "
    "replace samplingRate separator source subField transform"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}
_NOT_STATED = "Not stated"


def write_croissant(job: ExportJob) -> None:
    write_file(job, _render)


def _render(job: ExportJob) -> bytes:
    """Return the document. A required value that nobody has stated is marked so, never guessed."""
    pin, recipe = job.pin, pin_recipe(job.pin) or Recipe(name=job.name)
    licences = {stated or recipe.licence for stated in job.column("licence") or [""]}
    licences = {job.licence} if job.licence else licences
    url = job.url or recipe.homepage or (pin.source if pin.source.startswith("http") else "")
    stated = {"--licence": all(licences), "--url": url, "--creator": job.creator}
    if missing := [flag for flag, value in stated.items() if not value]:
        job.warnings.append(
            "Croissant requires fields that the pin does not state, so they hold placeholders. "
            f"Before you publish it, give {', '.join(missing)}."
        )
    document = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": job.name,
        "description": _description(job, recipe),
        "license": sorted(licence or _NOT_STATED for licence in licences),
        "url": url or f"urn:manilock:{pin.digest}",
        "creator": {"@type": "sc:Organization", "name": job.creator or _NOT_STATED},
        "datePublished": pin.date[:10],
        "version": f"{len(pin.versions)}.0.0",
        "identifier": [pin.digest, pin.version],
        "citeAs": recipe.citation,
        "distribution": list(_distribution(job)),
        "recordSet": [_clip_records(job)] if pin.counts.clips else [],
    }
    filled = {key: value for key, value in document.items() if value}
    return msgspec.json.format(msgspec.json.encode(filled), indent=1) + b"\n"


def _description(job: ExportJob, recipe: Recipe) -> str:
    pin = job.pin
    labels = f" ({format_counts(pin.counts.labels)})" if pin.counts.labels else ""
    source = format_source(pin.source, pin.ref, pin.revision)
    return (
        f"{recipe.title or job.name}: {pluralize(pin.counts.clips, 'clip')}{labels}, "
        f"pinned from {source}. Its manilock digest is {pin.digest}."
    )


def _distribution(job: ExportJob) -> Iterator[dict[str, Any]]:
    """Yield a FileObject for each sidecar, and a FileSet for the clips of each extension.

    Readers are slow with a node for each clip, so the clips' hashes are in their records instead.
    """
    columns = map(job.manifest.values, ("path", "role", "sha256", "size", "outside"))
    sidecars = {
        path: (sha256, size)
        for path, role, sha256, size, outside in zip(*columns, strict=True)
        if role == SIDECAR and not outside
    }
    # A table of its own, since the module's functions answer differently on each machine.
    types = mimetypes.MimeTypes().types_map[True] | {".flac": "audio/flac", ".ogg": "audio/ogg"}
    types |= {".wav": "audio/wav", ".parquet": "application/x-parquet"}

    def media_type(suffix: str) -> str:
        return types.get(suffix.lower(), "application/octet-stream")

    for number, (path, (sha256, size)) in enumerate(sidecars.items(), 1):
        yield {
            "@type": "cr:FileObject",
            "@id": f"file-{number}",
            "name": quote(path),
            "contentUrl": quote(path),
            "contentSize": f"{size} B",
            "encodingFormat": media_type(PurePosixPath(path).suffix),
            "sha256": sha256,
        }
    suffixes = {PurePosixPath(path).suffix for path in job.column("path")}
    for number, suffix in enumerate(sorted(suffixes), 1):
        yield {
            "@type": "cr:FileSet",
            "@id": f"media-{number}",
            "description": "Of these files, the clips are those that a record names.",
            "encodingFormat": media_type(suffix),
            "includes": f"*{suffix}",
        }


def _clip_records(job: ExportJob) -> dict[str, Any]:
    columns = [*EXPORT_COLUMNS, *(f for f in FIELDS if f in job.manifest.stated_fields)]
    columns += SEGMENT_COLUMNS if job.manifest.has_segments else ()
    ids = [f"clips/{column}" for column in columns]
    rows = zip(*map(job.column, columns), strict=True)
    return {
        "@type": "cr:RecordSet",
        "@id": "clips",
        "name": "clips",
        "key": {"@id": "clips/id"},
        "field": [{"@type": "cr:Field", "@id": id, "dataType": "sc:Text"} for id in ids],
        "data": [dict(zip(ids, row, strict=True)) for row in rows],
    }
