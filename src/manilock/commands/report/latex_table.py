"""The results table as a LaTeX float, in as many parts as a two-column paper needs."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from manilock.commands.report.blocks import Cell, PaperTable
from manilock.commands.report.latex_text import with_breaks

#: In points, for the class `article`: one column of two, a page of one column, and one of two.
_COLUMN_WIDTH, _NARROW_PAGE_WIDTH, _PAGE_WIDTH = 220, 335, 460
_GAP, _RANK_WIDTH, _SYSTEM_WIDTH = 8, 28, 120
_HEADING_LETTERS = 11
#: A float cannot break across pages, and would lose the lines that run off one.
_MAX_LINES = 50
_RULES = "".join(rf"\providecommand{{\{rule}rule}}{{\hline}}" for rule in ("top", "mid", "bottom"))
_FIT = (
    r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi"
    r"\makebox[\linewidth]{\usebox0}"
)


def paper_table_lines(table: PaperTable, text: Callable[[str], str]) -> Iterator[str]:
    """Yield the float. `text` escapes plain text."""
    layout = _Layout(table, text)
    environment = "table" if layout.width <= _COLUMN_WIDTH else "table*"
    notes = [
        (mark and rf"\textsuperscript{{{text(mark)}}}\,") + with_breaks(text(note))
        for mark, note in table.notes
    ]
    if 0 < (marked := sum(bool(mark) for mark, _ in table.notes)) < len(notes):
        notes[marked - 1] += r"\par"
    draft = rf"\textbf{{{text(table.draft)}}} " if table.draft else ""
    floats = layout.floats()
    yield r"% Load booktabs for its rules. Without it, they are plain lines."
    for number, (parts, note_range) in enumerate(floats):
        yield rf"\begin{{{environment}}}[tp]"
        if number:
            yield r"\addtocounter{table}{-1}"
            yield rf"\caption[]{{{draft}Continued.}}"
        else:
            yield rf"\caption{{{draft}{text(table.caption)}}}"
            yield r"\label{tab:results}"
        yield r"\smallskip\centering\footnotesize\setlength{\tabcolsep}{4pt}"
        yield _RULES
        for columns, rows in parts:
            yield from layout.tabular(columns, rows)
            yield r"\par\smallskip"
        if shown := [notes[index] for index in note_range]:
            yield from (r"\parbox{\linewidth}{\scriptsize\raggedright", *shown, "}")
        yield rf"\end{{{environment}}}"


class _Layout:
    """Divides the columns among tabulars that fit the page's width, and those among floats."""

    def __init__(self, table: PaperTable, text: Callable[[str], str]) -> None:
        self._table, self._text = table, text
        self._headings = [
            [*_wrap(corpus), *(_wrap(metric) if metric else ())] for corpus, metric in table.header
        ]
        self._widths = [
            _GAP
            + max(
                *map(_text_width, heading),
                *(_cell_width(line.cells[index]) for line in table.lines),
            )
            for index, heading in enumerate(self._headings)
        ]
        self._widest_name = max(map(_text_width, ["System", *(row.system for row in table.lines)]))
        self._lead = min(self._widest_name, _SYSTEM_WIDTH) + _RANK_WIDTH * table.is_ranked
        self.width = self._lead + sum(self._widths)

    def floats(self) -> list[tuple[list[tuple[range, range]], list[int]]]:
        """Return each float's tabulars, as columns and rows, and the indices of its notes."""
        floats: list[tuple[list[tuple[range, range]], list[int]]] = [([], [])]
        used = 0.0

        def make_room(lines: float) -> None:
            nonlocal used
            if used and used + lines > _MAX_LINES:
                floats.append(([], []))
                used = 0
            used += lines

        heights = [_line_count(_text_width(line.system)) for line in self._table.lines]
        for columns in _divide(self._widths, _PAGE_WIDTH - self._lead):
            for rows in _divide(heights, _MAX_LINES - 8):
                heading = max((len(self._headings[index]) for index in columns), default=1)
                make_room(3 + heading + sum(heights[row] for row in rows))
                floats[-1][0].append((columns, rows))
        line_width = _COLUMN_WIDTH if self.width <= _COLUMN_WIDTH else _PAGE_WIDTH
        for index, note in enumerate(self._table.notes):
            make_room(0.75 * _text_width(note.text) / line_width)
            floats[-1][1].append(index)
        return floats

    def tabular(self, columns: range, rows: range) -> Iterator[str]:
        table, text = self._table, self._text
        wraps = self._widest_name > _SYSTEM_WIDTH
        names = rf"p{{{_SYSTEM_WIDTH}pt}}" if wraps else "l"
        is_wide = self._lead + sum(self._widths[index] for index in columns) > _NARROW_PAGE_WIDTH
        # A figure and its marks are two columns, so that the digits line up.
        spec = "r" * table.is_ranked + names + "r@{}l" * len(columns)
        headings = (rf"\multicolumn{{2}}{{l}}{{{self._stack(self._headings[i])}}}" for i in columns)
        yield r"\sbox0{" * is_wide + rf"\begin{{tabular}}{{@{{}}{spec}@{{}}}}"
        yield r"\toprule"
        yield " & ".join([*["Rank"] * table.is_ranked, "System", *headings]) + r" \\"
        yield r"\midrule"
        for row in rows:
            line = table.lines[row]
            if line.starts_group and row != rows[0]:
                yield r"\midrule"
            name = text(line.system)
            if any(_text_width(word) > _SYSTEM_WIDTH for word in line.system.split()):
                name = with_breaks(name)
            if _text_width(line.system) > _SYSTEM_WIDTH:
                name = rf"\raggedright {name}"
            cells = chain.from_iterable(self._cell(line.cells[index]) for index in columns)
            yield " & ".join([*[line.rank] * table.is_ranked, name, *cells]) + r" \\"
        yield r"\bottomrule"
        yield r"\end{tabular}" + "}" * is_wide
        if is_wide:
            yield _FIT

    def _stack(self, lines: Sequence[str]) -> str:
        if len(lines) < 2:
            return self._text("".join(lines))
        body = r"\\".join(map(self._text, lines))
        return rf"\begin{{tabular}}[b]{{@{{}}l@{{}}}}{body}\end{{tabular}}"

    def _cell(self, cell: Cell) -> tuple[str, str]:
        value = self._text(cell.value)
        sd = cell.sd and rf"{{\scriptsize\,$\pm$\,{cell.sd}}}"
        marks = cell.marks and rf"\textsuperscript{{{self._text(cell.marks)}}}"
        return rf"\textbf{{{value}}}" if cell.is_best else value, sd + marks


