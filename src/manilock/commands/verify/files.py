"""Holding the files that are there against a manifest. Only SHA-256 of the bytes decides."""

import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from manilock.containers.base import Container, FileRef
from manilock.containers.folder import Listing, single_file
from manilock.errors import ManilockError, SourceError
from manilock.model.location import Location
from manilock.model.lock import Pin
from manilock.model.manifest import Manifest
from manilock.model.paths import media_type
from manilock.results.pins import Problem
from manilock.scan.line_ends import line_end_advice
from manilock.scan.locate import Located, locate, outside_rows
from manilock.scan.read import HashResult, hash_files
from manilock.scan.stat_cache import CachedCheck, CheckOutcome, build_stat_cache
from manilock.scan.workers import Workers


def check_files(
    pin: Pin,
    manifest: Manifest,
    left_out: Collection[str],
    location: Location,
    listing: Listing,
    workers: Workers,
    so_far: CachedCheck,
) -> CheckOutcome:
    """Read every pinned file that `so_far` has neither read nor vouched for."""
    found, judge = locate(pin, manifest, left_out, location, listing), _Judge(manifest)
    vouched, done = so_far.unchanged_files(), so_far.readings()
    files = [item.file for item in found.items]
    packs = {item.pack for item in found.items if item.pack.name}
    trusted = {pack for pack in packs if all(file in vouched for file in pack.stamps())}
    unread = [
        index
        for index, (item, file) in enumerate(zip(found.items, files, strict=True))
        if (item.pack not in trusted if item.pack.name else file not in vouched)
    ]
    fresh = [found.items[i] for i in unread if found.items[i].pack.name or files[i] not in done]
    results = iter(hash_files(fresh, workers, "Verifying"))

    problems, changed_shards, spoilt = [], [], set[Container]()
    stamps, bytes_read = [vouched.get(file, b"") for file in files], 0
    for index in unread:
        item, row = found.items[index], found.rows[index]
        reading = (not item.pack.name and done.get(files[index])) or next(results)
        bytes_read += reading.size
        if reading.sha256 == judge.hashes[row]:
            stamps[index] = reading.stamp
        else:
            problems.append(judge.mismatch(row, item, reading))
            spoilt.add(item.pack)
            if item.path in manifest.shards and not reading.fault:
                changed_shards.append(item)
    mismatches = len(problems)
    problems += judge.missing(found)
    problems += [Problem(path=item.path, kind="new") for item in found.new]
    problems += [
        Problem(path=folder, kind="unreadable", detail=reason)
        for folder, reason in found.unreadable.items()
    ]
    accounted_for = len(problems) == mismatches
    for shard in changed_shards:
        problems += judge.rows_of(shard, pin, workers)
    if problems and not os.path.exists(location.root):
        raise SourceError(f"{location.root} vanished during the check. Mount it, and try again.")

    # An archive's stamp also stands for its list of members, so any doubt about those spoils it.
    checked = build_stat_cache(
        found.items,
        [judge.hashes[row] for row in found.rows],
        stamps,
        spoilt if accounted_for else packs,
        listing.fingerprint() if accounted_for else "",
        found.prefix_map,
    )
    return CheckOutcome(
        problems=sorted(problems, key=lambda problem: (problem.path, problem.kind)),
        read=len(unread),
        bytes_read=bytes_read,
        checked=replace(checked, unlinked=[judge.paths[row] for row in found.unlinked]),
        notes=so_far.notes,
    )


def check_protocols(
    manifest: Manifest, files: Mapping[str, str], workers: Workers
) -> list[Problem]:
    """Check further copies of outside protocols, given by name. A problem names the file."""
    judge, problems = _Judge(manifest), []
    for name, row in outside_rows(manifest).items():
        if file := files.get(name):
            item = single_file(file, name)
            [reading] = hash_files([item], workers, "Verifying")
            if reading.sha256 != judge.hashes[row]:
                problems.append(replace(judge.mismatch(row, item, reading), path=file))
    return problems


