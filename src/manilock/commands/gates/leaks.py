"""The gate that checks that no test clip is in the training data.

It passes only if the clips that have results were compared with a split that is known to be
training data, and nothing on either side could have hidden a copy.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from manilock.commands.gates.checks import GateChecks
from manilock.commands.gates.evaluation import Evaluation
from manilock.commands.shared.split_detection import detect_pin_splits
from manilock.model.lock import NAME_PATTERN
from manilock.model.splits import split_use
from manilock.results.audit import Audit, AuditedPart, AuditedPin, AuditFinding
from manilock.results.gates import GateFailure, Unchecked
from manilock.text import manilock_command, pluralize, truncated_list


def check_leaks(evaluation: Evaluation, audit: Audit | None, tested: Sequence[str]) -> GateChecks:
    """Check a pin for leaks. `tested` names every pin that has results."""
    test_pin = None if audit is None else {pin.name: pin for pin in audit.pins}.get(evaluation.name)
    if audit is None or test_pin is None:
        yield GateFailure("No audit has looked for leaks.", manilock_command("audit", *tested))
        return
    scored = _scored_clips(evaluation)
    splits = set(scored["split"].unique().to_pylist())
    parts = [part for part in test_pin.parts if part.split in splits]
    if not evaluation.entries:
        # Until it has results, a whole corpus is not taken for a test set.
        parts = [part for part in parts if not part.includes]
    training = [
        part
        for pin in audit.pins
        for part in pin.parts
        if part.use == "train" and not (pin is test_pin and part in parts)
    ]
    seen = {pin.name: _seen_in_training(pin, test_pin, tested) for pin in audit.pins}
    problems: list[GateFailure | Unchecked] = [
        *_check_findings(test_pin, audit, set(scored["id"].to_pylist()), seen),
        *_check_test_audio(test_pin, parts, training),
        *(failure for pin in audit.pins for failure in _check_training_audio(pin, seen[pin.name])),
        *_check_scored_splits(test_pin, parts),
    ]
    if audit.omitted:
        problems.append(
            Unchecked(
                f"Overlap with the training data in {truncated_list(audit.omitted)} was not "
                "looked for. Name it too, or name no pin."
            )
        )
    elif not training and all(part.use != "train" for part in parts):
        problems.append(_no_training_data(seen))
    yield from problems
    if parts and not problems:
        yield (
            f"The audit found no leak between {truncated_list([part.name for part in parts], 8)} "
            f"and the training data, {truncated_list([part.name for part in training], 8)}."
        )
    elif not problems and all(part.use == "train" for pin in audit.pins for part in pin.parts):
        yield Unchecked("Only training data was audited. Pin the test set too.")


def _scored_clips(evaluation: Evaluation) -> pa.Table:
    """Return the id and audited split of each clip that has a result, or is to have one."""
    splits = detect_pin_splits(evaluation.name, evaluation.pin, evaluation.manifest)
    clips = pa.table({"id": evaluation.manifest.clips["id"], "split": splits})
    if not any(entry.score for entry in evaluation.entries):
        others = [split for split in splits.unique().to_pylist() if split_use(split) != "train"]
        return clips.filter(pc.is_in(splits, pa.array(others, pa.string())))
    ids = pa.concat_tables([scope.select(["id"]) for scope in evaluation.scopes().values()])["id"]
    return clips.filter(pc.is_in(clips["id"], ids))


def _seen_in_training(
    pin: AuditedPin, test_pin: AuditedPin, tested: Sequence[str]
) -> list[AuditedPart]:
    """Return the parts that a detector may have been trained or tuned on."""
    if pin.name in tested:
        return [part for part in pin.parts if part.use == "train"]
    # Clips of the same corpus that have no split are another rendition of the test set.
    return [
        part
        for part in pin.parts
        if part.use != "test" and (part.split or pin.corpus != test_pin.corpus or not pin.version)
    ]


def _check_findings(
    test_pin: AuditedPin, audit: Audit, scored: Collection[str], seen: dict[str, list[AuditedPart]]
) -> Iterator[GateFailure | Unchecked]:
    """Yield the audit's findings that fail the gate or leave it unchecked."""
    trained = {(name, part.split) for name, parts in seen.items() for part in parts}
    is_training_pin = split_use(test_pin.name) == "train"

    def links_to_training(finding: AuditFinding) -> bool:
        """Tell whether it links a clip that has a result to one that was seen in training."""
        tests = [c for c in finding.clips if c.pin == test_pin.name and c.id in scored]
        trains = [c for c in finding.clips if (c.pin, c.split) in trained]
        return bool(tests) and any(
            (c.pin, c.split) != (test_pin.name, tests[0].split) for c in trains
        )

    findings = [finding for finding in audit.findings if test_pin.name in finding.pins]
    # Two training sets may overlap, but not if one of them is scored as a test set.
    failed = [
        finding
        for finding in findings
        if finding.severity == "invalid"
        or (finding.kind == "leak" and not is_training_pin and links_to_training(finding))
    ]
    audit_command = manilock_command("audit", *(pin.name for pin in audit.pins), "--json")
    for kind, number in Counter(finding.kind for finding in failed).items():
        first = next(finding for finding in failed if finding.kind == kind)
        yield GateFailure(
            f"Pin '{test_pin.name}' has {pluralize(number, kind.replace('-', ' '))}, such as "
            f"{truncated_list(first.ids)}: {first.summary}. "
            f"`{audit_command}` lists the ids to leave out.",
            _update_command(test_pin.name, "REASON", "--also-exclude-ids", "FILE"),
        )
    if possible := [f for f in findings if is_possible_leak(f) and links_to_training(f)]:
        yield Unchecked(
            f"{pluralize(len(possible), 'pair')} of clips in pin '{test_pin.name}' and the "
            f"training data may be one recording, such as {truncated_list(possible[0].ids)}. "
            f"`{audit_command}` lists them as related."
        )


