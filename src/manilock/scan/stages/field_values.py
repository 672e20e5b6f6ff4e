"""The stage that brings the fields' values into the form that a manifest stores."""

import pyarrow.compute as pc

from manilock.model.columns import map_values
from manilock.model.labels import attack_classes, bonafide_classes, normalise_label
from manilock.model.private_values import redact_column
from manilock.scan.fields import GROUP_PREFIX
from manilock.scan.file_table import FileTable, distinct, is_in
from manilock.scan.plan import Plan
from manilock.scan.summary import Summary
from manilock.text import truncated_list

_MEDIA = {"photo": "image", "picture": "image", "speech": "audio", "sound": "audio"}
_MEDIA |= {medium: medium for medium in ("audio", "image", "video")}


def clean_fields(files: FileTable, plan: Plan, summary: Summary) -> FileTable:
    """Fill in `media`, redact private values, turn labels into classes, and apply --set."""
    files = files.without_fields(n for n in files.field_names if n.startswith(GROUP_PREFIX))
    files = _with_media(files)
    if plan.options.reading > 1:
        files = _redact(files, summary)
    files = _normalise_labels(files, plan, summary)
    for name, default in plan.options.set.items():
        column = files.field(name)
        files = files.with_fields({name: pc.if_else(is_in(column, ["", None]), default, column)})
    return files


def _with_media(files: FileTable) -> FileTable:
    """Take `media` from a protocol or shard where it names a medium, and else from the file."""
    stated = files.field("media")
    media = map_values(stated, lambda value: value and _MEDIA.get(value.lower()))
    files = files.with_fields({"media": pc.coalesce(media, files["media_type"])})
    if media.null_count > stated.null_count:  # It means something else, such as "podcast".
        files = files.with_fields({"protocol_media": stated})
    return files


def _redact(files: FileTable, summary: Summary) -> FileTable:
    fields = {}
    for name in files.field_names:
        column = files.field(name)
        if redacted := redact_column(name, distinct(column)):
            fields[name] = pc.coalesce(map_values(column, redacted.get), column)
    if fields:
        summary.notes.append(
            "Private paths or secrets are hidden in the manifest's "
            f"{truncated_list(list(fields), 8)}."
        )
    return files.with_fields(fields)


def _normalise_labels(files: FileTable, plan: Plan, summary: Summary) -> FileTable:
    """Turn labels into classes: by the recipe, by --bonafide, and by known spellings."""
    column, meanings = files.field("label"), plan.rules.labels
    if plan.options.bonafide and summary.complete:
        labels = {label for label in distinct(column) if label}
        attacks = {attack for attack in distinct(files.field("attack")) if attack}
        if not labels and (meanings := attack_classes(attacks, plan.options.bonafide)):
            column = files.field("attack")
        else:
            meanings = bonafide_classes(labels, plan.options.bonafide, "the source")
    classes = map_values(column, lambda text: text and normalise_label(meanings.get(text, text)))
    return files.with_fields({"label": classes})
