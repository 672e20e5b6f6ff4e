"""The terminal view of `pin`, and the summary of a pin's counts that `show` shares."""

from collections.abc import Iterator

from manilock.commands.shared.terminal import (
    format_counts,
    format_duration,
    format_notes,
    format_size,
    format_source,
    format_table,
    heading,
)
from manilock.model.lock import Counts
from manilock.results.pins import PinResult
from manilock.text import pluralize


def format_pin(result: PinResult) -> Iterator[str]:
    word = {"created": "Pinned", "updated": "Updated", "unchanged": "Unchanged"}[result.status]
    yield heading(word, f"{result.name}: {describe_size(result.counts)}", "green")
    yield from format_table(
        [
            *(("change", change) for change in result.changes),
            ("source", format_source(result.source, result.ref, result.revision)),
            ("selection", result.selection.removeprefix("all clips")),
            *count_rows(result.counts),
            *(("departure", departure) for departure in result.departures),
            (
                "ignored",
                pluralize(result.ignored, "system file") if result.ignored else "",
            ),
            ("digest", result.digest if result.clips else ""),
            ("version", result.version),
            ("manifest", result.manifest),
        ]
    )
    yield from format_notes(result.notes, result.warnings)


def describe_size(counts: Counts) -> str:
    """Return a line such as "6 clips, 12 s, 1.2 MB"."""
    if not counts.clips:
        files = pluralize(counts.sidecars + counts.unlisted, "file")
        return f"{files}, {format_size(counts.bytes)}"
    length = f"{format_duration(counts.seconds)}, " if counts.seconds else ""
    return f"{pluralize(counts.clips, 'clip')}, {length}{format_size(counts.bytes)}"


def count_rows(counts: Counts) -> Iterator[tuple[str, str]]:
    """Yield the table rows that count clips by label, split and other fields."""
    yield "labels", format_counts(counts.labels)
    yield "splits", format_counts(counts.splits)
    yield "attacks", format_counts(counts.attacks)
    yield "media", format_counts(counts.media)
    yield "conditions", format_counts(counts.conditions)
    others = {
        "unlisted media file": counts.unlisted,
        "repeat": counts.repeats,
        "sidecar": counts.sidecars,
    }
    if counts.clips:
        yield "also", ", ".join(pluralize(count, noun) for noun, count in others.items() if count)
    yield "partial", f"{pluralize(counts.absent, 'clip')} absent" if counts.absent else ""
