"""Reading the system, corpus and seed of each score file in a folder from its path."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from manilock.commands.run.outputs import TABLE_ENDINGS
from manilock.errors import InputError
from manilock.text import pluralize, truncated_list

#: The first is for anyone; Speech DF Arena has used the other two.
PROTOCOL_FOLDERS = ("protocols", "protocol_files", "metadata_files")
_SEED = re.compile(r"(?i)(?:^|[-_. ])seed[-_= ]?(\d{1,18})(?=$|[-_. ])")
_NUMBERED = re.compile(r"(?i)(?:run[-_]?)?(\d{1,18})")


class FoundFile(NamedTuple):
    """A score file, and what its path says of it."""

    path: str
    #: Its path within the folder.
    name: str
    system: str
    corpus: str
    seed: int | None


class ScoreFolder(NamedTuple):
    root: Path
    files: list[FoundFile]
    notes: list[str]


def read_score_folder(folder: str) -> ScoreFolder:
    """List the files of SYSTEM/CORPUS.txt. A folder with no subfolders holds one system."""
    root = Path(os.path.expanduser(folder))
    if any(path.is_dir() for path in root.glob("scores/*")):
        root /= "scores"
    own_name, paths = root.resolve().name, list(_walk(root))
    has_systems = any(len(path.parts) > 1 for path in paths)
    tables = [
        path
        for path in paths
        if path.suffix.lower() in TABLE_ENDINGS
        and path.stem.lower() not in ("readme", "license", "licence")
        and (len(path.parts) > 1 or not has_systems)
    ]
    if not tables:
        raise InputError(
            f"{folder} holds no score files. Lay them out as SYSTEM/CORPUS.txt, such as "
            "AASIST/dfadd.txt."
        )
    others = sorted(path.as_posix() for path in set(paths).difference(tables))
    note = f"Not read as SYSTEM/CORPUS.txt: {pluralize(len(others), 'file')}, "
    return ScoreFolder(
        root,
        [_describe(root, path, own_name) for path in sorted(tables)],
        [f"{note}{truncated_list(others)}."] if others else [],
    )


def seed_in(path: str) -> int | None:
    """Return the seed that a path spells, as `exp/seed1/scores.txt` does."""
    seeds = {int(number) for part in path.split("/") for number in _SEED.findall(part)}
    return seeds.pop() if len(seeds) == 1 else None


def _walk(root: Path) -> Iterator[Path]:
    """Yield the relative paths of the files, without hidden ones, logs and protocols."""
    for parent, folders, files in os.walk(root, onerror=_refuse, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [
            name
            for name in folders
            if name not in ("logs", "__MACOSX", *PROTOCOL_FOLDERS)
            and not name.startswith(".")
            and not Path(real).is_relative_to(os.path.realpath(Path(parent, name)))
        ]
        yield from (Path(parent, n).relative_to(root) for n in files if not n.startswith("."))


def _refuse(error: OSError) -> None:
    raise InputError(f"Cannot list {error.filename}: {error.strerror}. Check its permissions.")


def _describe(root: Path, path: Path, own_name: str) -> FoundFile:
    parts, seed = [*path.parent.parts, path.stem], seed_in(path.as_posix())
    if seed is not None:
        parts = list(filter(None, (_SEED.sub("", part).strip("-_. ") for part in parts)))
    elif len(parts) > 2:
        # A number alone is a seed only where a system and a corpus are named besides.
        numbered = [part for part in parts[1:] if _NUMBERED.fullmatch(part)]
        if len(numbered) == 1:
            seed = int(_NUMBERED.findall(numbered[0])[0])
            parts = [parts[0], *(part for part in parts[1:] if part not in numbered)]
    *system, corpus = parts or [own_name]
    return FoundFile(str(root / path), path.as_posix(), "/".join(system) or own_name, corpus, seed)
