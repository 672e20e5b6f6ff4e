"""Which of a project's runs are results on a pin, and which a later run has replaced."""

from collections.abc import Iterator
from typing import NamedTuple

from manilock.commands.gates.recorded_scores import RecordedScores, ScoreSource
from manilock.commands.run.outputs import TABLE_ENDINGS
from manilock.commands.shared.seeds import repeats, share_output
from manilock.errors import InputError, ManilockError, UsageError
from manilock.model.manifest import value_counts
from manilock.model.records import RunRecord, record_path
from manilock.model.splits import split_use
from manilock.text import truncated_list


class ResultRun(NamedTuple):
    """A run that may be a result on the pin. It has a `source`, or else a `fault`."""

    run: RunRecord
    source: ScoreSource | None
    fault: str = ""
    #: The splits that it scored, if it left some out.
    splits: tuple[str, ...] = ()
    #: Whether it passes every gate that it could by itself.
    sound: bool = False


class _NoScores(InputError):
    """None of a run's outputs is a score file for the pin."""


def runs_on(scores: RecordedScores) -> list[RunRecord]:
    """Return the runs that checked the pin, less those that are shown to have worked on others."""
    name = scores.name
    return [run for run in scores.runs if name in run.pins and not _is_for_others(run, name)]


def newest_results(scores: RecordedScores, notes: list[str]) -> Iterator[ResultRun]:
    """Yield the runs that succeeded with an output, less those that a later run replaces."""
    runs = [run for run in runs_on(scores) if run.status == "succeeded" and run.outputs]
    last_writer = {output.path: run for run in runs for output in run.outputs}
    found = []
    for run in runs:
        # A run with no detector goes by its output, and gives way to the next one that writes it.
        if not run.detector and last_writer[run.outputs[0].path] is not run:
            continue
        try:
            found.append(_examine(scores, run))
        except (InputError, UsageError) as error:
            # A run that trains, or that tests on another of its pins, is no result here.
            if isinstance(error, _NoScores) and not _promises_scores(run, scores.name):
                notes.append(f"{run.id} left no scores for {scores.name}.")
            else:
                found.append(ResultRun(run, None, scores.describe(error)))
    for place, one in enumerate(found):
        replaced = any(_replaces(later, one) for later in found[place + 1 :])
        if not replaced and not _was_run_again_elsewhere(scores, one):
            yield one
    ran = {_stated(run) for run in scores.runs if run.status == "succeeded"}
    blocked = {_stated(run): run for run in runs_on(scores) if run.blocked}
    for run in (run for stated, run in blocked.items() if found and stated not in ran):
        fault = (
            "it was not started while another run was writing its output. If that system is not "
            f"wanted, delete {record_path(run.id)}"
        )
        yield ResultRun(run, None, fault)


def _promises_scores(run: RunRecord, name: str) -> bool:
    """Tell whether a run without scores is a faulty result, and not one that trained a model."""
    tables = any(
        output.path.lower().endswith(TABLE_ENDINGS)
        or (output.files is None and "." not in output.path)
        for output in run.outputs
    )
    return bool(run.detector) and len(run.corpora) == 1 and tables and split_use(name) != "train"


def _stated(run: RunRecord) -> tuple[object, ...]:
    return run.label, run.seed, frozenset(run.settings.items())


def _examine(scores: RecordedScores, run: RunRecord) -> ResultRun:
    source, pin, used = _score_file(scores, run), scores.pin, run.pins[scores.name]
    rows, splits = scores.rows(source), scores.side.manifest.clips["split"]
    scores.require_unedited(source)
    scored = splits.take(rows.scored).unique().to_pylist()
    partly = all(scored) and len(scored) < len(splits.unique())
    expected = sum(value_counts(splits)[split] for split in scored) if partly else len(splits)
    sound = (
        run.verified
        and len(rows.clips) + run.failed_clips >= expected
        and used.digest == pin.digest
        and used.steps == (pin.transform.steps if pin.transform else ())
        and not scores.doubt(run, source)
    )
    return ResultRun(run, source, splits=tuple(sorted(scored)) if partly else (), sound=sound)


def _score_file(scores: RecordedScores, run: RunRecord) -> ScoreSource:
    """Return the one output that scores the pin."""
    sources = scores.sources_of(run)
    found = [source for source in sources if source.kept]
    faults, lost = list[ManilockError](), list[ManilockError]()
    # Format 1 kept no scores. For a later run this only finds out why none were kept.
    for source in () if found else sources:
        try:
            if source.file.stale:
                raise InputError(
                    f"{source.file.path} was there before the run, which did not write it"
                )
            scores.rows(source)
            found.append(source)
        except (InputError, UsageError) as error:
            (faults if run.format > 1 or scores.is_intact(source.file) else lost).append(error)
    if len({source.file.sha256 for source in found}) > 1:
        paths = [source.file.path for source in found]
        raise InputError(f"{truncated_list(paths)} all hold scores, and no claim says which count")
    if not found:
        raise lost[0] if lost else _NoScores(str(faults[0]) if faults else "its output is a folder")
    return found[0]


def _is_for_others(run: RunRecord, name: str) -> bool:
    scored = {kept.pin for kept in run.scores if not kept.doubt}
    handed = {other for other, pin in run.corpora.items() if pin.location == "handed"}
    if scored:
        return name not in scored and not any(k.pin == name and name in handed for k in run.scores)
    return bool(handed) and name not in handed


def _replaces(later: ResultRun, earlier: ResultRun) -> bool:
    old, new = earlier.run, later.run
    if (old.label, old.seed) != (new.label, new.seed):
        return False
    if earlier.splits and later.splits and not set(earlier.splits) <= set(later.splits):
        return not earlier.sound and share_output(old, new)
    sources = earlier.source, later.source
    same_scores = sources[0] and sources[1] and sources[0].file.sha256 == sources[1].file.sha256
    # Mending a run changes its command or its code, but not what the user says of it.
    if (not earlier.sound or same_scores) and old.settings == new.settings:
        return True
    return repeats(old, new)


def _was_run_again_elsewhere(scores: RecordedScores, one: ResultRun) -> bool:
    """A run that could not be tied to one of its pins is mended by a run on the one it meant."""
    run = one.run
    return bool(one.source and scores.doubt(run, one.source)) and any(
        later.date > run.date
        and (later.label, later.seed) == (run.label, run.seed)
        and any(kept.pin in run.pins and not kept.doubt for kept in later.scores)
        for later in scores.runs
    )
