"""Accounting for the gap between two sides' EERs, by turning A into B one step at a time."""

from typing import Any

import numpy as np

from manilock.commands.score.eer import Floats, Ints, Mask, Ranking, eer, eer_range
from manilock.commands.score.trials import CLASSES, NO_CLASS, Trials, encode
from manilock.model.scores import TOLERANCE, AudioShare, ClaimVerdict, EerRule, GapParts, Moved
from manilock.results.diff import Diff
from manilock.results.plot_data import Curve, GapPlots

_SAME_SAMPLES = ("identical", "repacked")
_MAX_SHARES, _MAX_MOVED = 40, 10
# Nine tenths of the EERs from a perfect detector's to a coin's.
_CHANCE, _NEARLY_ALL = 50, 45


class ClipPairs:
    """For each clip of B: its row in A or -1, and what became of its audio."""

    def __init__(self, ids_a: list[str], ids_b: list[str], diff: Diff, hashed: bool) -> None:
        rows_a = {id: row for row, id in enumerate(ids_a)}
        listed = {clip.b: clip for clip in diff.clips if clip.b}
        self.ids_a, self.ids_b = ids_a, ids_b
        self.partner: Ints = np.array(
            [rows_a.get((listed[id].a or "") if id in listed else id, -1) for id in ids_b], np.int64
        )
        # Without hashes on both sides, a clip that the diff does not list was never compared.
        usual = "identical" if hashed else "unknown"
        self.audio = [(listed[id].audio or "unknown") if id in listed else usual for id in ids_b]
        self.causes = [
            "+".join(listed[id].causes) or audio if audio == "altered" else audio
            for id, audio in zip(ids_b, self.audio, strict=True)
        ]
        self.paired: Mask = self.partner >= 0
        self.same = self.paired & np.array([audio in _SAME_SAMPLES for audio in self.audio], bool)
        self.unknown = self.paired & np.array([audio == "unknown" for audio in self.audio], bool)
        self.changed = self.paired & ~self.same & ~self.unknown

    def carried(self, scores_a: Floats) -> Floats:
        """Return A's scores in B's order, with NaN for the clips that A lacks."""
        return np.where(self.paired, scores_a[self.partner], np.nan)


def split_gap(a: Trials, b: Trials, links: ClipPairs, rule: EerRule) -> dict[str, Any]:
    """Return the fields of `ScoreGap` that say where the gap lies.

    The order is: drop the clips that only A scored, take B's labels, take B's scores for changed
    audio, for audio that cannot be compared and for the rest, and add the clips that only B scored.
    """
    old = links.carried(a.scores)
    shared = b.scored & ~np.isnan(old)
    old_classes = a.classes[links.partner]

    def rate(classes: Ints, taken: Mask) -> float | None:
        scores = np.where(taken, b.scores, old)
        return eer(scores[shared & (classes == 0)], scores[shared & (classes > 0)], rule)

    def step(taken: Mask) -> float:
        return rate(b.classes, taken) or 0.0

    eer_a, eer_b, nothing = a.eer(rule), b.eer(rule), np.zeros(len(b), bool)
    assert eer_a is not None and eer_b is not None
    start, end = rate(old_classes, nothing), rate(b.classes, shared)
    moved = shared & _has_moved(old, b.scores) & (b.classes != NO_CLASS)
    in_both = np.zeros(len(a), bool)
    in_both[links.partner[shared]] = True
    concerned = {
        "membership": np.append(
            a.scored & ~in_both & (a.classes != NO_CLASS),
            b.scored & ~shared & (b.classes != NO_CLASS),
        ),
        "labels": shared & (np.sign(old_classes) != np.sign(b.classes)),
        "audio": moved & links.changed,
        "unknown": moved & links.unknown,
        "unexplained": moved & links.same,
    }
    found: dict[str, Any] = {
        "gap": eer_b - eer_a,
        "parts": GapParts(membership=eer_b - eer_a),
        "part_clips": {part: int(mask.sum()) for part, mask in concerned.items()},
        "shared": int(shared.sum()),
        "shared_eer_a": start,
        "shared_eer_b": end,
    }
    if start is None or end is None:
        return found
    relabelled, changed, compared = map(step, (nothing, links.changed, ~links.same))

    def shares(names: list[str]) -> tuple[AudioShare, ...]:
        taken, last, listed = nothing, relabelled, []
        for name, members in _groups(names, shared & links.changed):
            taken = taken | members
            now = step(taken)
            listed.append(AudioShare(name=name, clips=int(members.sum()), points=now - last))
            last = now
        return tuple(listed)

    return found | {
        "parts": GapParts(
            membership=(start - eer_a) + (eer_b - end),
            labels=relabelled - start,
            audio=changed - relabelled,
            unknown=compared - changed,
            unexplained=end - compared,
        ),
        "audio_by_attack": shares(b.attacks),
        "audio_by_cause": shares(links.causes),
    }


