"""Find a table's header and any title above it, and tell what each column's header means."""

import re
from collections.abc import Sequence

from manilock.model.labels import known_class
from manilock.model.paths import media_type
from manilock.tables.cells import Row
from manilock.tables.text_table import TextTable

# Among the spellings of "name" and "id", the earlier one names the clip.
_SPELLINGS = {
    "name": "path filepath audiopath audiofilepath wavpath relpath relativepath fullpath file "
    "filename fname audiofile audiofilename audioname wavfile wavfilename wavname flacfilename "
    "audio wav name",
    "id": "id utteranceid uttid utterance utt uttname clipid clip fileid audioid trialid trial",
    "label": "label labels class key cmkey cmlabel groundtruth",
    "split": "split partition set",
    "speaker": "speaker speakerid speakername spk spkid",
    "attack": "attack attackid attacktype attacklabel system systemid generator",
    "media": "media mediatype modality",
    "condition": "condition",
    "licence": "licence license",
    "consent": "consent",
}
_FIELDS = {word: field for field, words in _SPELLINGS.items() for word in words.split()}
_PRECEDENCE = list(_FIELDS)

#: What `field_name` returns for a column that can name the clips.
NAMING = ("name", "id")
PREDICTION = re.compile(r"pred(?:icted|iction)?s?(?:[-_ ]?(?:label|class))?|decision", re.I)

LIKE_A_NAME = re.compile(r"[\d./]")

MAX_TITLE_ROWS = 20

