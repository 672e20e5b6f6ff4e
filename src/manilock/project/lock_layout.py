"""The lock as text that git can merge.

Every line names its pin, so that no two pins share a line that git could treat as common to both.
That is also why there are no blank lines. The comments around a pin never change, and keep an
update of it from touching a neighbour that another branch adds.
"""

import re
from collections.abc import Iterator
from typing import Any

import tomli_w

_HEADER = "# Written by manilock. Commit this file with manifests/, and do not edit it."


def lock_text(document: dict[str, Any]) -> str:
    """Return the text of the lock's file, given the result of `lock_to_document`."""
    lines = [_HEADER, f"format = {document['format']}", "[pins]"]
    for name, entry in document["pins"].items():
        lines += [f"# ---- {name} ----", *_pin_lines(name, entry), f"# End of {name}"]
    return "\n".join(lines) + "\n"


def _pin_lines(name: str, entry: dict[str, Any]) -> Iterator[str]:
    for field, value in entry.items():
        if field == "history":
            yield f"{_key(name)}.history = ["
            yield from (f"  {_inline(version)}, # {name}" for version in value)
            yield f"] # {name}"
        else:
            yield from _assignments(f"{_key(name)}.{field}", value)


def _assignments(key: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for part, inner in value.items():
            yield from _assignments(f"{key}.{_key(part)}", inner)
    else:
        yield f"{key} = {_inline(value)}"


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_key(k)} = {_inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return tomli_w.dumps({"_": value}).removeprefix("_ = ").removesuffix("\n")


def _key(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z0-9_-]+", text) else _inline(text)
