"""The commands that pin, verify, fetch, describe and export data.

Each imports its view when it runs, so that `--help` and the other commands do not load it.
"""

from typing import Any

import click

import manilock as api
from manilock.cli.common import call_with_progress, print_result, with_executor
from manilock.cli.completion import pin_names
from manilock.cli.options import (
    FILE,
    PROTOCOL,
    columns_option,
    common_options,
    examples,
    force_option,
    worker_options,
)
from manilock.cli.progress import ProgressBar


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
@click.option(
    "--protocol",
    multiple=True,
    type=PROTOCOL,
    help="A table or Kaldi folder that lists the clips and their labels, or a glob for several "
    "tables in the source.",
)
@columns_option
@click.option("--recipe", metavar="FILE", help="A recipe file, or the name of a built-in recipe.")
@click.option("--no-recipe", is_flag=True, help="Use no recipe, whatever the pin is called.")
@click.option("--split", multiple=True, metavar="S", help="Take only this split.")
@click.option(
    "--where",
    multiple=True,
    metavar="FIELD=V",
    help="Take only the clips that match. FIELD!=V works too.",
)
@click.option("--ids", type=FILE, help="Take only the ids in this file.")
@click.option("--exclude-ids", type=FILE, help="Leave out the ids in this file.")
@click.option(
    "--also-exclude-ids",
    multiple=True,
    type=FILE,
    help="Leave out these ids too, and keep the pin's selection.",
)
@click.option(
    "--sample", multiple=True, metavar="N[:FIELD=V]", help="Take a seeded sample of N clips."
)
@click.option(
    "--exclude-sample",
    multiple=True,
    metavar="N[:FIELD=V]",
    help="Leave out a seeded sample of N clips.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**63 - 1),
    default=0,
    metavar="N",
    help="The seed of the samples. [default: 0]",
)
@click.option(
    "--transform",
    metavar="T",
    help="The preprocessing of the audio: a preset, a chain of steps or a .toml file.",
)
@click.option("--include", multiple=True, metavar="GLOB", help="Look only at these files.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Never look at these files.")
@click.option(
    "--name-column",
    metavar="COLUMN",
    help="The shard column that names each row, or # to number the rows.",
)
@click.option("--audio-column", metavar="COLUMN", help="The shard column that holds the clips.")
@click.option(
    "--bonafide",
    metavar="VALUE",
    help="Which of two bare labels means bona fide. With no labels, which attack does.",
)
@click.option("--label", metavar="CLASS", help="The class of clips that have no label.")
@click.option(
    "--licence", "--license", metavar="TEXT", help="The licence of clips that state none."
)
@click.option("--consent", metavar="TEXT", help="The consent status of clips that state none.")
@click.option("--condition", metavar="TEXT", help="The condition of clips that state none.")
@click.option("--bytes-only", is_flag=True, help="Hash the files, and decode nothing.")
@click.option("--decode", is_flag=True, help="Undo --bytes-only. Needs --update.")
@click.option("--partial", is_flag=True, help="Pin even if some listed clips are missing.")
@click.option(
    "--get", is_flag=True, help="First download the missing files of a DataLad or Git LFS checkout."
)
@click.option("--update", is_flag=True, help="Let an existing pin change. Needs --reason.")
@click.option(
    "--reason", metavar="TEXT", help="The reason for the update, saved in the pin's history."
)
@worker_options
@common_options
def pin(as_json: bool, recipe: str | None, no_recipe: bool, **options: Any) -> int:
    """Record the bytes, labels and revision of a corpus.

    NAME is CORPUS or CORPUS@RENDITION. SOURCE is a folder, archive, shard or checkout, or an
    address (hf://, https://, s3://, zenodo:, git+, datalad+); a corpus with a built-in recipe
    needs none. Pinning again changes nothing, and is refused if the data differs.
    """
    from manilock.commands.pin.view import format_pin

    if recipe and no_recipe:
        raise click.UsageError("Give --recipe or --no-recipe, not both.")
    result = call_with_progress(api.pin, recipe=False if no_recipe else recipe, **options)
    return print_result(result, as_json, format_pin)