_SAMPLE_ROWS = 100
_STARTS_LIKE_A_NAME = re.compile(r"[\d_/\\]|\.\w")
_LIKE_A_SCORE = re.compile(r"[-+]?(?:\d*[.,]\d+(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE)


def field_name(header: str) -> str | None:
    """Return "name" for a file's name or path, "id", the known field it spells, or None."""
    return _FIELDS.get(normalize_header(header))


def find_header(rows: TextTable) -> int | None:
    """Return the index of the header row. Whatever stands above it is a title."""
    candidates = []
    for index, row in enumerate(rows.cells[: MAX_TITLE_ROWS + 1]):
        if _is_header(rows, index):
            candidates.append(index)
        elif any(map(media_type, row)) or known_class(row[-1]):
            break  # The clips have begun, and none of them may be dropped as a title.
    return max(candidates, key=lambda index: _count_known(rows.cells[index]), default=None)


def has_unknown_header(rows: TextTable, naming: int) -> bool:
    """Tell whether the first row is a header in unknown words. If that is unclear, it is a clip."""
    first, below = rows.cells[0], [row for row in rows.cells[1:101] if len(row) > naming]
    if not below or any(map(media_type, first)):
        return False
    if is_numbered_header(rows) or len(first) <= naming:
        return is_numbered_header(rows)
    if any(map(known_class, first)) or any(cell.isdecimal() for cell in first):
        return False
    if all(media_type(row[naming]) for row in below):
        return True
    if LIKE_A_NAME.search(first[naming]):
        return "label" in map(field_name, first)
    return _count_known(first) > 0 or all(LIKE_A_NAME.search(row[naming]) for row in below)


def is_numbered_header(rows: TextTable) -> bool:
    """Tell whether the first row is what pandas writes above unnamed columns: 0, 1, 2."""
    first, below = rows.cells[0], rows.cells[1:101]
    numbers = first if first[0] else first[1:]
    if not below or numbers != tuple(map(str, range(len(numbers)))):
        return False
    columns = zip(*below, strict=False)
    return not first[0] or any(all(re.search("[a-df-z]", c, re.I) for c in col) for col in columns)


def are_row_numbers(cells: Sequence[str]) -> bool:
    """Tell whether the cells count up from 0 or 1."""
    if len(cells) < 2 or cells[0] not in ("0", "1"):
        return False
    return all(cell == str(number) for number, cell in enumerate(cells, int(cells[0])))


def naming_column(header: Row, first_row: Row) -> int:
    """Return the column that names the clips: a path before a file's name, before an id."""
    return min(
        (column for column, cell in enumerate(header) if field_name(cell) in NAMING),
        key=lambda column: (
            not media_type(first_row[column]),
            by_precedence(header[column]),
        ),
    )


def by_precedence(header: str) -> int:
    """The sort key that puts first the known header that best names a clip."""
    return _PRECEDENCE.index(normalize_header(header))


def column_names(header: Row, naming: int, rows: TextTable, index: int) -> list[str]:
    """Return a unique name for each column, and "" for the one that names the clips.

    `index` is the header's row, for errors.
    """
    names = [cell or f"column_{column + 1}" for column, cell in enumerate(header)]
    for field in dict.fromkeys(map(field_name, header)):
        candidates = [column for column, cell in enumerate(header) if field_name(cell) == field]
        if field in NAMING:
            candidates = [
                c
                for c in candidates
                if normalize_header(header[c]) == normalize_header(header[naming])
            ]
        else:
            candidates = [
                column for column in candidates if normalize_header(header[column]) == field
            ] or candidates
        if field and len(candidates) > 1:
            first, second = candidates[:2]
            raise rows.error(
                index,
                f"columns {first + 1} ({header[first]}) and {second + 1} ({header[second]}) "
                f"both give the {field}. Rename or remove one of them.",
            )
        if field and field not in NAMING:
            names[candidates[0]] = field
    names[naming] = ""

    unique: dict[str, None] = {}
    for column, name in enumerate(names):
        while name in unique:
            name += f"_{column + 1}"
        unique[name] = None
    return list(unique)


def _is_header(rows: TextTable, index: int) -> bool:
    row = rows.cells[index]
    if not any(field_name(cell) in NAMING for cell in row):
        return False
    if not any(row[1:]):
        # A clip may be called "audio": only prose can stand above a header of one word.
        return all(" " in rows.text(above) for above in range(index))
    if rows.delimiter:
        # One known word proves little: it may be a clip's name, among rows of the same shape.
        among_rows = any(all(above) and len(above) == len(row) for above in rows.cells[:index])
        return _count_known(row) > 1 or not (among_rows or any(map(known_class, row)))
    # Any sentence splits into words, and "file" may be one of them.
    below = rows.cells[index + 1 : index + 2]
    return _count_known(row) == len(row) or (
        _count_known(row) > 1 and [len(row)] == below.widths.tolist()
    )


def _count_known(row: Row) -> int:
    return sum(field_name(cell) is not None for cell in row)


def normalize_header(header: str) -> str:
    return re.sub(r"[-_\s]", "", header.lower())


def without_title(rows: TextTable) -> TextTable:
    """Drop the rows of prose at the top, if most rows below them begin like a clip's name."""
    top = rows.cells[: MAX_TITLE_ROWS + 1]
    first = next((index for index, row in enumerate(top) if _begins_like_a_name(row[0])), 0)
    body = rows.cells[first : first + _SAMPLE_ROWS]
    if not first or 2 * sum(_begins_like_a_name(row[0]) for row in body) <= len(body):
        return rows
    values = {cell for row in body for cell in row}
    widths = {sum(map(bool, row)) for row in body}
    has_files = all(media_type(row[0]) for row in body)
    has_gap = rows.lines[first] > rows.lines[first - 1] + 1

    def is_title(index: int) -> bool:
        cells = list(filter(None, rows.cells[index]))
        words = " ".join(cells).split()
        if any(map(media_type, words)) or values.intersection(cells):
            return False
        if len(cells) > 1 and (rows.delimiter or _is_value(cells[-1])):
            return False
        if has_gap or not words or words[-1].endswith(":"):
            return True
        if widths == {1}:
            return has_files
        return len(cells) not in widths and (has_files or len(words) > 1)

    return rows.after(first - 1) if all(map(is_title, range(first))) else rows


def _begins_like_a_name(cell: str) -> bool:
    return bool(_STARTS_LIKE_A_NAME.search(cell.partition(" ")[0]) or media_type(cell))


def _is_value(cell: str) -> bool:
    return bool(known_class(cell) or _LIKE_A_SCORE.fullmatch(cell))
