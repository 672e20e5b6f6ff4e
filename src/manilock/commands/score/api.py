"""`score`: the metrics of a score file, on the labels of a pin, protocol or recipe."""

import os
import shlex
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from manilock.commands.score.asv_file import read_asv_file
from manilock.commands.score.comparison import add_comparison
from manilock.commands.score.eer import Floats, Ints
from manilock.commands.score.join import (
    PHASE_FIELDS,
    compute_eer,
    join_scores,
    official_phase,
    validate_settings,
)
from manilock.commands.score.known_corpus import corpus_recipe
from manilock.commands.score.labels import open_labels
from manilock.commands.score.metrics import Scorer
from manilock.commands.score.origin import check_origins
from manilock.commands.score.row_matches import is_id_column
from manilock.commands.score.score_files import ScoreRows, read_score_file, with_folders
from manilock.commands.score.seeds import summarize_seeds
from manilock.commands.score.selection import check_groups, check_selection, count_speakers
from manilock.commands.score.speakers import spread_warnings
from manilock.commands.score.trials import NO_CLASS
from manilock.commands.score.verifier import attack_warnings, find_verifier, verifier_notes
from manilock.commands.shared.arguments import PathLike, Texts, as_tuple
from manilock.commands.shared.rendition import OpenRendition
from manilock.errors import UsageError
from manilock.model.asv import AsvErrors
from manilock.model.labels import SPOOF, known_class
from manilock.model.manifest import AUDIO_COLUMNS, SCHEMA
from manilock.model.metrics import METRICS
from manilock.model.parquet import ColumnTest
from manilock.model.recipe import Recipe
from manilock.model.scores import (
    DEFAULT_DRAWS,
    EerRule,
    Higher,
    ScoreResult,
    ScoreSettings,
    Unit,
)
from manilock.model.selection import Condition, allowed_values
from manilock.project.project import Project
from manilock.tables.asv_scores import AsvTrials
from manilock.text import pluralize, truncated_list


def score(
    name: PathLike,
    *scores: PathLike,
    against: PathLike | None = None,
    recipe: Recipe | PathLike | None = None,
    rule: EerRule = "asvspoof",
    higher: Higher = "bonafide",
    bonafide: str | None = None,
    column: str | None = None,
    columns: Texts = (),
    split: Texts = (),
    where: Texts = (),
    by: Texts = (),
    threshold: float | None = None,
    tuned_threshold: float | None = None,
    bootstrap: int = DEFAULT_DRAWS,
    resample: Unit = "clip",
    seed: int = 0,
    asv_scores: PathLike | None = None,
    asv_errors: AsvErrors | None = None,
    project: PathLike | None = None,
) -> ScoreResult:
    """Join score files to the labels of `name` by clip id, and compute their metrics.

    Args:
        name: A pin, a manifest file or a protocol file, which supplies the labels. Or a recipe
            that is not pinned, whose patterns read them from the names in the score files.
        *scores: The score files. Several files are runs of one system with different seeds.
        against: Another system's score file, to compare with on the clips that both scored.
        recipe: The recipe to read a protocol file by: a `Recipe`, a file or a built-in one's name.
        rule: The EER rule: "asvspoof", or "interpolated" for an interpolated ROC curve.
        higher: The class that a higher score stands for: "bonafide" or "spoof".
        bonafide: The label that means bona fide, where the labels are values such as 0 and 1.
        column: The column that holds the scores, by its header or its number from 1.
        columns: The columns of a file that has no header, such as "name,-,score".
        split: Score only the clips of these splits.
        where: Score only the clips that satisfy these conditions, such as "attack=A07".
        by: Also compute the metrics for each value of these fields, such as "attack".
        threshold: The detector's default threshold. If it is not given, it is 0.5 for scores that
            all lie between 0 and 1, and 0 for others.
        tuned_threshold: A threshold that was tuned on other data. If it is not given, one is tuned
            on these scores.
        bootstrap: The number of draws for the 95% intervals, or 0 for no intervals.
        resample: What the bootstrap and the paired test take as independent: "clip" or "speaker".
        seed: The seed of the draws.
        asv_scores: A speaker verifier's score file, for the t-DCF. By default the verifier is the
            one in the corpus's recipe, if there is one.
        asv_errors: The verifier's errors in place of its scores, such as a result's `asv_errors`.
        project: The project's folder. By default it is found from the working folder.

    Returns:
        The metrics, with the settings that they were computed with. Clips that have no score are
        counted in `unscored`, and raise no error.

    Raises:
        UsageError: An argument is not valid, or the files are not seeds of one system.
        InputError: A file cannot be read, holds the scores of other audio, or does not have scores
            for both classes.
    """
    settings = validate_settings(
        rule=rule,
        higher=higher,
        bonafide=bonafide,
        column=column,
        columns=columns,
        split=split,
        where=where,
        by=by,
        threshold=threshold,
        tuned_threshold=tuned_threshold,
        bootstrap=bootstrap,
        resample=resample,
        seed=seed,
        asv_errors=asv_errors,
    )
    if not scores:
        raise UsageError("Name a score file: manilock score NAME SCORES")
    if against and len(scores) > 1:
        raise UsageError(
            "--against compares one file with another. Its test does not allow for seeds, so "
            "score each system's seeds on their own, and compare the means with their SDs."
        )
    current_project, paths = Project.find(project), as_tuple([*scores, *filter(None, [against])])
    needs = _needed_columns(settings)
    side = open_labels(os.fspath(name), current_project, settings, paths, recipe, needs)
    settings, asv = with_official_phase(side, settings), open_asv_scores(asv_scores, settings)
    files = with_folders([read_score_file(side, file, settings) for file in paths])
    systems = [files[:1], files[1:]] if against else [files]
    warnings = [text for runs in systems for text in check_origins(current_project, side, runs)]
    result = (_compare_rows if against else _score_seeds)(side, files, settings, asv)
    return replace(result, warnings=(*warnings, *result.warnings))


