"""The things that `diff` can compare, each as a manifest and, where possible, its audio."""

import hashlib
import os
import re
import subprocess
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from manilock.api.common import absolute, find_location, protocols_at_hand, read_table_file
from manilock.api.requests import protocols_of
from manilock.errors import InputError, ManilockError, UsageError, count, some
from manilock.model.labels import BONAFIDE, SPOOF, known_class, normalise_label
from manilock.model.location import Location
from manilock.model.lock import LOCK_NAME, Edition, Pin, short
from manilock.model.manifest import CLIP, SIDECAR, UNLISTED, Manifest, is_manifest, tally
from manilock.model.paths import glob_pattern, media_of
from manilock.model.rules import NEWEST_READING, Options, Reading, Rules
from manilock.model.value import stored_name
from manilock.scan.bags import bag_faults, has_payload, is_bag
from manilock.scan.choosing import Plan
from manilock.scan.lists import read_list
from manilock.scan.locating import clip_items
from manilock.scan.snapshot import take_snapshot
from manilock.scan.workers import Workers
from manilock.sources.addresses import is_remote, origin_of
from manilock.sources.contents import Scope
from manilock.sources.pack import Item
from manilock.store.project import Project, checked_manifest, parse_lock, untrusted_manifest
from manilock.tables.checksums import BAG_DECLARATION, BAG_MANIFEST, BAG_PAYLOAD, is_checksum_list

_LISTS = (".txt", ".csv", ".tsv", ".lst", ".list", ".sha256", ".sha256sum", ".sums", "sums")


class Opened(msgspec.Struct, kw_only=True):
    name: str
    manifest: Manifest
    pin: Pin | None = None
    location: Location | None = None
    #: The fields that this side can speak of; None for all.
    knows: Collection[str] | None = None
    #: Whether it is a table of clips, which says nothing of other files.
    clips_only: bool = False
    #: Finds each clip's bytes, by id.
    audio: Callable[[], Mapping[str, Item]] = dict
    #: Returns the paths that a pin's selection left out.
    left_out: Callable[[], Sequence[str]] = list
    notes: list[str] = []
    #: What this side holds that could not be read, and how to supply it.
    unchecked: list[str] = []
    #: The SHA-256 of each file whose rows gave this side its fields.
    protocols: set[str] = set()
    #: Fields that were taken from the other side, so that their being equal shows nothing.
    borrowed: Collection[str] = ()
    #: False if a protocol was not found.
    complete: bool = True
    has_given_protocol: bool = False
    #: How many clips its protocols list that it does not hold.
    absent: int = 0
    #: Where its files are, and the folders near them in which its protocol may lie.
    root: str = ""
    neighbours: Sequence[str] = ()

    @property
    def fields(self) -> list[str]:
        return [f for f in self.manifest.stated_fields if self.knows is None or f in self.knows]

    @property
    def reading(self) -> Reading:
        return self.pin.options.reading if self.pin else NEWEST_READING

    @property
    def linked(self) -> dict[str, str]:
        return protocols_at_hand(self.location) if self.location else {}

    def sidecars(self, inside: bool = False) -> dict[str, str]:
        """Return the path of each file that is neither media nor a shard, by its SHA-256."""
        rows = self.manifest.table.filter(self.manifest.has_role(SIDECAR))
        return {
            row["sha256"]: row["path"]
            for row in rows.select(["sha256", "path", "outside"]).to_pylist()
            if row["path"] not in self.manifest.shards and not (inside and row["outside"])
        }


class ReadOptions(msgspec.Struct, frozen=True, kw_only=True):
    """What the user said of how to read the sides."""

    protocols: Sequence[str] = ()
    rules: Rules | None = None
    columns: tuple[str, ...] = ()
    bonafide: str | None = None


def open_stored(text: str, project: Project) -> Opened | None:
    """Open a pin, an earlier version, a pin in git or a manifest file; None if `text` is not."""
    if text.startswith("git:") and not is_remote(text):
        return _from_git(text, project)
    name, _, back = text.partition("~")
    if pin := project.lock().pins.get(name):
        edition = pin if "~" not in text else _earlier(text, pin, back)
        return _from_pin(text, name, edition, project.manifest(edition), project)
    if text.lower().endswith(".parquet") and os.path.isfile(text):
        return _from_manifest_file(text)
    return None


def is_list(text: str) -> bool:
    """Tell a protocol or a list of hashes from a source of one file."""
    if is_bag(text):
        return not has_payload(text)
    if not os.path.isfile(text) or media_of(text):
        return False
    with open(text, "rb") as stream:
        return text.lower().endswith(_LISTS) or b"\0" not in stream.read(8192)


