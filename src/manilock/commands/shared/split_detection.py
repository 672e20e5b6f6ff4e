"""Detecting which split each clip counts as in an audit.

A corpus may mark its splits in a column of any name, or only by its paths. These are read here and
not when pinning, so that they cover every pin and change no digest.
"""

import re
from collections.abc import Callable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from manilock.model.columns import map_values
from manilock.model.lock import Pin
from manilock.model.manifest import Manifest
from manilock.model.paths import shared_folders
from manilock.model.recipe import alphanumeric
from manilock.model.splits import SPLIT_WORDS, SplitUse, is_split_word, split_use, split_word

_HEADERS = re.compile("split|subset|partition|fold$|phase|usage|stage|^(set|part|use)$")
_FILE_PREFIX = rf"(?i)(?:^|/)(?P<word>{'|'.join(SPLIT_WORDS)})[^a-z/][^/]*$"
_TRUE, _FALSE = {"1", "true", "yes"}, {"0", "false", "no"}
_MAX_VALUES = 30


def detect_pin_splits(name: str, pin: Pin | None, manifest: Manifest) -> pa.ChunkedArray:
    """Return each clip's split. `pin` is None for a manifest file, whose name is ignored."""
    stated = manifest.clips["split"]
    values = stated.unique().to_pylist()
    word = split_word(name.rpartition("@")[2]) if pin else None
    # The word in `mine@train` is meant as a split. That in `deepfake-eval` need not be.
    declared = word if "@" in name else None
    if split_use(declared) == "train":
        # Whatever such a pin holds was there to be trained on.
        unchanged = {v for v in values if split_use(v) in ("train", "dev") and len(values) > 1}
        return map_values(stated, lambda value: value if value in unchanged else declared)
    # `asvspoof19@holdout` may be selected from train, and the Hub calls any lone split train.
    selected = word and pin and pin.selection
    if len(values) == 1 and (selected or (declared and split_use(values[0]) == "train")):
        return _constant(word, manifest)
    if not stated.null_count:
        return stated
    if declared:
        return stated.fill_null(declared)
    detected = pc.coalesce(
        stated, _best_candidate([*_from_columns(manifest), *_from_paths(manifest)], manifest)
    )
    word = split_word(name) if pin else None
    return _constant(word, manifest) if word and len(detected.unique()) == 1 else detected


def detect_protocol_splits(
    file_name: str, display_name: str, manifest: Manifest, alone: bool
) -> pa.ChunkedArray:
    """Return each row's split. A protocol file is one split, unless its rows say otherwise."""
    stated, word = manifest.clips["split"], split_word(file_name)
    # A row that leaked from train.txt into test.txt still has its old folder and columns.
    if not word or alone:
        marked = _best_candidate([*_from_columns(manifest), *_from_paths(manifest)], manifest)
        stated = pc.coalesce(stated, marked) if len(marked.unique()) > 1 else stated
    return (
        stated.fill_null(word or display_name)
        if word or stated.null_count == len(stated)
        else stated
    )


def _best_candidate(candidates: list[pa.ChunkedArray], manifest: Manifest) -> pa.ChunkedArray:
    """Return the first candidate that distinguishes the most uses: train, dev and test."""
    return max(
        candidates,
        key=lambda splits: (len(_uses(splits)), len(splits.unique()) > 1),
        default=_constant(None, manifest),
    )


def _from_columns(manifest: Manifest) -> Iterator[pa.ChunkedArray]:
    """Yield the splits that each column may stand for."""
    # A table with no header may have had its splits taken for one of the fixed fields.
    for header in (*manifest.other_columns, "condition", "attack", "speaker"):
        column = manifest.clips[header]
        if len(column[:1000].unique()) > _MAX_VALUES or len(column.unique()) > _MAX_VALUES:
            continue
        if not (values := column.unique().drop_null().to_pylist()):
            continue
        is_word = split_word if header in manifest.other_columns else is_split_word
        words = sum(bool(is_word(value)) for value in values)
        if words and _HEADERS.search(alphanumeric(header)):
            yield column
        elif 2 * words > len(values):
            yield map_values(column, lambda value: split_word(value or ""))
        elif (
            split_use(header) in ("train", "test") and {v.lower() for v in values} <= _TRUE | _FALSE
        ):
            marked = pc.is_in(pc.utf8_lower(column), pa.array(sorted(_TRUE)))
            yield pc.if_else(marked, split_word(header), "other")
        elif alphanumeric(header) == "fold" and len(values) > 1:
            yield map_values(column, lambda value: value and f"fold {value}")


def _from_paths(manifest: Manifest) -> Iterator[pa.ChunkedArray]:
    """Yield the splits that the names of folders, archives and files may stand for."""
    paths = manifest.clips["path"]
    folders = pc.replace_substring_regex(paths, "[^/]+$", "")
    top = shared_folders(folders.unique().to_pylist())

    def outermost(matches: Callable[[str], object]) -> pa.ChunkedArray:
        def word(folder: str | None) -> str | None:
            names = (folder or "").removeprefix(top).split("/")
            return split_word(next(filter(matches, names), ""))

        return map_values(folders, word)

    exact = outermost(is_split_word)
    within_names = (
        pc.coalesce(exact, outermost(split_word)),
        map_values(manifest.clips["container"], lambda name: split_word(name or "")),
        pc.utf8_lower(pc.struct_field(pc.extract_regex(paths, _FILE_PREFIX), "word")),
    )
    # One folder called train_station or val_kilmer makes no split.
    yield from (splits for splits in within_names if len(_uses(splits)) > 1)
    yield exact
    yield _constant(split_word(top), manifest)


def _uses(splits: pa.ChunkedArray) -> set[SplitUse]:
    return set(map(split_use, splits.unique().to_pylist())) - {"unknown"}


def _constant(split: str | None, manifest: Manifest) -> pa.ChunkedArray:
    return pa.chunked_array([pa.repeat(pa.scalar(split, pa.string()), len(manifest.clips))])
