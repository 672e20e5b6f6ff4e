"""Rows that name another file with a clip's name, such as dev/c0.wav beside test/c0.wav."""

import re
from collections.abc import Sequence
from functools import lru_cache

from manilock.model.splits import SplitUse, is_split_word, split_use
from manilock.tables.match import folder_names, name_stem, tidy_name
from manilock.tables.tails import TailIndex, common_tail


def rows_left_out(names: Sequence[str], paths: Sequence[str], left_out: Sequence[str]) -> set[int]:
    """Return the rows whose folders match a file in `left_out` better than any in `paths`."""
    kept_stems, left_stems = list(map(name_stem, paths)), list(map(name_stem, left_out))
    kept, left = TailIndex(dict(enumerate(kept_stems))), TailIndex(dict(enumerate(left_stems)))
    kept_folders, left_folders = folder_names(paths), folder_names(left_out)
    only_kept, only_left = kept_folders - left_folders, left_folders - kept_folders

    def similarity(stem: str, path: str) -> tuple[int, bool]:
        return common_tail(stem, path), f"/{stem}".endswith(f"/{path}")

    def is_left_out(stem: str) -> bool:
        if not (others := left.closest(stem)):
            return False
        theirs = similarity(stem, left_stems[others[0]])
        if not (own := kept.closest(stem)):
            return theirs > (1, False)
        if theirs != (ours := similarity(stem, kept_stems[own[0]])):
            return theirs > ours
        folders = stem.split("/")[:-1]
        return only_kept.isdisjoint(folders) and not only_left.isdisjoint(folders)

    return {
        row
        for row, name in enumerate(names)
        if "/" in name and is_left_out(name_stem(tidy_name(name)))
    }


@lru_cache(maxsize=4096)
def in_other_split(folder: str, actual: str) -> bool:
    """Tell whether the last folders in which two paths differ are named for different splits."""
    for ours, theirs in zip(reversed(folder.split("/")), reversed(actual.split("/")), strict=False):
        if ours != theirs:
            (splits, rest), (other_splits, other_rest) = _split_words(ours), _split_words(theirs)
            return bool(splits and other_splits) and splits != other_splits and rest == other_rest
    return False


def _split_words(folder: str) -> tuple[set[SplitUse], list[str]]:
    """Return the splits that a folder's name mentions, and its other words."""
    words = re.findall("[a-z]+", folder.lower())
    splits = {split_use(word) for word in words if is_split_word(word)}
    return splits, [word for word in words if not is_split_word(word)]
