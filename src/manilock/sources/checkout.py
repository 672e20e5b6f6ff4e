"""Git checkouts, with or without Git LFS, and DataLad or git-annex datasets."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from manilock.containers.base import ReadError
from manilock.containers.folder import list_folder
from manilock.containers.pointers import MAX_POINTER_SIZE, pointer_error
from manilock.errors import SourceError, UsageError
from manilock.model.lock import LOCAL
from manilock.model.paths import is_contained, is_ignored, nfc
from manilock.model.runtime import Progress
from manilock.sources.base import (
    GIT_HASH,
    LocalCopy,
    Origin,
    PathFilter,
    cache_folder,
    check_commit,
)
from manilock.sources.git import (
    EXACT_BYTES,
    LFS_ON_DEMAND,
    Settings,
    datalad,
    git,
    has_lfs,
    public_url,
)
from manilock.sources.git_lfs import pull_files
from manilock.text import truncated_list

_ADDRESS = re.compile(
    r"(?P<kind>git|datalad)\+(?P<url>\w+://[^/]*/[^@#]*)(?:@(?P<ref>[^#-][^#]*))?"
    r"(?:#subdirectory=(?P<subfolder>.+))?"
)
_PATHS_PER_COMMAND = 500


class Checkout(Origin):
    """A checkout on this machine, or a folder in one. It is only read, unless `get` is set."""

    def __init__(self, root: str, top: str, get: bool = False, settings: Settings = ()) -> None:
        self.root, self.top, self._get, self._settings = root, top, get, settings
        self._annexed = bool(git(top, "for-each-ref", "refs/*/git-annex", "refs/*/*/git-annex"))
        remotes = git(top, "remote").split()
        remote = "origin" if "origin" in remotes else next(iter(remotes), "")
        url = public_url(git(top, "config", f"remote.{remote}.url", check=False))
        subfolder = os.path.relpath(os.path.realpath(root), top).replace(os.sep, "/")
        self.address = _format_address(self._annexed, url, "" if subfolder == "." else subfolder)
        # On git-annex's adjusted branches HEAD is a commit that only this machine has.
        branch = git(top, "symbolic-ref", "--short", "-q", "HEAD", check=False)
        self._branch = re.sub(r"^adjusted/(.+)\(.+\)$", r"\1", branch)

    @classmethod
    def around(cls, root: str, project: Path | None, get: bool) -> "Checkout | None":
        """Return the checkout that tracks `root`, unless it is the one that holds the project.

        If git cannot read the checkout, it is refused where there is a `project`, since the lock
        would record its commit. Otherwise it is treated as a plain folder.
        """
        real = Path(os.path.realpath(root))  # `resolve` raises on a link that loops.
        top = next((f for f in (real, *real.parents) if _has_repository(f)), None)
        # In the project's own checkout, committing the lock would change the pinned revision.
        if (
            not top
            or not real.is_dir()
            or (project and Path(os.path.realpath(project)).is_relative_to(top))
        ):
            return None
        try:
            tracked = _is_tracked(real, top)
        except SourceError as error:
            if not project:
                return None
            raise _unreadable_checkout_error(top, error) from None
        return cls(root, str(top), get) if tracked else None

    def resolve(self) -> str:
        return git(self.top, "rev-parse", f"refs/heads/{self._branch}" if self._branch else "HEAD")

    def download(self, revision: str, wanted: PathFilter, progress: Progress) -> LocalCopy:
        if self._get:
            progress("Getting absent content", 0, 0)
            self._get_content(wanted)
        details = {
            "dataset_id": git(
                self.top, "config", "-f", ".datalad/config", "datalad.dataset.id", check=False
            ),
            "branch": self._branch,
            **self._subdatasets(),
        }
        status = ("status", "--porcelain", "-z", "--no-renames", "-uall", "--ignored", ".")
        subfolder = git(self.root, "rev-parse", "--show-prefix")
        # Without its filters, git takes the content of a file in LFS for an edit of the pointer.
        lfs = os.path.join(self.top, git(self.top, "rev-parse", "--git-common-dir"), "lfs")
        settings = _with_lfs(self._settings) if os.path.isdir(lfs) else self._settings
        lines = git(self.root, *status, settings=settings).split("\0")
        changed = dict.fromkeys([*(line[3:] for line in lines if line), *self._converted_files()])
        dirty = [p for p in changed if not is_ignored(p) and wanted(nfc(p.removeprefix(subfolder)))]
        warning = (
            f"The checkout differs from its commit in {truncated_list(dirty)}. The pin records the "
            "files as they are, so `fetch` cannot download them from that commit."
        )
        details = {key: value for key, value in details.items() if value}
        if dirty:
            return LocalCopy(self.root, details=details | {"dirty": "true"}, warnings=(warning,))
        return LocalCopy(self.root, details=details)

    def _converted_files(self) -> list[str]:
        """Return the files whose line ends `core.autocrlf` has changed, which git calls clean."""
        setting = ("config", "--type=bool-or-str", "core.autocrlf")
        if git(self.root, *setting, check=False, settings=self._settings) != "true":
            return []
        # git reads each file for this, so the usual audio is left out.
        others = (f":(exclude,icase)*.{end}" for end in ("wav", "flac", "mp3", "ogg", "parquet"))
        listed = git(self.root, "ls-files", "-z", "--eol", "--full-name", "--", ".", *others)
        entries = (entry.partition("\t") for entry in listed.split("\0"))
        return [
            path
            for ends, _, path in entries
            if ends.split()[:2] == ["i/lf", "w/crlf"] and "eol=crlf" not in ends
        ]

    def _subdatasets(self) -> dict[str, str]:
        if not os.path.exists(os.path.join(self.top, ".gitmodules")):
            return {}
        status = git(self.root, "submodule", "status", "--recursive", ".")
        submodules = re.findall(r"(?m)^(.)(\w+) (.+?)(?: \([^()]*\))?$", status)
        # One that is not installed is an empty folder, which would pass for having no files.
        if absent := [path for state, _, path in submodules if state == "-"]:
            command = "datalad get -r ." if self._annexed else "git submodule update --init"
            raise SourceError(
                f"{self.root} has subdatasets that are not installed: {truncated_list(absent)}. "
                f"Run `{command}` there, or pin with --get."
            )
        return {f"subdataset:{path}": commit for _, commit, path in submodules}

    def _get_content(self, wanted: PathFilter) -> None:
        settings = _with_lfs(self._settings)
        if os.path.exists(os.path.join(self.top, ".gitmodules")):
            if self._annexed:
                datalad(self.root, "get", "--recursive", "--no-data", ".", settings=settings)
            else:
                git(
                    self.root,
                    "submodule",
                    "update",
                    "--init",
                    "--recursive",
                    ".",
                    settings=settings,
                )
        if self._annexed:
            absent = _files_without_content(self.root, wanted)
            for start in range(0, len(absent), _PATHS_PER_COMMAND):
                datalad(self.root, "get", "--", *absent[start : start + _PATHS_PER_COMMAND])
        else:
            absent = _files_without_content(self.root, lambda path: True)
            pointers = (path for path in absent if os.path.exists(os.path.join(self.root, path)))
            pull_files(self.root, {path: wanted(nfc(path)) for path in pointers}, settings)


class Clone(Origin):
    """A repository elsewhere: `git+URL@REF` or `datalad+URL@REF`, cloned into the cache."""

    def __init__(self, address: str, ref: str = "") -> None:
        parts = _ADDRESS.fullmatch(address)
        public = public_url(parts["url"]) if parts else None
        if not parts or not public or not is_contained(parts["subfolder"] or "."):
            raise UsageError(
                "A repository's address is git+URL or datalad+URL, with https, http, ssh or git, "
                "and then perhaps @REVISION and #subdirectory=FOLDER."
            )
        self._url, self._annexed = parts["url"], parts["kind"] == "datalad"
        self._subfolder, self.ref = parts["subfolder"] or "", parts["ref"] or ref or "HEAD"
        self.address = _format_address(self._annexed, public, self._subfolder)

    def resolve(self) -> str:
        return self.ref if GIT_HASH.fullmatch(self.ref) else self._commit_of(self.ref)

    def newest(self, details: Mapping[str, str]) -> str:
        fixed = self.ref == "HEAD" or GIT_HASH.fullmatch(self.ref)
        return self._commit_of(details.get("branch", "HEAD") if fixed else self.ref)

    def download(self, revision: str, wanted: PathFilter, progress: Progress) -> LocalCopy:
        from filelock import FileLock  # Only a download should wait for this import.

        check_commit(revision, self.address)
        top = cache_folder("clones", self.address, revision)
        top.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(top.with_suffix(".lock")):
            if not top.exists():
                progress("Cloning", 0, 0)
                self._clone(revision, top)
            root = top / self._subfolder
            if not root.is_dir() or not root.resolve().is_relative_to(top.resolve()):
                raise SourceError(
                    f"{self.address} has no such folder at {revision[:12]}. Check the subdirectory."
                )
            real, real_top = root.resolve(), top.resolve()
            # git would take such a folder for a repository, and run the commands in its config.
            for folder in (real, *real.parents)[: len(real.parts) - len(real_top.parts)]:
                if os.path.lexists(folder / "HEAD") and not (folder / "HEAD").is_dir():
                    raise SourceError(
                        f"{self.address} names a folder that poses as a repository. Do not trust "
                        "it; pin the corpus from another source."
                    )
            checkout = Checkout(str(root), str(real_top), get=True, settings=EXACT_BYTES)
            return checkout.download(revision, wanted, progress)

    def discard(self, copy: LocalCopy, paths: Iterable[str]) -> None:
        git_here = partial(git, copy.root, "--literal-pathspecs", settings=_with_lfs(EXACT_BYTES))
        for path in () if self._annexed else paths:
            if git_here("ls-files", "-z", "--", path, check=False) == f"{path}\0":
                Path(copy.root, path).unlink(missing_ok=True)  # git may take it for unchanged.
                git_here("checkout", "--", path)

    def _clone(self, revision: str, top: Path) -> None:
        staged = top.with_suffix(".staged")
        shutil.rmtree(staged, ignore_errors=True)
        if self._annexed:
            datalad(str(top.parent), "clone", "--", self._url, str(staged), settings=EXACT_BYTES)
        else:
            git(str(top.parent), "clone", "--no-checkout", "--", self._url, str(staged))
        if not git(str(staged), "rev-parse", "-q", "--verify", revision + "^{commit}", check=False):
            raise SourceError(
                f"{self.address} has no commit {revision[:12]}: it was never pushed, or its "
                "history was rewritten. Get a copy from someone who has one."
            )
        git(str(staged), "checkout", "--detach", revision, settings=_with_lfs(EXACT_BYTES))
        staged.rename(top)

    def _commit_of(self, ref: str) -> str:
        listed = git(tempfile.gettempdir(), "ls-remote", "--", self._url, ref, ref + "^{}")
        commits = {name: commit for commit, name in map(str.split, listed.splitlines())}
        for name in (f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", f"refs/heads/{ref}", ref):
            if name in commits:
                return commits[name]
        raise SourceError(
            f"{self.address} has no branch or tag {ref}. Give one, or a commit's full hash."
        )


def is_repository(address: str) -> bool:
    """Return whether this is the address of a git or DataLad repository."""
    return address.startswith(("git+", "datalad+"))


def _with_lfs(settings: Settings) -> Settings:
    return settings + LFS_ON_DEMAND if has_lfs() else settings


def _has_repository(folder: Path) -> bool:
    """Return whether `.git` here is a repository, even a damaged one, and not a stray folder."""
    entry = folder / ".git"
    try:
        return not {"HEAD", "objects"}.isdisjoint(os.listdir(entry))
    except OSError:
        return os.path.lexists(entry)


def _is_tracked(folder: Path, top: Path) -> bool:
    # Past a damaged repository, git would go on to one further up.
    if not top.samefile(git(str(folder), "rev-parse", "--show-toplevel") or folder):
        raise SourceError(f"git does not take {top / '.git'} for its repository. Repair it.")
    if not git(str(folder), "rev-parse", "-q", "--verify", "HEAD", check=False):
        git(str(folder), "symbolic-ref", "HEAD")  # This fails unless there is no commit yet.
        return False
    return bool(git(str(folder), "ls-tree", "HEAD", "."))


def _unreadable_checkout_error(top: Path, error: SourceError) -> SourceError:
    # Only the user may turn this check off, since a repository's settings can run commands.
    if re.search(r"dubious ownership|unsafe repository", str(error)):
        return SourceError(
            f"The git checkout {top} has another owner, so git will not tell its commit. If you "
            "trust that owner, run this and pin again: "
            f"git config --global --add safe.directory {shlex.quote(str(top))}"
        )
    return SourceError(
        f"{top} is a git checkout whose commit cannot be read. {error} To pin the files with no "
        "commit, pin a copy that has no .git."
    )


def _format_address(annexed: bool, url: str | None, subfolder: str) -> str:
    if not url:
        return LOCAL
    fragment = f"#subdirectory={subfolder}" if subfolder else ""
    return f"{'datalad' if annexed else 'git'}+{url}{fragment}"


def _files_without_content(root: str, wanted: PathFilter) -> list[str]:
    """Return the wanted files that are only pointers or dangling links."""
    absent = []
    for file in list_folder(root).files:
        if wanted(nfc(file.path)) and (
            not os.path.exists(file.file) or os.path.getsize(file.file) <= MAX_POINTER_SIZE
        ):
            for opened in file.container.read([file.key]):
                if isinstance(opened, ReadError) or pointer_error(opened[0]):  # type: ignore[arg-type]
                    absent.append(file.key)
    return absent
