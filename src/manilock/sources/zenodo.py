"""A record on Zenodo. Its revision is the id of one version of the record."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from manilock.errors import SourceError
from manilock.sources.base import RemoteFile
from manilock.sources.download import DownloadedOrigin
from manilock.sources.http_client import Client

_SITE = "https://zenodo.org"
_SHORT = re.compile(
    r"(?i)(?:zenodo:/*|(?:doi:|https?://(?:dx\.|www\.)?(?:doi\.org|zenodo\.org/doi)/)?"
    r"10\.5281(?:/|%2F)zenodo\.)(\d+)/?"
)
_SEVERAL = re.compile(r"(?i)zenodo:/*(\d+(?:\+\d+)+)")
_PAGE = re.compile(r"(https?://[^/@]+)(?:/api)?/records?/(\d+)/?(?:[?#].*)?")
_GUEST_REQUESTS_A_MINUTE = 30  # It allows 60, but only 2,000 an hour.


def zenodo_address(text: str) -> str | None:
    """Return the address of a record's page, if `text` is that, its DOI or `zenodo:ID`."""
    if short := _SHORT.fullmatch(text):
        return f"{_SITE}/records/{short[1]}"
    page = _PAGE.fullmatch(text)
    return f"{page[1]}/records/{page[2]}" if page else None


def several_records(text: str) -> list[str]:
    """Return the ids in an address such as `zenodo:1+2`, or none if `text` is not of that form."""
    several = _SEVERAL.fullmatch(text)
    return several[1].split("+") if several else []


def at_mirror(url: str) -> str:
    """Return an address on Zenodo as it is on the user's mirror. Others stay as they are."""
    mirror = os.environ.get("MANILOCK_ZENODO_ENDPOINT", _SITE).rstrip("/")
    return mirror + url.removeprefix(_SITE) if url.startswith(f"{_SITE}/") else url


class Zenodo(DownloadedOrigin):
    """A record on Zenodo, or on another server with the same API."""

    def __init__(self, address: str) -> None:
        self.address = address
        site, _, self.ref = address.rpartition("/records/")
        self._api = at_mirror(f"{site}/api/records")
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

    def warnings(self) -> Iterable[str]:
        return self._client.warnings

    def _record_id(self, url: str) -> str:
        record: Any = self._client.json(url)
        if not isinstance(record, dict) or not str(record.get("id")).isdecimal():
            raise SourceError(f"{self.address} is not a Zenodo record. Check the address.")
        return str(record["id"])


class ZenodoRecords(DownloadedOrigin):
    """Several records that make one corpus. The revision has each one's version, joined by "+"."""

    def __init__(self, ids: Sequence[str]) -> None:
        self.ref = "+".join(ids)
        self.address = f"zenodo://{self.ref}"
        self._records = [Zenodo(f"{_SITE}/records/{id}") for id in ids]
        self._places: dict[tuple[str, str], tuple[Zenodo, str, str]] = {}

    def resolve(self) -> str:
        return "+".join(record.resolve() for record in self._records)

    def newest(self, details: Mapping[str, str]) -> str:
        return "+".join(record.newest(details) for record in self._records)

    def listing(self, revision: str) -> dict[str, RemoteFile]:
        versions, listed = revision.split("+"), dict[str, RemoteFile]()
        if len(versions) != len(self._records):
            raise SourceError(f"{revision!r} is no revision of {self.address}. Restore the lock.")
        for record, version in zip(self._records, versions, strict=True):
            for name, file in record.listing(version).items():
                # Each record may have a README of its own.
                path = name if listed.get(name, file) == file else f"{version}/{name}"
                listed[path], self._places[revision, path] = file, (record, version, name)
        return listed

    def warnings(self) -> Iterable[str]:
        return (warning for record in self._records for warning in record.warnings())

    def chunks(self, revision: str, path: str, start: int, end: int | None) -> Iterator[bytes]:
        record, version, name = self._places[revision, path]
        return record.chunks(version, name, start, end)
