"""Phrases about clips that every view of a diff shares."""

import re

from manilock.results.diff import ClipDiff, Diff

#: Each kind of change and its meaning, the most serious first.
KINDS = {
    "replaced": "Another recording. A resynthesis of the same sentence counts as one.",
    "misplaced": "This id now holds the recording that another id had.",
    "altered": "The same recording, processed.",
    "unknown": "The bytes differ, and the available evidence says no more.",
    "removed": "Only in A.",
    "added": "Only in B.",
    "fields": "A protocol field, such as the label, has changed.",
    "renamed": "The same clip under another id.",
    "repacked": "The same samples in another container, or with other tags.",
    "unchanged": "No difference was found.",
}


def describe_compared(diff: Diff) -> str:
    """Return a phrase such as "Compared ids, bytes and labels"."""
    *first, last = [re.sub(r"^label(?=$| \()", "labels", name) for name in diff.compared] or [
        "nothing"
    ]
    return f"Compared {', '.join(first)}{' and ' * bool(first)}{last}"


def clip_row(clip: ClipDiff) -> tuple[str, str, str]:
    """Return the kind of change, the clip's name, and the details."""
    name = f"{clip.a} -> {clip.b}" if clip.a and clip.b and clip.a != clip.b else clip.a or clip.b
    details = [f"holds {clip.holds}" if clip.holds else "", clip.detail]
    for field, (old, new) in (clip.values or {}).items():
        details.append(f"{field} {(old or 'none')[:40]} to {(new or 'none')[:40]}")
    return change_kind(clip), with_pin_name(clip.pin, name or ""), "; ".join(filter(None, details))


def change_kind(clip: ClipDiff) -> str:
    """Return the one kind that a clip is listed under. A change of audio takes precedence."""
    if not clip.a or not clip.b:
        return "removed" if clip.a else "added"
    if clip.audio not in (None, "identical"):
        return str(clip.audio)
    return "renamed" if clip.a != clip.b else "fields" if clip.fields else "unchanged"


def with_pin_name(pin: str | None, name: str) -> str:
    """Prefix a name with its pin, which is set only in a diff of several pins."""
    return f"{pin}: {name}" if pin else name
