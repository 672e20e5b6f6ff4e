"""Checking a recorded run against the project as it is now."""

from manilock.commands.run.compare import pin_state
from manilock.commands.score.score_files import open_stored_scores
from manilock.commands.shared.recorded_files import explain_line_ends, file_state
from manilock.errors import ManilockError
from manilock.model.records import (
    RunRecord,
    record_path,
)
from manilock.project.project import Project
from manilock.results.records import RunReport


def check_run(project: Project, record: RunRecord) -> RunReport:
    """Check that the manifests and the outputs that a run recorded are unchanged."""
    problems = []
    for name, used in record.pins.items():
        try:
            project.manifest(used)
        except ManilockError as error:
            problems.append(f"{name}: {error}")
    outputs = {output.path: file_state(project, output) for output in record.outputs}
    for output in (output for output in record.outputs if record.scores_in(output.sha256)):
        try:
            for stored in record.scores_in(output.sha256).values():
                open_stored_scores(project, stored)
        except ManilockError as error:
            problems.append(str(error))
        else:
            if outputs[output.path] in ("missing", "unchecked"):
                outputs[output.path] = "kept"
    problems += [
        f"The output {output.path} is {outputs[output.path]}. "
        + (explain_line_ends(project, output) or "Restore the file that the run left.")
        for output in record.outputs
        if outputs[output.path] in ("changed", "missing")
    ]
    pins = project.lock().pins
    return RunReport(
        ok=not problems,
        file=record_path(record.id),
        record=record,
        pins={name: pin_state(name, used, pins) for name, used in record.pins.items()},
        outputs=outputs,
        problems=tuple(problems),
    )
