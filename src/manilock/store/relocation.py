"""Paths that keep their meaning when a project is copied, cloned or moved."""

import os
from pathlib import Path


def relative_to(path: str, root: str | Path) -> str | None:
    """Return an absolute path relative to `root`, with forward slashes, if it lies inside.

    A link in `root` counts as inside wherever it leads, and so does a link that leads into `root`.
    """
    real_root = os.path.realpath(root)
    for spelling in (Path(os.path.abspath(path)), Path(os.path.realpath(path))):
        for folder in (*reversed(spelling.parents), spelling):
            if os.path.realpath(folder) == real_root:
                return spelling.relative_to(folder).as_posix()
    return None
