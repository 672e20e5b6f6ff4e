"""The progress bar, on a real pseudo-terminal."""

import os
import subprocess
import sys
from contextlib import suppress

import pytest

SCRIPT = """
import multiprocessing, threading
from manilock.cli.progress import ProgressBar

with ProgressBar() as bar:
    bar("Downloading", 40_000_000, 100_000_000)
    bar("Verifying", 5000, 9000)
    assert threading.active_count() == 1
    assert multiprocessing.get_start_method(allow_none=True) is None
bar("Downloading too late", 0, 1)
"""


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_the_bar_draws_without_a_thread_and_is_erased():
    reader, terminal = os.openpty()
    status = subprocess.call([sys.executable, "-c", SCRIPT], stderr=terminal)
    os.close(terminal)
    output = b""
    with open(reader, "rb", buffering=0) as stream, suppress(OSError):
        while data := stream.read(4096):
            output += data
    assert status == 0, output
    assert b"40.0MB of 100MB" in output and b"5,000 of 9,000" in output
    assert output.endswith(b" \r") and b"too late" not in output


def test_nothing_is_drawn_into_a_pipe():
    assert subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True).stderr == b""
