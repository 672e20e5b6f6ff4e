"""`explain`: say why two results differ, from the records, the scores or an experiment."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from manilock.commands.claim.api import parse_figure
from manilock.commands.explain.claimed import examine_claim
from manilock.commands.explain.comparison import with_comparison
from manilock.commands.explain.joined_files import label_and_coverage_notes, read_files
from manilock.commands.explain.pattern import find_pattern
from manilock.commands.explain.recording import record_against_conflict
from manilock.commands.explain.sentences import write_headline
from manilock.commands.score.join import (
    validate_settings,
)
from manilock.commands.shared.arguments import PathLike, Texts, as_tuple
from manilock.commands.shared.outputs import resolve_output_file, write_output
from manilock.errors import UsageError
from manilock.model.output_checksum import with_checksum
from manilock.model.recipe import Recipe
from manilock.model.runtime import Progress, no_progress
from manilock.model.scores import EerRule, Higher
from manilock.project.project import Project
from manilock.results.explain import Explanation

if TYPE_CHECKING:
    from manilock.commands.explain.experiment.detector import ScoreFunction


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
    side, files = read_files(name, sources, recipe, settings, current_project, bool(figure))
    result = Explanation(
        name=side.name,
        files=tuple(file.file for file in files),
        rule=rule,
        higher=higher,
        eer_a=files[0].eer,
        notes=tuple(label_and_coverage_notes(side, files)),
        warnings=tuple(dict.fromkeys(text for file in files for text in file.warnings)),
    )
    finding = None
    if len(files) == 2:
        a, b = files
        finding = find_pattern(a.scores, b.scores, side.manifest.clips, [a.lines, b.lines])
        result = with_comparison(result, a, b, finding, current_project)
        knows_lengths = side.manifest.clips["frames"].null_count < len(side.manifest.clips)
        if result.verdict == "subset" and not result.where and not knows_lengths:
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
