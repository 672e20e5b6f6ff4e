"""`check`: check that the lock, the manifests and the records agree, without reading data."""

import os
import shlex
from collections.abc import Collection, Iterator, Sequence

from manilock.commands.claim.api import list_claims
from manilock.commands.claim.conflicts import ended_claim
from manilock.commands.run.outputs import TABLE_ENDINGS
from manilock.commands.score.score_files import open_stored_scores
from manilock.commands.score.stored_labels import open_stored_labels
from manilock.commands.shared.arguments import PathLike
from manilock.commands.shared.recorded_files import changed_protocols, explain_line_ends, file_state
from manilock.commands.shared.run_evidence import reproduces
from manilock.model.lock import LOCK_NAME, PinVersion
from manilock.model.paths import is_contained
from manilock.model.records import (
    ClaimRecord,
    ExplanationRecord,
    RecordedFile,
    RunRecord,
    Withdrawal,
    record_path,
)
from manilock.project.project import Project
from manilock.project.records import Records
from manilock.results.records import CheckResult, ListedClaim
from manilock.sources.git import try_git


def check(*, project: PathLike | None = None) -> CheckResult:
    """Check every version of every pin against its manifest, and every run and claim.

    Args:
        project: The project's folder. By default it is the nearest one with a manilock.lock.

    Returns:
        A result that is true if nothing is wrong, and that lists the problems otherwise.

    Raises:
        ProjectError: The lock or a manifest is missing or damaged.
    """
    return _check_project(Project.find(project))


def _check_project(project: Project) -> CheckResult:
    problems = list[str]()
    records = Records(project, problems)
    runs, claims = records.runs(), records.claims()
    pins = project.lock().pins if runs or claims or problems else project.pins()
    locked = [version for pin in pins.values() for version in pin.versions]
    used = [version for run in runs for version in run.pins.values()]
    versions = {(v.version, v.digest, *_tables(v)): v for v in (*used, *locked)}.values()
    for version in versions:
        project.manifest(version)
        for table in _tables(version)[1:]:
            project.names(table)
    results = [record.claim for record in claims if isinstance(record, ClaimRecord)]
    saved = [
        *(scores for run in runs for scores in run.scores),
        *(scores for claim in results for scores in claim.kept),
    ]
    for scores in {scores.table: scores for scores in saved}.values():
        open_stored_scores(project, scores)
    labels = {claim.labels: claim.corpus for claim in results if claim.labels}
    for table, corpus in labels.items():
        open_stored_labels(project, table, corpus)
    standing = [claim for claim in list_claims(records).values() if claim.status == "standing"]
    needed = list(_score_files_without_copy(runs, standing))
    record_ids = {*records.ids("run"), *records.ids("claim")}
    problems += _dangling_references(project, [*claims, *records.explanations()], runs, record_ids)
    problems += changed_protocols(project, pins)
    problems += [
        f"{file.path} is {state}, and {id} keeps no copy of its scores. "
        + (explain_line_ends(project, file) or "Restore it, and commit it.")
        for id, file in needed
        if (state := file_state(project, file)) in ("changed", "missing")
    ]
    tables = [
        *(table for version in locked for table in _tables(version)),
        *(scores.table for scores in saved),
        *labels,
    ]
    problems += _untracked_files(project, tables, [file.path for _, file in needed])
    return CheckResult(
        ok=not problems,
        pins=len(pins),
        tables=len({table for version in versions for table in _tables(version)}),
        runs=len(runs),
        claims=sum(isinstance(record, ClaimRecord) for record in claims),
        problems=tuple(dict.fromkeys(problems)),
    )


def _tables(version: PinVersion) -> list[str]:
    """Return the paths of a version's manifest, and then of its lists of names."""
    lists = (version.selection.ids, version.selection.exclude_ids)
    tables = [version.manifest, version.left_out, *(ids.file for ids in lists if ids)]
    return [table for table in tables if table]


def _score_files_without_copy(
    runs: Sequence[RunRecord], claims: Sequence[ListedClaim]
) -> Iterator[tuple[str, RecordedFile]]:
    """Yield the score files that a report must read, as format 1 records saved no copy."""
    saved = {scores.sha256 for run in runs for scores in run.scores}
    for claim in (claim for claim in claims if claim.pin and not claim.kept):
        yield from ((claim.id, file) for file in claim.scores if file.sha256 not in saved)
    results = (run for run in runs if run.detector and run.status == "succeeded")
    for run in {(run.system, run.seed): run for run in results}.values():
        if run.format == 1 and len(run.outputs) == 1 and _is_table(run.outputs[0]):
            yield run.id, run.outputs[0]


def _is_table(output: RecordedFile) -> bool:
    return output.files is None and output.path.lower().endswith(TABLE_ENDINGS)


def _dangling_references(
    project: Project,
    claims: Sequence[ClaimRecord | Withdrawal | ExplanationRecord],
    runs: Sequence[RunRecord],
    present: Collection[str],
) -> Iterator[str]:
    """Yield a problem for each record that a claim cites and that is missing or disagrees."""
    by_id = {run.id: run for run in runs}
    for record in claims:
        cited = record.claim.runs if isinstance(record, ClaimRecord) else ()
        if isinstance(record, ExplanationRecord):
            references = (*record.a, *record.b)
        else:
            references = (*cited, ended_claim(record))
        for id in references:
            if id.startswith(("run-", "claim-")) and id not in present:
                yield f"{record.id} cites {record_path(id)}, which is not there. Restore it."
        if isinstance(record, ClaimRecord) and record.format > 1:
            for id, scores in zip(cited, record.claim.scores, strict=False):
                if id in by_id and not reproduces(project, by_id[id], record.claim, scores.sha256):
                    yield f"{record.id} is marked as reproduced, which {id} does not bear out."


def _untracked_files(
    project: Project, tables: Sequence[str], scores: Sequence[str]
) -> Iterator[str]:
    """Yield a problem for each file that a committed lock needs and that is not in git."""
    scores = [path for path in scores if is_contained(path)]
    arguments = "--literal-pathspecs", "ls-files", "-z", "--", LOCK_NAME, "manifests", *scores
    tracked = set(os.fsdecode(try_git(project.root, *arguments) or b"").split("\0"))
    for path in (*(file for table in tables for file in _stored_files(project, table)), *scores):
        if LOCK_NAME in tracked and path not in tracked and (project.root / path).exists():
            add = shlex.join(["git", "add", path if path in scores else "manifests"])
            yield f"The lock is in git, but {path} is not. Add it: {add}"


def _stored_files(project: Project, table: str) -> list[str]:
    deltas, whole = project.tables.chain(table)
    return [*(file for file, _ in deltas), *project.tables.files(whole)]
