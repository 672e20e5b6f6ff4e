"""Summarize a diff in a few sentences, naming the group of clips that each change affects."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from manilock.commands.diff.clips import ClipColumns
from manilock.commands.diff.pair import Pair, Pairing, RowPair
from manilock.reports.causes import describe_cause
from manilock.results.diff import Cause, Conversion, Finding
from manilock.text import join_with_and, pluralize

_GROUPING_FIELDS = ("label", "attack", "split", "speaker", "condition")
_MAX_VALUES, _MAX_CAUSES, _MAX_CLASSES = 3, 4, 8
# By how much the classes' shares of changed clips must differ: outright, and in standard errors.
_UNEVEN_SHARE, _UNEVEN_ERRORS = 0.05, 2.5
NEARLY_ALL = 0.9
_VERBS = {
    "replaced": "replaced by another recording",
    "misplaced": "misplaced, holding another id's recording",
    "unknown": "different in a way that the available evidence cannot name (unknown)",
    "altered": "altered",
    "repacked": "repacked",
}
_RESYNTHESIS = "a resynthesis of the same utterance"
# For a cause whose description differs from clip to clip, and whose name is no phrase.
_CAUSE_PHRASES = {"rate_header": "saved under another rate", "other": "other changes"}

#: The pairs in which one field differs, each with its values in A and in B.
FieldChanges = list[tuple[Pair, tuple[str | None, str | None]]]


class _Group(NamedTuple):
    """The clips that have some values of one field."""

    score: float
    #: Whether every one of them is affected.
    is_whole: bool
    values: tuple[str, ...]
    covered: int


def summarize_changes(
    a: ClipColumns, b: ClipColumns, pairing: Pairing, changed: dict[str, FieldChanges]
) -> Iterator[Finding]:
    """Yield the findings, the most serious first. `changed` has the pairs that differ, by field."""
    by_audio: dict[str | None, list[Pair]] = {}
    for pair in pairing.pairs:
        by_audio.setdefault(pair.audio, []).append(pair)

    def audio_findings(*kinds: str) -> Iterator[Finding]:
        for kind in kinds:
            if pairs := by_audio.get(kind):
                verb = _describe_audio_change(a, b, kind, pairs)
                yield _finding(kind, a, [pair.a for pair in pairs], verb)

    yield from audio_findings("replaced", "misplaced", "altered", "unknown")
    for field, changes in changed.items():
        transitions = Counter(f"{old or 'none'} to {new or 'none'}" for _, (old, new) in changes)
        verb = f"changed in {field}{_describe_commonest(transitions, 'from ')}"
        yield _finding(f"field:{field}", a, [pair.a for pair, _ in changes], verb, skip=field)
    if pairing.removed:
        yield _finding("removed", a, pairing.removed, "removed")
    if pairing.added:
        yield _finding("added", b, pairing.added, "added")
    if renamed := [pair.a for pair in pairing.pairs if a["id"][pair.a] != b["id"][pair.b]]:
        yield _finding("renamed", a, renamed, "renamed")
    yield from audio_findings("repacked")


def describe_conversion(
    a: ClipColumns, b: ClipColumns, chain: str, matches: Mapping[RowPair, bool]
) -> Conversion:
    """Describe a chain. `matches` has the pairs that it reproduces, and whether bit for bit."""
    clips, exact = len(matches), sum(matches.values())
    # Either side may be the one with the fields.
    field, values, total = _best_group(a, [i for i, _ in matches], "")
    if not field:
        field, values, total = _best_group(b, [j for _, j in matches], "")
    if field and clips <= total and clips < len(b):
        subject = f"For {field} {join_with_and(values)}, B"
    else:
        field, values, total = None, (), len(b)
        subject = "B" if clips >= NEARLY_ALL * total else "Part of B"
    text = (
        f"{subject} is A through {chain}; this reproduces {clips:,} of {pluralize(total, 'clip')}"
    )
    if exact:
        text += " bit for bit" if exact == clips else f", {exact:,} of them bit for bit"
    return Conversion(chain=chain, clips=clips, exact=exact, field=field, values=values, text=text)


def _describe_audio_change(a: ClipColumns, b: ClipColumns, kind: str, pairs: Sequence[Pair]) -> str:
    verb = _VERBS[kind]
    if kind == "altered":
        return verb + _describe_causes(pairs)
    if number := sum("resynthesised" in pair.causes for pair in pairs):
        rest = len(pairs) - number
        if kind == "unknown":
            return f"{verb}, and probably resynthesised{f' in {number:,}' if rest else ''}"
        if rest:
            return f"replaced: {number:,} by {_RESYNTHESIS}, {rest:,} by another recording"
        return f"replaced by {_RESYNTHESIS}"
    if kind != "repacked":
        return verb
    transitions = Counter((a["encoding"][pair.a], b["encoding"][pair.b]) for pair in pairs)
    descriptions = {
        f"as {old} with other tags" if old == new else f"from {old} to {new}": number
        for (old, new), number in transitions.items()
    }
    return verb + _describe_commonest(Counter(descriptions))


def _describe_causes(pairs: Sequence[Pair]) -> str:
    by_cause: dict[Cause, Counter[str]] = {}
    for pair in pairs:
        for cause in (_notable_causes(pair) or pair.causes) if pair.sizes else ():
            assert pair.sizes
            text = describe_cause(cause, pair.sizes, pair.note)
            by_cause.setdefault(cause, Counter())[text] += 1
    parts = []
    for cause, descriptions in sorted(by_cause.items(), key=lambda entry: -entry[1].total()):
        text, *others = descriptions
        if others or (cause == "other" and descriptions.total() < len(pairs)):
            text = _CAUSE_PHRASES.get(cause, cause)
        if cause == "gain":
            gains = [pair.sizes.gain_db for pair in pairs if pair.sizes and pair.sizes.gain_db]
            span = dict.fromkeys(f"{gain:+.1f}" for gain in (min(gains), max(gains)))
            text = f"gain {' to '.join(span)} dB"
        parts.append(
            text if descriptions.total() == len(pairs) else f"{text} in {descriptions.total():,}"
        )
    rest = len(parts) - _MAX_CAUSES
    more = [f"and {pluralize(rest, 'more cause')}"] if rest > 0 else []
    return f": {', '.join(parts[:_MAX_CAUSES] + more)}" if parts else ""


def _notable_causes(pair: Pair) -> list[Cause]:
    """Return the causes, without a change of one sample in length, which rounding can make."""
    sizes = pair.sizes
    if not sizes:
        return list(pair.causes)
    # The ends are measured at A's rate, and the sample may be one of B's.
    sample = max(math.ceil(sizes.rate[0] / sizes.rate[1]), 1) if sizes.rate else 1
    is_rounded = abs(sizes.start or 0) + abs(sizes.end or 0) <= sample
    return [cause for cause in pair.causes if not (is_rounded and cause in ("trimmed", "padded"))]


def _is_only_rounded(pair: Pair) -> bool:
    return bool(pair.causes) and not _notable_causes(pair)


def uneven_changes(a: ClipColumns, b: ClipColumns, pairing: Pairing) -> Iterator[str]:
    """Warn of changes that affect one class more than another, which alone can move an EER."""
    # An `unknown` pair with no note was never decoded, and may only be repacked.
    changed = [
        pair
        for pair in pairing.pairs
        if pair.audio == "misplaced" or ((pair.sizes or pair.note) and not _is_only_rounded(pair))
    ]
    # Either side may be the one with the labels.
    labelled = a if len(a.value_counts("label")) > 1 else b
    if changed:
        rows = [pair.a if labelled is a else pair.b for pair in changed]
        if warning := _imbalance_warning(labelled, rows, "The audio changed in"):
            yield warning
        else:
            by_cause: dict[Cause, list[int]] = {}
            for pair, row in zip(changed, rows, strict=True):
                for cause in _notable_causes(pair):
                    by_cause.setdefault(cause, []).append(row)
            warnings = (
                _imbalance_warning(labelled, affected_rows, f"The cause '{cause}' affects")
                for cause, affected_rows in by_cause.items()
            )
            yield from islice(filter(None, warnings), 2)
    for side, rows, prefix in ((a, pairing.removed, "B lacks"), (b, pairing.added, "A lacks")):
        if rows and (warning := _imbalance_warning(side, rows, prefix)):
            yield warning


def _imbalance_warning(side: ClipColumns, rows: Sequence[int], prefix: str) -> str | None:
    totals = side.value_counts("label")
    if not 1 < len(totals) <= _MAX_CLASSES:
        return None
    affected = Counter(map(side["label"].__getitem__, rows))
    least, *_, most = sorted(totals, key=lambda label: affected[label] / totals[label])
    gap = affected[most] / totals[most] - affected[least] / totals[least]
    pooled = (affected[most] + affected[least]) / (totals[most] + totals[least])
    error = math.sqrt(pooled * (1 - pooled) * (1 / totals[most] + 1 / totals[least]))
    # A tenth of one class and none of another is worth a warning, however small the corpus.
    one_sided = not affected[least] and affected[most] > 1 and gap >= 2 * _UNEVEN_SHARE
    if not one_sided and gap < max(_UNEVEN_SHARE, _UNEVEN_ERRORS * error):
        return None
    shares = (
        f"{affected[label]:,} of {pluralize(totals[label], f'{label} clip')}"
        for label in (most, least)
    )
    return f"{prefix} {' but '.join(shares)}. A change so uneven can move an EER by itself."


def _describe_commonest(counts: Counter[str], prefix: str = "") -> str:
    if len(counts) == 1:
        return f" {prefix}{next(iter(counts))}"
    parts = [f"{number:,} {prefix}{text}" for text, number in counts.most_common(2)]
    return f" ({', '.join(parts)}{', and others' if len(counts) > 2 else ''})"


def _finding(
    kind: str, side: ClipColumns, rows: Sequence[int], verb: str, skip: str = ""
) -> Finding:
    """Write the sentence for `rows`, such as "All 20 clips of attack A01 are removed"."""
    number, (field, values, covered) = len(rows), _best_group(side, rows, skip)
    clips, group = pluralize(number, "clip"), f"{field} {join_with_and(values)}"
    if number == len(side) > 1:
        subject = f"All {clips}"
    elif not field:
        subject = clips
    elif covered == number:
        subject = f"All {clips} of {group}" if number > 1 else f"The only clip of {group}"
    elif covered < number:
        subject = f"{clips}, among them all {covered:,} of {group},"
    else:
        subject = f"{number:,} of the {covered:,} clips of {group}"
    text = f"{subject} {'is' if number == 1 else 'are'} {verb}"
    return Finding(kind=kind, clips=number, field=field, values=values, text=text)


def _best_group(
    side: ClipColumns, rows: Sequence[int], skip: str
) -> tuple[str | None, tuple[str, ...], int]:
    """Return the field and values whose clips best match `rows`, and how many clips those are."""
    groups: dict[str, _Group] = {}
    for field in _GROUPING_FIELDS:
        totals = side.value_counts(field)
        if field == skip or not totals:
            continue
        affected: Counter[str] = Counter(map(side[field].__getitem__, rows))
        fully_affected = [value for value in affected if affected[value] == totals.get(value)]
        inside = sum(affected[value] for value in fully_affected)
        if 0 < len(fully_affected) <= _MAX_VALUES and inside >= NEARLY_ALL * len(rows):
            values, is_whole = fully_affected, True
        elif len(affected) == 1 and None not in affected and len(rows) > 1:
            values, inside, is_whole = list(affected), len(rows), False
        else:
            continue
        covered = sum(totals[value] for value in values)
        # The overlap of the two sets, with a nudge towards naming fewer values.
        score = inside / (covered + len(rows) - inside) - len(values) / 1e6
        if covered < len(side):
            groups[field] = _Group(score, is_whole, tuple(sorted(values)), covered)
    # An attack is the likelier cause, and often has speakers of its own.
    attack, speaker = groups.get("attack"), groups.get("speaker")
    if attack and speaker and (attack.is_whole or not speaker.is_whole):
        del groups["speaker"]
    if not groups:
        return None, (), 0
    best = max(groups, key=lambda field: groups[field].score)
    return best, groups[best].values, groups[best].covered
