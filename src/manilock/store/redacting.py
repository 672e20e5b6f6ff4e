"""Keeping this machine's paths, and secrets, out of records that will be committed."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from manilock.model.records import ELSEWHERE
from manilock.model.secrets import HIDDEN, SECRET_NAME, redact_secrets

# A path starts a word, or follows a separator, a one-letter option such as -I, a shell's
# default (:-), or the scheme of file:///a and sqlite:////a.
_START = (
    r"(?:file://|(?<=:///)|(?<=:-)|(?<![^\s=])/(?=/\w)|(?<![\w/\\.~*})\]-])|(?<=^-\w)|(?<=\s-\w))"
)
_END = r"\s\"':;,|&<>()\[\]"
_ABSOLUTE = re.compile(rf"{_START}((?:/(?!/)|[A-Za-z]:[/\\](?!/)|\\\\)[^{_END}]+)")
_QUOTED = re.compile(r"(?<!\w)([\"'])((?:/|[A-Za-z]:\\)[^\"'\n]*[/\\][^\"'\n]*)\1")
_DEVICES = ("/dev/null", "/dev/std", "/dev/fd/")


class Redactor:
    def __init__(self, root: Path, data: Mapping[str, str] = {}) -> None:
        """`data` gives each pin's location, which becomes `{data:NAME}`."""
        self._root = root
        places = {os.path.expanduser("~"): "{home}", str(root): "{project}"}
        places |= {folder: f"{{data:{name}}}" for name, folder in data.items()}
        places = {os.path.realpath(folder): word for folder, word in places.items()} | places
        self._places = [
            (re.compile(rf"{_START}{re.escape(folder)}(?![^/\\{_END}])"), places[folder])
            for folder in sorted(places, key=len, reverse=True)
            if folder != os.sep
        ]
        secrets = (value for name, value in os.environ.items() if SECRET_NAME.search(name))
        self._values = [value for value in secrets if len(value) > 7 and not os.path.exists(value)]

    def text(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, HIDDEN)
        text = redact_secrets(text)
        for pattern, replacement in self._places:
            text = pattern.sub(replacement, text)
        # A path with spaces in it can be told only where it is quoted, or is the whole value.
        text = _QUOTED.sub(_without_quoted_folder, text)
        option, equals, value = text.partition("=") if not os.path.isabs(text) else ("", "", text)
        if " " in value and os.path.isabs(value) and os.path.isdir(os.path.dirname(value)):
            text = option + equals + _elsewhere(value)
        return _encodable(_ABSOLUTE.sub(_without_folder, text))

    def words(self, words: Sequence[str]) -> tuple[str, ...]:
        """Redact a command, in which an option's value may be the next word."""
        return tuple(
            self.value(before if before[:1] == "-" and "=" not in before else "", word)
            for before, word in zip(["", *words], words, strict=False)
        )

    def value(self, name: str, text: str) -> str:
        if SECRET_NAME.search(name) and not text.startswith("--"):
            return HIDDEN
        if name in ("-u", "--user") and re.fullmatch(r"[\w.@-]+:\S+", text):
            return f"{text.partition(':')[0]}:{HIDDEN}"
        option, equals, _ = text.partition("=")
        if equals and SECRET_NAME.search(option):
            return f"{self.text(option)}={HIDDEN}"
        return self.text(text)

    def path(self, file: str) -> str:
        """Return a file's path from the project's folder, or just its name if it lies outside."""
        folder, name = os.path.split(file)
        for spelling in Path(file), Path(os.path.realpath(folder), name):
            for root in self._root, self._root.resolve():
                if spelling.is_relative_to(root):
                    return _encodable(spelling.relative_to(root).as_posix())
        return "{home}" if file == os.path.expanduser("~") else _encodable(_elsewhere(file))


def _without_folder(match: re.Match[str]) -> str:
    path = match[1]
    # One part that is not there is more likely a division or a switch, as in `n /2` or `cmd /c`.
    bare = len(re.findall(r"[/\\]", path)) == 1 and ":" not in path and not os.path.lexists(path)
    return match[0] if bare or path.startswith(_DEVICES) else _elsewhere(path)


def _without_quoted_folder(match: re.Match[str]) -> str:
    # With a space before a slash or an option it is a command, whose paths are found one by one.
    is_path = " " in match[2] and not re.search(r" [-/{]", match[2])
    return match[1] + _elsewhere(match[2]) + match[1] if is_path else match[0]


def _elsewhere(path: str) -> str:
    return ELSEWHERE + re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
