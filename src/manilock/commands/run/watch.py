"""Noticing that files were written to, even if their bytes and mtime were then put back."""

import os
import stat
import time
from collections.abc import Iterable

from manilock.containers.file_stat import is_settled, stat_signature

_POLL, _MAX_POLLS = 0.025, 85

_Mark = tuple[int, ...] | None


class FileWatch:
    """Remembers the sizes and times of files, and of the folders and links that lead to them.

    Inode numbers are left out, since some mounts give new ones to files that nobody touched.
    """

    def __init__(self, files: Iterable[str], folders: Iterable[str] = ()) -> None:
        self._newest: os.stat_result | None = None
        self._files = {file: self._mark(file) for file in files}
        self._folders = {folder: self._own_times(folder) for folder in folders}
        # A write within the clock tick of the last one would leave the times as they are.
        for _ in range(_MAX_POLLS):
            if not self._newest or is_settled(stat_signature(self._newest)):
                break
            time.sleep(_POLL)

    def __len__(self) -> int:
        return len(self._files)

    def touched(self) -> list[str]:
        """Return the files that were written to or replaced, and the folders that were moved."""
        files = [file for file, mark in self._files.items() if self._mark(file) != mark]
        return files + [
            f for f, then in self._folders.items() if _was_moved(then, self._own_times(f))
        ]

    def relisted(self) -> dict[str, int]:
        """Return the folders in which a file was added or removed, and when that last happened."""
        now = {folder: self._own_times(folder) for folder in self._folders}
        pairs = ((folder, then, now[folder]) for folder, then in self._folders.items())
        return {folder: new[1] for folder, old, new in pairs if old and new and old[1] != new[1]}

    def _own_times(self, folder: str) -> _Mark:
        """Return the change time of the folder or its link, and the time of its last entry."""
        try:
            own = os.lstat(folder)
            status = os.stat(folder) if stat.S_ISLNK(own.st_mode) else own
        except OSError:
            return None
        self._note(status)
        return own.st_ctime_ns, status.st_mtime_ns, stat.S_ISLNK(own.st_mode)

    def _note(self, status: os.stat_result) -> None:
        if not self._newest or status.st_ctime_ns > self._newest.st_ctime_ns:
            self._newest = status

    def _mark(self, file: str) -> _Mark:
        try:
            own = os.lstat(file)
            status = os.stat(file) if stat.S_ISLNK(own.st_mode) else own
        except OSError:
            return None
        self._note(status)
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns, own.st_ctime_ns


def parent_folders(files: Iterable[str], root: str) -> set[str]:
    """Return the folders from `root` down to these files."""
    found: set[str] = set()
    below = os.path.join(root, "")
    for folder in {file.rpartition(os.sep)[0] for file in files}:
        while folder not in found and (folder == root or folder.startswith(below)):
            found.add(folder)
            folder = os.path.dirname(folder)
    return found


def _was_moved(then: _Mark, now: _Mark) -> bool:
    """Renaming a folder moves its ctime alone; harmless litter put in it moves its mtime too."""
    return bool(then and now and then[0] != now[0] and (then[1] == now[1] or now[2]))
