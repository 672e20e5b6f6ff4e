"""Choose a few clips that represent all those that differ."""

from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest

from manilock.reports.clip_lines import change_kind
from manilock.results.diff import ClipDiff

# A report shows two clips of these kinds. For any other kind, one is enough.
_MIN_EXAMPLES = {"replaced": 2, "misplaced": 2, "altered": 2, "unknown": 2}
_TERMINAL_KINDS = (
    *("replaced", "misplaced", "altered", "unknown"),
    *("fields", "removed", "added", "renamed", "repacked"),
)
_MAX_PER_KIND_IN_TERMINAL = 3


def pick_examples(clips: Sequence[ClipDiff], kinds: Iterable[str], limit: int) -> list[ClipDiff]:
    """Pick a report's examples: of each kind, one for each set of causes, the commonest first."""

    def choose(kind: str, groups: list[list[ClipDiff]]) -> list[ClipDiff]:
        groups.sort(key=len, reverse=True)
        firsts = [group[0] for group in groups]
        middles = [group[len(group) // 2] for group in groups if len(group) > 1]
        return [*firsts, *middles][: max(len(firsts), _MIN_EXAMPLES.get(kind, 1))]

    return _pick(clips, kinds, limit, lambda clip: (clip.causes, clip.fields), choose)


def pick_terminal_examples(clips: Sequence[ClipDiff], limit: int) -> list[ClipDiff]:
    """Pick all clips if they fit, and otherwise the first few of each kind, with varied causes."""
    per_kind = limit if len(clips) <= limit else _MAX_PER_KIND_IN_TERMINAL

    def choose(kind: str, groups: list[list[ClipDiff]]) -> list[ClipDiff]:
        return _interleave(group[:per_kind] for group in groups)[:per_kind]

    return _pick(clips, _TERMINAL_KINDS, limit, lambda clip: clip.causes, choose)


def _pick(
    clips: Sequence[ClipDiff],
    kinds: Iterable[str],
    limit: int,
    group_key: Callable[[ClipDiff], object],
    choose: Callable[[str, list[list[ClipDiff]]], list[ClipDiff]],
) -> list[ClipDiff]:
    """Take one clip of each kind in turn, up to `limit`, and return them in the order of `kinds`.

    The clips of a kind are grouped by `group_key`, and `choose` picks candidates from the groups.
    """
    by_kind: dict[str, dict[object, list[ClipDiff]]] = {kind: {} for kind in kinds}
    for clip in clips:
        if (kind := change_kind(clip)) in by_kind:
            by_kind[kind].setdefault(group_key(clip), []).append(clip)
    chosen = _interleave(choose(kind, [*groups.values()]) for kind, groups in by_kind.items())
    return sorted(chosen[:limit], key=lambda clip: list(by_kind).index(change_kind(clip)))


def _interleave(groups: Iterable[list[ClipDiff]]) -> list[ClipDiff]:
    return [clip for turn in zip_longest(*groups) for clip in turn if clip]
