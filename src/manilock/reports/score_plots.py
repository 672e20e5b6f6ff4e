"""The layout of the plots of scores, which the HTML page and the Markdown report both draw."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

from msgspec.structs import asdict

from manilock.model.scores import Coverage, ScoreGap
from manilock.text import pluralize

Point = tuple[float, float]

_TICKS = (0.01, 0.1, 1, 5, 20, 50, 80, 95, 99)
OTHER_SETUP = "with another score, from another setup"
_PART_PHRASES = {
    "membership": "that only one side scored",
    "labels": "in another class",
    "audio": "with other audio and score",
    "unknown": "not compared, with another score",
    "unexplained": "with the same samples, another score",
}


class WaterfallStep(NamedTuple):
    """A row of the waterfall. It runs from `start` to `end`, on an axis from 0 to 1."""

    name: str
    figure: str
    note: str
    start: float
    end: float
    #: One of "level" (an EER), "rise", "fall", "still" and "range".
    shape: str


def waterfall(gap: ScoreGap) -> list[WaterfallStep]:
    """Return the steps from A's EER to B's. With one score file, show the range that B can have."""

    def level(name: str, eer: float, note: str) -> WaterfallStep:
        return WaterfallStep(name, f"{eer:.2f}%", note, eer, eer, "level")

    steps = [level("EER on A", gap.eer_a, _describe_coverage(gap.coverage_a))]
    if gap.parts and gap.eer_b is not None:
        for name, points in asdict(gap.parts).items():
            start, clips = steps[-1].end, gap.part_clips[name]
            phrase = OTHER_SETUP if gap.setup and name == "unexplained" else _PART_PHRASES[name]
            note = f"{pluralize(clips, 'clip')} {phrase}" if clips else ""
            shape = "still" if not round(points, 2) else "rise" if points > 0 else "fall"
            figure = "0.00" if shape == "still" else f"{points:+.2f}"
            steps.append(WaterfallStep(name, figure, note, start, start + points, shape))
        steps.append(level("EER on B", gap.eer_b, _describe_coverage(gap.coverage_b)))
    if gap.reachable:
        low, high = gap.reachable
        note = f"with any scores for {pluralize(gap.free or 0, 'clip')}"
        steps.append(
            WaterfallStep("reachable on B", f"{low:.2f} to {high:.2f}%", note, low, high, "range")
        )
    if gap.claimed is not None:
        steps.append(level("claimed for B", gap.claimed, gap.verdict or ""))
    ends = [end for step in steps for end in (step.start, step.end)]
    # A gap too small to print should not fill the axis.
    middle, span = (min(ends) + max(ends)) / 2, max(max(ends) - min(ends), 0.1)
    return [
        step._replace(
            start=(step.start - middle) / span + 0.5, end=(step.end - middle) / span + 0.5
        )
        for step in steps
    ]


def _describe_coverage(coverage: Sequence[Coverage]) -> str:
    scored, clips = sum(c.scored for c in coverage), sum(c.clips for c in coverage)
    return f"{f'{scored:,} of ' * (scored < clips)}{pluralize(clips, 'clip')} scored"


def plot_notes(gap: ScoreGap) -> Iterator[str]:
    """Yield what a reader needs to know of how the figures were made."""
    if gap.gap is not None:
        text = f"The gap is {gap.gap:+.2f} points"
        if interval := gap.interval:
            text += (
                f", with a paired {interval.level}% interval of {interval.low:+.2f} to "
                f"{interval.high:+.2f} ({pluralize(interval.draws, 'draw')} by "
                f"{interval.resample}, seed {interval.seed})"
            )
        yield f"{text}."
        yield "The parts are an accounting in the order shown."
    if gap.assumption:
        yield f"Assumption: {gap.assumption}"
    files = " and ".join(f"{file.name} (SHA-256 {file.sha256[:12]})" for file in gap.files)
    higher = gap.higher.replace("bonafide", "bona fide")
    yield f"EERs are by the {gap.rule} rule, from {files}, where higher means {higher}."
    yield from gap.notes


def score_ticks(span: tuple[float, float]) -> list[tuple[str, float]]:
    """Return labels and positions for an axis's ends and middle, with enough digits to differ."""
    low, high = span
    ticks = {low / 2 + high / 2: 0.5, high: 1.0, low: 0.0}
    digits = next(n for n in range(3, 18) if len({f"{t:.{n}g}" for t in ticks}) == len(ticks))
    return [(f"{score:.{digits}g}", ticks[score]) for score in sorted(ticks)]


class DetAxis:
    """Error rates in percent on the normal deviate scale, with room for these EERs."""

    def __init__(self, gap: ScoreGap) -> None:
        self.eers = [eer for eer in (gap.eer_a, gap.eer_b) if eer is not None]
        self.low = 0.01 if min(self.eers) < 0.5 else 0.1 if min(self.eers) < 10 else 1
        self.high = 80 if max(self.eers) < 20 else 99
        self.ticks = [(f"{tick:g}", self(tick)) for tick in _TICKS if self.low <= tick <= self.high]

    def __call__(self, percent: float) -> float:
        """Return a position from 0 to 1. A rate beyond the axis is placed at its end."""
        clamped = min(max(percent, self.low), self.high)
        deviate, low, high = (NormalDist().inv_cdf(p / 100) for p in (clamped, self.low, self.high))
        return (deviate - low) / (high - low)

    def trace(self, curve: Sequence[Point]) -> Iterator[tuple[Point, Point]]:
        """Yield a curve's segments, except those that lie beyond the axes."""
        for start, end in pairwise((self(x), self(y)) for x, y in curve):
            if all(0 < first + second < 2 for first, second in zip(start, end, strict=True)):
                yield start, end
