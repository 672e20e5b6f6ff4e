"""Open a pin, a manifest or a table as a rendition that can be compared or scored."""

import gzip
import hashlib
import os
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache

import msgspec

from manilock.commands.shared.arguments import absolute, read_table_file, read_table_parts
from manilock.commands.shared.locations import available_protocols, find_location
from manilock.commands.shared.manifest_files import CommittedTables, open_manifest_path
from manilock.containers.bagit import has_payload, is_bag
from manilock.containers.base import FileRef
from manilock.errors import ManilockError, UsageError
from manilock.model.history import earlier_version
from manilock.model.location import Location
from manilock.model.lock import LOCK_NAME, Pin, PinVersion
from manilock.model.manifest import SIDECAR, Manifest
from manilock.model.parquet import ColumnTest, all_columns
from manilock.model.paths import media_type
from manilock.model.recipe import Recipe
from manilock.model.rules import NEWEST_READING, ReadingVersion, Rules
from manilock.project.project import MAX_LOCK_BYTES, Project, parse_lock
from manilock.scan.locate import locate_clips
from manilock.scan.manifest_from_table import (
    protocol_rule,
    read_table_as_manifest,
    with_recipe_fields,
)
from manilock.scan.protocol_files import read_protocol_file
from manilock.sources.registry import is_remote
from manilock.tables.checksums import BAG_MANIFEST, is_checksum_list
from manilock.tables.file_sets import find_parts
from manilock.text import truncated_list

_TABLE_ENDINGS = (
    *(".txt", ".csv", ".tsv", ".lst", ".list", ".json", ".jsonl", ".xlsx"),
    *(".sha256", ".sha256sum", ".sums", "sums"),
)


class OpenRendition(msgspec.Struct, kw_only=True):
    """A manifest and, where they are known, its pin and its audio."""

    name: str
    manifest: Manifest
    pin: Pin | None = None
    location: Location | None = None
    #: The recipe that a protocol, or the names in score files, were read by.
    recipe: Recipe | None = None
    #: The fields that this side provides, or None for all.
    known_fields: Collection[str] | None = None
    #: Whether it is a table of clips, which says nothing of other files.
    clips_only: bool = False
    #: Finds each clip's bytes, by id.
    audio: Callable[[], Mapping[str, FileRef]] = dict
    #: Finds the bytes of these clips alone, if that takes less memory than finding all.
    audio_of: Callable[[Sequence[str]], Mapping[str, FileRef]] | None = None
    #: Returns the paths that a pin's selection left out.
    left_out: Callable[[], Sequence[str]] = list
    notes: list[str] = []
    #: What a reader of scores must know about where the labels came from.
    label_notes: Sequence[str] = ()
    #: What this side holds that could not be read, and how to supply it.
    unchecked: list[str] = []
    #: The SHA-256 of each file whose rows gave this side its fields.
    protocols: set[str] = set()
    #: Fields that were taken from the other side, so that their being equal shows nothing.
    borrowed: Collection[str] = ()
    #: False if a protocol was not found.
    complete: bool = True
    #: Whether the user named a protocol for it.
    has_given_protocol: bool = False
    #: How many clips its protocols list that it does not hold.
    absent: int = 0
    #: Where its files are, and the folders near them in which its protocol may lie.
    root: str = ""
    neighbours: Sequence[str] = ()

    @property
    def fields(self) -> list[str]:
        """The fields that this side provides and has values for."""
        return [
            field
            for field in self.manifest.stated_fields
            if self.known_fields is None or field in self.known_fields
        ]

    @property
    def rules(self) -> Rules:
        """The rules of its pin or recipe."""
        source = self.pin or self.recipe
        return source.rules if source else Rules()

    @property
    def reading(self) -> ReadingVersion:
        """The version of the rules by which its protocols are read."""
        return self.pin.options.reading if self.pin else NEWEST_READING

    @property
    def linked(self) -> dict[str, str]:
        """The paths of its outside protocols that exist, by name."""
        return available_protocols(self.location) if self.location else {}

    def sidecars(self, inside: bool = False) -> dict[str, str]:
        """Return the path of each file that is neither media nor a shard, by its SHA-256."""
        rows = self.manifest.table.filter(self.manifest.has_role(SIDECAR))
        return {
            row["sha256"]: row["path"]
            for row in rows.select(["sha256", "path", "outside"]).to_pylist()
            if row["path"] not in self.manifest.shards and not (inside and row["outside"])
        }


def open_stored(
    text: str, project: Project, needs: ColumnTest = all_columns
) -> OpenRendition | None:
    """Open a pin, an earlier version, a pin in git or a manifest file. Otherwise return None.

    Columns that fail the test `needs` may be left null.
    """
    if text.startswith("git:") and not is_remote(text):
        return _from_git(text, project)
    name, _, suffix = text.partition("~")
    if pin := project.lock().pins.get(name):
        version = pin if "~" not in text else earlier_version(text, pin, suffix)
        return _from_pin(text, name, version, project.manifest(version, needs), project)
    if text.lower().rstrip("/\\").endswith(".parquet"):
        manifest = open_manifest_path(text)
        return None if manifest is None else OpenRendition(name=text, manifest=manifest)
    return None


