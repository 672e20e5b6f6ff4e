"""Find the clips that a page draws, and read their audio."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pyarrow.compute as pc

from manilock.commands.shared.rendition import OpenRendition
from manilock.errors import ManilockError, UsageError
from manilock.model.paths import nfc
from manilock.reports.clip_lines import with_pin_name
from manilock.reports.examples import pick_examples
from manilock.reports.outline import sanitize_value
from manilock.results.diff import ClipDiff
from manilock.text import escape_controls, truncated_list

# The audio libraries are loaded only if a page is written.
if TYPE_CHECKING:
    from manilock.audio.excerpt import Excerpt
    from manilock.reports.page.spectrograms import Example

_MAX_EXAMPLES = 16
# Without a limit, a corpus of damaged files would be read to its end.
_MAX_FAILURES = 64

#: The two sides of each comparison, by the `pin` field of its clips.
Sides = dict[str | None, tuple[OpenRendition, OpenRendition]]
#: A key of `Sides`, and an id on either of its sides.
ClipKey = tuple[str | None, str]


def find_clips(names: Sequence[str], sides: Sides) -> list[ClipKey]:
    """Return the clips that `--example` names, by id or else by file, and refuse any other name."""
    if not names:
        return []
    files = [
        (pin, clip, path)
        for pin, pair in sides.items()
        for side in pair
        for clip, path in zip(
            *(side.manifest.clips[column].to_pylist() for column in ("id", "path")), strict=True
        )
    ]
    by_id: dict[str, list[ClipKey]] = {}
    for pin, clip in dict.fromkeys((pin, clip) for pin, clip, _ in files):
        for name in {clip, with_pin_name(pin, clip)}:
            by_id.setdefault(name, []).append((pin, clip))
    return [key for name in names for key in by_id.get(name) or _by_spelling(name, files)]


def _by_spelling(name: str, files: Sequence[tuple[str | None, str, str]]) -> list[ClipKey]:
    """Match an id as a page shows it, in either Unicode form, or else the end of a file's path."""
    wanted = nfc(name)
    keys = [
        (pin, clip)
        for pin, clip, _ in files
        if (shown := nfc(sanitize_value(clip))) == wanted or with_pin_name(pin, shown) == wanted
    ] or [(pin, clip) for pin, clip, path in files if f"/{path}".endswith(f"/{wanted}")]
    if len(ids := sorted({clip for _, clip in keys})) == 1:
        return list(dict.fromkeys(keys))
    if ids:
        raise UsageError(
            f"--example {name!r} fits several clips. Give one id: {_quoted_list(ids)}."
        )
    similar = sorted({clip for _, clip, _ in files if wanted.casefold() in clip.casefold()})
    advice = (
        f"Ids that contain it: {_quoted_list(similar)}."
        if similar
        else "Give an id as the page's table or --json shows it."
    )
    raise UsageError(f"--example names {name!r}, but neither side has such a clip. {advice}")


def _quoted_list(ids: Sequence[str]) -> str:
    return truncated_list(list(map(repr, ids)))


def load_examples(
    clips: Sequence[ClipDiff],
    sides: Sides,
    requested: Sequence[ClipKey],
    scores: Mapping[str, tuple[float, float]],
) -> tuple[list["Example"], list[str]]:
    """Return the requested examples and then the chosen ones, and a warning for each unmet request.

    `scores` has each clip's score on A and on B, by its id in B.
    """
    from manilock.reports.page.spectrograms import Example

    loaded: dict[int, Example] = {}
    failures: list[Example] = []

    def load(clip: ClipDiff) -> bool:
        a, b = map(_read_excerpt, sides[clip.pin], (clip.a, clip.b))
        example = Example(clip, a, b, scores.get(clip.b or ""))
        if isinstance(a, str) and isinstance(b, str):
            failures.append(example)
            return False
        loaded[id(clip)] = example
        return True

    named = list(filter(load, _requested_clips(clips, requested)))
    warnings = [
        f"The example {escape_controls(clip.b or clip.a or '')} is not in the page. "
        f"A: {reason_a} B: {reason_b}"
        for clip, reason_a, reason_b, _ in failures
    ]
    candidates = [
        clip
        for clip in clips
        if id(clip) not in loaded
        and (clip.a in sides[clip.pin][0].audio() or clip.b in sides[clip.pin][1].audio())
    ]
    chosen = pick_examples(
        candidates,
        max(0, _MAX_EXAMPLES - len(named)),
        moved={clip: abs(b - a) for clip, (a, b) in scores.items() if round(a, 6) != round(b, 6)},
        usable=lambda clip: len(failures) < _MAX_FAILURES and load(clip),
    )
    return [loaded[id(clip)] for clip in (*named, *chosen)], warnings


def _requested_clips(clips: Sequence[ClipDiff], requested: Sequence[ClipKey]) -> list[ClipDiff]:
    """Return each requested clip once, with an entry of its own if it does not differ."""
    found: dict[ClipKey, list[ClipDiff]] = {key: [] for key in requested}
    for clip in clips if requested else ():
        for name in {clip.a, clip.b}:
            if name is not None and (clip.pin, name) in found:
                found[clip.pin, name].append(clip)
    entries = (
        clip
        for (pin, name), differing in found.items()
        for clip in differing or [ClipDiff(a=name, b=name, pin=pin)]
    )
    return list({id(clip): clip for clip in entries}.values())


def _read_excerpt(side: OpenRendition, clip: str | None) -> "Excerpt | str":
    """Return the start of a clip if its file is unchanged, or else the reason why it cannot."""
    from manilock.audio.excerpt import DecodeError, read_excerpt
    from manilock.scan.clip_audio import PinnedFile, decode_if_unchanged

    if clip is None:
        return "Not on this side."
    if ref := side.audio().get(clip):
        clips = side.manifest.clips_by_content
        row = pc.index(clips["id"], clip).as_py()
        content, encoding = clips["sha256"][row].as_py(), clips["encoding"][row].as_py()
        try:
            if excerpt := decode_if_unchanged(PinnedFile(ref, content), read_excerpt):
                # A segment is handed over as a WAV file.
                return excerpt._replace(encoding=encoding or excerpt.encoding)
        except DecodeError as error:
            return f"Cannot be drawn: {error}."
        except ManilockError:
            pass
    return "The audio of this side is not available."
