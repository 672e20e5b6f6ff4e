"""The command that a page offers for drawing any one of its clips."""

import os
from collections.abc import Mapping, Sequence

from manilock.model.recipe import Recipe
from manilock.reports.path_shortener import PathShortener
from manilock.text import manilock_command

_Value = str | os.PathLike[str] | Recipe | None


def example_command(
    sides: Sequence[str], options: Mapping[str, Sequence[_Value]], players: bool
) -> str:
    """Return the command up to the clip's id. `options` are those that say how to read the sides.

    A page names no local folder, so FOLDER stands for the folders of an absolute path.
    """
    given = [
        (f"--{name}", "FOLDER/recipe.toml" if isinstance(value, Recipe) else os.fspath(value))
        for name, values in options.items()
        for value in values
        if value is not None
    ]
    # Pins are found from within their project, which is easier than to write its path back in.
    if not any(map(os.path.exists, sides)):
        given = [pair for pair in given if pair[0] != "--project" or not os.path.isabs(pair[1])]
    shorten = PathShortener([*sides, *(value for _, value in given)])

    def shared(word: str) -> str:
        if not os.path.isabs(word):
            return shorten(word)
        if os.path.normpath(word) == os.getcwd():
            return os.curdir
        folder, name = os.path.split(os.path.normpath(word))
        # With no "./", the name could be taken for a pin's.
        return f"./{shorten(name)}" if folder == os.getcwd() else f"FOLDER/{shorten(word)}"

    return manilock_command(
        "diff",
        *(f"./{side}" if side.startswith("-") else side for side in map(shared, sides)),
        *(word for option, value in given for word in (option, shared(value))),
        *("--html", "example.html", "--players" if players else None, "--example"),
    )
