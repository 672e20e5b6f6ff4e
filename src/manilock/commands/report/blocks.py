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


Block = Heading | Paragraph | Table | ItemList
