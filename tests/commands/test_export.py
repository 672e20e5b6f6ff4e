"""Each export, read by the tool that it is for."""

import csv
import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import bagit
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from support.corpora import (
    clip,
    dfadd_benchmark,
    dfadd_clips,
    dfadd_folder,
    labelled,
    rows,
    shard,
    write,
    zipped,
)

import manilock
from manilock.cli.data import export as export_command
from manilock.tables.csv_escape import FORMULA, escape_cell, quoted_csv
from manilock.tables.protocol import read_protocol

AWKWARD = ["=1+1", "+a", "-b", "@c", "a,b", 'say "hi"', "two\nlines", "007", "1e5", "1.50", "3-4"]
AWKWARD += ["'q", "# c", " lead", "trail ", "back\\slash", "cr\rx", "50%", "a;b", "e\u0301", "12"]
LABELS = {f"c{n}": "spoof" if n % 3 else "bonafide" for n in range(6)}


@pytest.fixture
def mine(project, tmp_path):
    root = write(tmp_path / "mine", labelled())
    manilock.pin("mine", root, protocol=root / "protocol.txt")
    return root


@pytest.fixture
def awkward(project, tmp_path):
    root = write(tmp_path / "awkward", {f"{name}.wav": clip(name) for name in AWKWARD})
    manilock.pin("awkward", root)
    return root


@pytest.fixture(params=["zip", "shards"])
def packed(request, project, tmp_path):
    clips = dfadd_clips()
    files = dfadd_benchmark(clips)
    if request.param == "zip":
        files = {"all.zip": zipped(dfadd_folder(clips))}
    root = write(tmp_path / "packed", files)
    manilock.pin("dfadd@packed", root, partial=True)
    return root


def pin_labelled(tmp_path, names, label="spoof", speaker="s", **options):
    root = write(tmp_path / "odd", {f"{name}.wav": clip(name) for name in names})
    table = [(f"{name}.wav", label, speaker) for name in names]
    Path("odd.csv").write_bytes(quoted_csv(["file", "label", "speaker"], table))
    manilock.pin("odd", root, protocol="odd.csv", **options)
    return root


def labels_of(result):
    return {r["id"]: r["label"] for r in rows(".", result.manifest) if r["role"] == "clip"}


def check_sums(file, folder):
    words = ["sha256sum", "-c", "--strict", Path(file).absolute()]
    return subprocess.run(words, cwd=folder, capture_output=True)


def test_sha256sum_accepts_every_name_and_notices_a_change(awkward):
    manilock.export("awkward", "sha256sum", "SUMS")
    done = check_sums("SUMS", awkward)
    assert (done.returncode, done.stdout.count(b": OK\n")) == (0, len(AWKWARD))
    assert manilock.diff("awkward", "SUMS").same
    (awkward / "007.wav").write_bytes(clip("other"))
    assert check_sums("SUMS", awkward).returncode == 1


def test_exports_from_the_manifest_need_no_data(mine, move_house):
    move_house()
    for format in ("sha256sum", "csv", "croissant", "asvspoof"):
        assert not manilock.export("mine", format, format).verified
    assert check_sums("sha256sum", mine).returncode == 0
    with pytest.raises(manilock.SourceError, match="manilock link mine"):
        manilock.export("mine", "bagit", "bag")


def test_packed_clips_are_laid_out_or_the_way_is_given(packed, tmp_path):
    name = "dfadd@packed"
    assert f"manilock fetch {name} --to DIR" in manilock.export(name, "sha256sum", "SUMS").notes[0]
    manilock.export(name, "csv", "clips.csv")
    again = manilock.pin("dfadd@csv", packed, protocol="clips.csv")
    assert again.digest == manilock.export(name, "bagit", "bag").digest
    assert manilock.pin("bare", "bag/data", protocol="bag/clips.csv").digest == again.digest
    assert not manilock.diff(name, "clips.csv").files
    bagit.Bag("bag").validate()
    assert check_sums("SUMS", "bag/data").returncode == 0
    for side in ("bag", "bag/manifest-sha256.txt", "SUMS", "clips.csv"):
        assert manilock.diff(name, side).same, side

    with pytest.raises(manilock.UsageError, match=f"manilock fetch {name} --to DIR"):
        manilock.export(name, "arena", "arena.csv")
    manilock.fetch(name, to=tmp_path / "loose")
    manilock.export(name, "arena", "arena.csv")
    assert manilock.diff(name, "arena.csv").same


