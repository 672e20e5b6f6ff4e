"""A repository on the Hugging Face Hub, downloaded into the Hub client's own cache."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from manilock.errors import SourceError, UsageError
from manilock.model.paths import is_contained, nfc
from manilock.model.runtime import Progress
from manilock.sources.base import (
    GIT_HASH,
    LocalCopy,
    Origin,
    PathFilter,
    RemoteFile,
    check_commit,
    file_in,
)
from manilock.sources.download import ByteCounter, download_all
from manilock.sources.http_client import Client

_ADDRESS = re.compile(
    r"hf://(?:(?P<kind>dataset|model|space)s/)?(?P<repo>\w[\w.-]*(?:/\w[\w.-]*)?)"
    r"(?:@(?P<ref>refs/(?:pr|convert)/[^/]+|[^/]+))?(?:/(?P<subpath>[^@]*))?"
)
_WEB_PAGE = re.compile(
    r"https://(?:huggingface|hf)\.co/((?:datasets/|spaces/)?[\w.-]+/[\w.-]+)"
    r"(?:/(?:tree|blob|resolve)/([^?#]+))?/?(?:[?#].*)?"
)
_TIMEOUT_SECONDS = 30


def hub_address(text: str) -> str | None:
    """Return `text` as an hf:// address, if it is one or is the link to a repository's page."""
    if page := _WEB_PAGE.fullmatch(text):
        return f"hf://{page[1]}" + (f"@{page[2]}" if page[2] else "")
    return text if text.startswith("hf://") else None


