"""`export`: hand a pin to the tools that archives and toolkits use."""

import os
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from manilock.analysis.commands import command
from manilock.api.common import PathLike, find_location, require_location
from manilock.api.outputs import checked_folder, checked_output, require_replaceable, write_output
from manilock.api.verifying import some_problems, verify_at
from manilock.errors import ManilockError, UnverifiedError, UsageError, some
from manilock.model.exports import ExportResult, Format
from manilock.model.location import Location
from manilock.model.progress import Progress
from manilock.reports.exports import Subject, bags, lhotse, protocols
from manilock.reports.exports.croissant import croissant
from manilock.scan.laying_out import lay_out, rows_to_lay_out
from manilock.scan.locating import clip_items, row_items
from manilock.scan.workers import Workers
from manilock.store.files import write_whole
from manilock.store.folders import whole_folder
from manilock.store.project import Project
from manilock.store.recipes import recipe_of
from manilock.tables.checksums import BAG_PAYLOAD, write_checksums

if TYPE_CHECKING:
    from concurrent.futures import Executor

_WITHOUT_CLIPS = ("sha256sum", "bagit", "croissant")


def export(
    name: str | None,
    format: Format,
    output: PathLike,
    *,
    licence: str | None = None,
    url: str | None = None,
    creator: str | None = None,
    quick: bool = False,
    force: bool = False,
    project: PathLike | None = None,
    jobs: int | None = None,
    executor: "Executor | None" = None,
    progress: Progress | None = None,
) -> ExportResult:
    """Write a pin to `output` in another tool's format, whole or not at all.

    `bagit`, `arena` and `lhotse` need the data, and raise `UnverifiedError` unless it is as pinned;
    `quick` is that of `verify`. `licence`, `url` and `creator` are for `croissant`.
    """
    if format not in get_args(Format):
        raise UsageError(f"There is no format '{format}'. Use {', '.join(get_args(Format))}.")
    if format != "croissant" and (licence or url or creator):
        raise UsageError("--licence, --url and --creator are for croissant. Leave them out.")
    found = Project.find(project)
    name, pin = found.one_pin(name)
    if not pin.counts.clips and format not in _WITHOUT_CLIPS:
        raise UsageError(f"{name} has no clips. Export it as one of {some(_WITHOUT_CLIPS)}.")
    is_folder = format == "bagit" or (format == "lhotse" and _is_lhotse_folder(output))
    target = checked_folder(output, found) if is_folder else checked_output(output, (), found)
    subject = Subject(name=name, format=format, pin=pin, manifest=found.manifest(pin))

    with Workers(jobs, executor, progress) as workers:
        job = _Exporter(subject, target, found, workers, quick)
        documents: Mapping[str, Callable[[], bytes]] = {
            "sha256sum": job.checksums,
            "csv": lambda: protocols.clips_csv(subject),
            "croissant": lambda: croissant(
                subject, recipe_of(pin), licence or "", url or "", creator or ""
            ),
            "arena": job.arena,
            "asvspoof": lambda: protocols.asvspoof(subject),
            "lhotse": lambda: lhotse.as_lines(job.lhotse()["cuts"], target.suffix == ".gz"),
        }
        if format == "bagit":
            job.write_bag()
        elif is_folder:
            job.write_lhotse_folder()
        else:
            data = documents[format]()
            require_replaceable(target, found, format, force, [data])
            write_output(target, data, found, format)
    if pin.transform:
        subject.warnings.append(f"The pin's transform ({pin.transform}) is not in the export.")
    return ExportResult(
        name=name,
        format=format,
        path=os.fspath(output),
        digest=pin.digest,
        version=pin.version,
        clips=pin.counts.clips,
        verified=job.verified,
        notes=tuple(subject.notes),
        warnings=tuple(subject.warnings),
    )


