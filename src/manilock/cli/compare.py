"""The commands that compare and audit corpora.

Each imports its view when it runs, so that `--help` and the other commands do not load it.
"""

from functools import partial
from typing import Any

import click

import manilock as api
from manilock.cli.common import call_with_progress, print_result
from manilock.cli.completion import pin_names, pins_or_paths
from manilock.cli.options import (
    FILE,
    PROTOCOL,
    columns_option,
    common_options,
    examples,
    force_option,
    jobs_option,
    scoring_options,
    worker_options,
)


@click.command(
    epilog=examples(
        "diff dfadd",
        "diff dfadd dfadd@lab",
        "diff dfadd~1 dfadd",
        "diff /data/old /data/new --protocol labels.csv",
        "diff dfadd dfadd@lab --scores hub.txt --scores lab.txt",
        "diff dfadd dfadd@lab --scores hub.txt --claimed 39.05",
        "diff dfadd dfadd@lab --html report.html --table clips.csv",
        "diff dfadd dfadd@lab --html report.html --example p227_001_matcha",
        "diff git:main:dfadd dfadd --format markdown",
    )
)
@click.argument("a", required=False, shell_complete=pins_or_paths)
@click.argument("b", required=False, shell_complete=pins_or_paths)
@click.option(
    "--protocol",
    multiple=True,
    type=PROTOCOL,
    help="The labels of a source. Give it once for both sources, or once for each.",
)
@click.option(
    "--recipe", metavar="FILE", help="Read sources by this recipe file or built-in recipe."
)
@click.option("--no-audio", is_flag=True, help="Read no audio, and use only the manifests.")
@click.option(
    "--scores", multiple=True, type=FILE, help="A's score file. Give it a second time for B's."
)
@click.option("--claimed", metavar="EER", type=float, help="An EER reported for B, in percent.")
@scoring_options
@click.option("--html", type=FILE, help="Write a report as one self-contained HTML page.")
@click.option("--example", multiple=True, metavar="ID", help="Draw this clip in the page.")
@click.option("--players", is_flag=True, help="Put the examples' audio in the page.")
@click.option("--table", type=FILE, help="Write every clip that differs to a .csv or .parquet.")
@force_option
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "markdown"]),
    default="text",
    help="Print for a terminal, or for a pull request.",
)
@worker_options
@common_options
def diff(as_json: bool, no_audio: bool, output_format: str, **options: Any) -> int:
    """Say what differs between two renditions.

    With one pin or none, compare the lock with the data. Otherwise each of A and B is a pin,
    NAME~1 for its previous version, git:REV:NAME, a manifest, a source, a protocol or a
    sha256sum list. Two runs can be compared too. Exits 2 if no difference was found, but
    something could not be compared.
    """
    from manilock.commands.diff.view import format_comparison, format_markdown

    as_markdown = output_format == "markdown"
    if as_markdown and as_json:
        raise click.UsageError("--json and --format markdown both print the result. Give one.")
    result = call_with_progress(api.diff, audio=not no_audio, detailed=as_markdown, **options)
    if isinstance(result, api.RunDiff):
        from manilock.commands.run.view import format_run_diff

        status = print_result(result, as_json, format_run_diff, result.same)
        return status if result.same or result.differing else 2
    files = [options[name] for name in ("html", "table") if options[name]]
    view = format_markdown if as_markdown else partial(format_comparison, written_files=files)
    status = print_result(result, as_json, view, result.same)
    return 2 if result.status == "not established" else status


@click.command(epilog=examples("demo", "demo /tmp/try-manilock"))
@click.argument("folder", required=False, type=click.Path(file_okay=False))
@jobs_option
@common_options
def demo(folder: str | None, project: str | None, as_json: bool, **options: Any) -> int:
    """Try manilock on synthetic audio, with no download.

    Builds two small DFADD-shaped renditions in FOLDER, pins, verifies and scores both, and
    explains the gap between their error rates. The default FOLDER is that of --project, or else
    manilock-demo.
    """
    from manilock.commands.demo.view import format_demo

    result = call_with_progress(api.demo, folder or project or "manilock-demo", **options)
    return print_result(result, as_json, format_demo, result.verify.ok)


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
    "--recipe",
    multiple=True,
    metavar="FILE",
    help="Your own recipe, which gives a corpus's lineage and licence.",
)
@columns_option
@click.option("--no-audio", is_flag=True, help="Read no audio, and use only the manifests.")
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
    from manilock.commands.audit.view import format_audit

    result = call_with_progress(api.audit, *names, audio=not no_audio, **options)
    return print_result(result, as_json, format_audit, result.ok)
