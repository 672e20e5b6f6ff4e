"""Checking a copy against what its last check worked out, with no need for the manifest.

This can only ever confirm. Whatever is not as it was goes on to the full check, which is spared
the files that were read or vouched for here.
"""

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

_STATS_IN_BATCH = 4096


class CheckOutcome(msgspec.Struct, kw_only=True):
    problems: list[Problem]
    read: int
    bytes_read: int
    checked: StatCache
    notes: list[str]


class CachedCheck:
    def __init__(self, before: StatCache | None, quick: bool, workers: Workers) -> None:
        """Make this before listing the folder, so that the workers can go ahead meanwhile."""
        self._before, self._workers = before, workers
        self.notes: list[str] = []
        #: The indices of the files that must be read, and the readings of those that have been.
        self._doubted: Sequence[int] = range(len(before.files) if before else 0)
        self._readings: list[HashResult] = []
        self._stamping = start_stat(before.files, workers) if before and quick else None
        self._reading = self._start_reading() if before and not quick else None

    def outcome(self, listing: Listing) -> CheckOutcome | None:
        """Return the outcome if all is well and that can be told from here."""
        if not (before := self._before):
            return None
        as_listed = before.listing == listing.fingerprint()
        if self._stamping:
            self._doubted = self._moved(before, *self._stamping())
            self._reading = self._start_reading()
        if not self._reading:
            return None
        self._readings = self._reading()
        hashes = list(map(before.hashes.__getitem__, self._doubted))
        if not as_listed or [reading.sha256 for reading in self._readings] != hashes:
            return None
        stamps = before.stamps[:]
        for index, reading in zip(self._doubted, self._readings, strict=True):
            stamps[index] = reading.stamp
        return CheckOutcome(
            problems=[],
            read=len(self._doubted),
            bytes_read=sum(reading.size for reading in self._readings),
            checked=msgspec.structs.replace(before, stamps=stamps),
            notes=self.notes,
        )

    def _start_reading(self) -> Callable[[], list[HashResult]] | None:
        """Begin on the doubted files, unless one is an archive, which takes the manifest."""
        assert self._before
        if not all(map(self._before.hashes.__getitem__, self._doubted)):
            return None
        files = list(map(self._before.files.__getitem__, self._doubted))
        return start_hashing_paths(files, self._workers, "Verifying")

    def unchanged_files(self) -> dict[str, bytes]:
        """Return the files that need not be read, and their stamps."""
        if not self._before:
            return {}
        doubted = set(self._doubted)
        pairs = zip(self._before.files, self._before.stamps, strict=True)
        return {file: stamp for index, (file, stamp) in enumerate(pairs) if index not in doubted}

    def readings(self) -> dict[str, HashResult]:
        files = self._before.files if self._before else []
        return {
            files[i]: reading for i, reading in zip(self._doubted, self._readings, strict=False)
        }

    def _moved(self, before: StatCache, now: list[bytes], places: list[str]) -> Sequence[int]:
        if kinds := file_systems_without_ctime(places):
            self.notes.append(
                f"This file system ({', '.join(sorted(kinds))}) keeps no true change time, so its "
                "files were read."
            )
            return self._doubted
        moved = changed_signatures(before.stamps, now)
        if sum(has_new_inode(before.stamps[index], now[index]) for index in moved) > len(now) / 2:
            self.notes.append(
                "The files were read, since they have new inode numbers, as after a copy or a new "
                "mount."
            )
        return moved


def start_stat(
    files: Sequence[str], workers: Workers
) -> Callable[[], tuple[list[bytes], list[str]]]:
    """Return a function for each file's stamp as seen here, and a file on each of their devices."""
    batches = [files[i : i + _STATS_IN_BATCH] for i in range(0, len(files), _STATS_IN_BATCH)]
    here = Workers(1) if workers.is_remote else workers
    outcomes = here.run(stat_signatures, batches, small=len(batches) < 4)

    def finish() -> tuple[list[bytes], list[str]]:
        stamps, devices = list[bytes](), dict[int, str]()
        for _, (some, places) in sorted(outcomes):
            stamps += some
            devices |= places
        return stamps, list(devices.values())

    return finish


def changed_signatures(then: Sequence[bytes], now: Sequence[bytes]) -> list[int]:
    """Return the indices at which a stamp does not stand in for reading the file."""
    if then == now and all_settled(then):
        return []
    pairs = enumerate(zip(then, now, strict=True))
    return [index for index, (old, new) in pairs if old != new or not is_settled(old)]


def build_stat_cache(
    items: Sequence[FileRef],
    hashes: Sequence[str],
    stamps: Sequence[bytes],
    spoilt: Collection[Container],
    listing: str,
    prefix_map: tuple[str, str],
) -> StatCache:
    """Sum up by file on disk. The archives in `spoilt` will be read again."""
    loose = [not item.pack.name for item in items]
    archives = {
        file: b"" if pack in spoilt else stamp
        for pack in {item.pack for item in items}
        if pack.name
        for file, stamp in pack.stamps().items()
    }
    return StatCache(
        listing=listing,
        prefix_map=prefix_map,
        unlinked=[],
        files=[item.pack.file + item.key for item in compress(items, loose)] + sorted(archives),
        hashes=[*compress(hashes, loose), *[""] * len(archives)],
        stamps=[*compress(stamps, loose), *map(archives.__getitem__, sorted(archives))],
        count=len(items),
    )
