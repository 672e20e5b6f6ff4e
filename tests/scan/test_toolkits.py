"""Corpora as Kaldi, NeMo, SpeechBrain, Lhotse, fairseq and `datasets` keep them."""

import gzip
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.corpora import clip, write
from support.sounds import encoded
from support.toolkits import (
    UTTERANCES,
    assert_is_the_corpus,
    json_lines,
    nemo_lines,
    samples_of,
    write_audio,
    write_kaldi,
)

import manilock

SCORES = "ann-1 4\nann-2 1\nbob-1 -1\nbob-2 -4\n"


@pytest.fixture
def audio(project):
    return write_audio(project / "data")


def fields(name, field="label"):
    clips = manilock.load(name)
    return dict(zip(clips.column("id"), clips.column(field), strict=True))


def speechbrain_json():
    return json.dumps(
        {
            u.id: {
                "wav": {"file": f"{{data_root}}/wav/{u.recording}.flac"}
                | dict(zip(("start", "stop"), u.frames, strict=True)),
                "length": u.end - u.start,
                "spk_id": u.speaker,
                "label": u.label,
            }
            for u in UTTERANCES
        },
        indent=2,
    )


def speechbrain_csv():
    rows = (
        f"{u.id},{u.end - u.start},$data_root/wav/{u.recording}.flac,{u.frames[0]},{u.frames[1]},"
        f"{u.speaker},{u.label}\n"
        for u in UTTERANCES
    )
    return "ID,duration,wav,start,stop,spk_id,label\n" + "".join(rows)


def test_every_toolkits_list_gives_one_digest(audio, project):
    write_kaldi(project / "kaldi")
    write_kaldi(audio / "test")
    Path("nemo.json").write_text(nemo_lines())
    Path("nemo.json.gz").write_bytes(gzip.compress(nemo_lines().encode()))
    Path("brain.json").write_text(speechbrain_json())
    Path("brain.csv").write_text(speechbrain_csv())
    Path("scores.txt").write_text(SCORES)
    digest = manilock.pin("first", audio, protocol="kaldi").digest
    assert_is_the_corpus("first")
    manilock.export("first", "csv", "export.csv")
    for output in ("cuts.jsonl.gz", "lhotse"):
        manilock.export("first", "lhotse", output)
    protocols = "kaldi kaldi/wav.scp data/test nemo.json nemo.json.gz brain.json brain.csv"
    protocols += " export.csv cuts.jsonl.gz lhotse lhotse/supervisions.jsonl.gz"
    for number, protocol in enumerate(protocols.split()):
        assert manilock.pin(f"p{number}", audio, protocol=protocol).digest == digest, protocol
        assert manilock.verify(f"p{number}").ok
        assert manilock.score(protocol, "scores.txt", bootstrap=0).eer == 50
        assert manilock.diff("first", protocol).same, protocol
        assert not manilock.audit(protocol).findings


def test_every_command_takes_a_kaldi_folder(audio, project, cli):
    write_kaldi(project / "mine")
    write(project / "results", {"Net/mine.txt": SCORES.encode()})
    assert cli.json("pin", "c", "data", "--protocol", "mine")["clips"] == 4
    cli("link", "c", "--protocol", "mine")
    cli("diff", "c", "data", "--protocol", "mine")
    scores = "--scores", "results/Net/mine.txt"
    assert "50.00" in cli("claim", "x", "--system", "Net", "--protocol", "mine", *scores).stdout
    cli("check")
    table = cli("report", "results", "--protocol", "mine", "--format", "csv", status=1).stdout
    assert "50.00" in table


def test_a_copys_own_segments_are_compared(audio, project):
    manilock.pin("c", audio, protocol=write_kaldi(project / "kaldi"))
    shorter = [*UTTERANCES[:3], UTTERANCES[3]._replace(end=5)]
    write_kaldi(write_audio(project / "elsewhere/copy") / "lists", shorter)
    assert [clip.a for clip in manilock.diff("c", "elsewhere/copy").clips] == ["bob-2"]


