"""Put real speech through ordinary pipelines, and mark the causes that `diff` names.

Usage: python benchmarks/causes.py SPEECH WORK [--half tuning] [--clips 24] [--no-audio]

SPEECH is a folder of WAV or FLAC files. A speaker is the part of a file's name before the first
hyphen or underscore, or the second part if the first is one digit. WORK keeps the processed clips
for the next run. FFmpeg and SoX must be on the path.
"""

import argparse
import random
import re
import shutil
import subprocess
import zlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import librosa
import numpy as np
import soundfile
import soxr
from scipy import signal

import manilock

#: Every third clip is first brought to one of these rates, as public speech is mostly 8 or 16 kHz.
RATES = (22_050, 48_000, 24_000, 44_100)
#: Writes each of the first files, processed, to the second.
Process = Callable[[list[Path], list[Path]], None]


class Step(NamedTuple):
    process: Process
    #: The causes that must be named, and those that may be, as the step also has that effect.
    causes: str
    side_effects: str = ""
    suffix: str = ".wav"


def ffmpeg(options: str) -> Process:
    def process(sources: list[Path], targets: list[Path]) -> None:
        command = ["ffmpeg", "-v", "error", "-y"]
        for source in sources:
            command += ["-i", str(source)]
        for index, (source, target) in enumerate(zip(sources, targets, strict=True)):
            command += ["-map", str(index), *_fill(options, source), str(target)]
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL)

    return process


def sox(effects: str) -> Process:
    def process(sources: list[Path], targets: list[Path]) -> None:
        for source, target in zip(sources, targets, strict=True):
            subprocess.run(
                ["sox", "-R", "-V1", source, target, *_fill(effects, source)], check=True
            )

    return process


def python(
    change: Callable[[np.ndarray, int], np.ndarray],
    new_rate: Callable[[int], int] = int,
    subtype: str = "PCM_16",
) -> Process:
    def process(sources: list[Path], targets: list[Path]) -> None:
        for source, target in zip(sources, targets, strict=True):
            samples, rate = soundfile.read(source)
            soundfile.write(target, change(samples, rate), new_rate(rate), subtype)

    return process


