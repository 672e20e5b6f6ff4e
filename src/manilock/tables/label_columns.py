"""Recognise a protocol's labels by their values, where no known header says which they are."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from manilock.errors import InputError
from manilock.model.labels import BONAFIDE, SPOOF, known_class, normalise_label
from manilock.tables.cells import Cells
from manilock.tables.header import PREDICTION, field_name
from manilock.text import truncated_list

# Labels that stay as written, but that no one would call a speaker or a length.
_BARE_LABEL = re.compile(
    r"0|-?1|[01]\.0|true|false|yes|no|human|natural|authentic|original|live|ai|machine|tts|vc"
    r"|synthetic|synthesi[sz]ed|generated|cloned|replay|(?:non-?)?target|positive|negative",
    re.I,
)
_LABEL_HEADER = re.compile(
    r"(?:is[-_ ]?)?(?:fake|deepfake|spoof(?:ed)?|real|genuine|bona[-_ ]?fide|synthetic)"
    r"|targets?|y(?:[-_ ]?true)?|gt|truth|(?:true|gt|binary)[-_ ]?label|label[-_ ]?id",
    re.I,
)


def are_labels(cells: Iterable[str | None]) -> bool:
    """Tell whether a column's values look like labels."""
    values = {cell for cell in cells if cell and cell != "-"}
    return any(map(known_class, values)) or all(map(_BARE_LABEL.fullmatch, values))


def add_label(fields: dict[str, Cells[str | None]], origin: str) -> None:
    """Where no column is headed as the label, copy the one whose values are labels."""
    if "label" in fields:
        return
    candidates = [name for name, values in fields.items() if _contains_classes(name, values)] or [
        name
        for name, values in fields.items()
        if _LABEL_HEADER.fullmatch(name) and any(values) and are_labels(values.distinct)
    ]
    candidates = [name for name in candidates if not PREDICTION.fullmatch(name)] or candidates
    labels = [fields[name].map(lambda v: v and normalise_label(v)) for name in candidates]
    if any(map(PREDICTION.fullmatch, candidates)) or any(a != b for a, b in pairwise(labels)):
        raise InputError(
            f"{origin}: cannot tell whether the labels are in {truncated_list(candidates)}. "
            "Name the columns with --columns, or give the labels the header 'label'."
        )
    if labels:
        fields["label"] = labels[0].map(lambda label: None if label == "-" else label)


def _contains_classes(name: str, values: Cells[str | None]) -> bool:
    classes: Counter[str | None] = Counter()
    for value, rows in zip(values.distinct, np.bincount(values.codes).tolist(), strict=True):
        if value and value != "-":
            classes[known_class(value)] += rows
    if BONAFIDE in classes and SPOOF in classes:
        return 2 * classes[None] < classes.total()
    return not field_name(name) and set(classes) in ({BONAFIDE}, {SPOOF})
