"""Every error that manilock raises, divided by what the caller does next.

A message names the file or value that is wrong, and the next step. Differences that `verify` and
`diff` find are results, not errors.
"""

from collections.abc import Iterator
from contextlib import contextmanager


class ManilockError(Exception):
    """The base of every error: manilock could not do the job."""

    #: The status with which the command line exits.
    exit_status = 2


class UsageError(ManilockError):
    """The request is wrong: change the arguments."""


class InputError(ManilockError):
    """A protocol, recipe or corpus cannot be used as it is: correct the file."""


class SourceError(ManilockError):
    """The data cannot be reached: mount it, fetch it, log in or try again."""


class ProjectError(ManilockError):
    """The lock or a manifest is missing, damaged or not writable: restore it."""


class PinChangeError(ManilockError):
    """Pinning again would change the pin: look at the diff, then update with a reason."""

    exit_status = 1
    #: The digest that the pin would have, which shows whether its clips and labels would change.
    digest: str | None = None


class UnverifiedError(ManilockError):
    """A run's data differs from its pin, or its outputs are missing: do not use its results."""

    exit_status = 1


@contextmanager
def utf8_errors() -> Iterator[None]:
    """Raise `UsageError` if a path or argument that has to be stored is not UTF-8."""
    try:
        yield
    except UnicodeEncodeError as error:
        if error.encoding != "utf-8":
            raise
        text = error.object[max(0, error.start - 100) : error.end + 40]
        raise UsageError(
            f"{text!a} is not UTF-8, so it cannot be stored. If it is a path, rename it or give a "
            "link to it. Otherwise write it in UTF-8."
        ) from None
