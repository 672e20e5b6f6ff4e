"""Make corpora for the benchmarks, with an ASVspoof-style protocol.

They are of shaped noise, or of excerpts from the recordings in the folder that SPEECH names.
"""

import os
import subprocess
import zipfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile
import soxr

RATE, ROWS_IN_SHARD = 16_000, 8_000
SPEECH = os.environ.get("SPEECH")


def make(root: Path, clips: int, seconds: float | None = None, ending: str = "flac") -> Path:
    """Write clips of noise. Without `seconds`, they last 3.1 s, as in ASVspoof 2019."""
    return _write_all(root / ending, clips, partial(_write_noise, seconds))


def make_excerpts(root: Path, clips: int, rate: int, speech: bool) -> Path:
    """Write FLAC clips of 2 to 7 s, cut from speech or from noise.

    Each mixes two excerpts, so that no two clips are one recording, and many share an excerpt.
    """
    return _write_all(root / "flac", clips, partial(_write_excerpts, rate, speech))


def alter_clips(root: Path, every: int) -> None:
    """Make one clip in `every` quieter, in a copy that is made of hard links."""
    for clip in sorted((root / "flac").iterdir())[::every]:
        samples, rate = soundfile.read(clip)
        clip.unlink()
        soundfile.write(clip, samples * 0.7, rate, "PCM_16")


def pack(clips: list[Path], folder: Path, kind: str) -> None:
    """Put the clips in a new folder as a stored "zip", a "tar", a "tar.gz" or Parquet "shards"."""
    folder.mkdir(parents=True)
    if kind == "zip":
        with zipfile.ZipFile(folder / "all.zip", "w") as archive:
            for clip in clips:
                archive.write(clip, clip.name)
    elif kind == "shards":
        for start in range(0, len(clips), ROWS_IN_SHARD):
            rows = clips[start : start + ROWS_IN_SHARD]
            audio = pa.table({"audio": [{"bytes": c.read_bytes(), "path": c.name} for c in rows]})
            pq.write_table(audio, folder / f"{start}.parquet", row_group_size=100)
    else:
        names = "\n".join(clip.name for clip in clips).encode()
        command = ["tar", "-caf", folder / f"all.{kind}", "-C", clips[0].parent, "-T", "-"]
        subprocess.run(command, input=names, check=True)


def _write_all(folder: Path, clips: int, write: partial[None]) -> Path:
    folder.mkdir(parents=True)
    files = [folder / f"clip{number:07}.{folder.name}" for number in range(clips)]
    with ProcessPoolExecutor() as pool:
        list(pool.map(write, range(clips), files, chunksize=256))
    with (folder.parent / "protocol.txt").open("w") as protocol:
        for number, file in enumerate(files):
            kind = f"A{number % 13:02} spoof" if number % 10 else "- bonafide"
            protocol.write(f"S{number % 67:02} {file.stem} - {kind}\n")
    return folder.parent


def _write_noise(seconds: float | None, number: int, file: Path) -> None:
    rng = np.random.default_rng([8, number])
    frames = int(RATE * (seconds or 0.6 + rng.gamma(4, 0.625)))
    soundfile.write(file, _noise(rng, frames).astype(np.int16), RATE)


def _noise(rng: np.random.Generator, frames: int) -> np.ndarray:
    dull = np.convolve(rng.standard_normal(frames), np.hanning(8), "same")
    knots = np.arange(0, frames + 1600, 1600)
    return 500 * dull * np.interp(np.arange(frames), knots, rng.random(len(knots)))


def _write_excerpts(rate: int, speech: bool, number: int, file: Path) -> None:
    rng, sound = np.random.default_rng([9, number]), _recordings(rate, speech)
    frames = int(rng.uniform(2, 7) * rate)
    loud, soft = (sound[start:][:frames] for start in rng.integers(len(sound) - frames, size=2))
    soundfile.write(file, 0.6 * loud + 0.3 * soft, rate, "PCM_16")


@cache
def _recordings(rate: int, speech: bool) -> np.ndarray:
    """Return all the recordings at one rate, one after another."""
    if not (speech and SPEECH):
        return _noise(np.random.default_rng(9), 600 * rate) / 2**13
    files = sorted(file for file in Path(SPEECH).rglob("*") if file.suffix in (".flac", ".wav"))
    sounds = (soundfile.read(file, always_2d=True) for file in files)
    return np.concatenate([soxr.resample(samples[:, 0], own, rate) for samples, own in sounds])
