import hashlib
import os
import subprocess
import threading
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.corpora import clip, dfadd_clips, dfadd_folder, labelled, rows, write

import manilock
from manilock import InputError, PinChangeError, SourceError, UsageError
from manilock.commands.shared.rights import clip_rights
from manilock.model.manifest import Manifest


@pytest.fixture
def corpus(project, tmp_path):
    return write(tmp_path / "corpus", labelled())


def pin(root, name="lab", **options):
    return manilock.pin(name, root, **{"protocol": root / "protocol.txt", **options})


def clips(project, result):
    return {row["id"]: row for row in rows(project, result.manifest) if row["role"] == "clip"}


def test_a_row_holds_bytes_fields_and_audio_facts(corpus, project):
    row = clips(project, pin(corpus))["c1"]
    assert row["sha256"] == hashlib.sha256(clip(1)).hexdigest()
    expected = {"path": "wav/c1.wav", "size": len(clip(1)), "media": "audio", "label": "spoof"}
    expected |= {"speaker": "S1", "attack": "A01", "rate": 16_000, "channels": 1, "frames": 800}
    assert row | expected | {"encoding": "WAV/PCM_16", "decode_error": None} == row


def test_unlisted_files_and_litter(corpus, project):
    before = pin(corpus, "before")
    write(corpus, {"wav/extra.wav": clip(9), "wav/._c1.wav": "x", ".DS_Store": "x", ".git/a": "x"})
    after = pin(corpus)
    extra = next(row for row in rows(project, after.manifest) if row["path"] == "wav/extra.wav")
    assert (extra["role"], extra["label"], after.clips, after.ignored) == ("unlisted", None, 6, 3)
    assert (after.digest == before.digest, after.version == before.version) == (True, False)


def test_a_protocol_can_make_a_clip_of_anything(corpus, project):
    write(corpus, {"wav/._odd.wav": clip(7), "wav/raw.xyz": clip(8)})
    write(corpus, {"protocol.txt": "._odd.wav spoof\nraw.xyz spoof\n"})
    assert clips(project, pin(corpus)).keys() == {"._odd", "raw"}
    assert manilock.verify()


def test_listed_but_absent_stops_the_pin_unless_partial(corpus, project):
    (corpus / "wav/c1.wav").unlink()
    (corpus / "wav/c3.wav").unlink()
    with pytest.raises(
        InputError, match=r"2 of the 6 clips .* c1, c3\. All of them have speaker S1"
    ):
        pin(corpus)
    assert not (project / "manilock.lock").exists()
    assert pin(corpus, "even", where="speaker=S0").clips == 3
    assert pin(corpus, partial=True).counts.absent == 2
    assert "partial = true" in (project / "manilock.lock").read_text()


def test_nothing_committed_holds_a_local_path(project, tmp_path):
    root = write(tmp_path / "corpus", {"a.flac": clip(1, "FLAC")})
    text = f"file_name,label,transcript,size\n/cluster/x/a.wav,spoof,{tmp_path}/t/a.txt,big\n"
    result = manilock.pin("lab", root, protocol=write(tmp_path, {"l.csv": text}) / "l.csv")
    row = clips(project, result)["a"]
    assert (row["path"], row["protocol_size"]) == ("a.flac", "big")
    assert row["transcript"].endswith("}/a.txt")
    committed = (project / "manilock.lock").read_text() + str(rows(project, result.manifest))
    assert str(tmp_path) not in committed
    assert "/cluster" not in committed


def test_two_files_with_one_id(project, tmp_path):
    root = write(tmp_path / "corpus", {"a.wav": clip(1), "a.flac": clip(1, "FLAC")})
    with pytest.raises(InputError, match=r"a\.flac and a\.wav .* --exclude '\*\.wav'"):
        manilock.pin("lab", root)
    assert manilock.pin("lab", root, exclude="*.wav").clips == 1
    assert manilock.verify()

    write(root, {"a.flac": clip(1)})
    repeated = manilock.pin("both", root)
    assert (repeated.clips, repeated.counts.repeats) == (1, 1)


def test_both_unicode_forms_of_a_name_stop_the_pin(project, tmp_path):
    root = write(
        tmp_path / "corpus", {unicodedata.normalize(f, "é.wav"): clip(1) for f in ("NFC", "NFD")}
    )
    if len(list(root.iterdir())) == 1:
        pytest.skip("this file system normalises names")
    with pytest.raises(InputError, match="two Unicode forms"):
        manilock.pin("lab", root)


def test_a_file_that_will_not_decode_is_a_row(corpus, project):
    write(corpus, {"wav/c1.wav": b"not audio"})
    result = pin(corpus)
    row = clips(project, result)["c1"]
    assert row["decode_error"]
    assert (row["samples_hash"], result.counts.undecodable) == (None, 1)
    assert manilock.verify()


def test_a_pointer_is_never_pinned(corpus):
    write(corpus, {"wav/c1.wav": "/annex/objects/MD5E-s9--0123.wav\n"})
    with pytest.raises(SourceError, match=r"wav/c1\.wav: a git-annex file .*datalad get"):
        pin(corpus)


