"""Archives that are stored as several files, and which files those are.

A split zip has the parts a.z01, a.z02 and so on, and is called by its last part, a.zip. Any
archive may also be cut into pieces, such as a.tar.gz.00 or a.zip.001, and is called by the first.
"""

import os
import re
from collections.abc import Container, Iterable
from itertools import pairwise

_ZIP_PART = re.compile(r"(?i)(.*)\.z\d{2,}")
_PIECE = re.compile(
    r"(?s)(?P<prefix>(?P<whole>.*\.(?i:zip|t[gbx]z|tar(?:\.(?:gz|bz2|xz|zst))?))"
    r"[._-]?(?:part[._-]?)?)(?P<count>[0-9]{1,6}|a?[a-f][a-z])"
)


def split_zip_name(path: str) -> str | None:
    """Return the .zip that a part such as a.z01 belongs to."""
    part = _ZIP_PART.fullmatch(path) if path[-1:].isdecimal() else None
    return f"{part[1]}.zip" if part else None


def joined_name(path: str) -> str:
    """Return the name that a piece's archive had before it was cut, or else `path` itself."""
    piece = _piece(path)
    return piece["whole"] if piece else path


def is_part_of(path: str, archives: Container[str]) -> bool:
    """Tell whether a file is one of these archives, or a part or piece of one."""
    if path in archives:
        return True
    if name := split_zip_name(path):
        return name in archives
    return any(first in archives for first in _first_pieces(path))


def archive_parts(archive: str, paths: Iterable[str]) -> list[str]:
    """Return the files of an archive that are among `paths`, in the order of their bytes."""
    parts = {path for path in paths if is_part_of(path, (archive,))} | {archive}
    is_last = archive.lower().endswith(".zip")
    return sorted(parts, key=lambda path: (is_last and path == archive, len(path), path))


def parts_on_disk(file: str) -> list[str]:
    """Return the files of an archive on this machine."""
    folder = os.path.dirname(file)
    return archive_parts(file, (os.path.join(folder, name) for name in os.listdir(folder or ".")))


def is_first_piece(file: str) -> bool:
    """Tell whether a file is the first of several pieces that have not been joined beside it."""
    if file not in _first_pieces(file) or os.path.exists(joined_name(file)):
        return False
    first, *others = parts_on_disk(file)
    return first == file and bool(others)


def piece_before_gap(files: Iterable[str]) -> str | None:
    """Return the first of these pieces whose successor is missing, although a later one is not."""
    counts = [(file, piece["count"]) for file in files if (piece := _piece(file))]
    gaps = (file for (file, a), (_, b) in pairwise(counts) if _number(b) != _number(a) + 1)
    return next(gaps, None)


def _piece(path: str) -> re.Match[str] | None:
    # A quick test spares nearly every file the pattern.
    end = path[-24:].lower()
    return _PIECE.fullmatch(path) if ".t" in end or ".zip" in end else None


def _number(count: str) -> int:
    if count.isdecimal():
        return int(count)
    return sum((ord(letter) - ord("a")) * 26**place for place, letter in enumerate(count[::-1]))


def _first_pieces(path: str) -> tuple[str, ...]:
    """Return what the first piece may be called, if `path` is a piece."""
    if not (piece := _piece(path)):
        return ()
    count = piece["count"]
    width = len(count)
    firsts = ("0" * width, "1".zfill(width), "0", "1") if count.isdecimal() else ("a" * width,)
    return tuple(piece["prefix"] + first for first in firsts)
