"""Finding the results on a pin, and computing each again from its scores.

The results are the pin's standing claims, and the runs of every system that no claim describes.
So an evaluation with default options needs no claim. A cited figure or a training run is no result.
"""

from collections.abc import Sequence
from itertools import combinations, zip_longest

from msgspec.structs import replace

from manilock.commands.claim.api import list_claims
from manilock.commands.gates.evaluation import Entry, Evaluation, is_cited
from manilock.commands.gates.recorded_scores import RecordedScores, ScoreSource, default_settings
from manilock.commands.gates.result_runs import ResultRun, is_training, newest_results, runs_on
from manilock.commands.shared.run_evidence import find_doubt
from manilock.commands.shared.seeds import distinguish, group_seeds, is_same_system, seed_obstacles
from manilock.errors import InputError, UsageError
from manilock.model.lock import PinVersion
from manilock.model.manifest import Manifest, value_counts
from manilock.model.policy import Policy
from manilock.model.records import RecordedFile, RunRecord
from manilock.model.scores import ScoreSettings
from manilock.model.selection import Condition
from manilock.project.project import Project
from manilock.project.records import Records
from manilock.results.records import ListedClaim
from manilock.text import manilock_command


def collect_results(project: Project, names: tuple[str, ...], policy: Policy) -> list[Evaluation]:
    """Return the pins that have results. If none has, return all."""
    records = Records(project)
    runs, claims = records.runs(), list_claims(records).values()
    evaluations = [
        _ResultCollector(RecordedScores(project, name, pin, runs), policy).evaluation(
            [claim for claim in claims if claim.pin == name and not is_cited(claim)]
        )
        for name, pin in project.pins(names).items()
        if pin.counts.clips
    ]
    if not evaluations:
        raise UsageError("No pin holds a clip. Pin a test set with `manilock pin NAME SOURCE`.")
    return [evaluation for evaluation in evaluations if evaluation.entries] or evaluations


