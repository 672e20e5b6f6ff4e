"""What `runs/` holds: a record of each run, each claim and each withdrawal of a claim.

A record's meaning never changes within one `format`. Each carries a checksum, so that an edit is
caught. Only a run's own process writes its record again; a claim is corrected by a later record.
"""

import os
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import msgspec

from manilock.errors import ProjectError
from manilock.model.base import (
    Count,
    Sha256,
    StoredTable,
    Value,
    entry_checksum,
    refuse_newer,
    to_builtins,
    validate,
)
from manilock.model.lock import Digest, PinName, PinVersion
from manilock.model.scores import Interval, ScoreSettings
from manilock.model.steps import Step

FORMAT = 2
FOLDER = "runs"
UNPINNED = "unpinned"
#: Stands for the folder of a file that lies outside the project.
LOCAL_PREFIX = "{local}/"

_STAMP = r"\d{8}-\d{6}-[0-9a-f]{12}"
RUN_ID, CLAIM_ID = f"run-{_STAMP}", f"claim-{_STAMP}"
FIGURE = r"-?[0-9]{1,20}(\.[0-9]{1,20})?"

RunId = Annotated[str, msgspec.Meta(pattern=f"^{RUN_ID}$")]
#: A number as it was printed, so that its precision is known.
Figure = Annotated[str, msgspec.Meta(pattern=f"^{FIGURE}$")]
Timestamp = Annotated[datetime, msgspec.Meta(tz=True)]
Scalar = str | int | float | bool | None
RunStatus = Literal["running", "succeeded", "failed", "interrupted"]
Evidence = Literal["reported", "recomputed", "reproduced"]
#: `applied` by manilock, or `stated` by the user to be applied by their own loader.
TransformUse = Literal["applied", "stated", "not applied"]


class Record(Value, frozen=True, kw_only=True, tag_field="kind"):
    format: Annotated[int, msgspec.Meta(ge=1, le=FORMAT)]
    #: The file's name, less `.json`.
    id: Annotated[str, msgspec.Meta(pattern=f"^({RUN_ID}|{CLAIM_ID})$")]
    #: When the claim was made, or when the run's command started.
    date: Timestamp
    #: Of the record as it stands in its file; set when it is written.
    checksum: str = ""


class RecordedFile(Value, frozen=True, kw_only=True):
    #: From the project's folder, with "/"; or `{local}/` and its name.
    path: str
    #: Null for an output that is not there, or not yet.
    sha256: Sha256 | None
    size: Count = 0
    #: For a folder, whose hash is over its files' paths and hashes.
    files: Count | None = None
    #: An output that was there before the run, and that the run did not write.
    stale: bool = False
    #: For a configuration file: its hash without the seed and the names of the run's own files.
    without_seed: Sha256 | None = None


class UsedPin(PinVersion, frozen=True, kw_only=True):
    """A pin as it was, whole, so that the run can be checked once the lock has moved on."""

    check: Literal["full", "quick"]
    #: Files that the check before the run read, and files that it passed on their times.
    read: Count
    skipped: Count
    #: `handed` if the run was told where the checked copy lies, or read it through manilock.
    location: Literal["handed", "assumed"]
    #: Set if the run was handed, or loaded, only some of the clips.
    in_part: bool = False
    transform_use: TransformUse = "not applied"
    #: How many files changed during the run.
    moved: Count = 0
    notes: tuple[str, ...] = ()

    @property
    def pin_version(self) -> PinVersion:
        return PinVersion(**{field: getattr(self, field) for field in PinVersion.__struct_fields__})

    @property
    def steps(self) -> tuple[Step, ...]:
        """The steps that the audio is known or stated to have gone through."""
        applied = self.transform and self.transform_use != "not applied"
        return self.transform.steps if self.transform and applied else ()


class KeptScores(Value, frozen=True, kw_only=True):
    """A score file's scores by clip id, from which a clone computes the result again."""

    #: Of the score file.
    sha256: Sha256
    table: StoredTable
    #: The file's rows that name no clip, which are not kept.
    unmatched: Count = 0


