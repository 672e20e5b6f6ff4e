"""Check tables in or beside a side that list its clips, but were not read as its protocol."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from manilock.commands.diff.sides.field_matches import align_columns, match_columns
from manilock.commands.diff.sides.pair import redact_manifest, with_classes
from manilock.commands.diff.sides.segments import bounds_agree
from manilock.commands.shared.rendition import OpenRendition
from manilock.containers.contents import read_bytes
from manilock.containers.folder import list_folder
from manilock.errors import ManilockError
from manilock.model.labels import known_class
from manilock.model.paths import without_media_extension
from manilock.model.rules import FIELDS, Options, Rules
from manilock.scan.fields import manifest_column_name
from manilock.scan.manifest_from_table import read_table_as_manifest
from manilock.scan.plan import Plan
from manilock.scan.stages.file_list import list_files
from manilock.scan.summary import Summary
from manilock.tables.csv_escape import EXPORT_COLUMNS
from manilock.tables.header import field_name
from manilock.tables.protocol import read_protocol
from manilock.tables.text_table import MAX_BYTES

_NESTED_SUFFIXES = (".json", ".jsonl", ".yaml", ".yml", ".xml")
_TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".lst", ".list", ".trl", ".trn", *_NESTED_SUFFIXES)
_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods")
_KALDI_TABLE = re.compile(r"(?:^|/)(?:utt2\w+|labels?|keys?|protocol|trials)$", re.IGNORECASE)
_BINARY_SUFFIXES = (*(f"{suffix}.gz" for suffix in _TEXT_SUFFIXES), ".parquet")
_SUFFIXES = (*_TEXT_SUFFIXES, *_BINARY_SUFFIXES)
_DOCUMENTATION = re.compile(r"(?:^|/)(?:readme|licen[cs]e|changelog)[^/]*$", re.IGNORECASE)
_PROBE_BYTES, _MAX_CLASSES, _MAX_TABLES = 65_536, 32, 50


class UnreadTables(NamedTuple):
    """What such tables confirm, and why they leave the comparison incomplete, if they do."""

    #: The fields that such a table gives for every clip, just as the other side has them.
    confirmed: set[str]
    unchecked: list[str]


def check_unread_tables(
    side: OpenRendition, other: OpenRendition, bonafide: str | None
) -> UnreadTables:
    """Compare the unread tables of `side` with the fields of `other`."""
    result = UnreadTables(set(), [])
    fields = [name for name in other.fields if name != "media"]
    if not fields:
        return result
    if other.protocols and other.protocols <= side.sidecars(inside=True).keys():
        # What the user stated for the pin does not come from its protocols.
        result.confirmed.update(set(fields).difference(other.pin.options.set if other.pin else ()))
    advice = f"Pin {side.name} with it" if side.pin else f"If it is {side.name}'s protocol, give it"
    needs_labels = "label" in fields and ("label" in side.borrowed or "label" not in side.fields)
    if needs_labels and not (side.pin or side.has_given_protocol or result.confirmed):
        known = other.sidecars()
        result.unchecked.extend(
            f"{side.name} holds the workbook {path}, which may be its protocol. Give it as "
            "--protocol; or name the right protocol."
            for sha256, path in side.sidecars(inside=True).items()
            if path.lower().endswith(_WORKBOOK_SUFFIXES) and sha256 not in known
        )
    names: set[str] = set()
    matched = 0
    for name, data in chain(_tables_inside(side, other), _tables_beside(side, other)):
        if data is None:
            result.unchecked.append(
                f"{side.name} holds {name}, which may be its protocol, and is not available. "
                f"Compare that file with {other.name}."
            )
            continue
        if hashlib.sha256(data).hexdigest() in other.protocols:
            result.confirmed.update(fields if len(other.protocols) == 1 else ())
            continue
        names = names or _clip_names(side)
        words = set(
            re.findall(r"[^\s,;:|\"'/\\<>{}]+", data[:_PROBE_BYTES].decode(errors="replace"))
        )
        mentions_clips = not names.isdisjoint(map(without_media_extension, words))
        if not mentions_clips and not name.lower().endswith(_BINARY_SUFFIXES):
            continue
        is_nested = needs_labels and name.lower().endswith(_NESTED_SUFFIXES)
        if is_nested and any(known_class(word) or field_name(word) == "label" for word in words):
            result.unchecked.append(
                f"{name}, in or beside {side.name}, seems to label its clips. Give it as "
                "--protocol, as CSV if it is YAML or XML; or name the right protocol."
            )
            break
        try:
            if not (columns := _field_columns(name, data)):
                continue
            matched += 1
            confirmed = (
                None
                if matched > _MAX_TABLES
                else _confirmed_fields(name, data, columns, other, bonafide)
            )
        except ManilockError:
            confirmed = None if mentions_clips and any(map(known_class, words)) else set()
        if confirmed is None:
            result.unchecked.append(
                f"{name}, in or beside {side.name}, lists its clips and does not agree with "
                f"{other.name}. {advice} as --protocol; or name the right protocol."
            )
            break
        result.confirmed.update(confirmed)
    return result


def _may_be_table(path: str) -> bool:
    is_table = path.lower().endswith(_SUFFIXES) or _KALDI_TABLE.search(path)
    return bool(is_table) and not _DOCUMENTATION.search(path)


def _clip_names(side: OpenRendition) -> set[str]:
    clips = side.manifest.clips
    names = (*clips["id"].to_pylist(), *clips["path"].to_pylist())
    return {without_media_extension(name.rpartition("/")[2]) for name in names}


def _field_columns(name: str, data: bytes) -> list[str]:
    """Return a table's columns, less those such as scores and transcripts that hardly repeat."""
    table = read_protocol(data, name)
    limit = max(2, min(_MAX_CLASSES, len(table.names) - 1))
    return [
        manifest_column_name(field, {})
        for field, values in table.fields.items()
        if field != "media"
        and not (table.is_export and field in EXPORT_COLUMNS)
        and any(values)
        and (len(set(values)) <= limit or (field in FIELDS and field != "label"))
    ]


