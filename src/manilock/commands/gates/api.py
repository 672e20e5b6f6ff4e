"""Checking the six gates for publishing, for `audit --publish` and `report`."""

import hashlib
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, get_args

from manilock.commands.gates import checks, leaks
from manilock.commands.gates.evaluation import Evaluation
from manilock.commands.gates.results import collect_results
from manilock.commands.shared.arguments import (
    PathLike,
    Recipes,
    read_table_file,
    resolve_recipes,
)
from manilock.commands.shared.locations import find_location
from manilock.commands.shared.recorded_files import changed_protocols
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
from manilock.results.gates import GateFailure, GateName, Gates, Unchecked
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
    """Check the six gates on the pins that have results, among those named or among all.

    `audit` must have been made with the same names and `recipe`. If it is None, the gate on leaks
    fails. `policy` is a TOML file, by default the project's `manilock.policy.toml` if it has one.
    """
    current_project = Project.find(project)
    policy_file = read_policy(current_project, policy)
    review = GateReview(current_project, names, policy_file, recipe, jobs, executor, progress)
    return review.gates(audit)


class PolicyFile(NamedTuple):
    """A policy, and the hash of its file. The default policy has no hash."""

    policy: Policy
    sha256: str | None


class GateReview:
    """Collects the results on some pins, and checks the gates on them."""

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
        self._project, self._policy_file = project, policy
        self._jobs, self._executor, self._progress = jobs, executor, progress
        self._redact = Redactor(project.root).text
        self.recipes = resolve_recipes(recipe)
        # A protocol file stands for training data, which has no results to judge.
        pins = tuple(name for name in names if name in project.pins()) or names
        self.evaluations = collect_results(project, pins, policy.policy)

    def recipe(self, evaluation: Evaluation) -> Recipe | None:
        """Return a pin's recipe. One that the user gave is preferred to a built-in one."""
        own = (recipe for recipe in self.recipes if recipe.has_name(evaluation.pin.recipe))
        return next(own, None) or pin_recipe(evaluation.pin)

    def gates(self, audit: Audit | None, unscorable: Sequence[GateFailure] = ()) -> Gates:
        """Check the six gates, using `audit` for the one on leaks.

        `unscorable` has the score files outside the records that gave no figure.
        """
        policy, evaluations = self._policy_file.policy, self.evaluations
        tested = [evaluation.name for evaluation in evaluations]
        checkers: dict[GateName, Callable[[Evaluation], checks.GateChecks]] = {
            "pinned": lambda evaluation: checks.check_pinned(
                evaluation, self._verify_data(evaluation)
            ),
            "rights": lambda evaluation: checks.check_rights(
                evaluation,
                clip_rights(evaluation.pin, evaluation.manifest, self.recipe(evaluation)),
            ),
            "leaks": lambda evaluation: leaks.check_leaks(evaluation, audit, tested),
            "size": lambda evaluation: checks.check_size(evaluation, policy),
            "totals": checks.check_totals,
            "recomputed": checks.check_recomputed,
        }
        gates = tuple(
            checks.build_gate(
                name,
                policy,
                [
                    *(finding for evaluation in evaluations for finding in check(evaluation)),
                    *(unscorable if name == "recomputed" else ()),
                ],
            )
            for name, check in checkers.items()
        )
        notes = [note for evaluation in evaluations for note in evaluation.notes]
        return Gates(
            ok=all(gate.status != "fail" for gate in gates),
            pins=tuple(evaluation.name for evaluation in evaluations),
            policy=policy,
            policy_sha256=self._policy_file.sha256,
            gates=gates,
            notes=tuple(notes),
        )

    def _verify_data(self, evaluation: Evaluation) -> PinCheck | GateFailure | None:
        """Verify a pin's data. Return None if it is not on this machine."""
        location = find_location(self._project, evaluation.name, evaluation.pin)
        if not (location and os.path.exists(location.root)):
            changed = next(
                changed_protocols(self._project, {evaluation.name: evaluation.pin}), None
            )
            return GateFailure(changed, manilock_command("check")) if changed else None
        root, jobs, progress = self._project.root, self._jobs, self._progress
        try:
            checked = verify(
                evaluation.name,
                quick=True,
                project=root,
                jobs=jobs,
                executor=self._executor,
                progress=progress,
            )
        except SourceError as error:
            return GateFailure(
                self._redact(str(error)), manilock_command("verify", evaluation.name)
            )
        return checked.pins[0]


def gates_without_runs(
    policy_file: PolicyFile, corpus: str, unscorable: Sequence[GateFailure]
) -> Gates:
    """Return the gates for figures of which none is a result on a pin. `corpus` is an example."""
    pin = manilock_command("pin", corpus, "SOURCE")
    run = manilock_command("run", corpus, "--detector", "NAME", "--output", "SCORES")
    unpinned = GateFailure(
        "No figure is from a run on a pin, so nothing shows which audio was scored.",
        f"{pin} && {run} -- COMMAND {{data:{corpus}}}",
    )
    failures: dict[GateName, Sequence[GateFailure]] = {
        "pinned": [unpinned],
        "recomputed": unscorable,
    }
    unchecked = [Unchecked("It needs a result on a pin.")]
    return Gates(
        ok=False,
        pins=(),
        policy=policy_file.policy,
        policy_sha256=policy_file.sha256,
        gates=tuple(
            checks.build_gate(name, policy_file.policy, failures.get(name) or unchecked)
            for name in get_args(GateName)
        ),
    )


def read_policy(project: Project, path: PathLike | None) -> PolicyFile:
    """Read the policy at `path`, or else the project's, or else return the default one."""
    file = os.fspath(project.root / POLICY_NAME if path is None else path)
    if path is None and not os.path.lexists(file):
        return PolicyFile(Policy(), None)
    data = read_table_file(file)
    keys = ", ".join(Policy.__struct_fields__)
    message = f"{file} is not a valid policy: {{}}. It is TOML, with any of the keys {keys}."
    document = parse_toml(data, f"The policy {file}", _MAX_POLICY_BYTES, InputError)
    policy = validate(document, Policy, InputError, message)
    return PolicyFile(policy, hashlib.sha256(data).hexdigest())
