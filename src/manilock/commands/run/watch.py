"""Detecting writes to files, even if their bytes and mtime were then restored."""

import os
import stat
import time
from collections.abc import Iterable

from manilock.containers.file_stat import is_settled, stat_signature

_POLL_SECONDS, _MAX_POLLS = 0.025, 85

_Signature = tuple[int, ...] | None


class FileWatch:
    """Remembers the sizes and times of files, and of the folders and links that lead to them.

    Inode numbers are left out, since some mounts give new ones to files that nobody touched.
    """

    def __init__(self, files: Iterable[str], folders: Iterable[str] = ()) -> None:
        self._newest: os.stat_result | None = None
        self._files = {file: self._file_signature(file) for file in files}
        self._folders = {folder: self._folder_signature(folder) for folder in folders}
        # A write within the clock tick of the last one would leave the times as they are.
        for _ in range(_MAX_POLLS):
            if not self._newest or is_settled(stat_signature(self._newest)):
                break
            time.sleep(_POLL_SECONDS)

    def __len__(self) -> int:
        return len(self._files)

    def touched(self) -> list[str]:
        """Return the files that were written to or replaced, and the folders that were moved."""
        files = [
            file
            for file, signature in self._files.items()
            if self._file_signature(file) != signature
        ]
        return files + [
            f
            for f, before in self._folders.items()
            if _was_moved(before, self._folder_signature(f))
        ]

    def modified_folders(self) -> dict[str, int]:
        """Return the folders in which a file was added or removed, and when that last happened."""
        now = {folder: self._folder_signature(folder) for folder in self._folders}
        pairs = ((folder, before, now[folder]) for folder, before in self._folders.items())
        return {folder: new[1] for folder, old, new in pairs if old and new and old[1] != new[1]}

    def _folder_signature(self, folder: str) -> _Signature:
        """Return the change time of the folder or its link, and when its entries last changed."""
        try:
            link_status, status = self._stat(folder)
        except OSError:
            return None
        return link_status.st_ctime_ns, status.st_mtime_ns, stat.S_ISLNK(link_status.st_mode)

    def _stat(self, path: str) -> tuple[os.stat_result, os.stat_result]:
        """Return the status of a path and of what it links to, and remember the newest change."""
        link_status = os.lstat(path)
        status = os.stat(path) if stat.S_ISLNK(link_status.st_mode) else link_status
        if not self._newest or status.st_ctime_ns > self._newest.st_ctime_ns:
            self._newest = status
        return link_status, status

    def _file_signature(self, file: str) -> _Signature:
        try:
            link_status, status = self._stat(file)
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns, link_status.st_ctime_ns


def parent_folders(files: Iterable[str], root: str) -> set[str]:
    """Return the folders from `root` down to these files."""
    folders: set[str] = set()
    prefix = os.path.join(root, "")
    for folder in {file.rpartition(os.sep)[0] for file in files}:
        while folder not in folders and (folder == root or folder.startswith(prefix)):
            folders.add(folder)
            folder = os.path.dirname(folder)
    return folders


def _was_moved(before: _Signature, now: _Signature) -> bool:
    """Renaming a folder changes only its ctime; adding a file changes its mtime too."""
    return bool(before and now and before[0] != now[0] and (before[1] == now[1] or now[2]))
