"""The base classes of what the verbs return. `--json` prints a result field for field."""

from typing import Literal

from manilock.model.display import Displayed


class Result(Displayed, frozen=True):
    """The base of every value that a verb returns. A result is never stored."""


class CheckedResult(Result, frozen=True, kw_only=True):
    """A result that is true in an `if` only when it is `ok`."""

    ok: bool

    def __bool__(self) -> bool:
        return self.ok


class Failure(Result, frozen=True, kw_only=True):
    """What `--json` prints when a command cannot give its result."""

    ok: Literal[False] = False
    #: The error's message.
    error: str
    exit_status: int
    #: If pinning again was refused, the digest that the pin would have had.
    digest: str | None = None
