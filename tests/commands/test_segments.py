"""Clips that are parts of one file, in every command."""

import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import verifier
from support.corpora import rows, write, zipped
from support.sounds import RATE, encoded
from support.toolkits import (
    UTTERANCES,
    assert_is_the_corpus,
    nemo_lines,
    recording,
    samples_of,
    write_audio,
    write_kaldi,
)

import manilock

AUDIO_COLUMNS = ("frames", "samples_hash", "sketch", "peak", "clipped", "leading_silence_ms")


def pin(name, utterances=UTTERANCES, source="data", **options):
    Path(f"{name}.json").write_text(nemo_lines(utterances))
    return manilock.pin(name, source, protocol=f"{name}.json", **options)


@pytest.fixture
def talks(project):
    write_audio(project / "data")
    return pin("talks")


def moved(index, start, end):
    utterances = list(UTTERANCES)
    utterances[index] = utterances[index]._replace(start=start, end=end)
    return utterances


def test_a_segment_is_measured_as_its_own_file_would_be(talks, project):
    write(
        project / "cut", {f"{u.id}.flac": encoded(samples_of(u), format="FLAC") for u in UTTERANCES}
    )
    tables = (rows(project, result.manifest) for result in (talks, manilock.pin("cut", "cut")))
    ours, theirs = ([[r[c] for c in AUDIO_COLUMNS] for r in table if r["id"]] for table in tables)
    assert ours == theirs
    assert manilock.diff("talks", "cut").counts.repacked == 4
    files = [*Path("data/wav").iterdir(), Path("talks.json")]
    assert talks.counts.bytes == sum(file.stat().st_size for file in files)
    assert verifier.faults(project, "talks", project / "data") == []


def test_each_file_is_verified_once_and_a_change_stops_load(talks, cli):
    assert cli.json("verify")["pins"][0]["read"] == 3
    clips = manilock.load("talks")
    assert clips["ann-1"].path == ""
    Path("data/wav/talk.flac").write_bytes(encoded(recording("talk") / 2, format="FLAC"))
    assert [problem.path for problem in manilock.verify("talks").pins[0].problems] == [
        "wav/talk.flac"
    ]
    with pytest.raises(manilock.InputError, match="not the pinned ones"):
        clips["ann-2"]
    diff = manilock.diff("talks")
    assert {clip.a: clip.causes for clip in diff.clips} == dict.fromkeys(
        ["ann-1", "ann-2", "bob-2"], ("gain",)
    )


def test_other_bounds_in_the_same_file_are_a_difference(talks, project):
    other = pin("other", moved(1, 1.25, 2.5))
    assert other.digest != talks.digest
    for side in ("other", "other.json", write_kaldi(project / "kaldi", moved(1, 1.25, 2.5))):
        assert [clip.a for clip in manilock.diff("talks", side).clips] == ["ann-2"]
    assert [clip.a for clip in manilock.diff("talks.json", "other.json").clips] == ["ann-2"]
    assert manilock.diff("talks", "data").same
    manilock.export("talks", "csv", "talks.csv")
    assert not manilock.diff("other", "talks.csv").same
    Path("talks.json").write_text(nemo_lines(moved(1, 1.25, 2.5)))
    with pytest.raises(manilock.PinChangeError, match="Segments with other bounds: ann-2"):
        manilock.pin("talks", "data")


def test_the_same_bounds_in_a_file_of_the_same_name_are_a_difference(project, cli):
    samples = np.linspace(-0.5, 0.5, RATE)
    for folder, sign in (("p", 1), ("q", -1)):
        (project / "data" / folder).mkdir(parents=True)
        soundfile.write(f"data/{folder}/a.wav", sign * samples, RATE)
    text = "id,file,start,end\nu,{}/a.wav,0,0.5\nv,{}/a.wav,0,0.5\n"
    for name, folders in {"ours": "pq", "swapped": "qp", "moved": ("/x/p", "/x/q")}.items():
        Path(f"{name}.csv").write_text(text.format(*folders))
    manilock.pin("ours", "data", protocol="ours.csv")
    assert "p/a (0-8000 samples)" in cli("diff", "ours", "swapped.csv", status=1).stdout
    for side in ("ours", "ours.csv"):
        assert [clip.a for clip in manilock.diff(side, "swapped.csv").clips] == ["u", "v"]
        assert manilock.diff(side, "moved.csv").same and manilock.diff("moved.csv", side).same


