"""`report`: write the results table, which gives no ranking while a gate fails."""

import os
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from msgspec.structs import replace

from manilock.commands.audit.api import audit
from manilock.commands.gates.api import GateReview, read_policy
from manilock.commands.report.formats import render_report
from manilock.commands.report.leaderboard import build_leaderboards, list_corrections
from manilock.commands.report.statement import write_statement
from manilock.commands.shared.arguments import PathLike, Recipes, as_tuple
from manilock.commands.shared.outputs import resolve_output_file, write_output
from manilock.errors import UsageError
from manilock.model.runtime import Progress
from manilock.project.project import Project
from manilock.project.records import Records
from manilock.results.gates import Report, ReportFormat

if TYPE_CHECKING:
    from concurrent.futures import Executor


_SUFFIXES: dict[str, ReportFormat] = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".tex": "latex",
    ".html": "html",
    ".htm": "html",
}


def report(
    *names: str,
    format: ReportFormat | None = None,
    output: PathLike | None = None,
    force: bool = False,
    policy: PathLike | None = None,
    recipe: Recipes = None,
    project: PathLike | None = None,
    jobs: int | None = None,
    executor: "Executor | None" = None,
    progress: Progress | None = None,
) -> Report:
    """Compute the results again from the recorded runs, and write them as a document.

    Args:
        *names: The pins to report on, and the training data to check for leaks. By default these
            are all pins.
        format: "markdown", "latex" or "html". By default it follows from the name of `output`, or
            else it is Markdown.
        output: The file to write. If it is not given, the document is only returned.
        force: Overwrite an `output` that manilock did not write, or that was edited since.
        policy: A TOML file with the gates' policy. By default it is the project's
            `manilock.policy.toml`, if there is one.
        recipe: Your own recipes, as for `audit`.
        project: The project's folder. By default it is found from the working folder.
        jobs: The number of worker processes that read the data.
        executor: An executor to read the data on, in place of those processes.
        progress: A function that is called with a stage, the work done and the total.

    Returns:
        The report, with the document in `text`. While a gate fails, it is false and has no ranking.

    Raises:
        UsageError: An argument is not valid, or no pin holds a clip.
        InputError: The policy cannot be read or is not valid.
        ProjectError: The lock, a manifest or a record is damaged.
    """
    current_project, report_format = Project.find(project), _choose_format(format, output)
    target = (
        None
        if output is None
        else resolve_output_file(output, as_tuple(policy) + names, current_project, "report", force)
    )
    policy_file = read_policy(current_project, policy)
    review = GateReview(current_project, names, policy_file, recipe, jobs, executor, progress)
    audit_result = audit(
        *names,
        recipe=review.recipes,
        project=current_project.root,
        jobs=jobs,
        executor=executor,
        progress=progress,
    )
    gates, evaluations = review.gates(audit_result), review.evaluations
    dates = {record.id: record.date for record in Records(current_project).claims()}
    corrections = (change for e in evaluations for change in list_corrections(e, dates))
    result = Report(
        ok=gates.ok,
        manilock=metadata.version("manilock"),
        gates=gates,
        boards=tuple(board for e in evaluations for board in build_leaderboards(e, gates.ok)),
        data=tuple(
            write_statement(e.name, e.pin, e.manifest, review.recipe(e)) for e in evaluations
        ),
        corrections=tuple(sorted(corrections, key=lambda change: change.date)),
        format=report_format,
    )
    text = render_report(result)
    if target:
        write_output(target, text.encode(), current_project, "report")
    return replace(result, text=text, file=None if output is None else os.fspath(output))


def _choose_format(format: ReportFormat | None, output: PathLike | None) -> ReportFormat:
    if format is not None and format not in get_args(ReportFormat):
        raise UsageError(f"There is no format '{format}'. Use markdown, latex or html.")
    if chosen := format or ("markdown" if output is None else _SUFFIXES.get(_suffix(output))):
        return chosen
    raise UsageError(f"Cannot tell the format of {output}. End its name in .md, .tex or .html.")


def _suffix(file: PathLike) -> str:
    return Path(file).suffix.lower()
