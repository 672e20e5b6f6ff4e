"""What `explain` returns. EERs are in percent."""

from typing import Literal

from manilock.model.score_pattern import ScorePattern, Verdict, Where
from manilock.model.scores import EerRule, Higher, ScoreFile
from manilock.results.base import Result


class MovedScore(Result, frozen=True, kw_only=True):
    """A clip's two scores, as written. JSON has null for infinity."""

    id: str
    a: float | None
    b: float | None


class RunEvidence(Result, frozen=True, kw_only=True):
    """What the records of the runs that wrote the two files show."""

    #: The runs' ids.
    a: str
    b: str
    #: How each aspect in `setup` differs.
    differences: dict[str, tuple[str, ...]]
    #: The aspects that the records do not settle either way.
    unknown: tuple[str, ...] = ()
    #: If the runs are shown to have read other data: how many of the clips that both scored have
    #: other samples, and how many of the scores that moved belong to those.
    changed_audio: int | None = None
    moved_with_audio: int | None = None
    #: The command that says how that data differs.
    command: str | None = None


class GroupRange(Result, frozen=True, kw_only=True):
    """The EERs that are reachable if only the scores of one group of clips differ."""

    field: str
    value: str
    clips: int
    low: float
    high: float
    #: Whether the claimed figure is among them.
    reaches: bool


class RuleFigure(Result, frozen=True, kw_only=True):
    """The EER of the scores by another rule, or on a subset of the clips."""

    kind: Literal["rule", "subset"]
    name: str
    eer: float
    #: Whether it gives the claimed figure, when rounded or truncated to the same digits.
    matches: bool


class ClaimedFigure(Result, frozen=True, kw_only=True):
    """How a published EER could have come from one score file."""

    #: As it was given, so that its precision is known.
    value: str
    #: The names of the rules and subsets in `tried` that give it.
    rules: tuple[str, ...]
    tried: tuple[RuleFigure, ...]
    groups: tuple[GroupRange, ...]


class Experiment(Result, frozen=True, kw_only=True):
    """How the search for the other side's loader went."""

    #: `found`, `not found`, or `not established` where the clips cannot tell.
    status: Literal["found", "not found", "not established"]
    #: Why it is not established.
    reason: str = ""
    launches: int = 0
    #: The clips that were searched on, and those that only served to confirm.
    searched: tuple[str, ...] = ()
    held_out: tuple[str, ...] = ()
    #: The chain that came nearest, which is `chain` if one was found.
    nearest: str | None = None
    #: The largest difference between its scores and the target's, on all those clips.
    residual: float | None = None
    #: The command that locks the chain into the pin.
    command: str | None = None


class Explanation(Result, frozen=True, kw_only=True):
    """What `explain` returns. It is false only if two files were shown to be the `same`."""

    #: The finding, in one sentence.
    headline: str = ""
    #: Null for one score file.
    verdict: Verdict | None = None
    name: str
    files: tuple[ScoreFile, ...]
    rule: EerRule
    higher: Higher
    #: Each file's EER on the clips that it scored, or null if those lack a class.
    eer_a: float | None
    eer_b: float | None = None
    #: B minus A.
    gap: float | None = None
    #: The points of the gap that come from clips which only one side scored, and those that come
    #: from the scores that moved. The rest comes from the noise. The second is null for a subset
    #: on another scale, whose share cannot be told from the rescaling's.
    gap_from_coverage: float | None = None
    gap_from_moved: float | None = None
    #: Which of data, transform, checkpoint, code and settings differ between the recorded runs.
    setup: tuple[str, ...] = ()
    runs: RunEvidence | None = None
    #: The ids whose scores differ by more than the noise.
    moved: tuple[str, ...] = ()
    moved_most: tuple[MovedScore, ...] = ()
    #: The conditions that pick out the moved clips, all at once.
    where: tuple[Where, ...] = ()
    pattern: ScorePattern | None = None
    claimed: ClaimedFigure | None = None
    #: A value for `--transform` that gives the last file's scores, or "" if the audio as it is
    #: does. Null if no candidate does, or if no experiment was run.
    chain: str | None = None
    #: Other chains that the scores cannot tell from it.
    equivalent: tuple[str, ...] = ()
    #: How many clips the detector scored.
    evaluations: int = 0
    experiment: Experiment | None = None
    #: The file in which the explanation was recorded against a conflict.
    record: str | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.verdict != "same"
