"""Reading the scores that runs and claims recorded, against any version of one pin."""

import os
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from manilock.commands.score.api import class_scores, score_rows, with_official_phase
from manilock.commands.score.eer import Floats
from manilock.commands.score.origin import find_path_mismatch
from manilock.commands.score.score_files import ScoreRows, read_score_file, read_stored_scores
from manilock.commands.shared.recorded_files import explain_line_ends, file_state
from manilock.commands.shared.rendition import OpenRendition, open_pin_version
from manilock.commands.shared.run_evidence import find_reading_doubt
from manilock.errors import InputError, ManilockError, UsageError
from manilock.model.lock import Pin, PinVersion
from manilock.model.records import KeptScores, RecordedFile, RunRecord
from manilock.model.scores import ScoreResult, ScoreSettings
from manilock.project.project import Project

_DEFAULT_SETTINGS = ScoreSettings()


class ScoreSource(NamedTuple):
    """A score file as it was recorded, and the project's copy of its scores."""

    file: RecordedFile
    stored: KeptScores | None


def scored_splits(side: OpenRendition, rows: ScoreRows) -> tuple[str, ...]:
    """Return the splits in which a file has scores, if there is a split in which it has none."""
    splits = side.manifest.clips["split"]
    scored = splits.take(rows.scored).unique().to_pylist()
    return tuple(sorted(scored)) if all(scored) and len(scored) < len(splits.unique()) else ()


def default_settings(
    side: OpenRendition, splits: tuple[str, ...], settings: ScoreSettings = _DEFAULT_SETTINGS
) -> ScoreSettings:
    """Return the settings for scores that no claim describes, and that cover only `splits`."""
    # Where the phases were scored together, the official one is the result.
    official = with_official_phase(side, settings)
    is_official = not splits or set(official.split) & set(splits)
    return official if is_official else replace(settings, split=splits)


class RecordedScores:
    """Reads recorded score files for one pin, and caches their rows."""

    def __init__(self, project: Project, name: str, pin: Pin, runs: Sequence[RunRecord]) -> None:
        """`runs` are all of the project's, oldest first."""
        self.project, self.name, self.pin, self.runs = project, name, pin, runs
        self.side = open_pin_version(name, pin, project)
        self._sides = {pin.digest: self.side}
        self._cached = cache(self._read)

    def rows(self, source: ScoreSource) -> ScoreRows:
        """Read a score file for the pin's current version, with the default settings."""
        return self._cached(source, self.pin.digest, _DEFAULT_SETTINGS)

    def score(
        self, sources: Sequence[ScoreSource], pin_version: PinVersion, settings: ScoreSettings
    ) -> ScoreResult:
        """Compute the metrics of score files on one version of the pin."""
        return score_rows(*self._open(sources, pin_version, settings), settings)

    def by_class(
        self, sources: Sequence[ScoreSource], pin_version: PinVersion, settings: ScoreSettings
    ) -> list[tuple[Floats, Floats]]:
        """Return each file's scores of bona fide clips and of spoofs, as `score` measures them."""
        side, files = self._open(sources, pin_version, settings)
        return [class_scores(side, rows, settings) for rows in files]

    def _open(
        self, sources: Sequence[ScoreSource], pin_version: PinVersion, settings: ScoreSettings
    ) -> tuple[OpenRendition, list[ScoreRows]]:
        if pin_version.digest not in self._sides:
            self._sides[pin_version.digest] = open_pin_version(self.name, pin_version, self.project)
        reading = ScoreSettings(column=settings.column, columns=settings.columns)
        rows = [self._cached(source, pin_version.digest, reading) for source in sources]
        return self._sides[pin_version.digest], rows

    def sources_of(self, run: RunRecord) -> list[ScoreSource]:
        """Return each of a run's output files, with its stored scores if there are any."""
        files = (output for output in run.outputs if output.files is None)
        return [ScoreSource(file, run.scores_in(file.sha256).get(self.name)) for file in files]

    def unscored_by(self, run: RunRecord) -> set[str]:
        """Return the clips that a run is known to have failed on, in the version that it read."""
        ids, pin_version = set(run.failed_examples), run.pins[self.name].pin_version
        for source in self.sources_of(run):
            try:
                ids.update(
                    self.score([source], pin_version, ScoreSettings(bootstrap=0)).unscored_ids
                )
            except (InputError, UsageError):
                continue  # Not a score file.
        return ids

    def is_intact(self, file: RecordedFile) -> bool:
        return file_state(self.project, file) == "intact"

    def find_doubt(self, run: RunRecord, source: ScoreSource) -> str:
        """Return why the file is not shown to hold scores of this pin's audio, or ""."""
        sha256 = source.file.sha256
        doubt = find_reading_doubt(self.project, run, self.name, sha256)
        if doubt or run.scores_in(sha256):
            return doubt
        # The paths in this file were not looked at when its run ended.
        try:
            mismatch = find_path_mismatch(self.side, self.rows(ScoreSource(source.file, None)))
        except (InputError, UsageError):
            return ""
        return mismatch and f"its score file is for other audio: {mismatch}"

    def require_unedited(self, source: ScoreSource) -> None:
        """Refuse an edited score file. It may be absent, or overwritten by a later run."""
        file = source.file
        if not source.stored or file_state(self.project, file) != "changed":
            return
        written = (o for run in self.runs for o in run.outputs if o.path == file.path)
        if not explain_line_ends(self.project, file) and not any(map(self.is_intact, written)):
            raise InputError(f"{file.path} has changed since it was recorded")

    def describe_error(self, error: ManilockError) -> str:
        """Return an error's text with relative paths, since a report is read elsewhere."""
        return str(error).replace(os.path.join(self.project.root, ""), "").removesuffix(".")

    def _read(self, source: ScoreSource, digest: str, settings: ScoreSettings) -> ScoreRows:
        file, side = source.file, self._sides[digest]
        if source.stored:
            return read_stored_scores(self.project, side, source.stored, file.path)
        state = file_state(self.project, file)
        if state == "changed":
            advice = explain_line_ends(self.project, file)
            raise InputError(f"{file.path} has changed since it was recorded. {advice}".strip())
        if state != "intact":
            reason = "is missing" if state == "missing" else "lies outside the project"
            raise InputError(f"{file.path} {reason}")
        rows = read_score_file(side, str(self.project.root / file.path), settings)
        return replace(rows, origin=file.path)
