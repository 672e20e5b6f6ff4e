"""The argument types that the verbs share, and the files and recipes that arguments name.

`verify` imports this module, so tables and recipes are imported only where they are needed.
"""

import os
import posixpath
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

from manilock.containers.folder import read_at_most
from manilock.errors import InputError, UsageError
from manilock.model.paths import nfc
from manilock.model.rules import ProtocolRule
from manilock.project.relocation import relative_to

if TYPE_CHECKING:
    from manilock.model.recipe import Recipe

PathLike = str | os.PathLike[str]
#: An option that may be given once or several times.
Texts = str | Iterable[str]
Paths = PathLike | Iterable[PathLike]
Recipes: TypeAlias = "Recipe | PathLike | Iterable[Recipe | PathLike] | None"


def as_tuple(option: Paths | None) -> tuple[str, ...]:
    """Return the values of an option that may be one text or path, several, or None."""
    values = [option] if isinstance(option, str | os.PathLike) else option or ()
    return tuple(os.fspath(value) for value in values)


def absolute(path: PathLike) -> str:
    return os.path.abspath(os.path.expanduser(path))


def read_table_file(file: str) -> bytes:
    """Return a protocol or list, or enough of a huge file for its reader to refuse it."""
    from manilock.tables.text_table import MAX_BYTES

    try:
        return read_at_most(os.path.expanduser(file), MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check the path.") from None


def resolve_recipe(recipe: "Recipe | PathLike") -> "Recipe":
    """Return a recipe that is given as itself, as a file or by a built-in one's name."""
    from manilock.project.recipes import find_recipe, read_recipe

    if not isinstance(recipe, str | os.PathLike):
        return recipe
    text = os.fspath(recipe)
    return (not os.path.isfile(text) and find_recipe(text)) or read_recipe(text)


def resolve_recipes(option: Recipes) -> "list[Recipe]":
    if isinstance(option, Iterable) and not isinstance(option, str):
        return [resolve_recipe(recipe) for recipe in option]
    return [] if option is None else [resolve_recipe(option)]


def resolve_protocols(
    files: tuple[str, ...], root: str
) -> tuple[tuple[ProtocolRule, ...], dict[str, str]]:
    """Return the user's protocols as the lock names them, and the paths of those outside `root`."""
    rules, outside = dict[str, ProtocolRule](), dict[str, str]()
    for argument in files:
        file = absolute(argument)
        inside = path_in_source(file, root)
        if not os.path.lexists(file) and not os.path.isabs(argument):
            inside = nfc(argument.replace(os.sep, "/").removeprefix("./"))  # A path in the source.
        elif not os.path.isfile(file):
            raise InputError(f"The protocol {argument} is not a file. Check the path.")
        name = inside or nfc(os.path.basename(file))
        if not inside and outside.setdefault(name, file) != file:
            raise UsageError(f"Two protocols outside the source are called {name}. Rename one.")
        rules[name] = ProtocolRule(path=name, outside=not inside)
    return tuple(rules[name] for name in sorted(rules)), outside


def path_in_source(file: str, root: str) -> str | None:
    """Return a file's path as a manifest spells it, or None if the file is outside `root`."""
    # Only the folder is resolved: a file that is a link belongs where the link is.
    folder, name = os.path.split(file)
    parent = relative_to(folder, root)
    return parent and nfc(posixpath.normpath(f"{parent}/{name}"))
