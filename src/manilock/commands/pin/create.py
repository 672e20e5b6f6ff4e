"""Making a pin, and putting it in the lock."""

import datetime
import os
from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec.structs import replace

from manilock.commands.pin.changes import changes_between, metadata_updates
from manilock.commands.pin.notes import pin_notes, pin_warnings
from manilock.commands.pin.options import (
    PinRequest,
    PinTarget,
    resolve_options,
    resolve_pin_transform,
    resolve_selection,
    resolve_target,
)
from manilock.commands.shared.locations import saved_location
from manilock.commands.verify.api import verify_at
from manilock.containers.contents import Scope
from manilock.errors import PinChangeError, SourceError, UsageError
from manilock.model.base import stored_name
from manilock.model.digest import common_prefix, compute_digest, compute_version
from manilock.model.location import Location
from manilock.model.lock import FORMAT, LOCAL, Pin, is_project_path
from manilock.model.manifest import Manifest, write_name_list
from manilock.model.transform import Transform
from manilock.project.gitattributes import keep_line_ends
from manilock.project.project import Project
from manilock.project.resume import Journal
from manilock.results.pins import PinResult
from manilock.scan.locate import source_files
from manilock.scan.plan import Plan
from manilock.scan.recipe_checks import other_departures
from manilock.scan.snapshot import Snapshot, take_snapshot
from manilock.scan.workers import Workers
from manilock.sources.base import LocalCopy, check_download, listing_hash
from manilock.sources.checkout import is_repository
from manilock.text import manilock_command

PinStatus = Literal["created", "unchanged", "updated"]
_MOVED = "The lock now has the new place of its files in the project. Commit it."


class PendingPin(NamedTuple):
    """A pin that is not in the lock yet."""

    pin: Pin
    snapshot: Snapshot
    location: Location
    #: The Parquet files that it names.
    tables: list[bytes]


def create_pin(
    request: PinRequest,
    reason: str,
    project: Project,
    workers: Workers,
    origin: Mapping[str, str] | None = None,
) -> PinResult:
    """`origin` is what the caller knows of where the data came from."""
    earlier = project.lock().pins.get(request.name)
    seen_at = saved_location(project, request.name, earlier) if earlier else None
    if (
        earlier
        and seen_at
        and request.is_bare
        and _passes(request.name, earlier, seen_at, project, workers)
    ):
        return _result(request.name, "unchanged", earlier, project)
    known = project.manifest(earlier) if earlier else None
    target, transform = (
        resolve_target(request, earlier, project),
        resolve_pin_transform(request, earlier),
    )
    selection, ids, exclude_ids = resolve_selection(request, earlier, project)

    revision, copy = _obtain(request, target, earlier, workers)
    options, outside = resolve_options(
        request, earlier, copy.root, seen_at.protocols if seen_at else {}
    )
    plan = Plan(
        root=copy.root,
        rules=target.rules,
        options=options,
        outside=outside,
        selection=selection,
        ids=ids,
        exclude_ids=exclude_ids,
        partial=request.partial or bool(earlier and earlier.partial and request.source is None),
        known=known,
        prefix_map=(seen_at and seen_at.root == copy.root and seen_at.prefix_map) or ("", ""),
        recipe=target.recipe if target.recipe_applies else None,
        rendition=target.rendition,
    )
    journal = Journal(project.local, copy.root)
    try:
        snapshot = take_snapshot(
            replace(plan, decoded=journal.read(), on_decoded=journal.add), workers
        )
    except KeyboardInterrupt:
        journal.flush()
        raise
    if known and known.shards and not snapshot.manifest.shards and request.source is None:
        raise UsageError(
            f"{copy.root} was laid out from shards, and lacks their labels. Name the shards: "
            f"manilock pin {request.name} PATH"
        )
    if copy.remote_files is not None:
        columns = map(snapshot.manifest.values, ("path", "sha256", "container", "outside"))
        files = {
            path: sha for path, sha, *elsewhere in zip(*columns, strict=True) if not any(elsewhere)
        }
        check_download(copy, target.origin.address, files)

    workers.progress("Writing", 0, 0)
    made = _made(
        snapshot,
        plan,
        target,
        replace(copy, details={**copy.details, **(origin or {})}),
        transform,
        revision,
        reason,
    )
    made = made._replace(pin=_with_paths(made.pin, made.location, project))
    status, new, changes = _commit(request, made, (earlier, known), project)
    moved = status == "unchanged" and earlier not in (None, new)
    journal.clear()
    return replace(
        _result(request.name, status, new, project),
        ignored=snapshot.ignored,
        changes=tuple(changes),
        notes=(*pin_notes(target, new, snapshot), *snapshot.notes, *[_MOVED] * moved),
        warnings=(*copy.warnings, *snapshot.warnings, *pin_warnings(new, snapshot.manifest)),
    )


