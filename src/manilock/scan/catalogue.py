"""Which files are clips, what they are called and what is said of them. No file is read here.

A field comes from the last of these that has a value: a recipe's patterns, a shard's columns, the
recipe's protocols, the user's protocols.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from manilock.containers.base import FileRef
from manilock.containers.contents import Contents
from manilock.errors import InputError
from manilock.model.labels import bonafide_classes, normalise_label
from manilock.model.manifest import CLIP, RESERVED, SIDECAR, UNLISTED, Manifest
from manilock.model.paths import shared_folders, without_extension, without_media_extension
from manilock.model.private_values import redact_column
from manilock.model.rules import FIELDS, ProtocolRule, ReadingVersion, Rules
from manilock.scan.path_parser import PathParser
from manilock.scan.strays import find_namesakes, find_strays
from manilock.tables.hints import path_hints, spelling_hints
from manilock.tables.match import match_rows
from manilock.tables.protocol import ProtocolTable
from manilock.text import truncated_list

Column = list[str | None]
_MEDIA = {"photo": "image", "picture": "image", "speech": "audio", "sound": "audio"}
_MEDIA |= {medium: medium for medium in ("audio", "image", "video")}
_ROOT = r"(?:~?/|[A-Za-z]:[\\/]|\\\\)"
# The folders of a value that is one path, which may hold spaces, or of a path within other text.
_ABSOLUTE_FOLDERS = re.compile(
    rf"^{_ROOT}(?:[^\\/]*[^\\/\s][\\/])+(?=[^\\/\s][^\\/]*$)"
    rf"|(?<![^\s\"'=,;(]){_ROOT}[^\\/\s\"',;]+[\\/](?:(?:[^\\/\s\"',;]+[\\/])+|(?=[\w.]))"
)


class LoadedProtocol(msgspec.Struct, frozen=True):
    """A protocol that has been read."""

    rule: ProtocolRule
    table: ProtocolTable
    by_user: bool
    #: Whether a row without a file stops the pin.
    binding: bool = True


class Catalogue:
    """One entry for each item, and then one for each listed clip that is absent."""

    def __init__(
        self,
        contents: Contents,
        rules: Rules,
        protocols: Sequence[LoadedProtocol],
        reading: ReadingVersion,
        top_folders: str | None = None,
        pinned: Manifest | None = None,
    ) -> None:
        """`top_folders` and `pinned` keep ids and roles as in a pin, whatever came or went."""
        self._reading = reading
        self.items: list[FileRef] = contents.items + contents.ignored_files
        self.paths = [item.path for item in self.items]
        #: For the entry of each absent clip, the protocol that lists it.
        self.absent: dict[int, str] = {}
        self.fields: dict[str, Column] = {}
        #: On the user's protocols: how their rows differ from the files, and likely slips.
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self._namer, self._groups = PathParser(rules.patterns), set[str]()

        first_litter, rows = len(contents.items), contents.names
        media: Column = [*contents.media, *[None] * len(contents.ignored_files)]
        complete = [p for p in protocols if not p.rule.optional]
        recipe_gives_ids = any("id" in p.set or "<id>" in p.regex for p in rules.patterns)
        #: Whether a protocol or a recipe says which files are the clips.
        self.has_list = bool(complete or recipe_gives_ids)
        strays = self._strays(media, pinned) if reading > 1 else set()
        media_paths = [self.paths[i] for i, kind in enumerate(media) if kind and i not in strays]
        self.top_folders = shared_folders(media_paths) if top_folders is None else top_folders
        self.ids: Column = [None] * len(media)

        named = self._apply_patterns(media, rows) if rules.patterns else set()
        names = (name for protocol in protocols for name in protocol.table.names)
        namesakes = find_namesakes(self.paths, media, names) if reading > 1 and protocols else ()
        #: The entries whose ids come from a recipe or an export, and not from their paths.
        self._named = set(named)
        for index, kind in enumerate(media):
            if kind and not self.ids[index] and index not in namesakes:
                self.ids[index] = self._id_from(without_media_extension(self.paths[index]))
        for start, columns in contents.fields:
            self._overlay(columns, start)
        listed = self._apply_protocols(protocols)
        for index in listed:
            if not media[index] or index in namesakes:
                media[index] = media[index] or "audio"
                own = self._id_from(without_extension(self.paths[index]))
                self.ids[index] = self.ids[index] or own

        clips: set[int] | None = None  # Every media file, unless something says which.
        if complete:
            clips = listed
        elif recipe_gives_ids:
            clips = named | listed
        elif strays := strays - listed:
            clips = {index for index, kind in enumerate(media) if kind} - strays
            self.notes.append(
                "Hashed, but not taken for clips: "
                f"{truncated_list(sorted(self.paths[i] for i in strays))}. "
                "To make clips of such images or videos, list all clips with --protocol."
            )
        if reading > 1 and clips is not None:
            self._name_clips(clips, media, rows, top_folders)
        self.roles: Column = [
            (CLIP if clips is None or index in clips else UNLISTED)
            if kind
            else (SIDECAR if index < first_litter else None)
            for index, kind in enumerate(media)
        ]
        self.roles += [CLIP] * len(self.absent)
        self.ignored = self.roles.count(None) + contents.metadata
        stated = self.column("media")
        named_media = {value: value and _MEDIA.get(value.lower()) for value in set(stated)}
        if any(value and not medium for value, medium in named_media.items()):
            self.fields["protocol_media"] = stated  # It means something else, such as "podcast".
        media += [None] * len(self.absent)
        self.fields["media"] = [named_media[a] or b for a, b in zip(stated, media, strict=True)]
        for group in self._groups:
            del self.fields[group]
        if reading > 1:
            self._redact()

    def __len__(self) -> int:
        return len(self.paths)

    def column(self, field: str) -> Column:
        values = self.fields.setdefault(field, [])
        values += [None] * (len(self) - len(values))
        return values

    def with_role(self, role: str) -> list[int]:
        return [index for index, found in enumerate(self.roles) if found == role]

    def relabel(self, labels: Mapping[str, str], bonafide: str) -> None:
        """Turn labels into classes: by the recipe, by --bonafide, and by known spellings."""
        column, meanings = self.column("label"), dict(labels)
        written = {label for label in column if label}
        if bonafide:
            meanings = bonafide_classes(written, bonafide, "the source")
        classes = {label: normalise_label(meanings.get(label, label)) for label in written}
        column[:] = [label and classes[label] for label in column]

    def _strays(self, media: Column, pinned: Manifest | None) -> set[int]:
        strays = find_strays(self.paths, media)
        if pinned and not self.has_list and not {"image", "video"}.isdisjoint(media):
            roles = dict(zip(pinned.values("path"), pinned.values("role"), strict=True))
            for index, kind in enumerate(media):
                if kind in ("image", "video") and (role := roles.get(self.paths[index])):
                    (strays.add if role == UNLISTED else strays.discard)(index)
        return strays

    def _name_clips(
        self, clips: set[int], media: Column, rows: Mapping[int, str], top_folders: str | None
    ) -> None:
        """Cut from ids the folders that the clips share, whatever other files there are."""
        top = shared_folders([self.paths[i] for i in clips]) if top_folders is None else top_folders
        if top != self.top_folders:
            self.top_folders = top
            for index in clips - self._named:
                # A shard's row is audio whatever its name ends in, so a dot may be part of that.
                cut = without_media_extension if index in rows else without_extension
                self.ids[index] = self._id_from(cut(self.paths[index]))
        # A list of ids that names another file must not reach a clip.
        if others := [i for i, kind in enumerate(media) if kind and i not in clips]:
            taken = {self.ids[index] for index in clips}
            for index in others:
                self.ids[index] = None if self.ids[index] in taken else self.ids[index]

    def _redact(self) -> None:
        changed = []
        for name, values in self.fields.items():
            if redacted := redact_column(name, values):
                values[:] = [value and redacted.get(value, value) for value in values]
                changed.append(name)
        if changed:
            self.notes.append(
                "Private paths or secrets are hidden in the manifest's "
                f"{truncated_list(changed, 8)}."
            )

    def _id_from(self, stem: str) -> str:
        return stem.removeprefix(self.top_folders)

    def _apply_patterns(self, media: Column, rows: Mapping[int, str]) -> set[int]:
        """Return the entries that the recipe has an id for."""
        named = set()
        for index, item in enumerate(self.items):
            if media[index]:
                subject = f"{item.pack.name}/{rows[index]}" if index in rows else item.path
                if id := self._note(index, self._namer(subject)):
                    self.ids[index] = id
                    named.add(index)
        return named

    def _note(self, index: int, found: dict[str, str]) -> str | None:
        """Keep what patterns found. Groups that are not fields serve only as protocols' keys."""
        id = found.pop("id", None)
        for field, value in found.items():
            name = field if field in FIELDS else f"${field}"
            if len(self.fields.get(name, ())) <= index:
                self.column(name)
                self._groups |= {name} - set(FIELDS)
            self.fields[name][index] = value
        return id

    def _overlay(self, columns: Mapping[str, Column], start: int = 0) -> None:
        for name, values in columns.items():
            target = self.column(free_name(name, self.fields))
            cleaned = {value: value for value in values}
            if self._reading == 1:  # Later readings redact whole columns, at the end.
                cleaned = {value: value and _ABSOLUTE_FOLDERS.sub("", value) for value in cleaned}
            if name in FIELDS:
                cleaned["-"] = None
            for index, value in enumerate(map(cleaned.__getitem__, values), start):
                if value:
                    target[index] = value

    def _apply_protocols(self, protocols: Sequence[LoadedProtocol]) -> set[int]:
        """Return the entries that the protocols list: the complete ones, where there are any."""
        present, listed = len(self), {False: set[int](), True: set[int]()}
        paths, ids = self.paths[:], self.ids[:]
        absent_names: dict[str, int] = {}
        for by_user in (False, True):
            said: dict[str, Column] = {}
            for protocol in (p for p in protocols if p.by_user == by_user):
                table, entries, rows = protocol.table, list[int](), list[int]()
                for row, found in enumerate(self._match(protocol, paths, ids)):
                    if not found and protocol.binding and not protocol.rule.key:
                        name = table.names[row]
                        if name not in absent_names:
                            absent_names[name] = self._add_absent(name, table.origin)
                        found = (absent_names[name],)
                    entries += found
                    rows += [row] * len(found)
                if table.is_export:  # Its ids hold without the recipe or folders that gave them.
                    for entry, row in zip(entries, rows, strict=True):
                        if id := table.fields["id"][row]:
                            self.ids[entry] = id
                            self._named.add(entry)
                fixed: dict[str, Column] = {
                    field: [value] * len(table.names) for field, value in protocol.rule.set.items()
                }
                self._collect(said, fixed | table.fields, entries, rows, table)
                listed[protocol.rule.optional].update(e for e in entries if e < present)
            self._overlay(said)
        return listed[all(p.rule.optional for p in protocols)]

    def _match(
        self, protocol: LoadedProtocol, paths: list[str], ids: Column
    ) -> Iterator[Sequence[int]]:
        if not (key := protocol.rule.key):
            matches = match_rows(protocol.table, paths, ids)
            if protocol.by_user:
                self.notes += path_hints(protocol.table, matches, paths, ids)
                self.warnings += spelling_hints(protocol.table)
            return iter(matches)
        by_key: dict[str | None, list[int]] = {}
        for index, value in enumerate(self.fields.get(key if key in FIELDS else f"${key}", ())):
            by_key.setdefault(value, []).append(index)
        return (by_key.get(without_media_extension(name), ()) for name in protocol.table.names)

    def _add_absent(self, name: str, origin: str) -> int:
        index = len(self)
        self.paths.append(name)
        self.absent[index] = origin
        id = self._note(index, self._namer(name))
        self.ids.append(id or without_media_extension(_ABSOLUTE_FOLDERS.sub("", name)))
        return index

    def _collect(
        self,
        said: dict[str, Column],
        fields: Mapping[str, Column],
        entries: list[int],
        rows: list[int],
        table: ProtocolTable,
    ) -> None:
        """Add one protocol's values to those of its peers, which must not contradict them."""
        for field, values in fields.items():
            target = said.setdefault(field, [])
            target += [None] * (len(self) - len(target))
            for entry, row in zip(entries, rows, strict=True):
                if (value := values[row]) and (earlier := target[entry]) and earlier != value:
                    raise InputError(
                        f"{table.origin}, line {table.lines[row]}: {table.names[row]!r} has "
                        f"{field} {value!r}, but another protocol gives it {earlier!r}. "
                        "Correct one of them."
                    )
                target[entry] = value or target[entry]


def free_name(name: str, taken: Mapping[str, object]) -> str:
    """Keep a column apart from the manifest's own, also for readers that ignore letter case."""
    if name not in FIELDS and (name.lower() in RESERVED or name.startswith("$")):
        name = f"protocol_{name}"
    return next((other for other in taken if other.lower() == name.lower()), name)
