"""What every command shares: common options, printing, and the exit status."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn, TypeVar

import click

from manilock.errors import ManilockError

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R")

FILE = click.Path(dir_okay=False, readable=False)


class CommandGroup(click.Group):
    """Gives every failure its message and status: never 0 or 1 for a job that was not done."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def main(self, args: Sequence[str] | None = None, **options: Any) -> NoReturn:  # type: ignore[override]
        words = list(sys.argv[1:] if args is None else args)
        as_json = "--json" in (words[: words.index("--")] if "--" in words else words)
        sys.unraisablehook = _heed_lost_interrupt
        try:
            _leave(super().main(words, standalone_mode=False, **options) or 0)
        except (click.Abort, KeyboardInterrupt):
            _interrupted()
        except click.ClickException as error:
            error.show()
            _fail(error.format_message(), 2, as_json, shown=True)
        except ManilockError as error:
            _fail(str(error), error.exit_status, as_json, digest=getattr(error, "digest", None))
        except MemoryError:
            _fail("Out of memory. Try again with fewer --jobs.", 2, as_json)
        except OSError as error:
            _fail(f"{error}. Mend that, and try again.", 2, as_json)
        except Exception as error:
            import traceback

            traceback.print_exc()
            _fail(f"This is a bug in manilock ({error!r}). Please report it.", 2, as_json)


def _interrupted() -> NoReturn:
    click.echo("Interrupted.", err=True)
    _leave(130)


def _heed_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a decoder's callback, and the file then looks short."""
    if lost.exc_type is KeyboardInterrupt:
        _interrupted()
    sys.__unraisablehook__(lost)


def _fail(
    message: str, status: int, as_json: bool, shown: bool = False, digest: str | None = None
) -> NoReturn:
    from manilock.commands.shared.terminal import format_json as document
    from manilock.results.base import Failure
    from manilock.text import escape_controls

    if not shown:
        word = click.style("Refused:" if status == 1 else "Error:", fg="red", bold=True)
        click.echo(word + " " + "\n".join(map(escape_controls, message.split("\n"))), err=True)
    if as_json:
        _print(document(Failure(error=message, exit_status=status, digest=digest)))
    _leave(status)


def _leave(status: int) -> NoReturn:
    """Exit without freeing each object, or waiting for a download that is stuck on the network."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _print(output: str | bytes) -> None:
    if isinstance(output, str):
        output = output.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)
    try:
        click.echo(output, color=False if os.environ.get("NO_COLOR") else None)
    except BrokenPipeError:
        # The reader has seen enough. The status must still be that of the job.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_result(
    result: R, as_json: bool, view: Callable[[R], Iterable[str]], ok: bool = True
) -> int:
    """Print a result, and return the exit status."""
    from manilock.commands.shared.terminal import format_json as document

    _print(document(result) if as_json else "\n".join(view(result)))
    return 0 if ok else 1


def call_with_progress(verb: Callable[..., R], *arguments: Any, **options: Any) -> R:
    """Call a verb that reads data, with a progress bar and on the chosen workers."""
    from manilock.cli.progress import progress_bar

    with with_executor(options) as ready, progress_bar() as progress:
        return verb(*arguments, **ready, progress=progress)


@contextmanager
def with_executor(options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a verb's options, with an executor in the place of --scheduler."""
    import manilock

    if not (address := options.pop("scheduler", None)):
        yield options
        return
    import logging

    # After an error of ours, Dask logs a traceback for each batch that is called off.
    logging.getLogger("tornado.application").setLevel(logging.CRITICAL)
    with manilock.dask_cluster(address) as (executor, tasks):
        yield options | {"executor": executor, "jobs": options.get("jobs") or tasks}


def pin_names(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    """Complete a pin's name in the shell."""
    import manilock

    try:
        overview: Any = manilock.show(project=context.params.get("project"))
    except ManilockError:
        return []
    return [pin.name for pin in overview.pins if pin.name.startswith(start)]


def _inherited(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
    """Let an option stand before the command's name as well as after it."""
    return value or (context.parent and context.parent.params.get(parameter.name or "")) or value


json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_inherited, help="Print one JSON document."
)
project_option = click.option(
    "--project",
    metavar="DIR",
    type=click.Path(file_okay=False),
    callback=_inherited,
    help="The project's folder. [default: the nearest with a manilock.lock]",
)
columns_option = click.option(
    "--columns",
    metavar="NAMES",
    multiple=True,
    help="Name a table's columns, as in name,-,label or name,-,score.",
)
force_option = click.option(
    "--force", is_flag=True, help="Replace a file that manilock did not write as this output."
)
jobs_option = click.option(
    "--jobs",
    "-j",
    metavar="N",
    type=click.IntRange(min=1),
    help="Worker processes. [default: the CPUs allotted to this process]",
)


def worker_options(command: F) -> F:
    scheduler = click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster.")
    return jobs_option(scheduler(command))


def common_options(command: F) -> F:
    return project_option(json_option(command))


def examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  manilock {line}" for line in lines)
