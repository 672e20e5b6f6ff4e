"""FLAC files written bit by bit (RFC 9639), so that they can hold what no encoder would write."""

import hashlib
import struct

import numpy as np
from fastcrc import crc8, crc16

BLOCK = 192


def _signed(value, bits):
    return format(int(value) & (1 << bits) - 1, f"0{bits}b")


def _packed(bits):
    bits += "0" * (-len(bits) % 8)
    return int(bits, 2).to_bytes(len(bits) // 8)


def _subframe(samples, bits):
    """The fixed predictor of order 1, with its residuals escaped to 30 plain bits each."""
    residuals = "".join(_signed(step, 30) for step in np.diff(samples))
    return "00010010" + _signed(samples[0], bits) + "00" + "0000" + "1111" + "11110" + residuals


def frames(samples, bits=16, count_samples=False):
    """Return the frames of `samples`, which has a column for each channel."""
    result = []
    for start in range(0, len(samples), BLOCK):
        block = samples[start : start + BLOCK]
        number = chr(start if count_samples else start // BLOCK).encode()
        layout = (block.shape[1] - 1) << 4 | {8: 1, 16: 4, 24: 6}[bits] << 1
        header = bytes([0xFF, 0xF8 | count_samples, 0x65, layout]) + number
        header += bytes([len(block) - 1])
        frame = header + bytes([crc8.smbus(header)])
        frame += _packed("".join(_subframe(channel, bits) for channel in block.T))
        result.append(frame + crc16.umts(frame).to_bytes(2))
    return result


def wrapped(samples, bits=16):
    half = 1 << bits - 1
    return (samples + half) % (2 * half) - half


def metadata(samples, bits=16, md5=None, length=None):
    """Return the start of a 16 kHz file. By default its MD5 is that of the wrapped samples."""
    if md5 is None:
        columns = wrapped(samples, bits).astype("<i4").reshape(-1, 1).view(np.uint8)
        md5 = hashlib.md5(columns[:, : bits // 8].tobytes()).digest()
    packed = 16_000 << 44 | (samples.shape[1] - 1) << 41 | (bits - 1) << 36
    packed |= len(samples) if length is None else length
    return b"fLaC\x80\0\0\x22" + struct.pack(">2H6xQ16s", BLOCK, BLOCK, packed, md5)


def overflowing(bits=16, channels=1, blocks=12, peak=1.0):
    """Return a tone whose crest in the third frame is `peak` of full scale, and so out of range."""
    half = 1 << bits - 1
    tone = np.sin(np.arange(blocks * BLOCK - 7) * np.pi / 40)[:, None].repeat(channels, 1)
    samples = np.round(tone * half * 0.9).astype(np.int64)
    samples[420, -1] = peak * half
    return samples