def _needed_columns(settings: ScoreSettings) -> ColumnTest:
    """Return a test for the columns to load. At a million clips, each one takes time."""
    # An option that names a wrong field gets an error that lists them all.
    names_fields = settings.by or settings.where or settings.split or settings.resample != "clip"
    fixed = {*SCHEMA.names, *PHASE_FIELDS}
    return lambda name: (
        name not in AUDIO_COLUMNS and (bool(names_fields) or name in fixed or is_id_column(name))
    )


def open_asv_scores(file: PathLike | None, settings: ScoreSettings) -> AsvTrials | None:
    """Read the value of `asv_scores`, if there is one."""
    if file and settings.asv_errors:
        raise UsageError("`asv_scores` and `asv_errors` both give the verifier. Give one of them.")
    return read_asv_file(file) if file else None


def score_rows(
    side: OpenRendition,
    files: Sequence[ScoreRows],
    settings: ScoreSettings,
    asv: AsvTrials | None = None,
) -> ScoreResult:
    """Compute the metrics of score files that have already been read."""
    selection = check_selection(side, settings)
    return summarize_seeds([_score_file(side, *selection, r, settings, asv)[0] for r in files])


def _score_seeds(
    side: OpenRendition, files: Sequence[ScoreRows], settings: ScoreSettings, asv: AsvTrials | None
) -> ScoreResult:
    """Do what `score_rows` does, and add the warning that a report would repeat in every row."""
    selection = check_selection(side, settings)
    runs = [_score_file(side, *selection, rows, settings, asv) for rows in files]
    result = summarize_seeds([run for run, _ in runs])
    warnings = spread_warnings([scorer.trials for _, scorer in runs], settings.rule)
    return replace(result, warnings=(*result.warnings, *warnings))


def _compare_rows(
    side: OpenRendition,
    files: Sequence[ScoreRows],
    settings: ScoreSettings,
    asv: AsvTrials | None = None,
) -> ScoreResult:
    selection = check_selection(side, settings)
    result, scorer = _score_file(side, *selection, files[0], settings, asv)
    if settings.resample == "speaker":
        count_speakers(side.name, scorer.trials)
    without_draws = replace(settings, bootstrap=0)
    other, other_scorer = _score_file(side, *selection, files[1], without_draws, asv)
    return add_comparison(result, scorer, other, other_scorer.trials)


def class_scores(
    side: OpenRendition, rows: ScoreRows, settings: ScoreSettings
) -> tuple[Floats, Floats]:
    """Return the scores that `score_rows` measures: the bona fide clips', and the spoofs'."""
    classes, selected = check_selection(side, settings)
    return join_scores(side, classes, rows, settings).trials.take(selected, "label").by_class()


