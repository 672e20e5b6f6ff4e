"""`fetch`, `link` and `path`: getting a pin's data onto this machine, and finding it again."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from manilock.commands.fetch.download import Downloader, protocol_addresses, with_protocols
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
from manilock.containers.archive import archive_parts
from manilock.errors import SourceError, UsageError
from manilock.model.location import Location
from manilock.model.lock import LOCAL, Pin
from manilock.model.runtime import Progress
from manilock.project.atomic import reject_symlinks, remove_temporaries
from manilock.project.project import Project
from manilock.results.pins import FetchResult, PinCheck, PinFetch, VerifyResult
from manilock.scan.extract import extract, rows_to_extract
from manilock.scan.locate import locate_rows, outside_rows
from manilock.scan.workers import Workers
from manilock.sources.base import path_filter
from manilock.sources.registry import resolve_origin
from manilock.text import manilock_command, truncated_list

if TYPE_CHECKING:
    from concurrent.futures import Executor

#: Told a pin's name and the bytes to download, before any is.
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
    """Bring exactly the locked bytes of the named pins, or of all, and verify them.

    `to` lays them out as ordinary files in a folder, with one folder for each of several pins.
    A pin of a local folder cannot be fetched: its result holds the `link` command instead. The
    result is then false, as it is where a protocol outside the source is still needed.

    With `apply`, `to` gets the audio after the pin's transform instead, which is pinned as
    `as_name`, with `condition` as each clip's condition.
    """
    found = Project.find(project)
    pins = found.pins(names)
    if (as_name or condition) and not apply:
        raise UsageError("--as and --condition describe transformed audio. Add --apply.")
    if apply and (to is None or len(pins) > 1):
        raise UsageError("--apply writes one pin's audio. Name the pin, and a folder with --to.")
    with Workers(jobs, executor, progress) as workers:
        results = []
        for name, pin in pins.items():
            fetcher = _Fetcher(found, name, pin, workers)
            folder = None if to is None else absolute(to)
            if folder and len(pins) > 1:
                folder = os.path.normpath(os.path.join(folder, name))
                reject_symlinks(
                    Path(folder), Path(folder).parent
                )  # The lock chose this part of it.
            if folder and not _is_own_place(found, name, pin, folder, apply):
                check_destination(folder, found)
            if apply and folder:
                from manilock.commands.fetch.apply_transform import TransformedPin

                derivation = TransformedPin(found, name, pin, folder, as_name)
                result = fetcher.fetch(None, dry_run, announce)
                if result.status in ("fetched", "present") and not dry_run:
                    made = derivation.make(require_location(found, name, pin), condition, workers)
                    result = replace(result, derived=made)
                    remove_temporaries(folder)
            else:
                result = fetcher.fetch(folder, dry_run, announce)
            results.append(result)
    return FetchResult(ok=all(not result.advice for result in results), pins=tuple(results))


def _is_own_place(project: Project, name: str, pin: Pin, folder: str, apply: bool) -> bool:
    """Tell whether `folder` is where the files to be written are kept already."""
    owners = {name: pin}
    if apply:
        pins = project.lock().pins.items()
        owners = {
            n: other for n, other in pins if other.origin.get("parent_version") == pin.version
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

    `protocol` gives the protocols that lie outside the source; False uses the manifest's labels in
    their place. If one is still needed, the data is remembered and `SourceError` is raised. `path`
    may be left out where the data's place is known.
    """
    found = Project.find(project)
    pin = found.pins((name,))[name]
    if path is not None and not os.fspath(path):
        raise UsageError("The path is empty. Give the copy's path, or leave it out.")
    if path is None:
        # MANILOCK_DATA_<NAME> is for one process, so it is remembered only as a last resort.
        usual = saved_location(found, name, pin)
        known = usual if usual and os.path.exists(usual.root) else None
        path = (known or require_location(found, name, pin)).root
    location = with_project_protocols(found, pin, location_at(found, name, pin, path))
    linked = available_protocols(location)
    if protocol is False:
        own = {key: file for key, file in linked.items() if found.relative(file)}
        location = replace(location, protocols=own, no_protocol=True)
    else:
        given = _outside_names(found, pin, as_tuple(protocol))
        location = replace(location, protocols=linked | given)
    with Workers(jobs, executor, progress) as workers:
        check = _Fetcher(found, name, pin, workers).link(location)
    if check.advice and not check.problems:
        raise SourceError(f"The data in {check.location} is remembered. {check.advice}")
    return VerifyResult(ok=check.ok, quick=False, pins=(check,))


def path(name: str | None = None, *, project: PathLike | None = None) -> str:
    """Return where a pin's data is. This checks nothing but that something is there."""
    found = Project.find(project)
    name, pin = found.one_pin(name)
    root = require_location(found, name, pin).root
    if not os.path.exists(root):
        raise SourceError(f"{root} is not there. Mount it, or run {fetch_advice(name, pin)}.")
    return root


