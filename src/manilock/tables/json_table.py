"""JSON and JSON lines as a table, in the shapes that toolkits and pandas write."""

import json
import re
from collections import Counter
from collections.abc import Collection
from typing import Any

from manilock.errors import InputError
from manilock.model.labels import known_class
from manilock.model.paths import media_type
from manilock.model.splits import split_word
from manilock.tables.header import NAMING, field_name
from manilock.tables.lhotse import is_lhotse, lhotse_clips
from manilock.tables.record_table import (
    UTTERANCE_ID,
    Record,
    RecordTable,
    table_of_records,
    table_of_rows,
)
from manilock.tables.text_table import decode_text

# White space, comment lines, and the fence around text that was copied from Markdown.
_SKIPPED = r"(?:\s|(?://|#|```)[^\n]*+)*+"
# A row of text may begin with a bracket too, as in {data_root}/a.wav or [1] a.wav.
_START = re.compile(rb"(?:\xef\xbb\xbf)?%b(?:\{\s*[\"'}]|\[\s*[\"\[\]{])" % _SKIPPED.encode())
# Python and pandas write NaN for a missing value.
_CONSTANTS = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}
_SPACE = re.compile(_SKIPPED)


def is_json(data: bytes) -> bool:
    return _START.match(data) is not None


def read_json_table(data: bytes, origin: str) -> RecordTable:
    """Read one JSON document, or one value on each line."""
    values, lines = parse_json(data, origin)
    if len(values) == 1 and not _is_record(values[0]):
        values, lines = _unwrap(values[0], origin), []
    elif all(_is_one_entry(value) for value in values):
        values = [row for value in values for row in _unwrap(value, origin)]
    try:
        if not any(isinstance(value, dict) for value in values):
            return table_of_rows([v if isinstance(v, list) else [v] for v in values], origin)
        if not all(isinstance(value, dict) for value in values):
            raise _shape_error(origin)
        if is_lhotse(values[0]):
            values, lines = lhotse_clips(values, origin), []
        elif "audio_filepath" in values[0] and any("offset" in value for value in values):
            values[0].setdefault("duration")  # In NeMo, an offset alone runs to the file's end.
        return table_of_records(values, origin, lines)
    except UnicodeEncodeError:
        raise InputError(f"{origin} has an escape that is not Unicode. Correct it.") from None


def parse_json(data: bytes, origin: str) -> tuple[list[Any], list[int]]:
    """Return the values in a file, with numbers as they are written, and the line of each."""

    def to_object(pairs: list[tuple[str, Any]]) -> Record:
        if len(record := dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise InputError(f"{origin} has the key {key!r} twice in one object. Remove one.")
        return record

    decode = json.JSONDecoder(
        object_pairs_hook=to_object, parse_float=str, parse_int=str, parse_constant=_CONSTANTS.get
    ).raw_decode
    text, values, lines = decode_text(data, origin), [], []
    start, end, line = 0, 0, 1
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line, start = line + text.count("\n", start, space.end()), space.end()
        try:
            value, end = decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{origin}, line {error.lineno}: this is not valid JSON ({error.msg}). Correct "
                "it, or check that the file is complete."
            ) from None
        except RecursionError:
            raise _shape_error(origin) from None
        values.append(value)
        lines.append(line)
    return values, lines


def _is_record(value: object) -> bool:
    """Tell whether a value describes one clip, and does not hold several."""
    return isinstance(value, dict) and any(
        field_name(key) in NAMING
        and isinstance(item, str)
        and (is_lhotse(value) or _is_flat(value))
        for key, item in value.items()
    )


def _is_flat(record: Record) -> bool:
    """Tell a clip's record from a corpus's, such as {"name": "mine", "clips": [{...}]}."""
    return not any(_are_records(item) for item in record.values()) or any(
        isinstance(item, str) and media_type(item) for item in record.values()
    )


def _are_records(value: object) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return bool(items) and all(isinstance(item, dict) for item in items)


def _is_one_entry(value: object) -> bool:
    """Tell whether a line is a map's entry, such as {"a.wav": "real"}."""
    return isinstance(value, dict) and len(value) == 1 and bool(media_type(next(iter(value))))


