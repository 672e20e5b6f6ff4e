"""What is kept between runs so that a large tar's members can be read in any order.

It holds no verdict. Whoever reads a member through it still checks the member's SHA-256.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from manilock.containers.gzip_index import write_index
from manilock.containers.volumes import Volumes

Members = list[tuple[str, tuple[int, ...]]]
_Stored = list[tuple[bytes, tuple[int, ...]]]


class TarCache:
    """The list of members and the gzip index of one tar, as it is now."""

    def __init__(self, root: Path, signatures: Mapping[str, bytes]) -> None:
        self._folder = root / _short_hash(map(os.fsencode, signatures))
        self._version = _short_hash(signatures.values())
        self._has_tried = False

    def members(self, list_anew: Callable[[], Members]) -> Members:
        """Return the members, which are listed only if that has not been done yet."""
        with suppress(OSError, msgspec.DecodeError):
            stored = msgspec.msgpack.decode(self._file("members").read_bytes(), type=_Stored)
            return [(name.decode(errors="surrogateescape"), key) for name, key in stored]
        members = list_anew()
        data = msgspec.msgpack.encode([(n.encode(errors="surrogateescape"), k) for n, k in members])
        self._store("members", lambda staged: Path(staged).write_bytes(data), replace=True)
        return members

    def index(self, build_from: Volumes | None = None) -> str | None:
        """Return the gzip index, if there is one or one could be built."""
        file = self._file("index")
        if build_from and not self._has_tried and not file.exists():
            self._has_tried = True
            self._store("index", lambda staged: write_index(build_from, staged))
        return str(file) if file.exists() else None

    def _file(self, kind: str) -> Path:
        return self._folder / f"{self._version}.{kind}"

    def _store(self, kind: str, write: Callable[[str], object], replace: bool = False) -> None:
        """Replace a file's older version. If that fails, reading is only slower."""
        from filelock import FileLock

        staged = self._folder / "staged"
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            # The workers of a data loader all get here at once, and one does the work.
            with FileLock(self._folder / "lock"):
                if replace or not self._file(kind).exists():
                    for older in self._folder.glob(f"*.{kind}"):
                        older.unlink()
                    try:
                        write(str(staged))
                        staged.replace(self._file(kind))
                    finally:
                        staged.unlink(missing_ok=True)


def _short_hash(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:24]
