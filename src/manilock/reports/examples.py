"""Choosing a few clips that stand for all that differ."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from manilock.reports.clip_lines import change_kind
from manilock.results.diff import ClipDiff

# One of each of the other kinds says it all.
_SEVERAL = {"replaced": 2, "misplaced": 2, "altered": 2, "unknown": 2}


def pick_examples(clips: Sequence[ClipDiff], kinds: Iterable[str], most: int) -> list[ClipDiff]:
    """Take each of `kinds` in turn, and within it each set of causes, the commonest first."""
    found: dict[str, dict[object, list[ClipDiff]]] = {kind: {} for kind in kinds}
    for clip in clips:
        if (kind := change_kind(clip)) in found:
            found[kind].setdefault((clip.causes, clip.fields), []).append(clip)
    queues = []
    for kind, ways in found.items():
        alike = sorted(ways.values(), key=len, reverse=True)
        firsts = [group[0] for group in alike]
        middles = [group[len(group) // 2] for group in alike if len(group) > 1]
        queues.append([*firsts, *middles][: max(len(firsts), _SEVERAL.get(kind, 1))])
    chosen = interleave(queues)[:most]
    return sorted(chosen, key=lambda clip: list(found).index(change_kind(clip)))


def interleave(groups: Iterable[list[ClipDiff]]) -> list[ClipDiff]:
    return [clip for turn in zip_longest(*groups) for clip in turn if clip]
