"""Which login goes with a request. A lock may name any host, so none goes by default."""

import netrc
import os
from urllib.parse import urlsplit

import requests

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


class Session(requests.Session):
    """A session that never sends a netrc file's `default` login, as requests' own would."""

    def __init__(self) -> None:
        super().__init__()
        self.auth = _add_login

    def rebuild_auth(self, request: requests.PreparedRequest, response: requests.Response) -> None:
        if self.should_strip_auth(response.request.url, request.url):  # type: ignore[no-untyped-call]
            request.headers.pop("Authorization", None)
        _add_login(request)


def _add_login(request: requests.PreparedRequest) -> requests.PreparedRequest:
    url = request.url or ""
    in_url = requests.utils.get_auth_from_url(url)
    if "Authorization" not in request.headers and (
        login := in_url if any(in_url) else _netrc_login(url)
    ):
        requests.auth.HTTPBasicAuth(*login)(request)
    return request


def _netrc_login(url: str) -> tuple[str, str] | None:
    parts = urlsplit(url)
    host = parts.hostname or ""
    if host == "default" or (parts.scheme != "https" and host not in _THIS_MACHINE):
        return None
    for file in [os.environ["NETRC"]] if "NETRC" in os.environ else ["~/.netrc", "~/_netrc"]:
        try:
            user, account, password = netrc.netrc(os.path.expanduser(file)).hosts[host]
        except (OSError, ValueError, KeyError, netrc.NetrcParseError):
            continue
        return user or account or "", password or ""
    return None
