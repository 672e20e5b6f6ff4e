"""`pin`: snapshot a rendition into the lock."""

import os
from typing import TYPE_CHECKING, Literal

from manilock.commands.pin.create import create_pin
from manilock.commands.pin.options import PinRequest
from manilock.commands.shared.arguments import PathLike, Paths, Texts, as_tuple
from manilock.commands.shared.rights import check_statement
from manilock.errors import UsageError
from manilock.model.lock import check_name
from manilock.model.paths import nfc
from manilock.model.recipe import Recipe
from manilock.model.rules import Options
from manilock.model.runtime import Progress
from manilock.model.selection import Sample, Selection, canonical_conditions, parse_splits
from manilock.project.project import Project
from manilock.project.redact import Redactor
from manilock.results.pins import PinResult
from manilock.scan.workers import Workers
from manilock.tables.columns import parse_columns

if TYPE_CHECKING:
    from concurrent.futures import Executor


def pin(
    name: str,
    source: PathLike | None = None,
    *,
    protocol: Paths | None = None,
    columns: Texts = (),
    recipe: Recipe | PathLike | Literal[False] | None = None,
    split: Texts = (),
    where: Texts = (),
    ids: PathLike | None = None,
    exclude_ids: PathLike | None = None,
    also_exclude_ids: Paths | None = None,
    sample: Texts | int = (),
    exclude_sample: Texts | int = (),
    seed: int = 0,
    transform: PathLike | None = None,
    include: Texts = (),
    exclude: Texts = (),
    name_column: str | None = None,
    audio_column: str | None = None,
    bonafide: str | None = None,
    licence: str | None = None,
    consent: str | None = None,
    condition: str | None = None,
    bytes_only: bool = False,
    decode: bool = False,
    partial: bool = False,
    get: bool = False,
    update: bool = False,
    reason: str | None = None,
    project: PathLike | None = None,
    jobs: int | None = None,
    executor: "Executor | None" = None,
    progress: Progress | None = None,
) -> PinResult:
    """Record the bytes, labels and revision of a rendition under `name`.

    Pinning again keeps the locked revision and changes nothing. If the pin would change, this
    raises `PinChangeError`, unless `update` is set and a `reason` is given.
    """
    if update and not (reason or "").strip():
        raise UsageError('An update needs its reason, for the history: --update --reason "TEXT".')
    if source is not None and not os.fspath(source):
        raise UsageError("The source is empty. Give a path or an address.")
    if decode and bytes_only:
        raise UsageError("Give --decode or --bytes-only, not both.")
    column_names = parse_columns(as_tuple(columns))
    if column_names.scores:
        raise UsageError("A protocol has no 'score' column. Skip it with '-' in --columns.")
    stated = {"licence": licence, "consent": consent, "condition": condition}
    for field in ("licence", "consent"):
        check_statement(field, stated[field])
    samples, exclude_samples = (
        tuple(Sample.parse(text, seed) for text in as_tuple(str(x) if isinstance(x, int) else x))
        for x in (sample, exclude_sample)
    )
    splits = [f"split={one}" for one in parse_splits(as_tuple(split))]
    found = Project.find(project)
    told = Redactor(found.root).text
    request = PinRequest(
        name=check_name(name),
        source=None if source is None else os.fspath(source),
        recipe=os.fspath(recipe) if isinstance(recipe, os.PathLike) else recipe,
        protocols=as_tuple(protocol),
        options=Options(
            include=as_tuple(include),
            exclude=as_tuple(exclude),
            name_column=name_column or "",
            audio_column=audio_column or "",
            bonafide=bonafide or "",
            set={field: told(nfc(value)) for field, value in stated.items() if value},
            bytes_only=bytes_only,
        ),
        selection=Selection(
            where=canonical_conditions([*splits, *as_tuple(where)]),
            samples=samples,
            exclude_samples=exclude_samples,
        ),
        ids=None if ids is None else os.fspath(ids),
        exclude_ids=None if exclude_ids is None else os.fspath(exclude_ids),
        also_exclude_ids=as_tuple(also_exclude_ids),
        columns=column_names.protocol,
        decode=decode,
        transform=None if transform is None else os.fspath(transform),
        partial=partial,
        update=update,
        get=get,
    )
    with Workers(jobs, executor, progress) as workers:
        return create_pin(request, told(reason or "").strip(), found, workers)
