"""Clips that are one recording, and what that means: duplicates, leaks and label conflicts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import get_args

import numpy as np
from msgspec.structs import replace

from manilock.commands.audit.near_duplicates import NearDuplicate, find_near_duplicates
from manilock.commands.audit.overlap import is_named
from manilock.commands.audit.pool import AuditPart, Pool, pin_names
from manilock.commands.diff.pair_by_audio import CompareWaveforms
from manilock.commands.score.eer import Ints
from manilock.model.labels import known_class
from manilock.model.recipe import alphanumeric
from manilock.results.audit import AuditedClip, AuditFinding, FindingKind, Match, Severity
from manilock.text import join_with_and, pluralize

_MATCHES: tuple[Match, ...] = get_args(Match)
MATCH_PHRASES: dict[Match | None, str] = {
    "bytes": "the same bytes",
    "samples": "the same samples",
    "recording": "the same recording",
    "sketch": "the same recording by sketch",
    "id": "the same id",
}


def find_duplicates(pool: Pool, listen: CompareWaveforms) -> Iterator[AuditFinding]:
    # Each array gives, for every row, the first row that is the same by that evidence or a surer.
    by_bytes = _first_of(pool.codes("sha256"))
    by_samples = _merged(by_bytes, np.arange(len(pool)), _first_of(pool.codes("samples_hash")))
    links = list(find_near_duplicates(pool, by_samples, listen))
    by_audio = _linked(by_samples, [link for link in links if link.heard and not link.doubt])
    by_sketch = _linked(by_audio, [link for link in links if not link.doubt])
    by_name = _first_of(_listed_names(pool))
    by_id = _divided_by_attack(pool, by_name)
    groups = _merged(by_sketch, np.arange(len(pool)), by_id)
    yield from _shared_names(pool, np.flatnonzero(np.isin(by_name, by_name[by_name != by_id])))

    # A group is known by the weakest evidence that any of its clips needs.
    needs = np.sum([level != groups for level in (by_bytes, by_samples, by_audio, by_sketch)], 0)
    rows = _worth_judging(pool, groups)
    clips = _clips(pool, rows)
    ends = np.flatnonzero(np.diff(groups[rows], append=-1)) + 1
    starts = ends - np.diff(ends, prepend=0)
    places, weakest = pool.part[rows].tolist(), needs[rows].tolist()
    soundless = (pool.empty | pool.silent)[rows].tolist()
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        by = _MATCHES[max(weakest[start:end])]
        parts = sorted(set(places[start:end]), key=lambda part: (pool.parts[part].order, part))
        yield from _judge(pool, clips[start:end], parts, by, soundless[start])
    doubted = [link for link in links if link.doubt and groups[link.a] != groups[link.b]]
    yield from _processed(pool, groups, doubted)


def _first_of(codes: Ints) -> Ints:
    rows = np.arange(len(codes))
    first = np.full(codes.max() + 2, len(codes))
    np.minimum.at(first, codes, rows)
    return np.where(codes < 0, rows, first[codes])


def _merged(groups: Ints, a: Ints, b: Ints) -> Ints:
    """Join the group of each row in `a` to that of its partner in `b`."""
    groups = groups.copy()
    while (differ := groups[a] != groups[b]).any():
        a, b = a[differ], b[differ]
        np.minimum.at(groups, np.maximum(groups[a], groups[b]), np.minimum(groups[a], groups[b]))
        while ((above := groups[groups]) != groups).any():
            groups = above
    return groups


def _linked(groups: Ints, links: Sequence[NearDuplicate]) -> Ints:
    return _merged(groups, *np.array([link[:2] for link in links], np.int64).reshape(-1, 2).T)


def _listed_names(pool: Pool) -> Ints:
    """Number the ids of each corpus's protocol files, which is all that they have to go by."""
    listed = ~pool.has("sha256")
    if not listed.any():
        return np.full(len(pool), -1)
    corpora = np.unique([subject.corpus for subject in pool.subjects], return_inverse=True)[1]
    names = np.unique(corpora[pool.subject] * len(pool) + pool.codes("id"), return_inverse=True)[1]
    return np.where(listed, names, -1)


def _divided_by_attack(pool: Pool, by_name: Ints) -> Ints:
    """Generators name their output after its source, so one name may stand for several clips."""
    rows = np.flatnonzero(np.bincount(by_name)[by_name] > 1)
    names, groups = by_name[rows].tolist(), by_name.copy()
    for field in ("attack", "vocoder"):
        values = pool.take(rows, field)[field].to_pylist()
        # A row that does not say could be any of the others.
        unsure = {name for name, value in zip(names, values, strict=True) if not is_named(value)}
        first: dict[tuple[int, str], int] = {}
        for row, name, value in zip(rows.tolist(), names, values, strict=True):
            if name not in unsure:
                groups[row] = first.setdefault((groups[row], alphanumeric(value)), row)
    return groups


def _shared_names(pool: Pool, rows: Ints) -> Iterator[AuditFinding]:
    if len(rows):
        ids, parts = pool.ids(rows), [pool.parts[part] for part in np.unique(pool.part[rows])]
        names = tuple(part.name for part in parts)
        yield AuditFinding(
            kind="shared-name",
            severity="warning",
            basis="stated",
            summary=f"{pluralize(len(ids), 'name')} in {join_with_and(names)} under different "
            "attacks, "
            "taken for different clips",
            ids=ids,
            pins=pin_names(parts),
            parts=names,
        )


