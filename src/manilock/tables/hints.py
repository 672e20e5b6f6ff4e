"""Hints about a table that could be read, but may not say what its author meant.

No hint quotes a row's folders, which may be those of someone's machine.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from unicodedata import normalize

from manilock.model.labels import normalise_label
from manilock.model.paths import media_type, without_media_extension
from manilock.tables.match import FileIndices
from manilock.tables.protocol import ProtocolTable
from manilock.text import pluralize, truncated_list


def path_hints(
    table: ProtocolTable,
    matches: Sequence[FileIndices],
    paths: Sequence[str],
    ids: Sequence[str | None],
) -> list[str]:
    """Say how the rows that found a file differ from its path."""
    ways: Counter[str] = Counter()
    for name, files in zip(table.names, matches, strict=True):
        if files and name != ids[files[0]] and not f"/{paths[files[0]]}".endswith(f"/{name}"):
            ways.update(_differences(name, paths[files[0]], ids[files[0]]))
    phrases = [f"{pluralize(rows, 'clip')} {way}" for way, rows in ways.most_common()]
    return (
        [f"{table.origin} names {truncated_list(phrases, 4)}. They were paired by id."]
        if phrases
        else []
    )


def _differences(name: str, path: str, id: str | None) -> Iterable[str]:
    stem, actual = without_media_extension(name), without_media_extension(path)
    written, real = name[len(stem) :].lower(), path[len(actual) :].lower()
    if written and real and written != real:
        yield f"with {written} for {real}"
    stem, actual = "/" + stem.removeprefix("./"), "/" + actual
    if stem == f"/{id}" or actual.endswith(stem):
        return
    if actual.lower().endswith(stem.lower()):
        yield "in another letter case"
    elif "/" in stem[1:]:
        yield "under another folder prefix"


def leading_zero_hints(absent: Iterable[str], paths: Iterable[str]) -> list[str]:
    """Say so if rows that found no file would find one with zeros in front."""
    if numbers := {name for name in absent if name.isdecimal()}:
        for path in filter(media_type, paths):
            stem = without_media_extension(path).rpartition("/")[2]
            if stem not in numbers and (short := stem.lstrip("0") or "0") in numbers:
                return [
                    f"{short} may be {stem} without its leading zeros, which spreadsheets drop. "
                    "Save that column as text."
                ]
    return []


def spelling_hints(table: ProtocolTable) -> list[str]:
    """Name the values of a field that are spelled almost alike, yet count as different."""
    hints = []
    for field in filter(table.fields.__contains__, ("label", "split", "attack")):
        spellings: dict[str, list[str]] = {}
        for value in sorted(filter(None, table.fields[field].distinct)):
            plain = re.sub(r"[\s.]+$", "", normalize("NFKC", value).casefold())
            spellings.setdefault(normalise_label(plain), []).append(repr(value))
        if variants := next((group for group in spellings.values() if len(group) > 1), None):
            hints.append(
                f"{table.origin} spells one {field} in several ways, which count as different: "
                f"{truncated_list(variants)}. Make them equal if they are meant to be."
            )
    return hints
