"""Compare a pin's entry in the lock with its data on disk."""

from msgspec.structs import astuple, replace

from manilock.commands.diff.changes import OUTSIDE_SUFFIX, with_status
from manilock.commands.diff.compare import compare_renditions
from manilock.commands.diff.sides.source import open_plan
from manilock.commands.shared.locations import available_protocols, require_location
from manilock.commands.shared.rendition import OpenRendition, open_stored
from manilock.errors import SourceError
from manilock.model.columns import release_memory
from manilock.model.lock import Pin
from manilock.model.manifest import FINGERPRINT_COLUMNS, Manifest, is_not_fingerprint
from manilock.project.project import Project
from manilock.results.diff import Diff, DiffCounts, Side
from manilock.scan.locate import locate
from manilock.scan.plan import Plan
from manilock.scan.workers import Workers
from manilock.text import truncated_list


def compare_with_data(
    project: Project, name: str, audio: bool, workers: Workers
) -> tuple[Diff, tuple[OpenRendition, OpenRendition]]:
    """Return the diff and its two sides. The diff is empty exactly when `verify` passes."""
    pinned = open_stored(name, project, is_not_fingerprint)
    assert pinned and pinned.pin
    pin, manifest = pinned.pin, pinned.manifest
    pinned.audio = dict  # If a clip differs, its pinned bytes are no longer on disk.
    location, left_out = require_location(project, name, pin), set(project.names(pin.left_out))
    plan = Plan(
        root=location.root,
        rules=pin.rules,
        options=replace(pin.options, bytes_only=True),
        outside=available_protocols(location),
        selection=pin.selection,
        known=manifest,
        lenient=True,
        offline=True,
        top_folders=pin.top_folders,
        left_out=left_out,
        prefix_map=location.prefix_map or locate(pin, manifest, left_out, location).prefix_map,
    )
    current = open_plan("the data", plan, workers)
    if not len(current.manifest) and len(manifest) > 1:
        raise SourceError(f"{location.root} is empty. Check that its disk is mounted.")

    pinned.manifest = _with_fingerprints(manifest, project, pin)

    outside = set(manifest.table["path"].filter(manifest.table["outside"]).to_pylist())
    unlinked = sorted(outside - location.protocols.keys())
    ignored = {protocol + OUTSIDE_SUFFIX for protocol in unlinked}
    if unlinked:
        current.known_fields = ()
    if unlinked and not location.no_protocol:
        current.unchecked.append(
            f"The protocol {truncated_list(unlinked)} is not linked here, so the labels were not "
            f"compared. Run `manilock link {name} --protocol FILE`, or "
            f"`manilock link {name} --no-protocol` to use the manifest's labels."
        )
    if manifest.shards and len(current.manifest.clips) and not current.manifest.shards:
        # Files that were extracted from shards do not have the shards' columns.
        current.known_fields, ignored = (), ignored | manifest.shards.keys()
    diff = compare_renditions(pinned, current, audio, workers, same_source=True, ignored=ignored)
    return diff, (pinned, current)


def _with_fingerprints(manifest: Manifest, project: Project, pin: Pin) -> Manifest:
    """Add the columns that were left unread, so that the data's side got no copy of them."""
    table, rest = manifest.table, project.manifest(pin, FINGERPRINT_COLUMNS.__contains__).table
    for name in FINGERPRINT_COLUMNS:
        table = table.set_column(table.column_names.index(name), name, rest[name])
    release_memory()
    return Manifest(table)


def merge_diffs(diffs: dict[str, Diff]) -> Diff:
    """Combine the diffs of several pins into one, marking each entry with its pin's name."""
    if len(diffs) == 1:
        return next(iter(diffs.values()))
    totals = map(sum, zip(*(astuple(diff.counts) for diff in diffs.values()), strict=True))
    counts = DiffCounts(**dict(zip(DiffCounts.__struct_fields__, totals, strict=True)))
    by_pin = diffs.items()
    pins_by_aspect: dict[str, list[str]] = {}
    for name, diff in by_pin:
        for aspect in diff.compared:
            pins_by_aspect.setdefault(aspect, []).append(name)
    result = Diff(
        same=False,
        compared=tuple(
            aspect if len(pins) == len(diffs) else f"{aspect} (of {truncated_list(pins)})"
            for aspect, pins in pins_by_aspect.items()
        ),
        unchecked=tuple(f"{name}: {text}" for name, diff in by_pin for text in diff.unchecked),
        a=Side(name="the lock", clips=counts.a),
        b=Side(name="the data", clips=counts.b),
        counts=counts,
        findings=tuple(
            replace(finding, text=f"{name}: {finding.text}")
            for name, diff in by_pin
            for finding in diff.findings
        ),
        clips=tuple(replace(clip, pin=name) for name, diff in by_pin for clip in diff.clips),
        files=tuple(replace(file, pin=name) for name, diff in by_pin for file in diff.files),
        notes=tuple(f"{name}: {note}" for name, diff in by_pin for note in diff.notes),
        warnings=tuple(f"{name}: {text}" for name, diff in by_pin for text in diff.warnings),
    )
    return with_status(result, any(diff.status == "different" for diff in diffs.values()))
