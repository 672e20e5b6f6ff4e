"""What `diff` prints, put together from the parts in `views/`."""

from collections.abc import Iterable, Iterator

from manilock.commands.claim.view import format_conflict_notes
from manilock.commands.diff.views.terminal import format_diff
from manilock.results.diff import Comparison
from manilock.text import escape_controls


def format_comparison(result: Comparison, written_files: Iterable[str] = ()) -> Iterator[str]:
    """Yield the lines for a terminal. `written_files` are the page and table, if any."""
    yield from format_conflict_notes(result.conflicts)
    yield from format_diff(result)
    yield from (f"Wrote {escape_controls(file)}." for file in written_files)
    if result.scores:
        from manilock.commands.diff.views.gap import format_gap

        yield from format_gap(result.scores)


def format_markdown(result: Comparison) -> Iterator[str]:
    """Yield the lines for a pull request."""
    from manilock.reports.markdown import markdown

    return markdown(result)
