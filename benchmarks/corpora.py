"""Make corpora of shaped noise for the benchmarks, with an ASVspoof-style protocol."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

RATE = 16_000


def make(root: Path, clips: int, seconds: float | None = None) -> Path:
    """Write a corpus. Without `seconds`, clips last 3.1 s on average, as in ASVspoof 2019."""
    (root / "flac").mkdir(parents=True)
    with ProcessPoolExecutor() as pool:
        lines = pool.map(partial(_write, root / "flac", seconds), range(clips), chunksize=1024)
        (root / "protocol.txt").write_text("".join(lines))
    return root


def _write(folder: Path, seconds: float | None, number: int) -> str:
    rng = np.random.default_rng([8, number])
    frames = int(RATE * (seconds or 0.6 + rng.gamma(4, 0.625)))
    dull = np.convolve(rng.standard_normal(frames), np.hanning(8), "same")
    swell = np.interp(
        np.arange(frames),
        np.arange(0, frames + 1600, 1600),
        rng.random(frames // 1600 + 1 + bool(frames % 1600)),
    )
    soundfile.write(folder / f"clip{number:07}.flac", (500 * dull * swell).astype(np.int16), RATE)
    kind = f"A{number % 13:02} spoof" if number % 10 else "- bonafide"
    return f"S{number % 67:02} clip{number:07} - {kind}\n"
