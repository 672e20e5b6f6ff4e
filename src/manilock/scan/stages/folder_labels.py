"""Labels from folders that spell the classes, such as real/ and FAKE/."""

import re

import pyarrow.compute as pc

from manilock.model.columns import map_values
from manilock.model.labels import known_class
from manilock.model.manifest import CLIP
from manilock.scan.file_table import FileTable, count_true, has_text
from manilock.scan.plan import Plan
from manilock.scan.summary import Summary
from manilock.text import pluralize


def label_by_folders(files: FileTable, plan: Plan, summary: Summary) -> FileTable:
    """Label the clips by their folders, if nothing else has a say in their labels."""
    options, rules = plan.options, plan.rules
    if options.reading < 3 or options.protocols or rules.protocols or rules.patterns:
        return files
    if "label" in options.set or has_text(files.field("label")):
        return files
    # A folder that all clips are in names the corpus, as "deepfake" may.
    paths = pc.utf8_slice_codeunits(files["path"], len(summary.top_folders))
    folders = pc.list_element(pc.split_pattern(paths, "/", max_splits=1, reverse=True), 0)
    in_folder = pc.and_(files.has_role(CLIP), pc.match_substring(paths, "/"))
    labels = map_values(pc.if_else(in_folder, folders, ""), _class_of)
    if not (labelled := len(labels) - labels.null_count):
        return files
    note = "The labels are from the folders' names."
    if others := count_true(files.has_role(CLIP)) - labelled:
        note += f" They give {pluralize(others, 'clip')} no single class, and so no label."
    summary.notes.append(note)
    return files.with_fields({"label": labels})


def _class_of(folders: str) -> str | None:
    # A number in front, as in 0_real, sorts the classes for tools that count folders.
    classes = {known_class(re.sub(r"^\d+[-_]", "", name)) for name in folders.split("/")} - {None}
    return classes.pop() if len(classes) == 1 else None
