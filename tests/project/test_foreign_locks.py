"""A lock from someone else is data, even when all its checksums are right."""

import os
import shutil
import subprocess
import sys

import pyarrow as pa
import pytest
from msgspec.structs import replace
from support.corpora import clip, labelled, shard, write, zipped
from support.faults import capped
from support.files import FileServer

import manilock
from manilock.errors import ManilockError, ProjectError
from manilock.model.digest import compute_digest, compute_version
from manilock.model.manifest import Manifest
from manilock.model.rules import Pattern, Rules
from manilock.model.selection import Selection
from manilock.project.project import Project

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's links and limits")


@pytest.fixture
def corpus(project, tmp_path):
    folder = write(tmp_path / "corpus", labelled())
    manilock.pin("mine", folder, protocol=folder / "protocol.txt")
    return folder


def forge(first_row=None, **fields):
    """Change the pin and its manifest's first row, and make every checksum fit."""
    project = Project.find(None)
    with project.edit_pins() as pins:
        pin = replace(pins["mine"], **fields)
        table = project.manifest(pins["mine"]).table
        rows = table.to_pylist()
        rows[0] |= first_row or {}
        manifest = Manifest(pa.Table.from_pylist(rows, table.schema))
        data = compute_digest(manifest)
        pins["mine"] = replace(
            pin,
            digest=data,
            version=compute_version(manifest, data, pin.revision, pin.selection, pin.transform),
            manifest=fields.get("manifest") or project.store(manifest.to_parquet()),
        )


