"""Zip archives, read in place: plain, zip64, and split into .z01, .z02, … and .zip.

The directory is parsed here because `zipfile` refuses split sets, and takes longer to open a
member than it takes to hash a clip.
"""

import io
import posixpath
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from manilock.containers.base import (
    MAX_BYTES_IN_MEMORY,
    Archive,
    Content,
    ReadError,
    UnsupportedError,
    damage_error,
    spooled,
)
from manilock.containers.compression import CutShortError, decompress, inflate64
from manilock.containers.file_kind import ZIP
from manilock.containers.links import NO_FILE, NO_FILE_ERROR, Links
from manilock.containers.volumes import ReadAt, Volumes, Window

_END = struct.Struct("<4sHHHHIIH")
_END64_LOCATOR = struct.Struct("<4sIQI")
_END64 = struct.Struct("<4sQHHIIQQQQ")
_ENTRY = struct.Struct("<4sxB2xHH4xIIIHHHH2xII")
_LOCAL = struct.Struct("<4s22xHH")
_ZIP64_MARKER = 0xFFFFFFFF
_MAX_DIRECTORY_BYTES, _MAX_LINK_BYTES = 2 << 30, 4096
_ZIP64_FIELD, _UNICODE_PATH_FIELD = 0x0001, 0x7075
_ENCRYPTED_FLAG, _UTF8_FLAG, _UNIX = 0x001, 0x800, 3

_ZIPFILE_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_DEFLATE64, _CODECS = 9, {93: "zstd", 95: "xz"}
_METHODS = {*_ZIPFILE_METHODS, _DEFLATE64, *_CODECS}
_UNREAD_METHODS = {1: "Shrink", 6: "Implode", 97: "WavPack", 98: "PPMd"}


class Member(NamedTuple):
    """Where a file is in a zip, and how it is stored."""

    #: The offset of its local header, counted across all parts.
    offset: int
    compressed_size: int
    size: int
    method: int
    crc: int


class _End(NamedTuple):
    """What the records at a zip's end say."""

    parts: int
    entries: int
    #: The directory's part, offset in that part, and size.
    part: int
    offset: int
    size: int
    #: Where the directory must end, counted across all parts.
    position: int


class Zip(Archive):
    """A zip archive. A key is a `Member`, as a plain tuple."""

    kind = ZIP

    def __init__(self, name: str, volumes: Volumes, signatures: dict[str, bytes]) -> None:
        super().__init__(name, volumes, signatures)
        self.file = volumes.files[-1]

    def read(self, keys: Sequence[Any]) -> Iterator[tuple[Content, bytes] | ReadError]:
        with self.volumes.opened() as read_at, ExitStack() as stack:
            for key in keys:
                try:
                    yield (
                        NO_FILE_ERROR if key == NO_FILE else (self._read(read_at, key, stack), b"")
                    )
                except (OSError, EOFError, struct.error, zlib.error) as error:
                    yield damage_error(error)
                if key[2] > MAX_BYTES_IN_MEMORY:
                    stack.close()

    def _read(self, read_at: ReadAt, key: Any, stack: ExitStack) -> Content:
        offset, compressed_size, size, method, crc = key
        signature, name_length, extra_length = _LOCAL.unpack(read_at(offset, _LOCAL.size))
        if signature != b"PK\3\4":
            raise OSError("no header where the directory says")
        start = offset + _LOCAL.size + name_length + extra_length
        if max(size, compressed_size) <= MAX_BYTES_IN_MEMORY and method <= zipfile.ZIP_DEFLATED:
            data = read_at(start, compressed_size)
            if method:
                data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, size + 1)
            if len(data) != size or (self.verify_crc and zlib.crc32(data) != crc):
                raise OSError("a wrong length or CRC")
            return data
        window = Window(read_at, start, compressed_size)
        if method not in _ZIPFILE_METHODS:
            codec = _CODECS.get(method)
            chunks = decompress(window.read_at, codec) if codec else inflate64(window.read_at)
            return spooled(_checked(chunks, size, crc), size, stack)
        entry = zipfile.ZipInfo()
        entry.compress_size, entry.file_size = compressed_size, size
        entry.compress_type, entry.CRC = method, crc
        stream = _MemberStream(window, "r", entry)
        return stream.read(size + 1) if size <= MAX_BYTES_IN_MEMORY else stream  # type: ignore[return-value]


