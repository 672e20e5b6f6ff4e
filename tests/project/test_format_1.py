"""A project as the first format wrote it. Every later version must take it: never regenerate it."""

import shutil
from pathlib import Path

import manilock
from manilock.project.project import Project

COPIES = {
    "tiny": ("data/folder", None, 6),
    "tiny@shard": ("data/shard.parquet", None, 6),
    "tiny@short": ("data/folder", None, 6),
    "tiny@some": ("data/folder", None, 2),
    "tiny@zip": ("data/corpus.zip", "data/outside.txt", 6),
}


def test_a_project_of_the_first_format_verifies_and_opens_whole(cli, project):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1", project, dirs_exist_ok=True)
    lock = (project / "manilock.lock").read_bytes()
    assert manilock.check().ok
    for name, (source, protocol, clips) in COPIES.items():
        assert manilock.link(name, source, protocol=protocol).ok
        assert manilock.diff(name).same and manilock.show(name)
        assert len(list(manilock.load(name))) == clips
        assert manilock.pin(name).status == "unchanged"
    assert {pin["name"] for pin in cli.json("verify")["pins"]} == COPIES.keys()
    assert (project / "manilock.lock").read_bytes() == lock

    found = Project(project)
    assert found.names(found.pins()["tiny@some"].selection.ids.file) == ["c0", "c1", "c3"]
    assert "Replace the first clip" in cli("log", "tiny").stdout
    assert [clip.a for clip in manilock.diff("tiny~1", "tiny").clips] == ["c0"]
    claim, run = sorted(file.stem for file in project.glob("runs/*"))
    assert "succeeded" in cli("show", run).stdout
    assert "reproduced" in cli("show", claim).stdout