class Hub(Origin):
    """A data set, model or space on the Hub, or one folder or file in it."""

    def __init__(self, address: str, ref: str = "") -> None:
        parts = _ADDRESS.fullmatch(address)
        self.subpath = ((parts and parts["subpath"]) or "").strip("/")
        if not parts or not is_contained(self.subpath or "."):
            raise UsageError(
                f"'{address}' is not a Hub address. Write hf://datasets/OWNER/NAME@REVISION, or "
                "hf://OWNER/NAME@REVISION for a model."
            )
        self._is_one_file = False
        self.kind, self.repo = parts["kind"] or "model", parts["repo"]
        self.ref = unquote(parts["ref"] or "") or ref or "main"
        self.address = f"hf://{self.kind}s/{self.repo}/{self.subpath}".rstrip("/")

    def resolve(self) -> str:
        from huggingface_hub import HfApi

        request: dict[str, Any] = {
            "revision": self.ref,
            "expand": ["sha"],
            "timeout": _TIMEOUT_SECONDS,
        }
        # `resolve_revision` would accept an invented hash, and answer from the cache on a failure.
        with self._translate_errors(self.ref):
            info = HfApi().repo_info(self.repo, repo_type=self.kind, **request)
        is_other_commit = GIT_HASH.fullmatch(self.ref) and info.sha != self.ref
        if not info.sha or not GIT_HASH.fullmatch(info.sha) or is_other_commit:
            raise SourceError(
                f"The Hub answered {info.sha!r} for {self.address}@{self.ref}, which is not that "
                "revision's commit. Check HF_ENDPOINT, and try again."
            )
        return info.sha

    def remote_files(self, revision: str, wanted: PathFilter) -> dict[str, RemoteFile]:
        from huggingface_hub import HfApi, RepoFile

        check_commit(revision, self.address)
        files = {}
        with self._translate_errors(revision):
            tree = HfApi().list_repo_tree(
                self.repo, repo_type=self.kind, revision=revision, recursive=True
            )
            for entry in tree:
                path = isinstance(entry, RepoFile) and self._source_path(entry.path)
                if path and wanted(nfc(path)):
                    if not is_contained(entry.path):
                        raise SourceError(f"{self.address} lists the unsafe path {entry.path}.")
                    files[path] = _remote_file(entry)
                    self._is_one_file = entry.path == self.subpath
        return files

    def download(self, revision: str, wanted: PathFilter, progress: Progress) -> LocalCopy:
        from huggingface_hub import hf_hub_download
        from tqdm import tqdm

        remote_files = self.remote_files(revision, wanted)
        if not remote_files:
            raise SourceError(
                f"{self.address} has none of the wanted files at {revision[:12]}. "
                "Check the address, the revision and any --include."
            )
        root, counter = self._root(revision), ByteCounter()

        class CountingBar(tqdm):  # type: ignore[misc]
            def __init__(self, *arguments: Any, **options: Any) -> None:
                super().__init__(disable=True)
                counter.add(options.get("initial", 0))

            def update(self, n: float | None = 1) -> None:
                counter.add(int(n or 0))

        def download(path: str) -> None:
            name = self._repo_path(path)
            # One file at a time: `snapshot_download` can return another commit's files.
            with self._translate_errors(revision):
                hf_hub_download(
                    self.repo, name, repo_type=self.kind, revision=revision, tqdm_class=CountingBar
                )

        needed = {
            path: remote_file.size or 0
            for path, remote_file in remote_files.items()
            if not os.path.isfile(file_in(root, path))
        }
        download_all(needed, download, counter, progress)
        warning = (
            f"The Hub rewrites {self.ref} and then discards its old commits, so this revision may "
            "vanish. Pin a commit of the main branch if you can."
        )
        is_temporary = self.ref.startswith("refs/convert/")
        return LocalCopy(root, remote_files, warnings=(warning,) if is_temporary else ())

    def newest(self, details: Mapping[str, str]) -> str:
        return (Hub(self.address) if GIT_HASH.fullmatch(self.ref) else self).resolve()

    def chunks(self, revision: str, path: str, start: int, end: int | None) -> Iterator[bytes]:
        from huggingface_hub import hf_hub_url
        from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

        url = hf_hub_url(self.repo, self._repo_path(path), repo_type=self.kind, revision=revision)
        return Client(build_hf_headers()).chunks(url, start, end)

    def discard(self, copy: LocalCopy, paths: Iterable[str]) -> None:
        for file in (Path(file_in(copy.root, path)) for path in paths):
            if file.is_symlink() and (blob := file.parent / file.readlink()).parent.name == "blobs":
                blob.unlink(missing_ok=True)
            file.unlink(missing_ok=True)

    def cached_path(self, revision: str) -> str | None:
        known = GIT_HASH.fullmatch(revision) and os.path.exists(self._root(revision))
        return self._root(revision) if known else None

    def _repo_path(self, path: str) -> str:
        return self.subpath if self._is_one_file else f"{self.subpath}/{path}".lstrip("/")

    def _source_path(self, path: str) -> str | None:
        """Return a repository path relative to this source, or None if it lies outside it."""
        if path == self.subpath:
            return os.path.basename(path)
        if not self.subpath:
            return path
        return path[len(self.subpath) + 1 :] if path.startswith(self.subpath + "/") else None

    def _root(self, revision: str) -> str:
        from huggingface_hub.constants import HF_HUB_CACHE

        folder = f"{self.kind}s/{self.repo}".replace("/", "--")
        return os.path.abspath(
            os.path.join(HF_HUB_CACHE, folder, "snapshots", revision, self.subpath)
        )

    @contextmanager
    def _translate_errors(self, revision: str) -> Iterator[None]:
        from huggingface_hub import errors

        try:
            yield
        except SourceError:
            raise
        except errors.GatedRepoError:
            advice = "it is gated. Accept its terms on its Hub page, then run: hf auth login"
        except errors.RepositoryNotFoundError:
            hint = " (a data set's starts hf://datasets/)" if self.kind == "model" else ""
            advice = (
                f"there is no such repository, or it is private. Check the address{hint}, "
                "or run: hf auth login"
            )
        except errors.RevisionNotFoundError:
            advice = (
                f"it has no revision {revision}. Check the spelling; if its history was rewritten, "
                "get a copy from someone who has one."
            )
        except errors.OfflineModeIsEnabled:
            advice = "HF_HUB_OFFLINE is set. Unset it, or give the path of a local copy."
        except Exception as error:  # The client lets its HTTP library's errors through.
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            advice = f"{cause or type(error).__name__}. Check the network and try again."
        else:
            return
        raise SourceError(f"Cannot get {self.address}: {advice}")


def _remote_file(file: Any) -> RemoteFile:
    value = file.lfs.sha256 if file.lfs else file.blob_id
    if not GIT_HASH.fullmatch(value or ""):  # A gated repository masks its hashes.
        return RemoteFile(file.size)
    git = "git-sha1" if len(value) == 40 else "git-sha256"
    return RemoteFile(file.size, "sha256" if file.lfs else git, value)
