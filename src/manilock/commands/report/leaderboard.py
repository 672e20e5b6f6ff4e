"""The rows of a report in order, and the history of corrections to them."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import pairwise

from manilock.commands.gates.evaluation import Entry, Evaluation, describe_coverage
from manilock.model.lock import short_hash
from manilock.model.scores import ScoreResult
from manilock.results.gates import Correction, Leaderboard, LeaderboardRow


def build_leaderboards(evaluation: Evaluation, ranked: bool) -> Iterator[Leaderboard]:
    """Yield a table for each set of clips. Unranked rows are sorted by name, not by EER."""
    parts: dict[str, list[Entry]] = {}
    for entry in sorted(evaluation.entries, key=lambda entry: entry.name.casefold()):
        part = (
            describe_coverage(evaluation, entry.score)
            if entry.score
            else next(iter(evaluation.scopes()))
        )
        if (
            entry.table_score
            and entry.table_score.version
            and entry.table_score.digest != evaluation.pin.digest
        ):
            part = ", ".join(
                filter(None, [part, f"earlier version {short_hash(entry.table_score.version)}"])
            )
        parts.setdefault(part, []).append(entry)
    for part, entries in sorted(parts.items()):
        # A rank must not rest on digits that the table does not show.
        keys = [
            round(worst_eer(e.table_score), 2) if ranked and e.table_score else 0 for e in entries
        ]
        rows = [
            LeaderboardRow(
                system=entry.name,
                rank=1 + sum(other < key for other in keys) if ranked else None,
                score=entry.table_score,
                notes=tuple(dict.fromkeys(_row_notes(evaluation, entry))),
                claim=entry.claim.id if entry.claim else None,
                runs=entry.runs,
            )
            for entry, key in zip(entries, keys, strict=True)
        ]
        yield Leaderboard(
            pin=evaluation.name, part=part, rows=tuple(sorted(rows, key=lambda r: r.rank or 0))
        )


def _row_notes(evaluation: Evaluation, entry: Entry) -> Iterator[str]:
    if entry.error:
        yield f"There is no figure, since {entry.error}."
        return
    for run in entry.runs:
        used = run.pins[evaluation.name]
        if doubt := entry.doubts.get(run.id) or ("" if run.verified else "its run is not verified"):
            yield f"There is no figure, since {doubt}."
        elif used.transform and used.transform_use == "stated":
            yield "Its own loader is stated to apply the pinned transform; manilock did not check."
        elif evaluation.pin.transform and used.steps != evaluation.pin.transform.steps:
            yield "The pinned transform was not applied."


def worst_eer(result: ScoreResult) -> float:
    """Return the EER with every unscored clip as an error, so that skipping one never pays."""
    runs = result.runs or (result,)
    return sum(run.eer_range[1] if run.eer_range else run.eer for run in runs) / len(runs)


def list_corrections(evaluation: Evaluation, dates: Mapping[str, datetime]) -> Iterator[Correction]:
    """Yield the pin's updates, the claims that ended, and the runs that are not in the table.

    `dates` has the date of each claim and withdrawal, by the id of its record.
    """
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
    claims = {claim.id: claim for claim in evaluation.claims}
    for claim in (claim for claim in evaluation.claims if claim.ended_by):
        later = claims.get(claim.ended_by)
        by = f" by {float(later.value):.2f}" if later else ""
        figure = f"{claim.metric.upper()} {float(claim.value):.2f}"
        what = f"{claim.system} on {evaluation.name}: {figure} was {claim.status}{by}."
        yield Correction(date=dates[claim.ended_by], what=what, reason=claim.reason)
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
