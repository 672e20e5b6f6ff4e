"""Large manifests are split into parts, and earlier versions cost only what changed."""

import shutil
import subprocess
from pathlib import Path

import pandas
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import verifier
from support.corpora import clip, write

import manilock
from manilock import ProjectError
from manilock.model import parquet
from manilock.model.manifest import Manifest
from manilock.model.manifest_delta import compute_delta
from manilock.project.project import Project
from manilock.project.table_store import apply_stored_delta, delta_name

CLIPS = 300
BASE = f"manifests/{'0' * 64}.parquet"


def write_protocol(corpus, flipped=(), clips=range(CLIPS)):
    labels = ("bonafide" if (n % 3 == 0) != (n in flipped) else "spoof" for n in clips)
    rows = (f"c{n:03},{label}\n" for n, label in zip(clips, labels, strict=True))
    (corpus / "labels.csv").write_text("name,label\n" + "".join(rows))


def update(corpus, flipped, name="mine"):
    write_protocol(corpus, flipped)
    return manilock.pin(name, update=True, reason="A label was wrong")


def stored(project):
    files = (project / "manifests").rglob("*")
    return {file: file.stat().st_size for file in files if file.is_file()}


def git(*words):
    return subprocess.run(["git", *words], check=True, capture_output=True, text=True).stdout


def commit():
    git("add", "--all")
    git("commit", "-qm", "Change")


@pytest.fixture
def corpus(project, tmp_path):
    folder = write(
        tmp_path / "corpus", {f"c{n:03}.wav": clip(n, frames=4000) for n in range(CLIPS)}
    )
    write_protocol(folder)
    return folder


@pytest.fixture(params=["file", "parts"])
def first(request, corpus, monkeypatch):
    if request.param == "parts":
        monkeypatch.setattr(parquet, "MAX_FILE_BYTES", 60_000)
    pinned = manilock.pin("mine", corpus, protocol="labels.csv")
    assert Path(pinned.manifest).is_dir() == (request.param == "parts")
    return pinned


def test_ten_updates_cost_little_and_every_version_opens(cli, project, corpus, first, move_house):
    size, frames = sum(stored(project).values()), [pandas.read_parquet(first.manifest)]
    for count in range(1, 11):
        frames.append(pandas.read_parquet(update(corpus, range(count)).manifest))
    assert sum(stored(project).values()) < 1.2 * size
    assert verifier.faults(project, "mine", corpus) == []
    move_house()
    assert manilock.check().ok
    for age in range(1, 11):
        assert manilock.diff(f"mine~{age}", "mine").counts.fields == age
        again = pandas.read_parquet(manilock.show(f"mine~{age}").manifest)
        pandas.testing.assert_frame_equal(again, frames[-1 - age])
    assert cli.json("show", "mine~10")["digest"] == first.digest
    assert cli.json("diff", first.manifest, "mine", status=1)["counts"]["fields"] == 10


def test_added_removed_and_altered_clips_cost_only_themselves(project, corpus, first):
    size, before = sum(stored(project).values()), pandas.read_parquet(first.manifest)
    (corpus / "c000.wav").unlink()
    write(corpus, {"c150.wav": clip("other"), f"c{CLIPS}.wav": clip("new")})
    write_protocol(corpus, clips=range(1, CLIPS + 1))
    manilock.pin("mine", update=True, reason="Release 2")
    assert sum(stored(project).values()) < 1.15 * size
    pandas.testing.assert_frame_equal(pandas.read_parquet(manilock.show("mine~1").manifest), before)


def test_no_part_is_above_the_limit_however_wide_the_rows(project, corpus, monkeypatch):
    monkeypatch.setattr(parquet, "MAX_FILE_BYTES", 100_000)
    rows = (f"c{n:03},spoof,{clip(n).hex() if n > 200 else ''}\n" for n in range(CLIPS))
    (corpus / "labels.csv").write_text("name,label,notes\n" + "".join(rows))
    pinned = manilock.pin("mine", corpus, protocol="labels.csv")
    assert len(stored(project)) > 2 and max(stored(project).values()) <= 100_000
    assert list(pandas.read_parquet(pinned.manifest)["id"][:CLIPS]) == [
        f"c{n:03}" for n in range(CLIPS)
    ]


