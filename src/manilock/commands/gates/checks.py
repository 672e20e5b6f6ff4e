"""The checks of five gates. The sixth, on leaks, is in `leaks.py`.

Each check yields a `GateFailure` for what is wrong, and a sentence for what is in order.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from manilock.commands.gates import remedies
from manilock.commands.gates.evaluation import (
    Entry,
    Evaluation,
    covered_splits,
    describe_coverage,
    filter_splits,
)
from manilock.commands.score.trials import CLASSES
from manilock.model.labels import BONAFIDE, SPOOF
from manilock.model.lock import PinVersion, short_hash
from manilock.model.manifest import value_counts
from manilock.model.metrics import METRICS, MetricName
from manilock.model.policy import Policy
from manilock.model.records import UsedPin
from manilock.model.scores import Interval, ScoreFile, ScoreResult
from manilock.model.selection import Condition
from manilock.reports.claim_lines import metric_name
from manilock.results.gates import Gate, GateFailure, GateName, Unchecked
from manilock.results.pins import PinCheck
from manilock.text import manilock_command, pluralize, truncated_list

GateChecks = Iterator[GateFailure | Unchecked | str]


#: Claims store six decimals.
_TOLERANCE = 1e-6
_MAX_LISTED_GROUPS = 12


def build_gate(
    name: GateName, policy: Policy, findings: Iterable[GateFailure | Unchecked | str]
) -> Gate:
    """Sum up what a check yielded. A gate whose check yielded nothing fails."""
    titles = {
        "pinned": "The data was pinned before the runs, and no clip was swapped after",
        "rights": "Rights are recorded for every clip",
        "leaks": "The audit finds no leak",
        "size": "Each class, medium and subgroup has at least "
        f"{pluralize(policy.min_clips, 'clip')}",
        "totals": "Failed and unscored clips are still in the totals",
        "recomputed": "Tables and intervals recompute from the recorded runs",
    }
    unique = list(dict.fromkeys(findings))
    missing = tuple(finding for finding in unique if isinstance(finding, GateFailure))
    evidence = tuple(finding for finding in unique if isinstance(finding, str))
    unchecked = tuple(finding.what for finding in unique if isinstance(finding, Unchecked))
    failed = bool(missing) or not unique
    return Gate(
        name=name,
        title=titles[name],
        ok=not failed and not unchecked,
        status="fail" if failed else "not checked" if unchecked else "pass",
        missing=missing,
        unchecked=unchecked,
        evidence=evidence,
    )


def check_pinned(evaluation: Evaluation, check: PinCheck | GateFailure | None) -> GateChecks:
    """Check that each result comes from a verified run on the data as it is pinned now.

    `check` is the verification of the data, or the failure that prevented it, or None if the data
    is not on this machine.
    """
    name, pin = evaluation.name, evaluation.pin
    yield from _check_has_result(evaluation)
    valid_runs = 0
    for entry in evaluation.entries:
        if not entry.runs:
            yield GateFailure(
                f"No verified run on pin '{name}' supports the result of {entry.name}.",
                remedies.rerun_command(evaluation, entry),
            )
        for run in (run for run in entry.runs if not run.blocked):
            used, subject = run.pins[name], f"The run of {entry.name}"
            if not run.verified:
                message = f"{subject} is not verified. {' '.join(run.failures)}"
                yield GateFailure(message, remedies.rerun_command(evaluation, entry))
            elif (used.digest, _steps(used)) != (pin.digest, _steps(pin)):
                changed = "transform" if used.digest == pin.digest else "clips or labels"
                message = f"The {changed} of pin '{name}' changed after the run of {entry.name}."
                yield GateFailure(message, remedies.rerun_command(evaluation, entry))
            elif doubt := entry.doubts.get(run.id, "") or _unread_doubt(name, used):
                message = f"{subject} does not count as a result on pin '{name}', since {doubt}."
                yield GateFailure(message, remedies.rerun_command(evaluation, entry))
            elif used.transform and used.transform_use == "not applied":
                yield GateFailure(
                    f"The transform of pin '{name}' was not applied in the run of {entry.name}. "
                    f"Read the clips from {{audio:{name}}} or with manilock.load, or add "
                    "--own-transform if your own loader applies it.",
                    remedies.rerun_command(evaluation, entry),
                )
            else:
                valid_runs += 1
                if used.transform and used.transform_use == "stated":
                    yield f"{subject} used its own loader, which is stated to apply the transform."
    if valid_runs:
        runs = pluralize(valid_runs, "verified run")
        yield f"{name}: {runs} on the digest {short_hash(pin.digest)}."
        if any(run.pins[name].digest != pin.digest for run in evaluation.runs):
            yield f"Earlier runs read other clips of pin '{name}'; see the report's corrections."
    if check is None:
        yield f"The data of pin '{name}' is not on this machine, so only its records were checked."
    elif isinstance(check, GateFailure):
        yield check
    elif not check.ok:
        paths = truncated_list([problem.path for problem in check.problems])
        yield GateFailure(
            f"The data of pin '{name}' is no longer as pinned: {paths}.",
            manilock_command("diff", name),
        )


def check_rights(evaluation: Evaluation, rights: pa.ChunkedArray) -> GateChecks:
    """Check that every clip has a licence or consent. `rights` has each clip's, or null."""
    without_rights = evaluation.manifest.clips.select(["id", "licence", "consent"]).filter(
        rights.is_null()
    )
    # The --licence option applies only to the clips that state nothing themselves.
    stated = pc.or_(without_rights["licence"].is_valid(), without_rights["consent"].is_valid())
    if ids := without_rights["id"].filter(pc.invert(stated)).to_pylist():
        yield GateFailure(
            f"Pin '{evaluation.name}' has no licence or consent for {pluralize(len(ids), 'clip')}: "
            f"{truncated_list(ids)}.",
            remedies.update_command(evaluation, "Recorded the rights", "--licence", "LICENCE"),
        )
    if ids := without_rights["id"].filter(stated).to_pylist():
        option = (
            ("--licence", "LICENCE")
            if "licence" in evaluation.pin.options.set
            else ("--protocol", "FILE")
        )
        yield GateFailure(
            f"In pin '{evaluation.name}', the rights of {pluralize(len(ids), 'clip')} are unknown, "
            f"in doubt or withheld: {truncated_list(ids)}. Settle them, or leave those clips out.",
            remedies.update_command(evaluation, "Settled the rights", *option),
        )
    counts = [f"{text} ({n:,})" for text, n in value_counts(rights).items()]
    yield f"{evaluation.name}: {truncated_list(counts)}."


