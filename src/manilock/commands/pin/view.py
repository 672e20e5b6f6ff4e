"""Terminal views of pins: as made, as checked, and through their versions."""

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
from manilock.model.lock import Counts, short_hash
from manilock.results.pins import History, PinResult, Removal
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
            ("ignored", f"{pluralize(result.ignored, 'item')} of litter" if result.ignored else ""),
            ("digest", result.digest if result.clips else ""),
            ("version", result.version),
            ("manifest", result.manifest),
        ]
    )
    yield from format_notes(result.notes, result.warnings)


def format_log(result: History) -> Iterator[str]:
    for back, edition in enumerate(result.versions):
        name = result.name + (f"~{back}" if back else "")
        yield heading(name, f"version {short_hash(edition.version)}, {edition.date}", "cyan")
        first = back == len(result.versions) - 1
        yield from format_table(
            [
                ("reason", edition.reason or ("first pinned" if first else "")),
                (
                    "data",
                    f"{pluralize(edition.counts.clips, 'clip')}, digest "
                    f"{short_hash(edition.digest)}",
                ),
                ("source", format_source(edition.source, edition.ref, edition.revision)),
                ("selection", str(edition.selection) if edition.selection else ""),
            ]
        )


def format_removal(result: Removal) -> Iterator[str]:
    yield heading("Removed", f"{', '.join(result.removed)}. Its data and manifests stay.", "green")


def describe_size(counts: Counts) -> str:
    if not counts.clips:
        return (
            f"{pluralize(counts.sidecars + counts.unlisted, 'file')}, {format_size(counts.bytes)}"
        )
    length = f"{format_duration(counts.seconds)}, " if counts.seconds else ""
    return f"{pluralize(counts.clips, 'clip')}, {length}{format_size(counts.bytes)}"


def count_rows(counts: Counts) -> Iterator[tuple[str, str]]:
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
        yield (
            "also",
            ", ".join(pluralize(number, noun) for noun, number in others.items() if number),
        )
    yield "partial", f"{pluralize(counts.absent, 'clip')} absent" if counts.absent else ""