class _ResultCollector:
    """Collects the results on one pin."""

    def __init__(self, scores: RecordedScores, policy: Policy) -> None:
        self._scores, self._name, self._pin = scores, scores.name, scores.pin
        self._runs = runs_on(scores)
        self._by = _subgroup_fields(scores.side.manifest, policy)

    def evaluation(self, claims: Sequence[ListedClaim]) -> Evaluation:
        cited = {claim.id: self._supporting_runs(claim) for claim in claims}
        entries = [self._claim_entry(c, cited[c.id]) for c in claims if c.status == "standing"]
        claimed, notes = {run.id for runs in cited.values() for run in runs}, list[str]()
        systems: dict[tuple[object, ...], dict[str, ResultRun]] = {}
        for result in list(newest_results(self._scores, notes)):
            run = result.run
            if run.id in claimed or (claims and not run.detector and not result.is_valid):
                continue
            if any(is_same_system(run, other) for entry in entries for other in entry.runs):
                add = manilock_command("claim", self._name, "--system", run.label, "--run", run.id)
                notes.append(
                    f"{run.id} is another run of a system that has a claim, and is left out: "
                    f"`{add}`."
                )
            else:
                systems.setdefault((run.label, result.splits), {})[run.id] = result
        for results in systems.values():
            groups = group_seeds([result.run for result in results.values()])
            entries += [self._run_entry([results[run.id] for run in group]) for group in groups]
        dropped: set[str] = set()
        for run in (run for run in self._runs if run.pins[self._name].digest != self._pin.digest):
            then = self._scores.project.manifest(run.pins[self._name]).clips["id"].to_pylist()
            if gone := set(then).difference(self._scores.side.manifest.clips["id"].to_pylist()):
                dropped |= gone & self._scores.unscored_by(run)
        return Evaluation(
            name=self._name,
            pin=self._pin,
            manifest=self._scores.side.manifest,
            entries=_add_variants(entries),
            runs=[run for run in self._runs if not is_training(self._scores, run)],
            claims=claims,
            dropped=dropped,
            notes=notes,
        )

    def _supporting_runs(self, claim: ListedClaim) -> tuple[RunRecord, ...]:
        # Recording a pin's rights changes its version and no clip, so its earlier runs still count.
        ids = claim.runs or [self._writer(file) for file in claim.scores]
        return tuple(run for id in ids for run in self._runs if run.id == id)

    def _writer(self, file: RecordedFile) -> str | None:
        succeeded = (run for run in reversed(self._runs) if run.status == "succeeded")
        return next((run.id for run in succeeded if run.wrote(file.sha256)), None)

    def _claim_entry(self, claim: ListedClaim, runs: tuple[RunRecord, ...]) -> Entry:
        entry = Entry(system=claim.system, claim=claim, runs=runs)
        if not claim.scoring:
            return replace(entry, error="its claim has no score file")
        sources = []
        for file, stored in zip_longest(claim.scores, claim.kept):
            copies = (o for run in runs for o in run.outputs if o.sha256 == file.sha256)
            sources.append(
                ScoreSource(next(filter(self._scores.is_intact, (file, *copies)), file), stored)
            )
        return self._add_scores(entry, sources, claim.scoring)

    def _run_entry(self, seeds: Sequence[ResultRun]) -> Entry:
        entry = Entry(system=seeds[0].run.label, runs=tuple(result.run for result in seeds))
        if error := next((result.error for result in seeds if result.error), ""):
            return replace(entry, error=error)
        settings = default_settings(self._scores.side, seeds[0].splits)
        return self._add_scores(
            entry, [result.source for result in seeds if result.source], settings
        )

    def _add_scores(
        self, entry: Entry, sources: Sequence[ScoreSource], settings: ScoreSettings
    ) -> Entry:
        runs, scores = entry.runs, self._scores
        thresholds = {run.threshold for run in runs}
        if settings.threshold is None and len(thresholds) == 1:
            settings = replace(settings, threshold=thresholds.pop())
        settings = replace(settings, by=tuple(dict.fromkeys((*settings.by, *self._by))))
        if obstacles := [text for a, b in combinations(runs, 2) for text in seed_obstacles(a, b)]:
            return replace(entry, error=f"its runs differ in more than the seed ({obstacles[0]})")
        try:
            for source in sources:
                scores.require_unedited(source)
            entry = replace(entry, score=scores.score(sources, self._pin, settings))
        except (InputError, UsageError) as error:
            return replace(entry, error=scores.describe_error(error))
        doubts = {
            run.id: doubt
            for run in runs
            for source in sources
            if run.wrote(source.file.sha256) and (doubt := scores.find_doubt(run, source))
        }
        version_read = self._version_read(entry)
        if doubts or not version_read or not all(run.verified for run in runs):
            return replace(entry, doubts=doubts)
        is_current = version_read.digest == self._pin.digest
        try:
            score = entry.score if is_current else scores.score(sources, version_read, settings)
        except (InputError, UsageError):
            return entry
        return replace(
            entry,
            table_score=score,
            scores=scores.by_class(sources, version_read, settings),
            is_reproduced=len(runs) == len(sources)
            and not any(
                find_doubt(scores.project, run, self._name, source.file.sha256)
                for run, source in zip(runs, sources, strict=True)
            ),
        )

    def _version_read(self, entry: Entry) -> PinVersion | None:
        """Return the version of the pin that an entry's runs read, or that its claim names."""
        if entry.runs:
            return entry.runs[0].pins[self._name].pin_version
        version = entry.claim.version if entry.claim else None
        return next(
            (candidate for candidate in self._pin.versions if candidate.version == version), None
        )


def _add_variants(entries: Sequence[Entry]) -> list[Entry]:
    """Give a `variant` to the entries that have the same system name and the same clips."""
    same_name: dict[tuple[object, ...], list[int]] = {}
    for index, entry in enumerate(entries):
        settings = entry.score.settings if entry.score else ScoreSettings()
        if entry.runs:
            same_name.setdefault((entry.system, settings.split, settings.where), []).append(index)
    variants: dict[int, str] = {}
    for indices in same_name.values():
        # Two claims on one system compete, whatever their seeds.
        claims = all(entries[index].claim for index in indices)
        runs = [entries[index].runs[0] for index in indices]
        variants |= zip(indices, distinguish(runs, stated_only=claims), strict=True)
    return [replace(entry, variant=variants.get(index, "")) for index, entry in enumerate(entries)]


def _subgroup_fields(manifest: Manifest, policy: Policy) -> list[str]:
    fields = [Condition.parse(f"{text}=").field for text in policy.subgroups]
    if len(value_counts(manifest.clips["media"])) > 1:
        fields.append("media")
    return [field for field in fields if field in manifest.stated_fields]
