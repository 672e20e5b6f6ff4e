"""Write an export's files, replacing only those that an earlier export wrote."""

import gzip
import os
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import asdict, replace

from manilock.commands.export.job import ExportJob
from manilock.commands.shared.outputs import require_replaceable, resolve_output_file, write_output
from manilock.errors import ManilockError
from manilock.model.lock import Pin
from manilock.model.output_checksum import same_text

#: Returns the content of an export that is one file.
Render = Callable[[ExportJob], bytes]


def write_file(job: ExportJob, render: Render) -> None:
    """Write an export that is one file. The destination is checked before `render` is called."""
    target = resolve_output_file(job.output, (), job.project, job.format)
    write_files(job, {target: render(job)}, render)


def write_files(job: ExportJob, files: Mapping[Path, bytes], render: Render | None = None) -> None:
    """Write the files, unless one of them may not be replaced."""
    for file, data in files.items():
        is_earlier = partial(_is_earlier_export, job, render, data)
        require_replaceable(file, job.project, job.format, job.force, data, is_earlier)
    for file, data in files.items():
        write_output(file, data, job.project, job.format)


def _is_earlier_export(job: ExportJob, render: Render | None, new: bytes, old: bytes) -> bool:
    """Recognise this export as it was on another machine, or for an earlier version of the pin."""
    if job.local_root is not None:
        root = os.fsencode(job.local_root)
        return _differ_only_in_root(root, _decompress(new), _decompress(old))
    if render is None:
        return False
    for number, version in reversed(list(enumerate(job.pin.history))):
        pin = Pin(**asdict(version), history=job.pin.history[:number])
        with suppress(ManilockError):
            manifest = job.project.manifest(pin)
            earlier = replace(job, pin=pin, manifest=manifest, notes=[], warnings=[])
            if same_text(old, render(earlier)):
                return True
    return False


def _differ_only_in_root(root: bytes, new: bytes, old: bytes) -> bool:
    """Return whether `old` is `new` with one other folder in the place of `root`."""
    parts, old = new.split(root), old.replace(b"\r\n", b"\n")
    length = (len(old) - sum(map(len, parts))) // max(1, len(parts) - 1)
    return old == old[len(parts[0]) : len(parts[0]) + length].join(parts)


def _decompress(data: bytes) -> bytes:
    try:
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error):
        return data
