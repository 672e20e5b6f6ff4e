"""Time a million small clips against a hundred thousand. Memory is that of all processes."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path

import corpora
import psutil
from corpora import alter_clips
from timing import ENVIRONMENT, Timing, link_clips, print_amount, print_time_ratio

CLIPS, SECONDS, SIZES = 1_000_000, 0.4, ("small", "large")
JOBS = {
    "pin": "pin set data --protocol protocol.txt --project .",
    "verify": "verify",
    "audit": "audit set",
    "diff": "diff set",
}
MAX_GIGABYTES = {"pin": 1.2, "diff": 1.2}


def run(corpus: Path, work: Path) -> None:
    """The corpus is used if it has a million clips. Otherwise one is made."""
    if (corpus / "protocol.txt").read_text().count("\n") < CLIPS:
        corpus = corpora.make(work / "made", CLIPS, SECONDS)
    link_clips(corpus, work / "large/data")
    link_clips(corpus, work / "small/data", CLIPS // 10)
    for job, words in JOBS.items():
        for size in SIZES if job == "diff" else ():
            alter_clips(work / size / "data", 1000)
        small, large = (_time_with_memory(words, work / size, job == "diff") for size in SIZES)
        print_time_ratio(f"`{job}`, {CLIPS:,} clips", large, f"{CLIPS // 10:,} clips", small, 12)
        print_amount("Its memory", large.megabytes / 1000, "GB", MAX_GIGABYTES.get(job))
    sizes = [file.stat().st_size / 1e6 for file in work.glob("large/manifests/**/*.parquet")]
    print_amount("Its manifest", sum(sizes), "MB", None)
    print_amount(f"The largest of its {len(sizes)} files", max(sizes), "MB", 50)


def _time_with_memory(words: str, folder: Path, expected: int) -> Timing:
    start, peak = time.perf_counter(), 0
    command = ["manilock", *words.split(), "--jobs", "2"]
    process = psutil.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL)
    while True:
        try:
            status = process.wait(0.25)
            break
        except psutil.TimeoutExpired:
            with suppress(psutil.Error):
                # The proportional size counts once what forked workers share.
                family = (process, *process.children())
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
    if status != expected:
        raise SystemExit(f"`manilock {words}` exited with {status}.")
    return Timing(time.perf_counter() - start, peak / 1e6)
