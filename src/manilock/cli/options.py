"""The options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, readable=False)
#: A protocol may be a folder, as Kaldi's is.
PROTOCOL = click.Path(readable=False)


def _inherit_from_group(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
    """Let an option stand before the command's name as well as after it."""
    return value or (context.parent and context.parent.params.get(parameter.name or "")) or value


json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_inherit_from_group, help="Print one JSON document."
)
project_option = click.option(
    "--project",
    metavar="DIR",
    type=click.Path(file_okay=False),
    callback=_inherit_from_group,
    help="The project's folder. [default: the nearest with a manilock.lock]",
)
columns_option = click.option(
    "--columns",
    metavar="NAMES",
    multiple=True,
    help="Name a table's columns, as in name,-,label or name,-,score.",
)
recipe_option = click.option(
    "--recipe",
    metavar="RECIPE",
    help="Read a protocol file by this recipe file or built-in recipe.",
)
asv_scores_option = click.option(
    "--asv-scores",
    type=FILE,
    help="A speaker verifier's scores, for the min t-DCF. [default: the corpus's own verifier]",
)
force_option = click.option(
    "--force", is_flag=True, help="Replace a file that manilock did not write as this output."
)
jobs_option = click.option(
    "--jobs",
    "-j",
    metavar="N",
    type=click.IntRange(min=1),
    help="The number of worker processes. [default: the CPUs allotted to this process]",
)


def worker_options(command: F) -> F:
    """Add --jobs and --scheduler."""
    scheduler = click.option(
        "--scheduler", metavar="ADDRESS", help="Do the work on this Dask cluster."
    )
    return jobs_option(scheduler(command))


def common_options(command: F) -> F:
    """Add --project and --json."""
    return project_option(json_option(command))


def examples(*lines: str) -> str:
    """Return the list of examples that ends a command's help."""
    return "\b\nExamples:\n" + "\n".join(f"  manilock {line}" for line in lines)


_SCORE_FILE_OPTIONS = (
    click.option(
        "--rule",
        type=click.Choice(["asvspoof", "interpolated"]),
        default="asvspoof",
        show_default=True,
        help="The EER rule: that of ASVspoof and Speech DF Arena, or an interpolated ROC.",
    ),
    click.option(
        "--higher",
        type=click.Choice(["bonafide", "spoof"]),
        default="bonafide",
        show_default=True,
        help="The class that a higher score stands for.",
    ),
    click.option("--bonafide", metavar="VALUE", help="Which of two bare labels means bona fide."),
    click.option(
        "--column", metavar="NAME", help="The score column: its name, or its number from 1."
    ),
    columns_option,
)
_BOOTSTRAP_OPTIONS = (
    click.option(
        "--bootstrap",
        metavar="N",
        default=1000,
        show_default=True,
        help="Bootstrap draws for the 95% intervals, or 0 for no intervals.",
    ),
    click.option(
        "--seed", metavar="N", default=0, show_default=True, help="The seed of the bootstrap."
    ),
)


def score_file_options(command: F) -> F:
    """Add the options of every command that reads a score file."""
    for option in reversed(_SCORE_FILE_OPTIONS):
        command = option(command)
    return command


def scoring_options(command: F) -> F:
    """Add those options, and the ones for intervals."""
    for option in reversed(_BOOTSTRAP_OPTIONS):
        command = option(command)
    return score_file_options(command)
