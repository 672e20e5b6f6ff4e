"""What `diff` and `demo` return."""

from typing import Literal

from manilock.model.scores import ScoreGap
from manilock.results.base import Result
from manilock.results.explain import Explanation
from manilock.results.pins import PinResult, VerifyResult
from manilock.results.records import Conflict

#: The number of steps along each axis of the plot that sets A's scores against B's.
GRID = 120

#: What became of a clip's audio: the same bytes (`identical`), the same samples (`repacked`), the
#: same recording, processed (`altered`), another id's recording (`misplaced`), another recording
#: (`replaced`), or not settled by the evidence (`unknown`).
AudioChange = Literal["identical", "repacked", "altered", "misplaced", "replaced", "unknown"]
#: How an `altered` clip was processed. `resynthesised` goes with `replaced` or `unknown` instead:
#: the same utterance and timing with another waveform, which is never the same recording.
Cause = Literal[
    "resampled",
    "rate_header",
    "speed",
    "requantized",
    "gain",
    "polarity",
    "channels",
    "trimmed",
    "padded",
    "repeated",
    "cut",
    "filtered",
    "clipped",
    "noise",
    "lossy",
    "other",
    "resynthesised",
]


class Sizes(Result, frozen=True, kw_only=True, gc=False):
    """The size of each cause of an alteration. Null where it does not apply or was not measured."""

    #: What was measured: the two waveforms, or only the manifests' sketches and columns.
    evidence: Literal["audio", "sketch"]
    #: Each of these four is a pair: the value in A, and the value in B.
    rate: tuple[int, int] | None = None
    channels: tuple[int, int] | None = None
    bits: tuple[int, int] | None = None
    codec: tuple[str, str] | None = None
    #: The frequency above which one side has lost the other's signal, as a lower rate causes.
    bandwidth_hz: int | None = None
    #: The change of level from A to B.
    gain_db: float | None = None
    #: Samples that B has gained (positive) or lost (negative) at each end, at A's rate.
    start: int | None = None
    end: int | None = None
    #: How many times faster B plays than A, for `speed` and `rate_header`.
    speed: float | None = None
    #: How many times B holds the clip, for `repeated`.
    repeats: float | None = None
    #: How many stretches were removed inside the clip, and their samples in all, at A's rate.
    cuts: int | None = None
    cut_samples: int | None = None
    #: The least and the greatest gain of the filter, at the frequencies where it was measured.
    filter_db: tuple[float, float] | None = None
    #: The level at which the samples saturate, where full scale is 1.
    clip_level: float | None = None
    #: The power of the signal over that of the added noise.
    snr_db: float | None = None
    #: The difference that is left after replaying the causes, relative to the signal.
    residual_db: float | None = None
    #: The same as a root mean square in steps of 16-bit audio. Dither is about 1.
    residual_steps: float | None = None


class ClipDiff(Result, frozen=True, kw_only=True, gc=False):
    """One clip that differs. `a` is null if it was added, and `b` if it was removed."""

    #: The clip's id in A and in B. They differ if it was renamed.
    a: str | None
    b: str | None
    #: The fields that changed, and each one's value in A and in B.
    fields: tuple[str, ...] = ()
    values: dict[str, tuple[str | None, str | None]] | None = None
    #: What became of the audio. Null unless both sides have bytes to compare.
    audio: AudioChange | None = None
    #: For `altered`: how the audio was processed. Otherwise empty, or only `resynthesised`.
    causes: tuple[Cause, ...] = ()
    #: The causes' measured sizes, which `detail` gives in words.
    sizes: Sizes | None = None
    #: For `misplaced`: the id that the recording in `b` had in A.
    holds: str | None = None
    detail: str = ""
    #: True where the samples differ, but were found to be the same after the pin's transform.
    same_after_transform: bool = False
    #: The clip's pin, when several pins are compared with their data at once.
    pin: str | None = None


class FileDiff(Result, frozen=True, kw_only=True):
    """A file that differs and is not a clip, such as a protocol or a checkpoint."""

    path: str
    #: Its role in the manifest, such as `sidecar` or `unlisted`.
    role: str
    change: Literal["added", "removed", "changed"]
    #: The file's pin, when several pins are compared with their data at once.
    pin: str | None = None


