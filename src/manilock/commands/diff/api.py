"""`diff`: report what differs between two renditions, or between the lock and the data."""

import os
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from manilock.commands.claim.api import conflicts_between
from manilock.commands.diff.compare import compare_renditions
from manilock.commands.diff.drift import compare_with_data, merge_diffs
from manilock.commands.diff.sides.pair import open_sides
from manilock.commands.diff.sides.source import ReadOptions
from manilock.commands.diff.views.example_command import example_command
from manilock.commands.diff.views.examples import Sides, find_clips
from manilock.commands.diff.views.files import plan_reports, write_reports
from manilock.commands.run.compare import compare_runs, is_run_name
from manilock.commands.shared.arguments import (
    PathLike,
    Paths,
    Texts,
    absolute,
    as_tuple,
    resolve_recipe,
)
from manilock.errors import InputError, UsageError
from manilock.model.recipe import Recipe
from manilock.model.runtime import Progress
from manilock.model.scores import DEFAULT_DRAWS, EerRule, Higher
from manilock.project.project import Project
from manilock.reports.path_shortener import PathShortener
from manilock.results.diff import Comparison
from manilock.results.records import RunDiff
from manilock.scan.workers import Workers
from manilock.tables.columns import parse_columns
from manilock.text import truncated_list

if TYPE_CHECKING:
    from concurrent.futures import Executor


