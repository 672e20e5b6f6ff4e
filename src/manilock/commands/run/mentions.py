"""Finding the paths that a command or a configuration file names."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from manilock.scan.file_hashes import list_files

CONFIGURATION_ENDINGS = (
    ".yaml",
    ".yml",
    ".json",
    ".toml",
    ".ini",
    ".cfg",
    ".conf",
    ".gin",
    ".args",
)
_TEXT_ENDINGS = (
    *CONFIGURATION_ENDINGS,
    ".txt",
    ".csv",
    ".tsv",
    ".lst",
    ".scp",
    ".jsonl",
    ".env",
    ".py",
    ".sh",
)
_MAX_BYTES, _MAX_FILES = 1 << 20, 200

#: What can be a path inside a longer word, such as a line for a shell. It may hold `{data:NAME}`.
TOKEN = re.compile(r"""(?:\{(?:data|audio):[^{}]*\}|[^\s"',;:=|&<>()\[\]])+""")
_QUOTED = re.compile(r"""(["'])([^"'\n]+)\1""")
_COMMENT = re.compile(r"(?m)(?:^|\s)(?:#|//\s).*|^\s*;.*")
# The key in `data: /elsewhere` or `[data]` must not pass for the folder of that name.
_KEY = re.compile(
    r"""(?m)(?<![\w/.${-])(["']?)[\w.-]+\1[ \t]*(?:=|:(?![\\/]))|^\s*\[+[\w. -]+\]+\s*$"""
)
# In `group: data` the word is no path, although a folder has that name.
_PLAIN_WORD = re.compile(r"""(?<![\w/$-])([\w.-]+)["']?[ \t]*[=:][ \t]*["']?[\w-]+(?![\w./\\:-])""")
_FOLDER_KEY = re.compile(r"(?i)path|dir|root|folder|data|corpus|audio|wav|flac|input|eval|test")


def paths_in_command(words: Iterable[str]) -> Iterator[str]:
    """Yield each part of a command that may be a path."""
    for word in words:
        value = word.partition("=")[2]
        if os.path.lexists(word) or (value and os.path.lexists(value)):
            yield word if os.path.lexists(word) else value
        else:
            yield from _tokens(re.sub(r"[\w.+-]+=", " ", word))


def paths_in_configuration(text: str) -> Iterator[str]:
    """Yield each value that may be a path. Comments and keys are skipped."""
    values = _KEY.sub("\n", _PLAIN_WORD.sub(_keep_if_folder_key, _COMMENT.sub("", text)))
    yield from (
        line.strip() for line in values.splitlines() if os.sep in line and " " in line.strip()
    )
    yield from _tokens(values)


def configurations_in(command: Iterable[str]) -> list[str]:
    """Return the configuration files that a command names. A JSON file may well be an output."""
    named = (
        path for path in paths_in_command(command) if path.lower().endswith(CONFIGURATION_ENDINGS)
    )
    files = (path for path in named if os.path.isfile(path) and not path.lower().endswith(".json"))
    return list(dict.fromkeys(map(os.path.abspath, files)))


def read_configurations(path: str, endings: tuple[str, ...] = _TEXT_ENDINGS) -> dict[str, str]:
    """Return the text of an input, or of the files in it, by path. A checkpoint gives none."""
    texts = {}
    files = [entry.file for entry in list_files(path)]
    for file in [file for file in files if file.lower().endswith(endings)][:_MAX_FILES]:
        with suppress(OSError):
            if os.path.isfile(file) and os.path.getsize(file) <= _MAX_BYTES:
                with open(file, encoding="utf-8-sig", errors="replace") as stream:
                    texts[file] = stream.read()
    return texts


def _keep_if_folder_key(setting: re.Match[str]) -> str:
    return setting[0] if _FOLDER_KEY.search(setting[1]) or "MANILOCK_DATA_" in setting[0] else ""


def _tokens(text: str) -> Iterator[str]:
    yield from (match[2] for match in _QUOTED.finditer(text) if " " in match[2])
    # The quotes in "$VARIABLE"/test do not end the path.
    yield from TOKEN.findall(re.sub(r'(?<=[\w}])"(?=/)', "", text))
