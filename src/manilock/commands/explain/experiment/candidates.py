"""The loader chains that an experiment considers, and how unusual each is."""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations, product

from msgspec.structs import replace

from manilock.model.steps import (
    AssumeRate,
    Channel,
    Crop,
    CropCenter,
    CropLast,
    Gain,
    Mono,
    Normalize,
    Pad,
    Repeat,
    Resample,
    Step,
)
from manilock.transforms import catalogue

Chain = tuple[Step, ...]
CROPS, FILLS, LEVELS = Crop | CropCenter | CropLast, Repeat | Pad, Gain | Normalize

#: Loaders also pass through these on the way: librosa's default rate, and a telephone's.
_OTHER_RATES = (22_050, 8_000)
#: A cost is minus the logarithm of a probability, so the costs of a chain's steps add up.
_STEP_COST, _UNLISTED_COST, _DIGIT_COST, _REORDER_COST = 2.0, 5.0, 1.5, 0.7
#: Pairs of steps that cost more are only reached as a variation of a promising chain.
_MAX_PAIR_COST = 9.5
_LEVEL_CHANGES = (-2, -1, -0.5, -0.25, -0.1, -0.05, -0.02, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2)


class Candidates:
    """The catalogue's chains for some clips.

    `rate` is the rate that the detector takes, and `rates` and `channels` describe the clips. If
    `strict`, the detector is only ever given one channel at that rate. `known` is a chain that
    deserves a try, such as the pin's own.
    """

    def __init__(
        self, rate: int, rates: set[int], channels: set[int], strict: bool, known: Chain = ()
    ) -> None:
        self._known, self._strict = known, strict
        *self._resamplers, assume = catalogue.resamplers(rate)
        resampler = self._resamplers[0]
        choices = catalogue.channel_choices(max(channels))
        # A channel that some clips do not have cannot be what a loader takes.
        mixes = [s for s in choices if not isinstance(s, Channel) or s.index < min(channels)]
        self._channels: list[Chain] = [(step,) for step in mixes] + [()] * (not strict or not mixes)
        self._rates: list[Chain] = [(resampler,), (assume,)] if rates != {rate} else [()]
        self._rates += [()] * (not strict and rates != {rate})
        self._rates += [
            (Resample(r), resampler) for r in _OTHER_RATES if {r} not in (rates, {rate})
        ]
        #: The chain of the most usual loader.
        self.plain: Chain = self._channels[0] + self._rates[0]

        own_lengths = [step.length for step in known if isinstance(step, CROPS | FILLS)]
        self._lengths = tuple(dict.fromkeys((*own_lengths, *catalogue.LENGTHS)))
        self._costs: dict[Step, float] = {assume: _STEP_COST + 1}
        for steps in (catalogue.REQUANTIZERS, catalogue.TRIMS, catalogue.PREEMPHASES):
            self._costs |= _costs_by_rank(steps)
        self._costs |= _costs_by_rank(catalogue.NORMALIZERS) | _costs_by_rank(catalogue.GAINS)
        for rank, length in enumerate(self._lengths, 1):
            for steps in (catalogue.crops(length), catalogue.fills(length)):
                self._costs |= _costs_by_rank(steps, _STEP_COST + 1.5 * math.log(rank))
        self._steps = [step for step in self._costs if step != assume]
        self._costs |= _costs_by_rank(self._resamplers, 0.5) | _costs_by_rank(mixes, 0.5)

    def cost(self, chain: Chain) -> float:
        """Return how unusual a chain is. Of two that fit equally well, the cheaper is named."""
        stages = list(map(_stage, chain))
        cost = sum(map(self._step_cost, chain)) + _REORDER_COST * (stages != sorted(stages))
        return min(cost, 2 * _STEP_COST) if chain == self._known else cost

    def _step_cost(self, step: Step) -> float:
        if step in self._costs:
            return self._costs[step]
        decimals = len(f"{step.db:g}".partition(".")[2]) if isinstance(step, LEVELS) else 0
        return _UNLISTED_COST + _DIGIT_COST * decimals

    def initial(self) -> list[Chain]:
        """Return the usual chains, each with the most usual resampler."""
        gains = [Gain(float(db)) for db in range(-24, 25, 4) if db]
        coarse = [s for s in dict.fromkeys(self._steps + gains) if s not in catalogue.REQUANTIZERS]
        singles: list[Chain] = [(), *((step,) for step in coarse)]
        pairs = [pair for pair in permutations(coarse, 2) if _is_usual_pair(*pair)]
        pairs = [pair for pair in pairs if self.cost(pair) <= _MAX_PAIR_COST]
        chains = [self._known] if self._known else []
        for channel, rate in product(self._channels, self._rates):
            is_usual = channel + rate == self.plain
            chains += [channel + rate + rest for rest in (singles + pairs if is_usual else singles)]
        if self._rates[0]:
            # What counts samples gives another result before the resampler.
            early = [step for step in coarse if not isinstance(step, LEVELS)]
            early = [step for step in early if self._step_cost(step) < _UNLISTED_COST]
            chains += [(*self._channels[0], step, *self._rates[0]) for step in early]
        return list(dict.fromkeys(c for c in chains if c == self._known or _is_allowed(c)))

    def single_steps(self) -> list[Chain]:
        """Return the plain chain, and that with each of the usual steps."""
        usual = (step for step in self._steps if self._step_cost(step) < _UNLISTED_COST)
        return [self.plain, *((*self.plain, step) for step in usual)]

    def first_trials(self) -> list[Chain]:
        """Return chains that each differ from the plain one in a step whose effect may be small."""
        chains = [*self.with_each_resampler(self.plain)[1:4], (*self.plain, *self._steps[:1])]
        return chains + [()] * (not self._strict)

    def length_steps(self) -> list[Step]:
        """Return the crops and fills that a detector may well apply itself."""
        return [kind(length) for length in self._lengths[:2] for kind in (Crop, Repeat, Pad)]

    def with_each_resampler(self, chain: Chain) -> list[Chain]:
        if not any(isinstance(step, Resample) for step in chain):
            return []
        return [with_resampler_of((resampler,), chain) for resampler in self._resamplers]

    def reorderings(self, chain: Chain) -> list[Chain]:
        """Return the chain's steps in every order, with the choice of a channel still first."""
        head, rest = _split_channel(chain)
        resamplers = [step for step in rest if isinstance(step, Resample)]
        return [
            head + order
            for order in (permutations(rest) if _is_allowed(chain) else ())
            if [step for step in order if isinstance(step, Resample)] == resamplers
        ]

    def neighbours(self, chain: Chain) -> list[Chain]:
        """Return the chains that differ from this one in a single step."""
        return list(filter(_is_allowed, self._neighbours(chain)))

    def _neighbours(self, chain: Chain) -> Iterator[Chain]:
        head, rest = _split_channel(chain)
        yield from (channel + rest for channel in self._channels)
        for step in self._steps:
            yield tuple(sorted((*chain, step), key=_stage)) if _is_sorted(chain) else (*chain, step)
        for index, step in enumerate(rest):
            before, after = head + rest[:index], rest[index + 1 :]
            if isinstance(step, Resample | AssumeRate):
                continue
            yield before + after
            yield from ((*before, s, *after) for s in self._steps if _stage(s) == _stage(step))
            if isinstance(step, LEVELS):
                levels = {round(step.db), round(step.db * 2) / 2, round(step.db, 1)}
                levels |= {round(step.db + change, 2) for change in _LEVEL_CHANGES}
                for db in sorted(level for level in levels if abs(level) <= 60):
                    yield *before, replace(step, db=db + 0.0), *after


