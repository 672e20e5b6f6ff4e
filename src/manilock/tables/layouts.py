"""Work out the columns of a protocol without a header. An unclear layout is refused."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import starmap

import numpy as np

from manilock.errors import InputError
from manilock.model.labels import BONAFIDE, is_placeholder, known_class
from manilock.model.paths import media_type
from manilock.model.rules import ReadingVersion
from manilock.tables.cells import Cells
from manilock.tables.header import LIKE_A_NAME, field_name
from manilock.tables.label_columns import are_labels
from manilock.tables.text_table import TextTable
from manilock.text import pluralize, truncated_list

Columns = dict[str, Cells[str]]

#: The layouts, by their number of columns.
ASVSPOOF_LAYOUTS = {
    len(layout.split()): layout.split()
    for layout in (
        "speaker name attack label",
        "speaker name environment attack label",  # 2019
        "speaker name codec transmission attack label trim subset",  # 2021 LA
        "speaker name gender codec codec_q codec_seed attack_tag attack label -",  # ASVspoof 5
        "speaker name asv_room asv_mic asv_distance attack_room attack_mic attack_device "
        "attack_distance label trim subset",  # 2021 PA
        "speaker name codec source attack label trim subset vocoder task team gender_pair "
        "language",  # 2021 DF
    )
}


def named_columns(rows: TextTable, names: Sequence[str]) -> Columns:
    """Return the columns under the given names, leaving out those named "-"."""
    if list(names) == ["name"] and not rows.delimiter:
        return _bare_names(rows)
    if list(names) == ["name", "label"]:
        return _names_and_labels(rows)
    columns = zip(names, rows.columns(len(names)), strict=True)
    return {name: values for name, values in columns if name != "-"}


def inferred_columns(rows: TextTable, reading: ReadingVersion) -> Columns:
    """Return the columns of an ASVspoof protocol, a `name label` list or a list of names."""
    first = rows.cells[0]
    is_clip = len(first) == 1 or any(media_type(cell) or known_class(cell) for cell in first)
    if not is_clip and "label" in map(field_name, first):
        raise _unknown_header_error(rows)
    widths = rows.cells.count_widths()
    if rows.delimiter:
        # Spreadsheets pad every row to the width of the sheet.
        used = widths.most_common(1)[0][0]
        while not any(len(row) >= used and row[used - 1] for row in rows.cells):
            used -= 1
        widths = Counter({used: len(rows.cells)})
    width = max(widths, key=lambda width: (widths[width], width))

    if width in ASVSPOOF_LAYOUTS and (columns := _asvspoof_columns(rows, width)):
        if reading == 1:
            return columns
        if not are_labels(columns["label"].distinct):
            raise _unknown_layout_error(rows, width)
        return columns | ({"split": columns["subset"]} if "subset" in columns else {})
    if max(widths) == 1 or _is_bare_list(rows):
        return _bare_names(rows)
    has_spaced_names = (media_type(row[-2]) for row in rows.cells if len(row) > 1)
    if 2 in widths or (not rows.delimiter and any(has_spaced_names)):
        columns = _names_and_labels(rows)
        if rows.delimiter and all(map(known_class, columns["name"])):
            columns = {"name": columns["label"], "label": columns["name"]}
        if _could_be_labels(columns):
            if _starts_with_header(columns):
                raise _unknown_header_error(rows)
            if reading == 1 or are_labels(columns["label"].distinct):
                return columns
            values = truncated_list(sorted(columns["label"].distinct))
            raise rows.error(
                0,
                f"cannot tell whether {values} are labels. Say what they are, as in "
                "--columns name,label or name,speaker, or add a header.",
            )
    raise _unknown_layout_error(rows, width)


def _asvspoof_columns(rows: TextTable, width: int) -> Columns | None:
    """Return the columns if the rows of this width look like an ASVspoof protocol."""
    regular = rows.cells[np.flatnonzero(rows.cells.widths >= width)]
    columns = {
        name: regular.column(n) for n, name in enumerate(ASVSPOOF_LAYOUTS[width]) if name != "-"
    }
    names, labels = columns["name"], set(columns["label"].distinct)
    speakers, attacks, environments = (
        set(columns[field].distinct if field in columns else ())
        for field in ("speaker", "attack", "environment")
    )
    if "-" in names or names.distinct_count < max(len(speakers), len(names) / 2):
        return None
    if any(map(media_type, attacks | labels)) or (
        media_type(min(speakers)) and not media_type(names[0])
    ):
        return None
    if not any(map(known_class, labels)) and (
        environments != {"-"} or any(map(known_class, attacks))
    ):
        return None
    if width == 4 and not _third_is_attack(columns):
        return None
    if not rows.cells.all_have(width):
        rows.columns(width)  # Raises for a ragged row.
    if environments == {"-"}:
        del columns["environment"]
    return columns


def _third_is_attack(columns: Columns) -> bool:
    """Tell whether bona fide rows leave the third of four columns blank, as no other would be."""
    return all(
        is_placeholder(attack)
        for attack, label in set(zip(columns["attack"], columns["label"], strict=True))
        if known_class(label) == BONAFIDE
    )


def _is_bare_list(rows: TextTable) -> bool:
    """Tell whether rows of several cells are only names that contain spaces or commas."""
    several = rows.cells[np.flatnonzero(rows.cells.widths > 1)]
    if any(known_class(row[-1]) or any(map(media_type, row[:-1])) for row in several):
        return False
    if all(known_class(row[0]) for row in several):
        return False
    return 2 * len(several) <= len(rows.cells) or all(media_type(row[-1]) for row in several)


def _bare_names(rows: TextTable) -> Columns:
    return {"name": rows.whole_lines()}


def _names_and_labels(rows: TextTable) -> Columns:
    if not rows.delimiter and not rows.cells.all_have(2):
        for index, row in enumerate(rows.cells):
            if len(row) > 2 and not media_type(row[-2]):
                surplus = any(map(media_type, row)) or known_class(row[-2])
                if surplus or not known_class(row[-1]):
                    raise rows.width_error(index, 2)
        rows = rows.with_cells(starmap(rows.name_and_value, enumerate(rows.cells)))
    names, labels = rows.columns(2)
    return {"name": names, "label": labels}


def _could_be_labels(columns: Columns) -> bool:
    labels = set(columns["label"].distinct)
    if any(map(media_type, labels)):
        return False
    if any(map(known_class, labels)) or labels <= {"0", "1"}:
        return True
    if any(re.search(r"\s|\d[.,]\d", label) for label in labels):
        return False  # More columns, or scores.
    return 2 * len(labels) <= len(columns["name"]) or media_type(columns["name"][-1]) is not None


def _starts_with_header(columns: Columns) -> bool:
    """Tell whether the first row is all words, above names that are not, with its own label."""
    names, labels = columns["name"], columns["label"]
    if len(names) == 1 or known_class(labels[0]) or labels[0] in labels[1:]:
        return False
    return not LIKE_A_NAME.search(names[0]) and all(map(LIKE_A_NAME.search, names[1:]))


def _unknown_header_error(rows: TextTable) -> InputError:
    return rows.error(
        0,
        f"{rows.text(0)[:80]!r} is neither a clip nor a header that names the clips. "
        "Name the columns with --columns, give that column the header 'file', or start the line "
        "with '# ' to skip it.",
    )


def _unknown_layout_error(rows: TextTable, width: int) -> InputError:
    index = next((i for i, row in enumerate(rows.cells) if len(row) >= width), 0)
    example = (rows.delimiter or " ").replace("\t", " ").join(["file", "speaker", "label"])
    return rows.error(
        index,
        f"cannot tell what the {pluralize(width, 'column')} of {rows.text(index)[:80]!r} are. "
        f"Name them with --columns or in a header, such as {example!r}, and quote any name that "
        "holds a space.",
    )
