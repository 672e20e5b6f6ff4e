"""A repository on the Hugging Face Hub, downloaded into the Hub client's own cache."""

import errno
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from importlib import import_module, metadata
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
    has_checksum,
)
from manilock.sources.download import download_all
from manilock.sources.http_client import Client, RequestError
from manilock.sources.transfer import Transfers, download_file

_ADDRESS = re.compile(
    r"hf://(?:(?P<kind>dataset|model|space)s/)?(?P<repo>\w[\w.-]*(?:/\w[\w.-]*)?)"
    r"(?:@(?P<ref>refs/(?:pr|convert)/[^/]+|[^/]+))?(?:/(?P<subpath>[^@]*))?"
)
_WEB_PAGE = re.compile(
    r"https?://(?:www\.)?(?:huggingface|hf)\.co/(?!api/)"
    r"(?P<repo>(?:datasets/|spaces/)?[\w.-]+/[\w.-]+?)"
    r"(?:/(?:tree|blob|resolve|blame|commits?)/(?P<ref>refs/(?:pr|convert)/[^/?#]+|[^/?#]+)"
    r"(?P<path>/[^?#]*)?|/viewer(?:/[^?#]*)?|/discussions)?"
    r"/?(?:[?#].*)?"
)
_TIMEOUT_SECONDS = 30
# The Hub's client starts a file again after an interruption, so it is given only the small ones.
_MAX_BYTES_FOR_CLIENT = 4 << 20


def hub_address(text: str) -> str | None:
    """Return `text` as an hf:// address, if it is one or is the link to a repository's page."""
    if page := _WEB_PAGE.fullmatch(text):
        path = unquote(page["path"] or "").replace("@", "%40")
        return f"hf://{page['repo']}" + (f"@{page['ref']}{path}" if page["ref"] else "")
    return text if text.startswith("hf://") else None


