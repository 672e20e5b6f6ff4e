"""`verify`: compare the data with the lock."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from manilock.commands.shared.arguments import PathLike
from manilock.commands.shared.locations import location_at, project_protocols, require_location
from manilock.containers.folder import list_folder
from manilock.errors import SourceError, UsageError
from manilock.model.location import Location, StatCache
from manilock.model.lock import Pin
from manilock.model.runtime import Progress
from manilock.project.project import Project
from manilock.results.pins import PinCheck, Problem, VerifyResult
from manilock.scan.line_ends import ONLY_LINE_ENDS
from manilock.scan.stat_cache import CachedCheck, CheckOutcome
from manilock.scan.workers import Workers
from manilock.sources.registry import is_remote, resolve_origin
from manilock.tables.file_sets import find_parts
from manilock.text import manilock_command, truncated_list

if TYPE_CHECKING:
    from concurrent.futures import Executor


def verify(
    *names: str,
    source: PathLike | None = None,
    quick: bool = False,
    project: PathLike | None = None,
    jobs: int | None = None,
    executor: "Executor | None" = None,
    progress: Progress | None = None,
) -> VerifyResult:
    """Check every byte of the named pins, or of all, against their manifests.

    Args:
        names: The pins to check. With none, all are checked.
        source: The path or address of a copy to check instead of the usual one. It needs one pin.
        quick: Skip files whose size, mtime, ctime and inode are as they were when last read.
        project: The project's folder. By default it is the nearest one with a manilock.lock.
        jobs: The number of worker processes. By default it is the CPUs allotted to this process.
        executor: An executor to do the work on, instead of local worker processes.
        progress: Called with the current stage, the amount done and the total.

    Returns:
        A result that is true if every pin passed. A failed check is a false result that lists the
        problems, and not an exception.

    Raises:
        SourceError: The data cannot be reached, or nothing failed but a protocol was not found.
    """
    current_project = Project.find(project)
    pins = current_project.pins(names)
    if source is not None and len(pins) > 1:
        raise UsageError(f"A source is a copy of one pin. Name it: one of {', '.join(pins)}.")
    copy = None if source is None else str(source)
    diff_arguments = [copy, "--project", str(project)] if project else [copy]
    with Workers(jobs, executor, progress) as workers:
        checks = []
        for name, pin in pins.items():
            if copy is None:
                location = require_location(current_project, name, pin)
            else:
                location = _location_of_copy(current_project, name, pin, copy, workers)
            verification = check_at(
                current_project,
                name,
                pin,
                location,
                quick,
                workers,
                with_transform=True,
                diff_arguments=diff_arguments,
            )
            checks.append(verification.check)
    require_protocols(checks)
    return VerifyResult(ok=all(check.ok for check in checks), quick=quick, pins=tuple(checks))


def _location_of_copy(
    project: Project, name: str, pin: Pin, source: str, workers: Workers
) -> Location:
    if not source:
        raise UsageError("The source is empty. Give a path or an address.")
    root = source
    if is_remote(source):
        from manilock.containers.contents import Scope

        origin = resolve_origin(source)
        if origin.address == pin.source:
            origin = resolve_origin(source, pin.revision)
        root = origin.download(
            origin.resolve(), Scope(pin.rules, pin.options).is_needed, workers.progress
        ).root
    return _with_protocols_inside(project, pin, location_at(project, name, pin, root))


def _with_protocols_inside(project: Project, pin: Pin, copy: Location) -> Location:
    """Use a copy's own file for each protocol that lay outside the original source."""
    from manilock.scan.locate import outside_rows, source_files

    manifest = project.manifest(pin)
    files = {name: os.path.join(copy.root, name) for name in outside_rows(manifest)}
    inside = {name: file for name, file in files.items() if os.path.isfile(file)}
    if not inside:
        return copy
    pinned_names = {
        os.path.basename(path) for path in (*source_files(manifest), *project.names(pin.left_out))
    }
    protocols = {name: file for name, file in inside.items() if name not in pinned_names}
    return replace(copy, protocols=copy.protocols | protocols)


class Verification(NamedTuple):
    """The verdict on a copy, with what a run needs in order to notice later changes."""

    check: PinCheck
    #: The stat signatures of the files that passed.
    stat_cache: StatCache
    #: The files that are links.
    links: list[str]


def verify_at(
    project: Project,
    name: str,
    pin: Pin,
    location: Location,
    quick: bool,
    workers: Workers,
    *,
    with_transform: bool = False,
) -> Verification:
    """Check a copy as `check_at` does, and raise `SourceError` if that gives no verdict."""
    verification = check_at(
        project, name, pin, location, quick, workers, with_transform=with_transform
    )
    require_protocols([verification.check])
    return verification


