"""The argument types that the verbs share, and reading the files and recipes that they name."""

import os
from collections.abc import Iterable

from manilock.containers.folder import read_at_most
from manilock.errors import InputError, UsageError
from manilock.model.lock import PinVersion
from manilock.model.paths import is_ignored, nfc
from manilock.model.recipe import Recipe
from manilock.model.rules import ProtocolRule
from manilock.project.project import Project
from manilock.project.recipes import find_recipe, read_recipe
from manilock.project.relocation import entries

PathLike = str | os.PathLike[str]
#: An option that may be given once or several times.
Texts = str | Iterable[str]
Paths = PathLike | Iterable[PathLike]


def as_tuple(given: Paths | None) -> tuple[str, ...]:
    several = [given] if isinstance(given, str | os.PathLike) else given or ()
    return tuple(os.fspath(one) for one in several)


def absolute(path: PathLike) -> str:
    return os.path.abspath(os.path.expanduser(path))


def read_table_file(file: str) -> bytes:
    """Return a protocol or list, or enough of a huge file for its reader to refuse it."""
    from manilock.tables.text_table import MAX_BYTES

    try:
        return read_at_most(os.path.expanduser(file), MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check the path.") from None


def _project_data(project: Project, pin: PinVersion) -> str | None:
    """Return the lock's path for the data, unless git left it absent or empty."""
    if not pin.data_path:
        return None
    root = project.absolute(pin.data_path)
    return root if os.path.isfile(root) or not all(map(is_ignored, entries(root))) else None


Recipes = Recipe | PathLike | Iterable[Recipe | PathLike] | None


def resolve_recipe(recipe: Recipe | str) -> Recipe:
    """Return a recipe that is given as itself, as a file or by a built-in one's name."""
    if isinstance(recipe, Recipe):
        return recipe
    return (not os.path.isfile(recipe) and find_recipe(recipe)) or read_recipe(recipe)


def resolve_recipes(given: Recipes) -> list[Recipe]:
    several = [given] if isinstance(given, Recipe | str | os.PathLike) else given or ()
    return [resolve_recipe(one if isinstance(one, Recipe) else os.fspath(one)) for one in several]


def resolve_protocols(
    files: tuple[str, ...], root: str
) -> tuple[tuple[ProtocolRule, ...], dict[str, str]]:
    """Return the user's protocols as the lock names them, and the paths of the outside ones."""
    rules, outside = dict[str, ProtocolRule](), dict[str, str]()
    for given in files:
        file = absolute(given)
        below = path_in_source(file, root)
        if not os.path.lexists(file) and not os.path.isabs(given):
            below = nfc(given.replace(os.sep, "/").removeprefix("./"))  # A path in the source.
        elif not os.path.isfile(file):
            raise InputError(f"The protocol {given} is not a file. Check the path.")
        name = below or nfc(os.path.basename(file))
        if not below and outside.setdefault(name, file) != file:
            raise UsageError(f"Two protocols outside the source are called {name}. Rename one.")
        rules[name] = ProtocolRule(path=name, outside=not below)
    return tuple(rules[name] for name in sorted(rules)), outside


def path_in_source(file: str, root: str) -> str | None:
    folder, name = os.path.split(file)
    for top, path in (
        (root, file),
        (os.path.realpath(root), os.path.join(os.path.realpath(folder), name)),
    ):
        if path.startswith(os.path.join(top, "")):
            return nfc(os.path.relpath(path, top).replace(os.sep, "/"))
    return None
