"""What the verbs on runs and claims return. `--json` prints these, field for field."""

from datetime import datetime
from typing import Literal

from manilock.model.records import Claim, RunRecord, RunStatus
from manilock.results.base import Result
from manilock.results.pins import Overview, VerifyResult

#: Whether two things are the same. It is `unknown` where the records do not say.
Agreement = Literal["same", "different", "unknown"]
#: How a recorded file compares with its record. `kept` means that a score file is not here, but the
#: project has a stored copy of its scores.
FileState = Literal["intact", "kept", "changed", "missing", "unchecked"]


class RunResult(Result, frozen=True, kw_only=True):
    """What `run` returns. It is true if the command succeeded, and its data stayed as pinned."""

    ok: bool
    exit_status: int
    #: The check before the run. If it failed, nothing was started or recorded.
    verify: VerifyResult
    #: The record's path in the project.
    file: str | None = None
    record: RunRecord | None = None
    warnings: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.ok


class RunReport(Result, frozen=True, kw_only=True):
    """A run's record, checked against the project as it is now."""

    #: True if there are no `problems`.
    ok: bool
    #: The record's path in the project.
    file: str
    record: RunRecord
    #: For each pin, whether the run's version is the lock's current one, an earlier one, or gone.
    pins: dict[str, Literal["current", "earlier", "gone"]]
    #: The state of each output, by path.
    outputs: dict[str, FileState]
    problems: tuple[str, ...]


class RunSummary(Result, frozen=True, kw_only=True):
    """One run, as `show` lists it."""

    id: str
    date: datetime
    status: RunStatus
    #: Whether the data and inputs were checked before the run, and did not change during it.
    verified: bool
    #: Whether the run is shown to have read one of its pins.
    read_pinned_data: bool
    pins: tuple[str, ...]
    detector: str
    command: tuple[str, ...]


class Aspect(Result, frozen=True, kw_only=True):
    """How two runs compare in one respect, such as their data or their code."""

    verdict: Agreement
    details: tuple[str, ...] = ()


class RunDiff(Result, frozen=True, kw_only=True):
    """What `diff` returns for two runs. It is true unless they are shown to be the same."""

    #: False if an aspect differs, or if the data or the settings cannot be compared.
    same: bool
    #: The two runs' ids.
    a: str
    b: str
    #: The names of the aspects that are `different`.
    differing: tuple[str, ...]
    data: Aspect
    transform: Aspect
    checkpoint: Aspect
    code: Aspect
    settings: Aspect
    outputs: Aspect
    #: The command that says how the data differs.
    explain: str | None = None

    def __bool__(self) -> bool:
        return not self.same


class ListedClaim(Claim, frozen=True, kw_only=True, omit_defaults=False):
    """A claim of the project or of a recipe, and what has become of it."""

    id: str
    #: Null for a recipe's claim.
    date: datetime | None
    status: Literal["standing", "superseded", "withdrawn"]
    #: The id of the claim that this one corrects, if any.
    supersedes: str = ""
    #: The record that superseded or withdrew it, and the reason that it gives.
    ended_by: str = ""
    reason: str = ""


class Resolution(Result, frozen=True, kw_only=True):
    """Why two results that differ are not an open conflict."""

    #: A recorded explanation, a deliberate change, a gap that an EER rule alone can cause, or
    #: figures for different phases of an evaluation.
    kind: Literal["explained", "ablation", "rule", "phase"]
    text: str
    #: For `explained`: the record's id, and whether `explain` computed it or the user stated it.
    record: str | None = None
    basis: Literal["computed", "stated"] | None = None


class Conflict(Result, frozen=True, kw_only=True):
    """Two results that disagree beyond their printed precision."""

    a: ListedClaim
    b: ListedClaim
    #: The value of `b` minus that of `a`.
    gap: float
    #: Whether the two were measured on the same copy of the corpus.
    renditions: Agreement
    #: What the evidence says about the data behind the two, in words.
    finding: str
    #: The command that would settle it. Words in capitals stand for what has to be obtained.
    settle: str
    #: The command that explains as much as the scores alone can.
    without_audio: str
    #: Null while the conflict is open.
    resolution: Resolution | None = None


class ConflictGroup(Result, frozen=True, kw_only=True):
    """The claims about one system's result on one corpus, of which some disagree."""

    corpus: str
    split: str
    system: str
    metric: str
    #: Every standing claim of the group, lowest first.
    claims: tuple[ListedClaim, ...]
    #: The pairs of those claims that are in open conflict.
    pairs: tuple[Conflict, ...]


class Conflicts(Result, frozen=True, kw_only=True):
    """What `conflicts` returns. It is true if any conflict is open, and is then not `ok`."""

    ok: bool
    #: How many standing claims were compared.
    claims: int
    conflicts: tuple[ConflictGroup, ...]
    #: The pairs that differ and are not open conflicts, by the `kind` of their `resolution`.
    explained: tuple[Conflict, ...] = ()
    ablations: tuple[Conflict, ...] = ()
    folded: tuple[Conflict, ...] = ()
    other_phases: tuple[Conflict, ...] = ()

    def __bool__(self) -> bool:
        return not self.ok


class ClaimResult(Result, frozen=True, kw_only=True):
    """What `claim` returns."""

    #: The path of the record that was written, or of an earlier one that says the same.
    file: str
    #: Null if an explanation was withdrawn.
    claim: ListedClaim | None
    #: The claims that disagree with this one.
    conflicts: tuple[Conflict, ...] = ()
    notes: tuple[str, ...] = ()


class ProjectOverview(Overview, frozen=True, kw_only=True):
    """What `show` returns without a name: the project's pins, runs and claims, and the recipes."""

    #: Newest first.
    runs: tuple[RunSummary, ...]
    claims: tuple[ListedClaim, ...]
    #: Why some records could not be read.
    problems: tuple[str, ...]


class CheckResult(Result, frozen=True, kw_only=True):
    """What `check` returns. It is true if the lock, the manifests and the records agree."""

    ok: bool
    #: How many pins, stored tables, runs and claims were checked.
    pins: int
    tables: int
    runs: int
    claims: int
    problems: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.ok
