"""Reading the tables in `manifests/`, where each is named by the SHA-256 of its bytes.

A table is a file, or a folder of parts if it is large. An earlier version's manifest may instead
be a delta, which leads through other deltas to a manifest that is stored whole.
"""

import hashlib
import os
import re
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING

from manilock.errors import ProjectError
from manilock.model.base import stored_name
from manilock.model.lock import PinVersion

# Arrow is imported where it is used, so that `verify` need not load it.
if TYPE_CHECKING:
    import pyarrow as pa

    from manilock.model.manifest import Manifest
    from manilock.model.parquet import ColumnTest

MAX_TABLE_BYTES = 4 << 30
_PART = re.compile(r"part-\d{5}\.parquet")
_ENDING = ".parquet"


def part_name(number: int) -> str:
    return f"part-{number:05}.parquet"


def delta_name(table: str, data: bytes) -> str:
    """Name a delta by its own hash too, so that two branches' deltas never collide."""
    return f"{table.removesuffix(_ENDING)}.{hashlib.sha256(data).hexdigest()[:16]}.delta"


def read_file(root: Path, name: str, max_bytes: int) -> bytes:
    """Return the bytes of a file in a project, which must be at most `max_bytes` long."""
    path = root / name
    try:
        if path.stat().st_size > max_bytes or not path.is_file():
            raise ProjectError(
                f"{path} is not a file of at most {max_bytes >> 20:,} MiB. Restore it."
            )
        return path.read_bytes()
    except OSError as error:
        raise ProjectError(
            f"Cannot read {path}: {error.strerror}. Restore it, for example with: "
            f"{_checkout_command(name)}"
        ) from None


def _checkout_command(name: str) -> str:
    """Return the command that restores a file, or a manifest that git may have as a delta."""
    is_table = re.fullmatch(r"manifests/\w+\.parquet", name)
    return (
        f'git checkout -- "{name.removesuffix(_ENDING)}.*"'
        if is_table
        else f"git checkout -- {name}"
    )


