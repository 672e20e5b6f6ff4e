import os
import shutil
import zipfile
from pathlib import Path

import pytest
from support.corpora import (
    clip,
    dfadd_benchmark,
    dfadd_clips,
    dfadd_folder,
    labelled,
    split_zip,
    tarred,
    write,
    zipped,
)

import manilock
from manilock.model.manifest import Manifest
from manilock.scan.extract import rows_to_extract

FILES = labelled()
LARGE = {f"wav/c{n}.wav": clip(n, frames=20_000) for n in range(30)}
LARGE["protocol.txt"] = labelled(30)["protocol.txt"]


def pin(source, name="lab", **options):
    return manilock.pin(name, source, protocol="protocol.txt", **options)


def files_in(folder):
    found = (file for file in Path(folder).rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in found}


def status():
    return manilock.outdated().pins[0].status


def test_a_url_survives_429s_and_a_dropped_connection(web, project, tmp_path, move_house):
    web.files["/a.tar.gz"] = tarred(LARGE, "gz")
    made = pin(web.url.replace("//", "//me:hunter2@") + "/a.tar.gz?download=1&token=hunter2")
    assert made.digest == pin(write(tmp_path / "folder", LARGE), "folder").digest
    assert made.source == f"{web.url}/a.tar.gz?download=1"
    assert "hunter2" not in (project / "manilock.lock").read_text()

    move_house()
    with pytest.raises(manilock.SourceError, match="manilock fetch lab"):
        manilock.verify("lab")
    planned = manilock.fetch("lab", dry_run=True).pins[0]
    assert (planned.status, planned.bytes) == ("planned", len(web.files["/a.tar.gz"]))
    web.fail("GET", 429, times=2)
    web.fail("GET", "drop", times=2)
    assert manilock.fetch("lab").pins[0].status == "fetched"
    assert web.headers[-1]["Range"] == f"bytes={len(web.files['/a.tar.gz']) // 2}-"
    web.stop()
    assert manilock.verify("lab")
    assert manilock.fetch("lab").pins[0].status == "present"


@pytest.mark.parametrize("ranges", [True, False])
def test_a_download_goes_on_where_an_earlier_command_stopped(web, project, ranges):
    web.publish(7, {"a.zip": zipped(LARGE)})
    web.ranges = ranges
    web.fail("content", "drop")
    web.fail("content", 404)
    with pytest.raises(manilock.SourceError, match="404"):
        pin("zenodo:7")
    assert pin("zenodo:7").clips == 30
    assert web.headers[-1]["Range"]


def test_zenodo_locks_the_version_and_checks_its_md5(web, project, move_house):
    web.publish(7, split_zip("a", FILES, 4000))
    made = pin("https://doi.org/10.5281/zenodo.1")
    assert (made.source, made.ref, made.revision) == ("https://zenodo.org/records/1", "1", "7")
    assert status() == "current"
    web.publish(8, split_zip("a", FILES, 4000) | {"README": b"new"})
    assert (status(), manilock.outdated().pins[0].others) == ("moved", ("README",))
    web.publish(9, {"a.zip": zipped(labelled(3))})
    assert (status(), manilock.outdated().ok) == ("changed", False)

    move_house()
    part = "/api/records/7/files/a.z01/content"
    good, web.files[part] = web.files[part], web.files[part][::-1]
    with pytest.raises(manilock.SourceError, match=r"a\.z01 does not match the size"):
        manilock.fetch()
    web.files[part] = good
    assert manilock.fetch().ok
    assert manilock.verify()


def test_a_url_that_now_holds_other_bytes_is_refused_and_a_rebuilt_zip_is_not(
    web, project, move_house
):
    web.files["/a.zip"] = zipped(FILES)
    pin(f"{web.url}/a.zip")
    assert status() == "current"
    lock = (move_house() / "clone/manilock.lock").read_bytes()
    web.files["/a.zip"] = zipped(FILES | {"wav/c1.wav": clip("other")})
    assert status() == "unknown"
    with pytest.raises(
        manilock.SourceError, match=r"not what 'lab' locks: wav/c1\.wav \(changed\)"
    ):
        manilock.fetch()
    assert (Path("manilock.lock").read_bytes(), manilock.show("lab").location) == (lock, None)
    web.files["/a.zip"] = zipped(dict(reversed(FILES.items())), zipfile.ZIP_STORED)
    assert manilock.fetch().ok


