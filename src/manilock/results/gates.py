"""What `audit --publish` and `report` return."""

from datetime import datetime
from typing import Literal

from manilock.model.policy import Policy
from manilock.model.records import RunRecord
from manilock.model.scores import ScoreResult
from manilock.results.base import Result
from manilock.results.table import ResultsTable

GateName = Literal["pinned", "rights", "leaks", "size", "totals", "recomputed"]
ReportFormat = Literal["markdown", "latex", "html", "csv"]


class GateFailure(Result, frozen=True):
    """One reason why a gate fails, and the command that fixes it."""

    #: The reason, in words.
    what: str
    #: Words in capitals stand for what only the user knows.
    command: str


class Unchecked(Result, frozen=True):
    """Something that a gate had no way to check. The gate neither passes nor fails on it."""

    what: str


class Gate(Result, frozen=True, kw_only=True):
    """One of the checks that results must pass before they are published."""

    name: GateName
    title: str
    #: True only if `status` is "pass".
    ok: bool
    status: Literal["pass", "fail", "not checked"]
    #: Why the gate fails.
    missing: tuple[GateFailure, ...] = ()
    #: What the gate had no way to check.
    unchecked: tuple[str, ...] = ()
    #: What was checked and passed, and the limits of that check.
    evidence: tuple[str, ...] = ()


class Gates(Result, frozen=True, kw_only=True):
    """All the gates. It is true if none fails, although the gate on leaks may be `not checked`."""

    ok: bool
    #: The pins that the gates were applied to.
    pins: tuple[str, ...]
    policy: Policy
    #: The policy file's hash, or null where there is no such file.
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
    #: Computed for this report, on the version that the runs read. Null where the scores are
    #: missing, or are not shown to be those of this pin.
    score: ScoreResult | None
    #: What a reader must know of the figure, or why there is none.
    notes: tuple[str, ...] = ()
    #: The id of the claim that states this result, if there is one.
    claim: str | None
    #: The runs that wrote the scores.
    runs: tuple[RunRecord, ...]


class Leaderboard(Result, frozen=True, kw_only=True):
    """The results on one set of clips. Results on different clips are never ranked together."""

    pin: str
    #: The splits and conditions that pick the clips; empty for the whole pin.
    part: str
    rows: tuple[LeaderboardRow, ...]


class Statement(Result, frozen=True, kw_only=True):
    """A description of a pin's data, to quote in a paper."""

    name: str
    digest: str
    version: str
    #: Each protocol file's SHA-256.
    protocols: dict[str, str]
    #: A paragraph for a paper.
    statement: str


class Correction(Result, frozen=True, kw_only=True):
    """A change that readers of earlier results should know of, such as a withdrawn claim."""

    date: datetime
    #: The change, as a sentence.
    what: str
    reason: str = ""


class Report(Result, frozen=True, kw_only=True):
    """What `report` returns. It is true if no gate fails, and only then are the rows ranked."""

    ok: bool
    #: The version of manilock that wrote the report.
    manilock: str
    gates: Gates
    #: Systems by corpora, with every figure's evidence.
    table: ResultsTable
    #: The results on pins in full, for each set of clips.
    boards: tuple[Leaderboard, ...]
    #: A statement for each pin.
    data: tuple[Statement, ...]
    #: Oldest first.
    corrections: tuple[Correction, ...]
    format: ReportFormat
    #: The document, and the file that it was written to.
    text: str = ""
    file: str | None = None

    def __bool__(self) -> bool:
        return self.ok
