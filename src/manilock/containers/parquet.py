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

#: As the naming column: the shard's name and the row's number.
ROW_NUMBER = "#"
#: As the audio column: the usual one. A comparison need not choose, as it covers them all.
ANY_COLUMN = "*"
_BYTES_COLUMNS = ("audio", "audio_bytes", "bytes", "wav", "flac", "mp3")
_BINARY = (pa.binary(), pa.large_binary())


class ShardRows(msgspec.Struct):
    """A shard's rows, and what its other columns say of them."""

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
    with _reading(file.path):
        stamp = stat_signature(os.stat(path))
        with open_parquet(path) as shard:
            audio = _audio_column(shard, options.audio_column)
            if audio is None:
                return None
            groups = [shard.metadata.row_group(i).num_rows for i in range(shard.num_row_groups)]
            table = _text_columns(shard, audio)
    pack = Shard(file.path, path, stamp, audio, groups)
    numbers = [f"{file.path.removesuffix('.parquet')}/{row}" for row in range(sum(groups))]

    embedded = table.pop(audio.removesuffix("bytes") + "path", [])
    naming = [name for kind in ("name", "id") for name in table if field_name(name) == kind]
    usual = next((name for name in naming if _are_names(table[name], name, embedded)), None)
    paths = table.pop(usual) if usual else embedded if embedded and all(embedded) else numbers
    lookup = {**table, usual or "": paths, ROW_NUMBER: numbers}
    chosen = {field: _first_column(lookup, tries) for field, tries in columns.items()}
    names = chosen.pop("name", None)
    if "path" in columns:
        paths = chosen.pop("path") or _no_such_column(file.path, columns["path"][0], lookup)

    fields: dict[str, list[str | None]] = {}
    for name, values in table.items():
        field = field_name(name)
        taken = field in (None, "name", "id") or (field != name and field in {*table, *fields})
        fields[name if taken or not field else field] = values
    fields |= {field: values for field, values in chosen.items() if values}
    if options.reading > 1:
        paths = [name and _public_name(name) for name in paths]
    items = [
        FileRef(_as_path(name or numbers[row], embedded[row] if embedded else None), pack, row)
        for row, name in enumerate(paths)
    ]
    called = [nfc(name or "") for name in names] if names else [item.path for item in items]
    return ShardRows(items, called, fields, audio.removesuffix(".bytes"))


def hash_other_audio(file: FileRef, rows: ShardRows, chosen: str) -> dict[str, list[str | None]]:
    """Return the cells' hashes for each further audio column. The user must have chosen one."""
    with _reading(file.path), open_parquet(file.file) as shard:
        others = columns_with_audio(shard, but=rows.column)
        if others and chosen not in (rows.column, ANY_COLUMN):
            raise InputError(
                f"{file.path} has audio in several columns: "
                f"{truncated_list([rows.column, *others], 12)}. "
                "Pin it with --audio-column COLUMN, naming one whose cells are encoded files. For "
                "more than one, make a pin of each."
            )
        return {name: cell_hashes(shard, name) for name in others}


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"{name} is not a whole Parquet file ({error}). "
            "Download it again, or leave it out with --exclude."
        ) from None


def _audio_column(shard: pq.ParquetFile, chosen: str) -> str | None:
    """Return the column that holds whole encoded files, such as `audio.bytes`."""
    features, found = _features(shard.schema_arrow), []
    for column in shard.schema_arrow:
        if pa.types.is_struct(column.type) and "bytes" in column.type.names:
            if features.get(column.name, {}).get("_type", "Audio") == "Audio":
                found.append(f"{column.name}.bytes")
        elif column.name in (*_BYTES_COLUMNS, chosen) and column.type in _BINARY:
            found.append(column.name)
    found.sort(key=lambda n: (n.removesuffix(".bytes") != chosen, not n.startswith("audio")))
    return next((name for name in found if not _is_all_null(shard.metadata, name)), None)


def _is_all_null(metadata: pq.FileMetaData, name: str) -> bool:
    """Tell a table that only points at audio files from one that holds them."""
    index = [metadata.schema.column(i).path for i in range(metadata.num_columns)].index(name)
    chunks = (metadata.row_group(i).column(index) for i in range(metadata.num_row_groups))
    return all(c.is_stats_set and c.statistics.null_count == c.num_values for c in chunks)


def _text_columns(shard: pq.ParquetFile, audio: str) -> dict[str, list[str | None]]:
    """Read each column of single values as text, with class numbers turned into their names."""
    features = _features(shard.schema_arrow)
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
    return not pa.types.is_nested(kind) and "binary" not in str(kind)


def _features(schema: pa.Schema) -> dict[str, dict[str, Any]]:
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        return {name: value for name, value in features.items() if isinstance(value, dict)}
    except (LookupError, ValueError, TypeError, AttributeError):
        return {}


def _are_names(values: list[str | None], column: str, embedded: list[str | None]) -> bool:
    # An id that only counts rows says less than the embedded file names do.
    counts_rows = field_name(column) == "id" and all(v and v.isdecimal() for v in values)
    return all(values) and not (counts_rows and embedded and all(embedded))


def _first_column(table: Mapping[str, Sequence[Any]], tries: Sequence[str]) -> list[Any] | None:
    for name in tries:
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


def _no_such_column(shard: str, name: str, table: Mapping[str, object]) -> Any:
    known = truncated_list([column for column in table if column], 12)
    raise InputError(f"{shard} has no column '{name}'. Give --name-column one of: {known}.")


def _public_name(name: str) -> str:
    """Cut a name that holds a private path or a secret to its file name."""
    if not re.search(r"[:~]|(?i:home|user)", name) or redact_value(name) == name:
        return name
    return redact_value(re.split(r"[\\/]", re.sub(r"(://[^?#]*).*", r"\1", name))[-1])


def _as_path(name: str, embedded: str | None) -> str:
    """Make a row's name a relative path, with the embedded file's extension if it has none."""
    path = name.replace("\\", "/")
    if embedded and media_type(embedded) and not media_type(path):
        path += embedded[embedded.rfind(".") :]
    # An absolute path is that of the publisher's machine, and has no place in a manifest.
    return re.sub(r"^(\./)+", "", path) if is_contained(path) else path.rpartition("/")[2]