def test_pinning_again_changes_nothing_and_a_change_needs_a_reason(corpus, project):
    first, lock = pin(corpus), project / "manilock.lock"
    text = lock.read_bytes()
    assert pin(corpus).status == manilock.pin("lab").status == "unchanged"
    with pytest.raises(PinChangeError, match="selection goes from all clips to label=spoof"):
        pin(corpus, where="label=fake")
    write(corpus, {"wav/c1.wav": clip(1, "FLAC")})
    with pytest.raises(PinChangeError, match="1 clip is repacked"):
        pin(corpus)
    with pytest.raises(UsageError, match="--reason"):
        pin(corpus, update=True)
    assert (lock.read_bytes(), len(os.listdir(project / "manifests"))) == (text, 1)

    second = manilock.pin("lab", update=True, reason="repacked c1")
    assert (second.status, second.counts.labels) == ("updated", first.counts.labels)
    history = [(edition.version, edition.reason) for edition in manilock.log("lab").versions]
    assert history == [(second.version, "repacked c1"), (first.version, "")]
    assert [clip.audio for clip in manilock.diff("lab~1", "lab").clips] == ["repacked"]
    assert second.manifest == pin(corpus, "fresh").manifest

    assert manilock.remove("lab", "fresh").removed == ("lab", "fresh")
    assert (project / second.manifest).exists()
    assert len(list(project.glob(first.manifest.replace(".parquet", ".*.delta")))) == 1
    with pytest.raises(manilock.ProjectError, match="no pins"):
        manilock.verify()


def test_identity_does_not_depend_on_place_workers_or_decoding(corpus, tmp_path):
    first = pin(corpus, jobs=1)
    nested = write(tmp_path / "elsewhere/top", labelled())
    with ThreadPoolExecutor(3) as threads:
        others = [
            pin(corpus, "bytes", bytes_only=True),
            pin(corpus, "threads", executor=threads, jobs=3),
            pin(nested.parent, "nested", protocol=nested / "protocol.txt"),
        ]
    assert {(other.digest, other.version) for other in others} == {(first.digest, first.version)}


def test_a_project_inside_its_source_does_not_pin_itself(corpus, monkeypatch):
    monkeypatch.chdir(corpus)
    pin(corpus)
    monkeypatch.chdir(corpus / "wav")
    assert manilock.verify()
    assert manilock.pin("lab").status == "unchanged"


@pytest.mark.parametrize("victim", ["wav/c1.wav", "protocol.txt"])
def test_a_file_that_changes_while_it_is_read_stops_the_pin(corpus, project, victim):
    def meddle(stage, done, total):
        if stage == "Reading" and done == total:
            with open(corpus / victim, "ab") as stream:
                stream.write(b"\n")

    with pytest.raises(SourceError, match=f"{victim} changed while being read"):
        pin(corpus, progress=meddle)
    assert not (project / "manilock.lock").exists()