def _worth_judging(pool: Pool, groups: Ints) -> Ints:
    """Return rows in order of group, less the groups that are one clip in several renditions."""
    rows = np.flatnonzero(np.bincount(groups)[groups] > 1)
    rows = rows[groups[rows].argsort(kind="stable")]
    a, b, labels = rows[:-1], rows[1:], pool.codes("label")
    differ = (
        (pool.subject[a] == pool.subject[b])
        | pool.apart[pool.part[a], pool.part[b]]
        | pool.apart[pool.part[groups[b]], pool.part[b]]
        | (labels[a] != labels[b])
    )
    # A rendition with no splits can stand between two that are apart.
    differ |= np.array([not part.split for part in pool.parts])[pool.part[a]] & (a != groups[a])
    return np.asarray(rows[np.isin(groups[rows], groups[b[differ & (groups[a] == groups[b])]])])


def _clips(pool: Pool, rows: Ints) -> list[AuditedClip]:
    ids, labels = pool.take(rows, "id", "label").to_pydict().values()
    parts = [pool.parts[part] for part in pool.part[rows].tolist()]
    return [
        AuditedClip(pin=part.subject.name, id=id, split=part.split, label=label)
        for part, id, label in zip(parts, ids, labels, strict=True)
    ]


def _judge(
    pool: Pool, clips: list[AuditedClip], places: list[int], by: Match, soundless: bool
) -> Iterator[AuditFinding]:
    parts = [pool.parts[place] for place in places]
    names, pins = tuple(part.name for part in parts), pin_names(parts)
    ids = tuple(dict.fromkeys(clip.id for clip in clips))

    def finding(kind: FindingKind, severity: Severity, rest: str) -> AuditFinding:
        return AuditFinding(
            kind=kind,
            severity=severity,
            basis="stated" if by == "id" else "measured",
            summary=f"{len(clips):,} clips have {MATCH_PHRASES[by]}, {rest}",
            ids=ids,
            pins=pins,
            parts=names,
            by=by,
            clips=tuple(clips),
        )

    apart = [
        (pool.parts[a], pool.parts[b]) for a in places for b in places if a < b and pool.apart[a, b]
    ]
    # Two silences are equal without being one recording.
    if apart and not soundless:
        harmless = all(_have_one_use(a, b) for a, b in apart)
        yield finding("leak", "warning" if harmless else "invalid", f"in {join_with_and(names)}")
    if (labels := _conflicting_labels(clips)) and not soundless:
        yield finding("label-conflict", "invalid", f"labelled {join_with_and(labels)}")
    if by != "id" and (apart or len(clips) > len(pins)):
        yield finding("duplicate", "warning", f"in {join_with_and(names)}")


def _have_one_use(a: AuditPart, b: AuditPart) -> bool:
    """Two corpora's test sets may overlap, or their training sets, and no result is inflated."""
    return a.subject.corpus != b.subject.corpus and a.use == b.use != "unknown"


def _conflicting_labels(clips: Sequence[AuditedClip]) -> list[str]:
    """Labels that are no known class, such as 0 and 1, can be compared only within one pin."""
    said = {(clip.pin, clip.label) for clip in clips if clip.label}
    labels = sorted({label for _, label in said})
    within_a_pin = len(said) > len({pin for pin, _ in said})
    return labels if within_a_pin or sum(map(bool, map(known_class, labels))) > 1 else []


def _processed(pool: Pool, groups: Ints, links: Sequence[NearDuplicate]) -> Iterator[AuditFinding]:
    """Report a processed copy where it matters: in a part that is meant to be kept apart.

    A link joins only the first clip with each waveform, so the copies of both ends count too.
    """
    ends = groups[np.array([link[:2] for link in links], np.int64).reshape(-1, 2)]
    crossing = pool.groups_apart(groups, *ends.T)
    rows = np.flatnonzero(np.isin(groups, ends[crossing]))
    members: dict[int, dict[int, list[AuditedClip]]] = defaultdict(lambda: defaultdict(list))
    for row, clip in zip(rows, _clips(pool, rows), strict=True):
        members[groups[row]][pool.part[row]].append(clip)
    for index in np.flatnonzero(crossing).tolist():
        link, (left, right) = links[index], (members[group] for group in ends[index])
        apart = [(a, b) for a in left for b in right if pool.apart[a, b]]
        places = [(left, a) for a in dict(apart)] + [(right, b) for b in {b: a for a, b in apart}]
        clips = tuple(clip for side, place in places for clip in side[place])
        parts = [pool.parts[place] for _, place in places]
        names = tuple(dict.fromkeys(part.name for part in parts))
        finding = AuditFinding(
            kind="related",
            severity="warning",
            basis="measured",
            summary=f"{len(clips):,} clips in {join_with_and(names)} are alike, but may not "
            "be copies: " + link.doubt,
            ids=tuple(dict.fromkeys(clip.id for clip in clips)),
            pins=pin_names(parts),
            parts=names,
            by=None if link.heard else "sketch",
            clips=clips,
        )
        if link.close:
            harmless = all(_have_one_use(pool.parts[a], pool.parts[b]) for a, b in apart)
            finding = replace(
                finding,
                kind="leak",
                severity="warning" if harmless else "invalid",
                summary=f"{len(clips):,} clips have {MATCH_PHRASES['recording']}, in "
                f"{join_with_and(names)}; " + link.doubt,
                by="recording",
            )
        yield finding