def files_below(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("column", ["path", "container", "id"])
@pytest.mark.parametrize("name", ["../theirs/a.wav", "{}/a.wav", "w/../../theirs/new"])
def test_names_in_a_manifest_cannot_lead_outside(project, tmp_path, web, column, name):
    theirs = write(tmp_path / "theirs", {"a.wav": clip(0)})
    web.files["/a.zip"] = zipped(labelled())
    manilock.pin("mine", f"{web.url}/a.zip", transform="mono")
    forge({column: name.format(theirs)})
    before = files_below(theirs)
    for verb in (
        lambda: manilock.fetch(to=tmp_path / "laid"),
        lambda: manilock.fetch(to=tmp_path / "heard", apply=True),
        lambda: manilock.export("mine", "bagit", tmp_path / "bag"),
        lambda: manilock.link("mine", theirs),
        lambda: list(manilock.load("mine")),
        lambda: manilock.diff("mine"),
        lambda: manilock.outdated("mine"),
    ):
        try:
            verb()
        except ManilockError:
            pass
        finally:
            assert files_below(theirs) == before


@pytest.mark.parametrize("path", [".git/config", "a\\.GIT.\\x", ".hg/hgrc", ".manilock/cache/x"])
def test_nothing_is_laid_out_in_a_tools_folder(corpus, tmp_path, web, path):
    forge({"path": path}, source=f"{web.url}/a.zip")
    shutil.rmtree(corpus)
    with pytest.raises(ProjectError, match="Do not trust"):
        manilock.fetch(to=tmp_path / "laid")


@pytest.mark.parametrize(
    "place", ["manifests", "runs", ".manilock", ".manilock/locations", ".manilock/cache"]
)
def test_nothing_is_written_through_a_link_in_the_project(project, corpus, tmp_path, place):
    (project / place).mkdir(exist_ok=True)
    theirs = (project / place).rename(tmp_path / "theirs")
    (project / place).symlink_to(theirs)
    before, refusals = files_below(theirs), []
    for verb in (
        lambda: manilock.run(command=["true"]),
        lambda: manilock.link("mine", shutil.copytree(corpus, tmp_path / "copy")),
        lambda: manilock.pin("other", corpus, bytes_only=True),
        lambda: manilock.remove("mine"),
    ):
        try:
            verb()
        except ProjectError as error:
            refusals.append(str(error))
    assert files_below(theirs) == before
    assert all("is a link" in refusal for refusal in refusals)
    assert refusals or place.endswith("cache")


def test_a_pins_name_cannot_choose_a_link_in_the_target(project, corpus, tmp_path):
    manilock.pin("other", corpus)
    (tmp_path / "theirs").mkdir()
    (project / "mine").symlink_to(tmp_path / "theirs")
    with pytest.raises(ProjectError, match="is a link"):
        manilock.fetch(to=project)
    assert not os.listdir(tmp_path / "theirs")


def test_a_folder_that_poses_as_a_repository_runs_nothing(cli, corpus, tmp_path, web, monkeypatch):
    mark, web.folder = tmp_path / "ran", tmp_path
    config = (
        "[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\n"
        f'[filter "x"]\nclean = touch {mark}\n'
    )
    inner = write(tmp_path / "repo/inner", {"a.wav": clip(0), ".gitattributes": "*.wav filter=x"})

    def git(*words):
        command = ["git", "-C", str(inner.parent), *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    git("init", "--bare", "inner")
    git("--git-dir=inner", "--work-tree=inner", "add", "a.wav")
    write(inner, {"config": config, "refs/keep": ""})
    for words in (("init",), ("add", "."), ("commit", "-m", "a"), ("update-server-info",)):
        git(*words)
    forge(source=f"git+{web.url}/repo/.git#subdirectory=inner", revision=git("rev-parse", "HEAD"))
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "http")
    said = cli("fetch", status=2).stderr
    assert not mark.exists()
    assert "poses as a repository" in said


@pytest.mark.parametrize("source", ["git+ext://sh/x", "git+file:///x/y", "git+ssh://-oProxy=x/y"])
def test_an_address_cannot_name_a_program(corpus, source):
    forge(source=source, revision="0" * 40)
    for verb in (manilock.fetch, manilock.outdated):
        with pytest.raises(ManilockError, match="with https, http, ssh or git"):
            verb()


@pytest.mark.parametrize("source", ["gs://bucket/corpus", "file:///x/y"])
def test_a_lock_may_name_a_scheme_that_cannot_be_fetched(corpus, source):
    forge(source=source)
    assert manilock.verify()
    shutil.rmtree(corpus)
    for verb in (manilock.fetch, manilock.outdated):
        with pytest.raises(ManilockError, match="cannot read"):
            verb()


@pytest.mark.parametrize("source", ["/x/y", "../x", "c://x", "localhost", "x/y://z"])
def test_a_lock_s_source_is_local_or_an_address(corpus, source):
    forge(source=source)
    with pytest.raises(ProjectError, match="`source`"):
        manilock.verify()


def test_a_source_or_revision_cannot_be_a_path(corpus):
    with pytest.raises(ValueError, match="line break"):
        forge(source="local\n")
    forge(source="hf://datasets/a/b", revision="../../..")
    with pytest.raises(ManilockError, match="not a commit"):
        manilock.fetch()


@pytest.mark.parametrize("entry", ["default", "machine localhost", "machine 127.0.0.1"])
def test_a_login_goes_only_to_the_host_that_it_is_for(project, tmp_path, web, monkeypatch, entry):
    netrc = write(tmp_path, {"netrc": f"{entry} login me password made-up"}) / "netrc"
    monkeypatch.setenv("NETRC", str(netrc))
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    other = FileServer()
    try:
        other.files["/a.zip"] = zipped(labelled())
        web.answer = lambda request: (302, {"Location": f"{other.url}/a.zip"}, b"")
        manilock.pin("mine", f"{web.url}/a.zip")
        shutil.rmtree(tmp_path / "cache")
        assert manilock.fetch().ok and manilock.outdated().ok
    finally:
        other.stop()
    sent = {headers["Authorization"] for headers in web.headers + other.headers}
    assert sent == {"Basic bWU6bWFkZS11cA==" if "127" in entry else None}


def test_a_regex_that_never_ends_is_given_up(cli, corpus):
    rules = Rules(patterns=(Pattern(regex="(a|aa)+[bc]"),))
    forge(rules=rules, selection=Selection(where=("split=test",)))
    write(corpus, {"a" * 60 + ".wav": clip(0)})
    assert "took over 1 s" in cli("verify", status=2).stderr


@pytest.mark.parametrize(
    "pattern",
    [{"regex": "(" * 4000}, {"regex": "a{99999999999999999999}"}, {"set": {"a": "$a" * 21}}],
)
def test_a_pattern_past_the_limits_is_refused(pattern):
    with pytest.raises(ValueError, match="regex"):
        Pattern(**{"regex": "(?P<a>.*)", **pattern})


@pytest.mark.parametrize("field", ["manifest", "left_out"])
def test_a_parquet_bomb_is_refused_under_a_memory_cap(cli, project, corpus, field):
    values = pa.DictionaryArray.from_arrays(pa.repeat(0, 100_000), ["a" * (1 << 20)])
    options = {"compression": "zstd", "store_schema": False, "row_group_size": 100_000}
    bomb = shard({"name": values}, **options)
    assert len(bomb) < 10_000
    forge(**{field: Project(project).store([bomb])})
    done = cli("verify", "--source", corpus, status=2, **capped("RLIMIT_DATA", 3 << 29))
    assert "past the limit" in done.stderr


@pytest.mark.parametrize("row", [{"path": None}, {"size": -1}, {"sha256": "../x"}, {"id": "c1"}])
def test_rows_that_no_pin_has_are_refused(corpus, row):
    forge(row)
    with pytest.raises(ProjectError, match="never writes"):
        manilock.verify()


def test_links_that_multiply_are_refused(project, tmp_path):
    for level in range(30):
        (tmp_path / str(level)).mkdir()
        for name in "ab":
            (tmp_path / str(level) / name).symlink_to(f"../{level + 1}")
    with pytest.raises(ManilockError, match="more than 1,000 paths"):
        manilock.pin("maze", tmp_path / "0")
