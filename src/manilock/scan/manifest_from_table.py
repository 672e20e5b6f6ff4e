"""A protocol or a list of hashes, taken as the manifest of files that are not here."""

import hashlib
import os
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from manilock.errors import InputError
from manilock.model.columns import to_list
from manilock.model.manifest import (
    CLIP,
    REPEAT,
    SEGMENT_COLUMNS,
    SIDECAR,
    UNLISTED,
    Manifest,
)
from manilock.model.parquet import ColumnTest, all_columns
from manilock.model.paths import (
    OWN_FILES,
    glob_pattern,
    is_ignored,
    media_type,
    shared_folders,
    without_media_extension,
)
from manilock.model.rules import FIELDS, NEWEST_READING, ProtocolRule, ReadingVersion, Rules
from manilock.model.segments import Span
from manilock.scan.fields import Column, manifest_column_name, parse_names
from manilock.scan.path_parser import PathParser
from manilock.tables.cells import Cells
from manilock.tables.checksums import (
    BAG_DECLARATION,
    BAG_MANIFEST,
    is_checksum_list,
    payload_hashes,
    read_checksums,
)
from manilock.tables.hints import path_hints, spelling_hints
from manilock.tables.match import FileIndex, match_rows, name_stem, refuse_repeats
from manilock.tables.protocol import ProtocolTable, read_protocol
from manilock.text import truncated_list

#: The column that has the bounds of a protocol's segments, whose files are not here.
STATED_BOUNDS = "segment bounds"

_SHA256 = re.compile("[0-9a-f]{64}")


def manifest_from_table(
    data: bytes, origin: str, rules: Rules, like: Manifest | None, columns: Sequence[str] = ()
) -> Manifest:
    """Return the manifest that `read_table_as_manifest` gives, without its notes."""
    return read_table_as_manifest(data, origin, rules, like, column_names=columns)[0]


def read_table_as_manifest(
    data: bytes,
    origin: str,
    rules: Rules,
    like: Manifest | None,
    left_out: Sequence[str] = (),
    column_names: Sequence[str] = (),
    reading: ReadingVersion = NEWEST_READING,
    rule: ProtocolRule | None = None,
    needs: ColumnTest = all_columns,
) -> tuple[Manifest, list[str]]:
    """Return a protocol or checksum list as a manifest, and notes on how it differs from `like`.

    Each row takes its id from the clip of `like` that it names, or else from its path. Hashes of
    the files in `left_out`, which the selection of `like` did not take, are dropped. `rule` is
    what a recipe says of this protocol. Fields that fail the test `needs` are dropped.
    """
    if is_checksum_list(data):
        if like and like.has_segments:
            raise InputError(
                f"{origin} lists whole files, and the other side's clips are segments. Check the "
                "files with `sha256sum -c`, or compare with an export in csv."
            )
        hashes = _listed_hashes(data, origin, like)
        table = _clip_table(hashes, origin, like)
        fields, stated_ids = {}, None
    else:
        names = column_names or (rule.columns if rule else ())
        table = read_protocol(data, origin, names, reading, from_recipe=not column_names)
        fields = dict(table.fields)
        hashes, stated_ids = (
            _exported_hashes(table.names, fields) if table.is_export else ({}, None)
        )

    ids = stated_ids or _ids_of_rows(table, rules)
    roles = Cells[str | None](pa.repeat(CLIP, len(ids)))
    notes = spelling_hints(table)
    if like and not table.spans and not (like.has_segments and table.ids):
        id_list, role_list = list(ids), list(roles)
        notes += _match_with_manifest(
            like, left_out if hashes else (), table, bool(hashes), id_list, role_list
        )
        ids, roles = Cells(id_list), Cells(role_list)
    if table.ids and not table.spans:
        refuse_repeats(table)
    if ids.distinct_count < len(ids):
        roles = Cells(_with_repeats(table, hashes, ids, roles))

    if "label" in fields and rules.labels:
        fields["label"] = fields["label"].map(lambda text: text and rules.labels.get(text, text))
    columns = {manifest_column_name(name, ()): values.array for name, values in fields.items()}
    columns = {name: values for name, values in columns.items() if needs(name)}
    columns |= {"path": table.names.array, "id": ids.array, "role": roles.array}
    if table.spans and hashes:
        bounds = [(int(s.start), int(s.end)) if s.end else (None, None) for s in table.spans]
        columns |= dict(zip(SEGMENT_COLUMNS, map(list, zip(*bounds, strict=True)), strict=True))
    elif table.spans:
        columns[STATED_BOUNDS] = list(_stated_bounds(table, like))
    if hashes:
        sidecars = sorted(hashes.keys() - set(table.names))
        paths = [*table.names, *sidecars]
        columns |= {
            "path": paths,
            "id": [*ids, *[None] * len(sidecars)],
            "role": [*roles, *[SIDECAR] * len(sidecars)],
            "sha256": list(map(hashes.get, paths)),
        }
    rows = Manifest.from_columns(columns).table
    return Manifest(rows.filter(rows["role"].is_valid()) if None in roles else rows), notes


