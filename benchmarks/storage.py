"""Measure how much a repository grows when ten labels are corrected, one at a time."""

from pathlib import Path

import timing
from timing import GIT, print_amount

UPDATES = 10


def run(corpus: Path, work: Path) -> None:
    protocol = timing.link_clips(corpus, work / "data") / "protocol.txt"
    (project := work / "project").mkdir()
    commit = f"git add --all && {GIT} commit -qm Pin && git gc -q --prune=now"
    pin = "manilock pin set ../data --protocol protocol.txt --project ."
    timing.run(f"git init -q && {pin} && {commit}", project)
    before = {name: _size(project / name) for name in ("manifests", ".git/objects")}
    lines = protocol.read_text().splitlines(keepends=True)
    for row in range(1, len(lines), len(lines) // UPDATES)[:UPDATES]:
        *columns, label = lines[row].split()
        lines[row] = " ".join([*columns, "bonafide\n" if label == "spoof" else "spoof\n"])
        protocol.write_text("".join(lines))
        timing.run(f"manilock pin set --update --reason corrected && {commit}", project)
    for age in range(1, UPDATES + 1):
        timing.run(f"manilock diff set~{age} set", project, status=1)
    for (name, size), target in zip(before.items(), (1.5, None), strict=True):
        job = f"`{name}/` after {UPDATES} updates of one label"
        print_amount(job, _size(project / name) / size, "times as large", target)


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
