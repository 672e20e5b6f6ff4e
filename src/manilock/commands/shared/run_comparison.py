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
    pairs, alone = paired_pins(a, b)
    detectors = [f"detector: {a.system} -> {b.system}"] if a.system and b.system else []
    code = [*_commits(a, b), *code_differences(a, b), *detectors * (a.system != b.system)]
    aspects = {
        "data": _data(a, b, pairs, alone),
        "transform": _aspect(_transforms(pairs), [] if pairs else ["no pin is on both sides"]),
        "checkpoint": compare_files(checkpoints(a), checkpoints(b), "--input"),
        "code": _aspect(dict.fromkeys(code), _code_doubts(a, b)),
        "settings": _aspect(*compare_settings(a, b, pin_aliases(a, b))),
        "outputs": compare_files(a.outputs, b.outputs, "--output"),
    }
    differing = tuple(name for name, aspect in aspects.items() if aspect.verdict == "different")
    same = not differing and aspects["data"].verdict == aspects["settings"].verdict == "same"
    return RunDiff(same=same, a=a.id, b=b.id, differing=differing, explain=None, **aspects)


def setup_differences(a: RunRecord, b: RunRecord) -> list[str]:
    """Return what could move the scores apart from the data, such as "checkpoint (a -> b)"."""
    checkpoint = compare_files(checkpoints(a), checkpoints(b), "--input")
    found = {
        "checkpoint": checkpoint.details if checkpoint.verdict == "different" else (),
        "code": list(code_differences(a, b)),
        "settings": compare_settings(a, b, pin_aliases(a, b), with_threshold=False)[0],
    }
    return [f"{aspect} ({details[0]})" for aspect, details in found.items() if details]


def pins_read(run: RunRecord) -> dict[str, UsedPin]:
    """Return the pins with clips that a run is shown to have read, or else all that it checked."""
    return {n: pin for n, pin in run.corpora.items() if pin.location == "handed"} or run.corpora


def pin_aliases(a: RunRecord, b: RunRecord) -> dict[str, str]:
    """Return, for each pin of `b` that stands in for one of `a`, the name that it has in `a`."""
    aliases = {theirs: ours for (ours, _), (theirs, _) in paired_pins(a, b)[0]}
    ours, theirs = ([n for n in _models(x) if n not in _models(y)] for x, y in ((a, b), (b, a)))
    return aliases | dict(zip(theirs, ours, strict=False))


def paired_pins(a: RunRecord, b: RunRecord) -> tuple[list[tuple[NamedPin, NamedPin]], list[str]]:
    """Pair the pins that hold clips by name, then by digest, then in order. Name the rest."""
    old, new = (list(pins_read(run).items()) for run in (a, b))
    pairs = []
    for key in (lambda one: one[0], lambda one: one[1].digest, lambda one: None):
        for one in list(old):
            if other := next((other for other in new if key(other) == key(one)), None):
                pairs.append((one, other))
                old.remove(one)
                new.remove(other)
    alone = [
        f"only {side} used {name}" for side, rest in (("A", old), ("B", new)) for name, _ in rest
    ]
    return pairs, alone


def _aspect(differences: Iterable[str], doubts: Iterable[str] = ()) -> Aspect:
    found, unsure = tuple(differences), tuple(doubts)
    return Aspect(
        verdict="different" if found else "unknown" if unsure else "same", details=found + unsure
    )


def _data(
    a: RunRecord, b: RunRecord, pairs: list[tuple[NamedPin, NamedPin]], alone: list[str]
) -> Aspect:
    differences = [f"{_about(*x)} -> {_about(*y)}" for x, y in pairs if x[1].digest != y[1].digest]
    sides = {"A": a, "B": b}
    doubts = [f"{side} is not verified" for side, run in sides.items() if not run.verified]
    for side, run in sides.items():
        unread = [name for name, pin in pins_read(run).items() if pin.location == "assumed"]
        doubts += [f"nothing shows that {side} read {name}" for name in unread]
        doubts += [f"in {side}, {kept.doubt}" for kept in run.scores if kept.contradicted]
    aspect = _aspect(differences + alone, dict.fromkeys(doubts))
    remarks = [
        f"{name}: the same clips and labels, under another version of the pin"
        for (name, x), (_, y) in pairs
        if x.digest == y.digest and x.version != y.version and x.transform == y.transform
    ]
    return Aspect(verdict=aspect.verdict, details=(*aspect.details, *remarks))


