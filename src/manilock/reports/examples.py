"""Choose a few clips that represent all those that differ."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice, zip_longest

from manilock.reports.clip_lines import KINDS, change_kind
from manilock.results.diff import ClipDiff

_CHANGED_AUDIO = ("replaced", "misplaced", "altered", "unknown")


def pick_examples(
    clips: Sequence[ClipDiff],
    limit: int,
    *,
    moved: Mapping[str, float] | None = None,
    per_kind: int | None = None,
    usable: Callable[[ClipDiff], bool] | None = None,
) -> list[ClipDiff]:
    """Pick up to `limit` clips, and return them with the most serious kind of change first.

    Args:
        clips: The clips that differ.
        limit: How many to pick.
        moved: How far each score moved, by the clip's id in B. Scores that stayed are left out.
        per_kind: The most to pick of one kind, unless all the clips fit.
        usable: A test that a clip must pass. It is asked only about clips that would be picked.
    """
    quota = per_kind if per_kind and len(clips) > limit else limit
    picked: list[ClipDiff] = []
    seen: set[int] = set()
    counts: Counter[str] = Counter()
    for clip in _by_interest(clips, moved or {}, limit * 2 // 3):
        if len(picked) >= limit:
            break
        if id(clip) not in seen and counts[kind := change_kind(clip)] < quota:
            seen.add(id(clip))
            if usable is None or usable(clip):
                picked.append(clip)
                counts[kind] += 1
    return sorted(picked, key=lambda clip: list(KINDS).index(change_kind(clip)))


def _by_interest(
    clips: Sequence[ClipDiff], moved: Mapping[str, float], lead: int
) -> Iterator[ClipDiff]:
    """Yield every clip, some more than once. The `lead` whose scores moved most come first."""
    movers = sorted((c for c in clips if c.b in moved), key=lambda clip: -moved[clip.b or ""])
    yield from islice(movers, lead)

    by_kind: dict[str, dict[object, list[ClipDiff]]] = {kind: {} for kind in KINDS}
    for clip in (*movers, *(clip for clip in clips if clip.b not in moved)):
        by_kind[change_kind(clip)].setdefault((clip.causes, clip.fields), []).append(clip)
    groups = {kind: sorted(by_kind[kind].values(), key=len, reverse=True) for kind in KINDS}
    # One for each kind and set of causes, so that a rare change is not crowded out.
    yield from _interleave([group[0] for group in groups[kind]] for kind in KINDS)
    yield from movers
    for kinds in (_CHANGED_AUDIO, KINDS):
        yield from _interleave(_interleave(groups[kind]) for kind in kinds)


def _interleave(groups: Iterable[Iterable[ClipDiff]]) -> Iterator[ClipDiff]:
    return (clip for turn in zip_longest(*groups) for clip in turn if clip is not None)
