"""A manifest's columns while they are being filled in."""

from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc

from manilock.containers.base import FileRef
from manilock.errors import InputError
from manilock.model.manifest import CLIP, REPEAT, SIDECAR, UNLISTED, Manifest
from manilock.model.rules import FIELDS
from manilock.scan.catalogue import Catalogue
from manilock.scan.survey import FileScanner
from manilock.text import pluralize


class Rows:
    def __init__(self, catalogue: Catalogue, entries: Sequence[int]) -> None:
        whole = len(entries) == len(catalogue)

        def chosen(values: Sequence[Any]) -> list[Any]:
            return list(values) if whole else list(map(values.__getitem__, entries))

        self.items: list[FileRef] = chosen(catalogue.items)
        self.columns: dict[str, list[Any]] = {"role": chosen(catalogue.roles)}
        others = [row for row, role in enumerate(self.columns["role"]) if role != CLIP]
        for name in ("id", *catalogue.fields):
            values = chosen(catalogue.ids if name == "id" else catalogue.column(name))
            for row in others if name != "media" else ():
                values[row] = None  # Only a clip has an id or a label.
            if name in ("id", "media") or any(values):
                self.columns[name] = values
        self._fields = [name for name in FIELDS if name in self.columns]
        self.columns["outside"] = [None] * len(entries)

    def add_outside(self, protocol: FileRef) -> None:
        self.items.append(protocol)
        for name, values in self.columns.items():
            values.append({"role": SIDECAR, "outside": True}.get(name))

    def fill(
        self, survey: FileScanner, read: Sequence[int], known: Manifest | None, lenient: bool
    ) -> Manifest:
        """Add what was read. `read` holds each row's index in the survey."""
        self.columns["path"] = [item.path for item in self.items]
        self.columns["sha256"] = list(map(survey.hashes.__getitem__, read))
        if survey.faults:  # A file that was not read must equal no other.
            self.columns["sha256"] = [sha or f"unread-{uuid4()}" for sha in self.columns["sha256"]]
        self.columns["size"] = list(map(survey.sizes.__getitem__, read))
        if any(item.pack.name for item in self.items):
            self.columns["container"] = [item.pack.name for item in self.items]
            self.columns["row"] = [i.key if type(i.key) is int else None for i in self.items]
        self._settle_repeats(lenient, known)

        hashes = pa.array(self.columns["sha256"], pa.string())
        is_audio = pc.equal(pa.array(self.columns["media"], pa.string()), "audio")
        facts = survey.facts_of(pc.if_else(is_audio, hashes, None))
        columns = {
            **self.columns,
            "sha256": hashes,
            **dict(zip(facts.column_names, facts.columns, strict=True)),
        }
        del facts, hashes
        # The batches of facts lay all over the heap, which gives nothing back unasked.
        pa.default_memory_pool().release_unused()
        if survey.faults:
            details = [fault.detail if (fault := survey.faults.get(i)) else None for i in read]
            columns["decode_error"] = pc.coalesce(
                pa.array(details, pa.string()), columns["decode_error"]
            )
        return Manifest.from_columns(columns)

    def clips(self) -> dict[str, FileRef]:
        rows = zip(self.columns["id"], self.columns["role"], self.items, strict=True)
        return {id: item for id, role, item in rows if role == CLIP}

    def _settle_repeats(self, lenient: bool, known: Manifest | None) -> None:
        """Of several files with one id, the first is the clip and the others must equal it."""
        ids, roles, hashes = (self.columns[name] for name in ("id", "role", "sha256"))
        if len(set(ids) - {None}) == roles.count(CLIP):
            return
        clips = [index for index, role in enumerate(roles) if role == CLIP]
        preferred = set(known.values("path")) if known and lenient else set()
        clips.sort(key=lambda i: (self.items[i].path not in preferred, self.items[i].path))
        first: dict[str, int] = {}
        clashes = []
        for index in clips:
            if (clip := first.setdefault(ids[index], index)) == index:
                continue
            roles[index] = REPEAT
            if hashes[index] != hashes[clip] or self._differing_field(clip, index):
                clashes.append((clip, index))
        if clashes and not lenient:
            raise self._clash_error(*clashes[0], len(clashes) - 1)
        for _, index in clashes:
            roles[index] = UNLISTED

    def _differing_field(self, one: int, other: int) -> str | None:
        return next(
            (f for f in self._fields if self.columns[f][one] != self.columns[f][other]), None
        )

    def _clash_error(self, one: int, other: int, more: int) -> InputError:
        first, second = self.items[one], self.items[other]
        same_bytes = self.columns["sha256"][one] == self.columns["sha256"][other]
        differ = f"in {self._differing_field(one, other)}" if same_bytes else "in their bytes"
        extensions = [item.path.rpartition(".")[2] for item in (first, second)]
        glob = second.path if len(set(extensions)) == 1 else f"*.{extensions[1]}"
        way_out = f"Leave one out, as with --exclude '{glob}'."
        if type(second.key) is int:
            way_out = "Name the rows by another column with --name-column, or by number with '#'."
        also = f" So do {pluralize(more, 'more pair')}." if more else ""
        return InputError(
            f"{first} and {second} both have the id {self.columns['id'][one]!r}, but differ "
            f"{differ}.{also} {way_out}"
        )
