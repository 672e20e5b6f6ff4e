"""Keeping private paths and secrets in a table's columns out of the manifest.

The result goes into digests, so it depends on the values alone, and never on the machine.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable

from manilock.model.secrets import QUALIFIED_NAME, REDACTED, is_secret, redact_secrets

_START = r"(?<![^\s\"'=,;:(\[|<>])"
_EDGE = r"[^\\/\s\"',;:|<>]"
# A folder's name may hold spaces, but neither begins nor ends with one.
_FOLDER = rf"(?:{_EDGE}(?:[^\\/\":|<>\n]*{_EDGE})?[\\/]+)"
_HOMES = r"(?:home\w{0,2}|users?|documents and settings)"
_USERS = rf"(?:{_HOMES}|u|scratch|work)"
_ROOT = (
    r"(?:(?:file|s?ftp|ssh|scp|smb|nfs|rsync):/+(?:[^/\s]+/|(?<=/))|[\w.-]+@[\w.-]+:~?/?"
    r"|(?<!:)//|/|[a-z]:[\\/]+|\\\\+)"
)
_PATH = re.compile(
    rf"(?i){_START}(?:"
    # A user's own folder, whose name must go although it comes last.
    rf"(?:{_ROOT}|(?:\.\.[\\/])+){_FOLDER}*?{_USERS}[\\/]+(?![^\\/\"]*{_EDGE}[\\/]+{_EDGE})"
    rf"[^\\/\",;|\n]+[\\/]*"
    # With one folder a name must follow, as /a/ is a phoneme.
    rf"|{_ROOT}{_FOLDER}+(?={_EDGE})(?!\.(?!\w))"
    rf"|~(?:[a-z][\w.-]*)?[\\/]{_FOLDER}*(?={_EDGE})"
    rf"|(?:\.\.[\\/])+{_FOLDER}*?{_USERS}[\\/]+{_FOLDER}+"
    rf"|(?:{_EDGE}+[\\/]+)*?{_HOMES}[\\/]+{_FOLDER}+(?=[^\\/]*\.\w)"
    r")"
)
# A URL's parameter with a long random value, unless it names what the URL stands for.
_SIGNATURE = re.compile(
    r"(?i)([?&#](?!(?:v|\w*id|list|file|\w*name|path|rev|revision)=)\w+=)"
    r"(?=[^&#\s]*\d)[\w%+/=~-]{24,}(?![^&#\s\"'])"
)
_WORTH_A_LOOK = re.compile(r"[\\/=:\s]|[\w-]{20}|eyJ")
_REDACTED = re.compile(rf"{re.escape(REDACTED)}(?: #\d+)?")


def redact_column(name: str, values: Iterable[str | None]) -> dict[str, str]:
    """Return what stands for each value that must not be committed. No two get the same."""
    distinct = {value for value in values if value}
    doubtful = filter(_WORTH_A_LOOK.search, distinct)
    redacted = {value: new for value in doubtful if (new := redact_value(value)) != value}
    # The name alone decides whether to look. A table's `key` names its rows or their labels.
    if name.lower() != "key" and (is_secret(name, "some-value") or QUALIFIED_NAME.search(name)):
        redacted |= {
            v: REDACTED for v in distinct if is_secret(name, v) and not _REDACTED.fullmatch(v)
        }
    # Numbers keep secrets apart. A hash would let a weak password be guessed.
    seen = Counter(distinct.intersection(redacted.values()))
    for value, new in sorted(redacted.items()):
        seen[new] += 1
        if seen[new] > 1:
            redacted[value] = f"{new} #{seen[new]}"
    return redacted


def redact_value(text: str) -> str:
    """Replace secrets by `{secret}`, and the folders of a private path by `{path:HASH}`."""
    text = redact_secrets(text)
    if "://" in text:
        text = _SIGNATURE.sub(rf"\1{REDACTED}", text)
    return _PATH.sub(_hashed_folders, text) if "/" in text or "\\" in text else text


def _hashed_folders(match: re.Match[str]) -> str:
    folders = match[0].rstrip("\\/")
    return f"{{path:{hashlib.sha256(folders.encode()).hexdigest()[:10]}}}" + "/" * (
        folders != match[0]
    )
