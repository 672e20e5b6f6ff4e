"""Combine the arguments of `pin` with the pin that is already in the lock.

With no source, options that are left out keep their locked values. With a source, they are reset,
except that labels are never dropped by leaving out --protocol.
"""

import os
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from manilock.commands.shared.arguments import (
    absolute,
    path_in_source,
    read_table_file,
    resolve_protocols,
    resolve_recipe,
)
from manilock.commands.shared.locations import saved_location
from manilock.commands.shared.transform import resolve_transform
from manilock.errors import UsageError
from manilock.model.lock import LOCAL, CorpusInfo, Pin
from manilock.model.paths import nfc
from manilock.model.recipe import Recipe
from manilock.model.rules import NEWEST_READING, Options, Rules
from manilock.model.selection import IdList, Selection
from manilock.model.transform import Transform
from manilock.project.project import Project
from manilock.project.recipes import built_in_recipes, find_recipe, refuse_ambiguous
from manilock.scan.plan import NameList
from manilock.sources.base import Origin
from manilock.sources.checkout import is_repository
from manilock.sources.registry import is_remote, resolve_origin
from manilock.tables.protocol import read_ids
from manilock.text import truncated_list


class PinRequest(msgspec.Struct, frozen=True, kw_only=True):
    """The arguments of `pin`, checked and parsed."""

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
    def is_bare(self) -> bool:
        """Whether this is `pin NAME` with no source and no options."""
        arguments = [self.source, self.protocols, self.selection, self.ids, self.exclude_ids]
        flags = [self.transform, self.update, self.get, self.recipe is not None]
        additions = [self.also_exclude_ids, self.columns, self.decode]
        return not any([*arguments, *flags, *additions]) and self.options == Options()


class PinTarget(msgspec.Struct, frozen=True, kw_only=True):
    """What to pin, and by which rules."""

    origin: Origin
    recipe: Recipe | None
    #: False if the rules come from the lock. A newer recipe's checks do not apply to those.
    recipe_applies: bool
    recipe_name: str
    own_recipe: CorpusInfo | None
    rendition: str
    rules: Rules


def resolve_target(
    request: PinRequest, earlier: Pin | None, selection: Selection, project: Project
) -> PinTarget:
    """Choose the source, the recipe and the rules."""
    corpus, _, requested = request.name.partition("@")
    if isinstance(request.recipe, Recipe | str):
        recipe: Recipe | None = resolve_recipe(request.recipe)
    elif request.recipe is False or (earlier and earlier.own_recipe):
        recipe = None
    elif earlier:
        recipe = find_recipe(earlier.recipe)
    else:
        refuse_ambiguous(corpus, "pin it under another name, or with --no-recipe")
        recipe = find_recipe(corpus)

    origin = _choose_origin(request, earlier, project, recipe, requested)
    same_source = earlier is not None and earlier.source == origin.address
    keep_rules = request.recipe is None and not (request.update and recipe)
    if earlier and same_source and keep_rules:
        name, rendition, rules = earlier.recipe, earlier.rendition, earlier.rules
    elif recipe:
        rendition = _choose_rendition(
            recipe, origin, earlier.rendition if earlier and same_source else requested, request
        )
        include = recipe.renditions[rendition].files_for(selection.where) if rendition else ()
        name, rules = recipe.name, replace(recipe.rules, include=include or recipe.rules.include)
    elif earlier and keep_rules:
        name, rendition, rules = earlier.recipe, "", replace(earlier.rules, include=())
    else:
        name, rendition, rules = "", "", Rules()
    kept_recipe = earlier.own_recipe if earlier and name else None
    return PinTarget(
        origin=origin,
        recipe=recipe,
        recipe_applies=not (earlier and same_source and keep_rules),
        recipe_name=name,
        own_recipe=_own_recipe_info(recipe) if recipe else kept_recipe,
        rendition=rendition,
        rules=rules,
    )


def _own_recipe_info(recipe: Recipe) -> CorpusInfo | None:
    """Return what the lock must save of a recipe, which is nothing for a built-in one."""
    if recipe is find_recipe(recipe.name):
        return None
    return CorpusInfo(**{field: getattr(recipe, field) for field in CorpusInfo.__struct_fields__})


