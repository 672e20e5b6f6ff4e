"""The base of every value that is written to a lock or a record, or read from a recipe."""

import hashlib
import tomllib
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

import msgspec

from manilock.errors import ManilockError, ProjectError, utf8_errors

Sha256 = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]
Md5 = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{32}$")]
Count = Annotated[int, msgspec.Meta(ge=0)]
#: A file of the project, or a folder of parts, that is named by its own SHA-256.
StoredTable = Annotated[str, msgspec.Meta(pattern=r"^manifests/[0-9a-f]{64}\.parquet$")]

T = TypeVar("T")


class Value(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A stored value. Unknown keys are refused, since losing one could change what is checked."""


def validate(data: object, kind: type[T], error: type[ManilockError], message: str) -> T:
    """Convert a parsed document to `kind`, or raise `error`.

    The `{}` in `message` is replaced by what is wrong, and in which field.
    """
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as cause:
        raise error(message.replace("{}", str(cause).replace("`$.", "`"))) from None


def parse_toml(
    data: bytes,
    origin: str,
    max_bytes: int,
    error: type[ManilockError],
    advice: str = "Correct the file.",
) -> dict[str, Any]:
    """Parse a TOML file in UTF-8.

    An error starts with `origin`, as in "The recipe mine.toml". If the syntax is wrong, it ends
    with `advice`.
    """
    if len(data) > max_bytes:
        limit = f"{max_bytes >> 20} MiB" if max_bytes >> 20 else f"{max_bytes >> 10} KiB"
        raise error(f"{origin} is over {limit}. Check that it is the right file.")
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as cause:
        raise error(f"{origin} is not valid TOML in UTF-8: {cause}. {advice}") from None


def refuse_newer(document: dict[str, Any], newest: int, origin: str) -> None:
    """Raise an error if the document's `format` is above `newest`.

    Call this before validating, so that a newer format is not reported as damage.
    """
    stated = document.get("format")
    if type(stated) is int and stated > newest:
        raise ProjectError(
            f"{origin} has format {stated}, and this manilock reads up to format {newest}. "
            "Upgrade manilock."
        )


@utf8_errors()
def to_builtins(value: object) -> Any:
    """Return dictionaries, lists and scalars, ready for TOML or JSON."""
    return msgspec.json.decode(msgspec.json.encode(value))


@utf8_errors()
def canonical_json(value: object) -> bytes:
    """Return JSON with sorted keys, no spaces and no defaults, for hashing."""
    return msgspec.json.encode(value, order="sorted")


def entry_checksum(entry: dict[str, Any]) -> str:
    """Return what the `checksum` of a pin or record must be. It covers all the other keys."""
    content = {key: value for key, value in entry.items() if key != "checksum"}
    return hashlib.sha256(canonical_json(content)).hexdigest()[:16]


def stored_name(parts: Iterable[bytes]) -> str:
    """Return the path in a project of a table whose files have these bytes."""
    hasher = hashlib.sha256()
    for data in parts:
        hasher.update(data)
    return f"manifests/{hasher.hexdigest()}.parquet"