def test_a_map_that_joins_a_kaldi_folder_is_a_change(talks, project):
    manilock.pin("kaldi", "data", protocol=write_kaldi(project / "kaldi"))
    (project / "kaldi/utt2dur").write_text("ann-2 1.0\n")
    assert manilock.verify("kaldi")
    (project / "kaldi/utt2split").write_text("ann-2 test\n")
    [problem] = manilock.verify("kaldi").pins[0].problems
    assert (Path(problem.path).name, problem.kind) == ("utt2split", "new")


def test_the_files_own_columns_are_not_taken_from_a_segments(talks):
    Path("whole.csv").write_text("file,label\ntalk.flac,real\n")
    result = manilock.pin("talks", "data", protocol="whole.csv", update=True, reason="Whole")
    assert result.counts.seconds == 6


def test_a_segment_that_covers_its_file_is_that_file(talks):
    Path("a.csv").write_text("file,start,end\ntalk.flac,0,6.2\ncall.flac,0,-1\n")
    assert manilock.pin("a", "data", protocol="a.csv").digest == manilock.pin("b", "data").digest


def test_only_frames_that_two_splits_share_are_a_leak(talks):
    assert not {"duplicate", "label-conflict"} & {f.kind for f in manilock.audit("talks").findings}
    pin("c@test", UTTERANCES[1:2])
    for number, (start, end, leaks) in enumerate([(0, 1.25, 0), (0, 1.3, 1), (0, 6, 1)]):
        pin(f"c{number}@train", moved(0, start, end)[:1])
        findings = manilock.audit(f"c{number}@train", "c@test").findings
        assert sum(f.kind == "leak" and f.severity == "invalid" for f in findings) == leaks


def test_a_selection_leaves_out_files_with_no_segment(talks):
    pin("ann", where="speaker=ann")
    Path("data/wav/call.flac").unlink()
    assert manilock.verify("ann").ok
    assert_is_the_corpus("ann", UTTERANCES[:2])
    with pytest.raises(manilock.InputError, match="1 of the 4 clips"):
        pin("all")
    assert pin("all", partial=True).counts.absent == 1


def test_segments_in_an_archive_are_loaded_extracted_and_written(talks, project):
    files = {f"wav/{file.name}": file.read_bytes() for file in Path("data/wav").iterdir()}
    Path("data.zip").write_bytes(zipped(files))
    lists = {f"test/{f.name}": f.read_bytes() for f in write_kaldi(project / "kaldi").iterdir()}
    Path("both.zip").write_bytes(zipped(files | lists))
    assert manilock.pin("both", "both.zip", protocol="test/wav.scp").digest == talks.digest
    assert pin("zip", source="data.zip", transform="mono", bytes_only=True).digest == talks.digest
    assert_is_the_corpus("zip")
    manilock.fetch("zip", to="applied", apply=True)
    assert_is_the_corpus("zip@applied")
    manilock.export("zip", "bagit", "bag")
    assert manilock.diff("zip", "bag").same
    pin("other", moved(1, 1.25, 2.5))
    assert not manilock.diff("other", "bag").same
    manilock.fetch("zip", to="unpacked")
    assert manilock.verify("zip").ok
    assert_is_the_corpus("zip")


def test_a_run_is_given_a_file_for_each_segment(talks, cli):
    copy = "import shutil, sys; shutil.copytree(sys.argv[1], 'seen')"
    cli("run", "talks", "--", sys.executable, "-c", copy, "{audio:talks}")
    for utterance in UTTERANCES:
        samples, rate = soundfile.read(f"seen/{utterance.id}.wav")
        assert rate == RATE
        assert np.array_equal(samples, samples_of(utterance))


def test_what_cannot_hold_segments_says_so(talks):
    with pytest.raises(manilock.InputError, match="cut from a longer file"):
        manilock.export("talks", "arena", "arena.csv")
    manilock.export("talks", "sha256sum", "sums.sha256")
    with pytest.raises(manilock.InputError, match="lists whole files"):
        manilock.diff("talks", "sums.sha256")
    Path("scores.txt").write_text("wav/talk.flac 0.5\nwav/call.flac 1.5\n")
    with pytest.raises(manilock.InputError, match="could be any of"):
        manilock.score("talks", "scores.txt")
