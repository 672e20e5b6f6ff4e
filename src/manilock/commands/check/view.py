"""The terminal view of a check of the project's own files."""

from collections.abc import Iterator

from manilock.commands.run.view import MAX_LISTED
from manilock.commands.shared.terminal import (
    heading,
    more_line,
)
from manilock.results.records import CheckResult
from manilock.text import pluralize


def format_check(result: CheckResult) -> Iterator[str]:
    """Yield the lines that `check` prints."""
    counts = {"pin": result.pins, "manifest table": result.tables}
    counts |= {"run": result.runs, "claim": result.claims}
    extent = ", ".join(pluralize(number, noun) for noun, number in counts.items() if number)
    if result.ok:
        yield heading("Consistent:", f"{extent}. No data was read; `verify` does that.", "green")
    yield from (heading("FAILED", problem, "red") for problem in result.problems[:MAX_LISTED])
    yield from more_line(len(result.problems), MAX_LISTED)
