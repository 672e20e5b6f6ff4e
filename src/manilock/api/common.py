"""What the verbs share: their argument types, and finding a pin's data."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from manilock.errors import InputError, SourceError
from manilock.model.location import Location
from manilock.model.lock import LOCAL, Edition
from manilock.model.paths import is_litter
from manilock.sources.addresses import origin_of
from manilock.sources.folder import read_at_most
from manilock.store.project import Project
from manilock.store.relocation import entries

PathLike = str | os.PathLike[str]
#: An option that may be given once or several times.
Texts = str | Iterable[str]
Paths = PathLike | Iterable[PathLike]


def as_tuple(given: Paths | None) -> tuple[str, ...]:
    several = [given] if isinstance(given, str | os.PathLike) else given or ()
    return tuple(os.fspath(one) for one in several)


def absolute(path: PathLike) -> str:
    return os.path.abspath(os.path.expanduser(path))


def read_table_file(file: str) -> bytes:
    """Return a protocol or list, or enough of a huge file for its reader to refuse it."""
    from manilock.tables.rows import MAX_BYTES

    try:
        return read_at_most(os.path.expanduser(file), MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check the path.") from None


def data_variable(name: str) -> str:
    """Return the environment variable that says where a pin's data is."""
    return "MANILOCK_DATA_" + re.sub("[^A-Z0-9]", "_", name.upper())


def find_location(project: Project, name: str, pin: Edition) -> Location | None:
    """Return where this process is to find a pin's data, as far as is known without a network."""
    if override := os.environ.get(data_variable(name)):
        return with_project_protocols(project, pin, location_at(project, name, pin, override))
    return usual_location(project, name, pin)


def location_at(project: Project, name: str, pin: Edition, path: PathLike) -> Location:
    """Return the location of a copy. Its own protocols go before those of the usual copy."""
    root, usual = absolute(path), usual_location(project, name, pin)
    if not usual:
        return with_project_protocols(project, pin, Location(root=root))
    if usual.root == root:
        return usual
    protocols = dict(usual.protocols)
    for protocol, file in usual.protocols.items():
        with suppress(ValueError):  # They are on different drives.
            own = os.path.normpath(os.path.join(root, os.path.relpath(file, usual.root)))
            if os.path.isfile(own):
                protocols[protocol] = own
    return replace(usual, root=root, tops=None, protocols=protocols)


def usual_location(project: Project, name: str, pin: Edition) -> Location | None:
    """Try this version's link, the lock's path, another version's link, and then the caches."""
    linked = project.local.location(name, pin)
    location = linked or project.local.latest_location(name, pin)
    blank = location or Location(root="")
    if not (linked and os.path.exists(linked.root)) and (root := _project_data(project, pin)):
        location = location if blank.root == root else replace(blank, root=root, tops=None)
    elif pin.source != LOCAL and not os.path.exists(blank.root):
        root = origin_of(pin.source).at_hand(pin.revision)
        location = replace(blank, root=root, tops=("", "")) if root else location
    return location and with_project_protocols(project, pin, location)


def _project_data(project: Project, pin: Edition) -> str | None:
    """Return the lock's path for the data, unless git left it absent or empty."""
    if not pin.data_path:
        return None
    root = project.absolute(pin.data_path)
    return root if os.path.isfile(root) or not all(map(is_litter, entries(root))) else None


def project_protocols(project: Project, pin: Edition) -> dict[str, str]:
    """Return the outside protocols that lie where the lock says, by name."""
    files = {name: project.absolute(path) for name, path in pin.protocol_paths.items()}
    return {name: file for name, file in files.items() if os.path.lexists(file)}


def with_project_protocols(project: Project, pin: Edition, location: Location) -> Location:
    """Put the project's own protocols in the place of linked ones."""
    return replace(location, protocols=location.protocols | project_protocols(project, pin))


def require_location(project: Project, name: str, pin: Edition) -> Location:
    if location := find_location(project, name, pin):
        return location
    absent = f", and is not in {project.absolute(pin.data_path)}" if pin.data_path else ""
    raise SourceError(
        f"The data of {name} is not known on this machine{absent}. Run {ways_to_get(name, pin)}."
    )


def protocols_at_hand(location: Location) -> dict[str, str]:
    """Return those of a copy's outside protocols whose files are still there."""
    return {name: file for name, file in location.protocols.items() if os.path.exists(file)}


def ways_to_get(name: str, pin: Edition) -> str:
    link = f"`manilock link {name} PATH` for a copy that is here"
    return link if pin.source == LOCAL else f"`manilock fetch {name}`, or {link}"