def check_size(evaluation: Evaluation, policy: Policy) -> GateChecks:
    """Check that each group has enough clips. Files with the same bytes count once."""
    for part, clips in evaluation.scopes().items():
        suffix = f" ({part})" if part else ""
        sizes = _class_sizes(clips, policy) | _subgroup_sizes(clips, policy)
        if too_small := [f"{cell} {n:,}" for cell, n in sizes.items() if n < policy.min_clips]:
            yield GateFailure(
                f"Pin '{evaluation.name}'{suffix} has too few distinct clips: "
                f"{truncated_list(too_small, _MAX_LISTED_GROUPS)}. Add clips to it.",
                remedies.update_command(evaluation, "Added clips"),
            )
        else:
            smallest = min(sizes, key=sizes.__getitem__)
            size = pluralize(sizes[smallest], "clip")
            yield f"{evaluation.name}{suffix}: the smallest group is {smallest}, with {size}."
    for entry in evaluation.entries:
        result = entry.score
        if (
            result
            and result.settings.where
            and min(result.bonafide, result.spoof) < policy.min_clips
        ):
            yield GateFailure(
                f"The claim for {entry.name} where {', '.join(result.settings.where)} rests on "
                f"{result.bonafide:,} bona fide clips and {pluralize(result.spoof, 'spoof')}.",
                remedies.withdraw_command(entry),
            )


