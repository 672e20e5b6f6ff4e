"""The gates for publishing, and `report`, which gives no ranking while one fails."""

import hashlib
import os
import tomllib
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, get_args

from msgspec.structs import replace

from manilock.analysis import gates, leak_gate, standings
from manilock.analysis.commands import command
from manilock.analysis.evaluation import Evaluation
from manilock.analysis.statement import statement_of
from manilock.api.common import PathLike, as_tuple, find_location, read_table_file
from manilock.api.evaluating import evaluations
from manilock.api.integrity import changed_protocols
from manilock.api.outputs import checked_output, write_output
from manilock.api.requests import Recipes, given_recipes
from manilock.api.rights import rights_of
from manilock.api.verifying import verify
from manilock.errors import InputError, SourceError, UsageError
from manilock.model.audits import Audit
from manilock.model.gates import POLICY_NAME, Format, GateName, Gates, Lack, Policy, Report
from manilock.model.progress import Progress
from manilock.model.recipe import Recipe
from manilock.model.results import PinCheck
from manilock.model.value import validated
from manilock.store.project import Project
from manilock.store.recipes import recipe_of
from manilock.store.records import Records
from manilock.store.redacting import Redactor

if TYPE_CHECKING:
    from concurrent.futures import Executor

_SUFFIXES: dict[str, Format] = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".tex": "latex",
    ".html": "html",
    ".htm": "html",
}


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
    return _Review(found, names, _policy(found, policy), recipe, jobs, executor, progress).gates(
        audit
    )


def report(
    *names: str,
    format: Format | None = None,
    output: PathLike | None = None,
    force: bool = False,
    policy: PathLike | None = None,
    recipe: Recipes = None,
    project: PathLike | None = None,
    jobs: int | None = None,
    executor: "Executor | None" = None,
    progress: Progress | None = None,
) -> Report:
    """Compute the results on the named pins, or on all, and set them out as a document.

    It is written to `output` if that is given, and `format` then follows from the file's name. The
    result is false, and nothing is ranked, while a gate fails.
    """
    from manilock.api.auditing import audit
    from manilock.reports.results import rendered

    found, chosen = Project.find(project), _format(format, output)
    target = (
        None
        if output is None
        else checked_output(output, as_tuple(policy) + names, found, "report", force)
    )
    review = _Review(found, names, _policy(found, policy), recipe, jobs, executor, progress)
    audited = audit(
        *names,
        recipe=review.recipes,
        project=found.root,
        jobs=jobs,
        executor=executor,
        progress=progress,
    )
    judged, of = review.gates(audited), review.evaluations
    dates = {record.id: record.date for record in Records(found).claims()}
    corrections = (change for one in of for change in standings.corrections(one, dates))
    result = Report(
        ok=judged.ok,
        manilock=metadata.version("manilock"),
        gates=judged,
        boards=tuple(board for one in of for board in standings.boards(one, judged.ok)),
        data=tuple(statement_of(e.name, e.pin, e.manifest, review.recipe(e)) for e in of),
        corrections=tuple(sorted(corrections, key=lambda change: change.date)),
        format=chosen,
    )
    text = rendered(result)
    if target:
        write_output(target, text.encode(), found, "report")
    return replace(result, text=text, file=None if output is None else os.fspath(output))


class _PolicyFile(NamedTuple):
    policy: Policy
    sha256: str | None


class _Review:
    def __init__(
        self,
        project: Project,
        names: tuple[str, ...],
        policy: _PolicyFile,
        recipe: Recipes,
        jobs: int | None,
        executor: "Executor | None",
        progress: Progress | None,
    ) -> None:
        self._project, self._file, self._jobs, self._progress = project, policy, jobs, progress
        self._executor, self._redact = executor, Redactor(project.root).text
        self.recipes = given_recipes(recipe)
        # A protocol file stands for training data, which has no results to judge.
        pins = tuple(name for name in names if name in project.pins()) or names
        self.evaluations = evaluations(project, pins, policy.policy)

    def recipe(self, of: Evaluation) -> Recipe | None:
        own = (recipe for recipe in self.recipes if recipe.answers_to(of.pin.recipe))
        return next(own, None) or recipe_of(of.pin)

    def gates(self, audit: Audit | None) -> Gates:
        policy, pins = self._file.policy, self.evaluations
        checks: dict[GateName, Callable[[Evaluation], gates.Found]] = {
            "pinned": lambda of: gates.pinned(of, self._check(of)),
            "rights": lambda of: gates.rights(of, rights_of(of.pin, of.manifest, self.recipe(of))),
            "leaks": lambda of: leak_gate.leaks(of, audit, [one.name for one in pins]),
            "size": lambda of: gates.size(of, policy),
            "totals": gates.totals,
            "recomputed": gates.recomputed,
        }
        judged = tuple(
            gates.gate(name, policy, (item for of in pins for item in check(of)))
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

    def _check(self, of: Evaluation) -> PinCheck | Lack | None:
        location = find_location(self._project, of.name, of.pin)
        if not (location and os.path.exists(location.root)):
            changed = next(changed_protocols(self._project, {of.name: of.pin}), None)
            return Lack(changed, command("check")) if changed else None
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
            return Lack(self._redact(str(error)), command("verify", of.name))
        return checked.pins[0]


def _policy(project: Project, given: PathLike | None) -> _PolicyFile:
    file = os.fspath(project.root / POLICY_NAME if given is None else given)
    if given is None and not os.path.lexists(file):
        return _PolicyFile(Policy(), None)
    data = read_table_file(file)
    keys = ", ".join(Policy.__struct_fields__)
    message = f"{file} is not a valid policy: {{}}. It is TOML, with any of the keys {keys}."
    try:
        document = tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(message.replace("{}", str(error))) from None
    policy = validated(document, Policy, InputError, message)
    return _PolicyFile(policy, hashlib.sha256(data).hexdigest())


def _format(given: Format | None, output: PathLike | None) -> Format:
    if given is not None and given not in get_args(Format):
        raise UsageError(f"There is no format '{given}'. Use markdown, latex or html.")
    if found := given or ("markdown" if output is None else _SUFFIXES.get(_suffix(output))):
        return found
    raise UsageError(f"Cannot tell the format of {output}. End it .md, .tex or .html.")


def _suffix(file: PathLike) -> str:
    return Path(file).suffix.lower()
