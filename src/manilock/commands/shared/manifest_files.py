"""Open a manifest that is not read through the project: one given by its path, or one in git."""

import os
import posixpath
import re
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from manilock.errors import InputError, SourceError, UsageError
from manilock.model.base import stored_name
from manilock.model.manifest import Manifest, is_manifest
from manilock.project.table_store import TableStore, untrusted_manifest
from manilock.sources.git import committed_file, try_git


def open_manifest_path(text: str) -> Manifest | None:
    """Open a manifest's file, its folder of parts or its delta. Otherwise return None."""
    path = Path(text).absolute()
    named_by_hash = re.fullmatch("[0-9a-f]{64}", path.stem)
    if not path.exists():
        tables, name = TableStore(path.parent.parent), f"{path.parent.name}/{path.name}"
        return tables.manifest(name) if named_by_hash and tables.chain(name)[0] else None
    tables = TableStore(path.parent)
    first = path.parent / tables.files(path.name)[0]
    try:
        if not first.is_file() or not (
            named_by_hash or is_manifest(pq.ParquetFile(first).schema_arrow)
        ):
            return None
    except (pa.ArrowException, OSError):
        return None  # Reading it as a shard will say what is wrong.
    parts = tables.unchecked_parts(path.name)
    if named_by_hash and Path(stored_name(parts)).name != path.name:
        raise InputError(f"{text} does not have the SHA-256 that it is named by. Get it again.")
    return untrusted_manifest(parts, text)


class CommittedTables(TableStore):
    """A project's files as they are in a git revision."""

    def __init__(self, root: Path, revision: str) -> None:
        super().__init__(root)
        self._revision = revision

    @cached_property
    def _paths(self) -> list[str]:
        listing = try_git(self.root, "ls-tree", "-rtz", "--name-only", self._revision, "manifests")
        return os.fsdecode(listing or b"").split("\0")

    def is_whole(self, name: str) -> bool:
        return name in self._paths

    def list_folder(self, name: str) -> list[str]:
        return sorted(file for folder, file in map(posixpath.split, self._paths) if folder == name)

    def read(self, name: str, max_bytes: int) -> bytes:
        try:
            return committed_file(self.root, self._revision, name)
        except SourceError as error:
            raise UsageError(
                f"Cannot read {name} at {self._revision}. {error} Check the revision; without "
                "git, NAME~1 is the version before."
            ) from None
