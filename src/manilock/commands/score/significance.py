"""The paired test of the gap between two EERs, and Holm's correction for several tests.

Each system decides at its own EER threshold, and only the trials on which they disagree count. By
clip, this is the test for dependent systems of Bengio and Mariéthoz (Odyssey 2004).
"""

import math
from collections.abc import Sequence

import numpy as np

from manilock.commands.score.eer import Floats, Ints, Mask
from manilock.commands.score.trials import Trials
from manilock.model.scores import Disagreements

#: A tie at the threshold that holds more than this share of the trials is put on its better side.
_LARGE_TIE = 0.01


def extra_errors(a: Trials, b: Trials) -> Ints:
    """Return 1 for each trial that only B gets wrong, -1 where only A does, and otherwise 0."""
    return _errors(b).astype(np.int64) - _errors(a)


def count_disagreements(trials: Trials, extra: Ints) -> Disagreements:
    def count(sign: int) -> tuple[int, int]:
        wrong = extra == sign
        return int((wrong & trials.is_bonafide).sum()), int((wrong & trials.is_spoof).sum())

    return Disagreements(only_a=count(-1), only_b=count(1))


def compare_by_clip(trials: Trials, extra: Ints) -> tuple[float, float]:
    """Return z and its two-sided p, taking the clips to be independent."""
    classes = extra[trials.is_bonafide], extra[trials.is_spoof]
    variance = sum(np.count_nonzero(errors) / len(errors) ** 2 for errors in classes)
    z = float(abs(sum(e.mean() for e in classes)) / math.sqrt(variance)) if variance else 0.0
    return z, _two_sided(z)


def compare_unpaired(a: float, b: float, bonafide: int, spoof: int) -> tuple[float, float] | None:
    """Return z and its p for two EERs in percent, as if the systems erred independently."""
    if not (variance := (a * (100 - a) + b * (100 - b)) * (1 / bonafide + 1 / spoof)):
        return None
    z = 2 * abs(a - b) / math.sqrt(variance)
    return z, _two_sided(z)


def compare_by_speaker(trials: Trials, extra: Ints) -> tuple[float, float] | None:
    """Return t and its two-sided p, with the jackknife's variance over speakers.

    Return None if a class has only one speaker, so that nothing shows how speakers vary.
    """
    from scipy.special import stdtr

    names, speakers = trials.codes("speaker")
    gap, left_out, degrees = 0.0, np.zeros(len(names)), len(names)
    for mask in (trials.is_bonafide, trials.is_spoof):
        sizes, sums = (np.bincount(speakers[mask], w, len(names)) for w in (None, extra[mask]))
        if (degrees := min(degrees, int(np.count_nonzero(sizes)) - 1)) < 1:
            return None
        gap += sums.sum() / sizes.sum()
        left_out += (sums.sum() - sums) / (sizes.sum() - sizes)
    # A few speakers may agree by chance, which cannot make them surer than independent clips.
    t = compare_by_clip(trials, extra)[0]
    if variance := (len(names) - 1) * left_out.var():
        t = min(t, float(abs(gap) / math.sqrt(variance)))
    return t, float(2 * stdtr(degrees, -t))


def holm(p_values: Sequence[float]) -> Floats:
    """Return p-values that allow for all of these tests having been made."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def _two_sided(z: float) -> float:
    return math.erfc(z / math.sqrt(2))


def _errors(trials: Trials) -> Mask:
    threshold = trials.ranking.last_rejected()
    options = [trials.scores >= threshold]
    # The rule accepts an equal score. For scores such as 0 and 1 that would accept every clip.
    if (trials.scores == threshold).sum() > max(1, _LARGE_TIE * len(trials)):
        options.append(trials.scores > threshold)
    errors: list[Mask] = [is_accepted != trials.is_bonafide for is_accepted in options]
    return min(
        errors,
        key=lambda wrong: abs(wrong[trials.is_bonafide].mean() - wrong[trials.is_spoof].mean()),
    )
