"""Write a pin's clips as WAV files, after applying its transform."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from manilock.containers.base import FileRef
from manilock.errors import InputError, UsageError
from manilock.model.lock import PinVersion
from manilock.model.manifest import Manifest
from manilock.model.paths import is_contained
from manilock.model.steps import G711, Mel, Requantize, Step, Truncate
from manilock.project.atomic import write_atomic, write_errors
from manilock.scan.clip_audio import (
    PinnedClip,
    load_clips,
    pinned_clips,
    require_all_clips,
    run_in_batches,
)
from manilock.scan.workers import Workers
from manilock.transforms.wav import wav_bytes


def write_clips(
    pin: PinVersion,
    manifest: Manifest,
    refs: Mapping[str, FileRef],
    folder: str,
    workers: Workers,
) -> dict[str, str]:
    """Write every clip below `folder`, and return each file's relative path by the clip's id."""
    steps = pin.transform.steps if pin.transform else ()
    if steps and isinstance(steps[-1], Mel):
        raise UsageError(
            "The transform ends in a mel spectrogram, which is not audio. Pin the chain without "
            "mel under another name, or read the spectrograms with manilock.load."
        )
    clips_by_id, root = pinned_clips(manifest, refs), os.path.realpath(folder)
    require_all_clips(manifest, clips_by_id)
    _check_paths(clips_by_id, root)
    clips, work = list(clips_by_id.values()), partial(_write_batch, steps, root)
    paths = run_in_batches(work, clips, [clip.ref for clip in clips], workers, "Transforming")
    return dict(zip(clips_by_id, paths, strict=True))


def wav_path(id: str) -> str:
    """Return the path of a clip's file, relative to the output folder."""
    return f"{id}.wav"


def _check_paths(ids: Iterable[str], root: str) -> None:
    """Refuse any id that is not a plain path inside `root`, before anything is written."""
    folders = {}
    for id in ids:
        path = wav_path(id)
        if not is_contained(path) or {"", "."} & set(path.split("/")) or "\0" in path:
            raise InputError(
                f"The id {id!r} is not a plain path below a folder, so it cannot name a file. "
                "Leave the clip out with --exclude-ids."
            )
        folders[os.path.dirname(path)] = id
    for folder, id in folders.items():
        if not Path(os.path.realpath(Path(root, folder))).is_relative_to(root):
            raise UsageError(f"A link would take clip {id!r} outside {root}. Name an empty folder.")


def _write_batch(steps: Sequence[Step], root: str, clips: list[PinnedClip]) -> list[str]:
    last = steps[-1] if steps else None
    as_integers = isinstance(last, G711 | Truncate) or (
        isinstance(last, Requantize) and last.bits <= 16
    )
    for clip, audio in zip(clips, load_clips(clips, steps), strict=True):
        file, data = Path(root, wav_path(clip.id)), wav_bytes(audio, as_integers)
        with write_errors(file):
            if not os.path.lexists(file):
                write_atomic(file, data, durable=False)
            elif (
                not file.is_file() or file.stat().st_size != len(data) or file.read_bytes() != data
            ):
                raise UsageError(f"{file} exists, and holds something else. Name an empty folder.")
    return [wav_path(clip.id) for clip in clips]
