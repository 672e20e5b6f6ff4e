"""The lock: what each pin is, and what it was before. project/ reads and writes its file.

A lock's meaning never changes within one `format`. Each pin carries a checksum of its own entry,
so that an edit is caught while two branches that add different pins still merge.
"""

import re
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from manilock.errors import ProjectError, UsageError
from manilock.model.asv import AsvErrors
from manilock.model.base import (
    Count,
    StoredTable,
    Value,
    entry_checksum,
    refuse_newer,
    to_builtins,
    validate,
)
from manilock.model.metrics import MetricName
from manilock.model.paths import is_contained
from manilock.model.rules import Options, Rules
from manilock.model.selection import Selection
from manilock.model.transform import Transform

FORMAT = 2
LOCK_NAME = "manilock.lock"
LOCAL = "local"
RESTORE = f"Restore it, for example with: git checkout -- {LOCK_NAME}"

_WORD = r"[A-Za-z0-9][A-Za-z0-9._+-]{0,99}"
NAME_PATTERN = f"^{_WORD}(@{_WORD})?$"
PinName = Annotated[str, msgspec.Meta(pattern=NAME_PATTERN)]
Digest = Annotated[str, msgspec.Meta(pattern="^clips1-sha256:[0-9a-f]{64}$")]
Version = Annotated[str, msgspec.Meta(pattern="^pin1-sha256:[0-9a-f]{64}$")]


class Counts(Value, frozen=True, kw_only=True):
    """A summary of the manifest, for people to read."""

    clips: Count
    bytes: Count
    seconds: Count = 0
    #: Listed clips that have no file, which `--partial` allowed.
    absent: Count = 0
    #: Media files that no protocol lists.
    unlisted: Count = 0
    #: Identical copies of a clip.
    repeats: Count = 0
    #: Files that are not media, such as protocols.
    sidecars: Count = 0
    undecodable: Count = 0
    #: FLAC files with a sample out of range, which other readers refuse or read differently.
    readers_disagree: Count = 0
    #: How many clips have each value. Left out where a field has too many values.
    labels: dict[str, Count] = {}
    splits: dict[str, Count] = {}
    attacks: dict[str, Count] = {}
    #: Left out where all clips are audio.
    media: dict[str, Count] = {}
    conditions: dict[str, Count] = {}


class CorpusInfo(Value, frozen=True, kw_only=True):
    """What a recipe says about its corpus."""

    name: PinName
    title: str = ""
    homepage: str = ""
    licence: str = ""
    citation: str = ""
    main_metric: MetricName = "eer"
    asv: dict[str, AsvErrors] = {}


class PinVersion(Value, frozen=True, kw_only=True):
    """One version of a pin."""

    digest: Digest
    version: Version
    manifest: StoredTable
    #: `local`, or an address with no revision, token or password in it. Which schemes can be read
    #: is up to sources/registry.py. A scheme has two characters or more, so that `c://x` is no
    #: address.
    source: Annotated[str, msgspec.Meta(pattern=r"^(local$|[a-z][\w+.-]+://)")]
    #: The revision as asked for, and as resolved.
    ref: str = ""
    revision: str = ""
    date: str
    reason: str = ""
    recipe: str = ""
    #: Set for a user's recipe, so that a built-in one of that name is never used in its place.
    own_recipe: CorpusInfo | None = None
    rendition: str = ""
    #: What else is known of the source, such as a DataLad dataset's id. It is not in the version.
    origin: dict[str, str] = {}
    #: Whether `--partial` allowed listed clips to have no file.
    partial: bool = False
    #: How this copy differs from what its recipe says was published.
    departures: tuple[str, ...] = ()
    #: What was cut from the front of each path to make its id, where no recipe gives ids.
    top_folders: str = ""
    #: The list of paths that the selection left out. They are not read, and do not count as new.
    left_out: StoredTable | None = None
    counts: Counts
    selection: Selection = Selection()
    transform: Transform | None = None
    options: Options = Options()
    #: The recipe's rules as they were applied, so that a later recipe changes nothing here.
    rules: Rules = Rules()
    #: Where the data and the outside protocols are, if in the project. Neither is in the version.
    data_path: str = ""
    protocol_paths: dict[str, str] = {}

    def __post_init__(self) -> None:
        # The pattern's `$` lets "local\n" pass, which would be taken for a folder's name.
        if "\n" in self.source:
            raise ValueError("`source` contains a line break")
        for path in (self.data_path or ".", *self.protocol_paths.values()):
            if not is_project_path(path):
                raise ValueError(f"the path {path!r} leaves the project")

    @property
    def pin_version(self) -> "PinVersion":
        """This version alone, without the fields that a lock's entry or a run adds."""
        return PinVersion(**{field: getattr(self, field) for field in PinVersion.__struct_fields__})


