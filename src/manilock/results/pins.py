"""What the verbs on pins return: pin, verify, show, fetch and export."""

from typing import Literal

from manilock.model.lock import Counts, Pin, PinVersion
from manilock.results.base import CheckedResult, Result

#: `new` is a file that the pin does not have. `pointer` is a stand-in for content that was not
#: downloaded, as Git LFS leaves. `transform` means that the pin's transform gives other output
#: here.
ProblemKind = Literal["changed", "missing", "unreadable", "new", "pointer", "transform"]


class PinResult(Result, frozen=True, kw_only=True):
    """What `pin` returns."""

    name: str
    status: Literal["created", "unchanged", "updated"]
    #: Identifies the data: the clips' ids, bytes, labels, splits, speakers and attacks.
    digest: str
    #: Identifies the whole pin, with its other files, revision, selection and transform.
    version: str
    clips: int
    #: The path in the project of the whole manifest, as a Parquet file or a folder of parts.
    manifest: str
    #: The project's folder.
    project: str
    source: str
    #: The revision as it was asked for, and as it was resolved.
    ref: str
    revision: str
    #: Which of the recipe's published copies was pinned, if any.
    rendition: str
    #: Which clips were selected, in words.
    selection: str
    counts: Counts
    #: How many files were ignored, such as .DS_Store.
    ignored: int = 0
    #: What an update changed.
    changes: tuple[str, ...] = ()
    #: How the copy differs from what was published.
    departures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class Problem(Result, frozen=True, kw_only=True):
    """One way in which the data differs from its pin."""

    path: str
    kind: ProblemKind
    detail: str = ""
    #: The clip's id, if the file is a clip.
    id: str | None = None
    #: The SHA-256 in the pin, and that of the file as it is now.
    expected: str | None = None
    found: str | None = None


class PinCheck(Result, frozen=True, kw_only=True):
    """The result of verifying one pin."""

    name: str
    ok: bool
    digest: str
    version: str
    #: Where the data was read.
    location: str
    #: Where the protocols that lie outside the source were read, by name.
    protocols: dict[str, str] = {}
    #: The outside protocols that were not read. The check passes without them only after `link
    #: --no-protocol`.
    unchecked_protocols: tuple[str, ...] = ()
    #: The next step, if a protocol is needed and its location is not known.
    advice: str | None = None
    clips: int
    #: How many files, and how many bytes, were read.
    read: int
    bytes_read: int
    #: How many files a quick check passed without reading them, because they look untouched.
    skipped: int
    problems: tuple[Problem, ...]
    #: The command that explains the problems.
    explain: str | None = None
    notes: tuple[str, ...] = ()


class VerifyResult(CheckedResult, frozen=True, kw_only=True):
    """What `verify` and `link` return. It is true if every pin passed."""

    #: Whether a quick check was asked for.
    quick: bool
    pins: tuple[PinCheck, ...]


class RecipeSummary(Result, frozen=True, kw_only=True):
    """What a recipe says about its corpus."""

    name: str
    title: str
    homepage: str
    licence: str
    citation: str
    #: The rendition that `pin` takes when it is given no source.
    default: str
    #: Each rendition's description.
    renditions: dict[str, str]
    #: The corpora that this one's audio was made from.
    source_corpora: tuple[str, ...] = ()
    #: The published counts and checksums that are confirmed, in words.
    published: tuple[str, ...] = ()
    #: What has happened to the corpus.
    history: tuple[str, ...] = ()
    #: What is said of it, but has not been confirmed.
    unconfirmed: tuple[str, ...] = ()


class PinSummary(Result, frozen=True, kw_only=True):
    """One pin, as `show` lists it."""

    name: str
    digest: str
    version: str
    clips: int
    source: str
    revision: str


class Overview(Result, frozen=True, kw_only=True):
    """A project's pins, and the built-in recipes."""

    #: The project's folder, or null where there is no lock.
    project: str | None
    pins: tuple[PinSummary, ...]
    recipes: tuple[RecipeSummary, ...]


class PinDetails(Result, frozen=True, kw_only=True):
    """What `show` returns for one pin."""

    name: str
    digest: str
    version: str
    clips: int
    #: The path in the project of the whole manifest, as a Parquet file or a folder of parts.
    manifest: str
    #: Where the data is on this machine, or null if that is not known.
    location: str | None
    speakers: int
    #: How many clips have each combination of rate, channels and encoding.
    formats: dict[str, int]
    #: The first few clips that did not decode, and why.
    decode_errors: dict[str, str]
    warnings: tuple[str, ...]
    #: The pin's entry in the lock.
    pin: Pin
    recipe: RecipeSummary | None


class History(Result, frozen=True, kw_only=True):
    """What `log` returns: every version of one pin."""

    name: str
    #: Newest first.
    versions: tuple[PinVersion, ...]


class Removal(Result, frozen=True, kw_only=True):
    """What `remove` returns."""

    #: The names of the pins that were removed.
    removed: tuple[str, ...]


class PinFetch(Result, frozen=True, kw_only=True):
    """The result of fetching one pin."""

    name: str
    #: `local` means that the lock names no place to fetch from. `incomplete` means that the data is
    #: here, but a protocol outside the source is not. For both, `advice` gives the next step.
    status: Literal["fetched", "present", "planned", "local", "incomplete"]
    #: Where the data is on this machine, if it is here.
    location: str | None
    #: The size of the whole download, including any part that was here already.
    bytes: int
    advice: str | None = None
    #: The outside protocols that were not read.
    unchecked_protocols: tuple[str, ...] = ()
    #: With `apply`, the pin of the transformed audio.
    derived: PinResult | None = None
    warnings: tuple[str, ...] = ()


class FetchResult(CheckedResult, frozen=True, kw_only=True):
    """What `fetch` returns. It is true unless the user still has to supply something."""

    pins: tuple[PinFetch, ...]


class Upstream(Result, frozen=True, kw_only=True):
    """How one pin compares with the newest revision of its source."""

    name: str
    #: `moved` means that the source has changed, but no pinned file has. `unknown` means that it
    #: has changed, and its listings do not show in which files.
    status: Literal["current", "moved", "changed", "unknown", "local"]
    #: The pinned revision, and the source's newest.
    revision: str
    newest: str
    #: The pinned files that differ or are gone at the source, as far as its listings show.
    changed: tuple[str, ...] = ()
    #: The files that changed there, but are not part of the pin.
    others: tuple[str, ...] = ()


class Outdated(CheckedResult, frozen=True, kw_only=True):
    """What `outdated` returns. It is true unless a pinned file has, or may have, changed."""

    pins: tuple[Upstream, ...]


class PathResult(Result, frozen=True, kw_only=True):
    """What `manilock path --json` prints: where a pin's data is on this machine."""

    path: str


class ExportResult(Result, frozen=True, kw_only=True):
    """What `export` returns."""

    name: str
    #: The name of the export format, as given to `--format`.
    format: str
    #: The file or folder that was written.
    path: str
    digest: str
    version: str
    clips: int
    #: Whether the data was verified for this export. If not, it comes from the manifest alone.
    verified: bool
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