def _result(name: str, status: PinStatus, pin: Pin, project: Project) -> PinResult:
    shared = ("digest", "version", "manifest", "source", "ref", "revision", "rendition", "counts")
    return PinResult(
        name=name,
        status=status,
        clips=pin.counts.clips,
        project=str(project.root),
        selection=str(pin.selection),
        departures=pin.departures,
        **{field: getattr(pin, field) for field in shared},
    )


def _passes(name: str, pin: Pin, location: Location, project: Project, workers: Workers) -> bool:
    """The copy at hand may hold only the selection, or be laid out, and still be the pin's."""
    try:
        return verify_at(project, name, pin, location, quick=False, workers=workers).check.ok
    except SourceError:
        return False


def _obtain(
    request: PinRequest, target: PinTarget, earlier: Pin | None, workers: Workers
) -> tuple[str, LocalCopy]:
    """Return the revision to pin, which only an update moves, and its files."""
    origin = target.origin
    if (
        earlier
        and not request.update
        and (earlier.source, earlier.ref) == (origin.address, origin.ref)
    ):
        revision = earlier.revision
    else:
        revision = origin.resolve()
    # The scope of a download does not depend on where the protocols lie.
    options, _ = resolve_options(replace(request, protocols=()), earlier, "", {})
    return revision, origin.download(revision, Scope(target.rules, options), workers.progress)


def _made(
    snapshot: Snapshot,
    plan: Plan,
    target: PinTarget,
    copy: LocalCopy,
    transform: Transform | None,
    revision: str,
    reason: str,
) -> PendingPin:
    tables: list[bytes] = []

    def named(table: bytes) -> str:
        tables.append(table)
        return stored_name(table)

    manifest, selection, departures = snapshot.manifest, snapshot.selection, snapshot.departures
    ids, exclude_ids = (
        listed and replace(listed, file=named(write_name_list(list(found or ()))))
        for listed, found in zip(
            (selection.ids, selection.exclude_ids), snapshot.id_lists, strict=True
        )
    )
    details, remote_files = copy.details, copy.remote_files or {}
    if remote_files:
        details = details | {"listing": listing_hash(remote_files, source_files(manifest))}
    if plan.recipe:
        departures += other_departures(
            plan.recipe, plan.rendition, manifest, copy.root, remote_files
        )
    data = compute_digest(manifest)
    pin = Pin(
        digest=data,
        version=compute_version(manifest, data, revision, selection, transform),
        manifest=named(manifest.to_parquet()),
        source=target.origin.address,
        ref=target.origin.ref,
        revision=revision,
        date=datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        reason=reason,
        recipe=target.recipe_name,
        own_recipe=target.own_recipe,
        rendition=target.rendition,
        origin=details,
        partial=plan.partial,
        departures=tuple(departures),
        top_folders=snapshot.top_folders,
        left_out=named(write_name_list(snapshot.left_out)) if snapshot.left_out else None,
        counts=manifest.counts(snapshot.absent),
        selection=replace(selection, ids=ids, exclude_ids=exclude_ids),
        transform=transform,
        options=plan.options,
        rules=plan.rules,
    )
    location = Location(root=copy.root, prefix_map=plan.prefix_map, protocols=snapshot.outside)
    return PendingPin(pin, snapshot, location, tables)


