"""Making a pin, and putting it in the lock."""

import datetime
import os
from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec.structs import replace

from manilock.analysis.changes import changes_between, refreshments
from manilock.analysis.commands import command
from manilock.api.common import usual_location
from manilock.api.remarks import notes_on, warnings_on
from manilock.api.requests import Request, Target, options_of, selection_of, target_of, transform_of
from manilock.api.verifying import verify_at
from manilock.errors import PinChangeError, SourceError, UsageError
from manilock.model.identity import digest, top_of, version
from manilock.model.location import Location
from manilock.model.lock import FORMAT, LOCAL, Pin, is_project_path
from manilock.model.manifest import Manifest, write_list
from manilock.model.results import PinResult
from manilock.model.transform import Transform
from manilock.model.value import stored_name
from manilock.scan.choosing import Plan
from manilock.scan.locating import source_files
from manilock.scan.published import other_departures
from manilock.scan.snapshot import Snapshot, take_snapshot
from manilock.scan.workers import Workers
from manilock.sources.checkouts import is_repository
from manilock.sources.contents import Scope
from manilock.sources.origin import Copy, check_promises, listing_of
from manilock.store.gitattributes import keep_line_ends
from manilock.store.journal import Journal
from manilock.store.project import Project

Status = Literal["created", "unchanged", "updated"]
_MOVED = "The lock now has the new place of its files in the project. Commit it."


class Made(NamedTuple):
    """A pin that is not in the lock yet."""

    pin: Pin
    snapshot: Snapshot
    location: Location
    #: The Parquet files that it names.
    tables: list[bytes]


def make_pin(
    request: Request,
    reason: str,
    project: Project,
    workers: Workers,
    origin: Mapping[str, str] | None = None,
) -> PinResult:
    """`origin` is what the caller knows of where the data came from."""
    earlier = project.lock().pins.get(request.name)
    seen_at = usual_location(project, request.name, earlier) if earlier else None
    if (
        earlier
        and seen_at
        and request.asks_nothing_new
        and _passes(request.name, earlier, seen_at, project, workers)
    ):
        return _result(request.name, "unchanged", earlier, project)
    known = project.manifest(earlier) if earlier else None
    target, transform = target_of(request, earlier, project), transform_of(request, earlier)
    selection, ids, exclude_ids = selection_of(request, earlier, project)

    revision, copy = _obtain(request, target, earlier, workers)
    options, outside = options_of(request, earlier, copy.root, seen_at.protocols if seen_at else {})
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
        tops=(seen_at and seen_at.root == copy.root and seen_at.tops) or ("", ""),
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
    if copy.promises is not None:
        columns = map(snapshot.manifest.values, ("path", "sha256", "container", "outside"))
        files = {
            path: sha for path, sha, *elsewhere in zip(*columns, strict=True) if not any(elsewhere)
        }
        check_promises(copy, target.origin.address, files)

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
        notes=(*notes_on(target, new, snapshot), *snapshot.notes, *[_MOVED] * moved),
        warnings=(*copy.warnings, *snapshot.warnings, *warnings_on(new, snapshot.manifest)),
    )


def _result(name: str, status: Status, pin: Pin, project: Project) -> PinResult:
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
    request: Request, target: Target, earlier: Pin | None, workers: Workers
) -> tuple[str, Copy]:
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
    options, _ = options_of(replace(request, protocols=()), earlier, "", {})
    return revision, origin.obtain(revision, Scope(target.rules, options), workers.progress)


def _made(
    snapshot: Snapshot,
    plan: Plan,
    target: Target,
    copy: Copy,
    transform: Transform | None,
    revision: str,
    reason: str,
) -> Made:
    tables: list[bytes] = []

    def named(table: bytes) -> str:
        tables.append(table)
        return stored_name(table)

    manifest, selection, departures = snapshot.manifest, snapshot.selection, snapshot.departures
    ids, exclude_ids = (
        listed and replace(listed, file=named(write_list(list(found or ()))))
        for listed, found in zip(
            (selection.ids, selection.exclude_ids), snapshot.id_lists, strict=True
        )
    )
    details, promises = copy.details, copy.promises or {}
    if promises:
        details = details | {"listing": listing_of(promises, source_files(manifest))}
    if plan.recipe:
        departures += other_departures(plan.recipe, plan.rendition, manifest, copy.root, promises)
    data = digest(manifest)
    pin = Pin(
        digest=data,
        version=version(manifest, data, revision, selection, transform),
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
        left_out=named(write_list(snapshot.left_out)) if snapshot.left_out else None,
        counts=manifest.counts(snapshot.absent),
        selection=replace(selection, ids=ids, exclude_ids=exclude_ids),
        transform=transform,
        options=plan.options,
        rules=plan.rules,
    )
    location = Location(root=copy.root, tops=plan.tops, protocols=snapshot.outside)
    return Made(pin, snapshot, location, tables)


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
    request: Request, made: Made, seen: tuple[Pin | None, Manifest | None], project: Project
) -> tuple[Status, Pin, list[str]]:
    """Decide against the lock as it is now: another process may have pinned this name meanwhile."""
    new, snapshot, location, tables = made
    status: Status = "created"
    changes: list[str] = []
    with project.editing() as pins:
        if current := pins.get(request.name):
            before = seen[1] if seen[1] and current == seen[0] else project.manifest(current)
            newly_left_out = set(snapshot.left_out) - set(project.names(current.left_out))
            changes = changes_between(current, before, new, snapshot.manifest, newly_left_out)
            if changes and not request.update:
                raise _refusal(request, changes, current, new)
            if request.update:
                changes += refreshments(current, new)
            if changes:
                status, new = "updated", new.succeeding(current)
            else:
                status, tables = "unchanged", []
                new = _with_new_paths(current, new, request.update, project)
                pinned_top, found_top = top_of(before), top_of(snapshot.manifest)
                if pinned_top != found_top:
                    location = replace(location, tops=(pinned_top, found_top))
        for table in tables:
            project.store(table)
        project.local.remember(request.name, new, location)
        if new != current:
            paths = ["manifests", new.data_path, *new.protocol_paths.values()]
            keep_line_ends(project, [project.absolute(path) for path in paths if path])
        pins[request.name] = new
    project.vouch_for(new)
    assert snapshot.checked
    project.local.keep(new, location, replace(snapshot.checked, tops=location.tops or ("", "")))
    return status, new, changes


def _refusal(request: Request, changes: list[str], current: Pin, new: Pin) -> PinChangeError:
    listed = "".join(f"\n  {change}." for change in changes[:12])
    look = command("diff", request.name, request.source)
    if new.counts.clips and new.digest == current.digest:
        listed += "\n  The clips and their labels, and so the digest, would stay the same."
    error = PinChangeError(
        f"{request.name} is pinned already, and this would change it:{listed}\n"
        f'Nothing was written. Look closer with `{look}`, accept with --update --reason "TEXT", '
        f"or pin it beside the old one as {request.name.partition('@')[0]}@NAME."
    )
    error.digest = new.digest
    return error
