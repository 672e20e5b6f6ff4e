"""Write a file or a folder atomically, so that it is either complete or not there."""

import fnmatch
import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from manilock.errors import ProjectError

_TEMPORARY_NAME = ".manilock-*.tmp"
_MAX_WRITE_SECONDS = 3600


def write_atomic(
    path: Path, data: bytes, durable: bool = True, staging: Path | None = None
) -> None:
    """Write a temporary file in `staging` or beside `path`, then rename it.

    With `durable` the data is synced to the disk, which a cache does not need.
    """
    with write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        if durable and not staging:
            remove_stale_temporaries(path.parent, _MAX_WRITE_SECONDS)
        with staged_file(staging or path.parent) as temporary:
            with open(temporary, "xb") as stream:
                stream.write(data)
                stream.flush()
                if durable:
                    os.fsync(stream.fileno())
            os.replace(temporary, path)
    if durable:
        _sync_folder(path.parent)


@contextmanager
def staged_file(folder: str | Path) -> Iterator[str]:
    """Yield a temporary file's path in `folder`. It is deleted unless the caller renames it."""
    temporary = os.path.join(folder, _TEMPORARY_NAME.replace("*", os.urandom(8).hex()))
    try:
        yield temporary
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)


def remove_stale_temporaries(folder: Path, seconds: float) -> None:
    """Delete the temporary files that killed writers left in `folder` over `seconds` ago."""
    for file in folder.glob(_TEMPORARY_NAME):
        with suppress(OSError):
            if time.time() - file.lstat().st_mtime > seconds:
                file.unlink()


def remove_temporaries(root: str) -> None:
    """Delete every temporary file below a folder that is now complete."""
    for folder, _, names in os.walk(root):
        for name in fnmatch.filter(names, _TEMPORARY_NAME):
            with suppress(OSError):
                os.unlink(os.path.join(folder, name))


def reject_symlinks(path: Path, root: Path) -> Path:
    """Return `path`, unless it leads through a symbolic link below `root`.

    A clone contains its author's links, which could point anywhere.
    """
    for part in (path, *path.parents)[: len(path.parts) - len(root.parts)]:
        if os.path.islink(part):
            raise ProjectError(
                f"{part} is a link, which manilock will not write through. Remove the link, or "
                "replace it with the file or folder that it points to."
            )
    return path


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    """Turn an OSError into a ProjectError that says `path` cannot be written."""
    try:
        yield
    except OSError as error:
        raise ProjectError(
            f"Cannot write {path}: {error.strerror or error}. Check the path, its permissions "
            "and the free space, and try again."
        ) from None


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network mounts cannot sync a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a folder to fill, and then rename it to `path`, which must be absent or empty."""
    import shutil

    prefix = f".manilock-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}"
    staged = path.with_name(f"{prefix}{os.urandom(8).hex()}.tmp")
    with write_errors(path):
        staged.mkdir(parents=True)
        try:
            yield staged
            with suppress(FileNotFoundError):
                path.rmdir()
            staged.rename(path)
            for abandoned in path.parent.glob(f"{prefix}*.tmp"):
                shutil.rmtree(abandoned, ignore_errors=True)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
