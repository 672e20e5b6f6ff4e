"""Writing a pin's files into a folder as ordinary files, whatever they were packed in.

Each is staged beside its place, checked and renamed. A file that is there is never replaced.
"""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from manilock.containers.base import Container, Content, FileRef, ReadError
from manilock.containers.folder import list_folder
from manilock.errors import InputError, ProjectError, SourceError, UsageError
from manilock.model.manifest import Manifest
from manilock.model.paths import METADATA_FOLDERS, OWN_FILES, is_contained, is_ignored
from manilock.project.atomic import staged_file
from manilock.scan.read import gather, make_batches
from manilock.scan.workers import Workers
from manilock.text import truncated_list

_CHUNK = 1 << 20
# A file there could make git or another tool run a command. Windows has more names for each.
_TOOLS_FOLDER = re.compile(
    r"(?i)(?:^|[/\\])(?:git~1|{})[. ]*(?:[/\\:]|$)".format(
        "|".join(map(re.escape, sorted(METADATA_FOLDERS)))
    )
)


def rows_to_extract(manifest: Manifest, folder: str) -> dict[str, int]:
    """Return the row for each path that `folder` lacks. Refuse a folder that holds other files."""
    rows: dict[str, int] = {}
    hashes, outside = manifest.values("sha256"), manifest.values("outside")
    for row, path in enumerate(manifest.values("path")):
        if outside[row] or path in manifest.shards:
            continue
        if not is_contained(path) or "\0" in path or _TOOLS_FOLDER.search(path):
            raise ProjectError(
                f"The manifest names {path}, which would leave the target folder or act on it. "
                "Do not trust this lock; pin the corpus yourself."
            )
        if hashes[rows.setdefault(path, row)] != hashes[row]:
            raise InputError(f"Two different files are called {path}. Fetch without --to.")
    if os.path.isfile(folder):
        raise UsageError(f"{folder} is a file. Name a new or empty folder.")
    there = {item.path for item in list_folder(folder).files} if os.path.exists(folder) else set()
    if others := [p for p in there - rows.keys() if not is_ignored(p) and not OWN_FILES.search(p)]:
        raise UsageError(
            f"{folder} holds other files: {truncated_list(sorted(others))}. Name a new or "
            "empty folder."
        )
    return {path: row for path, row in rows.items() if path not in there}


def extract(
    rows: Mapping[str, int],
    manifest: Manifest,
    items: Mapping[int, FileRef],
    folder: str,
    workers: Workers,
) -> None:
    if absent := [path for path, row in rows.items() if row not in items]:
        raise SourceError(
            f"The source no longer has {truncated_list(absent)}. Get a copy that does."
        )
    hashes, paths = manifest.values("sha256"), list(rows)
    sources = [items[row] for row in rows.values()]
    groups = list(make_batches(sources, workers.jobs))
    batches = [
        (
            sources[group[0]].pack,
            [(sources[i].key, paths[i], hashes[rows[paths[i]]]) for i in group],
        )
        for group in groups
    ]
    outcomes = workers.run(partial(_write_batch, folder), batches, small=len(paths) < 200)
    if faults := [fault for fault in gather(outcomes, groups, workers, "Writing") if fault]:
        raise SourceError(
            f"Cannot lay out {truncated_list(faults, 2)}. Get a copy that has the pinned bytes."
        )


def _write_batch(folder: str, batch: tuple[Container, Sequence[tuple[Any, str, str]]]) -> list[str]:
    pack, files = batch
    faults, inside = [], os.path.join(os.path.realpath(folder), "")
    for opened, (_, path, sha256) in zip(pack.read([f[0] for f in files]), files, strict=True):
        file = os.path.join(folder, path)
        if isinstance(opened, ReadError):
            faults.append(f"{path} ({opened.detail})")
        elif not os.path.realpath(file).startswith(inside):
            faults.append(f"{path} (a link there leads out of the folder)")
        else:
            try:
                faults.append("" if _write(opened[0], file, sha256) else f"{path} (other bytes)")
            except OSError as error:
                raise ProjectError(
                    f"Cannot copy {path} to {folder}: {error.strerror or error}. Check the source, "
                    "the permissions and the free space, and try again."
                ) from None
    return faults


def _write(content: Content, file: str, sha256: str) -> bool:
    os.makedirs(os.path.dirname(file), exist_ok=True)
    hasher = hashlib.sha256()
    with staged_file(os.path.dirname(file)) as staged:
        with open(staged, "xb") as stream:
            chunks = (
                [content]
                if isinstance(content, bytes)
                else iter(partial(content.read, _CHUNK), b"")
            )
            for chunk in chunks:
                hasher.update(chunk)
                stream.write(chunk)
        # The name may be another spelling of one that is there.
        if hasher.hexdigest() == sha256 and not os.path.lexists(file):
            with suppress(FileNotFoundError):  # Another fetch has finished, and tidied up.
                os.replace(staged, file)
    return hasher.hexdigest() == sha256
