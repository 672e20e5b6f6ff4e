"""`pin`: record a rendition in the lock."""

import os
from typing import TYPE_CHECKING, Literal

from manilock.commands.pin.create import create_pin
from manilock.commands.pin.options import PinRequest
from manilock.commands.shared.arguments import PathLike, Paths, Texts, as_tuple
from manilock.commands.shared.rights import check_statement
from manilock.errors import UsageError, utf8_errors
from manilock.model.labels import known_class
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


@utf8_errors()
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
    label: str | None = None,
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

    With no `source`, options that are left out keep their locked values. With a `source`, they
    are reset, except `protocol`, `columns`, `bonafide`, `audio_column`, `label`, `licence`,
    `consent`, `condition` and `transform`.

    Args:
        name: CORPUS or CORPUS@RENDITION.
        source: A folder, archive, shard or checkout, or an address (hf://, https://, s3://,
            zenodo:, git+, datalad+). A corpus with a built-in recipe needs none.
        protocol: The files that list the clips and their labels, or a glob for several in the
            source. An archive or folder stands for the recipe's protocols in it.
        columns: Names for a protocol's columns, as in "name,-,label".
        recipe: A `Recipe`, a recipe file or a built-in recipe's name, or False for none. By default
            it is the built-in recipe of the corpus's name.
        split: Take only these splits.
        where: Take only the clips that match each "FIELD=VALUE" or "FIELD!=VALUE".
        ids: Take only the ids in this file.
        exclude_ids: Leave out the ids in this file.
        also_exclude_ids: Leave out the ids in these files too, and keep the pin's selection.
        sample: Take a seeded sample, given as N or "N:FIELD=VALUE".
        exclude_sample: Leave out such a sample.
        seed: The seed of the samples.
        transform: The preprocessing of the audio: a preset, a chain of steps or a .toml file.
            "none" removes it.
        include: Look only at the files that match these globs.
        exclude: Never look at the files that match these globs.
        name_column: The shard column that names each row, or "#" to number the rows.
        audio_column: The shard column that holds the clips.
        bonafide: Which of two bare labels, such as "0" and "1", means bona fide. Where the
            clips have attacks and no labels, it is the attack that means bona fide.
        label: The class of clips that have no label, such as "spoof".
        licence: The licence of clips that state none.
        consent: The consent status of clips that state none.
        condition: The condition of clips that state none.
        bytes_only: Hash the files, and decode nothing.
        decode: Decode a pin that was made with `bytes_only`. It needs `update`.
        partial: Pin even if some listed clips are missing.
        get: First download the missing files of a DataLad or Git LFS checkout.
        update: Let an existing pin change. It needs `reason`.
        reason: The reason for the update, saved in the pin's history.
        project: The project's folder. By default it is the nearest one with a manilock.lock.
        jobs: The number of worker processes. By default it is the CPUs allotted to this process.
        executor: An executor to do the work on, instead of local worker processes.
        progress: Called with the current stage, the amount done and the total.

    Returns:
        The pin's digest, version and counts, and whether it was created, updated or unchanged.

    Raises:
        PinChangeError: The pin would change, and `update` is not set.
        UsageError: The options do not fit together.
        InputError: A protocol, the recipe or the data cannot be used as it is.
        SourceError: The source cannot be reached.
    """
    if update and not (reason or "").strip():
        raise UsageError('An update needs its reason, for the history: --update --reason "TEXT".')
    if source is not None and not os.fspath(source):
        raise UsageError("The source is empty. Give a path or an address.")
    os.path.abspath(source or "").encode()  # Its place is stored, so fail before it is read.
    if decode and bytes_only:
        raise UsageError("Give --decode or --bytes-only, not both.")
    column_names = parse_columns(as_tuple(columns))
    if column_names.scores:
        raise UsageError("A protocol has no 'score' column. Skip it with '-' in --columns.")
    if label is not None and not known_class(label):
        raise UsageError(f"--label is '{label}'. Give a class: bonafide, spoof or partial.")
    stated = {
        "label": label and known_class(label),
        "licence": licence,
        "consent": consent,
        "condition": condition,
    }
    for field in ("licence", "consent"):
        check_statement(field, stated[field])
    samples, exclude_samples = _parse_samples(sample, seed), _parse_samples(exclude_sample, seed)
    splits = [f"split={value}" for value in parse_splits(as_tuple(split))]
    current_project = Project.find(project)
    redact = Redactor(current_project.root).text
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
            set={field: redact(nfc(value)) for field, value in stated.items() if value},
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
        return create_pin(request, redact(reason or "").strip(), current_project, workers)


def _parse_samples(option: Texts | int, seed: int) -> tuple[Sample, ...]:
    texts = as_tuple(str(option) if isinstance(option, int) else option)
    return tuple(Sample.parse(text, seed) for text in texts)
