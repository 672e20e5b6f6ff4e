"""Writing a pin's files into a folder as ordinary files, whatever container they were in.

Each is written to a temporary file, checked and renamed. An existing file is never replaced.
"""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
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

_CHUNK_SIZE = 1 << 20
# A file there could make git or another tool run a command. Windows has more names for each.
_TOOLS_FOLDER = re.compile(
    r"(?i)(?:^|[/\\])(?:git~1|{})[. ]*(?:[/\\:]|$)".format(
        "|".join(map(re.escape, sorted(METADATA_FOLDERS)))
    )
)


def rows_to_extract(manifest: Manifest, folder: str) -> dict[str, int]:
    """Return the row of each path missing from `folder`. Refuse a folder with other files."""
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
    existing = (
        {file.path for file in list_folder(folder).files} if os.path.exists(folder) else set()
    )
    if others := [
        p for p in existing - rows.keys() if not is_ignored(p) and not OWN_FILES.search(p)
    ]:
        raise UsageError(
            f"{folder} holds other files: {truncated_list(sorted(others))}. "
            "Name a new or empty folder."
        )
    return {path: row for path, row in rows.items() if path not in existing}


def extract(
    rows: Mapping[str, int],
    manifest: Manifest,
    files: Mapping[int, FileRef],
    folder: str,
    workers: Workers,
) -> None:
    """Write the manifest's `rows`, given by path, into `folder`. `files` locates each row."""
    if absent := [path for path, row in rows.items() if row not in files]:
        raise SourceError(
            f"The source no longer has {truncated_list(absent)}. Get a copy that does."
        )
    hashes, paths = manifest.values("sha256"), list(rows)
    sources = [files[row] for row in rows.values()]
    groups = list(make_batches(sources, workers.jobs))
    batches = [
        (
            sources[group[0]].container,
            [(sources[i].key, paths[i], hashes[rows[paths[i]]]) for i in group],
        )
        for group in groups
    ]
    results = workers.run(partial(_write_batch, folder), batches, small=len(paths) < 200)
    if errors := [error for error in gather(results, groups, workers, "Writing") if error]:
        raise SourceError(
            f"Cannot extract {truncated_list(errors, 2)}. Get a copy that has the pinned bytes."
        )


def _write_batch(folder: str, batch: tuple[Container, Sequence[tuple[Any, str, str]]]) -> list[str]:
    """Write one container's files. Return an error for each, which is empty if it was written."""
    container, files = batch
    errors, inside = [], os.path.join(os.path.realpath(folder), "")
    real_path, make_folder = cache(os.path.realpath), cache(partial(os.makedirs, exist_ok=True))
    for opened, (_, path, sha256) in zip(container.read([f[0] for f in files]), files, strict=True):
        file = os.path.join(folder, path)
        if isinstance(opened, ReadError):
            errors.append(f"{path} ({opened.detail})")
        elif not os.path.join(real_path(os.path.dirname(file)), "").startswith(inside):
            errors.append(f"{path} (a link there leads out of the folder)")
        else:
            try:
                make_folder(os.path.dirname(file))
                errors.append("" if _write(opened[0], file, sha256) else f"{path} (other bytes)")
            except OSError as error:
                raise ProjectError(
                    f"Cannot copy {path} to {folder}: {error.strerror or error}. Check the source, "
                    "the permissions and the free space, and try again."
                ) from None
    return errors


def _write(content: Content, file: str, sha256: str) -> bool:
    """Write the file if its content has this hash, and return whether it has."""
    hasher = hashlib.sha256()
    with staged_file(os.path.dirname(file)) as staged:
        with open(staged, "xb") as stream:
            chunks = (
                [content]
                if isinstance(content, bytes)
                else iter(partial(content.read, _CHUNK_SIZE), b"")
            )
            for chunk in chunks:
                hasher.update(chunk)
                stream.write(chunk)
        # The name may be another spelling of one that is there.
        if hasher.hexdigest() == sha256 and not os.path.lexists(file):
            with suppress(FileNotFoundError):  # Another fetch has finished, and tidied up.
                os.replace(staged, file)
    return hasher.hexdigest() == sha256
