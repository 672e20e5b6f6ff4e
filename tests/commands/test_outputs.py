"""Which files an export, table, page or report may replace."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.corpora import clip, labelled, write

import manilock
from manilock import UsageError

WRITERS = {
    "export": lambda file, **more: manilock.export("mine", "csv", file, **more),
    "table": lambda file, **more: manilock.diff("mine", "../other", table=file, **more),
    "page": lambda file, **more: manilock.diff("mine", "../other", html=file, audio=False, **more),
    "report": lambda file, **more: manilock.report(output=file, format="markdown", **more),
}
SCORES = "".join(f"c{n} {n % 3 * -1.5 + n / 100}\n" for n in range(6))


@pytest.fixture
def mine(project, tmp_path):
    files = labelled()
    write(".", {"labels.csv": files.pop("protocol.txt")})
    root = write(tmp_path / "mine", files)
    write(tmp_path / "other", {"new.wav": clip("new")})
    manilock.pin("mine", root, protocol="labels.csv")
    manilock.claim("mine", system="Theirs", value="1.5")
    return root


@pytest.fixture(params=WRITERS)
def writer(request, mine):
    return WRITERS[request.param]


def assert_kept(writer, file, match="Will not", **more):
    before = Path(file).read_bytes()
    with pytest.raises(UsageError, match=match):
        writer(file, **more)
    assert Path(file).read_bytes() == before


def test_only_an_unedited_output_of_the_same_kind_is_replaced(writer):
    file = Path("out.csv")
    file.touch()
    writer(file)
    writer(file)
    written = file.read_bytes()
    for other in set(WRITERS.values()) - {writer}:
        assert_kept(other, file, "--force")
    for edited in (b"My notes\n", b"Mine: " + written, written + b"more\n"):
        file.write_bytes(edited)
        assert_kept(writer, file, "--force")
    writer(file, force=True)
    assert file.read_bytes() == written


def test_a_committed_output_is_written_again_in_a_clone(writer, mine):
    file = Path("out.csv")
    writer(file)
    written = file.read_bytes()
    shutil.rmtree(".manilock")
    manilock.link("mine", mine, protocol="labels.csv")
    file.write_bytes(written.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    writer(file)
    assert file.read_bytes() == written


@pytest.mark.parametrize("clone", [False, True])
@pytest.mark.parametrize("format", ["csv", "sha256sum", "croissant", "asvspoof"])
def test_an_export_of_an_earlier_version_is_replaced(mine, format, clone):
    manilock.export("mine", format, "out")
    before = Path("out").read_bytes()
    write(mine, {"wav/c1.wav": clip("again")})
    Path("labels.csv").write_text(Path("labels.csv").read_text().replace("bonafide", "spoof", 1))
    manilock.pin("mine", update=True, reason="mended")
    if clone:
        shutil.rmtree(".manilock")
    manilock.export("mine", format, "out")
    assert Path("out").read_bytes() != before


@pytest.mark.parametrize(
    ("format", "output"), [("arena", "a.csv"), ("lhotse", "c.jsonl.gz"), ("lhotse", "folder")]
)
def test_an_export_with_another_machines_paths_is_replaced(mine, format, output):
    manilock.export("mine", format, output)
    shutil.rmtree(".manilock")
    manilock.link("mine", mine.rename(mine.with_name("moved away")), protocol="labels.csv")
    assert manilock.export("mine", format, output).verified


def test_a_folder_with_other_files_is_left_alone(mine):
    write("folder", {"cuts.jsonl.gz": b"mine"})
    with pytest.raises(UsageError, match="--force"):
        manilock.export("mine", "lhotse", "folder")
    assert os.listdir("folder") == ["cuts.jsonl.gz"]
    with pytest.raises(UsageError, match="not an empty folder"):
        manilock.export("mine", "bagit", "folder", force=True)


@pytest.mark.parametrize(("format", "file"), [("markdown", "r.md"), ("latex", "r.tex")])
def test_a_redirected_report_is_replaced(cli, mine, format, file):
    Path(file).write_text(cli("report", "--format", format, status=1).stdout)
    manilock.claim("mine", system="Another", value="2.5")
    assert manilock.report(output=file).text == Path(file).read_text()
    assert "Another" in Path(file).read_text()
    Path(file).write_text("My notes")
    cli("report", "-o", file, status=2)
    cli("report", "-o", file, "--force", status=1)


def test_force_never_replaces_what_a_record_relies_on(writer, tmp_path):
    write(".", {"in.csv": "a", "claimed.csv": SCORES + "\n"})
    write(tmp_path, {"outside.csv": "b"})
    with manilock.run(input=["in.csv", "../outside.csv"], output=["s.csv", "all"]) as run:
        run.data()
        write(".", {"s.csv": SCORES, "all/more.csv": "c"})
    manilock.claim("mine", system="Mine", scores="claimed.csv")
    os.symlink("s.csv", "link.csv")
    for file in ("in.csv", "../outside.csv", "s.csv", "link.csv", "all/more.csv", "claimed.csv"):
        assert_kept(writer, file, "recorded", force=True)
    os.rename("in.csv", "moved.csv")
    assert_kept(writer, "moved.csv", "recorded", force=True)
    shutil.copy("s.csv", "copy.csv")
    writer("copy.csv", force=True)
    writer("all/new.csv")
    writer("all/new.csv")


def test_an_export_that_a_run_read_may_be_written_again(mine):
    WRITERS["export"]("clips.csv")
    with manilock.run(input="clips.csv") as run:
        run.data()
    WRITERS["export"]("clips.csv")


def test_force_never_writes_into_git_data_or_the_projects_files(mine, tmp_path):
    export = WRITERS["export"]
    subprocess.run(["git", "init", "-q", "--separate-git-dir", tmp_path / "store"], check=True)
    write(".", {"manilock.policy.toml": "min_clips = 1", "sub/.git/config": "x"})
    write(tmp_path, {"theirs/manilock.lock": "x", "theirs/runs/a.json": "x"})
    os.symlink("sub/.git", "link")
    os.rename(mine / "wav/c1.wav", tmp_path / "c1.wav")
    os.symlink(tmp_path / "c1.wav", mine / "wav/c1.wav")
    for file in (
        *(".git", "../store/config", "sub/.git/config", "link/config"),
        *("manilock.lock", "manilock.policy.toml", "../theirs/runs/a.json", "labels.csv"),
        *(mine / "wav/c0.wav", mine / "wav/c1.wav", "../c1.wav"),
    ):
        assert_kept(export, file, "Will not write", force=True)
    for new in ("sub/.git/hooks/pre-commit", mine / "new.csv"):
        with pytest.raises(UsageError):
            export(new, force=True)
    os.link("sub/.git/config", "hard.csv")
    export("hard.csv", force=True)
    assert Path("sub/.git/config").read_text() == "x"


def test_force_never_replaces_a_protocol_in_a_clone(mine):
    shutil.rmtree(".manilock")
    assert_kept(WRITERS["export"], "labels.csv", force=True)


def test_a_second_demo_keeps_what_the_user_added(mine):
    with pytest.raises(UsageError, match="inside the source"):
        manilock.demo(mine / "demo")
    manilock.demo("demo", jobs=1)
    for name in ("data/original/mine.wav", "report.html", "original.txt"):
        file = write("demo", {name: "mine"}) and Path("demo", name)
        assert_kept(lambda _: manilock.demo("demo", jobs=1), file, "away")
        file.unlink()


def test_croissant_holds_no_password(mine):
    manilock.export("mine", "croissant", "c.json", url="https://me:madeup@example.invalid/?id=1")
    text = Path("c.json").read_text()
    assert "madeup" not in text
    assert "example.invalid/?id=1" in text


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_a_pipe_is_refused_by_its_given_name(mine):
    ends = os.pipe()
    try:
        with pytest.raises(UsageError, match=r"/dev/fd/\d+: it is not an ordinary file"):
            WRITERS["export"](f"/dev/fd/{ends[1]}")
    finally:
        for end in ends:
            os.close(end)
