"""Running git and DataLad, and turning a remote's URL into an address that is safe to record."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from subprocess import DEVNULL, PIPE
from urllib.parse import urlsplit

from manilock.errors import SourceError
from manilock.model.secrets import redact_secrets, strip_url_secrets

#: Only these may be named by a lock. Others, such as `ext::`, can run a command.
PROTOCOLS = ("https", "http", "ssh", "git")


def git(folder: str, *arguments: str, check: bool = True) -> str:
    """Return git's output as text. Without `check`, a failure gives an empty string."""
    try:
        return os.fsdecode(git_bytes(folder, *arguments)).rstrip("\n")
    except SourceError:
        if check:
            raise
        return ""


def git_bytes(folder: str | os.PathLike[str], *arguments: str) -> bytes:
    """Return git's output as it is. Raise `SourceError` if git fails or is not installed."""
    return _run(["git", "-c", "core.fsmonitor=false", *arguments], os.fspath(folder), "git")


def try_git(folder: str | os.PathLike[str], *arguments: str) -> bytes | None:
    """Return git's output, or None where there is no git or no repository."""
    try:
        return git_bytes(folder, *arguments)
    except SourceError:
        return None


def datalad(folder: str, *arguments: str) -> None:
    """Run a DataLad command. Raise `SourceError` if it fails or is not installed."""
    if not find_spec("datalad"):
        raise SourceError(
            "This needs DataLad and git-annex. Install manilock's `datalad` extra: "
            "pip install datalad git-annex"
        )
    start = "from datalad.cli.main import main; main()"
    _run([sys.executable, "-P", "-c", start, *arguments], folder, "datalad")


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


def _run(command: list[str], folder: str, name: str) -> bytes:
    # A git hook's variables would point every command at the user's own repository.
    inherited = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    environment = {key: value for key, value in os.environ.items() if key not in inherited}
    environment.setdefault("GIT_ALLOW_PROTOCOL", ":".join([*PROTOCOLS, "file"]))
    environment["GIT_OPTIONAL_LOCKS"] = "0"  # Nothing is written inside a source.
    environment["LANGUAGE"] = "en"  # Its errors are searched for words.
    # The git-annex wheel puts its program beside Python.
    environment["PATH"] = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    try:
        process = _run_process(command, folder, environment)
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
    command: list[str], folder: str, environment: dict[str, str]
) -> subprocess.CompletedProcess[bytes]:
    """Run a command. If interrupted, kill its children too, which `subprocess.run` would not."""
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdin=DEVNULL, stdout=PIPE, stderr=PIPE
    ) as child:
        try:
            output, errors = child.communicate()
        except BaseException:
            import psutil

            with suppress(psutil.Error):
                for descendant in psutil.Process(child.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        descendant.kill()
            child.kill()
            raise
    return subprocess.CompletedProcess(command, child.returncode, output, errors)
