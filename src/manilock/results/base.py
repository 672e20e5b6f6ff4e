"""The base classes of what the verbs return. `--json` prints a result field for field."""

from typing import Literal

import msgspec


class Result(msgspec.Struct, frozen=True):
    """A value that is returned, never stored."""


class CheckedResult(Result, frozen=True, kw_only=True):
    """A result that is true only if it is `ok`."""

    ok: bool

    def __bool__(self) -> bool:
        return self.ok


class Failure(Result, frozen=True, kw_only=True):
    """What `--json` prints when a command cannot give its result."""

    ok: Literal[False] = False
    error: str
    exit_status: int
    #: Where pinning again was refused: the digest that the pin would have had.
    digest: str | None = None