def diff(
    a: PathLike | None = None,
    b: PathLike | None = None,
    *,
    protocol: Paths | None = None,
    recipe: Recipe | PathLike | None = None,
    audio: bool = True,
    scores: Paths | None = None,
    claimed: float | None = None,
    rule: EerRule = "asvspoof",
    higher: Higher = "bonafide",
    bonafide: str | None = None,
    column: str | None = None,
    columns: Texts = (),
    bootstrap: int = DEFAULT_DRAWS,
    seed: int = 0,
    html: PathLike | None = None,
    example: Texts = (),
    players: bool = False,
    table: PathLike | None = None,
    force: bool = False,
    detailed: bool = False,
    project: PathLike | None = None,
    jobs: int | None = None,
    executor: "Executor | None" = None,
    progress: Progress | None = None,
) -> Comparison | RunDiff:
    """Compare A with B. Given one pin or none, compare the lock with the data on disk.

    Args:
        a: A pin, `NAME~1` for its previous version, `git:REV:NAME`, a manifest file, a source, a
            protocol, a `sha256sum` list or a run. Alone, it must be a pin. Without it, every pin
            is compared with its data.
        b: The other side, in any of the same forms. A run can be compared only with a run.
        protocol: The protocol of the sides that are sources: one for both, or one for each.
        recipe: The recipe for sources and protocols: a `Recipe`, a file or a built-in one's name.
        audio: Whether to read audio. If false, pins are compared by their manifests alone.
        scores: A's score file, or A's and then B's, to account for the gap between their EERs.
        claimed: An EER that was reported for B, in percent, to check against `scores`.
        rule: The rule by which EERs are computed, as in `score`.
        higher: The class that a higher score stands for.
        bonafide: The label that means bona fide, such as "0".
        column: The score files' column of scores, by its header or its number from 1.
        columns: Names for the columns of a protocol or a score file, as in "name,-,label".
        bootstrap: The number of draws for the gap's interval, or 0 for no interval.
        seed: The seed of those draws.
        html: A file to write the report to, as one self-contained page.
        example: Clips for that page to draw, by id or by file name. They need not differ.
        players: Whether to embed the examples' audio in that page.
        table: A `.csv` or `.parquet` file to write every clip that differs to.
        force: Whether `html` and `table` may replace files that manilock did not write.
        detailed: Whether to fill the result's `breakdown` and `plots`, as `html` and `table` do.
        project: The project's folder. By default it is found from the current folder.
        jobs: The number of worker processes.
        executor: An executor to use in place of a pool of processes.
        progress: A function that is called with a stage's name, the work done and the total.

    Returns:
        A `Comparison`, which is false only if its `status` is "same". Two runs give a `RunDiff`.

    Raises:
        UsageError: A side does not exist, or the arguments do not fit together.
        InputError: A protocol, recipe or score file is missing or invalid.
        SourceError: A side's data cannot be reached.
        ProjectError: The lock or a manifest is missing or damaged.
    """
    current_project, protocols = Project.find(project), as_tuple(protocol)
    side_names = [os.fspath(side) for side in (a, b) if side is not None]
    if len(side_names) == 2 and all(is_run_name(name, current_project.root) for name in side_names):
        if scores or html or example or table or detailed:
            raise UsageError("Scores and reports compare pins. Name the pins that the runs used.")
        return compare_runs(side_names[0], side_names[1], current_project.root)
    if isinstance(recipe, os.PathLike):
        recipe = os.fspath(recipe)
    protocol_columns = parse_columns(as_tuple(columns)).protocol
    if len(side_names) < 2 and (protocols or recipe or protocol_columns):
        raise UsageError(
            "--protocol, --recipe and --columns say how to read a side. Name two sides to compare."
        )
    if len(side_names) == 1 and (
        "~" in side_names[0] or ":" in side_names[0] or os.sep in side_names[0]
    ):
        raise UsageError(
            f"Only a pin can be compared with its data. Name a second side for {side_names[0]}."
        )
    pin_names = [] if len(side_names) == 2 else list(current_project.pins(tuple(side_names)))
    score_files = _check_score_files(scores, claimed, pin_names)
    settings = None
    if score_files:
        # The scoring code loads numpy.random, which would slow the start of every other diff.
        from manilock.commands.diff.gap.explain import explain_gap
        from manilock.commands.score.join import validate_settings

        settings = validate_settings(
            rule=rule,
            higher=higher,
            bonafide=bonafide,
            column=column,
            columns=as_tuple(columns),
            bootstrap=bootstrap,
            seed=seed,
        )
    reports, examples = None, as_tuple(example)
    if detailed or players or examples or html is not None or table is not None:
        inputs = [
            *side_names,
            *protocols,
            *score_files,
            *([recipe] if isinstance(recipe, str) else []),
        ]
        reading = {
            "protocol": protocols,
            "recipe": [recipe],
            "columns": as_tuple(columns),
            "bonafide": [bonafide],
            "project": [project],
        }
        command = example_command(side_names, reading, players)
        reports = plan_reports(
            html, table, players, audio, inputs, current_project, force, examples, command
        )

    sides: Sides = {}
    with Workers(jobs, executor, progress) as workers:
        if len(side_names) == 2:
            read_options = ReadOptions(
                protocols=protocols,
                recipe=resolve_recipe(recipe) if recipe else None,
                columns=protocol_columns,
                bonafide=bonafide,
            )
            first, second = open_sides(side_names, read_options, current_project, workers)
            sides[None] = first, second
            requested = find_clips(examples, sides)
            changes = compare_renditions(
                first, second, audio, workers, same_source=False, bonafide=bonafide
            )
        else:
            drifts = {}
            for name in pin_names:
                drifts[name], opened = compare_with_data(current_project, name, audio, workers)
                if reports or score_files:
                    sides[name if len(pin_names) > 1 else None] = opened
            changes, requested = merge_diffs(drifts), find_clips(examples, sides)
    conflicts = conflicts_between(changes.a, changes.b, current_project.root)
    result, plots = Comparison(**asdict(changes), conflicts=conflicts), None
    if settings:
        gap, plots = explain_gap(
            *sides[None], changes, score_files, claimed, settings, current_project
        )
        # The result names score files without their folders, and a report is made from it alone.
        shorten_paths = PathShortener([*side_names, *score_files])
        result = replace(
            result, scores=replace(gap, warnings=tuple(map(shorten_paths, gap.warnings)))
        )
    return write_reports(result, sides, plots, reports, requested) if reports else result


def _check_score_files(
    scores: Paths | None, claimed: float | None, pins: list[str]
) -> tuple[str, ...]:
    """Return the score files, refusing now what would otherwise fail after the comparison."""
    files = as_tuple(scores)
    if claimed is not None and not files:
        raise UsageError("--claimed needs A's scores. Add --scores FILE.")
    if len(files) > 2:
        raise UsageError("Give --scores once, for side A, or twice, for A and then B.")
    if files and len(pins) > 1:
        raise UsageError(
            f"--scores needs one pin or two sides. Name one of: {truncated_list(pins, 12)}."
        )
    for file in files:
        if not os.path.exists(absolute(file)):
            raise InputError(f"There is no score file {file}. Check the path.")
    return files