def open_list(text: str, other: Opened | None, columns: Sequence[str] = ()) -> Opened:
    rules = other.pin.rules if other and other.pin else Rules()
    file = os.path.join(text, BAG_MANIFEST) if is_bag(text) else text
    like, left_out = (other.manifest, other.left_out()) if other else (None, ())
    data = read_table_file(file)
    reading = other.reading if other else NEWEST_READING
    manifest, remarks = read_list(data, file, rules, like, left_out, columns, reading)
    opened = Opened(name=text, manifest=manifest, knows=manifest.stated_fields)
    opened.clips_only = not is_checksum_list(data)
    opened.protocols = {hashlib.sha256(data).hexdigest()} if opened.clips_only else set()
    opened.neighbours = [absolute(text)] if is_bag(text) else []
    if manifest.table["sha256"].null_count:
        opened.notes = [f"{text} lists no audio, so none was compared."]
    elif not opened.knows:
        opened.notes = [f"{text} lists no labels, so none was compared."]
    opened.notes += remarks
    return opened


def with_classes(
    manifest: Manifest, name: str, bonafide: str | None, like: Opened | None
) -> Manifest:
    """Turn bare labels into classes, by --bonafide or else as the pin `like` did."""
    import pyarrow as pa

    written = set(tally(manifest.clips["label"]))
    value = bonafide or (like.pin.options.bonafide if like and like.pin else "")
    if not value or all(map(known_class, written)):
        return manifest
    value = normalise_label(value)
    if not ((len(written) <= 2 and value in written) or written | {value} == {"0", "1"}):
        if not bonafide:
            return manifest
        raise UsageError(
            f"--bonafide {bonafide} needs two labels, with {bonafide} among them, but those of "
            f"{name} are: {some(sorted(written), 8)}."
        )
    classes = {label: known_class(label) or SPOOF for label in written} | {value: BONAFIDE}
    labels = pa.array(map(classes.get, manifest.values("label")), pa.string())
    table = manifest.table
    return Manifest(table.set_column(table.column_names.index("label"), "label", labels))


def open_source(text: str, like: Opened | None, given: ReadOptions, workers: Workers) -> Opened:
    """Read a source by the rules of the pin that it is compared with, or by the given ones."""
    if not is_remote(text) and not os.path.exists(absolute(text)):
        raise UsageError(
            f"'{text}' is neither a pin nor a path. `manilock show` lists the pins; check the "
            "spelling, or that the disk is mounted."
        )
    pin, origin = like.pin if like else None, origin_of(text)
    options = Options(reading=NEWEST_READING)
    plan = Plan(root="", options=options, lenient=True, known=like.manifest if like else None)
    if like and pin:
        own = pin.source == origin.address
        plan = replace(
            plan,
            rules=pin.rules if own else replace(pin.rules, include=()),
            options=pin.options if own else replace(pin.options, include=()),
            selection=pin.selection,
            left_out=set(like.left_out()),
        )
    options = replace(plan.options, bytes_only=True)
    plan = replace(plan, rules=given.rules or plan.rules, options=options)
    root = origin.obtain(origin.resolve(), Scope(plan.rules, plan.options), workers.progress).root
    # A pin of a whole bag is compared with the whole bag.
    bag = root if is_bag(root) and not (like and _holds_bag(like.manifest)) else None
    plan = replace(plan, root=os.path.join(bag, BAG_PAYLOAD) if bag else root)
    if given.protocols:
        protocols, outside = protocols_of(tuple(given.protocols), plan.root)
        protocols = tuple(replace(rule, columns=given.columns) for rule in protocols)
        plan = replace(plan, options=replace(options, protocols=protocols), outside=outside)
        opened = _open_labelled(text, plan, given.bonafide, workers)
        opened.has_given_protocol = True
    elif like and pin:
        opened = _open_like(text, plan, like, given.bonafide, workers)
    else:
        opened = open_plan(text, plan, workers)
    if not len(opened.manifest):
        raise InputError(f"{text} holds no files. Check the path, and that its disk is mounted.")
    opened.knows = opened.fields
    if pin:
        fixed = [field for field in pin.options.set if field in opened.knows]
        opened.borrowed = [*opened.borrowed, *fixed]
    if not opened.complete and not (like and like.location and like.location.no_protocol):
        opened.unchecked.append(
            f"The protocol of {text} was not found, so its fields were not compared. Give it with "
            "--protocol FILE."
        )
    if bag:
        opened.neighbours = [] if given.protocols else [bag]
        opened.unchecked += [
            f"{fault} Get the bag again, or name its data folder."
            for fault in bag_faults(bag, text, opened.manifest)
        ]
    return opened


def _holds_bag(manifest: Manifest) -> bool:
    return BAG_DECLARATION in manifest.values("path")


