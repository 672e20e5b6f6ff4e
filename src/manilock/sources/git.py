"""Running git and DataLad, and turning a remote's URL into an address that is safe to record."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from subprocess import PIPE
from urllib.parse import urlsplit

from manilock.containers.pointers import pointer_error
from manilock.errors import SourceError
from manilock.model.secrets import redact_secrets, strip_url_secrets

#: Only these may be named by a lock. Others, such as `ext::`, can run a command.
PROTOCOLS = ("https", "http", "ssh", "git")

#: Settings of git that take the place of the user's for one command.
Settings = tuple[tuple[str, str], ...]
#: With these, a checkout has the bytes of its commit, whatever the user has configured.
EXACT_BYTES = (("core.autocrlf", "false"), ("core.eol", "lf"), ("core.attributesFile", os.devnull))
#: What `git lfs install` would set, except that a checkout downloads nothing by itself.
LFS_ON_DEMAND = (
    ("filter.lfs.clean", "git-lfs clean -- %f"),
    ("filter.lfs.smudge", "git-lfs smudge --skip -- %f"),
    ("filter.lfs.process", "git-lfs filter-process --skip"),
    ("lfs.fetchinclude", ""),
    ("lfs.fetchexclude", ""),
)


def git(folder: str, *arguments: str, check: bool = True, settings: Settings = ()) -> str:
    """Return git's output as text. Without `check`, a failure gives an empty string."""
    try:
        return os.fsdecode(git_bytes(folder, *arguments, settings=settings)).rstrip("\n")
    except SourceError:
        if check:
            raise
        return ""


def git_bytes(
    folder: str | os.PathLike[str], *arguments: str, settings: Settings = (), stdin: bytes = b""
) -> bytes:
    """Return git's output as it is. Raise `SourceError` if git fails or is not installed."""
    command = ["git", "-c", "core.fsmonitor=false", *arguments]
    return _run(command, os.fspath(folder), "git", settings, stdin)


def committed_file(folder: str | os.PathLike[str], revision: str, path: str) -> bytes:
    """Return a file's content at a revision, even if it is kept in Git LFS."""
    blob = git_bytes(folder, "cat-file", "blob", f"{revision}:./{path}")
    if not pointer_error(blob):
        return blob
    if not blob.startswith(b"version "):
        raise SourceError("It is kept in git-annex. Check that revision out, and give the file.")
    require_lfs(path)
    content = git_bytes(folder, "lfs", "smudge", "--", path, settings=LFS_ON_DEMAND, stdin=blob)
    if pointer_error(content):
        raise SourceError(f"Git LFS lacks its content. Run: git lfs fetch origin {revision}")
    return content


def has_lfs() -> bool:
    return bool(shutil.which("git-lfs", path=_search_path()))


def require_lfs(path: str) -> None:
    if not has_lfs():
        raise SourceError(f"{path} is kept in Git LFS, which is not installed. Install git-lfs.")


def try_git(folder: str | os.PathLike[str], *arguments: str) -> bytes | None:
    """Return git's output, or None where there is no git or no repository."""
    try:
        return git_bytes(folder, *arguments)
    except SourceError:
        return None


def datalad(folder: str, *arguments: str, settings: Settings = ()) -> None:
    """Run a DataLad command. Raise `SourceError` if it fails or is not installed."""
    if not find_spec("datalad"):
        raise SourceError(
            "This needs DataLad and git-annex. Install manilock's `datalad` extra: "
            "pip install datalad git-annex"
        )
    start = "from datalad.cli.main import main; main()"
    _run([sys.executable, "-P", "-c", start, *arguments], folder, "datalad", settings)


def public_url(url: str) -> str | None:
    """Return a remote's URL without its secrets, or None if it is a path on this machine."""
    if short := re.fullmatch(r"([\w.-]+@)?([\w.-]{2,}):(?!//|:)(.+)", url):
        home = "" if short[1] == "git@" or short[3].startswith(("/", "~")) else "~/"
        url = f"ssh://{short[1] or ''}{short[2]}/{home}{short[3].lstrip('/')}"
    parts = urlsplit(url)
    if parts.scheme not in PROTOCOLS or not re.match(r"[\w:]", parts.hostname or ""):
        return None
    # A forge's shared `git` account is part of its address. Any other user name is private.
    account = "git@" if parts.scheme == "ssh" and parts.username == "git" else ""
    return strip_url_secrets(url).replace("://", f"://{account}", 1)


def _search_path() -> str:
    # The git-annex wheel puts its program beside Python.
    return os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])


def _run(
    command: list[str], folder: str, name: str, settings: Settings, stdin: bytes = b""
) -> bytes:
    # A git hook's variables would point every command at the user's own repository.
    inherited = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_LFS_SKIP_SMUDGE")
    environment = {key: value for key, value in os.environ.items() if key not in inherited}
    environment.setdefault("GIT_ALLOW_PROTOCOL", ":".join([*PROTOCOLS, "file"]))
    environment["GIT_OPTIONAL_LOCKS"] = "0"  # Nothing is written inside a source.
    environment["LANGUAGE"] = "en"  # Its errors are searched for words.
    environment["PATH"] = _search_path()
    # Unlike `-c`, variables also reach the git that DataLad runs.
    given = environment.get("GIT_CONFIG_COUNT", "")
    for number, (key, value) in enumerate(settings, int(given) if given.isdecimal() else 0):
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        environment["GIT_CONFIG_COUNT"] = str(number + 1)
    try:
        process = _run_process(command, folder, environment, stdin)
    except OSError as error:
        raise SourceError(f"Cannot run {name}: {error.strerror}. Install it.") from None
    if process.returncode:
        lines = (process.stderr + process.stdout).decode(errors="replace").strip().splitlines() or [
            ""
        ]
        cause = next((line for line in lines if re.search(r"(?i)fatal|error", line)), lines[-1])
        cause = redact_secrets(cause, strict=True)
        raise SourceError(f"{name} failed in {folder}: {cause[:300].rstrip('.')}.")
    return process.stdout


def _run_process(
    command: list[str], folder: str, environment: dict[str, str], stdin: bytes
) -> subprocess.CompletedProcess[bytes]:
    """Run a command. If interrupted, kill its children too, which `subprocess.run` would not."""
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdin=PIPE, stdout=PIPE, stderr=PIPE
    ) as child:
        try:
            output, errors = child.communicate(stdin)
        except BaseException:
            import psutil

            with suppress(psutil.Error):
                for descendant in psutil.Process(child.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        descendant.kill()
            child.kill()
            raise
    return subprocess.CompletedProcess(command, child.returncode, output, errors)
