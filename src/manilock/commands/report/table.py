"""Laying results out as one table of systems by corpora."""

import statistics
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from manilock.commands.claim.conflicts import normalize_name
from manilock.commands.report.columns import TestSet
from manilock.commands.report.measurement import EER, Measurement, rank_among
from manilock.commands.report.summaries import average_eer, find_pooling_obstacle, pooled_eer
from manilock.results.table import Figure, ResultsTable, TableColumn, TableRow
from manilock.text import join_with_and, pluralize


class _Cell(NamedTuple):
    column: int
    measurement: Measurement
    figure: Figure
    #: Whether it covers other trials than its column stands for.
    departs: bool


def _short_source(source: str) -> str:
    """Return the name that a source starts with, such as its authors, or else its first words."""
    name = source.partition(",")[0]
    return textwrap.shorten(source if name.islower() else name, 28, placeholder="…")


#: What may tell apart two figures of one system in one column, in the order in which it is tried.
_DISTINCTIONS: Sequence[Callable[[Measurement], str]] = (
    lambda m: "cited" if m.is_cited else "",
    lambda m: _short_source(m.figure.source) * m.is_cited,
    lambda m: m.figure.source * m.is_cited,
)


def build_table(
    test_sets: Sequence[TestSet],
    metrics: Sequence[str],
    corrections: Mapping[str, Sequence[str]],
    ranked: bool,
) -> ResultsTable:
    """Return the table. `corrections` describes each system's figures that no longer stand."""
    columns: list[TableColumn] = []
    systems: dict[str, list[_Cell]] = {}
    for test_set in test_sets:
        for metric in test_set.metrics(metrics):
            for cell in _cells(test_set, metric, len(columns)):
                systems.setdefault(normalize_name(cell.measurement.system), []).append(cell)
            columns.append(
                TableColumn(
                    name=test_set.name,
                    metric=metric,
                    data=_describe_data(test_set.reference),
                    averaged=test_set.averaged and metric == EER,
                )
            )
    named = sorted(
        (row for cells in systems.values() for row in _rows_of(cells)),
        key=lambda row: (all(cell.measurement.is_cited for cell in row[1]), row[0].casefold()),
    )
    rows = [_build_row(name, cells, columns) for name, cells in named]
    remaining = {system: tuple(texts) for system, texts in corrections.items()}
    rows = [
        replace(row, corrections=remaining.pop(cells[0].measurement.system, ()))
        for row, (_, cells) in zip(rows, named, strict=True)
    ]
    return ResultsTable(
        draft=not ranked,
        columns=tuple(columns),
        rows=tuple(_with_ranks(rows, columns)),
        corrections=tuple(text for texts in remaining.values() for text in texts),
    )


def _describe_data(reference: Measurement | None) -> str:
    if not reference:
        return ""
    trials = reference.score.trials if reference.score else reference.figure.trials
    split = reference.split and f"split {reference.split}"
    parts = [reference.figure.data, split, reference.where, pluralize(trials or 0, "trial")]
    return ", ".join(filter(None, parts))


def _cells(test_set: TestSet, metric: str, column: int) -> Iterator[_Cell]:
    """Yield a column's figures. The same scores count once, however often they are claimed."""
    reference, seen = test_set.reference, dict[object, set[float | None]]()
    for m in sorted(
        test_set.measurements,
        key=lambda m: (not m.is_gated, not m.figure.claim, m.metric != metric),
    ):
        if not (figure := m.figures().get(metric)):
            continue
        files = frozenset(file.sha256 for file in m.score.files) if m.score else m.origin
        values = seen.setdefault((normalize_name(m.system), files), set())
        # A claim or a run says how its scores are read, and a folder does not.
        if figure.value in values or (values and m.score and not (m.is_gated or figure.claim)):
            continue
        values.add(figure.value)
        is_other = bool(reference and not m.error and m.data_hash not in ("", reference.data_hash))
        if is_other:
            figure = replace(figure, notes=(f"On other data: {_describe_data(m)}.", *figure.notes))
        elif m.is_cited and m.split and reference and not reference.split:
            figure = replace(figure, notes=(f"For the split {m.split}.", *figure.notes))
        yield _Cell(column, m, figure, is_other or bool(figure.unscored))


