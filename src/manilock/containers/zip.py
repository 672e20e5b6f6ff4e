"""Zip archives, read in place: plain, zip64, and split into .z01, .z02, … and .zip.

The directory is parsed here because `zipfile` refuses split sets, and takes longer to open a
member than it takes to hash a clip.
"""

import io
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from manilock.containers.base import MAX_BYTES_IN_MEMORY, Container, Content, ReadError
from manilock.containers.volumes import ReadAt, Volumes, Window

_END = struct.Struct("<4sHHHHIIH")
_END64_LOCATOR = struct.Struct("<4sIQI")
_END64 = struct.Struct("<4sQHHIIQQQQ")
_ENTRY = struct.Struct("<4sxB2xHH4xIIIHHHH2xII")
_LOCAL = struct.Struct("<4s22xHH")
_ZIP64_MARKER = 0xFFFFFFFF
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_MAX_DIRECTORY_BYTES = 2 << 30


class Member(NamedTuple):
    """Where a file is in a zip, and how it is stored."""

    #: The offset of its local header, counted across all parts.
    offset: int
    compressed_size: int
    size: int
    method: int
    crc: int


class Zip(Container):
    """A zip archive. A key is a `Member`, as a plain tuple."""

    def __init__(self, name: str, volumes: Volumes, signatures: dict[str, bytes]) -> None:
        self.name, self.volumes, self._signatures = name, volumes, signatures
        self.file = volumes.files[-1]

    def signatures(self) -> dict[str, bytes]:
        return self._signatures

    def read(self, keys: Sequence[Any]) -> Iterator[tuple[Content, bytes] | ReadError]:
        with self.volumes.opened() as read_at:
            for key in keys:
                try:
                    yield self._read_member(read_at, *key), b""
                except (OSError, EOFError, struct.error, zlib.error) as error:
                    yield ReadError("unreadable", _damage_message(error))

    def _read_member(
        self, read_at: ReadAt, offset: int, compressed_size: int, size: int, method: int, crc: int
    ) -> Content:
        signature, name_length, extra_length = _LOCAL.unpack(read_at(offset, _LOCAL.size))
        if signature != b"PK\3\4":
            raise OSError("no header where the directory says")
        start = offset + _LOCAL.size + name_length + extra_length
        if max(size, compressed_size) > MAX_BYTES_IN_MEMORY or method > zipfile.ZIP_DEFLATED:
            entry = zipfile.ZipInfo()
            entry.compress_size, entry.file_size, entry.compress_type = (
                compressed_size,
                size,
                method,
            )
            entry.CRC = crc
            stream = _MemberStream(Window(read_at, start, compressed_size), "r", entry)
            return stream.read(size + 1) if size <= MAX_BYTES_IN_MEMORY else stream  # type: ignore[return-value]
        data = read_at(start, compressed_size)
        if method:
            data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, size + 1)
        if len(data) != size or (self.verify_crc and zlib.crc32(data) != crc):
            raise OSError("a wrong length or CRC")
        return data


class _MemberStream(zipfile.ZipExtFile):
    """A member as a stream. Like a file, it raises only `OSError`."""

    def read(self, n: int | None = -1) -> bytes:
        try:
            return super().read(n)
        except Exception as error:  # Each codec has its own kind.
            raise OSError(_damage_message(error)) from None

    def readinto(self, buffer: Any) -> int:
        return io.BufferedIOBase.readinto(self, buffer)


def _damage_message(error: Exception) -> str:
    text = str(error)
    return text if "is damaged" in text else f"its archive is damaged ({text}); get it again"


