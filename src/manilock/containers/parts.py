"""Archives that are stored as several files, and which files those are.

A split zip has the parts a.z01, a.z02 and so on, and is called by its last part, a.zip. Any
archive may also be cut into pieces, such as a.tar.gz.00 or a.zip.001, and is called by the first.
Whole archives are sometimes numbered in the same way, and only their bytes tell them from pieces.
"""

import os
import re
from collections.abc import Callable, Collection, Container, Iterator
from itertools import chain
from string import ascii_lowercase, digits

from manilock.containers.file_kind import START_BYTES, TAR, ZIP, file_kind

_ZIP_PART = re.compile(r"(?i)(.*)\.z\d{2,}")
_PIECE = re.compile(
    r"(?s)(?P<prefix>(?P<whole>.*\.(?i:zip|tzst|tbz2|t[gbx]z|tar(?:\.(?:gz|bz2|xz|zst))?))"
    r"[._-]?(?:part[._-]?)?|.*[._-]part[._-]?)(?P<count>[0-9]{1,6}|[a-z]{2,4})"
)
# Further on in the alphabet, letters are more often an extension, such as .sig, than a count.
_EARLY_COUNT = re.compile(r"\d+|a{0,2}[a-f][a-z]")
_INNER_COUNT = re.compile(r"(?s)(.*?)([0-9]{1,6}|[a-z]{2})((?:\.tar)?\.\w+)")
_TAR_END = bytes(1024)


def split_zip_name(path: str) -> str | None:
    """Return the .zip that a part such as a.z01 belongs to."""
    part = _ZIP_PART.fullmatch(path) if path[-1:].isdecimal() else None
    return f"{part[1]}.zip" if part else None


def zip_parts(archive: str, exists: Callable[[str], bool], at_most: int = 9999) -> list[str]:
    """Return the parts before a split zip's last, up to the first that is missing."""
    parts: list[str] = []
    while len(parts) < at_most:
        names = (f"{archive[:-3]}{letter}{len(parts) + 1:02}" for letter in "zZ")
        if not (part := next(filter(exists, names), None)):
            break
        parts.append(part)
    return parts


def is_piece(path: str) -> bool:
    """Tell whether a file is named like a piece of an archive."""
    piece = _piece(path)
    return bool(piece and _EARLY_COUNT.fullmatch(piece["count"]))


def joined_name(path: str) -> str:
    """Return the name that a piece's archive had before it was cut, or else `path` itself."""
    piece = _piece(path) if is_piece(path) else None
    return (piece and piece["whole"]) or path


def is_part_of(path: str, archives: Container[str]) -> bool:
    """Tell whether a file is one of these archives, or is named like a part or piece of one."""
    if path in archives:
        return True
    if name := split_zip_name(path):
        return name in archives
    return any(first in archives for first in _first_pieces(path))


def archive_parts(archive: str, paths: Collection[str]) -> list[str]:
    """Return the files of an archive that are among `paths`, in the order of their bytes."""
    if archive.lower().endswith(".zip"):
        return [*zip_parts(archive, paths.__contains__), archive]
    return list(_pieces_from(archive, paths.__contains__))


def pieces_on_disk(file: str) -> list[str]:
    """Return `file` and the pieces that continue it, up to the first that is missing."""
    pieces = _pieces_from(file, os.path.lexists)
    first, second = next(pieces), next(pieces, None)
    if not second or (starts_as_archive(second) and _may_end_an_archive(first)):
        return [first]
    return [first, second, *pieces]


def continuation(archive: str) -> str | None:
    """Return the file that continues a piece whose count is inside its name, as in a_01.tar.gz."""
    if not (name := _INNER_COUNT.fullmatch(archive)):
        return None
    following = (name[1] + count + name[3] for count in _next_counts(name[2]))
    return next((f for f in following if os.path.isfile(f) and not starts_as_archive(f)), None)


def starts_an_archive(piece: str) -> bool:
    """Tell whether a file that is named like a piece should be opened as the first one."""
    # Without an archive's extension, the name alone is too little to go by.
    is_first = joined_name(piece) != piece and piece in _first_pieces(piece)
    return is_first or starts_as_archive(piece)


def starts_as_archive(file: str) -> bool:
    """Tell whether a file's first bytes are those of a zip or a tar, compressed or not."""
    return file_kind(_read(file, 0, START_BYTES)) in (ZIP, TAR)


def _may_end_an_archive(file: str) -> bool:
    """Tell a whole archive from a piece that happens to be cut just before a member's header."""
    start, end = _read(file, 0, 512), _read(file, -(1 << 17), 1 << 17)
    if start.startswith(b"PK"):
        return b"PK\5\6" in end
    return start[257:262] != b"ustar" or end.endswith(_TAR_END)


def _read(file: str, offset: int, length: int) -> bytes:
    """Read from an offset, which counts from the end if negative. Opening it will report errors."""
    try:
        if not os.path.isfile(file):
            return b""
        with open(file, "rb") as stream:
            stream.seek(max(0, os.path.getsize(file) + offset) if offset < 0 else offset)
            return stream.read(length)
    except OSError:
        return b""


def _piece(path: str) -> re.Match[str] | None:
    # A quick test spares nearly every file the pattern.
    end = path[-24:].lower()
    return _PIECE.fullmatch(path) if ".t" in end or ".zip" in end or "part" in end else None


def _pieces_from(first: str, exists: Callable[[str], bool]) -> Iterator[str]:
    yield first
    if is_piece(first) and (piece := _piece(first)):
        prefix, current = piece["prefix"], piece["count"]
        while current := next((c for c in _next_counts(current) if exists(prefix + c)), ""):
            yield prefix + current


def _next_counts(current: str) -> Iterator[str]:
    """Yield what may follow a count. GNU split goes from 89 to 9000, and from yz to zaaa."""
    symbols = digits if current.isdecimal() else ascii_lowercase
    kept = current.rstrip(symbols[-1])
    zeros = symbols[0] * (len(current) - len(kept))
    if kept:
        following = kept[:-1] + symbols[symbols.index(kept[-1]) + 1] + zeros
        yield following
        if zeros and not following.rstrip(symbols[0]).strip(symbols[-1]):
            yield following + symbols[0] * 2
    elif current.isdecimal():
        yield "1" + zeros


def _first_pieces(path: str) -> tuple[str, ...]:
    """Return what the first piece may be called, if `path` is a piece."""
    if not (piece := _piece(path)):
        return ()
    widths = range(1, len(piece["count"]) + 1)
    if piece["count"].isdecimal():
        firsts = chain(("0" * width for width in widths), ("1".zfill(width) for width in widths))
        return tuple(piece["prefix"] + first for first in firsts)
    return tuple(piece["prefix"] + "a" * width for width in widths[1:])
