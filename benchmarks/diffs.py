"""Time `diff`: with few changes, with every clip renamed and re-encoded, and on the audio."""

import os
import shutil
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import soundfile
import soxr
import timing
from timing import Command, measure, print_speedup, print_time_ratio

ALTERED_CLIPS, PAIRS = 10, 5_000
DECODE = (
    'python -c "import glob, soundfile; '
    "sum(len(soundfile.read(file)[0]) for file in glob.glob('pairs-?/*.flac'))\""
)


def run(corpus: Path, work: Path) -> None:
    """`corpus` holds flac/. `work` is on the same disk, with room for a copy of it."""
    work = work / "diffs"
    work.mkdir()
    clips = sorted((corpus / "flac").iterdir())
    _write(os.link, clips, work / "data")
    (pinning,) = measure(Command(_pin("before", "data"), work, timing.RESET_PROJECT), runs=1)
    _renamed(clips, work, pinning)
    _few_changes(clips, work)
    _pairs(clips[:PAIRS], work)


def time_resampled(corpus: Path, work: Path) -> None:
    """Compare a corpus with its copy at 16 kHz, so that every clip differs."""
    work.mkdir()
    for name, make in (("a", os.link), ("b", _at_16_khz)):
        _write(make, sorted(corpus.glob("flac/*")), work / name)
    for job, option in (("", ""), (", one side with `arena`", "--transform arena")):
        pinning, ours = measure(
            Command(f"{_pin('a', 'a')} {option} && {_pin('b', 'b')}", work, timing.RESET_PROJECT),
            Command("manilock diff a b --jobs 2", work, status=1),
            runs=1,
        )
        print_time_ratio(f"`diff`, every clip resampled{job}", ours, "`pin` of both", pinning, 1)


def _renamed(clips: list[Path], work: Path, pinning: timing.Timing) -> None:
    _write(_telephone, clips, work / "renamed")
    timing.run(_pin("renamed", "renamed"), work)
    shutil.rmtree(work / "renamed")
    (ours,) = measure(Command("manilock diff before renamed --no-audio", work, status=1), runs=3)
    print_time_ratio(
        "`diff --no-audio`, all renamed and re-encoded", ours, "`pin` of one side", pinning, 2
    )


def _few_changes(clips: list[Path], work: Path) -> None:
    if not timing.installed("dvc"):
        return
    commit = f"dvc add -q data && git add data.dvc && {timing.GIT} commit -qm data"
    timing.start_dvc(work)
    timing.run(commit, work)
    for clip in clips[:: len(clips) // ALTERED_CLIPS][:ALTERED_CLIPS]:
        (work / "data" / clip.name).unlink()  # It is a hard link into the corpus.
        _quieter_and_cut(clip, work / "data" / clip.name)
    timing.run(f"{commit} && {_pin('after', 'data')}", work)
    peers = ("dvc diff HEAD~1", "dvc diff HEAD~1 HEAD")
    ours, *theirs = measure(
        Command("manilock diff before after --no-audio", work, status=1),
        *(Command(peer, work) for peer in peers),
    )
    for peer, peer_time in zip(peers, theirs, strict=True):
        print_speedup(
            f"`diff --no-audio`, {ALTERED_CLIPS} clips altered", ours, f"`{peer}`", peer_time, 8
        )


def _pairs(clips: list[Path], work: Path) -> None:
    for name, make in (("pairs-a", os.link), ("pairs-b", _quieter_and_cut)):
        _write(make, clips, work / name)
        timing.run(_pin(name, name), work)
    ours, decoding = measure(
        Command("manilock diff pairs-a pairs-b --jobs 1", work, status=1),
        Command(DECODE, work),
        runs=3,
    )
    print_time_ratio(
        f"`diff --jobs 1`, {len(clips):,} pairs' audio", ours, "soundfile", decoding, 8
    )


def _pin(name: str, folder: str) -> str:
    return f"manilock pin {name} {folder} --project . --jobs 2"


def _write(make: Callable[[Path, Path], None], clips: list[Path], folder: Path) -> None:
    folder.mkdir()
    with ProcessPoolExecutor() as pool:
        list(pool.map(make, clips, [folder / clip.name for clip in clips], chunksize=256))


def _at_16_khz(clip: Path, target: Path) -> None:
    samples, rate = soundfile.read(clip, dtype="float32")
    soundfile.write(target, soxr.resample(samples, rate, 16_000), 16_000, "PCM_16")


def _telephone(clip: Path, target: Path) -> None:
    samples, rate = soundfile.read(clip)
    renamed = target.with_name(f"{target.stem[::-1]}.wav")
    soundfile.write(renamed, soxr.resample(samples, rate, 8_000), 8_000, "ULAW")


def _quieter_and_cut(clip: Path, target: Path) -> None:
    samples, rate = soundfile.read(clip)
    soundfile.write(target, samples[801:] * 0.7, rate, "PCM_16")