def with_official_phase(side: OpenRendition, settings: ScoreSettings) -> ScoreSettings:
    """Select ASVspoof 2021's eval phase, as its official figures do, unless another is named."""
    fields = {*(Condition.parse(text).field for text in settings.where), *settings.by}
    if settings.split or fields & {*PHASE_FIELDS} or not (phase := official_phase(side)):
        return settings
    if phase == "split=eval":
        return replace(settings, split=("eval",))
    return replace(settings, where=(*settings.where, phase))


def _score_file(
    side: OpenRendition,
    classes: Ints,
    selected: Ints,
    scores: ScoreRows,
    settings: ScoreSettings,
    asv: AsvTrials | None,
) -> tuple[ScoreResult, Scorer]:
    joined = join_scores(side, classes, scores, settings)
    rows = selected[classes[selected] != NO_CLASS]
    trials = joined.trials.take(rows)
    _, reversed_eer, warnings = compute_eer(trials, scores.origin, settings)
    warnings += joined.warnings + check_groups(side.name, trials, settings)
    if unlabelled := len(selected) - len(rows):
        labels = set(joined.trials.take(selected, "label").clips["label"].to_pylist())
        others = sorted(label or "none" for label in labels if not known_class(label or ""))
        warnings.append(
            f"Left out: {pluralize(unlabelled, 'clip')} with a label that is not a known class "
            f"({truncated_list(others)})."
        )
    splits, in_split = trials.codes("split")
    notes = list(side.label_notes)
    scored_splits = [splits[code] for code in np.flatnonzero(np.bincount(in_split[trials.scored]))]
    if len(scored_splits) < len(splits) and all(scored_splits):
        options = shlex.join(word for split in scored_splits for word in ("--split", split))
        notes.append(f"Some splits have no score at all. To leave them out, add {options}.")
    if official_phase(side) and "eval" in splits:
        notes.append(
            "This is the eval phase, for which ASVspoof 2021 gives its official figures. Choose "
            "another with --split."
            if len(splits) == 1
            else "Several phases are pooled. The official figure is that of --split eval."
        )
    if settings.bonafide not in (None, SPOOF) and all(map(known_class, trials.codes("label")[0])):
        notes.append(f"--bonafide was not used: the labels of {side.name} are classes already.")
    recipe, protocol_split = corpus_recipe(side)
    main_metric = recipe.main_metric if recipe else "eer"
    splits_in_use = list(filter(None, scored_splits)) or list(filter(None, [protocol_split]))
    verifier = find_verifier(asv, settings, recipe, splits_in_use)
    wheres = side.pin.selection.where if side.pin else (), settings.where
    conditions = [condition for where in wheres for condition in allowed_values(where).items()]
    scorer = Scorer(trials, settings, verifier, conditions)
    metrics, coverage = scorer.measure(trials, scorer.costs()), trials.coverage()
    if verifier:
        notes += verifier_notes(verifier, scorer.asv_errors(), [*dict(conditions), *settings.by])
        warnings += attack_warnings(verifier, [row.attack for row in coverage if row.scored])
    elif main_metric not in metrics:
        notes.append(
            f"This corpus's main metric, {METRICS[main_metric].label}, needs the speaker "
            "verifier's scores for one split. Give them with --asv-scores."
        )
    result = ScoreResult(
        name=side.name,
        rule=settings.rule,
        main_metric=main_metric,
        probabilities=scorer.are_probabilities,
        asv_errors=scorer.asv_errors(),
        asv_source=verifier.source if verifier else None,
        version=side.pin.version if side.pin else None,
        digest=side.pin.digest if side.pin else None,
        splits=tuple(filter(None, splits)),
        files=(scores.file,),
        settings=settings,
        unscored_ids=tuple(trials.take(np.flatnonzero(trials.unscored), "id").clips[0].to_pylist()),
        failed=int((trials.unscored & joined.has_row[rows]).sum()),
        unmatched=scores.unmatched,
        unlabelled=unlabelled,
        reversed_eer=reversed_eer,
        coverage=coverage,
        groups=tuple(group for field in settings.by for group in scorer.subgroups(field)),
        notes=tuple(notes),
        warnings=tuple(warnings),
        **metrics,
    )
    return result, scorer
