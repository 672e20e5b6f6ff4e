"""What `audit` returns."""

from typing import Literal

from manilock.model.policy import Policy
from manilock.model.splits import SplitUse
from manilock.results.base import Result
from manilock.results.gates import Gate

#: The kinds of finding, in the order in which a report lists them.
FindingKind = Literal[
    "leak",
    "label-conflict",
    "duplicate",
    "related",
    "undecodable",
    "readers-disagree",
    "empty",
    "silent",
    "clipped",
    "shortcut",
    "missing-rights",
    "shared-name",
    "shared-speaker",
    "shared-attack",
    "shared-algorithm",
    "shared-vocoder",
    "shared-family",
    "shared-source",
]
#: Only `invalid` fails an audit.
Severity = Literal["invalid", "warning", "note"]
#: What a finding rests on: `measured` in the files, `stated` by a protocol or the lock, or
#: `ancestry`, a common origin that is not itself an overlap.
Basis = Literal["measured", "stated", "ancestry"]
#: What shows clips to be copies of each other, the surest evidence first. `recording` means that
#: their waveforms were compared, and `sketch` that only the manifests' sketches were.
Match = Literal["bytes", "samples", "recording", "sketch", "id"]


class AuditedClip(Result, frozen=True, kw_only=True, gc=False):
    """One clip that a finding is about."""

    pin: str
    id: str
    split: str | None
    label: str | None


class AuditFinding(Result, frozen=True, kw_only=True, gc=False):
    """One thing that an audit found, such as a leak, a duplicate or a shortcut."""

    kind: FindingKind
    severity: Severity
    basis: Basis
    #: The finding as a sentence.
    summary: str
    #: The clips concerned. Empty where the finding is about a whole split or corpus.
    ids: tuple[str, ...] = ()
    #: The pins or protocol files concerned.
    pins: tuple[str, ...]
    #: Their splits, as a report names them.
    parts: tuple[str, ...] = ()
    #: For copies of one recording, the weakest evidence that joins them.
    by: Match | None = None
    #: Each of those copies.
    clips: tuple[AuditedClip, ...] = ()
    #: The speakers, attacks or corpora that are shared, or the property that is a shortcut.
    values: tuple[str, ...] = ()
    #: For a shortcut, the EER in percent that the property gives by itself.
    eer: float | None = None


class PropertyEer(Result, frozen=True, kw_only=True):
    """The EER, in percent, of a detector that sees one property of a clip and nothing else."""

    pin: str
    split: str | None
    property: str
    eer: float
    #: How many clips of each class the EER is computed on.
    bonafide: int
    spoof: int


class AuditedPart(Result, frozen=True, kw_only=True):
    """One split of a pin, or the pin's clips that are in no split."""

    name: str
    split: str | None
    #: What the split is for, judging by its name.
    use: SplitUse
    clips: int
    #: How many clips could have a re-encoded copy that the audit would miss: audio that was never
    #: decoded, audio that does not decode, and images and videos.
    undecoded: int = 0
    undecodable: int = 0
    visual: int = 0
    #: The training data of other pins that this part contains by design, as a whole corpus does.
    includes: tuple[str, ...] = ()


class AuditedPin(Result, frozen=True, kw_only=True):
    """A pin or protocol file that was audited."""

    name: str
    #: The corpus's name, which all its renditions share.
    corpus: str
    #: Null for a protocol file.
    version: str | None
    clips: int
    #: How many listed clips have no file, which `--partial` allowed.
    absent: int = 0
    #: How many clips each split has.
    splits: dict[str, int]
    parts: tuple[AuditedPart, ...]


class Audit(Result, frozen=True, kw_only=True):
    """What `audit` returns. It is true if it is `ok`."""

    #: False if a finding makes an evaluation invalid, or a gate fails.
    ok: bool
    #: True only if training data was audited with other data, all of it could be compared, and no
    #: leak was found. `ok` alone does not say that there is none.
    leak_free: bool
    pins: tuple[AuditedPin, ...]
    #: The project's pins that contain training data, but were not named for this audit.
    omitted: tuple[str, ...] = ()
    findings: tuple[AuditFinding, ...]
    #: Every property that was tried as a shortcut, whether or not it is one.
    properties: tuple[PropertyEer, ...] = ()
    #: The gates for publishing, their policy and its file's hash, if the gates were asked for.
    gates: tuple[Gate, ...] = ()
    policy: Policy | None = None
    policy_sha256: str | None = None
    #: The pins that the gates were applied to.
    gated: tuple[str, ...] = ()
    #: What was not checked, and why.
    notes: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.ok
