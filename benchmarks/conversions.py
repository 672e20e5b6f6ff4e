"""Convert real speech with real programs, and count how often `diff` finds the chain.

Usage: conversions.py SPEECH WORK [CORPORA [SEED]]

SPEECH is a folder of WAV or FLAC files. The corpora are made in WORK, and kept for the next run.
It needs ffmpeg and sox, and an interpreter that has torchaudio in TORCHAUDIO_PYTHON.

A chain is found if the conversions reproduce every changed clip, with no more chains than there
were pipelines. Each reported chain is then pinned and loaded, to check its counts.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import librosa
import numpy as np
import scipy.signal
import soundfile

import manilock

CLIPS, MAX_SECONDS = 30, 6
RATES = (16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
TORCHAUDIO = """
import sys, numpy, torch, torchaudio
file, old, new = sys.argv[1], *map(int, sys.argv[2:])
clips = [torch.from_numpy(x.T.copy()) for x in numpy.load(file).values()]
numpy.savez(file, *[torchaudio.functional.resample(x, old, new).numpy().T for x in clips])
"""

Clips = list[np.ndarray]


class Stage(NamedTuple):
    name: str
    #: Takes the clips, their rate and a scratch folder.
    run: Callable[[Clips, int, Path], Clips]
    new_rate: int | None = None


def each(name: str, function: Callable[..., np.ndarray], new_rate: int | None = None) -> Stage:
    return Stage(name, lambda clips, rate, _: [function(x, rate) for x in clips], new_rate)


def program(line: str, new_rate: int | None = None, dither: bool = True) -> Stage:
    """Return a stage that passes 16-bit files through `ffmpeg OPTIONS` or `sox EFFECTS`."""

    def run(clips: Clips, rate: int, folder: Path) -> Clips:
        name, *words = line.split()
        files = [(f"in{n}.wav", f"out{n}.wav") for n in range(len(clips))]
        for (source, _), samples in zip(files, clips, strict=True):
            soundfile.write(folder / source, samples, rate, "PCM_16")
        if name == "ffmpeg":
            inputs = [word for source, _ in files for word in ("-i", source)]
            outputs = [w for n, (_, out) in enumerate(files) for w in ("-map", f"{n}", *words, out)]
            commands = [["ffmpeg", "-v", "error", "-y", *inputs, *outputs]]
        else:
            commands = [["sox", "-V1", "-R" if dither else "-D", *pair, *words] for pair in files]
        for command in commands:
            subprocess.run(command, cwd=folder, check=True)
        return [soundfile.read(folder / out, dtype="f4", always_2d=True)[0] for _, out in files]

    return Stage(line, run, new_rate)


def torchaudio(new_rate: int) -> Stage:
    def run(clips: Clips, rate: int, folder: Path) -> Clips:
        np.savez(file := folder / "clips.npz", *clips)
        python = os.environ["TORCHAUDIO_PYTHON"]
        subprocess.run([python, "-c", TORCHAUDIO, file, str(rate), str(new_rate)], check=True)
        return list(np.load(file).values())

    return Stage(f"torchaudio {new_rate}", run, new_rate)


def resampler(rng: random.Random, rate: int) -> Stage:
    new = rng.choice([r for r in (16_000, 16_000, 16_000, 8_000, 22_050, 44_100) if r != rate])
    method = rng.choice(["soxr_hq", "soxr_hq", "kaiser_best", "kaiser_fast", "soxr_vhq"])

    def by_librosa(x: np.ndarray, old: int) -> np.ndarray:
        return librosa.resample(x.T, orig_sr=old, target_sr=new, res_type=method).T

    return rng.choice(
        [
            *[program(f"ffmpeg -ar {new}", new), program(f"sox rate {new}", new)] * 2,
            *[each(f"librosa {new} {method}", by_librosa, new)] * 3,
            each(f"resample_poly {new}", lambda x, r: scipy.signal.resample_poly(x, new, r), new),
            each(f"fft {new}", lambda x, r: scipy.signal.resample(x, int(len(x) * new / r)), new),
            *[torchaudio(new)] * 2,
            each(f"header {new}", lambda x, _: x, new),
        ]
    )


def level(rng: random.Random, _: int) -> Stage:
    db, factor = rng.choice([-12, -6, -4.5, -3, 2, 5]), rng.choice([0.5, 0.7, 0.8, 1.25])
    peak, rms = rng.choice([1, 1, 0.95, 0.9, 0.7]), rng.choice([-20, -23, -26, -28])
    return rng.choice(
        [
            program(f"ffmpeg -af volume={db}dB"),
            program(f"sox gain {db}"),
            program(f"sox norm {rng.choice([-1, -3])}"),
            each(f"times {factor}", lambda x, _: x * factor),
            *[each(f"peak {peak}", lambda x, _: x / np.abs(x).max() * peak)] * 2,
            each(f"rms {rms}", lambda x, _: x * 10 ** (rms / 20) / np.sqrt(np.mean(x**2))),
        ]
    )


def trim(rng: random.Random, _: int) -> Stage:
    db = rng.choice([20, 25, 30, 30, 35, 40])
    return each(f"trim {db}", lambda x, _: librosa.effects.trim(x.T, top_db=db)[0].T)


def length(rng: random.Random, rate: int) -> Stage:
    size = rng.choice([64_600, 64_000, 3 * rate, 4 * rate])
    crop, fill = rng.choice(["first", "first", "centre", "last"]), rng.choice(["tile", "pad", ""])

    def fix(x: np.ndarray, _: int) -> np.ndarray:
        if (extra := len(x) - size) >= 0:
            return x[{"first": 0, "centre": extra // 2, "last": extra}[crop] :][:size]
        if fill == "tile":
            return np.tile(x, (size // len(x) + 1, 1))[:size]
        return np.pad(x, ((0, -extra), (0, 0))) if fill else x

    return each(f"{crop} {fill} {size}", fix)


def emphasis(rng: random.Random, _: int) -> Stage:
    c = rng.choice([0.97, 0.97, 0.95, 0.9])
    return rng.choice(
        [
            each(f"lfilter {c}", lambda x, _: scipy.signal.lfilter([1, -c], 1, x, axis=0)),
            each(f"preemphasis {c}", lambda x, _: librosa.effects.preemphasis(x.T, coef=c).T),
        ]
    )


def channel(rng: random.Random, _: int) -> Stage:
    return rng.choice(
        [
            program("ffmpeg -ac 1"),
            program("sox channels 1"),
            program("sox remix 2"),
            each("to_mono", lambda x, _: librosa.to_mono(x.T)[:, np.newaxis]),
            each("left", lambda x, _: x[:, :1]),
        ]
    )


def convert(
    rng: random.Random, clips: Clips, rate: int, files: list[Path], scratch: Path
) -> list[str]:
    """Put the clips through one to three stages in any order, and return the stages' names."""
    kinds = {resampler: 5, level: 2, trim: 1.5, length: 2, emphasis: 1}
    kinds |= {channel: 6} if clips[0].shape[1] > 1 else {}
    chosen = sorted(kinds, key=lambda kind: -(rng.random() ** (1 / kinds[kind])))
    chosen, names = chosen[: rng.randint(1, 3)], []
    rng.shuffle(chosen)
    for kind in chosen:
        stage = kind(rng, rate)
        if stage.name.startswith("sox") and kind is not chosen[-1]:
            # No chain can reproduce dither that a later stage has raised above one step.
            stage = program(stage.name, stage.new_rate, dither=False)
        clips, rate = stage.run(clips, rate, scratch), stage.new_rate or rate
        names.append(stage.name)
    writer = rng.choice(["PCM_16", "PCM_16", "PCM_16", "astype 32767", "astype 32768", "FLOAT"])
    suffix = ".wav" if writer == "FLOAT" else rng.choice([".wav", ".flac"])
    for samples, file in zip(clips, files, strict=True):
        if writer.startswith("astype"):
            samples = (np.clip(samples, -1, 1) * int(writer[-5:])).astype("i4").astype("i2")
        subtype = "FLOAT" if writer == "FLOAT" else "PCM_16"
        soundfile.write(file.with_suffix(suffix), samples, rate, subtype)
    return [*names, writer + suffix]


