"""The types that all decoders share: a stream of blocks, its format, and the error."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from manilock.errors import InputError

Samples = NDArray[np.float64]
"""Frames by channels, with full scale at 1."""

RawBlock = NDArray[Any]
"""Frames by channels: floats, or signed integers aligned to the top of their type."""

# A short clip is one block of integers. Floats are wider, and must still fit the processor's cache.
BLOCK_SAMPLES, _FLOAT_BLOCK_SAMPLES = 2**16, 2**14

_Float = TypeVar("_Float", np.float32, np.float64)

# Once it has freed a block this large, glibc keeps freed memory for reuse. Otherwise it hands each
# clip's arrays back to the system, and the page faults add up to half to the time.
np.empty(2**23, np.uint8)


class DecodeError(InputError):
    """The content is damaged or is not audio. The caller adds the file's name."""


class AudioFormat(NamedTuple):
    rate: int
    channels: int
    encoding: str
    decoder: str


class Stream(NamedTuple):
    """An open file's format, and its samples in blocks."""

    format: AudioFormat
    blocks: Iterator[RawBlock]


def read_blocks(
    read_into: Callable[[RawBlock], int], frames: int, channels: int, dtype: str
) -> Iterator[RawBlock]:
    """Yield at most `frames`. `read_into` fills a block and returns how many frames it wrote."""
    samples = _FLOAT_BLOCK_SAMPLES if np.dtype(dtype).kind == "f" else BLOCK_SAMPLES
    block_frames = samples // channels
    while frames > 0:
        block = np.empty((min(block_frames, frames), channels), dtype)
        if not (written := read_into(block)):
            return
        frames -= written
        yield block[:written]


def to_float(block: RawBlock, dtype: type[_Float]) -> NDArray[_Float]:
    """Return the block as floats with full scale at 1."""
    samples = block.astype(dtype, copy=False)
    if block.dtype.kind == "i":
        samples *= 2.0 ** (1 - 8 * block.itemsize)
    return samples
