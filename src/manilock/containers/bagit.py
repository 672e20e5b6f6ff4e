"""A BagIt folder as a source. Its files are what counts; its manifest is held against them."""

import os
from pathlib import Path

from manilock.containers.folder import list_folder
from manilock.model.manifest import Manifest
from manilock.tables.checksums import (
    BAG_DECLARATION,
    BAG_MANIFEST,
    BAG_PAYLOAD,
    payload_of,
    read_checksums,
)
from manilock.text import pluralize, truncated_list


def is_bag(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, BAG_DECLARATION))


def has_payload(bag: str) -> bool:
    """A bag may be sent without its files."""
    return any(files for _, _, files in os.walk(os.path.join(bag, BAG_PAYLOAD), followlinks=True))


def bag_problems(bag: str, name: str, payload: Manifest) -> list[str]:
    """Say where the payload, as it was read, is not what the bag's own manifest lists."""
    file = Path(bag, BAG_MANIFEST)
    if not file.is_file():
        return []
    present = {item.path for item in list_folder(os.path.join(bag, BAG_PAYLOAD)).files}
    listed = payload_of(read_checksums(file.read_bytes(), str(file)), present)
    columns = map(payload.values, ("path", "sha256", "outside"))
    read = {path: sha256 for path, sha256, outside in zip(*columns, strict=True) if not outside}
    faulty = [
        p for p, sha256 in listed.items() if p not in present or read.get(p, sha256) != sha256
    ]
    if not faulty:
        return []
    return [
        f"The bag {name} departs from its own manifest in {pluralize(len(faulty), 'file')} "
        f"({truncated_list(faulty)}). Its files were compared, not its manifest."
    ]
