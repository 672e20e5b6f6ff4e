"""Scoring a folder of score files, each corpus against the best labels that are at hand."""

import hashlib
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from manilock.commands.claim.conflicts import normalize_name
from manilock.commands.gates.recorded_scores import default_settings, scored_splits
from manilock.commands.report.folder_layout import PROTOCOL_FOLDERS, FoundFile, ScoreFolder
from manilock.commands.report.measurement import (
    Measurement,
    SeedScores,
    describe_labels,
    with_score,
)
from manilock.commands.score.api import class_scores, score_rows
from manilock.commands.score.labels import NoLabelsError, open_protocol, open_recipe
from manilock.commands.score.origin import check_origins
from manilock.commands.score.score_files import read_score_file
from manilock.commands.score.stored_labels import labels_hash, without_folders
from manilock.commands.shared.arguments import read_table_file
from manilock.commands.shared.rendition import OpenRendition, open_pin_version, open_table
from manilock.containers.archive import is_archive
from manilock.errors import InputError, ManilockError, UsageError
from manilock.model.lock import short_hash
from manilock.model.recipe import Recipe
from manilock.model.records import RecordedFile
from manilock.model.scores import ScoreResult, ScoreSettings
from manilock.project.project import Project
from manilock.project.recipes import find_recipe, refuse_ambiguous
from manilock.results.table import Figure
from manilock.scan.workers import Workers
from manilock.tables.file_sets import find_parts
from manilock.text import truncated_list

#: Below this, starting worker processes takes longer than scoring.
_SMALL_BYTES = 8 << 20
# In any other layout, a label beside the score may be the detector's own decision.
_ASVSPOOF_ROW = re.compile(rb"\S+ (?:A\d\d|-|bonafide) (?:bonafide|spoof) \S+\r?\n")
_SETTINGS = ScoreSettings(bootstrap=0)


class ScoredCorpus(NamedTuple):
    """One corpus's score files, and where its labels may come from."""

    name: str
    files: list[FoundFile]
    project: Path
    pin: str | None
    protocols: Sequence[str]
    recipe: Recipe | None


class _Labels(NamedTuple):
    side: OpenRendition
    data: str
    data_hash: str
    #: Whether they are the score file's own, so that a missing row is not an unscored clip.
    are_own: bool = False


def corpus_recipe(name: str, recipes: Sequence[Recipe]) -> Recipe | None:
    """Return the recipe of a corpus. One of the user's own is preferred to a built-in one."""
    return next((recipe for recipe in recipes if recipe.has_name(name)), None) or find_recipe(name)


def corpus_key(name: str, recipes: Sequence[Recipe]) -> str:
    """Return what all spellings and aliases of a corpus's name have in common."""
    recipe = corpus_recipe(name, recipes)
    return normalize_name(recipe.name if recipe else name)


def measure_corpora(corpora: Sequence[ScoredCorpus], workers: Workers) -> list[Measurement]:
    """Score every file. One that cannot be scored gives a result with an error."""
    files = [file for corpus in corpora for file in corpus.files]
    size = sum(os.path.getsize(file.path) for file in files if os.path.isfile(file.path))
    results: dict[int, list[Measurement]] = {}
    for index, measurements in workers.run(_measure_corpus, corpora, size < _SMALL_BYTES):
        results[index] = measurements
        workers.progress("Scoring", len(results), len(corpora))
    return [measurement for index in sorted(results) for measurement in results[index]]


def find_corpora(
    folders: Sequence[ScoreFolder],
    protocols: Sequence[str],
    recipes: Sequence[Recipe],
    pins: Mapping[str, str],
    project: Project,
) -> Iterator[ScoredCorpus]:
    """Group the folders' files by corpus. `pins` has the corpus of each pin."""
    key = partial(corpus_key, recipes=recipes)
    files: dict[str, list[FoundFile]] = {}
    for file in (file for folder in folders for file in folder.files):
        files.setdefault(key(file.corpus), []).append(file)
    given = _given_protocols(protocols, files.keys(), recipes)
    nearby = [
        file
        for folder in folders
        for parent in (folder.root, folder.root.absolute().parent)
        for name in PROTOCOL_FOLDERS
        for file in _files_in(parent / name)
    ]
    for corpus, found in files.items():
        named = (pin for pin in (found[0].corpus, *pins) if pin in pins and key(pin) == corpus)
        pin = None if corpus in given else next(named, None)
        recipe = corpus_recipe(found[0].corpus, recipes)
        candidates = given.get(corpus) or [str(f) for f in nearby if key(_stem(f)) == corpus]
        name = pins[pin] if pin else recipe.name if recipe else found[0].corpus
        yield ScoredCorpus(name, found, project.root, pin, list(dict.fromkeys(candidates)), recipe)


def _given_protocols(
    options: Sequence[str], corpora: Collection[str], recipes: Sequence[Recipe]
) -> dict[str, list[str]]:
    """Return each corpus's protocols, from options such as FOLDER, FILE and CORPUS=FILE."""
    in_folders, named = dict[str, list[str]](), dict[str, list[str]]()
    for option in map(os.path.expanduser, options):
        if os.path.isdir(option) and not find_parts(option):
            for file in _files_in(Path(option)):
                in_folders.setdefault(corpus_key(_stem(file), recipes), []).append(str(file))
            continue
        name, equals, path = option.partition("=")
        if not equals or os.path.exists(option):
            name, path = _stem(Path(option)), option
        if not (os.path.isfile(path := os.path.expanduser(path)) or find_parts(path)):
            raise InputError(f"The protocol {path} is not a file or a folder. Check the path.")
        if (corpus := corpus_key(name, recipes)) not in corpora:
            raise UsageError(
                f"No score file is for the corpus '{name}'. Say which corpus {path} belongs to: "
                f"--protocol CORPUS={path}"
            )
        named.setdefault(corpus, []).append(path)
    return in_folders | named


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.is_file() or find_parts(str(path)))


