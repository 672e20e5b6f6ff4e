"""Listing an archive as if it were unpacked in place. An incomplete archive is refused."""

import os
import posixpath
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from manilock.containers.base import Archive, FileRef, ReadError, UnsupportedError
from manilock.containers.compression import CutShortError
from manilock.containers.file_kind import (
    FAILED_DOWNLOADS,
    START_BYTES,
    TAR,
    ZIP,
    describe_impostor,
    file_kind,
)
from manilock.containers.file_stat import stat_signature
from manilock.containers.parts import (
    continuation,
    is_part_of,
    is_piece,
    joined_name,
    pieces_on_disk,
    zip_parts,
)
from manilock.containers.pointers import pointer_error
from manilock.containers.volumes import Volumes
from manilock.errors import InputError
from manilock.model.paths import is_contained, nfc
from manilock.model.rules import NEWEST_READING

ARCHIVE_ENDINGS = (
    *(".zip", ".tar", ".tgz", ".tbz", ".tbz2", ".txz", ".tzst"),
    *(".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst"),
)
CHECKPOINT_NAME = re.compile(r"(?i)\.(?:pth?|ckpt|safetensors|nemo)[._-]tar\b[^/]*$")
# What torch.save writes: a zip that begins with a pickle, or in older versions a pickle.
_CHECKPOINT_START = re.compile(rb"(?s)PK\x03\x04.{26}[^\0]{0,255}data\.pkl|\x80[\x02-\x05]")

# Audio hardly shrinks in an archive, and the largest corpora have a few million files.
MAX_MEMBERS = 20_000_000
MAX_EXPANSION, _EXTRA_BYTES = 100, 1 << 30


class Purpose(NamedTuple):
    """What an archive is opened for."""

    reading: int = NEWEST_READING
    #: Whether all members will be hashed, which a compressed tar does best while it is listed.
    hashes: bool = False
    #: A folder for indexes, if members will be read in any order.
    cache: Path | None = None


def is_archive(path: str) -> bool:
    """Return whether the path ends like a zip or tar archive."""
    return path.lower().endswith(ARCHIVE_ENDINGS)


def is_checkpoint(file: FileRef) -> bool:
    """Return whether this is a PyTorch checkpoint, which by custom may be called .tar."""
    if is_archive(file.path) and not file.path.lower().endswith(".tar"):
        return False
    if file.container.name and not file.container.name.lower().endswith(
        ".zip"
    ):  # Slow to read in a tar.
        return bool(CHECKPOINT_NAME.search(file.path))
    for opened in file.container.read([file.key]):
        if isinstance(opened, ReadError):
            return False
        start = opened[0][:512] if isinstance(opened[0], bytes) else opened[0].read(512)
    if start[257:262] == b"ustar" or start.startswith(b"\x1f\x8b"):
        return False
    return bool(CHECKPOINT_NAME.search(file.path) or _CHECKPOINT_START.match(start))


def kind_by_name(path: str) -> str | None:
    """Return the kind of archive that a file's name promises."""
    name = joined_name(path).lower()
    return ZIP if name.endswith(".zip") else TAR if is_archive(name) else None


def open_archive(file: FileRef, purpose: Purpose) -> list[FileRef]:
    """List the members of an archive on this machine, which is read as what its bytes say it is."""
    # Imported here so that a check of loose files does not load tarfile and zipfile.
    from manilock.containers.tar import Tar, cached_tar_members, tar_members
    from manilock.containers.zip import Zip, count_parts, zip_members

    files = pieces_on_disk(file.file)
    with archive_errors(file.path, files):
        volumes, signatures = _stat(files)
        kind, promised = file_kind(volumes.read_at(0, 512)), kind_by_name(file.path)
        if kind not in (ZIP, TAR) and promised != TAR:
            kind = file_kind(volumes.read_at(0, START_BYTES))
        if (kind if kind in (ZIP, TAR) else promised) == TAR:
            tar = Tar(file.path, volumes, signatures)
            if purpose.cache:
                return member_refs(tar, cached_tar_members(tar, purpose.cache))
            return member_refs(tar, tar_members(tar, purpose.hashes))
        if file.path.lower().endswith(".zip") and (parts := count_parts(volumes)) > 1:
            others = zip_parts(file.file, os.path.exists, parts - 1)
            volumes, signatures = _stat([*others, file.file])
        archive = Zip(file.path, volumes, signatures)
        return member_refs(archive, zip_members(archive, len(files) > 1, purpose.reading < 3))


def _stat(files: Sequence[str]) -> tuple[Volumes, dict[str, bytes]]:
    statuses = {file: os.stat(file) for file in files}
    volumes = Volumes(files, [status.st_size for status in statuses.values()])
    return volumes, {file: stat_signature(status) for file, status in statuses.items()}


