"""`report`: write the results table, which gives no ranking while a gate fails."""

import os
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from msgspec.structs import replace

from manilock.commands.gates.api import GateReview, read_policy
from manilock.commands.report import leaderboard as standings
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
    """Compute the results on the named pins, or on all, and set them out as a document.

    It is written to `output` if that is given, and `format` then follows from the file's name. The
    result is false, and nothing is ranked, while a gate fails.
    """
    from manilock.commands.audit.api import audit
    from manilock.commands.report.formats import render_report

    found, chosen = Project.find(project), _format(format, output)
    target = (
        None
        if output is None
        else resolve_output_file(output, as_tuple(policy) + names, found, "report", force)
    )
    review = GateReview(found, names, read_policy(found, policy), recipe, jobs, executor, progress)
    audited = audit(
        *names,
        recipe=review.recipes,
        project=found.root,
        jobs=jobs,
        executor=executor,
        progress=progress,
    )
    judged, of = review.gates(audited), review.evaluations
    dates = {record.id: record.date for record in Records(found).claims()}
    corrections = (change for one in of for change in standings.list_corrections(one, dates))
    result = Report(
        ok=judged.ok,
        manilock=metadata.version("manilock"),
        gates=judged,
        boards=tuple(board for one in of for board in standings.build_leaderboards(one, judged.ok)),
        data=tuple(write_statement(e.name, e.pin, e.manifest, review.recipe(e)) for e in of),
        corrections=tuple(sorted(corrections, key=lambda change: change.date)),
        format=chosen,
    )
    text = render_report(result)
    if target:
        write_output(target, text.encode(), found, "report")
    return replace(result, text=text, file=None if output is None else os.fspath(output))


def _format(given: ReportFormat | None, output: PathLike | None) -> ReportFormat:
    if given is not None and given not in get_args(ReportFormat):
        raise UsageError(f"There is no format '{given}'. Use markdown, latex or html.")
    if found := given or ("markdown" if output is None else _SUFFIXES.get(_suffix(output))):
        return found
    raise UsageError(f"Cannot tell the format of {output}. End it .md, .tex or .html.")


def _suffix(file: PathLike) -> str:
    return Path(file).suffix.lower()
