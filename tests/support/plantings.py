"""Known changes to a set of scores, for `explain` to recognise."""

import numpy as np
import pyarrow as pa

from manilock.commands.explain.pattern import find_pattern
from manilock.model.manifest import SCHEMA

VERDICTS = ("same", "coverage", "rescaled", "misaligned", "subset", "everywhere")
NOISES = (0, 1e-6, 1e-4, 1e-3, 0.003, 0.01)
RESCALINGS = (
    np.negative,
    lambda x: 1 / (1 + np.exp(-x)),
    lambda x: 2.5 * x + 1,
    lambda x: x + 0.3,
    lambda x: np.tanh(x / 2),
    lambda x: x**3 + x,
)


def clip_table(fields):
    size = len(next(iter(fields.values())))
    fields = {"id": [f"c{n}" for n in range(size)]} | fields
    fields["path"] = fields["id"]
    return pa.table(
        {
            f.name: pa.array(fields[f.name], f.type) if f.name in fields else pa.nulls(size, f.type)
            for f in SCHEMA
        }
    )


def add_noise(scores, rng):
    size, count = rng.choice(NOISES), len(scores)
    noises = (
        rng.normal(0, size, count),
        rng.uniform(-size, size, count),
        rng.laplace(0, size / 2**0.5, count),
        scores * rng.normal(0, size / 10, count),
        np.round(scores, rng.integers(2, 5)) - scores,
    )
    return scores + noises[rng.choice(5, p=[0.4, 0.15, 0.15, 0.15, 0.15])]


def choose_group(fields, rng):
    """Return some clips, and whether they have a simple description."""
    kind = rng.choice([*fields, "frames", "both", "random"])
    if kind == "random":
        return rng.random(len(fields["label"])) < rng.choice([0.03, 0.3]), False
    if kind == "frames":
        frames = fields["frames"]
        return frames < 64_600 if rng.random() < 0.5 else frames > 50_000, True
    if kind == "both":
        return (fields["label"] == "spoof") & (fields["frames"] < 64_600), True
    values = sorted(set(fields[kind]) - {None})
    chosen = rng.choice(values, rng.integers(1, 4) if len(values) > 4 else 1, replace=False)
    return np.array([value in chosen for value in fields[kind]]), True


def plant(seed, scores, fields):
    """Change a sample of the scores. Return whether the verdict and any group were found."""
    rng = np.random.default_rng(seed)
    size = min(rng.choice([600, 3755, 20_000, len(scores)]), len(scores))
    rows = np.sort(rng.choice(len(scores), size, replace=False))
    a, fields = scores[rows], {name: np.asarray(values)[rows] for name, values in fields.items()}
    fields["frames"] = np.exp(rng.normal(10.9, 0.45, size)).astype(int)
    fields["rate"] = rng.choice([16_000, 24_000, 22_050], size, p=[0.7, 0.2, 0.1])
    verdict, b, group = VERDICTS[seed % len(VERDICTS)], a.copy(), None
    if verdict == "coverage":
        b[rng.random(size) < rng.choice([0.02, 0.3, 0.7])] = np.nan
    elif verdict == "rescaled":
        b = RESCALINGS[rng.integers(len(RESCALINGS))](a)
    elif verdict == "misaligned":
        within_batches = np.argsort(np.arange(size) // 32 + rng.random(size))
        changes = np.roll(a, 1), np.append(a[1:], np.nan), rng.permutation(a), a[within_batches]
        b = changes[rng.integers(len(changes))]
    elif verdict == "subset":
        group, is_simple = choose_group(fields, rng)
        step, count = rng.choice([0.15, 0.5, 1.5]), group.sum()
        b[group] += rng.normal(0, 2 * step, count) if rng.random() < 0.5 else step
    elif verdict == "everywhere":
        b = a + rng.normal(rng.choice([0, 1]), rng.choice([0.1, 0.3, 1]), size)
    found = find_pattern(a, add_noise(b, rng), clip_table(fields), [np.arange(size)] * 2)
    is_right_group = None
    if group is not None:
        is_same_group = (found.members != group).sum() <= group.sum() / 100
        is_right_group = is_same_group if is_simple else not found.pattern.where
    return verdict, found.pattern.verdict, is_right_group


def accuracy(outcomes):
    """Return the shares of right verdicts and of right groups, and check that noise is no group."""
    assert not [row for row in outcomes if row[0] in ("same", "coverage") and row[1] == "subset"]
    groups = [row[2] for row in outcomes if row[2] is not None]
    return np.mean([row[0] == row[1] for row in outcomes]), np.mean(groups)
