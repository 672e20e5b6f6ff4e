"""Time every command on 100 clips and on 100,000, through the command line and through Python.

The commands that read audio are timed on each format and container, and with a cold cache too.
Every figure is from one run. The clips last 0.4 s, so that a cost for each file is not hidden.
"""

import shlex
import shutil
from pathlib import Path

import corpora
import numpy as np
import timing
from timing import EVICT, RESET_PROJECT

SIZES, SECONDS = (100, 100_000), 0.4
KINDS = (
    *(("flac", packing) for packing in ("loose", "zip", "tar.gz", "shards")),
    *((ending, packing) for ending in ("wav", "mp3") for packing in ("loose", "zip")),
)
#: A command line, and the call that does the same.
READERS = {
    "pin set data --protocol labels.txt": "pin('set', 'data', protocol='labels.txt')",
    "verify": "verify()",
    "verify --quick": "verify(quick=True)",
    "diff set": "diff('set')",
    "": "sum(1 for _ in load('set'))",
}
OTHERS = {
    "link set data": "link('set', 'data')",
    "path set": "path('set')",
    "outdated": "outdated()",
    "audit set": "audit('set')",
    "score set a.txt": "score('set', 'a.txt')",
    "explain set a.txt b.txt": "explain('set', 'a.txt', 'b.txt')",
    "run set -- true": "\nwith run('set'): pass",
    "claim set --system A --scores a.txt": "claim('set', system='B', scores='b.txt')",
    "conflicts": "conflicts()",
    "report": "report()",
    "check": "check()",
    "export set --format csv -o a.csv": "export('set', format='csv', output='b.csv')",
    "show set": "show('set')",
    "log set": "log('set')",
    "fetch set --to out": "fetch('set', to='out')",
}
#: The commands that find a difference, a conflict or a failed gate.
FAILING = ("explain", "conflicts", "report")


def run(corpus: Path, work: Path) -> None:
    """The corpus is not used."""
    for clips in SIZES:
        for ending, packing in KINDS:
            timing.print_heading(f"{clips:,} clips, {ending}, {packing}")
            timing.print_row("Command", "Seconds", "MB", "Python", "Cold cache", "", "")
            if not (source := work / f"{ending}{clips}").exists():
                corpora.make(source, clips, SECONDS, ending)
            project = _make_project(source, ending, packing, work / "project")
            # To keep the run short, only the first kind gets every command and every call.
            is_first = (ending, packing) == KINDS[0]
            for line, call in (READERS | OTHERS if is_first else READERS).items():
                _time(line, call if is_first or not line else "", project)
            shutil.rmtree(project)


def _make_project(source: Path, ending: str, packing: str, project: Path) -> Path:
    project.mkdir()
    clips = sorted((source / ending).iterdir())
    if packing == "loose":
        (project / "data").symlink_to(source / ending)
    else:
        corpora.pack(clips, project / "data", packing)
    shutil.copyfile(source / "protocol.txt", project / "labels.txt")
    rng = np.random.default_rng(0)
    scores = rng.normal(3 * (np.arange(len(clips)) % 10 == 0))
    for name, values in (("a", scores), ("b", scores + rng.normal(size=len(clips)))):
        rows = zip(clips, values, strict=True)
        (project / f"{name}.txt").write_text("".join(f"{c.stem} {s}\n" for c, s in rows))
    return project


def _time(line: str, call: str, project: Path) -> None:
    name, evict = line.partition(" ")[0], f"{EVICT} data/"
    prepare = {"pin": RESET_PROJECT, "fetch": "manilock link set data; rm -rf out"}.get(name, "")

    def time(command: str, prepare: str, status: int = 0) -> timing.Timing:
        cached = f"MANILOCK_CACHE=cache {command}"
        return timing.measure(timing.Command(cached, project, prepare, status), runs=1)[0]

    command = f"manilock --project . {line}"
    script = "python -c " + shlex.quote(f"from manilock import {name or 'load'}; {call}")
    first = time(command, prepare, name in FAILING) if line else None
    python = time(script, prepare) if call else None
    cold = time(command, evict) if line == "verify" else None
    seconds = [f"{figure.seconds:.2f}" if figure else "" for figure in (first, python, cold)]
    megabytes = f"{(first or python).megabytes:.0f}"
    timing.print_row(f"`{line or 'load'}`", seconds[0], megabytes, *seconds[1:], "", "")
