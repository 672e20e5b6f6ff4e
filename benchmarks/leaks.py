"""Copy real speech from a train split into a test split, and count the leaks that `audit` finds.

Usage: leaks.py SPEECH

SPEECH is a folder of WAV or FLAC files.
"""

import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy.signal import fftconvolve

import manilock


def encode(samples: np.ndarray, rate: int, format: str, subtype: str = "PCM_16") -> bytes:
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=format)
    return file.getvalue()


def mp3(samples: np.ndarray, rate: int) -> bytes:
    return encode(samples, rate, "MP3", "MPEG_LAYER_III")


def reverberate(samples: np.ndarray, rate: int) -> np.ndarray:
    """Add 0.3 s of reverberation, 9 dB below the direct sound."""
    decay = np.exp(np.linspace(0, -6.9, int(0.3 * rate)))
    room = np.random.default_rng(0).normal(size=len(decay)) * decay
    room = np.append(1, 0.35 * room[1:] / np.linalg.norm(room))
    return 0.6 * fftconvolve(samples, room)[: len(samples)]


COPIES = {
    "FLAC": ("flac", lambda x, r: encode(x, r, "FLAC")),
    "Resampled and quieter": (
        "wav",
        lambda x, r: encode(soxr.resample(x, r, 22_050) / 2, 22_050, "WAV"),
    ),
    "Vorbis": ("ogg", lambda x, r: encode(x, r, "OGG", "VORBIS")),
    "MP3": ("mp3", mp3),
    "Opus": ("opus", lambda x, r: encode(x, r, "OGG", "OPUS")),
    "MP3, decoded to WAV": (
        "wav",
        lambda x, r: encode(*soundfile.read(io.BytesIO(mp3(x, r))), "WAV"),
    ),
    "Reverberant, which is no copy": ("wav", lambda x, r: encode(reverberate(x, r), r, "WAV")),
    "Reverberant, then MP3": ("mp3", lambda x, r: mp3(reverberate(x, r), r)),
}


def count(work: Path, kind: str, audio: bool) -> int:
    """Count the clips that are reported with their own copy, and refuse any other pair."""
    findings = manilock.audit("speech@train", "speech@test", audio=audio, project=work).findings
    groups = [{clip.id for clip in f.clips} for f in findings if f.kind == kind]
    if strangers := [group for group in groups if len(group) > 1]:
        sys.exit(f"Different recordings were called a {kind}: {strangers[0]}")
    return len(groups)


def main(speech: Path) -> None:
    files = sorted(file for file in speech.rglob("*") if file.suffix in (".wav", ".flac"))
    clips = [soundfile.read(file) for file in files]
    print(f"{len(clips)} clips")
    for title, (suffix, make) in COPIES.items():
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            for split in ("train", "test"):
                (work / split).mkdir()
            for number, (samples, rate) in enumerate(clips):
                (work / f"train/{number}.wav").write_bytes(encode(samples, rate, "WAV"))
                (work / f"test/{number}.{suffix}").write_bytes(make(samples, rate))
            for split in ("train", "test"):
                manilock.pin(f"speech@{split}", work / split, project=work)
            counts = (
                count(work, *job) for job in (("leak", True), ("duplicate", True), ("leak", False))
            )
            print("|", title, "|", " | ".join(map(str, counts)), "|", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
