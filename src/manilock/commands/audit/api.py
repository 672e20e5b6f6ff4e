"""`audit`: find what would make an evaluation wrong, before its results are published."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from manilock.audio.compare.waveforms import Waveform, compare_waveforms, may_be_copies
from manilock.audio.verdict import AudioVerdict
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
from manilock.scan.clip_audio import pinned_files
from manilock.scan.clip_pairs import map_clip_pairs
from manilock.scan.workers import Workers
from manilock.tables.columns import parse_columns
from manilock.text import join_with_and, pluralize
from manilock.transforms.decode import PinnedAudio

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
    """Look for leaks, duplicates, label conflicts, shortcut features and bad clips.

    Each input is audited by itself and against the others.

    Args:
        names: The pins, manifests or protocol files to audit. By default, every pin with clips.
        recipe: One or more recipes of your own. They give the lineage and licence of the pins
            that were made with them, and say how to read protocol files.
        columns: Names for the columns of protocol files, as in "name,-,label".
        audio: Whether to confirm matches by reading audio. If false, only manifests are read.
        publish: Whether to check the gates for publishing too.
        policy: The policy file that sets those gates, in place of the project's own.
        project: The project's folder. By default it is found from the current folder.
        jobs: The number of worker processes.
        executor: An executor to use in place of a pool of processes.
        progress: A function that is called with a stage's name, the work done and the total.

    Returns:
        An `Audit`. Its `ok` is false if a finding makes an evaluation invalid or a gate fails.

    Raises:
        UsageError: A name is neither a pin nor a protocol file, there are no clips to audit, or
            the arguments do not fit together.
        InputError: A protocol, recipe or policy is invalid, or there are too many splits.
        ProjectError: The lock or a manifest is missing or damaged.
    """
    if policy is not None and not publish:
        raise UsageError("A policy sets the gates for publishing. Add --publish.")
    recipes = resolve_recipes(recipe)
    input_names = list(dict.fromkeys(as_tuple(names)))
    current_project = Project.find(project)
    opened = open_audit_inputs(
        input_names, recipes, current_project, parse_columns(as_tuple(columns)).protocol
    )
    inputs, sides = [audit_input for audit_input, _ in opened], [side for _, side in opened]
    if unused := [r.name for r in recipes if all(r is not i.recipe for i in inputs)]:
        raise UsageError(
            f"Nothing that is audited was made with the recipe {join_with_and(unused)}. "
            "Pin with it first, or leave it out."
        )
    if publish and not any(side.pin for side in sides):
        raise UsageError("The gates judge a pin and its runs. Name the pin of the test set too.")
    pool = Pool(inputs)
    with Workers(jobs, executor, progress) as workers:
        findings, properties = collect_findings(
            pool,
            lambda pairs, copies_only=False: (
                _compare_waveforms(pairs, copies_only, pool, sides, workers)
                if audio
                else [None] * len(pairs)
            ),
            workers.map,
        )
    parts = audited_parts(pool)
    pins = [
        _describe_pin(
            audit_input,
            side,
            [b for a, b in zip(pool.parts, parts, strict=True) if a.input is audit_input],
        )
        for audit_input, side in opened
    ]
    has_pin = any(side.pin for side in sides)
    omitted = omitted_training_pins([pin.name for pin in pins], current_project) if has_pin else ()
    result = Audit(
        ok=all(finding.severity != "invalid" for finding in findings),
        leak_free=rules_out_leaks(pins, findings) and not omitted,
        pins=tuple(pins),
        omitted=omitted,
        findings=tuple(findings),
        properties=tuple(properties),
        notes=(*_coverage_notes(pins, omitted), *_notes(opened, pool, findings, recipes)),
    )
    if not publish:
        return result
    # The gates load the code for runs and claims, which would slow the start of every other audit.
    from manilock.commands.gates.api import check_gates

    gates = check_gates(
        *input_names,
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
        ok=result.ok and gates.ok,
        gates=gates.gates,
        policy=gates.policy,
        policy_sha256=gates.policy_sha256,
        gated=gates.pins,
        notes=(*result.notes, *gates.notes),
    )


def _describe_pin(
    audit_input: AuditInput, side: OpenRendition, parts: Sequence[AuditedPart]
) -> AuditedPin:
    return AuditedPin(
        name=audit_input.name,
        corpus=audit_input.corpus,
        version=side.pin.version if side.pin else None,
        clips=len(audit_input.manifest.clips),
        absent=side.pin.counts.absent if side.pin else 0,
        splits={part.split: part.clips for part in parts if part.split},
        parts=tuple(parts),
    )


def _compare_waveforms(
    pairs: Sequence[tuple[int, int]],
    copies_only: bool,
    pool: Pool,
    sides: Sequence[OpenRendition],
    workers: Workers,
) -> list[AudioVerdict | None]:
    """Compare pairs of the pool's rows by waveform, giving None where audio is not available."""
    rows = sorted({row for pair in pairs for row in pair})
    clips = pool.take(np.array(rows, np.int64), "id", "sha256", *PinnedAudio._fields)
    ids = zip(rows, clips["id"].to_pylist(), strict=True)
    refs = [sides[pool.input_index[row]].audio().get(id) for row, id in ids]
    files = dict(zip(rows, pinned_files(clips, refs), strict=True))
    work = partial(_compare_candidates, copies_only)
    return map_clip_pairs(work, [(files[a], files[b]) for a, b in pairs], workers, "Comparing")


def _compare_candidates(copies_only: bool, a: Waveform, b: Waveform) -> AudioVerdict | None:
    if copies_only and not may_be_copies(a, b):
        return None
    return compare_waveforms(a, b, same_speed=True)


def _coverage_notes(pins: Sequence[AuditedPin], omitted: Sequence[str]) -> Iterator[str]:
    """Say where a leak would not have been detected."""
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
    recipes: Sequence[Recipe],
) -> Iterator[str]:
    """Say what was not checked, so that silence is not taken for a pass."""
    if protocol_files := [
        audit_input.name
        for audit_input, _ in opened
        if audit_input.manifest.clips["sha256"].null_count
    ]:
        files = pluralize(len(protocol_files), "protocol file")
        yield f"No audio comes with {files}: only ids and fields were compared."
        if len(protocol_files) < len(opened):
            yield "A protocol file's ids are not compared with a pin's. Pin it to look for leaks."
    for (i, a), (j, b) in combinations(enumerate(pool.parts), 2):
        if a.input is not b.input and not pool.apart[i, j]:
            yield (
                f"{a.input.name} and {b.input.name} are renditions of one corpus: what they "
                "share is a leak only between different splits."
            )
            break
    # The lock keeps the licence of a user's recipe, but not its lineage.
    without_given_recipe = [
        (audit_input, side.pin)
        for audit_input, side in opened
        if side.pin and audit_input.recipe not in recipes
    ]
    if user_recipes := {
        pin.recipe
        for audit_input, pin in without_given_recipe
        if pin.own_recipe or not audit_input.recipe
    } - {""}:
        names = join_with_and(sorted(user_recipes))
        yield f"For the lineage in the recipe {names}, add --recipe FILE."
    if any(finding.by == "sketch" for finding in findings):
        yield "A match by sketch was not confirmed with the audio."
    if set(pool.table["media"].unique().to_pylist()) - {"audio", None}:
        yield "Images and videos were compared by their bytes alone."
