"""A corpus of many files takes a path that saves memory, and must give the same results."""

import multiprocessing

import pytest
from support.corpora import clip, labelled, write

import manilock
from manilock.model import columns
from manilock.scan import file_table, snapshot
from manilock.scan.stages import hashes


@pytest.fixture
def corpus(project, tmp_path):
    return write(tmp_path / "corpus", labelled(11))


def lower_limits(monkeypatch):
    for module in (file_table, snapshot, hashes):
        monkeypatch.setattr(module, "MANY_FILES", 4)
    monkeypatch.setattr(columns, "_LARGE_BYTES", 0)


def test_the_pin_and_the_diff_are_the_same(corpus, monkeypatch):
    few = manilock.pin("few", corpus, protocol="protocol.txt")
    lower_limits(monkeypatch)
    many = manilock.pin("many", corpus, protocol="protocol.txt", jobs=2)
    assert (many.version, many.manifest) == (few.version, few.manifest)

    write(corpus, {"wav/c3.wav": clip(3, "FLAC"), "wav/c9.wav": clip(0), "wav/c5.wav": clip(99)})
    changes = {change.a: change.audio for change in manilock.diff("many", jobs=2).clips}
    assert (changes.pop("c3"), changes.pop("c9"), list(changes)) == (
        "repacked",
        "misplaced",
        ["c5"],
    )
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("name", ["c0", "c5", "c9"])
def test_a_file_that_changes_while_being_read_is_noticed_in_any_slice(corpus, monkeypatch, name):
    def overwrite(stage, done, total):
        if stage == "Reading" and done == total:
            write(corpus, {f"wav/{name}.wav": clip(99)})

    lower_limits(monkeypatch)
    with pytest.raises(manilock.SourceError, match=f"{name}.wav changed while being read"):
        manilock.pin("many", corpus, protocol="protocol.txt", jobs=2, progress=overwrite)
