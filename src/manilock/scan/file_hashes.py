"""The hash of a run's input or output, which may be one file or a folder."""

import hashlib
import os

from manilock.containers.base import FileRef
from manilock.containers.folder import list_folder, single_file
from manilock.errors import InputError
from manilock.model.paths import OWN_FILES, is_ignored
from manilock.model.records import RecordedFile
from manilock.scan.read import hash_files
from manilock.scan.workers import Workers


def list_files(path: str) -> list[FileRef]:
    """Return the file at `path`, or a folder's files without ignored ones and manilock's own."""
    if not os.path.isdir(path):
        return [single_file(path)]
    listing = list_folder(path)
    for folder, reason in listing.unreadable.items():
        raise InputError(
            f"Cannot read {os.path.join(path, folder)}: {reason}. Check its permissions."
        )
    files = (
        file
        for file in listing.files
        if not is_ignored(file.path) and not OWN_FILES.search(file.path)
    )
    return sorted(files, key=lambda file: file.path)


def hash_path(path: str, recorded_path: str, workers: Workers) -> RecordedFile:
    """Hash the file or folder at the absolute `path`. The record calls it `recorded_path`."""
    if not os.path.exists(path):
        raise InputError(f"There is no file {path}. Check the path.")
    files = list_files(path)
    results = hash_files(files, workers, "Hashing")
    listing = hashlib.sha256()
    for file, result in zip(files, results, strict=True):
        if not result.sha256:
            reason = result.error.detail if result.error else ""
            raise InputError(f"Cannot read {file.file}: {reason}. Check the path.")
        listing.update(f"{result.sha256} {file.path}\0".encode(errors="surrogateescape"))
    size = sum(result.size for result in results)
    if os.path.isdir(path):
        return RecordedFile(
            path=recorded_path, sha256=listing.hexdigest(), size=size, files=len(files)
        )
    return RecordedFile(path=recorded_path, sha256=results[0].sha256, size=size)
