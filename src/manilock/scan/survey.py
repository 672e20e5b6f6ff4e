"""Reading a source's items for a manifest, with the audio facts kept as Arrow columns.

Facts go by SHA-256, so those of an earlier manifest or an interrupted pin serve as new ones do.
"""

from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from manilock.containers.base import FileRef, ReadError
from manilock.errors import SourceError
from manilock.model.manifest import AUDIO_COLUMNS, SCHEMA
from manilock.scan.read import ALWAYS, HashResult, hash_files, start_hashing
from manilock.scan.stat_cache import changed_signatures, start_stat
from manilock.scan.workers import Workers
from manilock.text import truncated_list

AUDIO_INFO_SCHEMA = pa.schema(SCHEMA.field(name) for name in ("path", "sha256", *AUDIO_COLUMNS))


class FileScanner:
    """Its lists have an entry for each item that was given to `start`, in that order."""

    def __init__(
        self,
        workers: Workers,
        decoded: Sequence[pa.Table],
        on_decoded: Callable[[pa.Table], None] | None,
    ) -> None:
        self._workers, self._on_decoded = workers, on_decoded
        self._facts = [table.select(AUDIO_INFO_SCHEMA.names) for table in decoded]
        self._running: list[
            tuple[int, list[list[int]], Iterator[tuple[int, list[HashResult]]]]
        ] = []
        self.items: list[FileRef] = []
        self.hashes: list[str] = []
        self.sizes: list[int] = []
        self.stamps: list[bytes] = []
        self.faults: dict[int, ReadError] = {}

    def start(self, items: Sequence[FileRef], audio: Sequence[bool] | None) -> range:
        """Begin to read, decoding the `audio` items. Return the indices that they will have."""
        first, decode = len(self.items), None
        if audio is not None and items:
            known = self._decoded_hashes()
            pairs = zip(items, audio, strict=True)
            decode = [known.get(item.path, ALWAYS) if wanted else None for item, wanted in pairs]
        self._running.append((first, *start_hashing(items, self._workers, decode)))
        self.items += items
        self.hashes += [""] * len(items)
        self.sizes += [0] * len(items)
        self.stamps += [b""] * len(items)
        return range(first, len(self.items))

    def finish(self) -> None:
        done, hashes, sizes, stamps = 0, self.hashes, self.sizes, self.stamps
        self._workers.progress("Reading", done, len(self.items))
        for first, groups, outcomes in self._running:
            for batch, readings in outcomes:
                facts = []
                for index, reading in zip(groups[batch], readings, strict=True):
                    index += first
                    hashes[index], sizes[index] = reading.sha256, reading.size
                    stamps[index] = reading.stamp
                    if reading.facts:
                        facts.append((self.items[index].path, reading.sha256, *reading.facts))
                    elif reading.fault:
                        self.faults[index] = reading.fault
                if facts:
                    self._keep(facts)
                done += len(readings)
                self._workers.progress("Reading", done, len(self.items))
        self._running = []

    def facts_of(self, hashes: pa.Array) -> pa.Table:
        """Return the audio columns for these bytes. They are null where a hash is."""
        facts = pa.concat_tables([AUDIO_INFO_SCHEMA.empty_table(), *self._facts])
        rows = pc.index_in(hashes, facts["sha256"], skip_nulls=True)
        columns = {name: facts[name] for name in AUDIO_COLUMNS}
        self._facts, facts = [], None
        # One column at a time, so that no second copy of them all is ever held.
        return pa.table({name: columns.pop(name).take(rows) for name in AUDIO_COLUMNS})

    def start_confirming(self, parsed: Sequence[tuple[FileRef, str]]) -> Callable[[], None]:
        """Return a function that raises if a file was written to after its reading began.

        `parsed` are the files, such as protocols, that were also read apart, with their hashes.
        """
        loose = [index for index, item in enumerate(self.items) if not item.pack.name]
        packs = {item.pack for item in self.items if item.pack.name}
        parts = [(pack, *part) for pack in packs for part in pack.stamps().items()]
        files = [item.pack.file + item.key for item in map(self.items.__getitem__, loose)]
        stamping = start_stat(files + [file for _, file, _ in parts], self._workers)

        def confirm() -> None:
            then = [*map(self.stamps.__getitem__, loose), *(stamp for _, _, stamp in parts)]
            moved = changed_signatures(then, stamping()[0])
            doubted = [loose[index] for index in moved if index < len(loose)]
            if packs := {parts[index - len(loose)][0] for index in moved if index >= len(loose)}:
                doubted += [index for index, item in enumerate(self.items) if item.pack in packs]
            self._read_again([*((self.items[i], self.hashes[i]) for i in doubted), *parsed])

        return confirm

    def _read_again(self, expected: Sequence[tuple[FileRef, str]]) -> None:
        again = hash_files([item for item, _ in expected], self._workers, "Confirming")
        pairs = zip(expected, again, strict=True)
        if changed := dict.fromkeys(str(item) for (item, sha), now in pairs if now.sha256 != sha):
            raise SourceError(
                f"{truncated_list(list(changed))} changed while being read, so nothing was "
                "pinned. Wait "
                "until nothing writes to the source, and pin again."
            )

    def _decoded_hashes(self) -> dict[str, str]:
        known: dict[str, str] = {}
        for table in self._facts:
            known.update(zip(table["path"].to_pylist(), table["sha256"].to_pylist(), strict=True))
        return known

    def _keep(self, facts: list[tuple[object, ...]]) -> None:
        columns = zip(zip(*facts, strict=True), AUDIO_INFO_SCHEMA, strict=True)
        table = pa.table(
            [pa.array(values, field.type) for values, field in columns], schema=AUDIO_INFO_SCHEMA
        )
        self._facts.append(table)
        if self._on_decoded:
            self._on_decoded(table)
