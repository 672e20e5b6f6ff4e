"""Every error that manilock raises, divided by what the caller does next.

A message names the file or value at fault and the next step. Differences found by `verify` and
`diff` are results, not errors.
"""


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
