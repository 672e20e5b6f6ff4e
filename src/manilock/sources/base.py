"""The interface of an origin, which is where a source's files come from.

Every origin ends in files on this machine, and only those files are hashed. The sizes and checksums
that a service lists are used only to notice a bad download or a change upstream.
"""

import hashlib
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from manilock.containers.parts import is_part_of
from manilock.errors import SourceError
from manilock.model.base import canonical_json
from manilock.model.paths import nfc
from manilock.model.runtime import Progress
from manilock.text import truncated_list

#: Says whether a path below the source is needed.
PathFilter = Callable[[str], bool]
#: The full SHA-1 or SHA-256 that names a commit or a blob.
GIT_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


class RemoteFile(msgspec.Struct, frozen=True, omit_defaults=True):
    """The size and checksum that a service lists for one file."""

    size: int | None = None
    #: `sha256`, `md5`, `git-sha1` or `git-sha256`. An `etag` is opaque, and never taken for a hash.
    scheme: str = ""
    value: str = ""


class LocalCopy(msgspec.Struct, frozen=True):
    """A source's files on this machine."""

    root: str
    #: Every wanted file, where the origin lists them.
    remote_files: dict[str, RemoteFile] | None = None
    #: Whether every file's checksum was checked as it was downloaded.
    checked: bool = False
    #: What else the lock should record of the origin.
    details: dict[str, str] = {}
    warnings: tuple[str, ...] = ()


class Origin(ABC):
    """Where a source's files come from. A subclass sets `address` and implements `download`."""

    #: What the lock records: no revision, no secret, and no path of this machine.
    address: str
    #: The revision as it was asked for.
    ref: str = ""

    def resolve(self) -> str:
        """Return the fixed revision that `ref` stands for now; empty if there is no such thing."""
        return ""

    def newest(self, details: Mapping[str, str]) -> str:
        """Return the revision that upstream has moved on to, even where `ref` is a fixed one."""
        return self.resolve()

    def remote_files(self, revision: str, wanted: PathFilter) -> dict[str, RemoteFile] | None:
        """List the wanted files without downloading them, where the origin can."""
        return None

    @abstractmethod
    def download(self, revision: str, wanted: PathFilter, progress: Progress) -> LocalCopy:
        """Download the wanted files of `revision`, unless they are already on this machine."""

    def chunks(self, revision: str, path: str, start: int, end: int | None) -> Iterator[bytes]:
        """Yield the bytes from `start` up to `end` of a file that `remote_files` has listed."""
        raise NotImplementedError

    def discard(self, copy: LocalCopy, paths: Iterable[str]) -> None:
        """Delete downloads that proved wrong, so that `download` gets them again."""
        return

    def cached_path(self, revision: str) -> str | None:
        """Return where `download` has put `revision`, if that is known without a network."""
        return None


def check_commit(revision: str, address: str) -> None:
    """Refuse a revision that is not a hash, since it goes into paths, addresses and commands."""
    if not GIT_HASH.fullmatch(revision):
        raise SourceError(f"{revision!r} is not a commit of {address}. Restore the lock.")


def cache_folder(kind: str, *key: object) -> Path:
    """Return a folder for downloads, which all of a user's projects share."""
    import platformdirs

    root = os.environ.get("MANILOCK_CACHE") or platformdirs.user_cache_dir("manilock")
    return Path(root, kind, short_digest(key)).expanduser().absolute()


def short_digest(value: object) -> str:
    """Return a short hash of any value that can be written as JSON."""
    return hashlib.sha256(canonical_json(value)).hexdigest()[:24]


def path_filter(files: Collection[str]) -> PathFilter:
    """Return a filter that accepts these files, and the parts of any that is a split archive."""
    return lambda path: is_part_of(path, files)


def listing_hash(remote_files: Mapping[str, RemoteFile], files: Collection[str]) -> str:
    """Hash the sizes and checksums listed for these files, to notice a change upstream later."""
    return short_digest(
        {path: remote_files[path] for path in filter(path_filter(files), remote_files)}
    )


def check_download(copy: LocalCopy, address: str, hashes: Mapping[str, str]) -> None:
    """Refuse a copy that is not what its origin lists. `hashes` has each local file's SHA-256."""
    if copy.remote_files is None:
        return
    if unlisted := sorted(hashes.keys() - set(map(nfc, copy.remote_files))):
        raise SourceError(
            f"{copy.root} holds files that {address} does not list: {truncated_list(unlisted)}. "
            "Move them out of that folder, and try again."
        )
    for path, expected in copy.remote_files.items():
        file = file_in(copy.root, path)
        if not copy.checked and not matches_checksum(expected, file, hashes.get(path)):
            raise SourceError(
                f"{path} is not the file that {address} lists: the download went wrong, or it was "
                f"edited here. Delete {os.path.realpath(file)} and try again."
            )


def file_in(root: str, path: str) -> str:
    """Return the local path of a source's file. If the source is one file, that is `root`."""
    return root if os.path.isfile(root) else os.path.join(root, path)


def matches_checksum(expected: RemoteFile, file: str, sha256: str | None = None) -> bool:
    """Return whether `file` has the listed size and checksum. Pass its `sha256` if it is known."""
    size = os.path.getsize(file)
    if expected.size not in (None, size):
        return False
    if not has_checksum(expected):
        return True
    if expected.scheme == "sha256" and sha256:
        return sha256 == expected.value
    with open(file, "rb") as stream:
        hasher = hashlib.file_digest(stream, lambda: start_hash(expected, size))
    return bool(hasher.hexdigest() == expected.value)


def has_checksum(listed: RemoteFile) -> bool:
    return listed.scheme not in ("", "etag")


def start_hash(listed: RemoteFile, size: int) -> Any:
    """Return a hasher for a file's listed checksum, or for its SHA-256 if none is listed."""
    algorithm = listed.scheme.removeprefix("git-") if has_checksum(listed) else "sha256"
    prefix = b"blob %d\0" % size if listed.scheme.startswith("git-") else b""
    return hashlib.new(algorithm, prefix, usedforsecurity=False)
