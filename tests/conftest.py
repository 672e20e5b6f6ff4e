import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from support.files import FileServer
from support.hub import HubServer
from support.schemas import check_schema

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

REPOSITORY = Path(__file__).parents[1]

# The Hub client reads these once, at import. No test may reach the real Hub or the user's cache.
_HUB = HubServer()
_HUB_HOME = tempfile.TemporaryDirectory()
for name in [name for name in os.environ if name.startswith(("HF_", "MANILOCK_"))]:
    del os.environ[name]
os.environ.update(
    HF_ENDPOINT=_HUB.url,
    HF_HOME=_HUB_HOME.name,
    HF_HUB_DISABLE_TELEMETRY="1",
    MANILOCK_CACHE=os.path.join(_HUB_HOME.name, "manilock"),
    MANILOCK_ZENODO_ENDPOINT=_HUB.url,
    HF_HUB_DISABLE_XET="1",
    NO_PROXY="127.0.0.1",
    GIT_ALLOW_PROTOCOL="file",
    GIT_CONFIG_GLOBAL=os.devnull,
    GIT_AUTHOR_NAME="manilock tests",
    GIT_AUTHOR_EMAIL="tests@example.invalid",
    GIT_COMMITTER_NAME="manilock tests",
    GIT_COMMITTER_EMAIL="tests@example.invalid",
    PATH=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
)


def pytest_unconfigure():
    _HUB.stop()
    _HUB_HOME.cleanup()


@pytest.fixture
def shared():
    folder = REPOSITORY.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the public test files in ../shared")
    return folder


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty working folder."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A Hub of its own on loopback, and an empty cache, for commands run through `cli`."""
    server = HubServer()
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub-home"))
    yield server
    server.stop()


class Cli:
    """Runs the installed command, and fails the test on any status but the expected one."""

    def __call__(self, *words, status=0, **options):
        done = subprocess.run(
            ["manilock", *map(str, words)], capture_output=True, text=True, timeout=90, **options
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, command, *words, status=0, **options):
        """Return the command's document, checked against its schema."""
        document = json.loads(self(command, "--json", *words, status=status, **options).stdout)
        name = "error" if "exit_status" in document and "error" in document else command
        check_schema(document, name)
        return document


@pytest.fixture
def cli(project):
    return Cli()


@pytest.fixture
def web(tmp_path, monkeypatch):
    """A file server on loopback, which also stands for Zenodo, and an empty download cache."""
    server = FileServer()
    monkeypatch.setenv("MANILOCK_ZENODO_ENDPOINT", server.url)
    monkeypatch.setenv("MANILOCK_CACHE", str(tmp_path / "cache"))
    yield server
    server.stop()


@pytest.fixture
def move_house(project, tmp_path, monkeypatch):
    """Return a function that leaves only what git would bring to a colleague's machine."""

    def move():
        home = Path(tempfile.mkdtemp(dir=tmp_path))
        shutil.copytree(project, home / "clone", ignore=shutil.ignore_patterns(".manilock"))
        monkeypatch.chdir(home / "clone")
        monkeypatch.setenv("MANILOCK_CACHE", str(home / "cache"))
        monkeypatch.setenv("HF_HOME", str(home / "hub"))
        return home

    return move
