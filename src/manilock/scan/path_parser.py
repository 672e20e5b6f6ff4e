"""Reading a clip's id and fields from its path, by a recipe's patterns."""

from collections.abc import Iterable, Sequence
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
                raise _timeout_error("regex", "one file's name") from None
            if match:
                groups = match.groupdict("")
                for field, text in templates.items():
                    groups[field] = Template(text).substitute(groups) if "$" in text else text
                for field, value in groups.items():
                    if value:
                        values.setdefault(field, value)
        return values


def first_mismatch(pattern: str, lines: Iterable[str]) -> str | None:
    """Return the first line in which a recipe's regular expression is not found."""
    search = _compile(pattern).search
    try:
        return next((line for line in lines if not search(line, timeout=_TIMEOUT_SECONDS)), None)
    except TimeoutError:
        raise _timeout_error("row", "one row of a protocol") from None


def _timeout_error(key: str, text: str) -> InputError:
    return InputError(
        f"A `{key}` of the pin's recipe took over {_TIMEOUT_SECONDS} s on {text}. Write it without "
        "repeats that overlap, such as (a|aa)+, and pin again."
    )


def _compile(pattern: str) -> "regex.Pattern[str]":
    import regex  # Most pins have no patterns, and need not wait for this import.

    return regex.compile(pattern)
