"""Load a pinned clip's audio after checking its SHA-256, and compare pairs of clips."""

import errno
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import msgspec
import pyarrow as pa

from manilock.audio.decode import DecodeError
from manilock.containers.base import Container, Content, FileRef, ReadError
from manilock.containers.file_stat import stat_signatures
from manilock.errors import InputError, SourceError
from manilock.model.columns import to_list
from manilock.model.manifest import SEGMENT_COLUMNS, Manifest
from manilock.model.segments import Bounds, split_content
from manilock.model.steps import Step
from manilock.scan.read import ALWAYS, gather, hash_content, hash_files, make_batches
from manilock.scan.segment_audio import Recording, decode_recording
from manilock.scan.workers import Workers
from manilock.text import pluralize, truncated_list
from manilock.transforms.apply import apply_chain, frames_needed
from manilock.transforms.decode import PinnedAudio, decode_pinned
from manilock.transforms.sound import Sound, StepError

_MAX_BYTES = 1 << 30
# So few clips are not worth starting a process pool for.
_MAX_SERIAL_JOBS = 32
_ADVICE = "`manilock verify` lists what changed, and `manilock diff` says how."

T = TypeVar("T")
Job = TypeVar("Job")


class PinnedFile(NamedTuple):
    """Where a clip's bytes are, and the hash that they must have."""

    ref: FileRef
    #: As in `Manifest.clips_by_content`: a segment has its bounds after the hash.
    content: str
    audio: PinnedAudio = PinnedAudio()


class PinnedClip(msgspec.Struct, gc=False):
    """A clip's location, with all that the manifest says about how to load it."""

    id: str
    ref: FileRef
    sha256: str
    audio: PinnedAudio
    #: None for a whole file.
    bounds: Bounds | None = None


#: What a container yields for one file.
ReadResult = tuple[Content, bytes] | ReadError


class ChecksumError(Exception):
    """A file does not have its pinned SHA-256. The message is the one that it has."""


def decode_verified(
    result: ReadResult, sha256: str, decoder: Callable[[Content], T], in_memory: bool = False
) -> T:
    """Check a file's SHA-256, and then pass its content to `decoder`.

    Raises `OSError` if the file is unreadable, `ChecksumError` if it has changed, and
    `DecodeError` if it is not valid audio. With `in_memory`, a large file is read once instead of
    streamed twice, so that a write between hashing and decoding cannot go unnoticed.
    """
    if isinstance(result, ReadError):
        raise OSError(errno.EIO, result.detail)
    content = result[0]
    if in_memory:
        content = content if isinstance(content, bytes) else content.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise DecodeError(
                f"it is over {_MAX_BYTES >> 30} GiB. Leave it out with --exclude-ids."
            )
    if (actual := hash_content(content)[0]) != sha256:
        raise ChecksumError(actual)
    return decoder(content)


def read_recording(ref: FileRef, sha256: str) -> Recording:
    """Return the decoded file that a segment is in. Raises what `decode_verified` does."""
    signature = stat_signatures([ref.file])[0][0]
    return _cached_recording(ref.container, ref.key, sha256, signature)


# A file's segments are mostly read one after another, and a comparison has two sides.
@lru_cache(maxsize=2)
def _cached_recording(container: Container, key: Any, sha256: str, signature: bytes) -> Recording:
    for result in container.read([key]):
        return decode_verified(result, sha256, decode_recording, in_memory=True)
    raise OSError(errno.EIO, "it could not be read")


def decode_if_unchanged(file: PinnedFile, decoder: Callable[[Content], T]) -> T | None:
    """Return what `decoder` makes of a file, or None if the file is unreadable or has changed."""
    sha256, bounds = split_content(file.content)
    with suppress(OSError, ChecksumError):
        if bounds:
            return decoder(read_recording(file.ref, sha256).wav(bounds))
        for result in file.ref.container.read([file.ref.key]):
            return decode_verified(result, sha256, decoder)
    return None


def read_audio_columns(
    files: Sequence[PinnedFile], workers: Workers
) -> list[tuple[Any, ...] | None]:
    """Return each file's values for `AUDIO_COLUMNS`, or None if it is unreadable or has changed."""
    # This is the pass that `pin` makes, so the values can be compared with any manifest's.
    results = hash_files([file.ref for file in files], workers, "Decoding", [ALWAYS] * len(files))
    return [
        result.audio_info if result.sha256 == file.content else None
        for file, result in zip(files, results, strict=True)
    ]


