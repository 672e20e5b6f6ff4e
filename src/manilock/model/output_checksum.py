"""The last line of a page or report, by which manilock knows its own unedited output anywhere."""

import hashlib
import re

_STAMP = re.compile(rb"(?:<!--|%) manilock (\w+), checksum ([0-9a-f]{16})(?: -->)?\n*\Z")


def with_checksum(text: str, kind: str, latex: bool = False) -> str:
    """Return `text` with a comment that holds its checksum."""
    stamp = f"manilock {kind}, checksum {_checksum(text.encode())}"
    return text + (f"% {stamp}\n" if latex else f"<!-- {stamp} -->\n")


def has_valid_checksum(data: bytes, kind: str) -> bool:
    data = _with_lf(data)
    found = _STAMP.search(data, max(0, len(data) - 200))
    return bool(
        found and (found[1].decode(), found[2].decode()) == (kind, _checksum(data[: found.start()]))
    )


def same_text(a: bytes, b: bytes) -> bool:
    return _with_lf(a) == _with_lf(b)


def _checksum(data: bytes) -> str:
    return hashlib.sha256(_with_lf(data)).hexdigest()[:16]


def _with_lf(data: bytes) -> bytes:
    """Git may change the line ends of a committed output."""
    return data.replace(b"\r\n", b"\n")
