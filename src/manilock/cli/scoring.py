"""Commands that compute metrics."""

from typing import Any

import click

import manilock as api
from manilock.cli.completion import pins_or_paths
from manilock.cli.running import FILE, F, columns_option, common_options, examples, report

_READING = (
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
    click.option("--column", metavar="NAME", help="The scores' column, or its number from 1."),
    columns_option,
    click.option(
        "--bootstrap",
        metavar="N",
        default=1000,
        show_default=True,
        help="Draws for the 95% intervals; 0 for none.",
    ),
    click.option("--seed", metavar="N", default=0, show_default=True, help="Seeds the draws."),
)


def scoring_options(command: F) -> F:
    """Add the options of every command that reads a score file."""
    for option in reversed(_READING):
        command = option(command)
    return command


@click.command(
    epilog=examples(
        "score dfadd scores.txt",
        "score dfadd scores.txt --by attack",
        "score dfadd seed1.txt seed2.txt seed3.txt",
        "score labels.csv scores.csv --bonafide 0 --higher spoof",
    )
)
@click.argument("name", shell_complete=pins_or_paths)
@click.argument("scores", metavar="SCORES...", nargs=-1, type=FILE)
@click.option(
    "--by",
    metavar="FIELD",
    multiple=True,
    help="Also by attack, speaker, condition, media or another field.",
)
@click.option("--split", metavar="NAME", multiple=True, help="Only the clips of this split.")
@click.option("--where", metavar="FIELD=V", multiple=True, help="Only these clips; also FIELD!=V.")
@click.option(
    "--threshold",
    type=float,
    help="The detector's default threshold. [default: 0.5 for probabilities, or else 0]",
)
@click.option(
    "--tuned-threshold",
    type=float,
    help="A threshold tuned on other data. [default: tuned on these scores]",
)
@scoring_options
@click.option(
    "--resample",
    type=click.Choice(["clip", "speaker"]),
    default="clip",
    show_default=True,
    help="What the intervals draw.",
)
@common_options
def score(name: str, scores: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Compute the EER and other metrics of a score file.

    NAME is a pin, a manifest or a protocol file. Rows are joined to its clips by id. Several
    files are runs with different seeds. Exits 1 if a clip has no score.
    """
    from manilock.reports.scores import scored

    if not scores:
        raise click.UsageError(
            "Give a pin or a protocol and then the scores, as in: manilock score dfadd scores.txt"
        )
    result = api.score(name, *scores, **options)
    return report(result, as_json, scored, not result.unscored)


COMMANDS = (score,)
