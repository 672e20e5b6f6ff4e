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
    if not os.path.isdir(path):
        return [single_file(path)]
    listing = list_folder(path)
    for folder, reason in listing.unreadable.items():
        raise InputError(f"Cannot read {os.path.join(path, folder)}: {reason}. Check its mode.")
    kept = (i for i in listing.files if not is_ignored(i.path) and not OWN_FILES.search(i.path))
    return sorted(kept, key=lambda item: item.path)


def hash_path(path: str, shown: str, workers: Workers) -> RecordedFile:
    """Hash the file or folder at the absolute `path`, which the record will call `shown`."""
    if not os.path.exists(path):
        raise InputError(f"There is no file {path}. Check the path.")
    items = list_files(path)
    readings = hash_files(items, workers, "Hashing")
    listing = hashlib.sha256()
    for item, reading in zip(items, readings, strict=True):
        if not reading.sha256:
            why = reading.fault.detail if reading.fault else ""
            raise InputError(f"Cannot read {item.file}: {why}. Check the path.")
        listing.update(f"{reading.sha256} {item.path}\0".encode(errors="surrogateescape"))
    size = sum(reading.size for reading in readings)
    if os.path.isdir(path):
        return RecordedFile(path=shown, sha256=listing.hexdigest(), size=size, files=len(items))
    return RecordedFile(path=shown, sha256=readings[0].sha256, size=size)
