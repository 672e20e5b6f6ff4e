"""Keeping private paths and secrets in a table's columns out of the manifest.

The result goes into digests, so it depends on the values alone, and never on the machine.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable

from manilock.model.secrets import HIDDEN, SECRET_NAME, redact_secrets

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
_URL = re.compile(r"(?i)(\b[a-z][a-z\d+]{1,15}://[^\s\"<>]+)")
_LOGIN = re.compile(r"://[^/]+@")
_PARAMETER = re.compile(r"([?&#;])([^=?&#;]+)=([^&#;]+)")
_SECRET_PARAMETER = re.compile(
    r"(?i)(?:key|key-?(?:pair-)?id|sig|signature|hmac|hash|jwt|auth\w*|code|policy|ticket"
    r"|session\w*|sid|pass|pwd?|user(?:name)?)$|^x-(?:amz|goog)-"
)
_RANDOM = re.compile(r"(?=.*\d)[\w%+/=.~-]{24,}")
_PUBLIC_PARAMETER = re.compile(r"(?i)(?:^v|id|list|file|name|path|rev|revision)$")
# A transcript may well speak of a secret or a bearer, but it holds none of these.
_NOT_PROSE = re.compile(r"[={]|(?<!\S)--?[a-z]|[A-Za-z][\d_]|[\w-]{20}|^[\w-]+: *\S+$|Authoriz")
_WORTH_A_LOOK = re.compile(r"[\\/=:\s]|[\w-]{20}")
_FILTER = re.compile(r"(?i)(?:low|high|band|first|second)_pass$")
_REDACTED = re.compile(rf"{re.escape(HIDDEN)}(?: #\d+)?")


def redact_column(name: str, values: Iterable[str | None]) -> dict[str, str]:
    """Return what stands for each value that must not be committed. No two get the same."""
    distinct = {value for value in values if value}
    if SECRET_NAME.search(re.sub(r"[\s-]", "_", name)) and not _FILTER.search(name):
        redacted = {value: HIDDEN for value in distinct if not _REDACTED.fullmatch(value)}
    else:
        doubtful = filter(_WORTH_A_LOOK.search, distinct)
        redacted = {value: new for value in doubtful if (new := redact_value(value)) != value}
    # Numbers keep secrets apart. A hash would let a weak password be guessed.
    seen = Counter(distinct.intersection(redacted.values()))
    for value, new in sorted(redacted.items()):
        seen[new] += 1
        if seen[new] > 1:
            redacted[value] = f"{new} #{seen[new]}"
    return redacted


def redact_value(text: str) -> str:
    """Replace secrets by `{secret}`, and the folders of a private path by `{path:HASH}`."""
    parts = _URL.split(text)
    parts[1::2] = map(_redact_url, parts[1::2])
    if any(map(_NOT_PROSE.search, parts[::2])):
        parts[::2] = (part if HIDDEN in part else redact_secrets(part) for part in parts[::2])
    text = "".join(parts)
    return _PATH.sub(_hashed_folders, text) if "/" in text or "\\" in text else text


def _redact_url(url: str) -> str:
    url = _PARAMETER.sub(_redact_parameter, _LOGIN.sub(f"://{HIDDEN}@", url))
    return "".join(map(redact_secrets, re.split(r"([/?&#=])", url)))  # Tokens, by their shape.


def _redact_parameter(match: re.Match[str]) -> str:
    sign, name, value = match.groups()
    secret = SECRET_NAME.search(name) or _SECRET_PARAMETER.search(name)
    if secret or (_RANDOM.fullmatch(value) and not _PUBLIC_PARAMETER.search(name)):
        return f"{sign}{name}={HIDDEN}"
    return match[0]


def _hashed_folders(match: re.Match[str]) -> str:
    folders = match[0].rstrip("\\/")
    return f"{{path:{hashlib.sha256(folders.encode()).hexdigest()[:10]}}}" + "/" * (
        folders != match[0]
    )
