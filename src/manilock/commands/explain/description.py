"""The simplest conditions on the clips' fields that pick out a set of clips.

A description is judged by its length in bits: that of its conditions, plus that of the list of
clips which it gets wrong. So a condition is only added where it saves more than it costs, and a
random set of clips gets none.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from manilock.commands.score.eer import Floats, Ints, Mask
from manilock.model.score_pattern import Where

_MAX_CONDITIONS = 3
_VALUE_BITS, _USUAL_BOUND_BITS, _BOUND_BITS = 6, 7, 13
#: Conditions must cover this share of the clips, and save this share of the bits.
_MIN_COVERAGE, _MIN_SAVING = 0.98, 0.3


class Categories(NamedTuple):
    """A field with few values. Each clip has the index of its own."""

    field: str
    values: Sequence[str | int | None]
    codes: Ints


class Numbers(NamedTuple):
    """A field that is a quantity. NaN is no value."""

    field: str
    values: Floats
    #: Bounds that loaders commonly have, the most usual first.
    usual_bounds: Sequence[float] = ()
    #: Added to the cost, for a field that should only be named if no other fits.
    extra_bits: float = 0


Feature = Categories | Numbers


class Description(NamedTuple):
    """Conditions, and the clips that meet them all."""

    where: tuple[Where, ...]
    members: Mask
    #: Single conditions that pick out the same clips.
    alternatives: tuple[Where, ...]


class _Option(NamedTuple):
    #: The bits of the condition, and those of the clips that it gets wrong.
    cost: float
    errors: float
    where: Where
    members: Mask


def describe(chosen: Mask, features: Sequence[Feature]) -> Description | None:
    """Return the shortest description of the `chosen` clips, or None if no simple one fits.

    Of conditions that do equally well, that on the earlier feature is taken.
    """
    count = int(chosen.sum())
    if count in (0, len(chosen)):
        return None
    initial = errors = float(_bits(count, len(chosen)))
    where: list[Where] = []
    members, options = np.ones(len(chosen), bool), list[_Option]()
    while len(where) < _MAX_CONDITIONS and errors > _VALUE_BITS:
        found = [o for feature in features for o in _options(feature, chosen, members)]
        best = min(found, key=lambda option: round(option.cost + option.errors, 6), default=None)
        # A later condition must do much, or it would only list which clips happened to move less.
        margin = _VALUE_BITS + errors / 4 if where else 0
        if not best or best.cost + best.errors + margin >= errors:
            break
        where.append(best.where)
        members, errors, options = best.members, best.errors, options or found
    if errors > (1 - _MIN_SAVING) * initial:
        return None
    alternatives = {
        option.where.field: option.where
        for option in options
        if option.where.field not in (where[0].field, "line")
        and len(option.where.values) <= 3
        and np.array_equal(option.members, members)
    }
    return Description(tuple(where), members, tuple(alternatives.values()))


def _bits(chosen: Any, clips: Any) -> Any:
    """Return the bits that it takes to say which `chosen` of some clips are meant."""
    parts = (chosen, clips - chosen)
    return sum(part * np.log2(np.maximum(clips, 1) / np.maximum(part, 1)) for part in parts)


def _error_bits(chosen: Mask, chosen_inside: Ints, inside: Ints) -> Floats:
    """Return the bits that are left with each of several groups. One that misses clips has inf."""
    total = int(chosen.sum())
    bits = _bits(chosen_inside, inside) + _bits(total - chosen_inside, len(chosen) - inside)
    return np.where(chosen_inside >= _MIN_COVERAGE * total, bits, np.inf)


def _options(feature: Feature, chosen: Mask, within: Mask) -> Iterator[_Option]:
    """Yield the best conditions on one field, to narrow down the clips `within`."""
    if isinstance(feature, Categories):
        yield _best_values(feature, chosen, within)
        return
    rows = np.flatnonzero(within & ~np.isnan(feature.values))
    if len(rows) > 1 and np.ptp(feature.values[rows]):
        rows = rows[np.argsort(feature.values[rows])]
        yield from _best_bound(feature, chosen, within, rows, 1)
        yield from _best_bound(feature, chosen, within, rows[::-1], -1)


def _best_values(feature: Categories, chosen: Mask, within: Mask) -> _Option:
    size = len(feature.values)
    clips = np.bincount(feature.codes[within], minlength=size)
    hits = np.bincount(feature.codes[within & chosen], minlength=size)
    is_taken = np.zeros(size, bool)
    order = np.argsort(-hits / np.maximum(clips, 1), kind="stable")
    errors = _error_bits(chosen, np.cumsum(hits[order]), np.cumsum(clips[order]))
    costs = np.arange(1, size + 1) * max(_VALUE_BITS, math.log2(size))
    last = int((costs + errors).argmin())
    is_taken[order[: last + 1]] = True
    codes = np.flatnonzero(is_taken).tolist()
    where = Where(field=feature.field, values=tuple(feature.values[code] for code in codes))
    return _Option(costs[last], errors[last], where, within & is_taken[feature.codes])


def _best_bound(
    feature: Numbers, chosen: Mask, within: Mask, rows: Ints, sign: int
) -> Iterator[_Option]:
    """Yield the best upper bound, or with a `sign` of -1 and reversed `rows` the best lower one."""
    values, hits = sign * feature.values[rows], np.cumsum(chosen[rows])
    cuts = np.flatnonzero(np.diff(values)) + 1
    cuts = cuts[hits[cuts - 1] >= _MIN_COVERAGE * chosen.sum()]
    if not len(cuts):
        return
    cut = cuts[_error_bits(chosen, hits[cuts - 1], cuts).argmin()]
    bounds = {sign * bound: _USUAL_BOUND_BITS for bound in feature.usual_bounds}
    bounds.setdefault(_roundest(values[cut - 1], values[cut]), _BOUND_BITS)
    sizes = np.searchsorted(values, list(bounds))
    errors = _error_bits(chosen, np.append(0, hits)[sizes], sizes)
    best = int((errors + list(bounds.values())).argmin())
    bound, cost = list(bounds.items())[best]
    limit = sign * (int(bound) if bound == int(bound) else bound)
    where = Where(field=feature.field, **{"below" if sign > 0 else "above": limit})  # type: ignore[arg-type]
    members = within & (sign * feature.values < bound)
    yield _Option(cost + feature.extra_bits, errors[best], where, members)


def _roundest(low: float, high: float) -> float:
    """Return the number with the fewest digits that is above `low` and at most `high`."""
    middle = low / 2 + high / 2
    rounded = (float(f"{value:.{digits}g}") for digits in range(1, 17) for value in (middle, high))
    return next((value for value in rounded if low < value <= high), float(high))
