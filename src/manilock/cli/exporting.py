"""The command that hands a pin to other tools."""

from typing import Any

import click

import manilock as api
from manilock.cli.running import (
    call,
    common_options,
    examples,
    force_option,
    pin_names,
    report,
    worker_options,
)

# Not taken from the model, which --help should not have to import.
_FORMATS = ("sha256sum", "csv", "bagit", "croissant", "arena", "asvspoof", "lhotse")


@click.command(
    epilog=examples(
        "export dfadd --format sha256sum -o SHA256SUMS",
        "export dfadd --format bagit -o dfadd-bag",
        "export dfadd --format lhotse -o cuts.jsonl.gz",
    )
)
@click.argument("name", required=False, shell_complete=pin_names)
@click.option(
    "--format", required=True, type=click.Choice(_FORMATS), help="Which of the above to write."
)
@click.option(
    "--output", "-o", required=True, type=click.Path(), help="The file or folder to write."
)
@click.option("--licence", "--license", metavar="TEXT", help="For croissant: the data's licence.")
@click.option("--url", metavar="URL", help="For croissant: the data's home page.")
@click.option("--creator", metavar="NAME", help="For croissant: who made the data.")
@click.option("--quick", is_flag=True, help="Verify as `verify --quick` does.")
@force_option
@worker_options
@common_options
def export(as_json: bool, **options: Any) -> int:
    """Write a pin in a format that another tool reads.

    \b
    sha256sum  A list for `sha256sum -c`.
    csv        A row for each clip; safe in a spreadsheet, and a protocol too.
    bagit      A BagIt folder with a copy of the files.
    croissant  Croissant metadata, with a record for each clip.
    arena      A protocol for Speech DF Arena, with absolute paths.
    asvspoof   A protocol in the five columns of ASVspoof 2019.
    lhotse     Cuts in a .jsonl or .jsonl.gz file, or all manifests in a folder.

    bagit, arena and lhotse need the data, and verify it first.
    """
    from manilock.reports.exports import exported

    return report(call(api.export, **options), as_json, exported)


COMMANDS = (export,)
