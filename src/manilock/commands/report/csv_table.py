"""The results table as CSV: the bare EERs first, and everything else in later columns."""

import re
from collections.abc import Callable, Iterator

from manilock.commands.report.measurement import EER
from manilock.results.table import Figure, ResultsTable, TableRow
from manilock.tables.csv_escape import text_cell

# Any other text is quoted, so that a spreadsheet that splits at semicolons starts no new cell.
_PLAIN = re.compile(r"[\w .@+()=/-]*")
_ABSENT = Figure(value=None)


def table_csv(table: ResultsTable, shorten_paths: Callable[[str], str]) -> str:
    """Return the table, with a header in its first line, and an empty last column."""

    def quoted(cell: str) -> str:
        text = shorten_paths(cell)
        text = text if re.fullmatch(r"-[0-9.]+", text) else text_cell(text)
        return text if _PLAIN.fullmatch(text) else '"' + text.replace('"', '""') + '"'

    blank = TableRow(system="", figures=(None,) * len(table.columns))
    header = [name for name, _ in _fields(table, blank)]
    rows = [[cell for _, cell in _fields(table, row)] for row in table.rows]
    return "".join(",".join(map(quoted, row)) + "\n" for row in [header, *rows])


def _fields(table: ResultsTable, row: TableRow) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each cell of a row."""
    pairs = list(zip(table.columns, row.figures, strict=True))
    eers: dict[str, Figure | None] = dict.fromkeys(column.name for column in table.columns)
    eers |= {column.name: figure for column, figure in pairs if column.metric == EER}
    summaries = {"average": row.average, "pooled": row.pooled}
    others = {f"{c.name} {c.metric}": figure for c, figure in pairs if c.metric != EER}
    figures = {name: f or _ABSENT for name, f in (eers | summaries | others).items()}
    yield "system", row.system
    yield from ((name, _number(f, f.value, f.text)) for name, f in figures.items())
    yield "status", "draft" if table.draft else "final"
    yield "rank", str(row.rank or "")
    yield "averaged over", "; ".join(c.name for c in table.columns if c.averaged and row.average)
    yield "notes", " ".join([*row.notes, *row.corrections])
    for name, figure in figures.items():
        yield f"{name} sd", _number(figure, figure.sd, figure.sd_text)
        yield f"{name} n", str(figure.n) if figure.evidence else ""
        yield f"{name} evidence", figure.evidence or ""
        if name not in summaries:
            yield f"{name} data", figure.data
            yield f"{name} source", figure.source
        yield f"{name} notes", " ".join([*figure.notes, *figure.warnings])
    yield "checksum", ""


def _number(figure: Figure, value: float | None, printed: str) -> str:
    """Return six decimals, or for a reported figure those that were printed, and at least two."""
    decimals = max(2, len(printed.partition(".")[2])) if figure.evidence == "reported" else 6
    return "" if value is None else f"{value:.{decimals}f}"
