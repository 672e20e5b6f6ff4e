"""Commands that bring a pin's data here, and find it again."""

from typing import Any

import click

import manilock as api
from manilock.cli.running import (
    FILE,
    call,
    common_options,
    examples,
    pin_names,
    report,
    worker_options,
)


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
    from manilock.reports.fetches import fetched
    from manilock.reports.text import size

    def announce(name: str, total: int) -> None:
        click.echo(f"Fetching {name}: up to {size(total)}", err=True)

    result = call(api.fetch, *names, announce=announce, **options)
    return 2 * report(result, as_json, fetched, result.ok)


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
    from manilock.reports.pins import verified

    if protocol and no_protocol:
        raise click.UsageError("Give --protocol or --no-protocol, not both.")
    result = call(api.link, protocol=False if no_protocol else protocol, **options)
    if result.ok:
        outcome = f"Linked: {options['name']} is read from this copy from now on."
    else:
        outcome = "Not linked. Give the copy that was pinned, or pin this one under another name."
    return report(result, as_json, lambda check: [*verified(check), outcome], result.ok)


@click.command(epilog=examples("path dfadd"))
@click.argument("name", required=False, shell_complete=pin_names)
@common_options
def path(as_json: bool, **options: Any) -> int:
    """Print where a pin's data is.

    The variable MANILOCK_DATA_<NAME> overrides it for one process, as for a node's scratch copy.
    """
    from manilock.model.results import Place

    return report(Place(path=api.path(**options)), as_json, lambda place: [place.path])


@click.command(epilog=examples("outdated", "outdated dfadd"))
@click.argument("names", nargs=-1, shell_complete=pin_names)
@common_options
def outdated(names: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Say whether pinned files have changed upstream."""
    from manilock.reports.fetches import upstream

    result = api.outdated(*names, **options)
    return report(result, as_json, upstream, result.ok)


COMMANDS = (fetch, link, path, outdated)
