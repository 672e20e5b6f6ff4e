"""Time `pin`, `verify` and `run` on loose files, beside the tools that hash or track them."""

from pathlib import Path

import timing
from corpora import alter_clips
from timing import (
    RESET_PROJECT,
    Command,
    installed,
    link_clips,
    measure,
    print_speedup,
    print_time_ratio,
)

PIN = "manilock pin big bag/data --protocol protocol.txt --project . --jobs 2"
EACH_CLIP = "find bag/data -name '*.flac' -print0 | xargs -0 -P2 -n 2000"


def run(corpus: Path, work: Path) -> None:
    _pinning(corpus, work)
    time_decoding(work)
    _verifying(work)
    time_quick(work)
    _after_a_change(work)
    _small(corpus, work / "small")


def _pinning(corpus: Path, work: Path) -> None:
    link_clips(corpus, work / "bag/data")
    unbag = "rm -f bag/*.txt && mv bag/data/* bag && rmdir bag/data"
    ours, bagit = measure(
        Command(f"{PIN} --bytes-only", work, RESET_PROJECT),
        Command("bagit.py --sha256 --processes 2 bag", work, unbag),
    )
    print_speedup("`pin --bytes-only`", ours, "`bagit.py --sha256 --processes 2`", bagit, 2)


def time_decoding(work: Path) -> None:
    """Pin the corpus in bag/data."""
    if not installed("flac"):
        timing.run(f"{RESET_PROJECT} && {PIN}", work)
        return
    ours, flac = measure(
        Command(PIN, work, RESET_PROJECT), Command(f"{EACH_CLIP} flac -ts", work), runs=3
    )
    print_time_ratio("`pin`", ours, "`xargs -P2 flac -t`", flac, 1.3)


def _verifying(work: Path) -> None:
    peers = {
        "bagit.py --validate --processes 2": Command("bagit.py --validate --processes 2 bag", work)
    }
    if installed("rhash"):
        peers["rhash -c --sha256"] = Command("rhash -c --sha256 manifest-sha256.txt", work / "bag")
        peers["xargs -P2 rhash --sha256"] = Command(f"{EACH_CLIP} rhash --sha256", work)
    verify = "manilock verify --jobs 2"
    ours, uncached, *theirs = measure(
        Command(verify, work), Command(verify, work, "rm -r .manilock/cache"), *peers.values()
    )
    for peer, peer_time, target in zip(peers, theirs, (3, 2, None), strict=False):
        print_speedup("`verify`", ours, f"`{peer}`", peer_time, target)
    print_speedup("`verify`, with no cache", uncached, f"`{next(iter(peers))}`", theirs[0], 2)


def time_quick(work: Path) -> None:
    if not installed("dvc"):
        return
    timing.start_dvc(work / "bag")
    timing.run("dvc add -q data && dvc status", work / "bag")
    timing.run("manilock verify", work)
    lines = ("verify --quick", "run --quick -- true")
    *ours, dvc = measure(
        *(Command(f"manilock {line}", work) for line in lines), Command("dvc status", work / "bag")
    )
    # `run` checks twice.
    for line, our_time, target in zip(lines, ours, (10, 5), strict=True):
        print_speedup(f"`{line}`", our_time, "`dvc status`", dvc, target)


def _after_a_change(work: Path) -> None:
    timing.run("cp manilock.lock before.lock && cp -r manifests before", work)
    alter_clips(work / "bag/data", 100)
    restore = "rm -r manifests && cp -r before manifests && cp before.lock manilock.lock"
    update, diff, verify = measure(
        Command("manilock pin big --update --reason changed --jobs 2", work, restore),
        Command("manilock diff big --jobs 2", work, restore, status=1),
        Command("manilock verify --jobs 2", work, "manilock pin big --update --reason changed"),
    )
    print_time_ratio("`pin --update`, 1% changed", update, "`verify`", verify, 1.5)
    print_time_ratio("`diff`, 1% changed", diff, "`verify`", verify, 1.5)


def _small(corpus: Path, work: Path) -> None:
    link_clips(corpus, work / "bag/data", 100)
    timing.run(PIN, work)
    peer = 'python -c "import pyarrow.parquet"'
    lines = ("manilock --help", "manilock verify", peer)
    usage, verify, importing = measure(*(Command(line, work) for line in lines), runs=15)
    print_time_ratio("`--help`", usage, f"`{peer}`", importing, 0.7)
    print_time_ratio("`verify`, 100 clips", verify, f"`{peer}`", importing, 2)
