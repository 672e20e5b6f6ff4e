"""The six gates. Each yields what is missing as a `Lack`, and what it found in order as text."""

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
from manilock.model.policy import Policy
from manilock.model.records import UsedPin
from manilock.model.scores import Interval, ScoreResult
from manilock.model.selection import Condition
from manilock.results.gates import Gate, GateFailure, GateName, Unchecked
from manilock.results.pins import PinCheck
from manilock.text import manilock_command, pluralize, truncated_list

GateChecks = Iterator[GateFailure | Unchecked | str]


#: Claims keep six decimals.
_SAME = 1e-6
_MAX_CELLS = 12


def build_gate(
    name: GateName, policy: Policy, found: Iterable[GateFailure | Unchecked | str]
) -> Gate:
    titles = {
        "pinned": "The data was pinned before the runs, and no clip was swapped after",
        "rights": "Rights are recorded for every clip",
        "leaks": "The audit finds no leak",
        "size": "Each class, medium and subgroup has at least "
        f"{pluralize(policy.min_clips, 'clip')}",
        "totals": "Failed and unscored clips are still in the totals",
        "recomputed": "Tables and intervals recompute from the recorded runs",
    }
    items = list(dict.fromkeys(found))
    missing = tuple(item for item in items if isinstance(item, GateFailure))
    evidence = tuple(item for item in items if isinstance(item, str))
    unchecked = tuple(item.what for item in items if isinstance(item, Unchecked))
    failed = bool(missing) or not items
    return Gate(
        name=name,
        title=titles[name],
        ok=not failed and not unchecked,
        status="fail" if failed else "not checked" if unchecked else "pass",
        missing=missing,
        unchecked=unchecked,
        evidence=evidence,
    )


def check_pinned(of: Evaluation, check: PinCheck | GateFailure | None) -> GateChecks:
    """`check` is of the data as it lies now, where that is on this machine, or what prevents it."""
    name, pin = of.name, of.pin
    yield from _no_result(of)
    sound = 0
    for entry in of.entries:
        if not entry.runs:
            yield GateFailure(
                f"No verified run on {name} is behind {entry.name}.",
                remedies.rerun_command(of, entry),
            )
        for run in (run for run in entry.runs if not run.blocked):
            used, whose = run.pins[name], f"The run of {entry.name}"
            if not run.verified:
                what = f"{whose} is not verified. {' '.join(run.failures)}"
                yield GateFailure(what, remedies.rerun_command(of, entry))
            elif (used.digest, _steps(used)) != (pin.digest, _steps(pin)):
                changed = "transform" if used.digest == pin.digest else "clips or labels"
                what = f"The {changed} of {name} changed after the run of {entry.name}."
                yield GateFailure(what, remedies.rerun_command(of, entry))
            elif doubt := entry.doubts.get(run.id, "") or _unread(name, used):
                what = f"{whose} is no result on {name}, since {doubt}."
                yield GateFailure(what, remedies.rerun_command(of, entry))
            elif used.transform and used.transform_use == "not applied":
                yield GateFailure(
                    f"The transform of {name} was not applied in the run of {entry.name}. Read the "
                    f"clips from {{audio:{name}}} or with manilock.load, or add --own-transform if "
                    "your own loader applies it.",
                    remedies.rerun_command(of, entry),
                )
            else:
                sound += 1
                if used.transform and used.transform_use == "stated":
                    yield f"{whose} used its own loader, which is stated to apply the transform."
    if sound:
        yield f"{name}: {pluralize(sound, 'verified run')} on the digest {short_hash(pin.digest)}."
        if any(run.pins[name].digest != pin.digest for run in of.runs):
            yield f"Earlier runs read other clips of {name}; the report's corrections list them."
    if check is None:
        yield f"The data of {name} is not on this machine, so only its records were checked."
    elif isinstance(check, GateFailure):
        yield check
    elif not check.ok:
        paths = truncated_list([problem.path for problem in check.problems])
        yield GateFailure(
            f"The data of {name} is no longer as pinned: {paths}.", manilock_command("diff", name)
        )