class RunScores(KeptScores, frozen=True, kw_only=True):
    """An output whose rows name clips of one of the run's pins."""

    pin: PinName
    #: Why they are not shown to be scores of that pin's audio. Empty if they are.
    doubt: str = ""
    #: Set if they are shown to be scores of other audio.
    contradicted: bool = False


class Git(Value, frozen=True, kw_only=True):
    """The checkout of the working folder, less manilock's own files and the run's outputs."""

    commit: str
    dirty: bool
    #: Over the committed files, so that a commit which only adds records changes nothing.
    tree: Sha256
    #: Over the uncommitted changes to those files, and the source files that git does not track.
    changes: Sha256 | None = None
    #: Over the source and configuration files alone, whether or not they are committed.
    code: Sha256 | None = None


class RunRecord(Record, frozen=True, kw_only=True, tag="run"):
    manilock: str
    status: RunStatus
    #: The data and the inputs were checked before the run, and nothing moved until its end.
    verified: bool
    ended: Timestamp | None = None
    cpu_seconds: float | None = None
    exit_status: int | None = None
    failures: tuple[str, ...] = ()
    #: Set if it was never started, since another run was writing its output.
    blocked: bool = False
    #: How many clips the program gave up on, and why for the first of them.
    failed_clips: Count = 0
    failed_examples: dict[str, str] = {}
    pins: Annotated[dict[PinName, UsedPin], msgspec.Meta(min_length=1)]
    #: Empty for a `with` block.
    command: tuple[str, ...] = ()
    folder: str
    git: Git | None = None
    #: The source files that the command names, and the local ones that those import or start.
    scripts: tuple[RecordedFile, ...] = ()
    #: The configuration files that the command names, other than its inputs.
    configurations: tuple[RecordedFile, ...] = ()
    #: For a notebook or a prompt, which has no script: the hash of the code that was entered.
    cells: Sha256 | None = None
    #: The command and each setting as two runs are compared by them; see docs/formats.md.
    normalized: dict[str, tuple[str, ...]] = {}
    #: The versions of the command's Python and of its audio libraries.
    software: dict[str, str] = {}
    inputs: tuple[RecordedFile, ...] = ()
    outputs: tuple[RecordedFile, ...] = ()
    scores: tuple[RunScores, ...] = ()
    detector: str = ""
    detector_version: str = ""
    threshold: float | None = None
    seed: int | None = None
    settings: dict[str, Scalar] = {}
    cost: str = ""

    def __post_init__(self) -> None:
        if (self.status == "running") != (self.ended is None):
            raise ValueError("`status` does not fit `ended`")
        if self.verified and (not self.ended or any(pin.moved for pin in self.pins.values())):
            raise ValueError("`verified` is set, but the run has not ended or its data moved")

    @property
    def system(self) -> str:
        return f"{self.detector} {self.detector_version}".strip() if self.detector else ""

    @property
    def label(self) -> str:
        """Its name in a table. A run that names no detector goes by its first output."""
        return self.system or (self.outputs[0].path if self.outputs else "")

    def wrote(self, sha256: str | None) -> bool:
        return bool(sha256) and any(o.sha256 == sha256 and not o.stale for o in self.outputs)

    @property
    def corpora(self) -> dict[str, UsedPin]:
        """The pins that hold clips. Any other is a checkpoint or the like."""
        return {name: pin for name, pin in self.pins.items() if pin.counts.clips}

    @property
    def read_pinned_data(self) -> bool:
        """Whether the run is shown to have read one of its pins, and no output says otherwise."""
        handed = any(pin.location == "handed" for pin in (self.corpora or self.pins).values())
        return handed and not any(scores.contradicted for scores in self.scores)

    def scores_in(self, sha256: str | None) -> dict[str, RunScores]:
        """Return what was kept of one output, by pin."""
        return {scores.pin: scores for scores in self.scores if scores.sha256 == sha256}


