"""The hash of decoded samples. Manifests store it, so any change needs a new scheme name."""

import struct

import numpy as np
import xxhash

from manilock.audio.decode.stream import RawBlock, to_float

SCHEME = "xxh3-f64-1"


class SamplesHash:
    """XXH3-128 of the rate, the channel count and the interleaved samples as float64."""

    def __init__(self, rate: int, channels: int) -> None:
        self._state = xxhash.xxh3_128(struct.pack("<II", rate, channels))

    def update(self, block: RawBlock) -> None:
        samples = to_float(block, np.float64)
        if block.dtype.kind == "f":
            # Adding zero turns -0.0 into 0.0 and leaves every other number as it is.
            samples = samples + 0.0
        self._state.update(np.ascontiguousarray(samples, "<f8").data)

    def value(self) -> str:
        return f"{SCHEME}:{self._state.hexdigest()}"
