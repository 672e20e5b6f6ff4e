"""What the verbs on pins return: pin, verify, show, fetch and export."""

from typing import Literal

from manilock.model.lock import Counts, Pin, PinVersion
from manilock.results.base import CheckedResult, Result

ProblemKind = Literal["changed", "missing", "unreadable", "new", "pointer", "transform"]


class PinResult(Result, frozen=True, kw_only=True):
    name: str
    status: Literal["created", "unchanged", "updated"]
    digest: str
    version: str
    clips: int
    #: The manifest's path in the project.
    manifest: str
    project: str
    source: str
    ref: str
    revision: str
    rendition: str
    selection: str
    counts: Counts
    #: How many files were left out as litter.
    ignored: int = 0
    #: What an update changed.
    changes: tuple[str, ...] = ()
    #: How the copy differs from what was published.
    departures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class Problem(Result, frozen=True, kw_only=True):
    path: str
    kind: ProblemKind
    detail: str = ""
    id: str | None = None
    #: SHA-256 as pinned and as found.
    expected: str | None = None
    found: str | None = None


class PinCheck(Result, frozen=True, kw_only=True):
    name: str
    ok: bool
    digest: str
    version: str
    location: str
    #: Where the protocols that lie outside the source were read, by name.
    protocols: dict[str, str] = {}
    #: Those that were not read. The check passes without them only after `link --no-protocol`.
    unchecked_protocols: tuple[str, ...] = ()
    #: What is left to do, where a protocol is needed and its place is not known.
    advice: str | None = None
    clips: int
    #: Files and bytes that were read, and files that `quick` passed on their times alone.
    read: int
    bytes_read: int
    skipped: int
    problems: tuple[Problem, ...]
    #: The command that explains the problems.
    explain: str | None = None
    notes: tuple[str, ...] = ()


class VerifyResult(CheckedResult, frozen=True, kw_only=True):
    """True if every pin passed."""

    quick: bool
    pins: tuple[PinCheck, ...]


class RecipeSummary(Result, frozen=True, kw_only=True):
    name: str
    title: str
    homepage: str
    licence: str
    citation: str
    default: str
    #: Each rendition's description.
    renditions: dict[str, str]
    source_corpora: tuple[str, ...] = ()
    published: tuple[str, ...] = ()
    history: tuple[str, ...] = ()
    unconfirmed: tuple[str, ...] = ()


class PinSummary(Result, frozen=True, kw_only=True):
    name: str
    digest: str
    version: str
    clips: int
    source: str
    revision: str


class Overview(Result, frozen=True, kw_only=True):
    project: str | None
    pins: tuple[PinSummary, ...]
    recipes: tuple[RecipeSummary, ...]


class PinDetails(Result, frozen=True, kw_only=True):
    name: str
    digest: str
    version: str
    clips: int
    manifest: str
    location: str | None
    speakers: int
    #: Clips by rate, channels and encoding.
    formats: dict[str, int]
    #: The first few clips that did not decode, and why.
    decode_errors: dict[str, str]
    warnings: tuple[str, ...]
    pin: Pin
    recipe: RecipeSummary | None


class History(Result, frozen=True, kw_only=True):
    name: str
    #: Newest first.
    versions: tuple[PinVersion, ...]


class Removal(Result, frozen=True, kw_only=True):
    removed: tuple[str, ...]


class PinFetch(Result, frozen=True, kw_only=True):
    name: str
    #: `local` means that the lock names no place to fetch from; `advice` is then the next step.
    #: So it is for `incomplete`: the data is here, but a protocol outside the source is not.
    status: Literal["fetched", "present", "planned", "local", "incomplete"]
    location: str | None
    #: What there was to download, counting what was here already.
    bytes: int
    advice: str | None = None
    #: The outside protocols that were not read.
    unchecked_protocols: tuple[str, ...] = ()
    #: With `apply`, the pin of the transformed audio.
    derived: PinResult | None = None


class FetchResult(CheckedResult, frozen=True, kw_only=True):
    """True unless something is left for the user to bring."""

    pins: tuple[PinFetch, ...]


class Upstream(Result, frozen=True, kw_only=True):
    name: str
    #: `moved`: only other files changed. `unknown`: it moved, and listings cannot say in what.
    status: Literal["current", "moved", "changed", "unknown", "local"]
    revision: str
    newest: str
    #: Pinned files that differ or are gone upstream, as far as listings can name them.
    changed: tuple[str, ...] = ()
    others: tuple[str, ...] = ()


class Outdated(CheckedResult, frozen=True, kw_only=True):
    """True unless a pinned file has, or may have, changed upstream."""

    pins: tuple[Upstream, ...]


class PathResult(Result, frozen=True, kw_only=True):
    path: str


ExportFormat = Literal["sha256sum", "csv", "bagit", "croissant", "arena", "asvspoof", "lhotse"]


class ExportResult(Result, frozen=True, kw_only=True):
    name: str
    #: The name of the export format, as given to `--format`.
    format: str
    #: The file or folder that was written.
    path: str
    digest: str
    version: str
    clips: int
    #: Whether the data was held against the pin. Other exports come from the manifest alone.
    verified: bool
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