def describe_segment(file: str, span: Span) -> str:
    """Return a segment as `STATED_BOUNDS` has it, such as "talk (1.5-4 s)"."""
    return f"{file} ({span})"


def short_names(paths: Sequence[str]) -> list[str]:
    """Return what `STATED_BOUNDS` calls each file: no extension, and no folder that all share."""
    top = shared_folders(paths)
    return [name_stem(path).removeprefix(top) for path in paths]


def _file_names(names: Sequence[str], like: Manifest | None) -> list[str]:
    """Return each row's file by the name that `like` has for it, if it has that file."""
    if not like:
        return short_names(names)
    paths = list(dict.fromkeys(like.clips["path"].to_pylist()))
    index, known = FileIndex(paths, paths), short_names(paths)
    found = {name: index.find(name) for name in set(names)}
    return [known[found[name][0]] if len(found[name]) == 1 else name for name in names]


def _stated_bounds(table: ProtocolTable, like: Manifest | None) -> Iterator[str | None]:
    """Yield each row's bounds: in frames where `like` knows the clip's rate, or else as stated."""
    columns = map(like.values, ("id", "rate", "frames", SEGMENT_COLUMNS[1])) if like else ()
    known = {id: values for id, *values in zip(*columns, strict=True)}
    names = _file_names(list(table.names), like)
    for id, name, span in zip(table.ids or (), names, table.spans or (), strict=True):
        rate, frames, is_segment = known.get(id, (None, None, None))
        if rate and frames:
            start, stop = span.frames(rate)
            reaches_end = stop and not is_segment and stop >= frames
            span = Span(start, None if reaches_end else stop, in_seconds=False)
        yield describe_segment(name, span) if span.start or span.end else None


def _ids_of_rows(table: ProtocolTable, rules: Rules) -> Cells[str | None]:
    """Return the ids that a pin would have: a recipe's, the protocol's, or those of the paths."""
    if not table.ids:
        return _ids_from_names(table.names, rules)
    if table.spans or not rules.patterns:
        return table.ids
    parse = PathParser(rules.patterns)
    return Cells(parse(n).get("id") or id for n, id in zip(table.names, table.ids, strict=True))


def _ids_from_names(names: Cells[str], rules: Rules) -> Cells[str | None]:
    """Return the id that a pattern gives each name, or else its path below the shared folders."""
    top = shared_folders(list(pc.min_max(names.array).as_py().values()) if names else [])
    if not (rules.patterns or top or names.containing(".")):
        return names
    parse = PathParser(rules.patterns)
    return Cells(
        parse(name).get("id") or without_media_extension(name).removeprefix(top) for name in names
    )


def _with_repeats(
    table: ProtocolTable,
    hashes: Mapping[str, str],
    ids: Sequence[str | None],
    roles: Sequence[str | None],
) -> Iterator[str | None]:
    """Yield each row's role. An id may come again only for a file with the same hash."""
    first_rows: dict[str, int] = {}
    for row, (id, name, role) in enumerate(zip(ids, table.names, roles, strict=True)):
        first = first_rows.setdefault(id, row) if id else row
        if first != row and not (hashes and hashes[table.names[first]] == hashes[name]):
            problem = (
                f"{name!r} is listed twice"
                if name == table.names[first]
                else f"{table.names[first]!r} and {name!r} have the same id"
            )
            lines = f"lines {table.lines[first]} and {table.lines[row]}"
            raise InputError(f"{table.origin}, {lines}: {problem}. Remove one of the rows.")
        yield role if first == row else REPEAT


def protocol_rule(rules: Rules, file: str, data: bytes) -> ProtocolRule | None:
    """Return the rule for a protocol file: the one with its hash, or else the one with its path."""
    sha256, path = hashlib.sha256(data).hexdigest(), os.path.abspath(file).replace(os.sep, "/")
    by_hash = (rule for rule in rules.protocols if rule.sha256 == sha256)
    by_path = (rule for rule in rules.protocols if glob_pattern([rule.path]).fullmatch(path))
    return next(chain(by_hash, by_path), None)