def _has_moved(old: Floats, new: Floats) -> Mask:
    """A score that was only printed to six decimals is not worth naming. Parts still count it."""
    with np.errstate(over="ignore"):
        moved: Mask = (old != new) & (np.round(old, 6) != new) & (np.round(new, 6) != old)
    return moved


def _groups(names: list[str], among: Mask) -> list[tuple[str, Mask]]:
    """Return the largest groups in order of name, then the rest as one."""
    distinct, codes = encode(names)
    sizes = np.bincount(codes[among], minlength=len(distinct))
    largest = np.sort(np.argsort(-sizes, kind="stable")[:_MAX_SHARES])
    groups = [(distinct[code], among & (codes == code)) for code in largest]
    groups.append(("all others", among & ~np.isin(codes, largest)))
    return [(name, members) for name, members in groups if members.any()]


def moved_most(a: Trials, b: Trials, links: ClipPairs, sign: int) -> tuple[Moved, ...]:
    old = links.carried(a.scores)
    moved = b.scored & ~np.isnan(old) & _has_moved(old, b.scores)
    rows = np.flatnonzero(moved & (b.classes != NO_CLASS))
    # Halves, so that the difference of two huge scores does not overflow.
    rows = rows[np.argsort(-np.abs(b.scores[rows] / 2 - old[rows] / 2), kind="stable")]
    return tuple(
        Moved(
            a=links.ids_a[links.partner[row]],
            b=links.ids_b[row],
            score_a=sign * float(old[row]),
            score_b=sign * float(b.scores[row]),
            label=CLASSES[b.classes[row]],
            attack=b.attacks[row],
            audio=links.audio[row],
        )
        for row in rows[:_MAX_MOVED]
    )


def reachable_range(
    a: Trials, b: Trials, links: ClipPairs, rule: EerRule
) -> tuple[tuple[float, float], int]:
    """Return the range of B's EER if unchanged samples keep their scores, and the clips free."""
    kept = np.where(links.same, links.carried(a.scores), np.nan)
    free = int((np.isnan(kept) & (b.classes != NO_CLASS)).sum())
    return eer_range(kept[b.is_bonafide], kept[b.is_spoof], rule), free


def judge_claim(claimed: float, low: float, high: float) -> ClaimVerdict:
    # Rounded, since 0.01 has no exact float.
    if round(max(low - claimed, claimed - high), 9) > TOLERANCE:
        return "impossible"
    return "uninformative" if is_uninformative(low, high) else "possible"


def is_uninformative(low: float, high: float) -> bool:
    return min(high, _CHANCE) - low >= _NEARLY_ALL


def plot_data(a: Trials, b: Trials, links: ClipPairs, sign: int) -> GapPlots:
    sides = (a, b) if b.scored.any() else (a,)
    old = links.carried(a.scores)
    rows = np.flatnonzero(b.scored & ~np.isnan(old) & (b.classes != NO_CLASS)).tolist()
    return GapPlots(
        curves=tuple(Curve(*Ranking(*side.by_class()).error_rates()) for side in sides),
        ids=[links.ids_b[row] for row in rows],
        scores_a=sign * old[rows],
        scores_b=sign * b.scores[rows],
        labels=[CLASSES[code] for code in b.classes[rows].tolist()],
        attacks=[b.attacks[row] for row in rows],
        audio=[links.audio[row] for row in rows],
    )
