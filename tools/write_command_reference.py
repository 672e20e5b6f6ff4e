"""Write the manual's command reference from the commands' own help."""

import inspect
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from manilock.cli.group import manilock

_OPENING = """\
# Commands

<!-- Written by `make docs`, from the commands' own help. -->

| Exit status | Meaning |
|---|---|
| 0 | All is well. |
| 1 | A difference, or a gate that fails. |
| 2 | The job could not be done, so there is no verdict. |
| 130 | Interrupted. |

Every command takes `--help`, and these before or after its name:

| Option | Does |
|---|---|
| `--json` | Prints one document, even on failure. [`schemas/`](../schemas) describes each. |
| `--project DIR` | Names the project. By default it is the nearest folder with a `manilock.lock`, \
from the working folder upwards. |
"""


def reference() -> str:
    root = click.Context(manilock, info_name="manilock")
    lines = [_OPENING, "| Command | Does |", "|---|---|"]
    for name, command in manilock.commands.items():
        lines.append(f"| [`{name}`](#{name}) | {command.get_short_help_str(100)} |")
    for name, command in manilock.commands.items():
        lines += ["", f"## {name}", "", "\n\n".join(_section(click.Context(command, root, name)))]
    return "\n".join(lines) + "\n"


def _section(context: click.Context) -> Iterator[str]:
    command = context.command
    yield f"`{' '.join([context.command_path, *command.collect_usage_pieces(context)])}`"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        # Click's mark for a paragraph that must not be rewrapped.
        yield f"```text{paragraph[1:]}\n```" if paragraph[0] == "\b" else _escape(paragraph)
    parameters = (
        parameter for parameter in command.params if parameter.name not in ("as_json", "project")
    )
    if rows := [_row(option, context) for option in parameters if isinstance(option, click.Option)]:
        yield "\n".join(["| Option | Does |", "|---|---|", *rows])
    examples = map(str.strip, (command.epilog or "").splitlines()[2:])
    yield "\n".join(["```sh", *examples, "```"])


def _row(option: click.Option, context: click.Context) -> str:
    flags, text = option.get_help_record(context) or ("", "")
    text = " ".join(_escape(text).split()) + (" May be repeated." if option.multiple else "")
    return "| {} | {} |".format(*(cell.replace("|", r"\|") for cell in (f"`{flags}`", text)))


def _escape(text: str) -> str:
    return text.replace("<", r"\<")


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(reference(), "utf-8")
