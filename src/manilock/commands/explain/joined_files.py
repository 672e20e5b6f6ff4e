"""The score files of an explanation, joined to the clips and to the runs that wrote them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from manilock.commands.run.compare import is_run_name
from manilock.commands.score.eer import Floats, Ints
from manilock.commands.score.join import (
    clip_classes,
    compute_eer,
    join_scores,
    official_phase,
    require_both_classes,
)
from manilock.commands.score.labels import open_labels
from manilock.commands.score.run_scores import only_output, read_output
from manilock.commands.score.score_files import read_score_file
from manilock.commands.score.trials import NO_CLASS, Trials
from manilock.commands.shared.arguments import PathLike, absolute
from manilock.commands.shared.rendition import OpenRendition
from manilock.model.manifest import is_not_fingerprint
from manilock.model.recipe import Recipe
from manilock.model.records import RunRecord
from manilock.model.scores import ScoreFile, ScoreSettings
from manilock.project.project import Project
from manilock.project.records import Records
from manilock.reports.path_shortener import PathShortener
from manilock.text import pluralize


class JoinedFile(NamedTuple):
    """One score file, joined to the clips."""

    file: ScoreFile
    #: As written, for each clip, and the clip's row in the file.
    scores: Floats
    lines: Ints
    #: The trials of all clips, and those that count in the EER.
    trials: Trials
    official: Trials
    eer: float | None
    writers: Sequence[RunRecord]
    warnings: list[str]


def read_files(
    name: str,
    sources: Sequence[str],
    recipe: Recipe | PathLike | None,
    settings: ScoreSettings,
    project: Project,
    needs_eer: bool,
) -> tuple[OpenRendition, list[JoinedFile]]:
    """Open the clips, and join each score file or run's output to them."""
    records = Records(project, [])  # A damaged record must not stop an explanation.
    runs = [records.run(text) if is_run_name(text, project.root) else None for text in sources]
    outputs = [only_output(run, name) if run else None for run in runs]
    paths = [
        str(project.root / output.path) if output else text
        for text, output in zip(sources, outputs, strict=True)
    ]
    side = open_labels(name, project, settings, paths, recipe, is_not_fingerprint, needs_eer)
    classes = official_classes = clip_classes(side, settings.bonafide)
    if phase := official_phase(side):
        field, _, value = phase.partition("=")
        in_phase = np.asarray(side.manifest.clips[field].fill_null("")) == value
        official_classes = np.where(in_phase, classes, NO_CLASS)

    files = []
    for path, run, output in zip(paths, runs, outputs, strict=True):
        if run and output:
            rows = read_output(project, side, run, output, settings)
        else:
            rows = read_score_file(side, path, settings)
        joined = join_scores(side, classes, rows, settings)
        trials = official = joined.trials
        if phase:
            official = Trials(trials.clips, official_classes, trials.scores, trials.predicted)
        if needs_eer:
            require_both_classes(side.name, official)
        figure, warnings = None, list[str]()
        if needs_eer or all(map(len, official.by_class())):
            figure, _, warnings = compute_eer(official, rows.origin, settings)
        scores, lines = np.full(len(classes), np.nan), np.zeros(len(classes), np.int64)
        scores[rows.clips], lines[rows.clips] = rows.scores, np.arange(len(rows.clips))
        writers = [run] if run else _writers(records, path, rows.file.sha256)
        warnings += joined.warnings
        file = replace(rows.file, name=_short_name(path, paths))
        files.append(JoinedFile(file, scores, lines, trials, official, figure, writers, warnings))
    return side, files


def _writers(records: Records, path: str, sha256: str) -> Sequence[RunRecord]:
    """Return the runs that wrote these bytes, or of several, those that wrote this very file."""
    runs = records.writers(sha256)
    return [
        run
        for run in runs
        for output in run.outputs
        if absolute(records.project.root / output.path) == absolute(path)
    ] or runs


def _short_name(path: str, paths: Sequence[str]) -> str:
    """Return a file's name, with a folder if the other file has the same name."""
    return PathShortener(map(absolute, paths))(absolute(path))


def label_and_coverage_notes(side: OpenRendition, files: Sequence[JoinedFile]) -> list[str]:
    """Say where the labels come from, and which clips count in no EER."""
    notes = list(side.label_notes)
    if files[0].official is not files[0].trials:
        notes.append("Only the eval phase counts in an EER, as in the official figures.")
    if (files[0].official.classes == NO_CLASS).all():
        notes.append(f"'{side.name}' does not say which clips are bona fide, so there is no EER.")
    elif unscored := int(np.logical_and.reduce([f.official.unscored for f in files]).sum()):
        which = "neither file has a score" if files[1:] else "the file has no score"
        notes.append(f"Left out: {pluralize(unscored, 'clip')} of {side.name}, for which {which}.")
    return notes
