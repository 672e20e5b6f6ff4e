"""The checksum in the last line of a report, by which manilock recognises its unedited output."""

import hashlib
import re

_CHECKSUM_LINE = re.compile(rb"(?:<!--|%) manilock (\w+), checksum ([0-9a-f]{16})(?: -->)?\n*\Z")
_CELL_PREFIX = "manilock-"


def with_checksum(text: str, kind: str, latex: bool = False) -> str:
    """Return `text`, followed by a comment that gives its checksum."""
    comment = f"manilock {kind}, checksum {_checksum(text.encode())}"
    return text + (f"% {comment}\n" if latex else f"<!-- {comment} -->\n")


def with_checksum_cell(csv: str) -> str:
    """Fill the empty last cell of a CSV, which has no comments, with the checksum of the rest."""
    body = csv.removesuffix("\n")
    return f"{body}{_CELL_PREFIX}{_checksum(body.encode())}\n" if body.endswith(",") else csv


def has_valid_checksum(data: bytes, kind: str) -> bool:
    """Tell whether `data` is an output of this kind that has not been edited."""
    data = _with_lf(data)
    body, _, cell = data.rstrip(b"\n").rpartition(_CELL_PREFIX.encode())
    if kind == "report" and cell == _checksum(body).encode():
        return True
    match = _CHECKSUM_LINE.search(data, max(0, len(data) - 200))
    return bool(
        match and (match[1].decode(), match[2].decode()) == (kind, _checksum(data[: match.start()]))
    )


def same_text(a: bytes, b: bytes) -> bool:
    """Tell whether two texts are equal, apart from their line ends."""
    return _with_lf(a) == _with_lf(b)


def _checksum(data: bytes) -> str:
    return hashlib.sha256(_with_lf(data)).hexdigest()[:16]


def _with_lf(data: bytes) -> bytes:
    """Git may change the line ends of a committed output."""
    return data.replace(b"\r\n", b"\n")