def test_the_csv_gives_the_same_digest_for_awkward_ids(awkward):
    exported = manilock.export("awkward", "csv", "clips.csv")
    assert manilock.pin("again", awkward, protocol="clips.csv").digest == exported.digest
    with open("clips.csv", newline="", encoding="utf-8") as stream:
        table = list(csv.DictReader(stream))
    assert not [cell for row in table for cell in row.values() if FORMULA.match(cell)]
    assert {"'=1+1", "'007", "'1e5", "'1.50", "'3-4", "'50%", "12", "a,b"} <= {
        row["id"] for row in table
    }


def test_the_csv_carries_awkward_fields_to_bare_files(project, tmp_path):
    audio = [{"bytes": clip(n), "path": f"c{n}.wav"} for n in range(len(AWKWARD))]
    fields = dict.fromkeys(["label", "split", "speaker", "attack"], AWKWARD)
    first = manilock.pin(
        "a", write(tmp_path / "a", {"a.parquet": shard({"audio": audio} | fields)})
    )
    assert len(set(labels_of(first).values())) == len(AWKWARD)
    manilock.export("a", "csv", "clips.csv")
    manilock.fetch("a", to=tmp_path / "bare")
    assert manilock.pin("b", tmp_path / "bare", protocol="clips.csv").digest == first.digest


@given(st.lists(st.text("'\"=-@#,;|\t\r\n\0 \\01.ee\u0301\x85\u2028", min_size=1), min_size=1))
def test_any_text_comes_back_from_a_guarded_cell(values):
    table = [(escape_cell(v), f"{n}.wav", "0", escape_cell(v)) for n, v in enumerate(values)]
    data = quoted_csv(["id", "path", "sha256", "speaker"], table)
    assert read_protocol(data, "t.csv").fields["speaker"] == values


def test_other_protocols_keep_their_apostrophes():
    assert read_protocol(b"file,speaker\n'a.wav,'007\n", "t").fields == {"speaker": ["'007"]}


def test_a_bag_is_valid_and_carries_its_labels(mine):
    result = manilock.export("mine", "bagit", "bag")
    bag = bagit.Bag("bag")
    bag.validate()
    assert (bag.version_info, bag.info["External-Identifier"]) == ((1, 0), result.digest)
    assert manilock.pin("b", "bag/data", protocol="bag/clips.csv").digest == result.digest


def test_a_bag_holds_awkward_names_or_refuses_them(awkward):
    manilock.export("awkward", "bagit", "bag")
    bagit.Bag("bag").validate()
    for side in ("bag", "bag/manifest-sha256.txt"):
        assert manilock.diff("awkward", side).same
    manilock.pin("b", write(awkward.parent / "b", {"a%0Ab.wav": clip(0)}))
    with pytest.raises(manilock.InputError, match="a%0Ab"):
        manilock.export("b", "bagit", "other")


