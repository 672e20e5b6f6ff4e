"""What `diff` and `demo` return."""

from typing import Literal

from manilock.model.scores import ScoreGap
from manilock.results.base import Result
from manilock.results.pins import PinResult, VerifyResult
from manilock.results.records import Conflict

GRID = 120

AudioChange = Literal["identical", "repacked", "altered", "misplaced", "replaced", "unknown"]
Cause = Literal[
    "resampled",
    "requantized",
    "gain",
    "polarity",
    "channels",
    "trimmed",
    "padded",
    "lossy",
    "other",
]


class Sizes(Result, frozen=True, kw_only=True, gc=False):
    """How large each cause is. Null where it does not apply, or was not measured."""

    #: What was measured: the two waveforms, or only the manifests' sketches and columns.
    evidence: Literal["audio", "sketch"]
    #: In A and in B.
    rate: tuple[int, int] | None = None
    channels: tuple[int, int] | None = None
    bits: tuple[int, int] | None = None
    codec: tuple[str, str] | None = None
    #: The frequency above which one side has lost the other's sound, as after a lower rate.
    bandwidth_hz: int | None = None
    gain_db: float | None = None
    #: Samples that B has gained (positive) or lost (negative) at each end, at A's rate.
    start: int | None = None
    end: int | None = None
    #: What is left after aligning and matching the level, relative to the signal.
    residual_db: float | None = None
    #: The same as a root mean square in steps of 16-bit audio. Dither is about 1.
    residual_steps: float | None = None


class ClipDiff(Result, frozen=True, kw_only=True, gc=False):
    """One clip that differs. `a` is null if it was added, and `b` if it was removed."""

    a: str | None
    b: str | None
    #: The fields that changed, and each one's value in A and in B.
    fields: tuple[str, ...] = ()
    values: dict[str, tuple[str | None, str | None]] | None = None
    #: Null where there are not two clips' bytes to compare.
    audio: AudioChange | None = None
    causes: tuple[Cause, ...] = ()
    #: The causes' measured sizes, which `detail` gives in words.
    sizes: Sizes | None = None
    #: For `misplaced`: the id in A of the recording that `b` now holds.
    holds: str | None = None
    detail: str = ""
    #: True where the samples differ, but were found to be the same after the pin's transform.
    same_after_transform: bool = False
    #: Set when several pins are compared with their data at once.
    pin: str | None = None


class FileDiff(Result, frozen=True, kw_only=True):
    """A file that is not a clip, such as a protocol or a checkpoint."""

    path: str
    role: str
    change: Literal["added", "removed", "changed"]
    pin: str | None = None


class DiffCounts(Result, frozen=True, kw_only=True):
    """`a` and `b` count each side's clips. The six kinds of `audio` count all pairs."""

    a: int = 0
    b: int = 0
    unchanged: int = 0
    added: int = 0
    removed: int = 0
    renamed: int = 0
    fields: int = 0
    identical: int = 0
    repacked: int = 0
    altered: int = 0
    misplaced: int = 0
    replaced: int = 0
    unknown: int = 0


class Finding(Result, frozen=True, kw_only=True):
    """One kind of difference, and the field that best isolates it."""

    kind: str
    clips: int
    field: str | None = None
    values: tuple[str, ...] = ()
    text: str


class Side(Result, frozen=True, kw_only=True):
    name: str
    clips: int
    digest: str | None = None
    version: str | None = None


class Diff(Result, frozen=True, kw_only=True):
    """False only if the sides were shown to be the same."""

    same: bool
    #: `not established` means that no difference was found, but something is `unchecked`.
    status: Literal["same", "different", "not established"] = "different"
    #: What was compared on both sides: `ids`, `bytes`, each field, and `other files`.
    compared: tuple[str, ...] = ()
    #: What could not be compared, and how to supply it.
    unchecked: tuple[str, ...] = ()
    a: Side
    b: Side
    counts: DiffCounts
    findings: tuple[Finding, ...] = ()
    transform: tuple[str, ...] = ()
    clips: tuple[ClipDiff, ...] = ()
    files: tuple[FileDiff, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return not self.same


class BreakdownGroup(Result, frozen=True, kw_only=True):
    """The clips that have one value of a field: all of A's, and those that B adds."""

    field: str
    value: str | None
    clips: int
    #: Each clip once, under its gravest change, or as `unchanged`.
    kinds: dict[str, int]
    #: Clips with another id, and with a changed field, whatever became of their audio.
    renamed: int = 0
    fields: int = 0


class ScatterCell(Result, frozen=True, array_like=True):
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
    cells: tuple[ScatterCell, ...] = ()


class Comparison(Diff, frozen=True, kw_only=True):
    """What `diff` returns. False only if the sides were shown to be the same."""

    #: Results that disagree, one claimed on each side.
    conflicts: tuple[Conflict, ...] = ()
    scores: ScoreGap | None = None
    #: What reports draw. Filled only when one is written, or `detailed` is asked for.
    breakdown: tuple[BreakdownGroup, ...] = ()
    plots: ScorePlots | None = None


class Demo(Result, frozen=True, kw_only=True):
    synthetic: Literal[True] = True
    folder: str
    pins: tuple[PinResult, ...]
    verify: VerifyResult
    diff: Comparison
