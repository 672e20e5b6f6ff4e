"""A diff, with what its reports add to it."""

from typing import Literal

from manilock.model.differences import Diff
from manilock.model.record_results import Conflict
from manilock.model.results import PinResult, Result, VerifyResult
from manilock.model.scores import ScoreGap

GRID = 120


class Group(Result, frozen=True, kw_only=True):
    """The clips that have one value of a field: all of A's, and those that B adds."""

    field: str
    value: str | None
    clips: int
    #: Each clip once, under its gravest change, or as `unchanged`.
    kinds: dict[str, int]
    #: Clips with another id, and with a changed field, whatever became of their audio.
    renamed: int = 0
    fields: int = 0


class Cell(Result, frozen=True, array_like=True):
    """Clips with nearly equal scores. `a` and `b` run from 0 to `GRID` across the scores' span."""

    a: int
    b: int
    label: str
    audio: str
    clips: int


class ScorePlots(Result, frozen=True, kw_only=True):
    #: A DET curve for each score file: percent of spoofs accepted, and of bona fide rejected.
    curves: tuple[tuple[tuple[float, float], ...], ...]
    #: The lowest and highest finite score of the clips that both sides scored.
    span: tuple[float, float] | None = None
    #: How many of those clips have an infinite score, and are put at an end of the span.
    infinite: int = 0
    cells: tuple[Cell, ...] = ()


class Comparison(Diff, frozen=True, kw_only=True):
    """What `diff` returns. False only if the sides were shown to be the same."""

    #: Results that disagree, one claimed on each side.
    conflicts: tuple[Conflict, ...] = ()
    scores: ScoreGap | None = None
    #: What reports draw. Filled only when one is written, or `detailed` is asked for.
    breakdown: tuple[Group, ...] = ()
    plots: ScorePlots | None = None


class Demo(Result, frozen=True, kw_only=True):
    synthetic: Literal[True] = True
    folder: str
    pins: tuple[PinResult, ...]
    verify: VerifyResult
    diff: Comparison
