"""Time `verify` and a shuffled `load` on a tar.gz, and `pin` on a folder of many zips."""

import os
import shlex
import zipfile
from pathlib import Path

import timing
from corpora import pack
from timing import Command, measure, print_speedup, print_time_ratio

SIZES = (4_000, 40_000)
SHUFFLED_CLIPS = 4_000
ZIPS = (500, 2_000)

_SHUFFLED = f"""
import random, sys, manilock
clips = manilock.load(sys.argv[1])
for index in random.Random(0).sample(range(len(clips)), min(len(clips), {SHUFFLED_CLIPS})):
    clips[index]
"""


def run(corpus: Path, work: Path) -> None:
    for clips in SIZES:
        time_tar_gz(corpus, work / str(clips), clips)
    _many_zips(work / "zips")


def time_tar_gz(corpus: Path, work: Path, clips: int) -> None:
    (project := work / "project").mkdir(parents=True)
    for name, kind in (("tar", "tar.gz"), ("zip", "zip")):
        pack(sorted(corpus.glob("flac/*"))[:clips], work / name, kind)
        timing.run(f"manilock pin {name} ../{name}/all.{kind} --project .", project)
    size = f"{(work / 'tar/all.tar.gz').stat().st_size / 1e9:.1f} GB"

    ours, uncached, theirs = measure(
        Command("manilock verify tar", project),
        Command("manilock verify tar", project, "rm -r .manilock/cache"),
        Command("gzip -dc tar/all.tar.gz | sha256sum", work),
        runs=3,
    )
    job, peer = f"`verify` of a tar.gz, {size}", "`gzip -dc` into `sha256sum`"
    print_speedup(job, ours, peer, theirs, 2)
    print_speedup(f"{job}, with no cache", uncached, peer, theirs, 2)

    load = f"MANILOCK_CACHE=../cache python -c {shlex.quote(_SHUFFLED)}"
    first, later, from_zip = measure(
        Command(f"{load} tar", project, "rm -rf ../cache"),
        Command(f"{load} tar", project),
        Command(f"{load} zip", project),
        runs=1,
    )
    job = f"Shuffled `load` of {SHUFFLED_CLIPS:,} clips from a tar.gz, {size}"
    print_time_ratio(job, later, "from a zip", from_zip, 4)
    print_time_ratio(f"{job}, building its index", first, "from a zip", from_zip, None)


def _many_zips(work: Path) -> None:
    for count in ZIPS:
        (folder := work / str(count) / "data").mkdir(parents=True)
        for number in range(count):
            with zipfile.ZipFile(folder / f"{number}.zip", "w") as archive:
                archive.writestr(f"{number}.wav", os.urandom(64))
    pin = "manilock pin zips data --bytes-only --project ."
    reset = timing.RESET_PROJECT
    few, many = measure(*(Command(pin, work / str(count), reset) for count in ZIPS), runs=3)
    print_time_ratio(f"`pin` of {ZIPS[1]:,} zips", many, f"{ZIPS[0]} zips", few, ZIPS[1] / ZIPS[0])