def with_resampler_of(model: Chain, chain: Chain) -> Chain:
    """Return `chain`, resampling by the method of `model` if that has one."""
    methods = [step.method for step in model if isinstance(step, Resample)]
    return tuple(
        replace(step, method=methods[0]) if methods and isinstance(step, Resample) else step
        for step in chain
    )


def _costs_by_rank(steps: Sequence[Step], first: float = _STEP_COST) -> dict[Step, float]:
    return {step: first + math.log(rank) for rank, step in enumerate(steps, 1)}


def _stage(step: Step) -> int:
    """Return a step's usual place in a loader. A chain has at most one step of most stages."""
    stages = (
        isinstance(step, Mono | Channel),
        isinstance(step, Resample | AssumeRate),
        step in catalogue.TRIMS,
        step in catalogue.PREEMPHASES,
        isinstance(step, LEVELS),
        isinstance(step, CROPS),
        isinstance(step, FILLS),
        True,
    )
    return stages.index(True)


def _is_sorted(chain: Chain) -> bool:
    return sorted(chain, key=_stage) == list(chain)


def _split_channel(chain: Chain) -> tuple[Chain, Chain]:
    size = sum(isinstance(step, Mono | Channel) for step in chain[:1])
    return chain[:size], chain[size:]


def _is_usual_pair(first: Step, second: Step) -> bool:
    """Tell whether two steps are in the usual order, or in one that changes the level."""
    if isinstance(first, CROPS) and isinstance(second, FILLS):
        return first.length == second.length
    return _stage(first) < _stage(second) or Normalize in (type(first), type(second))


def _is_allowed(chain: Chain) -> bool:
    """Tell whether a chain is short enough. Bringing clips to one length counts as one step."""
    _, rest = _split_channel(chain)
    stages = [_stage(step) for step in rest if not isinstance(step, Resample)]
    lengths = [step.length for step in rest if isinstance(step, CROPS | FILLS)]
    is_fixed_length = len(lengths) == 2 and lengths[0] == lengths[1]
    is_short = len(rest) - is_fixed_length <= catalogue.MAX_CHAIN_STEPS
    return is_short and len(set(stages)) == len(stages)