def test_a_web_page_is_not_a_corpus(web, project):
    web.files["/login.html"] = b"<html>"
    with pytest.raises(manilock.SourceError, match="is a web page"):
        manilock.pin("lab", f"{web.url}/login.html")


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("archives", [{"a.zip": zipped(LARGE)}, split_zip("a", LARGE, 300_000)])
def test_only_the_selected_members_of_a_remote_zip_are_read(
    web, project, move_house, archives, ranges
):
    web.publish(7, archives)
    pin("zenodo:7", sample=3)
    move_house()
    web.ranges, web.bytes_sent = ranges, 0
    assert manilock.fetch().ok
    assert (web.bytes_sent < sum(map(len, archives.values())) / 4) == ranges
    assert manilock.verify().pins[0].read == 4
    assert manilock.diff("lab").same


def test_a_fresh_clone_fetches_from_the_hub_through_faults(cli, hub, move_house):
    first = hub.commit("datasets/lab/set", FILES)
    cli("pin", "set", "hf://datasets/lab/set", "--protocol", "protocol.txt")
    hub.commit("datasets/lab/set", FILES | {"submissions/x.yaml": "x"})
    assert cli.json("outdated")["pins"][0]["others"] == ["submissions/x.yaml"]
    hub.commit("datasets/lab/set", FILES | {"wav/c1.wav": clip("other")})
    hub.requests.clear()
    assert "wav/c1.wav" in cli("outdated", status=1).stdout
    assert not [request for request in hub.requests if "/api/" not in request]

    move_house()
    hub.fail("/tree/", 429)
    hub.fail("GET /blobs/", "drop")
    assert "Fetching set: up to" in cli("fetch").stderr
    cli("verify")
    root = Path(cli("path", "set").stdout.strip())
    assert root.name == first
    (root / "wav/c2.wav").write_bytes(b"edited in the cache")
    assert cli.json("fetch")["pins"][0]["status"] == "fetched"
    cli("verify")

    move_house()
    del hub.commits["datasets/lab/set", first]
    assert "history was rewritten" in cli("fetch", status=2).stderr


def test_one_split_of_the_authors_zips_comes_by_ranges_from_the_hub(cli, hub, move_house):
    train = {
        f"DATASET_GradTTS/train/s5_{n:03}_GradTTS.wav": clip(n, frames=30_000) for n in range(9)
    }
    archive = zipped(dfadd_folder(dfadd_clips()) | train)
    hub.commit(
        "datasets/isjwdu/DFADD",
        {"DATASET_GradTTS.zip": archive, "data/x.parquet": b"?"},
        commit="dfc1eeab3cb0068db8e87a2b89a1ebd103665b1f",
    )
    cli("pin", "dfadd@authors", "--split", "test", "--partial")
    move_house()
    hub.bytes_sent = 0
    cli("fetch")
    assert hub.bytes_sent < len(archive) / 4
    cli("verify")


def test_a_hub_cache_folder_tells_its_repository_and_commit(cli, hub, tmp_path, move_house):
    commit = hub.commit("datasets/lab/set", FILES)
    made = cli.json("pin", "first", "hf://datasets/lab/set")
    cached = tmp_path / "hub-home/hub/datasets--lab--set"
    hub.requests.clear()
    for name, path in (("repo", cached), ("snapshot", cached / "snapshots" / commit)):
        again = cli.json("pin", name, path)
        assert (again["source"], again["version"]) == ("hf://datasets/lab/set", made["version"])
    assert not hub.requests
    (cached / "snapshots" / commit / "wav/c1.wav").write_bytes(clip("edited"))
    assert "wav/c1.wav is not the file" in cli("pin", "edited", cached, status=2).stderr
    move_house()
    cli("fetch", "snapshot")


