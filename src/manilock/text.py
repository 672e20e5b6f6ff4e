"""Small pieces of wording that every message uses: counts, lists and command lines."""

import re
import shlex
from collections.abc import Iterable, Sequence

_BRACES_AS_LETTERS = str.maketrans("{}", "__")

_NUMBER = re.compile("0*([0-9]+)")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def manilock_command(*words: str | None) -> str:
    """Return a manilock command. A word that is None is left out."""
    return shlex.join(["manilock", *(word for word in words if word is not None)])


def quote_command(words: Iterable[str]) -> str:
    """Quote a run's command for a shell. `{data:NAME}` needs no quotes, and gets none."""
    return " ".join(word if _is_plain(word) else shlex.quote(word) for word in words)


def _is_plain(word: str) -> bool:
    without_braces = word.translate(_BRACES_AS_LETTERS)
    return shlex.quote(without_braces) == without_braces


def join_with_and(names: Sequence[str], limit: int = 4) -> str:
    """Return "a, b and c", with a count in place of the names beyond `limit`."""
    return _join(names, limit, " and ")


def join_with_or(names: Sequence[str], limit: int = 4) -> str:
    """Return "a, b or c", with a count in place of the names beyond `limit`."""
    return _join(names, limit, " or ")


def _join(names: Sequence[str], limit: int, conjunction: str) -> str:
    listed = (
        [*names[: limit - 1], f"{len(names) - limit + 1:,} more"] if len(names) > limit else names
    )
    return conjunction.join(filter(None, [", ".join(listed[:-1]), *listed[-1:]]))


def escape_controls(text: str) -> str:
    """Escape control characters, so that a user's text cannot move the cursor or start a line."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def truncated_list(names: Sequence[str], limit: int = 3) -> str:
    """Return the first few names and a count of the rest, for a message."""
    listed = ", ".join(names[:limit])
    return listed if len(names) <= limit else f"{listed} and {len(names) - limit:,} more"


def natural_order(text: str) -> tuple[str, str]:
    """Return a key that sorts "A2" before "A10", and upper and lower case together."""
    return _NUMBER.sub(_with_length, text.casefold()), text


def _with_length(number: re.Match[str]) -> str:
    return f"{len(number[1]):03}{number[1]}"


def pluralize(number: int, noun: str) -> str:
    """Return "1 clip" or "3,755 clips"."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
