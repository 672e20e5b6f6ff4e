"""The commands that would fix a failed gate. A word in capitals is for the user to fill in."""

from collections.abc import Iterator

from manilock.commands.gates.evaluation import Entry, Evaluation
from manilock.model.records import RunRecord
from manilock.model.scores import ScoreSettings
from manilock.text import manilock_command


def update_command(evaluation: Evaluation, reason: str, *options: str) -> str:
    """Return the command that updates the pin."""
    return manilock_command("pin", evaluation.name, *options, "--update", "--reason", reason)


def id_list_options(evaluation: Evaluation) -> Iterator[str]:
    """Yield the options that take new lists of ids, where the pin has such lists."""
    selection = evaluation.pin.selection
    for option, listed in (("--ids", selection.ids), ("--exclude-ids", selection.exclude_ids)):
        if listed:
            yield from (option, "FILE")


def run_command(evaluation: Evaluation, entry: Entry | None) -> str:
    """Return the command that records a run of the entry's system, or of a new one."""
    run: RunRecord | None = entry.runs[-1] if entry and entry.runs else None
    words = ["--detector", entry.system if entry else "NAME", "--output", "SCORES"]
    if run and entry and not entry.claim:
        # The new run must go by the same name, seed and settings, to take this one's place.
        options = {"--detector": run.detector, "--detector-version": run.detector_version}
        options |= {"--seed": "" if run.seed is None else str(run.seed)}
        options |= {"--output": "SCORES" if run.detector else run.outputs[0].path}
        words = [word for pair in options.items() if pair[1] for word in pair]
        words += [
            w for name, value in run.settings.items() for w in ("--setting", f"{name}={value}")
        ]
    data = "audio" if evaluation.pin.transform else "data"
    placeholder = f"{{{data}:{evaluation.name}}}"
    return f"{manilock_command('run', evaluation.name, *words)} -- COMMAND {placeholder}"


def rerun_command(evaluation: Evaluation, entry: Entry) -> str:
    """Return the commands that run a system again, and supersede its claim if it has one."""
    first = run_command(evaluation, entry)
    if not entry.claim:
        return first
    words = "--supersede", entry.claim.id, "--run", "last", "--reason", "REASON"
    second = manilock_command("claim", *words, *_scoring_options(entry), *_where_options(entry))
    return f"{first} && {second}"


def reclaim_command(evaluation: Evaluation, entry: Entry, supersede: bool = True) -> str:
    """Return the command that makes a new claim from the entry's runs."""
    words = [evaluation.name, "--system", entry.system]
    if supersede and entry.claim:
        words = ["--supersede", entry.claim.id, "--reason", "REASON"]
    runs = [word for run in entry.runs for word in ("--run", run.id)] or ["--run", "RUN"]
    conditions = _where_options(entry) if supersede else ()
    return manilock_command("claim", *words, *runs, *_scoring_options(entry), *conditions)


def withdraw_command(entry: Entry) -> str:
    """Return the command that withdraws the entry's claim."""
    return manilock_command(
        "claim", "--withdraw", entry.claim.id if entry.claim else "CLAIM", "--reason", "REASON"
    )


def _scoring_options(entry: Entry) -> Iterator[str]:
    """Yield the options that say how a claim's scores are read."""
    if entry.claim and entry.claim.scores and entry.claim.metric != "eer":
        yield from ("--metric", entry.claim.metric)
    if scoring := entry.claim and entry.claim.scoring:
        for name in ("rule", "higher", "bonafide", "column"):
            if (value := getattr(scoring, name)) != getattr(ScoreSettings(), name):
                yield from (f"--{name}", value)
        for option, values in (("--columns", scoring.columns), ("--split", scoring.split)):
            yield from (word for value in values for word in (option, value))


def _where_options(entry: Entry) -> Iterator[str]:
    """Yield the options that keep a claim on the same part of the clips."""
    if scoring := entry.claim and entry.claim.scoring:
        yield from (word for condition in scoring.where for word in ("--where", condition))
