"""One file at an HTTP or HTTPS address."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from email.message import Message
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from manilock.errors import SourceError
from manilock.model.rules import ProtocolRule
from manilock.model.runtime import Progress, no_progress
from manilock.model.secrets import strip_url_secrets
from manilock.sources.base import LocalCopy, PathFilter, RemoteFile
from manilock.sources.download import DownloadedOrigin
from manilock.sources.http_client import Client
from manilock.sources.zenodo import at_mirror


class UrlOrigin(DownloadedOrigin):
    """One file at a URL. If its `listed` name and hash are given, the cache needs no request."""

    is_one_file = True

    def __init__(self, url: str, listed: dict[str, RemoteFile] | None = None) -> None:
        self._url, self._listed, self._client = at_mirror(url), listed, Client()
        self.address = strip_url_secrets(url)
        self._has_secrets = self.address != url

    def listing(self, revision: str) -> dict[str, RemoteFile]:
        if self._listed:
            return self._listed
        # Not HEAD, which signed addresses refuse.
        with self._client.get(self._url) as response:
            headers, disposition = response.headers, Message()
        if headers.get("Content-Type", "").startswith("text/html"):
            raise SourceError(
                f"{self.address} is a web page, perhaps one that asks for a login. Give the "
                "address of the file itself, or download it and give its path."
            )
        disposition["Content-Disposition"] = headers.get("Content-Disposition", "")
        name = posixpath.basename(disposition.get_filename() or "") or _file_name(self._url)
        size = headers.get("Content-Length", "")
        # With neither header a cached copy cannot be trusted, so the file is downloaded again.
        tag = headers.get("ETag") or headers.get("Last-Modified")
        checksum = ("etag", tag) if tag else ("", os.urandom(8).hex())
        return {name: RemoteFile(int(size) if size.isdecimal() else None, *checksum)}

    def download(self, revision: str, wanted: PathFilter, progress: Progress) -> LocalCopy:
        copy = super().download(revision, wanted, progress)
        warning = (
            f"Part of the address may be secret, so the lock has only {self.address}. If that is "
            "not enough, others must download the file themselves and use `manilock link`."
        )
        return replace(copy, warnings=(*copy.warnings, warning)) if self._has_secrets else copy

    def warnings(self) -> Iterable[str]:
        return self._client.warnings

    def chunks(self, revision: str, path: str, start: int, end: int | None) -> Iterator[bytes]:
        return self._client.chunks(self._url, start, end)


def download_protocol(rule: ProtocolRule) -> str:
    """Return the local path of a recipe's protocol or of its archive, downloading it only once."""
    if rule.archives:
        listed = {rule.archives[0]: RemoteFile(None, "md5", rule.md5 or "")}
    else:
        listed = {_file_name(rule.url): RemoteFile(None, "sha256", rule.sha256 or "")}
    return UrlOrigin(rule.url, listed).download("", lambda path: True, no_progress).root


def _file_name(url: str) -> str:
    return unquote(posixpath.basename(urlsplit(url).path)) or "download"
