"""A corpus and a detector whose scores depend on the bytes that it really reads."""

import hashlib
import random
from pathlib import Path

import numpy as np

import manilock
from support.corpora import clip, write

CLIPS = 62

#: Usage: eval.py FOLDER OUTPUT [paths] [--gain N] [--seed N]
DETECTOR = """\
import glob, hashlib, os, random, sys

folder, output, *rest = sys.argv[1:]
with open(output, "w") as scores:
    for file in sorted(glob.glob(folder + "/**/*.wav", recursive=True)):
        name = os.path.basename(file)[:-4]
        noise = hashlib.sha256(open(file, "rb").read() + " ".join(rest).encode()).digest()
        score = random.Random(noise).gauss(-1 if int(name[1:]) % 2 else 1, 1.5)
        print(file if "paths" in rest else name, score, file=scores)
"""


def scores_of(folder, *rest):
    """Return what the detector gives for a folder, computed apart from any run."""
    found = {}
    for file in Path(folder).rglob("*.wav"):
        noise = hashlib.sha256(file.read_bytes() + " ".join(rest).encode()).digest()
        found[file.stem] = random.Random(noise).gauss(-1 if int(file.stem[1:]) % 2 else 1, 1.5)
    return found


def labels(flipped=()):
    return {f"c{n}": "spoof" if (n % 2) != (n in flipped) else "bonafide" for n in range(CLIPS)}


def protocol(classes):
    return "file,label\n" + "".join(f"{id}.wav,{label}\n" for id, label in classes.items())


def eer(scores, classes):
    """The EER by ASVspoof's rule, written apart from manilock's."""
    ranked = sorted(classes, key=scores.get)
    real = np.array([classes[id] == "bonafide" for id in ranked])
    missed = np.append(0, np.cumsum(real)) / real.sum()
    accepted = 1 - np.append(0, np.cumsum(~real)) / (~real).sum()
    closest = np.argmin(np.abs(missed - accepted))
    return 50 * (missed[closest] + accepted[closest])


def corpus(folder):
    """Write clips whose names are the same in every corpus, and whose sound is its own."""
    return write(folder, {f"c{n}.wav": clip(f"{folder}{n}") for n in range(CLIPS)})


def pin(name, folder, **options):
    if not Path(folder).exists():
        corpus(folder)
    options = {"protocol": "labels.csv", "licence": "CC0", "jobs": 1} | options
    return manilock.pin(name, folder, **options)


def set_up():
    files = {"eval.py": DETECTOR, "labels.csv": protocol(labels())}
    write(".", files | {"manilock.policy.toml": "min_clips = 4"})


def run(folder, output, *rest, pins=(), **options):
    command = ["python", "-S", "eval.py", folder, output, *rest]
    options = {"detector": "D", "output": output, "jobs": 1} | options
    return manilock.run(*pins, command=command, **options)


def figures(report=None):
    """Return each row's EER by its pin and system, with None where it has no figure."""
    boards = (report if report is not None else manilock.report(jobs=1)).boards
    return {(b.pin, row.system): row.score and row.score.eer for b in boards for row in b.rows}
