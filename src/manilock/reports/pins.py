"""Terminal views of pins: as made, as checked, and through their versions."""

from collections import Counter
from collections.abc import Iterator, Sequence

from click import style

from manilock.errors import count
from manilock.model.lock import Counts, short
from manilock.model.results import History, PinCheck, PinResult, Removal, VerifyResult
from manilock.reports.text import (
    counted,
    duration,
    heading,
    remarks,
    rest_of,
    safe,
    size,
    source_of,
    table,
)

_MOST_PROBLEMS = 20


def pinned(result: PinResult) -> Iterator[str]:
    word = {"created": "Pinned", "updated": "Updated", "unchanged": "Unchanged"}[result.status]
    yield heading(word, f"{result.name}: {extent(result.counts)}", "green")
    yield from table(
        [
            *(("change", change) for change in result.changes),
            ("source", source_of(result.source, result.ref, result.revision)),
            ("selection", result.selection.removeprefix("all clips")),
            *count_rows(result.counts),
            *(("departure", departure) for departure in result.departures),
            ("ignored", f"{count(result.ignored, 'item')} of litter" if result.ignored else ""),
            ("digest", result.digest if result.clips else ""),
            ("version", result.version),
            ("manifest", result.manifest),
        ]
    )
    yield from remarks(result.notes, result.warnings)


def verified(result: VerifyResult) -> Iterator[str]:
    for check in result.pins:
        if check.ok:
            summary = _effort(check, result.quick) + labels_used(check.unchecked_protocols)
            yield heading("Verified", f"{check.name}: {summary}", "green")
        elif not check.problems:
            yield heading("No verdict", f"{check.name}: a protocol is needed", "yellow")
        else:
            kinds = Counter(problem.kind for problem in check.problems)
            found = ", ".join(f"{number:,} {kind}" for kind, number in kinds.items())
            yield heading(
                "FAILED", f"{check.name}: {found} ({_effort(check, result.quick)})", "red"
            )
        yield from table(
            [("data", check.location), *(("protocol", file) for file in check.protocols.values())]
        )
        yield from _problems(check)
        yield from remarks([*check.notes, check.advice] if check.advice else check.notes)


def labels_used(unchecked_protocols: Sequence[str]) -> str:
    """Return what a verdict must add where it was reached without a protocol."""
    return "; the manifest's labels are used, with no protocol" if unchecked_protocols else ""


def _effort(check: PinCheck, quick: bool) -> str:
    clips = f"{count(check.clips, 'clip')}; " if check.clips and check.ok else ""
    read = f"read {count(check.read, 'file')}, {size(check.bytes_read)}"
    if not quick:
        return clips + read
    return f"{clips}quick check: skipped {check.skipped:,} with unchanged size and times, {read}"


def _problems(check: PinCheck) -> Iterator[str]:
    # Each kind gets its turn, so that a thousand new files do not hide the one that changed.
    turns: Counter[str] = Counter()
    ranked = []
    for problem in check.problems:
        turns[problem.kind] += 1
        ranked.append((turns[problem.kind], problem))
    shown = [problem for _, problem in sorted(ranked, key=lambda pair: pair[0])[:_MOST_PROBLEMS]]
    shown.sort(key=lambda problem: (problem.kind, problem.path))
    yield from table((problem.kind, problem.path, problem.detail) for problem in shown)
    yield from rest_of(len(check.problems), len(shown))
    if check.explain:
        yield f"To see what differs: {style(safe(check.explain), bold=True)}"


def history(result: History) -> Iterator[str]:
    for back, edition in enumerate(result.versions):
        name = result.name + (f"~{back}" if back else "")
        yield heading(name, f"version {short(edition.version)}, {edition.date}", "cyan")
        first = back == len(result.versions) - 1
        yield from table(
            [
                ("reason", edition.reason or ("first pinned" if first else "")),
                ("data", f"{count(edition.counts.clips, 'clip')}, digest {short(edition.digest)}"),
                ("source", source_of(edition.source, edition.ref, edition.revision)),
                ("selection", str(edition.selection) if edition.selection else ""),
            ]
        )


def removal(result: Removal) -> Iterator[str]:
    yield heading("Removed", f"{', '.join(result.removed)}. Its data and manifests stay.", "green")


def extent(counts: Counts) -> str:
    if not counts.clips:
        return f"{count(counts.sidecars + counts.unlisted, 'file')}, {size(counts.bytes)}"
    length = f"{duration(counts.seconds)}, " if counts.seconds else ""
    return f"{count(counts.clips, 'clip')}, {length}{size(counts.bytes)}"


def count_rows(counts: Counts) -> Iterator[tuple[str, str]]:
    yield "labels", counted(counts.labels)
    yield "splits", counted(counts.splits)
    yield "attacks", counted(counts.attacks)
    yield "media", counted(counts.media)
    yield "conditions", counted(counts.conditions)
    others = {
        "unlisted media file": counts.unlisted,
        "repeat": counts.repeats,
        "sidecar": counts.sidecars,
    }
    if counts.clips:
        yield "also", ", ".join(count(number, noun) for noun, number in others.items() if number)
    yield "partial", f"{count(counts.absent, 'clip')} absent" if counts.absent else ""
