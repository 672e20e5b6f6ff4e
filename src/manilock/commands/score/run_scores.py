"""The scores that a recorded run wrote."""

from msgspec.structs import replace

from manilock.commands.score.score_files import ScoreRows, read_score_file, read_stored_scores
from manilock.commands.shared.recorded_files import file_state
from manilock.commands.shared.rendition import OpenRendition
from manilock.errors import UsageError
from manilock.model.records import RecordedFile, RunRecord
from manilock.model.scores import ScoreSettings
from manilock.project.project import Project
from manilock.text import pluralize


def only_output(run: RunRecord, pin: str | None) -> RecordedFile:
    """Return the run's one score file, preferring that for `pin`."""
    for_pin = {stored.sha256 for stored in run.scores if stored.pin == pin}
    hashes = for_pin or {stored.sha256 for stored in run.scores}
    outputs = [output for output in run.outputs if output.sha256 in hashes] or run.outputs
    if len(outputs) != 1:
        raise UsageError(
            f"{run.id} has {pluralize(len(outputs), 'output')}. Name its score file instead."
        )
    return replace(outputs[0], stale=False)


def read_output(
    project: Project,
    side: OpenRendition,
    run: RunRecord,
    file: RecordedFile,
    settings: ScoreSettings,
) -> ScoreRows:
    """Read a run's scores from the stored copy, or from its output if columns are specified."""
    copies, is_intact = run.scores_in(file.sha256), file_state(project, file) == "intact"
    # The copy for another pin has that pin's ids, so the file itself is the better source.
    stored = copies.get(side.name) or (None if is_intact else next(iter(copies.values()), None))
    if stored and not settings.column and not settings.columns:
        return read_stored_scores(project, side, stored, file.path)
    if not is_intact:
        raise UsageError(
            f"{file.path} is missing or has changed since {run.id} wrote it. Name a copy of that "
            "score file instead."
        )
    return read_score_file(side, str(project.root / file.path), settings)
