"""The `explain` command. It imports its view when it runs, so that `--help` does not load it."""

from functools import partial
from typing import Any

import click

import manilock as api
from manilock.cli.common import WrapperCommand, original_environment, print_result
from manilock.cli.completion import pins_or_paths
from manilock.cli.options import (
    FILE,
    common_options,
    examples,
    force_option,
    recipe_option,
    score_file_options,
)


class _ExplainCommand(WrapperCommand):
    command_usage = "[-- COMMAND...]"


@click.command(
    cls=_ExplainCommand,
    epilog=examples(
        "explain dfadd mine.txt arena.txt",
        "explain dfadd last~1 last --html why.html",
        "explain dfadd arena.txt --claimed 39.05",
        "explain dfadd arena.txt -- python eval.py {audio} {scores}",
    ),
)
@click.argument("name", shell_complete=pins_or_paths)
@click.argument("scores", metavar="SCORES...", nargs=-1, type=FILE)
@click.option("--claimed", metavar="EER", help="A published EER, in percent, as it was printed.")
@click.option("--html", type=FILE, help="Draw score against score in one self-contained page.")
@force_option
@click.option("--record", is_flag=True, help="Record the explanation against its conflict.")
@click.option(
    "--rate", metavar="HZ", type=int, help="Give the detector only mono audio at this sample rate."
)
@click.option(
    "--max-evaluations",
    metavar="N",
    default=500,
    show_default=True,
    help="The most clips that the detector scores in all.",
)
@click.option(
    "--max-launches",
    metavar="N",
    default=5,
    show_default=True,
    help="The most times that the detector is started.",
)
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=float,
    default=900,
    show_default=True,
    help="The time limit for one launch of the detector.",
)
@recipe_option
@score_file_options
@common_options
def explain(
    name: str, scores: tuple[str, ...], command: list[str], as_json: bool, **options: Any
) -> int:
    """Say why two results differ, with no need for the other side's audio.

    NAME is a pin, a recipe or a protocol file. SCORES are two score files or runs, or one with
    --claimed. With a command after --, search for the loader that gives the last file's scores: the
    command must score each WAV file in {audio}, which {protocol} lists, and write rows of a name
    and a score to {scores}. Exits 0 only if two files are the same.
    """
    from manilock.commands.explain.view import format_explanation

    def print_launch(stage: str, evaluations: int, most: int) -> None:
        click.echo(f"{stage}; {evaluations} of at most {most} evaluations are used.", err=True)

    if command:
        options |= {"detector": command, "environment": original_environment()}
    result = api.explain(name, *scores, **options, progress=print_launch)
    view = partial(format_explanation, written_files=[options["html"]] if options["html"] else [])
    return print_result(result, as_json, view, not result)