def check_totals(evaluation: Evaluation) -> GateChecks:
    """Check that no clip was left out of the totals of a result."""
    yield from _check_has_result(evaluation)
    if absent := evaluation.pin.counts.absent:
        yield GateFailure(
            f"'{evaluation.name}' was pinned without {pluralize(absent, 'listed clip')}, "
            "which no total counts.",
            remedies.update_command(evaluation, "Added the absent clips"),
        )
    if dropped := evaluation.dropped:
        yield GateFailure(
            f"Pin '{evaluation.name}' has lost {pluralize(len(dropped), 'clip')} that a run "
            f"failed on: {truncated_list(sorted(dropped))}.",
            remedies.update_command(
                evaluation, "Put the failed clips back", *remedies.id_list_options(evaluation)
            ),
        )
    for entry in evaluation.entries:
        if entry.score:
            yield from _check_trial_counts(evaluation, entry, entry.score)
        else:
            yield GateFailure(
                f"{entry.name} has no totals: {entry.error}.",
                remedies.rerun_command(evaluation, entry),
            )


def check_recomputed(evaluation: Evaluation) -> GateChecks:
    """Check that each result recomputes from the scores that a recorded run wrote."""
    yield from _check_has_result(evaluation)
    seen: dict[tuple[str, str], dict[str, set[ScoreFile]]] = {}
    for entry in evaluation.entries:
        system, result = entry.name, entry.score
        if not result:
            yield GateFailure(
                f"{system} cannot be recomputed: {entry.error}.",
                remedies.rerun_command(evaluation, entry),
            )
            continue
        # The same scores may be claimed once in each metric.
        metric, files = entry.claim.metric if entry.claim else "eer", set(result.files)
        rivals = seen.setdefault((system, describe_coverage(evaluation, result)), {})
        if metric in rivals or any(other != files for other in rivals.values()):
            yield GateFailure(
                f"{system} has two claims on the same clips.", remedies.withdraw_command(entry)
            )
        rivals[metric] = files
        if len(entry.runs) != len(result.files) or not all(
            run.wrote(file.sha256) for run, file in zip(entry.runs, result.files, strict=True)
        ):
            yield GateFailure(
                f"No recorded run wrote the scores of {system}.",
                remedies.rerun_command(evaluation, entry),
            )
        elif not all(single.interval for single in result.runs or [result]):
            yield GateFailure(
                f"{system} was claimed with no interval.",
                remedies.reclaim_command(evaluation, entry),
            )
        elif differing := truncated_list(list(_differences_from_claim(entry, result))):
            yield GateFailure(
                f"{system} does not recompute as claimed: {differing}.",
                remedies.reclaim_command(evaluation, entry),
            )
        else:
            names = truncated_list([file.name for file in result.files])
            yield f"{system}: {'as claimed, ' * bool(entry.claim)}from {names} as its run wrote it."


def _steps(pin: PinVersion) -> object:
    return pin.transform.steps if pin.transform else ()


def _unread_doubt(name: str, used: UsedPin) -> str:
    return f"nothing shows that it read pin '{name}'" if used.location == "assumed" else ""


def _check_has_result(evaluation: Evaluation) -> GateChecks:
    if not evaluation.entries:
        line = remedies.run_command(evaluation, None)
        if evaluation.claims:
            line = manilock_command("claim", evaluation.name, "--system", "NAME", "--run", "RUN")
        yield GateFailure(f"No result on pin '{evaluation.name}' is recorded.", line)


