"""The terminal view of `export`."""

from collections.abc import Iterator

from manilock.commands.shared.terminal import format_notes, heading
from manilock.model.lock import short_hash
from manilock.results.pins import ExportResult
from manilock.text import pluralize


def format_export(result: ExportResult) -> Iterator[str]:
    word = "Verified and exported" if result.verified else "Exported"
    summary = f"{pluralize(result.clips, 'clip')}, digest {short_hash(result.digest)}"
    yield heading(word, f"{result.name} ({summary}) as {result.format}: {result.path}", "green")
    yield from format_notes(result.notes, result.warnings)
