"""What the gates and the report are made from: one pin, and the results on it."""

from collections.abc import Collection, Sequence

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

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
    #: Computed just now, or else `fault` says why not.
    score: ScoreResult | None = None
    fault: str = ""
    #: By a run's id, why its output is not shown to hold scores of this pin's audio.
    doubts: dict[str, str] = {}
    #: The figure for the table, on the version that the runs read. None while there is a doubt.
    shown: ScoreResult | None = None

    @property
    def name(self) -> str:
        return f"{self.system} ({self.variant})" if self.variant else self.system


class Evaluation(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    pin: Pin
    manifest: Manifest
    entries: Sequence[Entry]
    #: Every run on any version of the pin, oldest first.
    runs: Sequence[RunRecord]
    #: The pin's claims, whatever has become of them.
    claims: Sequence[ListedClaim]
    #: The clips that an earlier run failed on, and that the pin no longer has.
    dropped: Collection[str]
    notes: Sequence[str]

    def scopes(self) -> dict[str, pa.Table]:
        """Return each set of clips that has a result, by its splits; or else all clips."""
        found = sorted({covered_splits(self, e.score) for e in self.entries if e.score}) or [()]
        return {"+".join(splits): filter_splits(self.manifest.clips, splits) for splits in found}


def covered_splits(of: Evaluation, score: ScoreResult) -> tuple[str, ...]:
    """Return the splits that a result covers, or none if that is the whole pin."""
    whole = set(of.manifest.clips["split"].unique().to_pylist()) <= set(score.splits)
    return () if whole or not (score.settings.split or score.settings.where) else score.splits


def describe_coverage(of: Evaluation, score: ScoreResult) -> str:
    """Name the clips that a result covers. Only results on one part are ranked together."""
    return ", ".join(
        filter(None, ["+".join(covered_splits(of, score)), *sorted(score.settings.where)])
    )


def filter_splits(clips: pa.Table, splits: Sequence[str]) -> pa.Table:
    return clips.filter(pc.is_in(clips["split"], pa.array(splits))) if splits else clips
