"""Loose files in a folder. Links are followed, and keep the names that they have here."""

import errno
import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import repeat
from stat import S_ISFIFO, S_ISREG

from manilock.containers.base import MAX_BYTES_IN_MEMORY, Container, Content, FileRef, ReadError
from manilock.containers.file_stat import stat_signature
from manilock.containers.pointers import ANNEX_ADVICE
from manilock.containers.read_ahead import map_concurrently
from manilock.errors import SourceError
from manilock.model.paths import HUB_METADATA, METADATA_FOLDERS, nfc

# Opening a named pipe would otherwise wait for a writer.
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
MAX_VISITS = 1000


class Folder(Container):
    """A folder of loose files. A key is the path below it, as the file system spells it."""

    def __init__(self, root: str) -> None:
        self.file = os.path.join(root, "")

    def read(self, keys: Sequence[str]) -> Iterator[tuple[Content, bytes] | ReadError]:
        for key, opened in zip(keys, map_concurrently(self._read_small, keys), strict=True):
            if opened:
                yield opened
                continue
            try:
                with open(os.open(self.file + key, _OPEN_FLAGS), "rb") as stream:
                    yield stream, stat_signature(os.fstat(stream.fileno()))
            except OSError as error:
                yield _read_error(self.file + key, error)

    def _read_small(self, key: str) -> tuple[bytes, bytes] | ReadError | None:
        """Return a file's bytes and stat signature, or None if it must be streamed."""
        try:
            descriptor = os.open(self.file + key, _OPEN_FLAGS)
            try:
                status = os.fstat(descriptor)
                signature, size = stat_signature(status), status.st_size
                if not S_ISREG(status.st_mode):
                    return ReadError("unreadable", "not an ordinary file")
                if (
                    size <= MAX_BYTES_IN_MEMORY
                    and len(data := os.read(descriptor, size + 1)) == size
                ):
                    return data, signature
                return None
            finally:
                os.close(descriptor)
        except OSError as error:
            return _read_error(self.file + key, error)


class Listing:
    """Every file below a folder. `keys` are in no order, and `files` are sorted."""

    def __init__(self, folder: str, keys: list[str]) -> None:
        self.folder, self.keys = Folder(folder), keys
        #: Folders that could not be listed, and why.
        self.unreadable: dict[str, str] = {}
        #: The number of version-control and Hub metadata folders, which are not entered.
        self.metadata = 0
        #: Links that lead back to a folder above them.
        self.cycles: list[str] = []
        #: The full paths of the files that are links, or otherwise not regular files.
        self.links: list[str] = []

    @cached_property
    def files(self) -> list[FileRef]:
        # Joining and splitting puts the names in memory in order, which speeds up every later pass.
        names = "\0".join(sorted(self.keys))
        keys = names.split("\0") if names else []
        paths = keys if names.isascii() else map(nfc, keys)
        return list(map(FileRef, paths, repeat(self.folder), keys))

    def fingerprint(self) -> str:
        """Return a hash of the folder's path, its files' names and its unreadable subfolders."""
        names = "\0".join([self.folder.file, *self.keys, *self.unreadable])
        return hashlib.sha256(os.fsencode(names)).hexdigest()


def list_folder(root: str) -> Listing:
    """List every file below `root`; or `root` alone, if it is a file."""
    if os.path.isfile(root):
        return Listing(os.path.dirname(root), [os.path.basename(root)])
    listing = Listing(root, [])
    # Each folder's path below the root, and the real paths of itself and those above it.
    level: dict[str, tuple[str, ...]] = {"": (os.path.realpath(root),)}
    visits = Counter[str]()
    while level:
        scans = map_concurrently(_scan_folder, [listing.folder.file + prefix for prefix in level])
        folders, level = level, {}
        for (prefix, ancestors), scan in zip(folders.items(), scans, strict=True):
            if isinstance(scan, OSError) and not prefix:
                raise SourceError(
                    f"Cannot read {root}: {scan.strerror}. Check the path, and that its disk is "
                    "mounted."
                )
            if isinstance(scan, OSError):
                listing.unreadable[nfc(prefix)] = scan.strerror or str(scan)
                continue
            names, links, subfolders = scan
            listing.keys += map(prefix.__add__, names + links)
            listing.links += map((listing.folder.file + prefix).__add__, links)
            for name, target in subfolders:
                key = prefix + name
                if name in METADATA_FOLDERS or f"/{key}".endswith(f"/{HUB_METADATA}"):
                    listing.metadata += name != ".manilock"
                elif target and _contains_any(target, ancestors):
                    listing.cycles.append(nfc(key))
                else:
                    if target:
                        _count_visit(visits, target)
                    level[key + "/"] = (*ancestors, target or os.path.join(ancestors[-1], name))
    return listing


def _count_visit(visits: Counter[str], folder: str) -> None:
    """Refuse a folder that links reach too often.

    A few dozen links, two to each next folder, make more paths than could ever be listed.
    """
    visits[folder] += 1
    if visits[folder] > MAX_VISITS:
        raise SourceError(
            f"Links lead to {folder} by more than {MAX_VISITS:,} paths. Remove some of them."
        )


def _scan_folder(
    folder: str,
) -> tuple[list[str], list[str], list[tuple[str, str | None]]] | OSError:
    """Return a folder's files, its links to files, and its subfolders with any link's target."""
    files, others = [], []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                # Finding out what an entry is costs a system call only for a link.
                if entry.is_file(follow_symlinks=False):
                    files.append(entry.name)
                else:
                    others.append(entry)
    except OSError as error:
        return error
    links, subfolders = [], []
    for entry, is_folder in zip(others, map_concurrently(_is_folder, others), strict=True):
        if is_folder:
            subfolders.append((entry.name, os.path.realpath(entry) if entry.is_symlink() else None))
        else:
            links.append(entry.name)
    return files, links, subfolders


def read_at_most(file: str | os.PathLike[str], max_bytes: int) -> bytes:
    """Read up to `max_bytes` of a file or a pipe. A pipe with no writer raises `OSError`."""
    with open(file, "rb", opener=lambda path, _: os.open(path, _OPEN_FLAGS)) as stream:
        status = os.fstat(stream.fileno())
        if is_pipe := S_ISFIFO(status.st_mode):
            os.set_blocking(stream.fileno(), True)
        # `read` allocates all the memory that it is asked for.
        chunks = [stream.read(min(max_bytes, status.st_size + 1)) or b""]
        while (max_bytes := max_bytes - len(chunks[-1])) and (
            chunk := stream.read(min(max_bytes, 1 << 20))
        ):
            chunks.append(chunk)
    if is_pipe and not chunks[0]:
        raise OSError(errno.EPIPE, "it is a pipe that nothing was written to")
    return b"".join(chunks)


def single_file(file: str, path: str | None = None) -> FileRef:
    """Return a reference to one loose file. Its `path` defaults to the file's name."""
    folder, name = os.path.split(file)
    return FileRef(path or nfc(name), Folder(folder), name)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False  # Reading it will say what is wrong.


def _contains_any(folder: str, others: Sequence[str]) -> bool:
    return any(os.path.join(other, "").startswith(os.path.join(folder, "")) for other in others)


def _read_error(file: str, error: OSError) -> ReadError:
    if not isinstance(error, FileNotFoundError):
        return ReadError("unreadable", error.strerror or str(error))
    if not os.path.islink(file):
        return ReadError("missing", "it vanished while the folder was being read")
    if "annex/objects/" in os.readlink(file):
        return ReadError("pointer", ANNEX_ADVICE)
    return ReadError("missing", "a link whose target is gone; fetch or restore the target")