def open_pin_version(name: str, version: PinVersion, project: Project) -> OpenRendition:
    """Open one version of a pin, such as the one that a run read."""
    return _from_pin(name, name, version, project.manifest(version), project)


def is_table(text: str) -> bool:
    """Return whether a path is a protocol or a list of hashes, and not a source of data."""
    if is_bag(text):
        return not has_payload(text)
    if os.path.isdir(text):
        return bool(find_parts(text))
    if not os.path.isfile(text) or media_type(text):
        return False
    if text.lower().endswith(".parquet"):
        from manilock.tables.table_file import is_plain_parquet

        return is_plain_parquet(text)
    if text.lower().endswith(".gz"):
        with suppress(OSError, EOFError, zlib.error), gzip.open(text) as unpacked:
            return b"\0" not in unpacked.read(8192)
    with open(text, "rb") as stream:
        return text.lower().endswith(_TABLE_ENDINGS) or b"\0" not in stream.read(8192)


def open_table(
    text: str,
    other: OpenRendition | None,
    columns: Sequence[str] = (),
    recipe: Recipe | None = None,
    member: FileRef | None = None,
    needs: ColumnTest = all_columns,
) -> OpenRendition:
    """Open a protocol or a list of hashes, by `recipe` or else the rules of the `other` side.

    If `text` is an archive, `member` is the protocol in it. Only the fields that pass the test
    `needs` are kept.
    """
    rules = recipe.rules if recipe else other.rules if other else Rules()
    file = os.path.join(text, BAG_MANIFEST) if is_bag(text) else text
    reference, left_out = (other.manifest, other.left_out()) if other else (None, ())
    file, data = (
        (member.path, read_protocol_file(member)) if member else (file, read_table_file(file))
    )
    reading = other.reading if other else NEWEST_READING
    rule = protocol_rule(recipe.rules, file, data) if recipe else None
    manifest, notes = read_table_as_manifest(
        data, file, rules, reference, left_out, columns, reading, rule, needs
    )
    manifest = with_recipe_fields(manifest, rules, rule) if recipe else manifest
    rendition = OpenRendition(
        name=text, manifest=manifest, recipe=recipe, known_fields=manifest.stated_fields
    )
    rendition.clips_only = not is_checksum_list(data)
    if rendition.clips_only:
        parts = read_table_parts(file).values() if not member and find_parts(file) else [data]
        rendition.protocols = {hashlib.sha256(part).hexdigest() for part in parts}
    rendition.neighbours = [absolute(text)] if is_bag(text) else []
    if manifest.table["sha256"].null_count:
        rendition.notes = [f"{text} lists no audio, so none was compared."]
    elif not rendition.known_fields:
        rendition.notes = [f"{text} lists no labels, so none was compared."]
    rendition.notes += notes
    return rendition


def _from_pin(
    text: str, name: str, version: PinVersion, manifest: Manifest, project: Project
) -> OpenRendition:
    pin = version if isinstance(version, Pin) else Pin(**msgspec.structs.asdict(version))
    location = find_location(project, name, pin)

    @cache
    def audio() -> Mapping[str, FileRef]:
        try:
            return locate_clips(pin, manifest, location) if location else {}
        except ManilockError:
            return {}  # The manifest is enough to go on with.

    def left_out() -> list[str]:
        # A pin from git may name a table that the working tree no longer has.
        exists = pin.left_out and (project.root / pin.left_out).exists()
        return project.names(pin.left_out) if exists else []

    rendition = OpenRendition(
        name=text, manifest=manifest, pin=pin, location=location, audio=audio, left_out=left_out
    )
    rendition.root, rendition.absent = location.root if location else "", pin.counts.absent
    return rendition


def _from_git(text: str, project: Project) -> OpenRendition:
    revision, _, name = text.removeprefix("git:").rpartition(":")
    if not revision or not name or revision.startswith("-"):
        raise UsageError(f"'{text}' is not of the form git:REVISION:NAME, as in git:HEAD~1:dfadd.")

    tables = CommittedTables(project.root, revision)
    pins = parse_lock(tables.read(LOCK_NAME, MAX_LOCK_BYTES), f"{LOCK_NAME} at {revision}").pins
    if name not in pins:
        raise UsageError(
            f"There is no pin '{name}' at {revision}. Use one of: {truncated_list(list(pins), 8)}."
        )
    manifest = tables.validated_manifest(pins[name])
    return _from_pin(text, name, pins[name], manifest, project)
