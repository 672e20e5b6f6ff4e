"""Getting the content of some of a checkout's files from Git LFS."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from manilock.sources.git import Settings, git, require_lfs

_PATTERNS_PER_COMMAND = 500


def pull_files(root: str, is_wanted: Mapping[str, bool], settings: Settings) -> None:
    """Download the wanted files. `is_wanted` has every pointer below `root`, by its path there."""

    @cache
    def repository(folder: Path) -> Path:
        is_top = os.path.lexists(folder / ".git") or folder == folder.parent
        return folder if is_top else repository(folder.parent)

    real = Path(root).resolve()
    unwanted = (real / path for path, wanted in is_wanted.items() if not wanted)
    mixed = {*real.parents, *(folder for file in unwanted for folder in file.parents)}
    # Each command reads the whole tree, so a folder that is wanted in full gets one pattern.
    places: defaultdict[Path, set[Path]] = defaultdict(set)
    for place in (real / path for path, wanted in is_wanted.items() if wanted):
        top = repository(place.parent)
        while place != top and place.parent not in mixed:
            place = place.parent
        places[top].add(place)
    for top, chosen in places.items():
        require_lfs(str(min(chosen)))
        patterns = sorted(_pattern(place.relative_to(top)) for place in chosen)
        for start in range(0, len(patterns), _PATTERNS_PER_COMMAND):
            include = ",".join(patterns[start : start + _PATTERNS_PER_COMMAND])
            git(str(top), "lfs", "pull", f"--include={include}", "--exclude=", settings=settings)


def _pattern(path: Path) -> str:
    # Git LFS has no way to escape a comma, so each special character is matched by a wildcard.
    return "/" + re.sub(r"[][,*\\]|\s$", "?", path.as_posix()) if path.parts else "*"
