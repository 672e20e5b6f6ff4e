"""The descriptions of columns that Hugging Face `datasets` stores in a table's schema."""

import json
from typing import Any

import pyarrow as pa


def hub_features(schema: pa.Schema) -> dict[str, dict[str, Any]]:
    """Return each column's description, or none if `datasets` did not write the table."""
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        return {name: value for name, value in features.items() if isinstance(value, dict)}
    except (LookupError, ValueError, TypeError, AttributeError):
        return {}
