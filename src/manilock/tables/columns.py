"""The `--columns` option, which names the columns of a protocol or a score file."""

from collections.abc import Iterable
from typing import NamedTuple

from manilock.errors import UsageError


class ColumnNames(NamedTuple):
    """The names for each kind of table. They are empty where the option gave none."""

    protocol: tuple[str, ...] = ()
    scores: tuple[str, ...] = ()


def parse_columns(given: Iterable[str]) -> ColumnNames:
    """Parse each value of `--columns`. One that has `score` describes the score files."""
    found: dict[str, tuple[str, ...]] = {}
    for text in given:
        names = tuple(name.strip() for name in text.split(","))
        kept = [name for name in names if name != "-"]
        if "name" not in kept or not all(kept) or len(set(kept)) < len(kept):
            raise UsageError(
                f"--columns {text} must have 'name' once, and a different word or '-' for each "
                "other column, as in name,-,label or name,-,score."
            )
        if found.setdefault("scores" if "score" in kept else "protocol", names) != names:
            raise UsageError("Give --columns once for the protocol, and once for the scores.")
    return ColumnNames(**found)
