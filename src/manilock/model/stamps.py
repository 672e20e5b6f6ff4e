"""The last line of a page or report, by which manilock knows its own unedited output anywhere."""

import hashlib
import re

_STAMP = re.compile(rb"(?:<!--|%) manilock (\w+), checksum ([0-9a-f]{16})(?: -->)?\n*\Z")


def stamped(text: str, kind: str, latex: bool = False) -> str:
    """Return `text` with a comment that holds its checksum."""
    stamp = f"manilock {kind}, checksum {_checksum(text.encode())}"
    return text + (f"% {stamp}\n" if latex else f"<!-- {stamp} -->\n")


def has_stamp(data: bytes, kind: str) -> bool:
    data = data.replace(b"\r\n", b"\n")
    found = _STAMP.search(data, max(0, len(data) - 200))
    return bool(
        found and (found[1].decode(), found[2].decode()) == (kind, _checksum(data[: found.start()]))
    )


def _checksum(data: bytes) -> str:
    # Git may change the line ends of a committed report.
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:16]
