"""The table of a source's files, which each stage of pinning takes and returns.

It has one row for each file, member of an archive or row of a shard, and, until the selection is
applied, one for each clip that a protocol lists and the source does not have. `COLUMNS` describes
the columns, under the stage that adds them.

The clips' fields, such as `label` or a protocol's own columns, are further columns of text. They
are named `field:NAME`, so that no protocol can collide with the columns here.
"""

import marshal
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from manilock.containers.base import Container, FileRef
from manilock.model.columns import map_values, to_list
from manilock.model.manifest import AUDIO_COLUMNS, SCHEMA, SEGMENT_COLUMNS

_TEXT, _FLAG = pa.string(), pa.bool_()
_DECODED = (*SEGMENT_COLUMNS, *AUDIO_COLUMNS)
#: Name, type and meaning. A flag is never null.
COLUMNS: tuple[tuple[str, pa.DataType, str], ...] = (
    # list_files
    ("path", _TEXT, "Below the source. For an absent clip, the name that its protocol gives it."),
    ("container", pa.int32(), "An index into `FileTable.containers`; null for an absent clip."),
    ("row", pa.int64(), "The row's number in its shard; null for all but a shard's rows."),
    (
        "key",
        pa.binary(),
        "The container's key for the file, marshalled; null if it is `row` or `path`.",
    ),
    ("row_name", _TEXT, "The shard's path and the row's name in it, for a recipe's patterns."),
    ("media_type", _TEXT, "audio, image or video, by the extension, the shard or a protocol."),
    ("ignored", _FLAG, "A file such as .DS_Store, which is pinned only if a protocol lists it."),
    # name_clips
    ("id", _TEXT, "The clip's name in every rendition."),
    ("id_given", _FLAG, "The id is from a recipe or an exported table, and not from the path."),
    ("stray", _FLAG, "An image or video, such as a cover, that seems no part of the corpus."),
    # apply_protocols
    ("span", pa.binary(), "For a segment, its `Span` as MessagePack. Each has a row of its own."),
    ("listed", _FLAG, "A file that a protocol or the recipe names as a clip."),
    ("absent_from", _TEXT, "For an absent clip, the protocol that lists it; otherwise null."),
    # assign_roles
    ("role", _TEXT, "As in a manifest; null for an ignored file that no protocol lists."),
    # select_files
    ("selected", _FLAG, "The file goes into the manifest."),
    # keep_selected
    ("outside", _FLAG, "A protocol that lies outside the source."),
    # hash_and_decode
    ("sha256", _TEXT, "SHA-256 of the bytes."),
    ("size", pa.int64(), "Bytes."),
    ("signature", pa.binary(), "The file's stat signature from when it was read."),
    *((name, SCHEMA.field(name).type, "As in a manifest.") for name in _DECODED),
)
_TYPES = {name: type for name, type, _ in COLUMNS}
_FIELD = "field:"
#: With more files than this, memory is worth saving at some cost in time.
MANY_FILES = 100_000

#: An Arrow array, or a list that is to become one.
Values: TypeAlias = pa.Array | pa.ChunkedArray | Sequence[Any]
#: A flag for each row.
Mask: TypeAlias = pa.Array | pa.ChunkedArray


