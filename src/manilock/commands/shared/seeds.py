"""Which runs are seeds of one system, which repeat an earlier run, and what tells them apart."""

import re
from collections.abc import Sequence

from manilock.commands.shared.run_comparison import (
    checkpoints,
    code_differences,
    paired_pins,
    pin_aliases,
)
from manilock.commands.shared.run_settings import (
    compare_settings,
    differ_in_seeds,
    normalized_settings,
    without_hashes,
)
from manilock.model.lock import short_hash
from manilock.model.records import RecordedFile, RunRecord
from manilock.text import quote_command

_MAX_LABEL_LENGTH = 48


def seed_obstacles(a: RunRecord, b: RunRecord) -> list[str]:
    """Return the reasons why two runs are not one system with two seeds. There may be none."""
    if a.id == b.id:
        return []
    differences, unknowns = compare_settings(a, b, pin_aliases(a, b), across_seeds=True)
    reasons = [*differences, *unknowns, *code_differences(a, b)]
    if a.system != b.system and a.system and b.system:
        reasons.append(f"detector: {a.system} -> {b.system}")
    if a.seed is not None and a.seed == b.seed:
        reasons.append(f"both have the seed {a.seed}")
    pairs, unpaired = paired_pins(a, b)
    if unpaired or any((x.digest, x.steps) != (y.digest, y.steps) for (_, x), (_, y) in pairs):
        reasons.append("they read different data")
    elif any(x.other_transforms != y.other_transforms for (_, x), (_, y) in pairs):
        reasons.append("they loaded the clips through different transforms")
    if _configuration_hashes(a) != _configuration_hashes(b):
        reasons.append("their configuration files differ")
    ours, theirs = _other_checkpoints(a, b), _other_checkpoints(b, a)
    if len(ours) != len(theirs) or (len(ours) > 1 and not _named_by_seed(a, b)):
        reasons.append("their inputs differ in more than one checkpoint")
    elif list(map(_path_words, ours)) != list(map(_path_words, theirs)):
        reasons.append(f"checkpoint: {ours[0].path} -> {theirs[0].path}")
    return reasons


def group_seeds(runs: Sequence[RunRecord]) -> list[list[RunRecord]]:
    """Divide one detector's runs into systems, each with a run for each of its seeds."""
    partners = {
        a.id: [
            b
            for b in runs
            if a is not b and None not in (a.seed, b.seed) and not seed_obstacles(a, b)
        ]
        for a in runs
    }

    def are_seeds(a: RunRecord, b: RunRecord) -> bool:
        if b not in partners[a.id]:
            return False
        # With two checkpoints for one seed, only their names tell which go together.
        seed_lists = [[partner.seed for partner in partners[run.id]] for run in (a, b)]
        return all(len(set(seeds)) == len(seeds) for seeds in seed_lists) or _named_by_seed(a, b)

    groups: list[list[RunRecord]] = []
    for run in runs:
        candidates = (group for group in groups if all(are_seeds(run, other) for other in group))
        if group := next(candidates, None):
            group.append(run)
        else:
            groups.append([run])
    return groups


def repeats(earlier: RunRecord, later: RunRecord) -> bool:
    """Tell whether `later` is the same system run again, so that it replaces `earlier`.

    It must write the same output with the same settings, perhaps with newer code or a newer
    checkpoint. A run with another output may be another system in some way that is not recorded.
    """
    if (earlier.system, earlier.seed) != (later.system, later.seed):
        return False
    differences, _ = compare_settings(
        earlier, later, pin_aliases(earlier, later), with_threshold=False
    )
    same = not differences and _configuration_hashes(earlier) == _configuration_hashes(later)
    return same and share_output(earlier, later)


def is_same_system(a: RunRecord, b: RunRecord) -> bool:
    """Tell whether one run repeats the other, or is another seed of it."""
    seeded = None not in (a.seed, b.seed) and not seed_obstacles(a, b)
    return a.label == b.label and (seeded or repeats(a, b))


def share_output(a: RunRecord, b: RunRecord) -> bool:
    """Tell whether two runs have an output with the same path."""
    return not {file.path for file in a.outputs}.isdisjoint(file.path for file in b.outputs)


def distinguish(runs: Sequence[RunRecord], stated_only: bool = False) -> list[str]:
    """Return, for each of several runs of one detector, a few words that tell it from the others.

    With `stated_only`, runs that differ only in their seed or code are not told apart.
    """
    features = [_distinguishing_features(run, runs, stated_only) for run in runs]
    labels: list[tuple[str, ...]] = [()] * len(runs)
    for name in dict.fromkeys(name for _, name in sorted({key for row in features for key in row})):
        values = [
            next((text for key, text in row.items() if key[1] == name), "") for row in features
        ]
        longer = [(*label, value) for label, value in zip(labels, values, strict=True)]
        if len(set(longer)) > len(set(labels)):
            labels = longer
    return [", ".join(filter(None, label)) for label in labels]


def _distinguishing_features(
    run: RunRecord, others: Sequence[RunRecord], stated_only: bool
) -> dict[tuple[int, str], str]:
    """Return what may tell a run from the others, keyed by priority and name."""
    features = {(0, f"setting {name}"): f"{name}={value}" for name, value in run.settings.items()}
    commands = [normalized_settings(other).get("command", ()) for other in (run, *others)]
    words = [without_hashes(w) for w in commands[0] if not all(w in other for other in commands)]
    line = quote_command(words)
    features[1, "command"] = (
        line if len(line) <= _MAX_LABEL_LENGTH else f"{line[:_MAX_LABEL_LENGTH]}..."
    )
    inputs = [f for f in checkpoints(run) if not all(_has_checkpoint(other, f) for other in others)]
    features[2, "inputs"] = " ".join(file.path for file in inputs)
    features[3, "input hashes"] = " ".join(short_hash(file.sha256 or "") for file in inputs)
    if not stated_only:
        features[4, "threshold"] = "" if run.threshold is None else f"threshold {run.threshold:g}"
        features[5, "seed"] = "" if run.seed is None else f"seed {run.seed}"
        features[6, "outputs"] = " ".join(file.path for file in run.outputs)
        features[7, "run"] = f"run {run.id.rpartition('-')[2]}"
    return features


def _has_checkpoint(run: RunRecord, file: RecordedFile) -> bool:
    return any(other.sha256 == file.sha256 for other in checkpoints(run))


def _configuration_hashes(run: RunRecord) -> list[str]:
    """Return the hashes of a run's configuration inputs, with the seed left out."""
    return sorted(file.without_seed for file in run.inputs if file.without_seed)


def _other_checkpoints(run: RunRecord, other: RunRecord) -> list[RecordedFile]:
    """Return the checkpoints of `run` that `other` does not have."""
    return [
        file
        for file in checkpoints(run)
        if not file.without_seed and not _has_checkpoint(other, file)
    ]


def _named_by_seed(a: RunRecord, b: RunRecord) -> bool:
    """Tell whether the paths of the runs' checkpoints differ only in their seeds."""
    pairs = zip(_other_checkpoints(a, b), _other_checkpoints(b, a), strict=False)
    return all(differ_in_seeds(x.path, y.path, a.seed, b.seed) for x, y in pairs)


def _path_words(checkpoint: RecordedFile) -> list[str]:
    """Return the words of a path. Seeds differ in numbers and random ids, and systems in words."""
    parts = (
        re.fullmatch(r"([a-z]{3,})\d*", part)
        for part in re.split(r"[\W_]+", checkpoint.path.lower())
    )
    return [word[1] for word in parts if word and not re.fullmatch("[a-f]+", word[1])]
