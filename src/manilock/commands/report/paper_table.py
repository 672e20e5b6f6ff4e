"""The results table in words and marks: its caption, its cells and their notes."""

from collections.abc import Iterator, Sequence
from string import ascii_lowercase

from manilock.commands.gates.view import describe_failing
from manilock.commands.report.blocks import Cell, Line, Note, PaperTable
from manilock.commands.report.measurement import EER
from manilock.model.metrics import metric_label
from manilock.results.gates import Report
from manilock.results.table import Figure, ResultsTable, TableRow
from manilock.text import join_with_and

_EMPTY = "\N{EN DASH}"
_EVIDENCE = {
    "reproduced": Note("‡", "Reproduced by a recorded run on verified data."),
    "recomputed": Note("†", "Recomputed from score files."),
    "reported": Note("§", "Includes reported figures, whose data may differ."),
}


def paper_table(report: Report) -> PaperTable:
    """Return the report's table as a paper prints it."""
    table, marks = report.table, _Marks()
    has_summary = sum(column.averaged for column in table.columns) > 1
    mixed = {column.name for column in table.columns if column.metric != EER}
    header = [(c.name, metric_label(c.metric) * (c.name in mixed)) for c in table.columns]
    best = [_best([row.figures[i] for row in table.rows]) for i in range(len(table.columns))]
    lines: list[Line] = []
    for row, above in zip(table.rows, (None, *table.rows), strict=False):
        cells = [
            marks.cell(figure, figure is not None and figure in winners)
            for figure, winners in zip(row.figures, best, strict=True)
        ]
        if has_summary:
            cells += [marks.summary(row.average, row), marks.summary(row.pooled, row)]
        starts_group = above is not None and _is_cited(row) and not _is_cited(above)
        lines.append(Line(str(row.rank or ""), row.system, cells, starts_group))
    corrections = [*(text for row in table.rows for text in row.corrections), *table.corrections]
    return PaperTable(
        draft=f"Draft. No ranking: {describe_failing(report.gates)}." if table.draft else "",
        caption=" ".join(_caption(report, not mixed, has_summary, any(best))),
        header=header + [("Average", ""), ("Pooled", "")] * has_summary,
        lines=lines,
        notes=[*marks.notes(), *_data_notes(table), *(Note("", text) for text in corrections)],
    )


class _Marks:
    """Gives each level of evidence a sign, each source a number, and each remark a letter."""

    def __init__(self) -> None:
        self._signs: set[str] = set()
        self._sources: dict[str, str] = {}
        self._remarks: dict[str, str] = {}

    def cell(self, figure: Figure | None, is_best: bool) -> Cell:
        if not figure:
            return Cell(_EMPTY)
        sign = self._sign(figure) if figure.evidence != "reported" else ""
        if figure.evidence == "reported" or figure.source:
            text = _describe_source(figure)
            sign += self._sources.setdefault(text, f"[{len(self._sources) + 1}]")
        marks = sign + self._letters(figure.notes)
        return Cell(figure.text or "n/a", figure.sd_text, marks, is_best)

    def summary(self, figure: Figure | None, row: TableRow) -> Cell:
        if figure:
            marks = self._sign(figure) + self._letters(figure.notes)
            return Cell(figure.text, figure.sd_text, marks)
        # The caption says why a row with a gap has neither figure.
        return Cell(_EMPTY, marks=self._letters(row.notes) if row.average else "")

    def notes(self) -> Iterator[Note]:
        yield from (note for level, note in _EVIDENCE.items() if level in self._signs)
        yield from (Note(mark, text) for text, mark in (self._sources | self._remarks).items())

    def _sign(self, figure: Figure) -> str:
        if not figure.evidence:
            return ""
        self._signs.add(figure.evidence)
        return _EVIDENCE[figure.evidence].mark

    def _letters(self, remarks: Sequence[str]) -> str:
        return ",".join(self._remarks.setdefault(r, _letter(len(self._remarks))) for r in remarks)


def _letter(index: int) -> str:
    more, last = divmod(index, len(ascii_lowercase))
    return (_letter(more - 1) if more else "") + ascii_lowercase[last]


def _describe_source(figure: Figure) -> str:
    lead = "Reported in" if figure.evidence == "reported" else "Source:"
    text = f"{lead} {figure.source}" if figure.source else "Reported, with no source given"
    is_own = figure.trials is not None
    return text.removesuffix(".") + (
        f" (data: {figure.data})." if figure.data and not is_own else "."
    )


def _is_cited(row: TableRow) -> bool:
    return all(f.value is not None and f.trials is None for f in row.figures if f)


def _best(figures: Sequence[Figure | None]) -> list[Figure]:
    """Return a column's figures of the first rank, unless it has no rival or a lower figure."""
    values = [round(f.value, 2) for f in figures if f and f.value is not None]
    first = [f for f in figures if f and f.rank == 1 and f.value is not None and len(values) > 1]
    return [figure for figure in first if round(figure.value or 0, 2) == min(values)]


def _caption(report: Report, only_eer: bool, has_summary: bool, has_best: bool) -> Iterator[str]:
    table = report.table
    figures = [figure for row in table.rows for figure in row.figures if figure]
    others = "" if only_eer else ", where no other metric is named"
    yield f"EER (%) by system and corpus{others}."
    if seeds := sorted({figure.n for figure in figures if figure.n > 1}):
        count = str(seeds[0]) if len(seeds) == 1 else f"{seeds[0]} to {seeds[-1]}"
        yield f"A figure with ± is the mean and SD of {count} seeds."
    if has_summary:
        averaged = [column.name for column in table.columns if column.averaged]
        is_all = len(averaged) == len({column.name for column in table.columns})
        sets = join_with_and(averaged, len(averaged))
        sets = f"all {len(averaged)} sets" if is_all and len(averaged) > 2 else sets
        yield f"Average is the mean of the EERs on {sets}."
        yield "Pooled is the EER of their scores in one list."
        if not all(row.average for row in table.rows):
            yield "A system that lacks one of those EERs has neither."
    if table.draft:
        return
    if any(row.rank for row in table.rows):
        yield f"Systems are ranked by {'their average ' * has_summary}EER" + (
            ", with unscored clips as errors." if any(f.unscored for f in figures) else "."
        )
    if has_best:
        yield "The lowest EER on a corpus is in bold."
    if any(figure.evidence != "reproduced" for figure in figures):
        yield "Only reproduced figures have passed the gates, and only they are ranked."
    if not all(gate.ok for gate in report.gates.gates):
        yield "Overlap with the training data was not ruled out."


def _data_notes(table: ResultsTable) -> Iterator[Note]:
    for name, data in {column.name: column.data for column in table.columns}.items():
        if data:
            yield Note("", f"Data of {name}: {data}.")