class FileTable:
    """An Arrow table of files, and the containers that hold them. It is never changed in place."""

    def __init__(self, table: pa.Table, containers: Sequence[Container] = ()) -> None:
        self.table, self.containers = table, containers

    @classmethod
    def from_refs(cls, refs: Sequence[FileRef]) -> "FileTable":
        """Return a table with the columns that say where each of these files is."""
        containers = [ref.container for ref in refs]
        indices = {container: index for index, container in enumerate(dict.fromkeys(containers))}
        has_rows = any(container.has_rows for container in indices)
        columns = {
            "path": _path_array([ref.path for ref in refs]),
            "container": list(map(indices.__getitem__, containers)),
            "row": [ref.row for ref in refs] if has_rows else pa.nulls(len(refs), pa.int64()),
            # A path that is not ASCII may have been escaped, so it cannot stand for the key.
            "key": [
                None
                if (ref.key == ref.path and ref.path.isascii()) or ref.container.has_rows
                else marshal.dumps(ref.key)
                for ref in refs
            ],
        }
        arrays = {name: _as_array(values, _TYPES[name]) for name, values in columns.items()}
        return cls(pa.table(arrays), list(indices))

    @classmethod
    def from_paths(cls, paths: Sequence[str]) -> "FileTable":
        """Return a table of files that are in no container, since they are absent."""
        return cls(pa.table({"path": _path_array(paths)})).with_columns(container=None)

    @classmethod
    def concat(cls, parts: Iterable["FileTable"]) -> "FileTable":
        """Join tables end to end. Where one does not have a column, it is null or false."""
        tables, containers = [], list[Container]()
        for part in parts:
            shifted = pc.add(part["container"], pa.scalar(len(containers), pa.int32()))
            tables.append(part.with_columns(container=shifted).table)
            containers += part.containers
        files = cls(pa.concat_tables(tables, promote_options="default"), containers)
        flags = [column.name for column in files.table.schema if column.type == _FLAG]
        return files.with_columns(**{name: files[name].fill_null(False) for name in flags})

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, column: str) -> pa.ChunkedArray:
        return self.table[column]

    def values(self, column: str, where: Mask | None = None) -> list[Any]:
        """Return a column as a list: all of it, or the rows in which `where` is true."""
        return to_list(self[column] if where is None else self[column].filter(where))

    def has_role(self, role: str) -> Mask:
        return pc.equal(self["role"], role).fill_null(False)

    @property
    def field_names(self) -> list[str]:
        """The clips' fields, in the order in which they were added."""
        names = self.table.column_names
        return [name.removeprefix(_FIELD) for name in names if name.startswith(_FIELD)]

    def field(self, name: str) -> pa.ChunkedArray:
        """Return a field's values, which are all null if nothing has given it."""
        if _FIELD + name in self.table.column_names:
            return self[_FIELD + name]
        return pa.chunked_array([pa.nulls(len(self), _TEXT)])

    def container_names(self) -> pa.ChunkedArray:
        """Return the path of each file's archive or shard, and null for a loose file."""
        return pa.array([c.name for c in self.containers], _TEXT).take(self["container"])

    def refs(self) -> list[FileRef]:
        """Return a reference by which to read each file. No row may be an absent clip."""
        paths = self.values("path")
        keys: list[Any] = paths
        if self["key"].null_count < len(self) or self["row"].null_count < len(self):
            keys = [
                marshal.loads(key) if key else path if row is None else row
                for path, row, key in zip(paths, *map(self.values, ("row", "key")), strict=True)
            ]
        containers = map(self.containers.__getitem__, self.values("container"))
        return list(map(FileRef, paths, containers, keys))

    def with_columns(self, **columns: Values | bool | str | None) -> "FileTable":
        """Add or replace some of `COLUMNS`. A single value stands for every row."""
        arrays = {
            name: pa.repeat(pa.scalar(values, _TYPES[name]), len(self))
            if values is None or isinstance(values, bool | str)
            else _as_array(values, _TYPES[name])
            for name, values in columns.items()
        }
        return self._with(arrays)

    def with_values(self, column: str, where: Mask, values: Sequence[Any]) -> "FileTable":
        """Replace a column's values in the rows in which `where` is true, in order."""
        old, new = self[column].combine_chunks(), pa.array(values, _TYPES[column])
        mask = where.combine_chunks() if isinstance(where, pa.ChunkedArray) else where
        return self._with({column: pc.replace_with_mask(old, mask, new)})

    def with_fields(self, fields: Mapping[str, Values]) -> "FileTable":
        """Add or replace fields."""
        return self._with({_FIELD + name: _as_array(v, _TEXT) for name, v in fields.items()})

    def without_fields(self, names: Iterable[str]) -> "FileTable":
        return FileTable(self.table.drop_columns([_FIELD + n for n in names]), self.containers)

    def only(self, *columns: str) -> "FileTable":
        """Return the table with these columns and those that say where the files are."""
        names = ["path", "container", "row", "key", *columns]
        return FileTable(self.table.select(names), self.containers)

    def filter(self, where: Mask) -> "FileTable":
        if count_true(where) == len(self):  # Arrow would copy every column.
            return self
        return FileTable(self.table.filter(where), self.containers)

    def take(self, rows: pa.Array) -> "FileTable":
        return FileTable(self.table.take(rows), self.containers)

    def slices(self) -> Iterator["FileTable"]:
        """Yield the table in parts, each small enough to be turned into Python objects."""
        for start in range(0, len(self), MANY_FILES):
            yield FileTable(self.table.slice(start, MANY_FILES), self.containers)

    def first_rows(self) -> pa.ChunkedArray:
        """Return for each row the first row of its file, which differs only for a segment."""
        parts = (self[name].cast(_TEXT).fill_null("") for name in ("container", "row", "path"))
        files = pc.binary_join_element_wise(*parts, ":")
        return pc.index_in(files, files)

    def _with(self, arrays: Mapping[str, pa.Array | pa.ChunkedArray]) -> "FileTable":
        columns = dict(zip(self.table.column_names, self.table.columns, strict=True))
        return FileTable(pa.table({**columns, **arrays}), self.containers)


def distinct(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Return each value of a column once, null included."""
    return to_list(column.unique())


def matches(column: pa.ChunkedArray, test: Callable[[Any], bool]) -> Mask:
    """Return where a column's values pass a test."""
    return map_values(column, test, _FLAG)


def is_in(column: pa.ChunkedArray, values: Iterable[str | None]) -> Mask:
    """Return where a column of text has one of these values."""
    return pc.is_in(column, pa.array(values, _TEXT))


def has_text(column: pa.ChunkedArray) -> bool:
    """Tell whether any value of a column is neither null nor empty."""
    return count_true(pc.not_equal(column, "")) > 0


def count_true(mask: Mask) -> int:
    return int(pc.sum(mask).as_py() or 0)


def is_utf8(name: str) -> bool:
    """Tell whether a name from the system is UTF-8, as all text in Arrow must be."""
    return name.isascii() or not re.search("[\ud800-\udfff]", name)


def _as_array(values: Values, type: pa.DataType) -> pa.Array | pa.ChunkedArray:
    return values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, type)


def _path_array(paths: Sequence[str]) -> pa.Array:
    try:
        return pa.array(paths, _TEXT)
    except UnicodeEncodeError:  # An ignored file may have a name that is not UTF-8.
        return pa.array([path.encode(errors="backslashreplace") for path in paths], _TEXT)
