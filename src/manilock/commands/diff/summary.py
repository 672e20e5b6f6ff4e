"""Saying in a few sentences what differs, by the field that best isolates each change."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from manilock.commands.diff.clips import ClipColumns
from manilock.commands.diff.pair import Pair, Pairing
from manilock.reports.wording import describe_cause
from manilock.results.diff import Cause, Finding
from manilock.text import join_with_and, pluralize

_ISOLATING = ("label", "attack", "split", "speaker", "condition")
_MAX_VALUES, _MAX_CAUSES, _MAX_CLASSES = 3, 4, 8
# By how much the classes' shares of changed clips must differ: outright, and in standard errors.
_UNEVEN_SHARE, _UNEVEN_ERRORS = 0.05, 2.5
_VERBS = {
    "replaced": "replaced by another recording",
    "misplaced": "misplaced, holding another id's recording",
    "unknown": "different in a way that the evidence at hand cannot name (unknown)",
    "altered": "altered",
    "repacked": "repacked",
}


def summarize_changes(
    a: ClipColumns, b: ClipColumns, pairing: Pairing, changed: dict[str, list[Pair]]
) -> Iterator[Finding]:
    """Yield the gravest first. `changed` holds the pairs in which each field differs."""
    by_audio: dict[str | None, list[Pair]] = {}
    for pair in pairing.pairs:
        by_audio.setdefault(pair.audio, []).append(pair)

    def audio(*kinds: str) -> Iterator[Finding]:
        for kind in kinds:
            if pairs := by_audio.get(kind):
                yield _finding(
                    kind, a, [p.a for p in pairs], _VERBS[kind] + _how(a, b, kind, pairs)
                )

    yield from audio("replaced", "misplaced", "altered", "unknown")
    for field, pairs in changed.items():
        moves = Counter(f"{a[field][p.a] or 'none'} to {b[field][p.b] or 'none'}" for p in pairs)
        verb = f"changed in {field}{_commonest(moves, 'from ')}"
        yield _finding(f"field:{field}", a, [pair.a for pair in pairs], verb, skip=field)
    if pairing.removed:
        yield _finding("removed", a, pairing.removed, "removed")
    if pairing.added:
        yield _finding("added", b, pairing.added, "added")
    if renamed := [pair.a for pair in pairing.pairs if a["id"][pair.a] != b["id"][pair.b]]:
        yield _finding("renamed", a, renamed, "renamed")
    yield from audio("repacked")


def _how(a: ClipColumns, b: ClipColumns, kind: str, pairs: Sequence[Pair]) -> str:
    if kind == "altered":
        return _causes(pairs)
    if kind != "repacked":
        return ""
    moves = Counter((a["encoding"][pair.a], b["encoding"][pair.b]) for pair in pairs)
    named = {
        f"as {old} with other tags" if old == new else f"from {old} to {new}": number
        for (old, new), number in moves.items()
    }
    return _commonest(Counter(named))


def _causes(pairs: Sequence[Pair]) -> str:
    ways: dict[Cause, Counter[str]] = {}
    for pair in pairs:
        for cause in pair.causes if pair.sizes else ():
            assert pair.sizes
            ways.setdefault(cause, Counter())[describe_cause(cause, pair.sizes)] += 1
    parts = []
    for cause, named in sorted(ways.items(), key=lambda item: -item[1].total()):
        text = next(iter(named)) if len(named) == 1 else cause
        if cause == "gain":
            gains = [p.sizes.gain_db for p in pairs if p.sizes and p.sizes.gain_db]
            span = dict.fromkeys(f"{gain:+.1f}" for gain in (min(gains), max(gains)))
            text = f"gain {' to '.join(span)} dB"
        parts.append(text if named.total() == len(pairs) else f"{text} in {named.total():,}")
    rest = len(parts) - _MAX_CAUSES
    more = [f"and {pluralize(rest, 'more cause')}"] if rest > 0 else []
    return f": {', '.join(parts[:_MAX_CAUSES] + more)}" if parts else ""


def uneven_changes(a: ClipColumns, b: ClipColumns, pairing: Pairing) -> Iterator[str]:
    """Warn of what happened to one class more than to another, since that alone moves an EER."""
    # An `unknown` pair with no remark was never decoded, and may only be repacked.
    changed = [p for p in pairing.pairs if p.audio == "misplaced" or p.sizes or p.remark]
    # Either side may be the one with the labels.
    labelled = a if len(a.tally("label")) > 1 else b
    if changed:
        rows = [pair.a if labelled is a else pair.b for pair in changed]
        if warning := _uneven(labelled, rows, "The audio changed in"):
            yield warning
        else:
            by_cause: dict[Cause, list[int]] = {}
            for pair, row in zip(changed, rows, strict=True):
                for cause in pair.causes:
                    by_cause.setdefault(cause, []).append(row)
            warnings = (
                _uneven(labelled, hit, f"The cause '{c}' affects") for c, hit in by_cause.items()
            )
            yield from islice(filter(None, warnings), 2)
    for side, rows, lead in ((a, pairing.removed, "B lacks"), (b, pairing.added, "A lacks")):
        if rows and (warning := _uneven(side, rows, lead)):
            yield warning


def _uneven(side: ClipColumns, rows: Sequence[int], lead: str) -> str | None:
    totals = side.tally("label")
    if not 1 < len(totals) <= _MAX_CLASSES:
        return None
    hits = Counter(map(side["label"].__getitem__, rows))
    least, *_, most = sorted(totals, key=lambda label: hits[label] / totals[label])
    gap = hits[most] / totals[most] - hits[least] / totals[least]
    pooled = (hits[most] + hits[least]) / (totals[most] + totals[least])
    error = math.sqrt(pooled * (1 - pooled) * (1 / totals[most] + 1 / totals[least]))
    # A tenth of one class and none of another is worth a word, however small the corpus.
    one_sided = not hits[least] and hits[most] > 1 and gap >= 2 * _UNEVEN_SHARE
    if not one_sided and gap < max(_UNEVEN_SHARE, _UNEVEN_ERRORS * error):
        return None
    shares = (
        f"{hits[label]:,} of {pluralize(totals[label], f'{label} clip')}" for label in (most, least)
    )
    return f"{lead} {' but '.join(shares)}. A change so uneven can move an EER by itself."


def _commonest(ways: Counter[str], lead: str = "") -> str:
    if len(ways) == 1:
        return f" {lead}{next(iter(ways))}"
    shown = [f"{number:,} {lead}{way}" for way, number in ways.most_common(2)]
    return f" ({', '.join(shown)}{', and others' if len(ways) > 2 else ''})"


def _finding(
    kind: str, side: ClipColumns, rows: Sequence[int], verb: str, skip: str = ""
) -> Finding:
    number, (field, values, covered) = len(rows), _isolate(side, rows, skip)
    clips, named = pluralize(number, "clip"), f"{field} {join_with_and(values)}"
    if number == len(side) > 1:
        subject = f"All {clips}"
    elif not field:
        subject = clips
    elif covered == number:
        subject = f"All {clips} of {named}" if number > 1 else f"The only clip of {named}"
    elif covered < number:
        subject = f"{clips}, among them all {covered:,} of {named},"
    else:
        subject = f"{number:,} of the {covered:,} clips of {named}"
    text = f"{subject} {'is' if number == 1 else 'are'} {verb}"
    return Finding(kind=kind, clips=number, field=field, values=values, text=text)


def _isolate(
    side: ClipColumns, rows: Sequence[int], skip: str
) -> tuple[str | None, tuple[str, ...], int]:
    """Return the field and values whose clips best match `rows`, and how many clips those are."""
    best: tuple[float, str | None, tuple[str, ...], int] = (0.0, None, (), 0)
    for field in _ISOLATING:
        totals = side.tally(field)
        if field == skip or not totals:
            continue
        hits: Counter[str] = Counter(map(side[field].__getitem__, rows))
        whole = [value for value in hits if hits[value] == totals.get(value)]
        inside = sum(hits[value] for value in whole)
        if 0 < len(whole) <= _MAX_VALUES and inside >= 0.9 * len(rows):
            values = whole
        elif len(hits) == 1 and None not in hits and len(rows) > 1:
            values, inside = list(hits), len(rows)
        else:
            continue
        covered = sum(totals[value] for value in values)
        # The overlap of the two sets, with a nudge towards naming fewer values.
        score = inside / (covered + len(rows) - inside) - len(values) / 1e6
        if covered < len(side) and score > best[0]:
            best = (score, field, tuple(sorted(values)), covered)
    return best[1:]