def test_pins_made_at_once_all_land(corpus):
    # Each has read the empty lock before any writes.
    barrier = threading.Barrier(8)

    def wait(stage, done, total):
        if stage == "Writing":
            barrier.wait(30)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: pin(corpus, f"t{n}", progress=wait, jobs=1), range(8)))
    processes = [subprocess.Popen(["manilock", "pin", f"p{n}", corpus]) for n in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    assert len(manilock.verify().pins) == 12


def test_bare_labels_stay_until_the_user_says(corpus):
    write(corpus, {"protocol.txt": "c0 1\nc1 0\nc2 0\n"})
    assert pin(corpus).counts.labels == {"0": 2, "1": 1}
    assert pin(corpus, "said", bonafide="1").counts.labels == {"bonafide": 1, "spoof": 2}


def test_dfadd_has_one_digest_in_every_layout(project, tmp_path):
    made = dfadd_clips()
    authors = dfadd_folder(made)
    real = {name: data for folder, name, data in made if folder == "VCTK_BONAFIDE"}
    lines = "".join(f"{name[:4]} {name[:-4]} - - bonafide\n" for name in real)
    copied = {f"DATASET_GradTTS/test/{name}": data for name, data in real.items()}
    layouts = {
        "authors": authors,
        "deep": {f"home/x/DFADD/{path}": data for path, data in authors.items()},
        "copied": authors | copied | {"DATASET_GradTTS/test.txt": lines},
        "flat": {name: data for _, name, data in made},
    }
    results = [
        manilock.pin(f"dfadd@{name}", write(tmp_path / name, files), partial=True)
        for name, files in layouts.items()
    ]
    assert len({result.digest for result in results}) == 1
    row = clips(project, results[0])["p228_002_matcha"]
    assert [row[f] for f in ("label", "split", "speaker", "attack")] == [
        "spoof",
        "test",
        "p228",
        "matcha",
    ]
    assert manilock.verify()


def test_a_recipe_that_fits_no_file_says_so(corpus):
    with pytest.raises(InputError, match="--no-recipe"):
        manilock.pin("dfadd", corpus)
    assert manilock.pin("dfadd", corpus, recipe=False).clips == 6


def test_real_speech_has_sha256sums_hashes(project, shared):
    speech = shared / "data/speech"
    found = rows(project, manilock.pin("speech", speech).manifest)
    listing = "".join(f"{row['sha256']}  {row['path']}\n" for row in found)
    subprocess.run(["sha256sum", "-c", "--quiet"], input=listing.encode(), cwd=speech, check=True)
    assert sum(bool(row["samples_hash"]) for row in found) == 326


def test_a_path_may_be_excluded_as_the_shell_completes_it(corpus, project):
    made = manilock.pin("lab", corpus, exclude=[str(corpus / "wav/c1.wav"), "./wav/c2.wav", "c9*"])
    assert (made.clips, made.warnings) == (4, ("--exclude c9* matches no file.",))
    assert str(corpus) not in (project / "manilock.lock").read_text()


def test_rights_by_flag_fill_what_the_protocol_leaves_empty(corpus, project):
    write(corpus, {"l.csv": "file,license\nc0,MIT\nc1,\n"})
    found = clips(project, pin(corpus, protocol="l.csv", licence="CC0", consent="written"))
    assert [(row["licence"], row["consent"]) for row in found.values()] == [
        ("MIT", "written"),
        ("CC0", "written"),
    ]


STRAYS = ["overview.png", "docs/demo.mp4", "c1.png", "plots/c1.png", "wav/c1.jpg"]


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("stray", STRAYS)
def test_a_stray_image_or_video_changes_no_id(corpus, project, stray, listed):
    options = {"protocol": "protocol.txt" if listed else None}
    before = pin(corpus, "before", **options)
    after = pin(write(corpus, {stray: "x"}), **options)
    assert (after.digest, after.counts.unlisted) == (before.digest, 1)
    assert manilock.diff("lab").same
    assert manilock.diff("lab", corpus).same


def test_unlisted_audio_and_selections_change_no_id(corpus, project):
    before = pin(corpus, "before")
    assert pin(write(corpus, {"samples/x.wav": clip(9)})).digest == before.digest
    write(corpus, {"l.csv": "file,split\nwav/c1.wav,test\nsamples/x.wav,train\n"})
    assert [*clips(project, pin(corpus, "test", protocol="l.csv", split="test"))] == ["wav/c1"]


def test_corpora_of_images_and_of_several_media(project, tmp_path):
    images = {f"img/{n}.png": str(n) for n in range(4)}
    assert [*clips(project, manilock.pin("a", write(tmp_path / "a", images)))] == [*"0123"]
    mixed = write(tmp_path / "b", images | {f"wav/{n}.wav": clip(n) for n in range(4)})
    assert manilock.pin("b", mixed).clips == 8
    write(mixed, {"l.txt": "img/0 real\nwav/0 fake\nimg/1.png fake\n"})
    made = manilock.pin("c", mixed, protocol="l.txt")
    assert [*clips(project, made)] == ["img/0", "img/1", "wav/0"]


def test_columns_are_kept_like_the_protocol(corpus, project):
    write(corpus, {"l.txt": "c0 real fake\nc1 fake real\n"})
    made = pin(corpus, protocol="l.txt", columns="name,-,label")
    assert clips(project, made)["c0"]["label"] == "spoof"
    assert manilock.pin("lab", corpus).status == "unchanged"
    made = manilock.pin("lab", columns="name,label,-", update=True, reason="the other column")
    assert clips(project, made)["c0"]["label"] == "bonafide"
    with pytest.raises(UsageError, match="--protocol"):
        manilock.pin("bare", corpus, columns="name,label")


def test_decoding_and_excluding_more_keep_the_rest_of_the_selection(corpus, project):
    write(project, {"one.txt": "c0\n", "more.txt": "wav/c0.wav\nc2\n"})
    first = pin(corpus, where="speaker=S0", exclude_ids="one.txt", bytes_only=True)
    with pytest.raises(UsageError, match="--update"):
        manilock.pin("lab", decode=True)
    decoded = manilock.pin("lab", decode=True, update=True, reason="decoded")
    assert (decoded.version, clips(project, decoded)["c2"]["rate"]) == (first.version, 16_000)
    for source in (None, corpus):
        fewer = manilock.pin("lab", source, also_exclude_ids="more.txt", update=True, reason="leak")
        assert [*clips(project, fewer)] == ["c4"]
    whole = manilock.pin("lab", corpus, update=True, reason="all of it")
    assert whole.changes[0].endswith("to all clips")


@pytest.mark.parametrize(
    "text", ["LICENCE", "License", "TEXT", "CONSENT", "<licence>", "your licence here", "${TERMS}"]
)
def test_a_placeholder_records_no_rights(corpus, project, text):
    for field in ("licence", "consent"):
        with pytest.raises(UsageError, match="placeholder"):
            pin(corpus, **{field: text})
    write(corpus, {"l.csv": f"file,licence\nc0,{text}\nc1,MIT License\n"})
    data = (project / pin(corpus, protocol="l.csv").manifest).read_bytes()
    assert clip_rights(None, Manifest.from_parquet([data], "")).to_pylist() == [None, "MIT License"]
