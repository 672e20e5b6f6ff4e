"""Reading a pinned clip's audio after checking its SHA-256, and comparing pairs of clips."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np

from manilock.audio.compare.verdict import AudioVerdict
from manilock.audio.compare.waveforms import MAX_SAMPLES, Waveform, compare_waveforms
from manilock.audio.decode import DecodeError, decode
from manilock.containers.base import Content, FileRef, ReadError
from manilock.errors import InputError, SourceError
from manilock.model.manifest import Manifest
from manilock.model.steps import Step
from manilock.scan.read import gather, hash_content, make_batches
from manilock.scan.workers import Workers
from manilock.text import pluralize, truncated_list
from manilock.transforms.apply import apply_chain, frames_needed
from manilock.transforms.decode import PinnedAudio, decode_pinned
from manilock.transforms.sound import Sound, StepError

# As a share of the peak. Resampling by FFT lets a change reach back and move the last bit.
_ROUNDING = 1e-6
_MAX_BYTES = 1 << 30
_FEW = 32
_NEXT = "`manilock verify` lists what changed, and `manilock diff` says how."
T = TypeVar("T")

_FEW_PAIRS = 32
_MAX_SAMPLES_HELD = 2**24


class PinnedClip(msgspec.Struct, gc=False):
    id: str
    item: FileRef
    sha256: str
    audio: PinnedAudio


ClipPair = tuple[PinnedClip, PinnedClip]
Chains = tuple[Sequence[Step], Sequence[Step]]
Job = TypeVar("Job")


def pinned_clips(manifest: Manifest, items: Mapping[str, FileRef]) -> dict[str, PinnedClip]:
    """Return the clips that are among `items`, in the order of their ids."""
    columns = map(Manifest(manifest.clips).values, ("id", "sha256", *PinnedAudio._fields))
    return {
        row[0]: PinnedClip(row[0], items[row[0]], row[1], PinnedAudio._make(row[2:]))
        for row in zip(*columns, strict=True)
        if row[0] in items
    }


def require_all(manifest: Manifest, clips: Mapping[str, PinnedClip]) -> None:
    if len(clips) < len(manifest.clips):
        missing = [repr(id) for id in manifest.clips["id"].to_pylist() if id not in clips]
        raise SourceError(
            f"Cannot find {pluralize(len(missing), 'pinned clip')}: "
            f"{truncated_list(missing)}. {_NEXT}"
        )


def load_clip(clip: PinnedClip, steps: Sequence[Step]) -> Sound:
    (sound,) = load_clips([clip], steps)
    return sound


def load_clips(clips: Sequence[PinnedClip], steps: Sequence[Step]) -> Iterator[Sound]:
    """Read clips of one pack in one pass."""
    contents = clips[0].item.pack.read([clip.item.key for clip in clips])
    for clip, opened in zip(clips, contents, strict=True):
        yield _heard(clip, opened, steps)


def in_batches(
    work: Callable[[list[Job]], list[T]],
    jobs: Sequence[Job],
    items: Sequence[FileRef],
    workers: Workers,
    stage: str,
) -> list[T]:
    """Run `work` on the jobs in parallel, in the order that their `items` are best read in."""
    groups = list(make_batches(items, workers.jobs))
    batches = [[jobs[index] for index in group] for group in groups]
    return gather(workers.run(work, batches, len(jobs) <= _FEW), groups, workers, stage)


def equal_after_transform(
    pairs: Sequence[ClipPair], chains: Chains, workers: Workers
) -> list[bool]:
    items = [a.item for a, _ in pairs]
    return in_batches(partial(_alike_batch, chains), pairs, items, workers, "Transforming")


def _alike_batch(chains: Chains, pairs: list[ClipPair]) -> list[bool]:
    return [_alike(a, b, chains) for a, b in pairs]


def _alike(a: PinnedClip, b: PinnedClip, chains: Chains) -> bool:
    """False too where either clip has changed since it was pinned, or does not decode."""
    try:
        (ours, our_rate), (theirs, their_rate) = load_clip(a, chains[0]), load_clip(b, chains[1])
    except (InputError, SourceError):
        return False
    if (our_rate, ours.shape) != (their_rate, theirs.shape) or not np.isfinite(ours).all():
        return False
    return np.allclose(ours, theirs, rtol=0, atol=_ROUNDING * np.abs(ours).max(initial=0))


def _heard(
    clip: PinnedClip, opened: tuple[Content, bytes] | ReadError, steps: Sequence[Step]
) -> Sound:
    if isinstance(opened, ReadError):
        raise SourceError(f"Cannot read {_named(clip)}: {opened.detail}. {_NEXT}")
    try:
        content = _checked(clip, opened[0])
        wanted = frames_needed(steps, clip.audio.rate or 0)
        return apply_chain(steps, decode_pinned(content, clip.audio, wanted))
    except OSError as error:
        raise SourceError(f"Cannot read {_named(clip)}: {error.strerror}. {_NEXT}") from None
    except DecodeError as error:
        raise InputError(f"Cannot load {_named(clip)}: {error}") from None
    except StepError as error:
        raise InputError(
            f"Cannot transform {_named(clip)}: {error}. Change the transform, or leave the clip "
            "out with --exclude-ids."
        ) from None


def _checked(clip: PinnedClip, content: Content) -> bytes:
    # Hashing a stream and then decoding it would miss a write between the two.
    data = content if isinstance(content, bytes) else content.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise DecodeError(f"it is over {_MAX_BYTES >> 30} GiB. Leave it out with --exclude-ids.")
    if (found := hash_content(data)[0]) != clip.sha256:
        raise InputError(
            f"The bytes of {_named(clip)} are not the pinned ones: their SHA-256 is {found}, and "
            f"the manifest has {clip.sha256}. {_NEXT}"
        )
    return data


def _named(clip: PinnedClip) -> str:
    return f"clip {clip.id!r} ({clip.item})"


class PinnedFile(NamedTuple):
    """Where a clip lies, and the hash that its bytes must have."""

    item: FileRef
    sha256: str


def compare_clip_pairs(
    pairs: Sequence[tuple[PinnedFile, PinnedFile]], workers: Workers
) -> list[AudioVerdict | None]:
    """Return each pair's verdict, or None if a file has changed, or is unreadable or too long."""
    groups = list(make_batches([a.item for a, _ in pairs], workers.jobs))
    batches = [[pairs[index] for index in group] for group in groups]
    outcomes = workers.run(_compare_batch, batches, small=len(pairs) <= _FEW_PAIRS)
    return gather(outcomes, groups, workers, "Comparing")


