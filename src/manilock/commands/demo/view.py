"""The terminal view of `demo`, made of the views of the commands that it runs."""

from collections.abc import Iterator

from click import style

from manilock.commands.diff.views.gap import format_gap
from manilock.commands.diff.views.terminal import format_diff
from manilock.commands.explain.view import format_explanation
from manilock.commands.pin.view import format_pin
from manilock.commands.verify.view import format_verify
from manilock.results.diff import Demo
from manilock.text import escape_controls


def format_demo(demo: Demo) -> Iterator[str]:
    def step(command: str) -> str:
        return style(f"\n$ manilock {command}", fg="cyan", bold=True)

    yield "This demo's data is synthetic: computer-made sound under DFADD's file names, not DFADD."
    yield f"Everything below is computed from the files in {escape_controls(demo.folder)}."
    for pin in demo.pins:
        yield step(f"pin {pin.name} data/{pin.name.partition('@')[2]}")
        yield from format_pin(pin)
    yield step("verify")
    yield from format_verify(demo.verify)
    yield "\nA toy detector, which measures how noisy a voice is, has scored both renditions."
    sides = demo.diff.a.name, demo.diff.b.name
    scores = " ".join(f"--scores {name.partition('@')[2]}.txt" for name in sides)
    yield step(f"diff {' '.join(sides)} {scores} --html report.html")
    yield from format_diff(demo.diff)
    yield from format_gap(demo.diff.scores) if demo.diff.scores else ()
    yield "\nOther labs publish scores, and rarely their audio. The scores alone still say this:"
    yield step(f"explain {sides[0]} {' '.join(file.name for file in demo.explain.files)}")
    yield from format_explanation(demo.explain)
    yield "\nNext, in that folder: open report.html, or change a file and run `manilock verify`."
