"""Validate documents against the published JSON Schemas."""

import json
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator
from referencing import Registry, Resource

FOLDER = Path(__file__).parents[2] / "schemas"


@cache
def _registry():
    """Know each schema by its file's URI, so that a relative `$ref` resolves as it does on disk."""
    return Registry().with_resources(
        (file.as_uri(), Resource.from_contents(json.loads(file.read_text("utf-8"))))
        for file in FOLDER.glob("*.schema.json")
    )


def check_schema(document, name):
    """Raise a ValidationError unless `document` matches schemas/NAME.schema.json."""
    schema = {"$ref": (FOLDER / f"{name}.schema.json").as_uri()}
    Draft202012Validator(schema, registry=_registry()).validate(document)
