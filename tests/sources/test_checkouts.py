"""Real git, git-annex and DataLad, with repositories served on loopback."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.corpora import clip, labelled, write

import manilock
from manilock.sources.git import public_url

needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")


@pytest.fixture(autouse=True)
def identity(tmp_path, monkeypatch):
    config = write(
        tmp_path,
        {
            "gitconfig": "[user]\nname = manilock tests\nemail = tests@example.invalid\n"
            "[annex.security]\nallowed-ip-addresses = 127.0.0.1\n"
        },
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")  # A system's package may have set up Git LFS.
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file:http")


def run(folder, *commands):
    for command in commands:
        done = subprocess.run(command.split(), cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def pin(source, name="lab", **options):
    return manilock.pin(name, source, protocol="protocol.txt", **options)


def test_a_datalad_dataset_here_and_on_another_machine(project, tmp_path, web, move_house):
    web.folder = tmp_path
    run(tmp_path, "datalad create served")
    commit = run(
        write(tmp_path / "served", labelled()),
        "datalad save",
        "git update-server-info",
        "git rev-parse HEAD",
    )
    run(tmp_path, f"datalad clone {web.url}/served/.git mine")
    with pytest.raises(manilock.SourceError, match="datalad get"):
        pin(tmp_path / "mine")

    made = pin(tmp_path / "mine", get=True)
    assert made.digest == pin(write(tmp_path / "plain", labelled()), "plain").digest
    assert (made.source, made.revision) == (f"datalad+{web.url}/served/.git", commit)
    origin = manilock.show("lab").pin.origin
    assert origin["dataset_id"] == run(
        tmp_path / "mine", "git config -f .datalad/config datalad.dataset.id"
    )
    assert "dirty" not in origin

    run(tmp_path / "mine", "git annex drop --force wav/c1.wav")
    assert [problem.kind for problem in manilock.verify("lab").pins[0].problems] == ["pointer"]
    assert manilock.fetch("lab").pins[0].location == str(tmp_path / "mine")

    run(
        write(tmp_path / "served", {"later.wav": clip(9)}), "datalad save", "git update-server-info"
    )
    move_house()
    assert manilock.fetch("lab").ok
    assert manilock.verify("lab")
    assert manilock.outdated("lab").pins[0].status == "unknown"


def test_a_subdataset_that_is_not_installed_is_not_an_empty_folder(project, tmp_path):
    run(tmp_path, "datalad create top", "datalad create -d top top/wav")
    run(write(tmp_path / "top", labelled()), "datalad save -r")
    run(tmp_path, "datalad clone top mine")
    with pytest.raises(manilock.SourceError, match="not installed: wav"):
        manilock.pin("lab", tmp_path / "mine")
    made = manilock.pin("lab", tmp_path / "mine", get=True)
    assert (made.source, made.clips) == ("local", 6)
    commit = run(tmp_path / "top/wav", "git rev-parse HEAD")
    assert manilock.show("lab").pin.origin["subdataset:wav"] == commit
    assert str(tmp_path) not in (project / "manilock.lock").read_text()


def test_a_git_checkout_and_a_git_address(project, tmp_path, web, move_house):
    web.folder, served = tmp_path, write(tmp_path / "served/audio", labelled()).parent
    commit = run(
        served,
        "git init",
        "git add .",
        "git commit -m first",
        "git tag -a v1 -m v1",
        "git update-server-info",
        "git rev-parse HEAD",
    )
    remote = pin(f"git+{web.url}/served/.git@v1#subdirectory=audio", "remote")
    assert (remote.ref, remote.revision, remote.version) == (
        "v1",
        commit,
        pin(served / "audio").version,
    )

    run(served, "git commit --allow-empty -m second")
    assert manilock.pin("lab").status == "unchanged"
    write(served, {"audio/wav/c1.wav": clip("edited")})
    dirty = manilock.pin("lab", update=True, reason="edited")
    assert "differs from its commit in audio/wav/c1.wav" in dirty.warnings[0]
    assert (dirty.revision != commit, manilock.show("lab").pin.origin["dirty"]) == (True, "true")

    move_house()
    assert manilock.fetch("remote").ok
    assert manilock.outdated("remote").pins[0].status == "current"


def test_the_projects_own_repository_gives_no_revision(project):
    run(write(project / "data", labelled()).parent, "git init", "git add .", "git commit -m data")
    assert pin(project / "data").revision == ""


@needs_lfs
def test_a_git_lfs_checkout(project, tmp_path, monkeypatch):
    served = write(tmp_path / "served", labelled())
    run(
        served,
        "git init",
        "git lfs install",
        "git lfs track *.wav",
        "git add .",
        "git commit -m first",
    )
    with monkeypatch.context() as patched:
        patched.setenv("GIT_LFS_SKIP_SMUDGE", "1")
        run(tmp_path, f"git clone {served.as_uri()} mine")
    with pytest.raises(manilock.SourceError, match="git lfs pull"):
        pin(tmp_path / "mine")
    assert pin(tmp_path / "mine", get=True).digest == pin(served, "served").digest


@pytest.mark.parametrize(
    ("url", "recorded"),
    [
        ("https://me:secret@example.org/a.git", "https://example.org/a.git"),
        ("git@example.org:lab/a.git", "ssh://git@example.org/lab/a.git"),
        ("me@cluster:data/a", "ssh://cluster/~/data/a"),
        (os.path.abspath("a"), None),
        ("file:///data/a", None),
        ("ext::sh -c x", None),
        ("ssh://-oProxyCommand=x/a", None),
    ],
)
def test_only_safe_addresses_are_recorded(url, recorded):
    assert public_url(url) == recorded


def test_a_checkout_is_pinned_where_no_path_is_set(project, tmp_path, monkeypatch):
    if not shutil.which("git", path=os.defpath):
        pytest.skip("git is not on the system's default path")
    mine = write(tmp_path / "mine", labelled())
    commit = run(mine, "git init", "git add .", "git commit -m data", "git rev-parse HEAD")
    monkeypatch.delenv("PATH")
    assert pin(mine).revision == commit


def committed(folder):
    return run(folder, "git init -q", "git add .", "git commit -qm x", "git rev-parse HEAD")


def test_another_users_checkout_is_refused_with_a_remedy_that_works(project, tmp_path, monkeypatch):
    root = write(tmp_path / "their data", labelled())
    commit = committed(root)
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    with pytest.raises(manilock.SourceError, match="another owner") as refusal:
        pin(root)
    assert manilock.diff(root, root).same
    subprocess.run(str(refusal.value).rpartition(": ")[2], shell=True, check=True)
    assert pin(root).revision == commit


@pytest.mark.parametrize("damaged", ["HEAD", "config", "refs/heads/*", "objects/??/*"])
def test_a_checkout_that_git_cannot_read_is_refused(project, tmp_path, damaged):
    root = write(tmp_path / "data", labelled())
    committed(root)
    for file in (root / ".git").glob(damaged):
        file.unlink()
        file.write_text("[damaged")
    with pytest.raises(manilock.SourceError, match="commit cannot be read"):
        pin(root)


def test_a_repository_with_no_commit_is_a_plain_folder(project, tmp_path):
    run(write(tmp_path / "data", labelled()), "git init -q")
    assert pin(tmp_path / "data").revision == ""


def test_our_clone_has_the_commits_line_ends_and_mends_itself(project, tmp_path, web, move_house):
    web.folder, served = tmp_path, write(tmp_path / "served", labelled())
    run(served, "git init", "git add .", "git commit -m first", "git update-server-info")
    run(served, "git config --global core.autocrlf true")
    made = pin(f"git+{web.url}/served/.git")
    assert (made.version, made.warnings) == (pin(served, "served").version, ())
    write(manilock.path("lab"), {"protocol.txt": "edited"})
    assert manilock.fetch("lab").ok
    run(tmp_path, "git clone served converted")
    assert "differs from its commit in protocol.txt" in pin(tmp_path / "converted", "c").warnings[0]


IN_LFS = ["dev/a.wav", "test/a.wav", "test/b, [1] #!.wav", "test/deep/c.wav", "test/left.wav"]


@needs_lfs
@pytest.mark.parametrize("installed", [False, True])
@pytest.mark.parametrize("own_clone", [False, True])
def test_only_the_wanted_lfs_files_are_fetched(project, tmp_path, web, own_clone, installed):
    web.folder, served = tmp_path, write(tmp_path / "served", {p: clip(p) for p in IN_LFS})
    run(served, "git init", "git lfs install --local", "git lfs track *.wav", "git add .")
    run(served, "git commit -m first", "git update-server-info")
    run(tmp_path, f"git config --global lfs.url {served.as_uri()}", "git clone served mine")
    if installed:
        run(tmp_path, "git lfs install --skip-repo", "git config --global lfs.fetchexclude test")
    source = f"git+{web.url}/served/.git" if own_clone else tmp_path / "mine"
    made = manilock.pin("lab", source, get=True, include="test/*", exclude="*left.wav", jobs=1)
    assert (made.clips, made.warnings) == (3, ())
    objects = Path(manilock.path(), ".git/lfs/objects").glob("*/*/*")
    assert {file.read_bytes() for file in objects} == set(map(clip, IN_LFS[1:4]))
    assert manilock.pin("lab", update=True, reason="again", jobs=1).status == "unchanged"


@needs_lfs
def test_a_manifest_in_lfs_is_read_at_an_earlier_commit(project, tmp_path):
    run(project, "git init", "git lfs install --local", "git lfs track *.parquet")
    old = pin(write(tmp_path / "data", labelled())).manifest
    run(project, "git add .", "git commit -m first")
    write(tmp_path / "data", {"wav/c1.wav": clip("other")})
    manilock.pin("lab", update=True, reason="edited")
    assert not os.path.exists(old)
    assert [changed.a for changed in manilock.diff("git:HEAD:lab", "lab").clips] == ["c1"]
    shutil.rmtree(".git/lfs/objects")
    with pytest.raises(manilock.UsageError, match="Cannot read manifests/"):
        manilock.diff("git:HEAD:lab", "lab")
