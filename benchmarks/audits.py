"""Time `audit` beside `pin`."""

import shlex
from pathlib import Path

from timing import RESET_PROJECT, Command, measure, print_time_ratio


def run(corpus: Path, work: Path) -> None:
    folder = work / "auditing"
    folder.mkdir()
    protocol = corpus / "protocol.txt"
    pin = ["manilock", "pin", "big", str(corpus), "--protocol", str(protocol), "--project", "."]
    pinning, auditing = measure(
        Command(shlex.join(pin), folder, RESET_PROJECT),
        Command("manilock audit big", folder),
        runs=1,
    )
    clips = len(protocol.read_text().splitlines())
    print_time_ratio(f"`audit`, {clips:,} clips", auditing, "`pin`", pinning, 1)