def test_a_manifest_is_a_side_by_path_and_in_git(cli, tmp_path, corpus, first):
    sent = tmp_path / "theirs.parquet"
    (shutil.copytree if Path(first.manifest).is_dir() else shutil.copy)(first.manifest, sent)
    git("init", "-q")
    commit()
    update(corpus, [1])
    assert "is not. Add it" in manilock.check().problems[0]
    commit()
    assert manilock.check().ok
    for side in (sent, "git:HEAD~1:mine"):
        assert cli.json("diff", side, "git:HEAD:mine", status=1)["counts"]["fields"] == 1


def test_a_version_that_another_pin_is_at_stays_whole(corpus, first):
    assert manilock.pin("twin", corpus, protocol="labels.csv").manifest == first.manifest
    update(corpus, [1])
    assert Path(first.manifest).exists()
    update(corpus, [2], "twin")
    assert not Path(first.manifest).exists() and manilock.check().ok


def test_a_version_with_other_audio_stays_whole(corpus):
    first = manilock.pin("mine", corpus, protocol="labels.csv")
    write(corpus, {f"c{n:03}.wav": clip(-n - 1 + 2**20, frames=4000) for n in range(CLIPS)})
    update(corpus, [])
    assert Path(first.manifest).exists()


def test_a_change_can_be_taken_back_and_made_again(corpus, first):
    for flipped in ([1], [], [1], [], [2]):
        assert Path(update(corpus, flipped).manifest).exists()
        assert manilock.check().ok
    assert manilock.diff("mine~5", "mine~1").same


def test_an_earlier_lock_still_verifies(project, corpus, first):
    lock = (project / "manilock.lock").read_bytes()
    update(corpus, [1])
    (project / "manilock.lock").write_bytes(lock)
    assert not manilock.verify().ok
    write_protocol(corpus)
    assert manilock.verify().ok and manilock.verify(quick=True).ok
    again = manilock.pin("mine")
    assert len(pandas.read_parquet(again.manifest)) == CLIPS + 1
    update(corpus, [2])
    assert manilock.check().ok


def test_branches_that_update_and_cite_one_version_merge(cli, corpus, first):
    git("init", "-qb", "main")
    commit()
    git("checkout", "-qb", "other")
    manilock.pin("zeta", corpus, protocol="labels.csv")
    cli("run", "mine", "--", "true")
    commit()
    git("checkout", "-q", "main")
    update(corpus, [1])
    commit()
    git("merge", "-q", "other")
    assert manilock.check().ok
    assert manilock.diff("git:HEAD:zeta", "mine~1").same
    cli("show", "last")


def test_branches_that_each_move_a_pin_to_the_others_manifest_merge(corpus, first):
    write_protocol(corpus, [1])
    manilock.pin("zeta", corpus, protocol="labels.csv")
    git("init", "-qb", "main")
    commit()
    git("checkout", "-qb", "other")
    update(corpus, [1])
    commit()
    git("checkout", "-q", "main")
    update(corpus, [], "zeta")
    commit()
    git("merge", "-q", "other")
    assert manilock.check().ok
    assert manilock.diff("mine~1", "zeta").same


def test_two_pins_of_one_corpus_cost_little_too(project, corpus, first):
    size = sum(stored(project).values())
    manilock.pin("mine@arena", corpus, protocol="labels.csv", transform="arena")
    for flipped in ([1], [], [1], [2]):
        update(corpus, flipped)
        update(corpus, flipped, "mine@arena")
    assert sum(stored(project).values()) < 1.2 * size
    assert manilock.check().ok


def test_the_printed_command_restores_a_delta(project, corpus, first):
    update(corpus, [1])
    git("init", "-q")
    commit()
    next(project.glob("manifests/*.delta")).unlink()
    with pytest.raises(ProjectError) as error:
        manilock.diff("mine~1", "mine")
    subprocess.run(str(error.value).rpartition(": ")[2], shell=True, check=True)
    assert manilock.diff("mine~1", "mine").counts.fields == 1


