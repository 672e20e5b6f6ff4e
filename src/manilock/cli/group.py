"""The `manilock` command. Each subcommand calls the verb of its name, and prints the result."""

from typing import Any

import click

import manilock as api
from manilock.cli import compare, data, evaluate, explain
from manilock.cli.common import print_error, print_json
from manilock.cli.options import common_options, examples

#: In the order of `--help`.
_COMMANDS = (
    *(data.pin, data.verify, compare.diff, explain.explain, compare.demo),
    *(data.fetch, data.link, data.path, data.outdated),
    *(evaluate.score, evaluate.run, evaluate.claim, evaluate.conflicts, evaluate.check),
    *(compare.audit, evaluate.report, data.export, data.show, data.log, data.remove),
)


class _UnsortedGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_UnsortedGroup,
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


def run_command_line(words: list[str]) -> int:
    """Run a command and return its exit status, which is never 0 or 1 for a job left undone."""
    as_json = "--json" in (words[: words.index("--")] if "--" in words else words)
    try:
        return int(manilock.main(words, prog_name="manilock", standalone_mode=False) or 0)
    except click.Abort:
        raise KeyboardInterrupt from None
    except click.ClickException as error:
        error.show()
        if as_json:
            print_json(api.Failure(error=error.format_message(), exit_status=2))
        return 2
    except api.ManilockError as error:
        return print_error(str(error), error.exit_status, as_json, getattr(error, "digest", None))
    except MemoryError:
        return print_error("Out of memory. Try again with fewer --jobs.", 2, as_json)
    except OSError as error:
        return print_error(f"{error}. Fix this and try again.", 2, as_json)
    except Exception as error:
        import traceback

        traceback.print_exc()
        return print_error(f"This is a bug in manilock ({error!r}). Please report it.", 2, as_json)
