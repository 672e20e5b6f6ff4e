"""`fetch`, `link` and `path`: get a pin's data onto this machine, and find it again."""

import os
import posixpath
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from manilock.commands.fetch.download import Downloader, download_protocols, protocols_to_download
from manilock.commands.shared.arguments import PathLike, Paths, absolute, as_tuple
from manilock.commands.shared.locations import (
    available_protocols,
    fetch_advice,
    find_location,
    location_at,
    require_location,
    saved_location,
    with_project_protocols,
)
from manilock.commands.shared.outputs import check_destination
from manilock.commands.verify.api import Verification, check_at, summarize_problems
from manilock.containers.parts import archive_parts
from manilock.errors import SourceError, UsageError
from manilock.model.location import Location
from manilock.model.lock import LOCAL, Pin
from manilock.model.manifest import Manifest
from manilock.model.runtime import Progress
from manilock.project.atomic import reject_symlinks, remove_temporaries
from manilock.project.project import Project
from manilock.results.pins import FetchResult, PinCheck, PinFetch, VerifyResult
from manilock.scan.extract import extract, rows_to_extract
from manilock.scan.locate import locate_rows, outside_rows
from manilock.scan.protocol_files import holds_files, protocol_files
from manilock.scan.workers import Workers
from manilock.sources.base import path_filter
from manilock.sources.registry import resolve_origin
from manilock.tables.file_sets import find_parts
from manilock.text import manilock_command, truncated_list

if TYPE_CHECKING:
    from concurrent.futures import Executor

#: Called with a pin's name and its size in bytes, before its download starts.
Announce = Callable[[str, int], None]


def fetch(
    *names: str,
    to: PathLike | None = None,
    apply: bool = False,
    as_name: str | None = None,
    condition: str | None = None,
    dry_run: bool = False,
    announce: Announce | None = None,
    project: PathLike | None = None,
    jobs: int | None = None,
    executor: "Executor | None" = None,
    progress: Progress | None = None,
) -> FetchResult:
    """Download exactly the locked bytes of the named pins, or of all, and verify them.

    Args:
        names: The pins to fetch. With none, all are fetched.
        to: A folder to extract the data into, as ordinary files. Each of several pins gets a folder
            of its own in it.
        apply: Write the audio after the pin's transform into `to` instead, and pin it.
        as_name: With `apply`, the new pin's name. By default it is CORPUS@applied, or
            CORPUS@RENDITION-applied.
        condition: With `apply`, the condition of the new clips, such as "recompressed".
        dry_run: Only work out how much there is to download.
        announce: Called with a pin's name and its size in bytes, before its download starts.
        project: The project's folder. By default it is the nearest one with a manilock.lock.
        jobs: The number of worker processes. By default it is the CPUs allotted to this process.
        executor: An executor to do the work on, instead of local worker processes.
        progress: Called with the current stage, the amount done and the total.

    Returns:
        A result that is false if something is left for the user to do, which each pin's `advice`
        then says. That is so for a pin of a local folder, which cannot be fetched, and where a
        protocol outside the source is still needed.

    Raises:
        UsageError: The options do not fit together, or `to` may not be written.
        SourceError: The source cannot be reached, or no longer has the locked bytes.
    """
    current_project = Project.find(project)
    pins = current_project.pins(names)
    if (as_name or condition) and not apply:
        raise UsageError("--as and --condition describe transformed audio. Add --apply.")
    if apply and (to is None or len(pins) > 1):
        raise UsageError("--apply writes one pin's audio. Name the pin, and a folder with --to.")
    with Workers(jobs, executor, progress) as workers:
        results = []
        for name, pin in pins.items():
            fetcher = _Fetcher(current_project, name, pin, workers)
            folder = None if to is None else absolute(to)
            if folder and len(pins) > 1:
                folder = os.path.normpath(os.path.join(folder, name))
                # The last part of the path comes from the lock, which may be a stranger's.
                reject_symlinks(Path(folder), Path(folder).parent)
            if folder and not _is_kept_in(current_project, name, pin, folder, apply):
                check_destination(folder, current_project)
            if apply and folder:
                from manilock.commands.fetch.apply_transform import TransformedPin

                transformed = TransformedPin(current_project, name, pin, folder, as_name)
                result = fetcher.fetch(None, dry_run, announce)
                if result.status in ("fetched", "present") and not dry_run:
                    location = require_location(current_project, name, pin)
                    derived = transformed.create(location, condition, workers)
                    result = replace(result, derived=derived)
                    remove_temporaries(folder)
            else:
                result = fetcher.fetch(folder, dry_run, announce)
            results.append(result)
    return FetchResult(ok=all(not result.advice for result in results), pins=tuple(results))


