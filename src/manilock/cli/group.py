"""The `manilock` command. Each subcommand calls the verb of its name, and prints the result."""

from typing import Any

import click

from manilock.cli import compare, data, evaluate
from manilock.cli.common import CommandGroup, common_options, examples

#: In the order of `--help`.
_COMMANDS = (
    *(data.pin, data.verify, compare.diff, compare.demo),
    *(data.fetch, data.link, data.path, data.outdated),
    *(evaluate.score, evaluate.run, evaluate.claim, evaluate.conflicts, evaluate.check),
    *(compare.audit, evaluate.report, data.export, data.show, data.log, data.remove),
)


@click.group(
    cls=CommandGroup,
    commands=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=examples("demo", "pin dfadd", "pin dfadd@lab /data/DFADD", "diff dfadd dfadd@lab"),
)
@click.version_option(package_name="manilock")
@common_options
def manilock(**inherited: Any) -> None:
    """The lock file for speech corpora: pin the bytes, verify them, and see what differs.

    There is nothing to set up: the first `pin` makes the working folder a project.

    Exit status: 0 all is well, 1 a difference or a failed gate, 2 could not do the job,
    130 interrupted.
    """