def _about(name: str, pin: UsedPin) -> str:
    return f"{name} ({pluralize(pin.counts.clips, 'clip')}, digest {short_hash(pin.digest)})"


def _steps(pin: UsedPin) -> dict[str, object]:
    return {
        f"step {number}": _spelt(**to_builtins(step)) for number, step in enumerate(pin.steps, 1)
    }


def _spelt(step: object, **options: object) -> str:
    return " ".join([str(step), *(f"{name}={options[name]}" for name in sorted(options))])


def _transforms(pairs: list[tuple[NamedPin, NamedPin]]) -> Iterator[str]:
    for (name, x), (_, y) in pairs:
        yield from (f"{name}, {change}" for change in _changes(_steps(x), _steps(y)))


def _models(run: RunRecord) -> dict[str, UsedPin]:
    """Return the pins without clips that a run was handed, or else all that it checked."""
    pins = {name: pin for name, pin in run.pins.items() if not pin.counts.clips}
    return {name: pin for name, pin in pins.items() if pin.location == "handed"} or pins


def checkpoints(run: RunRecord) -> list[RecordedFile]:
    pinned = [
        RecordedFile(path=name, sha256=pin.version.rpartition(":")[2])
        for name, pin in _models(run).items()
    ]
    return [*run.inputs, *pinned]


def compare_files(old: Sequence[RecordedFile], new: Sequence[RecordedFile], option: str) -> Aspect:
    """Compare by content, since a name is only where a file lay."""
    hashed = [{f.sha256: f.path for f in files if f.sha256} for files in (old, new)]
    if not all(hashed):
        who = "neither run" if not any(hashed) else "only A" if hashed[0] else "only B"
        return _aspect([], [f"{who} recorded an {option} file"])
    gone, came = (
        ", ".join(f"{path} ({short_hash(sha)})" for sha, path in one.items() if sha not in other)
        for one, other in (hashed, hashed[::-1])
    )
    return _aspect([f"{gone or 'nothing'} -> {came or 'nothing'}"] if gone or came else [])


def _commits(a: RunRecord, b: RunRecord) -> Iterator[str]:
    if a.git and b.git and a.git.tree != b.git.tree and a.git.commit != b.git.commit:
        yield f"commit: {short_hash(a.git.commit)} -> {short_hash(b.git.commit)}"
    elif a.git and b.git and a.git.changes != b.git.changes:
        yield "the uncommitted changes differ"


def code_differences(a: RunRecord, b: RunRecord) -> Iterator[str]:
    """Yield the differences in what is run. A change to a README or a report is none."""
    if a.git and b.git and (a.git.code != b.git.code or not a.git.code):
        yield from _commits(a, b)
    if (scripts := compare_files(a.scripts, b.scripts, "")).verdict == "different":
        yield from scripts.details
    if a.cells != b.cells:
        yield "the code that was entered in the notebook differs"
    if a.software and b.software:
        yield from _changes(a.software, b.software)


def _code_doubts(a: RunRecord, b: RunRecord) -> Iterator[str]:
    for state, sides in {
        "no git commit": [not run.git for run in (a, b)],
        "no recorded library versions": [not run.software for run in (a, b)],
        "a notebook, whose state is not recorded": [bool(run.cells) for run in (a, b)],
    }.items():
        if any(sides):
            yield f"{'both have' if all(sides) else 'A has' if sides[0] else 'B has'} {state}"


def _changes(old: Mapping[str, object], new: Mapping[str, object]) -> Iterator[str]:
    for name in {**old, **new}:
        was, now = old.get(name), new.get(name)
        if was != now:
            yield f"{name}: " + " -> ".join("none" if v is None else str(v) for v in (was, now))
