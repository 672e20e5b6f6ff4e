"""`explain`: say why two results differ, from the records, the scores or an experiment."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec.structs import replace

from manilock.commands.claim.api import parse_figure
from manilock.commands.explain.claimed import examine_claim
from manilock.commands.explain.pattern import Finding, find_pattern
from manilock.commands.explain.recording import record_against_conflict
from manilock.commands.explain.run_records import compare_writers
from manilock.commands.explain.sentences import write_headline
from manilock.commands.run.compare import is_run_name
from manilock.commands.score.eer import Floats, Ints, Mask, eer
from manilock.commands.score.join import (
    clip_classes,
    compute_eer,
    join_scores,
    official_phase,
    require_both_classes,
    validate_settings,
)
from manilock.commands.score.labels import open_labels
from manilock.commands.score.run_scores import only_output, read_output
from manilock.commands.score.score_files import read_score_file
from manilock.commands.score.trials import NO_CLASS, Trials
from manilock.commands.shared.arguments import PathLike, Texts, absolute, as_tuple
from manilock.commands.shared.outputs import resolve_output_file, write_output
from manilock.commands.shared.rendition import OpenRendition
from manilock.errors import UsageError
from manilock.model.output_checksum import with_checksum
from manilock.model.recipe import Recipe
from manilock.model.records import RunRecord
from manilock.model.runtime import Progress, no_progress
from manilock.model.scores import EerRule, Higher, ScoreFile, ScoreSettings
from manilock.project.project import Project
from manilock.project.records import Records
from manilock.reports.path_shortener import PathShortener
from manilock.results.explain import Explanation, MovedScore
from manilock.text import pluralize

if TYPE_CHECKING:
    from manilock.commands.explain.experiment.detector import ScoreFunction

_MAX_MOVED = 10
#: The largest columns of a manifest, which say nothing about a group of clips.
_UNREAD = ("sketch", "samples_hash")
#: Noise that moves an EER by more points than this is worth a warning.
_NOTABLE_GAP = 0.25


class _Scores(NamedTuple):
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


def explain(
    name: PathLike,
    *scores: PathLike,
    claimed: str | float | None = None,
    detector: "Sequence[str] | ScoreFunction | None" = None,
    rate: int | None = None,
    max_evaluations: int = 500,
    max_launches: int = 5,
    timeout: float = 900,
    environment: Mapping[str, str] | None = None,
    recipe: Recipe | PathLike | None = None,
    rule: EerRule = "asvspoof",
    higher: Higher = "bonafide",
    bonafide: str | None = None,
    column: str | None = None,
    columns: Texts = (),
    html: PathLike | None = None,
    force: bool = False,
    record: bool = False,
    project: PathLike | None = None,
    progress: Progress | None = None,
) -> Explanation:
    """Say why two score files differ, or one and a published figure. No audio is needed.

    Args:
        name: A pin, a recipe, a manifest or a protocol file, as in `score`.
        *scores: One or two score files, A and B. Each may also be given as a run that wrote it.
        claimed: A published EER in percent, with the digits that were printed, to compare with
            one score file.
        detector: Your detector, to search for the loader that gives the last file's scores on the
            pin's audio. It is a function that takes a clip's samples and rate and returns a score,
            or the words of a command that reads `{audio}` and writes `{scores}`.
        rate: The only sample rate that the detector takes. It is then given only mono audio at that
            rate. By default it is also given the audio as it is.
        max_evaluations: The most clips that the detector scores in all.
        max_launches: The most times that the command is started.
        timeout: The seconds after which a launch is stopped.
        environment: The command's environment. By default it is that of this process.
        recipe: The recipe to read a protocol file by.
        rule: The EER rule, as in `score`.
        higher: The class that a higher score stands for.
        bonafide: The label that means bona fide, such as "0".
        column: The score files' column of scores, by its header or its number from 1.
        columns: Names for the columns of a protocol or a score file, as in "name,-,score".
        html: A file to write the explanation to, as one self-contained page.
        force: Whether `html` may replace a file that manilock did not write.
        record: Record the explanation against the open conflict between these two results.
        project: The project's folder. By default it is found from the working folder.
        progress: Called before each launch with a description, the evaluations so far and the most.

    Returns:
        An `Explanation`, which is false only if its `verdict` is "same".

    Raises:
        UsageError: The arguments do not fit together, or there is nothing to record.
        InputError: A file cannot be read, or the detector fails, hangs, writes no scores or gives
            the same audio two scores.
        SourceError: The experiment cannot find the pin's audio.
    """
    name, sources, figure = os.fspath(name), as_tuple(scores), parse_figure(claimed, "--claimed")
    _check_arguments(sources, figure, detector)
    settings = validate_settings(
        rule=rule, higher=higher, bonafide=bonafide, column=column, columns=columns
    )
    current_project = Project.find(project)
    inputs = [name, *sources]
    page = (
        None if html is None else resolve_output_file(html, inputs, current_project, "page", force)
    )
    side, files = _read_scores(name, sources, recipe, settings, current_project, bool(figure))
    result = Explanation(
        name=side.name,
        files=tuple(file.file for file in files),
        rule=rule,
        higher=higher,
        eer_a=files[0].eer,
        notes=tuple(_notes(side, files)),
        warnings=tuple(dict.fromkeys(text for file in files for text in file.warnings)),
    )
    finding = None
    if len(files) == 2:
        a, b = files
        finding = find_pattern(a.scores, b.scores, side.manifest.clips, [a.lines, b.lines])
        result = _with_comparison(result, a, b, finding, current_project)
        if result.verdict == "subset" and not result.where and not _has_audio_columns(side):
            advice = "A pin of the audio would add each clip's length, rate and encoding to try."
            result = replace(result, notes=(*result.notes, advice))
    if figure:
        result = replace(
            result, claimed=examine_claim(figure, files[0].trials, files[0].official, rule)
        )
    if detector is not None:
        # This loads the audio libraries, which an explanation from scores does without.
        from manilock.commands.explain.experiment.loader import ExperimentOptions, find_loader

        options = ExperimentOptions(
            detector=detector,
            rate=rate,
            max_evaluations=max_evaluations,
            max_launches=max_launches,
            timeout=timeout,
            environment=environment,
            progress=progress or no_progress,
        )
        moved = finding.moved if finding else np.zeros(len(files[0].scores), bool)
        experiment, chains, evaluations = find_loader(
            current_project, side, files[-1].scores, moved, options
        )
        caveat = "A chain explains the scores. It does not prove what the other lab ran."
        result = replace(
            result,
            experiment=experiment,
            chain=chains[0] if chains else None,
            equivalent=tuple(chains[1:]),
            evaluations=evaluations,
            notes=(*result.notes, *[caveat] * bool(chains)),
        )
    result = replace(result, headline=write_headline(result))
    if record:
        result = replace(result, record=record_against_conflict(result, side, current_project))
    if page:
        from manilock.commands.explain.page import render_page

        text = render_page(result, side.manifest.clips, [f.scores for f in files], finding, inputs)
        write_output(page, with_checksum(text, "page").encode(), current_project, "page")
    return result


def _check_arguments(sources: Sequence[str], figure: str | None, detector: object) -> None:
    if not 1 <= len(sources) <= 2 or not (sources[1:] or figure or detector is not None):
        raise UsageError(
            "Name the corpus, and then two score files, or one with --claimed EER or with your "
            "detector after --. For example: manilock explain dfadd mine.txt theirs.txt"
        )
    if figure and sources[1:]:
        raise UsageError(
            "--claimed stands for scores that were not published. Give one score file."
        )
    if figure and not 0 <= float(figure) <= 100:
        raise UsageError(f"--claimed {figure} is not an EER. Give it in percent, such as 39.05.")


def _read_scores(
    name: str,
    sources: Sequence[str],
    recipe: Recipe | PathLike | None,
    settings: ScoreSettings,
    project: Project,
    needs_eer: bool,
) -> tuple[OpenRendition, list[_Scores]]:
    """Open the clips, and join each score file or run's output to them."""
    records = Records(project, [])  # A damaged record must not stop an explanation.
    runs = [records.run(text) if is_run_name(text, project.root) else None for text in sources]
    outputs = [only_output(run, name) if run else None for run in runs]
    paths = [
        str(project.root / output.path) if output else text
        for text, output in zip(sources, outputs, strict=True)
    ]
    side = open_labels(name, project, settings, paths, recipe, _UNREAD, need_labels=needs_eer)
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
        writers = [run] if run else records.writers(rows.file.sha256)
        warnings += joined.warnings
        file = replace(rows.file, name=_short_name(path, paths))
        files.append(_Scores(file, scores, lines, trials, official, figure, writers, warnings))
    return side, files


