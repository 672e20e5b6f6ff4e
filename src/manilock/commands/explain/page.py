"""An explanation as one HTML file that needs nothing else, and runs no script."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from manilock.commands.explain.details import detail_rows, listed_groups
from manilock.commands.explain.features import as_floats
from manilock.commands.explain.pattern import Finding
from manilock.commands.explain.sentences import describe_where
from manilock.commands.score.eer import Floats, Ints
from manilock.reports.path_shortener import PathShortener
from manilock.reports.templates import page_templates
from manilock.results.explain import Explanation

#: A plot has at most this many dots of each colour. Clips in one square then share a dot.
_MAX_DOTS, _MAX_GROUPS = 4000, 60
_TICKS = 5


class Axis(NamedTuple):
    """A title, and each tick's label and position from 0 to 1."""

    title: str
    ticks: list[tuple[str, float]]


class Plot(NamedTuple):
    """A scatter plot. Each dot has a position from 0 to 1 on both axes, and a text for hovering."""

    title: str
    x: Axis
    y: Axis
    #: The ends of the line on which equal scores lie, if the plot has one.
    line: tuple[float, float] | None
    dots: dict[str, list[tuple[float, float, str]]]


def render_page(
    result: Explanation,
    clips: pa.Table,
    scores: Sequence[Floats],
    finding: Finding | None,
    user_paths: Sequence[str],
) -> str:
    """Return the page. `user_paths` are the files that the user named, which it shortens."""
    legend: dict[str, str] = {}
    plots: list[Plot] = []
    if finding and finding.pattern.shared:
        a, b = scores
        shared = ~np.isnan(a) & ~np.isnan(b)
        is_located = bool(result.where)
        series = {
            "unchanged": ("agree", ~finding.moved & ~finding.members),
            "a": (
                "other clips that moved" if is_located else "moved",
                finding.moved & ~finding.members,
            ),
            "b": (describe_where(result.where), finding.members),
        }
        rows = {kind: np.flatnonzero(shared & mask) for kind, (_, mask) in series.items()}
        rows = {kind: members for kind, members in rows.items() if len(members)}
        legend = {kind: f"{series[kind][0]} ({len(members):,})" for kind, members in rows.items()}
        plots = list(_plots(result, clips, a, b, rows))
    groups = listed_groups(result.claimed, _MAX_GROUPS) if result.claimed else []
    template = page_templates(__package__, PathShortener(user_paths)).get_template("page.html")
    return template.render(
        result=result,
        details=list(detail_rows(result)),
        plots=plots,
        legend=legend,
        groups=groups,
    )


def _plots(
    result: Explanation, clips: pa.Table, a: Floats, b: Floats, rows: dict[str, Ints]
) -> Iterator[Plot]:
    shown = np.concatenate(list(rows.values()))

    def dots(x: Floats, y: Floats) -> dict[str, list[tuple[float, float, str]]]:
        return {
            kind: list(_dots(x, y, members, clips["id"], a, b)) for kind, members in rows.items()
        }

    name_a, name_b = (
        f"{letter}: {file.name}" for letter, file in zip("AB", result.files, strict=True)
    )
    if result.pattern and result.pattern.relation and result.verdict != "misaligned":
        (x, axis_a), (y, axis_b) = _scale(a, a[shown], name_a), _scale(b, b[shown], name_b)
        yield Plot("Score against score", axis_a, axis_b, None, dots(x, y))
        return
    both = np.append(a[shown], b[shown])
    (x, axis_a), (y, axis_b) = _scale(a, both, name_a), _scale(b, both, name_b)
    yield Plot("Score against score", axis_a, axis_b, (0, 1), dots(x, y))

    for condition in result.where:
        if not condition.values and condition.field in clips.column_names:
            values = as_floats(clips[condition.field])
            x, axis_a = _scale(values, values[shown], condition.field)
    with np.errstate(all="ignore"):
        change = np.where(a == b, 0, b - a)
    y, axis_b = _scale(np.append(change, 0), np.append(change[shown], 0), "B minus A")
    yield Plot("The change in each score", axis_a, axis_b, (y[-1], y[-1]), dots(x, y))


def _scale(values: Floats, shown: Floats, title: str) -> tuple[Floats, Axis]:
    """Return positions on an axis with round ticks that spans `shown`. Infinity is at an end."""
    finite = np.clip(shown[np.isfinite(shown)], -1e100, 1e100)
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
    margin = (high - low) / 40 or 1
    low, high = low - margin, high + margin
    power = 10 ** np.floor(np.log10((high - low) / _TICKS))
    step = next(power * n for n in (1, 2, 5, 10) if (high - low) / (power * n) <= _TICKS + 1)
    ticks = np.arange(np.ceil(low / step), high / step) * step + 0.0
    labels = [(f"{tick:,.10g}", (tick - low) / (high - low)) for tick in ticks.tolist()]
    return (np.nan_to_num(np.clip(values, low, high), nan=low) - low) / (high - low), Axis(
        title, labels
    )


def _dots(
    x: Floats, y: Floats, rows: Ints, ids: pa.ChunkedArray, a: Floats, b: Floats
) -> Iterator[tuple[float, float, str]]:
    counts, squares = np.ones(len(rows), np.int64), 512
    drawn = rows
    while len(drawn) > _MAX_DOTS:
        cells = np.round(x[rows] * squares) * (squares + 1) + np.round(y[rows] * squares)
        _, firsts, counts = np.unique(cells, return_index=True, return_counts=True)
        drawn, squares = rows[firsts], int(squares / 1.5)
    for row, id, count in zip(drawn, ids.take(drawn).to_pylist(), counts.tolist(), strict=True):
        others = f", and {count - 1:,} more here" if count > 1 else ""
        yield x[row], y[row], f"{id}: {a[row]:.5g} to {b[row]:.5g}{others}"
