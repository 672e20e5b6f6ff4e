"""`diff`: say what differs between two renditions, or between the lock and the data."""

import os
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from manilock.commands.claim.api import conflicts_between
from manilock.commands.diff.compare import compare_renditions
from manilock.commands.diff.drift import compare_with_data, merge_diffs
from manilock.commands.diff.sides.pair import open_sides
from manilock.commands.diff.sides.source import ReadOptions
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
from manilock.reports.sharing import PathShortener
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
    players: bool = False,
    table: PathLike | None = None,
    force: bool = False,
    detailed: bool = False,
    project: PathLike | None = None,
    jobs: int | None = None,
    executor: "Executor | None" = None,
    progress: Progress | None = None,
) -> Comparison | RunDiff:
    """Compare A with B; or, given one pin or none, the lock with the data.

    A side is a pin, `NAME~1` for its previous version, `git:REV:NAME`, a manifest file, a source,
    a protocol or a `sha256sum` list. `protocol` (one, or one for each) and `recipe` say how to
    read sources; `columns` and `bonafide` how to read protocols. Without `audio`, pins are compared
    by their manifests alone. The result is false only where its `status` is `same`. Two runs give
    a `RunDiff`.

    `html` names a page to write, which holds audio only with `players`, and `table` a CSV or
    Parquet file of the clips that differ. Either, or `detailed`, fills `breakdown` and `plots`.

    `scores` names A's score file, and perhaps B's; `claimed` is an EER reported for B. The options
    from `rule` to `seed` are those of `score`.
    """
    found, protocols = Project.find(project), as_tuple(protocol)
    texts = [os.fspath(side) for side in (a, b) if side is not None]
    if len(texts) == 2 and all(is_run_name(text, found.root) for text in texts):
        if scores or html or table or detailed:
            raise UsageError("Scores and reports compare pins. Name the pins that the runs used.")
        return compare_runs(texts[0], texts[1], found.root)
    if isinstance(recipe, os.PathLike):
        recipe = os.fspath(recipe)
    named = parse_columns(as_tuple(columns)).protocol
    if len(texts) < 2 and (protocols or recipe or named):
        raise UsageError("--protocol, --recipe and --columns say how to read a side. Name two.")
    if len(texts) == 1 and ("~" in texts[0] or ":" in texts[0] or os.sep in texts[0]):
        raise UsageError(
            f"Only a pin can be compared with its data. Name a second side for {texts[0]}."
        )
    names = [] if len(texts) == 2 else list(found.pins(tuple(texts)))
    score_files = _score_files(scores, claimed, names)
    reports = None
    if detailed or players or html is not None or table is not None:
        from manilock.commands.diff.views import files as reporting

        inputs = [*texts, *protocols, *score_files, *([recipe] if isinstance(recipe, str) else [])]
        reports = reporting.plan_reports(html, table, players, audio, inputs, found, force)

    sides: reporting.Sides = {}
    with Workers(jobs, executor, progress) as workers:
        if len(texts) == 2:
            rules = resolve_recipe(recipe).rules if recipe else None
            given = ReadOptions(protocols=protocols, rules=rules, columns=named, bonafide=bonafide)
            first, second = open_sides(texts, given, found, workers)
            sides[None] = first, second
            compared = compare_renditions(
                first, second, audio, workers, same_source=False, bonafide=bonafide
            )
        else:
            drifts = {}
            for name in names:
                drifts[name], opened = compare_with_data(found, name, audio, workers)
                if reports or score_files:
                    sides[name if len(names) > 1 else None] = opened
            compared = merge_diffs(drifts)
    conflicts = conflicts_between(compared.a, compared.b, found.root)
    result, plots = Comparison(**asdict(compared), conflicts=conflicts), None
    if score_files:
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
        gap, plots = explain_gap(*sides[None], compared, score_files, claimed, settings, found)
        # The result names score files without their folders, and a report is made from it alone.
        shown = PathShortener([*texts, *score_files])
        result = replace(result, scores=replace(gap, warnings=tuple(map(shown, gap.warnings))))
    return reporting.write_reports(result, sides, plots, reports) if reports else result


def _score_files(scores: Paths | None, claimed: float | None, pins: list[str]) -> tuple[str, ...]:
    """Refuse now what would otherwise fail only after the whole comparison."""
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
