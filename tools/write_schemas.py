"""JSON Schemas, made from the types that manilock itself reads and writes."""

import json
import sys
from pathlib import Path
from typing import Any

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
from manilock.results.gates import Report, Statement
from manilock.results.pins import ExportResult

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
_TYPES: dict[str, Any] = {
    "lock": Lock,
    "recipe": Recipe,
    "pin": results.PinResult,
    "verify": results.VerifyResult,
    "diff": Comparison | record_results.RunDiff,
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
    "export": ExportResult,
    "demo": Demo,
    "error": Failure,
}


def schemas() -> dict[str, str]:
    """Return each file of schemas/ and its text."""
    documents: dict[str, Any] = {}
    for name, kind in _TYPES.items():
        references, definitions = msgspec.json.schema_components(getattr(kind, "__args__", [kind]))
        top = references[0] if len(references) == 1 else {"anyOf": references}
        documents[f"{name}.schema.json"] = _DIALECT | top | {"$defs": definitions}
    columns = [{"name": n, "type": str(kind), "description": text} for n, kind, text in COLUMNS]
    documents["manifest.columns.json"] = {"format": FORMAT, "columns": columns}
    return {name: json.dumps(document, indent=1) + "\n" for name, document in documents.items()}


if __name__ == "__main__":
    for file, text in schemas().items():
        Path(sys.argv[1], file).write_text(text, "utf-8")
