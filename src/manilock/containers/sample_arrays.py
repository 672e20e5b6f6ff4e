"""Audio that a shard holds as arrays of samples, which is pinned as WAV files.

The bytes enter the digest, so they are written here, where no library's version can change them.
"""

import struct

import numpy as np
import pyarrow as pa

_PCM, _FLOAT = 1, 3
_FULL_SCALE, _MAX_CHANNELS = 32_768, 1024


def is_sample_array(kind: pa.DataType) -> bool:
    """Tell whether a type is a list of samples, or a list of such lists, on a known scale."""
    for _ in range(2):
        if not hasattr(kind := getattr(kind, "storage_type", kind), "value_type"):
            return False
        if pa.types.is_floating(kind := kind.value_type) or kind == pa.int16():
            return True
    return False


def wav_bytes(cell: pa.Scalar, rate: int) -> bytes:
    """Return a WAV file with the narrowest samples that lose nothing: 16-bit, or else floats."""
    samples = _frames(cell.value.values if isinstance(cell, pa.ExtensionScalar) else cell.values)
    with np.errstate(invalid="ignore", over="ignore"):
        if samples.dtype.kind == "f":
            samples = samples.astype("<f8")
            whole = (samples * _FULL_SCALE).astype("<i2")
            if np.array_equal(whole / _FULL_SCALE, samples):
                samples = whole
            elif np.array_equal(single := samples.astype("<f4"), samples, equal_nan=True):
                samples = single
    channels, width = samples.shape[1], samples.itemsize
    if channels > _MAX_CHANNELS or max(samples.nbytes + 36, rate * channels * width) >= 1 << 32:
        raise ValueError("its array is too large for a WAV file")
    encoding = _FLOAT if samples.dtype.kind == "f" else _PCM
    layout = encoding, channels, rate, rate * channels * width, channels * width, 8 * width
    header = b"RIFF", 36 + samples.nbytes, b"WAVEfmt ", 16, *layout, b"data", samples.nbytes
    return struct.pack("<4sI8sIHHIIHH4sI", *header) + samples.tobytes()


def _frames(values: pa.Array) -> np.ndarray:
    """Return a row for each frame. Of two axes, the shorter one is the channels."""
    rows = 1
    if hasattr(values.type, "value_type") and len(values):
        if len({len(row.values) if row.is_valid else None for row in values}) > 1:
            raise ValueError("its array has channels of different lengths")
        rows, values = len(values), values.flatten()
    if values.null_count:
        raise ValueError("its array has empty cells among the samples")
    if not len(values):
        return np.zeros((0, 1), "<i2")
    samples: np.ndarray = np.from_dlpack(values).reshape(rows, -1)
    return samples.T if rows <= samples.shape[1] else samples
