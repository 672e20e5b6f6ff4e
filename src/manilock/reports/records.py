"""Terminal views of runs: as ended, as shown, as compared, and of the check of a project."""

from collections.abc import Iterator, Sequence
from textwrap import shorten

from click import style

from manilock.analysis.commands import command_line
from manilock.analysis.wording import joined
from manilock.errors import count, some
from manilock.model.lock import short
from manilock.model.record_results import CheckResult, RunDiff, RunReport, RunResult, RunSummary
from manilock.model.records import Git, RecordedFile, RunRecord, UsedPin
from manilock.reports.pins import verified
from manilock.reports.text import elapsed, heading, remarks, rest_of, safe, size, table

MOST_LISTED = 10
_ASPECTS = ("data", "transform", "checkpoint", "code", "settings", "outputs")
TRANSFORM_USES = {
    "applied": "applied by manilock",
    "stated": "stated to be applied by the run's own loader",
    "not applied": "not applied",
}
_STANDING = {"current": "", "earlier": "; the pin has changed since", "gone": "; not in the lock"}


def run_ended(result: RunResult) -> Iterator[str]:
    if not (record := result.record):
        yield from verified(result.verify)
        yield heading("Refused:", "the data is not as pinned. The command was not started.", "red")
        return
    outcome = f"{result.file}: {_outcome(record)}, in {_took(record)}"
    yield heading(
        "Recorded", outcome, "red" if not result.ok else "yellow" if result.warnings else "green"
    )
    yield from (f"  {safe(failure)}" for failure in record.failures)
    yield from remarks((), result.warnings)


def run_shown(result: RunReport) -> Iterator[str]:
    record = result.record
    yield heading(record.id, _outcome(record), "cyan" if record.verified else "red")
    rows = [("started", f"{record.date:%Y-%m-%d %H:%M:%S %Z}"), ("took", _took(record, cpu=True))]
    rows += [("command", command_line(record.command) or "a `with manilock.run()` block")]
    rows += [("folder", "" if record.folder == "." else record.folder)]
    for name, pin in record.pins.items():
        about = f"{name}: {count(pin.counts.clips, 'clip')}, version {short(pin.version)}"
        rows += [("data", about + _STANDING[result.pins[name]]), ("", _how_checked(pin))]
        rows += [("", note) for note in pin.notes]
        use = TRANSFORM_USES[pin.transform_use]
        rows += [("transform", f"{pin.transform}; {use}" if pin.transform else "")]
        doubts = (kept.doubt for kept in record.scores if kept.pin == name and kept.doubt)
        rows += [("no result", doubt) for doubt in doubts]
    given_up = some([f"{id} ({why})" for id, why in record.failed_examples.items()][:3])
    rows += [
        ("detector", f"{record.detector} {record.detector_version}".strip()),
        ("threshold", "" if record.threshold is None else str(record.threshold)),
        ("seed", "" if record.seed is None else str(record.seed)),
        ("settings", ", ".join(f"{name}={value}" for name, value in record.settings.items())),
        ("code", _code(record.git)),
        *(("script", about_file(script)) for script in record.scripts),
        ("software", ", ".join(map(" ".join, record.software.items())) or "not known"),
        *(("input", about_file(file)) for file in record.inputs),
        *(("output", _output(file, result.outputs[file.path])) for file in record.outputs),
        ("cost", record.cost),
        ("given up", given_up and f"{count(record.failed_clips, 'clip')}, such as {given_up}"),
        *(("failure", failure) for failure in record.failures),
    ]
    yield from table(rows)
    yield from (heading("FAILED", problem, "red") for problem in result.problems)
    if result.ok:
        outputs = " and outputs" if set(result.outputs.values()) == {"intact"} else ""
        yield f"The record fits its manifests{outputs}."


def runs_listed(runs: Sequence[RunSummary]) -> Iterator[str]:
    if runs:
        yield heading("Runs", "(newest first; see one with `manilock show RUN`)", "cyan")
        yield from table(
            (
                run.id,
                _outcome(run).partition(":")[0],
                some(run.pins, 2),
                run.detector or shorten(command_line(run.command), 40, placeholder=" ..."),
            )
            for run in runs[:MOST_LISTED]
        )
        yield from rest_of(len(runs), MOST_LISTED)


def runs_compared(result: RunDiff) -> Iterator[str]:
    aspects = {name: getattr(result, name) for name in _ASPECTS}
    if result.differing:
        yield heading("Different:", ", ".join(result.differing), "yellow")
    elif result.same:
        yield heading("No difference", f"in {joined(_named(result, 'same'), 6)}", "green")
    else:
        unknown = joined(_named(result, "unknown"), 6)
        yield heading("Not established:", f"the {unknown} could not be compared", "yellow")
    yield from table([("A", result.a), ("B", result.b)])
    yield from table(
        ("", "", detail) if number else (name, aspect.verdict, detail)
        for name, aspect in aspects.items()
        for number, detail in enumerate(aspect.details or [""])
    )
    if result.explain:
        yield f"To see how the data differs: {style(safe(result.explain), bold=True)}"


def _named(result: RunDiff, verdict: str) -> list[str]:
    return [name for name in _ASPECTS if getattr(result, name).verdict == verdict]


def checked(result: CheckResult) -> Iterator[str]:
    counts = {"pin": result.pins, "manifest table": result.tables}
    counts |= {"run": result.runs, "claim": result.claims}
    extent = ", ".join(count(number, noun) for noun, number in counts.items() if number)
    if result.ok:
        yield heading("Consistent:", f"{extent}. No data was read; `verify` does that.", "green")
    yield from (heading("FAILED", problem, "red") for problem in result.problems[:MOST_LISTED])
    yield from rest_of(len(result.problems), MOST_LISTED)


def about_file(file: RecordedFile) -> str:
    if not file.sha256:
        return f"{file.path}: not written"
    files = "" if file.files is None else f"{count(file.files, 'file')}, "
    return f"{file.path}: {files}{size(file.size)}, hash {short(file.sha256)}"


def _output(file: RecordedFile, state: str) -> str:
    stale = ", left from before the run" if file.stale else ""
    return about_file(file) + (
        f"{stale}; {'not here, but its scores are kept' if state == 'kept' else state}"
        if file.sha256
        else ""
    )


def _outcome(run: RunRecord | RunSummary) -> str:
    if run.status == "running":
        return "no end recorded: it is still running, or was killed"
    if run.verified and not run.read_pinned_data:
        return f"{run.status}, but not shown to have read the pinned data"
    return f"{run.status}, {'verified' if run.verified else 'UNVERIFIED'}"


def _took(record: RunRecord, cpu: bool = False) -> str:
    if not record.ended:
        return ""
    took = elapsed((record.ended - record.date).total_seconds())
    return f"{took} ({elapsed(record.cpu_seconds)} of CPU)" if cpu and record.cpu_seconds else took


def _how_checked(pin: UsedPin) -> str:
    effort = f"full check of {count(pin.read, 'file')}"
    if pin.check == "quick":
        effort = f"quick check: skipped {pin.skipped:,}, read {pin.read:,}"
    told = "handed to the run" if pin.location == "handed" else "not shown to have been read"
    return f"{effort}; {told}"


def _code(git: Git | None) -> str:
    if not git:
        return "no git commit"
    return f"commit {short(git.commit)}" + (", with uncommitted changes" if git.dirty else "")
