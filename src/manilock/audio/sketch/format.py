"""The sketch's format. Manifests store it, so any change to it needs a new scheme name.

A sketch lists a waveform's most prominent crests. Processing leaves them where they were, to a
fraction of a cycle. A vocoder keeps the spectrum but makes up the phase, and so moves them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SCHEME = b"crests-1:"
CRESTS = 32
TICKS_A_SECOND = 32_000
#: A time has 24 bits, so a sketch covers a clip's first 524 seconds.
MAX_TICKS = 2**24
LEVEL_STEP_DB = 0.2
TONE_STEP_HZ = 12

_TOP_STEP_DB = 0.01
_RECORD = np.dtype(
    [
        ("scheme", f"S{len(SCHEME)}"),
        ("top", "<i2"),
        ("time_and_level", "<u4", CRESTS),
        ("tone_and_sign", "u1", CRESTS),
    ]
)
#: The bytes in a sketch that holds crests.
SIZE = _RECORD.itemsize


class Crests(NamedTuple):
    """Unpacked sketches. The last axis runs over a clip's crests, the most prominent first."""

    ticks: NDArray[np.int32]
    level_db: NDArray[np.float32]
    #: The frequency of the crest's cycle in steps, or 0 in a place that holds no crest.
    tone: NDArray[np.int32]
    negative: NDArray[np.bool_]


def pack(
    seconds: NDArray[np.float64], height: NDArray[np.float64], hertz: NDArray[np.float64]
) -> list[bytes]:
    """Return a sketch for each row of times, signed heights and frequencies.

    A height of zero marks a place that holds no crest.
    """
    is_crest = height != 0
    level = 20 * np.log10(np.abs(np.where(is_crest, height, height[:, :1])))
    top = level.max(axis=1)
    below = np.minimum(np.rint((top[:, None] - level) / LEVEL_STEP_DB), 255)
    tone = np.clip(np.rint(hertz / TONE_STEP_HZ), 1, 127)
    records = np.empty(len(height), _RECORD)
    records["scheme"], records["top"] = SCHEME, np.rint(top / _TOP_STEP_DB)
    records["time_and_level"] = (np.rint(seconds * TICKS_A_SECOND) * 256 + below) * is_crest
    records["tone_and_sign"] = (tone * 2 + (height < 0)) * is_crest
    data = records.tobytes()
    return [data[start : start + SIZE] for start in range(0, len(data), SIZE)]


def is_usable(sketch: bytes | None) -> bool:
    """Return whether this is a sketch of the current scheme that holds crests."""
    return sketch is not None and len(sketch) == SIZE and sketch.startswith(SCHEME)


def unpack(sketches: Sequence[bytes]) -> Crests:
    """Return one row for each sketch, all of which must be usable."""
    records = np.frombuffer(b"".join(sketches), _RECORD)
    first, second = records["time_and_level"], records["tone_and_sign"]
    level = records["top"][:, None] * _TOP_STEP_DB - (first & 255) * LEVEL_STEP_DB
    return Crests(
        (first >> 8).astype(np.int32),
        level.astype(np.float32),
        (second >> 1).astype(np.int32),
        (second & 1).astype(np.bool_),
    )
