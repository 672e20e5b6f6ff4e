"""Finding where each cell of a Parquet column lies in its file, so that one can be read alone.

A Parquet reader unpacks a whole page for one cell, and a page of audio is often a whole row group.
But cells lie end to end in their pages, and Snappy packs each 64 KiB on its own. No encoding is
read here: the cells that Arrow gives are looked for, and an index is made only if all are found.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from xxhash import xxh3_128_digest

_BLOCK = 1 << 16
# What may lie between two cells: a page's header, its null marks, a dictionary's indices.
_MAX_GAP = 1 << 14
_MAX_HEADER = 1 << 16
_SNAPPY = pa.Codec("snappy")
# Types in Thrift's compact protocol, and fields of Parquet's PageHeader and DataPageHeaderV2.
_TRUE, _FALSE, _BYTES, _STRUCT = 1, 2, 8, 12
_PAGE_LENGTH, _V2, _V2_LEVELS, _V2_PACKED = 3, 8, (5, 6), 7
_NOT_AS_EXPECTED = (
    ArithmeticError,
    AttributeError,
    LookupError,
    OSError,
    RecursionError,
    TypeError,
    ValueError,
)


class _Block(NamedTuple):
    """Its place and length in the file, and what it unpacks to."""

    offset: int
    length: int
    size: int
    packed: bool


class CellIndex:
    """For one column of one row group. It takes 16 bytes a row and 40 a block."""

    def __init__(self) -> None:
        #: Each block's fields in turn, and where its content starts among the unpacked pages.
        self._blocks, self._starts = array("q"), array("q", [0])
        #: Each cell's place among the unpacked pages, and its length; -1 for null.
        self._places, self._lengths = array("q"), array("q")

    @classmethod
    def of(
        cls, file: BinaryIO, chunk: pq.ColumnChunkMetaData, cells: Iterable[bytes | None]
    ) -> "CellIndex | None":
        """Return None if the column is compressed, encoded or damaged so that it has no index."""
        if chunk.compression not in ("SNAPPY", "UNCOMPRESSED"):
            return None
        index, length = cls(), chunk.total_compressed_size
        start = chunk.dictionary_page_offset or chunk.data_page_offset
        whole = [_Block(start, length, length, packed=False)]
        try:
            for block in _blocks(file, start, length) if chunk.compression == "SNAPPY" else whole:
                index._blocks.extend(block)
                index._starts.append(index._starts[-1] + block.size)
            index._find(file, cells)
        except _NOT_AS_EXPECTED:
            return None
        return index

    def cell(self, file: BinaryIO, row: int) -> bytes | None:
        length = self._lengths[row]
        return None if length < 0 else self._read(file, self._places[row], length)

    def _find(self, file: BinaryIO, cells: Iterable[bytes | None]) -> None:
        seen: dict[bytes, int] = {}  # A dictionary holds a repeated cell once.
        position = 0
        for cell in cells:
            place = 0
            if cell:
                window = self._read(file, position, _MAX_GAP + len(cell))
                found = window.find(len(cell).to_bytes(4, "little") + cell[:64]) + 4
                if found >= 4 and window.startswith(cell, found):
                    place = seen[xxh3_128_digest(cell)] = position + found
                    position = place + len(cell)
                else:
                    place = seen[xxh3_128_digest(cell)]
            self._places.append(place)
            self._lengths.append(-1 if cell is None else len(cell))

    def _read(self, file: BinaryIO, place: int, length: int) -> bytes:
        end, parts = min(place + length, self._starts[-1]), []
        for n in range(bisect_right(self._starts, place) - 1, bisect_left(self._starts, end)):
            block = _Block._make(self._blocks[4 * n : 4 * n + 4])
            first, last = max(place - self._starts[n], 0), min(end - self._starts[n], block.size)
            if block.packed:
                # After its size, a block is a Snappy stream of its own.
                stream = _as_varint(block.size) + _at(file, block.offset, block.length)
                parts.append(_SNAPPY.decompress(stream, block.size)[first:last])
            else:
                parts.append(_at(file, block.offset + first, last - first))
        return b"".join(parts)


def _at(file: BinaryIO, offset: int, length: int) -> bytes:
    file.seek(offset)
    return file.read(length)


def _blocks(file: BinaryIO, position: int, length: int) -> Iterator[_Block]:
    """Yield the Snappy blocks of each page, or the page's values if it was left unpacked."""
    end = position + length
    while position < end:
        header, header_length = _thrift_struct(_at(file, position, _MAX_HEADER), 0)
        page_end, second = position + header_length + header[_PAGE_LENGTH], header.get(_V2, {})
        position += header_length + sum(second.get(field, 0) for field in _V2_LEVELS)
        if not position <= page_end <= end:
            raise ValueError("the page does not fit its column")
        if not second.get(_V2_PACKED, True):
            yield _Block(position, page_end - position, page_end - position, packed=False)
        elif position < page_end:
            left, width = _varint(_at(file, position, 10), 0)
            position += width
            while left > 0:
                size = min(left, _BLOCK)
                packed = _packed_length(_at(file, position, 32 + size + size // 6), size)
                yield _Block(position, packed, size, packed=True)
                position, left = position + packed, left - size
        position = page_end


def _packed_length(data: bytes, size: int) -> int:
    """Return how many bytes of Snappy's literals and copies unpack to `size` bytes."""
    at = 0
    while size > 0:
        kind, number = data[at] & 3, data[at] >> 2
        if kind:
            size -= (number & 7) + 4 if kind == 1 else number + 1
            at += (2, 3, 5)[kind - 1]
            continue
        if (width := number - 59) > 0:
            number = int.from_bytes(data[at + 1 : at + 1 + width], "little")
            at += width
        size, at = size - number - 1, at + number + 2
    if size:
        raise ValueError("a block does not end at 64 KiB")
    return at


def _thrift_struct(data: bytes, at: int) -> tuple[dict[int, Any], int]:
    """Return a page header's values by field number, and where it ends."""
    values: dict[int, Any] = {}
    field = 0
    while data[at]:
        field, kind, at = field + (data[at] >> 4), data[at] & 15, at + 1
        if kind in (_TRUE, _FALSE):
            values[field] = kind == _TRUE
        elif kind == _STRUCT:
            values[field], at = _thrift_struct(data, at)
        else:
            number, at = _varint(data, at)
            values[field], at = number >> 1, at + (number if kind == _BYTES else 0)
    return values, at + 1


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for place, byte in enumerate(data[at : at + 10]):
        number |= (byte & 127) << 7 * place
        if byte < 128:
            return number, at + place + 1
    raise ValueError("a number does not end")


def _as_varint(number: int) -> bytes:
    return (
        bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _as_varint(number >> 7)
    )
