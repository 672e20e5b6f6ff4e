"""A user's project: its lock and its manifests.

Tables are written first and the lock last, so a crash leaves the old project or the new one.
"""

import codecs
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from manilock.errors import ProjectError, UsageError
from manilock.model.base import canonical_json, parse_toml, stored_name
from manilock.model.lock import (
    FORMAT,
    LOCK_NAME,
    RESTORE,
    Lock,
    Pin,
    PinVersion,
    lock_to_document,
    validate_lock,
)
from manilock.project.atomic import write_errors
from manilock.project.local_state import LocalState
from manilock.project.relocation import relative_to
from manilock.project.table_store import TableStore, part_name, read_file
from manilock.text import truncated_list

# Arrow and the TOML writer are imported where they are used, so that `verify` loads neither.
if TYPE_CHECKING:
    from manilock.model.manifest import Manifest
    from manilock.model.parquet import ColumnTest

MAX_LOCK_BYTES = 16 << 20
# The TOML parser needs a kilobyte for each table, and far more for a key of many parts.
_MAX_TABLES = 500_000
_DEEP_KEY = re.compile(
    rb"""[\n{,][ \t\[]*+(?:(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){16}"""
)
_LOCK_LIMITS = (
    f"the limits of a lock ({MAX_LOCK_BYTES >> 20} MiB, {_MAX_TABLES:,} dots and brackets, "
    "16 parts to a key)"
)


class Project:
    """A folder with a lock, its manifests and its records. The lock need not exist yet."""

    def __init__(self, root: Path) -> None:
        self.root, self.lock_file = root, root / LOCK_NAME
        self.local, self.tables = LocalState(root / ".manilock"), TableStore(root)

    @classmethod
    def find(cls, folder: str | os.PathLike[str] | None) -> "Project":
        """Return the project in `folder`, or the nearest one above the working folder, or here."""
        if folder is not None:
            return cls(Path(folder).expanduser().absolute())
        here = Path.cwd()
        return cls(next((f for f in (here, *here.parents) if os.path.lexists(f / LOCK_NAME)), here))

    def relative(self, path: str) -> str | None:
        """Return an absolute path as seen from the project, or None if it is outside."""
        return relative_to(path, self.root)

    def absolute(self, path: str) -> str:
        """Return the absolute path on this machine of a path in the lock."""
        return os.path.normpath(os.path.join(os.path.realpath(self.root), path))

    def lock(self) -> Lock:
        """Read the lock. A project that has none yet gives an empty one."""
        try:
            self.lock_file.lstat()
        except (FileNotFoundError, NotADirectoryError):
            return Lock(format=FORMAT)
        return parse_lock(self.read(LOCK_NAME, MAX_LOCK_BYTES), str(self.lock_file))

    def pins(self, names: tuple[str, ...] = ()) -> dict[str, Pin]:
        """Return the named pins, or all of them. A project with no pins is an error."""
        pins = self.lock().pins
        if not pins and not self.root.is_dir():
            raise UsageError(f"There is no folder {self.root}. Check --project.")
        if not pins:
            raise ProjectError(
                f"There are no pins in {self.root}. Make one with `manilock pin NAME SOURCE`, or "
                "name a project with --project."
            )
        for name in names:
            if name not in pins:
                message = f"There is no pin '{name}'. Use one of: {truncated_list(list(pins), 12)}."
                if os.path.exists(name):
                    message += " To check a copy: manilock verify NAME --source PATH."
                raise UsageError(message)
        return {name: pins[name] for name in names} if names else pins

    def one_pin(self, name: str | None) -> tuple[str, Pin]:
        """Return the named pin and its name. A project's only pin need not be named."""
        pins = self.pins(() if name is None else (name,))
        if len(pins) > 1:
            raise UsageError(f"Name the pin: one of {truncated_list(list(pins), 12)}.")
        return next(iter(pins.items()))

    @contextmanager
    def edit_pins(self) -> Iterator[dict[str, Pin]]:
        """Yield the pins as they are now, to one process at a time, and write any change."""
        from manilock.project.lock_layout import lock_text

        with write_errors(self.root), self.local.file_lock("write"):
            before = self.lock().pins
            pins = dict(before)
            yield pins
            if pins != before:
                document = lock_to_document(Lock(format=FORMAT, pins=pins))
                data = lock_text(document).encode()
                if _exceeds_limits(data):
                    raise ProjectError(
                        f"This would take {self.lock_file} past {_LOCK_LIMITS}. Nothing was "
                        "changed. Remove a pin, or start another project."
                    )
                self.local.write(self.lock_file, data)

    def store(self, parts: Sequence[bytes]) -> str:
        """Save a table's files under their hash, and return its path in the project."""
        name = stored_name(parts)
        try:
            self.tables.parts(name)
        except ProjectError:
            self._write_table(name, parts)
        return name

    def _write_table(self, name: str, parts: Sequence[bytes]) -> None:
        if len(parts) == 1:
            self.local.write(self.root / name, parts[0])
        else:
            files = {part_name(number): data for number, data in enumerate(parts)}
            self.local.write_folder(self.root / name, files)

    def manifest(self, pin: PinVersion, needs: "ColumnTest | None" = None) -> "Manifest":
        """Open a version's manifest. The first time, check it against the digest and version.

        Columns that fail the test `needs` may be null.
        """
        if self._is_validated(pin):
            return self.tables.manifest(pin.manifest, needs, trusted=True)
        manifest = self.tables.validated_manifest(pin)
        self.mark_validated(pin)
        return manifest

    def whole_manifest(self, pin: PinVersion) -> str:
        """Return the path of a manifest for other programs, writing it out if it is a delta."""
        if self.tables.is_whole(pin.manifest):
            return pin.manifest
        parts = self.manifest(pin).to_parquet()
        name = f"{self.local.folder.name}/{stored_name(parts)}"
        try:
            self._write_table(name, parts)
        except ProjectError:
            return pin.manifest  # The project is read-only, and manilock still takes this name.
        return name

    def validate_manifest(self, pin: PinVersion) -> None:
        """Check a version's tables as `manifest` does, but parse them only the first time."""
        if self._is_validated(pin):
            self.tables.read_chain(pin.manifest)
        else:
            self.manifest(pin)
        if pin.left_out:
            self.tables.parts(pin.left_out)

    def mark_validated(self, pin: PinVersion) -> None:
        """Remember that this version's manifest gives its digest and version."""
        if marker := self._validation_marker(pin):
            self.local.write_cache(marker, b"")

    def _is_validated(self, pin: PinVersion) -> bool:
        marker = self._validation_marker(pin)
        return marker is not None and os.path.exists(marker)

    def _validation_marker(self, pin: PinVersion) -> Path | None:
        if (changed := self.local.ctime_key(pin.manifest)) is None:
            return None
        stated = (
            pin.manifest,
            pin.digest,
            pin.version,
            pin.counts,
            pin.revision,
            pin.selection,
            pin.transform,
        )
        return self.local.cache_path("manifest", canonical_json(stated), changed)

    def names(self, table: str | None) -> list[str]:
        """Return a stored list of paths or ids."""
        from manilock.model.parquet import read_name_list

        return read_name_list(self.tables.table(table), table) if table else []

    def read(self, name: str, max_bytes: int) -> bytes:
        """Return the bytes of a file in the project, which must be at most `max_bytes` long."""
        return read_file(self.root, name, max_bytes)


