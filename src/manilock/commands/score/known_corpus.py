"""Which corpus some clips are, for its main metric and its speaker verifier."""

from manilock.commands.shared.rendition import OpenRendition
from manilock.model.recipe import Recipe
from manilock.project.recipes import pin_recipe, recipes_with_hash


def corpus_recipe(side: OpenRendition) -> tuple[Recipe | None, str | None]:
    """Return the recipe that the clips were read by, or that has the hash of their protocol.

    In the second case, also return the split that the recipe gives that protocol.
    """
    pin = side.pin
    if recipe := side.recipe or (pin_recipe(pin) if pin and pin.recipe else None):
        return recipe, None
    hashes = side.protocols
    if pin and (used := {rule.path for rule in pin.options.protocols}):
        hashes = {sha256 for sha256, path in side.sidecars().items() if path in used}
    known = [
        (recipe, rule.set.get("split"))
        for sha256 in hashes
        for recipe in recipes_with_hash(sha256)
        for rule in recipe.rules.protocols
        if rule.sha256 == sha256
    ]
    if len({recipe.name for recipe, _ in known}) != 1:
        return None, None
    return known[0][0], known[0][1] if len(known) == 1 else None
