"""`export`: hand a pin to the tools that archives and toolkits use."""

import gzip
import os
import shlex
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from msgspec.structs import asdict

from manilock.commands.export import bagit as bags
from manilock.commands.export import lhotse, protocols
from manilock.commands.export.base import ExportJob
from manilock.commands.export.croissant import croissant
from manilock.commands.shared.arguments import PathLike
from manilock.commands.shared.locations import find_location, require_location
from manilock.commands.shared.outputs import (
    require_replaceable,
    resolve_output_file,
    resolve_output_folder,
    write_output,
)
from manilock.commands.verify.api import summarize_problems, verify_at
from manilock.errors import ManilockError, UnverifiedError, UsageError
from manilock.model.location import Location
from manilock.model.lock import Pin
from manilock.model.output_checksum import same_text
from manilock.model.runtime import Progress
from manilock.model.secrets import redact_secrets
from manilock.project.atomic import atomic_folder, write_atomic
from manilock.project.project import Project
from manilock.project.recipes import pin_recipe
from manilock.results.pins import ExportFormat, ExportResult
from manilock.scan.extract import extract, rows_to_extract
from manilock.scan.locate import locate_clips, locate_rows
from manilock.scan.workers import Workers
from manilock.tables.checksums import BAG_PAYLOAD, write_checksums
from manilock.text import manilock_command, truncated_list

if TYPE_CHECKING:
    from concurrent.futures import Executor

_WITHOUT_CLIPS = ("sha256sum", "bagit", "croissant")
_LHOTSE_FILES = {kind: f"{kind}.jsonl.gz" for kind in ("recordings", "supervisions", "cuts")}