def _is_kept_in(project: Project, name: str, pin: Pin, folder: str, apply: bool) -> bool:
    """Return whether `folder` is where the files to be written are kept already."""
    owners = {name: pin}
    if apply:
        pins = project.lock().pins.items()
        owners = {
            key: other for key, other in pins if other.origin.get("parent_version") == pin.version
        }
    return any(
        location and os.path.realpath(location.root) == os.path.realpath(folder)
        for owner in owners.items()
        for location in (find_location(project, *owner), saved_location(project, *owner))
    )


def link(
    name: str,
    path: PathLike | None = None,
    *,
    protocol: Paths | Literal[False] | None = None,
    project: PathLike | None = None,
    jobs: int | None = None,
    executor: "Executor | None" = None,
    progress: Progress | None = None,
) -> VerifyResult:
    """Verify a copy that is on this machine and, if it passes, remember where it is.

    Args:
        name: The pin.
        path: The copy. It may be left out if manilock already knows where the data is.
        protocol: The protocols that lie outside the source, or False to use the manifest's labels
            instead.
        project: The project's folder. By default it is the nearest one with a manilock.lock.
        jobs: The number of worker processes. By default it is the CPUs allotted to this process.
        executor: An executor to do the work on, instead of local worker processes.
        progress: Called with the current stage, the amount done and the total.

    Returns:
        The result of the check, which is true if the copy was linked.

    Raises:
        SourceError: The copy cannot be read, or a protocol is still needed. In the second case the
            data's location is remembered.
    """
    current_project = Project.find(project)
    pin = current_project.pins((name,))[name]
    if path is not None and not os.fspath(path):
        raise UsageError("The path is empty. Give the copy's path, or leave it out.")
    if path is None:
        # MANILOCK_DATA_<NAME> is for one process, so it is remembered only as a last resort.
        saved = saved_location(current_project, name, pin)
        known = saved if saved and os.path.exists(saved.root) else None
        path = (known or require_location(current_project, name, pin)).root
    location = location_at(current_project, name, pin, path)
    location = with_project_protocols(current_project, pin, location)
    linked = available_protocols(location)
    if protocol is False:
        in_project = {key: file for key, file in linked.items() if current_project.relative(file)}
        location = replace(location, protocols=in_project, no_protocol=True)
    else:
        named = _match_protocols(current_project, pin, as_tuple(protocol))
        location = replace(location, protocols=linked | named)
    with Workers(jobs, executor, progress) as workers:
        check = _Fetcher(current_project, name, pin, workers).link(location)
    if check.advice and not check.problems:
        raise SourceError(f"The data in {check.location} is remembered. {check.advice}")
    return VerifyResult(ok=check.ok, quick=False, pins=(check,))


def path(name: str | None = None, *, project: PathLike | None = None) -> str:
    """Return where a pin's data is. This checks only that the path exists.

    Args:
        name: The pin, or None if the project has only one.
        project: The project's folder. By default it is the nearest one with a manilock.lock.

    Raises:
        SourceError: The data is not on this machine.
    """
    current_project = Project.find(project)
    name, pin = current_project.one_pin(name)
    root = require_location(current_project, name, pin).root
    if not os.path.exists(root):
        raise SourceError(f"{root} is not there. Mount it, or run {fetch_advice(name, pin)}.")
    return root


