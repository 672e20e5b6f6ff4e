"""The speaker verifier of a t-DCF: where its errors come from, and how they follow a subset."""

import os
from collections.abc import Callable, Collection, Sequence

import numpy as np
from msgspec.structs import replace

from manilock.commands.score.costs import detection_costs
from manilock.commands.score.eer import Mask, Ranking
from manilock.commands.score.trials import CLASSES
from manilock.errors import InputError
from manilock.model.asv import AsvErrors, ErrorCount
from manilock.model.recipe import Recipe
from manilock.model.scores import ScoreSettings
from manilock.tables.asv_scores import AsvTrials
from manilock.text import truncated_list

#: Fields, each with a test that the value of a selected clip passes.
Conditions = Sequence[tuple[str, Callable[[str], bool]]]


class Verifier:
    """A verifier that is known by its errors, which can follow only a choice of attacks."""

    def __init__(self, source: str, errors: AsvErrors) -> None:
        self.source, self._errors = source, errors
        #: The fields of which it can give the errors for each value.
        self.fields: Collection[str] = ["attack"] if errors.attacks else []

    def errors(self, conditions: Conditions) -> AsvErrors | None:
        """Return its errors on the trials that satisfy the conditions, if there are any."""
        errors = self._all_attacks(conditions)
        tests = [test for field, test in conditions if field == "attack"]
        if not (errors and errors.attacks and tests):
            return errors
        attacks = {a: n for a, n in errors.attacks.items() if all(test(a) for test in tests)}
        if not attacks:
            return None
        accepted, trials = map(sum, zip(*attacks.values(), strict=True))
        return replace(errors, accepted_spoofs=(accepted, trials), attacks=attacks)

    def _all_attacks(self, conditions: Conditions) -> AsvErrors | None:
        return self._errors


class _ScoredVerifier(Verifier):
    """A verifier that is known by its scores. Each phase or codec has a threshold of its own."""

    def __init__(self, trials: AsvTrials, splits: Collection[str]) -> None:
        self.source, self.fields = os.path.basename(trials.origin), list(trials.fields)
        self._trials = trials
        self._phases = [("split", (set(splits) or {"eval"}).__contains__)]
        self._counted: dict[bytes, AsvErrors | None] = {}

    def _all_attacks(self, conditions: Conditions) -> AsvErrors | None:
        is_kept = np.ones(len(self._trials.scores), bool)
        for field, test in (*self._phases, *conditions):
            if field != "attack" and (cells := self._trials.fields.get(field)):
                is_kept &= np.array(list(map(test, cells.distinct)))[cells.codes]
        if (key := np.packbits(is_kept).tobytes()) not in self._counted:
            self._counted[key] = _count_errors(self._trials, is_kept)
        return self._counted[key]


def find_verifier(
    trials: AsvTrials | None, settings: ScoreSettings, recipe: Recipe | None, splits: Sequence[str]
) -> Verifier | None:
    """Return the verifier that the user gave, or else the recipe's for the one split in use."""
    if trials:
        verifier = _ScoredVerifier(trials, splits)
        if not verifier.errors([]):
            raise InputError(
                f"{trials.origin} lacks targets, nontargets or spoofs in the phase "
                f"{truncated_list(splits) or 'eval'}. Choose another with --split."
            )
        return verifier
    if settings.asv_errors:
        return Verifier("the given counts", settings.asv_errors)
    if recipe and len(splits) <= 1 and (errors := recipe.asv.get(splits[0] if splits else "all")):
        return Verifier(f"the recipe {recipe.name}", errors)
    return None


def verifier_notes(
    verifier: Verifier, errors: AsvErrors | None, fields: Sequence[str]
) -> list[str]:
    """Say why there is no t-DCF, or which of the `fields` that choose clips it cannot follow."""
    if not errors:
        return [f"There is no t-DCF, since {verifier.source} has no trials like the chosen clips."]
    if "min_tdcf" not in detection_costs(errors):
        return ["There is no t-DCF, since no detector could lower this verifier's cost."]
    followed = {*verifier.fields, "split", "subset", "label"}
    if others := [field for field in dict.fromkeys(fields) if field not in followed]:
        return [
            f"The verifier's errors are not known by {truncated_list(others)}, so the t-DCF takes "
            "them to be the same throughout."
        ]
    return []


def attack_warnings(verifier: Verifier, attacks: Sequence[str]) -> list[str]:
    """Warn if the verifier met none of the clips' attacks, as with the scores of another split."""
    errors, ours = verifier.errors([]), [attack for attack in attacks if attack not in CLASSES]
    if not (errors and errors.attacks and ours) or errors.attacks.keys() & set(ours):
        return []
    return [
        f"The attacks of {verifier.source} ({truncated_list(list(errors.attacks))}) are not those "
        f"of the clips ({truncated_list(ours)}). Check that it is for this corpus and split."
    ]


def _count_errors(trials: AsvTrials, is_kept: Mask) -> AsvErrors | None:
    targets, nontargets, spoofs = (is_kept & (trials.kinds == kind) for kind in range(3))
    if not (targets.any() and nontargets.any() and spoofs.any()):
        return None
    threshold = Ranking(trials.scores[targets], trials.scores[nontargets]).last_rejected()
    is_accepted = trials.scores >= threshold

    def count(is_error: Mask, among: Mask) -> ErrorCount:
        return int((is_error & among).sum()), int(among.sum())

    attacks = {}
    if cells := trials.fields.get("attack"):
        accepted, total = (
            np.bincount(cells.codes[among], minlength=len(cells.distinct)).tolist()
            for among in (spoofs & is_accepted, spoofs)
        )
        rows = sorted(zip(cells.distinct, accepted, total, strict=True))
        attacks = {attack: (errors, number) for attack, errors, number in rows if number}
    return AsvErrors(
        rejected_targets=count(~is_accepted, targets),
        accepted_nontargets=count(is_accepted, nontargets),
        accepted_spoofs=count(is_accepted, spoofs),
        attacks=attacks,
    )
