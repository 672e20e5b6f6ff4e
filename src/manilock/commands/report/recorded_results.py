"""The results that a project records: its runs, its claims, and the figures that it cites."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from manilock.commands.claim.conflicts import normalize_name
from manilock.commands.gates.evaluation import Entry, Evaluation
from manilock.commands.report.corrections import claim_data, describe_figure
from manilock.commands.report.folder_layout import seed_in
from manilock.commands.report.folder_results import corpus_recipe
from manilock.commands.report.measurement import Measurement, SeedScores, with_score
from manilock.commands.score.api import class_scores, score_rows
from manilock.commands.score.score_files import read_stored_scores
from manilock.commands.score.stored_labels import labels_hash, open_stored_labels
from manilock.commands.shared.rendition import OpenRendition
from manilock.errors import UsageError
from manilock.model.lock import short_hash
from manilock.model.recipe import Recipe
from manilock.model.scores import ScoreSettings
from manilock.project.project import Project
from manilock.results.gates import Leaderboard, LeaderboardRow
from manilock.results.records import ListedClaim
from manilock.results.table import Figure
from manilock.text import truncated_list


def measure_pin(
    evaluation: Evaluation,
    corpus: str,
    boards: Sequence[Leaderboard],
    claims: Mapping[str, ListedClaim],
) -> Iterator[Measurement]:
    """Yield the results on a pin, with the ranks and notes that its `boards` give them."""
    rows = {_row_key(row): row for board in boards for row in board.rows}
    for entry in evaluation.entries:
        row = rows[entry.claim.id if entry.claim else entry.runs[0].id]
        if entry.claim and not entry.claim.scores:
            yield _stated(entry.claim, claims)
        else:
            yield _measure_entry(evaluation, corpus, entry, row, claims)


def _row_key(row: LeaderboardRow) -> str:
    return row.claim or row.runs[0].id


def _measure_entry(
    evaluation: Evaluation,
    corpus: str,
    entry: Entry,
    row: LeaderboardRow,
    claims: Mapping[str, ListedClaim],
) -> Measurement:
    name, claim, score = evaluation.name, entry.claim, entry.table_score
    notes = (*row.notes, *(_corrects(claim, claims) if claim else ()))
    measurement = Measurement(
        system=entry.name,
        corpus=corpus,
        pin=name,
        figure=Figure(value=None, notes=notes, claim=row.claim),
        origin=_row_key(row).rpartition("-")[2],
        settings=entry.runs[0].settings if entry.runs else {},
        is_gated=True,
    )
    if not score:
        return measurement
    version = short_hash(score.version or "")
    seeds = [run.seed for run in entry.runs] or _claimed_seeds(claim)
    is_reproduced = claim.evidence == "reproduced" if claim else entry.is_reproduced
    return replace(
        with_score(measurement, score),
        earlier_version=version if score.digest != evaluation.pin.digest else "",
        data_hash=score.digest or "",
        metric=claim.metric if claim else measurement.metric,
        figure=replace(
            measurement.figure,
            evidence="reproduced" if is_reproduced else "recomputed",
            data=f"{name} at version {version}",
            source=claim.source if claim else "",
            rank=row.rank,
        ),
        seeds=[
            SeedScores(seeds[index] if len(seeds) == len(entry.scores) else None, *scores)
            for index, scores in enumerate(entry.scores)
        ],
    )


def measure_claims(
    project: Project,
    chosen: Sequence[ListedClaim],
    claims: Mapping[str, ListedClaim],
    recipes: Sequence[Recipe],
) -> Iterator[Measurement]:
    """Yield claims that the gates do not judge, computed again if their scores were stored."""
    by_labels: dict[tuple[str | None, str], list[ListedClaim]] = {}
    for claim in chosen:
        by_labels.setdefault((claim.labels, claim.corpus), []).append(claim)
    for (labels, corpus), group in by_labels.items():
        if labels:
            side = open_stored_labels(project, labels, corpus, corpus_recipe(corpus, recipes))
            # A known protocol gives the main metric, whatever the claims call the corpus.
            side.protocols = {c.protocol.sha256 for c in group if c.protocol and c.protocol.sha256}
            data_hash = labels_hash(side)
            yield from (_recomputed(project, claim, claims, side, data_hash) for claim in group)
        else:
            yield from (_stated(claim, claims) for claim in group)


def _recomputed(
    project: Project,
    claim: ListedClaim,
    claims: Mapping[str, ListedClaim],
    side: OpenRendition,
    data_hash: str,
) -> Measurement:
    stated = _stated(claim, claims)
    # The claim has its interval, and the speakers and subgroups were not stored.
    settings = replace(claim.scoring or ScoreSettings(), by=(), resample="clip", bootstrap=0)
    files = [
        read_stored_scores(project, side, stored, file.path)
        for stored, file in zip(claim.kept, claim.scores, strict=True)
    ]
    return replace(
        with_score(stated, score_rows(side, files, settings)),
        data_hash=data_hash,
        figure=replace(stated.figure, data=claim_data(claim, data_hash)),
        seeds=[
            SeedScores(seed, *class_scores(side, rows, settings))
            for seed, rows in zip(_claimed_seeds(claim), files, strict=True)
        ],
    )


def _stated(claim: ListedClaim, claims: Mapping[str, ListedClaim]) -> Measurement:
    """Return a claim's figure as it is recorded."""
    split, _, where = f" {claim.split}".partition(" where ")
    names = [posixpath.basename(file.path) for file in claim.scores]
    return Measurement(
        system=claim.system,
        corpus=claim.corpus,
        pin=claim.pin,
        split=split.strip(),
        where=where,
        data_hash=(claim.protocol.sha256 or "") if claim.protocol else "",
        metric=claim.metric,
        origin=", ".join([*names[:1], claim.id.rpartition("-")[2]]),
        figure=Figure(
            value=float(claim.value),
            text=claim.value,
            sd=float(claim.sd) if claim.sd else None,
            sd_text=claim.sd or "",
            n=claim.n or 1,
            evidence=claim.evidence,
            data=claim_data(claim),
            source=claim.source,
            notes=tuple(_corrects(claim, claims)),
            interval=claim.interval,
            trials=claim.trials,
            unscored=claim.unscored,
            claim=claim.id,
        ),
    )


def _claimed_seeds(claim: ListedClaim | None) -> list[int | None]:
    return [seed_in(file.path) for file in claim.scores] if claim else []


def _corrects(claim: ListedClaim, claims: Mapping[str, ListedClaim]) -> Iterator[str]:
    if earlier := claims.get(claim.supersedes):
        yield f"Corrects {describe_figure(earlier)}: {earlier.reason.removesuffix('.')}."


def cited_claims(published: Sequence[ListedClaim], texts: Sequence[str]) -> list[ListedClaim]:
    """Return the published claims that have one of `texts` as their system, or in their source."""
    cited: dict[str, ListedClaim] = {}
    for text in texts:
        matches = [c for c in published if normalize_name(c.system) == normalize_name(text)] or [
            c for c in published if text.strip() and text.casefold() in c.source.casefold()
        ]
        if not matches:
            systems = truncated_list(sorted({claim.system for claim in published}), 20)
            raise UsageError(
                f"The recipes of these corpora have no published figure for '{text}'. "
                + (f"They have: {systems}. " if systems else "")
                + "Record another with `manilock claim CORPUS --system NAME --value EER "
                "--source TEXT`."
            )
        cited |= {claim.id: claim for claim in matches}
    return list(cited.values())
