"""Write the JSON Schemas of the types that manilock reads and writes.

Every type is defined once, in defs.schema.json. The other schemas refer to it by a relative `$ref`.
"""

import json
import sys
from itertools import chain
from pathlib import Path
from typing import Any, get_args

import msgspec

from manilock.model.lock import Lock
from manilock.model.manifest import COLUMNS, FORMAT
from manilock.model.recipe import Recipe
from manilock.model.records import AnyRecord
from manilock.model.scores import ScoreResult
from manilock.results import pins as results
from manilock.results import records as record_results
from manilock.results.audit import Audit
from manilock.results.base import Failure
from manilock.results.diff import Comparison, Demo
from manilock.results.explain import Explanation
from manilock.results.gates import Report, Statement

DEFINITIONS = "defs.schema.json"
_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
_TYPES: dict[str, Any] = {
    "lock": Lock,
    "recipe": Recipe,
    "pin": results.PinResult,
    "verify": results.VerifyResult,
    "diff": Comparison | record_results.RunDiff,
    "explain": Explanation,
    "show": results.PinDetails
    | results.RecipeSummary
    | record_results.ProjectOverview
    | record_results.RunReport
    | record_results.ListedClaim
    | Statement,
    "log": results.History,
    "remove": results.Removal,
    "fetch": results.FetchResult,
    "link": results.VerifyResult,
    "path": results.PathResult,
    "outdated": results.Outdated,
    "score": ScoreResult,
    "run": record_results.RunResult,
    "claim": record_results.ClaimResult,
    "conflicts": record_results.Conflicts,
    "check": record_results.CheckResult,
    "record": AnyRecord,
    "audit": Audit,
    "report": Report,
    "export": results.ExportResult,
    "demo": Demo,
    "error": Failure,
}


def schemas() -> dict[str, str]:
    """Return the name and the text of each file in schemas/."""
    members = {name: get_args(kind) or (kind,) for name, kind in _TYPES.items()}
    types = list(dict.fromkeys(chain.from_iterable(members.values())))
    # One call names all the types, so msgspec can add the module to a name that two of them share.
    references, definitions = msgspec.json.schema_components(types)
    pointers = {kind: ref["$ref"] for kind, ref in zip(types, references, strict=True)}
    documents: dict[str, Any] = {
        DEFINITIONS: _DIALECT | {"$defs": dict(sorted(definitions.items()))}
    }
    for name, kinds in members.items():
        choices = [{"$ref": DEFINITIONS + pointers[kind]} for kind in kinds]
        schema = choices[0] if len(choices) == 1 else {"anyOf": choices}
        documents[f"{name}.schema.json"] = _DIALECT | schema
    columns = [
        {"name": name, "type": str(kind), "description": text} for name, kind, text in COLUMNS
    ]
    documents["manifest.columns.json"] = {"format": FORMAT, "columns": columns}
    return {name: json.dumps(document, indent=1) + "\n" for name, document in documents.items()}


if __name__ == "__main__":
    for file, text in schemas().items():
        Path(sys.argv[1], file).write_text(text, "utf-8")
