"""Open the inputs of an audit: pins, manifests and protocol files."""

import hashlib
import os
from collections.abc import Sequence

import pyarrow as pa

from manilock.commands.audit.pool import AuditInput
from manilock.commands.shared.arguments import read_table_file
from manilock.commands.shared.rendition import OpenRendition, is_table, open_stored
from manilock.commands.shared.rights import clip_rights
from manilock.commands.shared.split_detection import detect_pin_splits, detect_protocol_splits
from manilock.errors import UsageError
from manilock.model.manifest import Manifest
from manilock.model.paths import without_media_extension
from manilock.model.recipe import Recipe
from manilock.model.rules import ProtocolRule, Rules
from manilock.model.splits import split_use
from manilock.project.project import Project
from manilock.project.recipes import built_in_recipes, pin_recipe
from manilock.scan.manifest_from_table import STATED_BOUNDS, manifest_from_table, with_recipe_fields
from manilock.scan.path_parser import PathParser


def open_audit_inputs(
    names: Sequence[str], recipes: Sequence[Recipe], project: Project, columns: Sequence[str] = ()
) -> list[tuple[AuditInput, OpenRendition]]:
    """Open the named inputs. With no names, open every pin that has clips, so no checkpoint."""
    names = names or [name for name, pin in project.pins().items() if pin.counts.clips]
    if not names:
        raise UsageError("No pin has any clips to audit. Pin a corpus, or name a protocol file.")
    file_names = [os.path.basename(name) for name in names]
    opened = []
    for name, file_name in zip(names, file_names, strict=True):
        if side := open_stored(name, project):
            opened.append((_input_from_pin(side, recipes), side))
        elif is_table(name):
            display_name = file_name if file_names.count(file_name) == 1 else name
            audit_input = _input_from_protocol(
                name, display_name, recipes, columns, alone=len(names) == 1
            )
            opened.append(
                (audit_input, OpenRendition(name=display_name, manifest=audit_input.manifest))
            )
        else:
            raise UsageError(
                f"'{name}' is neither a pin nor a protocol file. `manilock show` lists the pins; "
                "pin a folder first, with `manilock pin NAME PATH`."
            )
        if not len(opened[-1][0].manifest.clips):
            raise UsageError(f"{name} has no clips to audit. Leave it out.")
    if columns and not any(audit_input.rights is None for audit_input, _ in opened):
        raise UsageError("--columns says how to read a protocol file. Name one, or leave it out.")
    return opened


def omitted_training_pins(audited: Sequence[str], project: Project) -> tuple[str, ...]:
    """Return the project's pins that hold training data and are not among those audited."""
    return tuple(
        name
        for name, pin in project.lock().pins.items()
        if name not in audited
        and pin.counts.clips
        and "train"
        in map(split_use, detect_pin_splits(name, pin, project.manifest(pin)).unique().to_pylist())
    )


def _input_from_pin(side: OpenRendition, recipes: Sequence[Recipe]) -> AuditInput:
    pin, manifest = side.pin, side.manifest
    name = side.name.rpartition(":")[2].partition("~")[0] if pin else side.name
    corpus = (pin.recipe or name.partition("@")[0]) if pin else name
    recipe = next((candidate for candidate in recipes if candidate.has_name(corpus)), None)
    recipe = recipe or (pin_recipe(pin) if pin else None)
    rights, splits = clip_rights(pin, manifest, recipe), detect_pin_splits(name, pin, manifest)
    selected = bool(pin and (pin.selection or pin.options.include or pin.options.exclude))
    return AuditInput(side.name, corpus, manifest, recipe, rights, splits, selected)


def _input_from_protocol(
    file: str, display_name: str, recipes: Sequence[Recipe], header: Sequence[str], alone: bool
) -> AuditInput:
    """Read a protocol file by the recipe that lists its hash, or else by the only one given."""
    data = read_table_file(file)
    recipe, published = _find_published_protocol(hashlib.sha256(data).hexdigest(), recipes)
    recipe = recipe or (recipes[0] if len(recipes) == 1 else None)
    rules = recipe.rules if recipe else Rules()
    manifest = manifest_from_table(data, file, rules, None, header)
    table = with_recipe_fields(manifest, rules, published).clips

    parse = PathParser(rules.patterns)
    # Ids keep their folders, or train/1.wav and test/1.wav would pass for one clip.
    ids = [
        parse(path).get("id") or without_media_extension(path) for path in table["path"].to_pylist()
    ]
    if STATED_BOUNDS in table.column_names:
        bounds = table[STATED_BOUNDS].to_pylist()
        ids = [f"{id} {part}" if part else id for id, part in zip(ids, bounds, strict=True)]
    manifest = Manifest(table.set_column(table.column_names.index("id"), "id", pa.array(ids)))
    splits = detect_protocol_splits(os.path.basename(file), display_name, manifest, alone)
    # Protocol files that are audited together are assumed to describe one corpus.
    return AuditInput(display_name, recipe.name if recipe else "", manifest, recipe, None, splits)


def _find_published_protocol(
    sha256: str, recipes: Sequence[Recipe]
) -> tuple[Recipe | None, ProtocolRule | None]:
    for recipe in (*recipes, *built_in_recipes()):
        for protocol in recipe.rules.protocols:
            if protocol.sha256 == sha256:
                return recipe, protocol
    return None, None
