"""Small files that stand in for content which Git LFS or git-annex has not fetched."""

import re

from manilock.containers.base import ReadError

ANNEX_ADVICE = "a git-annex file whose content has not been fetched; run `datalad get .` there"
POINTER_STARTS = (b"version https://", b"/annex/objects/", b"../", b".git/annex/objects/")
MAX_POINTER_SIZE = 32_768

_LFS = re.compile(rb"version https://(git-lfs|hawser)\.github\.com/spec/v1\r?\n")
_ANNEX = re.compile(rb"(/|(\.\./)*\.git/)annex/objects/[^\r\n]+--[^\r\n]*(\r?\n.*/annex/.*)*\s*")


def pointer_error(data: bytes) -> ReadError | None:
    """Return the error to report if these bytes are a pointer file, and otherwise None."""
    if len(data) < 1024 and _LFS.match(data):
        advice = "a Git LFS pointer, not the content; run `git lfs pull` there"
        return ReadError("pointer", advice, _first_group(rb"oid sha256:([0-9a-f]{64})", data))
    if len(data) <= MAX_POINTER_SIZE and _ANNEX.fullmatch(data):
        return ReadError(
            "pointer", ANNEX_ADVICE, _first_group(rb"SHA256E?-[^/]*--([0-9a-f]{64})", data)
        )
    return None


def _first_group(pattern: bytes, data: bytes) -> str | None:
    match = re.search(pattern, data)
    return match[1].decode() if match else None
