"""`claim` and `conflicts`: record a result with its evidence, and list those that disagree."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from manilock.commands.claim.conflicts import (
    claim_history,
    conflicts_across,
    disagree,
    find_conflicts,
    normalize_name,
)
from manilock.commands.claim.explanations import ClaimTest, record_explanation
from manilock.commands.claim.resolutions import ClaimContext
from manilock.commands.shared.arguments import PathLike, Paths, Texts, as_tuple
from manilock.commands.shared.run_comparison import pins_read
from manilock.commands.shared.run_evidence import reproduces
from manilock.errors import UsageError
from manilock.model.lock import Pin, check_name
from manilock.model.metrics import (
    METRICS,
    TDCF_WITHOUT_FORM,
    known_metric,
    metric_key,
    metric_label,
)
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
from manilock.project.recipes import built_in_recipes, find_recipe, refuse_ambiguous
from manilock.project.records import Records, matching_ids, resolve_id
from manilock.project.redact import Redactor
from manilock.results.diff import Side
from manilock.results.records import ClaimResult, Conflict, Conflicts, ListedClaim
from manilock.text import manilock_command, truncated_list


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
    ablation: str | None = None,
    scores: Paths | None = None,
    run: Texts = (),
    protocol: PathLike | None = None,
    recipe: Recipe | PathLike | None = None,
    supersede: str | None = None,
    withdraw: str | None = None,
    reason: str | None = None,
    project: PathLike | None = None,
    **scoring: Any,
) -> ClaimResult:
    """Record a result, with the evidence for it.

    A `value` alone is `reported`. A result that is computed from score files is `recomputed`, and
    it is `reproduced` if a verified run on this version of the pin wrote them.

    Args:
        name: The pin that the result was measured on, or a corpus that is not pinned. By default it
            is the only pin of `run`, or that of the claim to supersede.
        system: The detector. By default it is that of the claim to supersede, or of `run`.
        value: The result, with the digits that were printed. With score files it is optional, and
            must agree with them.
        metric: What the value measures. An EER is in percent. Score files also give "min_dcf",
            "act_dcf", "cllr", "min_tdcf" (the revised form) and "min_tdcf_legacy".
        n: The number of runs that the value is the mean of.
        sd: The sample standard deviation of those runs.
        split: The splits that the result covers. By default they are the pin's.
        source: Where the result was published, such as a paper and its table.
        unpinned: State that the result was not measured on the pin called `name`.
        rendition: What is known about data that was not pinned.
        ablation: What was changed on purpose, so that the result does not conflict with others.
        scores: The score files to compute the result from, one for each seed.
        run: The runs whose outputs to compute the result from, one for each seed.
        protocol: A protocol file with the labels, for scores on data that is not pinned. It is not
            needed where the recipe of `name` reads the labels from the clips' names.
        recipe: The recipe to read `protocol` by, if it is not the built-in one of `name`.
        supersede: The id of an earlier claim that this one corrects.
        withdraw: The id of a claim or an explanation to withdraw. It stays in the history.
        reason: Why the earlier claim is superseded or withdrawn. Both require it.
        project: The project's folder. By default it is found from the working folder.
        **scoring: The keywords of `score` that say how scores are read: `rule`, `higher`,
            `bonafide`, `column`, `columns`, `where`, `by`, `threshold`, `tuned_threshold`,
            `bootstrap`, `resample`, `seed`, `asv_scores` and `asv_errors`.

    Returns:
        The claim, the file of its record, and its conflicts with other claims.

    Raises:
        UsageError: The arguments are incomplete or contradict each other or the scores.
        InputError: A score file cannot be read, or holds the scores of other audio.
        ProjectError: The lock or an earlier record is damaged.
    """
    if unknown := sorted(scoring.keys() - {*ScoreSettings.__struct_fields__, "asv_scores"}):
        raise UsageError(
            f"claim() has no keyword '{unknown[0]}'. `help(manilock.claim)` lists its keywords."
        )
    current_project = Project.find(project)
    records, redact = Records(current_project), Redactor(current_project.root).text
    reason = redact(reason or "").strip()
    if bool(reason) != bool(supersede or withdraw):
        raise UsageError(
            '--supersede and --withdraw go with --reason "TEXT". Give both or neither.'
        )
    if withdraw:
        if name or system or scores or run or supersede or value is not None or scoring:
            raise UsageError("--withdraw takes only --reason. To correct a claim, use --supersede.")
        explanations = matching_ids(withdraw, [record.id for record in records.explanations()])
        id = explanations[0] if len(explanations) == 1 else _find_active_claim(records, withdraw).id
        return _save_record(
            current_project, Withdrawal(**new_record("claim"), withdraws=id, reason=reason), id
        )

    earlier = _find_active_claim(records, supersede) if supersede else None
    if earlier and not name:
        name, unpinned = earlier.pin or earlier.corpus, unpinned or not earlier.pin
    system = (system or "").strip() or (earlier.system if earlier else "")
    if first_run := next(map(records.run, as_tuple(run)), None):
        tested = list(
            {stored.pin for stored in first_run.scores if not stored.doubt} or pins_read(first_run)
        )
        name = name or (tested[0] if len(tested) == 1 else None)
        system = system or first_run.system
    if not name or not system or not metric.strip():
        raise UsageError(
            "Name the data and the system, as in: manilock claim dfadd --system AASIST"
        )
    pins = current_project.lock().pins
    if name not in pins and scores and not protocol and os.path.isfile(name):
        raise UsageError(
            f"{name} is a file, and a claim needs the name of a corpus. If the file has the "
            f"labels, write `{manilock_command('claim', 'CORPUS', '--protocol', name)}` with the "
            "same options."
        )
    pin = None if unpinned or protocol else pins.get(check_name(name))
    if "@" in name and not (pin or unpinned or protocol):
        raise UsageError(f"There is no pin '{name}'. Check the spelling, or add --unpinned.")
    if name not in pins and not earlier:
        refuse_ambiguous(name)
    if n is not None and n < 1:
        raise UsageError(f"--n is {n}. Give the number of runs that the value is the mean of.")
    stated = Claim(
        corpus=corpus_name(name, pins.get(name)),
        split=redact(
            "+".join(sorted(parse_splits(as_tuple(split)) or (pin.counts.splits if pin else ())))
        ),
        system=redact(system),
        metric=redact(metric_key(metric)),
        value=parse_figure(value, "--value") or "",
        n=n,
        sd=parse_figure(sd, "--sd"),
        source=redact(source or ""),
        evidence="reported",
        version=pin.version if pin else UNPINNED,
        pin=name if pin else None,
        digest=pin.digest if pin else None,
        rendition=redact(rendition or ""),
        ablation=redact(ablation or "").strip(),
    )
    notes = _check_figure(stated)
    if scores or run:
        # This loads Arrow and NumPy, which listing claims does without.
        from manilock.commands.claim.evidence import recompute_claim

        scoring["split"] = split
        stated, notes = recompute_claim(
            current_project, stated, as_tuple(scores), as_tuple(run), protocol, recipe, scoring
        )
    elif not stated.value or scoring or protocol or recipe:
        raise UsageError(
            "Give the result with --value, or compute it with --scores FILE or --run RUN. "
            "The options for scoring need --scores or --run."
        )
    elif not stated.split and (known := find_recipe(stated.corpus)) and known.phases:
        raise UsageError(
            f"A figure on {known.name} depends on its phases, so say which it is for: --split "
            f"{known.phases[0]} as the organisers do, or --split {','.join(known.phases)} for all."
        )
    for record in () if earlier else records.claims():
        same = isinstance(record, ClaimRecord) and record.claim == stated
        if same and _all_claims(records)[record.id].status == "standing":
            return _build_result(
                current_project, record.id, record.id, ["It was recorded already."]
            )
    new_claim = ClaimRecord(**new_record("claim"), claim=stated, reason=reason)
    return _save_record(
        current_project,
        replace(new_claim, supersedes=earlier.id if earlier else ""),
        new_claim.id,
        notes,
    )


def conflicts(
    corpus: str | None = None,
    *,
    explain: tuple[str | float, str | float] | None = None,
    reason: str | None = None,
    project: PathLike | None = None,
) -> Conflicts:
    """List the published and recorded results that disagree, and that nothing accounts for.

    Args:
        corpus: List only the conflicts on this corpus, or on the corpus of this pin.
        explain: First record `reason` against the conflict between these two claims. Each is an
            id, or a figure that stands for all the claims that agree with it.
        reason: Why the two differ.
        project: The project's folder. By default it is found from the working folder.

    Returns:
        The open conflicts, grouped by corpus, split, system and metric. `ok` is true if there are
        none. Differences that are explained, deliberate or within an EER rule are listed apart.

    Raises:
        UsageError: No pin, recipe or claim has that corpus, or `explain` names no open conflict.
        ProjectError: The lock or a record is damaged.
    """
    records, reason = Records(Project.find(project)), (reason or "").strip()
    if bool(explain) != bool(reason):
        raise UsageError('--explain goes with --reason "TEXT". Give both or neither.')
    claims = _claims_on(corpus, records)
    if explain:
        sides = {str(text): _claim_test(str(text), claims) for text in explain}
        if len(sides) != 2:
            raise UsageError("--explain takes two different claims, by their ids or figures.")
        groups = find_conflicts(claims, _context(records)).conflicts
        record_explanation(records, groups, sides, reason)
    return find_conflicts(claims, _context(records))


def _claims_on(corpus: str | None, records: Records) -> list[ListedClaim]:
    pins, claims = records.project.lock().pins, list(_all_claims(records).values())
    if corpus is None:
        return claims
    known = {claim.corpus for claim in claims} | {recipe.name for recipe in built_in_recipes()}
    known |= {corpus_name(name, pin) for name, pin in pins.items()}
    wanted = normalize_name(corpus_name(corpus, pins.get(corpus)))
    if wanted not in map(normalize_name, known):
        refuse_ambiguous(corpus)
        raise UsageError(
            f"There is no corpus '{corpus}'. Use one of: {truncated_list(sorted(known), 20)}."
        )
    return [claim for claim in claims if normalize_name(claim.corpus) == wanted]


def _claim_test(text: str, claims: Sequence[ListedClaim]) -> ClaimTest:
    """Return a test for the claims that an id or a figure names."""
    ids = [claim.id for claim in claims]
    if re.fullmatch(FIGURE, text) and not matching_ids(text, ids):
        return lambda claim: not disagree(claim.value, text)
    id = resolve_id(text, ids, "claim")
    return lambda claim: claim.id == id


def _context(records: Records) -> ClaimContext:
    # A damaged run only loses its settings, by which an ablation is recognised.
    runs = Records(records.project, []).runs() if records.ids("claim") else []
    return ClaimContext(
        pins=records.project.lock().pins,
        recipes={recipe.name: recipe for recipe in built_in_recipes()},
        runs={run.id: run for run in runs},
        explanations=records.explanations(),
    )


def conflicts_between(a: Side, b: Side, project: PathLike | None = None) -> tuple[Conflict, ...]:
    """Return the conflicts of a claim on one side of a diff with a claim on the other."""
    if not a.version or not b.version or a.version == b.version:
        return ()
    records = Records(Project.find(project), [])  # A damaged record must not stop a diff.
    return tuple(conflicts_across(a, b, _all_claims(records).values(), _context(records)))


def _all_claims(records: Records) -> dict[str, ListedClaim]:
    return list_claims(records, built_in_recipes())


def _find_active_claim(records: Records, text: str) -> ListedClaim:
    """Return the claim with this id, which must not be superseded or withdrawn."""
    claims = _all_claims(records)
    claim = claims[resolve_id(text, list(claims), "claim")]
    if claim.status != "standing":
        raise UsageError(f"{claim.id} is {claim.status} already. See `manilock show {claim.id}`.")
    return claim


def corpus_name(name: str, pin: Pin | None) -> str:
    """Return the corpus under which the claims on a pin, or on any other name, are filed."""
    corpus = (pin.recipe if pin else "") or name.partition("@")[0]
    return recipe.name if (recipe := find_recipe(corpus)) else corpus


def _check_figure(claim: Claim) -> list[str]:
    """Refuse a value that its metric cannot have, and return notes on the metric."""
    is_formless = claim.metric == TDCF_WITHOUT_FORM
    name = "min_tdcf" if is_formless else known_metric(claim.metric)
    if name and claim.value and not 0 <= float(claim.value) <= (metric := METRICS[name]).worst:
        limits = "in percent, 0 to 100" if name == "eer" else f"from 0 to {metric.worst:g}"
        what = "An EER" if name == "eer" else f"A value for {metric_label(claim.metric)}"
        raise UsageError(f"{what} of {claim.value} is impossible. Give it {limits}.")
    if is_formless:
        return ["If its form is known, say --metric min_tdcf_legacy (2019) or min_tdcf (2021)."]
    return []


def parse_figure(value: str | float | None, option: str) -> str | None:
    """Return a figure with the digits that were printed. `option` names it in an error."""
    if value is None:
        return None
    text = str(value).strip().removesuffix("%").strip()
    if not re.fullmatch(FIGURE, text):
        raise UsageError(f"{option} is '{value}'. Write the number as it was printed, like 41.86.")
    return text


def _save_record(
    project: Project, record: ClaimRecord | Withdrawal, claim_id: str, notes: Iterable[str] = ()
) -> ClaimResult:
    _all_claims(records := Records(project))  # Stop at a damaged record before adding to them.
    return _build_result(project, records.write(record).id, claim_id, notes)


def _build_result(
    project: Project, record: str, claim_id: str, notes: Iterable[str]
) -> ClaimResult:
    claims = _all_claims(records := Records(project))
    groups = find_conflicts(list(claims.values()), _context(records)).conflicts
    pairs = (pair for group in groups for pair in group.pairs)
    return ClaimResult(
        file=record_path(record),
        claim=claims.get(claim_id),
        conflicts=tuple(pair for pair in pairs if claim_id in (pair.a.id, pair.b.id)),
        notes=tuple(notes),
    )


def list_claims(records: Records, recipes: Iterable[Recipe] = ()) -> dict[str, ListedClaim]:
    """Return every claim by its id. One is `reproduced` only if its runs support that."""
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
