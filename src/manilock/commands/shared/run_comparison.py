"""Which of data, transform, checkpoint, code and settings differ between two recorded runs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from manilock.commands.shared.run_settings import compare_settings
from manilock.model.base import to_builtins
from manilock.model.lock import short_hash
from manilock.model.records import RecordedFile, RunRecord, UsedPin
from manilock.results.records import Aspect, RunDiff
from manilock.text import pluralize

NamedPin = tuple[str, UsedPin]


def compare_records(a: RunRecord, b: RunRecord) -> RunDiff:
    """Compare two runs in each aspect: as the same, different, or not known."""
    pairs, unpaired = paired_pins(a, b)
    detectors = [f"detector: {a.system} -> {b.system}"] if a.system and b.system else []
    code = [
        *_commit_differences(a, b),
        *code_differences(a, b),
        *detectors * (a.system != b.system),
    ]
    aspects = {
        "data": _compare_data(a, b, pairs, unpaired),
        "transform": _build_aspect(
            _transform_differences(pairs), [] if pairs else ["no pin is on both sides"]
        ),
        "checkpoint": compare_files(checkpoints(a), checkpoints(b), "--input"),
        "code": _build_aspect(dict.fromkeys(code), _code_unknowns(a, b)),
        "settings": _build_aspect(*compare_settings(a, b, pin_aliases(a, b))),
        "outputs": compare_files(a.outputs, b.outputs, "--output"),
    }
    differing = tuple(name for name, aspect in aspects.items() if aspect.verdict == "different")
    same = not differing and aspects["data"].verdict == aspects["settings"].verdict == "same"
    return RunDiff(same=same, a=a.id, b=b.id, differing=differing, explain=None, **aspects)


def setup_differences(a: RunRecord, b: RunRecord) -> list[str]:
    """Return what could move the scores apart from the data, such as "checkpoint (a -> b)"."""
    return [f"{aspect} ({details[0]})" for aspect, details in setup_aspects(a, b).items()]


def setup_aspects(a: RunRecord, b: RunRecord) -> dict[str, tuple[str, ...]]:
    """Return those of checkpoint, code and settings that differ, each with how it does."""
    checkpoint = compare_files(checkpoints(a), checkpoints(b), "--input")
    differences = {
        "checkpoint": checkpoint.details if checkpoint.verdict == "different" else (),
        "code": list(code_differences(a, b)),
        "settings": compare_settings(a, b, pin_aliases(a, b), with_threshold=False)[0],
    }
    return {aspect: tuple(details) for aspect, details in differences.items() if details}


def pins_read(run: RunRecord) -> dict[str, UsedPin]:
    """Return the pins with clips that a run is shown to have read, or else all that it checked."""
    return {n: pin for n, pin in run.corpora.items() if pin.location == "handed"} or run.corpora


def pin_aliases(a: RunRecord, b: RunRecord) -> dict[str, str]:
    """Map the name of each pin of `b` to that of the pin of `a` that it corresponds to."""
    aliases = {theirs: ours for (ours, _), (theirs, _) in paired_pins(a, b)[0]}
    ours, theirs = (
        [n for n in _model_pins(x) if n not in _model_pins(y)] for x, y in ((a, b), (b, a))
    )
    return aliases | dict(zip(theirs, ours, strict=False))


def paired_pins(a: RunRecord, b: RunRecord) -> tuple[list[tuple[NamedPin, NamedPin]], list[str]]:
    """Pair the runs' pins by name, then by digest, then in order. Describe those left over."""
    old, new = (list(pins_read(run).items()) for run in (a, b))
    pairs = []
    for key in (lambda pin: pin[0], lambda pin: pin[1].digest, lambda pin: None):
        for pin in list(old):
            if other := next((other for other in new if key(other) == key(pin)), None):
                pairs.append((pin, other))
                old.remove(pin)
                new.remove(other)
    unpaired = [
        f"only {side} used {name}" for side, rest in (("A", old), ("B", new)) for name, _ in rest
    ]
    return pairs, unpaired


def _build_aspect(differences: Iterable[str], unknowns: Iterable[str] = ()) -> Aspect:
    differences, unknowns = tuple(differences), tuple(unknowns)
    return Aspect(
        verdict="different" if differences else "unknown" if unknowns else "same",
        details=differences + unknowns,
    )


