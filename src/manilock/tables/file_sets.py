"""Protocols that are several files: a Kaldi data folder, and Lhotse's manifests.

`verify` imports this module, so the readers are imported only where they are needed.
"""

import os
import posixpath
import re
from collections.abc import Collection, Mapping

from manilock.errors import InputError

_WAV_SCP = "wav.scp"
# Kaldi derives the others, and rewrites them when it computes features.
_KALDI_FILE = re.compile(
    r"wav\.scp|segments|text|labels?|(?:utt|spk)2(?!(?:utt|dur|num_\w+|uniq)$)\w+"
)
_LHOTSE_FILE = re.compile(r".*(cuts|supervisions|recordings).*\.jsonl?(?:\.gz)?")


def parts_of(path: str, paths: Collection[str]) -> list[str]:
    """Return those of `paths` that are read together with a file, the file itself first."""
    folder, name = posixpath.split(path)
    if name == _WAV_SCP:
        names = (posixpath.split(other) for other in paths if other != path)
        others = [n for parent, n in names if parent == folder and _KALDI_FILE.fullmatch(n)]
    else:
        others = [name.replace("supervisions", "recordings")] * (_kind(name) == "supervisions")
    found = (posixpath.join(folder, other) for other in sorted(others))
    return [path, *(other for other in found if other in paths)]


def has_parts(path: str) -> bool:
    """Tell by its name whether a file may be read together with others."""
    name = posixpath.basename(path)
    return name == _WAV_SCP or _kind(name) == "supervisions"


def find_parts(path: str) -> list[str]:
    """Return the files of a toolkit's folder or manifest on this machine; none for another path."""
    is_folder = os.path.isdir(path)
    if not (is_folder or has_parts(path.replace(os.sep, "/").removesuffix(".gz"))):
        return []
    folder = path if is_folder else os.path.dirname(path)
    try:
        names = sorted(entry.name for entry in os.scandir(folder or ".") if not entry.is_dir())
    except OSError:
        return []
    firsts = [os.path.basename(path)]
    if is_folder or firsts[0].startswith(_WAV_SCP):
        _refuse_compressed_parts(folder, names)
    if not (is_folder or has_parts(firsts[0])):
        return []
    if is_folder:
        kinds = (
            [n for n in names if _kind(n) == k] for k in ("cuts", "supervisions", "recordings")
        )
        firsts = [_WAV_SCP] if _WAV_SCP in names else next(filter(None, kinds), [])
    return [os.path.join(folder, part) for first in firsts for part in parts_of(first, names)]


def _refuse_compressed_parts(folder: str, names: Collection[str]) -> None:
    """Refuse a Kaldi folder with a file that exists only in gzip, which would go unread."""
    parts = {name.removesuffix(".gz") for name in names}
    parts = set(filter(_KALDI_FILE.fullmatch, parts))
    if _WAV_SCP in parts and len(parts) > 1 and (compressed := sorted(parts - set(names))):
        raise InputError(
            f"{os.path.join(folder, compressed[0])}.gz is part of a Kaldi data folder, whose files "
            "are read together only as plain text. Decompress it with gunzip."
        )


def outside_name(file: str, parts: Collection[str]) -> str:
    """Return what a pin calls one of `parts`. Every Kaldi folder has files of the same names."""
    folder, name = os.path.split(file)
    is_kaldi = os.path.join(folder, _WAV_SCP) in parts
    return posixpath.join(os.path.basename(folder), name) if is_kaldi else name


def join_parts(files: Mapping[str, bytes]) -> bytes:
    """Return one protocol, given the bytes of each of its files by path."""
    folder, name = posixpath.split(first := next(iter(files)))
    if name != _WAV_SCP and len(files) == 1:
        return files[first]

    import msgspec

    from manilock.tables.json_table import parse_json
    from manilock.tables.kaldi import kaldi_clips
    from manilock.tables.table_file import decompress

    if name == _WAV_SCP:
        records = kaldi_clips({posixpath.basename(p): data for p, data in files.items()}, folder)
    else:
        values = (v for p, data in files.items() for v in parse_json(decompress(data, p), p)[0])
        records = [r for value in values for r in (value if isinstance(value, list) else [value])]
    return msgspec.json.encode(records)


def _kind(name: str) -> str | None:
    match = _LHOTSE_FILE.fullmatch(name)
    return match[1] if match and not name.startswith(".") else None
