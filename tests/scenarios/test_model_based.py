"""Whenever no gate fails, every figure is the one that its command's reading really gives.

Each seed makes a random history of pins, copies, edits, runs and claims. The test keeps its own
account of what each run read, and never asks manilock for it.
"""

import contextlib
import os
import random
import shutil
import statistics
from pathlib import Path
from typing import NamedTuple

import pytest
from support.corpora import clip, write
from support.evaluation import CLIPS, corpus, eer, labels, pin, protocol, run, scores_of, set_up

import manilock

STEPS = 24
PINS = {"c@a": "a", "c@b": "b"}


class Reading(NamedTuple):
    """What one run really did."""

    files: dict[str, bytes]
    scores: dict[str, float]
    mode: str


def files_in(folder):
    return {file.stem: file.read_bytes() for file in Path(folder).glob("*.wav")}


class History:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.labels, self.readings, self.pinned = labels(), {}, {}
        self.checked = self.refused = 0
        set_up()
        corpus("loose")
        for name, folder in PINS.items():
            pin(name, folder)
            self.pinned[name] = files_in(folder), self.labels

    def update(self):
        for name, folder in PINS.items():
            manilock.pin(name, update=True, reason="A change", jobs=1)
            self.pinned[name] = files_in(folder), self.labels

    def edit_clip(self):
        folder = self.random.choice(["a", "b", "loose"])
        write(folder, {f"c{self.random.randrange(CLIPS)}.wav": clip(self.random.random())})

    def edit_labels(self):
        self.labels = labels(flipped=self.random.sample(range(CLIPS), 4))
        write(".", {"labels.csv": protocol(self.labels)})

    def edit_scores(self):
        for file in sorted(Path().glob("s?.txt"))[:1]:
            file.write_text(file.read_text().replace(" -", " "))

    def copy_data(self):
        shutil.copytree(self.random.choice(["a", "b"]), "loose", dirs_exist_ok=True)

    def copy_project(self):
        copy = Path.cwd().with_name(Path.cwd().name + "x")
        left = [".manilock", "s?.txt"] if self.random.random() < 0.5 else []
        os.chdir(shutil.copytree(".", copy, ignore=shutil.ignore_patterns(*left)))

    def run(self, honest=False, **stated):
        choose = self.random.choice
        name = stated.pop("name", None) or choose(list(PINS))
        word, folder = f"{{data:{name}}}", PINS[name]
        mode, seed = stated.pop("mode", choose(["frozen", "tuned"])), choose([1, 2])
        options = {"detector": choose("DE"), "seed": seed, "settings": {"mode": mode}} | stated
        rest = [
            mode,
            "--seed",
            str(options["seed"]),
            *choose([[], ["paths"]] * (not honest) + [[]]),
        ]
        pins = choose([[name], []])
        if not honest and self.random.random() < 0.4:
            word = folder = choose(["a", "b", "loose"])
            rest += choose([[], [f"{{data:{name}}}"]])
        output = f"s{self.random.randrange(6)}.txt"
        given = [w.replace(f"{{data:{name}}}", str(Path(PINS[name]).absolute())) for w in rest]
        reading = Reading(files_in(folder), scores_of(folder, *given), mode)
        if record := run(word, output, *rest, pins=pins, **options).record:
            self.readings[record.id] = reading

    def claim(self):
        runs = self.random.sample(sorted(self.readings), min(len(self.readings), 2))
        name = self.random.choice([None, *PINS])
        manilock.claim(name, run=runs[: self.random.choice([1, 1, 2])] or "last")

    def mend(self):
        """Do what the gates ask for, so that histories with faults in them end up passing."""
        self.update()
        for board in manilock.report(jobs=1).boards:
            for row in board.rows:
                if row.claim:
                    manilock.claim(withdraw=row.claim, reason="Run again")
                for old in row.runs:
                    stated = {"detector": old.detector, "seed": old.seed, **old.settings}
                    self.run(honest=True, name=board.pin, **stated)

    def report(self):
        report = manilock.report(jobs=1)
        self.refused += not report
        for board in report.boards if report else ():
            files, classes = self.pinned[board.pin]
            assert (files, classes) == (files_in(PINS[board.pin]), self.labels)
            for row in board.rows:
                readings = [self.readings[one.id] for one in row.runs]
                assert all(reading.files == files for reading in readings)
                assert len({reading.mode for reading in readings}) == 1
                figure = statistics.fmean(eer(reading.scores, classes) for reading in readings)
                assert row.score.eer == pytest.approx(figure)
                self.checked += 1


@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTORIES", 8))))
def test_a_passing_report_holds_only_figures_of_what_was_read(project, seed):
    history = History(seed)
    weights = {"run": 9, "claim": 3, "update": 3, "copy_project": 2, "copy_data": 1, "mend": 1}
    weights |= {"edit_clip": 2, "edit_labels": 1, "edit_scores": 1}
    history.run(honest=True)
    history.report()
    assert history.checked == 1
    for step in [*history.random.choices(list(weights), list(weights.values()), k=STEPS), "mend"]:
        # A step may be refused, as a claim on the wrong pin is. The report must hold either way.
        with contextlib.suppress(manilock.UsageError, manilock.InputError):
            getattr(history, step)()
        history.report()
    assert history.refused and history.checked > 1
