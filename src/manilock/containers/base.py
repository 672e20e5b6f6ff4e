"""The ways in which files are stored: loose in a folder, in an archive or in a shard.

A container is small and can be pickled, so that a worker can read a batch of its files.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, BinaryIO, Literal

import msgspec

from manilock.containers.volumes import Volumes

#: Larger files are handed over as streams, so that memory does not grow with a file's length.
MAX_BYTES_IN_MEMORY = 4 << 20
_MAX_IN_BATCH = 512

#: A file's bytes, or a seekable stream of them that lasts until the next file is asked for.
Content = bytes | BinaryIO


class ReadError(msgspec.Struct, frozen=True, array_like=True):
    """Why a file's content cannot be read."""

    kind: Literal["missing", "unreadable", "pointer"]
    detail: str
    #: The SHA-256 that a pointer file stands for, where it says.
    points_to: str | None = None


class UnsupportedError(Exception):
    """An archive is not damaged, but cannot be read in place."""

    def __init__(self, reason: str, advice: str = "Unpack it, and give the folder instead") -> None:
        super().__init__(f"{reason}. {advice}")


class Container(ABC):
    """A folder, archive or shard, from which files are read by their keys."""

    #: The archive's or shard's path in the source; None for loose files.
    name: str | None = None
    #: Where the archive or shard lies; for loose files, their folder, ending in a separator.
    file: str
    #: The archive's or shard's stat signature from before anything in it was read.
    signature: bytes = b""
    #: Whether to verify the container's own checksums. Where SHA-256 is compared they add nothing.
    verify_crc = True
    #: Whether it is a shard, whose files are rows and whose keys are the rows' numbers.
    has_rows = False
    #: The SHA-256 of each file that was hashed while the archive was listed, by key.
    hashes: Mapping[Any, str | None] = {}
    #: The SHA-256 of each file that the archive consists of, from the same pass.
    part_hashes: Mapping[str, str] = {}

    def signatures(self) -> dict[str, bytes]:
        """Return the stat signature of each file that the archive or shard consists of."""
        return {self.file: self.signature}

    @abstractmethod
    def read(self, keys: Sequence[Any]) -> Iterator[tuple[Content, bytes] | ReadError]:
        """Yield each file's content and stat signature, or its error, in the order of `keys`."""

    def batch_size(self, files: int, jobs: int) -> int:
        """Return how many of these files to give a worker at once."""
        return min(_MAX_IN_BATCH, files // (8 * jobs) + 1)


class Archive(Container):
    """A zip or a tar, which may consist of several files."""

    name: str
    #: What it is, in the words of `file_kind`.
    kind: str

    def __init__(self, name: str, volumes: Volumes, signatures: dict[str, bytes]) -> None:
        self.name, self.volumes, self._signatures = name, volumes, signatures

    def signatures(self) -> dict[str, bytes]:
        return self._signatures

    def __getstate__(self) -> dict[str, Any]:
        # Each batch would otherwise carry the hashes of all the members.
        return {name: value for name, value in vars(self).items() if name != "hashes"}


class FileRef(msgspec.Struct, gc=False):
    """A file, a member of an archive, or a row of a shard."""

    #: Below the source, with "/", in NFC.
    path: str
    container: Container
    #: How its container finds it. Keys sort in the order that is fastest to read.
    key: Any

    @property
    def file(self) -> str:
        """The file on this machine that is this one, or is its archive or shard."""
        return self.container.file if self.container.name else self.container.file + str(self.key)

    @property
    def row(self) -> int | None:
        """The row's number in its shard, or None if this is not a shard's row."""
        return self.key if self.container.has_rows else None

    def __str__(self) -> str:
        return f"{self.path} in {self.container.name}" if self.container.name else self.path


def damage_error(error: Exception) -> ReadError:
    """Return the error for a member whose bytes do not come out of its archive."""
    text = str(error)
    is_worded = "is damaged" in text
    return ReadError(
        "unreadable", text if is_worded else f"its archive is damaged ({text}); get it again"
    )


def spooled(chunks: Iterable[bytes | memoryview], size: int, stack: ExitStack) -> Content:
    """Join a file's chunks: on disk if it is large, since a decoder must be able to seek in it."""
    if size <= MAX_BYTES_IN_MEMORY:
        return b"".join(chunks)
    import tempfile

    spool = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    spool.writelines(chunks)
    spool.seek(0)
    return spool
