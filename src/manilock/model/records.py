"""What `runs/` contains: a record of each run, claim, explanation and withdrawal.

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
from manilock.model.scores import Interval, ScoreFile, ScoreSettings
from manilock.model.steps import Step

FORMAT = 2
FOLDER = "runs"
UNPINNED = "unpinned"
#: Stands for the folder of a file that lies outside the project.
LOCAL_PREFIX = "{local}/"

_ID_SUFFIX = r"\d{8}-\d{6}-[0-9a-f]{12}"
RUN_ID, CLAIM_ID = f"run-{_ID_SUFFIX}", f"claim-{_ID_SUFFIX}"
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
    """The fields that every file in runs/ has."""

    format: Annotated[int, msgspec.Meta(ge=1, le=FORMAT)]
    #: The file's name, without `.json`.
    id: Annotated[str, msgspec.Meta(pattern=f"^({RUN_ID}|{CLAIM_ID})$")]
    #: When the claim was made, or when the run's command started.
    date: Timestamp
    #: The checksum of the record in its file. It is set when the record is written.
    checksum: str = ""


class RecordedFile(Value, frozen=True, kw_only=True):
    """A file or folder that a run or a claim used, and its hash."""

    #: Relative to the project, with "/". For a file outside it, `{local}/` and the file's name.
    path: str
    #: Null for an output that is missing, or not yet written.
    sha256: Sha256 | None
    size: Count = 0
    #: For a folder, the number of its files. Its hash covers their paths and hashes.
    files: Count | None = None
    #: Set for an output that was there before the run, and that the run did not write.
    stale: bool = False
    #: For a configuration file: its hash without the seed and the names of the run's own files.
    without_seed: Sha256 | None = None


class UsedPin(PinVersion, frozen=True, kw_only=True):
    """A full copy of a pin as a run used it, so that the run can be checked after an update."""

    check: Literal["full", "quick"]
    #: How many files the check before the run read, and how many it passed as untouched.
    read: Count
    skipped: Count
    #: `handed` if the run was given the location of the checked copy, or read it through manilock.
    location: Literal["handed", "assumed"]
    #: Set if the run was given, or loaded, only some of the clips.
    in_part: bool = False
    transform_use: TransformUse = "not applied"
    #: The chains that `load` was asked to apply in place of the pin's transform.
    other_transforms: tuple[str, ...] = ()
    #: How many files changed during the run.
    moved: Count = 0
    notes: tuple[str, ...] = ()

    @property
    def steps(self) -> tuple[Step, ...]:
        """The steps that the audio is known or stated to have gone through."""
        applied = self.transform and self.transform_use != "not applied"
        return self.transform.steps if self.transform and applied else ()


class KeptScores(Value, frozen=True, kw_only=True):
    """A stored copy of a score file's scores, from which a clone computes the result again."""

    #: The score file's hash.
    sha256: Sha256
    #: The scores, by clip id.
    table: StoredTable
    #: How many of the file's rows name no clip, and so are not stored.
    unmatched: Count = 0


class RunScores(KeptScores, frozen=True, kw_only=True):
    """An output whose rows name clips of one of the run's pins."""

    pin: PinName
    #: Why they are not shown to be scores of that pin's audio. Empty if they are.
    doubt: str = ""
    #: Set if they are shown to be scores of other audio.
    contradicted: bool = False


class Git(Value, frozen=True, kw_only=True):
    """The git checkout of the working folder, without manilock's files and the run's outputs."""

    commit: str
    dirty: bool
    #: A hash of the committed files, so that a commit which only adds records changes nothing.
    tree: Sha256
    #: A hash of the uncommitted changes to those files, and of the untracked source files.
    changes: Sha256 | None = None
    #: A hash of the source and configuration files alone, whether or not they are committed.
    code: Sha256 | None = None


