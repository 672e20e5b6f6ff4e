"""A prefix or an object on S3, through fsspec. Credentials and endpoint are found as AWS's are."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from manilock.errors import SourceError
from manilock.model.secrets import strip_url_secrets
from manilock.sources.base import RemoteFile
from manilock.sources.download import DownloadedOrigin

_CHUNK_SIZE = 16 << 20


class S3(DownloadedOrigin):
    """An `s3://` address. It has no revisions, so a change is noticed by the objects' ETags."""

    def __init__(self, address: str) -> None:
        self.address = strip_url_secrets(address).rstrip("/")
        self._key = self.address.removeprefix("s3://")
        self._sizes: dict[str, int] = {}

    def listing(self, revision: str) -> dict[str, RemoteFile]:
        with self._translate_errors():
            objects = self._find_objects()
        self.is_one_file = list(objects) == [self._key]
        prefix_length = self._key.rfind("/") + 1 if self.is_one_file else len(self._key) + 1
        listed = {
            key[prefix_length:]: RemoteFile(details["size"], "etag", details.get("ETag", ""))
            for key, details in objects.items()
            if key[prefix_length:] and not key.endswith("/")
        }
        self._sizes = {path: remote_file.size or 0 for path, remote_file in listed.items()}
        return listed

    def chunks(self, revision: str, path: str, start: int, end: int | None) -> Iterator[bytes]:
        key = self._key if self.is_one_file else f"{self._key}/{path}"
        end = end or self._sizes[path]
        yield b""  # Ranges always work here, so the other ones need not wait for this.
        for offset in range(start, end, _CHUNK_SIZE):
            with self._translate_errors():
                chunk = self._file_system.cat_file(
                    key, start=offset, end=min(end, offset + _CHUNK_SIZE)
                )
            yield chunk

    def _find_objects(self) -> dict[str, Any]:
        try:
            return dict(self._file_system.find(self._key, detail=True))
        except PermissionError:
            # Reading one object takes no right to list its bucket.
            with suppress(PermissionError, FileNotFoundError):
                if (details := self._file_system.info(self._key))["type"] == "file":
                    return {self._key: details}
            raise SourceError(
                f"Cannot read {self.address}: access is denied. One object needs s3:GetObject, and "
                "a prefix s3:ListBucket too. Check the address and your AWS credentials."
            ) from None

    @cached_property
    def _file_system(self) -> Any:
        try:
            import botocore.session
            import s3fs
        except ImportError:
            raise SourceError(
                f"Reading {self.address} needs s3fs. Install manilock's `s3` extra: "
                "pip install s3fs"
            ) from None
        anonymous = botocore.session.get_session().get_credentials() is None
        return s3fs.S3FileSystem(anon=anonymous, skip_instance_cache=True, use_listings_cache=False)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except SourceError:
            raise
        except Exception as error:  # s3fs lets botocore's and aiohttp's errors through.
            raise SourceError(
                f"Cannot read {self.address}: {error}. Check the address, your AWS credentials and "
                "AWS_ENDPOINT_URL."
            ) from None
