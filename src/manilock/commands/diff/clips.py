"""The clips of one side of a comparison, by column."""

from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from manilock.model.manifest import Manifest, value_counts


class LazyColumn:
    """Becomes a Python list only if it is edited or walked, since a list takes far more memory."""

    def __init__(self, array: pa.ChunkedArray) -> None:
        self._array, self._edited = array, False
        self._cells: list[Any] | None = None

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, row: int) -> Any:
        return self._array[row].as_py() if self._cells is None else self._cells[row]

    def __setitem__(self, row: int, value: object) -> None:
        self._list()[row], self._edited = value, True

    def __iter__(self) -> Iterator[Any]:
        return iter(self._list())

    @property
    def array(self) -> pa.ChunkedArray:
        if self._edited:
            self._array, self._edited = pa.chunked_array([self._cells], self._array.type), False
        return self._array

    def rows_with(self, values: Collection[object]) -> list[int]:
        return rows_where(pc.is_in(self.array, pa.array(values, self._array.type)))

    def _list(self) -> list[Any]:
        if self._cells is None:
            self._cells = self._array.to_pylist()
        return self._cells


def rows_where(mask: pa.ChunkedArray) -> list[int]:
    return list(pc.indices_nonzero(mask.combine_chunks()).to_pylist())


class ClipColumns:
    def __init__(self, manifest: Manifest) -> None:
        self.table = manifest.clips
        self._columns: dict[str, LazyColumn] = {}
        self._tallies: dict[str, dict[str, int]] = {}

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, column: str) -> LazyColumn:
        if column not in self._columns:
            self._columns[column] = LazyColumn(self.table[column])
        return self._columns[column]

    def tally(self, column: str) -> dict[str, int]:
        if column not in self._tallies:
            self._tallies[column] = value_counts(self.table[column])
        return self._tallies[column]

    def describe(self, row: int) -> str:
        """Return what the manifest says of a clip's audio, as in "16 kHz FLAC/PCM_16"."""
        if not self["rate"][row]:
            return ""
        channels = self["channels"][row]
        layout = {1: "", 2: " stereo"}.get(channels, f" {channels}-channel")
        return f"{self['rate'][row] / 1000:g} kHz{layout} {self['encoding'][row]}"
