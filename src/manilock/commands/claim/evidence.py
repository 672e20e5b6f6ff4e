"""A claim's evidence: its figure as computed from score files, and the runs that wrote them."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from msgspec.structs import replace

from manilock.commands.claim.conflicts import disagree
from manilock.commands.score.api import open_asv_scores, score_rows, with_official_phase
from manilock.commands.score.join import validate_settings
from manilock.commands.score.labels import open_labels, open_recipe
from manilock.commands.score.origin import check_origins
from manilock.commands.score.run_scores import only_output, read_output
from manilock.commands.score.score_files import (
    read_score_file,
    store_scores,
)
from manilock.commands.score.stored_labels import store_labels, without_folders
from manilock.commands.shared.arguments import PathLike, absolute
from manilock.commands.shared.run_evidence import find_doubt, pin_for, reproduces
from manilock.errors import UsageError
from manilock.model.metrics import METRICS, TDCF_WITHOUT_FORM, MetricName, known_metric
from manilock.model.recipe import Recipe
from manilock.model.records import Claim, RecordedFile, RunRecord, TransformUse, evidence_level
from manilock.model.scores import ScoreResult
from manilock.project.project import Project
from manilock.project.recipes import find_recipe
from manilock.project.records import Records
from manilock.project.redact import Redactor
from manilock.scan.file_hashes import hash_path
from manilock.scan.workers import Workers
from manilock.text import pluralize, truncated_list


def recompute_claim(
    project: Project,
    stated: Claim,
    files: Sequence[str],
    runs: Sequence[str],
    protocol: PathLike | None,
    recipe: Recipe | PathLike | None,
    scoring: Mapping[str, Any],
) -> tuple[Claim, list[str]]:
    """Compute a claim's figure from score files or runs. Return the claim, and notes on it."""
    metric = _computed_metric(stated)
    built_in = find_recipe(stated.corpus)
    if not (stated.pin or protocol or (built_in and files and not recipe)):
        raise UsageError(
            f"Scores need labels, and this claim is not on a pin of '{stated.corpus}'. Name a pin, "
            "or give --protocol FILE."
        )
    records, redactor = Records(project), Redactor(project.root)
    named_runs = [records.run(text) for text in runs]
    settings = validate_settings(**{k: v for k, v in scoring.items() if k != "asv_scores"})
    if protocol:
        side = open_labels(os.fspath(protocol), project, settings, recipe=recipe or built_in)
    elif stated.pin:
        side = open_labels(stated.pin, project, settings, recipe=recipe)
    else:
        assert built_in
        side = open_recipe(built_in, files, settings)
    settings = with_official_phase(side, settings)

    def hash_file(file: PathLike) -> RecordedFile:
        return hash_path(absolute(file), redactor.path(absolute(file)), Workers(1))

    if files:
        rows = [read_score_file(side, file, settings) for file in files]
        scores = tuple(map(hash_file, files))
    else:
        scores = tuple(only_output(run, stated.pin) for run in named_runs)
        pairs = zip(named_runs, scores, strict=True)
        rows = [read_output(project, side, run, file, settings) for run, file in pairs]
    warnings = check_origins(project, side, rows)
    result = score_rows(side, rows, settings, open_asv_scores(scoring.get("asv_scores"), settings))
    value, seeds = f"{_value_to_claim(result, metric):.6f}", result.spreads.get(metric)
    if stated.value and disagree(stated.value, value):
        raise UsageError(
            f"The scores give {'an EER' if metric == 'eer' else METRICS[metric].label} of {value}, "
            f"not {stated.value}. Record two claims, one with --value and one with --scores, and "
            "`manilock conflicts` will list them."
        )
    if [file.sha256 for file in scores] != [file.sha256 for file in result.files]:
        raise UsageError(
            f"{truncated_list(files)} changed while it was being scored. Wait until it is "
            "completely written, and try again."
        )
    for run in named_runs:
        if not any(run.wrote(file.sha256) for file in scores):
            raise UsageError(
                f"{run.id} did not write {truncated_list(files)}. See `manilock show {run.id}`."
            )
    run_ids, use, notes = _supporting_runs(project, named_runs or records.runs(), scores, stated)
    if result.unscored:
        notes.append(f"No score for {pluralize(result.unscored, 'clip')}; the claim records that.")
    # A part of a split is not that split, and must not be compared with figures for the whole.
    split = "+".join(sorted(result.splits)) or stated.split
    where = ", ".join(sorted(result.settings.where))
    kept_side = side if stated.pin else without_folders(side)
    claim = replace(
        stated,
        split=f"{split} where {where}".strip() if where else split,
        value=value,
        n=seeds.n if seeds else None,
        sd=f"{seeds.sd:.6f}" if seeds else None,
        interval=result.intervals.get(metric),
        evidence=evidence_level(scores, run_ids),
        scores=scores,
        kept=tuple(store_scores(project, kept_side, file_rows) for file_rows in rows),
        labels=None if stated.pin else store_labels(project, kept_side, settings),
        # With the verifier's errors, the t-DCF can be computed again without its file or recipe.
        scoring=replace(result.settings, asv_errors=result.asv_errors),
        protocol=hash_file(protocol) if protocol else None,
        trials=result.trials,
        unscored=result.unscored,
        runs=run_ids,
        transform_use=use,
    )
    return claim, [*side.label_notes, *(notes or warnings), *result.warnings]


