"""Which origin a path or an address stands for.

To add a kind of source, write its `Origin` in a module of this package, and add a case to
`_remote_origin` and its scheme to `_SCHEMES`. The lock accepts any `SCHEME://` address.
"""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from manilock.errors import UsageError
from manilock.model.lock import LOCAL
from manilock.model.runtime import Progress
from manilock.sources.base import LocalCopy, Origin, PathFilter

_SCHEMES = "hf://, https://, s3://, zenodo:, git+ or datalad+"
# This must match every address that a lock's `source` may hold, known scheme or not, so that none
# is ever opened as a local path. A single letter is a Windows drive, which the lock refuses too.
_ADDRESS = re.compile(r"(?i)[a-z][\w+.-]+://|zenodo:\d|(doi:)?10\.5281/zenodo")


class Local(Origin):
    """A folder or file on this machine."""

    address = LOCAL

    def __init__(self, root: str) -> None:
        self.root = root

    def download(self, revision: str, wanted: PathFilter, progress: Progress) -> LocalCopy:
        return LocalCopy(self.root)


def is_remote(address: str) -> bool:
    """Return whether this is an address, even of an unknown scheme, and not a local path."""
    return bool(_ADDRESS.match(address))


def resolve_origin(
    address: str, ref: str = "", project: Path | None = None, get: bool = False
) -> Origin:
    """Return the origin of a path or address. Raise `UsageError` for an unknown scheme.

    `ref` is the revision to use if the address names none. With `get`, content that is missing
    from a checkout on this machine is downloaded into it.
    """
    if is_remote(address):
        _check_syntax(address)
        return _remote_origin(address, ref)
    # The origins are imported only when one is needed, which keeps start-up fast.
    from manilock.sources.checkout import Checkout
    from manilock.sources.huggingface_cache import HubCache

    root = os.path.abspath(os.path.expanduser(address))
    return HubCache.at(root) or Checkout.around(root, project, get) or Local(root)


def _check_syntax(address: str) -> None:
    try:
        _ = urlsplit(address).hostname
    except ValueError:
        # Neither the address nor the parser's message is shown, since they may hold a password.
        raise UsageError(
            f"The {address.partition(':')[0]}:// address is malformed. Check its host, and that "
            "any brackets in it enclose an IPv6 address."
        ) from None


def _remote_origin(address: str, ref: str) -> Origin:
    from manilock.sources.checkout import Clone, is_repository
    from manilock.sources.huggingface import Hub, hub_address
    from manilock.sources.s3 import S3
    from manilock.sources.url import UrlOrigin
    from manilock.sources.zenodo import Zenodo, ZenodoRecords, several_records, zenodo_address

    if hub := hub_address(address):
        return Hub(hub, ref)
    if record := zenodo_address(address):
        return Zenodo(record)
    if records := several_records(address):
        return ZenodoRecords(records)
    if is_repository(address):
        return Clone(address, ref)
    if address.startswith("s3://"):
        return S3(address)
    if address.startswith(("https://", "http://")):
        return UrlOrigin(address)
    raise UsageError(
        f"manilock cannot read {address.partition(':')[0]}:// addresses. Give a path, or an "
        f"address that starts with {_SCHEMES}. If this address comes from a lock, a newer "
        "manilock may have written it, so try upgrading."
    )
