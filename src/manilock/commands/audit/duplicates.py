"""Group the clips that are one recording, and report duplicates, leaks and label conflicts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import get_args

import numpy as np
from msgspec.structs import replace

from manilock.commands.audit.near_duplicates import (
    CompareWaveforms,
    Map,
    NearDuplicate,
    find_near_duplicates,
)
from manilock.commands.audit.overlap import is_real_value
from manilock.commands.audit.pool import AuditPart, Pool, pin_names
from manilock.commands.audit.segments import overlapping_rows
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


def find_duplicates(
    pool: Pool, compare_waveforms: CompareWaveforms, map_batches: Map
) -> Iterator[AuditFinding]:
    """Group the clips by bytes, samples, waveform, sketch and id, and report on each group."""
    # Each array gives, for every row, the first row that matches it by that or stronger evidence.
    by_bytes = _first_with_same_code(pool.codes("sha256"))
    by_samples = _merge_groups(
        by_bytes, np.arange(len(pool)), _first_with_same_code(pool.codes("samples_hash"))
    )
    links = list(find_near_duplicates(pool, by_samples, compare_waveforms, map_batches))
    by_audio = _merge_linked(
        by_samples, [link for link in links if link.by_waveform and not link.caveat]
    )
    by_sketch = _merge_linked(by_audio, [link for link in links if not link.caveat])
    by_name = _first_with_same_code(_protocol_id_codes(pool))
    by_id = _split_by_attack(pool, by_name)
    groups = _merge_groups(by_sketch, np.arange(len(pool)), by_id)
    yield from _shared_name_findings(
        pool, np.flatnonzero(np.isin(by_name, by_name[by_name != by_id]))
    )

    # A group is reported with the weakest evidence that any of its clips needs.
    evidence = np.sum([level != groups for level in (by_bytes, by_samples, by_audio, by_sketch)], 0)
    rows = _rows_to_check(pool, groups)
    clips = _audited_clips(pool, rows)
    ends = np.flatnonzero(np.diff(groups[rows], append=-1)) + 1
    starts = ends - np.diff(ends, prepend=0)
    row_parts, weakest = pool.part_index[rows].tolist(), evidence[rows].tolist()
    is_silent = (pool.empty | pool.silent)[rows].tolist()
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        by = _MATCHES[max(weakest[start:end])]
        parts = sorted(set(row_parts[start:end]), key=lambda part: (pool.parts[part].order, part))
        yield from _group_findings(pool, clips[start:end], parts, by, is_silent[start])
    uncertain_links = [link for link in links if link.caveat and groups[link.a] != groups[link.b]]
    yield from _processed_copy_findings(pool, groups, uncertain_links)
    for pair in overlapping_rows(pool, groups):
        yield _overlap_finding(pool, np.array(pair))


def _overlap_finding(pool: Pool, rows: Ints) -> AuditFinding:
    parts = sorted((pool.parts[index] for index in pool.part_index[rows]), key=lambda p: p.order)
    clips, names = _audited_clips(pool, rows), tuple(part.name for part in parts)
    return AuditFinding(
        kind="leak",
        severity="warning" if _have_same_use(*parts) else "invalid",
        basis="measured",
        summary=f"2 clips overlap in one file, in {join_with_and(names)}",
        ids=tuple(dict.fromkeys(clip.id for clip in clips)),
        pins=pin_names(parts),
        parts=names,
        by="recording",
        clips=tuple(clips),
    )


def _first_with_same_code(codes: Ints) -> Ints:
    """Return, for each row, the first row with its code. A row with code -1 matches only itself."""
    rows = np.arange(len(codes))
    first = np.full(codes.max() + 2, len(codes))
    np.minimum.at(first, codes, rows)
    return np.where(codes < 0, rows, first[codes])


def _merge_groups(groups: Ints, a: Ints, b: Ints) -> Ints:
    """Join the group of each row in `a` to that of its partner in `b`."""
    groups = groups.copy()
    while (differ := groups[a] != groups[b]).any():
        a, b = a[differ], b[differ]
        np.minimum.at(groups, np.maximum(groups[a], groups[b]), np.minimum(groups[a], groups[b]))
        while ((parents := groups[groups]) != groups).any():
            groups = parents
    return groups


def _merge_linked(groups: Ints, links: Sequence[NearDuplicate]) -> Ints:
    return _merge_groups(groups, *np.array([link[:2] for link in links], np.int64).reshape(-1, 2).T)


def _protocol_id_codes(pool: Pool) -> Ints:
    """Number the ids in each corpus's protocol files, which have no hashes. Other rows get -1."""
    listed = ~pool.has("sha256")
    if not listed.any():
        return np.full(len(pool), -1)
    corpora = np.unique([audit_input.corpus for audit_input in pool.inputs], return_inverse=True)[1]
    names = np.unique(
        corpora[pool.input_index] * len(pool) + pool.codes("id"), return_inverse=True
    )[1]
    return np.where(listed, names, -1)


