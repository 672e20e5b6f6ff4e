"""The tag files of a BagIt bag (RFC 8493)."""

import hashlib
import re
from collections.abc import Mapping
from datetime import date

from manilock.commands.export.base import ExportJob
from manilock.commands.export.protocols import clips_csv
from manilock.errors import InputError
from manilock.tables.checksums import BAG_DECLARATION, BAG_MANIFEST, BAG_PAYLOAD
from manilock.text import truncated_list

# bagit.py reads %0A as a line break, decodes two line breaks at most, and trims each line.
_MISREAD = re.compile(r"%0[AD]|(?:[\r\n][^\r\n]*){3}|\s\Z|[\v\f\x1c-\x1e\x85\u2028\u2029]", re.I)


def tag_files(subject: ExportJob, rows: Mapping[str, int]) -> dict[str, bytes]:
    """Return all that a bag holds beside its payload. `rows` gives each payload file's row."""
    if misread := [repr(path) for path in rows if _MISREAD.search(path)]:
        raise InputError(
            f"A bag's manifest cannot name {truncated_list(misread)} so that every tool finds "
            "it. Rename "
            "such files and pin again, or export as sha256sum."
        )
    pin, hashes, sizes = subject.pin, *map(subject.manifest.values, ("sha256", "size"))
    # Version 1.0 must encode "%", which bagit.py does not decode. In 0.97 it stands as it is.
    version = "0.97" if any("%" in path for path in rows) else "1.0"
    info = {
        "Bagging-Date": date.today().isoformat(),
        "Payload-Oxum": f"{sum(sizes[row] for row in rows.values())}.{len(rows)}",
        "External-Identifier": pin.digest,
        "Internal-Sender-Identifier": subject.name,
        "Manilock-Version": pin.version,
        "Manilock-Source": pin.source,
        "Manilock-Revision": pin.revision,
    }
    files = {
        BAG_DECLARATION: _tags({"BagIt-Version": version, "Tag-File-Character-Encoding": "UTF-8"}),
        "bag-info.txt": _tags(info),
        BAG_MANIFEST: _manifest({f"{BAG_PAYLOAD}/{p}": hashes[row] for p, row in rows.items()}),
    }
    if pin.counts.clips:
        files["clips.csv"] = clips_csv(subject)
    tags = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    return files | {f"tag{BAG_MANIFEST}": _manifest(tags)}


def _tags(values: Mapping[str, str]) -> bytes:
    lines = (f"{key}: {' '.join(value.split())}\n" for key, value in values.items() if value)
    return "".join(lines).encode()


def _manifest(hashes: Mapping[str, str]) -> bytes:
    lines = (f"{sha256}  {path}" for path, sha256 in sorted(hashes.items()))
    return "".join(line.replace("\r", "%0D").replace("\n", "%0A") + "\n" for line in lines).encode()
