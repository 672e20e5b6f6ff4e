"""Listing the rows of shards that embed audio, as Hugging Face `datasets` writes them."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa

from manilock.containers.arrow_file import ArrowFile
from manilock.containers.audio_columns import cell_hashes, columns_with_audio, may_hold_audio
from manilock.containers.base import FileRef
from manilock.containers.file_kind import ARROW, PARQUET, describe_impostor, file_kind
from manilock.containers.file_stat import stat_signature
from manilock.containers.folder import read_at_most
from manilock.containers.sample_arrays import is_sample_array
from manilock.containers.shard_reader import ArrowShard, Shard, ShardFile, open_shard
from manilock.errors import InputError
from manilock.model.paths import is_contained, media_type, nfc, without_extension
from manilock.model.private_values import redact_value
from manilock.model.rules import Options, Rules
from manilock.tables.hub_features import hub_features
from manilock.tables.protocol import field_name
from manilock.text import truncated_list

#: As --name-column, this names each row by its shard's name and its number.
ROW_NUMBER = "#"
#: As the audio column, this means the default one. A comparison covers every column anyway.
ANY_COLUMN = "*"
_BYTES_COLUMNS = ("audio", "audio_bytes", "bytes", "wav", "flac", "mp3")
_BINARY = (pa.binary(), pa.large_binary(), pa.binary_view())
_RATE_COLUMNS = ("sampling_rate", "sample_rate", "samplerate", "sr", "rate", "fs")
_EMBEDDED = "embedded file name"

Column = list[str | None]


class ShardRows(msgspec.Struct):
    """A shard's rows, and the values of its other columns."""

    items: list[FileRef]
    #: What each row is called, for a recipe's patterns.
    names: list[str]
    fields: dict[str, Column]
    #: The column that holds the clips.
    column: str
    #: The column that names the rows, if one does, and which is therefore not among the fields.
    naming_column: dict[str, Column]
    #: The paths that the rows would have if they were named by something else.
    other_paths: Mapping[str, Callable[[], list[str]]]


class _AudioColumn(msgspec.Struct):
    """A column that can give clips."""

    name: str
    #: Where the data is: the column itself, or a field of it such as `audio.bytes`.
    data: str
    #: Where the sample rate is, if the cells are arrays of samples.
    rate: str | None = None


def read_shard(file: FileRef, rules: Rules, options: Options) -> ShardRows | None:
    """List a Parquet or Arrow file's rows, or return None if it embeds no audio."""
    columns = rules.columns
    if options.name_column:
        columns = columns | dict.fromkeys(("name", "path"), (options.name_column,))
    with _shard_errors(file):
        signature = stat_signature(os.stat(file.file))
        with open_shard(file.file) as shard:
            if (audio := _audio_column(shard, options)) is None:
                return None
            table = _text_columns(shard, audio)
            rates = _rates(table.pop(audio.rate), file.path) if audio.rate else None
            kind = ArrowShard if isinstance(shard, ArrowFile) else Shard
            container = kind(file.path, file.file, signature, audio.data, _groups(shard), rates)
    stem = without_extension(file.path)
    numbered = [f"{stem}/{row}" for row in range(container.starts[-1])]

    embedded_names = table.pop(_embedded_names_column(audio), [])
    name_columns = [
        name
        for kind in ("name", "id")
        for name in table
        if field_name(name) == kind and _can_name_rows(table[name], name, embedded_names)
    ]
    namings: dict[str, Sequence[str | None]] = {f"'{n}' column": table[n] for n in name_columns}
    if embedded_names and all(embedded_names):
        namings[_EMBEDDED] = embedded_names
    namings[ROW_NUMBER] = numbered
    paths = next(iter(namings.values()))
    naming_column = {name: table.pop(name) for name in name_columns[:1]}
    lookup: dict[str, Sequence[str | None]] = {**table, **naming_column, ROW_NUMBER: numbered}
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
    if options.reading > 2:
        for field in filter(chosen.get, chosen):  # As in the protocols that these were copied from.
            fields[field] = [None if value == "-" else value for value in fields[field]]

    def as_paths(values: Sequence[str | None]) -> list[str]:
        if options.reading > 1:
            values = [name and _redact_name(name) for name in values]
        return [
            _row_path(name or numbered[row], embedded_names[row] if embedded_names else None)
            for row, name in enumerate(values)
        ]

    files = [FileRef(path, container, row) for row, path in enumerate(as_paths(paths))]
    row_names = [nfc(name or "") for name in names] if names else [ref.path for ref in files]
    others = {naming: partial(as_paths, values) for naming, values in namings.items()}
    return ShardRows(files, row_names, fields, audio.name, naming_column, others)


