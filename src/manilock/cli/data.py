"""The commands that pin data, check it, fetch it and hand it on."""

from typing import Any

import click

import manilock as api
from manilock.cli.common import (
    FILE,
    call_with_progress,
    columns_option,
    common_options,
    examples,
    force_option,
    pin_names,
    print_result,
    worker_options,
)

# Not taken from the model, which --help should not have to import.
_FORMATS = ("sha256sum", "csv", "bagit", "croissant", "arena", "asvspoof", "lhotse")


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
@click.option("--protocol", multiple=True, type=FILE, help="A list of clips and labels.")
@columns_option
@click.option("--recipe", metavar="FILE", help="A recipe's file, or a built-in one's name.")
@click.option("--no-recipe", is_flag=True, help="Use no recipe, whatever the pin is called.")
@click.option("--split", multiple=True, metavar="S", help="Take only this split.")
@click.option("--where", multiple=True, metavar="FIELD=V", help="Take only these; or FIELD!=V.")
@click.option("--ids", type=FILE, help="Take only the ids in this file.")
@click.option("--exclude-ids", type=FILE, help="Leave out the ids in this file.")
@click.option(
    "--also-exclude-ids",
    multiple=True,
    type=FILE,
    help="Leave out these ids too, and keep the pin's selection.",
)
@click.option("--sample", multiple=True, metavar="N[:FIELD=V]", help="Take a seeded sample.")
@click.option(
    "--exclude-sample", multiple=True, metavar="N[:FIELD=V]", help="Leave out such a sample."
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**63 - 1),
    default=0,
    metavar="N",
    help="The samples' seed. [default: 0]",
)
@click.option("--transform", metavar="T", help="What the model hears: a preset, a chain or a file.")
@click.option("--include", multiple=True, metavar="GLOB", help="Look only at these files.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Never look at these files.")
@click.option("--name-column", metavar="COLUMN", help="What names a shard's rows; # numbers them.")
@click.option(
    "--audio-column", metavar="COLUMN", help="Which of a shard's columns holds the clips."
)
@click.option("--bonafide", metavar="VALUE", help="Which of two bare labels means bona fide.")
@click.option(
    "--licence", "--license", metavar="TEXT", help="The licence of clips that state none."
)
@click.option("--consent", metavar="TEXT", help="The consent status of clips that state none.")
@click.option("--condition", metavar="TEXT", help="The condition of clips that state none.")
@click.option("--bytes-only", is_flag=True, help="Hash the files, and decode nothing.")
@click.option("--decode", is_flag=True, help="Undo --bytes-only. Needs --update.")
@click.option("--partial", is_flag=True, help="Go on although listed clips are absent.")
@click.option("--get", is_flag=True, help="First fetch what a DataLad or Git LFS checkout lacks.")
@click.option("--update", is_flag=True, help="Let an existing pin change. Needs --reason.")
@click.option("--reason", metavar="TEXT", help="Why it changes, for its history.")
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
    return print_result(
        call_with_progress(api.pin, recipe=False if no_recipe else recipe, **options),
        as_json,
        format_pin,
    )


@click.command(
    epilog=examples("verify", "verify dfadd --quick", "verify dfadd@lab --source /scratch/DFADD")
)
@click.argument("names", nargs=-1, shell_complete=pin_names)
@click.option(
    "--source", metavar="SRC", type=click.Path(readable=False), help="Check this copy instead."
)
@click.option("--quick", is_flag=True, help="Skip files whose size, times and inode are as before.")
@worker_options
@common_options
def verify(names: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Check every byte against the lock, offline.

    A changed, missing, unreadable or new file fails, by name.
    """
    from manilock.commands.verify.view import format_verify

    result = call_with_progress(api.verify, *names, **options)
    return print_result(result, as_json, format_verify, result.ok)


@click.command(epilog=examples("fetch", "fetch dfadd --dry-run", "fetch dfadd --to /scratch/dfadd"))
@click.argument("names", nargs=-1, shell_complete=pin_names)
@click.option(
    "--to", metavar="DIR", type=click.Path(), help="Lay the data out there as ordinary files."
)
@click.option(
    "--apply", is_flag=True, help="Write the audio after the pin's transform, and pin it."
)
@click.option(
    "--as", "as_name", metavar="NAME", help="Its name. [default: C@applied, or C@R-applied]"
)
@click.option("--condition", metavar="TEXT", help="Its clips' condition, such as recompressed.")
@click.option("--dry-run", is_flag=True, help="Only say how much there is to download.")
@worker_options
@common_options
def fetch(names: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Bring exactly the locked bytes here, and verify them."""
    from manilock.commands.fetch.view import format_fetch
    from manilock.commands.shared.terminal import format_size

    def announce(name: str, total: int) -> None:
        click.echo(f"Fetching {name}: up to {format_size(total)}", err=True)

    result = call_with_progress(api.fetch, *names, announce=announce, **options)
    return 2 * print_result(result, as_json, format_fetch, result.ok)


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
    "--protocol", multiple=True, type=FILE, help="A protocol that lies outside the source."
)
@click.option("--no-protocol", is_flag=True, help="Use the manifest's labels in its place.")
@worker_options
@common_options
def link(as_json: bool, protocol: tuple[str, ...], no_protocol: bool, **options: Any) -> int:
    """Verify a copy that is here, and remember where it is.

    PATH may be left out where the data's place is known.
    """
    from manilock.commands.verify.view import format_verify

    if protocol and no_protocol:
        raise click.UsageError("Give --protocol or --no-protocol, not both.")
    result = call_with_progress(api.link, protocol=False if no_protocol else protocol, **options)
    if result.ok:
        outcome = f"Linked: {options['name']} is read from this copy from now on."
    else:
        outcome = "Not linked. Give the copy that was pinned, or pin this one under another name."
    return print_result(result, as_json, lambda check: [*format_verify(check), outcome], result.ok)


@click.command(epilog=examples("path dfadd"))
@click.argument("name", required=False, shell_complete=pin_names)
@common_options
def path(as_json: bool, **options: Any) -> int:
    """Print where a pin's data is.

    The variable MANILOCK_DATA_<NAME> overrides it for one process, as for a node's scratch copy.
    """
    from manilock.results.pins import PathResult

    return print_result(PathResult(path=api.path(**options)), as_json, lambda place: [place.path])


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
    against its manifests and outputs, and the exit status is 1 if they no longer fit.
    """
    from manilock.commands.show.view import format_details

    result = api.show(**options)
    return print_result(result, as_json, format_details, getattr(result, "ok", True))


@click.command(epilog=examples("log dfadd"))
@click.argument("name", required=False, shell_complete=pin_names)
@common_options
def log(as_json: bool, **options: Any) -> int:
    """List a pin's versions, and the reason for each change."""
    from manilock.commands.pin.view import format_log

    return print_result(api.log(**options), as_json, format_log)


@click.command(epilog=examples("remove dfadd@lab"))
@click.argument("names", nargs=-1, required=True, shell_complete=pin_names)
@common_options
def remove(names: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Drop pins from the lock. Data and manifests stay."""
    from manilock.commands.pin.view import format_removal

    return print_result(api.remove(*names, **options), as_json, format_removal)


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
    from manilock.commands.export.base import format_export

    return print_result(call_with_progress(api.export, **options), as_json, format_export)
