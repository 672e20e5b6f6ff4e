"""Applying a selection to a catalogue. Ids are given first, so a selection never changes one."""

import hashlib
from collections.abc import Sequence

import msgspec

from manilock.errors import InputError, UsageError
from manilock.model.manifest import CLIP, SIDECAR, UNLISTED
from manilock.model.selection import Condition, Sample, Selection, allowed_values
from manilock.scan.catalogue import Catalogue
from manilock.tables.hints import leading_zero_hints
from manilock.tables.match import match_rows
from manilock.tables.protocol import ProtocolTable
from manilock.text import pluralize, truncated_list


class NameList(msgspec.Struct, frozen=True):
    """A user's list of ids, or of paths that end in them."""

    origin: str
    names: list[str]


def resolve_ids(catalogue: Catalogue, listed: NameList, partial: bool) -> set[str]:
    """Return the ids that a list names."""
    names = list(dict.fromkeys(listed.names))
    table = ProtocolTable(listed.origin, names, range(1, len(names) + 1), {})
    matches = match_rows(table, catalogue.paths, catalogue.ids)
    ids = [catalogue.ids[found[0]] if found else None for found in matches]
    unknown = [name for name, id in zip(names, ids, strict=True) if not id]
    if unknown and not partial:
        hint = "".join(f" {hint}" for hint in leading_zero_hints(unknown, catalogue.paths))
        raise InputError(
            f"{listed.origin} names {pluralize(len(unknown), 'clip')} that the source does "
            "not have: "
            f"{truncated_list(unknown)}.{hint} Correct the list, or pass --partial to go on "
            "without them."
        )
    return {id for id in ids if id}


def select(
    catalogue: Catalogue, selection: Selection, ids: set[str] | None, exclude_ids: set[str]
) -> list[int]:
    """Return the entries that stay. Absent clips take part, so a partial copy draws the same."""
    clips = _meeting(catalogue, catalogue.with_role(CLIP), selection.where)
    if ids is not None or exclude_ids:
        names = catalogue.ids
        clips = [
            i for i in clips if (ids is None or names[i] in ids) and names[i] not in exclude_ids
        ]
    if selection.exclude_samples:
        dropped = _drawn(catalogue, clips, selection.exclude_samples)
        clips = [index for index in clips if catalogue.ids[index] not in dropped]
    if selection.samples:
        taken = _drawn(catalogue, clips, selection.samples)
        clips = [index for index in clips if catalogue.ids[index] in taken]
    if not clips and selection:
        raise UsageError(f"No clip meets the whole selection ({selection}). Loosen it.")

    unlisted = catalogue.with_role(UNLISTED) if ids is None and not selection.samples else []
    for field, allows in allowed_values(selection.where).items():
        values = catalogue.ids if field == "id" else catalogue.column(field)
        unlisted = [index for index in unlisted if allows(values[index])]
    return sorted(clips + unlisted + catalogue.with_role(SIDECAR))


def select_like(catalogue: Catalogue, selection: Selection, pinned: set[str]) -> list[int]:
    """Return the entries to hold against a pin: its own paths, and all that it could have taken."""
    entries = [entry for entry, role in enumerate(catalogue.roles) if role]
    for field, allows in allowed_values(selection.where).items():
        values, paths = catalogue.ids if field == "id" else catalogue.column(field), catalogue.paths
        entries = [i for i in entries if not values[i] or allows(values[i]) or paths[i] in pinned]
    return entries


def _meeting(catalogue: Catalogue, entries: list[int], where: Sequence[str]) -> list[int]:
    if not where:
        return entries
    columns = {name: catalogue.column(name) for name in catalogue.fields}
    columns = {name: values for name, values in columns.items() if any(values)}
    columns["id"] = catalogue.ids
    for condition in map(Condition.parse, where):
        # A slip of the pen must not quietly select everything, or nothing.
        if condition.field not in columns:
            raise UsageError(
                f"No clip has a field '{condition.field}'. There are: "
                f"{truncated_list(sorted(columns), 12)}. "
                "Fields come from a recipe, a shard or --protocol."
            )
        values = {value or "" for value in columns[condition.field]}
        if condition.value not in values:
            raise UsageError(
                f"No clip has {condition.field} '{condition.value}'. "
                f"Use one of: {truncated_list(sorted(values - {''}), 12)}."
            )
    for field, allows in allowed_values(where).items():
        column = columns[field]
        entries = [index for index in entries if allows(column[index])]
    return entries


def _drawn(catalogue: Catalogue, entries: list[int], draws: Sequence[Sample]) -> set[str | None]:
    drawn: set[str | None] = set()
    for draw in draws:
        ids = {catalogue.ids[index] for index in _meeting(catalogue, entries, draw.where)}
        if len(ids) < draw.count:
            raise UsageError(
                f"Cannot draw {draw}: there are only {len(ids):,} such clips. Ask for fewer."
            )
        ranks = sorted((hashlib.sha256(f"{draw.seed}:{id}".encode()).digest(), id) for id in ids)
        drawn.update(id for _, id in ranks[: draw.count])
    return drawn