def require_protocols(checks: Sequence[PinCheck]) -> None:
    """Raise if a protocol is missing, unless a check has failed anyway."""
    advice = [check.advice for check in checks if check.advice]
    if advice and not any(check.problems for check in checks):
        raise SourceError("\n".join(advice))


def check_at(
    project: Project,
    name: str,
    pin: Pin,
    location: Location,
    quick: bool,
    workers: Workers,
    *,
    with_transform: bool = False,
    diff_arguments: Sequence[str | None] = (),
) -> Verification:
    """Check a copy's bytes. `with_transform` also checks the transform's locked output.

    `diff_arguments` are the words that follow `diff NAME` in the command that explains a failure.
    """
    workers.progress("Listing", 0, 0)
    old_cache = project.local.load_stat_cache(pin, location)
    cached_check = CachedCheck(old_cache, quick, workers)
    project.validate_manifest(pin)
    listing = list_folder(location.root)
    if not (outcome := cached_check.outcome(listing)):
        from manilock.commands.verify.files import check_files

        manifest, left_out = project.manifest(pin), set(project.names(pin.left_out))
        outcome = check_files(pin, manifest, left_out, location, listing, workers, cached_check)
    if outcome.stat_cache != old_cache:
        project.local.save_stat_cache(pin, location, outcome.stat_cache)

    problems, explain = tuple(outcome.problems), None
    protocols = project_protocols(project, pin)
    if unread := {
        key: file for key, file in protocols.items() if location.protocols.get(key) != file
    }:
        from manilock.commands.verify.files import check_protocols

        problems += tuple(check_protocols(pin, project.manifest(pin), unread, workers))
    if pin.options.reading > 2:
        problems += _new_parts(_protocols_read(location, outcome))
    if problems:
        explain = manilock_command("diff", name, *diff_arguments)
    if with_transform and pin.transform:
        from manilock.commands.shared.transform import transform_problems

        problems = (*transform_problems(pin.transform, project), *problems)
    unchecked, advice, notes = outcome.stat_cache.unlinked, None, outcome.notes
    if unchecked and location.no_protocol:
        notes = [
            f"{truncated_list(unchecked)} was not checked, as `link --no-protocol` chose.",
            *notes,
        ]
    elif unchecked:
        advice = _protocol_advice(name, pin, unchecked)
    result = PinCheck(
        name=name,
        ok=not problems and not advice,
        digest=pin.digest,
        version=pin.version,
        location=location.root,
        protocols=_protocols_read(location, outcome),
        unchecked_protocols=tuple(unchecked),
        advice=advice,
        clips=pin.counts.clips,
        read=outcome.read,
        bytes_read=outcome.bytes_read,
        skipped=outcome.stat_cache.count - outcome.read,
        problems=problems,
        explain=explain,
        notes=tuple(notes),
    )
    return Verification(result, outcome.stat_cache, listing.links)


def _protocols_read(location: Location, outcome: CheckOutcome) -> dict[str, str]:
    """Return the outside protocols, without those that only an earlier version of the pin uses."""
    return {
        key: file for key, file in location.protocols.items() if file in outcome.stat_cache.files
    }


def _new_parts(protocols: dict[str, str]) -> tuple[Problem, ...]:
    """Return the files that have joined a toolkit's folder, and would now be read with it."""
    parts = (part for file in protocols.values() for part in find_parts(file))
    return tuple(Problem(path=part, kind="new") for part in parts if part not in protocols.values())


def _protocol_advice(name: str, pin: Pin, unchecked: Sequence[str]) -> str:
    places = [pin.protocol_paths.get(protocol, protocol) for protocol in unchecked]
    has_address = any(
        rule.can_be_downloaded and rule.outside_name in unchecked for rule in pin.rules.protocols
    )
    fetch = f"Download it with `manilock fetch {name}`, give" if has_address else "Give"
    return (
        f"The labels of pin '{name}' cannot be checked: its protocol {truncated_list(places)} lies "
        f"outside the source, and its place here is not known. {fetch} it with "
        f"`manilock link {name} --protocol FILE`, or use the manifest's labels with "
        f"`manilock link {name} --no-protocol`."
    )


def summarize_problems(check: PinCheck) -> str:
    """Return the first few files that failed a check, each with its reason, for a message."""
    return truncated_list([f"{problem.path} ({_reason(problem)})" for problem in check.problems])


def _reason(problem: Problem) -> str:
    return problem.detail if problem.detail.startswith(ONLY_LINE_ENDS) else problem.kind
