"""Match the columns that two sides have under different headers."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import pyarrow.compute as pc

from manilock.model.labels import normalise_label
from manilock.model.manifest import RESERVED, Manifest

Values = list[str | None]


class Matching(NamedTuple):
    """The result of `match_columns`."""

    #: Columns that are equal on both sides, each under the better known of its headers.
    equal: list[str]
    #: A column of A and one of B that differ, and may or may not mean the same thing.
    ambiguous: list[tuple[str, str]]
    #: The columns of A, and of B, that are left over.
    only: tuple[list[str], list[str]]


def match_columns(
    a: Manifest, b: Manifest, only_a: Sequence[str], only_b: Sequence[str], labels_compared: bool
) -> Matching:
    """Match columns by their values. `only_a` and `only_b` are the headers of one side only."""
    only_a = [name for name in only_a if not _repeats_label(a, name)]
    only_b = [name for name in only_b if not _repeats_label(b, name)]
    pairs = [pair for pair in product(only_a, only_b) if not RESERVED.issuperset(pair)]
    old, new = align_columns(a, b, [x for x, _ in pairs], [y for _, y in pairs])
    equal = [(x, y) for x, y in pairs if old[x] == new[y]]
    rest_a = [name for name in only_a if all(name != x for x, _ in equal)]
    rest_b = [name for name in only_b if all(name != y for _, y in equal)]
    labels_compared = labels_compared or any("label" in pair for pair in equal)

    def may_match(x: str, y: str) -> bool:
        if not labels_compared and RESERVED.intersection((x, y)) <= {"label"}:
            return True
        if x.removeprefix("protocol_") == y.removeprefix("protocol_"):
            return True
        values_a, values_b = set(old[x]) - {None}, set(new[y]) - {None}
        return bool(values_a & values_b) or 1 < len(values_a) == len(values_b) < len(old[x])

    return Matching(
        equal=[y if y in RESERVED else x for x, y in equal],
        ambiguous=[(x, y) for x, y in pairs if x in rest_a and y in rest_b and may_match(x, y)],
        only=(rest_a, rest_b),
    )


def _repeats_label(manifest: Manifest, column: str) -> bool:
    """Return whether a column is just the one that the labels were taken from."""
    if column in RESERVED:
        return False
    clips = manifest.clips.select([column, "label"])
    pairs = clips.group_by([column, "label"], use_threads=False).aggregate([]).to_pydict()
    return _normalise_labels(pairs[column]) == list(pairs["label"])


def align_columns(
    a: Manifest, b: Manifest, names_a: Sequence[str], names_b: Sequence[str]
) -> tuple[dict[str, Values], dict[str, Values]]:
    """Return columns of the clips that both sides have, in one order, with classes normalised."""
    if not (names_a and names_b):
        return {}, {}
    partners = pc.index_in(b.clips["id"], a.clips["id"])
    tables = (
        a.clips.select(sorted(set(names_a))).take(partners.drop_null()),
        b.clips.select(sorted(set(names_b))).filter(pc.is_valid(partners)),
    )
    old, new = (
        {name: _normalise_labels(values) for name, values in table.to_pydict().items()}
        for table in tables
    )
    return old, new


def _normalise_labels(values: Values) -> Values:
    normalised = {value: normalise_label(value) if value else None for value in set(values)}
    return [normalised[value] for value in values]