def test_deltas_that_lead_in_a_circle_are_named(project, corpus, first):
    update(corpus, [1])
    update(corpus, [])
    shutil.move(first.manifest, project / "elsewhere")
    with pytest.raises(ProjectError, match="which a merge can cause"):
        manilock.verify()


@pytest.mark.parametrize("damage", ["flipped", "base missing", "missing", "another's"])
def test_a_damaged_chain_is_named(project, corpus, first, damage):
    second = update(corpus, [1])
    update(corpus, [2])
    assert manilock.check().ok
    (oldest,), (middle,) = (
        project.glob(f"{pinned.manifest.removesuffix('.parquet')}.*.delta")
        for pinned in (first, second)
    )
    if damage == "flipped":
        oldest.write_bytes(oldest.read_bytes().replace(b"spoof", b"spooF"))
    elif damage == "base missing":
        middle.unlink()
    else:
        oldest.unlink()
    if damage == "another's":
        Path(delta_name(first.manifest, middle.read_bytes())).write_bytes(middle.read_bytes())
    words = {
        "flipped": "damaged or swapped",
        "base missing": f"differences from {second.manifest}",
        "missing": f'git checkout -- "{first.manifest.removesuffix("parquet")}*"',
        "another's": "does not give the digest",
    }
    with pytest.raises(ProjectError, match=words[damage]):
        manilock.diff("mine~2", "mine")
    assert manilock.verify().ok


@pytest.mark.parametrize("damage", ["last missing", "swapped"])
def test_a_damaged_folder_of_parts_is_refused(corpus, monkeypatch, damage):
    monkeypatch.setattr(parquet, "MAX_FILE_BYTES", 60_000)
    folder = Path(manilock.pin("mine", corpus, protocol="labels.csv").manifest)
    write(folder, {".DS_Store": b"x"})
    assert manilock.verify().ok
    parts = sorted(folder.glob("part-*"))
    if damage == "swapped":
        parts[0].write_bytes(parts[1].read_bytes())
    else:
        parts[-1].unlink()
    with pytest.raises(ProjectError, match="does not have the SHA-256"):
        manilock.verify(quick=True)


def test_a_project_inside_its_source_does_not_pin_its_own_tables(corpus, monkeypatch):
    monkeypatch.setattr(parquet, "MAX_FILE_BYTES", 60_000)
    monkeypatch.chdir(corpus)
    manilock.pin("mine", ".", protocol="labels.csv")
    assert update(corpus, [1]).counts.sidecars == 1
    assert list(corpus.glob("manifests/*.delta")) and manilock.verify().ok


def manifests():
    text = st.sampled_from([None, "", "a", "b", "c"])
    row = {"id": text, "path": st.sampled_from("abcd"), "sha256": text, "label": text}
    row |= {"peak": st.sampled_from([None, 0.5, 1.0]), "outside": st.sampled_from([None, True])}

    def build(rows, others):
        columns = {name: [values[name] for values in rows] for name in row}
        return Manifest.from_columns(columns | dict.fromkeys(others, columns["label"][::-1]))

    rows = st.lists(st.fixed_dictionaries(row), min_size=1, max_size=8)
    return st.builds(build, rows, st.sets(st.sampled_from(["x", "set:x", "base_row"])))


@given(manifests(), manifests())
def test_a_delta_gives_back_every_value(old, base):
    data = parquet.write_compact(compute_delta(old, base, BASE))
    assert apply_stored_delta(data, base, 0, "a delta").table.equals(old.table)


@pytest.mark.parametrize(
    "columns",
    [
        {"base_row": [0, 0]},
        {"base_row": [CLIPS + 1]},
        {"base_row": [-1]},
        {"base_row": [0], "set:size": ["large"]},
        {"set:label": ["spoof"]},
    ],
)
def test_a_delta_that_manilock_never_writes_is_refused(corpus, columns):
    manilock.pin("mine", corpus, protocol="labels.csv")
    project = Project.find(None)
    base = project.manifest(project.pins()["mine"])
    metadata = compute_delta(base, base, BASE).schema.metadata
    data = parquet.write_compact(pa.table(columns, metadata=metadata))
    with pytest.raises(ProjectError, match="not a delta that manilock writes"):
        apply_stored_delta(data, base, 0, "a delta")
