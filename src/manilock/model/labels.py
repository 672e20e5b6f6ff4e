"""The classes of a clip, and their known spellings."""

import re
from collections.abc import Collection
from functools import lru_cache

from manilock.errors import UsageError
from manilock.text import truncated_list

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
    """Tell whether a value means "no attack", as bona fide rows have in a column of attacks."""
    blanks = ("", "-", "a00", "none", "human")
    return value.lower() in blanks or known_class(value) == BONAFIDE


def attack_classes(attacks: Collection[str], bonafide: str) -> dict[str, str]:
    """Return the class of each attack if `--bonafide` names one, for clips that have no labels."""
    if bonafide not in attacks:
        return {}
    return {attack: BONAFIDE if attack == bonafide else SPOOF for attack in attacks}


def bonafide_classes(labels: Collection[str], bonafide: str, source: str) -> dict[str, str]:
    """Return the class of each label, given the one that `--bonafide` names.

    Labels that are classes already stay as they are, since only one side of a diff may need this.
    """
    chosen, written = normalise_label(bonafide), set(map(normalise_label, labels))
    if labels and all(map(known_class, labels)) and (chosen == BONAFIDE or chosen not in written):
        return {label: normalise_label(label) for label in labels}
    # A list of one class has only one of the two numbers.
    if not ((chosen in written and len(written) <= 2) or written | {chosen} == {"0", "1"}):
        raise UsageError(
            f"--bonafide {bonafide} needs two labels, with {bonafide} among them, but those of "
            f"{source} are: {truncated_list(sorted(labels), 8) or 'none'}."
        )
    return {label: BONAFIDE if normalise_label(label) == chosen else SPOOF for label in labels}
