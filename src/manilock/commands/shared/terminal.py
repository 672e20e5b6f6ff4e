"""Pieces of terminal output. Colour is dropped when it is printed anywhere but a terminal."""

from collections.abc import Iterable, Iterator, Mapping

from click import style

from manilock.model.lock import LOCAL, short_hash
from manilock.text import escape_controls, truncated_list


def heading(word: str, rest: str, colour: str) -> str:
    """Return a line that starts with a bold, coloured word."""
    return f"{style(word, fg=colour, bold=True)} {escape_controls(rest)}"


def format_table(rows: Iterable[tuple[str, ...]]) -> Iterator[str]:
    """Align columns, the first one dimmed. Rows with nothing after the first cell are dropped."""
    cells = [tuple(map(escape_controls, row)) for row in rows if any(row[1:])]
    widths = [min(max(map(len, column)), 48) for column in zip(*cells, strict=True)]
    for row in cells:
        first, *others = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        yield "  ".join(["", style(first, dim=True), *others]).rstrip()


def more_line(total: int, listed: int) -> Iterator[str]:
    """Yield a line that counts the entries that were not listed, if there are any."""
    if total > listed:
        yield f"  and {total - listed:,} more, which --json lists"


def format_notes(notes: Iterable[str], warnings: Iterable[str] = ()) -> Iterator[str]:
    yield from (heading("Warning:", warning, "yellow") for warning in warnings)
    yield from map(escape_controls, notes)


def format_size(number: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if number < 999.95:
            return f"{number:.0f} {unit}" if unit == "bytes" else f"{number:.1f} {unit}"
        number /= 1000
    return f"{number:,.1f} TB"


def format_duration(seconds: int) -> str:
    if seconds < 120:
        return f"{seconds} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def format_elapsed(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 10 else format_duration(round(seconds))


def format_counts(counts: Mapping[str, int], limit: int = 8) -> str:
    """Return a list such as "bonafide 2, spoof 4"."""
    return truncated_list([f"{name} {number:,}" for name, number in counts.items()], limit)


def format_source(source: str, ref: str, revision: str) -> str:
    if not revision:
        return "a local copy" if source == LOCAL else source
    return f"{source} at {short_hash(revision)}" + (f" ({ref})" if ref and ref != revision else "")
