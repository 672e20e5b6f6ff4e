"""Which copy of the data and of its protocol is checked."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
import soundfile
import tomli_w
from support.corpora import clip, labelled, write, zipped

import manilock
from manilock.model.base import entry_checksum
from manilock.model.lock import lock_to_document
from manilock.project.project import Project

AUDIO = labelled()
LABELS = AUDIO.pop("protocol.txt")
RELABELLED = LABELS.replace("- bonafide", "A01 spoof", 1)


def pin(project, data, protocol, name="mine", **options):
    write(protocol.parent, {protocol.name: LABELS})
    project.mkdir(parents=True, exist_ok=True)
    return manilock.pin(name, write(data, AUDIO), protocol=protocol, project=project, **options)


def rewrite_lock(project, edit, format=2):
    document = lock_to_document(Project(project).lock())
    for entry in document["pins"].values():
        edit(entry)
        entry["checksum"] = entry_checksum(entry)
    (project / "manilock.lock").write_text(tomli_w.dumps(document | {"format": format}))


def as_format_1(project):
    """Take out what format 1 did not record."""
    rewrite_lock(project, lambda e: (e.pop("data_path", 0), e.pop("protocol_paths", 0)), 1)
    for file in project.glob(".manilock/locations/*"):
        links = json.loads(file.read_text())
        for link in links:
            del link["project"], link["location"]["no_protocol"]
        file.write_text(json.dumps(links))


def places(project, **options):
    [check] = manilock.verify(project=project, **options).pins
    assert check.ok
    return Path(check.location), *map(Path, check.protocols.values())


def clone(project, to):
    return shutil.copytree(project, to, ignore=shutil.ignore_patterns(".manilock"), symlinks=True)


@pytest.mark.parametrize("old", [False, True], ids=["format 2", "format 1"])
@pytest.mark.parametrize("how", [shutil.copytree, shutil.move])
def test_a_copied_or_moved_project_checks_its_own_files(project, tmp_path, how, old):
    first, second = tmp_path / "paper", tmp_path / "deeper/paper2"
    pin(first, first / "data", first / "lists/labels.txt")
    if old:
        as_format_1(first)
    assert places(first, quick=True) == (first / "data", first / "lists/labels.txt")
    how(first, second)
    assert places(second, quick=True) == (second / "data", second / "lists/labels.txt")

    write(second, {"data/wav/c1.wav": clip("other"), "lists/labels.txt": RELABELLED})
    for quick in (True, False):
        problems = manilock.verify(project=second, quick=quick).pins[0].problems
        assert [problem.path for problem in problems] == ["labels.txt", "wav/c1.wav"]
    shutil.rmtree(second / "data")
    with pytest.raises(manilock.SourceError):
        manilock.verify(project=second)


@pytest.mark.parametrize("old", [False, True], ids=["format 2", "format 1"])
@pytest.mark.parametrize("inside_data", [False, True])
def test_data_outside_follows_only_if_it_was_copied_too(project, tmp_path, inside_data, old):
    below = "data/paper" if inside_data else "paper"
    first, both, alone = (tmp_path / name for name in ("first", "both", "alone"))
    pin(first / below, first / "data", first / "labels.txt")
    if old:
        as_format_1(first / below)
    shutil.copytree(first, both)
    shutil.copytree(first / below, alone / "paper")
    assert places(both / below) == (both / "data", both / "labels.txt")
    assert places(first / below) == (first / "data", first / "labels.txt")
    assert places(alone / "paper") == (first / "data", first / "labels.txt")


def test_a_link_to_another_projects_data_is_kept(project, tmp_path):
    other = tmp_path / "other"
    for folder in (other, project):
        pin(folder, other / "data", other / "labels.txt")
    assert places(project) == (other / "data", other / "labels.txt")
    as_format_1(other), as_format_1(project)
    assert places(project) == (other / "data", other / "labels.txt")


def test_a_clone_needs_no_link_also_through_symbolic_links(project, tmp_path):
    (project / "data").symlink_to(write(tmp_path / "disk", AUDIO))
    (tmp_path / "alias").symlink_to(project)
    pin(project, tmp_path / "alias/data", tmp_path / "alias/labels.txt")
    copy = clone(project, tmp_path / "clone")
    assert places(copy) == (copy / "data", copy / "labels.txt")


def test_the_projects_protocol_is_checked_with_any_copy(project, tmp_path, monkeypatch):
    data, spare = tmp_path / "corpus/data", write(tmp_path, {"spare.txt": LABELS}) / "spare.txt"
    pin(project, data, project / "labels.txt")
    copy = clone(project, tmp_path / "clone")
    assert manilock.link("mine", data, project=copy)
    write(copy, {"labels.txt": RELABELLED})
    assert not manilock.verify(project=copy) and not manilock.verify(source=data, project=copy)
    for protocol in (None, False, spare):
        assert not manilock.link("mine", protocol=protocol, project=copy)
    shutil.rmtree(copy / ".manilock")
    monkeypatch.setenv("MANILOCK_DATA_MINE", str(data))
    assert not manilock.verify(project=copy)
    write(copy, {"labels.txt": LABELS})
    assert places(copy) == (data, copy / "labels.txt")


@pytest.mark.parametrize("own", ["labels.txt", "data/labels.txt"])
def test_a_copy_is_judged_by_its_own_protocol(project, tmp_path, own):
    pin(project, project / "data", project / "labels.txt", include="wav/*")
    copy = write(tmp_path / "copy/data", AUDIO)
    assert places(project, source=copy) == (copy, project / "labels.txt")
    write(copy.parent, {own: LABELS})
    assert places(project, source=copy) == (copy, copy.parent / own)
    write(copy.parent, {own: RELABELLED})
    assert not manilock.verify(source=copy)


def test_a_protocol_elsewhere_must_be_linked_or_waived(cli, project, tmp_path, move_house):
    data, labels = tmp_path / "data", tmp_path / "labels.txt"
    pin(project, data, labels)
    move_house()
    done = cli("link", "mine", data, status=2)
    assert "--no-protocol" in done.stderr and "Verified" not in done.stdout
    assert manilock.path("mine") == str(data)
    for quick in (False, True):
        with pytest.raises(manilock.SourceError, match="link mine --protocol FILE"):
            manilock.verify(quick=quick)
    cli("run", "--", "true", "{data:mine}", status=2)

    write(data, {"wav/c1.wav": clip("other")})
    assert f"data  {data}" in cli("verify", status=1).stdout
    write(data, AUDIO)
    assert manilock.link("mine", protocol=False)
    assert "manifest's labels" in cli("verify").stdout.splitlines()[0]
    assert manilock.link("mine", protocol=labels)
    printed = cli("verify").stdout
    assert f"protocol  {labels}" in printed and "manifest's labels" not in printed


def test_fetch_brings_all_data_and_then_says_what_is_left(project, tmp_path, web, move_house):
    web.files["/a.zip"] = zipped(AUDIO)
    labels = write(tmp_path, {"labels.txt": LABELS}) / "labels.txt"
    manilock.pin("a", f"{web.url}/a.zip", protocol=labels)
    manilock.pin("b", f"{web.url}/a.zip")
    move_house()
    for second in ("fetched", "present"):
        result = manilock.fetch()
        assert not result and [pin.status for pin in result.pins] == ["incomplete", second]
    assert manilock.link("a", protocol=labels) and manilock.fetch()
    assert manilock.outdated()
    web.files["/a.zip"] = zipped(labelled())
    assert not manilock.outdated()


def test_fetch_gets_a_recipes_protocol_for_data_that_is_here(project, tmp_path, web, move_house):
    web.files["/keys.txt"] = LABELS.encode()
    rule = {"path": "keys.txt", "url": f"{web.url}/keys.txt"}
    rule["sha256"] = hashlib.sha256(LABELS.encode()).hexdigest()
    write(project, {"r.toml": tomli_w.dumps({"name": "r", "rules": {"protocols": [rule]}})})
    manilock.pin("mine", write(project / "data", AUDIO), recipe="r.toml")
    move_house()
    with pytest.raises(manilock.SourceError, match="manilock fetch mine"):
        manilock.verify()
    assert manilock.fetch(dry_run=True).pins[0].status == "planned"
    assert manilock.fetch() and manilock.verify().pins[0].protocols.keys() == {"keys.txt"}


def test_pinning_again_follows_a_move_but_not_a_second_copy(project, tmp_path):
    version = pin(project, project / "data", project / "labels.txt").version
    lock = (project / "manilock.lock").read_bytes()
    manilock.pin("mine", shutil.copytree("data", "spare"))
    assert (project / "manilock.lock").read_bytes() == lock
    result = manilock.pin("mine", shutil.move("data", "moved"))
    assert (result.status, result.version) == ("unchanged", version)
    assert places(clone(project, tmp_path / "clone"))[0] == tmp_path / "clone/moved"


def test_an_update_moves_a_format_1_pin_to_the_newest_reading(project):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1", project, dirs_exist_ok=True)
    assert manilock.link("tiny", "data/folder")
    manilock.pin("tiny", update=True, reason="Upgrade")
    assert manilock.show("tiny").pin.options.reading == 3


@pytest.mark.parametrize("protocol", [None, "list.csv"])
def test_a_pin_of_the_second_reading_is_read_so_until_it_is_updated(project, monkeypatch, protocol):
    for path in ("data/real/a.wav", "data/fake/b.wav"):
        (project / path).parent.mkdir(parents=True)
        soundfile.write(path, [len(path) / 100, ord(path[5]) / 200] * 8000, 16_000)
    Path("list.csv").write_text("id,file,start,end\nu1,a.wav,0,0.5\nu2,b.wav,0,0.5\n")
    archive = shutil.make_archive("data", "zip", "data")
    with monkeypatch.context() as earlier:
        earlier.setattr("manilock.commands.pin.options.NEWEST_READING", 2)
        manilock.pin("old", archive, protocol=protocol)
    clips = [(clip.id, clip.label, len(clip.audio)) for clip in manilock.load("old")]
    assert clips == [("fake/b", "", 16_000), ("real/a", "", 16_000)]
    assert manilock.diff("old", archive).same
    assert manilock.pin("old", archive, protocol=protocol).status == "unchanged"
    assert manilock.pin("old", update=True, reason="New rules").status == "updated"
    assert not manilock.diff("old~1", "old").same


def test_an_update_records_the_paths_of_a_format_1_pin(project, tmp_path):
    pin(project, project / "data", project / "labels.txt")
    as_format_1(project)
    lock = (project / "manilock.lock").read_bytes()
    manilock.pin("mine", "data", protocol="labels.txt")
    assert (project / "manilock.lock").read_bytes() == lock
    manilock.pin("mine", update=True, reason="Record the paths")
    assert places(clone(project, tmp_path / "clone"))[1] == tmp_path / "clone/labels.txt"


@pytest.mark.parametrize("path", ["../data", "/etc", "a/../..", "C:x", "a\\..\\..", "a\0"])
@pytest.mark.parametrize("key", ["data_path", "protocol_paths"])
def test_a_lock_cannot_point_out_of_the_project(project, key, path):
    pin(project, project / "data", project / "labels.txt")
    value = path if key == "data_path" else {"labels.txt": path}
    rewrite_lock(project, lambda entry: entry.update({key: value}))
    with pytest.raises(manilock.ProjectError, match="leaves the project"):
        manilock.verify()


def test_fetch_writes_only_where_nothing_is_kept(project, tmp_path):
    pin(project, project / "data", project / "labels.txt", transform="aasist")
    for folder in ("data/out", "runs", "manifests/x", ".manilock/x", ".git/x"):
        for apply in (False, True):
            with pytest.raises(manilock.UsageError, match="Will not write"):
                manilock.fetch(to=folder, apply=apply)
    for _ in range(2):
        assert manilock.fetch("mine", to="scratch")
        assert manilock.fetch("mine", to="heard", apply=True)
    copy = shutil.copytree(project, tmp_path / "copy")
    assert manilock.path("mine", project=copy) == str(copy / "scratch")
