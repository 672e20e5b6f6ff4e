"""Which of a project's runs are results on a pin, and which a later run has replaced."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from manilock.commands.gates.recorded_scores import RecordedScores, ScoreSource, scored_splits
from manilock.commands.run.outputs import TABLE_ENDINGS
from manilock.commands.shared.seeds import repeats, share_output
from manilock.errors import InputError, ManilockError, UsageError
from manilock.model.manifest import value_counts
from manilock.model.records import RunRecord, record_path
from manilock.model.splits import split_use
from manilock.text import truncated_list

_CHECKPOINT = re.compile(r"(?i)\.(?:pth?|ckpt|safetensors|nemo|onnx|keras)(?:\.tar)?$")


class ResultRun(NamedTuple):
    """A run that may be a result on the pin. It has either a `source` or an `error`."""

    run: RunRecord
    source: ScoreSource | None
    error: str = ""
    #: The splits that it scored, if it left some out.
    splits: tuple[str, ...] = ()
    #: Whether it passes every gate that it could by itself.
    is_valid: bool = False


class _NoScoresError(InputError):
    """None of a run's outputs is a score file for the pin."""


def runs_on(scores: RecordedScores) -> list[RunRecord]:
    """Return the runs that checked the pin, except those shown to have worked on other pins."""
    name = scores.name
    return [run for run in scores.runs if name in run.pins and not _is_for_others(run, name)]


def is_training(scores: RecordedScores, run: RunRecord) -> bool:
    """Tell whether a run trained a model, and scored none of the pin's test clips.

    Scores of a dev split are how a training run chooses its checkpoint, so they are no result.
    """
    wrote_model = any(_CHECKPOINT.search(output.path) for output in run.outputs)
    read_training_pin = any(
        split_use(name) == "train" and used.location == "handed"
        for name, used in run.corpora.items()
    )
    use, is_handed = split_use(scores.name), run.pins[scores.name].location == "handed"
    if not (wrote_model or read_training_pin) or (use == "test" and is_handed):
        return False
    # Some test sets are published as a split called train.
    training_uses = {"train", "dev"} if wrote_model else {"dev"}
    if not any(kept.pin == scores.name for kept in run.scores):
        # A run of format 1 stored no scores, whether or not it wrote any.
        return run.format > 1 and (wrote_model or use != "unknown" or not is_handed)
    if use != "unknown":
        return use in training_uses
    splits, sources = scores.side.manifest.clips["split"], scores.sources_of(run)
    try:
        scored = [splits.take(scores.rows(s).scored).unique() for s in sources if s.stored]
    except (InputError, UsageError):
        return False  # The gates will say what is wrong with its scores.
    uses = {split_use(split) for values in scored for split in values.to_pylist()}
    return bool(uses) and uses <= training_uses


def newest_results(scores: RecordedScores, notes: list[str]) -> Iterator[ResultRun]:
    """Yield the runs that succeeded with an output, except those that a later run replaces."""
    runs = [run for run in runs_on(scores) if run.status == "succeeded" and run.outputs]
    runs = [run for run in runs if not is_training(scores, run)]
    last_writer = {output.path: run for run in runs for output in run.outputs}
    results = []
    for run in runs:
        # A run with no detector goes by its output, and gives way to the next one that writes it.
        if not run.detector and last_writer[run.outputs[0].path] is not run:
            continue
        try:
            results.append(_build_result(scores, run))
        except (InputError, UsageError) as error:
            # A run that trains, or that tests on another of its pins, is not a result here.
            if isinstance(error, _NoScoresError) and not _should_have_scores(run, scores.name):
                notes.append(f"{run.id} left no scores for pin '{scores.name}'.")
            else:
                results.append(ResultRun(run, None, scores.describe_error(error)))
    for index, result in enumerate(results):
        replaced = any(_replaces(later, result) for later in results[index + 1 :])
        if not replaced and not _was_run_again_elsewhere(scores, result):
            yield result
    succeeded = {_system_key(run) for run in scores.runs if run.status == "succeeded"}
    blocked = {_system_key(run): run for run in runs_on(scores) if run.blocked}
    for run in (run for key, run in blocked.items() if results and key not in succeeded):
        reason = (
            "it was not started while another run was writing its output. If that system is not "
            f"wanted, delete {record_path(run.id)}"
        )
        yield ResultRun(run, None, reason)


