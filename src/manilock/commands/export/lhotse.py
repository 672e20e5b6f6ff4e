"""Lhotse's manifests: a recording for each file, and a supervision and a cut for each clip."""

import gzip
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from manilock.commands.export.files import write_file, write_files
from manilock.commands.export.job import ExportJob
from manilock.commands.shared.outputs import resolve_output_file, resolve_output_folder
from manilock.containers.folder import single_file
from manilock.errors import UnverifiedError, UsageError
from manilock.model.manifest import AUDIO_COLUMNS, SEGMENT_COLUMNS
from manilock.model.rules import FIELDS
from manilock.project.atomic import atomic_folder, write_atomic
from manilock.scan.clip_audio import PinnedFile, read_audio_columns

Entries = list[dict[str, Any]]

_FILE_NAMES = {kind: f"{kind}.jsonl.gz" for kind in ("recordings", "supervisions", "cuts")}


def write_lhotse(job: ExportJob) -> None:
    """Write a file of cuts, or a folder of all three manifests, as the output's name asks."""
    name = Path(job.output).name.removesuffix(".gz")
    # Lhotse would read such a file as JSON or YAML.
    if name.endswith((".json", ".yaml", ".yml")):
        raise UsageError("For lhotse, name a .jsonl or .jsonl.gz file of cuts, or a folder.")
    if name.endswith(".jsonl"):
        write_file(job, _render_cuts)
    else:
        _write_folder(job)


def _render_cuts(job: ExportJob) -> bytes:
    return _encode_lines(_manifests(job)["cuts"], compressed=job.target.suffix == ".gz")


def _write_folder(job: ExportJob) -> None:
    target = resolve_output_folder(job.output, job.project, _FILE_NAMES.values())
    contents = {
        _FILE_NAMES[kind]: _encode_lines(entries, compressed=True)
        for kind, entries in _manifests(job).items()
    }
    if not target.exists():
        with atomic_folder(target) as folder:
            for name, data in contents.items():
                write_atomic(folder / name, data)
    # For a new folder this only notes the files as manilock's own.
    files = (resolve_output_file(target / name, (), job.project) for name in contents)
    write_files(job, dict(zip(files, contents.values(), strict=True)))


def _require_lengths(job: ExportJob) -> None:
    job.require_audio()
    job.require(
        (not error for error in job.column("decode_error")),
        "that did not decode",
        "`pin --update` tries FLAC files again if an older manilock pinned them. Otherwise pin "
        "the rest with --exclude-ids, or export as csv.",
    )
    frames = job.manifest.clips["frames"].to_pylist()
    job.require(
        (length is not None for length in frames),
        "of unknown length",
        "Pin the data under another name, without --bytes-only.",
    )
    job.require(frames, "with no samples")


def _manifests(job: ExportJob) -> dict[str, Entries]:
    _require_lengths(job)
    files = job.clip_files()
    shapes = (job.manifest.clips[name].to_pylist() for name in ("rate", "channels", "frames"))
    clips = job.records(["id", "sha256", *FIELDS])
    starts = job.manifest.clips[SEGMENT_COLUMNS[0]].to_pylist()
    cut_files = _cut_files(job, files, starts)
    recordings: dict[str, dict[str, Any]] = {}
    manifests: dict[str, Entries] = {"supervisions": [], "cuts": []}
    for clip, file, start, rate, width, frames in zip(clips, files, starts, *shapes, strict=True):
        id, speaker = clip.pop("id"), clip.pop("speaker")
        channels, seconds = list(range(width)), frames / rate
        span = {"id": id, "start": 0, "duration": seconds, "channel": channels if width > 1 else 0}
        recording_id, frames = (id, frames) if start is None else cut_files[file]
        offset = {"start": start / rate} if start else {}
        recording = recordings[recording_id] = {
            "id": recording_id,
            "sources": [{"type": "file", "channels": channels, "source": file}],
            "sampling_rate": rate,
            "num_samples": frames,
            "duration": frames / rate,
            "channel_ids": channels,
        }
        custom = {field: value for field, value in clip.items() if value}
        supervision = span | {"recording_id": recording_id, "speaker": speaker, "custom": custom}
        kind = "MultiCut" if width > 1 else "MonoCut"
        # Within a cut, a supervision counts from the cut's start.
        manifests["supervisions"].append(supervision | offset)
        manifests["cuts"].append(
            span | offset | {"supervisions": [supervision], "recording": recording, "type": kind}
        )
    return {"recordings": list(recordings.values()), **manifests}


def _cut_files(
    job: ExportJob, files: Sequence[str], starts: Sequence[int | None]
) -> dict[str, tuple[str, int]]:
    """Return an id for each file that has segments, and its length, which no manifest holds."""
    rows = zip(files, job.column("path"), job.column("sha256"), starts, strict=True)
    cut = {file: (path, sha256) for file, path, sha256, start in rows if start is not None}
    pinned = [PinnedFile(single_file(file), sha256) for file, (_, sha256) in cut.items()]
    recordings = {}
    for file, values in zip(cut, read_audio_columns(pinned, job.workers), strict=True):
        if not values:
            raise UnverifiedError(f"{file} changed while it was read. Run `manilock verify`.")
        recordings[file] = cut[file][0], values[AUDIO_COLUMNS.index("frames")]
    return recordings


def _encode_lines(entries: Entries, compressed: bool) -> bytes:
    lines = msgspec.json.Encoder().encode_lines(entries)
    return gzip.compress(lines, compresslevel=3, mtime=0) if compressed else lines