class Hub(Origin):
    """A data set, model or space on the Hub, or one folder or file in it."""

    def __init__(self, address: str, ref: str = "") -> None:
        parts = _ADDRESS.fullmatch(address)
        written = ((parts and parts["subpath"]) or "").strip("/")
        self.subpath = written.replace("%40", "@")
        if not parts or not is_contained(self.subpath or "."):
            raise UsageError(
                f"'{address}' is not a Hub address. Write hf://datasets/OWNER/NAME@REVISION, or "
                "hf://OWNER/NAME@REVISION for a model."
            )
        self._is_one_file = False
        self.kind, self.repo = parts["kind"] or "model", parts["repo"]
        self.ref = unquote(parts["ref"] or "") or ref or "main"
        self.address = f"hf://{self.kind}s/{self.repo}/{written}".rstrip("/")

    def resolve(self) -> str:
        request: dict[str, Any] = {
            "revision": self.ref,
            "expand": ["sha"],
            "timeout": _TIMEOUT_SECONDS,
        }
        # `resolve_revision` would accept an invented hash, and answer from the cache on a failure.
        with self._translate_errors(self.ref):
            info = self._api.repo_info(self.repo, repo_type=self.kind, **request)
        is_other_commit = GIT_HASH.fullmatch(self.ref) and info.sha != self.ref
        if not info.sha or not GIT_HASH.fullmatch(info.sha) or is_other_commit:
            raise SourceError(
                f"The Hub answered {info.sha!r} for {self.address}@{self.ref}, which is not that "
                "revision's commit. Check HF_ENDPOINT, and try again."
            )
        return str(info.sha)

    def remote_files(self, revision: str, wanted: PathFilter) -> dict[str, RemoteFile]:
        from huggingface_hub import hf_api

        check_commit(revision, self.address)
        files = {}
        with self._translate_errors(revision):
            tree = self._api.list_repo_tree(
                self.repo, repo_type=self.kind, revision=revision, recursive=True
            )
            for entry in tree:
                path = isinstance(entry, hf_api.RepoFile) and self._source_path(entry.path)
                if path and wanted(nfc(path)):
                    if not is_contained(entry.path):
                        raise SourceError(f"{self.address} lists the unsafe path {entry.path}.")
                    files[path] = _remote_file(entry)
                    self._is_one_file = entry.path == self.subpath
        return files

    def download(self, revision: str, wanted: PathFilter, progress: Progress) -> LocalCopy:
        remote_files = self.remote_files(revision, wanted)
        if not remote_files:
            raise SourceError(
                f"{self.address} has none of the wanted files at {revision[:12]}. "
                "Check the address, the revision and any --include."
            )
        root = self._root(revision)

        def download(path: str, transfers: Transfers) -> None:
            with self._translate_errors(revision):
                self._download_file(revision, path, remote_files[path], transfers)

        needed = {
            path: remote_file.size or 0
            for path, remote_file in remote_files.items()
            if not os.path.isfile(file_in(root, path))
        }
        with _without_progress_bars():
            download_all(needed, download, progress)
        blobs = {remote_files[path].value for path in needed}
        for leftover in (self._folder / "blobs").glob("*.incomplete") if blobs else ():
            if leftover.name.partition(".")[0] in blobs:
                with suppress(OSError):
                    leftover.unlink()
        warning = (
            f"The Hub rewrites {self.ref} and then discards its old commits, so this revision may "
            "vanish. Pin a commit of the main branch if you can."
        )
        warnings = [warning] if self.ref.startswith("refs/convert/") else []
        return LocalCopy(root, remote_files, warnings=(*warnings, *sorted(self._client.warnings)))

    def newest(self, details: Mapping[str, str]) -> str:
        return (Hub(self.address) if GIT_HASH.fullmatch(self.ref) else self).resolve()

    def chunks(self, revision: str, path: str, start: int, end: int | None) -> Iterator[bytes]:
        from huggingface_hub import hf_hub_url

        url = hf_hub_url(self.repo, self._repo_path(path), repo_type=self.kind, revision=revision)
        return self._client.chunks(url, start, end)

    def discard(self, copy: LocalCopy, paths: Iterable[str]) -> None:
        for file in (Path(file_in(copy.root, path)) for path in paths):
            if file.is_symlink() and (blob := file.parent / file.readlink()).parent.name == "blobs":
                # With Xet that is a link too, and the client would link the damaged bytes again.
                if blob.resolve().is_relative_to((self._folder.parent / "blobs").resolve()):
                    blob.resolve().unlink(missing_ok=True)
                blob.unlink(missing_ok=True)
            file.unlink(missing_ok=True)

    def cached_path(self, revision: str) -> str | None:
        known = GIT_HASH.fullmatch(revision) and os.path.exists(self._root(revision))
        return self._root(revision) if known else None

    def _download_file(
        self, revision: str, path: str, listed: RemoteFile, transfers: Transfers
    ) -> None:
        is_large = (listed.size or 0) > _MAX_BYTES_FOR_CLIENT and has_checksum(listed)
        blob = self._download_blob(revision, path, listed, transfers) if is_large else None
        # One file at a time: `snapshot_download` can return another commit's files. Where the
        # blob is in the cache, this only links it.
        file = self._api.hf_hub_download(
            self.repo, self._repo_path(path), repo_type=self.kind, revision=revision
        )
        if not blob:
            transfers.add(listed.size or 0)
        elif not os.path.islink(file):
            blob.unlink(missing_ok=True)  # Where there are no links, the client has copied it.

    def _download_blob(
        self, revision: str, path: str, listed: RemoteFile, transfers: Transfers
    ) -> Path | None:
        """Download a file to where the client keeps it. Return None to leave it to the client."""
        from filelock import FileLock

        blob = self._folder / "blobs" / listed.value
        staged = blob.with_suffix(".incomplete")
        lock = self._folder.parent / ".locks" / self._folder.name / f"{listed.value}.lock"
        for folder in (blob.parent, lock.parent):
            folder.mkdir(parents=True, exist_ok=True)
        with FileLock(lock):
            if blob.is_file():
                return None
            try:
                read = partial(self.chunks, revision, path)
                download_file(read, path, listed, staged, blob, transfers)
            except RequestError:
                if staged.stat().st_size:
                    raise
                # The client can tell why access is refused, and may get through by Xet.
                staged.unlink()
                return None
        return blob

    @cached_property
    def _api(self) -> Any:
        from huggingface_hub import HfApi

        return HfApi(library_name="manilock", library_version=metadata.version("manilock"))

    @cached_property
    def _client(self) -> Client:
        from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

        return Client(
            build_hf_headers(library_name="manilock", library_version=metadata.version("manilock"))
        )

    def _repo_path(self, path: str) -> str:
        return self.subpath if self._is_one_file else f"{self.subpath}/{path}".lstrip("/")

    def _source_path(self, path: str) -> str | None:
        """Return a repository path relative to this source, or None if it lies outside it."""
        if path == self.subpath:
            return os.path.basename(path)
        if not self.subpath:
            return path
        return path[len(self.subpath) + 1 :] if path.startswith(self.subpath + "/") else None

    @property
    def _folder(self) -> Path:
        """The repository's folder in the client's cache."""
        from huggingface_hub.constants import HF_HUB_CACHE

        return Path(HF_HUB_CACHE, f"{self.kind}s/{self.repo}".replace("/", "--"))

    def _root(self, revision: str) -> str:
        return os.path.abspath(self._folder / "snapshots" / revision / self.subpath)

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
            is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
            remedy = "Make room in HF_HOME" if is_full else "Check the network"
            advice = f"{cause or type(error).__name__}. {remedy} and try again."
        else:
            return
        raise SourceError(f"Cannot get {self.address}: {advice}")


@contextmanager
def _without_progress_bars() -> Iterator[None]:
    """Hide the client's own bars. Before version 1, it takes no argument for that."""
    bars: Any = import_module("huggingface_hub.utils")
    were_shown = not bars.are_progress_bars_disabled()
    # It warns where a variable overrules the call.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        bars.disable_progress_bars()
        try:
            yield
        finally:
            if were_shown:
                bars.enable_progress_bars()


def _remote_file(file: Any) -> RemoteFile:
    value = file.lfs.sha256 if file.lfs else file.blob_id
    if not GIT_HASH.fullmatch(value or ""):  # A gated repository masks its hashes.
        return RemoteFile(file.size)
    git = "git-sha1" if len(value) == 40 else "git-sha256"
    return RemoteFile(file.size, "sha256" if file.lfs else git, value)
