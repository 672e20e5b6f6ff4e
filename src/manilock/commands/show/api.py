"""`show`, `log` and `remove`: the verbs that need the project but not the data."""

from collections import Counter
from itertools import islice

from msgspec.structs import asdict

from manilock.commands.claim.api import list_claims
from manilock.commands.shared.arguments import PathLike
from manilock.commands.shared.locations import find_location
from manilock.errors import UsageError
from manilock.model.history import earlier_version
from manilock.model.lock import Pin, PinVersion
from manilock.model.recipe import Recipe
from manilock.project.project import Project
from manilock.project.recipes import built_in_recipes, find_recipe, pin_recipe, refuse_ambiguous
from manilock.project.records import Records, matching_ids, resolve_id
from manilock.results.gates import Statement
from manilock.results.pins import History, PinDetails, PinSummary, RecipeSummary, Removal
from manilock.results.records import ListedClaim, ProjectOverview, RunReport, RunSummary


def show(
    name: str | None = None, *, statement: bool = False, project: PathLike | None = None
) -> PinDetails | RecipeSummary | ProjectOverview | RunReport | ListedClaim | Statement:
    """Describe a pin, a recipe that is not pinned, a run or a claim, or list them all.

    Args:
        name: What to describe, or None for the list. `NAME~1` is a pin's previous version. A run
            is named by its id, by the last part of its id, or as "last" or "last~1". It is checked
            against its manifests and outputs.
        statement: Return a pin's paragraph for a paper. The only pin need not be named.
        project: The project's folder. By default it is the nearest one with a manilock.lock.

    Returns:
        `PinDetails`, `RecipeSummary`, `RunReport` or `ListedClaim`, as `name` asks. With no name it
        is a `ProjectOverview`, and with `statement` a `Statement`.

    Raises:
        UsageError: Nothing has this name.
    """
    current_project = Project.find(project)
    if statement:
        from manilock.commands.report.statement import write_statement

        name, pin = current_project.one_pin(name)
        return write_statement(name, pin, current_project.manifest(pin), pin_recipe(pin))
    pins = current_project.lock().pins
    if name is None:
        return _overview(current_project, pins)
    pin_name, tilde, suffix = name.partition("~")
    if tilde and pin_name in pins:
        version = earlier_version(name, pins[pin_name], suffix)
        return _pin_details(current_project, pin_name, Pin(**asdict(version.pin_version)), name)
    if name not in pins:
        if recipe := find_recipe(name):
            return _recipe_summary(recipe)
        if record := _find_record(current_project, name):
            return record
        refuse_ambiguous(name, "name its pin")
    return _pin_details(current_project, name, current_project.pins((name,))[name], name)


def log(name: str | None = None, *, project: PathLike | None = None) -> History:
    """Return a pin's versions, newest first, each with the reason for its change.

    Args:
        name: The pin, or None if the project has only one.
        project: The project's folder. By default it is the nearest one with a manilock.lock.

    Raises:
        UsageError: There is no such pin.
    """
    name, pin = Project.find(project).one_pin(name)
    return History(name=name, versions=(pin.pin_version, *reversed(pin.history)))


def remove(*names: str, project: PathLike | None = None) -> Removal:
    """Remove pins from the lock. The data stays, and so do the manifests, which old runs cite.

    Args:
        names: The pins to remove.
        project: The project's folder. By default it is the nearest one with a manilock.lock.

    Returns:
        The names that were removed.

    Raises:
        UsageError: No pin is named, or one does not exist. Nothing is removed then.
    """
    if not names:
        raise UsageError("Name the pins to remove.")
    current_project = Project.find(project)
    # Check the names first, so that nothing is created in a folder that is not a project.
    current_project.pins(names)
    with current_project.edit_pins() as pins:
        removed = tuple(current_project.pins(names))
        for name in removed:
            del pins[name]
    for name in removed:
        current_project.local.delete_location(name)
    return Removal(removed=removed)


def _overview(project: Project, pins: dict[str, Pin]) -> ProjectOverview:
    records = Records(project, problems := list[str]())
    runs = [
        RunSummary(
            id=run.id,
            date=run.date,
            status=run.status,
            verified=run.verified,
            read_pinned_data=run.read_pinned_data,
            pins=tuple(run.pins),
            detector=run.detector,
            command=run.command,
        )
        for run in records.runs()
    ]
    return ProjectOverview(
        project=str(project.root) if project.lock_file.exists() else None,
        pins=tuple(_pin_summary(name, pin) for name, pin in pins.items()),
        recipes=tuple(map(_recipe_summary, built_in_recipes())),
        runs=tuple(reversed(runs)),
        claims=tuple(reversed(list_claims(records).values())),
        problems=tuple(problems),
    )


def _find_record(project: Project, name: str) -> RunReport | ListedClaim | None:
    from manilock.commands.run.compare import is_run_name
    from manilock.commands.show.run_check import check_run

    records = Records(project)
    if name.startswith("run-") or is_run_name(name, project.root):
        return check_run(project, records.run(name))
    claims = list_claims(records, built_in_recipes())
    if name.startswith("claim-") or matching_ids(name, list(claims)):
        return claims[resolve_id(name, list(claims), "claim")]
    return None


def _pin_summary(name: str, pin: PinVersion) -> PinSummary:
    return PinSummary(
        name=name,
        digest=pin.digest,
        version=pin.version,
        clips=pin.counts.clips,
        source=pin.source,
        revision=pin.revision,
    )


def _recipe_summary(recipe: Recipe) -> RecipeSummary:
    return RecipeSummary(
        name=recipe.name,
        title=recipe.title,
        homepage=recipe.homepage,
        licence=recipe.licence,
        citation=recipe.citation,
        default=recipe.default,
        renditions={name: rendition.description for name, rendition in recipe.renditions.items()},
        source_corpora=recipe.source_corpora,
        published=tuple(recipe.counts_as_text(confirmed=True)),
        history=recipe.history,
        unconfirmed=(*recipe.unconfirmed, *recipe.counts_as_text(confirmed=False)),
    )


def _pin_details(project: Project, name: str, pin: Pin, title: str) -> PinDetails:
    from manilock.commands.diff.clips import ClipColumns
    from manilock.commands.shared.reader_warnings import reader_warnings
    from manilock.commands.shared.transform import transform_warnings

    manifest = project.manifest(pin)
    clips, location = ClipColumns(manifest), find_location(project, name, pin)
    formats = Counter(filter(None, map(clips.describe, range(len(clips)))))
    recipe = pin_recipe(pin)
    return PinDetails(
        name=title,
        digest=pin.digest,
        version=pin.version,
        clips=len(clips),
        manifest=project.whole_manifest(pin),
        location=location.root if location else None,
        speakers=len(clips.value_counts("speaker")),
        formats=dict(formats.most_common()),
        decode_errors=dict(islice(manifest.decode_errors().items(), 10)),
        warnings=(*transform_warnings(pin.transform, manifest), *reader_warnings(manifest)),
        pin=pin,
        recipe=_recipe_summary(recipe) if recipe else None,
    )
