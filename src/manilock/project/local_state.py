"""`.manilock/`: where the data lies on this machine, and caches that only ever save time."""

import hashlib
import os
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from os.path import exists
from pathlib import Path

import msgspec
from msgspec.structs import replace

from manilock.errors import ProjectError
from manilock.model.base import canonical_json
from manilock.model.location import Location, StatCache
from manilock.model.lock import LOCK_NAME, Pin, PinVersion
from manilock.model.transform import Transform
from manilock.project.atomic import (
    reject_symlinks,
    remove_stale_temporaries,
    write_atomic,
    write_errors,
)
from manilock.project.relocation import entries, former_root, relocated

_SECONDS_STAGED = 5


class _Link(msgspec.Struct):
    """One for each version, so that a crash or a git checkout finds the data that fits the lock."""

    version: str
    revision: str
    location: Location
    #: The project's real path when the link was made. Links of format 1 lack it.
    project: str = ""


def read_regular_file(file: Path) -> bytes:
    """Return nothing for a named pipe or a device, which might never end."""
    return file.read_bytes() if file.is_file() else b""


class LocalState:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def ensure_folder(self) -> Path:
        """Return the folder, made and hidden from git."""
        ignore = self.own(self.folder / ".gitignore")
        with write_errors(self.folder):
            if not ignore.exists() or (ignore.is_file() and not ignore.stat().st_size):
                self.folder.mkdir(parents=True, exist_ok=True)
                ignore.write_bytes(b"*\n")
        return self.folder

    def own(self, path: Path) -> Path:
        """Return a path of the project, if it is safe to write or delete."""
        return reject_symlinks(path, self.folder.parent)

    def write(self, path: Path, data: bytes, durable: bool = True) -> None:
        """Write any file of the project. It is staged here, where git never sees a leftover."""
        self.own(path.parent)
        try:
            remove_stale_temporaries(self.ensure_folder(), _SECONDS_STAGED)
            write_atomic(path, data, durable, staging=self.folder)
        except ProjectError:
            # This folder is another user's or on another disk, or a slow write was swept away.
            write_atomic(path, data, durable)

    @contextmanager
    def file_lock(self, job: str) -> Iterator[None]:
        """Let one process at a time do `job`. The system frees the lock if its holder dies."""
        from filelock import FileLock

        lock = FileLock(self.own(self.ensure_folder() / f"{job}.lock"))
        with write_errors(self.folder):
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def location(self, name: str, pin: PinVersion) -> Location | None:
        """Return where this version was last seen."""
        wanted = pin.version, pin.revision
        links = (link for link in self._links(name) if (link.version, link.revision) == wanted)
        return next((link.location for link in links), None)

    def latest_location(self, name: str, pin: PinVersion) -> Location | None:
        """Return where any version of the same revision was last seen."""
        links = [link for link in self._links(name) if link.revision == pin.revision]
        # Doing without the protocol was a choice about one version's labels.
        return replace(links[-1].location, no_protocol=False) if links else None

    def remember(self, name: str, pin: PinVersion, location: Location) -> None:
        link = _Link(pin.version, pin.revision, location, os.path.realpath(self.folder.parent))
        if self._stored_links(name)[-1:] != [link]:
            links = [*(other for other in self._links(name) if other.version != pin.version), link]
            self.write(self._file("locations", name), msgspec.json.encode(links))

    def forget(self, name: str) -> None:
        with write_errors(self.folder):
            self.own(self._file("locations", name)).unlink(missing_ok=True)

    def checked(self, pin: Pin, location: Location) -> StatCache | None:
        try:
            checked = msgspec.msgpack.decode(
                read_regular_file(self._cache(pin, location)), type=StatCache
            )
        except (OSError, msgspec.DecodeError, UnicodeDecodeError):
            return None
        whole = len(checked.files) == len(checked.hashes) == len(checked.stamps)
        return checked if whole and location.prefix_map in (None, checked.prefix_map) else None

    def keep(self, pin: Pin, location: Location, checked: StatCache) -> None:
        cache, kept = self._cache(pin, location), False
        with suppress(UnicodeEncodeError):
            kept = self.cache(cache, msgspec.msgpack.encode(checked))
        if not kept:
            with suppress(OSError, ProjectError):
                self.own(cache).unlink()  # It may vouch for a file that has just failed.

    def cached(self, *key: object) -> Path:
        """Return the place in the cache of what `key` decides."""
        return self.folder / "cache" / hashlib.sha256(ascii(key).encode()).hexdigest()[:32]

    def ctime_key(self, table: str) -> int | None:
        """Return a part for a cache's key that no cache from another machine can have."""
        try:
            return (self.folder.parent / table).stat().st_ctime_ns
        except OSError:
            return None

    def cache(self, file: Path, data: bytes) -> bool:
        try:
            self.write(file, data, durable=False)
        except ProjectError:
            return False
        return True

    def _links(self, name: str) -> list[_Link]:
        """Return a pin's links as they apply where the project is now."""
        root, links = os.path.realpath(self.folder.parent), []
        for link in self._stored_links(name):
            old_root = link.project or self._former_root(name, link, root)
            location = relocated(link.location, old_root, root)
            links.append(replace(link, location=location, project=root))
        return links

    def _former_root(self, name: str, link: _Link, root: str) -> str:
        def has_link(folder: Path) -> bool:
            if not os.path.isfile(folder / LOCK_NAME):
                return False
            links = LocalState(folder / self.folder.name)._stored_links(name)
            return link in (replace(other, project="") for other in links)

        old_root = former_root(link.location, root, has_link)
        # A project that was linked to another's data on purpose has the same link as a copy. But
        # it has no data of its own, and its caches, which are named after file times, differ.
        ours, theirs = (entries(Path(f, self.folder.name, "cache")) for f in (root, old_root))
        independent = ours and theirs and ours.isdisjoint(theirs)
        if independent and not os.path.lexists(relocated(link.location, old_root, root).root):
            return root
        return old_root

    def _stored_links(self, name: str) -> list[_Link]:
        try:
            return msgspec.json.decode(
                read_regular_file(self._file("locations", name)), type=list[_Link]
            )
        except (OSError, msgspec.DecodeError, UnicodeDecodeError):
            return []

    def _file(self, kind: str, name: str) -> Path:
        # Names that differ only in letter case must not share a file on macOS.
        mark = "" if name.islower() else "-" + hashlib.sha256(name.encode()).hexdigest()[:8]
        return self.folder / kind / f"{name}{mark}.json"

    def _cache(self, pin: Pin, location: Location) -> Path:
        scope = pin.manifest, pin.left_out, pin.selection, pin.options, pin.rules
        places = location.root, sorted(location.protocols.items())
        return self.cached("checked", canonical_json(scope), places, self.ctime_key(pin.manifest))


def probes_passed(local: LocalState, transform: Transform, versions: Mapping[str, str]) -> bool:
    return exists(_mark(local, transform, versions))


def mark_probes_passed(
    local: LocalState, transform: Transform, versions: Mapping[str, str]
) -> None:
    local.cache(_mark(local, transform, versions), b"")


def _mark(local: LocalState, transform: Transform, versions: Mapping[str, str]) -> Path:
    # Nodes with different processors may share one project folder.
    key = canonical_json((transform, versions, platform.machine()))
    return local.folder / "cache" / f"probed-{hashlib.sha256(key).hexdigest()[:32]}"
