"""Images and videos that lie beside a corpus, such as a cover or a plot, and are not part of it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from manilock.model.paths import without_media_extension

# These decide ids and digests, so they are part of the file format.
MAX_STRAYS, MAX_STRAY_SHARE = 20, 0.05


def find_strays(paths: Sequence[str], media: Sequence[str | None]) -> set[int]:
    """Return the images and videos that are not clips, where nothing lists the clips.

    They are those of a medium that is rare beside the commonest, and those with an audio file's
    path but for the extension.
    """
    counts = Counter(filter(None, media))
    if len(counts) < 2:
        return set()
    commonest = max(counts.values())
    limit = min(commonest / 2, max(MAX_STRAYS, commonest * MAX_STRAY_SHARE))
    audio = set(map(without_media_extension, _audio_paths(paths, media)))
    return {
        index
        for index, media_type in enumerate(media)
        if media_type
        and media_type != "audio"
        and (counts[media_type] <= limit or without_media_extension(paths[index]) in audio)
    }


def find_namesakes(
    paths: Sequence[str], media: Sequence[str | None], listed: Iterable[str]
) -> set[int]:
    """Return the images and videos that a protocol's row for an audio file could also match.

    `listed` are the names in the protocols.
    """
    others = [
        index for index, media_type in enumerate(media) if media_type and media_type != "audio"
    ]
    if not others or "audio" not in media:
        return set()
    audio = {
        tail for p in _audio_paths(paths, media) for tail in _tails(without_media_extension(p))
    }
    named = {tail for name in listed for tail in _tails(name)}
    namesakes = set()
    for index in others:
        stem, stem_in_folder = _tails(without_media_extension(paths[index]))
        by_folder = stem_in_folder in named and stem_in_folder not in audio
        if stem in audio and not by_folder and _tails(paths[index])[0] not in named:
            namesakes.add(index)
    return namesakes


def _audio_paths(paths: Sequence[str], media: Sequence[str | None]) -> Iterable[str]:
    return (path for path, media_type in zip(paths, media, strict=True) if media_type == "audio")


def _tails(path: str) -> tuple[str, str]:
    """Return a path's file name, and that name with the folder just above it."""
    parts = path.rsplit("/", 2)
    return parts[-1], "/".join(parts[-2:])
