"""The classes of a clip, and their known spellings."""

import re
from functools import lru_cache

BONAFIDE, SPOOF, PARTIAL = "bonafide", "spoof", "partial"

_SPELLINGS = {
    **dict.fromkeys(["bonafide", "genuine", "real"], BONAFIDE),
    **dict.fromkeys(["spoof", "spoofed", "fake", "deepfake"], SPOOF),
    **dict.fromkeys(["partial", "partialspoof", "partiallyspoofed", "partiallyfake"], PARTIAL),
}


@lru_cache(maxsize=1024)
def known_class(label: str) -> str | None:
    """Return the class that `label` spells, in any letter case, or None."""
    return _SPELLINGS.get(re.sub(r"[-_\s]", "", label.lower()))


def normalise_label(label: str) -> str:
    """Return the class that `label` spells. Other labels stay as written."""
    return known_class(label) or label


def is_placeholder(value: str) -> bool:
    """Tell whether this is what a bona fide row holds in a column that describes attacks."""
    blanks = ("", "-", "a00", "none", "human")
    return value.lower() in blanks or known_class(value) == BONAFIDE
