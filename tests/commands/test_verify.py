import hashlib
import os
import shutil
import time
import unicodedata

import pytest
from support.corpora import clip, labelled, write

import manilock
from manilock.containers import file_stat as stamps

ACCENTED = "wav/é.wav"


@pytest.fixture
def corpus(project, tmp_path):
    files = labelled() | {ACCENTED: clip("accent")}
    files["protocol.txt"] += "S0 é - - bonafide\n"
    root = write(tmp_path / "corpus", files)
    time.sleep(0.04)  # So that the files' stamps are settled, and --quick has something to trust.
    manilock.pin("lab", root, protocol=root / "protocol.txt")
    return root


@pytest.fixture
def true_ctime(corpus):
    if not manilock.verify(quick=True).pins[0].skipped:
        pytest.skip("the temporary folder's file system keeps no true change time")


def flip(root):
    data = bytearray((root / "wav/c1.wav").read_bytes())
    data[100] ^= 1
    (root / "wav/c1.wav").write_bytes(data)


def flip_and_restore_times(root):
    before = (root / "wav/c1.wav").stat()
    flip(root)
    os.utime(root / "wav/c1.wav", ns=(before.st_atime_ns, before.st_mtime_ns))


def swap(root):
    (root / "wav/c1.wav").rename(root / "spare")
    (root / "wav/c2.wav").rename(root / "wav/c1.wav")
    (root / "spare").rename(root / "wav/c2.wav")


def edit_label(root):
    text = (root / "protocol.txt").read_text("utf-8")
    write(root, {"protocol.txt": text.replace("c1 - A01 spoof", "c1 - - bonafide")})


def lfs_pointer(data):
    oid = hashlib.sha256(data).hexdigest()
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(data)}\n"


def copy_over(root):
    shutil.copytree(root, root.with_name("copy"), copy_function=shutil.copyfile)
    shutil.rmtree(root)
    root.with_name("copy").rename(root)


FAULTS = {
    "flipped byte": (flip, [("wav/c1.wav", "changed")]),
    "flipped byte, times restored": (flip_and_restore_times, [("wav/c1.wav", "changed")]),
    "truncated": (lambda root: os.truncate(root / "wav/c1.wav", 99), [("wav/c1.wav", "changed")]),
    "deleted": (lambda root: (root / "wav/c1.wav").unlink(), [("wav/c1.wav", "missing")]),
    "added": (lambda root: write(root, {"wav/x.wav": clip("x")}), [("wav/x.wav", "new")]),
    "swapped": (swap, [("wav/c1.wav", "changed"), ("wav/c2.wav", "changed")]),
    "edited label": (edit_label, [("protocol.txt", "changed")]),
    "LFS pointer": (
        lambda root: write(root, {"wav/c1.wav": lfs_pointer(clip(1))}),
        [("wav/c1.wav", "pointer")],
    ),
    "renamed, same id": (
        lambda root: (root / "wav/c1.wav").rename(root / "wav/c1.flac"),
        [("wav/c1.flac", "new"), ("wav/c1.wav", "missing")],
    ),
}
HARMLESS = {
    "touch": lambda root: (root / "wav/c1.wav").touch(),
    "cp -r": copy_over,
    "macOS litter": lambda root: write(
        root, {".DS_Store": "x", "wav/._c1.wav": "x", "__MACOSX/wav/._c1.wav": "x"}
    ),
    "NFC to NFD": lambda root: (root / ACCENTED).rename(
        root / unicodedata.normalize("NFD", ACCENTED)
    ),
}


def problems(result):
    return [(problem.path, problem.kind) for problem in result.pins[0].problems]


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_fails_by_name_and_diff_agrees(corpus, name, quick):
    damage, expected = FAULTS[name]
    damage(corpus)
    for _ in range(2):
        result = manilock.verify(quick=quick)
        assert not result
        assert problems(result) == expected
    assert result.pins[0].explain == "manilock diff lab"
    assert not manilock.diff("lab").same


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_change_passes(corpus, name, quick):
    HARMLESS[name](corpus)
    assert manilock.verify(quick=quick)
    assert manilock.diff("lab").same
    assert manilock.pin("lab").status == "unchanged"


def test_problems_say_what_is_known(corpus):
    swap(corpus)
    write(corpus, {"wav/c3.wav": lfs_pointer(clip(3)), "wav/c4.wav": lfs_pointer(b"other")})
    details = [problem.detail for problem in manilock.verify().pins[0].problems]
    advice = "a Git LFS pointer, not the content; run `git lfs pull` there"
    assert details == [
        "it now holds the bytes of wav/c2.wav",
        "it now holds the bytes of wav/c1.wav",
        f"{advice} (it points to the pinned bytes)",
        f"{advice} (it points to other bytes)",
    ]


