"""Hide private paths and secrets in a table's columns, before they enter a manifest.

The result enters digests, so it is fixed, and depends on the values alone, never on the machine. A
folder is replaced by its hash, because values that differ must still differ afterwards. Records and
reports have neither need, and are redacted by project/redact.py and project/local_paths.py.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable

from manilock.model.path_patterns import COLUMN_FOLDERS
from manilock.model.secrets import (
    QUALIFIED_NAME,
    REDACTED,
    is_secret,
    redact_secrets,
    redact_url_signatures,
)

_FOLDERS = re.compile(COLUMN_FOLDERS)
_MAY_BE_PRIVATE = re.compile(r"[\\/=:\s]|[\w-]{20}|eyJ")
_REDACTED = re.compile(rf"{re.escape(REDACTED)}(?: #\d+)?")


def redact_column(name: str, values: Iterable[str | None]) -> dict[str, str]:
    """Return the replacement for each value that must not be committed. No two get the same."""
    distinct = {value for value in values if value}
    candidates = filter(_MAY_BE_PRIVATE.search, distinct)
    redacted = {
        value: replacement for value in candidates if (replacement := redact_value(value)) != value
    }
    # The name alone decides whether to look. A table's `key` names its rows or their labels.
    if name.lower() != "key" and (is_secret(name, "some-value") or QUALIFIED_NAME.search(name)):
        redacted |= {
            cell: REDACTED
            for cell in distinct
            if is_secret(name, cell) and not _REDACTED.fullmatch(cell)
        }
    # Numbers keep secrets apart. A hash would let a weak password be guessed.
    seen = Counter(distinct.intersection(redacted.values()))
    for value, replacement in sorted(redacted.items()):
        seen[replacement] += 1
        if seen[replacement] > 1:
            redacted[value] = f"{replacement} #{seen[replacement]}"
    return redacted


def redact_value(text: str) -> str:
    """Replace secrets by `{secret}`, and the folders of a private path by `{path:HASH}`."""
    text = redact_url_signatures(redact_secrets(text))
    return _FOLDERS.sub(_hash_folders, text) if "/" in text or "\\" in text else text


def _hash_folders(match: re.Match[str]) -> str:
    folders = match[0].rstrip("\\/")
    slash = "" if folders == match[0] else "/"
    return f"{{path:{hashlib.sha256(folders.encode()).hexdigest()[:10]}}}{slash}"
