"""Listing an archive as if it were unpacked in place. An incomplete archive is refused."""

import os
import posixpath
import re
import struct
from collections.abc import Iterator, Mapping
from typing import Any

from manilock.containers.base import Container, FileRef, ReadError
from manilock.containers.file_stat import stat_signature
from manilock.containers.parts import is_part_of, joined_name, parts_on_disk, piece_before_gap
from manilock.containers.volumes import Volumes
from manilock.errors import InputError
from manilock.model.paths import is_contained, nfc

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


def open_archive(file: FileRef) -> list[FileRef]:
    """List the members of an archive on this machine."""
    # Imported here so that a check of loose files does not load tarfile and zipfile.
    from manilock.containers.tar import Tar, tar_members
    from manilock.containers.zip import Zip, zip_members

    whole = joined_name(file.path)
    try:
        statuses = {part: os.stat(part) for part in parts_on_disk(file.file)}
        volumes = Volumes(list(statuses), [status.st_size for status in statuses.values()])
        signatures = {part: stat_signature(status) for part, status in statuses.items()}
        if before := piece_before_gap(statuses):
            raise InputError(
                f"Cannot read {file.path}: the piece after {os.path.basename(before)} is missing. "
                "Put it beside the others."
            )
        if not whole.lower().endswith(".zip"):
            tar = Tar(file.path, volumes, signatures)
            return member_refs(tar, tar_members(tar), volumes.starts[-1])
    except OSError as error:
        raise InputError(
            f"Cannot read {file.path}: {error.strerror or error}. Check that the file is there and "
            "readable."
        ) from None
    members = zip_members(volumes, is_cut=whole != file.path)
    return member_refs(Zip(file.path, volumes, signatures), members, volumes.starts[-1])


def member_refs(
    archive: Container, members: Iterator[tuple[str, Any]], archive_size: int
) -> list[FileRef]:
    """Return an archive's members, refusing unsafe names, repeated names and zip bombs.

    `members` gives each name and key. The larger of a key's second and third values is the member's
    size.
    """
    folder = posixpath.dirname(archive.name or "")
    files: dict[str, FileRef] = {}
    bytes_left, prefix = archive_size * MAX_EXPANSION + _EXTRA_BYTES, folder + "/" if folder else ""
    try:
        for name, key in members:
            if ("." in name[:1] or "./" in name or "//" in name) and is_contained(name):
                name = posixpath.normpath(name)
            if not is_contained(name) or "\0" in name:
                raise ValueError(f"its member {name} would lie outside the folder it unpacks to")
            path = prefix + nfc(name)
            if path in files:
                raise ValueError(f"it holds two files called {name}")
            files[path] = FileRef(path, archive, tuple(key))
            bytes_left -= max(key[1:3])
            if bytes_left < 0 or len(files) > MAX_MEMBERS:
                raise ValueError(
                    f"it is past the limit of {MAX_MEMBERS:,} files or {MAX_EXPANSION} times its "
                    "own size"
                )
    except (ValueError, OSError, IndexError, struct.error) as error:
        cause = str(error) if isinstance(error, ValueError | OSError) else "it is damaged"
        raise InputError(
            f"Cannot read {archive.name}: {cause}. Get the whole archive again, or give its "
            "unpacked folder instead."
        ) from None
    return list(files.values())


def with_members(files: list[FileRef], opened: Mapping[str, list[FileRef]]) -> list[FileRef]:
    """Return `files` with each opened archive, and its parts, replaced by its members."""
    loose = [file for file in files if not is_part_of(file.path, opened)]
    return loose + [member for members in opened.values() for member in members]
