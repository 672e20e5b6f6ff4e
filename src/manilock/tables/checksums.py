"""Lists of SHA-256 hashes, as `sha256sum` and BagIt write them."""

import re
from collections.abc import Container, Mapping
from urllib.parse import unquote

from manilock.errors import InputError
from manilock.model.labels import known_class
from manilock.model.paths import media_type, nfc
from manilock.tables.header import MAX_TITLE_ROWS

BAG_DECLARATION, BAG_MANIFEST, BAG_PAYLOAD = "bagit.txt", "manifest-sha256.txt", "data"

_PLAIN = re.compile(r"(?P<escaped>\\?)(?P<hash>[0-9a-fA-F]{64})(?: [ *]| |\t)(?P<path>.+)")
_TAGGED = re.compile(r"(?P<escaped>\\?)SHA256 ?\((?P<path>.+)\) ?= (?P<hash>[0-9a-fA-F]{64})")
_OTHER_HASH = re.compile(r"\\?(?:[0-9a-f]{32,128} [ *].*[./].*|[\w-]+ \(.+\) = [0-9a-f]{32,128})")
_HASH_OR_PATH = re.compile(r"[0-9a-fA-F]{16}|\.[a-zA-Z]\w*\s*$")
_ESCAPES = {"n": "\n", "r": "\r", "\\": "\\"}
_ESCAPING = str.maketrans({plain: "\\" + letter for letter, plain in _ESCAPES.items()})


def is_checksum_list(data: bytes) -> bool:
    """Tell whether a file is a list of hashes.

    Lists of hashes other than SHA-256 count too, so that they are refused, not read as protocols.
    """
    lines = _lines(data[:8192].decode("utf-8-sig", "replace").lstrip())
    first, *others = [line for line in lines if not line.startswith("#")] or [""]
    if plain := _PLAIN.fullmatch(first):
        return not known_class(plain["path"])  # Clips may be named by their hashes.
    below_title = filter(None, map(_match_entry, others[:MAX_TITLE_ROWS]))
    return bool(_match_entry(first) or _OTHER_HASH.fullmatch(first)) or any(
        media_type(entry["path"].rstrip()) for entry in below_title
    )


def _lines(text: str) -> list[str]:
    # Older tools leave a carriage return in a name unescaped.
    lines = text.split("\n" if "\n" in text else "\r")
    return [line.removesuffix("\r").lstrip(" \t\ufeff") for line in lines]


def _match_entry(line: str) -> re.Match[str] | None:
    return _PLAIN.fullmatch(line) or _TAGGED.fullmatch(line.rstrip())


def read_checksums(data: bytes, origin: str) -> dict[str, str]:
    """Return each path's SHA-256."""
    try:
        lines = _lines(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{origin} is not UTF-8. Save it as UTF-8.") from None
    hashes: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        is_title = not hashes and number <= MAX_TITLE_ROWS and not _HASH_OR_PATH.search(line)
        if is_title or not line.strip() or line.startswith("#"):
            continue
        if not (match := _match_entry(line)):
            raise InputError(
                f"{origin}, line {number}: {line[:80]!r} is not a SHA-256 and a path. Make the "
                "list again with sha256sum."
            )
        path, sha256 = match["path"], match["hash"].lower()
        if match["escaped"]:
            path = re.sub(r"\\([nr\\])", lambda escape: _ESCAPES[escape[1]], path)
        if hashes.setdefault(nfc(path.removeprefix("./")), sha256) != sha256:
            raise InputError(f"{origin}, line {number}: {path!r} has two hashes. Remove one.")
    return hashes


def payload_hashes(hashes: Mapping[str, str], known: Container[str]) -> dict[str, str]:
    """Turn the paths of a bag's manifest into paths below its payload folder.

    RFC 8493 encodes "%" and bagit.py does not, so a path that is `known` stays as it is.
    """
    payload = {}
    for written, sha256 in hashes.items():
        path = written.lstrip(" \t").removeprefix(f"{BAG_PAYLOAD}/")
        if "%" in path and path not in known:
            path = re.sub("%(?:0[AaDd]|25)", lambda code: unquote(code[0]), path)
        payload[path] = sha256
    return payload


def write_checksums(hashes: Mapping[str, str]) -> bytes:
    """Return a list for `sha256sum -c`."""
    lines = []
    for path, sha256 in sorted(hashes.items()):
        escaped = path.translate(_ESCAPING)
        flag = "\\" * (escaped != path)
        # A bare "-" would be standard input.
        lines.append(f"{flag}{sha256}  {'./-' if path == '-' else escaped}\n")
    return "".join(lines).encode()
