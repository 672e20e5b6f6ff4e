"""The source code that a run executes: its scripts, or the cells of a notebook."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from types import CodeType, FrameType

from manilock.commands.run.mentions import TOKEN, paths_in_command

SOURCE_ENDINGS = (".py", ".sh", ".bash", ".sbatch", ".slurm", ".ipynb", ".R", ".jl", ".pl")
_IMPORT = re.compile(r"(?m)^\s*(?:from\s+([\w.]+)\s+)?import\s+\(?([\w., ]*)")
_MAX_SCRIPTS = 200


def scripts_in(command: Sequence[str]) -> list[str]:
    """Return the source files that a command names, and the local ones that they import or run."""
    modules = [word for before, word in pairwise(command) if before == "-m"]
    named = [*_source_files(paths_in_command(command), [""]), *_module_files(modules, [""])]
    scripts = list(dict.fromkeys(named))
    for script in scripts:  # The list grows while it is being read.
        if len(scripts) < _MAX_SCRIPTS:
            scripts += [
                file for file in dict.fromkeys(_dependencies(script)) if file not in scripts
            ]
    return scripts


def hash_entered_code(caller: FrameType | None) -> str | None:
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


def _dependencies(script: str) -> Iterator[str]:
    """Yield the local source files that a script imports or names."""
    try:
        text = Path(script).read_text("utf-8", "replace")
    except OSError:
        return
    folders = [os.path.dirname(script), ""]
    if not script.endswith(".py"):
        yield from _source_files(TOKEN.findall(text), folders)
        return
    for package, names in _IMPORT.findall(text):
        imported = [name.split()[0] for name in names.split(",") if name.strip()]
        modules = [package, *(f"{package}.{name}" for name in imported)] if package else imported
        up = [".."] * (len(package) - len(package.lstrip(".")) - 1)
        yield from _module_files(modules, [os.path.join(folders[0], *up), ""])


def _module_files(names: Iterable[str], folders: Sequence[str]) -> Iterator[str]:
    for path in ("/".join(filter(None, name.split("."))) for name in names):
        files = [f"{path}{ending}" for ending in (".py", "/__init__.py", "/__main__.py")]
        yield from _source_files(files if path else (), folders)


def _source_files(paths: Iterable[str], folders: Sequence[str]) -> Iterator[str]:
    for path in paths:
        for file in (os.path.join(folder, path) for folder in folders):
            if file.endswith(SOURCE_ENDINGS) and os.path.isfile(file):
                yield os.path.abspath(file)
                break
