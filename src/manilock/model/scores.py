"""What `score` returns, and what `diff` adds when it is given scores. Rates are in percent."""

from typing import ClassVar, Literal

import msgspec

from manilock.model.asv import AsvErrors
from manilock.model.display import Displayed
from manilock.model.metrics import METRICS, MetricName
from manilock.model.score_pattern import ScorePattern

EerRule = Literal["asvspoof", "interpolated"]
Higher = Literal["bonafide", "spoof"]
Unit = Literal["clip", "speaker"]
ClaimVerdict = Literal["impossible", "possible", "uninformative"]

DEFAULT_DRAWS = 1000
MAX_DRAWS = 100_000
#: How far a published EER may lie from the computed one: tables truncate to two decimals.
TOLERANCE = 0.01


class ScoreSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keyword arguments of `score`, from which a result can be computed again."""

    rule: EerRule = "asvspoof"
    #: The class that a higher score stands for.
    higher: Higher = "bonafide"
    #: The label, such as 0 or 1, that means bona fide.
    bonafide: str | None = None
    #: The column of the scores, by its header or its number from 1.
    column: str | None = None
    #: Each value of `--columns`, such as "name,-,score".
    columns: tuple[str, ...] = ()
    split: tuple[str, ...] = ()
    where: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    threshold: float | None = None
    tuned_threshold: float | None = None
    #: The number of draws; 0 for no intervals.
    bootstrap: int = DEFAULT_DRAWS
    resample: Unit = "clip"
    seed: int = 0
    asv_errors: AsvErrors | None = None


class ScoreFile(msgspec.Struct, frozen=True, kw_only=True):
    """A score file, identified by its hash."""

    #: The file's name, without its folders.
    name: str
    sha256: str
    #: Its last folders, if they are needed to tell it from another file in the result.
    folder: str = ""

    @property
    def label(self) -> str:
        """Its name in messages and tables."""
        return f"{self.folder}/{self.name}" if self.folder else self.name


class Interval(msgspec.Struct, frozen=True, kw_only=True):
    """A percentile bootstrap interval."""

    low: float
    high: float
    level: int = 95
    draws: int
    resample: Unit
    seed: int


class Seeds(msgspec.Struct, frozen=True, kw_only=True):
    """The spread of several runs, as a sample standard deviation. It is not an interval."""

    mean: float
    sd: float
    n: int


class Decisions(msgspec.Struct, frozen=True, kw_only=True):
    """How well the scored clips are classified. Spoof is the positive class."""

    #: Null for the classes that the score file itself predicts.
    threshold: float | None
    #: Where the threshold comes from, such as "as given".
    basis: str
    balanced_accuracy: float | None
    #: The same, with every unscored clip counted as an error.
    worst_balanced_accuracy: float | None
    #: Bona fide clips that are called spoof.
    false_positive_rate: float | None
    #: Spoofs that are called bona fide.
    false_negative_rate: float | None
    macro_f1: float | None
    #: The classes that `macro_f1` averages over: 3 where `partial` is predicted.
    classes: int = 2


class Metrics(Displayed, frozen=True, kw_only=True):
    """The metrics of the scored clips. `trials` counts every labelled clip, scored or not."""

    trials: int
    bonafide: int
    spoof: int
    unscored: int
    #: These are null where one class has no scored clip. Only the EER is in percent.
    min_dcf: float | None = None
    act_dcf: float | None = None
    #: In bits. JSON has null for infinity.
    cllr: float | None = None
    #: The revised form of 2021 and the legacy form of 2019, where the verifier's errors are known.
    min_tdcf: float | None = None
    min_tdcf_legacy: float | None = None
    #: The lowest and highest EER that scores for the unscored clips could give.
    eer_range: tuple[float, float] | None = None
    #: The EER's interval, or its spread over several files.
    interval: Interval | None = None
    seeds: Seeds | None = None
    #: The same for each metric, by its key.
    intervals: dict[MetricName, Interval] = {}
    spreads: dict[MetricName, Seeds] = {}
    default: Decisions | None = None
    tuned: Decisions | None = None
    predicted: Decisions | None = None
    #: Expected calibration error over ten equal bins, where all scores lie in 0 to 1.
    calibration_error: float | None = None

    def value_of(self, metric: MetricName) -> float | None:
        """Return a metric by its key."""
        value: float | None = getattr(self, metric)
        return value


class Subgroup(Metrics, frozen=True, kw_only=True):
    """The metrics of the clips that have one value of a field, such as one attack."""

    _leading_fields: ClassVar = ("field", "value", "eer")

    field: str
    #: Null for the clips that have no value.
    value: str | None
    #: Null where one class has no scored clip.
    eer: float | None
    #: Whether these spoofs are scored against all bona fide clips.
    shares_bonafide: bool = False


class Coverage(msgspec.Struct, frozen=True, kw_only=True):
    """How many of an attack's clips have a score. Clips with no attack are listed by class."""

    attack: str
    clips: int
    scored: int


class MetricGap(msgspec.Struct, frozen=True, kw_only=True):
    """One metric of two systems, on the trials that both scored."""

    a: float
    b: float
    #: B minus A, with its paired interval.
    gap: float
    interval: Interval | None


