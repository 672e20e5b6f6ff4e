"""Divide the gap between two sides' EERs into parts, by turning A into B one step at a time."""

from typing import Any

import numpy as np

from manilock.commands.score.eer import Floats, Ints, Mask, Ranking, eer, eer_range
from manilock.commands.score.trials import CLASSES, NO_CLASS, Trials, encode
from manilock.model.scores import TOLERANCE, AudioShare, ClaimVerdict, EerRule, GapParts, Moved
from manilock.results.diff import Diff
from manilock.results.plot_data import Curve, GapPlots

_SAME_SAMPLES = ("identical", "repacked")
_MAX_SHARES, _MAX_MOVED = 40, 10
# A range is uninformative if it covers nine tenths of the EERs from 0 to chance.
_CHANCE, _UNINFORMATIVE_WIDTH = 50, 45


class ClipPairs:
    """For each clip of B: its row in A (`partner`, or -1), and how its audio changed."""

    def __init__(self, ids_a: list[str], ids_b: list[str], diff: Diff, hashed: bool) -> None:
        rows_a = {id: row for row, id in enumerate(ids_a)}
        listed = {clip.b: clip for clip in diff.clips if clip.b}
        self.ids_a, self.ids_b = ids_a, ids_b
        self.partner: Ints = np.array(
            [rows_a.get((listed[id].a or "") if id in listed else id, -1) for id in ids_b], np.int64
        )
        # Without hashes on both sides, a clip that the diff does not list was never compared.
        default = "identical" if hashed else "unknown"
        self.audio = [(listed[id].audio or "unknown") if id in listed else default for id in ids_b]
        self.causes = [
            "+".join(listed[id].causes) or audio if audio == "altered" else audio
            for id, audio in zip(ids_b, self.audio, strict=True)
        ]
        self.paired: Mask = self.partner >= 0
        self.same = self.paired & np.array([audio in _SAME_SAMPLES for audio in self.audio], bool)
        self.unknown = self.paired & np.array([audio == "unknown" for audio in self.audio], bool)
        self.changed = self.paired & ~self.same & ~self.unknown

    def scores_in_b_order(self, scores_a: Floats) -> Floats:
        """Return A's scores in B's order, with NaN for the clips that are not in A."""
        return np.where(self.paired, scores_a[self.partner], np.nan)


def split_gap(a: Trials, b: Trials, pairs: ClipPairs, rule: EerRule) -> dict[str, Any]:
    """Return the fields of `ScoreGap` that divide the gap into parts.

    The order is: drop the clips that only A scored, take B's labels, take B's scores for changed
    audio, for audio that cannot be compared and for the rest, and add the clips that only B scored.
    """
    old = pairs.scores_in_b_order(a.scores)
    shared = b.scored & ~np.isnan(old)
    old_classes = a.classes[pairs.partner]

    def shared_eer(classes: Ints, use_b_score: Mask) -> float | None:
        scores = np.where(use_b_score, b.scores, old)
        return eer(scores[shared & (classes == 0)], scores[shared & (classes > 0)], rule)

    def eer_with(use_b_score: Mask) -> float:
        return shared_eer(b.classes, use_b_score) or 0.0

    eer_a, eer_b, no_clips = a.eer(rule), b.eer(rule), np.zeros(len(b), bool)
    assert eer_a is not None and eer_b is not None
    start, end = shared_eer(old_classes, no_clips), shared_eer(b.classes, shared)
    moved = shared & _has_moved(old, b.scores) & (b.classes != NO_CLASS)
    in_both = np.zeros(len(a), bool)
    in_both[pairs.partner[shared]] = True
    affected = {
        "membership": np.append(
            a.scored & ~in_both & (a.classes != NO_CLASS),
            b.scored & ~shared & (b.classes != NO_CLASS),
        ),
        "labels": shared & (np.sign(old_classes) != np.sign(b.classes)),
        "audio": moved & pairs.changed,
        "unknown": moved & pairs.unknown,
        "unexplained": moved & pairs.same,
    }
    fields: dict[str, Any] = {
        "gap": eer_b - eer_a,
        "parts": GapParts(membership=eer_b - eer_a),
        "part_clips": {part: int(mask.sum()) for part, mask in affected.items()},
        "shared": int(shared.sum()),
        "shared_eer_a": start,
        "shared_eer_b": end,
    }
    if start is None or end is None:
        return fields
    relabelled, changed, compared = map(eer_with, (no_clips, pairs.changed, ~pairs.same))

    def shares(names: list[str]) -> tuple[AudioShare, ...]:
        """Give each group the mean of its effect when changed first and when changed last."""
        groups = _largest_groups(names, shared & pairs.changed)
        sizes = np.array([members.sum() for _, members in groups])
        first = np.array([eer_with(members) - relabelled for _, members in groups])
        last = np.array([changed - eer_with(pairs.changed & ~members) for _, members in groups])
        points = (first + last) / 2
        # With three groups or more a little is left, which those with an effect share by size.
        weights = sizes * (points != 0) if points.any() else sizes
        points += (changed - relabelled - points.sum()) * weights / max(weights.sum(), 1)
        return tuple(
            AudioShare(name=name, clips=clips, points=share)
            for (name, _), clips, share in zip(groups, sizes.tolist(), points.tolist(), strict=True)
        )

    return fields | {
        "parts": GapParts(
            membership=(start - eer_a) + (eer_b - end),
            labels=relabelled - start,
            audio=changed - relabelled,
            unknown=compared - changed,
            unexplained=end - compared,
        ),
        "audio_by_attack": shares(b.attacks),
        "audio_by_cause": shares(pairs.causes),
    }


