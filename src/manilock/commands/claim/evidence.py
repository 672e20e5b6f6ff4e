"""The evidence behind a claim: its figure from score files, and the runs that wrote those."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from msgspec.structs import replace

from manilock.commands.claim.conflicts import disagree
from manilock.commands.run.compare import file_state
from manilock.commands.score.api import open_labels, score_rows, with_official_phase
from manilock.commands.score.join import validate_settings
from manilock.commands.score.origin import check_origins
from manilock.commands.score.score_files import (
    ScoreRows,
    read_kept_scores,
    read_score_file,
    store_scores,
)
from manilock.commands.shared.arguments import PathLike, absolute
from manilock.commands.shared.rendition import OpenRendition
from manilock.commands.shared.run_evidence import find_doubt, pin_for, reproduces
from manilock.errors import UsageError
from manilock.model.records import Claim, RecordedFile, RunRecord, TransformUse, evidence_level
from manilock.model.scores import ScoreSettings
from manilock.project.project import Project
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
    scoring: Mapping[str, Any],
) -> tuple[Claim, list[str]]:
    """Return the claim that the score files bear out, and notes on it."""
    if stated.metric != "eer" or stated.n or stated.sd:
        raise UsageError("Score files give the EER with its n and SD. Drop --metric, --n and --sd.")
    if not (labels := stated.pin or protocol):
        raise UsageError(
            f"Scores need labels, and this claim is on no pin of {stated.corpus}. Name a pin, or "
            "give --protocol FILE."
        )
    records, redactor = Records(project), Redactor(project.root)
    named = [records.run(text) for text in runs]
    settings = validate_settings(**scoring)
    side = open_labels(os.fspath(labels), project, settings)
    settings = with_official_phase(side, settings)

    def hashed(file: PathLike) -> RecordedFile:
        return hash_path(absolute(file), redactor.path(absolute(file)), Workers(1))

    if files:
        rows = [read_score_file(side, file, settings) for file in files]
        scores = tuple(map(hashed, files))
    else:
        scores = tuple(_only_output(run, stated.pin) for run in named)
        pairs = zip(named, scores, strict=True)
        rows = [_read_output(project, side, run, file, settings) for run, file in pairs]
    warnings = check_origins(project, side, rows)
    result = score_rows(side, rows, settings)
    value = f"{result.eer:.6f}"
    if stated.value and disagree(stated.value, value):
        raise UsageError(
            f"The scores give an EER of {value}, not {stated.value}. Record the two apart, one "
            "with --value and one with --scores, and `manilock conflicts` will list them."
        )
    if [file.sha256 for file in scores] != [file.sha256 for file in result.files]:
        raise UsageError(
            f"{truncated_list(files)} changed while it was being scored. Wait for its writer."
        )
    for run in named:
        if not any(run.wrote(file.sha256) for file in scores):
            raise UsageError(
                f"{run.id} did not write {truncated_list(files)}. See `manilock show {run.id}`."
            )
    backers, use, notes = _backers(project, named or records.runs(), scores, stated)
    if result.unscored:
        notes.append(f"No score for {pluralize(result.unscored, 'clip')}; the claim records that.")
    # A part of a split is not that split, and must not be compared with figures for the whole.
    split = "+".join(sorted(result.splits)) or stated.split
    where = ", ".join(sorted(result.settings.where))
    claim = replace(
        stated,
        split=f"{split} where {where}".strip() if where else split,
        value=value,
        n=result.seeds.n if result.seeds else None,
        sd=f"{result.seeds.sd:.6f}" if result.seeds else None,
        interval=result.interval,
        evidence=evidence_level(scores, backers),
        scores=scores,
        kept=tuple(store_scores(project, side, one) for one in rows if stated.pin),
        scoring=result.settings,
        protocol=hashed(protocol) if protocol else None,
        trials=result.trials,
        unscored=result.unscored,
        runs=backers,
        transform_use=use,
    )
    return claim, [*(notes or warnings), *result.warnings]


def _only_output(run: RunRecord, pin: str | None) -> RecordedFile:
    hashes = {kept.sha256 for kept in run.scores if kept.pin == pin}
    outputs = [output for output in run.outputs if output.sha256 in hashes] or run.outputs
    if len(outputs) != 1:
        raise UsageError(
            f"{run.id} has {pluralize(len(outputs), 'output')}. Name the score file with --scores."
        )
    return replace(outputs[0], stale=False)


def _read_output(
    project: Project,
    side: OpenRendition,
    run: RunRecord,
    file: RecordedFile,
    settings: ScoreSettings,
) -> ScoreRows:
    kept = run.scores_in(file.sha256).get(side.name)
    if kept and not settings.column and not settings.columns:
        return read_kept_scores(project, side, kept, file.path)
    if file_state(project, file) != "intact":
        raise UsageError(
            f"{file.path} is not here as {run.id} left it. Name a copy of it with --scores."
        )
    return read_score_file(side, str(project.root / file.path), settings)


def _backers(
    project: Project, runs: Sequence[RunRecord], scores: Sequence[RecordedFile], claim: Claim
) -> tuple[tuple[str, ...], TransformUse | None, list[str]]:
    """Return the newest sound run behind each file if every file has one, and their transform."""
    backers, uses, notes = [], set[TransformUse](), []
    for file in scores:
        writers = [run for run in reversed(runs) if run.wrote(file.sha256)]
        sound = next((r for r in writers if reproduces(project, r, claim, file.sha256)), None)
        if not (run := sound or next(iter(writers), None)):
            continue
        name = pin_for(run, claim)
        if name and run.pins[name].transform:
            uses.add(run.pins[name].transform_use)
        if sound:
            backers.append(run.id)
        else:
            why = name and find_doubt(project, run, name, file.sha256)
            notes.append(
                f"This is not `reproduced`: {run.id} wrote {file.path}, but "
                f"{why or 'it used another version of the data'}."
            )
    weakest = next((use for use in reversed(get_args(TransformUse)) if use in uses), None)
    return tuple(backers) if len(backers) == len(scores) else (), weakest, notes
