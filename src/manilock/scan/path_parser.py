"""Reading a clip's id and fields from its path, by a recipe's patterns."""

from collections.abc import Sequence
from string import Template
from typing import TYPE_CHECKING

from manilock.errors import InputError
from manilock.model.paths import without_media_extension
from manilock.model.rules import Pattern

if TYPE_CHECKING:
    import regex

#: A lock from someone else may hold a pattern that backtracks without end.
_TIMEOUT_SECONDS = 1


class PathParser:
    """Applies a recipe's patterns. The first pattern to give a value wins."""

    def __init__(self, patterns: Sequence[Pattern]) -> None:
        self._patterns = [(_compile(p.regex).search, p.set) for p in patterns]

    def __call__(self, name: str) -> dict[str, str]:
        """Return the id, fields and other groups that the patterns give a path or row's name."""
        values: dict[str, str] = {}
        stem = without_media_extension(name)
        for search, templates in self._patterns:
            try:
                match = search(stem, timeout=_TIMEOUT_SECONDS)
            except TimeoutError:
                raise InputError(
                    f"A `regex` of the pin's recipe took over {_TIMEOUT_SECONDS} s on one file's "
                    "name. Write it without repeats that overlap, such as (a|aa)+, and pin again."
                ) from None
            if match:
                groups = match.groupdict("")
                for field, text in templates.items():
                    groups[field] = Template(text).substitute(groups) if "$" in text else text
                for field, value in groups.items():
                    if value:
                        values.setdefault(field, value)
        return values


def _compile(pattern: str) -> "regex.Pattern[str]":
    import regex  # Most pins have no patterns, and need not wait for this import.

    return regex.compile(pattern)