def test_mlcroissant_reads_the_records(mine):
    stated = {"licence": "CC0-1.0", "url": "https://example.org/mine", "creator": "A lab"}
    assert not manilock.export("mine", "croissant", "c.json", **stated).warnings
    script = """if True:
        import json, mlcroissant
        dataset = mlcroissant.Dataset("c.json")
        assert not dataset.metadata.ctx.issues.errors
        print(json.dumps(list(dataset.records("clips"))))
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    records = json.loads(done.stdout)
    assert {r["clips/id"]: r["clips/label"] for r in records} == LABELS

    document = json.loads(Path("c.json").read_text())
    required = "@context @type conformsTo name description license url creator datePublished"
    assert all(document[key] for key in required.split())
    assert [document["license"], document["url"], document["creator"]["name"]] == [
        ["CC0-1.0"],
        stated["url"],
        "A lab",
    ]
    hashes = {r["clips/path"]: r["clips/sha256"] for r in records}
    hashes |= {d["contentUrl"]: d["sha256"] for d in document["distribution"] if "sha256" in d}
    assert hashes == {p: hashlib.sha256((mine / p).read_bytes()).hexdigest() for p in labelled()}


def test_croissant_says_what_nobody_stated(mine):
    assert "--licence, --url, --creator" in manilock.export("mine", "croissant", "c").warnings[0]
    assert json.loads(Path("c").read_text())["license"] == ["Not stated"]


@pytest.mark.parametrize("format", ["arena", "asvspoof"])
def test_protocols_give_back_ids_and_labels(mine, format):
    manilock.export("mine", format, "out")
    assert labels_of(manilock.pin("again", mine, protocol="out")) == LABELS
    first = {
        "arena": ["file_name,label", f"{mine}/wav/c0.wav,bonafide"],
        "asvspoof": ["S0 c0 - - bonafide", "S1 c1 - A01 spoof"],
    }
    assert Path("out").read_text().splitlines()[:2] == first[format]


def test_asvspoof_joins_a_speakers_words(project, tmp_path):
    pin_labelled(tmp_path, ["0", "=1"], speaker="First Last")
    assert "First_Last" in manilock.export("odd", "asvspoof", "out").warnings[0]
    assert Path("out").read_text() == "First_Last 0 - - spoof\nFirst_Last =1 - - spoof\n"


@pytest.mark.parametrize(
    ("format", "name", "options", "why"),
    [
        ("asvspoof", "take 1", {}, "white space"),
        ("asvspoof", "a", {"speaker": "#"}, "misread"),
        ("asvspoof", "a", {"label": "partial"}, "but 'partial'"),
        ("arena", "a", {"label": ""}, "but none"),
        ("arena", "a\nb", {}, "line break"),
        ("lhotse", "a", {"bytes_only": True}, "without --bytes-only"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(project, tmp_path, format, name, options, why):
    pin_labelled(tmp_path, [name], **options)
    with pytest.raises(manilock.InputError, match=why):
        manilock.export("odd", format, "out")
    assert not Path("out").exists()


def test_lhotse_loads_the_audio_and_labels(project, tmp_path):
    if not (python := os.environ.get("LHOTSE_PYTHON")):
        pytest.skip("set LHOTSE_PYTHON to an interpreter that has lhotse, which needs PyTorch")
    root = write(tmp_path / "mine", labelled())
    soundfile.write(root / "wav/c1.wav", np.full((441, 2), 0.25), 22_050)
    manilock.pin("mine", root, protocol=root / "protocol.txt")
    for output in ("cuts.jsonl", "cuts.jsonl.gz", "folder"):
        manilock.export("mine", "lhotse", output)
    script = """if True:
        import json, lhotse
        kinds = "recordings", "supervisions"
        parts = [lhotse.load_manifest(f"folder/{kind}.jsonl.gz") for kind in kinds]
        lhotse.validate_recordings_and_supervisions(*parts, read_data=True)
        for file in ("cuts.jsonl", "cuts.jsonl.gz", "folder/cuts.jsonl.gz"):
            cuts = lhotse.load_manifest(file)
            lhotse.validate(cuts, read_data=True)
            read = {cut.id: [cut.supervisions[0].label, *cut.load_audio().shape] for cut in cuts}
            print(json.dumps(read))
    """
    done = subprocess.run([python, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    expected = {id: [label, 1, 800] for id, label in LABELS.items()} | {"c1": ["spoof", 2, 441]}
    assert list(map(json.loads, done.stdout.splitlines())) == [expected] * 3


@pytest.mark.parametrize("format", ["bagit", "arena", "lhotse"])
def test_changed_data_is_not_exported(mine, format):
    before = set(os.listdir())
    (mine / "wav/c2.wav").write_bytes(clip("other"))
    with pytest.raises(manilock.UnverifiedError, match=r"wav/c2.wav \(changed\)"):
        manilock.export("mine", format, "out")
    assert set(os.listdir()) == before


def test_a_bag_that_fails_half_way_leaves_nothing(mine):
    def spoil(stage, *_):
        if stage == "Writing":
            raise KeyboardInterrupt

    before = set(os.listdir())
    with pytest.raises(KeyboardInterrupt):
        manilock.export("mine", "bagit", "bag", progress=spoil)
    assert set(os.listdir()) == before


def test_nothing_is_written_over_data_or_records(mine):
    write("full", {"keep.txt": "kept"})
    for format, output in [
        ("csv", mine / "protocol.txt"),
        ("csv", "manilock.lock"),
        ("csv", "full"),
        ("bagit", "full"),
        ("bagit", mine / "bag"),
    ]:
        with pytest.raises(manilock.UsageError, match="Will not write"):
            manilock.export("mine", format, output)
    assert manilock.verify().ok


def test_the_command(cli, mine):
    assert tuple(export_command.params[1].type.choices) == tuple(manilock.EXPORT_FORMATS)
    said = cli("export", "mine", "--format", "bagit", "-o", "bag").stdout
    assert said.startswith("Verified and exported mine (6 clips, digest ")
    document = json.loads(cli("export", "--format", "csv", "-o", "c.csv", "--json").stdout)
    assert (document["path"], document["clips"]) == ("c.csv", 6)


@pytest.fixture
def theirs(mine, tmp_path):
    """A colleague's copy, with one clip changed and one renamed."""
    copy = shutil.copytree(mine, tmp_path / "theirs")
    (copy / "wav/c1.wav").write_bytes(clip("other"))
    (copy / "wav/c2.wav").rename(copy / "wav/z.wav")
    return write(copy, {".DS_Store": "litter"})