def _should_have_scores(run: RunRecord, name: str) -> bool:
    """Tell whether a run should have written scores, and did not just train a model."""
    tables = any(
        output.path.lower().endswith(TABLE_ENDINGS)
        or (output.files is None and "." not in output.path)
        for output in run.outputs
    )
    return bool(run.detector) and len(run.corpora) == 1 and tables and split_use(name) != "train"


def _system_key(run: RunRecord) -> tuple[object, ...]:
    """Return what the user said of a run: its name, seed and settings."""
    return run.label, run.seed, frozenset(run.settings.items())


def _build_result(scores: RecordedScores, run: RunRecord) -> ResultRun:
    source, pin, used = _score_file(scores, run), scores.pin, run.pins[scores.name]
    rows, splits = scores.rows(source), scores.side.manifest.clips["split"]
    scores.require_unedited(source)
    scored = scored_splits(scores.side, rows)
    expected = sum(value_counts(splits)[split] for split in scored) or len(splits)
    is_valid = (
        run.verified
        and len(rows.clips) + run.failed_clips >= expected
        and used.digest == pin.digest
        and used.steps == (pin.transform.steps if pin.transform else ())
        and not scores.find_doubt(run, source)
    )
    return ResultRun(run, source, splits=scored, is_valid=is_valid)


def _score_file(scores: RecordedScores, run: RunRecord) -> ScoreSource:
    """Return the one output that scores the pin."""
    sources = scores.sources_of(run)
    score_files = [source for source in sources if source.stored]
    errors, lost = list[ManilockError](), list[ManilockError]()
    # Format 1 stored no scores. For a later run this only finds out why none were stored.
    for source in () if score_files else sources:
        try:
            if source.file.stale:
                raise InputError(
                    f"{source.file.path} was there before the run, which did not write it"
                )
            scores.rows(source)
            score_files.append(source)
        except (InputError, UsageError) as error:
            (errors if run.format > 1 or scores.is_intact(source.file) else lost).append(error)
    if len({source.file.sha256 for source in score_files}) > 1:
        paths = [source.file.path for source in score_files]
        raise InputError(f"{truncated_list(paths)} all hold scores, and no claim says which count")
    if not score_files:
        raise (
            lost[0]
            if lost
            else _NoScoresError(str(errors[0]) if errors else "its output is a folder")
        )
    return score_files[0]


def _is_for_others(run: RunRecord, name: str) -> bool:
    """Tell whether a run is shown to have scored or read other pins, and not this one."""
    scored = {stored.pin for stored in run.scores if not stored.doubt}
    handed = {other for other, pin in run.corpora.items() if pin.location == "handed"}
    if scored:
        return name not in scored and not any(k.pin == name and name in handed for k in run.scores)
    return bool(handed) and name not in handed


def _replaces(later: ResultRun, earlier: ResultRun) -> bool:
    """Tell whether a later run takes an earlier one's place in the table."""
    old, new = earlier.run, later.run
    if (old.label, old.seed) != (new.label, new.seed):
        return False
    if earlier.splits and later.splits and not set(earlier.splits) <= set(later.splits):
        return not earlier.is_valid and share_output(old, new)
    sources = earlier.source, later.source
    same_scores = sources[0] and sources[1] and sources[0].file.sha256 == sources[1].file.sha256
    # Fixing a run changes its command or its code, but not what the user says of it.
    if (not earlier.is_valid or same_scores) and old.settings == new.settings:
        return True
    return repeats(old, new)


def _was_run_again_elsewhere(scores: RecordedScores, result: ResultRun) -> bool:
    """Tell whether a doubtful run was repeated with success on any one of its pins."""
    run = result.run
    return bool(result.source and scores.find_doubt(run, result.source)) and any(
        later.date > run.date
        and _system_key(later) == _system_key(run)
        and any(stored.pin in run.pins and not stored.doubt for stored in later.scores)
        for later in scores.runs
    )
