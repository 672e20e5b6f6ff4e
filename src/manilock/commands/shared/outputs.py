"""Where an output may be written, and which existing file it may replace."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from manilock.commands.shared.arguments import PathLike, absolute
from manilock.commands.shared.locations import find_location, saved_location
from manilock.errors import UsageError
from manilock.model.lock import LOCK_NAME, Pin
from manilock.model.output_checksum import has_valid_checksum, same_text
from manilock.model.policy import POLICY_NAME
from manilock.model.records import LOCAL_PREFIX, ClaimRecord, RecordedFile
from manilock.project.atomic import write_atomic, write_errors
from manilock.project.project import Project
from manilock.project.records import Records

_PROJECT_FILES = (LOCK_NAME, POLICY_NAME, "manifests", "runs", ".manilock")
#: These kinds of output end in a checksum, so they are recognised before any work is done.
_KINDS_WITH_CHECKSUM = ("page", "report")
_MAX_SIZE = 256 << 20


def check_destination(path: PathLike, project: Project) -> None:
    """Refuse a folder that lies in a pin's data, in the project's records or in git's folder."""
    if reason := _why_reserved(path, project) or _why_in_source(path, (), project, False):
        raise _refusal(path, reason, "folder")


def resolve_output_folder(folder: PathLike, project: Project, files: Collection[str] = ()) -> Path:
    """Return the folder to write, which is new or holds nothing but some of `files`."""
    target = _real_path(folder)
    with write_errors(target):
        if target.exists() and (not target.is_dir() or set(os.listdir(target)) - set(files)):
            raise _refusal(folder, "it is there already, and is not an empty folder", "folder")
    check_destination(folder, project)
    return target


def resolve_output_file(
    file: PathLike, inputs: Iterable[str], project: Project, kind: str = "", force: bool = False
) -> Path:
    """Return the file to write, with links followed. `inputs` may be paths or other names.

    For any `kind` but a page or a report, call `require_replaceable` once the bytes are known.
    """
    target = _real_path(file)
    with write_errors(target):
        # The link /dev/stdout may lead to a pipe, which has no real path.
        if any(path.exists() and not path.is_file() for path in (target, Path(file))):
            raise _refusal(file, "it is not an ordinary file")
        if reason := _why_reserved(file, project) or _why_in_source(file, inputs, project, True):
            raise _refusal(file, reason)
    if kind in _KINDS_WITH_CHECKSUM:
        require_replaceable(target, project, kind, force)
    return target


def require_replaceable(
    target: Path,
    project: Project,
    kind: str,
    force: bool | None,
    data: bytes | None = None,
    is_earlier: Callable[[bytes], bool] = lambda _: False,
) -> None:
    """Refuse to replace what manilock did not write as `kind`, or what a record relies on.

    `data` is the new content. `is_earlier` recognises an earlier output of the same command.
    `force` is None for a command that has no such option.
    """
    with write_errors(target):
        if not target.exists() or not (size := target.stat().st_size):
            return
        sha256 = _sha256(target)
        if data is not None and sha256 == hashlib.sha256(data).hexdigest():
            return
        is_ours = _marker_file(target, project, kind, sha256).exists()
        if not is_ours and size <= max(_MAX_SIZE, 2 * len(data or b"")):
            old = target.read_bytes()
            is_ours = (
                has_valid_checksum(old, kind) or same_text(old, data or b"") or is_earlier(old)
            )
        if reason := _why_recorded(target, sha256, project, is_ours):
            raise _refusal(target, reason)
    if is_ours:
        return
    if not force:
        advice = "Move it away" if force is None else "Name another file, or add --force"
        raise UsageError(
            f"Will not replace {target}: manilock did not write it as this kind of output, or it "
            f"has been edited since. {advice}."
        )
    if name := _pin_with_file(target, sha256, project):
        raise _refusal(target, f"it is a file of pin '{name}'")


def write_output(target: Path, data: bytes, project: Project, kind: str) -> None:
    """Write a file that has passed the checks above, and remember it as manilock's own."""
    write_atomic(target, data)
    if kind not in _KINDS_WITH_CHECKSUM and project.lock_file.exists():
        project.local.write_cache(
            _marker_file(target, project, kind, hashlib.sha256(data).hexdigest()), b""
        )


def _refusal(output: PathLike, reason: str, noun: str = "file") -> UsageError:
    return UsageError(f"Will not write {os.fspath(output)}: {reason}. Name another {noun}.")