class Claim(Value, frozen=True, kw_only=True):
    """A result, and what stands behind it."""

    corpus: str
    split: str = ""
    system: str
    metric: str
    value: Figure
    #: The value is the mean of `n` runs, with this sample SD.
    n: Annotated[int, msgspec.Meta(ge=1)] | None = None
    sd: Figure | None = None
    interval: Interval | None = None
    source: str = ""
    evidence: Evidence
    version: Annotated[str, msgspec.Meta(pattern=f"^({UNPINNED}|pin1-sha256:[0-9a-f]{{64}})$")]
    pin: PinName | None = None
    digest: Digest | None = None
    #: What is known of data that nobody pinned.
    rendition: str = ""
    #: An unconfirmed lead on why it disagrees with others.
    lead: str = ""
    #: The score files, how `score` read them, and the protocol where there is no pin.
    scores: tuple[RecordedFile, ...] = ()
    #: For a claim on a pin, one for each score file.
    kept: tuple[KeptScores, ...] = ()
    scoring: ScoreSettings | None = None
    protocol: RecordedFile | None = None
    trials: Count | None = None
    unscored: Count | None = None
    #: The run that wrote each score file.
    runs: tuple[RunId, ...] = ()
    #: Set where the pin has a transform, and recorded runs wrote the score files.
    transform_use: TransformUse | None = None


class ClaimRecord(Record, frozen=True, kw_only=True, tag="claim"):
    claim: Claim
    supersedes: str = ""
    reason: str = ""

    def __post_init__(self) -> None:
        claim = self.claim
        if claim.evidence != evidence_level(claim.scores, claim.runs):
            raise ValueError("`evidence` does not follow from `scores` and `runs`")
        if not (claim.version == UNPINNED) == (claim.pin is None) == (claim.digest is None):
            raise ValueError("`version`, `pin` and `digest` go together")


class Withdrawal(Record, frozen=True, kw_only=True, tag="withdrawal"):
    withdraws: str
    reason: Annotated[str, msgspec.Meta(min_length=1)]


AnyRecord = RunRecord | ClaimRecord | Withdrawal


def evidence_level(scores: tuple[RecordedFile, ...], runs: tuple[str, ...]) -> Evidence:
    if not scores:
        return "reported"
    return "reproduced" if len(runs) == len(scores) else "recomputed"


def new_record(prefix: Literal["run", "claim"]) -> dict[str, Any]:
    """Return the fields that every record starts with. No two machines need agree on an id."""
    now = datetime.now(UTC)
    id = f"{prefix}-{now:%Y%m%d-%H%M%S}-{os.urandom(6).hex()}"
    return {"format": FORMAT, "id": id, "date": now}


def record_path(id: str) -> str:
    return f"{FOLDER}/{id}.json"


def parse_record(data: bytes, id: str) -> AnyRecord:
    """Validate a record's file."""
    file = record_path(id)
    restore = f"Restore it, for example with: git checkout -- {file}"
    try:
        document = msgspec.json.decode(data, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ProjectError(f"{file} is not a record: {error}. {restore}") from None
    refuse_newer(document, FORMAT, file)
    record = _validated(document, f"{file} is not valid: {{}}. {restore}")
    if record.checksum != entry_checksum(document):
        raise ProjectError(f"{file} was edited: it no longer fits its checksum. {restore}")
    if record.id != id or id.startswith("run-") != isinstance(record, RunRecord):
        raise ProjectError(f"{file} holds the record {record.id}. Give the file its own name back.")
    return record


def serialize_record(record: AnyRecord) -> bytes:
    """Return a record's file, with a fresh checksum. What could not be read back is refused."""
    document = {key: value for key, value in to_builtins(record).items() if key != "checksum"}
    _validated(document, f"{record.id} cannot be recorded: {{}}. Mend that value.")
    document["checksum"] = entry_checksum(document)
    return msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"


def _validated(document: dict[str, Any], message: str) -> AnyRecord:
    return validate(document, AnyRecord, ProjectError, message)  # type: ignore[arg-type]