class _Exporter:
    def __init__(
        self, subject: Subject, target: Path, project: Project, workers: Workers, quick: bool
    ) -> None:
        self.subject, self.target, self.project = subject, target, project
        self.name, self.pin, self.manifest = subject.name, subject.pin, subject.manifest
        self.workers, self.quick, self.verified = workers, quick, False
        self.unpack = command("fetch", self.name, "--to", "DIR")

    def checksums(self) -> bytes:
        """Name files as the copy here spells them; or else as `fetch --to` lays them out."""
        rows, hashes = rows_to_lay_out(self.manifest, ""), self.manifest.values("sha256")
        items = {}
        if location := find_location(self.project, self.name, self.pin):
            with suppress(ManilockError):  # The manifest is enough to go on with.
                items = row_items(self.pin, self.manifest, location)
        if all(row in items and not items[row].pack.name for row in rows.values()):
            rows = {str(items[row].key): row for row in rows.values()}
            where = f"in {items[next(iter(rows.values()))].pack.file}"
        elif any(self.manifest.values("container")):
            where = f"in DIR, after `{self.unpack}` has unpacked the files there"
        else:
            where = "in the data's folder"
        check = shlex.join(["sha256sum", "-c", "--strict", str(self.target)])
        self.subject.notes.append(f"To check it, run `{check}` {where}")
        return write_checksums({path: hashes[row] for path, row in rows.items()})

    def arena(self) -> bytes:
        protocols.require_two_classes(self.subject)
        return protocols.arena(self.subject, self._loose_files())

    def lhotse(self) -> dict[str, lhotse.Entries]:
        lhotse.require_lengths(self.subject)
        return lhotse.manifests(self.subject, self._loose_files())

    def write_lhotse_folder(self) -> None:
        manifests = self.lhotse()
        with whole_folder(self.target) as folder:
            for kind, entries in manifests.items():
                write_whole(folder / f"{kind}.jsonl.gz", lhotse.as_lines(entries, compressed=True))

    def write_bag(self) -> None:
        rows = rows_to_lay_out(self.manifest, "")
        tags = bags.tag_files(self.subject, rows)
        location = require_location(self.project, self.name, self.pin)
        # Each file is hashed as it is copied, so a quick check is enough to find drift early.
        self._verify(location, quick=True)
        items = row_items(self.pin, self.manifest, location)
        with whole_folder(self.target) as bag:
            lay_out(rows, self.manifest, items, str(bag / BAG_PAYLOAD), self.workers)
            for file, data in tags.items():
                write_whole(bag / file, data)

    def _loose_files(self) -> list[str]:
        """Return the absolute path of each clip, once the data is verified."""
        location = require_location(self.project, self.name, self.pin)
        items = clip_items(self.pin, self.manifest, location)
        if packs := sorted({item.pack.name for item in items.values() if item.pack.name}):
            raise UsageError(
                f"The {self.subject.format} format needs a file for each clip, but those of "
                f"{self.name} lie in {some(packs)}. Run `{self.unpack}`, and export again."
            )
        self._verify(location, self.quick)
        self.subject.notes.append("It holds paths of this machine: export it again elsewhere.")
        if self.quick:
            self.subject.notes.append("Files that look unchanged were not read again (--quick).")
        return [items[id].file for id in self.subject.column("id")]

    def _verify(self, location: Location, quick: bool) -> None:
        check = verify_at(self.project, self.name, self.pin, location, quick, self.workers).check
        if not check.ok:
            raise UnverifiedError(
                f"{self.name} is not as pinned, so nothing was exported: {some_problems(check)}. "
                f"See `{check.explain}`."
            )
        self.verified = True


def _is_lhotse_folder(output: PathLike) -> bool:
    """Lhotse tells a file's format by its name."""
    name = Path(output).name.removesuffix(".gz")
    if name.endswith((".json", ".yaml", ".yml")):
        raise UsageError("For lhotse, name a .jsonl or .jsonl.gz file of cuts, or a folder.")
    return not name.endswith(".jsonl")
