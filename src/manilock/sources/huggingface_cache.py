"""A folder in the Hub client's cache, whose path gives its repository and commit."""

import os
import re
from pathlib import Path

from manilock.containers.folder import list_folder
from manilock.errors import UsageError
from manilock.model.paths import is_ignored
from manilock.model.runtime import Progress
from manilock.sources.base import (
    GIT_HASH,
    LocalCopy,
    Origin,
    PathFilter,
    RemoteFile,
    matches_checksum,
)
from manilock.sources.huggingface import Hub
from manilock.text import truncated_list

_CACHED = re.compile(
    r"(?P<folder>.*/(?P<kind>dataset|model|space)s--(?P<repo>[\w.-]+))"
    rf"(?:/snapshots(?:/(?P<commit>{GIT_HASH.pattern})(?P<below>/.*)?)?)?"
)
_MAX_BYTES_IN_GIT = 10 << 20


class HubCache(Origin):
    """A snapshot that the Hub client has already downloaded. It needs no network."""

    def __init__(self, root: str, address: str, commit: str) -> None:
        self.root, self.address, self.ref = root, Hub(address).address, commit

    @classmethod
    def at(cls, root: str) -> "HubCache | None":
        """Return the snapshot at `root`, or None if `root` is not in a Hub cache."""
        parts = _CACHED.fullmatch(root.replace(os.sep, "/"))
        if not parts or not os.path.isdir(f"{parts['folder']}/snapshots"):
            return None
        commit = parts["commit"] or _only_commit(Path(parts["folder"]))
        root = root if parts["commit"] else os.path.join(parts["folder"], "snapshots", commit)
        repo = parts["repo"].replace("--", "/")
        return cls(root, f"hf://{parts['kind']}s/{repo}@{commit}{parts['below'] or ''}", commit)

    def resolve(self) -> str:
        return self.ref

    def download(self, revision: str, wanted: PathFilter, progress: Progress) -> LocalCopy:
        files = [
            entry
            for entry in list_folder(self.root).files
            if wanted(entry.path) and not is_ignored(entry.path)
        ]
        return LocalCopy(self.root, {entry.key: _remote_file(entry.file) for entry in files})


def _only_commit(folder: Path) -> str:
    commits = sorted(name for name in os.listdir(folder / "snapshots") if not is_ignored(name))
    if len(commits) != 1:
        raise UsageError(
            f"{folder} holds {len(commits)} snapshots. Give the path of one in snapshots/: "
            f"{truncated_list(commits)}."
        )
    return commits[0]


def _remote_file(file: str) -> RemoteFile:
    """Return the checksum that the name of a cached file's blob gives.

    Only the first link counts, since Xet's own links lead to other names.
    """
    name = os.path.basename(os.readlink(file)) if os.path.islink(file) else ""
    if not GIT_HASH.fullmatch(name) or not os.path.exists(file):
        return RemoteFile()
    in_git = RemoteFile(None, "git-sha1" if len(name) == 40 else "git-sha256", name)
    if len(name) == 40 or (
        os.path.getsize(file) <= _MAX_BYTES_IN_GIT and matches_checksum(in_git, file)
    ):
        return in_git
    return RemoteFile(None, "sha256", name)
