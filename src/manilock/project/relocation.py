"""Paths that keep their meaning when a project is copied, cloned or moved."""

import os
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from manilock.model.location import Location
from manilock.model.paths import is_ignored


def relative_to(path: str, root: str | Path) -> str | None:
    """Return an absolute path relative to `root`, with forward slashes, if it lies inside.

    A link in `root` counts as inside wherever it leads, and so does a link that leads into `root`.
    """
    if (absolute := os.path.abspath(path)).startswith(top := os.path.join(root, "")):
        return absolute[len(top) :].replace(os.sep, "/") or "."
    real_root = os.path.realpath(root)
    for form in (Path(os.path.abspath(path)), Path(os.path.realpath(path))):
        for folder in (*reversed(form.parents), form):
            if os.path.realpath(folder) == real_root:
                return form.relative_to(folder).as_posix()
    return None


def relocated(location: Location, old_root: str, new_root: str) -> Location:
    """Return what a location in the project at `old_root` means in its copy at `new_root`."""
    if old_root == new_root:
        return location
    protocols = {
        name: _relocate_path(p, old_root, new_root) for name, p in location.protocols.items()
    }
    return replace(
        location, root=_relocate_path(location.root, old_root, new_root), protocols=protocols
    )


def _relocate_path(path: str, old_root: str, new_root: str) -> str:
    if inside := relative_to(path, old_root):
        return os.path.normpath(os.path.join(new_root, inside))
    try:
        nearby = os.path.normpath(os.path.join(new_root, os.path.relpath(path, old_root)))
    except ValueError:  # It is on another drive.
        return path
    if not os.path.exists(nearby):
        return path
    # A folder above the project always exists, so it must also look like the data.
    if (below := relative_to(new_root, nearby)) and os.path.isdir(path):
        return nearby if _share_an_entry(path, nearby, other_than=below.partition("/")[0]) else path
    return nearby


def _share_an_entry(first: str, second: str, other_than: str) -> bool:
    names = folder_entries(first) & folder_entries(second)
    return any(name != other_than and not is_ignored(name) for name in names)


def folder_entries(folder: str | Path) -> set[str]:
    """Return the names in a folder, or none if it cannot be listed."""
    try:
        return set(os.listdir(folder))
    except OSError:
        return set()


def former_root(location: Location, root: str, has_link: Callable[[Path], bool]) -> str:
    """Work out which project wrote a link of format 1, which does not record its project.

    `has_link` tells whether a folder is a project with this very link, as a copy's original is.
    """
    paths, current = [Path(p) for p in (location.root, *location.protocols.values())], Path(root)
    for path in paths:
        if original := next(filter(has_link, (path, *path.parents)), None):
            return os.path.realpath(original)
    # A project that was moved has left nothing behind, and what was in it is now here.
    for path in paths:
        for folder in reversed(path.parents):
            if not os.path.lexists(folder) and os.path.exists(current / path.relative_to(folder)):
                return str(folder)
    # The project may have been copied with the folder that holds both it and the data.
    for folder in (paths[0], *paths[0].parents):
        if current.is_relative_to(os.path.realpath(folder)):
            break
        beside = (folder / current.relative_to(parent) for parent in current.parents)
        if original := next(filter(has_link, beside), None):
            return os.path.realpath(original)
    return root
