"""Writing a file or a folder so that it is there whole or not at all."""

import fnmatch
import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from manilock.errors import ProjectError

_STAGED = ".manilock-*.tmp"
_SECONDS_FOR_A_WRITE = 3600


def write_atomic(
    path: Path, data: bytes, durable: bool = True, staging: Path | None = None
) -> None:
    """Write in `staging` or beside `path`, then rename. A cache need not be `durable`."""
    with write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        if durable and not staging:
            remove_stale_temporaries(path.parent, _SECONDS_FOR_A_WRITE)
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
    temporary = os.path.join(folder, _STAGED.replace("*", os.urandom(8).hex()))
    try:
        yield temporary
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)


def remove_stale_temporaries(folder: Path, seconds: float) -> None:
    """Delete what killed writers staged in `folder` more than `seconds` ago."""
    for file in folder.glob(_STAGED):
        with suppress(OSError):
            if time.time() - file.lstat().st_mtime > seconds:
                file.unlink()


def remove_temporaries(top: str) -> None:
    """Delete all that was staged below a folder which is now complete."""
    for folder, _, names in os.walk(top):
        for name in fnmatch.filter(names, _STAGED):
            with suppress(OSError):
                os.unlink(os.path.join(folder, name))


def reject_symlinks(path: Path, root: Path) -> Path:
    """Return `path`, unless a link below `root` leads to it: a clone brings its author's links."""
    for place in (path, *path.parents)[: len(path.parts) - len(root.parts)]:
        if os.path.islink(place):
            raise ProjectError(
                f"{place} is a link, which manilock will not write through. Remove the link, or "
                "put what it leads to in its place."
            )
    return path


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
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
    """Yield a folder to fill, beside `path`, and then rename it. `path` is absent or empty."""
    start = f".manilock-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}"
    staged = path.with_name(f"{start}{os.urandom(8).hex()}.tmp")
    with write_errors(path):
        staged.mkdir(parents=True)
        try:
            yield staged
            with suppress(FileNotFoundError):
                path.rmdir()
            staged.rename(path)
            for abandoned in path.parent.glob(f"{start}*.tmp"):
                shutil.rmtree(abandoned, ignore_errors=True)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
