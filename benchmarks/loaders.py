"""Plant loaders, and count how often `explain` recovers them from a detector's scores.

Usage: loaders.py SPEECH FIRST_SEED COUNT -- COMMAND...

SPEECH is a folder of at least a dozen clips that are not at 16 kHz. COMMAND is a detector that
reads {audio} and writes {scores}. A loader counts as recovered if the chain that `explain` gives
yields the planted scores on every clip, also on those that the search never saw.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from timing import ENVIRONMENT

import manilock

TOLERANCE = 0.003
METHODS = ("soxr_hq", "soxr_vhq", "kaiser_best", "kaiser_fast", "polyphase", "ffmpeg", "torchaudio")
RESAMPLERS = (*(f"resample:16000:{method}" for method in METHODS), "assume_rate:16000")
OTHER_STEPS = (
    ("trim:20", "trim:25", "trim:30", "trim:40"),
    ("preemphasis:0.97",),
    ("normalize:peak", "normalize:peak:-3", "normalize:rms:-26", "gain:-6", "gain:3", "gain:-4.5"),
    ("crop:48000", "crop_center:64600", "crop_last:64600", "pad:64600"),
    ("requantize:16", "truncate:32767"),
)


def plant(seed: int) -> str:
    """Return a loader of one to three steps, a quarter of them not in the usual order."""
    rng = random.Random(seed)
    kinds = rng.sample(range(len(OTHER_STEPS)), rng.choice([0, 1, 1, 2, 2, 2]))
    kinds = sorted(kinds) if rng.random() < 0.75 else kinds
    return ", ".join([rng.choice(RESAMPLERS), *(rng.choice(OTHER_STEPS[kind]) for kind in kinds)])


def score_through(chain: str, command: list[str], work: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        for clip in manilock.load("speech", transform=chain or "none", project=work):
            soundfile.write(Path(folder, f"{clip.id}.wav"), clip.audio, clip.rate, "FLOAT")
        file = Path(folder, "scores.txt")
        subprocess.run([word.format(audio=folder, scores=file) for word in command], check=True)
        return {name: float(score) for name, score in map(str.split, file.read_text().splitlines())}


def main(speech: str, seeds: range, command: list[str]) -> None:
    recovered = 0
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        manilock.pin("speech", speech, project=work)
        for seed in seeds:
            planted = score_through(chain := plant(seed), command, work)
            (work / "theirs.txt").write_text("".join(f"{n} {s}\n" for n, s in planted.items()))
            words = ["manilock", "explain", "speech", "theirs.txt", "--json", "--", *command]
            done = subprocess.run(
                words, cwd=work, env=ENVIRONMENT, capture_output=True, check=False
            )
            result, error = json.loads(done.stdout), np.inf
            if result["chain"] is not None:
                replayed = score_through(result["chain"], command, work)
                error = max(abs(replayed[name] - score) for name, score in planted.items())
            recovered += error <= TOLERANCE
            print(seed, chain, result["chain"], f"{error:.5f}", result["evaluations"], sep=" | ")
    print(f"{recovered} of {len(seeds)} loaders were recovered.")


if __name__ == "__main__":
    first, count = map(int, sys.argv[2:4])
    main(sys.argv[1], range(first, first + count), sys.argv[5:])
