"""One pass over each file: its SHA-256 and, where asked, its audio facts."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import msgspec

from manilock.containers.base import Container, Content, FileRef, ReadError
from manilock.containers.file_stat import same_size_and_times, stat_signatures
from manilock.containers.folder import Folder
from manilock.containers.pointers import POINTER_STARTS, pointer_error
from manilock.containers.read_ahead import map_concurrently
from manilock.errors import SourceError
from manilock.scan.workers import Workers

#: In `decode`: always. A SHA-256 in its place means: unless the bytes have this hash.
ALWAYS = ""
_SMALL_FILES, _SMALL_BYTES, _SMALL_BYTES_TO_DECODE = 2_000, 48 << 20, 4 << 20

T = TypeVar("T")


class HashResult(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """A pointer file has both a hash and a fault."""

    sha256: str
    size: int = 0
    stamp: bytes = b""
    #: The values of `AudioFacts`, in order.
    facts: tuple[Any, ...] | None = None
    fault: ReadError | None = None


_READINGS = msgspec.msgpack.Decoder(list[HashResult])


Batch = tuple[Container, Sequence[Any], Sequence[str | None] | None]


def hash_files(
    items: Sequence[FileRef],
    workers: Workers,
    stage: str,
    decode: Sequence[str | None] | None = None,
) -> list[HashResult]:
    """Read each item. `decode` holds, for each, None for never, `ALWAYS`, or a SHA-256."""
    groups, outcomes = start_hashing(items, workers, decode)
    return gather(outcomes, groups, workers, stage)


def start_hashing_paths(
    files: Sequence[str], workers: Workers, stage: str
) -> Callable[[], list[HashResult]]:
    """Begin on loose files, by their absolute paths. Return a function that waits for them."""
    pack = Folder("")
    size = pack.batch_size(len(files), workers.jobs)
    groups = [range(len(files))[start : start + size] for start in range(0, len(files), size)]
    batches: list[Batch] = [(pack, files[group.start : group.stop], None) for group in groups]
    return partial(gather, _start(batches, workers, _SMALL_BYTES), groups, workers, stage)


def start_hashing(
    items: Sequence[FileRef], workers: Workers, decode: Sequence[str | None] | None
) -> tuple[list[list[int]], Iterator[tuple[int, list[HashResult]]]]:
    """Return the indices in each batch, and an iterator over batches' readings as they end."""
    if decoding := decode is not None and ALWAYS in decode:
        import manilock.audio.info  # noqa: F401  Once here, not once in each forked worker.

    groups = list(make_batches(items, workers.jobs))
    batches: list[Batch] = [
        (items[group[0]].pack, [items[i].key for i in group], decode and [decode[i] for i in group])
        for group in groups
    ]
    return groups, _start(batches, workers, _SMALL_BYTES_TO_DECODE if decoding else _SMALL_BYTES)


def _start(
    batches: Sequence[Batch], workers: Workers, small_bytes: int
) -> Iterator[tuple[int, list[HashResult]]]:
    outcomes = workers.run(_read_batch, batches, _is_small(batches, small_bytes))
    if not workers.is_remote:
        return ((index, _READINGS.decode(outcome)) for index, outcome in outcomes)
    return ((index, _seen_alike(batches[index], outcome)) for index, outcome in outcomes)


def _seen_alike(batch: Batch, outcome: bytes) -> list[HashResult]:
    """Refuse what a worker on another machine read, unless it saw the files that are here."""
    (pack, keys, _), readings = batch, _READINGS.decode(outcome)
    files = [pack.file] * len(keys) if pack.name else [pack.file + key for key in keys]
    for file, reading, here in zip(files, readings, stat_signatures(files)[0], strict=True):
        unreadable = reading.fault and reading.fault.kind != "missing"
        if not same_size_and_times(reading.stamp, here) and not (unreadable and not reading.stamp):
            raise SourceError(
                f"A worker does not see {file} as this machine does. Mount the same file system at "
                "the same path on every worker, and let nothing write to it."
            )
    return readings


def make_batches(items: Sequence[FileRef], jobs: int) -> Iterator[list[int]]:
    """Group the indices of `items` by pack, in the order that each pack reads best."""
    keys = [item.key for item in items]
    by_pack: dict[Container, list[int]] = {}
    for index, item in enumerate(items):
        by_pack.setdefault(item.pack, []).append(index)
    for pack, indices in by_pack.items():
        indices.sort(key=keys.__getitem__)
        size = pack.batch_size(len(indices), jobs)
        for start in range(0, len(indices), size):
            yield indices[start : start + size]


def gather(
    outcomes: Iterator[tuple[int, list[T]]],
    groups: Sequence[Sequence[int]],
    workers: Workers,
    stage: str,
) -> list[T]:
    """Put the outcomes of batches back in the order of their items, reporting progress."""
    done, total = 0, sum(map(len, groups))
    results: list[Any] = [None] * total
    workers.progress(stage, done, total)
    for batch, outcome in outcomes:
        for index, result in zip(groups[batch], outcome, strict=True):
            results[index] = result
        done += len(groups[batch])
        workers.progress(stage, done, total)
    return results


def hash_content(content: Content) -> tuple[str, int]:
    """Return SHA-256 and size."""
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest(), len(content)
    sha256 = hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
    return sha256, content.tell()


def _read_batch(batch: Batch) -> bytes:
    pack, keys, decode = batch
    readings = []
    # An archive or shard is stamped once, as this worker sees it.
    pack_stamp = stat_signatures([pack.file])[0][0] if pack.name else b""
    for index, opened in enumerate(pack.read(keys)):
        if isinstance(opened, ReadError):
            readings.append(HashResult("", stamp=pack_stamp, fault=opened))
            continue
        content, stamp = opened
        try:
            reading = HashResult(*hash_content(content), pack_stamp or stamp)
            if isinstance(content, bytes) and content.startswith(POINTER_STARTS):
                reading.fault = pointer_error(content)
            if decode and decode[index] not in (None, reading.sha256) and not reading.fault:
                from manilock.audio.info import read_audio_info

                if not isinstance(content, bytes):
                    content.seek(0)
                reading.facts = msgspec.structs.astuple(read_audio_info(content))
        except OSError as error:
            reading = HashResult("", fault=ReadError("unreadable", error.strerror or str(error)))
        readings.append(reading)
    # Many times quicker than pickling each reading.
    return msgspec.msgpack.encode(readings)


def _is_small(batches: Sequence[Batch], most_bytes: int) -> bool:
    if sum(len(keys) for _, keys, _ in batches) > _SMALL_FILES:
        return False
    files = {pack.file + ("" if pack.name else key) for pack, keys, _ in batches for key in keys}
    try:
        return sum(map_concurrently(os.path.getsize, files)) <= most_bytes
    except OSError:
        return False