def _open_like(
    name: str, plan: Plan, like: Opened, bonafide: str | None, workers: Workers
) -> Opened:
    """Read a source with its own copy of each outside protocol, or else with the pin's."""
    linked = like.linked
    if like.root and os.path.realpath(like.root) == os.path.realpath(plan.root):
        return _open_labelled(name, replace(plan, outside=linked), bonafide, workers)
    wanted = {*linked, *(rule.path for rule in plan.options.protocols if rule.outside)}
    places = {
        protocol: os.path.normpath(os.path.join(plan.root, os.path.relpath(file, like.root)))
        for protocol, file in linked.items()
    }
    own = {
        protocol: file
        for protocol in wanted
        for file in (places.get(protocol, ""), os.path.join(plan.root, protocol))
        if os.path.isfile(file) and file != linked.get(protocol)
    }
    plan = replace(plan, outside=linked | own)
    opened = _open_labelled(name, plan, bonafide, workers)
    lent = wanted - own.keys()
    if (corrected := _with_own_protocols(plan, lent, opened, like)) != plan:
        plan, opened = corrected, _open_labelled(name, corrected, bonafide, workers)
    table = opened.manifest.table
    if lent.intersection(table["path"].filter(table["outside"]).to_pylist()):
        opened.borrowed = opened.fields
    if (opened.borrowed or not opened.complete) and not is_remote(name):
        nearby = (plan.root, *places.values())
        opened.neighbours = sorted({os.path.dirname(path) for path in nearby})
    return opened


def _with_own_protocols(plan: Plan, lent: Collection[str], opened: Opened, like: Opened) -> Plan:
    """Take back the pin's protocols where the listing has shown that the source has its own."""
    shards = set(opened.manifest.shards.values())
    has_other_shards = not shards <= set(like.manifest.shards.values())
    inside = opened.sidecars(inside=True)
    rules = []
    for rule in plan.options.protocols:
        namesakes = [path for path in inside.values() if path.rpartition("/")[2] == rule.path]
        if not (rule.outside and rule.path in lent):
            rules.append(rule)
        elif len(namesakes) == 1:
            is_equal = opened.protocols and opened.protocols <= inside.keys()
            rules.append(rule if is_equal else replace(rule, path=namesakes[0], outside=False))
        elif not has_other_shards:
            rules.append(rule)
    return replace(plan, options=replace(plan.options, protocols=tuple(rules)))


def _open_labelled(name: str, plan: Plan, bonafide: str | None, workers: Workers) -> Opened:
    # A selection by label needs the classes early, but this side may spell them out already.
    if plan.selection.where:
        options = replace(plan.options, bonafide=bonafide or plan.options.bonafide)
        with suppress(UsageError):
            return open_plan(name, replace(plan, options=options), workers)
    return open_plan(name, replace(plan, options=replace(plan.options, bonafide="")), workers)


def open_plan(name: str, plan: Plan, workers: Workers) -> Opened:
    snapshot = take_snapshot(plan, workers)
    opened = Opened(name=name, manifest=snapshot.manifest, audio=cache(snapshot.clips))
    opened.root, opened.complete = plan.root, snapshot.complete
    opened.protocols = {sha256 for _, _, sha256 in snapshot.protocols}
    opened.absent = snapshot.absent
    if not snapshot.complete:
        opened.knows = ()
        if plan.known:
            opened.manifest = _unlisted_like(snapshot.manifest, plan.known)
    return opened


def _unlisted_like(manifest: Manifest, known: Manifest) -> Manifest:
    """Without its protocol, a source would take the files that the pin left unlisted for clips."""
    import pyarrow.compute as pc

    unlisted = known.table["path"].filter(known.has_role(UNLISTED))
    table = manifest.table
    hit = pc.and_(manifest.has_role(CLIP), pc.is_in(table["path"], unlisted))
    for name, value in (("role", UNLISTED), ("id", None)):
        column = pc.if_else(hit, value, table[name])
        table = table.set_column(table.column_names.index(name), name, column)
    return Manifest(table)


def _from_pin(
    text: str, name: str, edition: Edition, manifest: Manifest, project: Project
) -> Opened:
    pin = edition if isinstance(edition, Pin) else Pin(**msgspec.structs.asdict(edition))
    location = find_location(project, name, pin)

    @cache
    def audio() -> Mapping[str, Item]:
        try:
            return clip_items(pin, manifest, location) if location else {}
        except ManilockError:
            return {}  # The manifest is enough to go on with.

    def left_out() -> list[str]:
        # A pin from git may name a table that the working tree no longer has.
        there = pin.left_out and (project.root / pin.left_out).exists()
        return project.names(pin.left_out) if there else []

    opened = Opened(
        name=text, manifest=manifest, pin=pin, location=location, audio=audio, left_out=left_out
    )
    opened.root, opened.absent = location.root if location else "", pin.counts.absent
    return opened


