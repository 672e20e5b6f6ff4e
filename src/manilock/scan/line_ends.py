"""Recognising a text file that differs from its pin only in line ends."""

import hashlib

from manilock.containers.folder import read_at_most

ONLY_LINE_ENDS = "only its line ends differ"
_MAX_SIZE = 512 << 20


def line_end_advice(file: str, sha256: str) -> str | None:
    """Return the cause and the fix, if other line ends would give the file this hash."""
    try:
        data = read_at_most(file, _MAX_SIZE)
    except OSError:
        return None
    unix = data.replace(b"\r\n", b"\n")
    if hashlib.sha256(unix).hexdigest() == sha256:
        actual, pinned, tool = "CRLF", "LF", "dos2unix"
    elif hashlib.sha256(unix.replace(b"\n", b"\r\n")).hexdigest() == sha256:
        actual, pinned, tool = "LF", "CRLF", "unix2dos"
    else:
        return None
    return (
        f"{ONLY_LINE_ENDS} ({actual}, pinned with {pinned}), which git's core.autocrlf can cause; "
        f"convert it back with {tool}, and mark it -text in .gitattributes"
    )
