"""Comparing the commands and settings of two runs, exactly or apart from their seeds."""

import re
from collections.abc import Mapping

from manilock.model.records import LOCAL_PREFIX, RunRecord
from manilock.model.secrets import REDACTED
from manilock.text import quote_command

OUTPUT = "{output}"
#: Ends a word that holds a hidden path: its hash, and its hash without the seed.
_PATH_HASHES = re.compile(r"\{hash:(\w+):(\w+)\}$")
_PIN = re.compile(r"\{(?:data|audio):([^{}]+)\}")
_INPUT = re.compile(r"\{input:(\d+)\}")
_SEED_OPTION = re.compile(r"(?i)seed|random.?state|\brng\b")
_SEED_SETTING = re.compile(r"(?i)((?:seed|random.?state)\W{1,3})\d+")
_NAMED_NUMBER = re.compile(r"(?:[\w.-]+=)?[-+]?[\d.,]*\d(?:e-?\d+)?")


def without_seed(text: str, seed: int | None) -> str:
    """Replace each number that equals the seed."""
    return text if seed is None else re.sub(rf"(?<!\d)0*{seed}(?!\d)", "{seed}", text)


def without_named_seed(text: str, seed: int | None) -> str:
    """Replace the seed only where it is named as one, as in `seed: 1`, `run1` or `exp/1`."""
    before = r"""(?i)((?:seed|random.?state)\W{0,4}|(?:seed|run|exp|trial|\bs)[-_/]?)"""
    return text if seed is None else re.sub(rf"{before}0*{seed}(?![\d.]\d|\d)", r"\1{seed}", text)


def without_hashes(word: str) -> str:
    """Remove the hashes that follow a hidden path."""
    return _PATH_HASHES.sub("", word)


def compare_settings(
    a: RunRecord,
    b: RunRecord,
    aliases: Mapping[str, str],
    across_seeds: bool = False,
    with_threshold: bool = True,
) -> tuple[list[str], list[str]]:
    """Return the differences, and what cannot be compared. `aliases` renames the pins of `b`."""
    shared = {file.sha256 for file in a.inputs} & {file.sha256 for file in b.inputs}
    ours, theirs = _comparable_settings(a, {}, shared), _comparable_settings(b, aliases, shared)
    seeds = (a.seed, b.seed) if across_seeds else None
    differences, unknowns = [], []
    for name in ours | theirs:
        old, new = ours.get(name, ()), theirs.get(name, ())
        # A setting's name plays the part of the option before a value.
        before = [f"--{name}" if name != "command" else "", *old]
        verdicts = {_compare_words(*words, seeds) for words in zip(before, old, new, strict=False)}
        if len(old) != len(new) or "different" in verdicts:
            was, now = (quote_command(map(without_hashes, w)) or "none" for w in (old, new))
            change = f"{was} -> {now}" if was != now else "a hidden path differs"
            differences.append(f"{name}: {change}")
        elif "unknown" in verdicts:
            unknowns.append(f"{name}: a secret or a path is hidden, and cannot be compared")
    if a.folder != b.folder and not (seeds and differ_in_seeds(a.folder, b.folder, *seeds)):
        differences.append(f"folder: {a.folder} -> {b.folder}")
    hashes = [
        [file.without_seed if seeds else file.sha256 for file in run.configurations]
        for run in (a, b)
    ]
    if hashes[0] != hashes[1] and all(hashes):
        differences.append(f"the configuration {b.configurations[0].path} differs")
    declared = {
        "threshold": (a.threshold, b.threshold) if with_threshold else (None, None),
        "seed": (None, None) if across_seeds else (a.seed, b.seed),
    }
    differences += [
        f"{name}: " + " -> ".join("none" if value is None else str(value) for value in values)
        for name, values in declared.items()
        if values[0] != values[1]
    ]
    return differences, unknowns


def normalized_settings(run: RunRecord) -> dict[str, tuple[str, ...]]:
    """Return the command and each setting, with the run's own files named by their roles."""
    if run.normalized:
        return run.normalized
    # A record of format 1 has only the command as it was redacted.
    roles = {file.path: f"{{input:{index}}}" for index, file in enumerate(run.inputs)}
    roles |= {file.path: OUTPUT for file in run.outputs}
    roles |= {f"{{project}}/{path}": role for path, role in roles.items()}
    words = (word.rpartition("=") for word in run.command)
    command = tuple(x + y + roles.get(value.removeprefix("./"), value) for x, y, value in words)
    return {"command": command} | {f"setting {k}": (str(v),) for k, v in run.settings.items()}


def _comparable_settings(
    run: RunRecord, aliases: Mapping[str, str], shared: set[str | None]
) -> dict[str, tuple[str, ...]]:
    """Return the normalized settings, with the pins and inputs of both runs named alike."""

    def rename_input(match: re.Match[str]) -> str:
        files = run.inputs[int(match[1]) :][:1]
        return (
            f"{{input:{files[0].sha256!s:.8}}}"
            if files and files[0].sha256 in shared
            else "{input}"
        )

    def rename(word: str) -> str:
        word = _PIN.sub(lambda match: f"{{data:{aliases.get(match[1], match[1])}}}", word)
        return _INPUT.sub(rename_input, word)

    return {name: tuple(map(rename, words)) for name, words in normalized_settings(run).items()}


def _compare_words(before: str, a: str, b: str, seeds: tuple[int | None, int | None] | None) -> str:
    """Return "same", "different" or "unknown". `before` is the preceding word."""
    hashes = [_PATH_HASHES.search(word) for word in (a, b)]
    if hashes[0] and hashes[1]:
        which = 2 if seeds else 1
        return (
            "same"
            if hashes[0][1] == hashes[1][1] or hashes[0][which] == hashes[1][which]
            else "different"
        )
    a, b = without_hashes(a), without_hashes(b)
    if a != b and not (seeds and _differ_by_seed(before, a, b, *seeds)):
        return "different"
    return "unknown" if REDACTED in a or LOCAL_PREFIX in a else "same"


def _differ_by_seed(before: str, a: str, b: str, seed_a: int | None, seed_b: int | None) -> bool:
    """Tell whether two words of a command differ only in the seed."""
    option = before if before.startswith("-") and "=" not in before + a else ""
    old, new = (_SEED_SETTING.sub(r"\1", f"{option} {word}") for word in (a, b))
    if old == new:
        return True
    # `--layers 1` and `--layers 2` are settings, even where the seeds are 1 and 2.
    if _NAMED_NUMBER.fullmatch(a) and (name := option or a.rpartition("=")[0]):
        return bool(_SEED_OPTION.search(name) or name == "-s") and bool(_NAMED_NUMBER.fullmatch(b))
    if " " in a:  # A line for a shell.
        x, y = a.split(), b.split()
        triples = zip(["", *x], x, y, strict=False)
        return len(x) == len(y) > 1 and all(
            p == q or _differ_by_seed(o, p, q, seed_a, seed_b) for o, p, q in triples
        )
    return differ_in_seeds(a, b, seed_a, seed_b)


def differ_in_seeds(a: str, b: str, seed_a: int | None, seed_b: int | None) -> bool:
    """Tell whether two texts are equal but for numbers that are their runs' seeds."""
    old, new = re.split(r"(\d{1,30})", a), re.split(r"(\d{1,30})", b)
    return len(old) == len(new) and all(
        x == y or (index % 2 and (int(x), int(y)) == (seed_a, seed_b))
        for index, (x, y) in enumerate(zip(old, new, strict=True))
    )
