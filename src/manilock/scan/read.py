"""One pass over each file: its SHA-256 and, where asked, its audio info."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from manilock.containers.base import Container, Content, FileRef, ReadError
from manilock.containers.file_stat import has_same_size_and_times, stat_signatures
from manilock.containers.folder import Folder
from manilock.containers.pointers import POINTER_STARTS, pointer_error
from manilock.containers.read_ahead import map_concurrently
from manilock.errors import SourceError
from manilock.model.segments import Span
from manilock.scan.workers import Workers

if TYPE_CHECKING:
    from manilock.audio.info import Measured

#: In a `decode` list, this means that a file is decoded whatever its hash is.
ALWAYS = ""
# A job within these limits is not worth a pool of workers.
_SMALL_FILES, _SMALL_BYTES, _SMALL_BYTES_TO_DECODE = 2_000, 48 << 20, 4 << 20
# More would not fit the processor's cache.
_SKETCHES_AT_ONCE = 24

T = TypeVar("T")
Decode = str | list[Span] | None


class HashResult(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """What reading one file gave. A pointer file has both a hash and an error."""

    sha256: str
    size: int = 0
    #: The file's stat signature, or that of its archive or shard.
    signature: bytes = b""
    #: The values of `AudioInfo`, in order. For segments, what `read_segment_info` returns.
    audio_info: tuple[Any, ...] | None = None
    error: ReadError | None = None


_RESULTS_DECODER = msgspec.msgpack.Decoder(list[HashResult])

#: A container, the keys to read from it, and their part of the `decode` list.
Batch = tuple[Container, Sequence[Any], Sequence[Decode] | None]


def hash_files(
    refs: Sequence[FileRef],
    workers: Workers,
    stage: str,
    decode: Sequence[Decode] | None = None,
) -> list[HashResult]:
    """Hash files, reporting progress under the name `stage`.

    `decode` says for each file whether to decode it too: None for no, `ALWAYS` for yes, or a
    SHA-256 for yes unless the file has that hash. A list of spans has those segments measured.
    """
    groups, outcomes = start_hashing(refs, workers, decode)
    return gather(outcomes, groups, workers, stage)


def start_hashing_paths(
    files: Sequence[str], workers: Workers, stage: str
) -> Callable[[], list[HashResult]]:
    """Start to hash loose files, by absolute path. Return a function that waits for the results."""
    container = Folder("")
    size = container.batch_size(len(files), workers.jobs)
    groups = [range(len(files))[start : start + size] for start in range(0, len(files), size)]
    batches: list[Batch] = [(container, files[group.start : group.stop], None) for group in groups]
    return partial(gather, _start(batches, workers, _SMALL_BYTES), groups, workers, stage)


def start_hashing(
    refs: Sequence[FileRef], workers: Workers, decode: Sequence[Decode] | None
) -> tuple[list[list[int]], Iterator[tuple[int, list[HashResult]]]]:
    """Start what `hash_files` does.

    Return the indices of each batch's files, and an iterator that yields each batch's number and
    results as it ends.
    """
    if decoding := any(wanted == ALWAYS or isinstance(wanted, list) for wanted in decode or ()):
        import manilock.audio.segments  # noqa: F401  Once here, not once in each forked worker.

    groups, listed = list[list[int]](), list[list[int]]()
    for group in make_batches(refs, workers.jobs):
        (listed if not decode and _were_hashed(refs, group) else groups).append(group)
    batches: list[Batch] = [
        (
            refs[group[0]].container,
            [refs[i].key for i in group],
            decode and [decode[i] for i in group],
        )
        for group in groups
    ]
    outcomes = _start(batches, workers, _SMALL_BYTES_TO_DECODE if decoding else _SMALL_BYTES)
    known = [[_result_of_listing(refs[i]) for i in group] for group in listed]
    return groups + listed, chain(outcomes, enumerate(known, len(groups)))


def _were_hashed(refs: Sequence[FileRef], group: list[int]) -> bool:
    """Tell whether a batch's files were all hashed while their tar was listed."""
    hashes = refs[group[0]].container.hashes
    return bool(hashes) and all(hashes.get(refs[i].key) for i in group)


def _result_of_listing(ref: FileRef) -> HashResult:
    return HashResult(ref.container.hashes[ref.key] or "", ref.key[1], ref.container.signature)


