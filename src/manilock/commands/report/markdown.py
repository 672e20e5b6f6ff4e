"""A report's blocks as Markdown."""

import re
from collections.abc import Callable, Iterator, Sequence

from manilock.commands.report.blocks import (
    Block,
    Cell,
    Heading,
    ItemList,
    PaperTable,
    Paragraph,
    Table,
)
from manilock.reports.markdown import escape_markdown


def markdown_lines(block: Block, shorten_paths: Callable[[str], str]) -> Iterator[str]:
    """Yield the lines of one block."""

    def text(plain: str) -> str:
        return escape_markdown(shorten_paths(plain).strip())

    def line(row: Sequence[str], columns: str) -> str:
        cells = zip(row, columns, strict=True)
        return f"| {' | '.join(cell if column == 'r' else text(cell) for cell, column in cells)} |"

    match block:
        case Heading():
            yield f"{'#' * block.level} {text(block.text)}"
        case Paragraph(tone="passed" | "open" | "failed"):
            yield f"**{text(block.text)}**"
        case Paragraph():
            yield text(block.text)
        case Table():
            header, *rows = (line(row, block.columns) for row in (block.header, *block.rows))
            rule = "".join("--:|" if column == "r" else "---|" for column in block.columns)
            yield from (header, f"|{rule}", *rows)
        case PaperTable():
            yield from _paper_table_lines(block, text)
        case ItemList():
            for item in block.items:
                yield f"- **{text(item.lead)}:** {text(item.text)}"
                for sentence, command in item.details:
                    yield f"  - {text(sentence)}" + (
                        f" {_code_span(shorten_paths(command))}" if command else ""
                    )


def _paper_table_lines(table: PaperTable, text: Callable[[str], str]) -> Iterator[str]:
    def figure(cell: Cell) -> str:
        number = f"{cell.value} ± {cell.sd}" if cell.sd else cell.value
        return (f"**{number}**" if cell.is_best else number) + (cell.marks and f" {cell.marks}")

    names = [text(", ".join(filter(None, column))) for column in table.header]
    rows = [
        ["Rank", "System", *names],
        *([line.rank, text(line.system), *map(figure, line.cells)] for line in table.lines),
    ]
    start = 0 if table.is_ranked else 1
    header, *body = (f"| {' | '.join(row[start:])} |" for row in rows)
    rule = "|" + "".join(["--:|", "---|", *["--:|"] * len(names)][start:])
    yield from (text(table.caption), "", header, rule, *body, "")
    yield from (" ".join(filter(None, ["-", mark, text(note)])) for mark, note in table.notes)


def _code_span(command: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", command)), default=0))
    pad = " " * (len(fence) > 1)
    return f"{fence}{pad}{command}{pad}{fence}"
