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

_MAX_LABEL = 48


def seed_obstacles(a: RunRecord, b: RunRecord) -> list[str]:
    """Return what shows that two runs are not one system with two seeds."""
    if a.id == b.id:
        return []
    differences, doubts = compare_settings(a, b, pin_aliases(a, b), across_seeds=True)
    found = [*differences, *doubts, *code_differences(a, b)]
    if a.system != b.system and a.system and b.system:
        found.append(f"detector: {a.system} -> {b.system}")
    if a.seed is not None and a.seed == b.seed:
        found.append(f"both have the seed {a.seed}")
    pairs, alone = paired_pins(a, b)
    if alone or any((x.digest, x.steps) != (y.digest, y.steps) for (_, x), (_, y) in pairs):
        found.append("they read different data")
    if _configurations(a) != _configurations(b):
        found.append("their configuration files differ")
    ours, theirs = _other_checkpoints(a, b), _other_checkpoints(b, a)
    if len(ours) != len(theirs) or (len(ours) > 1 and not _named_by_seed(a, b)):
        found.append("their inputs differ in more than one checkpoint")
    elif list(map(_words_in, ours)) != list(map(_words_in, theirs)):
        found.append(f"checkpoint: {ours[0].path} -> {theirs[0].path}")
    return found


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
        seeds = [[run.seed for run in partners[one.id]] for one in (a, b)]
        return all(len(set(found)) == len(found) for found in seeds) or _named_by_seed(a, b)

    groups: list[list[RunRecord]] = []
    for run in runs:
        fitting = (group for group in groups if all(are_seeds(run, other) for other in group))
        if group := next(fitting, None):
            group.append(run)
        else:
            groups.append([run])
    return groups


def repeats(earlier: RunRecord, later: RunRecord) -> bool:
    """Tell whether `later` is the same system run again, so that it takes the earlier one's place.

    It writes the same output with the same settings, perhaps with newer code or a newer checkpoint.
    Under another output, what is not recorded may well be what makes it another system.
    """
    if (earlier.system, earlier.seed) != (later.system, later.seed):
        return False
    differences, _ = compare_settings(
        earlier, later, pin_aliases(earlier, later), with_threshold=False
    )
    same = not differences and _configurations(earlier) == _configurations(later)
    return same and share_output(earlier, later)


def is_same_system(a: RunRecord, b: RunRecord) -> bool:
    """Tell whether one run repeats the other, or is another seed of it."""
    seeded = None not in (a.seed, b.seed) and not seed_obstacles(a, b)
    return a.label == b.label and (seeded or repeats(a, b))


def share_output(a: RunRecord, b: RunRecord) -> bool:
    return not {file.path for file in a.outputs}.isdisjoint(file.path for file in b.outputs)


def distinguish(runs: Sequence[RunRecord], stated_only: bool = False) -> list[str]:
    """Return, for each of several runs of one detector, a few words that tell it from the others.

    With `stated_only`, runs that differ only in their seed or code are not told apart.
    """
    facets = [_facets(run, runs, stated_only) for run in runs]
    labels: list[tuple[str, ...]] = [()] * len(runs)
    for name in dict.fromkeys(name for _, name in sorted({key for one in facets for key in one})):
        values = [next((text for key, text in one.items() if key[1] == name), "") for one in facets]
        longer = [(*label, value) for label, value in zip(labels, values, strict=True)]
        if len(set(longer)) > len(set(labels)):
            labels = longer
    return [", ".join(filter(None, label)) for label in labels]


def _facets(
    run: RunRecord, others: Sequence[RunRecord], stated_only: bool
) -> dict[tuple[int, str], str]:
    """Return what may tell a run apart, by its rank and its name."""
    facets = {(0, f"setting {name}"): f"{name}={value}" for name, value in run.settings.items()}
    commands = [normalized_settings(one).get("command", ()) for one in (run, *others)]
    words = [without_hashes(w) for w in commands[0] if not all(w in other for other in commands)]
    line = quote_command(words)
    facets[1, "command"] = line if len(line) <= _MAX_LABEL else f"{line[:_MAX_LABEL]}..."
    inputs = [f for f in checkpoints(run) if not all(_has(one, f) for one in others)]
    facets[2, "inputs"] = " ".join(file.path for file in inputs)
    facets[3, "input hashes"] = " ".join(short_hash(file.sha256 or "") for file in inputs)
    if not stated_only:
        facets[4, "threshold"] = "" if run.threshold is None else f"threshold {run.threshold:g}"
        facets[5, "seed"] = "" if run.seed is None else f"seed {run.seed}"
        facets[6, "outputs"] = " ".join(file.path for file in run.outputs)
        facets[7, "run"] = f"run {run.id.rpartition('-')[2]}"
    return facets


def _has(run: RunRecord, file: RecordedFile) -> bool:
    return any(other.sha256 == file.sha256 for other in checkpoints(run))


def _configurations(run: RunRecord) -> list[str]:
    return sorted(file.without_seed for file in run.inputs if file.without_seed)


def _other_checkpoints(run: RunRecord, other: RunRecord) -> list[RecordedFile]:
    return [file for file in checkpoints(run) if not file.without_seed and not _has(other, file)]


def _named_by_seed(a: RunRecord, b: RunRecord) -> bool:
    pairs = zip(_other_checkpoints(a, b), _other_checkpoints(b, a), strict=False)
    return all(differ_in_seeds(x.path, y.path, a.seed, b.seed) for x, y in pairs)


def _words_in(checkpoint: RecordedFile) -> list[str]:
    """Return the words of a path. Seeds differ in numbers and random ids, and systems in words."""
    parts = (
        re.fullmatch(r"([a-z]{3,})\d*", part)
        for part in re.split(r"[\W_]+", checkpoint.path.lower())
    )
    return [word[1] for word in parts if word and not re.fullmatch("[a-f]+", word[1])]
