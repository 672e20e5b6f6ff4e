"""What the verbs on runs and claims return. `--json` prints these, field for field."""

from datetime import datetime
from typing import Literal

from manilock.model.records import Claim, RunRecord, RunStatus
from manilock.results.base import Result
from manilock.results.pins import Overview, VerifyResult

Agreement = Literal["same", "different", "unknown"]
#: `kept` is a score file that is not here, but whose scores the project holds.
FileState = Literal["intact", "kept", "changed", "missing", "unchecked"]


class RunResult(Result, frozen=True, kw_only=True):
    """True if the command ran and succeeded, on data that stayed as pinned."""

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
    """A record, held against the project as it is now. `ok` if there are no `problems`."""

    ok: bool
    file: str
    record: RunRecord
    #: Whether the lock still holds each pin at the run's version.
    pins: dict[str, Literal["current", "earlier", "gone"]]
    outputs: dict[str, FileState]
    problems: tuple[str, ...]


class RunSummary(Result, frozen=True, kw_only=True):
    id: str
    date: datetime
    status: RunStatus
    verified: bool
    read_pinned_data: bool
    pins: tuple[str, ...]
    detector: str
    command: tuple[str, ...]


class Aspect(Result, frozen=True, kw_only=True):
    """`unknown` where the records do not say."""

    verdict: Agreement
    details: tuple[str, ...] = ()


class RunDiff(Result, frozen=True, kw_only=True):
    """True unless the runs are shown to be the same."""

    #: False if an aspect differs, or if the data or the settings cannot be compared.
    same: bool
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
    supersedes: str = ""
    #: The record that superseded or withdrew it, and the reason that it gives.
    ended_by: str = ""
    reason: str = ""


class Conflict(Result, frozen=True, kw_only=True):
    """Two results that disagree beyond their printed precision."""

    a: ListedClaim
    b: ListedClaim
    #: `b` less `a`.
    gap: float
    renditions: Agreement
    #: What the evidence says of the data behind the two.
    finding: str
    #: The command that would settle it. Words in capitals stand for what has to be obtained.
    settle: str


class ConflictGroup(Result, frozen=True, kw_only=True):
    corpus: str
    split: str
    system: str
    metric: str
    #: Every standing claim of the group, lowest first.
    claims: tuple[ListedClaim, ...]
    pairs: tuple[Conflict, ...]


class Conflicts(Result, frozen=True, kw_only=True):
    """True if any results disagree."""

    ok: bool
    #: How many standing claims were compared.
    claims: int
    conflicts: tuple[ConflictGroup, ...]

    def __bool__(self) -> bool:
        return not self.ok


class ClaimResult(Result, frozen=True, kw_only=True):
    #: The record that was written, or that said the same already.
    file: str
    claim: ListedClaim
    conflicts: tuple[Conflict, ...] = ()
    notes: tuple[str, ...] = ()


class ProjectOverview(Overview, frozen=True, kw_only=True):
    #: Newest first.
    runs: tuple[RunSummary, ...]
    claims: tuple[ListedClaim, ...]
    #: Why some records could not be read.
    problems: tuple[str, ...]


class CheckResult(Result, frozen=True, kw_only=True):
    """True if the lock, the manifests and the records fit together."""

    ok: bool
    pins: int
    tables: int
    runs: int
    claims: int
    problems: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.ok
