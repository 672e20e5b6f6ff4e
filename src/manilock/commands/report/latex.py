"""A report's blocks as LaTeX, to `\\input` into a paper. It needs no package."""

from collections.abc import Callable, Iterator

from manilock.commands.report.blocks import Block, Heading, ItemList, PaperTable, Paragraph, Table
from manilock.commands.report.latex_table import paper_table_lines
from manilock.commands.report.latex_text import escape_latex, with_breaks

_SECTIONS = ("section", "subsection", "subsubsection")
#: Shares of the line: what the columns leave free, and what one that does not wrap may take.
_USABLE_WIDTH, _FIXED_WIDTH = 0.97, 0.135
#: A tabular cannot break across pages, and would lose the rows that run off one.
_MAX_ROWS_PER_PAGE = 20


def latex_lines(block: Block, shorten_paths: Callable[[str], str]) -> Iterator[str]:
    """Yield the lines of one block."""

    def text(plain: str) -> str:
        return escape_latex(shorten_paths(plain))

    def prose(plain: str) -> str:
        return with_breaks(text(plain))

    match block:
        case Heading():
            yield rf"\{_SECTIONS[block.level - 1]}*{{{text(block.text)}}}"
        case Paragraph():
            font = {"": "", "note": r"\footnotesize "}.get(block.tone, r"\bfseries ")
            yield rf"{{\sloppy\noindent {font}{prose(block.text)}\par}}"
        case Table():
            header, *rows = (
                " & ".join(
                    rf"\raggedright {prose(cell)}" if column == "p" else text(cell)
                    for cell, column in zip(row, block.columns, strict=True)
                )
                + r" \tabularnewline"
                for row in (block.header, *block.rows)
            )
            for start in range(0, len(rows), _MAX_ROWS_PER_PAGE):
                yield r"\begin{center}\footnotesize\setlength{\tabcolsep}{3pt}"
                yield rf"\begin{{tabular}}{{{_column_spec(block.columns)}}}"
                yield from (r"\hline", header, r"\hline", *rows[start : start + _MAX_ROWS_PER_PAGE])
                yield from (r"\hline", r"\end{tabular}", r"\end{center}")
        case PaperTable():
            yield from paper_table_lines(block, text)
        case ItemList():
            yield r"\begin{itemize}\raggedright"
            for item in block.items:
                yield rf"\item \textbf{{{text(item.lead)}:}} {prose(item.text)}"
                for sentence, command in item.details:
                    code = rf" \texttt{{{prose(command)}}}" if command else ""
                    yield rf"\\ {{\footnotesize {prose(sentence)}{code}}}"
            yield r"\end{itemize}"


def _column_spec(letters: str) -> str:
    wrapping = letters.count("p")
    width = (_USABLE_WIDTH - _FIXED_WIDTH * (len(letters) - wrapping)) / max(wrapping, 1) - 0.02
    return letters.replace("p", rf"p{{{width:.2f}\linewidth}}")
