"""A record on Zenodo. Its revision is the id of one version of the record."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from manilock.errors import SourceError
from manilock.sources.base import RemoteFile
from manilock.sources.download import DownloadedOrigin
from manilock.sources.http_client import Client

_SITE = "https://zenodo.org"
_SHORT = re.compile(
    r"(?i)(?:zenodo:/*|(?:doi:|https?://(?:dx\.)?doi\.org/)?10\.5281/zenodo\.)(\d+)"
)
_PAGE = re.compile(r"(https?://[^/@]+)(?:/api)?/records?/(\d+)/?(?:[?#].*)?")
_GUEST_REQUESTS_A_MINUTE = 30  # It allows 60, but only 2,000 an hour.


def zenodo_address(text: str) -> str | None:
    """Return the address of a record's page, if `text` is that, its DOI or `zenodo:ID`."""
    if short := _SHORT.fullmatch(text):
        return f"{_SITE}/records/{short[1]}"
    page = _PAGE.fullmatch(text)
    return f"{page[1]}/records/{page[2]}" if page else None


class Zenodo(DownloadedOrigin):
    """A record on Zenodo, or on another server with the same API."""

    def __init__(self, address: str) -> None:
        self.address = address
        site, _, self.ref = address.rpartition("/records/")
        site = os.environ.get("MANILOCK_ZENODO_ENDPOINT", site) if site == _SITE else site
        self._api = f"{site.rstrip('/')}/api/records"
        self._client = Client(per_minute=_GUEST_REQUESTS_A_MINUTE)
        self._links: dict[tuple[str, str], str] = {}

    def resolve(self) -> str:
        # An id may stand for all versions of a record. The reply names the one that it gave.
        return self._record_id(f"{self._api}/{self.ref}")

    def newest(self, details: Mapping[str, str]) -> str:
        return self._record_id(f"{self._api}/{self.resolve()}/versions/latest")

    def listing(self, revision: str) -> dict[str, RemoteFile]:
        record, listed = self._client.json(f"{self._api}/{quote(revision, safe='')}"), {}
        try:
            for file in record["files"]:
                name, links = file.get("key") or file["filename"], file.get("links", {})
                default_link = f"{self._api}/{revision}/files/{quote(name, safe='')}/content"
                link: str = links.get("download") or links.get("self", "")
                self._links[revision, name] = (
                    link if link.endswith(("/content", name)) else default_link
                )
                md5 = file["checksum"].removeprefix("md5:")
                listed[name] = RemoteFile(file.get("size", file.get("filesize")), "md5", md5)
        except (LookupError, TypeError, AttributeError):
            listed = {}
        if not listed:
            raise SourceError(
                f"{self.address} lists no files; they may be restricted. Ask for access on that "
                "page, download them, and give their path."
            )
        return listed

    def chunks(self, revision: str, path: str, start: int, end: int | None) -> Iterator[bytes]:
        return self._client.chunks(self._links[revision, path], start, end)

    def _record_id(self, url: str) -> str:
        record: Any = self._client.json(url)
        if not isinstance(record, dict) or not str(record.get("id")).isdecimal():
            raise SourceError(f"{self.address} is not a Zenodo record. Check the address.")
        return str(record["id"])