def _wrap(heading: str) -> list[str]:
    """Break a heading after spaces and punctuation, and within a word only if it is very long."""
    lines = [""]
    for word in re.findall(rf"[^ _@-]{{0,{2 * _HEADING_LETTERS}}}[ _@-]?", heading):
        if len(lines[-1]) > 3 and word and len(lines[-1] + word.strip()) > _HEADING_LETTERS:
            lines.append("")
        lines[-1] += word
    return [line.strip() for line in lines]


def _text_width(text: str) -> float:
    """Estimate a width in \\footnotesize. A letter of another script may be printed as its code."""
    return sum(
        40 if ord(c) > 0x17F else 6.5 if c.isupper() or c in "mw%&#+@" else 4.2 for c in text
    )


def _line_count(name_width: float) -> int:
    return 1 if name_width <= _SYSTEM_WIDTH else math.ceil(1.15 * name_width / _SYSTEM_WIDTH)


def _cell_width(cell: Cell) -> float:
    return 4.25 * len(cell.value) + (4 * len(cell.sd) + 7 if cell.sd else 0) + 3 * len(cell.marks)


def _divide(sizes: Sequence[float], limit: float) -> list[range]:
    """Return the fewest runs of neighbours that each fit the limit, as even as they can be."""

    def fill(room: float) -> list[range]:
        starts, used = [0], 0.0
        for index, size in enumerate(sizes):
            if used and used + size > room:
                starts.append(index)
                used = 0
            used += size
        return [range(*ends) for ends in zip(starts, [*starts[1:], len(sizes)], strict=True)]

    fewest = len(fill(limit))
    rooms = (fill(room) for room in range(int(limit) + 1))
    return next((parts for parts in rooms if len(parts) == fewest), fill(limit))
