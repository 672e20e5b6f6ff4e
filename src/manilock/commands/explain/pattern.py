"""The verdict on two sets of scores, from the scores alone."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from manilock.commands.explain import relations
from manilock.commands.explain.description import Description, Feature, Numbers, describe
from manilock.commands.explain.features import clip_features, usual_cause
from manilock.commands.explain.noise import (
    MAX_LOG_ODDS_NOISE,
    as_log_odds,
    beyond_rounding,
    estimate_noise,
    noise_limit,
)
from manilock.commands.score.eer import Floats, Ints, Mask
from manilock.model.score_pattern import Group, ScorePattern, Verdict

MIN_SHARED = 10
#: The share of moved clips that counts as nearly all.
_NEARLY_ALL = 0.9
#: The share of a group that must have moved, if no move is too large to be noise.
_MIN_SHARE_OF_SMALL_MOVES = 0.8
#: The share of log-odds that may stray beyond their noise.
_MAX_STRAY_SHARE = 0.02
_SATURATED_LOG_ODDS = 3
#: Squares of scores must not overflow.
_MAX_SCORE = 1e100


class Finding(NamedTuple):
    """A pattern, with a mark for each clip that moved and each that its conditions pick out."""

    pattern: ScorePattern
    moved: Mask
    members: Mask


class _Outcome(NamedTuple):
    verdict: Verdict
    moved: Mask
    description: Description | None = None
    relation: str = ""
    #: How far apart the scores are, if that was measured after a rescaling.
    distances: Floats | None = None


def find_pattern(a: Floats, b: Floats, clips: pa.Table, lines: Sequence[Ints] = ()) -> Finding:
    """Compare two scores for each of `clips`. NaN is no score.

    `lines` gives each clip's row in A's file and in B's.
    """
    has_a, has_b = ~np.isnan(a), ~np.isnan(b)
    rows = np.flatnonzero(has_a & has_b)
    facts: dict[str, Any] = {
        "shared": len(rows),
        "only_a": int((has_a & ~has_b).sum()),
        "only_b": int((has_b & ~has_a).sum()),
    }
    moved, members = np.zeros((2, len(a)), bool)
    if len(rows) < MIN_SHARED and not (len(rows) == len(a) and np.array_equal(a, b)):
        return Finding(ScorePattern(verdict="undecided", **facts), moved, members)

    shared = _SharedClips(clips, rows, [line[rows] for line in lines])
    x, y = (np.clip(scores[rows], -_MAX_SCORE, _MAX_SCORE) for scores in (a, b))
    outcome = _compare(x, y, shared)
    verdict, moved[rows] = outcome.verdict, outcome.moved
    if verdict in ("same", "subset"):
        distances = np.abs(x - y) if outcome.distances is None else outcome.distances
        facts["tolerance"] = round_up(distances[~outcome.moved].max(initial=0))
    if verdict == "everywhere":
        facts["correlation"] = relations.rank_correlation(x, y)
    if description := outcome.description:
        members[rows] = description.members
        facts["where"] = description.where
        facts["group"] = Group(
            clips=int(members.sum()),
            affected=int((members & moved).sum()),
            alternatives=description.alternatives,
            lead=usual_cause(description.where),
        )
    if facts["only_a"] or facts["only_b"]:
        verdict = "coverage" if verdict == "same" else verdict
        either = np.flatnonzero(has_a | has_b)
        is_missing = (has_a != has_b)[either]
        missing = describe(is_missing, _SharedClips(clips, either, []).features)
        if missing and is_missing[missing.members].mean() > _NEARLY_ALL:
            facts["missing_where"] = missing.where
    pattern = ScorePattern(
        verdict=verdict, moved_clips=int(moved.sum()), relation=outcome.relation, **facts
    )
    return Finding(pattern, moved, members)


def round_up(number: float) -> float:
    """Return the least number of two significant digits that is not below `number`."""
    if not number:
        return 0.0
    unit = 10.0 ** (math.floor(math.log10(number)) - 1)
    return float(f"{math.ceil(number / unit) * unit:.2g}")


class _SharedClips:
    """Some clips of a table. Their features are only built if something has to be described."""

    def __init__(self, clips: pa.Table, rows: Ints, lines: Sequence[Ints]) -> None:
        self._clips, self._rows, self._lines = clips, rows, lines

    @cached_property
    def features(self) -> list[Feature]:
        is_whole = len(self._rows) == len(self._clips)
        features = clip_features(self._clips if is_whole else self._clips.take(self._rows))
        # A file is often sorted by a field, which is then the better description.
        lines = [
            Numbers("line", line.astype(float) + 1, extra_bits=100) for line in self._lines[-1:]
        ]
        return features + list(lines)

    @property
    def orders(self) -> list[Ints]:
        return [*(np.argsort(line) for line in self._lines), np.arange(len(self._rows))]


def _compare(a: Floats, b: Floats, shared: _SharedClips) -> _Outcome:
    limit = min(noise_limit(a), noise_limit(b))
    direct = _find_moved(a, b, limit, shared)
    odds = None
    if direct.verdict != "everywhere" and not _is_exact(direct) and (odds := as_log_odds(a, b)):
        direct = _with_hidden_moves(direct, *odds, shared)
    if direct.verdict == "same":
        return direct
    if relation := relations.fitting_formula(a, b):
        return _Outcome("rescaled", direct.moved, relation=relation)
    # Where the classes do not overlap, shifting one of them is a monotone function too.
    is_widespread = direct.moved.sum() >= MIN_SHARED and not _is_exact(direct)
    # Saturated probabilities lie near a rising curve whatever moved them.
    may_be_monotone = is_widespread and (not odds or relations.monotone_relation(*odds))
    if may_be_monotone and (relation := relations.monotone_relation(a, b)):
        return _Outcome("rescaled", direct.moved, relation=relation)
    if relation := relations.misalignment(a, b, direct.moved, shared.orders, limit):
        return _Outcome("misaligned", direct.moved, relation=relation)
    for rescaling in relations.formulas(a, b) if direct.verdict == "everywhere" else ():
        distances = np.abs(rescaling.a - rescaling.b)
        if all(np.median(distances[_unsaturated(x)]) <= rescaling.limit for x in (a, b)):
            after = _find_moved(rescaling.a, rescaling.b, rescaling.limit, shared)
            if after.verdict == "subset":
                return after._replace(relation=rescaling.text, distances=distances)
    return direct


def _is_exact(outcome: _Outcome) -> bool:
    """Tell whether a description picks out the moved clips, with hardly an exception."""
    description = outcome.description
    return bool(description and (description.members != outcome.moved).mean() < 0.001)


def _with_hidden_moves(direct: _Outcome, a: Floats, b: Floats, shared: _SharedClips) -> _Outcome:
    """Add the moves that only the log-odds `a` and `b` show, unless they are a stray few."""
    b = np.where(np.abs(a - b) > MAX_LOG_ODDS_NOISE, b, a)
    found = _find_moved(a, b, MAX_LOG_ODDS_NOISE / 4, shared)
    is_common = found.moved.sum() > max(1, _MAX_STRAY_SHARE * len(a)) and not direct.description
    # Real moves of random clips would also show among the probabilities that are not saturated.
    is_noise = direct.verdict == "same" and (np.abs(a) < _SATURATED_LOG_ODDS).sum() >= MIN_SHARED
    if found.verdict == "everywhere" or found.description or (is_common and not is_noise):
        return found._replace(moved=found.moved | direct.moved)
    return direct


def _find_moved(a: Floats, b: Floats, limit: float, shared: _SharedClips) -> _Outcome:
    """Return `same`, `subset` or `everywhere`, by the distance between each pair of scores."""
    distances = beyond_rounding(a, b, limit)
    if not distances.any():
        return _Outcome("same", distances > 0)
    if not (noise := estimate_noise(distances, limit)):
        return _Outcome("everywhere", distances > limit)
    moved, clearly_moved = distances > noise.tolerance, distances > noise.wide_tolerance
    description = describe(moved, shared.features)
    # Small moves alone may be the tail of the noise, unless a whole group of clips shares them.
    if 2 * clearly_moved.sum() < moved.sum() and not (
        description and moved[description.members].mean() >= _MIN_SHARE_OF_SMALL_MOVES
    ):
        moved = clearly_moved
        description = describe(moved, shared.features)
    if not moved.any():
        return _Outcome("same", moved)
    if description:
        # The clips outside the group show how large the noise really gets.
        others = distances[~description.members & ~moved]
        moved = moved | (description.members & (distances > 1.25 * others.max(initial=0)))
        if moved[description.members].mean() > _NEARLY_ALL:
            return _Outcome("subset", moved, description)
    if (moved | (distances > max(noise.tolerance, limit)))[_unsaturated(a)].mean() > _NEARLY_ALL:
        return _Outcome("everywhere", moved)
    return _Outcome("subset", moved, description)


def _unsaturated(scores: Floats) -> Mask:
    """Leave out probabilities near 0 and 1, on which even different detectors agree."""
    from_middle = np.abs(scores - 0.5)
    is_open = from_middle < 0.45
    is_saturated = from_middle.max() < 0.55 and is_open.sum() >= MIN_SHARED
    return is_open if is_saturated else np.ones(len(scores), bool)
