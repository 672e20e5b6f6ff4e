"""The commands that would supply what a gate lacks. Capitals stand for the user's own words."""

from collections.abc import Iterator

from manilock.commands.gates.evaluation import Entry, Evaluation
from manilock.model.records import RunRecord
from manilock.model.scores import ScoreSettings
from manilock.text import manilock_command


def update_command(of: Evaluation, reason: str, *options: str) -> str:
    return manilock_command("pin", of.name, *options, "--update", "--reason", reason)


def id_list_options(of: Evaluation) -> Iterator[str]:
    """Yield the options that take new lists of ids, where the pin has such lists."""
    selection = of.pin.selection
    for option, listed in (("--ids", selection.ids), ("--exclude-ids", selection.exclude_ids)):
        if listed:
            yield from (option, "FILE")


def run_command(of: Evaluation, entry: Entry | None) -> str:
    run: RunRecord | None = entry.runs[-1] if entry and entry.runs else None
    words = ["--detector", entry.system if entry else "NAME", "--output", "SCORES"]
    if run and entry and not entry.claim:
        # The new run must go by the same name, seed and settings, to take this one's place.
        given = {"--detector": run.detector, "--detector-version": run.detector_version}
        given |= {"--seed": "" if run.seed is None else str(run.seed)}
        given |= {"--output": "SCORES" if run.detector else run.outputs[0].path}
        words = [word for pair in given.items() if pair[1] for word in pair]
        words += [
            w for name, value in run.settings.items() for w in ("--setting", f"{name}={value}")
        ]
    data = "audio" if of.pin.transform else "data"
    return f"{manilock_command('run', of.name, *words)} -- COMMAND {{{data}:{of.name}}}"


def rerun_command(of: Evaluation, entry: Entry) -> str:
    first = run_command(of, entry)
    if not entry.claim:
        return first
    words = "--supersede", entry.claim.id, "--run", "last", "--reason", "REASON"
    return f"{first} && {manilock_command('claim', *words, *_options(entry), *_conditions(entry))}"


def reclaim_command(of: Evaluation, entry: Entry, supersede: bool = True) -> str:
    words = [of.name, "--system", entry.system]
    if supersede and entry.claim:
        words = ["--supersede", entry.claim.id, "--reason", "REASON"]
    runs = [word for run in entry.runs for word in ("--run", run.id)] or ["--run", "RUN"]
    conditions = _conditions(entry) if supersede else ()
    return manilock_command("claim", *words, *runs, *_options(entry), *conditions)


def withdraw_command(entry: Entry) -> str:
    return manilock_command(
        "claim", "--withdraw", entry.claim.id if entry.claim else "CLAIM", "--reason", "REASON"
    )


def _options(entry: Entry) -> Iterator[str]:
    """Yield the options that say how a claim's scores are read."""
    if scoring := entry.claim and entry.claim.scoring:
        for name in ("rule", "higher", "bonafide", "column"):
            if (value := getattr(scoring, name)) != getattr(ScoreSettings(), name):
                yield from (f"--{name}", value)
        for option, values in (("--columns", scoring.columns), ("--split", scoring.split)):
            yield from (word for value in values for word in (option, value))


def _conditions(entry: Entry) -> Iterator[str]:
    """Yield the options that keep a claim on the same part of the clips."""
    if scoring := entry.claim and entry.claim.scoring:
        yield from (word for condition in scoring.where for word in ("--where", condition))
