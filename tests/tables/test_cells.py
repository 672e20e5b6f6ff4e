"""Tables that Arrow splits and holds give the cells that plain Python would."""

import sys

import pytest

from manilock.tables.cells import Cells, Rows
from manilock.tables.protocol import read_ids
from manilock.tables.text_table import read_rows

SPACES = [c for c in map(chr, range(sys.maxunicode)) if c.isspace() and c not in "\r\n"]


def test_white_space_is_what_python_takes_for_it():
    text = "\n".join(f"{s}a{s}{s}\u200bb{s}" for s in SPACES)
    assert list(read_rows(text.encode(), "t").cells) == [("a", "\u200bb")] * len(SPACES)
    for space in " \v\f\x1c\x1d\x1e\x1f":
        assert list(read_rows(f"{space}a{space}b".encode(), "t").cells) == [("a", "b")]
    text = "\n".join(f"{s}a{s},{s}b{s}" for s in SPACES)
    assert list(read_rows(text.encode(), "t").cells) == [("a", "b")] * len(SPACES)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("a b\nc d", {1: ("a", "b"), 2: ("c", "d")}),
        ("a b c\nd  e\n", {1: ("a", "b", "c"), 2: ("d", "e")}),
        ("a,b\n\n,\n# c,d\n e , \n", {1: ("a", "b"), 5: ("e", "")}),
        ("a\n\nNA\n", {1: ("a",), 3: ("NA",)}),
    ],
)
def test_rows_of_one_width(text, rows):
    table = read_rows(text.encode(), "t")
    assert dict(zip(table.lines, table.cells, strict=True)) == rows


def test_a_long_table_keeps_its_rows_and_their_line_numbers():
    lines = ["", "# note", "a,,", "b,c,d,e", ",f"] * 4000
    table = read_rows("\n".join(lines).encode(), "t")
    expected = {n: tuple(line.split(",")) for n, line in enumerate(lines, 1) if "," in line}
    assert list(zip(table.lines, table.cells, strict=True)) == list(expected.items())
    assert table.cells.filled_widths().tolist() == [1, 4, 2] * 4000
    assert table.cells.column(-1) == ["", "e", "f"] * 4000
    assert table.after(9000).cells.find(("", "f")) == 1
    assert Rows.of([(), ("", ""), ("a",)]).filled_widths().tolist() == [0, 0, 1]


@pytest.mark.parametrize("values", [["b", None, "a"] * 3000, list(map(str, range(9000)))])
def test_a_column_reads_like_a_list(values):
    cells = Cells(values)
    assert [cells[index] for index in (0, 200, 8999, -1)] == [values[i] for i in (0, 200, -1, -1)]
    assert (list(cells), cells[5:9]) == (values, values[5:9])
    assert (cells.distinct, cells.distinct_count) == (list(dict.fromkeys(values)), len(set(values)))
    assert cells.map(repr) == list(map(repr, values))
    assert [v in cells for v in (None, "a", "7")] == [v in values for v in (None, "a", "7")]


def test_a_quoted_blank_above_a_list_is_a_title():
    assert read_ids(b'" "\n"d/a.wav"\n"d/b.wav"', "t") == ["d/a.wav", "d/b.wav"]