def _fill(options: str, source: Path) -> list[str]:
    rate = soundfile.info(source).samplerate if "{" in options else 0
    return options.format(rate=rate, other=other(rate), fast=rate * 11 // 10).split()


def other(rate: int) -> int:
    return {16_000: 22_050, 8_000: 16_000, 48_000: 8_000}.get(rate, 16_000)


def noise(x: np.ndarray, snr_db: float, pole: float = 0) -> np.ndarray:
    added = signal.lfilter([1], [1, -pole], np.random.default_rng(len(x)).normal(size=len(x)))
    return x + added * x.std() / added.std() * 10 ** (-snr_db / 20)


def without_pauses(x: np.ndarray, rate: int) -> np.ndarray:
    """Remove the pauses, or the middle tenth of a clip that has none."""
    parts = librosa.effects.split(x, top_db=25, frame_length=rate // 16, hop_length=rate // 64)
    if len(parts) < 2:
        return np.delete(x, slice(len(x) * 9 // 20, len(x) * 11 // 20))
    return np.concatenate([x[start:end] for start, end in parts])


def interpolate(x: np.ndarray, rate: int) -> np.ndarray:
    positions = np.linspace(0, len(x) - 1, len(x) * other(rate) // rate)
    return np.interp(positions, np.arange(len(x)), x)


def griffin_lim(x: np.ndarray, rate: int) -> np.ndarray:
    size = 2 ** round(np.log2(rate * 0.04))
    magnitudes = np.abs(librosa.stft(x, n_fft=size))
    return librosa.griffinlim(magnitudes, n_iter=16, length=len(x), random_state=0)


CODEC = "trimmed padded"
STEPS = {
    "ffmpeg resample": Step(ffmpeg("-ar {other}"), "resampled"),
    "sox rate": Step(sox("rate {other}"), "resampled"),
    "sox down and up": Step(sox("rate 8000 rate {rate}"), "resampled"),
    "librosa resample": Step(
        python(lambda x, r: librosa.resample(x, orig_sr=r, target_sr=other(r)), other), "resampled"
    ),
    "scipy resample": Step(
        python(lambda x, r: signal.resample(x, len(x) * other(r) // r), other), "resampled"
    ),
    "scipy resample_poly": Step(
        python(lambda x, r: signal.resample_poly(x, other(r), r), other), "resampled"
    ),
    "every second sample": Step(python(lambda x, _: x[::2], lambda r: r // 2), "resampled"),
    "linear interpolation": Step(python(interpolate, other), "resampled"),
    "rate header": Step(python(lambda x, _: x, other), "rate_header"),
    "sox speed": Step(sox("speed 0.9 rate {rate}"), "speed"),
    "ffmpeg speed": Step(ffmpeg("-af asetrate={fast},aresample={rate}"), "speed"),
    "librosa speed": Step(
        python(lambda x, r: librosa.resample(x, orig_sr=r * 1.03, target_sr=r)), "speed"
    ),
    "tile": Step(python(lambda x, _: np.resize(x, max(64_600, len(x) * 3 // 2))), "repeated"),
    "sox repeat": Step(sox("repeat 2"), "repeated"),
    "librosa split": Step(python(without_pauses), "cut", "trimmed"),
    "sox trim": Step(sox("trim 0.04 -0.03"), "trimmed"),
    "sox pad": Step(sox("pad 0.1 0.4"), "padded"),
    "ffmpeg volume": Step(ffmpeg("-af volume=-5dB"), "gain"),
    "8 bits": Step(python(lambda x, _: x, subtype="PCM_U8"), "requantized"),
    "ffmpeg stereo": Step(ffmpeg("-af pan=stereo|c0=c0|c1=c0"), "channels"),
    "librosa preemphasis": Step(python(lambda x, _: librosa.effects.preemphasis(x)), "filtered"),
    "ffmpeg highpass": Step(ffmpeg("-af highpass=f=200"), "filtered"),
    "sox telephone band": Step(sox("sinc 300-3400"), "filtered"),
    "sox equalizer": Step(sox("equalizer 1000 1q -6"), "filtered"),
    "scipy butterworth": Step(
        python(lambda x, r: signal.sosfilt(signal.butter(6, 3000, fs=r, output="sos"), x)),
        "filtered",
    ),
    "hard clipping": Step(
        python(lambda x, _: np.clip(x, *np.abs(x).max() * np.array([-0.4, 0.4]))), "clipped"
    ),
    "sox overload": Step(sox("gain -n 6"), "clipped gain"),
    "soft clipping": Step(
        python(lambda x, _: np.tanh(2 * x / np.abs(x).max()) / 2), "clipped", "gain"
    ),
    "white noise": Step(python(lambda x, _: noise(x, 20)), "noise"),
    "loud noise": Step(python(lambda x, _: noise(x, 8)), "noise"),
    "brown noise": Step(python(lambda x, _: noise(x, 15, 0.95)), "noise"),
    "mp3": Step(ffmpeg("-b:a 48k"), "lossy", CODEC, ".mp3"),
    "aac": Step(ffmpeg("-b:a 32k"), "lossy", CODEC, ".m4a"),
    "opus": Step(ffmpeg("-b:a 24k"), "lossy", CODEC + " resampled", ".opus"),
    "vorbis": Step(sox(""), "lossy", CODEC, ".ogg"),
    "mu-law": Step(ffmpeg("-c:a pcm_mulaw"), "lossy"),
    "wav": Step(ffmpeg(""), ""),
    "ffmpeg denoiser": Step(ffmpeg("-af afftdn"), "other"),
    "sox compand": Step(sox("compand 0.02,0.2 -60,-40,-30,-20,0,-10 -5"), "other", "gain"),
    "sox reverb": Step(sox("reverb 40"), "other"),
    "sox fade": Step(sox("fade 0.08 -0 0.05"), "other"),
    "scipy wiener": Step(python(lambda x, _: signal.wiener(noise(x, 90), 5)), "other", "filtered"),
    "Griffin-Lim": Step(python(griffin_lim), "resynthesised"),
}
PAIRS = """
ffmpeg resample + mp3; sox rate + mp3 + wav; mp3 + wav; aac + wav; opus + wav; vorbis + wav
mu-law + wav; sox trim + ffmpeg volume; sox speed + white noise; ffmpeg speed + sox trim
ffmpeg speed + mp3; sox speed + ffmpeg resample; tile + librosa resample; sox rate + tile
sox trim + tile; tile + mp3; ffmpeg highpass + 8 bits; librosa preemphasis + sox trim
ffmpeg resample + librosa preemphasis; ffmpeg highpass + ffmpeg volume
scipy butterworth + white noise; sox telephone band + mu-law; librosa split + ffmpeg resample
librosa split + ffmpeg volume; librosa split + mp3; rate header + ffmpeg volume
sox trim + rate header; sox rate + hard clipping; hard clipping + ffmpeg resample
white noise + hard clipping; ffmpeg volume + white noise; white noise + ffmpeg resample
white noise + mp3; every second sample + ffmpeg volume; sox pad + ffmpeg stereo
"""
PIPELINES = [name for name in STEPS if name != "wav"] + re.split(r"; |\n", PAIRS.strip())


def speaker(path: Path) -> str:
    first, *rest = re.split("[-_]", path.stem)
    return rest[0] if len(first) == 1 and rest else first


def half_of(speech: Path, half: str) -> list[Path]:
    """Return the clips of every second speaker."""
    clips = sorted(path for path in speech.rglob("*") if path.suffix in (".wav", ".flac"))
    speakers = sorted(set(map(speaker, clips)))[half == "test" :: 2]
    return [clip for clip in clips if speaker(clip) in speakers]


def make(pipeline: str, clips: list[Path], number: int, folder: Path) -> None:
    """Write some of the clips to a/ in the folder, and their processed copies to b/."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "a").mkdir(parents=True)
    chosen = random.Random(zlib.crc32(pipeline.encode())).sample(clips, min(number, len(clips)))
    files = [folder / "a" / f"{clip.stem}.wav" for clip in chosen]
    for index, (clip, file) in enumerate(zip(chosen, files, strict=True)):
        samples, rate = librosa.load(clip, sr=None)
        new_rate = rate if index % 3 else RATES[index // 3 % len(RATES)]
        # With headroom, so that no step clips by accident.
        samples = soxr.resample(samples, rate, new_rate) * min(0.5 / np.abs(samples).max(), 1)
        soundfile.write(file, samples, new_rate, "PCM_16")
    for name in pipeline.split(" + "):
        (stage := folder / name).mkdir()
        targets = [stage / (file.stem + STEPS[name].suffix) for file in files]
        STEPS[name].process(files, targets)
        files = targets
    stage.rename(folder / "b")


def mark(pipeline: str, audio: str | None, causes: tuple[str, ...]) -> dict[str, bool]:
    """Say whether a verdict has the right class, all the right causes, and any false one."""
    steps = [STEPS[name] for name in pipeline.split(" + ")]
    expected = {cause for step in steps for cause in step.causes.split()}
    # Every step rounds its samples, and `other` claims nothing.
    true = {"requantized", "other"}.union(expected, *(s.side_effects.split() for s in steps))
    is_false = not true.issuperset(causes)
    return {
        "class": (audio == "altered") != ("resynthesised" in expected),
        "right": expected.issubset(causes) and not is_false,
        "false": is_false,
        "replaced": audio == "replaced" and "resynthesised" not in expected,
    }


def row(name: str, counts: Counter[str]) -> str:
    keys = ("class", "right", "false", "replaced")
    shares = (f"{counts[key] / counts['clips']:.1%}" for key in keys)
    return f"| {name} | {counts['clips']} | {' | '.join(shares)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--half", choices=["tuning", "test"], default="test")
    parser.add_argument("--clips", type=int, default=24, help="for each pipeline")
    parser.add_argument("--no-audio", action="store_true", help="compare only the sketches")
    options = parser.parse_args()
    clips, total = half_of(options.speech, options.half), Counter[str]()
    print("| Pipeline | Clips | Right class | Right causes | A false cause | Falsely replaced |")
    print("|---|---|---|---|---|---|")
    for pipeline in PIPELINES:
        folder = options.work / f"{options.half}-{options.clips}" / pipeline
        if not (folder / "b").exists():
            make(pipeline, clips, options.clips, folder)
        counts = Counter[str]()
        diff = manilock.diff(folder / "a", folder / "b", audio=not options.no_audio, jobs=1)
        # A step may change nothing, as resampling to 8 kHz does to a clip that has that rate.
        for clip in diff.clips:
            if clip.audio not in ("identical", "repacked"):
                counts.update(mark(pipeline, clip.audio, clip.causes), clips=1)
        if counts:
            print(row(pipeline, counts), flush=True)
        total += counts
    print(row("All", total))


if __name__ == "__main__":
    main()
