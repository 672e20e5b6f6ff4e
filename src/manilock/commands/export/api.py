"""`export`: write a pin in a format that another tool reads."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from manilock.commands.export.formats import EXPORT_FORMATS
from manilock.commands.export.job import ExportJob
from manilock.commands.shared.arguments import PathLike
from manilock.errors import UsageError, utf8_errors
from manilock.model.runtime import Progress
from manilock.model.secrets import redact_secrets
from manilock.project.project import Project
from manilock.results.pins import ExportResult
from manilock.scan.workers import Workers
from manilock.text import join_with_and, truncated_list

if TYPE_CHECKING:
    from concurrent.futures import Executor


@utf8_errors()
def export(
    name: str | None,
    format: str,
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
    """Write a pin in another tool's format. A failed export leaves no partial output.

    Args:
        name: The pin, or None if the project has only one.
        format: A key of `manilock.EXPORT_FORMATS`, such as "csv" or "bagit". The formats that need
            the data verify it first.
        output: The file or folder to write.
        licence: For "croissant", the data's licence.
        url: For "croissant", the data's home page.
        creator: For "croissant", who made the data.
        quick: Verify the data as `verify(quick=True)` does.
        force: Replace a file that is not an earlier export.
        project: The project's folder. By default it is the nearest one with a manilock.lock.
        jobs: The number of worker processes. By default it is the CPUs allotted to this process.
        executor: An executor to do the work on, instead of local worker processes.
        progress: Called with the current stage, the amount done and the total.

    Returns:
        What was written, and whether the data was verified.

    Raises:
        UsageError: The format is unknown, or `output` may not be written.
        InputError: The format cannot hold some of the clips.
        SourceError: The format needs the data, which is not on this machine.
        UnverifiedError: The format needs the data, which differs from the pin.
    """
    if not (chosen := EXPORT_FORMATS.get(format)):
        raise UsageError(f"There is no format '{format}'. Use {', '.join(EXPORT_FORMATS)}.")
    if (licence or url or creator) and not chosen.takes_metadata:
        names = join_with_and([key for key, row in EXPORT_FORMATS.items() if row.takes_metadata])
        raise UsageError(f"--licence, --url and --creator are for {names}. Leave them out.")
    current_project = Project.find(project)
    name, pin = current_project.one_pin(name)
    if chosen.needs_clips and not pin.counts.clips:
        names = truncated_list([key for key, row in EXPORT_FORMATS.items() if not row.needs_clips])
        raise UsageError(f"Pin '{name}' has no clips. Export it as one of {names}.")

    module, _, function = chosen.writer.partition(".")
    write = getattr(import_module(f"{__package__}.{module}"), function)
    with Workers(jobs, executor, progress) as workers:
        job = ExportJob(
            name=name,
            format=format,
            output=output,
            pin=pin,
            manifest=current_project.manifest(pin),
            project=current_project,
            workers=workers,
            quick=quick,
            force=force,
            licence=licence or "",
            url=redact_secrets(url or ""),
            creator=creator or "",
        )
        write(job)
    if pin.transform:
        job.warnings.append(f"The pin's transform ({pin.transform}) is not in the export.")
    return ExportResult(
        name=name,
        format=format,
        path=os.fspath(output),
        digest=pin.digest,
        version=pin.version,
        clips=pin.counts.clips,
        verified=job.verified,
        notes=tuple(job.notes),
        warnings=tuple(job.warnings),
    )
