"""Find the few chains that reproduce most of a sample of pairs."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations, product

import numpy as np

from manilock.commands.diff.conversions.fit import cost, fit_chains
from manilock.commands.diff.conversions.replay import SIZED_STEPS, Chain, Replay
from manilock.model.steps import MAX_RATE, MIN_RATE
from manilock.transforms import catalogue

# In samples computed, for one pair. This is about a second, and more for a long clip.
_MAX_WORK, _MAX_WORK_PER_SAMPLE = 400_000_000, 1_000
_MIN_FAILURES, _SLOW_WORK = 4, _MAX_WORK // 4
_MAX_AMPLITUDE = 1e6
_MAX_CANDIDATES, _MAX_MERGED = 48, 4


def search_chains(
    replays: Sequence[Replay], known: Sequence[Chain], spare_work: int
) -> dict[Chain, set[int]]:
    """Return chains, each with the pairs that it is the first to reproduce, the largest first.

    `known` chains are tried before any is fitted. The search gives up once the pairs that led to no
    chain for another pair have taken `spare_work`.
    """
    covers = {chain: _cover(replays, chain) for chain in known}
    wasted = slow_failures = 0
    for index in _fitting_order(replays):
        replay = replays[index]
        if wasted >= spare_work or any(index in cover for cover in covers.values()):
            continue
        before, confirmed = replay.work, sum(len(cover) > 1 for cover in covers.values())
        chain, cover = _best_chain(replays, replay, list(covers), slow_failures <= confirmed)
        if len(cover) < 2:
            # One odd clip must not end the search.
            share = spare_work // _MIN_FAILURES
            wasted += min(replay.work - before, share)
            slow_failures += replay.work - before > _SLOW_WORK
        if cover:
            covers[chain] = cover
        replay.forget()
    return largest_first(covers)


def _best_chain(
    replays: Sequence[Replay], replay: Replay, earlier: Sequence[Chain], try_rare: bool
) -> tuple[Chain, set[int]]:
    """Return the chain for one pair that reproduces the most pairs, and those pairs."""
    best: tuple[Chain, set[int]] = (), set()
    max_work = replay.work + max(_MAX_WORK, _MAX_WORK_PER_SAMPLE * replay.source.samples.size)
    completed = [c for old in earlier for c in _completions(old) if replay.reproduces(c)]
    for fitted in [completed] if completed else fit_chains(replay, max_work, try_rare):
        merged = (c for new in fitted[:_MAX_MERGED] for old in earlier for c in _merges(old, new))
        candidates = [*fitted[:_MAX_CANDIDATES], *filter(replay.reproduces, merged)]
        found = _widest(replays, sorted(dict.fromkeys(candidates), key=partial(cost, replay)))
        chain, cover = best = max(best, found, key=lambda entry: len(entry[1]))
        if len(cover) == len(replays) or not _may_be_overfitted(chain, [replays[i] for i in cover]):
            break
    return best


def _may_be_overfitted(chain: Chain, replays: Sequence[Replay]) -> bool:
    """Whether the chain has an odd length that may be that of just one of these clips."""
    sized = [step for step in chain if isinstance(step, SIZED_STEPS)]
    is_odd = any(step.length % 100 or getattr(step, "start", 0) for step in sized)
    return (
        is_odd
        and sum(not r.reproduces(tuple(s for s in chain if s not in sized)) for r in replays) < 3
    )


def largest_first(covers: dict[Chain, set[int]]) -> dict[Chain, set[int]]:
    """Give each pair to one chain: first all that one chain can take, then the most of the rest."""
    chosen, left = {}, dict(covers)
    while left := {chain: cover for chain, cover in left.items() if cover}:
        best = max(left, key=lambda chain: len(left[chain]))
        chosen[best] = left[best]
        left = {chain: cover - chosen[best] for chain, cover in left.items()}
    return chosen


def _fitting_order(replays: Sequence[Replay]) -> list[int]:
    """Return the pairs that can be fitted, first those whose high band best tells filters apart."""
    treble = {}
    for index, replay in enumerate(replays):
        source, target = replay.source.samples, replay.target.samples
        rates_fit = all(MIN_RATE <= s.rate <= MAX_RATE for s in (replay.source, replay.target))
        if rates_fit and all(
            len(s) > 2 and np.abs(s).max() < _MAX_AMPLITUDE for s in (source, target)
        ):
            treble[index] = float(np.diff(target, 2, axis=0).std()) / len(source) ** 0.5
    return sorted(treble, key=lambda index: -treble[index])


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


def _completions(chain: Chain) -> Iterator[Chain]:
    """Yield the chain with a fill after its crop or a crop before its fill, to the same length."""
    for index, step in enumerate(chain):
        if isinstance(step, SIZED_STEPS):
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