def _compare_batch(pairs: Sequence[tuple[PinnedFile, PinnedFile]]) -> list[AudioVerdict | None]:
    """Read each side in the order that its packs like, which means holding some of B's clips."""
    verdicts: list[AudioVerdict | None] = [None] * len(pairs)
    held: list[tuple[int, Waveform]] = []

    def compare_held() -> None:
        for place, a in _waveforms([pairs[index][0] for index, _ in held]):
            index, b = held[place]
            verdicts[index] = compare_waveforms(a, b)
        held.clear()

    samples = 0
    for index, b in _waveforms([b for _, b in pairs]):
        held.append((index, b))
        if (samples := samples + b.samples.size) >= _MAX_SAMPLES_HELD:
            compare_held()
            samples = 0
    compare_held()
    return verdicts


def _waveforms(clips: Sequence[PinnedFile]) -> Iterator[tuple[int, Waveform]]:
    """Yield the index and audio of each clip that can be had. A file is read once."""
    places: dict[tuple[object, ...], list[int]] = {}
    for index, (item, sha256) in enumerate(clips):
        places.setdefault((item.pack, item.key, sha256), []).append(index)
    repeats = list(places.values())
    items = [clips[indices[0]].item for indices in repeats]
    for group in make_batches(items, jobs=1):
        files = items[group[0]].pack.read([items[place].key for place in group])
        for place, opened in zip(group, files, strict=True):
            sha256 = clips[repeats[place][0]].sha256
            try:
                if isinstance(opened, ReadError) or hash_content(opened[0])[0] != sha256:
                    continue
                waveform = Waveform.of(decode(opened[0], MAX_SAMPLES))
            except (OSError, DecodeError):
                continue
            yield from ((index, waveform) for index in repeats[place])
