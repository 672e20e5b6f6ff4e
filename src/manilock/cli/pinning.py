"""Commands that make a pin and check it."""

from typing import Any

import click

import manilock as api
from manilock.cli.running import (
    FILE,
    call,
    columns_option,
    common_options,
    examples,
    pin_names,
    report,
    worker_options,
)


@click.command(
    epilog=examples(
        "pin dfadd",
        "pin dfadd@lab /data/DFADD --split test",
        "pin mine /data/mine --protocol /data/mine/labels.csv",
        "pin whisper hf://openai/whisper-tiny@main",
        'pin mine --update --reason "corrected 12 labels"',
    )
)
@click.argument("name", shell_complete=pin_names)
@click.argument("source", required=False, type=click.Path(readable=False))
@click.option("--protocol", multiple=True, type=FILE, help="A list of clips and labels.")
@columns_option
@click.option("--recipe", metavar="FILE", help="A recipe's file, or a built-in one's name.")
@click.option("--no-recipe", is_flag=True, help="Use no recipe, whatever the pin is called.")
@click.option("--split", multiple=True, metavar="S", help="Take only this split.")
@click.option("--where", multiple=True, metavar="FIELD=V", help="Take only these; or FIELD!=V.")
@click.option("--ids", type=FILE, help="Take only the ids in this file.")
@click.option("--exclude-ids", type=FILE, help="Leave out the ids in this file.")
@click.option(
    "--also-exclude-ids",
    multiple=True,
    type=FILE,
    help="Leave out these ids too, and keep the pin's selection.",
)
@click.option("--sample", multiple=True, metavar="N[:FIELD=V]", help="Take a seeded sample.")
@click.option(
    "--exclude-sample", multiple=True, metavar="N[:FIELD=V]", help="Leave out such a sample."
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**63 - 1),
    default=0,
    metavar="N",
    help="The samples' seed. [default: 0]",
)
@click.option("--transform", metavar="T", help="What the model hears: a preset, a chain or a file.")
@click.option("--include", multiple=True, metavar="GLOB", help="Look only at these files.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Never look at these files.")
@click.option("--name-column", metavar="COLUMN", help="What names a shard's rows; # numbers them.")
@click.option(
    "--audio-column", metavar="COLUMN", help="Which of a shard's columns holds the clips."
)
@click.option("--bonafide", metavar="VALUE", help="Which of two bare labels means bona fide.")
@click.option(
    "--licence", "--license", metavar="TEXT", help="The licence of clips that state none."
)
@click.option("--consent", metavar="TEXT", help="The consent status of clips that state none.")
@click.option("--condition", metavar="TEXT", help="The condition of clips that state none.")
@click.option("--bytes-only", is_flag=True, help="Hash the files, and decode nothing.")
@click.option("--decode", is_flag=True, help="Undo --bytes-only. Needs --update.")
@click.option("--partial", is_flag=True, help="Go on although listed clips are absent.")
@click.option("--get", is_flag=True, help="First fetch what a DataLad or Git LFS checkout lacks.")
@click.option("--update", is_flag=True, help="Let an existing pin change. Needs --reason.")
@click.option("--reason", metavar="TEXT", help="Why it changes, for its history.")
@worker_options
@common_options
def pin(as_json: bool, recipe: str | None, no_recipe: bool, **options: Any) -> int:
    """Record the bytes, labels and revision of a corpus.

    NAME is CORPUS or CORPUS@RENDITION. SOURCE is a folder, archive, shard or checkout, or an
    address (hf://, https://, s3://, zenodo:, git+, datalad+); a corpus with a built-in recipe
    needs none. Pinning again changes nothing, and is refused if the data differs.
    """
    from manilock.reports.pins import pinned

    if recipe and no_recipe:
        raise click.UsageError("Give --recipe or --no-recipe, not both.")
    return report(call(api.pin, recipe=False if no_recipe else recipe, **options), as_json, pinned)


@click.command(
    epilog=examples("verify", "verify dfadd --quick", "verify dfadd@lab --source /scratch/DFADD")
)
@click.argument("names", nargs=-1, shell_complete=pin_names)
@click.option(
    "--source", metavar="SRC", type=click.Path(readable=False), help="Check this copy instead."
)
@click.option("--quick", is_flag=True, help="Skip files whose size, times and inode are as before.")
@worker_options
@common_options
def verify(names: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Check every byte against the lock, offline.

    A changed, missing, unreadable or new file fails, by name.
    """
    from manilock.reports.pins import verified

    result = call(api.verify, *names, **options)
    return report(result, as_json, verified, result.ok)


COMMANDS = (pin, verify)