def _choose_origin(
    request: PinRequest,
    earlier: Pin | None,
    project: Project,
    recipe: Recipe | None,
    requested: str,
) -> Origin:
    if request.source is not None:
        origin = resolve_origin(request.source, "", project.root, request.get)
        if earlier and earlier.source == origin.address and is_remote(request.source):
            return resolve_origin(request.source, earlier.ref)
        return origin
    if earlier:
        # A checkout that was pinned in place is read there again, not cloned from its remote.
        in_place = earlier.source == LOCAL or (is_repository(earlier.source) and not earlier.ref)
        if in_place and (location := saved_location(project, request.name, earlier)):
            return resolve_origin(location.root, "", project.root, request.get)
        if earlier.source != LOCAL:
            return resolve_origin(earlier.source, earlier.ref)
        # Not `pin NAME PATH`, which would drop the selection and the options.
        raise UsageError(
            f"Say where '{request.name}' is on this machine, and then pin it again: "
            f"manilock link {request.name} PATH"
        )
    rendition = recipe and recipe.renditions.get(requested or recipe.default)
    if rendition:
        return resolve_origin(rendition.source)
    if recipe and recipe.renditions:
        known = truncated_list([f"{recipe.name}@{name}" for name in recipe.renditions], 8)
    else:
        known = truncated_list([recipe.name for recipe in built_in_recipes()], 20)
    raise UsageError(
        f"Say where '{request.name}' is: manilock pin {request.name} PATH. "
        f"These need no path: {known}."
    )


def _choose_rendition(recipe: Recipe, origin: Origin, requested: str, request: PinRequest) -> str:
    """Return the published rendition that lies at this origin, if one does."""
    if request.source is None and not requested and origin.address != LOCAL:
        requested = recipe.default
    at_origin = [
        name
        for name, rendition in recipe.renditions.items()
        if resolve_origin(rendition.source).address == origin.address != LOCAL
    ]
    if requested in at_origin or len(at_origin) == 1:
        return requested if requested in at_origin else at_origin[0]
    if at_origin and not request.options.include:
        names = " or ".join(f"{recipe.name}@{name}" for name in at_origin)
        raise UsageError(
            f"{origin.address} holds several renditions. Name the pin {names}, or choose with "
            "--include."
        )
    return ""


def _as_glob(argument: str, root: str) -> str:
    """Turn a path, as the shell completes it, into one below the source."""
    if not (os.path.isabs(argument) or argument.startswith(("./", "../", "~"))):
        return nfc(argument)
    if inside := root and path_in_source(absolute(argument), root):
        return inside
    if root and not argument.startswith("./"):
        raise UsageError(f"{argument} is not in the source. Give a path or a glob below {root}.")
    return nfc(argument.removeprefix("./"))


def resolve_options(
    request: PinRequest, earlier: Pin | None, root: str, rules: Rules, linked: Mapping[str, str]
) -> tuple[Options, dict[str, str]]:
    """Return the options to pin with, and the paths of outside protocols."""
    protocols, outside = resolve_protocols(request.protocols, root, rules)
    include, exclude = (
        tuple(_as_glob(glob, root) for glob in globs)
        for globs in (request.options.include, request.options.exclude)
    )
    options = replace(request.options, protocols=protocols, include=include, exclude=exclude)
    if earlier:
        always_kept = ("protocols", "bonafide", "audio_column")
        kept = Options.__struct_fields__ if request.source is None else always_kept
        options = replace(
            options,
            **{
                field: getattr(earlier.options, field)
                for field in kept
                if not getattr(options, field)
            },
        )
        options = replace(options, set=earlier.options.set | options.set)
    if request.columns and root and not options.protocols:
        raise UsageError("--columns names the columns of a protocol. Give it with --protocol FILE.")
    if request.decode and options.bytes_only and not request.update:
        raise UsageError(
            f"'{request.name}' was pinned with --bytes-only. To decode it, add: "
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


def resolve_selection(
    request: PinRequest, earlier: Pin | None, project: Project
) -> tuple[Selection, tuple[NameList, ...], tuple[NameList, ...]]:
    """Return the selection, and its lists of ids to take and to leave out."""

    def stored_list(id_list: IdList | None) -> tuple[NameList, ...]:
        return (
            (NameList(f"the ids in {id_list.file}", project.names(id_list.file)),)
            if id_list
            else ()
        )

    def read_lists(*files: str | None) -> tuple[NameList, ...]:
        return tuple(
            NameList(file, read_ids(read_table_file(file), file)) for file in files if file
        )

    selection, ids, exclude_ids = (
        request.selection,
        read_lists(request.ids),
        read_lists(request.exclude_ids),
    )
    if earlier and (request.source is None or request.also_exclude_ids):
        old, fields = earlier.selection, Selection.__struct_fields__
        kept = {field: getattr(old, field) for field in fields if not getattr(selection, field)}
        selection = replace(selection, **kept)
        ids, exclude_ids = ids or stored_list(old.ids), exclude_ids or stored_list(old.exclude_ids)
    return selection, ids, exclude_ids + read_lists(*request.also_exclude_ids)


def resolve_pin_transform(request: PinRequest, earlier: Pin | None) -> Transform | None:
    """Return the transform that was asked for, or else the locked one."""
    if request.transform is None:
        return earlier.transform if earlier else None
    return resolve_transform(request.transform)
