"""Warning that a result rests on too few speakers to say much about others."""

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from manilock.commands.score.trials import Trials
from manilock.model.scores import EerRule
from manilock.text import pluralize, truncated_list

#: Fewer speakers than this say little about how a result varies from one to the next.
FEW_SPEAKERS = 10
#: Among nine equally hard speakers, chance seldom puts two this many standard errors apart.
_FAR_APART = 3.5


class _Speaker(NamedTuple):
    name: str
    #: The EER of each score file on this speaker's clips.
    eers: list[float]
    #: The variance of such an EER, over that of one trial's error.
    variance: float


def comparison_warnings(a: Trials, b: Trials, files: Sequence[str], rule: EerRule) -> list[str]:
    """Warn if a class has few speakers, and give both systems' EERs for each."""
    if not (warning := _too_few(a)):
        return []
    eers = [
        f"{speaker.eers[0]:.2f} and {speaker.eers[1]:.2f} for {speaker.name}"
        for speaker in _few_speakers([a, b], rule)
    ]
    if eers:
        warning += f" The EERs of {files[0]} and {files[1]} are {truncated_list(eers, 4)}."
    return [warning]


def spread_warnings(seeds: Sequence[Trials], rule: EerRule) -> list[str]:
    """Warn if there are few speakers, and their own EERs differ by more than chance allows."""
    speakers = sorted(_few_speakers(seeds, rule), key=lambda s: statistics.fmean(s.eers))
    if len(speakers) < 2:
        return []
    best, worst = speakers[0], speakers[-1]
    low, high = statistics.fmean(best.eers), statistics.fmean(worst.eers)
    mean = (low + high) / 2
    if high - low <= _FAR_APART * math.sqrt(mean * (100 - mean) * (best.variance + worst.variance)):
        return []
    return [
        f"{_too_few(seeds[0])} Their own EERs run from {low:.2f} for {best.name} to {high:.2f} "
        f"for {worst.name}."
    ]


def _too_few(trials: Trials) -> str:
    """Say that the clips, or those of one class, have few speakers. Otherwise return ""."""
    names, speakers = trials.codes("speaker")
    is_named = np.array(list(map(bool, names)))[speakers]
    parts = {"clips": is_named, "bona fide clips": trials.is_bonafide, "spoofs": trials.is_spoof}
    for noun, mask in parts.items():
        count = int(np.count_nonzero(np.bincount(speakers[mask & is_named])))
        if 0 < count < FEW_SPEAKERS:
            return (
                f"The {noun} have only {pluralize(count, 'speaker')}, too few to generalise to "
                "other speakers."
            )
    return ""


def _few_speakers(files: Sequence[Trials], rule: EerRule) -> Iterator[_Speaker]:
    """Yield the speakers that have an EER in every file, unless there are many."""
    if len(files[0].clips["speaker"][:1000].unique()) > FEW_SPEAKERS:
        return  # This saves reading a large corpus's whole column.
    names, speakers = files[0].codes("speaker")
    for code, name in enumerate(names if sum(map(bool, names)) < FEW_SPEAKERS else ()):
        own = [trials.take(np.flatnonzero(speakers == code), "speaker") for trials in files]
        eers = [eer for trials in own if (eer := trials.eer(rule)) is not None]
        if name and len(eers) == len(files):
            yield _Speaker(name, eers, sum(1 / len(scores) for scores in own[0].by_class()) / 4)