def hash_other_audio(file: FileRef, rows: ShardRows, chosen: str) -> dict[str, Column]:
    """Return the cells' hashes for each audio column other than the one that holds the clips.

    If there is such a column, the user must have `chosen` which one holds the clips.
    """
    with _shard_errors(file), open_shard(file.file) as shard:
        others = columns_with_audio(shard, skip=rows.column)
        if others and chosen not in (rows.column, ANY_COLUMN):
            raise InputError(
                f"{file.path} has audio in several columns: "
                f"{truncated_list([rows.column, *others], 12)}. Pin it with --audio-column COLUMN, "
                "naming one that holds one clip in each row. For more than one, make a pin of each."
            )
        return {name: cell_hashes(shard, name) for name in others}


@contextmanager
def _shard_errors(file: FileRef) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        start = read_at_most(file.file, 8192) if os.path.isfile(file.file) else b"\0"
        expected = PARQUET if file.path.lower().endswith(".parquet") else ARROW
        if (kind := file_kind(start)) in (PARQUET, ARROW):
            expected = kind
        elif impostor := describe_impostor(start, expected):
            raise InputError(f"Cannot read {file.path}: {impostor}.") from None
        raise InputError(
            f"{file.path} is not a complete {expected.partition(' ')[2]} ({error}). "
            "Download it again, or leave it out with --exclude."
        ) from None


def _groups(shard: ShardFile) -> list[int]:
    """Return the number of rows in each row group."""
    if isinstance(shard, ArrowFile):
        return [len(batch) for batch in shard.table.to_batches()]
    return [shard.metadata.row_group(i).num_rows for i in range(shard.num_row_groups)]


def _audio_column(shard: ShardFile, options: Options) -> _AudioColumn | None:
    """Return the column that holds the clips, as encoded files or as arrays of samples."""
    schema, chosen = shard.schema_arrow, options.audio_column
    features, candidates = hub_features(schema), []
    for column in schema:
        name = column.name
        if pa.types.is_struct(column.type) and "bytes" in column.type.names:
            if features.get(name, {}).get("_type", "Audio") == "Audio":
                candidates.append(_AudioColumn(name, f"{name}.bytes"))
        elif name in (*_BYTES_COLUMNS, chosen) and column.type in _BINARY:
            candidates.append(_AudioColumn(name, name))
    candidates = [column for column in candidates if not _is_all_null(shard, column.data)]
    if options.reading > 2:
        candidates += _array_columns(schema, chosen)
    return min(
        candidates,
        key=lambda c: (c.name != chosen, bool(c.rate), not c.name.startswith("audio")),
        default=None,
    )


def _array_columns(schema: pa.Schema, chosen: str) -> Iterator[_AudioColumn]:
    """Yield the columns of samples whose rate is given, in a field or in another column."""
    for column in schema:
        name, is_struct = column.name, pa.types.is_struct(column.type)
        fields = column.flatten() if is_struct else [column]
        arrays = [
            field.name
            for field in fields
            if is_sample_array(field.type) and (name == chosen or may_hold_audio(field))
        ]
        known = {*schema.names, *(field.name for field in fields)}
        rates = (start + rate for start in (f"{name}.", f"{name}_", "") for rate in _RATE_COLUMNS)
        if len(arrays) == 1 and (rate := next(filter(known.__contains__, rates), None)):
            yield _AudioColumn(name, arrays[0], rate)


def _rates(values: Column, shard: str) -> list[int]:
    rates = [(value or "").removesuffix(".0") for value in values]
    for row, rate in enumerate(rates):
        if not (rate.isdecimal() and int(rate)):
            raise InputError(
                f"Row {row} of {shard} has {rate or 'nothing'} for its sample rate. Write the "
                "shard again with each row's rate in hertz."
            )
    return list(map(int, rates))


def _embedded_names_column(audio: _AudioColumn) -> str:
    return (
        f"{audio.name}.path"
        if audio.data != audio.name
        else audio.name.removesuffix("bytes") + "path"
    )


def _is_all_null(shard: ShardFile, name: str) -> bool:
    """Return whether a column is empty, as in a table that only points to audio files."""
    if isinstance(shard, ArrowFile):
        return bool(shard.column(name).null_count == len(shard.table))
    metadata = shard.metadata
    index = [metadata.schema.column(i).path for i in range(metadata.num_columns)].index(name)
    chunks = (metadata.row_group(i).column(index) for i in range(metadata.num_row_groups))
    return all(c.is_stats_set and c.statistics.null_count == c.num_values for c in chunks)


def _text_columns(shard: ShardFile, audio: _AudioColumn) -> dict[str, Column]:
    """Read each column of single values as text, with class numbers turned into their names."""
    features = hub_features(shard.schema_arrow)
    wanted = [column.name for column in shard.schema_arrow if is_scalar(column.type)]
    inner = {field.name for column in shard.schema_arrow for field in column.flatten()} - {*wanted}
    wanted += [name for name in (_embedded_names_column(audio), audio.rate) if name in inner]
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
    known = truncated_list(list(table), 12)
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
