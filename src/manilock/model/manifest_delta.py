"""A delta: a manifest stored as the cells in which it differs from another, its base.

It has a row for each of the manifest's. docs/formats.md specifies its columns.
"""

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from manilock.errors import ProjectError
from manilock.model.base import StoredTable, Value
from manilock.model.manifest import FORMAT_KEY, SCHEMA, Manifest

_HEADER_KEY = b"manilock.delta"
_BASE_ROW, _SET, _CLEAR = "base_row", "set:", "clear:"


class DeltaHeader(Value, frozen=True, kw_only=True):
    base: StoredTable
    #: The manifest's format, and its columns after the fixed ones.
    format: str
    columns: tuple[str, ...] = ()


def compute_delta(manifest: Manifest, base: Manifest, base_name: str) -> pa.Table:
    """Return the table from which `apply_delta` makes `manifest` again."""
    rows = _matching_rows(manifest.table, base.table)
    columns, is_in_place = {_BASE_ROW: rows}, _is_in_place(rows, base)
    for field in manifest.table.schema:
        own, inherited = manifest.table[field.name], _inherited(base, field, rows, is_in_place)
        if own.equals(inherited):
            continue
        is_set = pc.and_(own.is_valid(), pc.not_equal(own, inherited).fill_null(True))
        is_cleared = pc.and_(own.is_null(), inherited.is_valid())
        if pc.any(is_set).as_py():
            columns[_SET + field.name] = pc.if_else(is_set, own, None)
        if pc.any(is_cleared).as_py():
            columns[_CLEAR + field.name] = is_cleared
    others = tuple(manifest.other_columns)
    header = DeltaHeader(base=base_name, format=manifest.format, columns=others)
    return pa.table(columns, metadata={_HEADER_KEY: msgspec.json.encode(header)})


def read_header(schema: pa.Schema, origin: str) -> DeltaHeader:
    try:
        return msgspec.json.decode((schema.metadata or {}).get(_HEADER_KEY, b""), type=DeltaHeader)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise _invalid_error(origin) from None


def apply_delta(delta: pa.Table, base: Manifest, origin: str) -> Manifest:
    """Return the manifest that a delta, which anyone may have made, stands for."""
    header = read_header(delta.schema, origin)
    schema = pa.schema([*SCHEMA, *(pa.field(name, pa.string()) for name in header.columns)])
    allowed = {_BASE_ROW: pa.int64()}
    for field in schema:
        allowed |= {_SET + field.name: field.type, _CLEAR + field.name: pa.bool_()}
    if (
        len(set(schema.names)) < len(schema)
        or _BASE_ROW not in delta.column_names
        or any(allowed.get(field.name) != field.type for field in delta.schema)
    ):
        raise _invalid_error(origin)
    rows, columns = delta[_BASE_ROW], []
    is_in_place = _is_in_place(rows, base)
    # A row that is used many times could fill the memory.
    if not is_in_place and pc.count_distinct(rows).as_py() < len(rows) - rows.null_count:
        raise _invalid_error(origin)
    try:
        for field in schema:
            values = _inherited(base, field, rows, is_in_place)
            if _SET + field.name in delta.column_names:
                values = pc.coalesce(delta[_SET + field.name], values)
            if _CLEAR + field.name in delta.column_names:
                values = pc.if_else(delta[_CLEAR + field.name], None, values)
            columns.append(values)
        table = pa.table(columns, schema=schema.with_metadata({FORMAT_KEY: header.format}))
    except pa.ArrowException:
        raise _invalid_error(origin) from None
    return Manifest.from_table(table, origin)


def _matching_rows(table: pa.Table, base: pa.Table) -> pa.ChunkedArray:
    """Return for each row that of the base with its id, or else its path, or else its bytes."""
    if table.select(["id", "path"]).equals(base.select(["id", "path"])):
        return pa.chunked_array([pa.arange(0, len(table))])
    rows = pa.chunked_array([pa.nulls(len(table), pa.int32())])
    for key in ("id", "path", "sha256"):
        if rows.null_count:
            found = pc.index_in(table[key], base[key], skip_nulls=True)
            is_first = pc.equal(pc.index_in(found, found), pa.arange(0, len(table)))
            is_free = pc.and_not(is_first, pc.is_in(found, rows))
            rows = pc.coalesce(rows, pc.if_else(is_free, found, None))
    return rows.cast(pa.int64())


def _is_in_place(rows: pa.ChunkedArray, base: Manifest) -> bool:
    return bool(rows.equals(pa.chunked_array([pa.arange(0, len(base))])))


def _inherited(
    base: Manifest, field: pa.Field, rows: pa.ChunkedArray, is_in_place: bool
) -> pa.ChunkedArray:
    """Return the base's values of a column in these rows, which are null if it has none."""
    if field.name not in base.table.column_names:
        return pa.chunked_array([pa.nulls(len(rows), field.type)])
    return base.table[field.name] if is_in_place else base.table[field.name].take(rows)


def _invalid_error(origin: str) -> ProjectError:
    return ProjectError(f"{origin} is not a delta that manilock writes. Restore manifests/.")
