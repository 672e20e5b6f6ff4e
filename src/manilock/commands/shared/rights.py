"""Decide which licence or consent covers each clip."""

import pyarrow as pa
import pyarrow.compute as pc

from manilock.errors import UsageError
from manilock.model.lock import PinVersion
from manilock.model.manifest import Manifest
from manilock.model.recipe import UNCERTAIN_LICENCE, Recipe
from manilock.project.recipes import pin_recipe

_NO_INFORMATION = r"^[\s\pP]*(unknown|none|null|nan|n/?a|tbd|todo|pending|missing)?[\s\pP]*$"
_WITHHELD = (
    r"^[\s\pP]*(no|false|0|refused|denied|declined|withdrawn|revoked|not[ _-]\w+"
    r"|(no|without)[ _-]consent|consent[ _-](refused|denied|declined|withdrawn|revoked))[\s\pP]*$"
)
# Text such as YOUR-LICENCE or <consent>, which the user was meant to replace.
_PLACEHOLDER = (
    r"^[\s\pP\pS]*((your|my|the|a|some|insert|enter|put|add|fill|in|of|goes|here|licen[cs]e"
    r"|consent|rights|terms|status|text|reason|name|file|path|value|spdx|id|identifier|placeholder"
    r"|todo|fixme|(change|replace)[ _-]?me|x+)([\s\pP\pS]+|$))+$|^\s*(<[^<>:]*>|\$?\{[^:]*\})\s*$"
)


def check_statement(field: str, text: str | None) -> None:
    """Refuse a licence or consent that is only a placeholder, as in a pasted command."""
    if text and _matches(pa.chunked_array([[text]]), _PLACEHOLDER)[0].as_py():
        example = "CC-BY-4.0" if field == "licence" else '"written consent from each speaker"'
        raise UsageError(
            f"'{text}' is a placeholder, and records no {field}. Put the corpus's own terms in its "
            f"place, as in --{field} {example}."
        )


def clip_rights(
    pin: PinVersion | None, manifest: Manifest, recipe: Recipe | None = None
) -> pa.ChunkedArray:
    """Return the rights of each row of `manifest.clips` as text, or null where it has none.

    They are its `licence`, or else its `consent`, or else its recipe's licence unless that is
    uncertain. A placeholder or a value such as "unknown" records no rights, and consent that was
    refused or withdrawn leaves a clip with none.

    `recipe` stands in for the built-in one that the pin names.
    """
    recipe = recipe or (pin_recipe(pin) if pin else None)
    licence, consent = manifest.clips["licence"], manifest.clips["consent"]
    null = pa.scalar(None, pa.string())
    inherited = pa.scalar((recipe and recipe.settled_licence) or None, pa.string())
    stated = [
        pc.if_else(
            _matches(column, f"{_NO_INFORMATION}|{_PLACEHOLDER}|{UNCERTAIN_LICENCE}"), null, column
        )
        for column in (licence, consent)
    ]
    # A clip whose own licence is uncertain does not fall back on the corpus's.
    rights = pc.coalesce(*stated, pc.if_else(pc.is_null(licence), inherited, null))
    return pc.if_else(_matches(consent, _WITHHELD), null, rights)


def _matches(column: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    values = column.unique()
    matching = values.filter(pc.match_substring_regex(values, pattern, ignore_case=True))
    return pc.is_in(column, matching)