def _rows_of(cells: Sequence[_Cell]) -> Iterator[tuple[str, Sequence[_Cell]]]:
    """Yield one system's rows. Rival figures are never averaged, and none is chosen."""
    own = [cell for cell in cells if not cell.measurement.is_cited]
    if len({cell.measurement.system for cell in own}) > 1 and _contested(own):
        spellings = _group(cells, lambda m: m.system)
    else:
        spellings = {(own or cells)[0].measurement.system: list(cells)}
    for system, group in spellings.items():
        yield from _split(system, "", group, _DISTINCTIONS)


def _split(
    system: str,
    label: str,
    cells: Sequence[_Cell],
    distinctions: Sequence[Callable[[Measurement], str]],
) -> Iterator[tuple[str, Sequence[_Cell]]]:
    name = f"{system} ({label})" if label else system
    if not (contested := _contested(cells)):
        yield name, cells
    elif distinctions:
        for text, group in _group(cells, distinctions[0]).items():
            yield from _split(system, text or label, group, distinctions[1:])
    else:
        rivals = {cell.measurement.origin for cell in cells if cell.column in contested}
        for origin, group in _group(cells, lambda m: m.origin * (m.origin in rivals)).items():
            yield f"{system} ({origin})" if origin else name, group


def _contested(cells: Sequence[_Cell]) -> set[int]:
    return {column for column, n in Counter(cell.column for cell in cells).items() if n > 1}


def _group(cells: Sequence[_Cell], key: Callable[[Measurement], str]) -> dict[str, list[_Cell]]:
    groups: dict[str, list[_Cell]] = {}
    for cell in cells:
        groups.setdefault(key(cell.measurement), []).append(cell)
    return groups


def _build_row(name: str, cells: Sequence[_Cell], columns: Sequence[TableColumn]) -> TableRow:
    figures = {cell.column: cell.figure for cell in cells}
    row = TableRow(system=name, figures=tuple(map(figures.get, range(len(columns)))))
    counted = [c for c in cells if columns[c.column].averaged and c.figure.value is not None]
    present = {cell.column for cell in counted}
    missing = [c.name for index, c in enumerate(columns) if c.averaged and index not in present]
    if missing:
        note = f"No average or pooled EER, since it has no EER on {join_with_and(missing)}."
        return replace(row, notes=(note,))
    if not counted:
        return row
    parts = [cell.measurement for cell in counted], [cell.figure for cell in counted]
    notes = tuple(_summary_notes(counted, columns))
    row = replace(row, average=replace(average_eer(*parts), notes=notes))
    if obstacle := find_pooling_obstacle(parts[0]):
        return replace(row, notes=(f"No pooled EER, since {obstacle}.",))
    return replace(row, pooled=replace(pooled_eer(*parts), notes=notes))


def _summary_notes(cells: Sequence[_Cell], columns: Sequence[TableColumn]) -> Iterator[str]:
    """Yield what keeps an average from being that of one system on the table's own trials."""
    if departing := [columns[cell.column].name for cell in cells if cell.departs]:
        yield f"Its trials of {join_with_and(departing)} are not the column's."
    settings = [cell.measurement.settings for cell in cells if cell.measurement.is_gated]
    names = sorted({name for stated in settings for name in stated})
    if differing := [name for name in names if len({s.get(name) for s in settings}) > 1]:
        yield f"Its runs differ between corpora in the setting {join_with_and(differing)}."


def _with_ranks(rows: Sequence[TableRow], columns: Sequence[TableColumn]) -> list[TableRow]:
    """Rank the rows that have a rank in every averaged column, and put them first."""
    means: dict[int, float] = {}
    for index, row in enumerate(rows):
        figures = [f for f, column in zip(row.figures, columns, strict=True) if column.averaged]
        worst = [f.worst for f in figures if f and f.rank and f.worst is not None]
        if worst and len(worst) == len(figures):
            means[index] = statistics.fmean(worst)
    ranks = {index: rank_among(mean, list(means.values())) for index, mean in means.items()}
    ranked = [replace(row, rank=ranks.get(index)) for index, row in enumerate(rows)]
    return sorted(ranked, key=lambda row: row.rank or len(rows) + 1)
