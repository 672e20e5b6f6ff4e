"""Writing WAV. libsndfile puts the time of day in a float file, so its bytes never repeat."""

import struct

from manilock.transforms.sound import Sound

_PCM, _FLOAT = 1, 3


def wav_bytes(sound: Sound, as_integers: bool) -> bytes:
    """Return 32-bit floats, or 16-bit integers for samples that lie on their grid."""
    frames, channels = sound.samples.shape
    stored = (sound.samples * 2**15).astype("<i2") if as_integers else sound.samples.astype("<f4")
    kind, block = _PCM if as_integers else _FLOAT, channels * stored.itemsize
    layout = (kind, channels, sound.rate, sound.rate * block % 2**32, block, 8 * stored.itemsize)
    form = struct.pack("<HHIIHH", *layout)
    if as_integers:
        head = _chunk(b"fmt ", form)
    else:
        head = _chunk(b"fmt ", form + b"\0\0") + _chunk(b"fact", struct.pack("<I", frames))
    return _chunk(b"RIFF", b"WAVE" + head + _chunk(b"data", stored.tobytes()))


def _chunk(name: bytes, body: bytes) -> bytes:
    return name + struct.pack("<I", len(body)) + body