@pytest.mark.parametrize(
    "line",
    [
        "find . -type f | xargs sha256sum > SUMS",
        "find . -type f | xargs sha256sum --tag > SUMS",
        'find "$PWD" -type f ! -name SUMS | xargs sha256sum --binary > SUMS',
    ],
)
def test_a_colleagues_list_is_a_side(theirs, line):
    subprocess.run(line, shell=True, cwd=theirs, check=True)
    result = manilock.diff("mine", theirs / "SUMS")
    assert [(c.a, c.b, c.audio) for c in result.clips] == [
        ("c1", "c1", "unknown"),
        ("c2", "z", "identical"),
    ]
    assert not result.files
    assert manilock.diff(theirs / "SUMS", theirs).counts.unchanged == 6


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_colleagues_bag_is_a_side(mine, tmp_path):
    bag = shutil.copytree(mine, tmp_path / "bag")
    bagit.make_bag(str(bag))
    for side in (bag, bag / "manifest-sha256.txt"):
        result = manilock.diff("mine", side)
        assert (result.same, result.files, result.counts.unchanged) == (True, (), 6)
    with pytest.raises(manilock.InputError, match="is not a SHA-256"):
        manilock.diff("mine", bag / "manifest-sha512.txt")

    (bag / "data/wav/c1.wav").write_bytes(clip("other"))
    result = manilock.diff("mine", bag)
    assert [c.a for c in result.clips] == ["c1"]
    assert "departs from its own manifest in 1 file (wav/c1.wav)" in result.unchecked[0]
    shutil.rmtree(bag / "data")
    assert manilock.diff(bag, "mine").same


def test_a_list_is_held_to_the_pins_selection(mine):
    manilock.export("mine", "sha256sum", "SUMS")
    manilock.pin("part", mine, protocol=mine / "protocol.txt", where="label=spoof")
    result = manilock.diff("part", "SUMS")
    assert (result.same, result.counts.b) == (True, 4)


def test_a_list_of_archives_is_not_taken_for_an_empty_corpus(mine):
    Path("SUMS").write_text(f"{'0' * 64}  mine.zip\n")
    with pytest.raises(manilock.InputError, match=r"lists no clips, only mine\.zip"):
        manilock.diff("mine", "SUMS")
