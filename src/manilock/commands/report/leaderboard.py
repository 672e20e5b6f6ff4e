"""The rows of a report on each set of a pin's clips, in order."""

from collections.abc import Iterator

from manilock.commands.gates.evaluation import Entry, Evaluation, describe_coverage
from manilock.commands.report.measurement import rank_among, worst_eer
from manilock.model.lock import short_hash
from manilock.results.gates import Leaderboard, LeaderboardRow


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
        keys = [worst_eer(e.table_score) if e.table_score else 0 for e in entries]
        rows = [
            LeaderboardRow(
                system=entry.name,
                rank=rank_among(key, keys) if ranked else None,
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
