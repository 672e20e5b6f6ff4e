"""Tables of clips and labels: CSV, Speech DF Arena's and ASVspoof's."""

import csv
import io
from collections.abc import Sequence

from manilock.commands.export.files import write_file
from manilock.commands.export.job import ExportJob, text_column
from manilock.errors import InputError
from manilock.model.labels import BONAFIDE, SPOOF
from manilock.model.manifest import SEGMENT_COLUMNS, Manifest
from manilock.model.paths import nfc
from manilock.model.rules import FIELDS
from manilock.tables.csv_escape import EXPORT_COLUMNS, escape_cell, quoted_csv
from manilock.tables.protocol import read_protocol
from manilock.text import truncated_list


def write_csv(job: ExportJob) -> None:
    write_file(job, lambda job: clips_csv(job.manifest))


def write_arena(job: ExportJob) -> None:
    write_file(job, _render_arena)


def write_asvspoof(job: ExportJob) -> None:
    write_file(job, _render_asvspoof)


def clips_csv(manifest: Manifest) -> bytes:
    """Return a row for each clip, with cells escaped so that a spreadsheet shows them as text."""
    bounds = SEGMENT_COLUMNS if manifest.has_segments else ()
    names = [*EXPORT_COLUMNS, *FIELDS, *bounds, *manifest.other_columns]
    columns = []
    for name in names:
        values = text_column(manifest, name)
        cells = {value: escape_cell(value) for value in set(values)}
        columns.append(map(cells.__getitem__, values))
    return quoted_csv(map(escape_cell, names), zip(*columns, strict=True))


def _require_two_classes(job: ExportJob) -> None:
    job.require_audio()
    labels = job.column("label")
    others = sorted(repr(label) if label else "none" for label in set(labels) - {BONAFIDE, SPOOF})
    job.require(
        (label in (BONAFIDE, SPOOF) for label in labels),
        f"whose label is not bonafide or spoof but {truncated_list(others)}",
        "Pin with --protocol or --bonafide, select with --where, or export as csv.",
    )


def _render_arena(job: ExportJob) -> bytes:
    _require_two_classes(job)
    job.require(
        (not stop for stop in job.column(SEGMENT_COLUMNS[1])),
        "cut from a longer file",
        "Export as lhotse or csv, or write each clip as a file with `manilock fetch --apply`.",
    )
    # Absolute paths need no escapes: no spreadsheet takes one for a formula.
    files, sink = job.clip_files(), io.StringIO()
    rows = zip(files, job.column("label"), strict=True)
    csv.writer(sink, lineterminator="\n").writerows([("file_name", "label"), *rows])
    job.require(
        (not {"\n", "\r", "\\"}.intersection(path) for path in job.column("path")),
        "with a line break or a backslash in the path",
    )
    if spaced := [file for file in files if " " in file]:
        job.warnings.append(
            f"Arena's score files separate a path from its score by a space, and there is "
            f"a space in {spaced[0]}."
        )
    return _encode_checked(job, sink.getvalue(), [nfc(file).replace("\\", "/") for file in files])


def _render_asvspoof(job: ExportJob) -> bytes:
    """Return the five columns of ASVspoof 2019: speaker, id, a dash, attack and label."""
    _require_two_classes(job)
    ids = job.column("id")
    job.require(
        (id.split() == [id] and "\\" not in id for id in ids),
        "with white space or a backslash in the id",
    )
    rows = zip(
        _as_single_words(job, "speaker"),
        ids,
        _as_single_words(job, "attack"),
        job.column("label"),
        strict=True,
    )
    if len(splits := sorted(set(job.column("split")) - {""})) > 1:
        job.warnings.append(
            f"The format has no split, so {truncated_list(splits)} are in one list. "
            "Pin one with --split."
        )
    return _encode_checked(job, "".join("{} {} - {} {}\n".format(*row) for row in rows), ids)


def _as_single_words(job: ExportJob, field: str) -> list[str]:
    """Return a field's values as single words."""
    values = job.column(field)
    words = {value: "_".join(value.split()) or "-" for value in sorted(set(values))}
    first = {word: value for value, word in reversed(words.items())}
    job.require(
        (first[words[value]] == value for value in values),
        f"whose {field} differs from another only in white space",
    )
    if changed := [value for value, word in words.items() if value and word != value]:
        job.warnings.append(f"White space in {field} was written as _, as in {words[changed[0]]}.")
    return [words[value] for value in values]


def _encode_checked(job: ExportJob, text: str, names: Sequence[str]) -> bytes:
    """Return the table if it reads back as it was meant. These formats have no escapes."""
    data = text.encode()
    try:
        table = read_protocol(data, job.format)
        labels_read = dict(zip(table.names, table.fields.get("label", ()), strict=False))
    except InputError:
        labels_read = {}
    labels = zip(names, job.column("label"), strict=True)
    job.require(
        (labels_read.get(name) == label for name, label in labels),
        "whose row would be misread, as with quotes or separators in ids or speakers",
    )
    return data