def source_clip(file: Path, rate: int, channels: int) -> np.ndarray:
    """Return speech on the 16-bit grid. A little distortion fills the band of a higher rate."""
    x, _ = librosa.load(file, sr=rate, duration=MAX_SECONDS, res_type="soxr_vhq")
    x = np.clip(0.8 * (x + 0.05 * np.abs(x)), -0.99, 0.99)
    columns = [x, 0.6 * np.roll(x, 9) + 0.1 * x[::-1]][:channels]
    return (np.rint(np.stack(columns, axis=1) * 2**15) / 2**15).astype("f4")


def make_corpus(speech: list[Path], folder: Path, seed: str) -> None:
    rng = random.Random(seed)
    shutil.rmtree(folder, ignore_errors=True)
    for name in "a", "b", "scratch":
        (folder / name).mkdir(parents=True)
    rate, channels, suffix = rng.choice(RATES), rng.choice([1, 1, 2]), rng.choice(["wav", "flac"])
    clips = [source_clip(file, rate, channels) for file in rng.sample(speech, CLIPS)]
    for n, samples in enumerate(clips):
        soundfile.write(folder / f"a/{n}.{suffix}", samples, rate, "PCM_16")
    # No field tells the groups apart.
    groups = rng.choice([1, 1, 1, 1, 2, 3])
    files = [folder / f"b/{n}" for n in range(CLIPS)]
    pipelines = [
        convert(rng, clips[n::groups], rate, files[n::groups], folder / "scratch")
        for n in range(groups)
    ]
    shutil.rmtree(folder / "scratch")
    (folder / "pipelines.json").write_text(json.dumps([rate, channels, pipelines]))