def _short_name(path: str, paths: Sequence[str]) -> str:
    """Return a file's name, with a folder if the other file has the same name."""
    return PathShortener(map(absolute, paths))(absolute(path))


def _has_audio_columns(side: OpenRendition) -> bool:
    return bool(side.manifest.clips["frames"].null_count < len(side.manifest.clips))


def _notes(side: OpenRendition, files: Sequence[_Scores]) -> list[str]:
    notes = list(side.label_notes)
    if files[0].official is not files[0].trials:
        notes.append("Only the eval phase counts in an EER, as in the official figures.")
    if (files[0].official.classes == NO_CLASS).all():
        notes.append(f"'{side.name}' does not say which clips are bona fide, so there is no EER.")
    elif unscored := int(np.logical_and.reduce([f.official.unscored for f in files]).sum()):
        which = "neither file has a score" if files[1:] else "the file has no score"
        notes.append(f"Left out: {pluralize(unscored, 'clip')} of {side.name}, for which {which}.")
    return notes


def _with_comparison(
    result: Explanation, a: _Scores, b: _Scores, finding: Finding, project: Project
) -> Explanation:
    """Add what two files, and the runs that wrote them, show."""
    ids, pattern = a.trials.clips["id"], finding.pattern
    shared, rows = a.trials.scored & b.trials.scored, np.flatnonzero(finding.moved)
    # Halves, so that the difference of two huge scores does not overflow.
    distances = np.abs(b.scores[rows] / 2 - a.scores[rows] / 2)
    largest = rows[np.argsort(-distances, kind="stable")[:_MAX_MOVED]].tolist()
    runs = compare_writers(project, [a.writers, b.writers], ids, shared, finding.moved)
    result = replace(
        result,
        verdict=pattern.verdict,
        pattern=pattern,
        where=pattern.where,
        moved=tuple(ids.take(rows).to_pylist()),
        moved_most=tuple(
            MovedScore(id=ids[row].as_py(), a=float(a.scores[row]), b=float(b.scores[row]))
            for row in largest
        ),
        eer_b=b.eer,
        runs=runs,
        setup=tuple(runs.differences) if runs else (),
    )
    if a.eer is None or b.eer is None:
        return result

    def shared_eer(from_b: Mask) -> float | None:
        scores, trials = np.where(from_b, b.official.scores, a.official.scores), a.official
        return eer(
            scores[shared & trials.is_bonafide], scores[shared & trials.is_spoof], result.rule
        )

    gap = b.eer - a.eer
    start = shared_eer(~shared) if pattern.only_a else a.eer
    end = shared_eer(shared) if pattern.only_b else b.eer
    if start is None or end is None or pattern.verdict == "undecided":
        return replace(result, gap=gap)
    # On another scale, A's scores cannot be mixed with B's.
    is_partial = pattern.verdict == "subset" and not pattern.relation
    after_moves = shared_eer(finding.moved) if is_partial else end if len(rows) else start
    assert after_moves is not None
    warnings = result.warnings
    if abs(end - after_moves) > _NOTABLE_GAP:
        warnings += (
            f"Noise alone moves the EER by {end - after_moves:+.2f} points, since many scores "
            "lie that close to the threshold. Write log-odds, with more digits.",
        )
    return replace(
        result,
        gap=gap,
        gap_from_coverage=(start - a.eer) + (b.eer - end),
        gap_from_moved=after_moves - start,
        warnings=warnings,
    )
