"""`verify`: hold the data against the lock."""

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
from manilock.results.pins import PinCheck, VerifyResult
from manilock.scan.line_ends import ONLY_LINE_ENDS
from manilock.scan.stat_cache import CachedCheck, CheckOutcome
from manilock.scan.workers import Workers
from manilock.sources.registry import is_remote, resolve_origin
from manilock.text import truncated_list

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

    `source` checks a copy elsewhere. `quick` skips files whose size, mtime, ctime and inode are
    as they were when last read. A failed check is a false result, not an exception. Where
    nothing failed but a protocol's place is not known, this raises `SourceError`.
    """
    found = Project.find(project)
    pins = found.pins(names)
    if source is not None and len(pins) > 1:
        raise UsageError(f"A source is a copy of one pin. Name it: one of {', '.join(pins)}.")
    given = None if source is None else str(source)
    to_diff = [given, "--project", str(project)] if project else [given]
    with Workers(jobs, executor, progress) as workers:
        checks = []
        for name, pin in pins.items():
            if given is None:
                location = require_location(found, name, pin)
            else:
                location = _location_of_copy(found, name, pin, given, workers)
            verified = check_at(
                found, name, pin, location, quick, workers, with_transform=True, to_diff=to_diff
            )
            checks.append(verified.check)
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
            origin.resolve(), Scope(pin.rules, pin.options), workers.progress
        ).root
    return _with_protocols_inside(project, pin, location_at(project, name, pin, root))


def _with_protocols_inside(project: Project, pin: Pin, copy: Location) -> Location:
    """A copy may hold a protocol that lay outside the original, and is then judged by that."""
    from manilock.scan.locate import outside_rows, source_files

    manifest = project.manifest(pin)
    files = {name: os.path.join(copy.root, name) for name in outside_rows(manifest)}
    inside = {name: file for name, file in files.items() if os.path.isfile(file)}
    if not inside:
        return copy
    taken = {os.path.basename(p) for p in (*source_files(manifest), *project.names(pin.left_out))}
    own = {name: file for name, file in inside.items() if name not in taken}
    return replace(copy, protocols=copy.protocols | own)


class Verification(NamedTuple):
    check: PinCheck
    checked: StatCache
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
    verified = check_at(project, name, pin, location, quick, workers, with_transform=with_transform)
    require_protocols([verified.check])
    return verified


def require_protocols(checks: Sequence[PinCheck]) -> None:
    """Raise if a protocol is needed, unless a check has failed, which is a verdict without it."""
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
    to_diff: Sequence[str | None] = (),
) -> Verification:
    """Check a copy's bytes and, `with_transform`, that the transform still gives what it did.

    `to_diff` are the words that follow `diff NAME` in the command that explains a failure.
    """
    workers.progress("Listing", 0, 0)
    before = project.local.checked(pin, location)
    recheck = CachedCheck(before, quick, workers)
    project.confirm(pin)
    listing = list_folder(location.root)
    if not (outcome := recheck.outcome(listing)):
        from manilock.commands.verify.files import check_files

        manifest, left_out = project.manifest(pin), set(project.names(pin.left_out))
        outcome = check_files(pin, manifest, left_out, location, listing, workers, recheck)
    if outcome.checked != before:
        project.local.keep(pin, location, outcome.checked)

    problems, explain = tuple(outcome.problems), None
    own = project_protocols(project, pin)
    if passed_over := {n: file for n, file in own.items() if location.protocols.get(n) != file}:
        from manilock.commands.verify.files import check_protocols

        problems += tuple(check_protocols(project.manifest(pin), passed_over, workers))
    if problems:
        from manilock.text import manilock_command

        explain = manilock_command("diff", name, *to_diff)
    if with_transform and pin.transform:
        from manilock.commands.shared.transform import transform_problems

        problems = (*transform_problems(pin.transform, project), *problems)
    unchecked, advice, notes = outcome.checked.unlinked, None, outcome.notes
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
        skipped=outcome.checked.count - outcome.read,
        problems=problems,
        explain=explain,
        notes=tuple(notes),
    )
    return Verification(result, outcome.checked, listing.links)


def _protocols_read(location: Location, outcome: CheckOutcome) -> dict[str, str]:
    """Leave out links that only an earlier version of the pin has a use for."""
    return {n: file for n, file in location.protocols.items() if file in outcome.checked.files}


def _protocol_advice(name: str, pin: Pin, unchecked: Sequence[str]) -> str:
    places = [pin.protocol_paths.get(protocol, protocol) for protocol in unchecked]
    has_address = any(rule.url and rule.path in unchecked for rule in pin.rules.protocols)
    fetch = f"Download it with `manilock fetch {name}`, give" if has_address else "Give"
    return (
        f"The labels of {name} cannot be checked: its protocol {truncated_list(places)} lies "
        "outside the "
        f"source, and its place here is not known. {fetch} it with `manilock link {name} "
        f"--protocol FILE`, or use the manifest's labels with `manilock link {name} --no-protocol`."
    )


def summarize_problems(check: PinCheck) -> str:
    """Return the first few files at fault, for a message."""
    return truncated_list(
        [
            f"{p.path} ({p.detail if p.detail.startswith(ONLY_LINE_ENDS) else p.kind})"
            for p in check.problems
        ]
    )