class Disagreements(msgspec.Struct, frozen=True, kw_only=True):
    """The bona fide clips and the spoofs that only one system gets wrong, at its EER threshold."""

    only_a: tuple[int, int]
    only_b: tuple[int, int]


class PairedComparison(msgspec.Struct, frozen=True, kw_only=True):
    """System A against system B, on the trials that both scored, or on a subgroup of them."""

    trials: int
    #: B's EER minus A's, so that it is positive where A is better, with its paired interval.
    gap: float
    interval: Interval | None
    #: The paired test of that gap, two-sided. By speaker, `z` follows Student's t, and both are
    #: null if a class has only one speaker.
    z: float | None
    p: float | None
    #: The weaker test that needs only the EERs and the counts, for comparing with papers.
    unpaired_z: float | None
    unpaired_p: float | None
    disagreements: Disagreements
    metrics: dict[MetricName, MetricGap]
    #: For all trials: B's own result, without intervals, and the comparison in each subgroup.
    other: "ScoreResult | None" = None
    groups: "tuple[PairedComparison, ...]" = ()
    #: For a subgroup: which it is, and `p` by Holm's correction for all those of its field.
    field: str | None = None
    value: str | None = None
    holm_p: float | None = None


class ScoreResult(Metrics, frozen=True, kw_only=True):
    """The result of `score`. For several files, each metric is the mean of those in `runs`."""

    _leading_fields: ClassVar = ("name", "eer")

    name: str
    eer: float
    rule: EerRule
    #: The metric by which the corpus's organisers rank systems.
    main_metric: MetricName = "eer"
    #: Whether all the scores of a file lie between 0 and 1.
    probabilities: bool = False
    #: The verifier behind the t-DCF, and where its errors come from.
    asv_errors: AsvErrors | None = None
    asv_source: str | None = None
    #: Null unless `name` is a pin.
    version: str | None = None
    digest: str | None = None
    #: The splits of the trials.
    splits: tuple[str, ...] = ()
    files: tuple[ScoreFile, ...]
    settings: ScoreSettings
    #: The unscored clips. `failed` of them have a row, with NaN or a failure in it.
    unscored_ids: tuple[str, ...] = ()
    failed: int = 0
    #: Rows that name no clip of `name`.
    unmatched: int = 0
    #: Clips that are not trials, because their label is not a known class.
    unlabelled: int = 0
    #: What the other sign would give, where `eer` is above 50.
    reversed_eer: float | None = None
    coverage: tuple[Coverage, ...] = ()
    groups: tuple[Subgroup, ...] = ()
    runs: "tuple[ScoreResult, ...]" = ()
    against: PairedComparison | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def presented_metrics(self) -> list[MetricName]:
        """The metrics that have a value and make sense for these scores, the main one first."""
        return [
            name
            for name in dict.fromkeys([self.main_metric, *METRICS])
            if self.value_of(name) is not None
            and not (self.probabilities and METRICS[name].needs_ratios)
        ]


class GapParts(msgspec.Struct, frozen=True, kw_only=True):
    """Points of EER that add up to the gap. They are counted in this order and prove no cause."""

    membership: float = 0.0
    labels: float = 0.0
    audio: float = 0.0
    unknown: float = 0.0
    unexplained: float = 0.0


class AudioShare(msgspec.Struct, frozen=True, kw_only=True):
    """What the changed clips of one attack, or of one cause, add to `parts.audio`."""

    name: str
    clips: int
    points: float


class Moved(msgspec.Struct, frozen=True, kw_only=True):
    """A clip whose score changed, with both scores as written. JSON has null for infinity."""

    a: str
    b: str
    score_a: float | None
    score_b: float | None
    label: str
    attack: str
    audio: str


class ScoreGap(msgspec.Struct, frozen=True, kw_only=True):
    """The gap between two EERs. Two score files give `gap` and `parts`; one gives `reachable`."""

    rule: EerRule
    higher: Higher
    files: tuple[ScoreFile, ...]
    eer_a: float
    unscored_a: int
    coverage_a: tuple[Coverage, ...]
    eer_b: float | None = None
    unscored_b: int | None = None
    coverage_b: tuple[Coverage, ...] = ()
    #: B minus A.
    gap: float | None = None
    interval: Interval | None = None
    parts: GapParts | None = None
    #: How many clips each part concerns. The last three count only scores that moved.
    part_clips: dict[str, int] = {}
    audio_by_attack: tuple[AudioShare, ...] = ()
    audio_by_cause: tuple[AudioShare, ...] = ()
    #: The clips that both sides scored, and each side's EER on them.
    shared: int | None = None
    shared_eer_a: float | None = None
    shared_eer_b: float | None = None
    moved: tuple[Moved, ...] = ()
    #: The lowest and highest EER that B can have under `assumption`, if `free` scores change.
    reachable: tuple[float, float] | None = None
    free: int | None = None
    assumption: str | None = None
    claimed: float | None = None
    verdict: ClaimVerdict | None = None
    #: What differs between the recorded runs that wrote the two files, apart from the data.
    setup: tuple[str, ...] = ()
    #: What two score files show on their own, as `explain` finds it.
    pattern: ScorePattern | None = None
    #: One sentence on what the evidence does and does not show.
    conclusion: str = ""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
