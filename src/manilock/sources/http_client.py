"""HTTP requests that respect rate limits, retry, and resume where a connection broke."""

import re
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from typing import TYPE_CHECKING, Any

from manilock.errors import SourceError
from manilock.model.secrets import strip_url_secrets

if TYPE_CHECKING:
    import requests

_TIMEOUT_SECONDS, _ATTEMPTS, _CHUNK_SIZE = 60, 5, 1 << 16
_ADVICE = {
    401: "It needs a login: put one in ~/.netrc, or download it yourself and give its path.",
    403: "Access is refused: check your rights, or download it yourself and give its path.",
    404: "It is not there: check the address, or get a copy from someone who has one.",
    410: "It was withdrawn: get a copy from someone who has one.",
}
_RESUMES = "Try again; the download goes on where it stopped."
_RESTARTS = (
    "The server ignores requests for a part of the file, so every try starts again at its first "
    "byte. Download it over a steadier connection, and give its path."
)


class NoRangesError(SourceError):
    """The server sends whole files only."""


class FileChangedError(SourceError):
    """Two parts of a file came with different ETags."""


class RequestError(SourceError):
    """A request was refused with this `status`, or got no answer."""

    status: int | None = None


class Client:
    """An HTTP client for several threads. `per_minute` is the service's limit on requests."""

    def __init__(self, headers: Mapping[str, str] | None = None, per_minute: int = 0) -> None:
        # A server that compresses on the fly would make offsets and lengths mean nothing.
        self._headers = {"Accept-Encoding": "identity"}
        # Zenodo has blocked the name that requests gives by default.
        self._headers |= {
            "user-agent": f"manilock/{metadata.version('manilock')}",
            **(headers or {}),
        }
        self._versions: dict[str, str | None] = {}
        #: What the user should know about downloads that succeeded.
        self.warnings: set[str] = set()
        self._recent: deque[float] = deque(maxlen=per_minute)
        self._lock, self._local = threading.Lock(), threading.local()

    def get(self, url: str, headers: Mapping[str, str] | None = None) -> "requests.Response":
        """Return a successful response whose body has not been read."""
        import requests

        self._wait_for_rate_limit()
        try:
            response = self._session().get(
                url,
                headers=self._headers | dict(headers or {}),
                stream=True,
                timeout=_TIMEOUT_SECONDS,
            )
        except requests.RequestException as error:
            # The error's own text repeats the URL, secrets and all.
            raise RequestError(
                f"Cannot get {strip_url_secrets(url)}: {type(error).__name__}. Check the address "
                "and the network, and try again."
            ) from None
        if not response.ok:
            response.close()
            advice = _ADVICE.get(response.status_code, "Try again later.")
            refusal = RequestError(
                f"{strip_url_secrets(url)} answered {response.status_code}. {advice}"
            )
            refusal.status = response.status_code
            raise refusal
        return response

    def json(self, url: str) -> Any:
        """Return the JSON document at `url`."""
        with self.get(url, {"Accept": "application/json"}) as response:
            try:
                return response.json()
            except (ValueError, OSError):
                raise SourceError(
                    f"{strip_url_secrets(url)} sent no JSON. Check the address."
                ) from None

    def chunks(self, url: str, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        """Yield the bytes from `start` up to `end`. Only a bounded read needs ranges to work."""
        from urllib3.exceptions import HTTPError

        failures, advice = 0, "Try again."
        while failures < _ATTEMPTS:
            wanted = {"Range": f"bytes={start}-{end - 1 if end else ''}"} if start or end else {}
            try:
                response = self.get(url, wanted)
            except RequestError as error:
                if error.status == 416 and start and not end:
                    return  # An earlier try had reached the end of a file of unknown size.
                raise
            with response:
                position = self._first_byte(url, response, start, end)
                if wanted and response.status_code != 206:
                    advice = _RESTARTS
                    self.warnings.add(
                        f"{strip_url_secrets(url)} ignores requests for a part of the file, so the "
                        "interrupted download started again at its first byte."
                    )
                elif wanted and self._versions[url]:  # Without one, no later try trusts the part.
                    advice = _RESUMES
                failures += 1
                with suppress(HTTPError):
                    # Not decoded: a .tar.gz that is served as "gzip-encoded" must stay as it is.
                    for chunk in response.raw.stream(_CHUNK_SIZE, decode_content=False):
                        first, position = position, position + len(chunk)
                        if position > start:
                            yield chunk[max(start - first, 0) : end and end - first]
                            start, failures = position, 0
                        if end and position >= end:
                            return
                    # A server may send less than the range that was asked for.
                    size = response.headers.get("Content-Range", "").rpartition("/")[2]
                    if not size.isdecimal() or position >= int(size):
                        return
        raise SourceError(f"The connection to {strip_url_secrets(url)} keeps breaking. {advice}")

    def _first_byte(
        self, url: str, response: "requests.Response", start: int, end: int | None
    ) -> int:
        """Return where in the file a response begins, if it fits the parts that came before."""
        content_range = re.match(r"bytes (\d+)-", response.headers.get("Content-Range", ""))
        position = int(content_range[1]) if content_range and response.status_code == 206 else 0
        if position > start or (end and response.status_code != 206):
            raise NoRangesError(f"{strip_url_secrets(url)} cannot be read in parts.")
        version = response.headers.get("ETag") or response.headers.get("Last-Modified")
        if not start and not end:
            self._versions[url] = version
        elif self._versions.setdefault(url, version) not in (None, version) and version:
            raise FileChangedError(
                f"{strip_url_secrets(url)} changed during the download. Try again."
            )
        return position

    def _session(self) -> "requests.Session":
        import requests
        from urllib3.util import Retry

        from manilock.sources.logins import Session

        if not hasattr(self._local, "session"):
            retry = Retry(
                total=_ATTEMPTS,
                connect=2,
                backoff_factor=0.5,
                status_forcelist=(408, 429, 500, 502, 503, 504),
                raise_on_status=False,
            )
            self._local.session = Session()
            for scheme in ("http://", "https://"):
                self._local.session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
        session: requests.Session = self._local.session
        return session

    def _wait_for_rate_limit(self) -> None:
        with self._lock:
            if self._recent and len(self._recent) == self._recent.maxlen:
                time.sleep(max(0, self._recent[0] + 60 - time.monotonic()))
            self._recent.append(time.monotonic())