def member_refs(archive: Archive, members: Iterator[tuple[str, Any]]) -> list[FileRef]:
    """Return an archive's members, refusing unsafe names, repeated names and zip bombs.

    `members` gives each name and key. The larger of a key's second and third values is the member's
    size.
    """
    folder = posixpath.dirname(archive.name or "")
    files: dict[str, FileRef] = {}
    bytes_left = archive.volumes.starts[-1] * MAX_EXPANSION + _EXTRA_BYTES
    prefix = folder + "/" if folder else ""
    for name, key in members:
        if ("." in name[:1] or "./" in name or "//" in name) and is_contained(name):
            name = posixpath.normpath(name)
        if not is_contained(name) or "\0" in name:
            raise UnsupportedError(f"its member {name} would lie outside the folder it unpacks to")
        path = prefix + nfc(name)
        if path in files:
            raise UnsupportedError(f"it holds two files called {name}")
        files[path] = FileRef(path, archive, tuple(key))
        bytes_left -= max(key[1:3])
        if bytes_left < 0 or len(files) > MAX_MEMBERS:
            raise UnsupportedError(
                f"it is past the limit of {MAX_MEMBERS:,} files or {MAX_EXPANSION} times its own "
                "size",
                "If you trust it, unpack it and give the folder instead",
            )
    return list(files.values())


@contextmanager
def archive_errors(name: str, files: Sequence[str] = ()) -> Iterator[None]:
    """Turn a failure to list an archive into a message. `files` are its pieces on this machine."""
    try:
        yield
    except UnsupportedError as error:
        raise InputError(f"Cannot read {name}: {error}.") from None
    except (OSError, IndexError, OverflowError, struct.error) as error:
        if isinstance(error, OSError) and error.filename:
            raise InputError(
                f"Cannot read {name}: {error.strerror}: {os.path.basename(error.filename)}. Check "
                "that the file is there and readable."
            ) from None
        cause = _other_cause(name, files, error) or _damage(error)
        raise InputError(f"Cannot read {name}: {cause}.") from None


def _damage(error: Exception) -> str:
    state = "cut short" if isinstance(error, CutShortError) else "damaged"
    detail = f" ({error})" if isinstance(error, OSError) else ""
    return (
        f"it is {state}{detail}. Get the whole archive again, or give its unpacked folder instead"
    )


def _other_cause(name: str, files: Sequence[str], error: Exception) -> str | None:
    """Return why an archive did not open, if it is another kind of file or lacks a piece."""
    if not files:
        return None
    volumes, names = _stat(files)[0], [os.path.basename(file) for file in files]
    start = volumes.read_at(0, START_BYTES)
    if (kind := file_kind(start)) not in (ZIP, TAR):
        may_be_second = is_piece(name) and name.endswith("1") and (not kind or len(files) > 1)
        if may_be_second and not _is_reply(start):
            return "it does not begin an archive, so the piece before it is missing. Get that too"
        if impostor := describe_impostor(start, kind_by_name(name) or "an archive"):
            return impostor
    if not is_piece(name):
        following = isinstance(error, CutShortError) and continuation(files[0])
        if not following:
            return None
        return (
            f"it seems to go on in {os.path.basename(following)}. Join the pieces with `cat`, or "
            "rename them so that their counts come last, as in a.tar.gz.00"
        )
    sizes = [os.path.getsize(file) for file in files]
    for index, size in enumerate(sizes):
        data = volumes.read_at(volumes.starts[index], min(size, START_BYTES))
        if pointer := pointer_error(data):
            return f"its piece {names[index]} is {pointer.detail}"
        if size != max(sizes) and _is_reply(data):
            return f"its piece {names[index]} is wrong: {describe_impostor(data, 'a piece')}"
        if size < max(sizes) and index < len(files) - 1:
            return f"its piece {names[index]} is shorter than the others. Get that piece again"
    if not isinstance(error, CutShortError):
        return None
    if sizes[-1] < max(sizes):
        return f"its last piece here, {names[-1]}, is cut short. Get it again, and any after it"
    return f"the piece after {names[-1]} is missing. Put it beside the others"


def _is_reply(data: bytes) -> bool:
    """Tell whether a piece is a server's message, and not bytes from the middle of an archive."""
    return b"\0" not in data and file_kind(data) in FAILED_DOWNLOADS


def with_members(files: list[FileRef], opened: Mapping[str, list[FileRef]]) -> list[FileRef]:
    """Return `files` with each opened archive, and its parts, replaced by its members."""
    parts = {
        part for members in opened.values() if members for part in members[0].container.signatures()
    }
    # Only their names say which files belong to an archive that gave no members.
    unread = {name for name, members in opened.items() if not members}
    loose = [file for file in files if file.file not in parts and not is_part_of(file.path, unread)]
    return loose + [member for members in opened.values() for member in members]