class Pin(PinVersion, frozen=True, kw_only=True):
    """A pin's entry in the lock: its current version, with the earlier ones, oldest first."""

    #: The checksum of this entry in the file. It is set when the lock is written.
    checksum: str = ""
    history: tuple[PinVersion, ...] = ()

    @property
    def versions(self) -> tuple[PinVersion, ...]:
        """Every version, oldest first."""
        return (*self.history, self)

    def with_history(self, earlier: "Pin") -> "Pin":
        """Return this pin with `earlier` as the last entry of its history."""
        return replace(self, history=(*earlier.history, earlier.pin_version))


class Lock(Value, frozen=True, kw_only=True):
    """The contents of manilock.lock."""

    format: Annotated[int, msgspec.Meta(ge=1, le=FORMAT)]
    pins: dict[PinName, Pin] = {}


def is_project_path(path: str) -> bool:
    """Tell whether a path stays inside the project on every system, as those in a lock must."""
    return is_contained(path) and not re.search(r"^[A-Za-z]:|[\x00\ud800-\udfff]", path)


def check_name(name: str) -> str:
    """Return `name` if it is a valid pin name, and raise a UsageError otherwise."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise UsageError(
            f"'{name}' is not a pin name. Use CORPUS or CORPUS@RENDITION, made of letters, digits "
            "and . _ + -, as in: manilock pin dfadd@lab /data/DFADD"
        )
    return name


def short_hash(value: str) -> str:
    """Return enough of a digest, version or commit to tell it from others."""
    return value.rpartition(":")[2][:12]


def validate_lock(document: dict[str, Any], origin: str) -> Lock:
    """Validate a parsed lock."""
    refuse_newer(document, FORMAT, origin)
    entries = document.get("pins")
    for name, entry in entries.items() if isinstance(entries, dict) else ():
        damaged = f"{origin} is not valid in pin '{name}': {{}}. {RESTORE}"
        if validate(entry, Pin, ProjectError, damaged).checksum != entry_checksum(entry):
            raise ProjectError(
                f"{origin} was edited: pin '{name}' no longer matches its checksum. {RESTORE}"
            )
    lock = validate(document, Lock, ProjectError, f"{origin} is not a lock: {{}}. {RESTORE}")
    if lock.format == 1:
        return replace(lock, pins={name: _with_old_rules(pin) for name, pin in lock.pins.items()})
    return lock


def _with_old_rules(pin: Pin) -> Pin:
    """Give the earlier versions of a recipe the newest rules, which are all that format 1 has."""

    def with_rules(old: PinVersion) -> PinVersion:
        if old.recipe != pin.recipe:
            return old
        # `include` picks the rendition's files.
        include = pin.rules.include if old.rendition == pin.rendition else ()
        return replace(old, rules=replace(pin.rules, include=include))

    return replace(pin, history=tuple(map(with_rules, pin.history)))


def lock_to_document(lock: Lock) -> dict[str, Any]:
    """Return the lock as TOML values, with pins in order of name and fresh checksums."""
    # The checksum always comes last, so that writing the lock again moves no line.
    without_checksums = {name: replace(lock.pins[name], checksum="") for name in sorted(lock.pins)}
    entries = {name: _without_empty(to_builtins(pin)) for name, pin in without_checksums.items()}
    pins = {name: entry | {"checksum": entry_checksum(entry)} for name, entry in entries.items()}
    return {"format": lock.format, "pins": pins}


def _without_empty(entry: dict[str, Any]) -> dict[str, Any]:
    filled = {key: value for key, value in entry.items() if value != {}}
    if "history" in filled:
        filled["history"] = list(map(_without_empty, filled["history"]))
    return filled
