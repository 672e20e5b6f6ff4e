"""Run the manual's examples, and write their output into the pages.

    python tools/write_examples.py README.md docs/*.md

A page's examples run in order, in a new copy of the folder that `manilock demo` makes, or in an
empty folder if the page runs `manilock demo` itself.

- In a `console` block, a line that starts with `$ ` is a command, and the lines below it are its
  output. The command must exit 0, unless it ends in `# exits N`.
- A `...` line stands for any number of lines of output. It is kept when the output is rewritten.
- A block whose first line is a comment with a file name, such as `# detector.py`, is saved as that
  file.

A page is left as it is if its output differs only in run ids, dates, durations, sizes or hashes.
Otherwise all of its output is rewritten, so that the ids and hashes on one page agree.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import SequenceMatcher
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import groupby
from pathlib import Path

ELISION = "..."
#: What the pages show in place of the temporary folder.
HOME = "/home/you"
#: How many lines a passage between two elisions may gain or lose when it is rewritten.
MAX_LENGTH_CHANGE = 3

_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_EXAMPLE = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
_FILE_NAME = re.compile(r"# ([\w.-]+\.(?:py|toml))\n")
# Sizes and hashes depend on the libraries that encode the demo's audio and the manifests.
_VARYING = {
    "ID": re.compile(r"\d{8}-\d{6}-[0-9a-f]{12}"),
    "DATE": re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?"),
    "HASH": re.compile(r"\b[0-9a-f]{12,}\b"),
    "DURATION": re.compile(r"(?:(?<=, in )|(?<=CPU )|(?<=\| ))[\d.]+ s\b"),
    "SIZE": re.compile(r"[\d.]+ [kM]B\b"),
}


class ExampleError(Exception):
    """An example cannot be run or shown as it is written."""


@dataclass
class Shell:
    """Runs commands as a reader would, one after another."""

    home: Path
    folder: Path
    environment: dict[str, str]

    def run(self, command: str) -> list[str]:
        """Run a command, check its exit status, and return the lines that it printed."""
        if command.startswith("cd "):
            self.folder /= shlex.split(command, comments=True)[1]
            return []
        process = subprocess.run(
            command,
            shell=True,
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=200,
        )
        stated = re.search(r"# exits (\d+)", command)
        if process.returncode != (int(stated[1]) if stated else 0):
            raise ExampleError(f"`{command}` exited {process.returncode}:\n{process.stdout}")
        output = process.stdout.replace(str(self.home), HOME)
        return [line.rstrip() for line in output.rstrip().splitlines()]


@contextmanager
def open_shell() -> Iterator[Shell]:
    """Yield a shell in an empty folder, apart from the user's settings, caches and services."""
    # This server answers every request with an error, so that no example downloads a corpus.
    server = HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    with server, tempfile.TemporaryDirectory() as temporary:
        home = Path(temporary).resolve()
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("HF_", "MANILOCK_", "GIT_"))
        } | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "HF_ENDPOINT": address,
            "HF_HOME": str(home / ".cache/huggingface"),
            "MANILOCK_ZENODO_ENDPOINT": address,
            "MANILOCK_CACHE": str(home / ".cache/manilock"),
            "GIT_CEILING_DIRECTORIES": str(home.parent),
            "NO_COLOR": "1",
            "NO_PROXY": "127.0.0.1",
            "PYTHONUNBUFFERED": "1",
            "PYTHONUTF8": "1",
        }
        try:
            yield Shell(home, home, environment)
        finally:
            server.shutdown()


def mask(line: str) -> str:
    """Replace what varies between runs and machines with a placeholder."""
    for placeholder, pattern in _VARYING.items():
        line = pattern.sub(placeholder, line)
    return line


def matches(documented: list[str], printed: list[str]) -> bool:
    """Return whether the page shows the printed lines, apart from elisions and what varies."""
    pattern = "".join(
        r"(?:.*\n)*?" if line == ELISION else re.escape(mask(line)) + "\n" for line in documented
    )
    return bool(re.fullmatch(pattern, "".join(f"{mask(line)}\n" for line in printed)))


def update_output(documented: list[str], printed: list[str]) -> list[str]:
    """Return the printed lines, with elisions in the places where the page has them."""
    if ELISION not in documented:
        return printed
    runs = [list(lines) for _, lines in groupby(documented, ELISION.__eq__)]
    updated, position = [], 0
    for index, passage in enumerate(runs):
        if passage[0] == ELISION:
            updated.append(ELISION)
            continue
        start, end = _locate(passage, printed, position, index == 0, index == len(runs) - 1)
        updated += printed[start:end]
        position = end
    return updated


def _locate(
    passage: list[str], printed: list[str], position: int, at_start: bool, at_end: bool
) -> tuple[int, int]:
    """Return the span of `printed`, from `position` on, that is most like `passage`."""
    spans = [
        (start, end)
        for start in ([0] if at_start else range(position, len(printed)))
        for end in ([len(printed)] if at_end else range(start + 1, len(printed) + 1))
        if abs(end - start - len(passage)) <= MAX_LENGTH_CHANGE
    ]

    def words(lines: list[str]) -> list[str]:
        return [word for line in lines for word in (*mask(line).split(), "\n")]

    def similarity(span: tuple[int, int]) -> float:
        lines = printed[slice(*span)]
        # Without the penalty, dropping a reworded line would score better than keeping it.
        penalty = 0.3 * abs(len(lines) - len(passage)) / len(passage)
        return SequenceMatcher(None, words(passage), words(lines), False).ratio() - penalty

    return max(spans, key=similarity, default=(position, len(printed)))


def update_page(text: str) -> str:
    """Run a page's examples, and return the page with their current output."""
    if "```console\n" not in text:
        return text
    is_current = True
    with open_shell() as shell:
        if "\n$ manilock demo" not in text:
            shell.run("manilock demo")
            shell.run("cd manilock-demo")

        def update_example(example: re.Match[str]) -> str:
            nonlocal is_current
            command, documented = example[1], example[2].splitlines()
            printed = shell.run(command)
            is_current &= matches(documented, printed)
            output = update_output(documented, printed)
            if any(line.startswith(("$ ", "```")) for line in output):
                raise ExampleError(f"`{command}` prints a prompt or a fence. Skip it with `...`.")
            return "".join(f"{line}\n" for line in (f"$ {command}", *output))

        def update_block(block: re.Match[str]) -> str:
            language, content = block.groups()
            if language == "console":
                return f"```console\n{_EXAMPLE.sub(update_example, content)}```"
            if name := _FILE_NAME.match(content):
                (shell.folder / name[1]).write_text(content, "utf-8")
            return block[0]

        updated = _BLOCK.sub(update_block, text)
    return text if is_current else updated


def main() -> None:
    for page in map(Path, sys.argv[1:]):
        text = page.read_text("utf-8")
        try:
            updated = update_page(text)
        except ExampleError as error:
            sys.exit(f"{page}: {error}")
        if updated != text:
            page.write_text(updated, "utf-8")
            print(f"Updated {page}")


if __name__ == "__main__":
    main()
