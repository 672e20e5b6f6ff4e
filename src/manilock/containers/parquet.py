"""Listing the rows of Parquet shards that embed audio, as Hugging Face `datasets` writes them."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from manilock.containers.audio_columns import cell_hashes, columns_with_audio
from manilock.containers.base import FileRef
from manilock.containers.file_stat import stat_signature
from manilock.containers.parquet_reader import Shard, open_parquet
from manilock.errors import InputError
from manilock.model.paths import is_contained, media_type, nfc
from manilock.model.private_values import redact_value
from manilock.model.rules import Options, Rules
from manilock.tables.protocol import field_name
from manilock.text import truncated_list

#: As --name-column, this names each row by its shard's name and its number.
ROW_NUMBER = "#"
#: As the audio column, this means the default one. A comparison covers every column anyway.
ANY_COLUMN = "*"
_BYTES_COLUMNS = ("audio", "audio_bytes", "bytes", "wav", "flac", "mp3")
_BINARY = (pa.binary(), pa.large_binary())


class ShardRows(msgspec.Struct):
    """A shard's rows, and the values of its other columns."""

    items: list[FileRef]
    #: What each row is called, for a recipe's patterns.
    names: list[str]
    fields: dict[str, list[str | None]]
    #: The column that holds the clips.
    column: str


def read_shard(file: FileRef, rules: Rules, options: Options) -> ShardRows | None:
    """List a Parquet file's rows, or return None if it embeds no audio."""
    path, columns = file.file, rules.columns
    if options.name_column:
        columns = columns | dict.fromkeys(("name", "path"), (options.name_column,))
    with _parquet_errors(file.path):
        signature = stat_signature(os.stat(path))
        with open_parquet(path) as shard:
            audio = _audio_column(shard, options.audio_column)
            if audio is None:
                return None
            groups = [shard.metadata.row_group(i).num_rows for i in range(shard.num_row_groups)]
            table = _text_columns(shard, audio)
    container = Shard(file.path, path, signature, audio, groups)
    numbered = [f"{file.path.removesuffix('.parquet')}/{row}" for row in range(sum(groups))]

    embedded_names = table.pop(audio.removesuffix("bytes") + "path", [])
    name_columns = [name for kind in ("name", "id") for name in table if field_name(name) == kind]
    name_column = next(
        (name for name in name_columns if _can_name_rows(table[name], name, embedded_names)), None
    )
    paths = (
        table.pop(name_column)
        if name_column
        else embedded_names
        if embedded_names and all(embedded_names)
        else numbered
    )
    lookup = {**table, name_column or "": paths, ROW_NUMBER: numbered}
    chosen = {field: _first_column(lookup, candidates) for field, candidates in columns.items()}
    names = chosen.pop("name", None)
    if "path" in columns:
        paths = chosen.pop("path") or _raise_missing_column(file.path, columns["path"][0], lookup)

    fields: dict[str, list[str | None]] = {}
    for name, values in table.items():
        field = field_name(name)
        taken = field in (None, "name", "id") or (field != name and field in {*table, *fields})
        fields[name if taken or not field else field] = values
    fields |= {field: values for field, values in chosen.items() if values}
    if options.reading > 1:
        for field in filter(chosen.get, chosen):  # As in the protocols that these were copied from.
            fields[field] = [None if value == "-" else value for value in fields[field]]
        paths = [name and _redact_name(name) for name in paths]
    files = [
        FileRef(
            _row_path(name or numbered[row], embedded_names[row] if embedded_names else None),
            container,
            row,
        )
        for row, name in enumerate(paths)
    ]
    row_names = (
        [nfc(name or "") for name in names] if names else [row_file.path for row_file in files]
    )
    return ShardRows(files, row_names, fields, audio.removesuffix(".bytes"))


def hash_other_audio(file: FileRef, rows: ShardRows, chosen: str) -> dict[str, list[str | None]]:
    """Return the cells' hashes for each audio column other than the one that holds the clips.

    If there is such a column, the user must have `chosen` which one holds the clips.
    """
    with _parquet_errors(file.path), open_parquet(file.file) as shard:
        others = columns_with_audio(shard, skip=rows.column)
        if others and chosen not in (rows.column, ANY_COLUMN):
            raise InputError(
                f"{file.path} has audio in several columns: "
                f"{truncated_list([rows.column, *others], 12)}. Pin it with --audio-column COLUMN, "
                "naming one whose cells are encoded files. For more than one, make a pin of each."
            )
        return {name: cell_hashes(shard, name) for name in others}


@contextmanager
def _parquet_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"{name} is not a complete Parquet file ({error}). "
            "Download it again, or leave it out with --exclude."
        ) from None


