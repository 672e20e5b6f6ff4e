"""Opening what supplies the labels for score files: a pin, a manifest, a protocol or a recipe."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence

from manilock.commands.shared.arguments import PathLike, read_table_file, resolve_recipe
from manilock.commands.shared.rendition import OpenRendition, is_table, open_stored, open_table
from manilock.containers.archive import is_archive
from manilock.containers.base import FileRef
from manilock.errors import InputError, UsageError
from manilock.model.labels import SPOOF
from manilock.model.manifest import CLIP, Manifest
from manilock.model.parquet import ColumnTest, all_columns
from manilock.model.recipe import Published, Recipe
from manilock.model.rules import FIELDS
from manilock.model.scores import ScoreSettings
from manilock.project.project import Project
from manilock.project.recipes import find_recipe, refuse_ambiguous
from manilock.scan.path_parser import PathParser
from manilock.scan.protocol_files import protocol_files
from manilock.tables.columns import parse_columns
from manilock.tables.score_file import read_scores
from manilock.text import manilock_command, pluralize, truncated_list

Fields = dict[str, str]


class NoLabelsError(InputError):
    """A recipe cannot tell the clips' classes from their names."""


def open_labels(
    text: str,
    project: Project,
    settings: ScoreSettings,
    files: Sequence[str] = (),
    recipe: Recipe | PathLike | None = None,
    needs: ColumnTest = all_columns,
    need_labels: bool = True,
) -> OpenRendition:
    """Open the clips that scores are joined to.

    `recipe` says how to read a protocol. If `text` is itself a recipe, the clips are those that
    the score `files` name, and unless `need_labels` it need not know their classes. Columns that
    fail the test `needs` may be left out.
    """
    columns = parse_columns(settings.columns).protocol
    side = open_stored(text, project, needs)
    if not side and (named := _named_recipe(text)):
        side = open_recipe(named, files, settings, need_labels)
    if side and columns:
        raise UsageError(
            f"{text} already has labels, so --columns can only describe the score file. "
            "Name one of its columns 'score', as in name,-,score."
        )
    if side and recipe:
        raise UsageError(f"--recipe says how to read a protocol file, and {text} is not one.")
    if side:
        return side
    if is_table(text) or (is_archive(text) and os.path.isfile(text)):
        known = resolve_recipe(recipe) if recipe else None
        return open_protocol(text, known, settings.split, columns, needs)
    pins = list(project.lock().pins)
    raise UsageError(
        f"'{text}' is not a pin, a recipe, a manifest or a protocol file. "
        + (
            f"Use one of: {truncated_list(pins, 8)}."
            if pins
            else "Check the path, or pin the corpus first. `manilock show` lists the recipes."
        )
    )


def open_protocol(
    file: str,
    recipe: Recipe | None,
    splits: Sequence[str] = (),
    columns: Sequence[str] = (),
    needs: ColumnTest = all_columns,
) -> OpenRendition:
    """Open a protocol file, or the recipe's protocol in an archive."""
    if not is_archive(file) or is_table(file):
        return open_table(file, None, columns, recipe, needs=needs)
    if not recipe:
        raise UsageError(
            f"{file} is an archive, and only a recipe can tell which of its files has the labels. "
            "Add --recipe NAME, or unpack the archive and name that file."
        )
    return open_table(file, None, columns, recipe, _one_protocol(file, recipe, splits), needs)


def _one_protocol(archive: str, recipe: Recipe, splits: Sequence[str]) -> FileRef:
    """Return the recipe's protocol in an archive. If it has several, `splits` must choose one."""
    refs = protocol_files(archive, recipe.rules)
    chosen = [
        ref
        for ref in refs
        for rule in recipe.rules.protocols
        if (rule.set.get("split"),) == tuple(splits) and rule.is_given_for(ref.path)
    ]
    if len(chosen or refs) > 1:
        raise UsageError(
            f"{archive} holds several protocols: {truncated_list([ref.path for ref in refs])}. "
            "Choose one with --split, or unpack the archive and name that file."
        )
    return (chosen or refs)[0]


def _named_recipe(text: str) -> Recipe | None:
    if os.path.isfile(text):
        return resolve_recipe(text) if text.lower().endswith(".toml") else None
    # Punctuation does not matter in a recipe's name, but dfadd@ and ./dfadd mean something else.
    if set(text) & set("@~:/\\"):
        return None
    refuse_ambiguous(text, "name its pin or its protocol file")
    return find_recipe(text)


def open_recipe(
    recipe: Recipe, files: Sequence[str], settings: ScoreSettings, need_labels: bool = True
) -> OpenRendition:
    """Return the clips that the score files name, with the fields that the recipe reads there."""
    parse = PathParser(recipe.rules.patterns)
    columns = parse_columns(settings.columns).scores
    clips: dict[str, Fields] = {}
    for file in files:
        table = read_scores(
            read_table_file(file),
            file,
            settings.column,
            columns,
            lambda cells: any("id" in parse(cell) for cell in cells),
        )
        named = [fields for fields in map(parse, table.rows.names) if "id" in fields]
        labelled = [fields for fields in named if "label" in fields]
        if not labelled and (need_labels or not named):
            raise NoLabelsError(
                f"There is no pin '{recipe.name}', and its recipe cannot tell a clip's class from "
                f"a name such as {table.rows.names[0]!r} in {file}. Name the corpus's protocol "
                f"file instead: `{manilock_command('score', 'PROTOCOL', file)}`. Or pin the corpus."
            )
        for fields in labelled or named:
            clips[fields["id"]] = fields | clips.get(fields["id"], {})

    rows = list(clips.values())
    has_labels = all("label" in fields for fields in rows)
    read = "labels" if has_labels else "ids"
    notes = [f"No pin was used: the recipe '{recipe.name}' read the {read} from the clips' names."]
    splits = {fields.get("split", "") for fields in rows}
    published = [p for p in recipe.published if p.confirmed and len(p.splits) <= 1 and p.labels]
    comparable = [p for p in published if has_labels and splits.issuperset(p.splits)]
    unnamed = [fields for counts in comparable for fields in _unnamed_clips(counts, rows)]
    if unnamed:
        notes.append(
            f"The published counts have {pluralize(len(unnamed), 'clip')} more than are named."
        )
    elif not comparable:
        notes.append("The recipe cannot tell whether any clip is missing. A pin or protocol can.")
    rows += unnamed
    ids = [fields["id"] for fields in rows]
    manifest = Manifest.from_columns(
        {field: [fields.get(field) for fields in rows] for field in FIELDS}
        | {"id": ids, "path": ids, "role": [CLIP] * len(rows)}
    )
    return OpenRendition(
        name=recipe.name,
        manifest=manifest,
        recipe=recipe,
        known_fields=manifest.stated_fields,
        clips_only=True,
        label_notes=notes,
    )


def _unnamed_clips(published: Published, rows: Sequence[Fields]) -> Iterator[Fields]:
    """Yield a stand-in for each published clip that no row names, so that it counts as unscored."""
    split = {"split": published.splits[0]} if published.splits else {}
    within = [fields for fields in rows if split.items() <= fields.items()]
    labels = Counter(published.labels) - Counter(fields["label"] for fields in within)
    attacks = Counter(published.attacks) - Counter(fields.get("attack", "") for fields in within)
    for label, count in labels.items():
        missing_attacks = attacks.elements() if label == SPOOF else iter(())
        for number in range(1, count + 1):
            id = " ".join(["(unnamed", *published.splits, label, f"clip {number})"])
            attack = next(missing_attacks, "")
            yield {"id": id, "label": label} | split | ({"attack": attack} if attack else {})
