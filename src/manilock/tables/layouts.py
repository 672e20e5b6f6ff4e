"""Work out the columns of a protocol without a header. An unclear layout is refused."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise, starmap

import numpy as np

from manilock.errors import InputError
from manilock.model.labels import BONAFIDE, SPOOF, is_placeholder, known_class
from manilock.model.paths import media_type
from manilock.model.rules import ReadingVersion
from manilock.model.splits import is_split_word
from manilock.tables.cells import Cells
from manilock.tables.header import LIKE_A_NAME, field_name
from manilock.tables.label_columns import are_labels
from manilock.tables.text_table import TextTable
from manilock.text import pluralize, truncated_list

Columns = dict[str, Cells[str]]

_NUMBER, _FRACTION = re.compile(r"[0-9]+(?:\.[0-9]*)?"), re.compile(r"-?\d*[.,]\d+")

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


def fairseq_columns(rows: TextTable) -> Columns | None:
    """Return the columns below the first row if that is a folder, above files and their lengths."""
    root, body = rows.cells[0], rows.cells[1:]
    if rows.delimiter != "\t" or not body or any(root[1:]) or (body.filled_widths() != 2).any():
        return None
    folder, names, frames = root[0].rstrip("/\\"), body.column(0), body.column(1)
    if media_type(folder) or not media_type(names[0]) or not all(map(str.isdecimal, frames)):
        return None
    if set(frames.distinct) <= {"0", "1"}:
        return None  # Labels, below a title.
    names = names.map(lambda name: name if name.startswith("/") else f"{folder}/{name}")
    return {"name": names, "n_frames": frames}


def id_and_path_columns(rows: TextTable) -> Columns | None:
    """Return the columns if each row is an id and a path, as in wav.scp, and perhaps a label."""
    width = len(rows.cells[0])
    if width not in (2, 3) or len(rows.cells) < 2 or not rows.cells.all_have(width):
        return None
    ids, paths, *labels = map(rows.cells.column, range(width))
    # Without a folder that the paths share, "take 1.wav" may be one name.
    folder = paths[0].partition("/")[0] + "/"
    if not (media_type(paths[0]) and all(path.startswith(folder) for path in paths)):
        return None
    if not _could_be_names(ids) or are_labels(ids.distinct) or any(map(is_split_word, ids)):
        return None
    if media_type(ids[0]) or (labels and not are_labels(labels[0].distinct)):
        return None
    return {"name": paths, "id": ids} | dict(zip(["label"], labels, strict=False))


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
            return _columns_by_values(rows, width)
        return columns | ({"split": columns["subset"]} if "subset" in columns else {})
    if max(widths) == 1 or _is_bare_list(rows):
        return _bare_names(rows)
    has_spaced_names = (media_type(row[-2]) for row in rows.cells if len(row) > 1)
    if reading > 2 and not rows.delimiter and _starts_with_a_field(rows, width):
        return _columns_by_values(rows, width)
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
    if reading == 1 or width < 3:
        raise _unknown_layout_error(rows, width)
    return _columns_by_values(rows, width)


def _starts_with_a_field(rows: TextTable, width: int) -> bool:
    """Tell whether each row's first word is a class or a split, and not the start of a name."""
    if not rows.cells.all_have(width):
        return False
    words, following = rows.cells.column(0).distinct, rows.cells.column(1)
    if width == 2:
        return set(map(known_class, words)) >= {BONAFIDE, SPOOF} and all(map(known_class, words))
    # "test 1.wav" is one name.
    return all(map(is_split_word, words)) and not following[0][0].isdecimal()


def _columns_by_values(rows: TextTable, width: int) -> Columns:
    """Return the columns if just one could name the clips, and just one could label them."""
    columns = {f"column_{number}": cells for number, cells in enumerate(rows.columns(width), 1)}

    def where(test: Callable[[Cells[str]], object]) -> list[str]:
        return [name for name, cells in columns.items() if test(cells)]

    labels = where(lambda cells: all(map(known_class, cells.distinct))) or where(
        lambda cells: len(cells.distinct) == 2 and all(are_labels([v]) for v in cells.distinct)
    )
    names = where(lambda cells: all(map(media_type, cells))) or where(_could_be_names)
    names = [name for name in names if name not in labels]
    # Two numbers may be the bounds of a segment, which must not be passed over.
    if len(labels) != 1 or len(names) != 1 or _has_bounds(columns, {*labels, *names}):
        raise _unknown_layout_error(rows, width)
    found = {"name": columns.pop(names[0]), "label": columns.pop(labels[0])}
    if len(splits := where(lambda cells: all(map(is_split_word, cells.distinct)))) == 1:
        found["split"] = columns.pop(splits[0])
    if len(attacks := where(lambda cells: _are_attacks(cells, found["label"]))) == 1:
        found["attack"] = columns.pop(attacks[0])
    return found | columns


def _could_be_names(cells: Cells[str]) -> bool:
    is_unique = cells.distinct_count == len(cells) and "-" not in cells
    return is_unique and not any(map(_FRACTION.fullmatch, cells))


def _has_bounds(columns: Columns, taken: set[str]) -> bool:
    """Tell whether a column of numbers is above the one before it in every row."""
    numbers = [
        np.array(cells.array.cast("float64"))
        if name not in taken and all(map(_NUMBER.fullmatch, cells.distinct))
        else None
        for name, cells in columns.items()
    ]
    return any(a is not None and b is not None and (a < b).all() for a, b in pairwise(numbers))


def _are_attacks(cells: Cells[str], labels: Cells[str]) -> bool:
    """Tell whether a column has a word for each spoof, and is blank for each bona fide clip."""
    pairs = set(zip(cells, labels, strict=True))
    return {known_class(label) for _, label in pairs} >= {BONAFIDE, SPOOF} and all(
        is_placeholder(cell) == (known_class(label) == BONAFIDE) for cell, label in pairs
    )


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
