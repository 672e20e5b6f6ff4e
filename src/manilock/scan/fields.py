"""Putting what patterns, shards and protocols say of clips into the table of files.

A field's value comes from the last of these that has one: a recipe's patterns, a shard's columns,
the recipe's protocols, the user's protocols.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from manilock.model.columns import map_values
from manilock.model.manifest import RESERVED
from manilock.model.rules import FIELDS, ReadingVersion, Rules
from manilock.scan.file_table import FileTable, is_in
from manilock.scan.path_parser import PathParser

Column = list[str | None]

#: Starts the name of a pattern's group that is not a field, and serves only as a protocol's key.
GROUP_PREFIX = "$"
_ROOT = r"(?:~?/|[A-Za-z]:[\\/]|\\\\)"
# The folders of a value that is one path, which may hold spaces, or of a path within other text.
_ABSOLUTE_FOLDERS = re.compile(
    rf"^{_ROOT}(?:[^\\/]*[^\\/\s][\\/])+(?=[^\\/\s][^\\/]*$)"
    rf"|(?<![^\s\"'=,;(]){_ROOT}[^\\/\s\"',;]+[\\/](?:(?:[^\\/\s\"',;]+[\\/])+|(?=[\w.]))"
)


def parse_names(names: Sequence[str | None], rules: Rules) -> tuple[Column, dict[str, Column]]:
    """Return the id and the fields that a recipe's patterns give each name that is not None."""
    parse, fields = PathParser(rules.patterns), dict[str, Column]()
    for index, name in enumerate(names if rules.patterns else ()):
        for group, value in parse(name).items() if name is not None else ():
            if group not in fields:
                fields[group] = [None] * len(names)
            fields[group][index] = value
    ids = fields.pop("id", None) or [None] * len(names)
    return ids, {group_field(group): values for group, values in fields.items()}


def group_field(group: str) -> str:
    """Return the name under which the table has the values of a pattern's group."""
    return group if group in FIELDS else GROUP_PREFIX + group


def overlay_fields(
    files: FileTable,
    columns: Mapping[str, Column],
    reading: ReadingVersion,
    other_names: Iterable[str] = (),
) -> FileTable:
    """Write a shard's or protocol's columns over the fields, wherever they have a value.

    A column takes the spelling of a field, or of one of `other_names`, that differs only in case.
    """
    for name, values in columns.items():
        column = pa.array(values + [None] * (len(files) - len(values)), pa.string())
        if name in FIELDS:
            column = pc.if_else(pc.equal(column, "-"), None, column)
        if reading == 1:  # Later readings redact whole columns, in `clean_fields`.
            column = map_values(column, lambda value: value and without_absolute_folders(value))
        is_blank = is_in(column, ["", None])
        field = manifest_column_name(name, [*other_names, *files.field_names])
        files = files.with_fields({field: pc.if_else(is_blank, files.field(field), column)})
    return files


def without_absolute_folders(text: str) -> str:
    """Cut each absolute path in a text down to its file name."""
    return _ABSOLUTE_FOLDERS.sub("", text)


def manifest_column_name(name: str, taken: Iterable[str]) -> str:
    """Return a column's name in a manifest, where no two names may differ only in letter case.

    The manifest's own names get a prefix, and a name in `taken` is spelt as it is there.
    """
    if name not in FIELDS and (name.lower() in RESERVED or name.startswith(GROUP_PREFIX)):
        name = f"protocol_{name}"
    return next((other for other in taken if other.lower() == name.lower()), name)