def zip_members(volumes: Volumes, is_cut: bool = False) -> Iterator[tuple[str, Member]]:
    """Yield each file's name and key. Raise `ValueError` unless the whole archive can be read.

    A zip that `is_cut` into pieces does not know of them, and counts its offsets across all.
    """
    starts = [0, volumes.starts[-1]] if is_cut else volumes.starts
    with volumes.opened() as read_at:
        directory, entries = _read_directory(read_at, starts)
    position = seen = 0
    while position < len(directory):
        entry = _ENTRY.unpack_from(directory, position)
        (
            signature,
            system,
            flags,
            method,
            crc,
            compressed_size,
            size,
            *lengths,
            disk,
            mode,
            offset,
        ) = entry
        if signature != b"PK\1\2":
            raise ValueError("its directory is damaged")
        name_start = position + _ENTRY.size
        extra_start = name_start + lengths[0]
        position, seen = name_start + sum(lengths), seen + 1
        name = _decode_name(directory[name_start:extra_start])
        if name.endswith("/"):
            continue
        if _ZIP64_MARKER in (size, compressed_size, offset) or disk == 0xFFFF:
            extra = directory[extra_start : extra_start + lengths[1]]
            size, compressed_size, offset, disk = _zip64_values(
                extra, size, compressed_size, offset, disk
            )
        if flags & 1 or method not in _METHODS or (system == 3 and stat.S_ISLNK(mode >> 16)):
            kind = "is encrypted" if flags & 1 else "is a link or has an unusual compression"
            raise ValueError(f"{name} {kind}, so it must be unpacked first")
        yield name, Member(starts[disk] + offset, compressed_size, size, method, crc)
    # Some writers let the count wrap round, rather than use zip64.
    if (seen - entries) % 0x10000:
        raise ValueError(f"its directory holds {seen:,} of {entries:,} entries")


def _read_directory(read_at: ReadAt, starts: Sequence[int]) -> tuple[bytes, int]:
    """Return the bytes of the central directory, and how many entries it declares."""
    tail_start = max(starts[-2], starts[-1] - _END.size - 0xFFFF)
    tail = read_at(tail_start, starts[-1] - tail_start)
    position = tail.rfind(b"PK\5\6", 0, max(0, len(tail) - _END.size + 4))
    if position < 0:
        raise ValueError("it has no end marker, so it is cut short or is not a zip")
    _, last_disk, disk, _, entries, size, offset, _ = _END.unpack_from(tail, position)
    end = tail_start + position
    locator = read_at(end - _END64_LOCATOR.size, _END64_LOCATOR.size)
    is_zip64 = locator.startswith(b"PK\6\7")
    parts = max(1, _END64_LOCATOR.unpack(locator)[3]) if is_zip64 else last_disk + 1
    if parts != len(starts) - 1:
        raise ValueError(f"it has {parts} parts, of which {len(starts) - 1} are here")
    if is_zip64:
        _, end_disk, end_offset, _ = _END64_LOCATOR.unpack(locator)
        end = starts[end_disk] + end_offset
        *_, disk, _, entries, size, offset = _END64.unpack(read_at(end, _END64.size))
    if starts[disk] + offset + size != end or size > _MAX_DIRECTORY_BYTES:
        raise ValueError("its directory is not where its end marker says")
    return read_at(end - size, size), entries


def _zip64_values(extra: bytes, *values: int) -> list[int]:
    """Replace the values that did not fit their fields by those of the zip64 extra field."""
    while extra[:2] != b"\1\0":
        extra = extra[4 + struct.unpack_from("<H", extra, 2)[0] :]
    full_values, position = [], 4
    for value, kind, marker in zip(
        values, "QQQI", (_ZIP64_MARKER, _ZIP64_MARKER, _ZIP64_MARKER, 0xFFFF), strict=True
    ):
        full_values.append(
            struct.unpack_from("<" + kind, extra, position)[0] if value == marker else value
        )
        position += 8 if value == marker else 0
    return full_values


def _decode_name(raw: bytes) -> str:
    # The flag for UTF-8 cannot be relied on: macOS leaves it unset. Other names are refused later.
    return raw.decode("utf-8", "surrogateescape").replace("\\", "/")
