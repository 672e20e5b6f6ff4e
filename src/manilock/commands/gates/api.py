"""Checking the six gates for publishing, for `audit --publish` and `report`."""

import hashlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from manilock.commands.gates import checks as gates
from manilock.commands.gates import leaks as leak_gate
from manilock.commands.gates.evaluation import Evaluation
from manilock.commands.gates.results import collect_results
from manilock.commands.run.compare import changed_protocols
from manilock.commands.shared.arguments import (
    PathLike,
    Recipes,
    read_table_file,
    resolve_recipes,
)
from manilock.commands.shared.locations import find_location
from manilock.commands.shared.rights import clip_rights
from manilock.commands.verify.api import verify
from manilock.errors import InputError, SourceError
from manilock.model.base import parse_toml, validate
from manilock.model.policy import POLICY_NAME, Policy
from manilock.model.recipe import Recipe
from manilock.model.runtime import Progress
from manilock.project.project import Project
from manilock.project.recipes import pin_recipe
from manilock.project.redact import Redactor
from manilock.results.audit import Audit
from manilock.results.gates import GateFailure, GateName, Gates
from manilock.results.pins import PinCheck
from manilock.text import manilock_command

if TYPE_CHECKING:
    from concurrent.futures import Executor

_MAX_POLICY_BYTES = 1 << 20


def check_gates(
    *names: str,
    audit: Audit | None,
    policy: PathLike | None = None,
    recipe: Recipes = None,
    project: PathLike | None = None,
    jobs: int | None = None,
    executor: "Executor | None" = None,
    progress: Progress | None = None,
) -> Gates:
    """Check the six gates on those of the named pins, or of all, that have results.

    `audit` was made with the same names and `recipe`; with None the leak gate
    fails. `policy` is a TOML file, by default the project's `manilock.policy.toml` if it has one.
    """
    found = Project.find(project)
    return GateReview(
        found, names, read_policy(found, policy), recipe, jobs, executor, progress
    ).gates(audit)


class PolicyFile(NamedTuple):
    policy: Policy
    sha256: str | None


class GateReview:
    def __init__(
        self,
        project: Project,
        names: tuple[str, ...],
        policy: PolicyFile,
        recipe: Recipes,
        jobs: int | None,
        executor: "Executor | None",
        progress: Progress | None,
    ) -> None:
        self._project, self._file, self._jobs, self._progress = project, policy, jobs, progress
        self._executor, self._redact = executor, Redactor(project.root).text
        self.recipes = resolve_recipes(recipe)
        # A protocol file stands for training data, which has no results to judge.
        pins = tuple(name for name in names if name in project.pins()) or names
        self.evaluations = collect_results(project, pins, policy.policy)

    def recipe(self, of: Evaluation) -> Recipe | None:
        own = (recipe for recipe in self.recipes if recipe.has_name(of.pin.recipe))
        return next(own, None) or pin_recipe(of.pin)

    def gates(self, audit: Audit | None) -> Gates:
        policy, pins = self._file.policy, self.evaluations
        checks: dict[GateName, Callable[[Evaluation], gates.GateChecks]] = {
            "pinned": lambda of: gates.check_pinned(of, self._check(of)),
            "rights": lambda of: gates.check_rights(
                of, clip_rights(of.pin, of.manifest, self.recipe(of))
            ),
            "leaks": lambda of: leak_gate.check_leaks(of, audit, [one.name for one in pins]),
            "size": lambda of: gates.check_size(of, policy),
            "totals": gates.check_totals,
            "recomputed": gates.check_recomputed,
        }
        judged = tuple(
            gates.build_gate(name, policy, (item for of in pins for item in check(of)))
            for name, check in checks.items()
        )
        notes = [note for of in pins for note in of.notes]
        return Gates(
            ok=all(gate.status != "fail" for gate in judged),
            pins=tuple(of.name for of in pins),
            policy=policy,
            policy_sha256=self._file.sha256,
            gates=judged,
            notes=tuple(notes),
        )

    def _check(self, of: Evaluation) -> PinCheck | GateFailure | None:
        location = find_location(self._project, of.name, of.pin)
        if not (location and os.path.exists(location.root)):
            changed = next(changed_protocols(self._project, {of.name: of.pin}), None)
            return GateFailure(changed, manilock_command("check")) if changed else None
        root, jobs, progress = self._project.root, self._jobs, self._progress
        try:
            checked = verify(
                of.name,
                quick=True,
                project=root,
                jobs=jobs,
                executor=self._executor,
                progress=progress,
            )
        except SourceError as error:
            return GateFailure(self._redact(str(error)), manilock_command("verify", of.name))
        return checked.pins[0]


def read_policy(project: Project, given: PathLike | None) -> PolicyFile:
    file = os.fspath(project.root / POLICY_NAME if given is None else given)
    if given is None and not os.path.lexists(file):
        return PolicyFile(Policy(), None)
    data = read_table_file(file)
    keys = ", ".join(Policy.__struct_fields__)
    message = f"{file} is not a valid policy: {{}}. It is TOML, with any of the keys {keys}."
    document = parse_toml(data, f"The policy {file}", _MAX_POLICY_BYTES, InputError)
    policy = validate(document, Policy, InputError, message)
    return PolicyFile(policy, hashlib.sha256(data).hexdigest())
