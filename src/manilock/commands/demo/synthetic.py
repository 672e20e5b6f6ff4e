"""Speech-like audio made from a seed, and a toy detector for it. It is no one's voice."""

import numpy as np
import numpy.typing as npt

RATE = 16_000
_VOWELS = np.array([[730, 1090, 2440], [270, 2290, 3010], [300, 870, 2240], [530, 1840, 2480]])

_FRAME_SECONDS = 0.08
_BAND_HERTZ = 50, 1000


def synthesize(
    words: int, take: int = 0, pitch: float = 120, breath: float = 0.02
) -> npt.NDArray[np.float64]:
    """Return a few syllables. Two takes of the same `words` sound alike but share no waveform."""
    script, voice = np.random.default_rng(words), np.random.default_rng([words, take])
    syllables = []
    for _ in range(script.integers(6, 10)):
        frames = int(RATE * script.uniform(0.12, 0.3))
        formants = _VOWELS[script.integers(len(_VOWELS))] * script.uniform(0.9, 1.1, 3)
        start, end = pitch * script.uniform(0.8, 1.3, 2) * voice.uniform(0.97, 1.03, 2)
        contour = np.linspace(start, end, frames)
        pulses = np.diff(np.floor(np.cumsum(contour) / RATE + voice.random()), prepend=0)
        hertz = np.fft.rfftfreq(frames, 1 / RATE)[:, None]
        tract = (1 / (1 + 1j * (hertz - formants) / 70) / [1, 2, 4]).sum(axis=1)
        syllable = np.fft.irfft(
            np.fft.rfft(pulses + breath * voice.standard_normal(frames)) * tract, frames
        )
        syllables += [
            syllable * np.hanning(frames) ** 0.5 * script.uniform(0.4, 1),
            np.zeros(script.integers(800)),
        ]
    joined = np.concatenate(syllables)
    return np.asarray(
        0.5 * joined / np.abs(joined).max() + 3e-4 * voice.standard_normal(len(joined))
    )


def harmonicity(samples: npt.NDArray[np.floating], rate: int) -> float:
    """Return how far, in dB, the spectrum is from flat. Higher means bona fide.

    Breath noise fills the valleys between a voice's harmonics, and so lowers the score. Loud frames
    count most, and the level itself does not count. `samples` is mono, or frames by channels.
    """
    mono = samples.mean(axis=1) if samples.ndim > 1 else samples
    size = round(rate * _FRAME_SECONDS)
    frames = np.pad(mono, (0, -len(mono) % size)).reshape(-1, size)
    hertz = np.fft.rfftfreq(size, 1 / rate)
    band = (hertz >= _BAND_HERTZ[0]) & (hertz <= _BAND_HERTZ[1])
    power = np.abs(np.fft.rfft(frames * np.hanning(size))[:, band]) ** 2
    energy = power.mean(axis=1)
    if not energy.any():
        return 0.0
    shape = power[energy > 0] / energy[energy > 0, None]
    return float(np.average(-10 * np.log10(shape + 1e-12).mean(axis=1), weights=energy[energy > 0]))
