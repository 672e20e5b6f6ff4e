"""Choose the few pairs on which to search for conversions."""

from collections.abc import Sequence
from functools import cache
from itertools import islice, zip_longest
from typing import Any, TypeVar

import pyarrow as pa

from manilock.audio.verdict import ClipFormat
from manilock.commands.diff.clips import ClipColumns
from manilock.commands.diff.pair import RowPair

_MAX_PAIRS, _MAX_GROUPS, _MAX_SAMPLES = 24, 12, 2**24
_GROUPING_A, _GROUPING_B = ("rate", "channels", "label", "attack", "split"), ("rate", "channels")

T = TypeVar("T")


def choose_sample(a: ClipColumns, b: ClipColumns, pairs: Sequence[RowPair]) -> list[RowPair]:
    """Take pairs of all lengths from each group that may have been treated in its own way."""
    rows_a, rows_b = ([pair[side] for pair in pairs] for side in (0, 1))
    keys = zip(*_values(a, _GROUPING_A, rows_a), *_values(b, _GROUPING_B, rows_b), strict=True)
    columns = *_values(a, ["frames"], rows_a), *_values(b, ["frames", "encoding"], rows_b)
    groups: dict[tuple[object, ...], list[tuple[int, RowPair]]] = {}
    for pair, key, frames, new_frames, encoding in zip(pairs, keys, *columns, strict=True):
        if frames and new_frames and _can_be_replayed(encoding):
            groups.setdefault((*key, encoding), []).append((frames, pair))
    largest = sorted(groups.values(), key=len, reverse=True)[:_MAX_GROUPS]
    picks = [spread([pair for _, pair in sorted(group)], _MAX_PAIRS) for group in largest]
    in_turn = (pair for turn in zip_longest(*picks) for pair in turn if pair)
    sample, total = list[RowPair](), 0
    for i, j in islice(in_turn, _MAX_PAIRS):
        size = a["frames"][i] * a["channels"][i] + b["frames"][j] * b["channels"][j]
        if len(sample) < 2 or total + size <= _MAX_SAMPLES:
            sample.append((i, j))
            total += size
    return sample


def spread(items: Sequence[T], count: int) -> list[T]:
    """Return up to `count` items: the first, the last, and then always those halfway between."""
    last, parts = len(items) - 1, 1
    chosen = dict.fromkeys((0, last) if items else ())
    while len(chosen) < min(count, len(items)):
        parts *= 2
        chosen |= dict.fromkeys(last * part // parts for part in range(1, parts, 2))
    return [items[index] for index in islice(chosen, count)]


def _values(clips: ClipColumns, names: Sequence[str], rows: list[int]) -> list[list[Any]]:
    indices = pa.array(rows, pa.int64())
    return [clips[name].array.take(indices).to_pylist() for name in names]


@cache
def _can_be_replayed(encoding: str) -> bool:
    """Whether no codec made these samples, except G.711, which treats each one alone."""
    format = ClipFormat(0, 0, 0, encoding)
    return not format.lossy or format.codec in ("ULAW", "ALAW")
