"""Read recipes: the built-in ones, and a user's own."""

import os
from functools import cache
from pathlib import Path

from msgspec.structs import asdict

from manilock.containers.folder import read_at_most
from manilock.errors import InputError, UsageError
from manilock.model.base import parse_toml
from manilock.model.lock import PinVersion
from manilock.model.recipe import Recipe, alphanumeric, validate_recipe

_PACKAGE = Path(__file__).parents[1]
_MAX_BYTES = 1 << 20


def bundled_folder(folder: str) -> Path:
    """Return a top-level folder of manilock's repository, from the wheel or from a checkout."""
    bundled = _PACKAGE / "bundled"
    return (bundled if bundled.is_dir() else _PACKAGE.parents[1]) / folder


@cache
def built_in_recipes() -> tuple[Recipe, ...]:
    return tuple(sorted(map(_built_in, _built_in_files().values()), key=lambda recipe: recipe.name))


def find_recipe(name: str) -> Recipe | None:
    """Return the built-in recipe with this name or alias, or None."""
    if file := _built_in_files().get(name):
        return _built_in(file)
    return next((recipe for recipe in built_in_recipes() if recipe.has_name(name)), None)


def recipes_with_hash(sha256: str) -> list[Recipe]:
    """Return the built-in recipes that give this hash. Parsing them all would take 0.1 s."""
    files = _built_in_files().values()
    return [_built_in(file) for file in files if sha256.encode() in file.read_bytes()]


@cache
def _built_in_files() -> dict[str, Path]:
    return {file.stem: file for file in bundled_folder("manifests/recipes").glob("*.toml")}


@cache
def _built_in(file: Path) -> Recipe:
    return read_recipe(file)


def refuse_ambiguous(name: str, advice: str = "give it another name") -> None:
    """Raise an error if this name fits a built-in recipe's corpus and another one as well."""
    for recipe in built_in_recipes():
        for ambiguous, other in recipe.ambiguous_names.items():
            if alphanumeric(ambiguous) == alphanumeric(name):
                raise UsageError(
                    f"'{name}' is ambiguous. Write {recipe.name} for {recipe.title}. {other} has "
                    f"no recipe, so {advice}."
                )


def pin_recipe(pin: PinVersion) -> Recipe | None:
    """Return a pin's built-in recipe, or the part of a user's own that the lock stores."""
    return Recipe(**asdict(pin.own_recipe)) if pin.own_recipe else find_recipe(pin.recipe)


def read_recipe(file: str | os.PathLike[str]) -> Recipe:
    try:
        data = read_at_most(file, _MAX_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read the recipe {file}: {error.strerror}. Check the path."
        ) from None
    document = parse_toml(data, f"The recipe {file}", _MAX_BYTES, InputError)
    return validate_recipe(document, os.fspath(file))