def pinned_files(clips: pa.Table, refs: Sequence[FileRef | None]) -> list[PinnedFile | None]:
    """Return the file of each of these rows of `Manifest.clips_by_content` that has a ref."""
    columns = (to_list(clips[name]) for name in ("sha256", *PinnedAudio._fields))
    return [
        PinnedFile(ref, content, PinnedAudio._make(audio)) if ref else None
        for ref, content, *audio in zip(refs, *columns, strict=True)
    ]


def pinned_clips(manifest: Manifest, refs: Mapping[str, FileRef]) -> dict[str, PinnedClip]:
    """Return the clips whose ids are in `refs`, in the order of their ids."""
    names = ("id", "sha256", *SEGMENT_COLUMNS, *PinnedAudio._fields)
    return {
        row[0]: PinnedClip(
            row[0], refs[row[0]], row[1], PinnedAudio._make(row[4:]), row[3] and row[2:4]
        )
        for row in zip(*map(Manifest(manifest.clips).values, names), strict=True)
        if row[0] in refs
    }


def require_all_clips(manifest: Manifest, clips: Mapping[str, PinnedClip]) -> None:
    """Raise `SourceError` unless `clips` has every clip of the manifest."""
    if len(clips) < len(manifest.clips):
        missing = [repr(id) for id in manifest.clips["id"].to_pylist() if id not in clips]
        raise SourceError(
            f"Cannot find {pluralize(len(missing), 'pinned clip')}: "
            f"{truncated_list(missing)}. {_ADVICE}"
        )


def load_clip(clip: PinnedClip, steps: Sequence[Step]) -> Sound:
    """Read a clip, check its SHA-256, decode it and apply `steps`."""
    (audio,) = load_clips([clip], steps)
    return audio


def load_clips(clips: Sequence[PinnedClip], steps: Sequence[Step]) -> Iterator[Sound]:
    """Load clips that are all in one container, in one pass over it."""
    results = iter(clips[0].ref.container.read([c.ref.key for c in clips if not c.bounds]))
    for clip in clips:
        yield _load(clip, results, steps)


def _load(clip: PinnedClip, results: Iterator[ReadResult], steps: Sequence[Step]) -> Sound:
    def decode_and_transform(content: Content) -> Sound:
        assert isinstance(content, bytes)
        frames = frames_needed(steps, clip.audio.rate or 0)
        return apply_chain(steps, decode_pinned(content, clip.audio, frames))

    try:
        if clip.bounds:
            return apply_chain(steps, read_recording(clip.ref, clip.sha256).sound(clip.bounds))
        return decode_verified(next(results), clip.sha256, decode_and_transform, in_memory=True)
    except OSError as error:
        raise SourceError(f"Cannot read {_describe(clip)}: {error.strerror}. {_ADVICE}") from None
    except ChecksumError as error:
        raise InputError(
            f"The bytes of {_describe(clip)} are not the pinned ones: their SHA-256 is {error}, "
            f"and the manifest has {clip.sha256}. {_ADVICE}"
        ) from None
    except DecodeError as error:
        raise InputError(f"Cannot load {_describe(clip)}: {error}") from None
    except StepError as error:
        raise InputError(
            f"Cannot transform {_describe(clip)}: {error}. Change the transform, or leave the clip "
            "out with --exclude-ids."
        ) from None


def _describe(clip: PinnedClip) -> str:
    return f"clip {clip.id!r} ({clip.ref})"


def run_in_batches(
    work: Callable[[list[Job]], list[T]],
    jobs: Sequence[Job],
    refs: Sequence[FileRef],
    workers: Workers,
    stage: str,
) -> list[T]:
    """Run `work` on the jobs in parallel, in the order in which their `refs` are read fastest."""
    groups = list(make_batches(refs, workers.jobs))
    batches = [[jobs[index] for index in group] for group in groups]
    return gather(workers.run(work, batches, len(jobs) <= _MAX_SERIAL_JOBS), groups, workers, stage)