def _computed_metric(stated: Claim) -> MetricName:
    if stated.n or stated.sd:
        raise UsageError("Score files give the result with its n and SD. Remove --n and --sd.")
    if stated.metric == TDCF_WITHOUT_FORM:
        raise UsageError(
            "The min t-DCF has two forms. Give --metric min_tdcf_legacy for that of ASVspoof 2019, "
            "or --metric min_tdcf for the revised one of 2021."
        )
    if not (metric := known_metric(stated.metric)):
        raise UsageError(
            f"Scores do not give '{stated.metric}'. Give --metric one of: {', '.join(METRICS)}."
        )
    return metric


def _value_to_claim(result: ScoreResult, metric: MetricName) -> float:
    label, value = METRICS[metric].label, result.value_of(metric)
    if value is None:
        raise UsageError(
            f"The {label} needs a speaker verifier's errors on these clips, which are not known. "
            "Give its scores with --asv-scores."
        )
    if metric not in result.presented_metrics:
        raise UsageError(
            f"{label} needs log-likelihood ratios, and these scores all lie between 0 and 1, as "
            "probabilities do. Claim --metric min_dcf, or write the scores as ratios."
        )
    if not math.isfinite(value) or value >= 1e20:
        raise UsageError(f"These scores give a {label} of {value:g}. Correct the extreme scores.")
    return value


def _supporting_runs(
    project: Project, runs: Sequence[RunRecord], scores: Sequence[RecordedFile], claim: Claim
) -> tuple[tuple[str, ...], TransformUse | None, list[str]]:
    """Find the newest run that reproduces each score file.

    Return their ids (or none, unless every file has one), the weakest use that the runs made of the
    transform, and notes on the runs that do not count.
    """
    run_ids, uses, notes = [], set[TransformUse](), []
    for file in scores:
        writers = [run for run in reversed(runs) if run.wrote(file.sha256)]
        valid_run = next((r for r in writers if reproduces(project, r, claim, file.sha256)), None)
        if not (run := valid_run or next(iter(writers), None)):
            continue
        name = pin_for(run, claim)
        if name and run.pins[name].transform:
            uses.add(run.pins[name].transform_use)
        if valid_run:
            run_ids.append(run.id)
        else:
            reason = name and find_doubt(project, run, name, file.sha256)
            notes.append(
                f"This is not `reproduced`: {run.id} wrote {file.path}, but "
                f"{reason or 'it used another version of the data'}."
            )
    weakest = next((use for use in reversed(get_args(TransformUse)) if use in uses), None)
    return tuple(run_ids) if len(run_ids) == len(scores) else (), weakest, notes