def _has_moved(old: Floats, new: Floats) -> Mask:
    """Mark scores that differ by more than rounding to six decimals. The parts count any change."""
    with np.errstate(over="ignore"):
        moved: Mask = (old != new) & (np.round(old, 6) != new) & (np.round(new, 6) != old)
    return moved


def _largest_groups(names: list[str], mask: Mask) -> list[tuple[str, Mask]]:
    """Return the largest groups in order of name, then the rest as one."""
    distinct, codes = encode(names)
    sizes = np.bincount(codes[mask], minlength=len(distinct))
    # Groups of equal size are all kept or all merged, so that their names do not decide.
    largest = np.flatnonzero(
        sizes > np.sort(np.append(sizes, [0] * _MAX_SHARES))[::-1][_MAX_SHARES]
    )
    groups = [(distinct[code], mask & (codes == code)) for code in largest]
    groups.append(("all others", mask & ~np.isin(codes, largest)))
    return [(name, members) for name, members in groups if members.any()]


def most_moved_clips(a: Trials, b: Trials, pairs: ClipPairs, sign: int) -> tuple[Moved, ...]:
    """Return the clips whose scores changed most. `sign` restores the files' own direction."""
    old = pairs.scores_in_b_order(a.scores)
    moved = b.scored & ~np.isnan(old) & _has_moved(old, b.scores)
    rows = np.flatnonzero(moved & (b.classes != NO_CLASS))
    # Halves, so that the difference of two huge scores does not overflow.
    rows = rows[np.argsort(-np.abs(b.scores[rows] / 2 - old[rows] / 2), kind="stable")]
    return tuple(
        Moved(
            a=pairs.ids_a[pairs.partner[row]],
            b=pairs.ids_b[row],
            score_a=sign * float(old[row]),
            score_b=sign * float(b.scores[row]),
            label=CLASSES[b.classes[row]],
            attack=b.attacks[row],
            audio=pairs.audio[row],
        )
        for row in rows[:_MAX_MOVED]
    )


def reachable_range(
    a: Trials, b: Trials, pairs: ClipPairs, rule: EerRule
) -> tuple[tuple[float, float], int]:
    """Return the range of B's EER, and the number of clips whose score is free to change.

    A clip with unchanged samples is assumed to keep its score.
    """
    fixed_scores = np.where(pairs.same, pairs.scores_in_b_order(a.scores), np.nan)
    free = int((np.isnan(fixed_scores) & (b.classes != NO_CLASS)).sum())
    return eer_range(fixed_scores[b.is_bonafide], fixed_scores[b.is_spoof], rule), free


def judge_claim(claimed: float, low: float, high: float) -> ClaimVerdict:
    """Judge a claimed EER against the range from `low` to `high`."""
    # Rounded, since 0.01 has no exact float.
    if round(max(low - claimed, claimed - high), 9) > TOLERANCE:
        return "impossible"
    return "uninformative" if is_uninformative(low, high) else "possible"


def is_uninformative(low: float, high: float) -> bool:
    """Return whether a range of EERs is so wide that it rules out almost nothing."""
    return min(high, _CHANCE) - low >= _UNINFORMATIVE_WIDTH


def plot_data(a: Trials, b: Trials, pairs: ClipPairs, sign: int) -> GapPlots:
    """Return each side's DET curve, and both scores of each clip that both sides scored."""
    sides = (a, b) if b.scored.any() else (a,)
    old = pairs.scores_in_b_order(a.scores)
    rows = np.flatnonzero(b.scored & ~np.isnan(old) & (b.classes != NO_CLASS)).tolist()
    return GapPlots(
        curves=tuple(Curve(*Ranking(*side.by_class()).error_rates()) for side in sides),
        ids=[pairs.ids_b[row] for row in rows],
        scores_a=sign * old[rows],
        scores_b=sign * b.scores[rows],
        labels=[CLASSES[code] for code in b.classes[rows].tolist()],
        attacks=[b.attacks[row] for row in rows],
        audio=[pairs.audio[row] for row in rows],
    )
