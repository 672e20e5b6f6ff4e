"""A list of hashes for `sha256sum -c`."""

import shlex
from contextlib import suppress

from manilock.commands.export.files import write_file
from manilock.commands.export.job import ExportJob
from manilock.commands.shared.locations import find_location
from manilock.errors import ManilockError
from manilock.scan.extract import rows_to_extract
from manilock.scan.locate import locate_rows
from manilock.tables.checksums import write_checksums


def write_sha256sum(job: ExportJob) -> None:
    write_file(job, _render)


def _render(job: ExportJob) -> bytes:
    """Name the files as the local copy spells them, or else as `fetch --to` would extract them."""
    rows, hashes = rows_to_extract(job.manifest, ""), job.manifest.values("sha256")
    files = {}
    if location := find_location(job.project, job.name, job.pin):
        with suppress(ManilockError):  # The manifest is enough to go on with.
            files = locate_rows(job.pin, job.manifest, location)
    if all(row in files and not files[row].container.name for row in rows.values()):
        rows = {str(files[row].key): row for row in rows.values()}
        where = f"in {files[next(iter(rows.values()))].container.file}"
    elif any(job.manifest.values("container")):
        where = f"in DIR, after `{job.extract_command}` has unpacked the files there"
    else:
        where = "in the data's folder"
    command = shlex.join(["sha256sum", "-c", "--strict", str(job.target)])
    job.notes.append(f"To check it, run `{command}` {where}")
    return write_checksums({path: hashes[row] for path, row in rows.items()})
