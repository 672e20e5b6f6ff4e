"""One system's result on one corpus, from whichever evidence, before it has a place in a table."""

import posixpath
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from manilock.commands.score.eer import Floats
from manilock.model.lock import short_hash
from manilock.model.metrics import METRICS, MetricName
from manilock.model.records import RecordedFile
from manilock.model.scores import ScoreResult
from manilock.results.table import Figure
from manilock.text import pluralize

EER = "eer"


class SeedScores(NamedTuple):
    """The scores of one score file by class, where higher means bona fide."""

    #: Null if nothing names its seed.
    seed: int | None
    bonafide: Floats
    spoof: Floats


class Measurement(msgspec.Struct, frozen=True, kw_only=True):
    """A claim, the runs of a system, or its score files in a folder."""

    system: str
    corpus: str
    pin: str | None = None
    #: The splits, joined by "+", and the conditions that pick its clips.
    split: str = ""
    where: str = ""
    #: The version of the pin, if that is no longer the current one.
    earlier_version: str = ""
    #: The hash of its data: the pin's digest, or that of the protocol or labels.
    data_hash: str = ""
    #: Its evidence, and its value if there is no `score`.
    figure: Figure
    #: The metric that its claim states.
    metric: str = EER
    #: What tells it from a rival with the same system and clips, such as its score file.
    origin: str = ""
    #: What its runs state with `--setting`.
    settings: Mapping[str, object] = {}
    score: ScoreResult | None = None
    seeds: Sequence[SeedScores] = ()
    #: Whether the gates judge it, and so whether it can have a rank.
    is_gated: bool = False
    #: Why it has no figure.
    error: str = ""

    @property
    def is_cited(self) -> bool:
        """Whether it is someone's figure that was not computed in this project."""
        return self.figure.value is not None and not self.data_hash

    def figures(self) -> dict[str, Figure]:
        """Return its figure in each metric that it has."""
        if not self.score:
            notes = [f"There is no figure, since {self.error}."] if self.error else []
            return {self.metric: replace(self.figure, notes=(*notes, *self.figure.notes))}
        return {name: self._computed(self.score, name) for name in self.score.presented_metrics}

    def _computed(self, score: ScoreResult, name: MetricName) -> Figure:
        value, is_eer = score.value_of(name), name == EER
        assert value is not None
        spread = score.seeds if is_eer else score.spreads.get(name)
        interval = score.interval if is_eer else score.intervals.get(name)
        notes = list(self.figure.notes)
        if score.unscored:
            notes.append(f"No score for {score.unscored:,} of {pluralize(score.trials, 'trial')}.")
        if score.rule != "asvspoof" and is_eer:
            notes.append(f"By the {score.rule} rule.")
        return replace(
            self.figure,
            value=value,
            text=METRICS[name].format(value),
            sd=spread.sd if spread else None,
            sd_text=METRICS[name].format(spread.sd) if spread else "",
            n=len(score.files),
            notes=tuple(notes),
            warnings=score.warnings,
            interval=interval or (self.figure.interval if name == self.metric else None),
            trials=score.trials,
            unscored=score.unscored,
            worst=worst_eer(score) if is_eer else None,
            rank=self.figure.rank if is_eer else None,
        )


def with_score(measurement: Measurement, score: ScoreResult) -> Measurement:
    """Give a measurement its metrics, and the splits and conditions that they cover."""
    return replace(
        measurement,
        score=score,
        split="+".join(sorted(score.splits)) or measurement.split,
        where=", ".join(sorted(score.settings.where)),
    )


def worst_eer(result: ScoreResult) -> float:
    """Return the EER with every unscored clip as an error, so that skipping one never pays."""
    runs = result.runs or (result,)
    return sum(run.eer_range[1] if run.eer_range else run.eer for run in runs) / len(runs)


def rank_among(value: float, values: Sequence[float]) -> int:
    """Return an EER's rank. It must not rest on digits that the table does not show."""
    return 1 + sum(round(other, 2) < round(value, 2) for other in values)


def describe_labels(protocol: RecordedFile | None, labels_hash: str) -> str:
    """Name the version of labels that no pin holds: a protocol's, or those in the clips' names."""
    if protocol:
        name, sha256 = posixpath.basename(protocol.path), short_hash(protocol.sha256 or "")
        return f"protocol {name}, SHA-256 {sha256}"
    return "labels from the clips' names" + (labels_hash and f", hash {short_hash(labels_hash)}")
