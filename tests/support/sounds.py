"""Speech-like clips, and ways to alter them."""

import io
from functools import cache

import numpy as np
import soundfile
from scipy.signal import fftconvolve

from manilock.commands.demo.synthetic import RATE, synthesize

__all__ = ["RATE", "encoded", "in_a_room", "resynthesised", "speech", "through"]


@cache
def speech(words, take=0):
    """Return 16-bit samples as floats."""
    return np.round(synthesize(words, take) * 2**15) / 2**15


def encoded(samples, rate=RATE, subtype="PCM_16", format=None):
    format = format or {"MPEG_LAYER_III": "MP3", "VORBIS": "OGG", "OPUS": "OGG"}.get(subtype, "WAV")
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=format)
    return file.getvalue()


def through(subtype, samples):
    return soundfile.read(io.BytesIO(encoded(samples, subtype=subtype)))[0]


def resynthesised(samples):
    """Keep each frame's spectrum and make up its phase, as a vocoder does."""
    rng, size = np.random.default_rng(0), 256
    window, result = np.hanning(size) ** 0.5, np.zeros_like(samples)
    for start in range(0, len(samples) - size, size // 2):
        spectrum = np.abs(np.fft.rfft(samples[start : start + size] * window))
        phase = np.exp(2j * np.pi * rng.random(len(spectrum)))
        result[start : start + size] += np.fft.irfft(spectrum * phase) * window
    return result


def in_a_room(samples, rate, seed=0):
    size = int(0.3 * rate)
    room = np.random.default_rng(seed).normal(size=size) * np.exp(-6.9 * np.arange(size) / size)
    room *= 0.35 / np.linalg.norm(room)
    room[0] = 1
    return 0.6 * fftconvolve(samples, room)[: len(samples)]