class DiffCounts(Result, frozen=True, kw_only=True):
    """How many clips changed in each way."""

    #: How many clips each side has.
    a: int = 0
    b: int = 0
    unchanged: int = 0
    added: int = 0
    removed: int = 0
    renamed: int = 0
    #: Clips with a changed field, such as the label.
    fields: int = 0
    #: These six count every pair of clips by what became of its audio; see `AudioChange`.
    identical: int = 0
    repacked: int = 0
    altered: int = 0
    misplaced: int = 0
    replaced: int = 0
    unknown: int = 0


class Finding(Result, frozen=True, kw_only=True):
    """One kind of difference, and the field that best isolates it."""

    kind: str
    #: How many clips differ in this way.
    clips: int
    #: The field, and its values, that set those clips apart from the rest. Null if none does.
    field: str | None = None
    values: tuple[str, ...] = ()
    #: The finding as a sentence.
    text: str


class Conversion(Result, frozen=True, kw_only=True):
    """A chain of steps that makes clips of B from those of A, as replaying it has shown."""

    #: A value for `--transform`.
    chain: str
    #: How many of B's clips the chain reproduces, to within one 16-bit step RMS. A clip counts for
    #: only one chain.
    clips: int
    #: How many of those it reproduces bit for bit.
    exact: int
    #: The field, and its values, that set those clips apart from the rest. Null if none does.
    field: str | None = None
    values: tuple[str, ...] = ()
    #: The conversion as a sentence.
    text: str


class Side(Result, frozen=True, kw_only=True):
    """One of the two things that were compared."""

    name: str
    clips: int
    #: Null unless the side is a pin.
    digest: str | None = None
    version: str | None = None


class Diff(Result, frozen=True, kw_only=True):
    """The differences between two sides. It is false only if they were shown to be the same."""

    #: True only if `status` is `same`.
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
    #: How B's clips were made from A's, the largest group first.
    conversions: tuple[Conversion, ...] = ()
    findings: tuple[Finding, ...] = ()
    #: How the two sides' transforms differ, in words.
    transform: tuple[str, ...] = ()
    #: Every clip that differs.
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
    #: How many clips had each kind of change. Each counts once, under its most serious change or as
    #: `unchanged`.
    kinds: dict[str, int]
    #: How many clips have another id, and how many a changed field, whatever became of their audio.
    renamed: int = 0
    fields: int = 0


class ScatterCell(Result, frozen=True, array_like=True):
    """The clips in one square of the plot that sets A's scores against B's."""

    #: The square's position. Each runs from 0 to `GRID` across the span of the scores.
    a: int
    b: int
    label: str
    #: What became of these clips' audio.
    audio: str
    clips: int


class ScorePlots(Result, frozen=True, kw_only=True):
    """The data from which a report draws its plots of scores."""

    #: A DET curve for each score file: percent of spoofs accepted, and of bona fide rejected.
    curves: tuple[tuple[tuple[float, float], ...], ...]
    #: The lowest and highest finite score of the clips that both sides scored.
    span: tuple[float, float] | None = None
    #: How many of those clips have an infinite score, and are put at an end of the span.
    infinite: int = 0
    cells: tuple[ScatterCell, ...] = ()


class Comparison(Diff, frozen=True, kw_only=True):
    """What `diff` returns. It is false only if the sides were shown to be the same."""

    #: Results that disagree, one claimed on each side.
    conflicts: tuple[Conflict, ...] = ()
    #: Why the two sides' EERs differ, if score files were given.
    scores: ScoreGap | None = None
    #: The data for a report's charts. Filled only if a report is written, or with `detailed`.
    breakdown: tuple[BreakdownGroup, ...] = ()
    plots: ScorePlots | None = None


class Demo(Result, frozen=True, kw_only=True):
    """What `demo` returns: the result of each command that it runs on its synthetic corpus."""

    synthetic: Literal[True] = True
    #: The project that the demo made.
    folder: str
    pins: tuple[PinResult, ...]
    verify: VerifyResult
    diff: Comparison
    explain: Explanation
