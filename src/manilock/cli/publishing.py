"""The command that writes the results for publishing."""

from typing import Any

import click

import manilock as api
from manilock.cli import running
from manilock.cli.running import FILE, call, common_options, examples, pin_names, worker_options


@click.command(
    epilog=examples("report", "report dfadd -o results.html", "report --format latex > results.tex")
)
@click.argument("names", nargs=-1, shell_complete=pin_names)
@click.option(
    "--format",
    type=click.Choice(["markdown", "latex", "html"]),
    help="What to write. [default: by the output's name, or markdown]",
)
@click.option("--output", "-o", type=FILE, help="Write to this .md, .tex or .html file.")
@click.option("--policy", type=FILE, help="The gates' policy. [default: manilock.policy.toml]")
@click.option("--recipe", multiple=True, metavar="FILE", help="Your own recipe, as for `audit`.")
@running.force_option
@worker_options
@common_options
def report(names: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Write the results table, with its evidence and corrections.

    Every figure is computed again from the recorded runs. While a gate of `audit --publish` fails,
    the report says what is missing and gives no ranking, and the exit status is 1.
    """
    from manilock.reports.gates import reported

    result = call(api.report, *names, **options)
    return running.report(result, as_json, reported, result.ok)


COMMANDS = (report,)
