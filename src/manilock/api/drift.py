"""The lock against the data: what has happened to a pin's own copy."""

from msgspec.structs import astuple, replace

from manilock.analysis.diff import OUTSIDE, concluded
from manilock.api.common import protocols_at_hand, require_location
from manilock.api.comparing import compare
from manilock.api.sides import Opened, open_stored
from manilock.api.source_sides import open_plan
from manilock.errors import SourceError, some
from manilock.model.differences import Diff, DiffCounts, Side
from manilock.scan.choosing import Plan
from manilock.scan.locating import locate
from manilock.scan.workers import Workers
from manilock.store.project import Project


def drift(
    project: Project, name: str, audio: bool, workers: Workers
) -> tuple[Diff, tuple[Opened, Opened]]:
    """Return the difference, which is none exactly where `verify` passes, and its two sides."""
    pinned = open_stored(name, project)
    assert pinned and pinned.pin
    pin, manifest = pinned.pin, pinned.manifest
    pinned.audio = dict  # Where a clip differs, its pinned bytes are no longer in this place.
    location, left_out = require_location(project, name, pin), set(project.names(pin.left_out))
    plan = Plan(
        root=location.root,
        rules=pin.rules,
        options=replace(pin.options, bytes_only=True),
        outside=protocols_at_hand(location),
        selection=pin.selection,
        known=manifest,
        lenient=True,
        offline=True,
        top_folders=pin.top_folders,
        left_out=left_out,
        tops=location.tops or locate(pin, manifest, left_out, location).tops,
    )
    now = open_plan("the data", plan, workers)
    if not len(now.manifest) and len(manifest) > 1:
        raise SourceError(f"{location.root} is empty. Check that its disk is mounted.")

    outside = set(manifest.table["path"].filter(manifest.table["outside"]).to_pylist())
    unlinked = sorted(outside - location.protocols.keys())
    ignored = {protocol + OUTSIDE for protocol in unlinked}
    if unlinked:
        now.knows = ()
    if unlinked and not location.no_protocol:
        now.unchecked.append(
            f"The protocol {some(unlinked)} is not linked here, so the labels were not compared. "
            f"Run `manilock link {name} --protocol FILE`, or `manilock link {name} --no-protocol` "
            "to use the manifest's labels."
        )
    if manifest.shards and len(now.manifest.clips) and not now.manifest.shards:
        # Files that were laid out from shards have left the shards' columns behind.
        now.knows, ignored = (), ignored | manifest.shards.keys()
    return compare(pinned, now, audio, workers, same_source=True, ignored=ignored), (pinned, now)


def merged(diffs: dict[str, Diff]) -> Diff:
    if len(diffs) == 1:
        return next(iter(diffs.values()))
    totals = map(sum, zip(*(astuple(diff.counts) for diff in diffs.values()), strict=True))
    counts = DiffCounts(**dict(zip(DiffCounts.__struct_fields__, totals, strict=True)))
    named = diffs.items()
    pins_of: dict[str, list[str]] = {}
    for name, diff in named:
        for what in diff.compared:
            pins_of.setdefault(what, []).append(name)
    result = Diff(
        same=False,
        compared=tuple(
            what if len(pins) == len(diffs) else f"{what} (of {some(pins)})"
            for what, pins in pins_of.items()
        ),
        unchecked=tuple(f"{name}: {text}" for name, diff in named for text in diff.unchecked),
        a=Side(name="the lock", clips=counts.a),
        b=Side(name="the data", clips=counts.b),
        counts=counts,
        findings=tuple(
            replace(f, text=f"{name}: {f.text}") for name, d in named for f in d.findings
        ),
        clips=tuple(replace(clip, pin=name) for name, diff in named for clip in diff.clips),
        files=tuple(replace(file, pin=name) for name, diff in named for file in diff.files),
        notes=tuple(f"{name}: {note}" for name, diff in named for note in diff.notes),
        warnings=tuple(f"{name}: {text}" for name, diff in named for text in diff.warnings),
    )
    return concluded(result, any(diff.status == "different" for diff in diffs.values()))