def check_rights(of: Evaluation, known: pa.ChunkedArray) -> GateChecks:
    """`known` holds each clip's rights, or null."""
    lacking = of.manifest.clips.select(["id", "licence", "consent"]).filter(known.is_null())
    # A flag speaks only for the clips that state nothing themselves.
    stated = pc.or_(lacking["licence"].is_valid(), lacking["consent"].is_valid())
    if ids := lacking["id"].filter(pc.invert(stated)).to_pylist():
        yield GateFailure(
            f"{of.name} has no licence or consent for {pluralize(len(ids), 'clip')}: "
            f"{truncated_list(ids)}.",
            remedies.update_command(of, "Recorded the rights", "--licence", "LICENCE"),
        )
    if ids := lacking["id"].filter(stated).to_pylist():
        option = (
            ("--licence", "LICENCE") if "licence" in of.pin.options.set else ("--protocol", "FILE")
        )
        yield GateFailure(
            f"The rights of {pluralize(len(ids), 'clip')} of {of.name} are unknown, in doubt or "
            f"withheld: {truncated_list(ids)}. Settle them, or leave those clips out.",
            remedies.update_command(of, "Settled the rights", *option),
        )
    yield (
        f"{of.name}: "
        f"{truncated_list([f'{text} ({n:,})' for text, n in value_counts(known).items()])}."
    )


def check_size(of: Evaluation, policy: Policy) -> GateChecks:
    """Files with the same bytes count once."""
    for part, clips in of.scopes().items():
        where = f"{of.name} ({part})" if part else of.name
        cells = _classes(clips, policy) | _subgroups(clips, policy)
        if few := [f"{cell} {n:,}" for cell, n in cells.items() if n < policy.min_clips]:
            yield GateFailure(
                f"{where} has too few distinct clips: {truncated_list(few, _MAX_CELLS)}. Add "
                "clips to it.",
                remedies.update_command(of, "Added clips"),
            )
        else:
            least = min(cells, key=cells.__getitem__)
            yield f"{where}: the smallest group is {least}, with {pluralize(cells[least], 'clip')}."
    for entry in of.entries:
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


def check_totals(of: Evaluation) -> GateChecks:
    yield from _no_result(of)
    if absent := of.pin.counts.absent:
        yield GateFailure(
            f"{of.name} was pinned without {pluralize(absent, 'listed clip')}, which no "
            "total counts.",
            remedies.update_command(of, "Added the absent clips"),
        )
    if dropped := of.dropped:
        yield GateFailure(
            f"{of.name} has lost {pluralize(len(dropped), 'clip')} that a run failed on: "
            f"{truncated_list(sorted(dropped))}.",
            remedies.update_command(of, "Put the failed clips back", *remedies.id_list_options(of)),
        )
    for entry in of.entries:
        if entry.score:
            yield from _counted(of, entry, entry.score)
        else:
            yield GateFailure(
                f"{entry.name} has no totals: {entry.fault}.", remedies.rerun_command(of, entry)
            )


def check_recomputed(of: Evaluation) -> GateChecks:
    yield from _no_result(of)
    seen = set()
    for entry in of.entries:
        system, result = entry.name, entry.score
        if not result:
            yield GateFailure(
                f"{system} cannot be recomputed: {entry.fault}.", remedies.rerun_command(of, entry)
            )
            continue
        if (row := (system, describe_coverage(of, result))) in seen:
            yield GateFailure(
                f"{system} has two claims on the same clips.", remedies.withdraw_command(entry)
            )
        seen.add(row)
        if len(entry.runs) != len(result.files) or not all(
            run.wrote(file.sha256) for run, file in zip(entry.runs, result.files, strict=True)
        ):
            yield GateFailure(
                f"No recorded run wrote the scores of {system}.", remedies.rerun_command(of, entry)
            )
        elif not all(one.interval for one in result.runs or [result]):
            yield GateFailure(
                f"{system} was claimed with no interval.", remedies.reclaim_command(of, entry)
            )
        elif differing := truncated_list(list(_differing(entry, result))):
            yield GateFailure(
                f"{system} does not recompute as claimed: {differing}.",
                remedies.reclaim_command(of, entry),
            )
        else:
            files = truncated_list([file.name for file in result.files])
            yield f"{system}: {'as claimed, ' * bool(entry.claim)}from {files} as its run wrote it."


