"""What a format's writer is given: the pin, its clips, and a way to its verified data."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from manilock.commands.shared.arguments import PathLike
from manilock.commands.shared.locations import require_location
from manilock.commands.shared.reader_warnings import reader_warnings
from manilock.commands.verify.api import summarize_problems, verify_at
from manilock.errors import InputError, UnverifiedError, UsageError
from manilock.model.location import Location
from manilock.model.lock import Pin
from manilock.model.manifest import Manifest
from manilock.project.project import Project
from manilock.scan.locate import locate_clips
from manilock.scan.workers import Workers
from manilock.text import manilock_command, pluralize, truncated_list

_SELECT_THE_REST = "Pin the rest with --where or --exclude-ids, or export as csv."


class ExportJob(msgspec.Struct, kw_only=True):
    """One call of `export`. A writer adds to `notes` and `warnings` what the user should know."""

    name: str
    format: str
    output: PathLike
    pin: Pin
    manifest: Manifest
    project: Project
    workers: Workers
    quick: bool
    force: bool
    licence: str
    url: str
    creator: str
    notes: list[str] = []
    warnings: list[str] = []
    verified: bool = False
    #: The data's folder, once `clip_files` has returned paths that begin with it.
    local_root: str | None = None

    @property
    def target(self) -> Path:
        """The output, with links followed."""
        return Path(os.path.realpath(os.path.expanduser(self.output)))

    @property
    def extract_command(self) -> str:
        """The command that turns the pin's archives and shards into ordinary files."""
        return manilock_command("fetch", self.name, "--to", "DIR")

    def column(self, name: str) -> list[str]:
        return text_column(self.manifest, name)

    def records(self, columns: Sequence[str]) -> list[dict[str, str | None]]:
        """Return these columns as a dictionary for each clip."""
        return list(self.manifest.clips.select(columns).to_pylist())

    def require(
        self, valid: Iterable[object], problem: str, advice: str = _SELECT_THE_REST
    ) -> None:
        """Raise `InputError` unless `valid`, which has a value for each clip, is all true."""
        if ids := [repr(id) for id, ok in zip(self.column("id"), valid, strict=True) if not ok]:
            raise InputError(
                f"The {self.format} format cannot hold {pluralize(len(ids), 'clip')} of pin "
                f"'{self.name}' {problem}: {truncated_list(ids)}. {advice}"
            )

    def require_audio(self) -> None:
        self.require((media == "audio" for media in self.column("media")), "with no audio")

    def clip_files(self) -> list[str]:
        """Verify the data, and return the absolute path of each clip."""
        location = require_location(self.project, self.name, self.pin)
        files = locate_clips(self.pin, self.manifest, location)
        if containers := sorted(
            {file.container.name for file in files.values() if file.container.name}
        ):
            raise UsageError(
                f"The {self.format} format needs a file for each clip, but those of pin "
                f"'{self.name}' lie in {truncated_list(containers)}. "
                f"Run `{self.extract_command}`, and export again."
            )
        self.verify(location, self.quick)
        self.local_root = location.root
        self.notes.append("It holds paths of this machine: export it again elsewhere.")
        self.warnings += reader_warnings(self.manifest)
        if self.quick:
            self.notes.append("Files that look unchanged were not read again (--quick).")
        return [files[id].file for id in self.column("id")]

    def verify(self, location: Location, quick: bool) -> None:
        """Raise `UnverifiedError` unless the copy at `location` matches the pin."""
        check = verify_at(self.project, self.name, self.pin, location, quick, self.workers).check
        if not check.ok:
            raise UnverifiedError(
                f"The data of '{self.name}' is not as pinned, so nothing was exported: "
                f"{summarize_problems(check)}. See `{check.explain}`."
            )
        self.verified = True


def text_column(manifest: Manifest, name: str) -> list[str]:
    """Return a column of the clips as text, with "" for no value."""
    return list(manifest.clips[name].cast("string").fill_null("").to_pylist())
