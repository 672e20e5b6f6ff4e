"""The parts of a document. All hold plain text, which each format escapes in its own way."""

from collections.abc import Sequence
from typing import NamedTuple


class Heading(NamedTuple):
    text: str
    level: int = 2


class Paragraph(NamedTuple):
    text: str
    #: `passed`, `open` and `failed` mark the verdict, and `note` small print.
    tone: str = ""


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    #: A letter for each column: `l` for a name, `r` for a computed figure, `p` for prose.
    columns: str


class ListItem(NamedTuple):
    lead: str
    text: str
    #: Sentences, each with a command or "".
    details: Sequence[tuple[str, str]] = ()


class ItemList(NamedTuple):
    items: Sequence[ListItem]


class Cell(NamedTuple):
    """A figure of the results table. `marks` refer to the table's notes."""

    value: str
    sd: str = ""
    marks: str = ""
    is_best: bool = False


class Line(NamedTuple):
    """A row of the results table."""

    rank: str
    system: str
    cells: Sequence[Cell]
    #: Whether a rule sets it apart from the row above.
    starts_group: bool = False


class Note(NamedTuple):
    mark: str
    text: str


class PaperTable(NamedTuple):
    """The results table, as a paper prints it."""

    #: Says why it is a draft, or is "".
    draft: str
    caption: str
    #: Each column's corpus and, where the caption does not give it, its metric.
    header: Sequence[tuple[str, str]]
    lines: Sequence[Line]
    notes: Sequence[Note]

    @property
    def is_ranked(self) -> bool:
        return any(line.rank for line in self.lines)


Block = Heading | Paragraph | Table | ItemList | PaperTable
