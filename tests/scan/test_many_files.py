"""A corpus of many files takes a path that saves memory, and must give the same results."""

import multiprocessing
from unittest import mock

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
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
    monkeypatch.setattr(columns, "_MIN_RUN", 2)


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


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 10))), st.sampled_from([1, 3, 99]))
def test_columns_are_taken_alike_by_slices_and_by_rows(runs, min_run):
    rows = pa.array([row for start, n in runs for row in range(start, start + n)], pa.uint64())
    column = pa.chunked_array([["a", None, "b"], list(map(str, range(27)))])
    with mock.patch.object(columns, "_MIN_RUN", min_run):
        assert columns.take_columns({"x": column}, rows)["x"].equals(column.take(rows))


@pytest.mark.parametrize("files", [{}, {"README": "A sidecar that sorts first."}])
def test_numbered_clips_in_runs_give_the_same_pin(project, tmp_path, monkeypatch, files):
    corpus = write(tmp_path / "numbered", files | {f"c{n}.wav": clip(n % 8) for n in range(9)})
    few = manilock.pin("few", corpus)
    lower_limits(monkeypatch)
    assert manilock.pin("many", corpus).manifest == few.manifest
    assert manilock.diff("few", corpus).same