def _check_test_audio(
    test_pin: AuditedPin, scored: Sequence[AuditedPart], training: Sequence[AuditedPart]
) -> Iterator[GateFailure | Unchecked]:
    """Yield what could hide a leak among the clips that have results."""
    if any(part.undecoded for part in scored):
        yield _not_decoded_failure(test_pin)
    # These may not be left out: the totals count them.
    if undecodable := sum(part.undecodable for part in scored if part.use != "train"):
        yield Unchecked(
            f"Pin '{test_pin.name}' has {pluralize(undecodable, 'clip')} that cannot be decoded, "
            "so a re-encoded copy would not be seen. Repair or convert them."
        )
    if any(p.visual for p in scored) and (not training or any(p.visual for p in training)):
        yield Unchecked(
            f"The images and videos of pin '{test_pin.name}' were compared by their bytes alone, "
            "so a re-encoded copy would not be seen."
        )


def _check_training_audio(pin: AuditedPin, parts: Sequence[AuditedPart]) -> Iterator[GateFailure]:
    """Yield what could hide a leak in the training data."""
    if any(part.undecoded for part in parts):
        yield _not_decoded_failure(pin)
    if undecodable := sum(part.undecodable for part in parts):
        yield GateFailure(
            f"'{pin.name}' has {pluralize(undecodable, 'clip')} that cannot be decoded, and could "
            f"hide a leak. `{manilock_command('audit', pin.name, '--json')}` lists them; repair "
            "or convert them.",
            _update_command(pin.name, "Repaired the undecodable clips"),
        )
    if parts and pin.absent:
        yield GateFailure(
            f"'{pin.name}' was pinned without {pluralize(pin.absent, 'listed clip')}, which "
            "could hide a leak. Put them in place.",
            _update_command(pin.name, "Added the absent clips"),
        )


def _not_decoded_failure(pin: AuditedPin) -> GateFailure:
    if not pin.version:
        return GateFailure(
            f"{pin.name} comes with no decoded audio, so a copy of one of its clips would not be "
            "seen. Pin the audio, and name that pin in its place.",
            manilock_command("pin", "CORPUS@train", "SOURCE", "--protocol", "FILE"),
        )
    return GateFailure(
        f"'{pin.name}' was pinned by bytes alone, so a re-encoded copy would not be seen.",
        _update_command(pin.name, "Decoded the audio", "--decode"),
    )


def _check_scored_splits(
    test_pin: AuditedPin, scored: Sequence[AuditedPart]
) -> Iterator[GateFailure | Unchecked]:
    for part in scored:
        if part.includes and any(other.use != "train" for other in test_pin.parts):
            yield GateFailure(
                f"The results on pin '{test_pin.name}' count the clips of "
                f"{truncated_list(part.includes)}, which is training data. "
                "Pin the test clips by themselves, and evaluate on that pin.",
                manilock_command("pin", "CORPUS@test", "SOURCE", "--ids", "FILE"),
            )
        elif part.use == "train":
            yield Unchecked(
                f"The results on pin '{test_pin.name}' count its split '{part.split}', which a "
                "detector may have been trained on. Evaluate on a pin of the test clips, named "
                "NAME@test."
            )


def _no_training_data(seen: dict[str, list[AuditedPart]]) -> Unchecked:
    unknown = [name for name, parts in seen.items() if any(p.use == "unknown" for p in parts)]
    note = f"The split of {truncated_list(unknown)} is not known. " if unknown else ""
    return Unchecked(
        "No training data was audited, so overlap with it was not looked for. "
        f"{note}Pin the training data as NAME@train, or with a split called train."
    )


def _update_command(name: str, reason: str, *options: str) -> str:
    """Return the command that updates a pin. With no source it keeps the pin's other options."""
    if not re.fullmatch(NAME_PATTERN, name):
        # An earlier version cannot be changed, so the pin as it is now has to be audited.
        return manilock_command("audit", "--publish")
    return manilock_command("pin", name, *options, "--update", "--reason", reason)


def is_possible_leak(finding: AuditFinding) -> bool:
    """Tell whether two related clips may be one recording on both sides of a split.

    If their labels differ, a difference between their waveforms may be just what a detector is
    meant to find.
    """
    labels = {clip.label for clip in finding.clips} - {None}
    return finding.kind == "related" and (len(labels) < 2 or finding.by == "sketch")
