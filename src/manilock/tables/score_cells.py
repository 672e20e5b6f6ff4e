"""How scores, and failures to score, are written in a cell."""

import re

from manilock.model.paths import media_type

NUMBER = re.compile(r"[-+\u2212]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?|inf|infinity)", re.I)
FAILURE = re.compile(
    r"|-+|[-+]?nan|<?na>?|#?n/a|null|none|missing|skipped|timeout|(?:error|fail(?:ed|ure)?)\b.*"
    r"|#[a-z/0]+[!?]",
    re.I,
)

# What Python prints for one number in a list, a tensor or an array.
_WRAPPED = re.compile(
    r"(?:(?:tensor|array|(?:np|numpy)\.\w+)\()?\[*\s*([^\s,()\[\]]+)\s*\]*(?:,\s*\w+=[^,]+)*\)?"
)
_DECIMAL = re.compile(r"(?<![\w.,/\\-])[-+\u2212]?(?:\d*[.,]\d|\d+\.?e[-+]\d)", re.I)


def unwrap_number(cell: str) -> str:
    """Return the number in `tensor(1.2)` or `[1.2]`, and any other cell as it is."""
    match = _WRAPPED.fullmatch(cell) if cell.endswith((")", "]")) else None
    return match[1] if match and is_score(match[1]) else cell


def is_score(cell: str) -> bool:
    """Tell whether a cell is a number, or a way of saying that scoring failed."""
    return bool(NUMBER.fullmatch(cell) or FAILURE.fullmatch(cell))


def has_decimal(cell: str) -> bool:
    """Tell whether a cell looks like a score, even one that cannot be parsed."""
    return bool(_DECIMAL.search(cell)) and not media_type(cell)
