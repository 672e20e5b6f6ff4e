"""The clips of one side of a comparison, by column."""

from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from manilock.model.manifest import Manifest, value_counts


class LazyColumn:
    """An Arrow column that becomes a list, which is far larger, only when edited or iterated."""

    def __init__(self, array: pa.ChunkedArray) -> None:
        self._array, self._edited = array, False
        self._values: list[Any] | None = None

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, row: int) -> Any:
        return self._array[row].as_py() if self._values is None else self._values[row]

    def __setitem__(self, row: int, value: object) -> None:
        self._as_list()[row], self._edited = value, True

    def __iter__(self) -> Iterator[Any]:
        return iter(self._as_list())

    @property
    def array(self) -> pa.ChunkedArray:
        if self._edited:
            self._array, self._edited = pa.chunked_array([self._values], self._array.type), False
        return self._array

    def rows_with(self, values: Collection[object]) -> list[int]:
        """Return the rows whose value is one of `values`."""
        return rows_where(pc.is_in(self.array, pa.array(values, self._array.type)))

    def _as_list(self) -> list[Any]:
        if self._values is None:
            self._values = self._array.to_pylist()
        return self._values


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
