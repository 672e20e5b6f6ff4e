"""Finding a machine's paths in text that will be committed or shared."""

import os
import re
from collections.abc import Callable

# A path starts a word, or follows a separator, a one-letter option such as -I, a shell's
# default (:-), or the scheme of file:///a and sqlite:////a.
PATH_START = (
    r"(?:file://|(?<=:///)|(?<=:-)|(?<![^\s=])/(?=/\w)|(?<![\w/\\.~*})\]-])|(?<=^-\w)|(?<=\s-\w))"
)
PATH_END = r"\s\"':;,|&<>()\[\]"
_ROOT = r"(?:/(?![/\s])|[A-Za-z]:[/\\](?!/)|\\\\|~[A-Za-z_][\w.-]*[/\\]|(?:\.[/\\])?\.\.[/\\])"
_PATH = re.compile(
    rf"(?:{PATH_START}|(?<=/)(?=\.\.[/\\]))({_ROOT}(?:\\ |(?<=\w)'(?=\w)|[^{PATH_END}])+)"
)
# The rest of a folder's name that has a space or a bracket in it, and what lies below the folder.
_REST = re.compile(
    r"(?:(?: (?!--?\w|[/\\{$~\"']|\.\.?[/\\]|& ?&)|[(\[,&](?![/\\&]))"
    rf"[^\s\"/\\:;=|<>]*+){{1,6}}[/\\](?:(?<=\w)'(?=\w)|[^{PATH_END}])*"
)
_SURNAMES = re.compile(r"(?: [A-Z][\w.-]*)+")
_COMPLETE = re.compile(r"\.[a-z][a-z0-9]{1,3}$|[/\\]s?bin[/\\][^/\\]+$")
_HOME = re.compile(
    r"(?i)(?:^~[^/\\]+|[/\\](?:home[s\d]*|users|documents and settings)[/\\]+[^/\\]+)(?=[/\\]|$)"
)


def replace_paths(text: str, replacement: Callable[[str], str | None]) -> str:
    """Replace absolute paths, and relative ones through a home folder, unless given None."""
    parts, copied, position = [], 0, 0
    while match := _PATH.search(text, position):
        start, position = match.span(1)
        while (rest := _REST.match(text, position)) and _continues(text[start:position], rest[0]):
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
    return bool(_HOME.search(path))


def _continues(path: str, rest: str) -> bool:
    """Tell a space in a folder's name from one between a path and a command's next word."""
    folder = re.split(r"[/\\]", rest)[0]
    if os.path.isdir(path + folder):
        return True
    if len(path) < 3 or (_COMPLETE.search(path) and last_name(path) != "~"):
        return False
    return not os.path.lexists(path)


def _names_home(relative: str) -> bool:
    """Tell whether a path such as `../../alice/m.pt` spells the name of someone's home folder."""
    homes = [os.path.expanduser("~"), *_HOME.findall(os.path.abspath(relative))]
    users = {os.path.basename(home) for home in homes} - {""}
    return is_in_home(relative) or not users.isdisjoint(re.split(r"[/\\]", relative))