def test_quick_reads_only_what_moved_and_a_full_check_reads_all(corpus, true_ctime):
    flip(corpus)
    for _ in range(2):
        check = manilock.verify(quick=True).pins[0]
        assert (check.ok, check.read, check.skipped) == (False, 1, 7)
    assert manilock.verify().pins[0].read == 8


def test_quick_does_not_trust_a_file_changed_in_the_instant_of_the_check(corpus, true_ctime):
    soon = time.time() + 60
    os.utime(corpus / "wav/c1.wav", (soon, soon))
    assert manilock.verify()
    assert manilock.verify(quick=True).pins[0].read == 1


def test_quick_reads_where_change_times_cannot_be_believed(corpus, monkeypatch):
    monkeypatch.setattr(stamps, "_RELIABLE_CTIME", frozenset())
    check = manilock.verify(quick=True).pins[0]
    assert (check.ok, check.skipped) == (True, 0)
    assert "keeps no true change time" in check.notes[0]


@pytest.mark.parametrize("damage", ["garbage", "a file in its place"])
def test_an_unusable_cache_only_costs_time(corpus, project, damage):
    cache = project / ".manilock/cache"
    if damage == "garbage":
        for file in cache.iterdir():
            file.write_bytes(b"\xc1 not a cache")
    else:
        shutil.rmtree(cache)
        cache.touch()
    assert manilock.verify(quick=True).pins[0].read == 8
    flip_and_restore_times(corpus)
    assert not manilock.verify(quick=True)


def test_source_checks_a_copy_elsewhere_under_any_top_folder(corpus, tmp_path):
    copy = shutil.copytree(corpus, tmp_path / "scratch/LA")
    assert manilock.verify(source=copy)
    assert manilock.verify(source=copy.parent)
    flip(copy)
    assert problems(manilock.verify(source=copy.parent)) == [("wav/c1.wav", "changed")]
    assert manilock.verify()


def test_a_renamed_folder_fails_in_the_pinned_place(project, tmp_path):
    root = write(tmp_path / "corpus", {"real/a.wav": clip(1)})
    manilock.pin("lab", root)
    (root / "real").rename(root / "fake")
    assert problems(manilock.verify()) == [("fake/a.wav", "new"), ("real/a.wav", "missing")]


def test_a_source_out_of_reach_is_an_error_not_a_verdict(corpus):
    shutil.rmtree(corpus)
    with pytest.raises(manilock.SourceError, match="mounted"):
        manilock.verify()
    corpus.mkdir()
    with pytest.raises(manilock.SourceError, match="is empty"):
        manilock.verify()


def test_an_outside_protocol_is_checked_where_it_is_linked(project, tmp_path):
    files = labelled()
    protocol = write(tmp_path, {"lists/eval.txt": files.pop("protocol.txt")}) / "lists/eval.txt"
    root = write(tmp_path / "corpus", files)
    manilock.pin("lab", root, protocol=protocol)
    protocol.write_text(protocol.read_text().replace("A01 spoof", "- bonafide"))
    assert problems(manilock.verify()) == [("eval.txt", "changed")]
    assert {clip.fields for clip in manilock.diff("lab").clips} == {("label", "attack")}

    shutil.rmtree(project / ".manilock")
    with pytest.raises(manilock.SourceError, match="its place here is not known"):
        manilock.verify(source=root)


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links and pipes")
def test_links_pipes_and_odd_names(corpus, tmp_path):
    (corpus / "wav/c1.wav").rename(tmp_path / "blob")
    (corpus / "wav/c1.wav").symlink_to(tmp_path / "blob")
    (corpus / "wav/up").symlink_to("..")
    assert manilock.verify()

    (tmp_path / "blob").unlink()
    (corpus / "wav/c2.wav").unlink()
    os.mkfifo(corpus / "wav/c2.wav")
    (corpus / "wav/c3.wav").unlink()
    (corpus / "wav/c3.wav").symlink_to("../.git/annex/objects/aa/bb/MD5E-s1--x/MD5E-s1--x")
    assert problems(manilock.verify()) == [
        ("wav/c1.wav", "missing"),
        ("wav/c2.wav", "unreadable"),
        ("wav/c3.wav", "pointer"),
    ]


def test_a_case_collision_is_warned_of_and_then_named(project, tmp_path):
    root = write(tmp_path / "corpus", {"a.wav": clip(1), "A.wav": clip(2)})
    if len(list(root.iterdir())) == 1:
        pytest.skip("this file system ignores letter case")
    assert "differ only in letter case" in manilock.pin("lab", root).warnings[0]
    (root / "A.wav").unlink()
    assert "a.wav differs only in letter case" in manilock.verify().pins[0].problems[0].detail