class RunRecord(Record, frozen=True, kw_only=True, tag="run"):
    """One run: its command, its code, the data that it read and the files that it wrote."""

    #: The version of manilock that recorded it.
    manilock: str
    status: RunStatus
    #: Whether the data and inputs were checked before the run, and did not change until its end.
    verified: bool
    ended: Timestamp | None = None
    cpu_seconds: float | None = None
    exit_status: int | None = None
    #: Why the run failed, or is not verified.
    failures: tuple[str, ...] = ()
    #: Set if it was never started, since another run was writing its output.
    blocked: bool = False
    #: How many clips the program gave up on, and why for the first of them.
    failed_clips: Count = 0
    failed_examples: dict[str, str] = {}
    pins: Annotated[dict[PinName, UsedPin], msgspec.Meta(min_length=1)]
    #: Empty for a `with` block.
    command: tuple[str, ...] = ()
    #: The working folder.
    folder: str
    git: Git | None = None
    #: The source files that the command names, and the local ones that those import or start.
    scripts: tuple[RecordedFile, ...] = ()
    #: The configuration files that the command names, other than its inputs.
    configurations: tuple[RecordedFile, ...] = ()
    #: For a notebook or a prompt, which has no script: the hash of the code that was entered.
    cells: Sha256 | None = None
    #: The command and each setting, in the form in which runs are compared; see docs/formats.md.
    normalized: dict[str, tuple[str, ...]] = {}
    #: The versions of the command's Python and of its audio libraries.
    software: dict[str, str] = {}
    inputs: tuple[RecordedFile, ...] = ()
    outputs: tuple[RecordedFile, ...] = ()
    scores: tuple[RunScores, ...] = ()
    #: From here on, the fields are as the user gave them.
    detector: str = ""
    detector_version: str = ""
    threshold: float | None = None
    seed: int | None = None
    settings: dict[str, Scalar] = {}
    cost: str = ""

    def __post_init__(self) -> None:
        if (self.status == "running") != (self.ended is None):
            raise ValueError("`status` does not agree with `ended`")
        if self.verified and (not self.ended or any(pin.moved for pin in self.pins.values())):
            raise ValueError("`verified` is set, but the run has not ended or its data changed")

    @property
    def system(self) -> str:
        """The detector's name and version, or "" if the run names no detector."""
        return f"{self.detector} {self.detector_version}".strip() if self.detector else ""

    @property
    def label(self) -> str:
        """The run's name in a table: its detector, or else the path of its first output."""
        return self.system or (self.outputs[0].path if self.outputs else "")

    def wrote(self, sha256: str | None) -> bool:
        """Tell whether the run wrote an output with this hash."""
        return bool(sha256) and any(
            output.sha256 == sha256 and not output.stale for output in self.outputs
        )

    @property
    def corpora(self) -> dict[str, UsedPin]:
        """The pins that have clips. The others are such things as checkpoints."""
        return {name: pin for name, pin in self.pins.items() if pin.counts.clips}

    @property
    def read_pinned_data(self) -> bool:
        """Whether the run is shown to have read one of its pins, and no output says otherwise."""
        handed = any(pin.location == "handed" for pin in (self.corpora or self.pins).values())
        return handed and not any(scores.contradicted for scores in self.scores)

    def scores_in(self, sha256: str | None) -> dict[str, RunScores]:
        """Return the stored scores of the output with this hash, by pin."""
        return {scores.pin: scores for scores in self.scores if scores.sha256 == sha256}


class Claim(Value, frozen=True, kw_only=True):
    """A result, and the evidence for it."""

    corpus: str
    split: str = ""
    system: str
    metric: str
    value: Figure
    #: The value is the mean of `n` runs, with this sample SD.
    n: Annotated[int, msgspec.Meta(ge=1)] | None = None
    sd: Figure | None = None
    interval: Interval | None = None
    #: Where the result was published.
    source: str = ""
    evidence: Evidence
    #: The version of the pin that it was measured on, or `unpinned`.
    version: Annotated[str, msgspec.Meta(pattern=f"^({UNPINNED}|pin1-sha256:[0-9a-f]{{64}})$")]
    pin: PinName | None = None
    digest: Digest | None = None
    #: What is known of data that nobody pinned.
    rendition: str = ""
    #: What was changed on purpose for this result, so that it is not compared with the others.
    ablation: str = ""
    #: A possible reason why it disagrees with others, not confirmed.
    lead: str = ""
    #: The score files, how `score` read them, and the protocol where there is no pin.
    scores: tuple[RecordedFile, ...] = ()
    #: The stored copy of each score file's scores and, where there is no pin, of the labels.
    kept: tuple[KeptScores, ...] = ()
    labels: StoredTable | None = None
    scoring: ScoreSettings | None = None
    protocol: RecordedFile | None = None
    trials: Count | None = None
    unscored: Count | None = None
    #: The run that wrote each score file.
    runs: tuple[RunId, ...] = ()
    #: Set where the pin has a transform, and recorded runs wrote the score files.
    transform_use: TransformUse | None = None


