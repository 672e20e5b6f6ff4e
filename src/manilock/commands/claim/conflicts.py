"""Finding results that disagree. They are never averaged, and no cause is inferred."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import combinations, permutations
from operator import attrgetter

from msgspec.structs import asdict, replace

from manilock.commands.claim.resolutions import (
    ClaimContext,
    differ_in_phase,
    last_digit,
    published_on_other_audio,
    resolve,
)
from manilock.model.base import canonical_json
from manilock.model.lock import short_hash
from manilock.model.metrics import metric_label
from manilock.model.recipe import Recipe
from manilock.model.records import LOCAL_PREFIX, UNPINNED, ClaimRecord, Withdrawal
from manilock.results.diff import Side
from manilock.results.records import Agreement, Conflict, ConflictGroup, Conflicts, ListedClaim
from manilock.text import manilock_command


def published_claims(recipe: Recipe) -> Iterator[ListedClaim]:
    """Yield the published results that a recipe lists."""
    for claim in recipe.claims:
        # Rewording a lead in a later release must not bring back a claim that was withdrawn.
        key = (recipe.name, claim.split, claim.system, claim.metric, claim.value, claim.source)
        fields = asdict(claim)
        fields["sd"] = claim.sd or None
        if decimals := fields.pop("decimals"):
            fields["value"] = f"{Decimal(claim.value):.{decimals}f}"
        yield ListedClaim(
            **fields,
            id=f"published-{hashlib.sha256(canonical_json(key)).hexdigest()[:12]}",
            corpus=recipe.name,
            version=UNPINNED,
            date=None,
            status="standing",
        )


def claim_history(
    recipes: Iterable[Recipe], records: Sequence[ClaimRecord | Withdrawal]
) -> dict[str, ListedClaim]:
    """Return every claim by its id, marked if a later record supersedes or withdraws it."""
    claims = {claim.id: claim for recipe in recipes for claim in published_claims(recipe)}
    for record in records:
        if isinstance(record, ClaimRecord):
            claims[record.id] = ListedClaim(
                **asdict(record.claim),
                id=record.id,
                date=record.date,
                status="standing",
                supersedes=record.supersedes,
            )
    for record in records:
        if ended := claims.get(ended_claim(record)):
            status = "withdrawn" if isinstance(record, Withdrawal) else "superseded"
            claims[ended.id] = replace(
                ended, status=status, ended_by=record.id, reason=record.reason
            )
    return claims


def ended_claim(record: ClaimRecord | Withdrawal) -> str:
    """Return the id of the claim that a record withdraws or supersedes, or ""."""
    return record.withdraws if isinstance(record, Withdrawal) else record.supersedes


def disagree(a: str, b: str) -> bool:
    """Tell whether two figures differ by more than one unit of the coarser one's last digit.

    That much is allowed because some tables round and others truncate.
    """
    return abs(Decimal(a) - Decimal(b)) > max(last_digit(a), last_digit(b))


def normalize_name(name: str) -> str:
    """Drop letter case and separators. `+` and the like stay, as AASIST+ is another system."""
    return "".join(letter for letter in name.casefold() if letter not in " -_.")


def find_conflicts(claims: Sequence[ListedClaim], context: ClaimContext) -> Conflicts:
    """Group the standing claims by corpus, split, system and metric, and compare them."""
    groups, resolved = [], defaultdict[str, list[Conflict]](list)
    for group in _comparable_groups(claims, lambda claim: normalize_name(claim.corpus)):
        first, group = group[0], sorted(group, key=lambda claim: Decimal(claim.value))
        open_pairs: list[Conflict] = []
        for a, b in combinations(group, 2):
            if disagree(a.value, b.value):
                pair = _build_conflict(a, b, context)
                (resolved[pair.resolution.kind] if pair.resolution else open_pairs).append(pair)
        if open_pairs:
            groups.append(
                ConflictGroup(
                    corpus=first.corpus,
                    split=max(claim.split for claim in group),
                    system=first.system,
                    metric=first.metric,
                    claims=tuple(group),
                    pairs=tuple(open_pairs),
                )
            )
    return Conflicts(
        ok=not groups,
        claims=sum(claim.status == "standing" for claim in claims),
        conflicts=tuple(groups),
        explained=tuple(resolved["explained"]),
        ablations=tuple(resolved["ablation"]),
        folded=tuple(resolved["rule"]),
        other_phases=tuple(_pairs_across_phases(claims, context)),
    )


def _pairs_across_phases(
    claims: Sequence[ListedClaim], context: ClaimContext
) -> Iterator[Conflict]:
    """Yield the figures that seem to disagree, since papers seldom say which phases they pool."""
    for group in _group_by(claims, lambda claim: (claim.corpus, *_system_and_metric(claim))):
        for a, b in combinations(sorted(group, key=lambda claim: Decimal(claim.value)), 2):
            if differ_in_phase(a, b, context) and disagree(a.value, b.value):
                yield _build_conflict(a, b, context)


def _system_and_metric(claim: ListedClaim) -> tuple[str, str]:
    return normalize_name(claim.system), normalize_name(metric_label(claim.metric))


def conflicts_across(
    a: Side, b: Side, claims: Iterable[ListedClaim], context: ClaimContext
) -> Iterator[Conflict]:
    """Yield the open conflicts between the claims on two sides, whatever their corpus."""
    # Sides that hold the same clips, as under two transforms, differ only in their versions.
    key = attrgetter("version" if a.digest == b.digest else "digest")
    on_either = (claim for claim in claims if key(claim) in (key(a), key(b)))
    for group in _comparable_groups(on_either, lambda claim: ""):
        for x, y in permutations(group, 2):
            if (key(x), key(y)) == (key(a), key(b)) and disagree(x.value, y.value):
                pair = _build_conflict(x, y, context)
                if not pair.resolution:
                    yield pair


def _comparable_groups(
    claims: Iterable[ListedClaim], corpus: Callable[[ListedClaim], str]
) -> Iterator[list[ListedClaim]]:
    """Yield the groups of standing claims that share a corpus, system, metric and split."""
    for group in _group_by(claims, lambda claim: (corpus(claim), *_system_and_metric(claim))):
        # A claim that names no split is taken to mean the only whole one that the others name.
        splits = {claim.split.casefold() for claim in group if "where " not in claim.split} - {""}
        default_split = min(splits) if len(splits) == 1 else ""
        yield from _group_by(
            group, lambda c, default_split=default_split: (c.split.casefold() or default_split,)
        )


def _group_by(
    claims: Iterable[ListedClaim], key: Callable[..., tuple[str, ...]]
) -> list[list[ListedClaim]]:
    groups: dict[tuple[str, ...], list[ListedClaim]] = {}
    for claim in claims:
        if claim.status == "standing":
            groups.setdefault(key(claim), []).append(claim)
    return [groups[name] for name in sorted(groups)]


def _build_conflict(a: ListedClaim, b: ListedClaim, context: ClaimContext) -> Conflict:
    renditions: Agreement
    if a.digest and a.digest == b.digest:
        renditions = "same"
        finding = "Both name the same clips and labels, so look at the transform, model or scoring."
        if len(a.runs) == len(b.runs) == 1 and a.runs != b.runs:
            words = ["diff", *a.runs, *b.runs]
        elif a.scores and b.scores:
            words = _diff_command(a, b, context)
        else:
            words = ["run", str(a.pin), "--output", "SCORES", "--", "COMMAND"]
    elif differ_in_phase(a, b, context) and published_on_other_audio(a, b):
        renditions = "different"
        finding = f"{a.value} is on {a.rendition}; {b.value} is on {b.rendition}."
        words = _diff_command(a, b, context)
    else:
        pinned = [claim for claim in (a, b) if claim.digest]
        renditions = "different" if len(pinned) == 2 else "unknown"
        finding = (
            "The renditions were not pinned, so it is unknown whether they are the same.",
            "One rendition was not pinned, so it is unknown whether they are the same.",
            "The renditions are different, which may or may not account for the gap.",
        )[len(pinned)]
        words = _diff_command(a, b, context)
    return Conflict(
        a=a,
        b=b,
        gap=float(Decimal(b.value) - Decimal(a.value)),
        renditions=renditions,
        finding=finding,
        settle=manilock_command(*words),
        without_audio=manilock_command(*_explain_command(a, b, context)),
        resolution=resolve(a, b, context),
    )


def _diff_command(a: ListedClaim, b: ListedClaim, context: ClaimContext) -> list[str]:
    """Return the words of a `diff` command that compares two claims' data and scores."""
    a, b = sorted((a, b), key=lambda claim: not claim.scores)
    sides = [_pin_argument(a, "COPY_A", context), _pin_argument(b, "COPY_B", context)]
    if a.scores and not b.scores and normalize_name(b.metric) == "eer":
        return ["diff", *sides, "--scores", _scores_argument(a, "SCORES_A"), "--claimed", b.value]
    return [
        "diff",
        *sides,
        "--scores",
        _scores_argument(a, "SCORES_A"),
        "--scores",
        _scores_argument(b, "SCORES_B"),
    ]


def _explain_command(a: ListedClaim, b: ListedClaim, context: ClaimContext) -> list[str]:
    """Return the words of an `explain` command, which needs only scores."""
    a, b = sorted((a, b), key=lambda claim: (not claim.scores, not claim.pin))
    labelled = a if a.pin or not b.pin else b
    words = ["explain", _pin_argument(labelled, a.corpus, context), _scores_argument(a, "SCORES_A")]
    if a.scores and not b.scores and normalize_name(b.metric) == "eer":
        return [*words, "--claimed", b.value]
    return [*words, _scores_argument(b, "SCORES_B")]


def _pin_argument(claim: ListedClaim, placeholder: str, context: ClaimContext) -> str:
    if not claim.pin or not context.pin_version(claim):
        return placeholder
    is_current = context.pins[claim.pin].version == claim.version
    return claim.pin if is_current else f"{claim.pin}~{short_hash(claim.version)}"


def _scores_argument(claim: ListedClaim, placeholder: str) -> str:
    in_project = claim.scores and not claim.scores[0].path.startswith(LOCAL_PREFIX)
    return claim.scores[0].path if in_project else placeholder
