"""Why two figures that differ may not be an open conflict, as with a rule or an ablation."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

import msgspec

from manilock.commands.shared.run_settings import normalized_settings, without_hashes
from manilock.model.labels import BONAFIDE, PARTIAL, SPOOF
from manilock.model.lock import Pin, PinVersion
from manilock.model.recipe import Recipe
from manilock.model.records import ExplanationRecord, RunRecord
from manilock.model.selection import Condition, Selection
from manilock.results.records import ListedClaim, Resolution

#: In a small corpus one clip is worth whole points, which a reader would want to hear of.
_MAX_RULE_EFFECT = Decimal("0.2")


class ClaimContext(msgspec.Struct, frozen=True, kw_only=True):
    """What the project and the recipes know about the claims."""

    pins: Mapping[str, Pin]
    recipes: Mapping[str, Recipe] = {}
    runs: Mapping[str, RunRecord] = {}
    #: Those that were not withdrawn, newest first.
    explanations: Sequence[ExplanationRecord] = ()

    def pin_version(self, claim: ListedClaim) -> PinVersion | None:
        """Return the version of the pin that a claim was made on, if the lock still has it."""
        versions = pin.versions if (pin := self.pins.get(claim.pin or "")) else ()
        return next((version for version in versions if version.version == claim.version), None)


def resolve(a: ListedClaim, b: ListedClaim, context: ClaimContext) -> Resolution | None:
    """Return why these claims, whose figures differ, are not in conflict, or None if they are."""
    if differ_in_phase(a, b, context):
        return Resolution(kind="phase", text=_describe_phases(a, b))
    for record in context.explanations:
        if (a.id in record.a and b.id in record.b) or (a.id in record.b and b.id in record.a):
            return Resolution(
                kind="explained",
                text=record.reason,
                record=record.id,
                basis="computed" if record.scores else "stated",
            )
    if difference := next(_deliberate_differences(a, b, context), None):
        return Resolution(kind="ablation", text=difference)
    if within_rule_effect(a, b, context):
        return Resolution(kind="rule", text="Another EER rule alone can cause this difference.")
    return None


def differ_in_phase(a: ListedClaim, b: ListedClaim, context: ClaimContext) -> bool:
    """Tell whether one claim is for some of the phases that the other one pools."""
    phases = set(recipe.phases) if (recipe := context.recipes.get(a.corpus)) else set()
    ours, theirs = (set(claim.split.casefold().split("+")) for claim in (a, b))
    return ours < theirs <= phases or theirs < ours <= phases


def published_on_other_audio(a: ListedClaim, b: ListedClaim) -> bool:
    """Tell whether a recipe gives its two figures other audio. A user's words may mean anything."""
    return not a.date and not b.date and "" != a.rendition != b.rendition != ""


def _describe_phases(a: ListedClaim, b: ListedClaim) -> str:
    what = "phase and audio" if published_on_other_audio(a, b) else "phase"
    return f"They differ in {what}: {a.value} is for {a.split}, and {b.value} for {b.split}."


def last_digit(figure: str) -> Decimal:
    """Return one unit of a printed figure's last digit."""
    return Decimal(1).scaleb(-len(figure.partition(".")[2]))


def within_rule_effect(a: ListedClaim, b: ListedClaim, context: ClaimContext) -> bool:
    """Tell whether the same scores could give both figures, by two EER rules.

    Without ties, the usual rules differ by at most one clip of the smaller class.
    """
    if a.metric != "eer" or (a.scoring and b.scoring and a.scoring.rule == b.scoring.rule):
        return False
    if not (sizes := [size for claim in (a, b) if (size := _smaller_class(claim, context))]):
        return False
    low, high = sorted((a.value, b.value), key=Decimal)
    # The lower figure may have been truncated, and the higher one rounded up.
    gap = Decimal(high) - last_digit(high) / 2 - Decimal(low) - last_digit(low)
    return gap <= min(Decimal(100) / max(sizes), _MAX_RULE_EFFECT)


def _smaller_class(claim: ListedClaim, context: ClaimContext) -> int:
    """Return the size of the smaller class of a claim's trials, or 0 if it is not known."""
    splits = set(filter(None, claim.split.split("+")))
    known: list[Mapping[str, int]] = []
    if (version := context.pin_version(claim)) and splits == set(version.counts.splits):
        known.append(version.counts.labels)
    if recipe := context.recipes.get(claim.corpus):
        known += [counts.labels for counts in recipe.published if set(counts.splits) == splits]
    sizes = (min(n.get(BONAFIDE, 0), n.get(SPOOF, 0) + n.get(PARTIAL, 0)) for n in known)
    return next(filter(None, sizes), 0)


def _deliberate_differences(a: ListedClaim, b: ListedClaim, context: ClaimContext) -> Iterator[str]:
    """Yield what the user set up differently for the two results."""
    if a.ablation != b.ablation:
        yield "It is declared as an ablation: " + "; ".join(filter(None, (a.ablation, b.ablation)))
    # Two versions of one pin are a correction, after which the earlier claim should not stand.
    if a.pin != b.pin and (x := context.pin_version(a)) and (y := context.pin_version(b)):
        if a.digest == b.digest and _applied_steps(a, x) != _applied_steps(b, y):
            yield f"The pins '{a.pin}' and '{b.pin}' put the same clips through other transforms."
        if _within_splits(x.selection) != _within_splits(y.selection) and a.digest != b.digest:
            yield f"The pins '{a.pin}' and '{b.pin}' select other clips."
    runs = [context.runs.get(claim.runs[0]) for claim in (a, b) if claim.runs]
    if a.digest == b.digest and len(runs) == 2 and runs[0] and runs[1]:
        ours, theirs = _declared_settings(runs[0]), _declared_settings(runs[1])
        if names := [name for name in ours | theirs if ours.get(name) != theirs.get(name)]:
            yield f"The runs were given other settings: {', '.join(names)}."


def _declared_settings(run: RunRecord) -> dict[str, list[str]]:
    """Return each `--setting`, without what only says where the run's files were."""
    words = normalized_settings(run)
    return {
        name: [without_hashes(word) for word in words.get(f"setting {name}", ())]
        for name in run.settings
    }


def _applied_steps(claim: ListedClaim, version: PinVersion) -> object:
    applied = version.transform and claim.transform_use != "not applied"
    return version.transform.steps if version.transform and applied else ()


def _within_splits(selection: Selection) -> Selection:
    """Drop the conditions on splits, since only claims on the same splits are compared."""
    where = tuple(text for text in selection.where if Condition.parse(text).field != "split")
    return msgspec.structs.replace(selection, where=where)
