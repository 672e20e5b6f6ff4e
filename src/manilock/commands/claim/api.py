"""`claim` and `conflicts`: record a result with its evidence, and list those that disagree."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from manilock.commands.claim.conflicts import (
    claim_history,
    conflicts_across,
    find_conflicts,
    normalize_name,
)
from manilock.commands.shared.arguments import PathLike, Paths, Texts, as_tuple
from manilock.commands.shared.run_comparison import pins_read
from manilock.commands.shared.run_evidence import reproduces
from manilock.errors import UsageError
from manilock.model.lock import Pin, check_name
from manilock.model.recipe import Recipe
from manilock.model.records import (
    FIGURE,
    UNPINNED,
    Claim,
    ClaimRecord,
    Withdrawal,
    new_record,
    record_path,
)
from manilock.model.scores import ScoreSettings
from manilock.model.selection import parse_splits
from manilock.project.project import Project
from manilock.project.recipes import built_in_recipes, find_recipe
from manilock.project.records import Records, resolve_id
from manilock.project.redact import Redactor
from manilock.results.diff import Side
from manilock.results.records import ClaimResult, Conflict, Conflicts, ListedClaim
from manilock.text import truncated_list


def claim(
    name: str | None = None,
    *,
    system: str | None = None,
    value: str | float | None = None,
    metric: str = "eer",
    n: int | None = None,
    sd: str | float | None = None,
    split: Texts = (),
    source: str | None = None,
    unpinned: bool = False,
    rendition: str | None = None,
    scores: Paths | None = None,
    run: Texts = (),
    protocol: PathLike | None = None,
    supersede: str | None = None,
    withdraw: str | None = None,
    reason: str | None = None,
    project: PathLike | None = None,
    **scoring: Any,
) -> ClaimResult:
    """Record a result on the pin `name`, or on a copy of that corpus which nobody pinned.

    A `value` alone is `reported`. With `scores` it is `recomputed` by `score`, which takes the
    other keywords; and `reproduced` if a verified run on this version of the pin wrote them.
    `supersede` and `withdraw` take an earlier claim's id, and need a `reason`. A `run` gives its
    only pin and its detector, where those are not named.
    """
    if unknown := sorted(scoring.keys() - set(ScoreSettings.__struct_fields__)):
        raise UsageError(
            f"claim() has no keyword '{unknown[0]}'. `help(manilock.claim)` lists its keywords."
        )
    found = Project.find(project)
    records, told = Records(found), Redactor(found.root).text
    reason = told(reason or "").strip()
    if bool(reason) != bool(supersede or withdraw):
        raise UsageError('--supersede and --withdraw go with --reason "TEXT", for the history.')
    if withdraw:
        if name or system or scores or run or supersede or value is not None or scoring:
            raise UsageError("--withdraw takes only --reason. To correct a claim, use --supersede.")
        id = _standing(records, withdraw).id
        return _keep(found, Withdrawal(**new_record("claim"), withdraws=id, reason=reason), id)

    earlier = _standing(records, supersede) if supersede else None
    if earlier and not name:
        name, unpinned = earlier.pin or earlier.corpus, unpinned or not earlier.pin
    system = (system or "").strip() or (earlier.system if earlier else "")
    if first := next(map(records.run, as_tuple(run)), None):
        tested = list({kept.pin for kept in first.scores if not kept.doubt} or pins_read(first))
        name = name or (tested[0] if len(tested) == 1 else None)
        system = system or first.system
    if not name or not system or not metric.strip():
        raise UsageError("Say what the result is of, as in: manilock claim dfadd --system AASIST")
    pins = found.lock().pins
    pin = None if unpinned or protocol else pins.get(check_name(name))
    if "@" in name and not (pin or unpinned or protocol):
        raise UsageError(f"There is no pin '{name}'. Check the spelling, or add --unpinned.")
    if n is not None and n < 1:
        raise UsageError(f"--n is {n}. Give the number of runs that the value is the mean of.")
    stated = Claim(
        corpus=_corpus(name, pins.get(name)),
        split=told(
            "+".join(sorted(parse_splits(as_tuple(split)) or (pin.counts.splits if pin else ())))
        ),
        system=told(system),
        metric=told(metric.strip().lower()),
        value=_figure(value, "--value") or "",
        n=n,
        sd=_figure(sd, "--sd"),
        source=told(source or ""),
        evidence="reported",
        version=pin.version if pin else UNPINNED,
        pin=name if pin else None,
        digest=pin.digest if pin else None,
        rendition=told(rendition or ""),
    )
    if stated.metric == "eer" and stated.value and not 0 <= float(stated.value) <= 100:
        raise UsageError(f"An EER of {stated.value} is impossible. Give it in percent, 0 to 100.")
    notes: list[str] = []
    if scores or run:
        from manilock.commands.claim.evidence import recompute_claim

        scoring["split"] = split
        stated, notes = recompute_claim(
            found, stated, as_tuple(scores), as_tuple(run), protocol, scoring
        )
    elif not stated.value or scoring or protocol:
        raise UsageError(
            "Give the result with --value; or give --scores FILE or --run RUN, to which the "
            "options for scoring belong."
        )
    for record in () if earlier else records.claims():
        same = isinstance(record, ClaimRecord) and record.claim == stated
        if same and _all_claims(records)[record.id].status == "standing":
            return _result(found, record.id, record.id, ["It was recorded already."])
    made = ClaimRecord(**new_record("claim"), claim=stated, reason=reason)
    return _keep(found, replace(made, supersedes=earlier.id if earlier else ""), made.id, notes)


def conflicts(corpus: str | None = None, *, project: PathLike | None = None) -> Conflicts:
    """List the published and recorded results that disagree beyond their printed precision."""
    found = Project.find(project)
    pins, claims = found.lock().pins, list(_all_claims(Records(found)).values())
    if corpus is not None:
        known = {claim.corpus for claim in claims} | {recipe.name for recipe in built_in_recipes()}
        known |= {_corpus(name, pin) for name, pin in pins.items()}
        wanted = normalize_name(_corpus(corpus, pins.get(corpus)))
        if wanted not in map(normalize_name, known):
            raise UsageError(
                f"There is no corpus '{corpus}'. Use one of: {truncated_list(sorted(known), 12)}."
            )
        claims = [claim for claim in claims if normalize_name(claim.corpus) == wanted]
    groups = find_conflicts(claims, pins)
    standing = sum(claim.status == "standing" for claim in claims)
    return Conflicts(ok=not groups, claims=standing, conflicts=tuple(groups))


def conflicts_between(a: Side, b: Side, project: PathLike | None = None) -> tuple[Conflict, ...]:
    """Return the conflicts of a claim on one side of a diff with a claim on the other."""
    if not a.version or not b.version or a.version == b.version:
        return ()
    found = Project.find(project)
    claims = _all_claims(Records(found, [])).values()  # A damaged record must not stop a diff.
    return tuple(conflicts_across(a, b, claims, found.lock().pins))


def _all_claims(records: Records) -> dict[str, ListedClaim]:
    return list_claims(records, built_in_recipes())


def _standing(records: Records, text: str) -> ListedClaim:
    claims = _all_claims(records)
    found = claims[resolve_id(text, list(claims), "claim")]
    if found.status != "standing":
        raise UsageError(f"{found.id} is {found.status} already. See `manilock show {found.id}`.")
    return found


def _corpus(name: str, pin: Pin | None) -> str:
    corpus = (pin.recipe if pin else "") or name.partition("@")[0]
    return recipe.name if (recipe := find_recipe(corpus)) else corpus


def _figure(given: str | float | None, option: str) -> str | None:
    if given is None:
        return None
    text = str(given).strip().removesuffix("%").strip()
    if not re.fullmatch(FIGURE, text):
        raise UsageError(f"{option} is '{given}'. Write the number as it was printed, like 41.86.")
    return text


def _keep(
    project: Project, record: ClaimRecord | Withdrawal, about: str, notes: Iterable[str] = ()
) -> ClaimResult:
    _all_claims(records := Records(project))  # Stop at a damaged record before adding to them.
    return _result(project, records.write(record).id, about, notes)


def _result(project: Project, record: str, about: str, notes: Iterable[str]) -> ClaimResult:
    claims = _all_claims(Records(project))
    pairs = (
        p for group in find_conflicts(claims.values(), project.lock().pins) for p in group.pairs
    )
    return ClaimResult(
        file=record_path(record),
        claim=claims[about],
        conflicts=tuple(pair for pair in pairs if about in (pair.a.id, pair.b.id)),
        notes=tuple(notes),
    )


def list_claims(records: Records, recipes: Iterable[Recipe] = ()) -> dict[str, ListedClaim]:
    """Return every claim by its id, as `reproduced` only where its runs bear that out."""
    stored = records.claims()
    claims = claim_history(recipes, stored)
    # Format 1 gave that level to a run that was only assumed to have read the data.
    old = [claims[r.id] for r in stored if r.format == 1 and r.id in claims and claims[r.id].runs]
    runs = {run.id: run for run in records.runs()} if old else {}
    for claim in old:
        if not all(
            id in runs and reproduces(records.project, runs[id], claim, file.sha256)
            for id, file in zip(claim.runs, claim.scores, strict=True)
        ):
            claims[claim.id] = replace(claim, evidence="recomputed")
    return claims
