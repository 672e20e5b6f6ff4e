"""What the gates and the report are computed from: one pin, and the results on it."""

from collections.abc import Collection, Sequence

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from manilock.commands.score.eer import Floats
from manilock.model.lock import Pin
from manilock.model.manifest import Manifest
from manilock.model.records import RunRecord
from manilock.model.scores import ScoreResult
from manilock.results.records import ListedClaim


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    """A standing claim, or the runs of a system that no claim describes."""

    system: str
    #: What tells it from others of the same name, such as "mode=frozen".
    variant: str = ""
    claim: ListedClaim | None = None
    #: One for each score file, if a run wrote it.
    runs: tuple[RunRecord, ...] = ()
    #: Computed on the pin's current version. If that fails, `error` says why.
    score: ScoreResult | None = None
    error: str = ""
    #: For each run's id, why its output is not shown to hold scores of this pin's audio.
    doubts: dict[str, str] = {}
    #: The figure for the table, on the version that the runs read. None if there is a doubt.
    table_score: ScoreResult | None = None
    #: The scores behind that figure: for each file, the bona fide clips' and the spoofs'.
    scores: Sequence[tuple[Floats, Floats]] = ()
    #: Whether each file is from a run that read the pin, and applied its transform.
    is_reproduced: bool = False

    @property
    def name(self) -> str:
        return f"{self.system} ({self.variant})" if self.variant else self.system


class Evaluation(msgspec.Struct, frozen=True, kw_only=True):
    """A pin with its results, and the runs and claims that they come from."""

    name: str
    pin: Pin
    manifest: Manifest
    entries: Sequence[Entry]
    #: Every run on any version of the pin, oldest first, but for those that trained a model.
    runs: Sequence[RunRecord]
    #: The pin's claims, including those that were superseded or withdrawn.
    claims: Sequence[ListedClaim]
    #: The clips that an earlier run failed on, and that the pin no longer has.
    dropped: Collection[str]
    notes: Sequence[str]

    def scopes(self) -> dict[str, pa.Table]:
        """Return each set of clips that has a result, by its splits, or else all clips."""
        covered = sorted({covered_splits(self, e.score) for e in self.entries if e.score}) or [()]
        return {
            "+".join(splits): filter_splits(self.manifest.clips_by_content, splits)
            for splits in covered
        }


def is_cited(claim: ListedClaim) -> bool:
    """Tell whether a claim quotes a figure from a source. The gates do not judge those."""
    return bool(claim.source) and not claim.scores


def covered_splits(evaluation: Evaluation, score: ScoreResult) -> tuple[str, ...]:
    """Return the splits that a result covers, or none if it covers the whole pin."""
    covers_all = set(evaluation.manifest.clips["split"].unique().to_pylist()) <= set(score.splits)
    return () if covers_all or not (score.settings.split or score.settings.where) else score.splits


def describe_coverage(evaluation: Evaluation, score: ScoreResult) -> str:
    """Name the clips that a result covers. Only results on the same clips are ranked together."""
    return ", ".join(
        filter(None, ["+".join(covered_splits(evaluation, score)), *sorted(score.settings.where)])
    )


def filter_splits(clips: pa.Table, splits: Sequence[str]) -> pa.Table:
    """Return the clips of these splits, or all clips if no split is given."""
    return clips.filter(pc.is_in(clips["split"], pa.array(splits))) if splits else clips