def _steps(pin: PinVersion) -> object:
    return pin.transform.steps if pin.transform else ()


def _unread(name: str, used: UsedPin) -> str:
    return f"nothing shows that it read {name}" if used.location == "assumed" else ""


def _no_result(of: Evaluation) -> GateChecks:
    if not of.entries:
        line = remedies.run_command(of, None)
        if of.claims:
            line = manilock_command("claim", of.name, "--system", "NAME", "--run", "RUN")
        yield GateFailure(f"No result on {of.name} is recorded.", line)


def _counted(of: Evaluation, entry: Entry, result: ScoreResult) -> GateChecks:
    system, clips = entry.name, len(filter_splits(of.manifest.clips, covered_splits(of, result)))
    if result.unlabelled:
        yield GateFailure(
            f"{of.name} has {pluralize(result.unlabelled, 'clip')} of no class, which no "
            "total counts.",
            remedies.update_command(of, "Labelled every clip", "--protocol", "FILE"),
        )
    if (left := clips - result.trials - result.unlabelled) and not any(
        other.name == system
        and other.score
        and other.score.trials + other.score.unlabelled >= clips
        and set(result.splits) <= set(other.score.splits)
        for other in of.entries
    ):
        what = f"The only claim for {system} leaves out {pluralize(left, 'clip')} with --where."
        yield GateFailure(what, remedies.reclaim_command(of, entry, supersede=False))
    reported = [run.failed_clips for run in entry.runs] or [0] * len(result.files)
    for one, failed in zip(result.runs or [result], reported, strict=False):
        if one.unscored > max(one.failed, failed):
            yield GateFailure(
                f"{one.files[0].name} has no row for "
                f"{pluralize(one.unscored - one.failed, 'clip')}. "
                f"Have {system} write `ID nan` for a clip that it cannot score.",
                remedies.rerun_command(of, entry),
            )
    yield f"{system}: {pluralize(result.trials, 'trial')}, {result.unscored:,} of them unscored."


def _differing(entry: Entry, result: ScoreResult) -> Iterator[str]:
    if not (claim := entry.claim):
        return
    sd = result.seeds.sd if result.seeds else 0
    pairs = {
        "EER": (float(claim.value), result.eer),
        "SD": (float(claim.sd or 0), sd),
        "trials": (claim.trials or 0, result.trials),
        "unscored": (claim.unscored or 0, result.unscored),
    }
    ends = zip(_ends(claim.interval), _ends(result.interval), strict=True)
    pairs |= zip(("the interval's start", "the interval's end"), ends, strict=True)
    for what, (claimed, found) in pairs.items():
        if abs(claimed - found) > _SAME:
            yield f"{what} is {found:g}, not {claimed:g}"


def _ends(interval: Interval | None) -> tuple[float, float]:
    return (interval.low, interval.high) if interval else (0, 0)


def _classes(clips: pa.Table, policy: Policy) -> dict[str, int]:
    found, cells = _distinct(clips, "media", "label"), dict[str, int]()
    for medium in sorted({*policy.media, *(key[0] for key in found)}):
        present = {label for label in CLASSES if (medium, label) in found}
        # An evaluation needs bona fide clips, and spoofs of some kind.
        wanted = {BONAFIDE, *policy.classes, *(present - {BONAFIDE} or [SPOOF])}
        cells |= {f"{c} {medium}": found.get((medium, c), 0) for c in CLASSES if c in wanted}
    return cells


def _subgroups(clips: pa.Table, policy: Policy) -> dict[str, int]:
    cells: dict[str, int] = {}
    for text in policy.subgroups:
        field, _, value = Condition.parse(text if "=" in text else f"{text}=")
        found = _distinct(clips, field) if field in clips.column_names else {}
        values = [value] if value else sorted(key[0] for key in found if key[0])
        cells |= {f"{field}={v}": found.get((v,), 0) for v in values} or {f"with any {field}": 0}
    return cells


def _distinct(clips: pa.Table, *fields: str) -> dict[tuple[str, ...], int]:
    columns = (
        clips[field].cast("string").fill_null("").to_pylist() for field in (*fields, "sha256")
    )
    return Counter(row[:-1] for row in set(zip(*columns, strict=True)))
