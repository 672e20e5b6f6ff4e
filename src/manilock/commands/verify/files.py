"""Compare files on disk with a manifest. Only SHA-256 of the bytes decides."""

import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from manilock.containers.base import Container, FileRef
from manilock.containers.folder import Listing
from manilock.errors import ManilockError, SourceError
from manilock.model.location import Location
from manilock.model.lock import Pin
from manilock.model.manifest import Manifest
from manilock.model.paths import media_type
from manilock.results.pins import Problem
from manilock.scan.line_ends import line_end_advice
from manilock.scan.locate import Located, locate, outside_rows
from manilock.scan.protocol_files import linked_protocol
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
    cached_check: CachedCheck,
) -> CheckOutcome:
    """Hash the pinned files that the cached check did not cover."""
    located, builder = locate(pin, manifest, left_out, location, listing), _ProblemBuilder(manifest)
    unchanged, already_hashed = cached_check.unchanged_files(), cached_check.hash_results()
    files = [ref.file for ref in located.items]
    containers = {ref.container for ref in located.items if ref.container.name}
    trusted = {
        container
        for container in containers
        if all(file in unchanged for file in container.signatures())
    }
    unread = [
        index
        for index, (ref, file) in enumerate(zip(located.items, files, strict=True))
        if (ref.container not in trusted if ref.container.name else file not in unchanged)
    ]
    to_hash = [
        located.items[index]
        for index in unread
        if located.items[index].container.name or files[index] not in already_hashed
    ]
    results = iter(hash_files(to_hash, workers, "Verifying"))

    problems, changed_shards, corrupt = [], [], set[Container]()
    signatures, bytes_read = [unchanged.get(file, b"") for file in files], 0
    for index in unread:
        ref, row = located.items[index], located.rows[index]
        result = (not ref.container.name and already_hashed.get(files[index])) or next(results)
        bytes_read += result.size
        if result.sha256 == builder.hashes[row]:
            signatures[index] = result.signature
        else:
            problems.append(builder.mismatch(row, ref, result))
            corrupt.add(ref.container)
            if ref.path in manifest.shards and not result.error:
                changed_shards.append(ref)
    mismatches = len(problems)
    problems += builder.missing(located)
    problems += [Problem(path=ref.path, kind="new") for ref in located.new]
    problems += [
        Problem(path=folder, kind="unreadable", detail=reason)
        for folder, reason in located.unreadable.items()
    ]
    only_mismatches = len(problems) == mismatches
    for shard in changed_shards:
        problems += builder.changed_rows(shard, pin, workers)
    if problems and not os.path.exists(location.root):
        raise SourceError(f"{location.root} vanished during the check. Mount it, and try again.")

    # An archive's stat signature also stands for its list of members, so it is cached only if
    # nothing is missing, new or unreadable.
    checked = build_stat_cache(
        located.items,
        [builder.hashes[row] for row in located.rows],
        signatures,
        corrupt if only_mismatches else containers,
        listing.fingerprint() if only_mismatches else "",
        located.prefix_map,
    )
    return CheckOutcome(
        problems=sorted(problems, key=lambda problem: (problem.path, problem.kind)),
        read=len(unread),
        bytes_read=bytes_read,
        stat_cache=replace(checked, unlinked=[builder.paths[row] for row in located.unlinked]),
        notes=cached_check.notes,
    )


def check_protocols(
    pin: Pin, manifest: Manifest, files: Mapping[str, str], workers: Workers
) -> list[Problem]:
    """Check further copies of outside protocols, given by name. A problem names the file."""
    builder, problems = _ProblemBuilder(manifest), []
    for name, row in outside_rows(manifest).items():
        if file := files.get(name):
            ref = linked_protocol(file, name, pin.rules)
            [result] = hash_files([ref], workers, "Verifying")
            if result.sha256 != builder.hashes[row]:
                problems.append(replace(builder.mismatch(row, ref, result), path=file))
    return problems


