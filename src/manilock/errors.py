"""Every error that manilock raises, divided by what the caller does next.

A message names the file or value at fault and the next step. Differences found by `verify` and
`diff` are results, not errors.
"""

from collections.abc import Sequence


class ManilockError(Exception):
    """manilock could not do the job."""

    exit_status = 2


class UsageError(ManilockError):
    """The request is wrong: change the arguments."""


class InputError(ManilockError):
    """A protocol, recipe or corpus cannot be taken as it is: mend the file."""


class SourceError(ManilockError):
    """The data is out of reach: mount it, fetch it, log in or try again."""


class ProjectError(ManilockError):
    """The lock or a manifest is absent, damaged or unwritable: restore it."""


class PinChangeError(ManilockError):
    """Pinning again would change the pin: look at the diff, then update with a reason."""

    exit_status = 1
    #: The digest that the pin would have, which shows whether its clips and labels would change.
    digest: str | None = None


class UnverifiedError(ManilockError):
    """A run's data is not as pinned, or its outputs are not there: do not use its results."""

    exit_status = 1


def some(names: Sequence[str], most: int = 3) -> str:
    """Return the first few names and a count of the rest, for a message."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def count(number: int, noun: str) -> str:
    """Return "1 clip" or "3,755 clips"."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