def _marker_file(target: Path, project: Project, kind: str, sha256: str) -> Path:
    """Return the cache entry whose existence shows that manilock wrote this output."""
    root = _real_path(project.root)
    place = target.relative_to(root) if target.is_relative_to(root) else target
    return project.local.cache_path("output", str(place), kind, sha256)


def _why_reserved(output: PathLike, project: Project) -> str | None:
    """Return the reason if the output would lie among git's files or the project's own."""
    places = _path_and_parents(output)
    for place in places:
        is_repository = all(os.path.exists(place / name) for name in ("HEAD", "objects", "refs"))
        if place.name.lower() == ".git" or is_repository:
            return "that place is git's own"
        if place.name.lower() in _PROJECT_FILES and os.path.exists(place.parent / LOCK_NAME):
            return "that place is kept for the project's own records"
    if any(_is_within(places, _real_path(project.root / name)) for name in _PROJECT_FILES):
        return "that place is kept for the project's own records"
    return None


def _why_in_source(
    output: PathLike, inputs: Iterable[str], project: Project, is_file: bool
) -> str | None:
    """Return the reason if the output would change an input or a pin's data."""
    pins, places = project.lock().pins, _path_and_parents(output)
    target = places[0]
    sources: list[tuple[str, Pin | None]] = [(path, None) for path in inputs if path not in pins]
    for name, pin in pins.items():
        copies = find_location(project, name, pin), saved_location(project, name, pin)
        for location in filter(None, copies):
            sources += [(location.root, pin), *((p, None) for p in location.protocols.values())]
    for source, source_pin in sources:
        if not _is_within(places, root := _real_path(source)):
            continue
        # Whoever put the project in a corpus has nowhere else to keep a report.
        if root.is_dir() and not (
            is_file and pins and _is_within(_path_and_parents(project.root), root)
        ):
            return f"it lies inside the source {source}, which would then differ"
        if target.exists():
            paths = (
                project.manifest(source_pin).values("path")
                if source_pin and root.is_dir()
                else None
            )
            names = target.name, os.path.basename(output)
            if paths is None or any(path.rpartition("/")[2] in names for path in paths):
                return "it is an input, or part of a pin"
    return None


def _why_recorded(target: Path, sha256: str, project: Project, is_ours: bool) -> str | None:
    """Return the reason if a run or a claim relies on the file that is there."""
    places = _path_and_parents(target)
    for id, file in _recorded_files(project):
        path = project.root / file.path
        if file.files is not None:
            # A folder's hash does not say which files it held.
            if not is_ours and file.path != "." and _is_within(places, _real_path(path)):
                return f"it lies in {file.path}, which is recorded in {id}"
        elif file.sha256 == sha256:
            if file.path.startswith(LOCAL_PREFIX) or _real_path(path) == target:
                return f"it is recorded in {id}"
            if not path.is_file() or _sha256(path) != sha256:
                return f"it holds what {id} recorded as {file.path}"
    return None


def _recorded_files(project: Project) -> Iterator[tuple[str, RecordedFile]]:
    records = Records(project, problems=[])
    for run in records.runs():
        yield from ((run.id, file) for file in (*run.inputs, *run.outputs, *run.scripts))
    for record in records.claims():
        if isinstance(record, ClaimRecord):
            files = (*record.claim.scores, record.claim.protocol)
            yield from ((record.id, file) for file in files if file)


def _pin_with_file(target: Path, sha256: str, project: Project) -> str | None:
    """Return the pin that has a file of this name and hash, if any.

    Paths would not show it: a symlink may lead to the file, or its copy's location be unknown.
    """
    for name, pin in project.lock().pins.items():
        manifest = project.manifest(pin)
        files = zip(manifest.values("path"), manifest.values("sha256"), strict=True)
        if any(
            pinned_hash == sha256 and os.path.basename(path) == target.name
            for path, pinned_hash in files
        ):
            return name
    return None


def _sha256(file: Path) -> str:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _real_path(path: PathLike) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _path_and_parents(path: PathLike) -> list[Path]:
    """Return a path and the folders above it, first with links followed and then as written."""
    return [
        place
        for spelling in (_real_path(path), Path(absolute(path)))
        for place in (spelling, *spelling.parents)
    ]


def _is_within(places: list[Path], root: Path) -> bool:
    """Return whether a place is `root`, also under another letter case or a second mount."""
    if not os.path.exists(root):
        return root in places
    return any(os.path.exists(place) and place.samefile(root) for place in places)
