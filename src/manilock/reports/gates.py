"""The gates for publishing, on a terminal."""

from collections.abc import Iterator

from click import style

from manilock.errors import count, some
from manilock.model.gates import Gates, Report
from manilock.reports.text import heading, remarks, safe

_MOST_LINES = 4
_STATUS = {
    "pass": ("pass", "green"),
    "fail": ("FAIL", "red"),
    "not checked": ("not checked", "yellow"),
}


def gates_shown(result: Gates) -> Iterator[str]:
    pins = some(result.pins)
    if result.ok:
        yield heading("Ready to publish", f"{pins}: {passing(result)}.", _colour(result))
    else:
        yield heading("Not ready to publish", f"{pins}: {failing(result)}.", "red")
    told: set[str] = set()
    for number, gate in enumerate(result.gates, 1):
        word, colour = _STATUS[gate.status]
        yield "  " + heading(word, f" {number}. {gate.title}", colour)
        found = gate.unchecked + gate.evidence
        lines = gate.missing if gate.missing else found
        for line in lines[:_MOST_LINES]:
            if isinstance(line, str):
                yield " " * 11 + style(safe(line), dim=True)
                continue
            yield " " * 11 + safe(line.what)
            if line.command not in told:
                yield " " * 13 + style(safe(line.command), fg="cyan")
            else:
                yield " " * 13 + style("(the same command as above)", dim=True)
            told.add(line.command)
        if more := len(lines[_MOST_LINES:]):
            yield " " * 11 + f"And {count(more, 'more line')}; --json has them all."
    yield from remarks(result.notes)


def _colour(result: Gates) -> str:
    return "green" if all(gate.ok for gate in result.gates) else "yellow"


def passing(result: Gates) -> str:
    if all(gate.ok for gate in result.gates):
        return "all six gates pass"
    return "five gates pass, and the gate on leaks is not checked"


def failing(result: Gates) -> str:
    failed = sum(gate.status == "fail" for gate in result.gates)
    return f"{failed} of the six gates {'fails' if failed == 1 else 'fail'}"


def reported(result: Report) -> Iterator[str]:
    if result.file is None:
        yield result.text.removesuffix("\n")
    elif result.ok:
        rows = count(sum(len(board.rows) for board in result.boards), "result")
        yield heading(
            "Wrote",
            f"{result.file}: {rows}, ranked; {passing(result.gates)}.",
            _colour(result.gates),
        )
        yield from remarks(result.gates.notes)
    else:
        yield heading("Wrote", f"{result.file}, with no ranking.", "yellow")
        yield from gates_shown(result.gates)
