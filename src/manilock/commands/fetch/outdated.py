"""`outdated`: find out from file listings whether a pin's source has changed."""

from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from manilock.commands.shared.arguments import PathLike
from manilock.containers.contents import Scope
from manilock.errors import SourceError
from manilock.model.lock import LOCAL, Pin
from manilock.model.manifest import Manifest
from manilock.model.paths import is_ignored, nfc
from manilock.project.project import Project
from manilock.results.pins import Outdated, Upstream
from manilock.scan.locate import source_files
from manilock.sources.base import RemoteFile, listing_hash, path_filter
from manilock.sources.registry import resolve_origin


def outdated(*names: str, project: PathLike | None = None) -> Outdated:
    """Ask the source of each named pin, or of all, what it holds now. Nothing is downloaded.

    Args:
        names: The pins to ask about. With none, all are asked about.
        project: The project's folder. By default it is the nearest one with a manilock.lock.

    Returns:
        A result that is true unless a pinned file has, or may have, changed upstream.

    Raises:
        SourceError: A source cannot be reached.
    """
    current_project = Project.find(project)
    pins = tuple(
        _check_upstream(current_project, name, pin)
        for name, pin in current_project.pins(names).items()
    )
    return Outdated(ok=all(pin.status not in ("changed", "unknown") for pin in pins), pins=pins)


def _check_upstream(project: Project, name: str, pin: Pin) -> Upstream:
    result = Upstream(name=name, status="local", revision=pin.revision, newest="")
    if pin.source == LOCAL:
        return result
    origin = resolve_origin(pin.source, pin.ref)
    newest = origin.newest(pin.origin)
    result = replace(result, status="current", newest=newest)
    new_files = origin.remote_files(newest, lambda path: not is_ignored(path))
    if new_files is None:
        return result if newest == pin.revision else replace(result, status="unknown")

    manifest, old_files = project.manifest(pin), None
    files = source_files(manifest)
    if newest != pin.revision:
        with suppress(SourceError):  # The pinned revision may be gone.
            old_files = origin.remote_files(pin.revision, lambda path: not is_ignored(path))
    if old_files is None:
        scope, left_out = Scope(pin.rules, pin.options), set(project.names(pin.left_out))
        known = path_filter(files | left_out)
        differing = {path for path in new_files if scope(path) and not known(nfc(path))}
        differing |= files - set(map(nfc, new_files)) | _files_that_differ(manifest, new_files)
    else:
        differing = {
            path
            for path in new_files.keys() | old_files.keys()
            if new_files.get(path) != old_files.get(path)
        }
    changed = sorted(filter(path_filter(files), differing))
    others = tuple(sorted(differing.difference(changed)))
    result = replace(result, changed=tuple(changed), others=others)

    if changed:
        return replace(result, status="changed")
    if old_files is None and listing_hash(new_files, files) != pin.origin.get("listing"):
        # A new ETag or date does not prove new bytes. A new hash does.
        hashed = all(
            new_files[path].scheme not in ("", "etag")
            for path in filter(path_filter(files), new_files)
        )
        return replace(result, status="changed" if hashed else "unknown")
    return replace(result, status="moved") if others or newest != pin.revision else result


def _files_that_differ(manifest: Manifest, new_files: Mapping[str, RemoteFile]) -> set[str]:
    """Return the files whose listed size or SHA-256 is not the pinned one."""
    columns = map(manifest.values, ("path", "container", "outside", "size", "sha256"))
    return {
        path
        for path, container, outside, size, sha256 in zip(*columns, strict=True)
        if not container and not outside and (listed := new_files.get(path))
        if listed.size not in (None, size) or (listed.scheme == "sha256" and listed.value != sha256)
    }
