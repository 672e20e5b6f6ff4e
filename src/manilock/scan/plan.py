"""Deciding, before any clip is read, which files go into a manifest and as what."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from manilock.containers.archive import is_archive
from manilock.containers.base import FileRef
from manilock.containers.contents import Contents
from manilock.containers.unopened import find_unopened, require_opened
from manilock.errors import InputError, SourceError
from manilock.model.digest import hash_ids
from manilock.model.manifest import CLIP, SIDECAR, Manifest
from manilock.model.recipe import Recipe
from manilock.model.rules import NEWEST_READING, Options, Rules
from manilock.model.selection import IdList, Selection
from manilock.scan.catalogue import Catalogue
from manilock.scan.protocols import Protocols, missing_error
from manilock.scan.recipe_checks import count_departures
from manilock.scan.rows import Rows
from manilock.scan.select import NameList, resolve_ids, select, select_like
from manilock.tables.hints import leading_zero_hints
from manilock.text import pluralize, truncated_list


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    root: str
    rules: Rules = Rules()
    options: Options = Options(reading=NEWEST_READING)
    #: Outside protocols: name, and path on this machine.
    outside: Mapping[str, str] = {}
    selection: Selection = Selection()
    ids: Sequence[NameList] = ()
    exclude_ids: Sequence[NameList] = ()
    partial: bool = False
    #: An earlier manifest of this data. Clips with its bytes need no decoding.
    known: Manifest | None = None
    #: More such facts, and who is to be told of new ones as they come.
    decoded: Sequence[pa.Table] = ()
    on_decoded: Callable[[pa.Table], None] | None = None
    lenient: bool = False
    #: Set where ids must stay as in a pin, whatever files have come or gone.
    top_folders: str | None = None
    left_out: Collection[str] = ()
    offline: bool = False
    #: What the copy is held against.
    recipe: Recipe | None = None
    rendition: str = ""
    prefix_map: tuple[str, str] = ("", "")


class Choice(msgspec.Struct, kw_only=True):
    """What was decided, apart from the rows themselves."""

    selection: Selection
    #: The ids that `selection.ids` and `selection.exclude_ids` stand for.
    id_lists: tuple[set[str] | None, set[str] | None]
    top_folders: str
    left_out: list[str]
    absent: int
    departures: list[str]
    ignored: int
    #: Each protocol's file, whether it lies outside the source, and the hash that was parsed.
    protocols: list[tuple[FileRef, bool, str]]
    #: False if a protocol was not to be had, so that fields are missing.
    complete: bool
    notes: list[str]
    warnings: list[str]


def choose(plan: Plan, contents: Contents) -> tuple[Choice, Rows, list[int]]:
    """Also return each row's index among the contents' items and then its litter."""
    protocols = Protocols(
        contents, plan.rules, plan.options, plan.selection, plan.outside, plan.offline
    )
    if protocols.missing and not plan.lenient:
        raise missing_error(
            protocols.missing[0], plan.root, protocols.missing[0] in plan.options.protocols
        )
    reading, like = plan.options.reading, plan.known if plan.lenient else None
    catalogue = Catalogue(contents, plan.rules, protocols.listed, reading, plan.top_folders, like)
    if reading > 1 and not plan.lenient:
        _check_unopened(catalogue, {item.pack.name for item in contents.items})
    catalogue.relabel(plan.rules.labels, "" if protocols.missing else plan.options.bonafide)

    for field, value in plan.options.set.items():
        column = catalogue.column(field)
        column[:] = [stated or value for stated in column]

    ids, exclude_ids = (
        {id for listed in lists for id in resolve_ids(catalogue, listed, plan.partial)}
        if lists
        else None
        for lists in (plan.ids, plan.exclude_ids)
    )
    if plan.lenient:
        pinned = set(plan.known.values("path") if plan.known and plan.selection.where else ())
        chosen = select_like(catalogue, plan.selection, pinned)
    else:
        chosen = select(catalogue, plan.selection, ids, exclude_ids or set())
    absent = [entry for entry in chosen if entry in catalogue.absent]
    if absent and not (plan.partial or plan.lenient):
        raise _absent_error(catalogue, absent, len(catalogue.with_role(CLIP)), plan.root)
    entries, left_out = _present(catalogue, chosen, plan.left_out)
    if not plan.lenient:
        _require_something(catalogue, entries, plan)
    departures, lacking = list[str](), 0
    # The user's own list of clips is as good as a list of ids.
    if plan.recipe and not protocols.has_own_list:
        departures, lacking = count_departures(
            catalogue, plan.recipe, plan.rendition, plan.selection, bool(ids), plan.partial
        )

    rows = Rows(catalogue, entries)
    for item, outside, _ in protocols.files:
        if outside:
            rows.add_outside(item)
    listed, unlisted = (
        None if found is None else IdList(count=len(found), sha256=hash_ids(found))
        for found in (ids, exclude_ids)
    )
    choice = Choice(
        selection=replace(plan.selection, ids=listed, exclude_ids=unlisted),
        id_lists=(ids, exclude_ids),
        top_folders=catalogue.top_folders,
        left_out=left_out,
        absent=max(len(absent), lacking),
        departures=departures,
        ignored=catalogue.ignored,
        protocols=protocols.files,
        complete=not protocols.missing,
        notes=contents.notes + catalogue.notes,
        warnings=contents.warnings + catalogue.warnings,
    )
    return choice, rows, entries


def _check_unopened(catalogue: Catalogue, containers: Collection[str | None]) -> None:
    items = catalogue.items
    clips = [items[entry] for entry in catalogue.with_role(CLIP) if entry < len(items)]
    if clips and catalogue.has_list:
        return
    sidecars = [items[entry] for entry in catalogue.with_role(SIDECAR)]
    # A tar that gave clips was read as it should be, and so was a shard that gave rows.
    unopened = find_unopened(
        [item for item in sidecars if item.path not in containers], {i.pack.name for i in clips}
    )
    require_opened(unopened, clips)
    # The listing has a note of its own on archives.
    if paths := [one.item.path for one in unopened if not is_archive(one.item.path)]:
        catalogue.warnings.append(
            f"Not opened, so any clips in them are not in the digest: {truncated_list(paths)}."
        )


def _present(
    catalogue: Catalogue, chosen: Sequence[int], skipped: Collection[str]
) -> tuple[list[int], list[str]]:
    """Return the entries to read, and the paths that are left out."""
    items, roles = catalogue.items, catalogue.roles
    entries = [e for e in chosen if e < len(items)]
    entries = [e for e in entries if items[e].path not in skipped] if skipped else entries
    if len(entries) == len(items) - roles.count(None):
        return entries, []
    # A container with nothing selected in it is left out whole, and need not be there.
    unused = {item.pack.name for item in items} - {items[e].pack.name for e in entries} - {None}
    entries = [e for e in entries if items[e].pack.name or items[e].path not in unused]
    kept = {items[entry].path for entry in entries}
    left_out = {item.path for item, role in zip(items, roles, strict=False) if role} - kept
    return entries, sorted(left_out | {name for name in unused if name})


def _require_something(catalogue: Catalogue, entries: Sequence[int], plan: Plan) -> None:
    roles = Counter(catalogue.roles[entry] for entry in entries)
    if not entries:
        raise SourceError(
            f"{plan.root} holds no file to pin. Check the path, its mount, and any --include or "
            "--exclude."
        )
    if not roles[CLIP] and (plan.rules.patterns or plan.rules.protocols or plan.options.protocols):
        examples = [catalogue.paths[e] for e in entries if catalogue.roles[e] != SIDECAR]
        raise InputError(
            f"No file in {plan.root} is a clip by this recipe or protocol; it holds "
            f"{truncated_list(examples or [catalogue.paths[e] for e in entries])}. Check the "
            "path, or pin "
            "the files as they are with --no-recipe."
        )


def _absent_error(catalogue: Catalogue, absent: list[int], listed: int, root: str) -> InputError:
    origins = truncated_list(sorted({catalogue.absent[entry] for entry in absent}))
    shared = [
        f"{field} {truncated_list(sorted(map(str, values)))}"
        for field in ("split", "speaker", "attack", "label")
        if None not in (values := {catalogue.column(field)[entry] for entry in absent})
        and len(values) <= 3
        and len(values) < len(set(catalogue.column(field)) - {None})
    ]
    group = f" All of them have {' and '.join(shared)}." if shared else ""
    hints = leading_zero_hints((catalogue.paths[entry] for entry in absent), catalogue.paths)
    group += "".join(f" {hint}" for hint in hints)
    return InputError(
        f"{len(absent):,} of the {pluralize(listed, 'clip')} listed in {origins} cannot be "
        "found in "
        f"{root}: {truncated_list([catalogue.paths[entry] for entry in absent])}.{group} "
        "Complete the copy, select what you have with --split or --where, or pin it as it is with "
        "--partial."
    )
