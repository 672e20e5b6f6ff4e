"""What `audit --publish` and `report` return."""

from datetime import datetime
from typing import Literal

from manilock.model.policy import Policy
from manilock.model.records import RunRecord
from manilock.model.scores import ScoreResult
from manilock.results.base import Result

GateName = Literal["pinned", "rights", "leaks", "size", "totals", "recomputed"]
ReportFormat = Literal["markdown", "latex", "html"]


class GateFailure(Result, frozen=True):
    what: str
    #: Words in capitals stand for what only the user knows.
    command: str


class Unchecked(Result, frozen=True):
    """What a gate had no means to check. It neither passes nor fails for that."""

    what: str


class Gate(Result, frozen=True, kw_only=True):
    name: GateName
    title: str
    #: True only if `status` is "pass".
    ok: bool
    status: Literal["pass", "fail", "not checked"]
    missing: tuple[GateFailure, ...] = ()
    unchecked: tuple[str, ...] = ()
    #: What was checked and found in order, and where the check ends.
    evidence: tuple[str, ...] = ()


class Gates(Result, frozen=True, kw_only=True):
    """True if no gate fails. The gate on leaks may be `not checked`."""

    ok: bool
    #: The pins that were judged.
    pins: tuple[str, ...]
    policy: Policy
    #: Null where there is no policy file.
    policy_sha256: str | None
    gates: tuple[Gate, ...]
    notes: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.ok


class LeaderboardRow(Result, frozen=True, kw_only=True):
    """One system's result."""

    system: str
    #: Null while a gate fails. Equal results share a rank.
    rank: int | None = None
    #: Computed for this report, on the version that the runs read. Null where the scores are not
    #: there, or are not shown to be those of this pin.
    score: ScoreResult | None
    #: What a reader must know of the figure, or why there is none.
    notes: tuple[str, ...] = ()
    claim: str | None
    runs: tuple[RunRecord, ...]


class Leaderboard(Result, frozen=True, kw_only=True):
    """The results on the same clips. No others are ranked against each other."""

    pin: str
    #: The splits and conditions that pick the clips; empty for the whole pin.
    part: str
    rows: tuple[LeaderboardRow, ...]


class Statement(Result, frozen=True, kw_only=True):
    name: str
    digest: str
    version: str
    #: Each protocol file's SHA-256.
    protocols: dict[str, str]
    #: A paragraph for a paper.
    statement: str


class Correction(Result, frozen=True, kw_only=True):
    date: datetime
    what: str
    reason: str = ""


class Report(Result, frozen=True, kw_only=True):
    """True if no gate fails, so that the rows are ranked."""

    ok: bool
    manilock: str
    gates: Gates
    boards: tuple[Leaderboard, ...]
    data: tuple[Statement, ...]
    #: Oldest first.
    corrections: tuple[Correction, ...]
    format: ReportFormat
    #: The document, and the file that it was written to.
    text: str = ""
    file: str | None = None

    def __bool__(self) -> bool:
        return self.ok
