"""Find a pin's data and protocols on this machine."""

import os
import re
from contextlib import suppress

from msgspec.structs import replace

from manilock.commands.shared.arguments import PathLike, absolute
from manilock.errors import SourceError
from manilock.model.location import Location
from manilock.model.lock import LOCAL, PinVersion
from manilock.model.paths import is_ignored
from manilock.project.project import Project
from manilock.project.relocation import folder_entries
from manilock.sources.registry import resolve_origin


def data_variable(name: str) -> str:
    """Return the environment variable that says where a pin's data is."""
    return "MANILOCK_DATA_" + re.sub("[^A-Z0-9]", "_", name.upper())


def find_location(project: Project, name: str, pin: PinVersion) -> Location | None:
    """Return where this process should read a pin's data, or None. This uses no network."""
    if override := os.environ.get(data_variable(name)):
        return with_project_protocols(project, pin, location_at(project, name, pin, override))
    return saved_location(project, name, pin)


def location_at(project: Project, name: str, pin: PinVersion, path: PathLike) -> Location:
    """Return the location of the copy at `path`. Its own protocols win over the saved ones."""
    root, saved = absolute(path), saved_location(project, name, pin)
    if not saved:
        return with_project_protocols(project, pin, Location(root=root))
    if saved.root == root:
        return saved
    protocols = dict(saved.protocols)
    for protocol, file in saved.protocols.items():
        with suppress(ValueError):  # They are on different drives.
            in_copy = os.path.normpath(os.path.join(root, os.path.relpath(file, saved.root)))
            if os.path.isfile(in_copy):
                protocols[protocol] = in_copy
    return replace(saved, root=root, prefix_map=None, protocols=protocols)


def saved_location(project: Project, name: str, pin: PinVersion) -> Location | None:
    """Return where the data is kept, whatever MANILOCK_DATA_<NAME> says.

    This tries this version's link, the lock's path, another version's link, and then the caches.
    """
    linked = project.local.location(name, pin)
    location = linked or project.local.latest_location(name, pin)
    base = location or Location(root="")
    if not (linked and os.path.exists(linked.root)) and (root := _project_data(project, pin)):
        location = location if base.root == root else replace(base, root=root, prefix_map=None)
    elif pin.source != LOCAL and not os.path.exists(base.root):
        root = resolve_origin(pin.source).cached_path(pin.revision)
        location = replace(base, root=root, prefix_map=("", "")) if root else location
    return location and with_project_protocols(project, pin, location)


def _project_data(project: Project, pin: PinVersion) -> str | None:
    """Return the lock's path for the data, unless git left it absent or empty."""
    if not pin.data_path:
        return None
    root = project.absolute(pin.data_path)
    return root if os.path.isfile(root) or not all(map(is_ignored, folder_entries(root))) else None


def project_protocols(project: Project, pin: PinVersion) -> dict[str, str]:
    """Return the outside protocols that lie where the lock says, by name."""
    files = {name: project.absolute(path) for name, path in pin.protocol_paths.items()}
    return {name: file for name, file in files.items() if os.path.lexists(file)}


def with_project_protocols(project: Project, pin: PinVersion, location: Location) -> Location:
    """Put the project's own protocols in the place of linked ones."""
    return replace(location, protocols=location.protocols | project_protocols(project, pin))


def require_location(project: Project, name: str, pin: PinVersion) -> Location:
    """Return what `find_location` does, or raise `SourceError` with the next step."""
    if location := find_location(project, name, pin):
        return location
    absent = f", and is not in {project.absolute(pin.data_path)}" if pin.data_path else ""
    raise SourceError(
        f"The data of '{name}' is not known on this machine{absent}. Run {fetch_advice(name, pin)}."
    )


def available_protocols(location: Location) -> dict[str, str]:
    """Return those of a copy's outside protocols whose files are still there."""
    return {name: file for name, file in location.protocols.items() if os.path.exists(file)}


def fetch_advice(name: str, pin: PinVersion) -> str:
    """Return the commands that make a pin's data available, to follow the word "Run"."""
    link = f"`manilock link {name} PATH` for a local copy"
    return link if pin.source == LOCAL else f"`manilock fetch {name}`, or {link}"
