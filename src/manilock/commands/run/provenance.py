"""What code a run uses: its git checkout, its scripts, and its Python with the audio libraries."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from itertools import pairwise
from pathlib import Path
from types import CodeType, FrameType

from manilock.commands.run.mentions import CONFIGURATION, TOKEN, paths_in_command
from manilock.model.paths import OWN_FILES
from manilock.model.records import Git
from manilock.sources.git import try_git

_LIBRARIES = (
    *("audioread", "av", "datasets", "jax", "librosa", "numpy", "onnxruntime", "resampy", "scipy"),
    *("soundfile", "soxr", "tensorflow", "torch", "torchaudio", "torchcodec", "transformers"),
)
_SOURCE_FILES = (".py", ".sh", ".bash", ".sbatch", ".slurm", ".ipynb", ".R", ".jl", ".pl")
_CODE_FILES = (*_SOURCE_FILES, ".c", ".cc", ".cpp", ".cu", ".h", ".pyx", ".rs")
_OWN_GLOBS = (
    ".gitattributes",
    "manilock.lock",
    "manifests/*.parquet",
    "runs/run-*.json",
    "runs/claim-*.json",
)
_PYTHON = re.compile(r"(?i)python[0-9.]*(\.exe)?")
# The working folder leaves the path first: a json.py of the user's must not be run.
_PROBE = (
    "import sys; sys.path[:] = filter(None, sys.path); import json; "
    "print(json.dumps([sys.version.split()[0], sys.path]))"
)
_PATIENCE = 60
_IMPORT = re.compile(r"(?m)^\s*(?:from\s+([\w.]+)\s+)?import\s+\(?([\w., ]*)")
_MAX_SCRIPTS = 200


def checkout(outputs: Callable[[], Sequence[str]]) -> Git | None:
    """Describe the working folder's checkout, less the `outputs` of this run and of earlier ones.

    Nothing is written, not even git's index.
    """
    if not (found := try_git(".", "rev-parse", "--show-toplevel", "HEAD")):
        return None
    top, commit = os.fsdecode(found).splitlines()
    paths = (Path(os.path.realpath(output)) for output in outputs())
    written = [p.relative_to(top).as_posix() for p in paths if Path(top) in p.parents]
    others = [f":(exclude,glob)**/{glob}" for glob in _OWN_GLOBS]
    others += [f":(exclude,literal){path}" for path in written]

    tree = try_git(top, "ls-tree", "-rz", "HEAD")
    patch = try_git(top, "diff-index", "--patch", "--full-index", "HEAD", "--", ".", *others)
    sources = [f"*{ending}" for ending in _SOURCE_FILES]
    untracked = try_git(top, "ls-files", "-zo", "--exclude-standard", "--", *sources, *others)
    if tree is None or patch is None or untracked is None:
        return None
    committed, below = hashlib.sha256(), tuple(f"{path}/" for path in written)
    for entry in tree.split(b"\0"):
        path = os.fsdecode(entry.partition(b"\t")[2])
        if not _is_own(path) and not f"{path}/".startswith(below):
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
        code=_code_hash(top, others, untracked),
    )


def _is_own(path: str) -> bool:
    return bool(OWN_FILES.search(path)) or os.path.basename(path) == ".gitattributes"


def _code_hash(top: str, excluded: Sequence[str], untracked: bytes) -> str | None:
    """Hash the source and configuration as they are now, whether committed or not."""
    # A notebook is saved with its output while it runs. Its cells are recorded apart.
    globs = [*(f"*{ending}" for ending in _CODE_FILES), ":(exclude)*.ipynb"]
    # Other configuration is a run's own, such as the copy that a toolkit leaves beside its output.
    globs += [f":(glob)**/conf*/**/*{ending}" for ending in CONFIGURATION]
    globs += excluded
    staged = try_git(top, "ls-files", "-zs", "--", *globs)
    modified = try_git(top, "ls-files", "-zm", "--", *globs)
    if staged is None or modified is None:
        return None
    entries = (entry.split(b"\t", 1) for entry in staged.split(b"\0") if entry)
    blobs = {path: about.split()[1] for about, path in entries}
    changed = sorted(set((modified + untracked).split(b"\0")) - {b""})
    present = [
        path
        for path in changed
        if os.path.isfile(os.path.join(top, os.fsdecode(path))) and not path.endswith(b".ipynb")
    ]
    found = try_git(top, "hash-object", "--", *map(os.fsdecode, present)) if present else b""
    if found is None:
        return None
    blobs = {path: blob for path, blob in blobs.items() if path not in changed}
    blobs |= zip(present, found.split(), strict=True)
    return hashlib.sha256(b"\0".join(b" ".join(pair) for pair in sorted(blobs.items()))).hexdigest()


def scripts_in(command: Sequence[str]) -> list[str]:
    """Return the source files that a command names, and the local ones that those lead to."""
    modules = [word for before, word in pairwise(command) if before == "-m"]
    named = [*_sources(paths_in_command(command), [""]), *_modules(modules, [""])]
    found = list(dict.fromkeys(named))
    for script in found:  # It grows on the way.
        if len(found) < _MAX_SCRIPTS:
            found += [file for file in dict.fromkeys(_used_by(script)) if file not in found]
    return found


def entered_code(caller: FrameType | None) -> str | None:
    """Hash the code of a notebook or a prompt. Return None for a script, which has its file."""
    ipython = sys.modules.get("IPython")
    if shell := ipython and ipython.get_ipython():
        cells = [cell for _, _, cell in shell.history_manager.get_range()]
        # Running a cell again changes the order, and nothing else that can be seen here.
        return hashlib.sha256(json.dumps(list(dict.fromkeys(cells[::-1]))).encode()).hexdigest()
    if not caller or os.path.isfile(caller.f_code.co_filename):
        return None
    return hashlib.sha256(ascii(_instructions(caller.f_code)).encode()).hexdigest()


def _instructions(code: CodeType) -> object:
    constants = [_instructions(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return code.co_code, code.co_names, constants


def _used_by(script: str) -> Iterator[str]:
    try:
        text = Path(script).read_text("utf-8", "replace")
    except OSError:
        return
    folders = [os.path.dirname(script), ""]
    if not script.endswith(".py"):
        yield from _sources(TOKEN.findall(text), folders)
        return
    for package, names in _IMPORT.findall(text):
        imported = [name.split()[0] for name in names.split(",") if name.strip()]
        modules = [package, *(f"{package}.{name}" for name in imported)] if package else imported
        up = [".."] * (len(package) - len(package.lstrip(".")) - 1)
        yield from _modules(modules, [os.path.join(folders[0], *up), ""])


def _modules(names: Iterable[str], folders: Sequence[str]) -> Iterator[str]:
    for path in ("/".join(filter(None, name.split("."))) for name in names):
        files = [f"{path}{ending}" for ending in (".py", "/__init__.py", "/__main__.py")]
        yield from _sources(files if path else (), folders)


def _sources(paths: Iterable[str], folders: Sequence[str]) -> Iterator[str]:
    for path in paths:
        for file in (os.path.join(folder, path) for folder in folders):
            if file.endswith(_SOURCE_FILES) and os.path.isfile(file):
                yield os.path.abspath(file)
                break


def software_of(program: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Ask the Python that `program` is, or is run by. Behind any other program it is not known."""
    python = program if _PYTHON.fullmatch(os.path.basename(program)) else _interpreter(program)
    found = python and shutil.which(python, path=environment.get("PATH"))
    answer = _output([found, "-c", _PROBE], environment) if found else None
    try:
        version, path = json.loads((answer or b"").splitlines()[-1])
    except (ValueError, TypeError, IndexError):
        return {}
    return software(version, path)


def software(python: str, path: list[str]) -> dict[str, str]:
    """Return the versions of the libraries on `path`, none of which is imported."""
    found = {
        name: next(iter(metadata.distributions(name=name, path=path)), None) for name in _LIBRARIES
    }
    return {"python": python} | {name: str(one.version) for name, one in found.items() if one}


def _interpreter(program: str) -> str | None:
    try:
        with open(program, "rb") as stream:
            first = os.fsdecode(stream.readline(512))
    except OSError:
        return None
    words = first[2:].split() if first.startswith("#!") else []
    return next((word for word in words if _PYTHON.fullmatch(os.path.basename(word))), None)


def _output(command: list[str], environment: Mapping[str, str] | None = None) -> bytes | None:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            env=environment,
            timeout=_PATIENCE,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
