"""The state of the git checkout that a run is started in."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from manilock.commands.run.mentions import CONFIGURATION_ENDINGS
from manilock.commands.run.scripts import SOURCE_ENDINGS
from manilock.model.paths import OWN_FILES
from manilock.model.records import Git
from manilock.sources.git import try_git

_CODE_ENDINGS = (*SOURCE_ENDINGS, ".c", ".cc", ".cpp", ".cu", ".h", ".pyx", ".rs")
_MANILOCK_GLOBS = (
    ".gitattributes",
    "manilock.lock",
    "manifests/*.parquet",
    "manifests/*.parquet/part-*.parquet",
    "manifests/*.delta",
    "runs/run-*.json",
    "runs/claim-*.json",
)


def read_git_state(outputs: Callable[[], Sequence[str]]) -> Git | None:
    """Describe the working folder's checkout, leaving out the `outputs` of all runs.

    Nothing is written, not even git's index. Return None if there is no checkout, or git fails.
    """
    if not (revision := try_git(".", "rev-parse", "--show-toplevel", "HEAD")):
        return None
    top, commit = os.fsdecode(revision).splitlines()
    paths = (Path(os.path.realpath(output)) for output in outputs())
    written = [p.relative_to(top).as_posix() for p in paths if Path(top) in p.parents]
    excluded = [f":(exclude,glob)**/{glob}" for glob in _MANILOCK_GLOBS]
    excluded += [f":(exclude,literal){path}" for path in written]

    tree = try_git(top, "ls-tree", "-rz", "HEAD")
    patch = try_git(top, "diff-index", "--patch", "--full-index", "HEAD", "--", ".", *excluded)
    sources = [f"*{ending}" for ending in SOURCE_ENDINGS]
    untracked = try_git(top, "ls-files", "-zo", "--exclude-standard", "--", *sources, *excluded)
    if tree is None or patch is None or untracked is None:
        return None
    committed, output_prefixes = hashlib.sha256(), tuple(f"{path}/" for path in written)
    for entry in tree.split(b"\0"):
        path = os.fsdecode(entry.partition(b"\t")[2])
        if not _is_manilock_file(path) and not f"{path}/".startswith(output_prefixes):
            committed.update(entry + b"\0")
    changes = hashlib.sha256(patch)
    for name in filter(None, untracked.split(b"\0")):
        with suppress(OSError):
            changes.update(
                name + hashlib.sha256(Path(top, os.fsdecode(name)).read_bytes()).digest()
            )
    dirty = bool(patch or untracked)
    return Git(
        commit=commit,
        dirty=dirty,
        tree=committed.hexdigest(),
        changes=changes.hexdigest() if dirty else None,
        code=_code_hash(top, excluded, untracked),
    )


def _is_manilock_file(path: str) -> bool:
    return bool(OWN_FILES.search(path)) or os.path.basename(path) == ".gitattributes"


def _code_hash(top: str, excluded: Sequence[str], untracked: bytes) -> str | None:
    """Hash the source and configuration as they are now, whether committed or not."""
    # A notebook is saved with its output while it runs. Its cells are recorded separately.
    globs = [*(f"*{ending}" for ending in _CODE_ENDINGS), ":(exclude)*.ipynb"]
    # Other configuration is a run's own, such as the copy that a toolkit leaves beside its output.
    globs += [f":(glob)**/conf*/**/*{ending}" for ending in CONFIGURATION_ENDINGS]
    globs += excluded
    staged = try_git(top, "ls-files", "-zs", "--", *globs)
    modified = try_git(top, "ls-files", "-zm", "--", *globs)
    if staged is None or modified is None:
        return None
    entries = (entry.split(b"\t", 1) for entry in staged.split(b"\0") if entry)
    blobs = {path: info.split()[1] for info, path in entries}
    changed = sorted(set((modified + untracked).split(b"\0")) - {b""})
    present = [
        path
        for path in changed
        if os.path.isfile(os.path.join(top, os.fsdecode(path))) and not path.endswith(b".ipynb")
    ]
    hashes = try_git(top, "hash-object", "--", *map(os.fsdecode, present)) if present else b""
    if hashes is None:
        return None
    blobs = {path: blob for path, blob in blobs.items() if path not in changed}
    blobs |= zip(present, hashes.split(), strict=True)
    return hashlib.sha256(b"\0".join(b" ".join(pair) for pair in sorted(blobs.items()))).hexdigest()
