"""Tables of clips and labels: CSV, Speech DF Arena's and ASVspoof's."""

import csv
import io
from collections.abc import Sequence

from manilock.commands.export.base import ExportJob
from manilock.errors import InputError
from manilock.model.labels import BONAFIDE, SPOOF
from manilock.model.paths import nfc
from manilock.model.rules import FIELDS
from manilock.tables.csv_escape import EXPORT_COLUMNS, escape_cell, quoted_csv
from manilock.tables.protocol import read_protocol
from manilock.text import truncated_list


def clips_csv(subject: ExportJob) -> bytes:
    names = [*EXPORT_COLUMNS, *FIELDS, *subject.manifest.other_columns]
    columns = []
    for values in map(subject.column, names):
        cells = {value: escape_cell(value) for value in set(values)}
        columns.append(map(cells.__getitem__, values))
    return quoted_csv(map(escape_cell, names), zip(*columns, strict=True))


def require_two_classes(subject: ExportJob) -> None:
    subject.require_audio()
    labels = subject.column("label")
    others = sorted(repr(label) if label else "none" for label in set(labels) - {BONAFIDE, SPOOF})
    subject.require(
        (label in (BONAFIDE, SPOOF) for label in labels),
        f"whose label is not bonafide or spoof but {truncated_list(others)}",
        "Pin with --protocol or --bonafide, select with --where, or export as csv.",
    )


def arena(subject: ExportJob, files: Sequence[str]) -> bytes:
    """`files` holds each clip's absolute path, which no spreadsheet takes for a formula."""
    sink = io.StringIO()
    rows = zip(files, subject.column("label"), strict=True)
    csv.writer(sink, lineterminator="\n").writerows([("file_name", "label"), *rows])
    subject.require(
        (not {"\n", "\r", "\\"}.intersection(path) for path in subject.column("path")),
        "with a line break or a backslash in the path",
    )
    if spaced := [file for file in files if " " in file]:
        subject.warnings.append(
            f"Arena's score files divide a path from its score by a space, as is in {spaced[0]}."
        )
    return _read_back(subject, sink.getvalue(), [nfc(f).replace("\\", "/") for f in files])


def asvspoof(subject: ExportJob) -> bytes:
    """The five columns of ASVspoof 2019: speaker, id, a dash, attack and label."""
    require_two_classes(subject)
    ids = subject.column("id")
    subject.require(
        (id.split() == [id] and "\\" not in id for id in ids),
        "with white space or a backslash in the id",
    )
    rows = zip(
        _words(subject, "speaker"),
        ids,
        _words(subject, "attack"),
        subject.column("label"),
        strict=True,
    )
    if len(splits := sorted(set(subject.column("split")) - {""})) > 1:
        subject.warnings.append(
            f"The format has no split, so {truncated_list(splits)} are in one list. Pin one "
            "with --split."
        )
    return _read_back(subject, "".join("{} {} - {} {}\n".format(*row) for row in rows), ids)


def _words(subject: ExportJob, field: str) -> list[str]:
    """Return a field's values as single words."""
    values = subject.column(field)
    words = {value: "_".join(value.split()) or "-" for value in sorted(set(values))}
    first = {word: value for value, word in reversed(words.items())}
    subject.require(
        (first[words[value]] == value for value in values),
        f"whose {field} differs from another only in white space",
    )
    if changed := [value for value, word in words.items() if value and word != value]:
        subject.warnings.append(
            f"White space in {field} was written as _, as in {words[changed[0]]}."
        )
    return [words[value] for value in values]


def _read_back(subject: ExportJob, text: str, names: Sequence[str]) -> bytes:
    """Return the table only if it reads as it was meant, since these formats have no escapes."""
    data = text.encode()
    try:
        table = read_protocol(data, subject.format)
        read = dict(zip(table.names, table.fields.get("label", ()), strict=False))
    except InputError:
        read = {}
    subject.require(
        (read.get(n) == label for n, label in zip(names, subject.column("label"), strict=True)),
        "whose row would be misread, as with quotes or separators in ids or speakers",
    )
    return data