@click.command(
    epilog=examples("verify", "verify dfadd --quick", "verify dfadd@lab --source /scratch/DFADD")
)
@click.argument("names", nargs=-1, shell_complete=pin_names)
@click.option(
    "--source", metavar="SRC", type=click.Path(readable=False), help="Check this copy instead."
)
@click.option("--quick", is_flag=True, help="Skip files whose size, times and inode are unchanged.")
@worker_options
@common_options
def verify(names: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Check every byte against the lock, offline.

    The check fails if any file is changed, missing, unreadable or new, and names those files.
    """
    from manilock.commands.verify.view import format_verify

    result = call_with_progress(api.verify, *names, **options)
    return print_result(result, as_json, format_verify, result.ok)


@click.command(epilog=examples("fetch", "fetch dfadd --dry-run", "fetch dfadd --to /scratch/dfadd"))
@click.argument("names", nargs=-1, shell_complete=pin_names)
@click.option(
    "--to",
    metavar="DIR",
    type=click.Path(),
    help="Extract the data into this folder, as ordinary files.",
)
@click.option(
    "--apply", is_flag=True, help="Write the audio after the pin's transform, and pin it."
)
@click.option(
    "--as",
    "as_name",
    metavar="NAME",
    help="With --apply: the new pin's name. [default: CORPUS@applied, or CORPUS@RENDITION-applied]",
)
@click.option(
    "--condition",
    metavar="TEXT",
    help="With --apply: the new clips' condition, such as recompressed.",
)
@click.option("--dry-run", is_flag=True, help="Only say how much there is to download.")
@worker_options
@common_options
def fetch(names: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Download exactly the locked bytes, and verify them."""
    from manilock.commands.fetch.view import format_download_start, format_fetch

    def announce(name: str, size: int) -> None:
        bar.erase()
        click.echo(format_download_start(name, size), err=True)

    with with_executor(options) as keywords, ProgressBar() as bar:
        result = api.fetch(*names, **keywords, announce=announce, progress=bar)
    print_result(result, as_json, format_fetch)
    return 0 if result.ok else 2


@click.command(
    epilog=examples(
        "link dfadd@lab /data/DFADD",
        "link mine /data/mine --protocol eval.txt",
        "link mine --no-protocol",
    )
)
@click.argument("name", shell_complete=pin_names)
@click.argument("path", required=False, type=click.Path(readable=False))
@click.option(
    "--protocol", multiple=True, type=PROTOCOL, help="A protocol that lies outside the source."
)
@click.option(
    "--no-protocol", is_flag=True, help="Use the manifest's labels instead of a protocol."
)
@worker_options
@common_options
def link(as_json: bool, protocol: tuple[str, ...], no_protocol: bool, **options: Any) -> int:
    """Verify a local copy, and remember where it is.

    PATH may be left out if manilock already knows where the data is.
    """
    from manilock.commands.fetch.view import format_link

    if protocol and no_protocol:
        raise click.UsageError("Give --protocol or --no-protocol, not both.")
    result = call_with_progress(api.link, protocol=False if no_protocol else protocol, **options)
    return print_result(result, as_json, format_link, result.ok)


@click.command(epilog=examples("path dfadd"))
@click.argument("name", required=False, shell_complete=pin_names)
@common_options
def path(as_json: bool, **options: Any) -> int:
    """Print where a pin's data is.

    The variable MANILOCK_DATA_<NAME> overrides the location for one process. Use it for a copy on
    a node's scratch disk.
    """
    result = api.PathResult(path=api.path(**options))
    return print_result(result, as_json, lambda result: [result.path])


@click.command(epilog=examples("outdated", "outdated dfadd"))
@click.argument("names", nargs=-1, shell_complete=pin_names)
@common_options
def outdated(names: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Say whether pinned files have changed upstream."""
    from manilock.commands.fetch.view import format_outdated

    result = api.outdated(*names, **options)
    return print_result(result, as_json, format_outdated, result.ok)


@click.command(epilog=examples("show", "show dfadd", "show dfadd --statement", "show last"))
@click.argument("name", required=False, shell_complete=pin_names)
@click.option("--statement", is_flag=True, help="Print a pin's paragraph for a paper.")
@common_options
def show(as_json: bool, **options: Any) -> int:
    """Describe a pin, recipe, run or claim, or list them all.

    A run is named by its id, by the last part of that, or as `last` or `last~1`. It is checked
    against its manifests and outputs, and the exit status is 1 if they have changed.
    """
    from manilock.commands.show.view import format_details

    result = api.show(**options)
    return print_result(result, as_json, format_details, getattr(result, "ok", True))


@click.command(epilog=examples("log dfadd"))
@click.argument("name", required=False, shell_complete=pin_names)
@common_options
def log(as_json: bool, **options: Any) -> int:
    """List a pin's versions, and the reason for each change."""
    from manilock.commands.show.view import format_log

    return print_result(api.log(**options), as_json, format_log)


@click.command(epilog=examples("remove dfadd@lab"))
@click.argument("names", nargs=-1, required=True, shell_complete=pin_names)
@common_options
def remove(names: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Remove pins from the lock. Data and manifests stay."""
    from manilock.commands.show.view import format_removal

    return print_result(api.remove(*names, **options), as_json, format_removal)


def _export_help() -> str:
    formats = api.EXPORT_FORMATS
    width = max(map(len, formats))
    rows = [f"{name:{width}}  {format.description}" for name, format in formats.items()]
    *others, last = (name for name, format in formats.items() if format.needs_data)
    paragraphs = (
        "Write a pin in a format that another tool reads.",
        "\n".join(["\b", *rows]),
        f"{', '.join(others)} and {last} need the data, and verify it first.",
    )
    return "\n\n".join(paragraphs)


@click.command(
    help=_export_help(),
    epilog=examples(
        "export dfadd --format sha256sum -o SHA256SUMS",
        "export dfadd --format bagit -o dfadd-bag",
        "export dfadd --format lhotse -o cuts.jsonl.gz",
    ),
)
@click.argument("name", required=False, shell_complete=pin_names)
@click.option(
    "--format", required=True, type=click.Choice(api.EXPORT_FORMATS), help="The format to write."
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
    from manilock.commands.export.view import format_export

    return print_result(call_with_progress(api.export, **options), as_json, format_export)
