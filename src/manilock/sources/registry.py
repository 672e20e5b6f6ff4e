"""Which origin an address stands for. A new kind of source is one module and one case here."""

import os
import re
from pathlib import Path

from manilock.errors import UsageError
from manilock.model.lock import LOCAL
from manilock.model.runtime import Progress
from manilock.sources.base import LocalCopy, Origin, PathFilter


class Local(Origin):
    """A folder or file on this machine."""

    address = LOCAL

    def __init__(self, root: str) -> None:
        self.root = root

    def download(self, revision: str, wanted: PathFilter, progress: Progress) -> LocalCopy:
        return LocalCopy(self.root)


def is_remote(address: str) -> bool:
    return bool(re.match(r"(?i)[a-z][\w+.-]+://|zenodo:\d|(doi:)?10\.5281/zenodo", address))


def resolve_origin(
    address: str, ref: str = "", project: Path | None = None, get: bool = False
) -> Origin:
    """Return the origin of a path or address. `ref` is the revision, where it names none.

    With `get`, content that a checkout on this machine lacks is fetched into it.
    """
    from manilock.sources.checkout import Checkout, Clone, is_repository
    from manilock.sources.huggingface import Hub, hub_address
    from manilock.sources.huggingface_cache import HubCache
    from manilock.sources.s3 import S3
    from manilock.sources.url import UrlOrigin
    from manilock.sources.zenodo import Zenodo, zenodo_address

    if not is_remote(address):
        root = os.path.abspath(os.path.expanduser(address))
        return HubCache.at(root) or Checkout.around(root, project, get) or Local(root)
    if hub := hub_address(address):
        return Hub(hub, ref)
    if record := zenodo_address(address):
        return Zenodo(record)
    if is_repository(address):
        return Clone(address, ref)
    if address.startswith("s3://"):
        return S3(address)
    if address.startswith(("https://", "http://")):
        return UrlOrigin(address)
    raise UsageError(
        f"manilock cannot read {address.partition(':')[0]}:// addresses. Give a path, or an "
        "address that starts with hf://, https://, s3://, zenodo:, git+ or datalad+."
    )
