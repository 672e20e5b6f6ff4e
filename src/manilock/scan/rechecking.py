"""Checking a copy against what its last check worked out, with no need for the manifest.

This can only ever confirm. Whatever is not as it was goes on to the full check, which is spared
the files that were read or vouched for here.
"""

from collections.abc import Callable, Collection, Sequence
from itertools import compress

import msgspec

from manilock.model.location import Checked
from manilock.model.results import Problem
from manilock.scan.reading import Reading, start_reading_files
from manilock.scan.workers import Workers
from manilock.sources.folder import Listing
from manilock.sources.pack import Item, Pack
from manilock.sources.stamps import (
    all_settled,
    doubted_file_systems,
    is_settled,
    renumbered,
    stamps_now,
)

_STATS_IN_BATCH = 4096


class Outcome(msgspec.Struct, kw_only=True):
    problems: list[Problem]
    read: int
    bytes_read: int
    checked: Checked
    notes: list[str]


class Recheck:
    def __init__(self, before: Checked | None, quick: bool, workers: Workers) -> None:
        """Make this before listing the folder, so that the workers can go ahead meanwhile."""
        self._before, self._workers = before, workers
        self.notes: list[str] = []
        #: The indices of the files that must be read, and the readings of those that have been.
        self._doubted: Sequence[int] = range(len(before.files) if before else 0)
        self._readings: list[Reading] = []
        self._stamping = start_stamping(before.files, workers) if before and quick else None
        self._reading = self._start_reading() if before and not quick else None

    def outcome(self, listing: Listing) -> Outcome | None:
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
        return Outcome(
            problems=[],
            read=len(self._doubted),
            bytes_read=sum(reading.size for reading in self._readings),
            checked=msgspec.structs.replace(before, stamps=stamps),
            notes=self.notes,
        )

    def _start_reading(self) -> Callable[[], list[Reading]] | None:
        """Begin on the doubted files, unless one is an archive, which takes the manifest."""
        assert self._before
        if not all(map(self._before.hashes.__getitem__, self._doubted)):
            return None
        files = list(map(self._before.files.__getitem__, self._doubted))
        return start_reading_files(files, self._workers, "Verifying")

    def vouched(self) -> dict[str, bytes]:
        """Return the files that need not be read, and their stamps."""
        if not self._before:
            return {}
        doubted = set(self._doubted)
        pairs = zip(self._before.files, self._before.stamps, strict=True)
        return {file: stamp for index, (file, stamp) in enumerate(pairs) if index not in doubted}

    def readings(self) -> dict[str, Reading]:
        files = self._before.files if self._before else []
        return {
            files[i]: reading for i, reading in zip(self._doubted, self._readings, strict=False)
        }

    def _moved(self, before: Checked, now: list[bytes], places: list[str]) -> Sequence[int]:
        if kinds := doubted_file_systems(places):
            self.notes.append(
                f"This file system ({', '.join(sorted(kinds))}) keeps no true change time, so its "
                "files were read."
            )
            return self._doubted
        moved = not_as_stamped(before.stamps, now)
        if sum(renumbered(before.stamps[index], now[index]) for index in moved) > len(now) / 2:
            self.notes.append(
                "The files were read, since they have new inode numbers, as after a copy or a new "
                "mount."
            )
        return moved


def start_stamping(
    files: Sequence[str], workers: Workers
) -> Callable[[], tuple[list[bytes], list[str]]]:
    """Return a function for each file's stamp as seen here, and a file on each of their devices."""
    batches = [files[i : i + _STATS_IN_BATCH] for i in range(0, len(files), _STATS_IN_BATCH)]
    here = Workers(1) if workers.elsewhere else workers
    outcomes = here.run(stamps_now, batches, small=len(batches) < 4)

    def finish() -> tuple[list[bytes], list[str]]:
        stamps, devices = list[bytes](), dict[int, str]()
        for _, (some, places) in sorted(outcomes):
            stamps += some
            devices |= places
        return stamps, list(devices.values())

    return finish


def not_as_stamped(then: Sequence[bytes], now: Sequence[bytes]) -> list[int]:
    """Return the indices at which a stamp does not stand in for reading the file."""
    if then == now and all_settled(then):
        return []
    pairs = enumerate(zip(then, now, strict=True))
    return [index for index, (old, new) in pairs if old != new or not is_settled(old)]


def as_checked(
    items: Sequence[Item],
    hashes: Sequence[str],
    stamps: Sequence[bytes],
    spoilt: Collection[Pack],
    listing: str,
    tops: tuple[str, str],
) -> Checked:
    """Sum up by file on disk. The archives in `spoilt` will be read again."""
    loose = [not item.pack.name for item in items]
    archives = {
        file: b"" if pack in spoilt else stamp
        for pack in {item.pack for item in items}
        if pack.name
        for file, stamp in pack.stamps().items()
    }
    return Checked(
        listing=listing,
        tops=tops,
        unlinked=[],
        files=[item.pack.file + item.key for item in compress(items, loose)] + sorted(archives),
        hashes=[*compress(hashes, loose), *[""] * len(archives)],
        stamps=[*compress(stamps, loose), *map(archives.__getitem__, sorted(archives))],
        count=len(items),
    )