def parse_lock(data: bytes, origin: str) -> Lock:
    """Parse and validate a lock's file. `origin` names it in errors."""
    if b"\n<<<<<<< " in b"\n" + data:
        raise _merge_conflict_error(data, origin) or ProjectError(
            f"{origin} has an unresolved merge conflict. Where the branches added different pins, "
            "keep both sides and delete git's marker lines. Otherwise keep one side's whole entry "
            "for each pin."
        )
    if _exceeds_limits(data):
        raise ProjectError(f"{origin} is past {_LOCK_LIMITS}. {RESTORE}")
    try:
        document = _parse_lock_toml(data, origin)
    except ProjectError as error:
        raise _merge_conflict_error(data, origin) or error from None
    return validate_lock(document, origin)


def _parse_lock_toml(data: bytes, origin: str) -> dict[str, Any]:
    try:
        return parse_toml(data, origin, MAX_LOCK_BYTES, ProjectError, RESTORE)
    except ProjectError:
        # Where two branches each rewrote a lock of format 1, both sides of git's conflict may
        # repeat the pins that they share. The checksums show that nothing else is dropped here.
        lines = dict.fromkeys(data.removeprefix(codecs.BOM_UTF8).split(b"\n"))
        with suppress(ProjectError):
            return parse_toml(b"\n".join(lines), origin, MAX_LOCK_BYTES, ProjectError)
        raise


def _merge_conflict_error(data: bytes, origin: str) -> ProjectError | None:
    """Return the error for a lock with two branches' versions of one pin, if it has them."""
    # git's diff3 style also shows the version that both branches started from.
    sides = re.sub(rb"(?ms)^\|{7}.*?(?:^={7}|\Z)", b"", data)
    entries = set(re.findall(rb'(?m)^"?([\w.+@-]{1,201})"?\.checksum = "(\w+)"', sides))
    checksums = Counter(name.decode() for name, _ in entries)
    names = sorted(name for name, count in checksums.items() if count > 1)
    if not names:
        return None
    return ProjectError(
        f"{origin} has a merge conflict: both branches changed {truncated_list(names)}. "
        "Keep only one side's lines for such a pin, and both sides' lines for the others. Keep "
        "all the files in manifests/, with `git add manifests`. Then "
        'make the other change again with `manilock pin NAME --update --reason "TEXT"`.'
    )


def _exceeds_limits(lock: bytes) -> bool:
    return (
        len(lock) > MAX_LOCK_BYTES
        or sum(map(lock.count, b".[{")) > _MAX_TABLES
        or _DEEP_KEY.search(b"\n" + lock.removeprefix(codecs.BOM_UTF8)) is not None
    )