def _split_by_attack(pool: Pool, by_name: Ints) -> Ints:
    """Split groups of one id by attack, since generators name their output after its source."""
    rows = np.flatnonzero(np.bincount(by_name)[by_name] > 1)
    names, groups = by_name[rows].tolist(), by_name.copy()
    for field in ("attack", "vocoder"):
        values = pool.take(rows, field)[field].to_pylist()
        # A row with no value could be any of the others.
        unsure = {
            name for name, value in zip(names, values, strict=True) if not is_real_value(value)
        }
        first: dict[tuple[int, str], int] = {}
        for row, name, value in zip(rows.tolist(), names, values, strict=True):
            if name not in unsure:
                groups[row] = first.setdefault((groups[row], alphanumeric(value)), row)
    return groups


def _shared_name_findings(pool: Pool, rows: Ints) -> Iterator[AuditFinding]:
    if len(rows):
        ids, parts = pool.ids(rows), [pool.parts[part] for part in np.unique(pool.part_index[rows])]
        names = tuple(part.name for part in parts)
        yield AuditFinding(
            kind="shared-name",
            severity="warning",
            basis="stated",
            summary=f"{pluralize(len(ids), 'name')} in {join_with_and(names)} under different "
            "attacks, taken for different clips",
            ids=ids,
            pins=pin_names(parts),
            parts=names,
        )


def _rows_to_check(pool: Pool, groups: Ints) -> Ints:
    """Return the rows in order of group, without groups that are one clip in several renditions."""
    rows = np.flatnonzero(np.bincount(groups)[groups] > 1)
    rows = rows[groups[rows].argsort(kind="stable")]
    a, b, labels = rows[:-1], rows[1:], pool.codes("label")
    differ = (
        (pool.input_index[a] == pool.input_index[b])
        | pool.apart[pool.part_index[a], pool.part_index[b]]
        | pool.apart[pool.part_index[groups[b]], pool.part_index[b]]
        | (labels[a] != labels[b])
    )
    # A rendition with no splits can stand between two that are apart.
    differ |= np.array([not part.split for part in pool.parts])[pool.part_index[a]] & (
        a != groups[a]
    )
    return np.asarray(rows[np.isin(groups[rows], groups[b[differ & (groups[a] == groups[b])]])])


def _audited_clips(pool: Pool, rows: Ints) -> list[AuditedClip]:
    ids, labels = pool.take(rows, "id", "label").to_pydict().values()
    parts = [pool.parts[part] for part in pool.part_index[rows].tolist()]
    return [
        AuditedClip(pin=part.input.name, id=id, split=part.split, label=label)
        for part, id, label in zip(parts, ids, labels, strict=True)
    ]


