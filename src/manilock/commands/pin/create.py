"""Making a pin from a source, and writing it to the lock."""

import datetime
import os
from collections.abc import Mapping
from typing import Literal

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
from manilock.model.columns import release_memory
from manilock.model.digest import common_prefix, compute_digest, compute_version
from manilock.model.location import Location
from manilock.model.lock import FORMAT, LOCAL, Pin, is_project_path
from manilock.model.manifest import Manifest
from manilock.model.parquet import write_name_list
from manilock.model.rules import ProtocolRule
from manilock.model.transform import Transform
from manilock.project.compaction import compact_manifest
from manilock.project.gitattributes import preserve_line_ends
from manilock.project.project import Project
from manilock.project.resume import Journal
from manilock.results.pins import PinResult
from manilock.scan.locate import source_files
from manilock.scan.plan import Plan
from manilock.scan.recipe_checks import other_departures
from manilock.scan.snapshot import Snapshot, first_stat_cache, take_snapshot
from manilock.scan.workers import Workers
from manilock.sources.base import LocalCopy, check_download, listing_hash
from manilock.sources.checkout import is_repository
from manilock.text import manilock_command

PinStatus = Literal["created", "unchanged", "updated"]
_MOVED_NOTE = "The lock now has the new place of its files in the project. Commit it."


def create_pin(
    request: PinRequest,
    reason: str,
    project: Project,
    workers: Workers,
    origin: Mapping[str, str] | None = None,
) -> PinResult:
    """Pin a source, or confirm or update its pin.

    `origin` is what the caller knows of where the data came from, for the lock.
    """
    earlier = project.lock().pins.get(request.name)
    saved = saved_location(project, request.name, earlier) if earlier else None
    if (
        earlier
        and saved
        and request.is_bare
        and _still_verifies(request.name, earlier, saved, project, workers)
    ):
        return _result(request.name, "unchanged", earlier, project)
    known = project.manifest(earlier) if earlier else None
    transform = resolve_pin_transform(request, earlier)
    selection, ids, exclude_ids = resolve_selection(request, earlier, project)
    target = resolve_target(request, earlier, selection, project)

    revision, copy = _download(request, target, earlier, workers)
    options, outside = resolve_options(
        request, earlier, copy.root, target.rules, saved.protocols if saved else {}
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
        prefix_map=(saved and saved.root == copy.root and saved.prefix_map) or ("", ""),
        recipe=target.recipe if target.recipe_applies else None,
        rendition=target.rendition,
    )
    journal = Journal(project.local, copy.root)
    snapshot = _take_resumable_snapshot(plan, journal, workers)
    if known and known.shards and not snapshot.manifest.shards and request.source is None:
        raise UsageError(
            f"{copy.root} was extracted from shards, and does not have their labels. Give the "
            f"path of the shards: manilock pin {request.name} PATH"
        )
    if copy.remote_files is not None:
        check_download(copy, target.origin.address, _loose_file_hashes(snapshot.manifest))

    workers.progress("Writing", 0, 0)
    copy = replace(copy, details={**copy.details, **(origin or {})})
    pin, tables = _build_pin(snapshot, plan, target, copy, transform, revision, reason)
    protocols = {file.ref.path: file.ref.file for file in snapshot.protocols if file.outside}
    location = Location(root=copy.root, prefix_map=plan.prefix_map, protocols=protocols)
    pin = _with_project_paths(pin, location, project)
    status, pin, location, changes = _write_pin(
        request, pin, tables, snapshot, location, (earlier, known), project
    )
    journal.clear()
    notes = [*pin_notes(target, pin, snapshot), *snapshot.notes]
    if status == "unchanged" and earlier not in (None, pin):
        notes.append(_MOVED_NOTE)
    result = replace(
        _result(request.name, status, pin, project),
        ignored=snapshot.ignored,
        changes=tuple(changes),
        notes=tuple(notes),
        warnings=(*copy.warnings, *snapshot.warnings, *pin_warnings(pin, snapshot.manifest)),
    )
    files, listing = snapshot.files, snapshot.listing
    del snapshot, plan, known  # The stat cache needs as much memory as the manifests.
    cache = first_stat_cache(files, listing, location.prefix_map or ("", ""))
    project.local.save_stat_cache(pin, location, cache)
    return result


def _take_resumable_snapshot(plan: Plan, journal: Journal, workers: Workers) -> Snapshot:
    """Take a snapshot, with what is decoded saved so that an interrupted pin can go on."""
    try:
        return take_snapshot(replace(plan, decoded=journal.read(), on_decoded=journal.add), workers)
    except KeyboardInterrupt:
        journal.flush()
        raise


def _loose_file_hashes(manifest: Manifest) -> dict[str, str]:
    """Return the SHA-256 of each file that is in the source and in no archive or shard."""
    rows = zip(*map(manifest.values, ("path", "sha256", "container", "outside")), strict=True)
    return {path: sha256 for path, sha256, container, outside in rows if not (container or outside)}


def _result(name: str, status: PinStatus, pin: Pin, project: Project) -> PinResult:
    shared = ("digest", "version", "source", "ref", "revision", "rendition", "counts")
    return PinResult(
        name=name,
        status=status,
        clips=pin.counts.clips,
        manifest=project.whole_manifest(pin),
        project=str(project.root),
        selection=str(pin.selection),
        departures=pin.departures,
        **{field: getattr(pin, field) for field in shared},
    )