def _with_paths(pin: Pin, location: Location, project: Project) -> Pin:
    """Record which of a pin's files lie in the project, so that a clone checks its own."""

    def relative(file: str) -> str:
        path = project.relative(file)
        return path if path and is_project_path(path) else ""

    protocols = {name: relative(file) for name, file in sorted(location.protocols.items())}
    # A download is found through its source, even where the cache lies in the project.
    in_place = pin.source == LOCAL or (is_repository(pin.source) and not pin.ref)
    return replace(
        pin,
        data_path=relative(location.root) if in_place else "",
        protocol_paths={name: path for name, path in protocols.items() if path},
    )


def _with_new_paths(current: Pin, new: Pin, update: bool, project: Project) -> Pin:
    """Follow files that have moved in or into the project. A second copy takes an update."""
    if not update and project.lock().format < FORMAT:
        return current

    def choose(old: str, now: str) -> str:
        stays = old and not update and os.path.lexists(project.absolute(old))
        return old if stays else now or old

    old, now = current.protocol_paths, new.protocol_paths
    return replace(
        current,
        data_path=choose(current.data_path, new.data_path),
        protocol_paths={n: choose(old.get(n, ""), now.get(n, "")) for n in sorted(old | now)},
    )


def _commit(
    request: PinRequest,
    made: PendingPin,
    seen: tuple[Pin | None, Manifest | None],
    project: Project,
) -> tuple[PinStatus, Pin, list[str]]:
    """Decide against the lock as it is now: another process may have pinned this name meanwhile."""
    new, snapshot, location, tables = made
    status: PinStatus = "created"
    changes: list[str] = []
    with project.edit_pins() as pins:
        if current := pins.get(request.name):
            before = seen[1] if seen[1] and current == seen[0] else project.manifest(current)
            newly_left_out = set(snapshot.left_out) - set(project.names(current.left_out))
            changes = changes_between(current, before, new, snapshot.manifest, newly_left_out)
            if changes and not request.update:
                raise _refusal(request, changes, current, new)
            if request.update:
                changes += metadata_updates(current, new)
            if changes:
                status, new = "updated", new.with_history(current)
            else:
                status, tables = "unchanged", []
                new = _with_new_paths(current, new, request.update, project)
                pinned_top, found_top = common_prefix(before), common_prefix(snapshot.manifest)
                if pinned_top != found_top:
                    location = replace(location, prefix_map=(pinned_top, found_top))
        for table in tables:
            project.store(table)
        project.local.remember(request.name, new, location)
        if new != current:
            paths = ["manifests", new.data_path, *new.protocol_paths.values()]
            keep_line_ends(project, [project.absolute(path) for path in paths if path])
        pins[request.name] = new
    project.mark_validated(new)
    assert snapshot.checked
    project.local.keep(
        new, location, replace(snapshot.checked, prefix_map=location.prefix_map or ("", ""))
    )
    return status, new, changes


def _refusal(request: PinRequest, changes: list[str], current: Pin, new: Pin) -> PinChangeError:
    listed = "".join(f"\n  {change}." for change in changes[:12])
    look = manilock_command("diff", request.name, request.source)
    if new.counts.clips and new.digest == current.digest:
        listed += "\n  The clips and their labels, and so the digest, would stay the same."
    error = PinChangeError(
        f"{request.name} is pinned already, and this would change it:{listed}\n"
        f'Nothing was written. Look closer with `{look}`, accept with --update --reason "TEXT", '
        f"or pin it beside the old one as {request.name.partition('@')[0]}@NAME."
    )
    error.digest = new.digest
    return error