class TableStore:
    """The tables of the project at `root`. A subclass can read them from somewhere else."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def is_whole(self, name: str) -> bool:
        return os.path.lexists(self.root / name)

    def list_folder(self, name: str) -> list[str]:
        """Return the sorted names in a folder, and none if it is not one."""
        try:
            return sorted(os.listdir(self.root / name))
        except OSError:
            return []

    def read(self, name: str, max_bytes: int) -> bytes:
        return read_file(self.root, name, max_bytes)

    def files(self, name: str) -> list[str]:
        """Return the files of a table that is stored whole."""
        parts = filter(_PART.fullmatch, self.list_folder(name))
        return [f"{name}/{part}" for part in parts] or [name]

    def deltas(self, name: str) -> list[str]:
        """Return a manifest's deltas. There are several if branches replaced it differently."""
        start = os.path.basename(name).removesuffix(_ENDING)
        files = (file for file in self.list_folder("manifests") if file.startswith(start))
        return [f"manifests/{file}" for file in files if file.endswith(".delta")]

    def unchecked_parts(self, name: str) -> list[bytes]:
        parts = list[bytes]()
        for file in self.files(name):
            parts.append(self.read(file, MAX_TABLE_BYTES - sum(map(len, parts))))
        return parts

    def parts(self, name: str) -> list[bytes]:
        """Return the bytes of a table that is stored whole, having checked their hash."""
        if stored_name(parts := self.unchecked_parts(name)) != name:
            raise _damage_error(name, parts)
        return parts

    def table(self, name: str) -> "pa.Table":
        """Open a table other than a manifest, which anyone may have made."""
        from manilock.model.manifest_checks import check_expansion
        from manilock.model.parquet import read_parquet

        check_expansion(parts := self.parts(name), name)
        return read_parquet(parts, name)

    def chain(self, name: str) -> tuple[list[tuple[str, bytes]], str]:
        """Return the deltas that lead from a manifest to a whole one, and the name of that.

        A manifest that is whole itself, or is missing, has none.
        """
        pending, seen = deque([(list[tuple[str, bytes]](), name)]), {name}
        missing = name
        while pending:
            steps, table = pending.popleft()
            if self.is_whole(table):
                return steps, table
            if not (files := self.deltas(table)):
                missing = table
            for file in files:
                if delta_name(table, data := self.read(file, MAX_TABLE_BYTES)) != file:
                    raise _damage_error(file, [data])
                if (base := _base_of(data, file)) not in seen:
                    seen.add(base)
                    pending.append(([*steps, (file, data)], base))
        if missing != name:
            raise ProjectError(
                f"{name} is stored as its differences from {missing}, which is missing from "
                f"{self.root}. Restore that, for example with: {_checkout_command(missing)}"
            )
        if len(seen) > 1:
            raise ProjectError(
                f"{name} is stored as its differences from a manifest that is itself stored as "
                f"differences from it, which a merge can cause. Find the commit that deleted it "
                f"with `git log -1 -- {name}`, and run `git checkout COMMIT~1 -- {name}`."
            )
        return [], name

    def manifest(
        self, name: str, needs: "ColumnTest | None" = None, trusted: bool = False
    ) -> "Manifest":
        """Open a manifest. Only one that is `trusted` leaves out the columns that fail `needs`."""
        from manilock.model.manifest import Manifest
        from manilock.model.manifest_checks import check_rows
        from manilock.model.parquet import all_columns

        steps, whole, parts = self.read_chain(name)
        size = sum(map(len, parts))
        if trusted:
            manifest = Manifest.from_parquet(parts, whole, needs or all_columns)
        else:
            manifest = untrusted_manifest(parts, whole)
        for file, data in reversed(steps):
            manifest = apply_stored_delta(data, manifest, size := size + len(data), file)
        if steps and not trusted:
            check_rows(manifest.table, manifest.other_columns, name)
        return manifest

    def read_chain(self, name: str) -> tuple[list[tuple[str, bytes]], str, list[bytes]]:
        """Return what `chain` does, and the parts of the whole manifest."""
        steps, whole = self.chain(name)
        try:
            return steps, whole, self.parts(whole)
        except ProjectError:
            if self.chain(name)[1] == whole:
                raise
        # Another process has just replaced it with a delta.
        return self.read_chain(name)

    def validated_manifest(self, pin: PinVersion) -> "Manifest":
        """Open a manifest, and confirm that it gives the digest and version in the lock."""
        from manilock.model.digest import compute_digest, compute_version

        manifest = self.manifest(pin.manifest)
        digest = compute_digest(manifest)
        version = compute_version(manifest, digest, pin.revision, pin.selection, pin.transform)
        if (digest, version, len(manifest.clips)) != (pin.digest, pin.version, pin.counts.clips):
            raise ProjectError(
                f"{pin.manifest} does not give the digest and version that the lock states. "
                "Restore the lock and manifests/ from one commit."
            )
        return manifest


def untrusted_manifest(parts: list[bytes], origin: str) -> "Manifest":
    """Open a whole manifest that anyone may have made."""
    from manilock.model.manifest import Manifest
    from manilock.model.manifest_checks import check_expansion, check_rows

    check_expansion(parts, origin)
    manifest = Manifest.from_parquet(parts, origin)
    check_rows(manifest.table, manifest.other_columns, origin)
    return manifest


def apply_stored_delta(data: bytes, base: "Manifest", stored_bytes: int, origin: str) -> "Manifest":
    """Apply a delta's file. `stored_bytes` is its size with that of all that gave `base`."""
    from manilock.model.manifest_checks import check_delta_size, check_expansion
    from manilock.model.manifest_delta import apply_delta, read_header
    from manilock.model.parquet import read_parquet

    check_expansion([data], origin)
    delta = read_parquet([data], origin)
    columns = read_header(delta.schema, origin).columns
    check_delta_size(base.table, len(delta), len(columns), stored_bytes, origin)
    return apply_delta(delta, base, origin)


def _base_of(delta: bytes, origin: str) -> str:
    from manilock.model.manifest_delta import read_header
    from manilock.model.parquet import read_schema

    return read_header(read_schema(delta, origin), origin).base


def _damage_error(name: str, parts: list[bytes]) -> ProjectError:
    is_pointer = any(data.startswith(b"version https:") for data in parts)
    advice = "git lfs pull" if is_pointer else f"git checkout -- {name}"
    return ProjectError(
        f"{name} does not have the SHA-256 that it is named by: it was damaged or swapped. "
        f"Restore it, for example with: {advice}"
    )