class _MemberStream(zipfile.ZipExtFile):
    """A member as a stream. Like a file, it raises only `OSError`."""

    def read(self, n: int | None = -1) -> bytes:
        try:
            return super().read(n)
        except Exception as error:  # Each codec has its own kind.
            raise OSError(damage_error(error).detail) from None

    def readinto(self, buffer: Any) -> int:
        return io.BufferedIOBase.readinto(self, buffer)


def _checked(chunks: Iterable[bytes], size: int, crc: int) -> Iterator[bytes]:
    actual_crc = 0
    for chunk in chunks:
        if (size := size - len(chunk)) < 0:
            break
        actual_crc = zlib.crc32(chunk, actual_crc)
        yield chunk
    if size or actual_crc != crc:
        raise OSError("a wrong length or CRC")


def count_parts(last_part: Volumes) -> int:
    """Return how many parts the zip that ends with this file says that it has."""
    with last_part.opened() as read_at:
        return _read_end(read_at, last_part.starts).parts


def zip_members(
    archive: Zip, is_cut: bool = False, raw_names: bool = False
) -> Iterator[tuple[str, Any]]:
    """Yield each file's name and key. Raise `OSError` unless the whole archive can be read.

    A zip that `is_cut` into pieces does not know of them, and counts its offsets across all.
    `raw_names` takes every name for UTF-8, as pins of format 1 did.
    """
    volumes = archive.volumes
    starts: Sequence[int] = [0, volumes.starts[-1]] if is_cut else volumes.starts
    with volumes.opened() as read_at:
        directory, entries, starts = _read_directory(read_at, starts)
    files: dict[str, Member] = {}
    links: dict[str, Member] = {}
    folders: list[str] = []
    position = seen = 0
    while position < len(directory):
        entry = _ENTRY.unpack_from(directory, position)
        signature, system, flags, method, crc, packed, size, *lengths, disk, mode, offset = entry
        if signature != b"PK\1\2":
            raise OSError("its directory is invalid")
        name_start = position + _ENTRY.size
        extra_start = name_start + lengths[0]
        position, seen = name_start + sum(lengths), seen + 1
        raw = directory[name_start:extra_start]
        extra = directory[extra_start : extra_start + lengths[1]]
        name = _decode_name(raw, extra, raw_names or bool(flags & _UTF8_FLAG)).replace("\\", "/")
        if name.endswith("/"):
            folders.append(name)
            continue
        if _ZIP64_MARKER in (size, packed, offset) or disk == 0xFFFF:
            size, packed, offset, disk = _zip64_values(extra, size, packed, offset, disk)
        if flags & _ENCRYPTED_FLAG:
            raise UnsupportedError(f"its member {name} is encrypted")
        if method not in _METHODS:
            kind = _UNREAD_METHODS.get(method, f"method {method}")
            raise UnsupportedError(
                f"its member {name} is compressed with {kind}, which manilock does not read"
            )
        member = Member(starts[disk] + offset, packed, size, method, crc)
        if system == _UNIX and stat.S_ISLNK(mode >> 16) and size <= _MAX_LINK_BYTES:
            links[name] = member
        else:
            files[name] = member
            yield name, member
    # Some writers let the count wrap round, rather than use zip64.
    if (seen - entries) % 0x10000:
        raise OSError(f"its directory holds {seen:,} of {entries:,} entries")
    if links:
        normalised = {posixpath.normpath(name): member for name, member in files.items()}
        targets = dict(_link_targets(archive, links))
        yield from Links(normalised, targets, set(map(posixpath.normpath, folders))).members()


def _link_targets(archive: Zip, links: dict[str, Member]) -> Iterator[tuple[str, str]]:
    for name, opened in zip(links, archive.read(list(links.values())), strict=True):
        if isinstance(opened, ReadError) or not isinstance(opened[0], bytes):
            raise OSError(f"its link {name} cannot be read")
        yield posixpath.normpath(name), opened[0].decode(errors="surrogateescape")