def _still_verifies(
    name: str, pin: Pin, location: Location, project: Project, workers: Workers
) -> bool:
    """Tell whether the local copy verifies, as it may with only the selection, or extracted."""
    try:
        return verify_at(project, name, pin, location, quick=False, workers=workers).check.ok
    except SourceError:
        return False


def _download(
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
    # Until the download is there, any protocol that was given may be a path in it.
    options, _ = resolve_options(replace(request, protocols=()), earlier, "", target.rules, {})
    inside = [ProtocolRule(path=str(p).removeprefix("./")) for p in request.protocols]
    scope = Scope(target.rules, replace(options, protocols=(*options.protocols, *inside)))
    return revision, origin.download(revision, scope.is_needed, workers.progress)


def _build_pin(
    snapshot: Snapshot,
    plan: Plan,
    target: PinTarget,
    copy: LocalCopy,
    transform: Transform | None,
    revision: str,
    reason: str,
) -> tuple[Pin, list[list[bytes]]]:
    """Return the lock's entry, and the Parquet files that it names. Nothing is written."""
    tables: list[list[bytes]] = []

    def add_table(table: list[bytes]) -> str:
        tables.append(table)
        return stored_name(table)

    manifest, selection = snapshot.manifest, snapshot.selection
    ids, exclude_ids = (
        id_list and replace(id_list, file=add_table(write_name_list(list(names or ()))))
        for id_list, names in zip(
            (selection.ids, selection.exclude_ids), snapshot.id_lists, strict=True
        )
    )
    details, remote_files = copy.details, copy.remote_files or {}
    if remote_files:
        details = details | {"listing": listing_hash(remote_files, source_files(manifest))}
    departures = list(snapshot.departures)
    if plan.recipe:
        departures += other_departures(
            plan.recipe, plan.rendition, manifest, snapshot.protocols, copy.root, remote_files
        )
    digest = compute_digest(manifest)
    version = compute_version(manifest, digest, revision, selection, transform)
    counts = manifest.counts(snapshot.absent)
    release_memory()
    pin = Pin(
        digest=digest,
        version=version,
        manifest=add_table(manifest.to_parquet()),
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
        left_out=add_table(write_name_list(snapshot.left_out)) if snapshot.left_out else None,
        counts=counts,
        selection=replace(selection, ids=ids, exclude_ids=exclude_ids),
        transform=transform,
        options=plan.options,
        rules=plan.rules,
    )
    return pin, tables


def _with_project_paths(pin: Pin, location: Location, project: Project) -> Pin:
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


def _with_moved_paths(current: Pin, new: Pin, update: bool, project: Project) -> Pin:
    """Record the new paths of files that have moved within the project, or into it.

    While the old path still exists, only an update moves the pin to another copy.
    """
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


def _write_pin(
    request: PinRequest,
    new: Pin,
    tables: list[list[bytes]],
    snapshot: Snapshot,
    location: Location,
    earlier: tuple[Pin | None, Manifest | None],
    project: Project,
) -> tuple[PinStatus, Pin, Location, list[str]]:
    """Write a pin to the lock. Return its status, the pin and location as written, and its changes.

    It is compared with the lock as that is now, since another process may have pinned this name
    meanwhile. `earlier` is the pin and manifest from before the source was read.
    """
    earlier_pin, earlier_manifest = earlier
    status: PinStatus = "created"
    changes: list[str] = []
    with project.edit_pins() as pins:
        if current := pins.get(request.name):
            before = (current == earlier_pin and earlier_manifest) or project.manifest(current)
            newly_left_out = set(snapshot.left_out) - set(project.names(current.left_out))
            changes = changes_between(current, before, new, snapshot.manifest, newly_left_out)
            if changes and not request.update:
                raise _change_error(request, changes, current, new)
            if request.update:
                changes += metadata_updates(current, new)
            if changes:
                status, new = "updated", new.with_history(current)
            else:
                status = "unchanged"
                tables.clear()
                new = _with_moved_paths(current, new, request.update, project)
                pinned_top, local_top = common_prefix(before), common_prefix(snapshot.manifest)
                if pinned_top != local_top:
                    location = replace(location, prefix_map=(pinned_top, local_top))
        was_stored = project.tables.is_whole(new.manifest)
        while tables:
            project.store(tables.pop())
        project.local.save_location(request.name, new, location)
        if new != current:
            paths = ["manifests", new.data_path, *new.protocol_paths.values()]
            preserve_line_ends(project, [project.absolute(path) for path in paths if path])
        pins[request.name] = new
    if current and status == "updated":
        old = current.manifest, before
        compact_manifest(project, old, (new.manifest, snapshot.manifest), was_stored)
    project.mark_validated(new)
    return status, new, location, changes


def _change_error(
    request: PinRequest, changes: list[str], current: Pin, new: Pin
) -> PinChangeError:
    listed = "".join(f"\n  {change}." for change in changes[:12])
    diff_command = manilock_command("diff", request.name, request.source)
    if new.counts.clips and new.digest == current.digest:
        listed += "\n  The clips and their labels, and so the digest, would stay the same."
    error = PinChangeError(
        f"'{request.name}' is pinned already, and this would change it:{listed}\n"
        f"Nothing was written. Look closer with `{diff_command}`, accept with --update --reason "
        f'"TEXT", or pin it beside the old one as {request.name.partition("@")[0]}@NAME.'
    )
    error.digest = new.digest
    return error
