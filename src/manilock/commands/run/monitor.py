"""Detecting changes to a pin's files during a run."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from manilock.commands.run.watch import FileWatch, parent_folders
from manilock.commands.shared.locations import require_location
from manilock.commands.verify.api import Verification, verify_at
from manilock.containers.file_stat import (
    all_settled,
    file_systems_without_ctime,
    has_same_size_and_times,
    is_settled,
    is_unchanged,
)
from manilock.errors import ProjectError
from manilock.model.location import StatCache
from manilock.model.lock import Pin, short_hash
from manilock.model.paths import is_ignored, nfc
from manilock.project.project import Project
from manilock.results.pins import PinCheck
from manilock.scan.workers import Workers

_TOUCHED = "written to, moved or touched, although it is as pinned now"
_CLOCK_TICK_NS = 10_000_000


class DataMonitor:
    """Verifies one pin's data before a run, and finds what has changed when the run ends."""

    def __init__(self, project: Project, name: str, pin: Pin) -> None:
        self._project, self.name, self.pin = project, name, pin
        self.location = require_location(project, name, pin)
        self.notes: dict[str, None] = {}

    def check(self, quick: bool, workers: Workers) -> PinCheck:
        """Verify the data, and remember each file's stat signature from before it was read."""
        with ExitStack() as stack:
            if quick and not _is_usable(cached := self._stat_cache()):
                # Of the jobs that start at once, one reads the data. The rest use its cache.
                job = f"check-{short_hash(self.pin.version)}"
                with suppress(ProjectError):  # Without a usable cache each reads for itself.
                    stack.enter_context(self._project.local.file_lock(job))
                if self._stat_cache() != cached:
                    stack.close()
            check, self._before, links = self._verify(quick, workers)
        # A signature says nothing about a link, a folder, or a file that was only just written.
        files, signatures = self._before.files, self._before.signatures
        pairs = () if all_settled(signatures) else zip(files, signatures, strict=True)
        fresh = [file for file, signature in pairs if not is_settled(signature)]
        pinned_links = set(links).intersection(files) if links else ()
        self._watch = FileWatch([*fresh, *pinned_links], parent_folders(files, self.location.root))
        return check

    def changed_files(self, workers: Workers) -> Iterator[str]:
        """Describe each file that has changed since the check."""
        check, after, _ = self._verify(True, workers)
        problems = {problem.path: problem.kind for problem in check.problems}
        yield from (f"{path} ({kind})" for path, kind in problems.items())
        touched = self._watch.touched()
        if after.signatures != self._before.signatures:
            now = dict(zip(after.files, after.signatures, strict=True))
            then = zip(self._before.files, self._before.signatures, strict=True)
            touched += [
                f
                for f, signature in then
                if now.get(f) and not has_same_size_and_times(signature, now[f])
            ]
        for file in dict.fromkeys(touched):
            if (path := self._display_path(file)) not in problems:
                yield f"{path} ({_TOUCHED})"
        # Some mounts give a folder a new time whenever they are asked.
        modified_folders = {} if problems or touched else self._watch.modified_folders()
        if modified_folders and not file_systems_without_ctime([self.location.root]):
            for folder, when in modified_folders.items():
                if not self._gained_harmless_entry(folder, when):
                    yield f"{self._display_path(folder)} (a file was added to it and removed again)"

    def covers(self, file: str) -> bool:
        """Tell whether a file at this path would be part of the pin's data."""
        root = os.path.join(self.location.root, "")
        if not file.startswith(root):
            return False
        from manilock.containers.contents import Scope  # It loads the archive libraries.

        path = nfc(file[len(root) :].replace(os.sep, "/"))
        return Scope(self.pin.rules, self.pin.options)(path) and not is_ignored(path)

    def _gained_harmless_entry(self, folder: str, when: int) -> bool:
        """Tell whether the folder's last change added a file that the pin leaves out."""
        own = {str(self._project.root / name) for name in ("runs", "manifests")}
        with suppress(OSError), os.scandir(folder) as entries:
            return any(
                (entry.path in own or not self.covers(entry.path))
                and entry.stat(follow_symlinks=False).st_ctime_ns >= when - _CLOCK_TICK_NS
                for entry in entries
            )
        return False

    def _display_path(self, file: str) -> str:
        root = self.location.root
        if os.path.isdir(file):
            return os.path.relpath(file, root) + "/"
        inside = file.startswith(os.path.join(root, ""))
        return nfc(file[len(root) + 1 :]) if inside else os.path.basename(file)

    def _stat_cache(self) -> StatCache | None:
        return self._project.local.load_stat_cache(self.pin, self.location)

    def _verify(self, quick: bool, workers: Workers) -> Verification:
        verified = verify_at(
            self._project, self.name, self.pin, self.location, quick, workers, with_transform=True
        )
        self.notes |= dict.fromkeys(verified.check.notes)
        return verified


def _is_usable(cached: StatCache | None) -> bool:
    """Tell whether a stat cache is usable. A new copy or mount of the data makes it stale."""
    return bool(cached and cached.files and is_unchanged(cached.signatures[0], cached.files[0]))
