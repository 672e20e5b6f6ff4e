"""Run a function on the audio of pairs of pinned clips, after checking their SHA-256."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import TypeVar

from manilock.audio.compare.waveforms import MAX_SAMPLES, Waveform
from manilock.audio.decode import DecodeError, decode
from manilock.audio.verdict import ClipFormat
from manilock.containers.base import Content
from manilock.model.segments import split_content
from manilock.scan.clip_audio import (
    ChecksumError,
    PinnedFile,
    decode_verified,
    read_recording,
    run_in_batches,
)
from manilock.scan.read import make_batches
from manilock.scan.workers import Workers
from manilock.transforms.decode import PinnedAudio, decode_unchecked

_MAX_BUFFERED_BYTES = 2**25

T = TypeVar("T")
FilePair = tuple[PinnedFile, PinnedFile]
#: A clip that has no file is given as None.
OptionalFilePair = tuple[PinnedFile | None, PinnedFile | None]


def map_clip_pairs(
    work: Callable[[Waveform, Waveform], T],
    pairs: Sequence[OptionalFilePair],
    workers: Workers,
    stage: str,
) -> list[T | None]:
    """Run `work` on the audio of each pair.

    A pair's result is None if either of its files is None, unreadable, changed or too long.
    """
    available = {index: (a, b) for index, (a, b) in enumerate(pairs) if a and b}
    refs = [a.ref for a, _ in available.values()]
    results = run_in_batches(partial(_map_batch, work), [*available.values()], refs, workers, stage)
    by_index = dict(zip(available, results, strict=True))
    return [by_index.get(index) for index in range(len(pairs))]


class _Clip:
    """A clip that is decoded only when it is needed, so that its samples are still in the cache."""

    def __init__(self, pinned: PinnedAudio, content: Content) -> None:
        self._pinned, self._content = pinned, content
        if isinstance(content, bytes):
            self.size = len(content)
        else:  # A stream is closed when the next file is read.
            self.size = self.waveform.samples.nbytes if self.waveform else 0

    @cached_property
    def waveform(self) -> Waveform | None:
        rate, channels, frames, encoding, *_ = pinned = self._pinned
        if rate and channels and frames and encoding and isinstance(self._content, bytes):
            if frames * channels > MAX_SAMPLES:
                return None
            if sound := decode_unchecked(self._content, pinned, None):
                return Waveform(sound.samples, ClipFormat(rate, channels, frames, encoding))
        try:
            return Waveform.from_decoded(decode(self._content, MAX_SAMPLES))
        except DecodeError:
            return None


def _map_batch(
    work: Callable[[Waveform, Waveform], T], pairs: Sequence[FilePair]
) -> list[T | None]:
    """Run `work` on pairs, buffering B's clips so that each side is read in its fastest order."""
    results: list[T | None] = [None] * len(pairs)
    buffer: dict[int, _Clip] = {}

    def flush() -> None:
        indices = list(buffer)
        for position, a in _read_clips([pairs[index][0] for index in indices]):
            b = buffer.pop(indices[position])
            if a.waveform and b.waveform:
                results[indices[position]] = work(a.waveform, b.waveform)
        buffer.clear()

    size = 0
    for index, clip in _read_clips([b for _, b in pairs]):
        # A clip that several pairs share stays decoded until the last of them.
        buffer[index], pinned = clip, pairs[index][1].audio
        size += max(clip.size, (pinned.frames or 0) * (pinned.channels or 0))
        if size >= _MAX_BUFFERED_BYTES:
            flush()
            size = 0
    flush()
    return results


def _read_clips(files: Sequence[PinnedFile]) -> Iterator[tuple[int, _Clip]]:
    """Yield the index and clip of each unchanged file. A file that is listed twice is read once."""
    indices_by_file: dict[tuple[object, ...], list[int]] = {}
    for index, (ref, content, _) in enumerate(files):
        indices_by_file.setdefault((ref.container, ref.key, content), []).append(index)
    indices = list(indices_by_file.values())
    distinct = [files[first] for first, *_ in indices]
    for batch in make_batches([file.ref for file in distinct], jobs=1):
        parts = {n: split_content(distinct[n].content) for n in batch}
        keys = [distinct[n].ref.key for n, (_, bounds) in parts.items() if not bounds]
        results = iter(distinct[batch[0]].ref.container.read(keys))
        for n, (sha256, bounds) in parts.items():
            try:
                if bounds:
                    clip = _Clip(PinnedAudio(), read_recording(distinct[n].ref, sha256).wav(bounds))
                else:
                    clip = decode_verified(next(results), sha256, partial(_Clip, distinct[n].audio))
            except (OSError, ChecksumError, DecodeError):
                continue
            yield from ((index, clip) for index in indices[n])
