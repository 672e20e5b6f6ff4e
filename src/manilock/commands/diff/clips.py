"""The clips of one side of a comparison, by column."""

from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from manilock.model.columns import mask_of
from manilock.model.manifest import Manifest, value_counts


class LazyColumn:
    """An Arrow column that becomes a list, which is far larger, only when it is iterated."""

    def __init__(self, array: pa.ChunkedArray) -> None:
        self._array = array
        self._values: list[Any] | None = None
        #: The values that `_array` does not have yet, by row.
        self._edits: dict[int, Any] = {}

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, row: int) -> Any:
        if self._values is not None:
            return self._values[row]
        return self._edits[row] if row in self._edits else self._array[row].as_py()

    def __setitem__(self, row: int, value: object) -> None:
        self._edits[row] = value
        if self._values is not None:
            self._values[row] = value

    def __iter__(self) -> Iterator[Any]:
        if self._values is None:
            self._values = self.array.to_pylist()
        return iter(self._values)

    @property
    def array(self) -> pa.ChunkedArray:
        if self._edits:
            edited = pa.array([self._edits[row] for row in sorted(self._edits)], self._array.type)
            mask = mask_of(self._edits, len(self))
            values = pc.replace_with_mask(self._array.combine_chunks(), mask, edited)
            self._array, self._edits = pa.chunked_array([values]), {}
        return self._array

    def rows_with(self, values: Collection[object]) -> list[int]:
        """Return the rows whose value is one of `values`."""
        return rows_where(pc.is_in(self.array, pa.array(values, self._array.type)))


def rows_where(mask: pa.ChunkedArray) -> list[int]:
    """Return the rows in which `mask` is true."""
    return list(pc.indices_nonzero(mask.combine_chunks()).to_pylist())


class ClipColumns:
    """A manifest's clips, read as `clips[column][row]`. Edits do not change the manifest."""

    def __init__(self, manifest: Manifest) -> None:
        self.table = manifest.clips_by_content
        self._columns: dict[str, LazyColumn] = {}
        self._counts: dict[str, dict[str, int]] = {}

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, column: str) -> LazyColumn:
        if column not in self._columns:
            self._columns[column] = LazyColumn(self.table[column])
        return self._columns[column]

    def value_counts(self, column: str) -> dict[str, int]:
        """Return how many clips have each value of a column."""
        if column not in self._counts:
            self._counts[column] = value_counts(self.table[column])
        return self._counts[column]

    def describe(self, row: int) -> str:
        """Return what the manifest says of a clip's audio, as in "16 kHz FLAC/PCM_16"."""
        if not self["rate"][row]:
            return ""
        channels = self["channels"][row]
        layout = {1: "", 2: " stereo"}.get(channels, f" {channels}-channel")
        return f"{self['rate'][row] / 1000:g} kHz{layout} {self['encoding'][row]}"