def loaded_counts(folder: Path, chain: str) -> tuple[int, int]:
    """Count the clips that `load` gives to within a 16-bit step of B's, and bit for bit."""
    project = folder / "project"
    shutil.rmtree(project, ignore_errors=True)
    project.mkdir()
    manilock.pin("a", folder / "a", transform=chain, project=project, jobs=1)
    errors = []
    for clip in manilock.load("a", project=project):
        expected, rate = soundfile.read(next(folder.glob(f"b/{clip.id}.*")))
        if (rate, expected.shape) == (clip.rate, clip.audio.shape):
            errors.append(np.sqrt(np.mean((expected - clip.audio) ** 2)) * 2**15)
    return sum(error <= 1 for error in errors), errors.count(0)


def main(speech_folder: str, work: str, corpora: str = "200", seed: str = "0") -> None:
    speech = sorted(f for f in Path(speech_folder).rglob("*") if f.suffix in (".wav", ".flac"))
    speech = [file for file in speech if soundfile.info(file).samplerate >= 16_000]
    totals: Counter[str] = Counter()
    for number in range(int(corpora)):
        folder = Path(work, f"{seed}-{number}").absolute()
        if not (folder / "pipelines.json").exists():
            make_corpus(speech, folder, folder.name)
        rate, channels, pipelines = json.loads((folder / "pipelines.json").read_text())
        start = time.process_time()
        result = manilock.diff(folder / "a", folder / "b", project=folder, jobs=1)
        seconds = time.process_time() - start
        conversions = result.conversions
        changed = CLIPS - result.counts.unchanged - result.counts.repacked
        reproduced = sum(conversion.clips for conversion in conversions)
        found = reproduced >= changed and len(conversions) <= len(pipelines)
        for conversion in conversions:
            close, exact = loaded_counts(folder, conversion.chain)
            totals["chains that `load` contradicts"] += (
                close < conversion.clips or exact < conversion.exact
            )
        totals.update(corpora=1, found=found, chains=len(conversions))
        totals.update({"changed clips": changed, "reproduced": min(reproduced, changed)})
        print("found " if found else "MISSED", folder.name, f"{seconds:.1f} s", rate, channels)
        print(*(f"    made by {', '.join(names)}" for names in pipelines), sep="\n")
        for conversion in conversions:
            print(f"    {conversion.chain}: {conversion.clips}, {conversion.exact} exact")
        sys.stdout.flush()
    print(*(f"{name}: {count:,}" for name, count in totals.items()), sep="\n")


if __name__ == "__main__":
    if not 3 <= len(sys.argv) <= 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
