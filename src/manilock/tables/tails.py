"""Find the paths that share the longest tail with a name, in time linear in its length.

A tail is the last parts of a path, such as b/c.wav of a/b/c.wav.
"""

from collections.abc import Mapping


class TailIndex:
    """Paths by their last part, and by longer tails only where several share the shorter one."""

    def __init__(self, paths: Mapping[int, str]) -> None:
        self._tails: dict[str, tuple[int, ...]] = {}
        # The doubled slash is one more part, so a whole path beats a longer one that ends in it.
        rooted = {index: "//" + path for index, path in paths.items()}
        pending = {"": tuple(rooted)}
        while pending:
            shorter, members = pending.popitem()
            groups: dict[str, list[int]] = {}
            for index in members:
                path = rooted[index]
                if (cut := path.rfind("/", 0, len(path) - len(shorter))) >= 0:
                    tail = path[cut:]
                    if tail in groups:
                        groups[tail].append(index)
                    elif (first := self._tails.setdefault(tail, (index,))[0]) != index:
                        groups[tail] = [first, index]
            for tail, group in groups.items():
                pending[tail] = self._tails[tail] = tuple(group)

    def closest(self, name: str) -> tuple[int, ...]:
        """Return the paths with the longest tail in common with `name`; none if none has any."""
        name = "//" + name
        best: tuple[int, ...] = ()
        cut = len(name)
        while cut and (indices := self._tails.get(name[(cut := name.rfind("/", 0, cut)) :])):
            best = indices
            if len(indices) == 1:
                break
        return best


def common_tail(first: str, second: str) -> int:
    """Return how many last parts two paths have in common."""
    pairs = list(zip(reversed(first.split("/")), reversed(second.split("/")), strict=False))
    return next((depth for depth, (a, b) in enumerate(pairs) if a != b), len(pairs))
