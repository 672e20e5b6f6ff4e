"""Time whole commands beside their peers."""

import os
import shlex
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ENVIRONMENT = os.environ | {
    "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
    "DVC_NO_ANALYTICS": "1",
    # An installed package has its bytecode, and an editable one must be allowed to write it.
    "PYTHONDONTWRITEBYTECODE": "",
}
RESET_PROJECT = "rm -rf manilock.lock manifests .manilock"
GIT = "git -c user.name=benchmark -c user.email=benchmark@example.invalid"
#: Drops the files in a folder from the page cache.
EVICT = "sync && python " + shlex.quote(str(Path(__file__).with_name("eviction.py")))


@dataclass(frozen=True)
class Command:
    line: str
    folder: Path
    #: Run before each timing, and not timed.
    prepare: str = ""
    status: int = 0


@dataclass(frozen=True)
class Timing:
    seconds: float
    #: The peak resident size of the largest process.
    megabytes: float


# A process starts with its parent's peak size, so a small one stands between it and the benchmark.
_LAUNCHER = """
import resource, subprocess, sys, time
start, silent = time.perf_counter(), subprocess.DEVNULL
status = subprocess.call(sys.argv[1], shell=True, stdout=silent, stderr=silent)
print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(line: str, folder: Path, status: int = 0) -> Timing:
    """Time a shell command, and stop the benchmark unless it exits with `status`."""
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, line]
    output = subprocess.check_output(launcher, cwd=folder, env=ENVIRONMENT)
    actual, seconds, peak = map(float, output.split())
    if actual != status:
        sys.exit(f"`{line}` in {folder} exited with {actual:g}, not {status}.")
    return Timing(seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def measure(*commands: Command, runs: int = 5) -> list[Timing]:
    """Take the commands in turn, so that a busy moment hits them all, and return medians."""
    all_timings: list[list[Timing]] = [[] for _ in commands]
    for _ in range(runs):
        for command, timings in zip(commands, all_timings, strict=True):
            if command.prepare:
                run(command.prepare, command.folder)
            timings.append(run(command.line, command.folder, command.status))
    return [
        Timing(
            statistics.median(timing.seconds for timing in timings),
            max(timing.megabytes for timing in timings),
        )
        for timings in all_timings
    ]


def print_speedup(job: str, ours: Timing, peer: str, theirs: Timing, target: float | None) -> None:
    ratio = theirs.seconds / ours.seconds
    verdict = f"at least {target:g}: {'met' if ratio >= target else 'MISSED'}" if target else "none"
    _print_times(job, ours, peer, theirs, f"{ratio:.2f} times as fast", verdict)


def print_time_ratio(
    job: str, ours: Timing, peer: str, theirs: Timing, target: float | None
) -> None:
    ratio = ours.seconds / theirs.seconds
    _print_times(job, ours, peer, theirs, f"{ratio:.2f} times as long", _at_most(ratio, target))


def print_amount(job: str, amount: float, unit: str, target: float | None) -> None:
    print_row(job, "", "", "", "", f"{amount:.2f} {unit}", _at_most(amount, target))


def print_header() -> None:
    print("| Job | Seconds | MB | Against | Seconds | Result | Target |\n" + "|---" * 7 + "|")


def print_heading(text: str) -> None:
    print_row(f"**{text}**", *[""] * 6)


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def _at_most(value: float, target: float | None) -> str:
    return f"at most {target:g}: {'met' if value <= target else 'MISSED'}" if target else "none"


def _print_times(job: str, ours: Timing, peer: str, theirs: Timing, *result: str) -> None:
    print_row(
        job, f"{ours.seconds:.2f}", f"{ours.megabytes:.0f}", peer, f"{theirs.seconds:.2f}", *result
    )


def installed(program: str) -> bool:
    path = shutil.which(program, path=ENVIRONMENT["PATH"])
    if not path:
        print(f"{program} is not on PATH, so nothing was timed against it.", file=sys.stderr)
    return bool(path)


def link_clips(corpus: Path, folder: Path, clips: int | None = None) -> Path:
    """Make a copy of a corpus, or of its first clips, out of hard links."""
    (folder / "flac").mkdir(parents=True)
    lines = (corpus / "protocol.txt").read_text().splitlines(keepends=True)[:clips]
    for name in (f"flac/{line.split()[1]}.flac" for line in lines):
        os.link(corpus / name, folder / name)
    (folder / "protocol.txt").write_text("".join(lines))
    return folder


def start_dvc(folder: Path) -> None:
    run("git init -q && dvc init -q && dvc config core.check_update false", folder)