class _Fetcher:
    def __init__(self, project: Project, name: str, pin: Pin, workers: Workers) -> None:
        self.project, self.name, self.pin, self.workers = project, name, pin, workers

    def link(self, location: Location) -> PinCheck:
        check, checked, _ = self._verify(location, quick=False)
        if not check.problems:
            waived = location.no_protocol and bool(check.unchecked_protocols)
            self._remember(replace(location, prefix_map=checked.prefix_map, no_protocol=waived))
        return check

    def fetch(self, folder: str | None, dry_run: bool, announce: Announce | None) -> PinFetch:
        manifest = self.project.manifest(self.pin)
        usual = saved_location(self.project, self.name, self.pin)
        here = find_location(self.project, self.name, self.pin)
        result = PinFetch(name=self.name, status="present", location=None, bytes=0)
        # A protocol that is gone must not make the data beside it look bad.
        good = here and replace(here, protocols=available_protocols(here))
        if good and not self._is_good(good, dry_run):
            good = None
        if good and (addresses := protocol_addresses(good, self.pin, manifest)):
            if dry_run:
                size = sum(manifest.values("size")[outside_rows(manifest)[n]] for n in addresses)
                return replace(result, status="planned", location=good.root, bytes=size)
            good = self._require(with_protocols(good, self.pin, manifest))
            downloaded = {name: good.protocols[name] for name in addresses}
            usual = usual or good
            self._remember(replace(usual, protocols=usual.protocols | downloaded))
            result = replace(result, status="fetched")
        if good and (dry_run or folder in (None, good.root)):
            return self._concluded(result, good)
        if not good and self.pin.source == LOCAL:
            return replace(
                result, status="local", advice=manilock_command("link", self.name, "PATH")
            )
        rows = rows_to_extract(manifest, folder) if folder else {}

        if not good:
            bringer = Downloader(self.pin, manifest, self.workers)
            result = replace(result, status="planned", bytes=bringer.size)
            if dry_run:
                return result
            if announce:
                announce(self.name, bringer.size)
            start = usual or with_project_protocols(self.project, self.pin, Location(root=""))
            start = with_protocols(replace(start, prefix_map=("", "")), self.pin, manifest)
            if bringer.in_part:
                good = self._require(replace(start, root=bringer.into(folder)))
            else:
                good = self._download(bringer, start)
        if folder and good.root != folder:
            extract(rows, manifest, locate_rows(self.pin, manifest, good), folder, self.workers)
            good = self._require(replace(good, root=folder, prefix_map=("", "")))
        if folder:
            remove_temporaries(folder)
        self._remember(good)
        return self._concluded(replace(result, status="fetched"), good)

    def _concluded(self, result: PinFetch, location: Location) -> PinFetch:
        """Add what the last check, which was of this location, left to do."""
        check = self._last_check
        return replace(
            result,
            status="incomplete" if check.advice else result.status,
            location=location.root,
            advice=check.advice,
            unchecked_protocols=check.unchecked_protocols,
        )

    def _remember(self, location: Location) -> None:
        self.project.local.remember(self.name, self.pin, location)

    def _verify(self, location: Location, quick: bool) -> Verification:
        return check_at(
            self.project,
            self.name,
            self.pin,
            location,
            quick,
            self.workers,
            to_diff=[location.root],
        )

    def _check(self, location: Location, quick: bool = False) -> PinCheck:
        self._last_check = self._verify(location, quick).check
        return self._last_check

    def _is_good(self, location: Location, dry_run: bool) -> bool:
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

    def _download(self, bringer: Downloader, start: Location) -> Location:
        copy = bringer.whole()
        location = replace(start, root=copy.root)
        check = self._check(location)
        if check.problems and all(problem.kind == "new" for problem in check.problems):
            # The Hub's cache or a clone holds more of the repository than was pinned.
            return self._require(replace(start, root=bringer.into(None)))
        if check.problems and not copy.checked:
            # What was in the cache may have been edited, so those files get one more chance.
            inside = dict(zip(*map(bringer.manifest.values, ("path", "container")), strict=True))
            spoilt = {inside.get(problem.path) or problem.path for problem in check.problems}
            files = [
                part
                for name in spoilt & bringer.files
                for part in archive_parts(name, bringer.remote_files)
            ]
            bringer.origin.discard(copy, files)
            location = replace(start, root=bringer.whole().root)
            check = self._check(location, quick=True)
        return self._require(location, check)

    def _require(self, location: Location, check: PinCheck | None = None) -> Location:
        if (check := check or self._check(location)).problems:
            named, dirty = summarize_problems(check), ""
            if "dirty" in self.pin.origin:
                dirty = " It was pinned from a checkout with uncommitted changes."
            raise SourceError(
                f"What is in {location.root} is not what {self.name} locks: {named}.{dirty} See "
                f"`{check.explain}`; move changed files away and fetch again, or `manilock link` a "
                "copy from someone who has one."
            )
        return location


def _outside_names(project: Project, pin: Pin, files: tuple[str, ...]) -> dict[str, str]:
    """Pair the user's files with the pin's outside protocols, by name or as the only one."""
    if not files:
        return {}
    names, linked = list(outside_rows(project.manifest(pin))), {}
    for file in files:
        name = names[0] if len(names) == 1 else os.path.basename(file)
        if name not in names:
            known = f"Its own are {truncated_list(names)}." if names else "Leave out --protocol."
            raise UsageError(f"The pin has no protocol {name} outside its source. {known}")
        linked[name] = absolute(file)
    return linked
