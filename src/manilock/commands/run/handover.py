"""Finding the paths in its pins' data that a run is handed by its command and its inputs."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence

from manilock.commands.run.mentions import (
    paths_in_command,
    paths_in_configuration,
    read_configurations,
)
from manilock.commands.shared.locations import data_variable
from manilock.project.relocation import relative_to

PLACEHOLDER = re.compile(r"\{(data|audio):([^{}]*)\}")
_WILDCARD = re.compile(r"[*?%{$]")


class Handover:
    """Collects the paths that a run is handed. `roots` has each pin's location."""

    def __init__(self, roots: Mapping[str, str]) -> None:
        self.roots = roots
        #: The run's scripts, inputs and outputs, which hand over no data even where they lie in it.
        self.ignored: set[str] = set()
        #: For each pin, the paths in its data that the run was given.
        self.paths: dict[str, set[str]] = {name: set() for name in roots}
        #: The folders outside the pins that it was given too.
        self.other_folders: set[str] = set()
        #: The pins that were named by a placeholder or a variable.
        self.explicit: set[str] = set()

    def add_command(self, words: Sequence[str]) -> None:
        for token in dict.fromkeys(paths_in_command(words)):
            self._add(token, [os.getcwd()])

    def add_inputs(self, inputs: Iterable[str]) -> None:
        """Add the paths in configuration files, relative to the working folder or the file."""
        for file, text in (pair for path in inputs for pair in read_configurations(path).items()):
            for token in dict.fromkeys(paths_in_configuration(text)):
                if not PLACEHOLDER.search(token):  # Nothing replaces it in a file.
                    self._add(token, [os.getcwd(), os.path.dirname(file)])

    def _add(self, token: str, bases: Sequence[str]) -> None:
        for name, root in self.roots.items():
            if rest := pin_reference(name).search(token):
                self._add_to(name, _existing_path(root + token[rest.end() :]))
                self.explicit.add(name)
                return
        if PLACEHOLDER.search(token) or "\0" in token:
            return
        token = os.path.expandvars(token)
        paths = (_existing_path(os.path.join(base, os.path.expanduser(token))) for base in bases)
        # A word such as `*` or `$HOME` names no folder, although its start is the working one.
        path = None if _WILDCARD.match(token) else next(filter(None, paths), None)
        if not path or path in self.ignored:
            return
        inside = [self._add_to(name, path) for name in self.roots]
        if any(inside) or not os.path.isdir(path):
            return
        if not any(relative_to(root, path) for root in (*self.roots.values(), os.getcwd())):
            self.other_folders.add(path)

    def _add_to(self, name: str, path: str | None) -> bool:
        root = self.roots[name]
        if rest := path and relative_to(path, root):
            self.paths[name].add(os.path.normpath(os.path.join(root, rest)))
        return bool(rest)


def pin_reference(name: str) -> re.Pattern[str]:
    """Return a pattern for a pin's placeholder, or its variable in any shell's syntax."""
    variable = rf"\$?\{{?(?<!\w){data_variable(name)}(?!\w)[}}%]?"
    return re.compile(rf"\{{data:{re.escape(name)}\}}|{variable}")


def _existing_path(path: str) -> str | None:
    """Return the path if it exists, or the folder that a pattern such as wav/*.wav starts in."""
    if not os.path.exists(path) and (wildcard := _WILDCARD.search(path)):
        path = os.path.dirname(path[: wildcard.start()])
        if os.path.normpath(path) == os.getcwd():
            return None
    return os.path.normpath(path) if os.path.exists(path) else None
