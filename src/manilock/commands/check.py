"""`check`: do the lock, the manifests and the records fit together? No data is read."""

import os
import shlex
from collections.abc import Collection, Iterator, Sequence

from manilock.commands.claim.api import list_claims
from manilock.commands.claim.conflicts import ended_claim
from manilock.commands.run.compare import changed_protocols, explain_line_ends, file_state
from manilock.commands.run.outputs import TABLE_ENDINGS
from manilock.commands.score.score_files import open_kept_table
from manilock.commands.shared.arguments import PathLike
from manilock.commands.shared.run_evidence import reproduces
from manilock.model.lock import LOCK_NAME, PinVersion
from manilock.model.paths import is_contained
from manilock.model.records import ClaimRecord, RecordedFile, RunRecord, Withdrawal, record_path
from manilock.project.project import Project
from manilock.project.records import Records
from manilock.results.records import CheckResult, ListedClaim
from manilock.sources.git import try_git


def check(*, project: PathLike | None = None) -> CheckResult:
    """Check every version of every pin against its manifest, and every run and claim.

    A damaged lock or manifest raises `ProjectError`, as it does everywhere.
    """
    found, problems = Project.find(project), list[str]()
    records = Records(found, problems)
    runs, claims = records.runs(), records.claims()
    pins = found.lock().pins if runs or claims or problems else found.pins()
    locked = [edition for pin in pins.values() for edition in pin.versions]
    used = [edition for run in runs for edition in run.pins.values()]
    editions = {(e.version, e.digest, *_tables(e)): e for e in (*used, *locked)}.values()
    for edition in editions:
        found.manifest(edition)
        for table in _tables(edition)[1:]:
            found.names(table)
    made = [record.claim for record in claims if isinstance(record, ClaimRecord)]
    kept = [*(s for run in runs for s in run.scores), *(s for claim in made for s in claim.kept)]
    for scores in {scores.table: scores for scores in kept}.values():
        open_kept_table(found, scores)
    standing = [claim for claim in list_claims(records).values() if claim.status == "standing"]
    needed = list(_score_files_without_copy(runs, standing))
    problems += _loose_ends(found, claims, runs, {*records.ids("run"), *records.ids("claim")})
    problems += changed_protocols(found, pins)
    problems += [
        f"{file.path} is {state}, and {id} keeps no copy of its scores. "
        + (explain_line_ends(found, file) or "Restore it, and commit it.")
        for id, file in needed
        if (state := file_state(found, file)) in ("changed", "missing")
    ]
    tables = [*(t for e in locked for t in _tables(e)), *(scores.table for scores in kept)]
    problems += _not_in_git(found, tables, [file.path for _, file in needed])
    return CheckResult(
        ok=not problems,
        pins=len(pins),
        tables=len({table for edition in editions for table in _tables(edition)}),
        runs=len(runs),
        claims=sum(isinstance(record, ClaimRecord) for record in claims),
        problems=tuple(dict.fromkeys(problems)),
    )


def _tables(edition: PinVersion) -> list[str]:
    lists = (edition.selection.ids, edition.selection.exclude_ids)
    tables = [edition.manifest, edition.left_out, *(ids.file for ids in lists if ids)]
    return [table for table in tables if table]


def _score_files_without_copy(
    runs: Sequence[RunRecord], claims: Sequence[ListedClaim]
) -> Iterator[tuple[str, RecordedFile]]:
    """Yield the files that a report needs as they are, since format 1 kept no scores."""
    kept = {scores.sha256 for run in runs for scores in run.scores}
    for claim in (claim for claim in claims if claim.pin and not claim.kept):
        yield from ((claim.id, file) for file in claim.scores if file.sha256 not in kept)
    results = (run for run in runs if run.detector and run.status == "succeeded")
    for run in {(run.system, run.seed): run for run in results}.values():
        if run.format == 1 and len(run.outputs) == 1 and _is_table(run.outputs[0]):
            yield run.id, run.outputs[0]


def _is_table(output: RecordedFile) -> bool:
    return output.files is None and output.path.lower().endswith(TABLE_ENDINGS)


def _loose_ends(
    project: Project,
    claims: Sequence[ClaimRecord | Withdrawal],
    runs: Sequence[RunRecord],
    present: Collection[str],
) -> Iterator[str]:
    by_id = {run.id: run for run in runs}
    for record in claims:
        cited = record.claim.runs if isinstance(record, ClaimRecord) else ()
        for id in (*cited, ended_claim(record)):
            if id.startswith(("run-", "claim-")) and id not in present:
                yield f"{record.id} cites {record_path(id)}, which is not there. Restore it."
        if isinstance(record, ClaimRecord) and record.format > 1:
            for id, scores in zip(cited, record.claim.scores, strict=False):
                if id in by_id and not reproduces(project, by_id[id], record.claim, scores.sha256):
                    yield f"{record.id} is marked as reproduced, which {id} does not bear out."


def _not_in_git(project: Project, tables: Sequence[str], scores: Sequence[str]) -> Iterator[str]:
    """A lock that is committed without its manifests or scores works here, and nowhere else."""
    scores = [path for path in scores if is_contained(path)]
    words = "--literal-pathspecs", "ls-files", "-z", "--", LOCK_NAME, "manifests", *scores
    tracked = set(os.fsdecode(try_git(project.root, *words) or b"").split("\0"))
    for path in (*tables, *scores):
        if LOCK_NAME in tracked and path not in tracked and (project.root / path).exists():
            add = shlex.join(["git", "add", path if path in scores else "manifests"])
            yield f"The lock is in git, but {path} is not. Add it: {add}"
