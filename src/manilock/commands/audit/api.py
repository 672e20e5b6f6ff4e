"""`audit`: find what would make an evaluation wrong, before its results are published."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from manilock.audio.compare.verdict import AudioVerdict
from manilock.commands.audit.coverage import audited_parts, rules_out_leaks
from manilock.commands.audit.findings import collect_findings
from manilock.commands.audit.inputs import omitted_training_pins, open_audit_inputs
from manilock.commands.audit.pool import AuditInput, Pool
from manilock.commands.shared.arguments import PathLike, Recipes, Texts, as_tuple, resolve_recipes
from manilock.commands.shared.rendition import OpenRendition
from manilock.errors import UsageError
from manilock.model.recipe import Recipe
from manilock.model.runtime import Progress
from manilock.project.project import Project
from manilock.results.audit import Audit, AuditedPart, AuditedPin, AuditFinding
from manilock.scan.clip_audio import PinnedFile, compare_clip_pairs
from manilock.scan.workers import Workers
from manilock.tables.columns import parse_columns
from manilock.text import join_with_and, pluralize

if TYPE_CHECKING:
    from concurrent.futures import Executor


def audit(
    *names: PathLike,
    recipe: Recipes = None,
    columns: Texts = (),
    audio: bool = True,
    publish: bool = False,
    policy: PathLike | None = None,
    project: PathLike | None = None,
    jobs: int | None = None,
    executor: "Executor | None" = None,
    progress: Progress | None = None,
) -> Audit:
    """Audit the named pins or protocol files, or all pins, each by itself and against the others.

    `recipe` gives one or more recipes of your own, for the lineage and licence of the pins that
    were made with them, or to read protocol files by. `columns` names the columns of protocol
    files, as in "name,-,label". Without `audio`, only manifests are read. `publish` also checks
    the gates for publishing, by the `policy` file or the project's own.
    """
    if policy is not None and not publish:
        raise UsageError("A policy sets the gates for publishing. Add --publish.")
    recipes = resolve_recipes(recipe)
    texts = list(dict.fromkeys(as_tuple(names)))
    found = Project.find(project)
    opened = open_audit_inputs(texts, recipes, found, parse_columns(as_tuple(columns)).protocol)
    subjects, sides = [subject for subject, _ in opened], [side for _, side in opened]
    if unused := [one.name for one in recipes if all(one is not s.recipe for s in subjects)]:
        raise UsageError(
            f"Nothing that is audited was made with the recipe {join_with_and(unused)}. "
            "Pin with it "
            "first, or leave it out."
        )
    if publish and not any(side.pin for side in sides):
        raise UsageError("The gates judge a pin and its runs. Name the pin of the test set too.")
    pool = Pool(subjects)
    with Workers(jobs, executor, progress) as workers:
        findings, properties = collect_findings(
            pool,
            lambda pairs: _listen(pairs, pool, sides, workers) if audio else [None] * len(pairs),
        )
    parts = audited_parts(pool)
    pins = [
        _audited_pin(s, side, [b for a, b in zip(pool.parts, parts, strict=True) if a.subject is s])
        for s, side in opened
    ]
    has_pin = any(side.pin for side in sides)
    omitted = omitted_training_pins([pin.name for pin in pins], found) if has_pin else ()
    result = Audit(
        ok=all(finding.severity != "invalid" for finding in findings),
        leak_free=rules_out_leaks(pins, findings) and not omitted,
        pins=tuple(pins),
        omitted=omitted,
        findings=tuple(findings),
        properties=tuple(properties),
        notes=(*_gaps(pins, omitted), *_notes(opened, pool, findings, recipes)),
    )
    if not publish:
        return result
    from manilock.commands.gates.api import check_gates

    judged = check_gates(
        *texts,
        audit=result,
        policy=policy,
        recipe=recipes,
        project=project,
        jobs=jobs,
        executor=executor,
        progress=progress,
    )
    return replace(
        result,
        ok=result.ok and judged.ok,
        gates=judged.gates,
        policy=judged.policy,
        policy_sha256=judged.policy_sha256,
        gated=judged.pins,
        notes=(*result.notes, *judged.notes),
    )


def _audited_pin(
    subject: AuditInput, side: OpenRendition, parts: Sequence[AuditedPart]
) -> AuditedPin:
    return AuditedPin(
        name=subject.name,
        corpus=subject.corpus,
        version=side.pin.version if side.pin else None,
        clips=len(subject.manifest.clips),
        absent=side.pin.counts.absent if side.pin else 0,
        splits={part.split: part.clips for part in parts if part.split},
        parts=tuple(parts),
    )


def _listen(
    pairs: Sequence[tuple[int, int]], pool: Pool, sides: Sequence[OpenRendition], workers: Workers
) -> list[AudioVerdict | None]:
    rows = sorted({row for pair in pairs for row in pair})
    clips = pool.take(np.array(rows, np.int64), "id", "sha256").to_pylist()
    at_hand = {
        row: PinnedFile(item, clip["sha256"])
        for row, clip in zip(rows, clips, strict=True)
        if (item := sides[pool.subject[row]].audio().get(clip["id"]))
    }
    audible = [(a, b) for a, b in pairs if a in at_hand and b in at_hand]
    verdicts = compare_clip_pairs([(at_hand[a], at_hand[b]) for a, b in audible], workers)
    return list(map(dict(zip(audible, verdicts, strict=True)).get, pairs))


def _gaps(pins: Sequence[AuditedPin], omitted: Sequence[str]) -> Iterator[str]:
    """Say where a leak would not have been seen."""
    uses = {part.use for pin in pins for part in pin.parts}
    if omitted:
        yield f"Overlap with the training data in {join_with_and(omitted)} was not looked for."
    elif "train" not in uses:
        yield "No training data was audited. Pin it as NAME@train, or with a split called train."
    elif len(uses) == 1:
        yield "Only training data was audited. Audit the test set with it."
    if names := [pin.name for pin in pins if pin.version and any(p.undecoded for p in pin.parts)]:
        yield f"The audio of {join_with_and(names)} was pinned by bytes only, and compared only so."
    if names := [pin.name for pin in pins if pin.absent]:
        yield f"The listed clips that are absent from {join_with_and(names)} were not compared."


def _notes(
    opened: Sequence[tuple[AuditInput, OpenRendition]],
    pool: Pool,
    findings: Sequence[AuditFinding],
    given: Sequence[Recipe],
) -> Iterator[str]:
    """Say what was not checked, so that silence is not taken for a pass."""
    if lists := [s.name for s, _ in opened if s.manifest.clips["sha256"].null_count]:
        files = pluralize(len(lists), "protocol file")
        yield f"No audio comes with {files}: only ids and fields were compared."
        if len(lists) < len(opened):
            yield "A protocol file's ids are not compared with a pin's. Pin it to look for leaks."
    for (i, a), (j, b) in combinations(enumerate(pool.parts), 2):
        if a.subject is not b.subject and not pool.apart[i, j]:
            yield (
                f"{a.subject.name} and {b.subject.name} are renditions of one corpus: what they "
                "share is a leak only between different splits."
            )
            break
    # The lock keeps the licence of a user's recipe, but not its lineage.
    unseen = [(s, side.pin) for s, side in opened if side.pin and s.recipe not in given]
    if own := {pin.recipe for s, pin in unseen if pin.own_recipe or not s.recipe} - {""}:
        yield f"For the lineage in the recipe {join_with_and(sorted(own))}, add --recipe FILE."
    if any(finding.by == "sketch" for finding in findings):
        yield "A match by sketch was not confirmed with the audio."
    if set(pool.stored["media"].unique().to_pylist()) - {"audio", None}:
        yield "Images and videos were compared by their bytes alone."
