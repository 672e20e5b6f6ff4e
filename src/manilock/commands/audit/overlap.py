"""What parts have in common short of a recording: speakers, attacks, and ancestry."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from manilock.commands.audit.pool import AuditInput, AuditPart, Pool, pin_names
from manilock.model.labels import BONAFIDE, known_class
from manilock.model.recipe import alphanumeric
from manilock.results.audit import AuditFinding, FindingKind
from manilock.text import join_with_and, pluralize

_FIELDS: dict[str, FindingKind] = {"speaker": "shared-speaker", "attack": "shared-attack"}
_TRAITS: dict[str, tuple[FindingKind, str]] = {
    "algorithm": ("shared-algorithm", "{}'s algorithm"),
    "vocoder": ("shared-vocoder", "the vocoder {}"),
    "family": ("shared-family", "the family {}"),
}
_PLACEHOLDERS = {"", "none", "null", "na", "nan", "unknown", "other"}


def find_overlap(pool: Pool) -> Iterator[AuditFinding]:
    for field, kind in _FIELDS.items():
        yield from _shared_values(pool, field, kind)
    for trait in _TRAITS:
        yield from _shared_lineage(pool, trait)
    yield from _shared_sources(pool)


def is_named(value: str | None) -> bool:
    return bool(value) and alphanumeric(value or "") not in _PLACEHOLDERS and not known_class(value)


def _clips_for(pool: Pool, part: AuditPart, *columns: str) -> pa.Table:
    """Whatever a protocol writes there, a bona fide clip has no generator."""
    clips = pool.of(part, "label", *columns)
    fake = pc.not_equal(clips["label"], BONAFIDE).fill_null(True)
    return clips if "speaker" in columns else clips.filter(fake)


def _shared_values(pool: Pool, field: str, kind: FindingKind) -> Iterator[AuditFinding]:
    """Hold each part against those that a detector meets before it."""
    if not pool.apart.any():
        return
    order = sorted(range(len(pool.parts)), key=lambda index: pool.parts[index].order)
    tables = [_clips_for(pool, part, "id", field) for part in pool.parts]
    values = [set(filter(is_named, table[field].unique().to_pylist())) for table in tables]
    for turn, index in reversed(list(enumerate(order))):
        part = pool.parts[index]
        overlaps = [
            (pool.parts[other], common)
            for other in order[:turn]
            if pool.apart[index, other] and (common := values[index] & values[other])
        ]
        if not overlaps:
            continue
        shared = sorted(set().union(*(common for _, common in overlaps)))
        (first, common), *others = overlaps
        # Two corpora may give one name to different people or systems.
        by_name = any(other.subject.corpus != part.subject.corpus for other, _ in overlaps)
        summary = (
            f"{len(common):,} of the {pluralize(len(values[index]), field)} of {part.name} "
            f"{'is' if len(common) == 1 else 'are'} also in {first.name}"
            + "".join(f", {len(common):,} in {other.name}" for other, common in others[:2])
            + (f", and some in {len(others) - 2} more" if len(others) > 2 else "")
            + (", going by name" if by_name else "")
        )
        clips = tables[index].filter(pc.is_in(tables[index][field], pa.array(shared)))
        parts = [part, *(other for other, _ in overlaps)]
        yield AuditFinding(
            kind=kind,
            severity="warning",
            basis="stated",
            summary=summary,
            ids=tuple(clips["id"].to_pylist()),
            pins=pin_names(parts),
            parts=tuple(one.name for one in parts),
            values=tuple(shared),
        )


def _shared_lineage(pool: Pool, trait: str) -> Iterator[AuditFinding]:
    kind, phrase = _TRAITS[trait]
    #: For each value of the trait: the parts that hold each attack.
    users: dict[tuple[str, str], dict[str | None, list[int]]] = defaultdict(dict)
    written: dict[tuple[str, str], str] = {}
    for index, part in enumerate(pool.parts):
        clips = _clips_for(pool, part, trait, "attack")
        pairs = clips.group_by([trait, "attack"], use_threads=False).aggregate([])
        for value, attack in zip(
            pairs[trait].to_pylist(), pairs["attack"].to_pylist(), strict=True
        ):
            if is_named(value):
                # An algorithm is named by an attack, which means something only in its corpus.
                key = (
                    (part.subject.corpus, value)
                    if trait == "algorithm"
                    else ("", alphanumeric(value))
                )
                written.setdefault(key, value)
                users[key].setdefault(attack, []).append(index)

    for key, holders in sorted(users.items()):
        attacks = sorted(filter(None, holders))
        places = sorted({index for found in holders.values() for index in found})
        crosses = bool(pool.apart[np.ix_(places, places)].any())
        # One attack in two parts is a shared attack, and is reported as that.
        if len(attacks) < 2 and not (crosses and (trait == "family" or None in holders)):
            continue
        parts, what = [pool.parts[index] for index in places], phrase.format(written[key])
        if crosses:
            summary = f"{join_with_and(_by_place(pool, holders))} share {what}"
        else:
            summary = (
                f"{join_with_and(attacks)} share {what}; holding out one attack does not "
                "hold it out"
            )
        yield AuditFinding(
            kind=kind,
            severity="note",
            basis="ancestry",
            summary=summary,
            pins=pin_names(parts),
            parts=tuple(part.name for part in parts),
            values=(written[key], *(attack for attack in attacks if attack != written[key])),
        )


def _by_place(pool: Pool, holders: dict[str | None, list[int]]) -> list[str]:
    """Return, for example, "A02, A03 (train)" and "A05 (dev)"."""
    grouped: dict[str, list[str]] = {}
    for attack, places in sorted(holders.items(), key=lambda item: item[0] or ""):
        parts = sorted(
            (pool.parts[index] for index in set(places)), key=lambda p: (p.order, p.start)
        )
        grouped.setdefault(join_with_and([part.name for part in parts], 3), []).append(
            attack or "clips"
        )
    return [f"{join_with_and(attacks)} (in {place})" for place, attacks in grouped.items()]


def _shared_sources(pool: Pool) -> Iterator[AuditFinding]:
    users: dict[str, list[AuditInput]] = defaultdict(list)
    written: dict[str, str] = {}
    for subject in pool.subjects:
        sources = subject.recipe.source_corpora if subject.recipe else ()
        for source in sources:
            written.setdefault(alphanumeric(source), source)
        # A pin of the source corpus itself is related too.
        for key in {*map(alphanumeric, sources), alphanumeric(subject.corpus)}:
            users[key].append(subject)
    for key, source in written.items():
        if any(a.corpus != b.corpus for a, b in combinations(users[key], 2)):
            pins = tuple(subject.name for subject in users[key])
            yield AuditFinding(
                kind="shared-source",
                severity="note",
                basis="ancestry",
                summary=f"{join_with_and(pins)} draw on {source}, so they may share speakers or "
                "sentences",
                pins=pins,
                values=(source,),
            )