def _start(
    batches: Sequence[Batch], workers: Workers, small_bytes: int
) -> Iterator[tuple[int, list[HashResult]]]:
    outcomes = workers.run(_read_batch, batches, _is_small(batches, small_bytes))
    if not workers.is_remote:
        return ((index, _RESULTS_DECODER.decode(outcome)) for index, outcome in outcomes)
    return ((index, _check_remote_results(batches[index], outcome)) for index, outcome in outcomes)


def _check_remote_results(batch: Batch, outcome: bytes) -> list[HashResult]:
    """Return a remote worker's results, provided that it saw the same files as this machine."""
    (container, keys, _), results = batch, _RESULTS_DECODER.decode(outcome)
    files = (
        [container.file] * len(keys) if container.name else [container.file + key for key in keys]
    )
    for file, result, here in zip(files, results, stat_signatures(files)[0], strict=True):
        unreadable = result.error and result.error.kind != "missing"
        if not has_same_size_and_times(result.signature, here) and not (
            unreadable and not result.signature
        ):
            raise SourceError(
                f"A worker does not see {file} as this machine does. Mount the same file system at "
                "the same path on every worker, and let nothing write to it."
            )
    return results


def make_batches(refs: Sequence[FileRef], jobs: int) -> Iterator[list[int]]:
    """Group the indices of `refs` by container, each in the order that is fastest to read."""
    keys = [ref.key for ref in refs]
    by_container: dict[Container, list[int]] = {}
    for index, ref in enumerate(refs):
        by_container.setdefault(ref.container, []).append(index)
    for container, indices in by_container.items():
        indices.sort(key=keys.__getitem__)
        size = container.batch_size(len(indices), jobs)
        for start in range(0, len(indices), size):
            yield indices[start : start + size]


def gather(
    outcomes: Iterator[tuple[int, list[T]]],
    groups: Sequence[Sequence[int]],
    workers: Workers,
    stage: str,
) -> list[T]:
    """Put the outcomes of batches back in the order of their files, reporting progress."""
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
    """Return the SHA-256 and size of a file's content."""
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest(), len(content)
    sha256 = hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
    return sha256, content.tell()


def _read_batch(batch: Batch) -> bytes:
    """Run on a worker, and return the encoded results of a batch."""
    container, keys, decode = batch
    results, decoder = [], _Decoder()
    # An archive or shard has one stat signature, taken as this worker sees it.
    container_signature = stat_signatures([container.file])[0][0] if container.name else b""
    for index, opened in enumerate(container.read(keys)):
        if isinstance(opened, ReadError):
            results.append(HashResult("", signature=container_signature, error=opened))
            continue
        content, signature = opened
        try:
            result = HashResult(*hash_content(content), container_signature or signature)
            if isinstance(content, bytes) and content.startswith(POINTER_STARTS):
                result.error = pointer_error(content)
            if decode and decode[index] not in (None, result.sha256) and not result.error:
                decoder.add(result, content, decode[index])
        except OSError as error:
            result = HashResult("", error=ReadError("unreadable", error.strerror or str(error)))
        results.append(result)
    decoder.flush()
    # Many times quicker than pickling each result.
    return msgspec.msgpack.encode(results)


class _Decoder:
    """Gives results their audio info, which is complete after `flush`.

    The audio code is imported where it is used, since it is not needed to verify.
    """

    def __init__(self) -> None:
        self._results: list[HashResult] = []
        self._measured: list[Measured] = []

    def add(self, result: HashResult, content: Content, wanted: Decode) -> None:
        from manilock.audio import info, segments

        if not isinstance(content, bytes):
            content.seek(0)
        if isinstance(wanted, list):
            result.audio_info = tuple(segments.read_segment_info(content, wanted))
            return
        self._measured.append(info.measure_audio(content))
        self._results.append(result)
        if len(self._results) >= _SKETCHES_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        if self._results:
            from manilock.audio.info import with_sketches

            for result, info in zip(self._results, with_sketches(self._measured), strict=True):
                result.audio_info = msgspec.structs.astuple(info)
        self._results, self._measured = [], []


def _is_small(batches: Sequence[Batch], max_bytes: int) -> bool:
    if sum(len(keys) for _, keys, _ in batches) > _SMALL_FILES:
        return False
    files = {
        container.file + ("" if container.name else key)
        for container, keys, _ in batches
        for key in keys
    }
    try:
        return sum(map_concurrently(os.path.getsize, files)) <= max_bytes
    except OSError:
        return False