class _Judge:
    """Says what is wrong with a row. Most columns are needed only once something is."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self.paths, self.hashes = manifest.values("path"), manifest.values("sha256")
        self._path_of: dict[str, str] = {}

    def mismatch(self, row: int, item: FileRef, reading: HashResult) -> Problem:
        fault, size = reading.fault, self._cell("size", row)
        if fault and fault.points_to:
            fits = "the pinned bytes" if fault.points_to == self.hashes[row] else "other bytes"
            detail = f"{fault.detail} (it points to {fits})"
        elif fault and fault.kind == "missing" and self._cell("outside", row):
            detail = "it lay outside the source; give its new place with `manilock link --protocol`"
        elif fault:
            detail = fault.detail
        elif other := self._holder(reading.sha256):
            detail = f"it now holds the bytes of {other}"
        elif reading.size != size:
            could_be_text = not item.pack.name and not media_type(item.path)
            near = size <= 2 * reading.size <= 4 * size
            advice = could_be_text and near and line_end_advice(item.file, self.hashes[row])
            detail = advice or f"{reading.size:,} bytes, pinned with {size:,}"
        else:
            detail = "other bytes of the same size"
        return Problem(
            path=self.paths[row],
            kind=fault.kind if fault else "changed",
            detail=detail,
            id=self._cell("id", row),
            expected=self.hashes[row],
            found=reading.sha256 or None,
        )

    def missing(self, found: Located) -> Iterator[Problem]:
        seen = {*found.rows, *found.unlinked}
        if len(seen) == len(self.paths):
            return
        containers, shards = self._manifest.values("container"), self._manifest.shards
        unseen = [row for row in range(len(self.paths)) if row not in seen]
        present = {self.paths[row] for row in seen}
        copies = {(self.paths[row], self.hashes[row]) for row in seen}
        with_files = {containers[row] for row in seen}
        alike = {path.casefold(): path for path in present | {i.path for i in found.new}}
        folders = tuple(name for name in found.unreadable if name.endswith("/"))
        # A damaged archive of another name is reported already, and may hold all that is unseen.
        if not seen - {*found.unlinked} and len(folders) < len(found.unreadable):
            return
        gone: set[str] = set()
        for row in unseen:
            path, container = self.paths[row], containers[row]
            # A shard's rows are checked through its own hash, or else as files laid out from it.
            if container in shards and (container in present or container not in with_files):
                continue
            if path in with_files or (path, self.hashes[row]) in copies or path.startswith(folders):
                continue
            if container and container not in with_files:
                gone.add(container)
            else:
                other = alike.get(path.casefold())
                detail = f"{other} differs only in letter case, the likely cause" if other else ""
                yield self._absent(row, detail)
        for archive in gone - found.unreadable.keys():
            yield Problem(path=archive, kind="missing", detail="none of its files was found")

    def rows_of(self, shard: FileRef, pin: Pin, workers: Workers) -> Iterator[Problem]:
        """Name the clips that differ in a shard whose own bytes have changed."""
        from manilock.containers.parquet import read_shard

        try:
            now = read_shard(shard, pin.rules, pin.options)
        except ManilockError:
            return
        containers = self._manifest.values("container")
        pinned = {self.paths[row]: row for row, c in enumerate(containers) if c == shard.path}
        items = [item for item in (now.items if now else ()) if item.path in pinned]
        for item, reading in zip(items, hash_files(items, workers, "Comparing"), strict=True):
            row = pinned.pop(item.path, None)
            if row is not None and reading.sha256 != self.hashes[row] and not reading.fault:
                yield self.mismatch(row, item, reading)
        yield from (self._absent(row, f"no longer in {shard.path}") for row in pinned.values())

    def _absent(self, row: int, detail: str) -> Problem:
        id, expected = self._cell("id", row), self.hashes[row]
        return Problem(
            path=self.paths[row], kind="missing", detail=detail, id=id, expected=expected
        )

    def _holder(self, sha256: str) -> str | None:
        self._path_of = self._path_of or dict(zip(self.hashes, self.paths, strict=True))
        return self._path_of.get(sha256)

    def _cell(self, column: str, row: int) -> Any:
        return self._manifest.table[column][row].as_py()
