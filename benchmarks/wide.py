"""Time other containers, formats and file systems than the usual one."""

import os
from pathlib import Path

import numpy as np
import soundfile
import timing
from corpora import pack
from timing import Command, link_clips, measure, print_speedup, print_time_ratio

CLIPS, HOURS = 10_000, 4
BAGIT = "bagit.py --validate --processes 2"
VERIFY = "manilock verify --jobs 2"

# Each open or stat of a clip waits 2 ms, in manilock and in bagit alike.
SLOW_DISK = """
import os, sys, time
def wait(path):
    if str(path).endswith(".flac"):
        time.sleep(0.002)
sys.addaudithook(lambda event, arguments: event == "open" and wait(arguments[0]))
os.stat = lambda path, *rest, _stat=os.stat, **options: wait(path) or _stat(path, *rest, **options)
"""


def run(corpus: Path, work: Path) -> None:
    _containers(corpus, work / "containers")
    _file_systems(corpus, work / "disks")
    _deep(corpus, work / "deep")
    _long(work / "long")


def _containers(corpus: Path, work: Path) -> None:
    clips = sorted(link_clips(corpus, work / "folder").glob("flac/*"))
    timing.run("manilock pin folder folder --bytes-only --project .", work)
    for name in ("zip", "shards", "tar"):
        pack(clips, work / name, name)
        timing.run(f"sync && manilock pin {name} {name} --bytes-only", work)
        ours, folder = measure(
            *(Command(f"{VERIFY} {pin}", work) for pin in (name, "folder")), runs=3
        )
        print_time_ratio(
            f"`verify`, {name}", ours, "`verify`, folder", folder, None if name == "tar" else 1.5
        )
        timing.run(f"rm -r {name}", work)


def _bag_and_pin(work: Path) -> None:
    timing.run("bagit.py --sha256 bag && manilock pin some bag/data --project .", work)


def _against_bagit(job: str, work: Path, prefix: str = "", prepare: str = "") -> None:
    commands = (Command(prefix + line, work, prepare) for line in (VERIFY, f"{BAGIT} bag"))
    ours, bagit = measure(*commands, runs=3)
    print_speedup(f"`verify`, {job}", ours, f"`{BAGIT}`", bagit, 2)


def _file_systems(corpus: Path, work: Path) -> None:
    link_clips(corpus, work / "bag", CLIPS)
    _bag_and_pin(work)
    (work / "slow").mkdir()
    (work / "slow/sitecustomize.py").write_text(SLOW_DISK)
    _against_bagit(
        f"{CLIPS:,} clips, 2 ms a file (simulated)", work, "PYTHONPATH=slow:$PYTHONPATH "
    )
    if hasattr(os, "posix_fadvise"):
        _against_bagit(f"{CLIPS:,} clips, cold cache", work, prepare=f"{timing.EVICT} bag/data")


def _deep(corpus: Path, work: Path) -> None:
    for number, clip in enumerate(sorted(corpus.glob("flac/*"))[:CLIPS]):
        folder = work.joinpath("bag", *f"{number // 2:06}")
        folder.mkdir(parents=True, exist_ok=True)
        os.link(clip, folder / clip.name)
    _bag_and_pin(work)
    _against_bagit(f"{CLIPS:,} clips, two to a folder, six deep", work)


def _long(work: Path) -> None:
    (work / "bag").mkdir(parents=True)
    for hour in range(HOURS):
        noise = np.random.default_rng(hour)
        with soundfile.SoundFile(work / f"bag/{hour}.flac", "w", 16_000, 1) as file:
            for _ in range(60):
                file.write(noise.integers(-900, 900, 60 * 16_000, np.int16))
    _bag_and_pin(work)
    _against_bagit(f"{HOURS} files of an hour", work)
    if timing.installed("flac"):
        ours, flac = measure(
            Command("manilock pin again bag/data --jobs 2", work, "manilock remove again; true"),
            Command("ls bag/data/* | xargs -P2 -n1 flac -ts", work),
            runs=3,
        )
        print_time_ratio(
            f"`pin`, {HOURS} files of an hour", ours, "`xargs -P2 flac -t`", flac, None
        )
