"""The table of files that the stages of pinning pass on."""

import sys

import pytest

import manilock
from manilock.containers.base import FileRef
from manilock.containers.folder import Folder
from manilock.containers.shard_reader import Shard
from manilock.scan.file_table import FileTable


def test_refs_come_back_from_joined_tables_as_they_went_in():
    folder, shard = Folder("data"), Shard("a.parquet", "data/a.parquet", b"", "audio.bytes", [2])
    loose = [FileRef("a.wav", folder, "a.wav"), FileRef("\xe9.wav", folder, "e\u0301.wav")]
    others = [FileRef("b.wav", shard, 0), FileRef("c.wav", Folder("other"), (2**65, 4))]
    files = FileTable.concat([FileTable.from_refs(loose), FileTable.from_refs(others)])
    assert files.refs() == loose + others
    assert files.values("row") == [ref.row for ref in files.refs()] == [None, None, 0, None]
    assert files.container_names().to_pylist() == [None, None, "a.parquet", None]


def test_a_name_that_is_not_utf_8_keeps_its_key():
    files = FileTable.from_refs([FileRef("._\udcff", Folder("data"), "._\udcff")])
    assert files.refs()[0].key == "._\udcff"


def test_a_flag_is_false_in_rows_that_were_joined_without_it():
    listed = FileTable.from_paths(["a"]).with_columns(listed=True)
    assert FileTable.concat([listed, FileTable.from_paths(["b"])]).values("listed") == [True, False]


def test_a_field_may_have_a_columns_name_but_a_column_must_be_declared():
    files = FileTable.from_paths(["a"]).with_fields({"path": ["b"]})
    assert (files.values("path"), files.field("path").to_pylist()) == (["a"], ["b"])
    with pytest.raises(KeyError):
        files.with_columns(undeclared=True)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such a name.")
def test_a_protocol_whose_name_is_not_utf_8_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a.wav").write_bytes(b"a")
    (tmp_path / "\udcff.csv").write_text("path,label\na.wav,spoof\n")
    with pytest.raises(manilock.InputError, match="is not UTF-8"):
        manilock.pin("mine", "data", protocol="\udcff.csv", bytes_only=True)
    assert not (tmp_path / "manifests").exists()
