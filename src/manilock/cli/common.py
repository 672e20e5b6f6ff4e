"""What every command does: call a verb, and print its result or its error."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import click

import manilock
from manilock.cli.progress import ProgressBar

R = TypeVar("R")


class WrapperCommand(click.Command):
    """A command that passes everything after the first `--` on to another program."""

    command_usage = "-- COMMAND..."

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.params["command"] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), self.command_usage]


def original_environment() -> dict[str, str]:
    """Return the environment that this process started with, before `tune_process` changed it."""
    import psutil

    return psutil.Process().environ()


def call_with_progress(verb: Callable[..., R], *arguments: Any, **options: Any) -> R:
    """Call a verb that reads data, with a progress bar and on the chosen workers."""
    with with_executor(options) as keywords, ProgressBar() as bar:
        return verb(*arguments, **keywords, progress=bar)


@contextmanager
def with_executor(options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a verb's keywords: the options, with an executor in the place of --scheduler."""
    if not (address := options.pop("scheduler", None)):
        yield options
        return
    import logging

    # After an error of ours, Dask logs a traceback for each batch that is cancelled.
    logging.getLogger("tornado.application").setLevel(logging.CRITICAL)
    with manilock.dask_cluster(address) as (executor, tasks):
        yield options | {"executor": executor, "jobs": options.get("jobs") or tasks}


def print_result(
    result: R, as_json: bool, view: Callable[[R], Iterable[str]], ok: bool = True
) -> int:
    """Print a result, and return the exit status."""
    if as_json:
        print_json(result)
    else:
        _print("\n".join(view(result)))
    return 0 if ok else 1


def print_error(message: str, status: int, as_json: bool, digest: str | None = None) -> int:
    """Print an error, also as a document if `as_json`, and return the exit status."""
    from manilock.commands.shared.view import format_error

    click.echo(format_error(message, status), err=True)
    if as_json:
        print_json(manilock.Failure(error=message, exit_status=status, digest=digest))
    return status


def print_json(result: object) -> None:
    from manilock.commands.shared.view import format_json

    _print(format_json(result))


def _print(output: str | bytes) -> None:
    if isinstance(output, str):
        output = output.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)
    try:
        click.echo(output, color=False if os.environ.get("NO_COLOR") else None)
    except BrokenPipeError:
        # The reader has seen enough. The exit status must still be that of the job.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