def with_recipe_fields(manifest: Manifest, rules: Rules, rule: ProtocolRule | None) -> Manifest:
    """Add the fields that a protocol's rule sets, and those that patterns read from the names."""
    table = manifest.table
    names = pc.if_else(table["id"].is_valid(), table["path"], None)
    _, parsed = parse_names(to_list(names), rules)
    fixed = rule.set if rule else {}
    for field in (parsed.keys() | fixed.keys()) & set(FIELDS):
        values = fixed.get(field) or pa.array(parsed[field], pa.string())
        column = pc.coalesce(table[field], values)
        table = table.set_column(table.column_names.index(field), field, column)
    return Manifest(table)


def _listed_hashes(data: bytes, origin: str, like: Manifest | None) -> dict[str, str]:
    """Return the SHA-256 of each file in a checksum list, but for those that no pin would have."""
    hashes, own_name = read_checksums(data, origin), os.path.basename(origin)
    known = set(like.values("path")) if like else set()
    if own_name.endswith(BAG_MANIFEST) and BAG_DECLARATION not in known:
        hashes = payload_hashes(hashes, known)
    hashes = {_intended_path(path, hashes, known): sha256 for path, sha256 in hashes.items()}
    # A list that is written into the folder that it lists has a line for itself.
    return {
        path: sha256
        for path, sha256 in hashes.items()
        if path in known or not (is_ignored(path) or path == own_name or _is_own_file(path))
    }


def _intended_path(path: str, listed: Container[str], known: Container[str]) -> str:
    """Undo an editor's trailing spaces and Windows's backslashes, unless a file has them."""
    if path in known:
        return path
    intended = path.rstrip(" \t")
    if "/" not in intended:
        intended = intended.replace("\\", "/").removeprefix("./")
    return (
        intended if intended not in listed and (intended in known or media_type(intended)) else path
    )


def _is_own_file(path: str) -> bool:
    return not media_type(path) and OWN_FILES.search(path) is not None


def _clip_table(hashes: Mapping[str, str], origin: str, like: Manifest | None) -> ProtocolTable:
    """Return the clips in a checksum list, as a protocol with no fields."""
    clips = set(like.clips["path"].to_pylist()) if like else set()
    names = [path for path in hashes if path in clips or media_type(path)]
    if clips and not names:
        raise InputError(
            f"{origin} lists no clips, only {truncated_list(list(hashes)) or 'ignored files'}. "
            "Unpack any archive, and make the list from the files in it."
        )
    return ProtocolTable(origin, Cells(names), range(1, len(names) + 1), {})


def _exported_hashes(
    names: Sequence[str], fields: dict[str, Cells[str | None]]
) -> tuple[dict[str, str], Cells[str | None] | None]:
    """Take the hashes and ids out of the fields of a table that `export` wrote."""
    hashes = [value for value in fields.get("sha256", ()) if value and _SHA256.fullmatch(value)]
    if len(hashes) < len(names) or not all(fields.get("id", [None])):
        return {}, None
    del fields["sha256"]
    return dict(zip(names, hashes, strict=True)), fields.pop("id")


def _match_with_manifest(
    like: Manifest,
    left_out: Sequence[str],
    table: ProtocolTable,
    has_hashes: bool,
    ids: Column,
    roles: Column,
) -> list[str]:
    """Set each row's id and role to those of the file that it names, and return notes.

    A row that names a file that was left out gets no role.
    """
    known_ids, paths = like.values("id"), like.values("path")
    keys = [
        id or (path if role == UNLISTED else None)
        for id, path, role in zip(known_ids, paths, like.values("role"), strict=True)
    ]
    left_out = [path for path in left_out if media_type(path)]
    try:
        matches = match_rows(table, paths + left_out, keys + left_out, any_case=not has_hashes)
    except InputError:
        if not has_hashes:
            raise
        # A list of files may well hold two copies of one clip. Then only whole paths count.
        rows = {path: (row,) for row, path in enumerate(paths + left_out)}
        matches = [rows.get(name, ()) for name in table.names]
    for row, indices in enumerate(matches):
        if indices and indices[0] >= len(paths):
            ids[row] = roles[row] = None
        elif indices and known_ids[indices[0]]:
            ids[row] = known_ids[indices[0]]
        elif indices and has_hashes:
            ids[row], roles[row] = None, UNLISTED
    return [] if has_hashes else path_hints(table, matches, paths, keys)
