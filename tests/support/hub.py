"""The parts of the Hugging Face Hub's protocol that its client uses to download."""

import hashlib
import json
import re
from urllib.parse import parse_qs, unquote, urlsplit

from support.server import Server

_API = re.compile(r"/api/(\w+s/[^/]+/[^/]+)(?:/(revision|tree)/([^/]+))?")
_FILE = re.compile(r"/((?:datasets/)?[^/]+/[^/]+)/resolve/([^/]+)/(.+)")
_PAGE = 3


class HubServer(Server):
    def __init__(self):
        super().__init__()
        self.commits, self.refs, self.gated = {}, {}, set()
        #: Bytes to serve in place of the listed ones, by path.
        self.wrong = {}
        #: The Xet hash of a path, and the store that has its chunks.
        self.xet, self.xet_store = {}, None
        #: The name under which large files are served. The real Hub has another host for them.
        self.file_host = "127.0.0.1"
        self._blobs = {}

    def commit(self, repo, files, branch="main", commit=None):
        """Add a commit to `datasets/OWNER/NAME` or `models/OWNER/NAME`, and return its hash."""
        commit = commit or hashlib.sha1(f"{repo} {len(self.commits)}".encode()).hexdigest()
        self.commits[repo, commit] = {
            path: data.encode() if isinstance(data, str) else data for path, data in files.items()
        }
        self.refs[repo, branch] = commit
        return commit

    def answer(self, request):
        address = urlsplit(request.path)
        if address.path in self._blobs:
            return 200, {}, self._blobs[address.path]
        if "/xet-read-token/" in address.path:
            token = {"X-Xet-Access-Token": "test", "X-Xet-Token-Expiration": 2**32}
            return 200, token | {"X-Xet-Cas-Url": self.xet_store}, b"{}"
        if api := _API.fullmatch(address.path):
            repo, route, ref = api[1], api[2], unquote(api[3] or "main")
        elif file := _FILE.fullmatch(address.path):
            repo = file[1] if file[1].count("/") == 2 else f"models/{file[1]}"
            route, ref = "file", unquote(file[2])
        else:
            return 404, {}, b""

        commit = self.refs.get((repo, ref), ref)
        if not any(known == repo for known, _ in self.commits):
            return 401, {"X-Error-Code": "RepoNotFound"}, b""
        if (repo, commit) not in self.commits:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        if route == "tree":
            return self._tree(repo, commit, address)
        if route == "file":
            return self._file(repo, commit, unquote(file[3]))
        return 200, {}, json.dumps({"id": repo.partition("/")[2], "sha": commit}).encode()

    def _tree(self, repo, commit, address):
        files = self.commits[repo, commit]
        folders = {path.rpartition("/")[0] for path in files} - {""}
        entries = [{"type": "directory", "path": path, "oid": "0" * 40} for path in sorted(folders)]
        for path, data in files.items():
            entry = {"type": "file", "path": path, "size": len(data), "oid": _blob_id(data)}
            if _is_large(path):
                oid = "*" * 64 if repo in self.gated else hashlib.sha256(data).hexdigest()
                entry |= {
                    "oid": "1" * 40,
                    "lfs": {"oid": oid, "size": len(data), "pointerSize": 130},
                }
            entries.append(entry)
        start = int(parse_qs(address.query).get("cursor", [0])[0])
        link = f'<{self.url}{address.path}?recursive=true&cursor={start + _PAGE}>; rel="next"'
        headers = {"Link": link} if start + _PAGE < len(entries) else {}
        return 200, headers, json.dumps(entries[start : start + _PAGE]).encode()

    def _file(self, repo, commit, path):
        if repo in self.gated:
            return 401, {"X-Error-Code": "GatedRepo"}, b""
        if (data := self.commits[repo, commit].get(path)) is None:
            return 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}, b""
        if not _is_large(path):
            headers = {"X-Repo-Commit": commit, "ETag": f'"{_blob_id(data)}"'}
            return 200, headers, self.wrong.get(path, data)
        sha256 = hashlib.sha256(data).hexdigest()
        self._blobs[f"/blobs/{sha256}"] = self.wrong.get(path, data)
        headers = {"X-Repo-Commit": commit, "X-Linked-Etag": f'"{sha256}"'}
        if path in self.xet:
            route = f"{self.url}/api/{repo}/xet-read-token/{commit}"
            headers |= {"X-Xet-Hash": self.xet[path], "X-Xet-Refresh-Route": route}
        location = f"{self.url}/blobs/{sha256}".replace("127.0.0.1", self.file_host)
        return (
            302,
            headers | {"X-Linked-Size": len(data), "Location": location},
            b"",
        )


def _is_large(path):
    return path.endswith((".parquet", ".zip", ".safetensors", ".wav", ".flac"))


def _blob_id(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