class _ProblemBuilder:
    """Describes what is wrong with a manifest's row. It reads most columns only when needed."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self.paths, self.hashes = manifest.values("path"), manifest.values("sha256")
        self._path_by_hash: dict[str, str] = {}

    def mismatch(self, row: int, ref: FileRef, result: HashResult) -> Problem:
        error, size = result.error, self._cell("size", row)
        if error and error.points_to:
            which = "the pinned bytes" if error.points_to == self.hashes[row] else "other bytes"
            detail = f"{error.detail} (it points to {which})"
        elif error and error.kind == "missing" and self._cell("outside", row):
            detail = "it lay outside the source; give its new place with `manilock link --protocol`"
        elif error:
            detail = error.detail
        elif other := self._path_with_hash(result.sha256):
            detail = f"it now holds the bytes of {other}"
        elif result.size != size:
            could_be_text = not ref.container.name and not media_type(ref.path)
            is_similar_size = size <= 2 * result.size <= 4 * size
            advice = (
                could_be_text and is_similar_size and line_end_advice(ref.file, self.hashes[row])
            )
            detail = advice or f"{result.size:,} bytes, pinned with {size:,}"
        else:
            detail = "other bytes of the same size"
        return Problem(
            path=self.paths[row],
            kind=error.kind if error else "changed",
            detail=detail,
            id=self._cell("id", row),
            expected=self.hashes[row],
            found=result.sha256 or None,
        )

    def missing(self, located: Located) -> Iterator[Problem]:
        """Yield a problem for each file that was not found, or one for an archive of them."""
        seen = {*located.rows, *located.unlinked}
        if len(seen) == len(self.paths):
            return
        containers, shards = self._manifest.values("container"), self._manifest.shards
        unseen = [row for row in range(len(self.paths)) if row not in seen]
        present = {self.paths[row] for row in seen}
        copies = {(self.paths[row], self.hashes[row]) for row in seen}
        with_files = {containers[row] for row in seen}
        by_folded_case = {
            path.casefold(): path for path in present | {ref.path for ref in located.new}
        }
        folders = tuple(name for name in located.unreadable if name.endswith("/"))
        # A damaged archive of another name is reported already, and may hold all that is unseen.
        if not seen - {*located.unlinked} and len(folders) < len(located.unreadable):
            return
        gone: set[str] = set()
        for row in unseen:
            path, container = self.paths[row], containers[row]
            # A shard's rows are checked through its own hash, or else as files extracted from it.
            if container in shards and (container in present or container not in with_files):
                continue
            if path in with_files or (path, self.hashes[row]) in copies or path.startswith(folders):
                continue
            if container and container not in with_files:
                gone.add(container)
            else:
                other = by_folded_case.get(path.casefold())
                detail = f"{other} differs only in letter case, the likely cause" if other else ""
                yield self._missing_problem(row, detail)
        for archive in gone - located.unreadable.keys():
            yield Problem(path=archive, kind="missing", detail="none of its files was found")

    def changed_rows(self, shard: FileRef, pin: Pin, workers: Workers) -> Iterator[Problem]:
        """Yield the clips that differ in a shard whose own bytes have changed."""
        from manilock.containers.shard_rows import read_shard

        try:
            current = read_shard(shard, pin.rules, pin.options)
        except ManilockError:
            return
        containers = self._manifest.values("container")
        pinned = {
            self.paths[row]: row
            for row, container in enumerate(containers)
            if container == shard.path
        }
        refs = current.items if current else []
        if not any(ref.path in pinned for ref in refs):
            # Rows whose names repeat were given others, so only their places identify them.
            by_place = {self._cell("row", row): path for path, row in pinned.items()}
            refs = [replace(ref, path=by_place.get(ref.key, "")) for ref in refs]
        refs = [ref for ref in refs if ref.path in pinned]
        for ref, result in zip(refs, hash_files(refs, workers, "Comparing"), strict=True):
            row = pinned.pop(ref.path, None)
            if row is not None and result.sha256 != self.hashes[row] and not result.error:
                yield self.mismatch(row, ref, result)
        yield from (
            self._missing_problem(row, f"no longer in {shard.path}") for row in pinned.values()
        )

    def _missing_problem(self, row: int, detail: str) -> Problem:
        id, expected = self._cell("id", row), self.hashes[row]
        return Problem(
            path=self.paths[row], kind="missing", detail=detail, id=id, expected=expected
        )

    def _path_with_hash(self, sha256: str) -> str | None:
        self._path_by_hash = self._path_by_hash or dict(zip(self.hashes, self.paths, strict=True))
        return self._path_by_hash.get(sha256)

    def _cell(self, column: str, row: int) -> Any:
        return self._manifest.table[column][row].as_py()
