"""Keeping this machine's paths, and secrets, out of records that will be committed."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from manilock.model.records import LOCAL_PREFIX
from manilock.model.secrets import REDACTED, is_secret, redact_secrets
from manilock.project.local_paths import PATH_END, PATH_START, last_name, replace_paths

_QUOTED = re.compile(r"(?<!\w)([\"'])((?:/|[A-Za-z]:\\)[^\"'\n]*[/\\][^\"'\n]*)\1")
_DEVICES = ("/dev/null", "/dev/std", "/dev/fd/")
_OPTION = re.compile(r"-[^\s=]+|\w+[_.][\w.]+")
_SECRET_VARIABLE = re.compile(
    r"(?i)(?:^|_)(?:token|secret|password|api_?key|dsn|webhook|connection_?string)s?(?:_|$)"
)
_SETTING_VARIABLE = re.compile(r"(?i)_(?:file|path|dir|name|type|user|username|list|limit)$")
#: A shorter secret is hidden only where it is a whole word, since it may occur by chance.
_MIN_SUBSTRING = 8


class Redactor:
    def __init__(self, root: Path, data: Mapping[str, str] = {}) -> None:
        """`data` gives each pin's location, which becomes `{data:NAME}`."""
        self._root = root
        places = {os.path.expanduser("~"): "{home}", str(root): "{project}"}
        places |= {folder: f"{{data:{name}}}" for name, folder in data.items()}
        places = {os.path.realpath(folder): word for folder, word in places.items()} | places
        self._places = [
            (
                re.compile(rf"{PATH_START}{re.escape(folder)}(?![^/\\{PATH_END}])"),
                places[folder],
            )
            for folder in sorted(places, key=len, reverse=True)
            if folder != os.sep
        ]
        self._secrets = [
            re.compile(
                re.escape(value)
                if len(value) >= _MIN_SUBSTRING
                else rf"(?<![^\s=:,\"']){re.escape(value)}(?![^\s,;@\"'])"
            )
            for value in sorted(set(_environment_secrets()), key=len, reverse=True)
        ]

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = secret.sub(REDACTED, text)
        text = redact_secrets(text, strict=True)
        for pattern, replacement in self._places:
            text = pattern.sub(replacement, text)
        text = _QUOTED.sub(_without_quoted_folder, text)
        return _encodable(replace_paths(text, _without_folder))

    def words(self, words: Sequence[str]) -> tuple[str, ...]:
        """Redact a command, in which an option's value may be the next word."""
        redacted = []
        for second_last, last, word in zip(["", "", *words], ["", *words], words, strict=False):
            if (os.path.basename(second_last), last) in (("wandb", "login"), ("sshpass", "-p")):
                last = "--key" if last == "login" else "--password"
            redacted.append(self.value(last if _OPTION.fullmatch(last) else "", word))
        return tuple(redacted)

    def value(self, name: str, text: str) -> str:
        if is_secret(name, text) and not text.startswith("--"):
            return REDACTED
        if name in ("-u", "--user") and re.fullmatch(r"[\w.@-]+:\S+", text):
            return f"{text.partition(':')[0]}:{REDACTED}"
        option, _, value = text.partition("=")
        if " " not in option and is_secret(option, value):
            return f"{self.text(option)}={REDACTED}"
        return self.text(text)

    def path(self, file: str) -> str:
        """Return a file's path from the project's folder, or just its name if it lies outside."""
        folder, name = os.path.split(file)
        for spelling in Path(file), Path(os.path.realpath(folder), name):
            for root in self._root, self._root.resolve():
                if spelling.is_relative_to(root):
                    return _encodable(spelling.relative_to(root).as_posix())
        return "{home}" if file == os.path.expanduser("~") else _encodable(_elsewhere(file))


def _environment_secrets() -> Iterator[str]:
    for name, value in os.environ.items():
        value = value.strip()
        if name == "PWD" or len(value) < 4 or os.path.exists(value):
            continue
        # Base64 has slashes, and this value is no file.
        if is_secret(name, value.replace("/", "")) or (
            len(value) >= _MIN_SUBSTRING
            and _SECRET_VARIABLE.search(name)
            and not _SETTING_VARIABLE.search(name)
        ):
            yield from (value, quote(os.fsencode(value), safe=""))


def _without_folder(path: str) -> str | None:
    # One part that is not there is more likely a division or a switch, as in `n /2` or `cmd /c`.
    bare = path.startswith("/") and not re.search(r"[/\\]", path[1:]) and not os.path.lexists(path)
    return None if bare or path.startswith(_DEVICES) else _elsewhere(path)


def _without_quoted_folder(match: re.Match[str]) -> str:
    # With a space before a slash or an option it is a command, whose paths are found one by one.
    is_path = " " in match[2] and not re.search(r" [-/{]", match[2])
    return match[1] + _elsewhere(match[2]) + match[1] if is_path else match[0]


def _elsewhere(path: str) -> str:
    return LOCAL_PREFIX + last_name(path)


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
