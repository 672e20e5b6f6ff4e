"""Reading a BagIt bag as a source. Its files are what counts; its manifest is only checked."""

import os
from pathlib import Path

from manilock.containers.folder import list_folder
from manilock.model.manifest import Manifest
from manilock.tables.checksums import (
    BAG_DECLARATION,
    BAG_MANIFEST,
    BAG_PAYLOAD,
    payload_hashes,
    read_checksums,
)
from manilock.text import pluralize, truncated_list


def is_bag(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, BAG_DECLARATION))


def has_payload(bag: str) -> bool:
    """Return whether the bag has any files in its payload folder. It may be sent without them."""
    return any(files for _, _, files in os.walk(os.path.join(bag, BAG_PAYLOAD), followlinks=True))


def bag_problems(bag: str, name: str, payload: Manifest) -> list[str]:
    """Return a warning if the payload that was read does not match the bag's own manifest."""
    file = Path(bag, BAG_MANIFEST)
    if not file.is_file():
        return []
    present = {entry.path for entry in list_folder(os.path.join(bag, BAG_PAYLOAD)).files}
    listed = payload_hashes(read_checksums(file.read_bytes(), str(file)), present)
    columns = map(payload.values, ("path", "sha256", "outside"))
    hashes = {path: sha256 for path, sha256, outside in zip(*columns, strict=True) if not outside}
    mismatched = [
        p for p, sha256 in listed.items() if p not in present or hashes.get(p, sha256) != sha256
    ]
    if not mismatched:
        return []
    return [
        f"The bag {name} departs from its own manifest in {pluralize(len(mismatched), 'file')} "
        f"({truncated_list(mismatched)}). Its files were compared, not its manifest."
    ]
