"""manilock: the lock file for speech corpora.

Each name is imported when first used, so that a command pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from manilock.errors import (
    InputError,
    ManilockError,
    PinChangeError,
    ProjectError,
    SourceError,
    UnverifiedError,
    UsageError,
)

if TYPE_CHECKING:
    from manilock.commands.audit.api import audit
    from manilock.commands.check import check
    from manilock.commands.claim.api import claim, conflicts
    from manilock.commands.demo.api import demo
    from manilock.commands.diff.api import diff
    from manilock.commands.export.api import export
    from manilock.commands.fetch.api import fetch, link, path
    from manilock.commands.fetch.outdated import outdated
    from manilock.commands.load import Clip, Clips, load
    from manilock.commands.pin.api import pin
    from manilock.commands.report.api import report
    from manilock.commands.run.api import run
    from manilock.commands.score.api import score
    from manilock.commands.show.api import log, remove, show
    from manilock.commands.verify.api import verify
    from manilock.model.scores import ScoreResult
    from manilock.results.diff import ClipDiff, Comparison
    from manilock.results.pins import PinResult, Problem, VerifyResult
    from manilock.results.records import RunResult
    from manilock.scan.cluster import dask_cluster

__all__ = [
    "Clip",
    "ClipDiff",
    "Clips",
    "Comparison",
    "InputError",
    "ManilockError",
    "PinChangeError",
    "PinResult",
    "Problem",
    "ProjectError",
    "RunResult",
    "ScoreResult",
    "SourceError",
    "UnverifiedError",
    "UsageError",
    "VerifyResult",
    "audit",
    "check",
    "claim",
    "conflicts",
    "dask_cluster",
    "demo",
    "diff",
    "export",
    "fetch",
    "link",
    "load",
    "log",
    "outdated",
    "path",
    "pin",
    "remove",
    "report",
    "run",
    "score",
    "show",
    "verify",
]

_HOMES = {
    "commands.audit.api": "audit",
    "commands.check": "check",
    "commands.claim.api": "claim conflicts",
    "commands.demo.api": "demo",
    "commands.diff.api": "diff",
    "commands.export.api": "export",
    "commands.fetch.api": "fetch link path",
    "commands.fetch.outdated": "outdated",
    "commands.load": "Clip Clips load",
    "commands.pin.api": "pin",
    "commands.report.api": "report",
    "commands.run.api": "run",
    "commands.score.api": "score",
    "commands.show.api": "log remove show",
    "commands.verify.api": "verify",
    "model.scores": "ScoreResult",
    "results.diff": "Comparison ClipDiff",
    "results.pins": "PinResult Problem VerifyResult",
    "results.records": "RunResult",
    "scan.cluster": "dask_cluster",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"manilock.{module}"), name)
        raise AttributeError(f"module 'manilock' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