def _stem(protocol: Path) -> str:
    return Path(protocol.name.removesuffix(".gz")).stem


def _measure_corpus(corpus: ScoredCorpus) -> list[Measurement]:
    project = Project.find(corpus.project)
    try:
        labels, failure = _open_labels(corpus, project), None
    except (InputError, UsageError) as error:
        labels, failure = None, error
    measurements = []
    for files in _group_seeds(corpus.files):
        measurement = Measurement(
            system=files[0].system,
            corpus=corpus.name,
            pin=corpus.pin,
            figure=Figure(value=None),
            origin=files[0].name,
        )
        try:
            if failure:
                raise failure
            measurement = _score(measurement, files, labels or _own_labels(corpus, files), project)
        except (InputError, UsageError) as error:
            measurement = replace(measurement, error=_describe_error(error, files))
        measurements.append(measurement)
    return measurements


def _group_seeds(files: Sequence[FoundFile]) -> Iterator[list[FoundFile]]:
    """Yield each system's seeds together. Files that are not marked as seeds are not averaged."""
    for system in dict.fromkeys(file.system for file in files):
        own = [file for file in files if file.system == system]
        seeded = sorted((file for file in own if file.seed is not None), key=lambda f: f.seed or 0)
        if len({file.seed for file in seeded}) < len(seeded):
            seeded = []
        yield from filter(None, [seeded, *([file] for file in own if file not in seeded)])


def _open_labels(corpus: ScoredCorpus, project: Project) -> _Labels | None:
    """Open the corpus's pin or protocol, if it has one."""
    if corpus.pin:
        pin = project.pins()[corpus.pin]
        data = f"{corpus.pin} at version {short_hash(pin.version)}"
        return _Labels(open_pin_version(corpus.pin, pin, project), data, pin.digest)
    if not corpus.protocols:
        return None
    paths = [Path(protocol) for protocol in corpus.protocols]
    if len({read_table_file(protocol) for protocol in corpus.protocols}) > 1:
        raise InputError(
            f"{truncated_list([f'{path.parent.name}/{path.name}' for path in paths])} may each be "
            f"the protocol of {corpus.name}. Choose one with --protocol {corpus.name}=FILE."
        )
    side = open_protocol(corpus.protocols[0], corpus.recipe, ["eval"])
    side.name = paths[0].name
    sha256 = next(iter(side.protocols), None)
    if is_archive(side.name):  # The hash must be that of the file that is named.
        sha256 = hashlib.sha256(paths[0].read_bytes()).hexdigest()
    protocol = RecordedFile(path=side.name, sha256=sha256)
    return _Labels(side, describe_labels(protocol, ""), labels_hash(without_folders(side)))


def _own_labels(corpus: ScoredCorpus, files: Sequence[FoundFile]) -> _Labels:
    """Take the labels from the names in the score files, or from ASVspoof's four columns."""
    if corpus.recipe:
        with suppress(NoLabelsError):
            side = open_recipe(corpus.recipe, [file.path for file in files], _SETTINGS)
            data_hash = labels_hash(without_folders(side))
            return _Labels(side, describe_labels(None, data_hash), data_hash)
    if _ASVSPOOF_ROW.match(read_table_file(files[0].path)):
        side = open_table(files[0].path, None, ("name", "attack", "label", "-"), corpus.recipe)
        side.name, data_hash = corpus.name, labels_hash(without_folders(side))
        data = f"labels from the score file, hash {short_hash(data_hash)}"
        return _Labels(side, data, data_hash, are_own=True)
    if not corpus.recipe:
        refuse_ambiguous(corpus.name, f"give its labels with --protocol {corpus.name}=FILE")
    raise InputError(
        f"{corpus.name} has no labels here. Give them with --protocol {corpus.name}=FILE"
    )


def _score(
    measurement: Measurement, files: Sequence[FoundFile], labels: _Labels, project: Project
) -> Measurement:
    side = labels.side
    rows = [replace(read_score_file(side, f.path, _SETTINGS), origin=f.name) for f in files]
    settings = default_settings(side, scored_splits(side, rows[0]), _SETTINGS)
    warnings = check_origins(project, side, rows)
    score = score_rows(side, rows, settings)
    score = replace(score, warnings=(*warnings, *score.warnings))
    notes = tuple(_shortfall_notes(side.recipe, score) if labels.are_own else ())
    return replace(
        with_score(measurement, score),
        data_hash=labels.data_hash,
        figure=Figure(value=None, evidence="recomputed", data=labels.data, notes=notes),
        seeds=[
            SeedScores(file.seed, *class_scores(side, file_rows, settings))
            for file, file_rows in zip(files, rows, strict=True)
        ],
    )


def _shortfall_notes(recipe: Recipe | None, score: ScoreResult) -> Iterator[str]:
    for counts in recipe.published if recipe else ():
        is_comparable = counts.confirmed and set(counts.splits) == set(score.splits)
        if is_comparable and counts.clips and counts.clips > score.trials:
            yield f"It covers only {score.trials:,} of the {counts.clips:,} published trials."


def _describe_error(error: ManilockError, files: Sequence[FoundFile]) -> str:
    """Return an error's text with the paths within the folder, since a report is read elsewhere."""
    text = str(error)
    for file in files:
        text = text.replace(file.path, file.name)
    return text.removesuffix(".")
