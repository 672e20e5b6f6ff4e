"""A BagIt bag (RFC 8493)."""

import hashlib
import re
from collections.abc import Mapping
from datetime import date

from manilock.commands.export.job import ExportJob
from manilock.commands.export.protocols import clips_csv
from manilock.commands.shared.locations import require_location
from manilock.commands.shared.outputs import resolve_output_folder
from manilock.errors import InputError
from manilock.project.atomic import atomic_folder, write_atomic
from manilock.scan.extract import extract, rows_to_extract
from manilock.scan.locate import locate_rows
from manilock.tables.checksums import BAG_DECLARATION, BAG_MANIFEST, BAG_PAYLOAD
from manilock.text import truncated_list

# bagit.py reads %0A as a line break, decodes two line breaks at most, and trims each line.
_MISREAD = re.compile(r"%0[AD]|(?:[\r\n][^\r\n]*){3}|\s\Z|[\v\f\x1c-\x1e\x85\u2028\u2029]", re.I)


def write_bag(job: ExportJob) -> None:
    target = resolve_output_folder(job.output, job.project)
    rows = rows_to_extract(job.manifest, "")
    tag_files = _tag_files(job, rows)
    location = require_location(job.project, job.name, job.pin)
    # Each file is hashed as it is copied, so a quick check is enough to find drift early.
    job.verify(location, quick=True)
    files = locate_rows(job.pin, job.manifest, location)
    with atomic_folder(target) as bag:
        extract(rows, job.manifest, files, str(bag / BAG_PAYLOAD), job.workers)
        for name, data in tag_files.items():
            write_atomic(bag / name, data)


def _tag_files(job: ExportJob, rows: Mapping[str, int]) -> dict[str, bytes]:
    """Return all that a bag holds beside its payload. `rows` gives each payload file's row."""
    if misread := [repr(path) for path in rows if _MISREAD.search(path)]:
        raise InputError(
            f"A bag's manifest cannot name {truncated_list(misread)} so that every tool finds it. "
            "Rename such files and pin again, or export as sha256sum."
        )
    pin, hashes, sizes = job.pin, *map(job.manifest.values, ("sha256", "size"))
    # Version 1.0 must encode "%", which bagit.py does not decode. In 0.97 it stands as it is.
    version = "0.97" if any("%" in path for path in rows) else "1.0"
    info = {
        "Bagging-Date": date.today().isoformat(),
        "Payload-Oxum": f"{sum(sizes[row] for row in rows.values())}.{len(rows)}",
        "External-Identifier": pin.digest,
        "Internal-Sender-Identifier": job.name,
        "Manilock-Version": pin.version,
        "Manilock-Source": pin.source,
        "Manilock-Revision": pin.revision,
    }
    declaration = {"BagIt-Version": version, "Tag-File-Character-Encoding": "UTF-8"}
    payload = {f"{BAG_PAYLOAD}/{path}": hashes[row] for path, row in rows.items()}
    files = {
        BAG_DECLARATION: _format_tags(declaration),
        "bag-info.txt": _format_tags(info),
        BAG_MANIFEST: _format_manifest(payload),
    }
    if pin.counts.clips:
        files["clips.csv"] = clips_csv(job.manifest)
    tags = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    return files | {f"tag{BAG_MANIFEST}": _format_manifest(tags)}


def _format_tags(values: Mapping[str, str]) -> bytes:
    lines = (f"{key}: {' '.join(value.split())}\n" for key, value in values.items() if value)
    return "".join(lines).encode()


def _format_manifest(hashes: Mapping[str, str]) -> bytes:
    lines = (f"{sha256}  {path}" for path, sha256 in sorted(hashes.items()))
    return "".join(line.replace("\r", "%0D").replace("\n", "%0A") + "\n" for line in lines).encode()
