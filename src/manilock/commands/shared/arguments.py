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
from manilock.model.rules import ProtocolRule, Rules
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
    from manilock.tables.file_sets import join_parts

    return join_parts(read_table_parts(file))


def read_table_parts(file: str) -> dict[str, bytes]:
    """Return the bytes of a table by its path, or of each file of a toolkit's folder."""
    from manilock.tables.file_sets import find_parts
    from manilock.tables.text_table import MAX_BYTES

    path = os.path.expanduser(file)
    try:
        return {
            part.replace(os.sep, "/"): read_at_most(part, MAX_BYTES + 1)
            for part in find_parts(path) or [path]
        }
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check the path.") from None


def resolve_recipe(recipe: "Recipe | PathLike") -> "Recipe":
    """Return a recipe that is given as itself, as a file or by a built-in one's name."""
    from manilock.project.recipes import find_recipe, read_recipe, refuse_ambiguous

    if not isinstance(recipe, str | os.PathLike):
        return recipe
    text = os.fspath(recipe)
    if os.path.isfile(text):
        return read_recipe(text)
    refuse_ambiguous(text, "leave out --recipe or write your own")
    return find_recipe(text) or read_recipe(text)


def resolve_recipes(option: Recipes) -> "list[Recipe]":
    if isinstance(option, Iterable) and not isinstance(option, str):
        return [resolve_recipe(recipe) for recipe in option]
    return [] if option is None else [resolve_recipe(option)]


def resolve_protocols(
    files: tuple[str, ...], root: str, recipe_rules: Rules
) -> tuple[tuple[ProtocolRule, ...], dict[str, str]]:
    """Return the user's protocols as the lock names them, and the paths of those outside `root`.

    An archive or a folder stands for the recipe's protocols in it, or for a toolkit's files.
    """
    from manilock.scan.protocol_files import holds_files, protocol_files
    from manilock.tables.file_sets import find_parts

    rules, outside = dict[str, ProtocolRule](), dict[str, str]()
    places: dict[str, tuple[str, str | None]] = {}
    for argument in files:
        file = absolute(argument)
        if "*" in argument and not os.path.lexists(file) and (glob := path_in_source(file, root)):
            rules[glob] = ProtocolRule(path=glob)
            continue
        if not os.path.lexists(file) and not os.path.isabs(argument):  # A path in the source.
            path = nfc(argument.replace(os.sep, "/").removeprefix("./"))
            file = os.path.join(root, path)
            if not (os.path.exists(file) and holds_files(file)):
                rules[path] = ProtocolRule(path=path)
                continue
        elif not (os.path.isfile(file) or os.path.isdir(file)):
            raise InputError(f"The protocol {argument} is not a file. Check the path.")
        has_parts = bool(find_parts(file))
        for ref in protocol_files(file, recipe_rules):
            if inside := path_in_source(ref.file, root):
                archives = (inside,) if ref.container.name else ()
                path = posixpath.join(posixpath.dirname(inside), ref.path) if archives else inside
                rules[path] = ProtocolRule(path=path, archives=archives)
                continue
            name = ref.path if has_parts else posixpath.basename(ref.path)
            outside[name], place = ref.file, (ref.file, ref.container.name and ref.path)
            if places.setdefault(name, place) != place:
                raise UsageError(f"Two protocols outside the source are called {name}. Rename one.")
            rules[name] = ProtocolRule(path=name, outside=True)
    return tuple(rules[name] for name in sorted(rules)), outside


def path_in_source(file: str, root: str) -> str | None:
    """Return a file's path as a manifest spells it, or None if the file is outside `root`."""
    # Only the folder is resolved: a file that is a link belongs where the link is.
    folder, name = os.path.split(file)
    parent = relative_to(folder, root)
    return parent and nfc(posixpath.normpath(f"{parent}/{name}"))
