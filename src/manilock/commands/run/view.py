"""Terminal views of runs, of their differences, and of the result of `check`."""

from collections.abc import Iterator, Sequence
from textwrap import shorten

from click import style

from manilock.commands.shared.terminal import (
    format_elapsed,
    format_notes,
    format_size,
    format_table,
    heading,
    more_line,
)
from manilock.commands.verify.view import format_verify
from manilock.model.lock import short_hash
from manilock.model.records import Git, RecordedFile, RunRecord, UsedPin
from manilock.results.records import RunDiff, RunReport, RunResult, RunSummary
from manilock.text import escape_controls, join_with_and, pluralize, quote_command, truncated_list

MAX_LISTED = 10
_ASPECTS = ("data", "transform", "checkpoint", "code", "settings", "outputs")
TRANSFORM_USES = {
    "applied": "applied by manilock",
    "stated": "stated to be applied by the run's own loader",
    "not applied": "not applied",
}
_PIN_STATE_NOTES = {
    "current": "",
    "earlier": "; the pin has changed since",
    "gone": "; not in the lock",
}


def format_run_result(result: RunResult) -> Iterator[str]:
    """Yield the lines that `run` prints when the command has ended or was refused."""
    if not (record := result.record):
        yield from format_verify(result.verify)
        yield heading("Refused:", "the data is not as pinned. The command was not started.", "red")
        return
    outcome = f"{result.file}: {_describe_outcome(record)}, in {_describe_time(record)}"
    yield heading(
        "Recorded", outcome, "red" if not result.ok else "yellow" if result.warnings else "green"
    )
    yield from (f"  {escape_controls(failure)}" for failure in record.failures)
    yield from format_notes((), result.warnings)


def format_run(result: RunReport) -> Iterator[str]:
    """Yield the lines that `show` prints for one run."""
    record = result.record
    yield heading(record.id, _describe_outcome(record), "cyan" if record.verified else "red")
    rows = [
        ("started", f"{record.date:%Y-%m-%d %H:%M:%S %Z}"),
        ("took", _describe_time(record, cpu=True)),
    ]
    rows += [("command", quote_command(record.command) or "a `with manilock.run()` block")]
    rows += [("folder", "" if record.folder == "." else record.folder)]
    for name, pin in record.pins.items():
        summary = (
            f"{name}: {pluralize(pin.counts.clips, 'clip')}, version {short_hash(pin.version)}"
        )
        rows += [
            ("data", summary + _PIN_STATE_NOTES[result.pins[name]]),
            ("", _describe_check(pin)),
        ]
        rows += [("", note) for note in pin.notes]
        use = TRANSFORM_USES[pin.transform_use]
        rows += [("transform", f"{pin.transform}; {use}" if pin.transform else "")]
        rows += [("loaded with", chain) for chain in pin.other_transforms]
        doubts = (scores.doubt for scores in record.scores if scores.pin == name and scores.doubt)
        rows += [("no result", doubt) for doubt in doubts]
    examples = truncated_list([f"{id} ({why})" for id, why in record.failed_examples.items()][:3])
    rows += [
        ("detector", f"{record.detector} {record.detector_version}".strip()),
        ("threshold", "" if record.threshold is None else str(record.threshold)),
        ("seed", "" if record.seed is None else str(record.seed)),
        ("settings", ", ".join(f"{name}={value}" for name, value in record.settings.items())),
        ("code", _describe_code(record.git)),
        *(("script", describe_file(script)) for script in record.scripts),
        ("software", ", ".join(map(" ".join, record.software.items())) or "not known"),
        *(("input", describe_file(file)) for file in record.inputs),
        *(("output", _describe_output(file, result.outputs[file.path])) for file in record.outputs),
        ("cost", record.cost),
        ("given up", examples and f"{pluralize(record.failed_clips, 'clip')}, such as {examples}"),
        *(("failure", failure) for failure in record.failures),
    ]
    yield from format_table(rows)
    yield from (heading("FAILED", problem, "red") for problem in result.problems)
    if result.ok:
        outputs = " and outputs" if set(result.outputs.values()) == {"intact"} else ""
        yield f"The record fits its manifests{outputs}."


def format_run_list(runs: Sequence[RunSummary]) -> Iterator[str]:
    if runs:
        yield heading("Runs", "(newest first; see one with `manilock show RUN`)", "cyan")
        yield from format_table(
            (
                run.id,
                _describe_outcome(run).partition(":")[0],
                truncated_list(run.pins, 2),
                run.detector or shorten(quote_command(run.command), 40, placeholder=" ..."),
            )
            for run in runs[:MAX_LISTED]
        )
        yield from more_line(len(runs), MAX_LISTED)


def format_run_diff(result: RunDiff) -> Iterator[str]:
    """Yield the lines that `diff` prints for two runs."""
    aspects = {name: getattr(result, name) for name in _ASPECTS}
    if result.differing:
        yield heading("Different:", ", ".join(result.differing), "yellow")
    elif result.same:
        yield heading(
            "No difference", f"in {join_with_and(_aspects_with(result, 'same'), 6)}", "green"
        )
    else:
        unknown = join_with_and(_aspects_with(result, "unknown"), 6)
        yield heading("Not established:", f"the {unknown} could not be compared", "yellow")
    yield from format_table([("A", result.a), ("B", result.b)])
    yield from format_table(
        ("", "", detail) if number else (name, aspect.verdict, detail)
        for name, aspect in aspects.items()
        for number, detail in enumerate(aspect.details or [""])
    )
    if result.explain:
        yield f"To see how the data differs: {style(escape_controls(result.explain), bold=True)}"


def _aspects_with(result: RunDiff, verdict: str) -> list[str]:
    return [name for name in _ASPECTS if getattr(result, name).verdict == verdict]


def describe_file(file: RecordedFile) -> str:
    """Describe a recorded file by its path, size and hash."""
    if not file.sha256:
        return f"{file.path}: not written"
    files = "" if file.files is None else f"{pluralize(file.files, 'file')}, "
    return f"{file.path}: {files}{format_size(file.size)}, hash {short_hash(file.sha256)}"


def _describe_output(file: RecordedFile, state: str) -> str:
    stale = ", left from before the run" if file.stale else ""
    return describe_file(file) + (
        f"{stale}; {'not here, but its scores are kept' if state == 'kept' else state}"
        if file.sha256
        else ""
    )


def _describe_outcome(run: RunRecord | RunSummary) -> str:
    if run.status == "running":
        return "no end recorded: it is still running, or was killed"
    if run.verified and not run.read_pinned_data:
        return f"{run.status}, but not shown to have read the pinned data"
    return f"{run.status}, {'verified' if run.verified else 'UNVERIFIED'}"


def _describe_time(record: RunRecord, cpu: bool = False) -> str:
    if not record.ended:
        return ""
    took = format_elapsed((record.ended - record.date).total_seconds())
    return (
        f"{took} ({format_elapsed(record.cpu_seconds)} of CPU)"
        if cpu and record.cpu_seconds
        else took
    )


def _describe_check(pin: UsedPin) -> str:
    effort = f"full check of {pluralize(pin.read, 'file')}"
    if pin.check == "quick":
        effort = f"quick check: skipped {pin.skipped:,}, read {pin.read:,}"
    access = "handed to the run" if pin.location == "handed" else "not shown to have been read"
    return f"{effort}; {access}"


def _describe_code(git: Git | None) -> str:
    if not git:
        return "no git commit"
    return f"commit {short_hash(git.commit)}" + (", with uncommitted changes" if git.dirty else "")
