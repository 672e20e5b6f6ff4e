"""A speaker verifier's (ASV's) scores, as the organisers of ASVspoof publish them."""

import re

import msgspec
import numpy as np
import numpy.typing as npt

from manilock.errors import InputError
from manilock.model.labels import is_placeholder, known_class
from manilock.tables.cells import Cells, Row
from manilock.tables.layouts import ASVSPOOF_LAYOUTS, named_columns
from manilock.tables.score_cells import NUMBER, has_decimal
from manilock.tables.score_file import parse_scores, read_score_cells
from manilock.tables.text_table import TextTable, read_rows

KINDS = ("target", "nontarget", "spoof")
#: The name of the key that goes with ASVspoof 2021's scores, line by line.
KEY_NAME = "trial_metadata.txt"

_SCORE_HEADER = re.compile(r"asv[-_ ]?scores?", re.I)
_TITLE_ROWS = 20
_LAYOUT = "Each line needs the attack, then target, nontarget or spoof, then the score."


class AsvTrials(msgspec.Struct, frozen=True):
    """A verifier's trials, by column. A higher score means the same speaker."""

    origin: str
    scores: npt.NDArray[np.float64]
    #: Each trial's index in `KINDS`.
    kinds: npt.NDArray[np.int64]
    #: What else is known of each trial, under the names that a protocol's fields have.
    fields: dict[str, Cells[str]]


def read_asv_scores(data: bytes, origin: str, key: tuple[bytes, str] | None = None) -> AsvTrials:
    """Read a verifier's scores. `key` is the file beside it, for lines that do not give a kind."""
    header, rows = _without_header(read_score_cells(data, origin))
    columns = rows.columns(max(int(rows.cells[:1].filled_widths()[0]), len(header)))
    scores = parse_scores(rows, _score_column(rows, header, columns), advice="")
    if not (is_finite := np.isfinite(scores)).all():
        raise rows.error(int(is_finite.argmin()), "the score is missing or infinite. Correct it.")
    # A column of attacks or classes may say "spoof" too, but never "target".
    kinds = [c for c in columns if _has_words(c) and "target" in map(_kind, c.distinct)]
    if len(kinds) == 1:
        codes = _kind_codes(rows, kinds[0])
        attacks = [c for c in columns if _has_words(c) and _names_attacks(c, codes)]
        return AsvTrials(origin, scores, codes, {"attack": attacks[0]} if len(attacks) == 1 else {})
    if kinds or not key:
        raise InputError(
            f"{origin} does not say which trials are targets, so it is not a speaker verifier's "
            f"score file. {_LAYOUT} ASVspoof 2021's file needs its {KEY_NAME} in the folder above."
        )
    key_rows = read_rows(*key)
    fields = named_columns(key_rows, ASVSPOOF_LAYOUTS[8])
    _require_same_trials(rows, columns, key_rows, fields.pop("name"))
    del fields["speaker"]  # It is the speaker who is claimed, not the one in the clip.
    codes = _kind_codes(key_rows, fields.pop("label"))
    return AsvTrials(origin, scores, codes, fields | {"split": fields["subset"]})


def _without_header(rows: TextTable) -> tuple[Row, TextTable]:
    """Return the last row above the trials if it could be their header, and the trials."""
    for index, row in enumerate(rows.cells[:_TITLE_ROWS]):
        if any(cell in KINDS for cell in map(_kind, row)) or any(map(has_decimal, row[1:])):
            above = rows.cells[index - 1] if index else ()
            return above if len(above) == len(row) and all(above) else (), rows.after(index - 1)
    raise rows.error(0, f"this is not a speaker verifier's trial. {_LAYOUT}")


def _score_column(rows: TextTable, header: Row, columns: list[Cells[str]]) -> Cells[str]:
    titled = [
        c for c, title in zip(columns, header, strict=False) if _SCORE_HEADER.fullmatch(title)
    ]
    numeric = [cells for cells in columns if any(map(NUMBER.fullmatch, cells[:100]))]
    candidates = titled or [c for c in numeric if any(map(has_decimal, c[:100]))] or numeric
    if len(candidates) != 1:
        raise rows.error(
            0,
            f"cannot tell which column of {rows.text(0)[:80]!r} holds the verifier's scores. Keep "
            "one column of numbers, or give it the header 'asv-score'.",
        )
    return candidates[0]


def _has_words(cells: Cells[str]) -> bool:
    """Tell whether a column could hold kinds or attacks, and not scores."""
    return not any(map(has_decimal, cells[:100]))


def _kind(cell: str) -> str:
    return cell.lower().replace("-", "").replace("_", "")


def _kind_codes(rows: TextTable, cells: Cells[str]) -> npt.NDArray[np.int64]:
    for cell in cells.distinct:
        if _kind(cell) not in KINDS:
            raise rows.error(
                cells.index(cell), f"{cell[:40]!r} is not target, nontarget or spoof. Correct it."
            )
    if missing := [kind for kind in KINDS if kind not in map(_kind, cells.distinct)]:
        raise InputError(
            f"{rows.origin} has no {missing[0]} trial, and a t-DCF needs targets, nontargets and "
            "spoofs. Check that the file is complete."
        )
    return np.array([KINDS.index(_kind(cell)) for cell in cells.distinct])[cells.codes]


def _names_attacks(cells: Cells[str], kinds: npt.NDArray[np.int64]) -> bool:
    """Tell whether a column names something for every spoof, and mostly nothing for the rest."""
    is_blank = np.array([is_placeholder(c) or bool(known_class(c)) for c in cells.distinct])
    is_blank, is_spoof = is_blank[cells.codes], kinds == KINDS.index("spoof")
    return bool(not is_blank[is_spoof].any() and is_blank[~is_spoof].mean() > 0.5)


def _require_same_trials(
    rows: TextTable, columns: list[Cells[str]], key: TextTable, names: Cells[str]
) -> None:
    """Refuse a key whose lines are not those of the scores. Names recur, so only lines join."""
    if len(names) != len(rows.cells):
        raise InputError(
            f"{rows.origin} has {len(rows.cells):,} trials and {key.origin} has {len(names):,}. "
            "They go together line by line, so take both from one archive."
        )
    for cells in columns:
        if cells[0] in names and not cells.array.equals(names.array):
            row = next(n for n, (a, b) in enumerate(zip(cells, names, strict=True)) if a != b)
            raise rows.error(
                row,
                f"{cells[row]!r} is not the trial on that line of {key.origin}. The two files go "
                "together line by line, so neither may be sorted.",
            )
