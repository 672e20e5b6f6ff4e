"""Find a machine's paths in text that will be committed or shared.

Records (project/redact.py) and reports (reports/sharing.py) both find paths here, and each chooses
its own replacement. model/path_patterns.py says what a path looks like. Unlike a table's columns,
this text enters no digest, so the file system may be asked where a path with spaces ends.
"""

import os
import re
from collections.abc import Callable

from manilock.model.path_patterns import HOME_FOLDER, PATH_END, TEXT_PATH

_PATH, _HOME = re.compile(TEXT_PATH), re.compile(HOME_FOLDER)
# The rest of a folder's name that has a space or a bracket in it, and what lies below the folder.
_REST_OF_PATH = re.compile(
    r"(?:(?: (?!--?\w|[/\\{$~\"']|\.\.?[/\\]|& ?&)|[(\[,&](?![/\\&]))"
    rf"[^\s\"/\\:;=|<>]*+){{1,6}}[/\\](?:(?<=\w)'(?=\w)|[^{PATH_END}])*"
)
_SURNAMES = re.compile(r"(?: [A-Z][\w.-]*)+")
_FILE_ENDING = re.compile(r"\.[a-z][a-z0-9]{1,3}$|[/\\]s?bin[/\\][^/\\]+$")


def replace_paths(text: str, replacement: Callable[[str], str | None]) -> str:
    """Replace absolute paths, and relative ones that name a home folder.

    A path stays as it is if `replacement` returns None for it.
    """
    parts, copied, position = [], 0, 0
    while match := _PATH.search(text, position):
        start, position = match.span(1)
        while (rest := _REST_OF_PATH.match(text, position)) and _path_continues(
            text[start:position], rest[0]
        ):
            position = rest.end()
        if last_name(text[start:position]) == "~" and (rest := _SURNAMES.match(text, position)):
            position = rest.end()
        path = text[start:position]
        if path.startswith(".") and not _names_home(path):
            position = match.end()
        elif (new := replacement(text[match.start() : position])) is not None:
            parts += [text[copied : match.start()], new]
            copied = position
    return "".join(parts) + text[copied:]


def last_name(path: str) -> str:
    """Return the last part of a path of any system, or `~` where that is a user's name."""
    path = path.rstrip("/\\")
    if any(home.end() == len(path) for home in _HOME.finditer(path)):
        return "~"
    return re.split(r"[/\\](?! )", path)[-1]


def is_in_home(path: str) -> bool:
    """Tell whether a path leads through some user's home folder, on any system."""
    return bool(_HOME.search(path))


def _path_continues(path: str, rest: str) -> bool:
    """Tell whether the space after `path` is part of a folder's name, and not a word break."""
    folder = re.split(r"[/\\]", rest)[0]
    if os.path.isdir(path + folder):
        return True
    if len(path) < 3 or (_FILE_ENDING.search(path) and last_name(path) != "~"):
        return False
    return not os.path.lexists(path)


def _names_home(relative: str) -> bool:
    """Tell whether a path such as `../../alice/m.pt` spells the name of someone's home folder."""
    homes = [os.path.expanduser("~"), *_HOME.findall(os.path.abspath(relative))]
    users = {os.path.basename(home) for home in homes} - {""}
    return is_in_home(relative) or not users.isdisjoint(re.split(r"[/\\]", relative))