def _audio_column(shard: pq.ParquetFile, chosen: str) -> str | None:
    """Return the column that holds whole encoded files, such as `audio.bytes`."""
    features, candidates = _hub_features(shard.schema_arrow), []
    for column in shard.schema_arrow:
        if pa.types.is_struct(column.type) and "bytes" in column.type.names:
            if features.get(column.name, {}).get("_type", "Audio") == "Audio":
                candidates.append(f"{column.name}.bytes")
        elif column.name in (*_BYTES_COLUMNS, chosen) and column.type in _BINARY:
            candidates.append(column.name)
    candidates.sort(key=lambda n: (n.removesuffix(".bytes") != chosen, not n.startswith("audio")))
    return next((name for name in candidates if not _is_all_null(shard.metadata, name)), None)


def _is_all_null(metadata: pq.FileMetaData, name: str) -> bool:
    """Return whether a column is empty, as in a table that only points to audio files."""
    index = [metadata.schema.column(i).path for i in range(metadata.num_columns)].index(name)
    chunks = (metadata.row_group(i).column(index) for i in range(metadata.num_row_groups))
    return all(c.is_stats_set and c.statistics.null_count == c.num_values for c in chunks)


def _text_columns(shard: pq.ParquetFile, audio: str) -> dict[str, list[str | None]]:
    """Read each column of single values as text, with class numbers turned into their names."""
    features = _hub_features(shard.schema_arrow)
    wanted = [column.name for column in shard.schema_arrow if is_scalar(column.type)]
    embedded = audio.removesuffix("bytes") + "path"
    if any(shard.schema.column(i).path == embedded for i in range(shard.metadata.num_columns)):
        wanted.append(embedded)
    table, columns = shard.read(wanted, use_threads=False).flatten(), {}
    for name in table.column_names:
        values, classes = table[name].to_pylist(), features.get(name, {}).get("names")
        if isinstance(classes, list) and pa.types.is_integer(table[name].type):
            names = {**dict(enumerate(classes)), -1: None}
            values = [names.get(value, value) for value in values]
        columns[name] = [None if value in (None, "") else nfc(str(value)) for value in values]
    return columns


def is_scalar(kind: pa.DataType) -> bool:
    """Return whether a column of this type holds single values that can be shown as text."""
    return not pa.types.is_nested(kind) and "binary" not in str(kind)


def _hub_features(schema: pa.Schema) -> dict[str, dict[str, Any]]:
    """Return the column descriptions that Hugging Face `datasets` stores in the schema."""
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        return {name: value for name, value in features.items() if isinstance(value, dict)}
    except (LookupError, ValueError, TypeError, AttributeError):
        return {}


def _can_name_rows(values: list[str | None], column: str, embedded: list[str | None]) -> bool:
    # An id that only counts rows says less than the embedded file names do.
    counts_rows = field_name(column) == "id" and all(v and v.isdecimal() for v in values)
    return all(values) and not (counts_rows and embedded and all(embedded))


def _first_column(
    table: Mapping[str, Sequence[Any]], candidates: Sequence[str]
) -> list[Any] | None:
    """Return the first candidate column that exists. `column.key` reads a key of a JSON column."""
    for name in candidates:
        if name in table:
            return list(table[name])
        column, _, key = name.partition(".")
        if column in table and any(values := [_json_value(text, key) for text in table[column]]):
            return values
    return None


def _json_value(text: str | None, key: str) -> str | None:
    try:
        value = json.loads(text or "")[key]
    except (LookupError, ValueError, TypeError):
        return None
    return None if value in (None, "") else nfc(str(value))


def _raise_missing_column(shard: str, name: str, table: Mapping[str, object]) -> Any:
    known = truncated_list([column for column in table if column], 12)
    raise InputError(f"{shard} has no column '{name}'. Give --name-column one of: {known}.")


def _redact_name(name: str) -> str:
    """Cut a name that holds a private path or a secret to its file name."""
    if not re.search(r"[:~]|(?i:home|user)", name) or redact_value(name) == name:
        return name
    return redact_value(re.split(r"[\\/]", re.sub(r"(://[^?#]*).*", r"\1", name))[-1])


def _row_path(name: str, embedded: str | None) -> str:
    """Make a row's name a relative path, with the embedded file's extension if it has none."""
    path = name.replace("\\", "/")
    if embedded and media_type(embedded) and not media_type(path):
        path += embedded[embedded.rfind(".") :]
    # An absolute path is that of the publisher's machine, and has no place in a manifest.
    return re.sub(r"^(\./)+", "", path) if is_contained(path) else path.rpartition("/")[2]
