import hashlib
import os
import shutil
import subprocess

import pytest
from support.corpora import clip, dfadd_clips, dfadd_folder, labelled, write, zipped

import manilock


def entries(result):
    return [(c.a, c.b, c.audio, c.holds) for c in result.clips]


@pytest.fixture
def sides(project, tmp_path):
    a = {
        f"{name}.wav": clip(name) for name in ("same", "repacked", "old", "old2", "x", "y", "gone")
    }
    b = {
        "same.wav": clip("same"),
        "repacked.flac": clip("repacked", "FLAC"),
        "new.wav": clip("old"),
    }
    b |= {"new2.flac": clip("old2", "FLAC"), "x.wav": clip("y"), "y.flac": clip("x", "FLAC")}
    return write(tmp_path / "a", a | {"bad.wav": clip("bad")}), write(
        tmp_path / "b", b | {"fresh.wav": clip("fresh"), "bad.wav": b"?"}
    )


@pytest.mark.parametrize(
    "kind", ["sources", "pins", "bytes-only pins", "manifests", "pin and source"]
)
def test_pairs_by_id_then_bytes_then_samples(sides, project, kind):
    a, b = sides
    if kind != "sources":
        made = [
            manilock.pin(n, side, bytes_only=kind == "bytes-only pins")
            for n, side in zip("pq", sides, strict=True)
        ]
        a, b = "p", b if kind == "pin and source" else "q"
    if kind == "manifests":
        a, b = (project / one.manifest for one in made)
        list(map(shutil.rmtree, sides))
    result = manilock.diff(a, b)
    assert entries(result) == [
        ("bad", "bad", "unknown", None),
        (None, "fresh", None, None),
        ("gone", None, None, None),
        ("old", "new", "identical", None),
        ("old2", "new2", "repacked", None),
        ("repacked", "repacked", "repacked", None),
        ("x", "x", "misplaced", "y"),
        ("y", "y", "misplaced", "x"),
    ]
    assert (result.same, result.counts.unchanged, result.counts.renamed) == (False, 1, 2)
    assert kind != "sources" or not list(project.iterdir())


def test_audio_that_no_longer_matches_its_pin_is_not_used(sides):
    manilock.pin("p", sides[0], bytes_only=True)
    manilock.pin("q", sides[1], bytes_only=True)
    write(sides[1], {"bad.wav": clip("bad", "FLAC")})
    assert entries(manilock.diff("p", "q"))[0] == ("bad", "bad", "unknown", None)


def test_one_moved_split_is_one_field(project, tmp_path):
    root = write(tmp_path / "c", {"a.wav": clip(1), "b.wav": clip(2)})
    write(tmp_path, {"1.csv": "file,split\na,dev\nb,dev\n", "2.csv": "file,split\na,dev\nb,test\n"})
    result = manilock.diff(root, root, protocol=[tmp_path / "1.csv", tmp_path / "2.csv"])
    (changed,) = result.clips
    assert (changed.a, changed.fields, changed.audio) == ("b", ("split",), "identical")
    assert result.findings[0].text == "1 clip is changed in split from dev to test"


def test_the_finding_names_the_field_that_isolates_it(project, tmp_path):
    made = dfadd_clips()
    a = write(tmp_path / "a", dfadd_folder(made))
    b = write(tmp_path / "b", {name: data for folder, name, data in made if folder != "MatchaTTS"})
    result = manilock.diff(a, b, recipe="dfadd")
    assert [finding.text for finding in result.findings] == [
        "All 4 clips of attack matcha are removed"
    ]


def test_protocols_alone(project, tmp_path):
    lines = labelled()["protocol.txt"].splitlines(keepends=True)
    arena = "file_name,label\n" + "".join(
        f"/x/c{n}.flac,{'spoof' if n % 3 else 'bonafide'}\n" for n in range(6)
    )
    write(tmp_path, {"all.txt": "".join(lines), "few.txt": "".join(lines[2:]), "arena.csv": arena})
    assert entries(manilock.diff(tmp_path / "all.txt", tmp_path / "few.txt")) == [
        ("c0", None, None, None),
        ("c1", None, None, None),
    ]
    manilock.pin("lab", write(tmp_path / "c", labelled()), protocol="protocol.txt")
    assert manilock.diff("lab", tmp_path / "arena.csv").same


