"""Draw two clips and their difference, on one time axis and one scale."""

import struct
import zlib
from base64 import b64encode
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from manilock.audio.decode.stream import Samples
from manilock.audio.excerpt import MAX_SECONDS, Excerpt
from manilock.results.diff import ClipDiff

COLUMNS, ROWS = 320, 128
RANGE_DB, DIFFERENCE_DB = 80, 24
_SHADES = 33
# Red, green, blue and opacity. No difference is transparent, and so suits both themes.
LEVEL_COLOURS = [
    (8, 8, 28, 255),
    (66, 22, 110, 255),
    (176, 52, 112, 255),
    (247, 138, 72, 255),
    (252, 246, 190, 255),
]
DIFFERENCE_COLOURS = [
    (40, 110, 220, 255),
    (40, 110, 220, 0),
    (226, 74, 51, 0),
    (226, 74, 51, 255),
]


class Example(NamedTuple):
    """A clip with an excerpt from each side, or the reason why a side has none."""

    clip: ClipDiff
    a: Excerpt | str
    b: Excerpt | str
    #: Its score on A and on B, if it has both.
    scores: tuple[float, float] | None = None


class Panel(NamedTuple):
    """The waveform and spectrogram of A, of B, or of their difference."""

    caption: str
    #: An SVG path, `COLUMNS` wide and from -50 to 50, which stands for -`peak` to `peak`.
    waveform: str = ""
    peak: float = 0
    #: These two are `data:` URLs.
    spectrogram: str = ""
    audio: str = ""
    #: The shares of the time axis that lie before the clip's start and after its end.
    padding: tuple[float, float] = (0, 0)


class Figure(NamedTuple):
    """The panels of one example, and the extent of their axes."""

    clip: ClipDiff
    panels: list[Panel]
    seconds: float
    kilohertz: float
    scores: tuple[float, float] | None


def draw(example: Example, players: bool) -> Figure:
    """Draw each side, and their difference if both have audio. `players` embeds the audio."""
    sides = example.a, example.b
    excerpts = {i: side for i, side in enumerate(sides) if isinstance(side, Excerpt)}
    rate = max(excerpt.rate for excerpt in excerpts.values())
    delay = _delay_seconds(example) * rate
    starts = max(0, round(delay)), max(0, round(-delay))
    waves = {i: np.pad(excerpt.at(rate), (starts[i], 0)) for i, excerpt in excerpts.items()}
    ends = {i: len(wave) for i, wave in waves.items()}
    length = max(COLUMNS, *ends.values())
    if cut := [ends[i] for i, excerpt in excerpts.items() if excerpt.seconds > MAX_SECONDS]:
        length = min(cut)  # Past an excerpt's end, any difference would come from the cut.
    waves = {i: np.pad(wave[:length], (0, max(0, length - len(wave)))) for i, wave in waves.items()}

    peak = max(float(np.abs(wave).max()) for wave in waves.values())
    levels = {i: _decibels(wave, rate) for i, wave in waves.items()}
    floor = max(-100.0, *(float(level.max()) for level in levels.values())) - RANGE_DB
    levels = {i: np.maximum(level - floor, 0) for i, level in levels.items()}
    panels = [
        Panel(side)
        if isinstance(side, str)
        else Panel(
            _caption(side),
            _waveform_path(waves[i], peak),
            peak,
            _png_url(levels[i] / RANGE_DB, LEVEL_COLOURS, [0, 0.25, 0.5, 0.75, 1]),
            _data_url("audio/flac", side.as_flac()) if players else "",
            (starts[i] / length, max(0, 1 - ends[i] / length)),
        )
        for i, side in enumerate(sides)
    ]
    if len(excerpts) == 2:
        difference, change = (
            waves[1] - waves[0],
            (levels[1] - levels[0]) / (2 * DIFFERENCE_DB) + 0.5,
        )
        largest = float(np.abs(difference).max())
        caption = "lined up" if delay else "sample by sample"
        image = _png_url(change, DIFFERENCE_COLOURS, [0, 0.5, 0.5001, 1])
        scale = max(peak, largest)
        if 0 < largest < peak / 10:
            scale, caption = largest, f"{caption}, magnified {peak / largest:,.0f} times"
        caption = caption if largest else f"{caption}: zero throughout"
        panels.append(Panel(caption, _waveform_path(difference, scale), scale, image))
    return Figure(example.clip, panels, length / rate, rate / 2000, example.scores)


def _delay_seconds(example: Example) -> float:
    """Return the seconds by which the recording starts later in B, as the comparison measured."""
    clip, a, b, _ = example
    if isinstance(a, str) or isinstance(b, str) or clip.audio != "altered" or not clip.sizes:
        return 0
    delay = (clip.sizes.start or 0) / a.rate
    return delay if abs(delay) < MAX_SECONDS else 0


def _caption(excerpt: Excerpt) -> str:
    mixed = f", mean of {excerpt.channels} channels" if excerpt.channels > 1 else ""
    part = f"first {MAX_SECONDS} s of " if excerpt.seconds > MAX_SECONDS else ""
    return f"{excerpt.rate / 1000:g} kHz {excerpt.encoding}, {part}{excerpt.seconds:,.2f} s{mixed}"


def _bin_edges(length: int, parts: int) -> list[int]:
    return [part * length // parts for part in range(parts)]


def _waveform_path(wave: Samples, peak: float) -> str:
    edges = _bin_edges(len(wave), COLUMNS)
    highs, lows = (
        np.round(extreme.reduceat(wave, edges) * -50 / (peak or 1)).astype(int)
        for extreme in (np.maximum, np.minimum)
    )
    points = [*enumerate(highs), *reversed([*enumerate(lows)])]
    return "M" + " ".join(f"{x} {y}" for x, y in points) + "Z"


def _decibels(wave: Samples, rate: int) -> Samples:
    """Return a spectrogram, the highest frequency first. Every sample counts towards some pixel."""
    size = 2 * ROWS * max(1, round(rate / 8000))  # About 32 ms.
    hop = max(1, min(size // 2, len(wave) // COLUMNS))
    frames = sliding_window_view(np.pad(wave, size // 2), size)[::hop]
    power = np.abs(np.fft.rfft(frames * (np.hanning(size) * 4 / size))[:, :-1]) ** 2
    edges = _bin_edges(len(power), COLUMNS)
    columns = np.add.reduceat(power, edges) / np.diff(edges, append=len(power))[:, None]
    return np.asarray(10 * np.log10(columns.reshape(COLUMNS, ROWS, -1).mean(2).T[::-1] + 1e-30))


def _png_url(values: Samples, colours: list[tuple[int, int, int, int]], stops: list[float]) -> str:
    """Return values from 0 to 1 as a PNG with a palette."""
    shades = np.linspace(0, 1, _SHADES)
    channels = [np.interp(shades, stops, channel) for channel in zip(*colours, strict=True)]
    palette = np.stack(channels, 1).astype(np.uint8)
    pixels = np.round(values.clip(0, 1) * (_SHADES - 1)).astype(np.uint8)
    chunks = [
        b"IHDR" + struct.pack(">2I5B", COLUMNS, ROWS, 8, 3, 0, 0, 0),
        b"PLTE" + palette[:, :3].tobytes(),
        b"tRNS" + palette[:, 3].tobytes(),
        b"IDAT" + zlib.compress(np.pad(pixels, ((0, 0), (1, 0))).tobytes()),
        b"IEND",
    ]
    body = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return _data_url("image/png", b"\x89PNG\r\n\x1a\n" + b"".join(body))


def _data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(data).decode()}"
