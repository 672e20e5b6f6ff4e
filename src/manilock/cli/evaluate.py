"""The commands that score, record and publish results.

Each imports its view when it runs, so that `--help` and the other commands do not load it.
"""

import sys
from typing import Any

import click
from click.core import ParameterSource

import manilock as api
from manilock.cli.common import (
    WrapperCommand,
    call_with_progress,
    original_environment,
    print_json,
    print_result,
    with_executor,
)
from manilock.cli.completion import pin_names, pins_or_paths
from manilock.cli.options import (
    FILE,
    PROTOCOL,
    asv_scores_option,
    common_options,
    examples,
    force_option,
    recipe_option,
    scoring_options,
    worker_options,
)
from manilock.cli.progress import ProgressBar


@click.command(
    epilog=examples(
        "score dfadd scores.txt",
        "score dfadd scores.txt --by attack",
        "score dfadd mine.txt --against baseline.txt",
        "score dfadd seed1.txt seed2.txt seed3.txt",
        "score labels.csv scores.csv --bonafide 0 --higher spoof",
    )
)
@click.argument("name", shell_complete=pins_or_paths)
@click.argument("scores", metavar="SCORES...", nargs=-1, type=FILE)
@click.option(
    "--against", type=FILE, help="Compare with another system's scores, in a paired test."
)
@click.option(
    "--by",
    metavar="FIELD",
    multiple=True,
    help="Also score each attack, speaker, condition or value of another field.",
)
@click.option("--split", metavar="NAME", multiple=True, help="Score only the clips of this split.")
@click.option(
    "--where",
    metavar="FIELD=V",
    multiple=True,
    help="Score only the clips that match. FIELD!=V works too.",
)
@click.option(
    "--threshold",
    type=float,
    help="The detector's default threshold. [default: 0.5 for probabilities, or else 0]",
)
@click.option(
    "--tuned-threshold",
    type=float,
    help="A threshold tuned on other data. [default: tuned on these scores]",
)
@asv_scores_option
@recipe_option
@scoring_options
@click.option(
    "--resample",
    type=click.Choice(["clip", "speaker"]),
    default="clip",
    show_default=True,
    help="Whether intervals and tests take clips or speakers as independent.",
)
@common_options
def score(name: str, scores: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Compute the EER, minDCF, t-DCF and other metrics of a score file.

    NAME is a pin, a manifest or a protocol file, or a recipe whose clips' names give their labels.
    Rows are joined to its clips by id. Several files are runs with different seeds. Exits 1 if a
    clip has no score.
    """
    from manilock.commands.score.view import format_score

    if not scores:
        raise click.UsageError(
            "Give a pin or a protocol and then the scores, as in: manilock score dfadd scores.txt"
        )
    result = api.score(name, *scores, **options)
    other = result.against and result.against.other
    return print_result(
        result, as_json, format_score, not (result.unscored or (other and other.unscored))
    )


def _parse_settings(
    context: click.Context, option: click.Parameter, texts: list[str]
) -> dict[str, str]:
    for text in texts:
        if "=" not in text[1:]:
            raise click.BadParameter(f"'{text}' is not of the form NAME=VALUE.")
    return dict(text.split("=", 1) for text in texts)


@click.command(
    cls=WrapperCommand,
    epilog=examples(
        "run dfadd --output scores.txt -- python eval.py --database_path {data:dfadd}",
        "run --quick --input AASIST.pth --detector AASIST --seed 1 -- sh eval.sh {data:dfadd}",
    ),
)
@click.argument("names", nargs=-1, shell_complete=pin_names)
@click.option(
    "--quick", is_flag=True, help="Skip files that are unchanged since they were last read."
)
@click.option(
    "--input",
    multiple=True,
    type=click.Path(),
    help="A file or folder to hash before the command starts, such as a checkpoint.",
)
@click.option(
    "--output",
    multiple=True,
    type=click.Path(),
    help="A file or folder to hash when the command ends.",
)
@click.option("--detector", metavar="NAME", help="The system under test.")
@click.option("--detector-version", metavar="TEXT", help="The detector's version.")
@click.option(
    "--threshold", type=float, help="The detector's decision threshold, fixed before the run."
)
@click.option("--seed", type=int, help="The seed that the command uses.")
@click.option(
    "--setting",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_parse_settings,
    help="Any other setting to record.",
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
    {audio:NAME} gives it a folder of the clips after the pin's transform. The exit status is the
    command's, or 1 if the data differs from the pin before or after the run. With --json, the
    command's standard output goes to standard error.
    """
    from manilock.commands.run.view import format_run_result
    from manilock.commands.verify.view import format_verify

    def print_check(check: "api.VerifyResult") -> None:
        bar.close()  # The terminal is the command's from here on.
        click.echo("\n".join(format_verify(check)), err=True)

    if not command:
        raise click.UsageError("Give the command after --, as in: manilock run -- python eval.py")
    stdout = sys.stderr.fileno() if as_json else None
    with with_executor(options) as keywords, ProgressBar() as bar:
        prepared: api.Run = api.run(*names, **keywords, progress=bar)
        result = prepared.execute(command, original_environment(), stdout, print_check)
    if as_json:
        print_json(result)
    else:
        click.echo("\n".join(format_run_result(result)), err=True)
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
@click.option("--system", metavar="NAME", help="The detector that gave the result.")
@click.option("--value", metavar="NUMBER", help="The result, with the digits that were printed.")
@click.option(
    "--metric",
    metavar="NAME",
    default="eer",
    help="What the value measures. Scores give min_dcf, act_dcf, cllr, min_tdcf and "
    "min_tdcf_legacy too. [default: eer, in percent]",
)
@click.option("--n", type=int, help="How many runs the value is the mean of.")
@click.option("--sd", metavar="NUMBER", help="The sample standard deviation of those runs.")
@click.option(
    "--source", metavar="TEXT", help="Where it was reported: a paper and table, or an address."
)
@click.option(
    "--split", metavar="NAME", multiple=True, help="The result's split. [default: the pin's]"
)
@click.option(
    "--unpinned", is_flag=True, help="The result was not measured on the pin called NAME."
)
@click.option(
    "--rendition", metavar="TEXT", help="What is known about the data, if it is not pinned."
)
@click.option(
    "--ablation", metavar="TEXT", help="What was changed on purpose, so that it is no conflict."
)
@click.option(
    "--scores",
    multiple=True,
    type=FILE,
    help="Compute the result from this score file. Give one for each seed.",
)
@click.option(
    "--run", metavar="RUN", multiple=True, help="Compute the result from this run's output."
)
@click.option("--protocol", type=PROTOCOL, help="Labels for the scores, where there is no pin.")
@click.option("--where", metavar="FIELD=V", multiple=True, help="Score only the clips that match.")
@asv_scores_option
@recipe_option
@scoring_options
@click.option("--supersede", metavar="CLAIM", help="The claim that this one corrects.")
@click.option(
    "--withdraw",
    metavar="CLAIM",
    help="Take back a claim or an explanation. It stays in the history.",
)
@click.option("--reason", metavar="TEXT", help="Why the claim is superseded or withdrawn.")
@common_options
def claim(as_json: bool, **options: Any) -> int:
    """Record a result with its evidence.

    NAME is a pin, or a corpus that is not pinned. A value alone is `reported`. With a score file it
    is `recomputed`, and `reproduced` if a verified run on this version of the pin wrote that file.
    """
    from manilock.commands.claim.view import format_claim_result

    # The verb refuses options that do not apply, so it must not be passed their defaults.
    source = click.get_current_context().get_parameter_source
    keywords = {key: options[key] for key in options if source(key) != ParameterSource.DEFAULT}
    result = api.claim(**keywords | {"project": options["project"]})
    return print_result(result, as_json, format_claim_result)


@click.command(
    epilog=examples(
        "conflicts",
        "conflicts dfadd",
        "conflicts mine --explain 4.2 6.8 --reason 'Their loader trims silence'",
    )
)
@click.argument("corpus", required=False, shell_complete=pin_names)
@click.option(
    "--explain",
    nargs=2,
    metavar="CLAIM CLAIM",
    help="Record why two claims differ. Name each by its id or its figure.",
)
@click.option("--reason", metavar="TEXT", help="The explanation to record.")
@common_options
def conflicts(as_json: bool, **options: Any) -> int:
    """List published and recorded results that disagree.

    Says for each pair whether the renditions are the same, and what would settle it. Exits 1 if a
    conflict is open. One that is explained, or is a deliberate ablation, is not open.
    """
    from manilock.commands.claim.view import format_conflicts

    result = api.conflicts(**options)
    return print_result(result, as_json, format_conflicts, result.ok)


@click.command(epilog=examples("check"))
@common_options
def check(as_json: bool, **options: Any) -> int:
    """Check the lock, manifests and records, without reading data."""
    from manilock.commands.check.view import format_check

    result = api.check(**options)
    return print_result(result, as_json, format_check, result.ok)


@click.command(
    epilog=examples(
        "report",
        "report scores/ --protocol protocols/ -o table.tex",
        "report dfadd in-the-wild --cite AASIST --format csv",
    )
)
@click.argument("names", nargs=-1, shell_complete=pin_names)
@click.option(
    "--format",
    type=click.Choice(["markdown", "latex", "html", "csv"]),
    help="The format to write. [default: by the output's extension, or markdown]",
)
@click.option("--output", "-o", type=FILE, help="Write to this .md, .tex, .html or .csv file.")
@click.option(
    "--protocol",
    multiple=True,
    metavar="[CORPUS=]PATH",
    help="Labels for a folder's scores: a protocol, or a folder with one for each corpus.",
)
@click.option(
    "--cite",
    multiple=True,
    metavar="TEXT",
    help="Add the recipes' published figures of this system, or from this source.",
)
@click.option(
    "--metric", multiple=True, metavar="NAME", help="Also show this metric, such as min_dcf."
)
@click.option("--full", is_flag=True, help="In LaTeX, add the evidence after the table.")
@click.option("--policy", type=FILE, help="The gates' policy. [default: manilock.policy.toml]")
@click.option("--recipe", multiple=True, metavar="FILE", help="Your own recipe, as for `audit`.")
@force_option
@worker_options
@common_options
def report(names: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Write the table of systems by corpora, with its evidence.

    NAMES are pins, corpora, or folders of score files laid out as SYSTEM/CORPUS.txt. Every figure
    that has scores is computed again. While a gate of `audit --publish` fails, the table is an
    unranked draft, and the exit status is 1.
    """
    from manilock.commands.gates.view import format_report

    result = call_with_progress(api.report, *names, **options)
    return print_result(result, as_json, format_report, result.ok)
