"""Hide this machine's paths and secrets in records, which will be committed.

A record describes this machine, so unlike a table's columns (model/private_values.py) it is
redacted with what the machine knows: its home folder, the project, the data and the secrets in the
environment. Any other path is found by project/local_paths.py, and only its last name is left.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from manilock.model.path_patterns import PATH_END, PATH_START
from manilock.model.records import LOCAL_PREFIX
from manilock.model.secrets import MYSQL_CLIENT, REDACTED, is_secret, redact_secrets
from manilock.project.local_paths import last_name, replace_paths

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
    """Replaces known folders by words such as `{project}`, and secrets by `{secret}`."""

    def __init__(self, root: Path, data: Mapping[str, str] = {}) -> None:
        """`data` gives each pin's location, which becomes `{data:NAME}`."""
        self._root = root
        placeholders = {os.path.expanduser("~"): "{home}", str(root): "{project}"}
        placeholders |= {folder: f"{{data:{name}}}" for name, folder in data.items()}
        placeholders = {
            os.path.realpath(folder): word for folder, word in placeholders.items()
        } | placeholders
        self._folder_patterns = [
            (
                re.compile(rf"{PATH_START}{re.escape(folder)}(?![^/\\{PATH_END}])"),
                placeholders[folder],
            )
            for folder in sorted(placeholders, key=len, reverse=True)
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
        """Redact any text."""
        for secret in self._secrets:
            text = secret.sub(REDACTED, text)
        text = redact_secrets(text, strict=True)
        for pattern, replacement in self._folder_patterns:
            text = pattern.sub(replacement, text)
        text = _QUOTED.sub(_without_quoted_folder, text)
        return _encodable(replace_paths(text, _without_folder))

    def words(self, words: Sequence[str]) -> tuple[str, ...]:
        """Redact a command, in which an option's value may be the next word."""
        redacted, is_mysql = [], False
        for two_before, before, word in zip(["", "", *words], ["", *words], words, strict=False):
            if (os.path.basename(two_before), before) in (("wandb", "login"), ("sshpass", "-p")):
                before = "--key" if before == "login" else "--password"
            if is_mysql and len(word) > 2 and word.startswith("-p"):
                word = f"-p{REDACTED}"
            is_mysql = is_mysql or bool(re.fullmatch(MYSQL_CLIENT, os.path.basename(word)))
            redacted.append(self.value(before if _OPTION.fullmatch(before) else "", word))
        return tuple(redacted)

    def value(self, name: str, text: str) -> str:
        """Redact the value of the option or setting `name`, which may be empty."""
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
            for root in self._root, Path(os.path.realpath(self._root)):
                if spelling.is_relative_to(root):
                    return _encodable(spelling.relative_to(root).as_posix())
        return "{home}" if file == os.path.expanduser("~") else _encodable(_local_name(file))


def _environment_secrets() -> Iterator[str]:
    for name, value in os.environ.items():
        value = value.strip()
        if name == "PWD" or len(value) < 4 or os.path.exists(value):
            continue
        # The value is not a file, so its slashes may be those of Base64.
        if is_secret(name, value.replace("/", "")) or (
            len(value) >= _MIN_SUBSTRING
            and _SECRET_VARIABLE.search(name)
            and not _SETTING_VARIABLE.search(name)
        ):
            yield from (value, quote(os.fsencode(value), safe=""))


def _without_folder(path: str) -> str | None:
    # A single name that does not exist is more likely a division or a switch: `n /2`, `cmd /c`.
    bare = path.startswith("/") and not re.search(r"[/\\]", path[1:]) and not os.path.lexists(path)
    return None if bare or path.startswith(_DEVICES) else _local_name(path)


def _without_quoted_folder(match: re.Match[str]) -> str:
    # With a space before a slash or an option it is a command, whose paths are found one by one.
    is_path = " " in match[2] and not re.search(r" [-/{]", match[2])
    return match[1] + _local_name(match[2]) + match[1] if is_path else match[0]


def _local_name(path: str) -> str:
    return LOCAL_PREFIX + last_name(path)


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
