"""Find the few chains that reproduce most of a sample of pairs."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations, product, zip_longest
from typing import TypeVar

import numpy as np

from manilock.commands.diff.conversions.fit import cost, fit_chains, variants
from manilock.commands.diff.conversions.replay import SIZED_STEPS, Chain, Replay
from manilock.model.steps import MAX_LENGTH, MAX_RATE, MIN_RATE
from manilock.transforms import catalogue
from manilock.transforms.sound import Sound

# The work for one pair. This is about half a second, and more for a long clip.
_MAX_WORK, _MAX_WORK_PER_SAMPLE = 400_000_000, 1_000
_MIN_FAILURES, _SLOW_WORK = 6, _MAX_WORK // 4
_MAX_AMPLITUDE = 1e6
_MAX_CANDIDATES, _MAX_MERGED = 24, 4

T = TypeVar("T")


def search_chains(
    replays: Sequence[Replay], known: Sequence[Chain], spare_work: int
) -> dict[Chain, set[int]]:
    """Return chains, each with the pairs that it is the first to reproduce, the largest first.

    `known` chains are tried before any is fitted. The search gives up once it has spent
    `spare_work` without finding a chain for three pairs.
    """
    covers = {chain: _cover(replays, chain) for chain in known}
    wasted = slow_failures = 0
    order = _fitting_order(replays)
    for index in order:
        replay = replays[index]
        if wasted >= spare_work or any(index in cover for cover in covers.values()):
            continue
        before = sum(other.work for other in replays)
        chain, cover = _best_chain(replays, replay, list(covers), not slow_failures)
        if len(cover) <= 2 or _may_be_overfitted(chain, cover):
            work = sum(other.work for other in replays) - before
            # One odd clip must not end the search.
            wasted += min(work, spare_work // _MIN_FAILURES)
            slow_failures += work > _SLOW_WORK
        else:
            wasted = slow_failures = 0
        if cover:
            covers[chain] = cover
        replay.forget()
    # The first pairs were fitted before the chains that they may need were known.
    for index in order:
        confirmed_chains = [chain for chain, cover in covers.items() if len(cover) > 2]
        is_left = not any(index in covers[chain] for chain in confirmed_chains)
        if is_left and (amended := _amendments(confirmed_chains, replays[index])):
            covers.update([_widest(replays, amended)])
        replays[index].forget()
    return largest_first(covers)


def _best_chain(
    replays: Sequence[Replay], replay: Replay, earlier: Sequence[Chain], try_rare: bool
) -> tuple[Chain, set[int]]:
    """Return the chain for one pair that reproduces the most pairs, and those pairs."""
    best: tuple[Chain, set[int]] = (), set()
    max_work = replay.work + max(_MAX_WORK, _MAX_WORK_PER_SAMPLE * replay.source.samples.size)
    allowed = 3 * (max_work - replay.work) if try_rare else _SLOW_WORK // 2
    max_total = sum(other.work for other in replays) + allowed
    amended = _amendments(earlier, replay)
    for fitted in [amended] if amended else fit_chains(replay, max_work, try_rare):
        distinct = _one_rounding_each(fitted)
        merged = (c for new in distinct[:_MAX_MERGED] for old in earlier for c in _merges(old, new))
        candidates = [*distinct[:_MAX_CANDIDATES], *filter(replay.reproduces, merged)]
        found = _widest(replays, sorted(dict.fromkeys(candidates), key=partial(cost, replay)))
        chain, cover = best = max(best, found, key=lambda entry: len(entry[1]))
        is_spent = sum(other.work for other in replays) > max_total
        if is_spent or len(cover) == len(replays) or not _may_be_overfitted(chain, cover):
            break
    return best


def _one_rounding_each(chains: Sequence[Chain]) -> list[Chain]:
    """Keep the first of the chains that differ only in how they round."""
    first: dict[Chain, Chain] = {}
    for chain in chains:
        first.setdefault(tuple(s for s in chain if s not in catalogue.REQUANTIZERS), chain)
    return list(first.values())


def _may_be_overfitted(chain: Chain, cover: set[int]) -> bool:
    """Whether the chain has a length or start that may be that of only a few clips."""
    sized = (step for step in chain if isinstance(step, SIZED_STEPS))
    return any(len(cover) <= 2 or step.length % 100 or getattr(step, "start", 0) for step in sized)


def largest_first(covers: dict[Chain, set[T]]) -> dict[Chain, set[T]]:
    """Give each pair to one chain: first all that one chain can take, then the most of the rest."""
    chosen, left = {}, dict(covers)
    while left := {chain: cover for chain, cover in left.items() if cover}:
        best = max(left, key=lambda chain: len(left[chain]))
        chosen[best] = left[best]
        left = {chain: cover - chosen[best] for chain, cover in left.items()}
    return chosen


def _fitting_order(replays: Sequence[Replay]) -> list[int]:
    """Return the pairs that can be fitted, taking each kind of pair in turn.

    Those whose high band best tells filters apart come first.
    """
    kinds: dict[tuple[object, ...], list[tuple[float, int]]] = {}
    for index, (source, target) in enumerate((r.source, r.target) for r in replays):
        if _is_ordinary(source) and _is_ordinary(target):
            # A short clip is quicker to fit.
            treble = float(np.diff(target.samples, 2, axis=0).std()) / len(source.samples) ** 0.5
            kind = source.rate, target.rate, source.samples.shape[1], target.samples.shape[1]
            kinds.setdefault(kind, []).append((-treble, index))
    turns = zip_longest(*map(sorted, kinds.values()))
    return [entry[1] for turn in turns for entry in turn if entry]


def _is_ordinary(sound: Sound) -> bool:
    has_samples = len(sound.samples) > 2 and np.abs(sound.samples).max() < _MAX_AMPLITUDE
    return bool(has_samples and MIN_RATE <= sound.rate <= MAX_RATE)


def _cover(replays: Sequence[Replay], chain: Chain) -> set[int]:
    cover = {index for index, replay in enumerate(replays) if replay.reproduces(chain)}
    for replay in replays:
        replay.forget()
    return cover


def _widest(replays: Sequence[Replay], candidates: Sequence[Chain]) -> tuple[Chain, set[int]]:
    """Return the first of the candidates that reproduce the most pairs, and those pairs."""
    covers = {candidates[0]: _cover(replays, candidates[0])}
    missed = [index for index in range(len(replays)) if index not in covers[candidates[0]]]
    # Another candidate can only do better if it reproduces a pair that the first does not.
    for index in missed:
        for chain in filter(replays[index].reproduces, candidates[1:]):
            covers.setdefault(chain, set()).add(index)
        replays[index].forget()
    rivals = [chain for chain in candidates[1:] if chain in covers]
    for index in covers[candidates[0]]:
        for chain in filter(replays[index].reproduces, rivals):
            covers[chain].add(index)
        replays[index].forget()
    best = max([candidates[0], *rivals], key=lambda chain: len(covers[chain]))
    return best, covers[best]


def _amendments(chains: Sequence[Chain], replay: Replay) -> list[Chain]:
    """Return the small changes to these chains that reproduce the pair. They are quick to try."""
    amended = (c for chain in chains for c in (*_completions(chain), *variants(chain)))
    return list(filter(replay.reproduces, amended))


def _completions(chain: Chain) -> Iterator[Chain]:
    """Yield the chain with a fill after its crop or a crop before its fill, to the same length."""
    for index, step in enumerate(chain):
        # A crop of the greatest length only drops a start.
        if isinstance(step, SIZED_STEPS) and step.length < MAX_LENGTH:
            crops, fills = catalogue.crops(step.length), catalogue.fills(step.length)
            for pair in product(crops, fills):
                if step in pair:
                    yield *chain[:index], *pair, *chain[index + 1 :]


def _merges(old: Chain, new: Chain) -> Iterator[Chain]:
    """Yield each chain with the kinds of step that only the other has, in each place.

    A step that does nothing to one clip is missing from that clip's chain, as `crop` is for a short
    clip and `repeat` for a long one.
    """
    for chain, other in (old, new), (new, old):
        extra = [step for step in other if type(step) not in map(type, chain)]
        size = len(chain) + len(extra)
        for places in combinations(range(size), len(extra)) if 0 < len(extra) <= 2 else ():
            own, added = iter(chain), iter(extra)
            yield tuple(next(added if place in places else own) for place in range(size))
