"""What readers of earlier results must be told: updated pins, ended claims and unused runs."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import pairwise

from manilock.commands.gates.evaluation import Evaluation
from manilock.commands.report.measurement import describe_labels
from manilock.model.lock import short_hash
from manilock.model.metrics import METRICS, metric_label
from manilock.results.gates import Correction
from manilock.results.records import ListedClaim


def pin_corrections(evaluation: Evaluation) -> Iterator[Correction]:
    """Yield the pin's updates, and the runs that are not in the table."""
    had_run = False
    for old, new in pairwise(evaluation.pin.versions):
        had_run = had_run or any(
            run.pins[evaluation.name].version == old.version for run in evaluation.runs
        )
        clips = "the same clips and labels"
        if old.digest != new.digest:
            clips = f"other clips or labels ({old.counts.clips:,} clips, then {new.counts.clips:,})"
        yield Correction(
            date=datetime.fromisoformat(new.date),
            what=f"{evaluation.name} went from version {short_hash(old.version)} to "
            f"{short_hash(new.version)}, with {clips}, "
            f"{'after a run' if had_run else 'before any run'}.",
            reason=new.reason,
        )
    cited = {run.id for entry in evaluation.entries for run in entry.runs}
    cited |= {id for claim in evaluation.claims for id in claim.runs}
    for run in evaluation.runs:
        if run.id not in cited and (run.detector or run.outputs):
            state = "is not in the table" if run.status == "succeeded" else "did not succeed"
            other = " read other clips, and" * (
                run.pins[evaluation.name].digest != evaluation.pin.digest
            )
            what = f"{run.label} on {evaluation.name}: {run.id}{other} {state}."
            yield Correction(date=run.date, what=what, reason=" ".join(run.failures))


def claim_corrections(
    ended: Iterable[ListedClaim], claims: Mapping[str, ListedClaim], dates: Mapping[str, datetime]
) -> Iterator[Correction]:
    """Yield what became of each claim. `dates` has the date of each record, by its id."""
    for claim in ended:
        what = f"{describe_ending(claim, claims)}."
        yield Correction(date=dates[claim.ended_by], what=what, reason=claim.reason)


def table_corrections(
    ended: Iterable[ListedClaim], claims: Mapping[str, ListedClaim]
) -> dict[str, list[str]]:
    """Describe each system's ended claims, but for those that a standing figure's note gives."""
    systems: dict[str, list[str]] = {}
    for claim in ended:
        later = claims.get(claim.ended_by)
        if not later or later.status != "standing":
            text = f"{describe_ending(claim, claims)}: {claim.reason.removesuffix('.')}."
            systems.setdefault(claim.system, []).append(text)
    return systems


def describe_ending(claim: ListedClaim, claims: Mapping[str, ListedClaim]) -> str:
    later = claims.get(claim.ended_by)
    by = f" by {describe_figure(later)}" if later else ""
    name = claim.pin or claim.corpus
    return f"{claim.system} on {name}: {describe_figure(claim)} was {claim.status}{by}"


def describe_figure(claim: ListedClaim) -> str:
    """Return a claim's figure with its evidence, as in "EER 5.0 (reported, their paper)"."""
    value = claim.value
    if claim.scores and claim.metric in METRICS:
        value = METRICS[claim.metric].format(float(value))
    origin = ", ".join(filter(None, [claim.source, claim_data(claim)])) or "no source given"
    return f"{metric_label(claim.metric)} {value} ({claim.evidence}, {origin})"


def claim_data(claim: ListedClaim, labels_hash: str = "") -> str:
    """Say what data a claim was measured on, as far as it is known."""
    if claim.pin:
        return f"{claim.pin} at version {short_hash(claim.version)}"
    labels = describe_labels(claim.protocol, labels_hash) if claim.scores else ""
    return ", ".join(filter(None, [labels, claim.rendition]))