class _Fetcher:
    """Fetches or links one pin."""

    def __init__(self, project: Project, name: str, pin: Pin, workers: Workers) -> None:
        self.project, self.name, self.pin, self.workers = project, name, pin, workers
        #: Why each protocol could not be downloaded.
        self._failures: dict[str, str] = {}
        self._warnings: tuple[str, ...] = ()

    def link(self, location: Location) -> PinCheck:
        check, stat_cache, _ = self._verify(location, quick=False)
        if not check.problems:
            waived = location.no_protocol and bool(check.unchecked_protocols)
            self._remember(replace(location, prefix_map=stat_cache.prefix_map, no_protocol=waived))
        return check

    def fetch(self, folder: str | None, dry_run: bool, announce: Announce | None) -> PinFetch:
        """Use the copy that is here if it verifies, or else download one. Then extract it."""
        manifest = self.project.manifest(self.pin)
        saved = saved_location(self.project, self.name, self.pin)
        current = find_location(self.project, self.name, self.pin)
        result = PinFetch(name=self.name, status="present", location=None, bytes=0)
        # A protocol that is gone must not make the data beside it look bad.
        verified = current and replace(current, protocols=available_protocols(current))
        if verified and not self._is_intact(verified, dry_run):
            verified = None
        if verified and (needed := protocols_to_download(verified, self.pin, manifest)):
            if dry_run:
                sizes, rows = manifest.values("size"), outside_rows(manifest)
                size = sum(sizes[rows[protocol]] for protocol in needed)
                return replace(result, status="planned", location=verified.root, bytes=size)
            verified = self._require_intact(self._with_protocols(verified, manifest))
            downloaded = {name: file for name, file in verified.protocols.items() if name in needed}
            saved = saved or verified
            self._remember(replace(saved, protocols=saved.protocols | downloaded))
            result = replace(result, status="fetched")
        if verified and (dry_run or folder in (None, verified.root)):
            return self._finish(result, verified)
        if not verified and self.pin.source == LOCAL:
            return replace(
                result, status="local", advice=manilock_command("link", self.name, "PATH")
            )
        rows = rows_to_extract(manifest, folder) if folder else {}

        if not verified:
            downloader = Downloader(self.pin, manifest, self.workers)
            result = replace(result, status="planned", bytes=downloader.size)
            if dry_run:
                return result
            if announce:
                announce(self.name, downloader.size)
            start = saved or with_project_protocols(self.project, self.pin, Location(root=""))
            start = self._with_protocols(replace(start, prefix_map=("", "")), manifest)
            if downloader.partial_zips:
                verified = self._require_intact(replace(start, root=downloader.extract_to(folder)))
            else:
                verified = self._download(downloader, start)
        if folder and verified.root != folder:
            extract(rows, manifest, locate_rows(self.pin, manifest, verified), folder, self.workers)
            verified = self._require_intact(replace(verified, root=folder, prefix_map=("", "")))
        if folder:
            remove_temporaries(folder)
        self._remember(verified)
        return self._finish(replace(result, status="fetched"), verified)

    def _with_protocols(self, location: Location, manifest: Manifest) -> Location:
        """Download and link the outside protocols that can be had. The data need not wait."""
        files, self._failures = download_protocols(location, self.pin, manifest, self.workers)
        return replace(location, protocols=available_protocols(location) | files)

    def _finish(self, result: PinFetch, location: Location) -> PinFetch:
        """Add the location to the result, with what its last check left for the user to do."""
        check, advice = self._last_check, self._last_check.advice
        if advice and self._failures:
            link = manilock_command("link", self.name)
            advice = (
                f"{' '.join(dict.fromkeys(self._failures.values()))} Give your own copy of "
                f"{truncated_list(list(self._failures))} with `{link} --protocol FILE`, or use the "
                f"manifest's labels with `{link} --no-protocol`."
            )
        return replace(
            result,
            status="incomplete" if advice else result.status,
            location=location.root,
            advice=advice,
            unchecked_protocols=check.unchecked_protocols,
            warnings=self._warnings,
        )

    def _remember(self, location: Location) -> None:
        self.project.local.save_location(self.name, self.pin, location)

    def _verify(self, location: Location, quick: bool) -> Verification:
        return check_at(
            self.project,
            self.name,
            self.pin,
            location,
            quick,
            self.workers,
            diff_arguments=[location.root],
        )

    def _check(self, location: Location, quick: bool = False) -> PinCheck:
        self._last_check = self._verify(location, quick).check
        return self._last_check

    def _is_intact(self, location: Location, dry_run: bool) -> bool:
        """Return whether a copy passes a quick check, after a checkout has got its content."""
        try:
            check = self._check(location, quick=True)
            if not dry_run and any(problem.kind == "pointer" for problem in check.problems):
                # A checkout whose content was dropped can get it back by itself.
                checkout = resolve_origin(location.root, "", self.project.root, get=True)
                wanted = path_filter({problem.path for problem in check.problems})
                checkout.download(self.pin.revision, wanted, self.workers.progress)
                check = self._check(location, quick=True)
        except SourceError:
            return False
        return not check.problems

    def _download(self, downloader: Downloader, start: Location) -> Location:
        """Download the pin's files in full, and return their verified location."""
        copy = downloader.download_all()
        location, self._warnings = replace(start, root=copy.root), copy.warnings
        check = self._check(location)
        if check.problems and all(problem.kind == "new" for problem in check.problems):
            # The Hub's cache or a clone holds more of the repository than was pinned.
            return self._require_intact(replace(start, root=downloader.extract_to(None)))
        if check.problems and not copy.checked:
            # What was in the cache may have been edited, so those files get one more chance.
            paths, containers = map(downloader.manifest.values, ("path", "container"))
            container_of = dict(zip(paths, containers, strict=True))
            corrupt = {container_of.get(problem.path) or problem.path for problem in check.problems}
            files = [
                part
                for name in corrupt & downloader.files
                for part in archive_parts(name, downloader.remote_files)
            ]
            downloader.origin.discard(copy, files)
            location = replace(start, root=downloader.download_all().root)
            check = self._check(location, quick=True)
        return self._require_intact(location, check)

    def _require_intact(self, location: Location, check: PinCheck | None = None) -> Location:
        if (check := check or self._check(location)).problems:
            problems, dirty = summarize_problems(check), ""
            if "dirty" in self.pin.origin:
                dirty = " It was pinned from a checkout with uncommitted changes."
            raise SourceError(
                f"What is in {location.root} is not what '{self.name}' locks: {problems}.{dirty} "
                f"See `{check.explain}`. Move changed files away and fetch again, or "
                "`manilock link` a copy from someone who has one."
            )
        return location


