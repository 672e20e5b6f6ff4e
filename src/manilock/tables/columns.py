"""The `--columns` option, which names the columns of a protocol or a score file."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from manilock.errors import UsageError


class ColumnNames(NamedTuple):
    """The names for each kind of table. They are empty where the option gave none."""

    protocol: tuple[str, ...] = ()
    scores: tuple[str, ...] = ()


def are_valid_names(names: Sequence[str]) -> bool:
    """Tell whether column names include `name`, and none but "-" is empty or repeated."""
    used = [name for name in names if name != "-"]
    return "name" in used and all(used) and len(set(used)) == len(used)


def parse_columns(texts: Iterable[str]) -> ColumnNames:
    """Parse each value of `--columns`. One that has `score` describes the score files."""
    by_table: dict[str, tuple[str, ...]] = {}
    for text in texts:
        names = tuple(name.strip() for name in text.split(","))
        if not are_valid_names(names):
            raise UsageError(
                f"--columns {text} must have 'name' once, and a different word or '-' for each "
                "other column, as in name,-,label or name,-,score."
            )
        if by_table.setdefault("scores" if "score" in names else "protocol", names) != names:
            raise UsageError("Give --columns once for the protocol, and once for the scores.")
    return ColumnNames(**by_table)