def _group_findings(
    pool: Pool, clips: list[AuditedClip], part_indices: list[int], by: Match, is_silent: bool
) -> Iterator[AuditFinding]:
    """Report one group as a leak, a label conflict or a duplicate, or as several of these."""
    parts = [pool.parts[index] for index in part_indices]
    names, pins = tuple(part.name for part in parts), pin_names(parts)
    ids = tuple(dict.fromkeys(clip.id for clip in clips))

    def finding(kind: FindingKind, severity: Severity, detail: str) -> AuditFinding:
        return AuditFinding(
            kind=kind,
            severity=severity,
            basis="stated" if by == "id" else "measured",
            summary=f"{len(clips):,} clips have {MATCH_PHRASES[by]}, {detail}",
            ids=ids,
            pins=pins,
            parts=names,
            by=by,
            clips=tuple(clips),
        )

    apart = [
        (pool.parts[a], pool.parts[b])
        for a in part_indices
        for b in part_indices
        if a < b and pool.apart[a, b]
    ]
    # Two silences are equal without being one recording.
    if apart and not is_silent:
        harmless = all(_have_same_use(a, b) for a, b in apart)
        yield finding("leak", "warning" if harmless else "invalid", f"in {join_with_and(names)}")
    if (labels := _conflicting_labels(clips)) and not is_silent:
        yield finding("label-conflict", "invalid", f"labelled {join_with_and(labels)}")
    if by != "id" and (apart or len(clips) > len(pins)):
        yield finding("duplicate", "warning", f"in {join_with_and(names)}")


def _have_same_use(a: AuditPart, b: AuditPart) -> bool:
    """Return whether both are test sets, or both training sets, of different corpora.

    Such parts may overlap without inflating any result.
    """
    return a.input.corpus != b.input.corpus and a.use == b.use != "unknown"


def _conflicting_labels(clips: Sequence[AuditedClip]) -> list[str]:
    """Return the labels if they conflict. Labels such as 0 and 1 are compared only within a pin."""
    pin_labels = {(clip.pin, clip.label) for clip in clips if clip.label}
    labels = sorted({label for _, label in pin_labels})
    within_a_pin = len(pin_labels) > len({pin for pin, _ in pin_labels})
    return labels if within_a_pin or sum(map(bool, map(known_class, labels))) > 1 else []


def _processed_copy_findings(
    pool: Pool, groups: Ints, links: Sequence[NearDuplicate]
) -> Iterator[AuditFinding]:
    """Report a processed copy where it matters: in a part that is meant to be kept apart.

    A link joins only the first clip with each waveform, so the copies of both ends count too.
    """
    ends = groups[np.array([link[:2] for link in links], np.int64).reshape(-1, 2)]
    crossing = pool.groups_apart(groups, *ends.T)
    rows = np.flatnonzero(np.isin(groups, ends[crossing]))
    members: dict[int, dict[int, list[AuditedClip]]] = defaultdict(lambda: defaultdict(list))
    for row, clip in zip(rows, _audited_clips(pool, rows), strict=True):
        members[groups[row]][pool.part_index[row]].append(clip)
    for index in np.flatnonzero(crossing).tolist():
        link, (left, right) = links[index], (members[group] for group in ends[index])
        apart = [(a, b) for a in left for b in right if pool.apart[a, b]]
        selected = [(left, a) for a in dict(apart)] + [(right, b) for b in {b: a for a, b in apart}]
        clips = tuple(clip for side, index in selected for clip in side[index])
        parts = [pool.parts[index] for _, index in selected]
        names = tuple(dict.fromkeys(part.name for part in parts))
        finding = AuditFinding(
            kind="related",
            severity="warning",
            basis="measured",
            summary=f"{len(clips):,} clips in {join_with_and(names)} are alike, but may not "
            f"be copies: {link.caveat}",
            ids=tuple(dict.fromkeys(clip.id for clip in clips)),
            pins=pin_names(parts),
            parts=names,
            by=None if link.by_waveform else "sketch",
            clips=clips,
        )
        if link.close:
            harmless = all(_have_same_use(pool.parts[a], pool.parts[b]) for a, b in apart)
            finding = replace(
                finding,
                kind="leak",
                severity="warning" if harmless else "invalid",
                summary=f"{len(clips):,} clips have {MATCH_PHRASES['recording']}, in "
                f"{join_with_and(names)}; {link.caveat}",
                by="recording",
            )
        yield finding
