"""How a published EER could have come from one score file: by a rule, a subset or a group."""

import statistics
from collections.abc import Iterator
from decimal import Decimal

import numpy as np

from manilock.commands.claim.resolutions import last_digit
from manilock.commands.score.eer import Floats, Ints, Mask, Ranking, eer
from manilock.commands.score.trials import CLASSES, Trials
from manilock.model.scores import EerRule
from manilock.results.explain import ClaimedFigure, GroupRange, RuleFigure

#: The fields whose values are commonly scored alone or left out, if they have few.
_SUBSET_FIELDS, _MAX_SUBSETS = ("split", "subset", "attack", "condition", "codec"), 40


def examine_claim(value: str, trials: Trials, official: Trials, rule: EerRule) -> ClaimedFigure:
    """Compare a figure with what the scores can give. `official` has the clips that count."""
    unit = last_digit(value)
    # Some tables round and others truncate.
    low, high = float(Decimal(value) - unit / 2), float(Decimal(value) + unit)
    tried = tuple(
        RuleFigure(kind=kind, name=name, eer=figure, matches=low <= round(figure, 9) < high)  # type: ignore[arg-type]
        for kind, figures in (
            ("rule", _by_rule(official)),
            ("subset", _by_subset(trials, official, rule)),
        )
        for name, figure in figures
        if figure is not None
    )
    # If a rule gives the figure on all clips, a subset that does so too says nothing more.
    kind = "rule" if any(figure.matches and figure.kind == "rule" for figure in tried) else "subset"
    return ClaimedFigure(
        value=value,
        rules=tuple(figure.name for figure in tried if figure.matches and figure.kind == kind),
        tried=tried,
        groups=tuple(_group_ranges(official, rule, low, high)),
    )


def _by_rule(trials: Trials) -> Iterator[tuple[str, float]]:
    bonafide, spoof = trials.by_class()
    yield from _figures_of(trials.ranking)
    for name, figure in _figures_of(Ranking(-bonafide, -spoof)):
        yield f"{name}, with the opposite sign", figure


def _figures_of(ranking: Ranking) -> Iterator[tuple[str, float]]:
    yield "the asvspoof rule", ranking.eer("asvspoof")
    yield "the interpolated rule", ranking.eer("interpolated")
    for dropping, setting in ((True, "its defaults"), (False, "drop_intermediate=False")):
        rejected, accepted = _closest_roc_point(ranking, dropping)
        name = f"scikit-learn's roc_curve (sklearn) with {setting}"
        yield f"{name}, averaging the two error rates", (rejected + accepted) / 2
        yield f"{name}, taking the share of spoofs accepted", accepted
        yield f"{name}, taking the share of bona fide clips rejected", rejected


def _closest_roc_point(ranking: Ranking, dropping: bool) -> tuple[float, float]:
    """Return the error rates at the point of scikit-learn's ROC curve where they are closest.

    By default it drops each point that lies midway between its neighbours.
    """
    accepted = (ranking.totals - ranking.below)[:, ::-1]
    is_kept = np.ones(accepted.shape[1], bool)
    if dropping:
        is_kept[2:-1] = np.diff(accepted[:, 1:], 2).any(axis=0)
    rates = accepted[:, is_kept] / ranking.totals
    point = np.abs(1 - rates[0] - rates[1]).argmin()
    return 100 * float(1 - rates[0, point]), 100 * float(rates[1, point])


def _by_subset(
    trials: Trials, official: Trials, rule: EerRule
) -> Iterator[tuple[str, float | None]]:
    if trials is not official:
        yield "all phases together", trials.eer(rule)
    for field in _SUBSET_FIELDS:
        source = trials if field in ("split", "subset") else official
        if field in source.clips.column_names:
            yield from _field_subsets(source, field, rule)


def _field_subsets(trials: Trials, field: str, rule: EerRule) -> Iterator[tuple[str, float | None]]:
    names, codes = trials.codes(field)
    is_shared = trials.is_bonafide & (field == "attack")
    present = [code for code in np.unique(codes[trials.scored & ~is_shared]) if names[code]]
    if not 1 < len(present) <= _MAX_SUBSETS:
        return

    def eer_of(clips: Mask) -> float | None:
        clips = (clips | is_shared) & trials.scored
        return eer(
            trials.scores[clips & trials.is_bonafide], trials.scores[clips & trials.is_spoof], rule
        )

    alone = {names[code]: eer_of(codes == code) for code in present}
    yield from ((f"only the clips with {field} {name}", figure) for name, figure in alone.items())
    if len(present) > 2:
        for code in present:
            yield f"all clips but those with {field} {names[code]}", eer_of(codes != code)
    if None not in alone.values():
        mean = statistics.fmean(figure or 0 for figure in alone.values())
        yield f"the mean of the EERs of each {field}", mean


def _group_ranges(trials: Trials, rule: EerRule, low: float, high: float) -> Iterator[GroupRange]:
    """Yield each group's range, and whether it meets the figures from `low` to `high`."""
    rows = np.flatnonzero(trials.scored & (trials.classes >= 0))
    is_spoof = trials.is_spoof[rows]
    # Ranks leave room for a score below all others, and one above.
    ranks = np.unique(trials.scores[rows], return_inverse=True)[1] + 1
    top = ranks.max() + 1
    ranking = Ranking(np.append(ranks[~is_spoof], [0, top]), ranks[is_spoof].astype(float))
    # The asvspoof rule takes the nearer end of a step, so the extremes can lie half a step out.
    slack = 50 / min(is_spoof.sum(), (~is_spoof).sum()) if rule == "asvspoof" else 0
    for field in ("attack", "speaker", "label"):
        names, codes = (list(CLASSES), trials.classes) if field == "label" else trials.codes(field)
        codes = codes[rows]
        sizes = np.bincount(codes, minlength=len(names))
        if names == [""]:
            continue
        ends = _extreme_eers(ranking, ranks, is_spoof, codes, len(names), rule)
        for name, size, (lowest, highest) in zip(
            names, sizes.tolist(), ends.T.tolist(), strict=True
        ):
            if name and size and not (field == "attack" and name in CLASSES):
                yield GroupRange(
                    field=field,
                    value=name,
                    clips=size,
                    low=lowest,
                    high=highest,
                    reaches=bool(lowest - slack < high and low <= highest + slack),
                )


def _extreme_eers(
    ranking: Ranking, ranks: Ints, is_spoof: Mask, groups: Ints, count: int, rule: EerRule
) -> Floats:
    """Return the EERs with each group's clips all ranked right, and all wrong.

    `ranking` has a stand-in for a bona fide clip at either end, which does not count. All groups
    are bisected side by side, so that a thousand speakers cost little more than one.
    """
    width = len(ranking.values) + 1
    keys = [np.sort((groups * width + ranks)[mask]) for mask in (~is_spoof, is_spoof)]
    starts = np.arange(count) * width
    firsts = np.array([np.searchsorted(key, starts) for key in keys])
    sizes = np.array([np.searchsorted(key, starts + width) for key in keys]) - firsts
    stand_ins = np.array([[1], [0]])
    totals = (ranking.totals - 2 * stand_ins).repeat(count, axis=1)

    def eers(at_bottom: Ints) -> Floats:
        def below(_: Ints, cut: Ints, *__: Ints) -> Ints:
            own = np.array([np.searchsorted(key, starts + cut) for key in keys]) - firsts
            return np.asarray(ranking.below[:, cut] - stand_ins - own + at_bottom * sizes)

        return ranking.eers(rule, totals, below)

    return np.array([eers(1 - stand_ins), eers(stand_ins)])
