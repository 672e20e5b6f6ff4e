"""`.manilock/`: where the data is on this machine, and caches that only ever save time."""

import hashlib
import os
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from os.path import exists
from pathlib import Path

import msgspec
from msgspec.structs import replace

from manilock.errors import ProjectError, utf8_errors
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
from manilock.project.relocation import folder_entries, former_root, relocated

_MAX_STAGED_SECONDS = 5


class _Link(msgspec.Struct):
    """Where one version of a pin is.

    Each version has its own link, so that after a crash or a git checkout the data still matches
    the lock.
    """

    version: str
    revision: str
    location: Location
    #: The project's real path when the link was made. Links of format 1 do not have it.
    project: str = ""


def read_regular_file(file: Path) -> bytes:
    """Return a file's bytes, or none if it is missing or is a pipe or device that may never end."""
    return file.read_bytes() if file.is_file() else b""


class LocalState:
    """A project's `.manilock/` folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def ensure_folder(self) -> Path:
        """Create the folder if needed, hide it from git, and return it."""
        ignore = self.safe_path(self.folder / ".gitignore")
        with write_errors(self.folder):
            if not ignore.exists() or (ignore.is_file() and not ignore.stat().st_size):
                self.folder.mkdir(parents=True, exist_ok=True)
                ignore.write_bytes(b"*\n")
        return self.folder

    def safe_path(self, path: Path) -> Path:
        """Return a path in the project, or raise an error if a link makes it unsafe to change."""
        return reject_symlinks(path, self.folder.parent)

    def write(self, path: Path, data: bytes, durable: bool = True) -> None:
        """Write any file of the project. It is staged here, so git never sees a temporary file."""
        self.safe_path(path.parent)
        try:
            remove_stale_temporaries(self.ensure_folder(), _MAX_STAGED_SECONDS)
            write_atomic(path, data, durable, staging=self.folder)
        except ProjectError:
            # This folder is another user's or on another disk, or the write was so slow that its
            # temporary file was deleted as stale.
            write_atomic(path, data, durable)

    def write_folder(self, path: Path, files: Mapping[str, bytes]) -> None:
        """Write a folder of the project, so that it is either complete or not there."""
        with self._scratch_for(path) as scratch:
            for name, data in files.items():
                write_atomic(scratch / path.name / name, data)
            self.remove(path)
            path.parent.mkdir(exist_ok=True)
            (scratch / path.name).rename(path)

    def remove(self, path: Path) -> None:
        """Delete a file or a folder of the project in one step, if it is there."""
        with self._scratch_for(path) as scratch, suppress(FileNotFoundError):
            path.rename(scratch / path.name)

    @contextmanager
    def _scratch_for(self, path: Path) -> Iterator[Path]:
        """Yield a temporary folder that git does not see, on the disk that `path` is on."""
        from tempfile import TemporaryDirectory

        self.safe_path(path)
        with write_errors(path):
            near = path.parent if path.parent.exists() else self.folder.parent
            is_same_disk = self.ensure_folder().stat().st_dev == near.stat().st_dev
            with TemporaryDirectory(
                ".tmp", ".manilock-", self.folder if is_same_disk else near
            ) as name:
                yield Path(name)

    @contextmanager
    def file_lock(self, job: str) -> Iterator[None]:
        """Let one process at a time do `job`. The system frees the lock if its holder dies."""
        from filelock import FileLock

        lock = FileLock(self.safe_path(self.ensure_folder() / f"{job}.lock"))
        with write_errors(self.folder):
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def location(self, name: str, pin: PinVersion) -> Location | None:
        """Return where this version was last seen."""
        key = pin.version, pin.revision
        links = (link for link in self._links(name) if (link.version, link.revision) == key)
        return next((link.location for link in links), None)

    def latest_location(self, name: str, pin: PinVersion) -> Location | None:
        """Return where any version of the same revision was last seen."""
        links = [link for link in self._links(name) if link.revision == pin.revision]
        # Doing without the protocol was a choice about one version's labels.
        return replace(links[-1].location, no_protocol=False) if links else None

    @utf8_errors()
    def save_location(self, name: str, pin: PinVersion, location: Location) -> None:
        """Save where this version's data is."""
        link = _Link(pin.version, pin.revision, location, os.path.realpath(self.folder.parent))
        if self._stored_links(name)[-1:] != [link]:
            links = [*(other for other in self._links(name) if other.version != pin.version), link]
            self.write(self._pin_file("locations", name), msgspec.json.encode(links))

    def delete_location(self, name: str) -> None:
        """Delete every saved location of a pin."""
        with write_errors(self.folder):
            self.safe_path(self._pin_file("locations", name)).unlink(missing_ok=True)

    def load_stat_cache(self, pin: Pin, location: Location) -> StatCache | None:
        """Return the stat cache of this copy's last check, if there is one."""
        try:
            cache = msgspec.msgpack.decode(
                read_regular_file(self._stat_cache_path(pin, location)), type=StatCache
            )
        except (OSError, msgspec.DecodeError, UnicodeDecodeError):
            return None
        complete = len(cache.files) == len(cache.hashes) == len(cache.signatures)
        return cache if complete and location.prefix_map in (None, cache.prefix_map) else None

    def save_stat_cache(self, pin: Pin, location: Location, cache: StatCache) -> None:
        """Save the stat cache of this copy. If that fails, delete the old one."""
        file, saved = self._stat_cache_path(pin, location), False
        with suppress(UnicodeEncodeError):
            saved = self.write_cache(file, msgspec.msgpack.encode(cache))
        if not saved:
            with suppress(OSError, ProjectError):
                self.safe_path(file).unlink()  # It may pass a file that has just failed.

    def cache_path(self, *key: object) -> Path:
        """Return the cache path for `key`."""
        return self.folder / "cache" / hashlib.sha256(ascii(key).encode()).hexdigest()[:32]

    def ctime_key(self, table: str) -> int | None:
        """Return the table's ctime, as part of a key, so that a copied cache never matches."""
        path = self.folder.parent / table
        # A manifest that is stored as a delta has no file of its own name.
        for candidate in (path, path.parent):
            with suppress(OSError):
                return candidate.stat().st_ctime_ns
        return None

    def write_cache(self, file: Path, data: bytes) -> bool:
        """Write a file in the cache, and tell whether that worked."""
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
        """Return the project that wrote a link of format 1, which does not say."""

        def has_link(folder: Path) -> bool:
            if not os.path.isfile(folder / LOCK_NAME):
                return False
            links = LocalState(folder / self.folder.name)._stored_links(name)
            return link in (replace(other, project="") for other in links)

        old_root = former_root(link.location, root, has_link)
        # A project that was linked to another's data on purpose has the same link as a copy. But
        # it has no data of its own, and its caches, which are named after file times, differ.
        ours, theirs = (
            folder_entries(Path(top, self.folder.name, "cache")) for top in (root, old_root)
        )
        independent = ours and theirs and ours.isdisjoint(theirs)
        if independent and not os.path.lexists(relocated(link.location, old_root, root).root):
            return root
        return old_root

    def _stored_links(self, name: str) -> list[_Link]:
        try:
            return msgspec.json.decode(
                read_regular_file(self._pin_file("locations", name)), type=list[_Link]
            )
        except (OSError, msgspec.DecodeError, UnicodeDecodeError):
            return []

    def _pin_file(self, kind: str, name: str) -> Path:
        # Names that differ only in letter case must not share a file on macOS.
        suffix = "" if name.islower() else "-" + hashlib.sha256(name.encode()).hexdigest()[:8]
        return self.folder / kind / f"{name}{suffix}.json"

    def _stat_cache_path(self, pin: Pin, location: Location) -> Path:
        scope = pin.manifest, pin.left_out, pin.selection, pin.options, pin.rules
        places = location.root, sorted(location.protocols.items())
        return self.cache_path(
            "checked", canonical_json(scope), places, self.ctime_key(pin.manifest)
        )


def probes_passed(local: LocalState, transform: Transform, versions: Mapping[str, str]) -> bool:
    """Tell whether a transform's probes have passed here with these versions of the libraries."""
    return exists(_probe_marker(local, transform, versions))


def mark_probes_passed(
    local: LocalState, transform: Transform, versions: Mapping[str, str]
) -> None:
    local.write_cache(_probe_marker(local, transform, versions), b"")


def _probe_marker(local: LocalState, transform: Transform, versions: Mapping[str, str]) -> Path:
    # Nodes with different processors may share one project folder.
    key = canonical_json((transform, versions, platform.machine()))
    return local.folder / "cache" / f"probed-{hashlib.sha256(key).hexdigest()[:32]}"