def _check_trial_counts(evaluation: Evaluation, entry: Entry, result: ScoreResult) -> GateChecks:
    system, clips = (
        entry.name,
        len(filter_splits(evaluation.manifest.clips, covered_splits(evaluation, result))),
    )
    if result.unlabelled:
        yield GateFailure(
            f"Pin '{evaluation.name}' has {pluralize(result.unlabelled, 'clip')} of no class, "
            "which no total counts.",
            remedies.update_command(evaluation, "Labelled every clip", "--protocol", "FILE"),
        )
    if (left_out := clips - result.trials - result.unlabelled) and not any(
        other.name == system
        and other.score
        and other.score.trials + other.score.unlabelled >= clips
        and set(result.splits) <= set(other.score.splits)
        for other in evaluation.entries
    ):
        message = (
            f"The only claim for {system} leaves out {pluralize(left_out, 'clip')} with --where."
        )
        yield GateFailure(message, remedies.reclaim_command(evaluation, entry, supersede=False))
    reported = [run.failed_clips for run in entry.runs] or [0] * len(result.files)
    for single, failed in zip(result.runs or [result], reported, strict=False):
        if single.unscored > max(single.failed, failed):
            missing = pluralize(single.unscored - single.failed, "clip")
            yield GateFailure(
                f"{single.files[0].name} has no row for {missing}. "
                f"Have {system} write `ID nan` for a clip that it cannot score.",
                remedies.rerun_command(evaluation, entry),
            )
    yield f"{system}: {pluralize(result.trials, 'trial')}, {result.unscored:,} of them unscored."


def _differences_from_claim(entry: Entry, result: ScoreResult) -> Iterator[str]:
    if not (claim := entry.claim):
        return
    metric: MetricName = next((name for name in METRICS if name == claim.metric), "eer")
    value = result.value_of(metric)
    spread = result.seeds if metric == "eer" else result.spreads.get(metric)
    interval = result.interval if metric == "eer" else result.intervals.get(metric)
    pairs = {
        metric_name(claim): (float(claim.value), math.inf if value is None else value),
        "SD": (float(claim.sd or 0), spread.sd if spread else 0),
        "trials": (claim.trials or 0, result.trials),
        "unscored": (claim.unscored or 0, result.unscored),
    }
    ends = zip(_interval_ends(claim.interval), _interval_ends(interval), strict=True)
    pairs |= zip(("the interval's start", "the interval's end"), ends, strict=True)
    for figure, (claimed, computed) in pairs.items():
        if abs(claimed - computed) > _TOLERANCE:
            yield f"{figure} is {computed:g}, not {claimed:g}"


def _interval_ends(interval: Interval | None) -> tuple[float, float]:
    return (interval.low, interval.high) if interval else (0, 0)


def _class_sizes(clips: pa.Table, policy: Policy) -> dict[str, int]:
    counts, sizes = _count_distinct(clips, "media", "label"), dict[str, int]()
    for medium in sorted({*policy.media, *(key[0] for key in counts)}):
        present = {label for label in CLASSES if (medium, label) in counts}
        # An evaluation needs bona fide clips, and spoofs of some kind.
        wanted = {BONAFIDE, *policy.classes, *(present - {BONAFIDE} or [SPOOF])}
        sizes |= {f"{c} {medium}": counts.get((medium, c), 0) for c in CLASSES if c in wanted}
    return sizes


def _subgroup_sizes(clips: pa.Table, policy: Policy) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for text in policy.subgroups:
        field, _, value = Condition.parse(text if "=" in text else f"{text}=")
        counts = _count_distinct(clips, field) if field in clips.column_names else {}
        values = [value] if value else sorted(key[0] for key in counts if key[0])
        sizes |= {f"{field}={v}": counts.get((v,), 0) for v in values} or {f"with any {field}": 0}
    return sizes


def _count_distinct(clips: pa.Table, *fields: str) -> dict[tuple[str, ...], int]:
    """Count the distinct files or segments for each combination of the fields' values."""
    columns = (
        clips[field].cast("string").fill_null("").to_pylist() for field in (*fields, "sha256")
    )
    return Counter(row[:-1] for row in set(zip(*columns, strict=True)))