def _unwrap(document: Any, origin: str) -> list[Any]:
    """Return a document's rows, as records or as lists of cells."""
    if isinstance(document, list):
        return document
    keys, values = list(document), list(document.values())
    nested = [value for value in values if isinstance(value, list | dict)]
    if not nested:
        if _are_files(values):
            return [{UTTERANCE_ID: key, "file": value} for key, value in document.items()]
        return [list(pair) for pair in document.items()]
    if (rows := _pandas_rows(document, origin)) is not None:
        return rows
    if len(nested) == len(values) and not any(map(_is_record, values)):
        for field, spells in (("label", known_class), ("split", _is_split)):
            if all(map(spells, keys)):
                return [
                    {field: key} | _as_record(row, origin)
                    for key, value in document.items()
                    for row in _unwrap(value, origin)
                ]
        is_column = [field_name(key) in NAMING for key in keys]
        if any(is_column) and not any(map(_are_records, values)):
            return _from_columns(document, origin)
    if len(nested) == 1 and _are_records(nested[0]) and not _is_record(nested[0]):
        return _unwrap(nested[0], origin)
    if all(isinstance(value, dict) for value in values):
        # An entry may have an id of its own, but its key is what toolkits call it by.
        return [
            {UTTERANCE_ID: key} | {k: v for k, v in value.items() if k != UTTERANCE_ID}
            for key, value in document.items()
        ]
    if len(nested) == 1 and isinstance(nested[0], list) and not media_type(keys[0]):
        return nested[0]
    if all(isinstance(value, list) for value in values) and all(map(media_type, keys)):
        return [[key, *value] for key, value in document.items()]
    raise _shape_error(origin)


def _pandas_rows(document: Record, origin: str) -> list[Any] | None:
    """Return the rows if `DataFrame.to_json` wrote the document, whose index may be the files."""
    header, data, index = map(document.get, ("columns", "data", "index"))
    if isinstance(data, list) and isinstance(document.get("schema"), dict):
        return data
    if isinstance(data, list) and isinstance(header, list):
        if not (isinstance(index, list) and len(index) == len(data) and _are_files(index)):
            return [header, *data]
        rows = zip(["file", *index], [header, *data], strict=True)
        return [[file, *row] if isinstance(row, list) else row for file, row in rows]
    if not all(isinstance(value, dict) for value in document.values()):
        return None
    first = next(iter(document.values()))
    if list(document) == list(map(str, range(len(document)))) and _is_record(first):
        # Like any bare numbers under "id", these name only segments.
        return [{"id": number} | record for number, record in document.items()]
    is_grouped = any(known_class(key) or _is_split(key) for key in document)
    if _are_files(first) and not is_grouped and not _are_records(first):
        return _from_columns({"file": {file: file for file in first}} | document, origin)
    return None


def _are_files(names: Collection[object]) -> bool:
    return bool(names) and all(isinstance(name, str) and media_type(name) for name in names)


def _is_split(key: str) -> bool:
    # A clip may be called test_001.
    return bool(split_word(key)) and not re.search(r"[\d.]", key)


def _as_record(row: object, origin: str) -> Record:
    if isinstance(row, dict):
        return row
    cells = row if isinstance(row, list) else [row]
    if len(cells) == 1 or (len(cells) == 2 and known_class(str(cells[1]))):
        return dict(zip(("file", "label"), cells, strict=False))
    raise _shape_error(origin)


def _from_columns(columns: dict[str, Any], origin: str) -> list[Record]:
    """Return the rows of lists that are equally long, or of maps with the same keys."""
    maps = [c if isinstance(c, dict) else dict(enumerate(c)) for c in columns.values()]
    if any(column.keys() != maps[0].keys() for column in maps):
        raise InputError(f"The columns of {origin} differ in length. Check that it is complete.")
    return [dict(zip(columns, (column[row] for column in maps), strict=True)) for row in maps[0]]


def _shape_error(origin: str) -> InputError:
    return InputError(
        f"{origin} is JSON, but not a table of clips. Write one object for each clip, such as "
        '{"file": "a.wav", "label": "spoof"}, in a list or one on each line.'
    )