class ClaimRecord(Record, frozen=True, kw_only=True, tag="claim"):
    """The record of a claim."""

    claim: Claim
    #: The id of the claim that this one corrects, and why.
    supersedes: str = ""
    reason: str = ""

    def __post_init__(self) -> None:
        claim = self.claim
        if claim.evidence != evidence_level(claim.scores, claim.runs):
            raise ValueError("`evidence` does not follow from `scores` and `runs`")
        if not (claim.version == UNPINNED) == (claim.pin is None) == (claim.digest is None):
            raise ValueError("`version`, `pin` and `digest` go together")


class Withdrawal(Record, frozen=True, kw_only=True, tag="withdrawal"):
    """The record that takes a claim or an explanation back."""

    #: Its id.
    withdraws: str
    reason: Annotated[str, msgspec.Meta(min_length=1)]


class ExplanationRecord(Record, frozen=True, kw_only=True, tag="explanation"):
    """The record of why two results differ."""

    #: The ids of the claims that state the one result, and the other.
    a: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    b: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    reason: Annotated[str, msgspec.Meta(min_length=1)]
    #: The files that `explain` computed the reason from. Empty if the user stated it.
    scores: tuple[ScoreFile, ...] = ()


AnyRecord = RunRecord | ClaimRecord | Withdrawal | ExplanationRecord


def evidence_level(scores: tuple[RecordedFile, ...], runs: tuple[str, ...]) -> Evidence:
    """Return the evidence that a claim has with these score files and the runs that wrote them."""
    if not scores:
        return "reported"
    return "reproduced" if len(runs) == len(scores) else "recomputed"


def new_record(prefix: Literal["run", "claim"]) -> dict[str, Any]:
    """Return the fields that every record starts with. Ids are random, so machines never clash."""
    now = datetime.now(UTC)
    id = f"{prefix}-{now:%Y%m%d-%H%M%S}-{os.urandom(6).hex()}"
    return {"format": FORMAT, "id": id, "date": now}


def record_path(id: str) -> str:
    return f"{FOLDER}/{id}.json"


def parse_record(data: bytes, id: str) -> AnyRecord:
    """Parse and validate the file of the record `id`."""
    file = record_path(id)
    restore = f"Restore it, for example with: git checkout -- {file}"
    try:
        document = msgspec.json.decode(data, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ProjectError(f"{file} is not a record: {error}. {restore}") from None
    refuse_newer(document, FORMAT, file)
    record = _validate_record(document, f"{file} is not valid: {{}}. {restore}")
    if record.checksum != entry_checksum(document):
        raise ProjectError(f"{file} was edited: it no longer matches its checksum. {restore}")
    if record.id != id or id.startswith("run-") != isinstance(record, RunRecord):
        raise ProjectError(f"{file} contains the record {record.id}. Restore the file's name.")
    return record


def serialize_record(record: AnyRecord) -> bytes:
    """Return a record's file, with a fresh checksum. What could not be read back is refused."""
    document = {key: value for key, value in to_builtins(record).items() if key != "checksum"}
    _validate_record(document, f"{record.id} cannot be recorded: {{}}. Correct that value.")
    document["checksum"] = entry_checksum(document)
    return msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"


def _validate_record(document: dict[str, Any], message: str) -> AnyRecord:
    return validate(document, AnyRecord, ProjectError, message)  # type: ignore[arg-type]