def test_a_list_of_hashes(project, tmp_path):
    files = labelled()
    manilock.pin("lab", write(tmp_path / "c", files), protocol="protocol.txt")
    files = {p: d for p, d in files.items() if p != "protocol.txt"} | {"wav/c1.wav": clip(2)}
    sums = "".join(
        f"{hashlib.sha256(data).hexdigest()}  ./{path}\n" for path, data in files.items()
    )
    assert entries(manilock.diff("lab", write(tmp_path, {"SUMS": sums}) / "SUMS")) == [
        ("c1", "c1", "misplaced", "c2")
    ]


def test_a_changed_file_that_may_be_the_protocol_is_a_difference(project, tmp_path):
    a = write(tmp_path / "a", labelled())
    b = write(
        tmp_path / "b",
        labelled() | {"protocol.txt": labelled()["protocol.txt"].replace("\n", "\r\n")},
    )
    assert not manilock.diff(a, b).same
    assert manilock.diff(a, b, protocol="protocol.txt").same


def test_checkpoints_differ_by_their_files(project, tmp_path):
    a, b = (write(tmp_path / name, {"model.pth": name, "config.json": "{}"}) for name in "ab")
    result = manilock.diff(a, b)
    assert (result.same, [(f.path, f.change) for f in result.files]) == (
        False,
        [("model.pth", "changed")],
    )


def test_no_argument_compares_every_pin_with_its_data(sides):
    manilock.pin("p", sides[0])
    manilock.pin("q", sides[1])
    assert manilock.diff().same
    write(sides[1], {"deeper/more.wav": clip("more")})
    assert [(c.pin, c.a, c.b) for c in manilock.diff().clips] == [("q", None, "deeper/more")]


def test_a_pin_in_git(sides):
    manilock.pin("p", sides[0])
    for command in ("init -q", "add .", "commit -qm pinned"):
        subprocess.run(["git", *command.split()], check=True)
    (sides[0] / "gone.wav").unlink()
    manilock.pin("p", update=True, reason="one fewer")
    assert entries(manilock.diff("git:HEAD:p", "p")) == [("gone", None, None, None)]
    tracked = subprocess.run(["git", "ls-files"], capture_output=True, text=True).stdout
    assert ".manilock" not in tracked
    with pytest.raises(manilock.UsageError, match="Check the revision"):
        manilock.diff("git:nowhere:p", "p")


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_files_that_cannot_be_read_are_never_the_same(project, tmp_path):
    for side in "ab":
        (tmp_path / side).mkdir()
        (tmp_path / side / "x.wav").symlink_to("nowhere")
    (entry,) = manilock.diff(tmp_path / "a", tmp_path / "b").clips
    assert (entry.audio, "a link whose target is gone" in entry.detail) == ("unknown", True)


def test_a_checkpoint_beside_a_clip_still_counts(project, tmp_path):
    a, b = (write(tmp_path / n, {"example.wav": clip(1), f"{n}.pth": n}) for n in "ab")
    assert not manilock.diff(a, b).same


def test_diff_agrees_with_verify_on_odd_copies(project, tmp_path):
    files = labelled()
    outside = write(tmp_path, {"list.txt": files.pop("protocol.txt")}) / "list.txt"
    root = write(tmp_path / "c", {"all.zip": zipped(files)})
    manilock.pin("lab", root, protocol=outside)
    write(root, files)
    assert (manilock.verify().ok, manilock.diff("lab").same) == (True, True)
    assert manilock.pin("lab").status == "unchanged"
    write(root, {"list.txt": "another list"})
    assert (manilock.verify().ok, manilock.diff("lab").same) == (False, False)
    (root / "list.txt").unlink()
    outside.unlink()
    assert "manilock link --protocol" in manilock.verify().pins[0].problems[0].detail
    assert not manilock.diff("lab").same


def test_a_pin_is_the_same_as_its_own_source_and_protocol(project, tmp_path):
    root = write(tmp_path / "c", labelled() | {"protocol.txt": "c0 1\nc1 0\nc2 0\nc3 1\n"})
    manilock.pin("drawn", root, protocol="protocol.txt", sample=2)
    assert manilock.diff("drawn", root).same
    manilock.pin("lab", root, protocol="protocol.txt", bonafide="1")
    assert manilock.diff("lab", root / "protocol.txt").same