def _read_end(read_at: ReadAt, starts: Sequence[int]) -> _End:
    """Read the end records. Without all parts, only the number of parts is right."""
    tail_start = max(starts[-2], starts[-1] - _END.size - 0xFFFF)
    tail = read_at(tail_start, starts[-1] - tail_start)
    position = tail.rfind(b"PK\5\6", 0, max(0, len(tail) - _END.size + 4))
    if position < 0:
        raise CutShortError("it has no end marker")
    _, last_disk, disk, _, entries, size, offset, _ = _END.unpack_from(tail, position)
    end = tail_start + position
    locator = read_at(end - _END64_LOCATOR.size, _END64_LOCATOR.size)
    if not locator.startswith(b"PK\6\7"):
        return _End(last_disk + 1, entries, disk, offset, size, end)
    _, end_disk, end_offset, parts = _END64_LOCATOR.unpack(locator)
    if max(1, parts) == len(starts) - 1:
        end = starts[end_disk] + end_offset
        *_, disk, _, entries, size, offset = _END64.unpack(read_at(end, _END64.size))
    return _End(max(1, parts), entries, disk, offset, size, end)


def _read_directory(read_at: ReadAt, starts: Sequence[int]) -> tuple[bytes, int, Sequence[int]]:
    """Return the central directory, how many entries it declares, and where offsets count from."""
    end = _read_end(read_at, starts)
    if end.parts != len(starts) - 1:
        if read_at(0, 4) == b"PK\7\x08" and len(starts) == 2:
            raise UnsupportedError(
                f"it is the {end.parts} parts of a split zip, joined end to end",
                "Give the parts as they were, or repair it with `zip -FF`",
            )
        raise UnsupportedError(
            f"it has {end.parts} parts, of which {len(starts) - 1} are here",
            "Put all of them, from .z01 on, beside it",
        )
    surplus = end.position - (starts[end.part] + end.offset + end.size)
    if surplus > 0 and end.parts == 1:
        if not surplus % (1 << 32):
            raise UnsupportedError("it is over 4 GiB, but was written without zip64")
        if read_at(surplus, 4) == b"PK\3\4":
            if read_at(0, 2) == b"PK":
                raise UnsupportedError("it is several zips, joined", "Give them as separate files")
            starts, surplus = [surplus], 0  # A program comes first in a self-extracting zip.
    if surplus or end.size > _MAX_DIRECTORY_BYTES:
        raise OSError("its directory is not where its end marker says")
    return read_at(end.position - end.size, end.size), end.entries, starts


def _extra_field(extra: bytes, wanted: int) -> bytes:
    """Return the data of one of an entry's extra fields, which is empty if it has none."""
    while len(extra) >= 4:
        kind, length = struct.unpack_from("<HH", extra)
        if kind == wanted:
            return extra[4 : 4 + length]
        extra = extra[4 + length :]
    return b""


def _zip64_values(extra: bytes, *values: int) -> list[int]:
    """Replace the values that did not fit their fields by those of the zip64 extra field."""
    extra, full_values, position = _extra_field(extra, _ZIP64_FIELD), [], 0
    for value, kind, marker in zip(
        values, "QQQI", (_ZIP64_MARKER, _ZIP64_MARKER, _ZIP64_MARKER, 0xFFFF), strict=True
    ):
        full_values.append(
            struct.unpack_from("<" + kind, extra, position)[0] if value == marker else value
        )
        position += 8 if value == marker else 0
    return full_values


def _decode_name(raw: bytes, extra: bytes, is_utf8: bool) -> str:
    if is_utf8:
        return raw.decode(errors="surrogateescape")  # An invalid name is refused later.
    # The field is out of date if a program that does not know it has renamed the member.
    field = _extra_field(extra, _UNICODE_PATH_FIELD) if b"up" in extra else b""
    if field[5:] and field.startswith(struct.pack("<BI", 1, zlib.crc32(raw))):
        return field[5:].decode(errors="surrogateescape")
    try:
        return raw.decode()  # macOS writes UTF-8 without saying so.
    except UnicodeDecodeError:
        return raw.decode("cp437")