def _protocol_hashes(side: Opened) -> set[str]:
    """Return the hashes of the files that a pin or a manifest read as protocols."""
    hashes = side.sidecars().keys() - side.sidecars(inside=True).keys()
    if side.pin:
        given = tuple(f"/{rule.path}" for rule in side.pin.options.protocols if not rule.outside)
        globs = [rule.path for rule in side.pin.rules.protocols]
        hashes |= {
            sha256
            for sha256, path in side.sidecars().items()
            if f"/{path}".endswith(given) or (globs and glob_pattern(globs).fullmatch(path))
        }
    return hashes


def _earlier(text: str, pin: Pin, back: str) -> Edition:
    """Return the version that is `back` steps old, or whose hash starts with `back`."""
    if len(back) < 6 and (back or "1").isdecimal() and int(back or "1") < len(pin.editions):
        return pin.editions[-1 - int(back or "1")]
    for edition in reversed(pin.editions):
        if len(back) >= 6 and edition.version.rpartition(":")[2].startswith(back):
            return edition
    versions = some([short(edition.version) for edition in reversed(pin.editions)], 5)
    raise UsageError(
        f"There is no {text}: the pin has {count(len(pin.editions), 'version')} ({versions}). See "
        "`manilock log`."
    )


def _from_manifest_file(file: str) -> Opened | None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    named_by_hash = re.fullmatch("[0-9a-f]{64}", Path(file).stem)
    try:
        if not named_by_hash and not is_manifest(pq.ParquetFile(file).schema_arrow):
            return None
    except (pa.ArrowException, OSError):
        return None  # Reading it as a shard will say what is wrong.
    data = Path(file).read_bytes()
    if named_by_hash and Path(stored_name(data)).name != Path(file).name:
        raise InputError(f"{file} does not have the SHA-256 that it is named by. Get it again.")
    return Opened(name=file, manifest=untrusted_manifest(data, file))


def _from_git(text: str, project: Project) -> Opened:
    revision, _, name = text.removeprefix("git:").rpartition(":")
    if not revision or not name or revision.startswith("-"):
        raise UsageError(f"'{text}' is not of the form git:REVISION:NAME, as in git:HEAD~1:dfadd.")

    def blob(path: str) -> bytes:
        arguments = ["git", "-C", str(project.root), "cat-file", "blob", f"{revision}:./{path}"]
        try:
            return subprocess.run(arguments, capture_output=True, check=True).stdout
        except subprocess.CalledProcessError as error:
            cause = error.stderr.decode(errors="replace").strip().partition("\n")[0]
        except OSError as error:
            cause = f"cannot run git: {error.strerror}"
        raise UsageError(
            f"Cannot read {path} at {revision} ({cause}). Check the revision; without git, NAME~1 "
            "is the version before."
        )

    pins = parse_lock(blob(LOCK_NAME), f"{LOCK_NAME} at {revision}").pins
    if name not in pins:
        raise UsageError(
            f"There is no pin '{name}' at {revision}. Use one of: {some(list(pins), 8)}."
        )
    manifest = checked_manifest(blob(pins[name].manifest), pins[name])
    return _from_pin(text, name, pins[name], manifest, project)


def open_sides(
    texts: Sequence[str], given: ReadOptions, project: Project, workers: Workers
) -> list[Opened]:
    """Open pins first, then sources, then lists: each later kind is read like the side before."""
    sides = [open_stored(text, project) for text in texts]
    for side in filter(None, sides):
        side.protocols = _protocol_hashes(side)
    sources = [i for i, text in enumerate(texts) if not sides[i] and not is_list(text)]
    if len(given.protocols) > len(sources) or (given.rules and not sources):
        raise UsageError(
            "--protocol and --recipe say how to read a source. Give at most one protocol for each "
            "side that is a folder, archive, shard or address."
        )
    if given.columns and not given.protocols and all(sides[i] or i in sources for i in (0, 1)):
        raise UsageError(
            "--columns names the columns of a protocol. Give one as a side, or with --protocol."
        )
    for turn, index in enumerate(sources):
        own = replace(given, protocols=given.protocols[turn : turn + 1] or given.protocols)
        sides[index] = open_source(texts[index], sides[1 - index], own, workers)
    for index, text in enumerate(texts):
        sides[index] = sides[index] or open_list(text, sides[1 - index], given.columns)
    a, b = filter(None, sides)
    for side, other in ((a, b), (b, a)):
        # A pin keeps the labels that it has, unless the user says what they mean.
        like = None if side.pin else other
        side.manifest = with_classes(side.manifest, side.name, given.bonafide, like)
    if len(sources) == 2 and len(given.protocols) == 1 and os.path.isfile(given.protocols[0]):
        # One file that was read for both sides is the protocol of a side only if that holds it.
        for side in (a, b) if a.protocols == b.protocols else ():
            if not side.protocols <= side.sidecars(inside=True).keys():
                side.borrowed = side.fields
    return [a, b]