def _name_of_part(path: str, names: list[str]) -> str:
    """Return the pin's name for a file of a toolkit's folder, which may have been renamed."""
    namesakes = [name for name in names if posixpath.basename(name) == posixpath.basename(path)]
    has_one_folder = len(set(map(posixpath.dirname, names)) - {""}) == 1
    return namesakes[0] if len(namesakes) == 1 and has_one_folder else path


def _match_protocols(project: Project, pin: Pin, files: tuple[str, ...]) -> dict[str, str]:
    """Pair the user's files with the pin's outside protocols, by name or as the only one."""
    if not files:
        return {}
    names, linked = list(outside_rows(project.manifest(pin))), dict[str, str]()
    for argument in files:
        file = absolute(argument)
        refs = protocol_files(file, pin.rules) if names and os.path.exists(file) else ()
        found = {os.path.basename(ref.path): ref.file for ref in refs}
        if find_parts(file):
            found = {_name_of_part(ref.path, names): ref.file for ref in refs}
        elif len(names) == 1 and not holds_files(file):
            found = {names[0]: file}
        found = found or {os.path.basename(file): file}
        if found.keys().isdisjoint(names):
            known = f"Its own are {truncated_list(names)}." if names else "Leave out --protocol."
            raise UsageError(
                f"The pin has no protocol {truncated_list(list(found))} outside its source. {known}"
            )
        linked |= {name: found[name] for name in names if name in found}
    return linked
