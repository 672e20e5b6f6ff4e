"""`report`: write the results table, which gives no ranking while a gate fails."""

import os
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from msgspec.structs import replace

from manilock.commands.audit.api import audit
from manilock.commands.gates.api import GateReview, gates_without_runs, read_policy
from manilock.commands.report.columns import group_test_sets
from manilock.commands.report.corrections import (
    claim_corrections,
    pin_corrections,
    table_corrections,
)
from manilock.commands.report.formats import render_report
from manilock.commands.report.leaderboard import build_leaderboards
from manilock.commands.report.measurement import Measurement
from manilock.commands.report.sources import ReportSources
from manilock.commands.report.statement import write_statement
from manilock.commands.report.table import build_table
from manilock.commands.shared.arguments import (
    PathLike,
    Paths,
    Recipes,
    Texts,
    as_tuple,
    resolve_recipes,
)
from manilock.commands.shared.outputs import resolve_output_file, write_output
from manilock.errors import UsageError
from manilock.model.metrics import METRICS, known_metric, metric_key
from manilock.model.runtime import Progress
from manilock.project.project import Project
from manilock.results.gates import GateFailure, Report, ReportFormat
from manilock.scan.workers import Workers
from manilock.text import manilock_command

if TYPE_CHECKING:
    from concurrent.futures import Executor


_SUFFIXES: dict[str, ReportFormat] = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".tex": "latex",
    ".html": "html",
    ".htm": "html",
    ".csv": "csv",
}


def report(
    *names: PathLike,
    format: ReportFormat | None = None,
    output: PathLike | None = None,
    protocol: Paths = (),
    cite: Texts = (),
    metric: Texts = (),
    full: bool = False,
    force: bool = False,
    policy: PathLike | None = None,
    recipe: Recipes = None,
    project: PathLike | None = None,
    jobs: int | None = None,
    executor: "Executor | None" = None,
    progress: Progress | None = None,
) -> Report:
    """Compute results again from their scores, and write them as a table of systems by corpora.

    Args:
        *names: The pins and corpora to report on, in the order of their columns, and the training
            data to check for leaks. By default these are all. A folder of score files, laid out as
            SYSTEM/CORPUS.txt, adds its figures.
        format: "markdown", "latex", "html" or "csv". By default it follows from the name of
            `output`, or else it is Markdown.
        output: The file to write. If it is not given, the document is only returned.
        protocol: Labels for a folder's scores: "CORPUS=FILE", a file that is named after its
            corpus, or a folder of such files.
        cite: Add the published figures in the recipes that are of these systems, or that have this
            text in their source.
        metric: Also show these metrics, such as "min_dcf", wherever they can be computed.
        full: In LaTeX, add the gates, runs and other evidence after the table.
        force: Overwrite an `output` that manilock did not write, or that was edited since.
        policy: A TOML file with the gates' policy. By default it is the project's
            `manilock.policy.toml`, if there is one.
        recipe: Your own recipes, for pins as in `audit`, and for a folder's corpora.
        project: The project's folder. By default it is found from the working folder.
        jobs: The number of worker processes that read the data.
        executor: An executor to read the data on, in place of those processes.
        progress: A function that is called with a stage, the work done and the total.

    Returns:
        The report, with the document in `text`. While a gate fails, it is false and has no ranking.

    Raises:
        UsageError: An argument is not valid, or there is nothing to report.
        InputError: The policy is not valid, or no file of a folder can be scored.
        ProjectError: The lock, a manifest or a record is damaged.
    """
    current_project, report_format = Project.find(project), _choose_format(format, output)
    protocols, metrics = as_tuple(protocol), _check_metrics(as_tuple(metric))
    sources = ReportSources(current_project, as_tuple(names), resolve_recipes(recipe))
    inputs = (*as_tuple(policy), *protocols, *sources.inputs)
    target = (
        None
        if output is None
        else resolve_output_file(output, inputs, current_project, "report", force)
    )
    policy_file = read_policy(current_project, policy)
    review = None
    if (pins := sources.pin_names) is not None:
        review = GateReview(
            current_project, pins, policy_file, sources.pin_recipes, jobs, executor, progress
        )
    tested = [e.name for e in review.evaluations if e.entries] if review else []
    with Workers(jobs, executor, progress) as workers:
        others = sources.measure_folders(protocols, workers) + sources.measure_claims()
    others += sources.measure_cited(as_tuple(cite), [*tested, *(m.corpus for m in others)])
    unscorable = [_unscorable(measurement) for measurement in others if measurement.error]
    ended = sources.ended_claims()

    if review and (tested or not others):
        audit_result = audit(
            *pins or (),
            recipe=review.recipes,
            project=current_project.root,
            jobs=jobs,
            executor=executor,
            progress=progress,
        )
        gates, evaluations = review.gates(audit_result, unscorable), review.evaluations
        data = [write_statement(e.name, e.pin, e.manifest, review.recipe(e)) for e in evaluations]
    elif others or ended:
        gates = gates_without_runs(policy_file, (others or ended)[0].corpus, unscorable)
        evaluations, data = [], []
    else:
        raise UsageError(
            "There is nothing to report. Name a folder of score files, laid out as "
            "SYSTEM/CORPUS.txt, or record a result with `manilock claim` or `manilock run`."
        )

    boards = {e.name: list(build_leaderboards(e, gates.ok)) for e in evaluations}
    measurements = [m for e in evaluations for m in sources.measure_pin(e, boards[e.name])] + others
    table = build_table(
        group_test_sets(measurements, sources.corpora),
        metrics,
        table_corrections(ended, sources.claims),
        gates.ok,
    )
    corrections = [change for e in evaluations for change in pin_corrections(e)]
    corrections += claim_corrections(ended, sources.claims, sources.dates)
    result = Report(
        ok=gates.ok,
        manilock=metadata.version("manilock"),
        gates=gates,
        table=replace(table, notes=tuple(sources.notes)),
        boards=tuple(board for pin_boards in boards.values() for board in pin_boards),
        data=tuple(data),
        corrections=tuple(sorted(corrections, key=lambda change: change.date)),
        format=report_format,
    )
    text = render_report(result, full)
    if target:
        write_output(target, text.encode(), current_project, "report")
    return replace(result, text=text, file=None if output is None else os.fspath(output))


def _unscorable(measurement: Measurement) -> GateFailure:
    return GateFailure(
        f"{measurement.origin} gives no figure: {measurement.error}.",
        manilock_command("score", measurement.pin or "PROTOCOL", measurement.origin),
    )


def _check_metrics(metrics: tuple[str, ...]) -> tuple[str, ...]:
    for name in metrics:
        if not known_metric(name):
            raise UsageError(f"There is no metric '{name}'. Use one of: {', '.join(METRICS)}.")
    return tuple(map(metric_key, metrics))


def _choose_format(format: ReportFormat | None, output: PathLike | None) -> ReportFormat:
    if format is not None and format not in get_args(ReportFormat):
        raise UsageError(f"There is no format '{format}'. Use markdown, latex, html or csv.")
    if chosen := format or ("markdown" if output is None else _SUFFIXES.get(_suffix(output))):
        return chosen
    raise UsageError(
        f"Cannot tell the format of {output}. End its name in .md, .tex, .html or .csv."
    )


def _suffix(file: PathLike) -> str:
    return Path(file).suffix.lower()