def export(
    name: str | None,
    format: ExportFormat,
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
    `quick` is that of `verify`. `licence`, `url` and `creator` are for `croissant`. `force`
    replaces a file that is not an earlier export.
    """
    if format not in get_args(ExportFormat):
        raise UsageError(f"There is no format '{format}'. Use {', '.join(get_args(ExportFormat))}.")
    if format != "croissant" and (licence or url or creator):
        raise UsageError("--licence, --url and --creator are for croissant. Leave them out.")
    found = Project.find(project)
    name, pin = found.one_pin(name)
    if not pin.counts.clips and format not in _WITHOUT_CLIPS:
        raise UsageError(
            f"{name} has no clips. Export it as one of {truncated_list(_WITHOUT_CLIPS)}."
        )
    is_folder = format == "bagit" or (format == "lhotse" and _is_lhotse_folder(output))
    if is_folder:
        target = resolve_output_folder(
            output, found, _LHOTSE_FILES.values() if format == "lhotse" else ()
        )
    else:
        target = resolve_output_file(output, (), found, format)
    subject = ExportJob(name=name, format=format, pin=pin, manifest=found.manifest(pin))
    about = licence or "", redact_secrets(url or ""), creator or ""

    with Workers(jobs, executor, progress) as workers:
        job = _Exporter(subject, target, found, workers, quick, about)
        if format == "bagit":
            job.write_bag()
        elif is_folder:
            job.write_lhotse_folder(force)
        else:
            job.write({target: job.document()}, force)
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
        self,
        subject: ExportJob,
        target: Path,
        project: Project,
        workers: Workers,
        quick: bool,
        about: tuple[str, str, str],
    ) -> None:
        """`about` holds Croissant's licence, URL and creator."""
        self.about = about
        self.subject, self.target, self.project = subject, target, project
        self.name, self.pin, self.manifest = subject.name, subject.pin, subject.manifest
        self.workers, self.quick, self.verified = workers, quick, False
        self.unpack = manilock_command("fetch", self.name, "--to", "DIR")

    def document(self) -> bytes:
        subject = self.subject
        documents: Mapping[str, Callable[[], bytes]] = {
            "sha256sum": self.checksums,
            "csv": lambda: protocols.clips_csv(subject),
            "croissant": lambda: croissant(subject, pin_recipe(self.pin), *self.about),
            "arena": self.arena,
            "asvspoof": lambda: protocols.asvspoof(subject),
            "lhotse": lambda: lhotse.as_lines(self.lhotse()["cuts"], self.target.suffix == ".gz"),
        }
        return documents[subject.format]()

    def write(self, files: Mapping[Path, bytes], force: bool) -> None:
        kind = self.subject.format
        for file, data in files.items():
            is_earlier = partial(self._is_earlier, data)
            require_replaceable(file, self.project, kind, force, data, is_earlier)
        for file, data in files.items():
            write_output(file, data, self.project, kind)

    def _is_earlier(self, new: bytes, old: bytes) -> bool:
        """Recognise this export as it was on another machine, or for an earlier version."""
        if self.subject.format in ("arena", "lhotse"):
            root = require_location(self.project, self.name, self.pin).root
            return _same_but_for(os.fsencode(root), _unzipped(new), _unzipped(old))
        for number, edition in reversed(list(enumerate(self.pin.history))):
            pin = Pin(**asdict(edition), history=self.pin.history[:number])
            with suppress(ManilockError):
                manifest = self.project.manifest(pin)
                then = ExportJob(
                    name=self.name, format=self.subject.format, pin=pin, manifest=manifest
                )
                job = _Exporter(then, self.target, self.project, self.workers, True, self.about)
                if same_text(old, job.document()):
                    return True
        return False

    def checksums(self) -> bytes:
        """Name files as the copy here spells them; or else as `fetch --to` lays them out."""
        rows, hashes = rows_to_extract(self.manifest, ""), self.manifest.values("sha256")
        items = {}
        if location := find_location(self.project, self.name, self.pin):
            with suppress(ManilockError):  # The manifest is enough to go on with.
                items = locate_rows(self.pin, self.manifest, location)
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

    def write_lhotse_folder(self, force: bool) -> None:
        files = {
            _LHOTSE_FILES[kind]: lhotse.as_lines(entries, compressed=True)
            for kind, entries in self.lhotse().items()
        }
        if not self.target.exists():
            with atomic_folder(self.target) as folder:
                for name, data in files.items():
                    write_atomic(folder / name, data)
        # For a new folder this only notes the files as manilock's own.
        self.write(
            {
                resolve_output_file(self.target / name, (), self.project): data
                for name, data in files.items()
            },
            force,
        )

    def write_bag(self) -> None:
        rows = rows_to_extract(self.manifest, "")
        tags = bags.tag_files(self.subject, rows)
        location = require_location(self.project, self.name, self.pin)
        # Each file is hashed as it is copied, so a quick check is enough to find drift early.
        self._verify(location, quick=True)
        items = locate_rows(self.pin, self.manifest, location)
        with atomic_folder(self.target) as bag:
            extract(rows, self.manifest, items, str(bag / BAG_PAYLOAD), self.workers)
            for file, data in tags.items():
                write_atomic(bag / file, data)

    def _loose_files(self) -> list[str]:
        """Return the absolute path of each clip, once the data is verified."""
        location = require_location(self.project, self.name, self.pin)
        items = locate_clips(self.pin, self.manifest, location)
        if packs := sorted({item.pack.name for item in items.values() if item.pack.name}):
            raise UsageError(
                f"The {self.subject.format} format needs a file for each clip, but those of "
                f"{self.name} lie in {truncated_list(packs)}. Run `{self.unpack}`, and "
                "export again."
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
                f"{self.name} is not as pinned, so nothing was exported: "
                f"{summarize_problems(check)}. "
                f"See `{check.explain}`."
            )
        self.verified = True


def _same_but_for(root: bytes, new: bytes, old: bytes) -> bool:
    """Tell whether `old` is `new` with one other folder in the place of `root`."""
    parts, old = new.split(root), old.replace(b"\r\n", b"\n")
    length = (len(old) - sum(map(len, parts))) // max(1, len(parts) - 1)
    return old == old[len(parts[0]) : len(parts[0]) + length].join(parts)


def _unzipped(data: bytes) -> bytes:
    try:
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error):
        return data


def _is_lhotse_folder(output: PathLike) -> bool:
    """Lhotse tells a file's format by its name."""
    name = Path(output).name.removesuffix(".gz")
    if name.endswith((".json", ".yaml", ".yml")):
        raise UsageError("For lhotse, name a .jsonl or .jsonl.gz file of cuts, or a folder.")
    return not name.endswith(".jsonl")
