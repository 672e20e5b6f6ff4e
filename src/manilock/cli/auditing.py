"""The command that audits a test set."""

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
        "audit",
        "audit asvspoof19 dfadd",
        "audit train.txt test.txt",
        "audit mine --recipe mine.toml",
        "audit mine --publish --policy policy.toml",
    )
)
@click.argument("names", metavar="[NAME]...", nargs=-1, shell_complete=pin_names)
@click.option(
    "--recipe", multiple=True, metavar="FILE", help="Your own recipe, for lineage and licence."
)
@columns_option
@click.option("--no-audio", is_flag=True, help="Use the manifests alone.")
@click.option("--publish", is_flag=True, help="Also check the six gates for publishing.")
@click.option(
    "--policy", type=FILE, help="The gates' policy. [default: the project's manilock.policy.toml]"
)
@worker_options
@common_options
def audit(names: tuple[str, ...], as_json: bool, no_audio: bool, **options: Any) -> int:
    """Find leaks, duplicates and shortcuts.

    A NAME is a pin or a protocol file; with none, all pins are audited together. Exits 1 on a
    leak, a label conflict or a gate that fails.
    """
    from manilock.reports.audits import audited

    result = call(api.audit, *names, audio=not no_audio, **options)
    return report(result, as_json, audited, result.ok)


COMMANDS = (audit,)
