"""Writing WAV files whose bytes are reproducible. libsndfile puts the time in a float file."""

import struct

from manilock.transforms.sound import Sound

_PCM, _FLOAT = 1, 3


def wav_bytes(sound: Sound, as_integers: bool) -> bytes:
    """Return a WAV of 32-bit floats, or `as_integers` for samples on the 16-bit grid."""
    frames, channels = sound.samples.shape
    stored = (sound.samples * 2**15).astype("<i2") if as_integers else sound.samples.astype("<f4")
    kind, block = _PCM if as_integers else _FLOAT, channels * stored.itemsize
    layout = (kind, channels, sound.rate, sound.rate * block % 2**32, block, 8 * stored.itemsize)
    format_chunk = struct.pack("<HHIIHH", *layout)
    if as_integers:
        head = _chunk(b"fmt ", format_chunk)
    else:
        head = _chunk(b"fmt ", format_chunk + b"\0\0") + _chunk(b"fact", struct.pack("<I", frames))
    return _chunk(b"RIFF", b"WAVE" + head + _chunk(b"data", stored.tobytes()))


def _chunk(name: bytes, body: bytes) -> bytes:
    return name + struct.pack("<I", len(body)) + body
