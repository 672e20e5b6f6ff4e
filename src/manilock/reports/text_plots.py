"""Draw plots in characters, since a pull request cannot show an embedded image."""

from collections.abc import Iterator, Mapping

from manilock.reports.score_plots import DetAxis, WaterfallStep, score_ticks
from manilock.results.diff import GRID, ScorePlots

_WIDTH, _HEIGHT, _BAR_WIDTH = 48, 16, 24
_MARKS = {"level": "|", "still": ":", "rise": "+", "fall": "-", "range": "="}

_Marks = dict[tuple[int, int], str]


def waterfall_lines(steps: list[WaterfallStep]) -> Iterator[str]:
    """Yield a row with a bar for each step from one EER to the other."""
    name_width, figure_width = (
        max(len(step.name) for step in steps),
        max(len(step.figure) for step in steps),
    )
    for step in steps:
        start, end = sorted(round(position * _BAR_WIDTH) for position in (step.start, step.end))
        bar = " " * start + _MARKS[step.shape] * (1 if step.shape == "still" else end - start + 1)
        cells = (
            step.name.ljust(name_width),
            step.figure.rjust(figure_width),
            bar.ljust(_BAR_WIDTH + 1),
            step.note,
        )
        yield "  ".join(cells).rstrip()


def det_lines(plots: ScorePlots, axis: DetAxis) -> Iterator[str]:
    """Yield the DET curves, drawn with the letters A and B."""
    marks: _Marks = {}
    for letter, curve in zip("AB", plots.curves, strict=False):
        for (x0, y0), (x1, y1) in axis.trace(curve):
            parts = 1 + round((abs(x1 - x0) + abs(y1 - y0)) * _WIDTH)
            for share in (part / parts for part in range(parts + 1)):
                cell = _cell(x0 + (x1 - x0) * share, y0 + (y1 - y0) * share)
                marks[cell] = letter if marks.get(cell, letter) == letter else "#"
    for letter, eer in zip("AB", axis.eers, strict=False):
        marks.setdefault(_cell(axis(eer), axis(eer)), letter)
    yield "bona fide rejected, %" + "   (# is both sides)" * (len(plots.curves) > 1)
    yield from _draw_with_axes(marks, dict(axis.ticks), "spoof accepted, %")


def scatter_lines(plots: ScorePlots) -> Iterator[str]:
    """Yield the plot of each clip's score on B against its score on A."""
    assert plots.span
    marks: _Marks = {}
    for cell in plots.cells:
        position = _cell(cell.a / GRID, cell.b / GRID)
        mark = {"identical": ".", "repacked": ".", "unknown": "?"}.get(cell.audio, "x")
        marks[position] = max(mark, marks.get(position, mark))
    yield "score on B   (. same samples, x other audio, ? not compared)"
    yield from _draw_with_axes(marks, dict(score_ticks(plots.span)), "score on A")


def _cell(x: float, y: float) -> tuple[int, int]:
    return round(x * _WIDTH), round(y * _HEIGHT)


def _draw_with_axes(marks: _Marks, ticks: Mapping[str, float], title: str) -> Iterator[str]:
    margin, row_labels = (
        max(map(len, ticks)),
        {_cell(0, position)[1]: name for name, position in ticks.items()},
    )
    for y in range(_HEIGHT, -1, -1):
        row = "".join(marks.get((x, y), " ") for x in range(_WIDTH + 1))
        yield f"{row_labels.get(y, ''):>{margin}} |{row}".rstrip()
    yield f"{'':{margin}} +{'-' * (_WIDTH + 1)} {title}"
    column_labels = ""
    for name, position in ticks.items():
        column_labels = column_labels.ljust(_cell(position, 0)[0]) + name
    yield f"{'':{margin}}  {column_labels}"
