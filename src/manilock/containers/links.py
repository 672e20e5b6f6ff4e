"""Following the links in an archive, as they would be followed in its unpacked folder."""

import posixpath
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any

from manilock.containers.base import ReadError, UnsupportedError
from manilock.containers.folder import MAX_VISITS

#: The key of a member that has no content. It is an error only if the pin includes it.
NO_FILE = (-1, 0, 0, 0, 0)
NO_FILE_ERROR = ReadError("missing", "it is neither a file nor a link to one in its archive")
_MAX_HOPS = 40


class Links:
    """An archive's links. Names are normalised, and a target is relative to its link's folder."""

    def __init__(
        self, files: Mapping[str, Any], targets: Mapping[str, str], folders: Collection[str]
    ) -> None:
        self._files, self._targets, self._folders = files, targets, folders
        self._visits = Counter[str]()

    def members(self) -> Iterator[tuple[str, Any]]:
        """Yield the name and key of each file that is reached through a link."""
        for name in self._targets:
            yield from self._follow(name, name, ())

    def _follow(self, name: str, link: str, above: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
        """Yield what `link` leads to, as `name`. `above` are the links that led to it."""
        target, above = self._real_path(link), (*above, link)
        if target is None or target in self._files:
            yield name, self._files.get(target or "", NO_FILE)
            return
        prefix = target and target + "/"
        if any(other.startswith(prefix) for other in above):
            return  # It leads in a circle.
        self._visits[target] += 1
        if self._visits[target] > MAX_VISITS or len(above) > _MAX_HOPS:
            raise UnsupportedError(f"its links lead to {target} by too many paths")
        start, end = (bisect_left(self._names, target + mark) for mark in "/0")
        if start == end and target not in self._folders:
            yield name, NO_FILE
        for inner in self._names[start:end]:
            if inner in self._targets:
                yield from self._follow(name + inner[len(target) :], inner, above)
            else:
                yield name + inner[len(target) :], self._files[inner]

    @cached_property
    def _names(self) -> list[str]:
        return sorted({*self._files, *self._targets})

    def _real_path(self, path: str) -> str | None:
        """Return a path with no links in it, or None if it loops or leaves the archive."""
        real, rest, hops = "", path.split("/")[::-1], 0
        while rest:
            part = rest.pop()
            if part == "..":
                if not real:
                    return None
                real = posixpath.dirname(real)
            elif part not in ("", "."):
                target = self._targets.get(step := posixpath.join(real, part))
                if target is None:
                    real = step
                elif target.startswith("/") or (hops := hops + 1) > _MAX_HOPS:
                    return None
                else:
                    rest += target.split("/")[::-1]
        return real
