"""Checking a copy against the cache of its last check, without opening the manifest.

This can only confirm that nothing has changed. Anything else goes on to the full check, which skips
the files that were already hashed or found unchanged here.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import compress

import msgspec

from manilock.containers.base import Container, FileRef
from manilock.containers.file_stat import (
    all_settled,
    file_systems_without_ctime,
    has_new_inode,
    is_settled,
    stat_signatures,
)
from manilock.containers.folder import Listing
from manilock.model.location import StatCache
from manilock.results.pins import Problem
from manilock.scan.read import HashResult, start_hashing_paths
from manilock.scan.workers import Workers

_STATS_PER_BATCH = 4096


class CheckOutcome(msgspec.Struct, kw_only=True):
    """What a check of a copy found, how much it read, and the cache to save for the next one."""

    problems: list[Problem]
    read: int
    bytes_read: int
    stat_cache: StatCache
    notes: list[str]


class CachedCheck:
    """A check that starts at once. With `quick`, it hashes only files whose stat has changed."""

    def __init__(self, cache: StatCache | None, quick: bool, workers: Workers) -> None:
        """Create this before listing the folder, so that the workers can run meanwhile."""
        self._cache, self._workers = cache, workers
        self.notes: list[str] = []
        #: The indices of the files that must be read, and their hashes once they have been.
        self._to_read: Sequence[int] = range(len(cache.files) if cache else 0)
        self._results: list[HashResult] = []
        self._finish_stat = start_stat(cache.files, workers) if cache and quick else None
        self._finish_hashing = self._start_hashing() if cache and not quick else None

    def outcome(self, listing: Listing) -> CheckOutcome | None:
        """Return a passing outcome if the cache proves one, and otherwise None."""
        if not (cache := self._cache):
            return None
        same_listing = cache.listing == listing.fingerprint()
        if self._finish_stat:
            import psutil  # noqa: F401  It is needed next, and loads while the workers are busy.

            self._to_read = self._changed_files(cache, *self._finish_stat())
            self._finish_hashing = self._start_hashing()
        if not self._finish_hashing:
            return None
        self._results = self._finish_hashing()
        hashes = list(map(cache.hashes.__getitem__, self._to_read))
        if not same_listing or [result.sha256 for result in self._results] != hashes:
            return None
        signatures = cache.signatures[:]
        for index, result in zip(self._to_read, self._results, strict=True):
            signatures[index] = result.signature
        read = len(self._to_read)
        if cache.members:
            read = sum(cache.members.get(cache.files[index], 1) for index in self._to_read)
        return CheckOutcome(
            problems=[],
            read=read,
            bytes_read=sum(result.size for result in self._results),
            stat_cache=msgspec.structs.replace(cache, signatures=signatures),
            notes=self.notes,
        )

    def _start_hashing(self) -> Callable[[], list[HashResult]] | None:
        """Start hashing the files to read, unless one is an archive that needs the manifest."""
        assert self._cache
        if not all(map(self._cache.hashes.__getitem__, self._to_read)):
            return None
        files = list(map(self._cache.files.__getitem__, self._to_read))
        return start_hashing_paths(files, self._workers, "Verifying")

    def unchanged_files(self) -> dict[str, bytes]:
        """Return the files that need not be read, and their stat signatures."""
        if not self._cache:
            return {}
        to_read = set(self._to_read)
        pairs = zip(self._cache.files, self._cache.signatures, strict=True)
        return {
            file: signature for index, (file, signature) in enumerate(pairs) if index not in to_read
        }

    def hash_results(self) -> dict[str, HashResult]:
        """Return the hashes of the files that this check has read, by path."""
        files = self._cache.files if self._cache else []
        return {files[i]: result for i, result in zip(self._to_read, self._results, strict=False)}

    def _changed_files(
        self, cache: StatCache, now: list[bytes], device_files: list[str]
    ) -> Sequence[int]:
        if types := file_systems_without_ctime(device_files):
            self.notes.append(
                f"This file system ({', '.join(sorted(types))}) keeps no true change time, so its "
                "files were read."
            )
            return self._to_read
        changed = changed_signatures(cache.signatures, now)
        if (
            sum(has_new_inode(cache.signatures[index], now[index]) for index in changed)
            > len(now) / 2
        ):
            self.notes.append(
                "The files were read, since they have new inode numbers, as after a copy or a new "
                "mount."
            )
        return changed


def start_stat(
    files: Sequence[str], workers: Workers
) -> Callable[[], tuple[list[bytes], list[str]]]:
    """Start taking the files' stat signatures, always on this machine.

    The function that is returned waits for them. It gives the signatures, and one file on each of
    their devices.
    """
    batches = [files[i : i + _STATS_PER_BATCH] for i in range(0, len(files), _STATS_PER_BATCH)]
    local_workers = Workers(1) if workers.is_remote else workers
    results = local_workers.run(stat_signatures, batches, small=len(batches) < 4)

    def finish() -> tuple[list[bytes], list[str]]:
        signatures, devices = list[bytes](), dict[int, str]()
        for _, (batch, device_files) in sorted(results):
            signatures += batch
            devices |= device_files
        return signatures, list(devices.values())

    return finish


def changed_signatures(earlier: Sequence[bytes], now: Sequence[bytes]) -> list[int]:
    """Return the indices of the files whose signature has changed, or was racy."""
    if earlier == now and all_settled(earlier):
        return []
    pairs = enumerate(zip(earlier, now, strict=True))
    return [index for index, (old, new) in pairs if old != new or not is_settled(old)]


def build_stat_cache(
    files: Sequence[FileRef],
    hashes: Sequence[str],
    signatures: Sequence[bytes],
    corrupt: Collection[Container],
    listing: str,
    prefix_map: tuple[str, str],
) -> StatCache:
    """Return a cache with one entry a file on disk. `corrupt` archives will be read again."""
    loose = [not file.container.name for file in files]
    archives = {
        path: b"" if container in corrupt else signature
        for container in {file.container for file in files}
        if container.name
        for path, signature in container.signatures().items()
    }
    packed = [(f, sha256) for f, sha256 in zip(files, hashes, strict=True) if f.container.name]
    counts = Counter(file.container for file, _ in packed)
    # An archive's own bytes vouch for its members only if both were hashed in one pass.
    doubted = {f.container for f, sha256 in packed if f.container.hashes.get(f.key) != sha256}
    part_hashes, members = dict[str, str](), dict.fromkeys(archives, 0)
    for container, count in counts.items():
        members[container.file] += count
        if container not in doubted and container not in corrupt:
            part_hashes |= container.part_hashes
    return StatCache(
        listing=listing,
        prefix_map=prefix_map,
        unlinked=[],
        files=[file.container.file + file.key for file in compress(files, loose)]
        + sorted(archives),
        hashes=[
            *compress(hashes, loose),
            *(part_hashes.get(path, "") for path in sorted(archives)),
        ],
        signatures=[*compress(signatures, loose), *map(archives.__getitem__, sorted(archives))],
        count=len(files),
        members=members,
    )
