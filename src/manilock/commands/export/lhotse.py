"""Lhotse's manifests: for each clip a recording, one supervision and a cut."""

import gzip
from collections.abc import Sequence
from typing import Any

import msgspec

from manilock.commands.export.base import ExportJob
from manilock.model.rules import FIELDS

Entries = list[dict[str, Any]]


def require_lengths(subject: ExportJob) -> None:
    subject.require_audio()
    subject.require((not error for error in subject.column("decode_error")), "that did not decode")
    frames = subject.manifest.clips["frames"].to_pylist()
    subject.require(
        (length is not None for length in frames),
        "of unknown length",
        "Pin the data under another name, without --bytes-only.",
    )
    subject.require(frames, "with no samples")


def manifests(subject: ExportJob, files: Sequence[str]) -> dict[str, Entries]:
    """`files` holds each clip's absolute path."""
    shapes = (subject.manifest.clips[name].to_pylist() for name in ("rate", "channels", "frames"))
    said = subject.records(["id", "sha256", *FIELDS])
    made: dict[str, Entries] = {"recordings": [], "supervisions": [], "cuts": []}
    for clip, file, rate, width, frames in zip(said, files, *shapes, strict=True):
        id, speaker = clip.pop("id"), clip.pop("speaker")
        channels, seconds = list(range(width)), frames / rate
        span = {"id": id, "start": 0, "duration": seconds, "channel": channels if width > 1 else 0}
        recording = {
            "id": id,
            "sources": [{"type": "file", "channels": channels, "source": file}],
            "sampling_rate": rate,
            "num_samples": frames,
            "duration": seconds,
            "channel_ids": channels,
        }
        custom = {field: value for field, value in clip.items() if value}
        supervision = span | {"recording_id": id, "speaker": speaker, "custom": custom}
        kind = "MultiCut" if width > 1 else "MonoCut"
        made["recordings"].append(recording)
        made["supervisions"].append(supervision)
        made["cuts"].append(
            span | {"supervisions": [supervision], "recording": recording, "type": kind}
        )
    return made


def as_lines(entries: Entries, compressed: bool) -> bytes:
    lines = msgspec.json.Encoder().encode_lines(entries)
    return gzip.compress(lines, compresslevel=3, mtime=0) if compressed else lines
