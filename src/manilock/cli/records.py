"""Commands that record runs and claims."""

import sys
from contextlib import ExitStack
from typing import Any

import click
from click.core import ParameterSource

import manilock as api
from manilock.cli.running import (
    FILE,
    common_options,
    examples,
    on_workers,
    pin_names,
    report,
    worker_options,
)
from manilock.cli.scoring import scoring_options


class _Wrapper(click.Command):
    """Everything after the first `--` is another command's, whatever it looks like."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.params["command"] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "-- COMMAND..."]


def _settings(context: click.Context, option: click.Parameter, given: list[str]) -> dict[str, str]:
    for text in given:
        if "=" not in text[1:]:
            raise click.BadParameter(f"'{text}' is not of the form NAME=VALUE.")
    return dict(text.split("=", 1) for text in given)


@click.command(
    cls=_Wrapper,
    epilog=examples(
        "run dfadd --output scores.txt -- python eval.py --database_path {data:dfadd}",
        "run --quick --input AASIST.pth --detector AASIST --seed 1 -- sh eval.sh {data:dfadd}",
    ),
)
@click.argument("names", nargs=-1, shell_complete=pin_names)
@click.option("--quick", is_flag=True, help="Skip files unchanged since they were last read.")
@click.option("--input", multiple=True, type=click.Path(), help="Hash first, as for a checkpoint.")
@click.option("--output", multiple=True, type=click.Path(), help="Hash when the command ends.")
@click.option("--detector", metavar="NAME", help="The system under test.")
@click.option("--detector-version", metavar="TEXT", help="Its version.")
@click.option("--threshold", type=float, help="Its decision threshold, fixed before the run.")
@click.option("--seed", type=int, help="The seed that the command uses.")
@click.option(
    "--setting",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_settings,
    help="Anything else to record.",
)
@click.option("--cost", metavar="TEXT", help="What the run costs, such as '2 GPU hours'.")
@click.option(
    "--own-transform", is_flag=True, help="State that the command applies the pins' transforms."
)
@worker_options
@common_options
def run(names: tuple[str, ...], command: list[str], as_json: bool, **options: Any) -> int:
    """Verify the data, run a command on it, and record the run.

    {data:NAME} in the command, and MANILOCK_DATA_<NAME>, give it the verified location.
    {audio:NAME} gives it a folder of the clips after the pin's transform. The exit
    status is the command's; or 1 if the data is not as pinned, before or after. With --json, the
    command's standard output goes to standard error.
    """
    import psutil

    from manilock.api.running import Run
    from manilock.cli.progress import progress_bar
    from manilock.model.results import VerifyResult
    from manilock.reports.pins import verified
    from manilock.reports.records import run_ended

    if not command:
        raise click.UsageError("Give the command after --, as in: manilock run -- python eval.py")
    with on_workers(options) as ready, ExitStack() as bars:
        bar = bars.enter_context(progress_bar())

        def starting(check: VerifyResult) -> None:
            nonlocal bar
            bars.close()  # The terminal is the command's from here on.
            bar = None
            click.echo("\n".join(verified(check)), err=True)

        def progress(stage: str, done: int, total: int) -> None:
            if bar:
                bar(stage, done, total)

        # As this process got it: manilock's own limit on threads is not for the command.
        environment = psutil.Process().environ()
        prepared: Run = api.run(*names, **ready, progress=progress)
        result = prepared.execute(
            command, environment, sys.stderr.fileno() if as_json else None, starting
        )
    if as_json:
        report(result, as_json, run_ended)
    else:
        click.echo("\n".join(run_ended(result)), err=True)
    return result.exit_status


@click.command(
    epilog=examples(
        "claim --run last --higher spoof",
        "claim dfadd --system AASIST --scores scores.txt",
        "claim dfadd --system AASIST --value 41.86 --unpinned --source 'arXiv 2509.02859'",
        "claim --supersede CLAIM --run last --reason 'Scored with the wrong sign'",
        "claim --withdraw CLAIM --reason 'The test speakers were in train'",
    )
)
@click.argument("name", required=False, shell_complete=pin_names)
@click.option("--system", metavar="NAME", help="The detector that the result is of.")
@click.option("--value", metavar="NUMBER", help="The result, with the digits that were printed.")
@click.option(
    "--metric",
    metavar="NAME",
    default="eer",
    help="What the value measures. [default: eer, in percent]",
)
@click.option("--n", type=int, help="How many runs the value is the mean of.")
@click.option("--sd", metavar="NUMBER", help="Their sample standard deviation.")
@click.option("--source", metavar="TEXT", help="Who says so: a paper and table, or an address.")
@click.option(
    "--split", metavar="NAME", multiple=True, help="The result's split. [default: the pin's]"
)
@click.option("--unpinned", is_flag=True, help="It was not measured on the pin of this name.")
@click.option("--rendition", metavar="TEXT", help="What is known of data that nobody pinned.")
@click.option("--scores", multiple=True, type=FILE, help="Compute it from this; one for each seed.")
@click.option("--run", metavar="RUN", multiple=True, help="Compute it from this run's output.")
@click.option("--protocol", type=FILE, help="Labels for the scores, where there is no pin.")
@click.option("--where", metavar="FIELD=V", multiple=True, help="Score only these clips.")
@scoring_options
@click.option("--supersede", metavar="CLAIM", help="The claim that this one corrects.")
@click.option("--withdraw", metavar="CLAIM", help="Take a claim back. It stays in the history.")
@click.option("--reason", metavar="TEXT", help="Why it is superseded or withdrawn.")
@common_options
def claim(as_json: bool, **options: Any) -> int:
    """Record a result with its evidence.

    NAME is a pin, or a corpus that is not pinned. A value alone is `reported`. With a score file it
    is `recomputed`, and `reproduced` if a verified run on this version of the pin wrote that file.
    """
    from manilock.reports.claims import claimed

    source = click.get_current_context().get_parameter_source
    given = {k: v for k, v in options.items() if source(k) != ParameterSource.DEFAULT}
    result = api.claim(**given | {"project": options["project"]})
    return report(result, as_json, claimed)


@click.command(epilog=examples("conflicts", "conflicts dfadd"))
@click.argument("corpus", required=False, shell_complete=pin_names)
@common_options
def conflicts(as_json: bool, **options: Any) -> int:
    """List published and recorded results that disagree.

    Says for each pair whether the renditions are the same, and what would settle it. Exits 1 if it
    lists any.
    """
    from manilock.reports.claims import conflicts_listed

    result = api.conflicts(**options)
    return report(result, as_json, conflicts_listed, result.ok)


@click.command(epilog=examples("check"))
@common_options
def check(as_json: bool, **options: Any) -> int:
    """Check the lock against its manifests and records, with no data."""
    from manilock.reports.records import checked

    result = api.check(**options)
    return report(result, as_json, checked, result.ok)


COMMANDS = (run, claim, conflicts, check)
