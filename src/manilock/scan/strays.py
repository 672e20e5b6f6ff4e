"""Images and videos that lie beside a corpus, such as a cover or a plot, and are no part of it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from manilock.model.paths import without_media_extension

# These decide ids and digests, so they are part of the file format.
MAX_STRAYS, MAX_STRAY_SHARE = 20, 0.05


def find_strays(paths: Sequence[str], media: Sequence[str | None]) -> set[int]:
    """Return the images and videos that are no clips, where nothing lists the clips.

    They are those of a medium that is rare beside the commonest, and those with an audio file's
    path but for the extension.
    """
    counts = Counter(filter(None, media))
    if len(counts) < 2:
        return set()
    most = max(counts.values())
    limit = min(most / 2, max(MAX_STRAYS, most * MAX_STRAY_SHARE))
    audio = set(map(without_media_extension, _audio(paths, media)))
    return {
        index
        for index, kind in enumerate(media)
        if kind
        and kind != "audio"
        and (counts[kind] <= limit or without_media_extension(paths[index]) in audio)
    }


def find_namesakes(
    paths: Sequence[str], media: Sequence[str | None], listed: Iterable[str]
) -> set[int]:
    """Return the images and videos that a row could be taken to name in an audio file's place."""
    others = [index for index, kind in enumerate(media) if kind and kind != "audio"]
    if not others or "audio" not in media:
        return set()
    audio = {tail for p in _audio(paths, media) for tail in _tails(without_media_extension(p))}
    named = {tail for name in listed for tail in _tails(name)}
    found = set()
    for index in others:
        stem, stem_in_folder = _tails(without_media_extension(paths[index]))
        by_folder = stem_in_folder in named and stem_in_folder not in audio
        if stem in audio and not by_folder and _tails(paths[index])[0] not in named:
            found.add(index)
    return found


def _audio(paths: Sequence[str], media: Sequence[str | None]) -> Iterable[str]:
    return (path for path, kind in zip(paths, media, strict=True) if kind == "audio")


def _tails(path: str) -> tuple[str, str]:
    """Return the name alone, and with its folder."""
    parts = path.rsplit("/", 2)
    return parts[-1], "/".join(parts[-2:])
