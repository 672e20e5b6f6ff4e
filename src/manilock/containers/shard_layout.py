"""What the names of shards, and the files that `datasets` writes beside them, say about them."""

import json
import os
import re
from typing import Any

from manilock.containers.base import FileRef
from manilock.containers.folder import read_at_most

SHARD_ENDINGS = (".parquet", ".arrow", ".feather")
_NUMBERED = re.compile(r"(?:^|/)([^/]+?)-\d+-of-\d+[^/]*$")
# The words by which `datasets` finds splits, where they stand apart from other letters.
_SPLIT_WORD = re.compile(
    r"(?i)(?<![a-z])(train(?:ing)?|val(?:id(?:ation)?)?|dev|test(?:ing)?|eval(?:uation)?)(?![a-z])"
)
_CACHE_FILE = re.compile(r"(?:^|/)cache-[0-9a-f]{16}(?:_\d+_of_\d+)?\.arrow$")
_MAX_STATE_BYTES = 16 << 20


def is_shard_name(path: str) -> bool:
    """Tell whether a file is named like a Parquet or Arrow shard."""
    return path.lower().endswith(SHARD_ENDINGS) and not is_map_cache(path)


def is_map_cache(path: str) -> bool:
    """Tell whether a file is one that `Dataset.map` leaves beside the shards that it has read."""
    return path.endswith(".arrow") and bool(_CACHE_FILE.search(path))


def numbered_split(path: str) -> str | None:
    """Return the start of a name such as test-00000-of-00002.parquet."""
    return match[1] if (match := _NUMBERED.search(path)) else None


def shard_split(shard: FileRef) -> str | None:
    """Return the split that a shard's name or folder stands for."""
    folder = os.path.dirname(shard.file)
    if state := _saved_state(shard):
        splits = _read_json(os.path.join(os.path.dirname(folder), "dataset_dict.json"))
        if (name := os.path.basename(folder)) in splits.get("splits", ()):
            return name
    *folders, name = shard.path.split("/")
    stem = numbered_split(name)
    if stem and _SPLIT_WORD.search(stem) and "-" not in stem:
        return stem
    if folders and re.fullmatch(r"\d+\.parquet", name) and _SPLIT_WORD.search(folders[-1]):
        return folders[-1].removeprefix("partial-")  # The Hub's own conversion to Parquet.
    for part in (name, *reversed(folders)):
        if words := _SPLIT_WORD.findall(part):
            return str(words[-1]).lower()
    return (str(state["_split"]) if state.get("_split") else None) if state else stem


def missing_siblings(shard: FileRef) -> list[str]:
    """Return the shards that `save_to_disk` wrote beside this one, and that are not there now."""
    folder, names = os.path.dirname(shard.file), _data_files(_saved_state(shard))
    return [name for name in names if not os.path.exists(os.path.join(folder, name))]


def _saved_state(shard: FileRef) -> dict[str, Any]:
    """Return the state.json that lists a shard, or nothing."""
    if not shard.path.endswith(".arrow"):
        return {}
    state = _read_json(os.path.join(os.path.dirname(shard.file), "state.json"))
    return state if os.path.basename(shard.file) in _data_files(state) else {}


def _data_files(state: dict[str, Any]) -> list[str]:
    try:
        return [str(entry["filename"]) for entry in state["_data_files"]]
    except (LookupError, TypeError):
        return []


def _read_json(file: str) -> dict[str, Any]:
    try:
        value = json.loads(read_at_most(file, _MAX_STATE_BYTES))
    except (OSError, ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
