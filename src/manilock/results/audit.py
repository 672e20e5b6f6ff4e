"""What `audit` returns."""

from typing import Literal

from manilock.model.policy import Policy
from manilock.model.splits import SplitUse
from manilock.results.base import Result
from manilock.results.gates import Gate

#: In the order of a report.
FindingKind = Literal[
    "leak",
    "label-conflict",
    "duplicate",
    "related",
    "undecodable",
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
#: Found in the files; stated by a protocol or the lock; or a common origin, which is no overlap.
Basis = Literal["measured", "stated", "ancestry"]
#: How clips are known to be one, the surest first. `sketch` is a recording that was not heard.
Match = Literal["bytes", "samples", "recording", "sketch", "id"]


class AuditedClip(Result, frozen=True, kw_only=True, gc=False):
    pin: str
    id: str
    split: str | None
    label: str | None


class AuditFinding(Result, frozen=True, kw_only=True, gc=False):
    kind: FindingKind
    severity: Severity
    basis: Basis
    summary: str
    #: The clips concerned. Empty where the finding is about a whole split or corpus.
    ids: tuple[str, ...] = ()
    #: The pins or protocol files concerned, and their splits as a report names them.
    pins: tuple[str, ...]
    parts: tuple[str, ...] = ()
    #: For copies of one recording: the weakest evidence that joins them, and each copy.
    by: Match | None = None
    clips: tuple[AuditedClip, ...] = ()
    #: The speakers, attacks or corpora that are shared, or the property that is a shortcut.
    values: tuple[str, ...] = ()
    eer: float | None = None


class PropertyEer(Result, frozen=True, kw_only=True):
    """The EER, in percent, of a detector that sees one property of a clip and nothing else."""

    pin: str
    split: str | None
    property: str
    eer: float
    bonafide: int
    spoof: int


class AuditedPart(Result, frozen=True, kw_only=True):
    """One split of a pin, or its clips that have none."""

    name: str
    split: str | None
    use: SplitUse
    clips: int
    #: Clips of which a re-encoded copy would not be seen: audio that was never decoded, audio that
    #: does not decode, and images and videos.
    undecoded: int = 0
    undecodable: int = 0
    visual: int = 0
    #: The training data of other pins that it holds by design, as a whole corpus does.
    includes: tuple[str, ...] = ()


class AuditedPin(Result, frozen=True, kw_only=True):
    name: str
    #: Equal for the renditions of one corpus.
    corpus: str
    #: Null for a protocol file.
    version: str | None
    clips: int
    #: Listed clips that `--partial` let pass.
    absent: int = 0
    splits: dict[str, int]
    parts: tuple[AuditedPart, ...]


class Audit(Result, frozen=True, kw_only=True):
    #: False if a finding makes an evaluation invalid, or a gate fails.
    ok: bool
    #: True only if training data was audited with other data, all of it could be compared, and no
    #: leak was found. `ok` alone does not say that there is none.
    leak_free: bool
    pins: tuple[AuditedPin, ...]
    #: The project's pins that hold training data, and were not named.
    omitted: tuple[str, ...] = ()
    findings: tuple[AuditFinding, ...]
    #: Every property that was tried as a shortcut, whether or not it is one.
    properties: tuple[PropertyEer, ...] = ()
    #: The gates for publishing and their policy, where they were asked for.
    gates: tuple[Gate, ...] = ()
    policy: Policy | None = None
    policy_sha256: str | None = None
    #: The pins that the gates judged.
    gated: tuple[str, ...] = ()
    #: What was not checked, and why.
    notes: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.ok
