"""The terminal view of `verify`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from click import style

from manilock.commands.shared.terminal import (
    format_notes,
    format_size,
    format_table,
    heading,
    more_line,
)
from manilock.results.pins import PinCheck, VerifyResult
from manilock.text import escape_controls, pluralize

_MAX_PROBLEMS = 20


def format_verify(result: VerifyResult) -> Iterator[str]:
    for check in result.pins:
        if check.ok:
            summary = _describe_work(check, result.quick) + labels_used(check.unchecked_protocols)
            yield heading("Verified", f"{check.name}: {summary}", "green")
        elif not check.problems:
            yield heading("No verdict", f"{check.name}: a protocol is needed", "yellow")
        else:
            kinds = Counter(problem.kind for problem in check.problems)
            counts = ", ".join(f"{number:,} {kind}" for kind, number in kinds.items())
            work = _describe_work(check, result.quick)
            yield heading("FAILED", f"{check.name}: {counts} ({work})", "red")
        yield from format_table(
            [("data", check.location), *(("protocol", file) for file in check.protocols.values())]
        )
        yield from _format_problems(check)
        yield from format_notes([*check.notes, check.advice] if check.advice else check.notes)


def labels_used(unchecked_protocols: Sequence[str]) -> str:
    """Return the words to add to a verdict that was reached without a protocol."""
    return "; the manifest's labels are used, with no protocol" if unchecked_protocols else ""


def _describe_work(check: PinCheck, quick: bool) -> str:
    clips = f"{pluralize(check.clips, 'clip')}; " if check.clips and check.ok else ""
    read = f"read {pluralize(check.read, 'file')}, {format_size(check.bytes_read)}"
    if not quick:
        return clips + read
    return f"{clips}quick check: skipped {check.skipped:,} with unchanged size and times, {read}"


def _format_problems(check: PinCheck) -> Iterator[str]:
    # Each kind gets its turn, so that a thousand new files do not hide the one that changed.
    turns: Counter[str] = Counter()
    ranked = []
    for problem in check.problems:
        turns[problem.kind] += 1
        ranked.append((turns[problem.kind], problem))
    listed = [problem for _, problem in sorted(ranked, key=lambda pair: pair[0])[:_MAX_PROBLEMS]]
    listed.sort(key=lambda problem: (problem.kind, problem.path))
    yield from format_table((problem.kind, problem.path, problem.detail) for problem in listed)
    yield from more_line(len(check.problems), len(listed))
    if check.explain:
        yield f"To see what differs: {style(escape_controls(check.explain), bold=True)}"