def _confirmed_fields(
    name: str, data: bytes, columns: list[str], other: OpenRendition, bonafide: str | None
) -> set[str] | None:
    """Return the fields that the table confirms for every clip, or None if it may disagree."""
    rules = other.pin.rules if other.pin else Rules()
    table, _ = read_table_as_manifest(data, name, rules, other.manifest, reading=other.reading)
    table = with_classes(redact_manifest(table, other), name, bonafide, other)
    if not bounds_agree(table, other.manifest):
        return None
    shared = [column for column in columns if column in other.fields]
    table_values, other_values = align_columns(
        table, other.manifest, ["id", *shared], ["id", *shared]
    )
    if not table_values["id"]:
        return set()
    if any(
        x and x != y
        for field in shared
        for x, y in zip(table_values[field], other_values[field], strict=True)
    ):
        return None
    unmatched = [
        [field for field in names if field not in (*shared, "media")]
        for names in (columns, other.fields)
    ]
    matching = match_columns(table, other.manifest, unmatched[0], unmatched[1], "label" in shared)
    if matching.ambiguous:
        return None
    covers_all_clips = len(table_values["id"]) == len(other.manifest.clips)
    return (
        {
            *(field for field in shared if table_values[field] == other_values[field]),
            *matching.equal,
        }
        if covers_all_clips
        else set()
    )


def _tables_inside(side: OpenRendition, other: OpenRendition) -> Iterator[tuple[str, bytes | None]]:
    """Yield the tables among a side's files, with None for one that cannot be read any more."""
    if side.pin and not (other.clips_only and "label" not in side.fields):
        return  # A pin states its labels, and its files are compared by their hashes.
    if not side.pin and (not side.root or side.has_given_protocol):
        return
    skipped = side.protocols | other.protocols | other.sidecars().keys()
    candidates = {
        sha256: path
        for sha256, path in side.sidecars(inside=True).items()
        if sha256 not in skipped and _may_be_table(path)
    }
    refs = {}
    if candidates and side.root:
        with suppress(ManilockError, OSError):
            prefix_map = (side.location and side.location.prefix_map) or ("", "")
            plan = Plan(root=side.root, options=Options(), prefix_map=prefix_map)
            listed = list_files(list_folder(plan.root), plan, Summary())
            refs = {ref.path: ref for ref in listed.refs()}
    for sha256, path in candidates.items():
        data = read_bytes(refs[path], MAX_BYTES + 1) if path in refs else None
        if data is None or (len(data) <= MAX_BYTES and hashlib.sha256(data).hexdigest() != sha256):
            yield path, None
        elif not _was_copied_with_protocol(os.path.basename(path), data, other):
            yield path, data


def _tables_beside(side: OpenRendition, other: OpenRendition) -> Iterator[tuple[str, bytes]]:
    """Yield the tables in the folders next to a side."""
    own_name = Path(side.root).name.partition(".")[0]
    for folder in side.neighbours:
        try:
            files = sorted(f for f in Path(folder).iterdir() if _may_be_table(f.name))
        except OSError:
            continue
        for file in files:
            try:
                if not file.is_file() or file.stat().st_size > MAX_BYTES:
                    continue
                data = file.read_bytes()
            except OSError:
                continue
            # Where the copies lie side by side, only its name says which copy a table belongs to.
            is_named = own_name and own_name in file.name
            is_shared = any(file.parent == Path(p).parent for p in other.linked.values())
            if is_shared and (not is_named or str(file) in other.linked.values()):
                continue
            if is_shared or not _was_copied_with_protocol(file.name, data, other):
                yield file.name, data


def _was_copied_with_protocol(name: str, data: bytes, other: OpenRendition) -> bool:
    """Return whether the same file lies beside the pin's protocol, and so is no part of the pin."""
    for protocol in map(Path, other.linked.values()):
        with suppress(OSError):
            if name != protocol.name and protocol.with_name(name).read_bytes() == data:
                return True
    return False
