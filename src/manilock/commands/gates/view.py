"""The gates for publishing, on a terminal."""

from collections.abc import Iterator

from click import style

from manilock.commands.shared.terminal import format_notes, heading
from manilock.results.gates import Gates, Report
from manilock.results.table import ResultsTable
from manilock.text import escape_controls, pluralize, truncated_list

_MAX_LINES = 4
_STATUS = {
    "pass": ("pass", "green"),
    "fail": ("FAIL", "red"),
    "not checked": ("not checked", "yellow"),
}


def format_gates(result: Gates) -> Iterator[str]:
    """Yield the verdict and each gate's findings, as `audit --publish` prints them."""
    pins = truncated_list(result.pins) or "the table"
    if result.ok:
        yield heading("Ready to publish", f"{pins}: {describe_passing(result)}.", _colour(result))
    else:
        yield heading("Not ready to publish", f"{pins}: {describe_failing(result)}.", "red")
    printed_commands: set[str] = set()
    for number, gate in enumerate(result.gates, 1):
        if not result.pins and gate.status != "fail":
            continue  # With no pin, the others had nothing to look at.
        word, colour = _STATUS[gate.status]
        yield "  " + heading(word, f" {number}. {gate.title}", colour)
        findings = gate.unchecked + gate.evidence
        lines = gate.missing if gate.missing else findings
        for line in lines[:_MAX_LINES]:
            if isinstance(line, str):
                yield " " * 11 + style(escape_controls(line), dim=True)
                continue
            yield " " * 11 + escape_controls(line.what)
            if line.command not in printed_commands:
                yield " " * 13 + style(escape_controls(line.command), fg="cyan")
            else:
                yield " " * 13 + style("(the same command as above)", dim=True)
            printed_commands.add(line.command)
        if more := len(lines[_MAX_LINES:]):
            yield " " * 11 + f"And {pluralize(more, 'more line')}; --json has them all."
    yield from format_notes(result.notes)


def _colour(result: Gates) -> str:
    return "green" if all(gate.ok for gate in result.gates) else "yellow"


def describe_passing(result: Gates) -> str:
    if all(gate.ok for gate in result.gates):
        return "all six gates pass"
    return "five gates pass, and the gate on leaks is not checked"


def describe_failing(result: Gates) -> str:
    failed = sum(gate.status == "fail" for gate in result.gates)
    return f"{failed} of the six gates {'fails' if failed == 1 else 'fail'}"


def format_report(result: Report) -> Iterator[str]:
    """Yield the report itself, or a summary of it if it was written to a file."""
    if result.file is None:
        yield result.text.removesuffix("\n")
    elif result.ok:
        rows = pluralize(sum(len(board.rows) for board in result.boards), "result")
        yield heading(
            "Wrote",
            f"{result.file}: {rows}, ranked; {describe_passing(result.gates)}.",
            _colour(result.gates),
        )
        yield from format_notes(result.gates.notes)
    else:
        yield heading(
            "Wrote", f"{result.file}: a draft of {_size(result.table)}, with no ranking.", "yellow"
        )
        yield from format_gates(result.gates)
    if result.file is not None:
        figures = (figure for row in result.table.rows for figure in row.figures if figure)
        warnings = list(dict.fromkeys(text for figure in figures for text in figure.warnings))
        if more := len(warnings[_MAX_LINES:]):
            warnings[_MAX_LINES:] = [f"And {pluralize(more, 'more warning')}; --json has them all."]
        yield from format_notes(result.table.notes, warnings)


def _size(table: ResultsTable) -> str:
    sets = len({column.name for column in table.columns})
    return f"{pluralize(len(table.rows), 'system')} on {pluralize(sets, 'test set')}"
