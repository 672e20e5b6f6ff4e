"""Find what parts have in common other than recordings: speakers, attacks and ancestry."""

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
    """Yield the findings on shared speakers, attacks, generator lineage and source corpora."""
    for field, kind in _FIELDS.items():
        yield from _shared_values(pool, field, kind)
    for trait in _TRAITS:
        yield from _shared_lineage(pool, trait)
    yield from _shared_sources(pool)


def is_real_value(value: str | None) -> bool:
    """Return whether a value names something, unlike a placeholder such as "-" or a class."""
    return bool(value) and alphanumeric(value or "") not in _PLACEHOLDERS and not known_class(value)


def _relevant_clips(pool: Pool, part: AuditPart, *columns: str) -> pa.Table:
    """Return a part's clips. Bona fide clips have no generator, so they count only for speakers."""
    clips = pool.part_table(part, "label", *columns)
    fake = pc.not_equal(clips["label"], BONAFIDE).fill_null(True)
    return clips if "speaker" in columns else clips.filter(fake)


def _shared_values(pool: Pool, field: str, kind: FindingKind) -> Iterator[AuditFinding]:
    """Compare each part's values with those of the parts before it: train, then dev, then test."""
    if not pool.apart.any():
        return
    order = sorted(range(len(pool.parts)), key=lambda index: pool.parts[index].order)
    tables = [_relevant_clips(pool, part, "id", field) for part in pool.parts]
    values = [set(filter(is_real_value, table[field].unique().to_pylist())) for table in tables]
    for position, index in reversed(list(enumerate(order))):
        part = pool.parts[index]
        overlaps = [
            (pool.parts[other], common)
            for other in order[:position]
            if pool.apart[index, other] and (common := values[index] & values[other])
        ]
        if not overlaps:
            continue
        shared = sorted(set().union(*(common for _, common in overlaps)))
        (first, common), *others = overlaps
        # Two corpora may give one name to different people or systems.
        by_name = any(other.input.corpus != part.input.corpus for other, _ in overlaps)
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
            parts=tuple(member.name for member in parts),
            values=tuple(shared),
        )


def _shared_lineage(pool: Pool, trait: str) -> Iterator[AuditFinding]:
    kind, phrase = _TRAITS[trait]
    # For each value of the trait: the parts that hold each attack.
    parts_by_value: dict[tuple[str, str], dict[str | None, list[int]]] = defaultdict(dict)
    spellings: dict[tuple[str, str], str] = {}
    for index, part in enumerate(pool.parts):
        clips = _relevant_clips(pool, part, trait, "attack")
        pairs = clips.group_by([trait, "attack"], use_threads=False).aggregate([])
        for value, attack in zip(
            pairs[trait].to_pylist(), pairs["attack"].to_pylist(), strict=True
        ):
            if is_real_value(value):
                # An algorithm is named by an attack, which means something only in its corpus.
                key = (
                    (part.input.corpus, value)
                    if trait == "algorithm"
                    else ("", alphanumeric(value))
                )
                spellings.setdefault(key, value)
                parts_by_value[key].setdefault(attack, []).append(index)

    for key, parts_by_attack in sorted(parts_by_value.items()):
        attacks = sorted(filter(None, parts_by_attack))
        part_indices = sorted({index for indices in parts_by_attack.values() for index in indices})
        crosses = bool(pool.apart[np.ix_(part_indices, part_indices)].any())
        # One attack in two parts is a shared attack, and is reported as that.
        if len(attacks) < 2 and not (crosses and (trait == "family" or None in parts_by_attack)):
            continue
        parts, shared_trait = (
            [pool.parts[index] for index in part_indices],
            phrase.format(spellings[key]),
        )
        if crosses:
            sharers = join_with_and(_describe_attacks_by_part(pool, parts_by_attack))
            summary = f"{sharers} share {shared_trait}"
        else:
            summary = (
                f"{join_with_and(attacks)} share {shared_trait}; holding out one attack does not "
                "hold it out"
            )
        yield AuditFinding(
            kind=kind,
            severity="note",
            basis="ancestry",
            summary=summary,
            pins=pin_names(parts),
            parts=tuple(part.name for part in parts),
            values=(spellings[key], *(attack for attack in attacks if attack != spellings[key])),
        )


def _describe_attacks_by_part(
    pool: Pool, parts_by_attack: dict[str | None, list[int]]
) -> list[str]:
    """Return, for example, "A02, A03 (train)" and "A05 (dev)"."""
    grouped: dict[str, list[str]] = {}
    for attack, part_indices in sorted(parts_by_attack.items(), key=lambda entry: entry[0] or ""):
        parts = sorted(
            (pool.parts[index] for index in set(part_indices)), key=lambda p: (p.order, p.start)
        )
        grouped.setdefault(join_with_and([part.name for part in parts], 3), []).append(
            attack or "clips"
        )
    return [
        f"{join_with_and(attacks)} (in {part_names})" for part_names, attacks in grouped.items()
    ]


def _shared_sources(pool: Pool) -> Iterator[AuditFinding]:
    inputs_by_source: dict[str, list[AuditInput]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for audit_input in pool.inputs:
        sources = audit_input.recipe.source_corpora if audit_input.recipe else ()
        for source in sources:
            spellings.setdefault(alphanumeric(source), source)
        # A pin of the source corpus itself is related too.
        for key in {*map(alphanumeric, sources), alphanumeric(audit_input.corpus)}:
            inputs_by_source[key].append(audit_input)
    for key, source in spellings.items():
        if any(a.corpus != b.corpus for a, b in combinations(inputs_by_source[key], 2)):
            pins = tuple(audit_input.name for audit_input in inputs_by_source[key])
            yield AuditFinding(
                kind="shared-source",
                severity="note",
                basis="ancestry",
                summary=f"{join_with_and(pins)} draw on {source}, so they may share speakers or "
                "sentences",
                pins=pins,
                values=(source,),
            )
