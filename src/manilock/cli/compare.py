"""The commands that compare and audit corpora."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import manilock as api
from manilock.cli.common import (
    FILE,
    call_with_progress,
    columns_option,
    common_options,
    examples,
    force_option,
    jobs_option,
    pin_names,
    print_result,
    worker_options,
)
from manilock.cli.completion import pins_or_paths
from manilock.cli.evaluate import scoring_options

if TYPE_CHECKING:
    from manilock.results.diff import Comparison


@click.command(
    epilog=examples(
        "diff dfadd",
        "diff dfadd dfadd@lab",
        "diff dfadd~1 dfadd",
        "diff /data/old /data/new --protocol labels.csv",
        "diff dfadd dfadd@lab --scores hub.txt --scores lab.txt",
        "diff dfadd dfadd@lab --scores hub.txt --claimed 39.05",
        "diff dfadd dfadd@lab --html report.html --table clips.csv",
        "diff git:main:dfadd dfadd --format markdown",
    )
)
@click.argument("a", required=False, shell_complete=pins_or_paths)
@click.argument("b", required=False, shell_complete=pins_or_paths)
@click.option("--protocol", multiple=True, type=FILE, help="Labels for sources: once, or for each.")
@click.option("--recipe", metavar="FILE", help="Read sources by this recipe, or a built-in one.")
@click.option("--no-audio", is_flag=True, help="Use the manifests alone.")
@click.option("--scores", multiple=True, type=FILE, help="A's score file; again for B's.")
@click.option("--claimed", metavar="EER", type=float, help="An EER reported for B, in percent.")
@scoring_options
@click.option("--html", type=FILE, help="Write one self-contained page.")
@click.option("--players", is_flag=True, help="Put the examples' audio in the page.")
@click.option("--table", type=FILE, help="Write every clip that differs to a .csv or .parquet.")
@force_option
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "markdown"]),
    default="text",
    help="Print for a terminal, or for a pull request.",
)
@worker_options
@common_options
def diff(as_json: bool, no_audio: bool, form: str, **options: Any) -> int:
    """Say what differs between two renditions.

    With one pin or none, compare the lock with the data. Otherwise each of A and B is a pin,
    NAME~1 for its previous version, git:REV:NAME, a manifest, a source, a protocol or a
    sha256sum list. Two runs can be compared too. Exits 2 if no difference was found, but
    something could not be compared.
    """
    from manilock.commands.claim.view import format_conflict_notes
    from manilock.commands.diff.views.terminal import format_diff
    from manilock.results.records import RunDiff
    from manilock.text import escape_controls

    def text(result: "Comparison") -> Iterator[str]:
        yield from format_conflict_notes(result.conflicts)
        yield from format_diff(result)
        yield from (
            f"Wrote {escape_controls(options[name])}."
            for name in ("html", "table")
            if options[name]
        )
        if result.scores:
            from manilock.commands.diff.views.gap import format_gap

            yield from format_gap(result.scores)

    as_markdown = form == "markdown"
    if as_markdown and as_json:
        raise click.UsageError("--json and --format markdown both print the result. Give one.")
    result = call_with_progress(api.diff, audio=not no_audio, detailed=as_markdown, **options)
    if isinstance(result, RunDiff):
        from manilock.commands.run.view import format_run_diff

        status = print_result(result, as_json, format_run_diff, result.same)
        return status if result.same or result.differing else 2
    if as_markdown:
        from manilock.reports.markdown import markdown

        status = print_result(result, as_json, markdown, result.same)
    else:
        status = print_result(result, as_json, text, result.same)
    return 2 if result.status == "not established" else status


@click.command(epilog=examples("demo", "demo /tmp/try-manilock"))
@click.argument("folder", required=False, type=click.Path(file_okay=False))
@jobs_option
@common_options
def demo(folder: str | None, project: str | None, as_json: bool, **options: Any) -> int:
    """Try it all on synthetic sound, with no download.

    Builds two small DFADD-shaped renditions in FOLDER, pins, verifies and scores both, and
    accounts for the gap between their error rates. FOLDER is by default that of --project, or
    else manilock-demo.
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
    from manilock.commands.audit.view import format_audit

    result = call_with_progress(api.audit, *names, audio=not no_audio, **options)
    return print_result(result, as_json, format_audit, result.ok)