def test_to_lays_out_archives_and_shards_and_spares_other_files(project, tmp_path):
    clips = dfadd_clips()
    manilock.pin("dfadd", write(tmp_path / "shards", dfadd_benchmark(clips)), partial=True)
    pin(write(tmp_path, {"a.zip": zipped(FILES)}) / "a.zip")
    mine = write(tmp_path / "mine", {"thesis.tex": "years of work"})
    with pytest.raises(manilock.UsageError, match=r"holds other files: thesis\.tex"):
        manilock.fetch("lab", to=mine)

    assert manilock.fetch(to=tmp_path / "out").ok
    assert files_in(tmp_path / "out/lab") == files_in(write(tmp_path / "expected", FILES))
    assert {data for _, _, data in clips} < set(files_in(tmp_path / "out/dfadd").values())
    assert manilock.path("dfadd") == str(tmp_path / "out/dfadd")
    assert manilock.verify()
    assert manilock.diff().same
    os.unlink(tmp_path / "out/dfadd/vctk/p227_001.wav")
    assert [p.path for p in manilock.verify("dfadd").pins[0].problems] == ["vctk/p227_001.wav"]


@pytest.mark.parametrize(
    "path", ["../x.wav", "/etc/x.wav", "a/../../x.wav", "C:\\x.wav", "..\\x.wav", ".git/hooks/x"]
)
def test_a_manifest_cannot_write_outside_the_target(tmp_path, path):
    manifest = Manifest.from_columns({"path": [path], "sha256": ["0" * 64], "role": ["clip"]})
    with pytest.raises(manilock.ProjectError, match="would leave the target folder"):
        rows_to_extract(manifest, str(tmp_path / "out"))


def test_a_local_pin_is_linked(cli, tmp_path, move_house, monkeypatch):
    files = dict(FILES)
    protocol = write(tmp_path, {"eval.txt": files.pop("protocol.txt")}) / "eval.txt"
    root = write(tmp_path / "corpus", files)
    cli("pin", "my-set@lab", root, "--protocol", protocol)
    assert cli.json("outdated")["pins"][0]["status"] == "local"
    move_house()
    assert "manilock link my-set@lab PATH" in cli("fetch", status=2).stdout
    bad = write(shutil.copytree(root, tmp_path / "bad"), {"wav/c1.wav": "?"})
    cli("link", "my-set@lab", bad, status=1)
    cli("path", status=2)
    cli.json("link", "my-set@lab", root / "wav", "--protocol", protocol)
    assert cli.json("verify")["pins"][0]["read"] == 7
    cli("diff")

    monkeypatch.setenv("MANILOCK_DATA_MY_SET_LAB", str(bad))
    assert cli.json("path")["path"] == str(bad)
    cli("verify", status=1)
    assert len(cli.json("diff", status=1)["clips"]) == 1
    monkeypatch.delenv("MANILOCK_DATA_MY_SET_LAB")
    cli("verify")


def test_a_failed_fetch_leaves_the_location_where_it_was(web, project, tmp_path):
    web.files["/a.zip"] = zipped(FILES)
    pin(f"{web.url}/a.zip")
    manilock.fetch(to=tmp_path / "out")
    write(tmp_path / "out", {"wav/c1.wav": "junk"})
    with pytest.raises(manilock.SourceError, match="Move changed files away"):
        manilock.fetch(to=tmp_path / "out")
    assert (manilock.path(), manilock.verify().ok) == (str(tmp_path / "out"), False)


def test_pinning_again_is_no_change_for_a_copy_of_the_selection_alone(web, project, move_house):
    web.publish(7, {"a.zip": zipped(LARGE)})
    pin("zenodo:7", sample=3)
    move_house()
    manilock.fetch()
    web.stop()
    assert manilock.pin("lab").status == "unchanged"


def test_an_update_never_takes_laid_out_files_for_their_shards(project, tmp_path):
    manilock.pin("lab", write(tmp_path / "shards", dfadd_benchmark(dfadd_clips())))
    manilock.fetch(to=tmp_path / "out")
    assert manilock.pin("lab").status == "unchanged"
    with pytest.raises(manilock.UsageError, match="extracted from shards"):
        manilock.pin("lab", update=True, reason="again")