def _compare_data(
    a: RunRecord, b: RunRecord, pairs: list[tuple[NamedPin, NamedPin]], unpaired: list[str]
) -> Aspect:
    differences = [
        f"{_describe_pin(*x)} -> {_describe_pin(*y)}"
        for x, y in pairs
        if x[1].digest != y[1].digest
    ]
    sides = {"A": a, "B": b}
    unknowns = [f"{side} is not verified" for side, run in sides.items() if not run.verified]
    for side, run in sides.items():
        unread = [name for name, pin in pins_read(run).items() if pin.location == "assumed"]
        unknowns += [f"nothing shows that {side} read {name}" for name in unread]
        unknowns += [f"in {side}, {scores.doubt}" for scores in run.scores if scores.contradicted]
    aspect = _build_aspect(differences + unpaired, dict.fromkeys(unknowns))
    notes = [
        f"{name}: the same clips and labels, under another version of the pin"
        for (name, x), (_, y) in pairs
        if x.digest == y.digest and x.version != y.version and x.transform == y.transform
    ]
    return Aspect(verdict=aspect.verdict, details=(*aspect.details, *notes))


def _describe_pin(name: str, pin: UsedPin) -> str:
    return f"{name} ({pluralize(pin.counts.clips, 'clip')}, digest {short_hash(pin.digest)})"


def _numbered_steps(pin: UsedPin) -> dict[str, object]:
    return {
        f"step {number}": _describe_step(**to_builtins(step))
        for number, step in enumerate(pin.steps, 1)
    }


def _describe_step(step: object, **options: object) -> str:
    return " ".join([str(step), *(f"{name}={options[name]}" for name in sorted(options))])


def _transform_differences(pairs: list[tuple[NamedPin, NamedPin]]) -> Iterator[str]:
    for (name, x), (_, y) in pairs:
        yield from (
            f"{name}, {change}"
            for change in _describe_changes(_numbered_steps(x), _numbered_steps(y))
        )
        if x.other_transforms != y.other_transforms:
            chains = ("; ".join(pin.other_transforms) or "none" for pin in (x, y))
            yield f"{name}, loaded with: {' -> '.join(chains)}"


def _model_pins(run: RunRecord) -> dict[str, UsedPin]:
    """Return the pins without clips that a run was handed, or else all that it checked."""
    pins = {name: pin for name, pin in run.pins.items() if not pin.counts.clips}
    return {name: pin for name, pin in pins.items() if pin.location == "handed"} or pins


def checkpoints(run: RunRecord) -> list[RecordedFile]:
    """Return a run's inputs, and its pins that hold no clips, as files."""
    pinned = [
        RecordedFile(path=name, sha256=pin.version.rpartition(":")[2])
        for name, pin in _model_pins(run).items()
    ]
    return [*run.inputs, *pinned]


def compare_files(old: Sequence[RecordedFile], new: Sequence[RecordedFile], option: str) -> Aspect:
    """Compare two sets of files by their hashes, whatever their names."""
    hashed = [{f.sha256: f.path for f in files if f.sha256} for files in (old, new)]
    if not all(hashed):
        who = "neither run" if not any(hashed) else "only A" if hashed[0] else "only B"
        return _build_aspect([], [f"{who} recorded an {option} file"])
    removed, added = (
        ", ".join(f"{path} ({short_hash(sha)})" for sha, path in files.items() if sha not in other)
        for files, other in (hashed, hashed[::-1])
    )
    return _build_aspect(
        [f"{removed or 'nothing'} -> {added or 'nothing'}"] if removed or added else []
    )


def _commit_differences(a: RunRecord, b: RunRecord) -> Iterator[str]:
    if a.git and b.git and a.git.tree != b.git.tree and a.git.commit != b.git.commit:
        yield f"commit: {short_hash(a.git.commit)} -> {short_hash(b.git.commit)}"
    elif a.git and b.git and a.git.changes != b.git.changes:
        yield "the uncommitted changes differ"


def code_differences(a: RunRecord, b: RunRecord) -> Iterator[str]:
    """Yield the differences in the code that ran. A README or a report does not count."""
    if a.git and b.git and (a.git.code != b.git.code or not a.git.code):
        yield from _commit_differences(a, b)
    if (scripts := compare_files(a.scripts, b.scripts, "")).verdict == "different":
        yield from scripts.details
    if a.cells != b.cells:
        yield "the code that was entered in the notebook differs"
    if a.software and b.software:
        yield from _describe_changes(a.software, b.software)


def _code_unknowns(a: RunRecord, b: RunRecord) -> Iterator[str]:
    """Yield the reasons why the code of two runs cannot be compared fully."""
    for state, sides in {
        "no git commit": [not run.git for run in (a, b)],
        "no recorded library versions": [not run.software for run in (a, b)],
        "a notebook, whose state is not recorded": [bool(run.cells) for run in (a, b)],
    }.items():
        if any(sides):
            yield f"{'both have' if all(sides) else 'A has' if sides[0] else 'B has'} {state}"


def _describe_changes(old: Mapping[str, object], new: Mapping[str, object]) -> Iterator[str]:
    for name in {**old, **new}:
        was, now = old.get(name), new.get(name)
        if was != now:
            yield f"{name}: " + " -> ".join("none" if v is None else str(v) for v in (was, now))
