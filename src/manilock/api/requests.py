"""From the arguments of `pin`, and the pin that is there already, to a plan.

With no source, what is not given again is kept. With a source, the arguments say it all, except
that labels are never dropped by leaving out --protocol.
"""

import os
from collections.abc import Iterable, Mapping

import msgspec
from msgspec.structs import replace

from manilock.api.common import PathLike, absolute, read_table_file, usual_location
from manilock.errors import InputError, UsageError, some
from manilock.model.lock import LOCAL, About, Pin
from manilock.model.paths import nfc
from manilock.model.recipe import Recipe
from manilock.model.rules import NEWEST_READING, Options, Protocol, Rules
from manilock.model.selection import IdList, Selection
from manilock.model.transform import Transform
from manilock.scan.selecting import Names
from manilock.sources.addresses import is_remote, origin_of
from manilock.sources.checkouts import is_repository
from manilock.sources.origin import Origin
from manilock.store.project import Project
from manilock.store.recipes import built_in_recipes, read_recipe, recipe_named
from manilock.tables.protocol import read_ids

Recipes = Recipe | PathLike | Iterable[Recipe | PathLike] | None


class Request(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    source: str | None
    #: False for none; None for the one that the name or the lock gives.
    recipe: Recipe | str | bool | None
    protocols: tuple[str, ...]
    options: Options
    selection: Selection
    ids: str | None = None
    exclude_ids: str | None = None
    also_exclude_ids: tuple[str, ...] = ()
    #: Names for the columns of the user's protocols.
    columns: tuple[str, ...] = ()
    decode: bool = False
    transform: str | None = None
    partial: bool = False
    update: bool = False
    get: bool = False

    @property
    def asks_nothing_new(self) -> bool:
        """Whether this is a bare `pin NAME`."""
        given = [self.source, self.protocols, self.selection, self.ids, self.exclude_ids]
        flags = [self.transform, self.update, self.get, self.recipe is not None]
        additions = [self.also_exclude_ids, self.columns, self.decode]
        return not any([*given, *flags, *additions]) and self.options == Options()


class Target(msgspec.Struct, frozen=True, kw_only=True):
    """What to pin, and by which rules."""

    origin: Origin
    recipe: Recipe | None
    #: False where the rules are those of the lock, which a later recipe must not judge.
    recipe_applies: bool
    recipe_name: str
    own_recipe: About | None
    rendition: str
    rules: Rules


def given_recipe(recipe: Recipe | str) -> Recipe:
    """Return a recipe that is given as itself, as a file or by a built-in one's name."""
    if isinstance(recipe, Recipe):
        return recipe
    return (not os.path.isfile(recipe) and recipe_named(recipe)) or read_recipe(recipe)


def given_recipes(given: Recipes) -> list[Recipe]:
    several = [given] if isinstance(given, Recipe | str | os.PathLike) else given or ()
    return [given_recipe(one if isinstance(one, Recipe) else os.fspath(one)) for one in several]


def target_of(request: Request, earlier: Pin | None, project: Project) -> Target:
    corpus, _, asked = request.name.partition("@")
    if isinstance(request.recipe, Recipe | str):
        recipe: Recipe | None = given_recipe(request.recipe)
    elif request.recipe is False or (earlier and earlier.own_recipe):
        recipe = None
    else:
        recipe = recipe_named(earlier.recipe if earlier else corpus)

    origin = _origin(request, earlier, project, recipe, asked)
    same_source = earlier is not None and earlier.source == origin.address
    keep_rules = request.recipe is None and not (request.update and recipe)
    if earlier and same_source and keep_rules:
        name, rendition, rules = earlier.recipe, earlier.rendition, earlier.rules
    elif recipe:
        rendition = _rendition(
            recipe, origin, earlier.rendition if earlier and same_source else asked, request
        )
        include = recipe.renditions[rendition].include if rendition else ()
        name, rules = recipe.name, replace(recipe.rules, include=include or recipe.rules.include)
    elif earlier and keep_rules:
        name, rendition, rules = earlier.recipe, "", replace(earlier.rules, include=())
    else:
        name, rendition, rules = "", "", Rules()
    kept_recipe = earlier.own_recipe if earlier and name else None
    return Target(
        origin=origin,
        recipe=recipe,
        recipe_applies=not (earlier and same_source and keep_rules),
        recipe_name=name,
        own_recipe=_about(recipe) if recipe else kept_recipe,
        rendition=rendition,
        rules=rules,
    )


def _about(recipe: Recipe) -> About | None:
    if recipe is recipe_named(recipe.name):
        return None
    return About(**{field: getattr(recipe, field) for field in About.__struct_fields__})


def _origin(
    request: Request, earlier: Pin | None, project: Project, recipe: Recipe | None, asked: str
) -> Origin:
    if request.source is not None:
        origin = origin_of(request.source, "", project.root, request.get)
        if earlier and earlier.source == origin.address and is_remote(request.source):
            return origin_of(request.source, earlier.ref)
        return origin
    if earlier:
        # A checkout that was pinned in place is read there again, not cloned from its remote.
        in_place = earlier.source == LOCAL or (is_repository(earlier.source) and not earlier.ref)
        if in_place and (location := usual_location(project, request.name, earlier)):
            return origin_of(location.root, "", project.root, request.get)
        if earlier.source != LOCAL:
            return origin_of(earlier.source, earlier.ref)
        # Not `pin NAME PATH`, which would drop the selection and the options.
        raise UsageError(
            f"Say where {request.name} is on this machine, and then pin it again: "
            f"manilock link {request.name} PATH"
        )
    rendition = recipe and recipe.renditions.get(asked or recipe.default)
    if rendition:
        return origin_of(rendition.source)
    if recipe and recipe.renditions:
        known = some([f"{recipe.name}@{name}" for name in recipe.renditions], 8)
    else:
        known = some([recipe.name for recipe in built_in_recipes()], 8)
    raise UsageError(
        f"Say where {request.name} is: manilock pin {request.name} PATH. "
        f"These need no path: {known}."
    )


def _rendition(recipe: Recipe, origin: Origin, asked: str, request: Request) -> str:
    """Return the published rendition that lies at this origin, if one does."""
    if request.source is None and not asked and origin.address != LOCAL:
        asked = recipe.default
    here = [
        name
        for name, rendition in recipe.renditions.items()
        if origin_of(rendition.source).address == origin.address != LOCAL
    ]
    if asked in here or len(here) == 1:
        return asked if asked in here else here[0]
    if here and not request.options.include:
        raise UsageError(
            f"{origin.address} holds several renditions. Name the pin "
            f"{' or '.join(f'{recipe.name}@{name}' for name in here)}, or choose with --include."
        )
    return ""


def protocols_of(files: tuple[str, ...], root: str) -> tuple[tuple[Protocol, ...], dict[str, str]]:
    """Return the user's protocols as the lock names them, and the paths of the outside ones."""
    rules, outside = dict[str, Protocol](), dict[str, str]()
    for given in files:
        file = absolute(given)
        below = _below(file, root)
        if not os.path.lexists(file) and not os.path.isabs(given):
            below = nfc(given.replace(os.sep, "/").removeprefix("./"))  # A path in the source.
        elif not os.path.isfile(file):
            raise InputError(f"The protocol {given} is not a file. Check the path.")
        name = below or nfc(os.path.basename(file))
        if not below and outside.setdefault(name, file) != file:
            raise UsageError(f"Two protocols outside the source are called {name}. Rename one.")
        rules[name] = Protocol(path=name, outside=not below)
    return tuple(rules[name] for name in sorted(rules)), outside


def _below(file: str, root: str) -> str | None:
    folder, name = os.path.split(file)
    for top, path in (
        (root, file),
        (os.path.realpath(root), os.path.join(os.path.realpath(folder), name)),
    ):
        if path.startswith(os.path.join(top, "")):
            return nfc(os.path.relpath(path, top).replace(os.sep, "/"))
    return None


def _as_glob(given: str, root: str) -> str:
    """Turn a path, as the shell completes it, into one below the source."""
    if not (os.path.isabs(given) or given.startswith(("./", "../", "~"))):
        return nfc(given)
    if below := root and _below(absolute(given), root):
        return below
    if root and not given.startswith("./"):
        raise UsageError(f"{given} is not in the source. Give a path or a glob below {root}.")
    return nfc(given.removeprefix("./"))


def options_of(
    request: Request, earlier: Pin | None, root: str, linked: Mapping[str, str]
) -> tuple[Options, dict[str, str]]:
    """Return the options to pin with, and the paths of outside protocols."""
    protocols, outside = protocols_of(request.protocols, root)
    include, exclude = (
        tuple(_as_glob(glob, root) for glob in globs)
        for globs in (request.options.include, request.options.exclude)
    )
    options = replace(request.options, protocols=protocols, include=include, exclude=exclude)
    if earlier:
        always = ("protocols", "bonafide", "audio_column")
        kept = Options.__struct_fields__ if request.source is None else always
        options = replace(
            options, **{f: getattr(earlier.options, f) for f in kept if not getattr(options, f)}
        )
        options = replace(options, set=earlier.options.set | options.set)
    if request.columns and root and not options.protocols:
        raise UsageError("--columns names the columns of a protocol. Give it with --protocol FILE.")
    if request.decode and options.bytes_only and not request.update:
        raise UsageError(
            f"{request.name} was pinned with --bytes-only. To decode it, add: "
            '--update --reason "Decoded the audio"'
        )
    columns = {rule.path: rule.columns for rule in earlier.options.protocols} if earlier else {}
    options = replace(
        options,
        protocols=tuple(
            replace(rule, columns=request.columns or columns.get(rule.path, ()))
            for rule in options.protocols
        ),
        bytes_only=options.bytes_only and not request.decode,
        reading=earlier.options.reading if earlier and not request.update else NEWEST_READING,
    )
    return options, {**linked, **outside}


def selection_of(
    request: Request, earlier: Pin | None, project: Project
) -> tuple[Selection, tuple[Names, ...], tuple[Names, ...]]:
    """Return the selection, and its lists of ids to take and to leave."""

    def stored(listed: IdList | None) -> tuple[Names, ...]:
        return (Names(f"the ids in {listed.file}", project.names(listed.file)),) if listed else ()

    def given(*files: str | None) -> tuple[Names, ...]:
        return tuple(Names(file, read_ids(read_table_file(file), file)) for file in files if file)

    selection, ids, exclude_ids = request.selection, given(request.ids), given(request.exclude_ids)
    if earlier and (request.source is None or request.also_exclude_ids):
        old, fields = earlier.selection, Selection.__struct_fields__
        kept = {field: getattr(old, field) for field in fields if not getattr(selection, field)}
        selection = replace(selection, **kept)
        ids, exclude_ids = ids or stored(old.ids), exclude_ids or stored(old.exclude_ids)
    return selection, ids, exclude_ids + given(*request.also_exclude_ids)


def transform_of(request: Request, earlier: Pin | None) -> Transform | None:
    if request.transform is None:
        return earlier.transform if earlier else None
    from manilock.api.transforms import resolve_transform

    return resolve_transform(request.transform)