def test_real_lhotse_and_datasets_give_the_same_clips(audio):
    if not (python := os.environ.get("LHOTSE_PYTHON")):
        pytest.skip("set LHOTSE_PYTHON to an interpreter that has lhotse, which needs PyTorch")
    datasets = pytest.importorskip("datasets")
    Path("nemo.json").write_text(nemo_lines())
    digest = manilock.pin("nemo", audio, protocol="nemo.json").digest
    manilock.export("nemo", "lhotse", "ours")
    script = f"""if True:
        import lhotse, numpy
        from lhotse import CutSet, Recording, RecordingSet, SupervisionSegment, SupervisionSet
        files = "data/wav/talk.flac", "data/wav/call.flac"
        recordings = RecordingSet.from_recordings(map(Recording.from_file, files))
        supervisions = SupervisionSet.from_segments(
            SupervisionSegment(id, file, start, end - start, speaker=who, custom=dict(label=label))
            for id, file, start, end, label, who in {list(map(tuple, UTTERANCES))}
        )
        recordings.to_file("my_recordings_test.jsonl.gz")
        supervisions.to_file("my_supervisions_test.jsonl.gz")
        cuts = CutSet.from_manifests(recordings, supervisions)
        cuts.to_file("whole.json")
        cuts.trim_to_supervisions().to_file("trimmed.jsonl.gz")
        cuts.resample(8000).to_file("resampled.jsonl")
        cuts.pad(duration=9).to_file("padded.jsonl")
        lhotse.kaldi.export_to_kaldi(recordings, supervisions, "kaldi")
        kinds = "recordings", "supervisions", "cuts"
        *ours, cuts = (lhotse.load_manifest(f"ours/{{kind}}.jsonl.gz") for kind in kinds)
        lhotse.validate_recordings_and_supervisions(*ours, read_data=True)
        lhotse.validate(cuts, read_data=True)
        numpy.savez("loaded.npz", **{{cut.id: cut.load_audio()[0] for cut in cuts}})
    """
    done = subprocess.run([python, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for name in ("my_supervisions_test.jsonl.gz", "whole.json", "trimmed.jsonl.gz"):
        assert manilock.pin(name, audio, protocol=name).digest == digest
        assert_is_the_corpus(name)
    with np.load("loaded.npz") as loaded:
        assert all(np.array_equal(loaded[u.id], samples_of(u)) for u in UTTERANCES)
    for file, why in (
        ("resampled.jsonl", "changed by Resample"),
        ("padded.jsonl", "is a MixedCut"),
        ("kaldi", "command 'ffmpeg"),
    ):
        with pytest.raises(manilock.InputError, match=why):
            manilock.pin("refused", audio, protocol=file)

    columns = {
        "audio": [
            {"bytes": encoded(samples_of(u), format="WAV"), "path": None} for u in UTTERANCES
        ],
        "id": [u.id for u in UTTERANCES],
        "speaker": [u.speaker for u in UTTERANCES],
        "label": [u.label for u in UTTERANCES],
    }
    dataset = datasets.Dataset.from_dict(columns).class_encode_column("label")
    dataset.cast_column("audio", datasets.Audio(decode=False)).to_parquet("shard.parquet")
    manilock.pin("shard", "shard.parquet")
    assert_is_the_corpus("shard")
    assert manilock.diff("nemo", "shard").counts.repacked == len(UTTERANCES)
    dataset.remove_columns("audio").to_parquet("labels.parquet")
    assert manilock.diff("nemo", "labels.parquet").same


def test_kaldi_without_segments_names_files_by_their_utterances(project):
    write(project / "data", {f"a b/{n}.wav": clip(n) for n in range(3)})
    write(
        project / "kaldi",
        {
            "wav.scp": b"7 /x/a b/0.wav\r\n8\t/x/a b/1.wav\n9 /x/a b/2.wav",
            "utt2spk": b"7 ann\n8 bob\n9 bob\n",
            "spk2gender": b"ann f\nbob m\n",
            "text": b"7 bonafide\n8 spoof\n9 spoof\n",
            "feats.scp": b"\xff",
        },
    )
    manilock.pin("c", "data", protocol="kaldi")
    assert fields("c") == {"7": "bonafide", "8": "spoof", "9": "spoof"}
    assert fields("c", "gender") == {"7": "f", "8": "m", "9": "m"}
    for names in ("789", ["/y/a b/0.wav", "/y/a b/1.wav", "/y/a b/2.wav"]):
        Path("s.csv").write_text("".join(f"{name},{-n}.5\n" for n, name in enumerate(names)))
        assert manilock.score("c", "s.csv", bootstrap=0).eer == 0


@pytest.mark.parametrize(
    ("name", "line", "why"),
    [
        ("wav.scp", "x touch ran; cat x.wav |", "wav.scp, line 3: 'x' is the output of the comm"),
        ("wav.scp", "x wav.ark:17", "'x' names no audio file"),
        ("wav.scp", "talk other.wav", "lines 2 and 3: 'talk' is listed twice"),
        ("segments", "x nowhere 0 1", "wav.scp has no recording 'nowhere'"),
        ("segments", "x talk 0 1 1", "one channel"),
        ("segments", "x talk 2 1", "no part of the file"),
        ("segments", "x talk 5 7", "'x' cannot be cut from wav/talk.flac: it lasts 6 s"),
        ("utt2label", "x spoof", "utt2label, line 5: segments has no utterance 'x'"),
    ],
)
def test_a_kaldi_folder_that_cannot_be_read_is_refused(audio, project, name, line, why):
    with open(write_kaldi(project / "kaldi") / name, "a") as file:
        file.write(line + "\n")
    with pytest.raises(manilock.InputError, match=why):
        manilock.pin("c", audio, protocol="kaldi")
    assert not Path("ran").exists()


def test_each_file_of_a_kaldi_folder_is_checked_and_can_be_linked(audio, tmp_path, move_house):
    folders = [write_kaldi(tmp_path / n, UTTERANCES[i::2]) for i, n in enumerate(("dev", "test"))]
    manilock.pin("c", audio, protocol=folders)
    assert_is_the_corpus("c")
    move_house()
    moved = [shutil.move(folder, tmp_path / "moved" / folder.name) for folder in folders]
    manilock.link("c", "data", protocol=moved)
    assert manilock.verify("c").ok
    (moved[1] / "utt2label").write_text("ann-2 bonafide\nbob-2 spoof\n")
    assert not manilock.verify("c").ok
    assert manilock.diff("c").counts.fields == 1


def test_labels_in_another_protocol_find_clips_by_their_ids(audio, project):
    (write_kaldi(project / "kaldi") / "utt2label").unlink()
    Path("a.json").write_text(json.dumps({u.id: u.label for u in UTTERANCES}))
    manilock.pin("c", audio, protocol=["a.json", "kaldi"])
    assert_is_the_corpus("c")


def test_whole_files_in_lhotses_export_read_back(project):
    write(project / "data", {f"{k}/{n}.wav": clip(n) for n, k in enumerate(["real", "fake"] * 2)})
    digest = manilock.pin("c", "data").digest
    manilock.export("c", "lhotse", "out")
    for number, protocol in enumerate(["out", "out/cuts.jsonl.gz", "out/supervisions.jsonl.gz"]):
        assert manilock.pin(f"p{number}", "data", protocol=protocol).digest == digest


def test_nemo_segments_without_ids_are_named_by_their_bounds(audio):
    lines = [
        {"audio_filepath": "wav/talk.flac", "duration": 1.25},
        {"audio_filepath": "wav/talk.flac", "duration": 1.5, "offset": 1.25},
        {"audio_filepath": "wav/call.flac", "duration": 5.99},
    ]
    Path("nemo.json").write_text(json_lines(lines))
    manilock.pin("c", audio, protocol="nemo.json")
    lengths = {clip.id: len(clip.audio) / clip.rate for clip in manilock.load("c")}
    assert lengths == {"call": 6, "talk-0-1250": 1.25, "talk-1250-2750": 1.5}


def test_metadata_files_name_the_files_beside_them(project):
    rows = [{"file_name": "0.wav", "label": "real"}], [{"file_name": "0.wav", "label": "fake"}]
    files = {"train/0.wav": clip(0), "test/0.wav": clip(1)}
    files |= {
        f"{s}/metadata.jsonl": json_lines(r).encode()
        for s, r in zip(("train", "test"), rows, strict=True)
    }
    manilock.pin("c", write(project / "data", files), protocol="*/metadata.jsonl")
    assert fields("c") == {"train/0": "bonafide", "test/0": "spoof"}


def test_fairseqs_root_line_chooses_the_folder(project):
    write(project / "data", {f"{s}/{n}.wav": clip(n) for s in ("dev", "test") for n in range(2)})
    Path("test.tsv").write_text("/mnt/my corpus/test\n0.wav\t800\n1.wav\t800\n")
    manilock.pin("c", "data", protocol="test.tsv")
    assert [Path(path).parent.name for path in fields("c", "path").values()] == ["test"] * 2


def test_common_voices_clients_are_speakers(project):
    write(project / "data", {f"clips/{n}.wav": clip(n) for n in range(3)})
    sentences, client = ['"Mind the step.', "Yes.", 'No," he said.'], "0a" * 64
    rows = (f"{client}{n}\t{n}.wav\t{text}\t2\t\n" for n, text in enumerate(sentences))
    Path("test.tsv").write_text("client_id\tpath\tsentence\tup_votes\tsegment\n" + "".join(rows))
    manilock.pin("c", "data", protocol="test.tsv")
    assert list(fields("c", "sentence").values()) == sentences
    assert fields("c", "speaker")["2"] == f"{client}2"


def test_scores_may_use_the_ids_of_a_key_with_no_header(project):
    write(project / "data", {f"{n}.wav": clip(ord(n)) for n in "ab"})
    Path("key.txt").write_text("u1 /x/a.wav bonafide\nu2 /x/b.wav spoof\n")
    Path("s.txt").write_text("u1 0.5\nu2 -1.5\n")
    manilock.pin("c", "data", protocol="key.txt")
    assert [manilock.score(n, "s.txt", bootstrap=0).eer for n in ("c", "key.txt")] == [0, 0]
    Path("key.txt").write_text("1 a.wav\n0 b.wav\n")
    with pytest.raises(manilock.InputError, match="first word is a column of its own"):
        manilock.pin("d", "data", protocol="key.txt")


@pytest.mark.parametrize("count", [2, 3000])
def test_a_file_that_is_named_as_another_clips_id_is_not_taken_for_that_clip(project, count):
    labels = ["real", "fake"] * (count // 2)
    rows = (f"u{n},u{(n + 1) % count}.wav,{label}\n" for n, label in enumerate(labels))
    Path("p.csv").write_text("utt_id,file,label\n" + "".join(rows))
    Path("s.txt").write_text("".join(f"u{n}.wav {0.5 - n % 2}\n" for n in range(count)))
    with pytest.raises(manilock.InputError, match="could be any of"):
        manilock.score("p.csv", "s.txt", bootstrap=0)
    Path("s.txt").write_text(Path("s.txt").read_text().replace(".wav", ""))
    assert manilock.score("p.csv", "s.txt", bootstrap=0).eer == 0


@pytest.mark.parametrize("ids", [("demo-a", "demo-b"), ("1007", "1003")])
def test_scores_may_use_a_protocols_own_ids(project, ids):
    write(project / "data", {f"{n}.wav": clip(ord(n)) for n in "ab"})
    Path("p.csv").write_text(f"ID,Label,Path\n{ids[0]},real,$R/a.wav\n{ids[1]},fake,$R/b.wav\n")
    manilock.pin("c", "data", protocol="p.csv")
    for names in (ids, ("a.wav", "b")):
        Path("s.csv").write_text(f"ID,Score\n{names[0]},0.5\n{names[1]},-1\n")
        assert [manilock.score(n, "s.csv", bootstrap=0).eer for n in ("c", "p.csv")] == [0, 0]


@pytest.mark.parametrize(
    ("scores", "why"),
    [
        ("0,0.5\n1,0.7\n2,0.1", "No row of s.csv names a clip"),
        ("1,0.5\n2,0.7\n1,0.1", "listed twice"),
    ],
)
def test_scores_by_a_protocols_numbers_must_fit_them(project, scores, why):
    Path("p.csv").write_text("id,file,label\n1,a.wav,real\n2,b.wav,fake\n3,c.wav,fake\n")
    Path("s.csv").write_text(f"id,score\n{scores}")
    with pytest.raises(manilock.InputError, match=why):
        manilock.score("p.csv", "s.csv")


def test_ids_that_two_protocols_reuse_do_not_name_the_clips(project):
    write(project / "data", {f"{n}.wav": clip(ord(n)) for n in "ab"})
    for name in "ab":
        Path(f"{name}.csv").write_text(f"id,file,label\nu1,{name}.wav,real\n")
    manilock.pin("c", "data", protocol=["a.csv", "b.csv"])
    assert list(fields("c")) == ["a", "b"]


@pytest.mark.parametrize(
    ("folders", "options", "labels"),
    [
        (["x/real", "x/FAKE/tts"], {}, ["bonafide", "spoof"]),
        (["a/0_real", "b/1_fake"], {}, ["bonafide", "spoof"]),
        (["deepfake/a", "deepfake/b"], {}, ["", ""]),
        (["deepfake/real", "deepfake/tts"], {}, ["bonafide", ""]),
        (["fake/real", "real"], {}, ["", "bonafide"]),
        (["a/real", "b/fake"], {"label": "spoof"}, ["spoof", "spoof"]),
    ],
)
def test_folders_that_spell_classes_give_labels(project, folders, options, labels):
    write(project / "data", {f"{f}/{n}.wav": clip(n) for n, f in enumerate(folders)})
    manilock.pin("c", "data", **options)
    assert [label for _, label in sorted((i[-1], v) for i, v in fields("c").items())] == labels
    assert manilock.diff("c", "data").same


def test_an_attack_may_mean_bona_fide(project):
    write(project / "data", {f"{n}.wav": clip(n) for n in range(3)})
    Path("p.csv").write_text("file,attack\n0.wav,a00\n1.wav,a07\n2.wav,a08\n")
    Path("s.txt").write_text("0.wav 3.5\n1.wav 1.5\n2.wav 2.5\n")
    manilock.pin("c", "data", protocol="p.csv", bonafide="a00")
    assert list(fields("c").values()) == ["bonafide", "spoof", "spoof"]
    assert manilock.score("p.csv", "s.txt", bonafide="a00", bootstrap=0).eer == 0
    assert manilock.diff("c", "p.csv").same


@pytest.mark.parametrize(
    ("name", "protocol"), [("segments", "kaldi"), ("wav.scp", "kaldi/wav.scp.gz")]
)
def test_a_compressed_file_of_a_kaldi_folder_is_not_passed_over(audio, project, name, protocol):
    file = write_kaldi(project / "kaldi") / name
    Path(f"{file}.gz").write_bytes(gzip.compress(file.read_bytes()))
    file.unlink()
    with pytest.raises(manilock.InputError, match="Decompress it"):
        manilock.pin("c", audio, protocol=protocol)


@pytest.mark.parametrize(
    "extra",
    [{"segments": [{"begin_time": 0.01, "end_time": 0.02}]}, {"wav_opts": "start:8 stop:80"}],
)
def test_bounds_inside_a_cell_are_not_passed_over(project, extra):
    write("data", {"a.wav": clip("a")})
    Path("list.jsonl").write_text(json.dumps({"path": "a.wav", "label": "spoof"} | extra))
    with pytest.raises(manilock.InputError, match="holds the bounds of segments"):
        manilock.pin("c", "data", protocol="list.jsonl")
    assert manilock.pin("c", "data", protocol="list.jsonl", columns="name,label,-").clips == 1
